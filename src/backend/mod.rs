//! From the IR to an output. No back end knows a pass.

pub mod wasm;
