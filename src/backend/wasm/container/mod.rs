//! Finds the core modules in a valid module or component, and writes it again with new bodies.
//!
//! The output is the input with some byte ranges replaced. So whatever is not code keeps its bytes
//! and its place, and no index changes.

mod custom;
mod read;
mod write;

pub use read::{Container, CoreModule};
pub use write::{NewCode, rebuild};
