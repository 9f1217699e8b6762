//! The passes, and the pipeline that orders them. None knows a back end.

mod cleanup;
mod edit;
mod gate;
mod heat;
mod landings;
mod layout;
mod loops;
mod machine;
mod pipeline;
mod program;
mod splice;
#[cfg(test)]
mod tests;
mod thrift;
mod version;

pub use gate::Gate;
pub use pipeline::{PRUNE, pass_names, run_pipeline};

use crate::analysis::Cfg;
use crate::ir::{Function, ModuleInfo};
use crate::program::Program;
use crate::target::Target;
use crate::{Declined, Options};

/// What a pass works with, beside the function.
pub struct Context<'a> {
    pub module: &'a ModuleInfo<'a>,
    pub program: &'a Program<'a>,
    /// The index of the function.
    pub index: u32,
    pub target: &'a Target,
    pub options: &'a Options,
    /// Whether to leave out the passes that enlarge a frame.
    pub spares_stack: bool,
    pub gate: Gate,
}

impl Context<'_> {
    /// Counts the work of so many `passes` over `func`, and stops if the call cannot go on.
    pub(crate) fn pay(&mut self, func: &Function, passes: u64) -> Outcome {
        self.gate.work += passes * crate::work::of_pass(func);
        self.options.afford(self.gate.work).map_err(|_| Declined::Budget("the work of the call"))
    }

    /// Lets one pass do the work of the pass `name`, unless that is switched off.
    fn step<T: Default>(&mut self, name: &'static str, work: impl FnOnce(&mut Self) -> T) -> T {
        let outer = std::mem::replace(&mut self.gate.pass, name);
        let result = if self.options.passes.include(name) { work(self) } else { T::default() };
        self.gate.pass = outer;
        result
    }

    /// As [`step`](Self::step), for a whole pass.
    fn run(&mut self, name: &'static str, run: Run, func: &mut Function) -> Outcome {
        self.step(name, |cx| run(func, cx).err()).map_or(Ok(()), Err)
    }
}

type Run = fn(&mut Function, &mut Context) -> Outcome;

/// A pass fails only by running out of a work budget, which declines the function.
type Outcome = Result<(), Declined>;

fn has_loops(func: &Function) -> bool {
    func.layout.len() > 1 && {
        let cfg = Cfg::new(func);
        cfg.order().iter().any(|&block| !cfg.entries_and_back_edges(block).1.is_empty())
    }
}
