//! The clean-ups. They run on the input and again after the passes that copy code.

pub mod cases;
pub mod dead_code;
pub mod defer;
pub mod flow;
mod fold;
pub mod forward;
pub mod objects;
pub mod partial;
pub mod simplify;
pub mod unions;

use super::{Context, Outcome};
use crate::ir::Function;

/// Folds what has become known in fresh copies of blocks.
pub fn after_copying(func: &mut Function, cx: &mut Context) -> Outcome {
    let passes = [flow::run, simplify::run, dead_code::run, flow::run, simplify::run];
    passes.iter().try_for_each(|clean| clean(func, cx))
}
