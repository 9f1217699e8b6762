//! Makes debug information follow the code. [`Moves`] says where each function went, and where
//! each part of a rewritten one came from. `docs/debugging.md` says what a user gets.

pub mod dwarf;
mod fusion;
mod moves;
mod source_map;

pub use fusion::blame_loads;
pub use moves::{Move, Moves, Origins};
pub use source_map::SourceMap;
