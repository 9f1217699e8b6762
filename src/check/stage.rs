//! An input as stock runs it at one setting, ready for any number of subjects.

use anyhow::{Context, Result};

use super::command::{Command, Entries};
use super::{Plan, Reference, Screened, Subject, Tally};
use crate::Report;
use crate::host::{Finish, Setting};

pub(crate) struct Stage<'a> {
    setting: Setting,
    calls: Option<(Reference, Vec<Screened>)>,
    command: Option<Command<'a>>,
}

impl<'a> Stage<'a> {
    /// A stage for the calls alone, even if `binary` is a command.
    pub fn new(binary: &'a [u8], plan: &'a Plan, setting: Setting) -> Result<Stage<'a>> {
        Stage::with(binary, plan, setting, Entries { command: false, functions: true }, None)
    }

    pub(super) fn with(
        binary: &'a [u8],
        plan: &'a Plan,
        setting: Setting,
        entries: Entries,
        command: Option<Command<'a>>,
    ) -> Result<Stage<'a>> {
        let calls = entries.functions.then(|| -> Result<_> {
            let reference = Reference::new(binary, &plan.config(setting)?)?;
            let scripts = plan.scripts(&reference)?;
            Ok((reference, scripts))
        });
        Ok(Stage { setting, calls: calls.transpose()?, command })
    }

    /// How instantiation ended, if not well.
    pub(super) fn obstacle(&self) -> Option<Finish> {
        self.calls.as_ref()?.1.iter().find_map(|script| script.obstacle.clone())
    }

    /// What agreed, and how hoist came by the subject.
    pub fn compare(&self, subject: &Subject) -> Result<(Tally, Report)> {
        let compare = || -> Result<_> {
            let (mut tally, mut report) = (Tally::default(), Report::default());
            if let Some((reference, scripts)) = &self.calls {
                let pair = reference.pair(subject)?;
                for script in scripts {
                    tally += pair.compare_broadly(script)?;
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
}
