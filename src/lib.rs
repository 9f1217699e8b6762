//! hoist makes sandboxed WebAssembly fast without changing what it does.
//!
//! [`optimize`] rewrites a module or component as better Wasm. With the `native` feature, a
//! `Compiler` takes the place of Wasmtime's `Module::new` and `Engine::precompile_module`.

#[cfg(feature = "cli")]
pub mod check;
#[cfg(feature = "cli")]
pub mod explain;
#[cfg(feature = "cli")]
pub mod fuzz;
#[cfg(feature = "cli")]
pub mod host;

// The stages are public for this package's tests and fuzzers, and change without notice.
#[doc(hidden)]
pub mod analysis;
#[doc(hidden)]
pub mod backend;
#[doc(hidden)]
pub mod ir;
#[doc(hidden)]
pub mod job;
#[doc(hidden)]
pub mod parse;
#[doc(hidden)]
pub mod passes;
#[doc(hidden)]
pub mod profile;
#[doc(hidden)]
pub mod program;
#[doc(hidden)]
pub mod purse;
#[doc(hidden)]
pub mod target;

#[cfg(feature = "native")]
mod cache;
#[cfg(feature = "native")]
mod compiler;
mod costs;
mod error;
mod feature;
mod meter;
mod optimize;
mod options;
#[cfg(feature = "native")]
mod precompile;
#[cfg(feature = "native")]
mod profiler;
mod report;
mod ssa;
mod work;

pub use backend::wasm::debug::SourceMap;
#[cfg(feature = "native")]
pub use cache::Cache;
#[cfg(feature = "native")]
pub use compiler::{Compiler, precompile, precompile_like};
pub use costs::Costs;
pub use error::{Error, ErrorKind};
pub use feature::Feature;
pub use meter::Meter;
pub use optimize::optimize;
pub use options::{Declarations, Goal, Limit, Options, Passes, Precision, Rewrite};
pub use parse::to_binary;
pub use passes::pass_names;
#[cfg(feature = "native")]
pub use precompile::{WASMTIME_VERSION, precompile_stock};
pub use profile::Profile;
#[cfg(feature = "native")]
pub use profiler::Profiler;
pub use report::{Declined, Fate, FunctionReport, Output, Remark, Report, Stage, Verdict};
pub use work::Cancellation;
