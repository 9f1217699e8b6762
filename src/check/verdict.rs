//! What a comparison finds.

use std::fmt;
use std::ops::AddAssign;

use serde::{Deserialize, Serialize};
use wasmtime::Trap;

use super::trace::Trace;
use crate::host::{Ending, Finish};

/// The first thing that optimized code did differently from stock.
#[derive(Clone, Debug)]
pub struct Difference {
    /// The call and the conditions.
    pub during: String,
    pub what: String,
}

impl fmt::Display for Difference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "difference in {}: {}", self.during, self.what)
    }
}

impl std::error::Error for Difference {}

/// How much was compared and found equal.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Tally {
    /// Calls of exports and runs of commands.
    pub calls: u64,
    /// Those among them that trapped, for any reason but fuel.
    pub traps: u64,
    /// Those among them that ran out of fuel, or were cancelled at a yield.
    pub cut_short: u64,
    pub host_calls: u64,
    pub yields: u64,
    /// The fuel that stock spent, where it is metered.
    pub fuel: u64,
    /// Calls that were not compared, because they do not end or they overflow the stack.
    pub left_out: u64,
    /// Runs that differed, and agreed once NaNs were canonicalized.
    pub nan_differences: u64,
}

impl AddAssign for Tally {
    fn add_assign(&mut self, other: Tally) {
        self.calls += other.calls;
        self.traps += other.traps;
        self.cut_short += other.cut_short;
        self.host_calls += other.host_calls;
        self.yields += other.yields;
        self.fuel += other.fuel;
        self.left_out += other.left_out;
        self.nan_differences += other.nan_differences;
    }
}

impl Tally {
    pub(super) fn add_trace(&mut self, trace: &Trace) {
        self.count(&trace.finish);
        self.cut_short += u64::from(trace.cancelled);
        self.host_calls += trace.host_calls();
        self.yields += trace.yields;
    }

    pub(super) fn count(&mut self, finish: &Finish) {
        self.calls += 1;
        self.fuel += finish.fuel.unwrap_or(0);
        match finish.ending {
            Ending::Trapped(Trap::OutOfFuel) => self.cut_short += 1,
            Ending::Trapped(_) => self.traps += 1,
            _ => {}
        }
    }
}

impl fmt::Display for Tally {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "calls {}", self.calls)?;
        let details = [
            ("trapped", self.traps),
            ("cut short", self.cut_short),
            ("host calls", self.host_calls),
            ("yields", self.yields),
            ("fuel", self.fuel),
            ("left out", self.left_out),
            ("permitted NaN differences", self.nan_differences),
        ];
        let mut details = details.into_iter().filter(|&(_, count)| count > 0);
        details.try_for_each(|(name, count)| write!(f, ", {name} {count}"))
    }
}
