//! Passes for a native target. They spell out the checks that are left in the machine's terms.

pub mod bounds;
pub mod charges;
pub mod divide;
pub mod epochs;
pub mod meters;
pub mod polls;
pub mod schedule;
pub mod shape;
pub mod signatures;
pub mod split;
