//! The modules in `tests/cases` tempt an optimization and punish a careless one. Those in
//! `tests/compiled` come from real compilers. Each, and each sample, has to agree with stock through
//! both back ends.
//!
//! A case is a module whose comments hold a script. Each `;; call: EXPORT ARGS..` line is a call,
//! made in order on one instance. It returns, unless a `;;   traps: CODE` line follows. An imported
//! function is one that the checker makes up: see `src/check/imports.rs`.
//!
//! A line `;; expect: SETTING FUNCTION PASS VERB TEXT` is about the remarks of a pass that contain
//! the text. The verb is `does`, `refuses` or `never`. The setting `wasm` stands for `hoist opt`.
//!
//! A line `;; options: FLAGS..` holds for the expectations after it, and the last one for the calls.
//! Among them, `--trained` stands for a profile of one call of the export `train`.

use std::fs;
use std::iter::successors;
use std::num::NonZeroU64;
use std::path::Path;

use anyhow::{Context, Error, Result, bail, ensure};
use clap::{Parser, ValueEnum};
use hoist::check::{Conditions, Reference, Screened, Script, Subject, Tally};
use hoist::fuzz::random_profile;
use hoist::host::{Ending, Host, Invocation, OptimizerFlags, Program, Setting, World};
use hoist::{Goal, Meter, Options, Profile, Profiler, Verdict};
use wasmtime::Engine;

const FOLDERS: [&str; 3] = ["tests/cases", "tests/compiled", "wat-samples"];

struct Case {
    name: String,
    text: String,
}

impl Case {
    fn options(&self, more: &str) -> Options {
        let flags = self.text.lines().rev().find_map(|line| line.strip_prefix(";; options:"));
        self.parse_options(&format!("{} {more}", flags.unwrap_or_default()))
    }

    fn parse_options(&self, flags: &str) -> Options {
        #[derive(Parser)]
        struct Line {
            #[arg(long)]
            trained: bool,
            #[command(flatten)]
            flags: OptimizerFlags,
        }
        let words = ["options", "--strict", "--verify"].into_iter().chain(flags.split_whitespace());
        let line = Line::try_parse_from(words).unwrap();
        let mut options = line.flags.options().unwrap();
        options.profile = line.trained.then(|| self.train().unwrap().into());
        options
    }

    fn train(&self) -> Result<Profile> {
        let host = Host::new(Setting::Default)?;
        let profiler = Profiler::new(host.engine(), self.text.as_bytes(), &self.name)?;
        let invocation = Invocation { invoke: Some("train".into()), ..Invocation::default() };
        host.run(&Program::counting(&profiler), &invocation, World::Simulated)?;
        Ok(profiler.profile())
    }

    /// Stock's compilation and the script, which stock has to run as the comments say.
    fn reference(&self, setting: Setting) -> Result<(Reference, Screened)> {
        let reference = Reference::new(self.text.as_bytes(), &setting.config()?)?;
        let (mut calls, mut expected) = (Vec::new(), Vec::new());
        for line in self.text.lines() {
            if let Some(call) = line.strip_prefix(";; call:") {
                calls.push(reference.parse_call(call)?);
                expected.push(None);
            } else if let Some(code) = line.strip_prefix(";;   traps:") {
                *expected.last_mut().context("a trap needs a call")? = Some(code.trim().into());
            }
        }
        let mut script = Script::new(calls);
        // One case has 2 GiB of memory, and works at its two ends.
        script.margin = 128 << 10;
        let script = reference.screen(script)?;
        ensure!(script.obstacle.is_none(), "instantiation failed: {:?}", script.obstacle);
        ensure!(script.left_out.is_empty(), "these calls do not end: {:?}", script.left_out);
        ensure!(!expected.is_empty(), "there are no calls");
        for ((call, finish), expected) in script.calls().iter().zip(&script.finishes).zip(expected)
        {
            let trap = match &finish.ending {
                Ending::Returned(_) => None,
                Ending::Trapped(trap) => Some(format!("{trap:?}")),
                other => Some(other.to_string()),
            };
            ensure!(trap == expected, "under stock, `{call}` {}", finish.ending);
        }
        Ok((reference, script))
    }
}

/// Tests every case, or those whose names contain `$HOIST_CASE`, and reports all that fail.
fn for_each_case(mut test: impl FnMut(&Case) -> Result<()>) {
    let filter = std::env::var("HOIST_CASE").unwrap_or_default();
    let mut cases = Vec::new();
    let folders = FOLDERS.map(|folder| Path::new(env!("CARGO_MANIFEST_DIR")).join(folder));
    for file in folders.iter().flat_map(|folder| fs::read_dir(folder).unwrap()) {
        let file = file.unwrap();
        let name = file.file_name().into_string().unwrap();
        if name.ends_with(".wat") && name.contains(&filter) {
            cases.push(Case { name, text: fs::read_to_string(file.path()).unwrap() });
        }
    }
    assert!(!cases.is_empty(), "no case matches {filter:?}");
    cases.sort_by(|a, b| a.name.cmp(&b.name));
    let failure = |case: &Case| test(case).err().map(|error| format!("{}: {error:#}", case.name));
    let failures: Vec<_> = cases.iter().filter_map(failure).collect();
    assert!(failures.is_empty(), "{} failed:\n{}", failures.len(), failures.join("\n"));
}

