//! Differential fuzzing: random modules, engines and passes under the oracle of [`crate::check`].
//!
//! [`Sources`] turns bytes or a seed into a [`Trial`], which can run in any process. A [`Campaign`]
//! runs many in workers, and shrinks those that fail.

mod campaign;
mod collect;
mod dice;
mod draw;
mod excerpt;
mod firings;
mod mutate;
mod nests;
mod profiles;
mod programs;
mod races;
mod shrink;
mod smith;
#[doc(hidden)]
pub mod targets;
mod tree;
mod trial;
mod worker;

pub use campaign::{Campaign, Summary};
pub use draw::{Source, Sources};
pub use excerpt::Originals;
pub use firings::Firings;
pub use profiles::random_profile;
pub use shrink::shrink;
pub use trial::{Failure, FailureKind, Passed, Trial};
pub use worker::serve;
