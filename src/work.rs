//! Counts the work of one call of the library, and stops it at its budget or when it is cancelled.
//!
//! A unit is one value or block of the IR going through one pass. Each function's work depends on
//! nothing but the input and the options, so the sum and the verdict are the same on any number of
//! threads. Each step is paid for before it runs.

use crate::ir::Function;
use crate::{Error, ErrorKind, Options, Output};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use wasmparser::FunctionBody;

/// What a back end takes, counted in passes.
pub(crate) const BACK_END_PASSES: u64 = 60;
/// For validating and reading each byte of the input.
const PER_INPUT_BYTE: u64 = 1;
/// For each byte and local of a function that Wasmtime compiles.
#[cfg(feature = "native")]
pub(crate) const PER_STOCK_ITEM: u64 = 40;
/// For what any function needs, such as a symbol and a trampoline.
const PER_FUNCTION: u64 = 1000;

/// Lets another thread stop the calls whose [`Options::cancellation`] is a clone of this.
#[derive(Clone, Debug, Default)]
pub struct Cancellation(Arc<AtomicBool>);

impl Cancellation {
    /// Those calls end with [`ErrorKind::Cancelled`] before their next pass or function.
    pub fn cancel(&self) {
        self.0.store(true, Relaxed);
    }

    pub fn is_cancelled(&self) -> bool {
        self.0.load(Relaxed)
    }
}

/// What the call has spent so far.
#[derive(Clone, Debug, Default)]
pub(crate) struct Spent(Arc<AtomicU64>);

impl Options {
    /// Runs `call` on `input` with an account of its own, and puts the sum in its report.
    pub(crate) fn account(
        &self,
        input: &[u8],
        call: impl FnOnce(&Options) -> anyhow::Result<Output>,
    ) -> anyhow::Result<Output> {
        let options = Options { spent: Spent::default(), ..self.clone() };
        options.spend(PER_INPUT_BYTE * input.len() as u64)?;
        let mut output = call(&options)?;
        output.report.work = options.work_spent();
        Ok(output)
    }

    pub(crate) fn work_spent(&self) -> u64 {
        self.spent.0.load(Relaxed)
    }

    pub(crate) fn spend(&self, work: u64) -> Result<(), Error> {
        self.spent.0.fetch_add(work, Relaxed);
        self.afford(0)
    }

    /// Whether the call could go on after spending `work`.
    pub(crate) fn afford(&self, work: u64) -> Result<(), Error> {
        if self.cancellation.as_ref().is_some_and(Cancellation::is_cancelled) {
            return Err(Error::new(ErrorKind::Cancelled, "cancelled"));
        }
        match self.work_budget {
            Some(budget) if self.work_spent() + work > budget => Err(Error::new(
                ErrorKind::OverBudget,
                format_args!("the input needs more work than the budget of {budget}"),
            )),
            _ => Ok(()),
        }
    }
}

pub(crate) fn of_pass(func: &Function) -> u64 {
    (func.value_count() + func.block_count()) as u64
}

/// The work on a function with `arity` parameters and results, at `rate` for each byte and each of the
/// many locals that a few bytes can declare.
pub(crate) fn of_body(body: &FunctionBody, arity: usize, rate: u64) -> u64 {
    let locals = body.get_locals_reader().into_iter().flatten().flatten();
    let locals: usize = locals.map(|(count, _)| count as usize).sum();
    PER_FUNCTION + BACK_END_PASSES * arity as u64 + rate * (body.as_bytes().len() + locals) as u64
}
