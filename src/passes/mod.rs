//! The passes, and the pipeline that orders them. None knows a back end.

mod cleanup;
mod edit;
mod gate;
mod landings;
mod layout;
mod loops;
mod machine;
mod pipeline;
mod program;
#[cfg(test)]
mod tests;
mod version;

pub use gate::Gate;
pub use pipeline::{PRUNE, pass_names, run_pipeline};

use crate::Declined;
use crate::ir::ModuleInfo;
use crate::program::Program;
use crate::target::Target;

/// What a pass works with, beside the function.
pub struct Context<'a> {
    pub module: &'a ModuleInfo<'a>,
    pub program: &'a Program<'a>,
    /// The index of the function.
    pub index: u32,
    pub target: &'a Target,
    pub gate: Gate,
}

/// A pass fails only by running out of a work budget, which declines the function.
type Outcome = Result<(), Declined>;
