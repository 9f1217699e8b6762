//! Facts about a function. Each is a snapshot: a pass that changes the graph computes it again.

mod cfg;
mod dominators;
mod loops;
mod verify;

pub use cfg::{Cfg, EdgeId};
pub use dominators::Dominators;
pub use loops::{Loop, Loops};
pub use verify::verify;