#[test]
fn passes_fire_and_refuse_as_expected() {
    let mut expectations = 0;
    for_each_case(|case| {
        let mut options = case.parse_options("");
        for line in case.text.lines() {
            options = line.strip_prefix(";; options:").map_or(options, |it| case.parse_options(it));
            options.remarks = true;
            let Some(line) = line.strip_prefix(";; expect: ") else { continue };
            let [setting, name, pass, verb, text] = Vec::from_iter(line.splitn(5, ' '))[..] else {
                bail!("`{line}` is incomplete");
            };
            let output = if setting == "wasm" {
                hoist::optimize(case.text.as_bytes(), &options)?
            } else {
                let config = Setting::from_str(setting, false).map_err(Error::msg)?.config()?;
                hoist::precompile(&Engine::new(&config)?, case.text.as_bytes(), &options)?
            };
            let function = output.report.functions.iter().find(|f| f.name.as_deref() == Some(name));
            let remarks = &function.with_context(|| format!("no function {name}"))?.remarks;
            let remarks = Vec::from_iter(remarks.iter().filter(|remark| remark.pass == pass));
            let has = |is| remarks.iter().any(|r| r.verdict == is && r.message.contains(text));
            let holds = match verb {
                "does" => has(Verdict::Done),
                "refuses" => has(Verdict::Refused),
                "never" => !has(Verdict::Done) && hoist::pass_names().contains(&pass),
                _ => bail!("`{verb}` is no verb"),
            };
            ensure!(holds, "`{line}`, but the remarks are {remarks:#?}");
            expectations += 1;
        }
        Ok(())
    });
    assert!(expectations > 0);
}

/// Every number from `first` to `dense`, then numbers further and further apart, up to `last`.
fn sweep(first: u64, dense: u64, last: u64) -> impl Iterator<Item = u64> {
    // Odd steps, so that they do not keep meeting the same point of an unrolled loop.
    let next = move |&n: &u64| Some(n + if n < dense { 1 } else { (n / 24) | 1 });
    successors(Some(first), next).take_while(move |&n| n <= last)
}

fn agrees_at(setting: Setting) {
    for_each_case(|case| {
        let (reference, script) = case.reference(setting)?;
        let wasm = |flags| hoist::optimize(case.text.as_bytes(), &case.options(flags));
        for (name, subject) in [
            ("Wasm, all rewritten", Subject::Wasm(wasm("--rewrite=all")?.bytes)),
            ("Wasm", Subject::Wasm(wasm("")?.bytes)),
            ("native", Subject::Native(case.options(""))),
            ("native, eager", Subject::Native(case.options("--eager"))),
        ] {
            let tally = reference.pair(&subject).and_then(|pair| pair.compare_broadly(&script));
            let tally = tally.context(name)?;
            ensure!(tally.calls >= script.calls().len() as u64, "{name}: only {tally}");
        }
        Ok(())
    });
}

fn agrees_for_every_goal(setting: Setting) {
    for_each_case(|case| {
        let (reference, script) = case.reference(setting)?;
        for (goal, flags) in [
            (Goal::Speed, "--eager"),
            (Goal::Fuel, ""),
            (Goal::Fuel, "--eager"),
            (Goal::Size, "--rewrite=all"),
        ] {
            let mut options = case.options(flags);
            options.goal = goal;
            let subject = Subject::Wasm(hoist::optimize(case.text.as_bytes(), &options)?.bytes);
            let tally = reference.pair(&subject).and_then(|pair| pair.compare_broadly(&script));
            let tally = tally.with_context(|| format!("for {goal:?} {flags}"))?;
            ensure!(tally.calls >= script.calls().len() as u64, "for {goal:?}: only {tally}");
        }
        Ok(())
    });
}

fn agrees_when_counting_and_with_a_wrong_profile(setting: Setting) {
    for_each_case(|case| {
        let (reference, script) = case.reference(setting)?;
        let (input, mut options) = (case.text.as_bytes(), case.options("--rewrite=all"));
        options.profile = Some(random_profile(input, setting as u64)?.into());
        let [wasm, native] = Subject::both(input, &options)?;
        let counting = Subject::counting(&options);
        for (name, subject) in [("Wasm", wasm), ("native", native), ("counting", counting)] {
            let tally = reference.pair(&subject).and_then(|pair| pair.compare_broadly(&script));
            let tally = tally.context(name)?;
            ensure!(tally.calls >= script.calls().len() as u64, "{name}: only {tally}");
        }
        Ok(())
    });
}

