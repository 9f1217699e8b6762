//! Facts about a function. Each is a snapshot: a pass that changes the graph computes it again.

mod cfg;
mod dominators;
mod frequency;
mod induction;
mod linear;
mod loops;
mod range;
mod verify;
mod versions;

pub use cfg::{Cfg, EdgeId};
pub use dominators::Dominators;
pub use frequency::Frequencies;
pub use induction::{Atom, Induction};
pub use linear::Linear;
pub use loops::{Loop, Loops};
pub use range::{Range, Ranges};
pub use verify::verify;
pub use versions::Versions;
