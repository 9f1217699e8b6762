//! hoist makes sandboxed WebAssembly fast without changing what it does.
//!
//! [`optimize`] rewrites a module or component as better Wasm. With the `native` feature,
//! `precompile` takes the place of Wasmtime's `Engine::precompile_module`.

mod options;
mod report;

pub use options::{Limit, Options, Passes, Rewrite};
pub use report::{Declined, Fate, FunctionReport, Output, Remark, Report, Verdict};
