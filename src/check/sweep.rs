//! Budgets and yield intervals of every size, up to the fuel that a run needs.

use std::iter::successors;
use std::num::NonZeroU64;

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use super::{Conditions, Screened};

/// One number is drawn from each stretch that ends at this many times its start.
const RATIO: u64 = 6;
/// The shortest interval gives the most expensive call about this many yields.
const MOST_YIELDS: u64 = 1000;

fn sweep(first: u64, end: u64, seed: u64) -> impl Iterator<Item = u64> {
    let mut random = StdRng::seed_from_u64(seed ^ end);
    let starts = successors(Some(first), |start| start.checked_mul(RATIO));
    let draw = move |start: u64| random.random_range(start..start.saturating_mul(RATIO).min(end));
    starts.take_while(move |&start| start < end).map(draw)
}

pub(super) fn budgets(needed: u64, seed: u64) -> impl Iterator<Item = u64> {
    // A call can finish on a little less than it spends, and where that begins has to be the same.
    sweep(1, needed, seed).chain([needed.saturating_sub((seed ^ needed) % 16)])
}

/// Only a host that meddles looks at the state at each yield, so it gets the intervals.
pub(super) fn conditions(screened: &Screened, can_yield: bool) -> Vec<Conditions> {
    let (most, seed) = (screened.most_fuel(), screened.script.noise.unwrap_or(0));
    let intervals = sweep(most / MOST_YIELDS + 1, most, seed).filter_map(NonZeroU64::new);
    if screened.script.meddling.is_some() && can_yield {
        return intervals
            .map(|interval| Conditions::Yields { interval, cancel_at: None })
            .collect();
    }
    let cancelled = intervals.take(can_yield.into()).map(|interval| Conditions::Yields {
        interval,
        cancel_at: NonZeroU64::new(most / interval / 2 + 1),
    });
    budgets(most, seed).map(Conditions::Budget).chain(cancelled).collect()
}
