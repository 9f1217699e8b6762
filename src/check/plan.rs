//! Checking an input of which nothing is known.

use std::ops::Range;

use anyhow::{Result, bail};
use clap::Parser;
use wasmtime::Config;
use wasmtime_cli_flags::CommonOptions;

use super::command::Entries;
use super::{Reference, Screened, Script, Stage, Subject, Tally, arguments, declared};
use crate::host::{Invocation, Setting, engine_costs};
use crate::{Costs, Declarations};

/// How to exercise an input.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Plan {
    pub settings: Vec<Setting>,
    /// Flags of the `wasmtime` command, such as `-Wepoch-interruption`, on top of each setting.
    pub flags: Vec<String>,
    /// Calls to make in place of made-up ones, as [`Reference::parse_call`] reads them.
    pub calls: Vec<String>,
    /// Whether those calls run at once, each in its own thread, on the imported shared memories.
    pub threads: bool,
    /// How often each exported function is called with made-up arguments.
    pub rounds: u32,
    pub seed: u64,
    /// The fuel after which a call or a command counts as endless, if not the default.
    pub patience: Option<u64>,
    /// See [`Script::margin`].
    pub margin: usize,
    /// How a WASI command is started.
    pub invocation: Invocation,
    /// They are tested, and the host keeps to them.
    pub declarations: Declarations,
    /// What the engine bills, at a setting with no table of its own.
    pub costs: Costs,
}

impl Plan {
    /// Those with fuel come first: there, optimized code that wrongly never ends is a difference
    /// and not a hang.
    pub const SETTINGS: [Setting; 6] = [
        Setting::Fuel,
        Setting::Sandbox,
        Setting::Default,
        Setting::EpochBounds,
        Setting::Bounds,
        Setting::NoSignals,
    ];
    /// The settings for Wasm that meters itself.
    pub const METERED_SETTINGS: [Setting; 2] = [Setting::Fuel, Setting::UnevenCosts];
    pub const ROUNDS: u32 = 32;
    const COMMAND_PATIENCE: u64 = 50_000_000_000;

    /// Parses [`flags`](Plan::flags).
    pub fn engine_flags(&self) -> Result<CommonOptions> {
        let words = ["wasmtime"].into_iter().chain(self.flags.iter().map(String::as_str));
        Ok(CommonOptions::try_parse_from(words)?)
    }

    pub(super) fn config(&self, setting: Setting) -> Result<Config> {
        self.config_under(setting, &mut self.engine_flags()?)
    }

    pub(super) fn config_under(
        &self,
        setting: Setting,
        flags: &mut CommonOptions,
    ) -> Result<Config> {
        let (mut config, costs) = (setting.config_under(flags)?, self.costs_at(setting));
        if costs != Costs::default() {
            config.operator_cost(engine_costs(&costs)?);
        }
        Ok(config)
    }

    pub(super) fn costs_at(&self, setting: Setting) -> Costs {
        setting.costs().unwrap_or_else(|| self.costs.clone())
    }

    pub(super) fn command_patience(&self) -> u64 {
        self.patience.unwrap_or(Plan::COMMAND_PATIENCE)
    }

    pub(super) fn scripts(
        &self,
        reference: &Reference,
        fixed: &[Range<u64>],
    ) -> Result<Vec<Screened>> {
        let behaves = self.declarations.assume_anything();
        let scripts = if self.calls.is_empty() {
            arguments::scripts(reference, self.rounds, self.seed)
        } else {
            let calls = self.calls.iter().map(|call| reference.parse_call(call));
            let script = Script::new(calls.collect::<Result<_>>()?);
            let variants = if self.threads || behaves { 1 } else { Script::VARIANTS };
            (0..variants).map(|number| script.clone().variant(number, self.seed)).collect()
        };
        let (patience, margin) = (self.patience.unwrap_or(Script::DEFAULT_PATIENCE), self.margin);
        let screen = |script: Script| {
            let script = if behaves { script.variant(0, self.seed) } else { script };
            reference.screen(Script { patience, margin, fixed: fixed.into(), ..script })
        };
        scripts.into_iter().map(screen).collect()
    }
}

impl Default for Plan {
    fn default() -> Plan {
        Plan {
            settings: Plan::SETTINGS.into(),
            flags: Vec::new(),
            calls: Vec::new(),
            threads: false,
            rounds: Plan::ROUNDS,
            seed: 0,
            patience: None,
            margin: Script::DEFAULT_MARGIN,
            invocation: Invocation::default(),
            declarations: Declarations::default(),
            costs: Costs::default(),
        }
    }
}

/// Compares each subject with `input` at each of the plan's settings, and tells `progress` what
/// agreed. It is an error if nothing could be run.
pub fn check(
    input: &[u8],
    subjects: &[Subject],
    plan: &Plan,
    mut progress: impl FnMut(Setting, &Subject, &Tally),
) -> Result<Tally> {
    let binary = crate::to_binary(input)?;
    let entries = Entries::of(&binary, plan)?;
    declared::audit(&binary, plan, entries)?;
    let (mut total, mut obstacle) = (Tally::default(), None);
    for &setting in &plan.settings {
        let stage = Stage::new(&binary, plan, setting, entries)?;
        obstacle = stage.obstacle();
        for subject in subjects {
            let (tally, _) = stage.compare(subject)?;
            if tally.calls > 0 {
                progress(setting, subject, &tally);
            }
            total += tally;
        }
    }
    match obstacle {
        _ if total.calls > 0 => Ok(total),
        Some(finish) => bail!("nothing ran: instantiation {}", finish.ending),
        None if total.left_out > 0 => {
            bail!("nothing ran: every call overflows the stack or needs more fuel than it may have")
        }
        None => bail!("nothing ran: no function is exported whose arguments can be made up"),
    }
}
