//! Stock and optimized code in lockstep: each call is made on both, and then everything that the
//! host can see is compared.

use std::cell::OnceCell;
use std::collections::BTreeSet;

use anyhow::{Result, ensure};
use wasmparser::{Validator, WasmFeatures};
use wasmtime::Module;

use super::private::private_name;
use super::reference::{ends, module};
use super::side::Side;
use super::trace::Terms;
use super::{Conditions, Difference, Reference, Screened, Script, Subject, Tally, sweep};
use crate::Report;

/// A subject, compiled for the engine of its [`Reference`].
pub struct Pair<'a> {
    reference: &'a Reference,
    subject: &'a Subject,
    pub(super) optimized: Module,
    pub(super) report: Report,
    /// Both again with canonical NaNs, compiled when a difference is first found.
    canonical: OnceCell<(Reference, Module)>,
}

impl<'a> Pair<'a> {
    pub(super) fn new(reference: &'a Reference, subject: &'a Subject) -> Result<Pair<'a>> {
        let (optimized, report) = compile(reference, subject)?;
        let names = |module: &Module| -> BTreeSet<String> {
            let names = module.exports().map(|export| export.name());
            let is_counter = |name: &str| subject.meter().is_some_and(|it| it.export == name);
            let is_own = |name: &&str| private_name(name).is_none() && !is_counter(name);
            names.filter(is_own).map(String::from).collect()
        };
        if let Some(name) = names(&optimized).symmetric_difference(&names(&reference.stock)).next()
        {
            let what = format!("only one side has {name:?}");
            return Err(Difference { during: "the exports".into(), what }.into());
        }
        Ok(Pair { reference, subject, optimized, report, canonical: OnceCell::new() })
    }

    /// Whether budgets and yields have to act as they do on stock.
    pub fn owes_fuel(&self) -> bool {
        self.terms().owes_fuel() && self.optimized.engine().get_consume_fuel()
    }

    /// A meter's import stands in for a yield. But stock's collector yields too, and looks the same.
    fn can_yield(&self) -> bool {
        self.subject.meter().is_none_or(|it| it.import.is_some() && !self.reference.allocates)
    }

    fn terms(&self) -> Terms<'a> {
        Terms::new(&self.reference.binary, self.subject)
    }

    /// Runs a script calmly, and under the harder conditions that apply.
    pub fn compare_broadly(&self, script: &Screened) -> Result<Tally> {
        let mut conditions = vec![Conditions::Calm];
        if self.optimized.engine().get_epoch_interruption() {
            conditions.push(Conditions::EpochCallbacks);
        }
        if self.owes_fuel() {
            conditions.extend(sweep::conditions(script, self.can_yield()));
        }
        let mut tally = Tally { left_out: script.left_out.len() as u64, ..Tally::default() };
        for conditions in conditions {
            tally += self.compare(script, conditions)?;
        }
        if self.reference.can_stretch && script.script.meddling.is_none() {
            let blind =
                self.reference.screen(Script { stretches: true, ..script.script.clone() })?;
            tally += self.compare(&blind, Conditions::EpochCallbacks)?;
        }
        Ok(tally)
    }

    /// Runs a script on fresh instances of both sides.
    ///
    /// A NaN may differ, and that excuses whatever follows from it. So a difference counts only if
    /// it is still there on an engine that canonicalizes NaNs.
    pub fn compare(&self, script: &Screened, conditions: Conditions) -> Result<Tally> {
        let applies = self.owes_fuel() || !conditions.depend_on_fuel();
        ensure!(
            applies,
            "budgets and yields apply only to native or metered code on an engine with fuel"
        );
        let terms = self.terms();
        ensure!(
            self.can_yield() || conditions.yields().0.is_none(),
            "it cannot yield as stock does"
        );
        let run = |stock, optimized, script| lockstep(stock, optimized, terms, script, conditions);
        match run(&self.reference.stock, &self.optimized, script) {
            Err(error) if error.is::<Difference>() && self.nans_may_differ() => {
                let (reference, optimized) = self.canonical()?;
                let screened = reference.screen(script.script.clone())?;
                Ok(Tally { nan_differences: 1, ..run(&reference.stock, optimized, &screened)? })
            }
            result => result,
        }
    }

    fn nans_may_differ(&self) -> bool {
        let mut without_floats = Validator::new_with_features(!WasmFeatures::FLOATS);
        self.optimized.engine().get_cranelift_nan_canonicalization() != Some(true)
            && without_floats.validate_all(&self.reference.binary).is_err()
    }

    fn canonical(&self) -> Result<&(Reference, Module)> {
        if let Some(both) = self.canonical.get() {
            return Ok(both);
        }
        let mut config = self.reference.config.clone();
        config.cranelift_nan_canonicalization(true);
        let reference = Reference::new(&self.reference.binary, &config)?;
        let (optimized, _) = compile(&reference, self.subject)?;
        Ok(self.canonical.get_or_init(|| (reference, optimized)))
    }
}

