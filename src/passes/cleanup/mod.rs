//! The clean-ups. They run on the input and again after the passes that copy code.

pub mod dead_code;
pub mod flow;
mod fold;
pub mod simplify;
