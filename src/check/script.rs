//! What to run, and how hard to make it.

use std::fmt;
use std::num::NonZeroU64;
use std::ops::Range;

use crate::host::{Invocation, Value};

/// A call of an exported function.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Call {
    pub export: String,
    pub args: Vec<Value>,
}

impl fmt::Display for Call {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.export.escape_debug())?;
        self.args.iter().try_for_each(|arg| write!(f, " {arg}"))
    }
}

/// Calls that are made in order on one instance.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Script {
    pub calls: Vec<Call>,
    /// Seeds random bytes for both ends of each imported or exported memory, written before the
    /// first call.
    pub noise: Option<u64>,
    /// Seeds a host that writes to and grows whatever is imported or exported, in every imported
    /// function and at fuel yields.
    pub meddling: Option<u64>,
    /// A call that needs more fuel than this counts as endless.
    pub patience: u64,
    /// Of a larger memory, only this many bytes at either end are compared, and no memory grows
    /// beyond twice as many.
    pub margin: usize,
    /// Whether epoch callbacks grow memories. Screening then keeps only calls that cannot tell.
    pub(super) stretches: bool,
    /// Bytes of the first memory that made-up imports leave alone.
    pub(super) fixed: Vec<Range<u64>>,
    /// Set if the imports are WASI's, and not made up.
    pub(super) wasi: Option<Invocation>,
}

impl Script {
    pub const DEFAULT_PATIENCE: u64 = 10_000_000;
    pub const DEFAULT_MARGIN: usize = 32 << 20;
    pub(super) const VARIANTS: usize = 3;

    pub fn new(calls: Vec<Call>) -> Script {
        Script {
            calls,
            noise: None,
            meddling: None,
            stretches: false,
            fixed: Vec::new(),
            wasi: None,
            patience: Script::DEFAULT_PATIENCE,
            margin: Script::DEFAULT_MARGIN,
        }
    }

    /// The same calls on memory as it starts (0), on noise (1), or on noise and under a host that
    /// meddles (2). Loops over zeros hide a lot, and so does a host that behaves.
    pub(super) fn variant(self, number: usize, seed: u64) -> Script {
        Script {
            noise: (number > 0).then_some(seed),
            meddling: (number > 1).then_some(seed),
            ..self
        }
    }

    /// Clauses for a message about one of its calls.
    pub(super) fn circumstances(&self) -> String {
        let clauses = [
            (self.noise.is_some(), ", on random memory"),
            (self.meddling.is_some(), ", under a host that meddles"),
            (self.stretches, ", with memory that grows"),
        ];
        clauses.into_iter().filter(|&(holds, _)| holds).map(|(_, clause)| clause).collect()
    }
}

/// How the host gets in the way of each call.
///
/// A call that is cut short is made again in full, so that later calls find what it sets up.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Conditions {
    /// It does not.
    Calm,
    /// Every epoch check finds its deadline passed, and is told to go on.
    EpochCallbacks,
    /// The call has this much fuel. For native or metered code on an engine with fuel.
    Budget(u64),
    /// The call yields whenever it has spent `interval` fuel, and may be cancelled at one of its
    /// yields, which lays bare the state there. As `Budget`, but metered code needs an import.
    Yields { interval: NonZeroU64, cancel_at: Option<NonZeroU64> },
}

impl Conditions {
    /// The interval of the yields, and the one at which the call is cancelled.
    pub(super) fn yields(self) -> (Option<NonZeroU64>, Option<NonZeroU64>) {
        match self {
            Conditions::Yields { interval, cancel_at } => (Some(interval), cancel_at),
            _ => (None, None),
        }
    }

    pub(super) fn depend_on_fuel(self) -> bool {
        matches!(self, Conditions::Budget(_) | Conditions::Yields { .. })
    }
}

impl fmt::Display for Conditions {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Conditions::Calm => f.write_str("undisturbed"),
            Conditions::EpochCallbacks => f.write_str("with a callback at every epoch check"),
            Conditions::Budget(fuel) => write!(f, "on a budget of {fuel}"),
            Conditions::Yields { interval, cancel_at } => {
                write!(f, "yielding every {interval} fuel")?;
                cancel_at.iter().try_for_each(|at| write!(f, " and cancelled at yield {at}"))
            }
        }
    }
}