fn compile(reference: &Reference, subject: &Subject) -> Result<(Module, Report)> {
    let (program, report) = subject.compile(reference.stock.engine(), &reference.binary)?;
    Ok((module(program)?, report))
}

fn lockstep(
    stock: &Module,
    optimized: &Module,
    terms: Terms,
    screened: &Screened,
    conditions: Conditions,
) -> Result<Tally> {
    let mut tally = Tally::default();
    if screened.obstacle.as_ref().is_some_and(|finish| !ends(finish)) {
        return Ok(tally);
    }
    let script = &screened.script;
    let fuel = terms.fuel(script.patience);
    let (mut stock, expected) = Side::start(stock, script, fuel)?;
    let (mut ours, found) = Side::start_with(terms.meter, optimized, script, fuel)?;
    let (expected, found) = (terms.of_start(expected), terms.of_start(found));
    // Reading a table fills it in, so some scripts leave that to their first call's lazy path.
    let looks = script.noise.is_none() || script.calls.is_empty();
    let states = || looks.then(|| ours.state_difference(&mut stock, terms.sees_private))?;
    if let Some(what) = found.difference(&expected, terms).or_else(states) {
        return Err(Difference { during: "instantiation".into(), what }.into());
    }

    let uncut = match conditions {
        Conditions::Yields { interval, .. } => Conditions::Yields { interval, cancel_at: None },
        Conditions::Budget(_) => Conditions::Calm,
        other => other,
    };
    // The scout saw no yield and no call cut short, so it cannot vouch for the stack after one.
    let mut is_scouted = !conditions.depend_on_fuel() || script.meddling.is_none();
    for (index, call) in script.calls.iter().enumerate() {
        for attempt in [conditions, uncut] {
            let expected = stock.call(call, fuel, attempt)?;
            let found =
                (!expected.finish.is_unrepeatable()).then(|| ours.call(call, fuel, attempt));
            let found =
                found.transpose()?.filter(|found| is_scouted || !found.finish.is_unrepeatable());
            let Some(found) = found else {
                tally.left_out += (script.calls.len() - index) as u64;
                return Ok(tally);
            };
            let states = || ours.state_difference(&mut stock, terms.sees_private);
            if let Some(what) = found.difference(&expected, terms).or_else(states) {
                let mut during = format!("call {} (`{call}`){}", index + 1, script.circumstances());
                if attempt != conditions {
                    during += ", made again after it was cut short";
                }
                if conditions != Conditions::Calm {
                    during += &format!(", {conditions}");
                }
                return Err(Difference { during, what }.into());
            }
            tally.add_trace(&expected);
            if attempt == uncut || ends(&expected.finish) && !expected.cancelled {
                break;
            }
            is_scouted = false;
        }
    }
    Ok(tally)
}
