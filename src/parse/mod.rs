//! From Wasm to the IR.

mod input;
mod module;

pub use input::to_binary;
