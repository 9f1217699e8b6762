//! The clean-ups. They run on the input and again after the passes that copy code.

pub mod cases;
pub mod dead_code;
pub mod defer;
pub mod flow;
mod fold;
pub mod forward;
pub mod objects;
pub mod simplify;
pub mod unions;
