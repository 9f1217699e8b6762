//! Dependences between accesses.
//!
//! A round makes all its loads first and then its stores, in any order, and rounds keep their order.
//! So within a round no store may overlap a later load or another store. A place that does not move
//! is read before the strip and written after it, so no store elsewhere may overlap it in any round.
//!
//! Within a stream that is decided here. Between streams it becomes a test in the guard.

use super::body::{Body, Touch};
use crate::passes::version::overlap::Overlaps;
use crate::passes::version::streams::Stream;
use std::ops::RangeInclusive;

const MOST_TESTS: usize = 24;

impl Overlaps {
    /// A round is `unroll` iterations.
    pub fn find(body: &Body, streams: &[Stream], unroll: u64) -> Result<Overlaps, &'static str> {
        let mut found = Overlaps::default();
        let numbered = || body.touches.iter().enumerate();
        for (position, store) in numbered().filter(|(_, touch)| touch.kind.is_store()) {
            for (other_position, other) in numbered() {
                let pair = [store.spot.stream, other.spot.stream];
                let step = &streams[pair[0]].step;
                // How many iterations after the store the other access must not overlap it.
                let last = (unroll - 1).max(other.age) as i64;
                let is_later = other_position > position || other.age > 0 || step.is_zero();
                let delays =
                    if other.kind.is_store() { -last } else { i64::from(!is_later) }..=last;
                if *step == streams[pair[1]].step {
                    found.add_clashes(
                        store,
                        other,
                        delays,
                        step.as_signed().unwrap_or(0),
                        step.is_zero(),
                    )?;
                } else if other.age > 0 {
                    return Err("a load that an earlier iteration made may be overwritten");
                } else {
                    found.keep_apart(pair);
                }
            }
        }
        let fits = found.count() <= MOST_TESTS;
        fits.then_some(found).ok_or("too many streams might overlap")
    }

    fn add_clashes(
        &mut self,
        store: &Touch,
        other: &Touch,
        delays: RangeInclusive<i64>,
        step: i64,
        is_still: bool,
    ) -> Result<(), &'static str> {
        let (size, other_size) = (store.kind.size() as i64, other.kind.size() as i64);
        let gap = store.spot.displacement as i64 - other.spot.displacement as i64;
        let clashing =
            |delay: i64| gap - delay * step - (other_size - 1)..=gap - delay * step + (size - 1);
        let pair = [store.spot.stream, other.spot.stream];
        if pair[0] == pair[1] {
            // The body has already merged an iteration's accesses to one place, and those to a cell.
            let is_same = gap == 0 && size == other_size && other.age == 0;
            let mut delays = delays.filter(|&delay| !(is_same && (delay == 0 || is_still)));
            if delays.any(|delay| clashing(delay).contains(&0)) {
                return Err("an iteration depends on an earlier one through memory");
            }
        } else if !delays.is_empty() {
            let (first, last) = (clashing(*delays.start()), clashing(*delays.end()));
            let (low, high) = (*first.start().min(last.start()), *first.end().max(last.end()));
            self.forbid(pair, low..=high);
        }
        Ok(())
    }
}
