//! An input as stock runs it at one setting, ready for any number of subjects.

use anyhow::{Context, Result};

use super::command::{Command, Entries};
use super::side::Side;
use super::{Conditions, Plan, Reference, Screened, Subject, Tally, declared, race};
use crate::host::{Finish, Setting};
use crate::{Costs, Report};

pub(crate) struct Stage<'a> {
    binary: &'a [u8],
    setting: Setting,
    /// What the engine bills.
    costs: Costs,
    entries: Entries,
    threads: bool,
    calls: Option<(Reference, Vec<Screened>)>,
    command: Option<Command<'a>>,
}

impl<'a> Stage<'a> {
    /// A stage for calls of the exports, even if `binary` is a command.
    pub fn for_calls(binary: &'a [u8], plan: &'a Plan, setting: Setting) -> Result<Stage<'a>> {
        Stage::new(binary, plan, setting, Entries::FUNCTIONS)
    }

    pub(super) fn new(
        binary: &'a [u8],
        plan: &'a Plan,
        setting: Setting,
        entries: Entries,
    ) -> Result<Stage<'a>> {
        let calls = entries.functions.then(|| -> Result<_> {
            let reference = Reference::new(binary, &plan.config(setting)?)?;
            let scripts = plan.scripts(&reference, &declared::fixed_memory(binary, plan)?)?;
            Ok((reference, scripts))
        });
        let command = entries.command.then(|| Command::new(binary, plan, setting));
        Ok(Stage {
            binary,
            setting,
            costs: plan.costs_at(setting),
            entries,
            threads: plan.threads,
            calls: calls.transpose()?,
            command: command.transpose()?,
        })
    }

    /// How instantiation ended, if not well.
    pub(super) fn obstacle(&self) -> Option<Finish> {
        self.calls.as_ref()?.1.iter().find_map(|script| script.obstacle.clone())
    }

    /// What agreed, and how hoist came by the subject if its exports were called.
    pub fn compare(&self, subject: &Subject) -> Result<(Tally, Report)> {
        let compare = || -> Result<_> {
            let adapted = subject.at_costs(self.binary, &self.costs)?;
            let subject = adapted.as_ref().unwrap_or(subject);
            let mut tally = Tally { left_out: self.entries.endless.into(), ..Tally::default() };
            let mut report = Report::default();
            if let Some((reference, scripts)) = &self.calls {
                let pair = reference.pair(subject)?;
                for script in scripts {
                    tally += match self.threads {
                        true => race::compare(&reference.stock, &pair.optimized, script)?,
                        false => pair.compare_broadly(script)?,
                    };
                }
                report = pair.report;
            }
            if let Some(command) = &self.command {
                tally += command.compare(subject)?;
            }
            Ok((tally, report))
        };
        compare().with_context(|| subject.label(self.setting))
    }

    /// Shows stock's instance after each thing that it does undisturbed, and says what that was.
    pub(super) fn visit(&self, mut visit: impl FnMut(&mut Side, &str) -> Result<()>) -> Result<()> {
        if let Some((reference, scripts)) = &self.calls {
            for Screened { script, .. } in scripts {
                let (mut side, _) = Side::start(&reference.stock, script, script.patience)?;
                visit(&mut side, "instantiation")?;
                for call in &script.calls {
                    side.call(call, script.patience, Conditions::Calm)?;
                    visit(&mut side, &format!("`{call}`"))?;
                }
            }
        }
        self.command.iter().try_for_each(|command| command.visit(|side| visit(side, "the command")))
    }
}
