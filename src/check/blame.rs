//! Finds the transformation behind a difference, by bisecting on [`Options::limit`].

use std::fmt;

use anyhow::Result;
use wasmtime::Engine;

use super::command::Entries;
use super::{Difference, Plan, Scene, Stage, Subject};
use crate::host::BackEnd;
use crate::{Limit, Options, Remark, Report, Verdict};

#[derive(Clone, Debug)]
pub enum Cause {
    /// With every step before this one, all is well.
    Step { function: String, remark: Remark, limit: Limit },
    /// Parsing, a pass that cannot be switched off, or the back end.
    NoStep,
}

impl fmt::Display for Cause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Cause::Step { function, remark, limit: Limit { function: offset, steps } } => {
                write!(f, "in {function}, {remark} (the last step of --limit={offset:#x}:{steps})")
            }
            Cause::NoStep => f.write_str("no transformation: parsing, lowering or the back end"),
        }
    }
}

/// The cause of the difference that hoist's output from `back_end` shows at `setting`.
pub fn blame(
    input: &[u8],
    options: &Options,
    plan: &Plan,
    Scene { setting, back_end }: Scene,
) -> Result<Cause> {
    let binary = crate::to_binary(input)?;
    let subject = |limit| {
        let mut options = Options { limit, remarks: true, ..options.clone() };
        if options.meter.is_some() {
            options.costs = plan.costs_at(setting);
        }
        match back_end {
            BackEnd::Native => Ok(Subject::Native(options)),
            BackEnd::Wasm => Subject::rewritten(&binary, &options),
        }
    };
    let (_, report) =
        subject(options.limit)?.compile(&Engine::new(&plan.config(setting)?)?, &binary)?;
    let stage = Stage::new(&binary, plan, setting, Entries::of(&binary, plan)?)?;
    bisect(&report, |limit| match stage.compare(&subject(Some(limit))?) {
        Err(error) if error.is::<Difference>() => Ok(true),
        outcome => outcome.map(|_| false),
    })
}

/// Finds a step among the remarks of `report` with which `fails` begins to hold. It has to hold
/// with all of them.
pub fn bisect(report: &Report, mut fails: impl FnMut(Limit) -> Result<bool>) -> Result<Cause> {
    let mut steps = Vec::new();
    for function in &report.functions {
        let done = function.remarks.iter().filter(|remark| remark.verdict == Verdict::Done);
        let limits = (1..=function.steps).map(|steps| Limit { function: function.offset, steps });
        steps.extend(limits.zip(done).map(|(limit, remark)| (limit, function, remark)));
    }
    steps.sort_by_key(|(limit, ..)| limit.function);
    if steps.is_empty() || fails(Limit { function: 0, steps: 0 })? {
        return Ok(Cause::NoStep);
    }
    let (mut first, mut last) = (0, steps.len() - 1);
    while first < last {
        let middle = first.midpoint(last);
        (first, last) = if fails(steps[middle].0)? { (first, middle) } else { (middle + 1, last) };
    }
    let (limit, function, remark) = steps[last];
    Ok(Cause::Step { function: function.label(), remark: remark.clone(), limit })
}
