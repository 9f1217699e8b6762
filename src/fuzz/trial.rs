//! One module under one configuration, and the oracle's verdict on it.

use std::fmt;

use anyhow::{Result, anyhow};
use clap::ValueEnum;
use serde::{Deserialize, Serialize};

use super::{Firings, random_profile, tree};
use crate::check::{Difference, Plan, Stage, Subject, Tally};
use crate::host::Setting;
use crate::{Declarations, Meter, Options, Passes, Precision, Profile, Rewrite};

/// These keep a trial to milliseconds.
const PATIENCE: u64 = 2_000_000;
const MARGIN: usize = 256 << 10;
const ROUNDS: u32 = 4;

/// A run of `hoist check`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Trial {
    pub module: Vec<u8>,
    /// If there are none, the checker makes some up.
    pub calls: Vec<String>,
    /// As in [`Plan`].
    pub threads: bool,
    pub seed: u64,
    /// The name of a [`Setting`].
    pub setting: String,
    /// Wasmtime's flags, on top of the setting.
    pub flags: Vec<String>,
    /// The optional passes that run.
    pub passes: Vec<String>,
    /// As in [`Options`].
    pub eager: bool,
    pub goal: crate::Goal,
    pub vector_bits: Option<u32>,
    pub targets: Precision,
    pub declarations: Declarations,
    /// Whether a random profile, drawn from `seed`, guides the passes.
    pub profile: bool,
    /// Whether the code of a [`Profiler`](crate::Profiler) takes the place of the two outputs.
    pub counting: bool,
    /// If set, Wasm that meters itself takes their place.
    pub meter: Option<Meter>,
    /// Whether every function is declined, and so metered operator by operator.
    pub plain: bool,
}

/// What a trial that passed has tested.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Passed {
    pub tally: Tally,
    pub firings: Firings,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Failure {
    pub kind: FailureKind,
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum FailureKind {
    Difference,
    /// hoist refused a module that stock takes, or made something that stock refuses.
    Error,
    Crash,
    Hang,
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl Trial {
    /// Compares both back ends with stock, in this process. Wrong native code can crash or hang it.
    pub fn run(&self) -> Result<Passed, Failure> {
        self.compare().map_err(|error| Failure {
            kind: if error.is::<Difference>() {
                FailureKind::Difference
            } else {
                FailureKind::Error
            },
            message: format!("{error:#}"),
        })
    }

    fn compare(&self) -> Result<Passed> {
        let (plan, mut passed) = (self.plan()?, Passed::default());
        // What stock refuses tests nothing.
        let Ok(stage) = Stage::for_calls(&self.module, &plan, plan.settings[0]) else {
            return Ok(passed);
        };
        let mut options = self.options();
        options.profile = self.random_profile(&self.module)?.map(Into::into);
        let subjects = match self.counting {
            true => vec![Subject::counting(&options)],
            false if self.meter.is_some() => vec![Subject::rewritten(&self.module, &options)?],
            false => Subject::both(&self.module, &options)?.into(),
        };
        for subject in subjects {
            let (tally, report) = stage.compare(&subject)?;
            passed.tally += tally;
            if tally.calls > 0 {
                passed.firings.count(&report);
            }
        }
        Ok(passed)
    }

    fn random_profile(&self, module: &[u8]) -> Result<Option<Profile>> {
        self.profile.then(|| random_profile(module, self.seed)).transpose()
    }

    /// The profile that the command of [`write_up`](Self::write_up) needs, and the name of its file.
    /// It is for the text, whose binary form can differ from the module.
    pub fn profile_for(&self, file: &str) -> Result<Option<(Profile, String)>> {
        let profile = self.random_profile(tree::print(&self.module)?.as_bytes())?;
        Ok(profile.map(|profile| (profile, format!("{file}.profile"))))
    }

    fn plan(&self) -> Result<Plan> {
        Ok(Plan {
            settings: vec![
                Setting::from_str(&self.setting, false).map_err(|error| anyhow!(error))?,
            ],
            flags: self.flags.clone(),
            calls: self.calls.clone(),
            threads: self.threads,
            rounds: ROUNDS,
            seed: self.seed,
            patience: Some(PATIENCE),
            margin: MARGIN,
            declarations: self.declarations.clone(),
            ..Plan::default()
        })
    }

    fn options(&self) -> Options {
        let passes = match self.passes == crate::pass_names() {
            true => Passes::All,
            false => Passes::Only(self.passes.clone()),
        };
        let (strict, verify, remarks) = (true, true, true);
        let rewrite = if self.plain { Rewrite::Nothing } else { Rewrite::All };
        let Trial { eager, vector_bits, targets, declarations, .. } = self.clone();
        Options {
            strict,
            verify,
            remarks,
            passes,
            rewrite,
            eager,
            goal: self.goal,
            vector_bits,
            enable: vec![crate::Feature::Simd],
            targets,
            declarations,
            meter: self.meter.clone(),
            ..Options::default()
        }
    }

    /// The text of the module, under comments on how it fails and on how to repeat that from `file`.
    pub fn write_up(&self, failure: &Failure, file: &str) -> Result<String> {
        let mut options = self.options();
        if let Some((mut profile, path)) = self.profile_for(file)? {
            profile.sources.push(path);
            options.profile = Some(profile.into());
        }
        let counting = self.counting.then(|| Subject::counting(&options));
        let options = counting.as_ref().and_then(Subject::options).unwrap_or(&options);
        let command = self.plan()?.command_line(&[file], Some(options));
        let comments = format!("{failure}\n{command}");
        let comments: String = comments.lines().map(|line| format!(";; {line}\n")).collect();
        Ok(comments + &tree::print(&self.module)?)
    }
}
