//! From Wasm to the IR.
//!
//! A function body is read once, front to back, with explicit stacks. The target's checks are
//! attached here, to the original operators, so no later change can alter what they bill.

mod body;
mod checks;
mod control;
mod exceptions;
mod features;
mod input;
mod module;
#[cfg(test)]
mod tests;

pub use body::{LocalRead, parse_function, parse_noting_reads};
pub use checks::{MOST_PORTABLE_CHARGE, UNCHECKED_COST, exceeds_memory, known_test};
pub use input::to_binary;
pub use module::{literal, lone_literal};
