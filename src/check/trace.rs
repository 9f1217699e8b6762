//! What one call did, and whether two such records agree as far as the promise says they must.

use super::offsets::names_a_branch;
use super::{Call, Subject};
use crate::Meter;
use crate::host::{BackEnd, Finish};

/// Each of stock's epoch checks stands for an operator at least, and about a million of those may
/// pass between two of ours.
const MOST_CHECKS_MERGED: u64 = 1 << 21;

#[derive(Clone)]
pub(super) struct Trace {
    pub finish: Finish,
    pub visits: Vec<Visit>,
    pub yields: u64,
    pub cancelled: bool,
    /// Those since the last visit.
    pub epoch_callbacks: u64,
}

/// A moment at which the host had control, and looked around.
#[derive(Clone)]
pub(super) struct Visit {
    /// `None` for a yield.
    pub call: Option<Call>,
    /// The fuel spent so far.
    pub fuel: Option<u64>,
    /// Hashes of the state that is imported or exported, and of the rest.
    pub state: Option<[u64; 2]>,
    /// Those since the visit before.
    pub epoch_callbacks: u64,
}

impl Visit {
    fn describe(&self) -> String {
        self.call.as_ref().map_or("a yield".into(), |call| format!("`{call}`"))
    }
}

impl Trace {
    pub fn host_calls(&self) -> u64 {
        self.visits.iter().filter(|visit| visit.call.is_some()).count() as u64
    }

    /// Counts the fuel of an instantiation from its first reading. What stock bills before that, for
    /// segments and globals, depends on its settings, and a module's own meter leaves it out.
    pub fn without_set_up(mut self) -> Trace {
        let readings = self.visits.iter_mut().map(|visit| &mut visit.fuel);
        let mut first = None;
        for fuel in readings.chain([&mut self.finish.fuel]).flatten() {
            *fuel = fuel.wrapping_sub(*first.get_or_insert(*fuel));
        }
        self
    }

    /// How this breaks the promise, given what stock did.
    pub fn difference(&self, stock: &Trace, terms: Terms) -> Option<String> {
        let is_native = terms.back_end == BackEnd::Native;
        let epochs = |ours: u64, theirs: u64| {
            (is_native && ours < theirs.min(1).max(theirs / MOST_CHECKS_MERGED))
                .then(|| format!("comes after {ours} epoch checks, but stock's after {theirs}"))
        };
        let mut counts = [0, 0];
        for (ours, theirs) in self.visits.iter().zip(&stock.visits) {
            let kind = usize::from(theirs.call.is_none());
            counts[kind] += 1;
            // Another tool's private state may have any size, and that decides how often it is hashed.
            let differs =
                |part: usize| ours.state.zip(theirs.state).is_some_and(|(a, b)| a[part] != b[part]);
            let what = if ours.call != theirs.call {
                format!("is {}, but stock's is {}", ours.describe(), theirs.describe())
            } else if let (true, Some(a), Some(b)) =
                (terms.owes_fuel() && ours.fuel != theirs.fuel, ours.fuel, theirs.fuel)
            {
                format!("comes after {a} fuel, but stock's after {b}")
            } else if differs(0) {
                "finds other memories, globals or tables than stock's".into()
            } else if terms.sees_private && differs(1) {
                "finds other private memories, globals or tables than stock's".into()
            } else if let Some(what) = epochs(ours.epoch_callbacks, theirs.epoch_callbacks) {
                what
            } else {
                continue;
            };
            return Some(format!("{} {} {what}", ["host call", "yield"][kind], counts[kind]));
        }
        let count = |what, ours: u64, theirs: u64| {
            (ours != theirs).then(|| format!("it made {ours} {what}, but stock made {theirs}"))
        };
        let mut expected = stock.finish.clone();
        if !is_native || names_a_branch(&expected, &self.finish, terms.binary) {
            expected.frames.clear();
        }
        // Metered Wasm owes what native code does, but for the offsets.
        let held_as = if terms.owes_fuel() { BackEnd::Native } else { BackEnd::Wasm };
        (self.finish.difference(&expected, held_as))
            .or_else(|| count("host calls", self.host_calls(), stock.host_calls()))
            .or_else(|| count("yields", self.yields, stock.yields))
            .or_else(|| {
                Some(format!("its end {}", epochs(self.epoch_callbacks, stock.epoch_callbacks)?))
            })
    }
}

/// What a subject is held to.
#[derive(Clone, Copy)]
pub(super) struct Terms<'a> {
    /// The original.
    pub binary: &'a [u8],
    pub back_end: BackEnd,
    pub sees_private: bool,
    /// Set if it meters itself.
    pub meter: Option<&'a Meter>,
}

impl<'a> Terms<'a> {
    /// Rewritten Wasm is billed for its own operators, so it gets this many times the original's
    /// fuel before it counts as endless.
    const WASM_FUEL_FACTOR: u64 = 16;

    pub fn new(binary: &'a [u8], subject: &'a Subject) -> Terms<'a> {
        let (back_end, meter) = (subject.back_end(), subject.meter());
        Terms { binary, back_end, sees_private: subject.options().is_some(), meter }
    }

    /// Whether it has to count and run out as stock does, on an engine with fuel.
    pub fn owes_fuel(self) -> bool {
        self.back_end == BackEnd::Native || self.meter.is_some()
    }

    /// What there is to compare of an instantiation.
    pub fn of_start(self, trace: Trace) -> Trace {
        if self.meter.is_some() { trace.without_set_up() } else { trace }
    }

    /// The fuel for a call that stock finishes within `patience`.
    pub fn fuel(self, patience: u64) -> u64 {
        patience.saturating_mul(if self.owes_fuel() { 1 } else { Terms::WASM_FUEL_FACTOR })
    }
}

/// No wrong native code is at hand, so what only native code owes is tested on made-up records.
#[cfg(test)]
mod tests {
    use super::*;
    use crate::host::Ending;

    type Change = fn(&mut Trace);

    fn trace(change: Change) -> Trace {
        let finish = Finish { ending: Ending::Threw, frames: Vec::new(), fuel: Some(9) };
        let visit = Visit { call: None, fuel: Some(5), state: Some([1, 2]), epoch_callbacks: 3 };
        let mut trace = Trace {
            finish,
            visits: vec![visit],
            yields: 1,
            cancelled: false,
            epoch_callbacks: 5_000_000,
        };
        change(&mut trace);
        trace
    }

    #[test]
    fn native_code_owes_fuel_at_yields_and_enough_epoch_checks() {
        let difference = |back_end, change: Change| {
            trace(change).difference(
                &trace(|_| {}),
                Terms { binary: &[], back_end, sees_private: true, meter: None },
            )
        };
        let changes: [(Change, _); 3] = [
            (|trace| trace.visits[0].fuel = Some(6), "yield 1 comes after 6 fuel"),
            (|trace| trace.visits[0].epoch_callbacks = 0, "yield 1 comes after 0 epoch checks"),
            (|trace| trace.epoch_callbacks = 1, "its end comes after 1 epoch checks"),
        ];
        for (change, expected) in changes {
            assert!(difference(BackEnd::Native, change).unwrap().starts_with(expected));
            assert_eq!(difference(BackEnd::Wasm, change), None);
        }
        assert_eq!(difference(BackEnd::Native, |trace| trace.epoch_callbacks = 2), None);
    }
}
