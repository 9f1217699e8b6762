//! Stock and optimized code in lockstep: each call is made on both, and then everything that the
//! host can see is compared.

use std::cell::OnceCell;
use std::collections::BTreeSet;
use std::num::NonZeroU64;

use anyhow::{Result, ensure};
use wasmparser::{Validator, WasmFeatures};
use wasmtime::{Engine, Module};

use super::offsets::names_a_branch;
use super::reference::{ends, module};
use super::side::{Side, Trace};
use super::{Conditions, Difference, Reference, Screened, Tally};
use crate::host::{BackEnd, Program, Setting};
use crate::{Options, Output, Report};

/// Rewritten Wasm is billed for its own operators, so it gets this many times the original's fuel
/// before it counts as endless.
pub(super) const WASM_FUEL_FACTOR: u64 = 16;

/// What is compared with stock.
#[derive(Clone, Debug)]
pub enum Subject {
    /// hoist's native artifact.
    Native(Options),
    /// Another tool's Wasm, which should behave as the original does.
    Wasm(Vec<u8>),
    /// hoist's Wasm output. See [`Subject::rewritten`].
    #[non_exhaustive]
    Rewritten { options: Options, output: Output },
}

impl Subject {
    /// The outputs of both of hoist's back ends.
    pub fn both(input: &[u8], options: &Options) -> Result<[Subject; 2]> {
        Ok([Subject::rewritten(input, options)?, Subject::Native(options.clone())])
    }

    pub fn rewritten(input: &[u8], options: &Options) -> Result<Subject> {
        Ok(Subject::Rewritten {
            options: options.clone(),
            output: crate::optimize(input, options)?,
        })
    }

    pub fn back_end(&self) -> BackEnd {
        match self {
            Subject::Native(_) => BackEnd::Native,
            Subject::Wasm(_) | Subject::Rewritten { .. } => BackEnd::Wasm,
        }
    }

    pub fn label(&self, setting: Setting) -> String {
        format!("{} code at {setting}", self.back_end())
    }

    pub(super) fn compile(&self, engine: &Engine, original: &[u8]) -> Result<(Program, Report)> {
        Ok(match self {
            Subject::Native(options) => Program::hoisted(engine, original, options)?,
            Subject::Wasm(wasm) => (Program::stock(engine, wasm)?, Report::default()),
            Subject::Rewritten { output, .. } => {
                (Program::stock(engine, &output.bytes)?, output.report.clone())
            }
        })
    }
}

/// A subject, compiled for the engine of its [`Reference`].
pub struct Pair<'a> {
    reference: &'a Reference,
    subject: &'a Subject,
    optimized: Module,
    pub(super) report: Report,
    /// Both again with canonical NaNs, compiled when a difference is first found.
    canonical: OnceCell<(Reference, Module)>,
}

impl<'a> Pair<'a> {
    pub(super) fn new(reference: &'a Reference, subject: &'a Subject) -> Result<Pair<'a>> {
        let (optimized, report) = compile(reference, subject)?;
        let names = |module: &Module| -> BTreeSet<String> {
            module.exports().map(|export| export.name().into()).collect()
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
        self.subject.back_end() == BackEnd::Native && self.optimized.engine().get_consume_fuel()
    }

    /// Runs a script calmly, and under a few of the harder conditions that apply.
    pub fn compare_broadly(&self, script: &Screened) -> Result<Tally> {
        let mut conditions = vec![Conditions::Calm];
        if self.optimized.engine().get_epoch_interruption() {
            conditions.push(Conditions::EpochCallbacks);
        }
        if self.owes_fuel() {
            let budgets = std::iter::successors(Some(1), |&budget| u64::checked_mul(budget, 7));
            let most = script.most_fuel();
            conditions.extend(budgets.take_while(|&fuel| fuel < most).map(Conditions::Budget));
            let interval = NonZeroU64::MIN.saturating_add(most.isqrt());
            conditions.push(Conditions::Yields { interval, cancel_at: None });
        }
        let mut tally = Tally { left_out: script.left_out.len() as u64, ..Tally::default() };
        for conditions in conditions {
            tally += self.compare(script, conditions)?;
        }
        Ok(tally)
    }

