//! Comparing whole runs of a WASI command, in a simulated world.

use anyhow::{Result, ensure};
use wasmparser::{Parser, Payload};
use wasmtime_cli_flags::CommonOptions;

use super::pair::WASM_FUEL_FACTOR;
use super::reference::ends;
use super::{Difference, Plan, Subject, Tally};
use crate::host::{Host, Outcome, Program, Setting, World};

/// The ways in which an input can be run.
#[derive(Clone, Copy)]
pub(super) struct Entries {
    /// It is a component, or it has `_start` and imports nothing but WASI 0.1.
    pub command: bool,
    /// It is a module with functions to call that the command does not cover.
    pub functions: bool,
}

impl Entries {
    pub fn of(binary: &[u8]) -> Result<Entries> {
        if Parser::is_component(binary) {
            return Ok(Entries { command: true, functions: false });
        }
        let (mut only_wasi, mut start, mut others) = (true, false, false);
        for payload in Parser::new(0).parse_all(binary) {
            match payload? {
                Payload::ImportSection(imports) => {
                    for import in imports.into_imports() {
                        only_wasi &= import?.module == "wasi_snapshot_preview1";
                    }
                }
                Payload::ExportSection(exports) => {
                    for export in exports {
                        let export = export?;
                        if export.kind == wasmparser::ExternalKind::Func {
                            *if export.name == "_start" { &mut start } else { &mut others } = true;
                        }
                    }
                }
                _ => {}
            }
        }
        let command = start && only_wasi;
        Ok(Entries { command, functions: others || !command })
    }
}

/// A command, and what it does under stock at one setting.
pub(super) struct Command<'a> {
    binary: &'a [u8],
    plan: &'a Plan,
    setting: Setting,
    host: Host,
    stock: Program,
    expected: Outcome,
}

impl<'a> Command<'a> {
    pub fn new(binary: &'a [u8], plan: &'a Plan, setting: Setting) -> Result<Command<'a>> {
        Command::with_flags(binary, plan, setting, plan.engine_flags()?)
    }

    fn with_flags(
        binary: &'a [u8],
        plan: &'a Plan,
        setting: Setting,
        flags: CommonOptions,
    ) -> Result<Command<'a>> {
        let host = Host::with_flags(setting, flags)?.with_fuel(plan.command_patience());
        let stock = Program::stock(host.engine(), binary)?;
        let expected = host.run(&stock, &plan.invocation, World::Simulated)?;
        Ok(Command { binary, plan, setting, host, stock, expected })
    }

    pub fn ends(&self) -> bool {
        ends(&self.expected.finish)
    }

    /// As for calls, a difference counts only if it is still there with canonical NaNs.
    pub fn compare(&self, subject: &Subject) -> Result<Tally> {
        let mut tally = Tally::default();
        if !self.ends() {
            return Ok(Tally { left_out: 1, ..tally });
        }
        if self.difference(subject)?.is_some() {
            let mut flags = self.plan.engine_flags()?;
            flags.wasm.nan_canonicalization = Some(true);
            let canonical = Command::with_flags(self.binary, self.plan, self.setting, flags)?;
            if let Some(what) = canonical.difference(subject)? {
                return Err(Difference { during: "the command".into(), what }.into());
            }
            tally.nan_differences = 1;
        }
        tally.count(&self.expected.finish);
        Ok(tally)
    }

    fn difference(&self, subject: &Subject) -> Result<Option<String>> {
        let run = |host: &Host, program| -> Result<_> {
            let outcome = host.run(program, &self.plan.invocation, World::Simulated)?;
            Ok(outcome.difference(&self.expected, subject.back_end()))
        };
        let (program, _) = subject.compile(self.host.engine(), self.binary)?;
        let generous = self
            .host
            .clone()
            .with_fuel(self.plan.command_patience().saturating_mul(WASM_FUEL_FACTOR));
        let difference = run(&generous, &program)?;
        if difference.is_some() {
            let repeats = run(&self.host, &self.stock)?.is_none();
            ensure!(
                repeats,
                "the command does not repeat itself under stock; do its files change?"
            );
        }
        Ok(difference)
    }
}
