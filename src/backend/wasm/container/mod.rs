//! Finds the core modules in a valid module or component, and writes it again with new bodies.
//!
//! The output is the input with some byte ranges replaced. So whatever is not code keeps its bytes
//! and its place, but for the indices of functions when some are removed.

mod custom;
mod features;
mod meter;
mod read;
mod renumber;
mod write;

pub use meter::Counter;
pub use read::{Container, CoreModule};
pub use write::{NewCode, rebuild};
