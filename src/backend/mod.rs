//! The back ends. Each takes the IR as the pipeline leaves it, and knows no pass.

#[cfg(feature = "native")]
pub mod native;
pub mod wasm;
