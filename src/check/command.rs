//! Comparing whole runs of a WASI command, in a simulated world.

use std::cell::RefCell;

use anyhow::{Result, ensure};
use wasmparser::{Parser, Payload};
use wasmtime_cli_flags::CommonOptions;

use super::reference::ends;
use super::side::Side;
use super::trace::{Terms, Trace};
use super::{Call, Conditions, Difference, Plan, Script, Subject, Tally, subject, sweep};
use crate::Meter;
use crate::host::{Finish, Host, Outcome, Program, Setting, World};

/// The ways in which an input can be run.
#[derive(Clone, Copy)]
pub(super) struct Entries {
    /// It is a component, or it has `_start` and imports nothing but WASI 0.1. And it ends.
    pub command: bool,
    /// It would be a command, but does not end.
    pub endless: bool,
    /// It is a module with functions to call that the command does not cover.
    pub functions: bool,
}

impl Entries {
    pub const FUNCTIONS: Entries = Entries { command: false, endless: false, functions: true };

    pub fn of(binary: &[u8], plan: &Plan) -> Result<Entries> {
        if !plan.calls.is_empty() {
            return Ok(Entries::FUNCTIONS);
        }
        let (is_command, others) = survey(binary)?;
        // Only a run with fuel can tell whether it is safe to run without.
        let endless =
            is_command && !ends(Command::new(binary, plan, Setting::Fuel)?.expected.finish());
        Ok(Entries { command: is_command && !endless, endless, functions: others || !is_command })
    }
}

/// Whether `binary` is a command, and whether it exports other functions than `_start`.
fn survey(binary: &[u8]) -> Result<(bool, bool)> {
    if Parser::is_component(binary) {
        return Ok((true, false));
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
    Ok((start && only_wasi, others))
}

/// A run that has ended.
enum Run {
    /// With the traces of its instantiation and of its call.
    Module(Box<RefCell<Side>>, Box<Trace>, Option<Trace>),
    /// The host cannot look into a component.
    Component(Outcome),
}

impl Run {
    /// `fuel` is the budget of the instantiation, and that of the call.
    fn new(
        host: &Host,
        (program, meter): (&Program, Option<&Meter>),
        plan: &Plan,
        [start_fuel, fuel]: [u64; 2],
    ) -> Result<Run> {
        let Program::Module(module) = program else {
            let host = host.clone().with_fuel(fuel);
            return Ok(Run::Component(host.run(program, &plan.invocation, World::Simulated)?));
        };
        // A guest with files may keep their access times, which the run itself changes.
        let margin = if plan.invocation.dirs.is_empty() { usize::MAX } else { 0 };
        let script =
            Script { margin, wasi: Some(plan.invocation.clone()), ..Script::new(Vec::new()) };
        let (mut side, set_up) = Side::start_with(meter, module, &script, start_fuel)?;
        let start = Call { export: "_start".into(), args: Vec::new() };
        let call =
            side.is_instantiated().then(|| side.call(&start, start_fuel, Conditions::Budget(fuel)));
        let call = call.transpose()?;
        Ok(Run::Module(Box::new(side.into()), Box::new(set_up), call))
    }

    fn difference(&self, stock: &Run, terms: Terms) -> Option<String> {
        match (self, stock) {
            (Run::Module(ours, our_start, found), Run::Module(stock, their_start, expected)) => {
                let states = || {
                    ours.borrow_mut().state_difference(&mut stock.borrow_mut(), terms.sees_private)
                };
                let [our_start, their_start] =
                    [our_start, their_start].map(|start| terms.of_start(Trace::clone(start)));
                let calls = || found.as_ref()?.difference(expected.as_ref()?, terms);
                our_start.difference(&their_start, terms).or_else(calls).or_else(states)
            }
            (Run::Component(ours), Run::Component(stock)) => ours.difference(stock, terms.back_end),
            _ => Some("only one side is a component".into()),
        }
    }

    fn tally(&self) -> Tally {
        let mut tally = Tally::default();
        match self {
            Run::Module(_, start, call) => tally.add_trace(call.as_ref().unwrap_or(start)),
            Run::Component(outcome) => tally.count(&outcome.finish),
        }
        tally
    }

    fn finish(&self) -> &Finish {
        match self {
            Run::Module(_, start, call) => &call.as_ref().unwrap_or(start).finish,
            Run::Component(outcome) => &outcome.finish,
        }
    }
}

/// A command, and what it does under stock at one setting.
pub(super) struct Command<'a> {
    binary: &'a [u8],
    plan: &'a Plan,
    setting: Setting,
    host: Host,
    stock: Program,
    expected: Run,
}

