//! Checking an input of which nothing is known.

use anyhow::{Context, Result, bail};

use super::command::{Command, Entries};
use super::{Reference, Screened, Script, Subject, Tally, arguments};
use crate::host::{Invocation, Setting};

/// How to exercise an input.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Plan {
    pub settings: Vec<Setting>,
    /// Calls to make in place of made-up ones, as [`Reference::parse_call`] reads them.
    pub calls: Vec<String>,
    /// How often each exported function is called with made-up arguments.
    pub rounds: u32,
    pub seed: u64,
    /// The fuel after which a call or a command counts as endless, if not the default.
    pub patience: Option<u64>,
    /// How a WASI command is started.
    pub invocation: Invocation,
}

impl Plan {
    /// Those with fuel come first: there, optimized code that wrongly never ends is a difference
    /// and not a hang.
    pub const SETTINGS: [Setting; 6] = [
        Setting::Fuel,
        Setting::Sandbox,
        Setting::Default,
        Setting::Epoch,
        Setting::Bounds,
        Setting::NoSignals,
    ];
    pub const ROUNDS: u32 = 32;
    const COMMAND_PATIENCE: u64 = 50_000_000_000;

    fn scripts(&self, reference: &Reference) -> Result<Vec<Screened>> {
        let scripts = if self.calls.is_empty() {
            arguments::scripts(reference, self.rounds, self.seed)
        } else {
            let calls = self.calls.iter().map(|call| reference.parse_call(call));
            vec![Script::new(calls.collect::<Result<_>>()?)]
        };
        let patience = self.patience.unwrap_or(Script::DEFAULT_PATIENCE);
        scripts.into_iter().map(|script| reference.screen(Script { patience, ..script })).collect()
    }
}

impl Default for Plan {
    fn default() -> Plan {
        Plan {
            settings: Plan::SETTINGS.into(),
            calls: Vec::new(),
            rounds: Plan::ROUNDS,
            seed: 0,
            patience: None,
            invocation: Invocation::default(),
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
    let entries = if plan.calls.is_empty() {
        Entries::of(&binary)?
    } else {
        Entries { command: false, functions: true }
    };
    let patience = plan.patience.unwrap_or(Plan::COMMAND_PATIENCE);
    let command_at = |setting| Command::new(&binary, &plan.invocation, setting, patience);
    // Only a run with fuel can tell whether it is safe to run without.
    let mut scout = entries.command.then(|| command_at(Setting::Fuel)).transpose()?;
    let endless = scout.as_ref().is_some_and(|command| !command.ends());

    let mut total = Tally::default();
    let mut obstacle = None;
    for &setting in &plan.settings {
        let command = match scout.take_if(|_| setting == Setting::Fuel) {
            None if entries.command && !endless => Some(command_at(setting)?),
            scout => scout.filter(|_| !endless),
        };
        let reference = entries.functions.then(|| Reference::new(&binary, &setting.config()?));
        let reference = reference.transpose()?;
        let scripts = reference.as_ref().map_or(Ok(Vec::new()), |r| plan.scripts(r))?;
        obstacle = scripts.iter().find_map(|script| script.obstacle.clone());

        for subject in subjects {
            let compare = || -> Result<Tally> {
                let mut tally = Tally { left_out: endless.into(), ..Tally::default() };
                if let Some(reference) = &reference {
                    let pair = reference.pair(subject)?;
                    for script in &scripts {
                        tally += pair.compare_broadly(script)?;
                    }
                }
                if let Some(command) = &command {
                    tally += command.compare(subject)?;
                }
                Ok(tally)
            };
            let tally = compare().with_context(|| subject.label(setting))?;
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
