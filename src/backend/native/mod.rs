//! Machine code in Wasmtime's own artifact format.
//!
//! [`Loader`] learns an engine's settings from an artifact that it made. [`build`] then does what
//! Wasmtime's compile driver does, through the same published crates, and asks its caller for the
//! code of each function. Trampolines and declined functions come from Wasmtime's compiler.

mod artifact;
mod codegen;
mod environment;
mod image;
pub mod jump_table;
pub mod kernel;
mod loader;
mod lower;
mod origins;
mod polish;
pub mod spectre;

pub use artifact::{Compile, Supply, build};
pub use codegen::{Code, Codegen};
pub use environment::Environment;
pub use loader::Loader;
pub use lower::lower;
