//! The guard's tests that streams stay clear of each other.
//!
//! They are made on the addresses themselves, so they also hold for two memories that turn out to
//! be one.

use super::guard::Guard;
use super::streams::Stream;
use crate::ir::{Cmp, IntOp, Value};
use std::collections::BTreeMap;
use std::ops::RangeInclusive;

#[derive(Default)]
pub struct Overlaps {
    /// For pairs of streams with one step: the distances from the first to the second that clash.
    clashes: BTreeMap<[usize; 2], RangeInclusive<i64>>,
    /// Pairs of streams whose distance changes.
    drifting: Vec<[usize; 2]>,
}

impl Overlaps {
    /// The second of two streams with one step may not start at these distances from the first.
    pub fn forbid(&mut self, pair: [usize; 2], distances: RangeInclusive<i64>) {
        let (pair, low, high) = match (pair, distances.into_inner()) {
            ([a, b], (low, high)) if a > b => ([b, a], -high, -low),
            (_, (low, high)) => (pair, low, high),
        };
        let hull = self.clashes.entry(pair).or_insert(low..=high);
        *hull = low.min(*hull.start())..=high.max(*hull.end());
    }

    /// Two streams with different steps may not meet in any round.
    pub fn keep_apart(&mut self, pair: [usize; 2]) {
        if !self.drifting.iter().any(|&[a, b]| [a, b] == pair || [b, a] == pair) {
            self.drifting.push(pair);
        }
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