/// Compares native code under each of the conditions that `series` derives from the fuel of a
/// case's most expensive call.
fn agrees_natively(setting: Setting, series: impl Fn(u64) -> Vec<Conditions>) {
    for_each_case(|case| {
        let (reference, script) = case.reference(setting)?;
        let mut tally = Tally::default();
        for subject in [case.options(""), case.options("--eager")].map(Subject::Native) {
            let pair = reference.pair(&subject)?;
            for conditions in series(script.most_fuel()) {
                tally += pair.compare(&script, conditions)?;
            }
        }
        ensure!(tally.cut_short > 0 && tally.left_out == 0, "only {tally}");
        Ok(())
    });
}

fn runs_out_of_fuel_as_stock_does(setting: Setting) {
    agrees_natively(setting, |most| sweep(0, 400, 2 * most).map(Conditions::Budget).collect());
}

/// Equal counts show the same yields, and cancelling at one shows the same state there.
fn yields_as_stock_does(setting: Setting) {
    agrees_natively(setting, |most| {
        let mut series = Vec::new();
        for interval in [1, 7, 50, 333, 2500].into_iter().filter_map(NonZeroU64::new) {
            let yields = (most / interval).min(300);
            let some = sweep(0, 4, yields).filter(|&at| at <= 4 || at % 5 == 0);
            series.extend(
                some.map(|at| Conditions::Yields { interval, cancel_at: NonZeroU64::new(at) }),
            );
        }
        series
    });
}

/// Operator by operator and after the passes, with a trap and with an import at the end of the fuel.
fn meters_itself_as_stock_does(setting: Setting) {
    for_each_case(|case| {
        let (reference, script) = case.reference(setting)?;
        for (flags, refuels) in [("--rewrite=nothing", true), ("", false), ("--eager", true)] {
            let (mut options, mut meter) = (case.options(flags), Meter::default());
            meter.import = refuels.then(|| ("hoist".into(), "refuel".into()));
            (options.meter, options.costs) = (Some(meter), setting.costs().unwrap_or_default());
            let subject = Subject::rewritten(case.text.as_bytes(), &options)?;
            let pair = reference.pair(&subject)?;
            let mut tally = pair.compare_broadly(&script).context(flags)?;
            for budget in sweep(0, 60, 2 * script.most_fuel()).step_by(3) {
                tally += pair.compare(&script, Conditions::Budget(budget)).context(flags)?;
            }
            ensure!(tally.cut_short > 0 && tally.left_out == 0, "only {tally}");
        }
        Ok(())
    });
}

fn compiles_for_aarch64(setting: Setting) {
    let mut config = setting.config().unwrap();
    let engine = Engine::new(config.target("aarch64-unknown-linux-gnu").unwrap()).unwrap();
    for_each_case(|case| {
        use object::Object;
        let output = hoist::precompile(&engine, case.text.as_bytes(), &case.options(""))?;
        let artifact = object::read::elf::ElfFile64::<object::Endianness>::parse(&*output.bytes)?;
        ensure!(artifact.architecture() == object::Architecture::Aarch64, "not for AArch64");
        ensure!(output.report.rewritten > 0, "hoist compiled none of its functions");
        Ok(())
    });
}

/// Makes a module of tests for each function, with one test for each setting.
macro_rules! at_settings {
    ($($check:ident: $($test:ident = $setting:ident),*;)*) => {$(
        mod $check {$(
            #[test]
            fn $test() {
                super::$check(hoist::host::Setting::$setting);
            }
        )*}
    )*};
}

at_settings! {
    agrees_at: default = Default, fuel = Fuel, epoch = Epoch, bounds = Bounds, sandbox = Sandbox,
        no_signals = NoSignals, fixed_reservation = FixedReservation, guard_only = GuardOnly,
        canonical_nans = CanonicalNans, uneven_costs = UnevenCosts;
    agrees_for_every_goal: default = Default;
    agrees_when_counting_and_with_a_wrong_profile: default = Default, sandbox = Sandbox;
    runs_out_of_fuel_as_stock_does: fuel = Fuel, sandbox = Sandbox, uneven_costs = UnevenCosts;
    yields_as_stock_does: fuel = Fuel, sandbox = Sandbox;
    meters_itself_as_stock_does: fuel = Fuel, uneven_costs = UnevenCosts;
    compiles_for_aarch64: default = Default, epoch = Epoch, sandbox = Sandbox,
        no_signals = NoSignals;
}
