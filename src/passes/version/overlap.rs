//! Dependences between accesses.
//!
//! A round makes all its loads first and then its stores, in any order, and rounds keep their order.
//! So within a round no store may overlap a later load or another store. A place that does not move
//! is read before the strip and written after it, so no store elsewhere may overlap it in any round.
//!
//! Within a stream that is decided here. Between streams it becomes a test in the guard, on the
//! addresses themselves, so it also holds for two memories that turn out to be one.

use super::body::{Body, Touch};
use crate::ir::{Cmp, IntOp, Value};
use crate::passes::version::guard::Guard;
use crate::passes::version::streams::Stream;
use std::collections::BTreeMap;
use std::ops::RangeInclusive;

const MOST_TESTS: usize = 24;

pub struct Overlaps {
    /// For pairs of streams with one step: the distances from the first to the second that clash.
    clashes: BTreeMap<[usize; 2], RangeInclusive<i64>>,
    /// Pairs of streams whose distance changes.
    drifting: Vec<[usize; 2]>,
}

impl Overlaps {
    /// A round is `unroll` iterations.
    pub fn find(body: &Body, streams: &[Stream], unroll: u64) -> Result<Overlaps, &'static str> {
        let mut found = Overlaps { clashes: BTreeMap::new(), drifting: Vec::new() };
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
                } else if !found.drifting.iter().any(|&[a, b]| [a, b] == pair || [b, a] == pair) {
                    found.drifting.push(pair);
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
            let (pair, low, high) = match pair {
                [a, b] if a > b => ([b, a], -high, -low),
                _ => (pair, low, high),
            };
            let hull = self.clashes.entry(pair).or_insert(low..=high);
            *hull = low.min(*hull.start())..=high.max(*hull.end());
        }
        Ok(())
    }

    pub fn count(&self) -> usize {
        self.clashes.len() + self.drifting.len()
    }

    /// Whether a test that fails can pass some iterations later.
    pub fn can_clear(&self) -> bool {
        !self.drifting.is_empty()
    }

    /// Not zero if streams that keep their distance are too near.
    pub fn clash(&self, guard: &mut Guard, pointers: &[Value]) -> Option<Value> {
        let b = &mut guard.b;
        let mut any = None;
        for (&[first, second], hull) in &self.clashes {
            let distance = b.int(IntOp::Sub, pointers[second], pointers[first]);
            let within = b.int_imm(IntOp::Add, distance, hull.start().wrapping_neg() as u64);
            let clashes = b.compare_imm(Cmp::LeU, within, (hull.end() - hull.start()) as u64);
            any = Some(any.map_or(clashes, |any| b.int(IntOp::Or, any, clashes)));
        }
        any
    }

    /// Lowers `rounds`, all of which are in bounds, to those before two drifting streams meet.
    pub fn limit(
        &self,
        guard: &mut Guard,
        (streams, unroll): (&[Stream], u64),
        pointers: &[Value],
        mut rounds: Value,
    ) -> Value {
        for &pair in &self.drifting {
            let [Some(a), Some(b)] = pair.map(|stream| streams[stream].step.as_signed()) else {
                let [(low, high), (other_low, other_high)] =
                    pair.map(|at| streams[at].extent(guard, pointers[at], unroll, rounds));
                let below = guard.b.compare(Cmp::LeU, high, other_low);
                let above = guard.b.compare(Cmp::LeU, other_high, low);
                let apart = guard.b.int(IntOp::Or, below, above);
                rounds = guard.only_if(apart, rounds);
                continue;
            };
            let [slow, fast] = if a < b { pair } else { [pair[1], pair[0]] };
            let [slow_span, fast_span] = [slow, fast].map(|at| streams[at].round_span(unroll));
            let lead = guard.b.int(IntOp::Sub, pointers[fast], pointers[slow]);
            let is_past = guard.b.compare_imm(Cmp::GeS, lead, slow_span);
            // While the faster stream is behind, this is how far it can gain. With equal steps in
            // memories of different widths it never does, and any speed gives a count low enough.
            let behind = guard.b.i64(fast_span.wrapping_neg());
            let room = guard.b.int(IntOp::Sub, behind, lead);
            let is_behind = guard.b.compare_imm(Cmp::GeS, room, 0);
            let more = guard.b.int_imm(IntOp::DivU, room, (a.abs_diff(b) * unroll).max(1));
            let clear = guard.b.int_imm(IntOp::Add, more, 1);
            let clear = guard.only_if(is_behind, clear);
            let fewer = guard.min(rounds, clear);
            rounds = guard.choose(is_past, rounds, fewer);
        }
        rounds
    }
}
