//! The `hoist check` command that carries out a plan.

use std::borrow::Cow;
use std::fmt::Display;

use super::Plan;
use crate::{Limit, Meter, Options, Passes, Precision, Rewrite};

impl Plan {
    /// A line for a POSIX shell. `files` are the input, and the other tool's Wasm if there are no
    /// `options`.
    pub fn command_line(&self, files: &[&str], options: Option<&Options>) -> String {
        let (default, mut words) = (Plan::default(), vec!["hoist".to_owned(), "check".into()]);
        words.extend(options.into_iter().flat_map(optimizer_flags));
        words.extend(self.flags.iter().cloned());
        words.extend(self.threads.then(|| "--threads".into()));
        let mut add = |name: &str, value: &dyn Display| words.push(format!("--{name}={value}"));
        self.settings.iter().for_each(|setting| add("setting", setting));
        add("seed", &self.seed);
        if self.calls.is_empty() && self.rounds != default.rounds {
            add("rounds", &self.rounds);
        }
        if self.margin != default.margin {
            add("margin", &self.margin);
        }
        self.patience.iter().for_each(|fuel| add("fuel", fuel));
        self.calls.iter().for_each(|call| add("call", call));
        for dir in &self.invocation.dirs {
            add("dir", &format_args!("{}::{}", dir.host.display(), dir.guest));
        }
        for (name, value) in &self.invocation.env {
            add("env", &format_args!("{name}={value}"));
        }
        words.extend(files.iter().map(|&file| file.into()));
        if !self.invocation.args.is_empty() {
            words.push("--".into());
            words.extend(self.invocation.args.iter().cloned());
        }
        words.iter().map(|word| quote(word)).collect::<Vec<_>>().join(" ")
    }
}

fn optimizer_flags(options: &Options) -> impl Iterator<Item = String> {
    let passes = match &options.passes {
        Passes::Only(names) if names.is_empty() => Some("--no-passes".into()),
        Passes::Only(names) => Some(format!("--only-passes={}", names.join(","))),
        Passes::Without(names) if !names.is_empty() => {
            Some(format!("--skip-passes={}", names.join(",")))
        }
        _ => None,
    };
    let rewrite = match options.rewrite {
        Rewrite::Improved => None,
        Rewrite::All => Some("--rewrite=all".into()),
        Rewrite::Nothing => Some("--rewrite=nothing".into()),
    };
    let limit =
        options.limit.map(|Limit { function, steps }| format!("--limit={function:#x}:{steps}"));
    let (strict, verify) =
        (options.strict.then(|| "--strict".into()), options.verify.then(|| "--verify".into()));
    let (eager, enable, disable) = (
        options.eager.then(|| "--eager".into()),
        features("enable", &options.enable),
        features("disable", &options.disable),
    );
    let bits = options.vector_bits.map(|bits| format!("--vector-bits={bits}"));
    let targets = match options.targets {
        Precision::Signature => Some("--targets=cha".into()),
        Precision::Reachable => Some("--targets=rta".into()),
        Precision::Flow => None,
    };
    let goal = match options.goal {
        crate::Goal::Speed => None,
        crate::Goal::Fuel => Some("--for=fuel".into()),
        crate::Goal::Size => Some("--for=size".into()),
    };
    let max_size = options.max_size.map(|bytes| format!("--max-size={bytes}"));
    let user = &options.declarations;
    let lists = [
        ("dynamic", &user.dynamic),
        ("fixed-global", &user.fixed_globals),
        ("fixed-memory", &user.fixed_memory),
        ("fixed-segment", &user.fixed_segments),
        ("specialize", &user.specialize),
    ];
    let declared = lists
        .into_iter()
        .flat_map(|(flag, names)| names.iter().map(move |name| format!("--{flag}={name}")));
    let profiles = options.profile.iter().flat_map(|profile| &profile.sources);
    let closed = user.closed.then(|| "--closed".into());
    let counting = options.counters.as_ref().map(|_| "--counting".into());
    [
        counting, strict, verify, passes, enable, disable, bits, eager, rewrite, limit, targets,
        closed, goal, max_size,
    ]
    .into_iter()
    .flatten()
    .chain(declared)
    .chain(options.meter.iter().flat_map(meter_flags))
    .chain(profiles.map(|path| format!("--profile={path}")))
}

fn meter_flags(meter: &Meter) -> impl Iterator<Item = String> {
    let export = (meter.export != Meter::DEFAULT_EXPORT).then_some(&meter.export);
    let export = export.map(|name| format!("--meter-export={name}"));
    let import = meter.import.as_ref().map(|(from, name)| format!("--meter-import={from}.{name}"));
    [Some("--meter".into()), export, import].into_iter().flatten()
}

fn quote(word: &str) -> Cow<'_, str> {
    let is_plain = |letter: char| letter.is_ascii_alphanumeric() || "-_=.,:/".contains(letter);
    match !word.is_empty() && word.chars().all(is_plain) {
        true => word.into(),
        false => format!("'{}'", word.replace('\'', r"'\''")).into(),
    }
}

fn features(flag: &str, features: &[crate::Feature]) -> Option<String> {
    let names = Vec::from_iter(features.iter().map(|feature| feature.name()));
    (!names.is_empty()).then(|| format!("--{flag}={}", names.join(",")))
}
