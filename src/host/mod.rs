//! An embedded Wasmtime that runs WASI 0.1 modules and WASI 0.2 components, compiled by stock or
//! by hoist. The commands, the checker and the benchmarks all go through it.

mod files;
mod flags;
mod meter;
mod outcome;
mod program;
mod race;
mod run;
mod setting;
mod value;
mod wasi;

pub use files::write_atomically;
pub use flags::{EngineFlags, OptimizerFlags};
pub use meter::{MeterFlags, engine_costs};
pub use outcome::{BackEnd, Ending, Finish, Frame, Outcome};
pub use program::Program;
pub use race::{Race, Times};
pub use run::Host;
pub use setting::Setting;
pub use value::Value;
pub(crate) use wasi::{Captured, context as wasi_context};
pub use wasi::{Dir, Invocation, World};
