//! Fuel metering in the module itself.
//!
//! The parser attaches the same charges and checks as for a native target, and the passes minimize
//! them. [`lower`] turns what is left into operators on a global. A function that does not get that
//! far keeps its operators, and [`plain`] puts the same charges and checks between them.

mod literals;
mod lower;
mod negate;
mod plain;

use super::code::Body;
use super::container::{CoreModule, Counter};
use crate::ir::ModuleInfo;
use crate::job::{Job, Optimized};
use crate::target::FuelCosts;
use crate::{Costs, Declined, FunctionReport};
use anyhow::{Context, Result};

/// What the functions of one module share.
pub struct Metering<'a> {
    module: &'a CoreModule<'a>,
    info: &'a ModuleInfo<'a>,
    counter: &'a Counter,
    pub costs: FuelCosts,
}

impl<'a> Metering<'a> {
    /// `None` if the module has not been given a counter.
    pub fn new(module: &'a CoreModule, info: &'a ModuleInfo, costs: &Costs) -> Option<Self> {
        Some(Metering {
            module,
            info,
            counter: module.counter.as_ref()?,
            costs: costs.fuel_costs(),
        })
    }

    /// As [`Job::run`], but there always is a body, whatever becomes of the function.
    pub fn run(
        &self,
        job: &Job,
        index: u32,
        emit: impl FnOnce(Optimized) -> Result<Option<Body>, Declined>,
    ) -> Result<(Option<Body>, FunctionReport)> {
        let input = self.module.body(index);
        let (body, report) = job.run(index, &input, |mut optimized| {
            negate::negate_counter(&mut optimized.func);
            lower::lower(&mut optimized.func, self.counter);
            emit(optimized)
        })?;
        let plain = || plain::instrument(self, index, &job.program.guide.hints(index, &input));
        let body = body.map_or_else(plain, Ok).and_then(|body| self.counter.make_room(body));
        Ok((Some(body.with_context(|| format!("cannot meter {}", report.label()))?), report))
    }
}