    /// Runs a script on fresh instances of both sides.
    ///
    /// A NaN may differ, and that excuses whatever follows from it. So a difference counts only if
    /// it is still there on an engine that canonicalizes NaNs.
    pub fn compare(&self, script: &Screened, conditions: Conditions) -> Result<Tally> {
        let applies = self.owes_fuel() || !conditions.depend_on_fuel();
        ensure!(applies, "budgets and yields apply only to native code on an engine with fuel");
        let run = |stock, optimized, script| {
            lockstep(stock, optimized, self.subject.back_end(), script, conditions)
        };
        match run(self.reference, &self.optimized, script) {
            Err(error) if error.is::<Difference>() && self.nans_may_differ() => {
                let (reference, optimized) = self.canonical()?;
                let screened = reference.screen(script.script.clone())?;
                Ok(Tally { nan_differences: 1, ..run(reference, optimized, &screened)? })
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
    reference: &Reference,
    optimized: &Module,
    back_end: BackEnd,
    screened: &Screened,
    conditions: Conditions,
) -> Result<Tally> {
    let mut tally = Tally::default();
    if screened.obstacle.as_ref().is_some_and(|finish| !ends(finish)) {
        return Ok(tally);
    }
    let script = &screened.script;
    let fuel = match back_end {
        BackEnd::Native => script.patience,
        BackEnd::Wasm => script.patience.saturating_mul(WASM_FUEL_FACTOR),
    };
    let (mut stock, expected) = Side::start(&reference.stock, script, fuel)?;
    let (mut ours, found) = Side::start(optimized, script, fuel)?;
    let difference = |found: &Trace, expected: &Trace| {
        trace_difference(found, expected, back_end, &reference.binary)
    };
    if let Some(what) = difference(&found, &expected).or_else(|| ours.state_difference(&mut stock))
    {
        return Err(Difference { during: "instantiation".into(), what }.into());
    }

    let uncut = match conditions {
        Conditions::Yields { interval, .. } => Conditions::Yields { interval, cancel_at: None },
        Conditions::Budget(_) => Conditions::Calm,
        other => other,
    };
    for (index, call) in script.calls.iter().enumerate() {
        for attempt in [conditions, uncut] {
            let expected = stock.call(call, fuel, attempt)?;
            // The scout saw no call cut short, so it cannot vouch for what comes after one.
            if expected.finish.is_unrepeatable() {
                tally.left_out += (script.calls.len() - index) as u64;
                return Ok(tally);
            }
            let found = ours.call(call, fuel, attempt)?;
            if let Some(what) =
                difference(&found, &expected).or_else(|| ours.state_difference(&mut stock))
            {
                let mut during = format!("call {} (`{call}`)", index + 1);
                if attempt != conditions {
                    during += ", made again after it was cut short";
                }
                if conditions != Conditions::Calm {
                    during += &format!(", {conditions}");
                }
                return Err(Difference { during, what }.into());
            }
            tally.count(&expected.finish);
            tally.cut_short += u64::from(expected.cancelled);
            tally.host_calls += expected.host_calls.len() as u64;
            tally.yields += expected.yields;
            if attempt == uncut || ends(&expected.finish) && !expected.cancelled {
                break;
            }
        }
    }
    Ok(tally)
}

fn trace_difference(
    ours: &Trace,
    stock: &Trace,
    back_end: BackEnd,
    binary: &[u8],
) -> Option<String> {
    for (number, (ours, theirs)) in (1..).zip(ours.host_calls.iter().zip(&stock.host_calls)) {
        let what = if ours.call != theirs.call {
            format!("is {ours}, but stock's is {theirs}")
        } else if let (BackEnd::Native, Some(a), Some(b)) = (back_end, ours.fuel, theirs.fuel)
            && a != b
        {
            format!("({ours}) comes after {a} fuel, but stock's after {b}")
        } else if ours.state != theirs.state {
            format!("({ours}) finds other memories, globals or tables than stock's")
        } else {
            continue;
        };
        return Some(format!("host call {number} {what}"));
    }
    let count = |what, ours: u64, theirs: u64| {
        (ours != theirs).then(|| format!("it made {ours} {what}, but stock made {theirs}"))
    };
    let mut expected = stock.finish.clone();
    if back_end == BackEnd::Native && names_a_branch(&expected, &ours.finish, binary) {
        expected.frames.clear();
    }
    (ours.finish.difference(&expected, back_end))
        .or_else(|| count("host calls", ours.host_calls.len() as _, stock.host_calls.len() as _))
        .or_else(|| count("yields", ours.yields, stock.yields))
}