impl<'a> Command<'a> {
    pub fn new(binary: &'a [u8], plan: &'a Plan, setting: Setting) -> Result<Command<'a>> {
        Command::with_flags(binary, plan, setting, plan.engine_flags()?)
    }

    fn with_flags(
        binary: &'a [u8],
        plan: &'a Plan,
        setting: Setting,
        mut flags: CommonOptions,
    ) -> Result<Command<'a>> {
        let host = Host::with_config(&plan.config_under(setting, &mut flags)?, flags)?;
        let stock = subject::stock(host.engine(), binary)?;
        let expected = Run::new(&host, (&stock, None), plan, [plan.command_patience(); 2])?;
        Ok(Command { binary, plan, setting, host, stock, expected })
    }

    pub fn visit(&self, visit: impl FnOnce(&mut Side) -> Result<()>) -> Result<()> {
        match &self.expected {
            Run::Module(side, ..) => visit(&mut side.borrow_mut()),
            Run::Component(_) => Ok(()),
        }
    }

    /// As for calls, a difference counts only if it is still there with canonical NaNs.
    pub fn compare(&self, subject: &Subject) -> Result<Tally> {
        match self.compare_exactly(subject) {
            Err(error) if error.is::<Difference>() => {
                let mut flags = self.plan.engine_flags()?;
                flags.wasm.nan_canonicalization = Some(true);
                let canonical = Command::with_flags(self.binary, self.plan, self.setting, flags)?;
                Ok(Tally { nan_differences: 1, ..canonical.compare_exactly(subject)? })
            }
            result => result,
        }
    }

    fn compare_exactly(&self, subject: &Subject) -> Result<Tally> {
        if !ends(self.expected.finish()) {
            return Ok(Tally { left_out: 1, ..Tally::default() });
        }
        let (terms, patience) = (Terms::new(self.binary, subject), self.plan.command_patience());
        let (program, _) = subject.compile(self.host.engine(), self.binary)?;
        let (ours, stock) = ((&program, terms.meter), (&self.stock, None));
        // A meter's first fuel is fixed when it is built in.
        let fuels = |fuel| [if terms.meter.is_some() { patience } else { fuel }, fuel];
        let run = |side, fuel| Run::new(&self.host, side, self.plan, fuels(fuel));
        if let Some(what) = run(ours, terms.fuel(patience))?.difference(&self.expected, terms) {
            let repeats = run(stock, patience)?.difference(&self.expected, terms).is_none();
            ensure!(
                repeats,
                "the command does not repeat itself under stock; do its files change?"
            );
            return Err(Difference { during: "the command".into(), what }.into());
        }
        let mut tally = self.expected.tally();

        // A run that is cut short could leave the user's files half written.
        let sweeps = terms.owes_fuel() && self.plan.invocation.dirs.is_empty();
        let needed = self.expected.finish().fuel.filter(|_| sweeps);
        for budget in needed.into_iter().flat_map(|needed| sweep::budgets(needed, self.plan.seed)) {
            let expected = run(stock, budget)?;
            if let Some(what) = run(ours, budget)?.difference(&expected, terms) {
                let during = format!("the command, {}", Conditions::Budget(budget));
                return Err(Difference { during, what }.into());
            }
            tally += expected.tally();
        }
        Ok(tally)
    }
}
