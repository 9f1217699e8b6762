//! The passes, and the pipeline that orders them. None knows a back end.

mod expand;
mod gate;
mod pipeline;

pub use gate::Gate;
pub use pipeline::{pass_names, run_pipeline};

use crate::ir::ModuleInfo;
use crate::target::Target;

/// What a pass works with, beside the function.
pub struct Context<'a> {
    pub module: &'a ModuleInfo<'a>,
    pub target: &'a Target,
    pub gate: Gate,
}
