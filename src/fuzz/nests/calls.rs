//! Arguments that put a function's accesses at the edges of memory, and on top of each other.

use super::super::dice::Dice;
use super::accesses::Aim;
use super::loops::Trips;
use super::{POINTERS, Shape};

/// The arguments of one call, between spaces.
pub(super) fn arguments(dice: &mut Dice, shape: &Shape, aims: &[Aim]) -> String {
    let mut trips = [trip_count(dice), trip_count(dice).min(70)];
    if shape.has_sweeps && dice.one_in(2) {
        // Several rounds of the widest kernel, on bytes.
        trips[0] = dice.between(128, 400);
    }
    let stride = match dice.below(8) {
        0..7 => dice.pick(&[1, 2, 4, 3, 0, -1, -4, 40]),
        _ => (dice.integer() as i32).into(),
    };
    // A counter that passes an edge on its way, or ends right at it.
    let start = match dice.below(4) {
        0 => dice.integer(),
        _ => dice.edge().wrapping_sub(trips[0] / dice.between(1, 2) * dice.pick(&[1, -1, 4])),
    };

    let mut pointers = Vec::new();
    // With every pointer at an edge, the first to fail would hide the others.
    let daring = dice.below(if shape.has_sweeps { 2 * POINTERS } else { POINTERS + 1 });
    for pointer in 0..POINTERS {
        let aims = aims.iter().filter(|aim| aim.pointer == pointer);
        let ranges = aims.map(|aim| safe_range(aim, shape, trips, stride));
        let common = |a: (i64, i64), b: (i64, i64)| (a.0.max(b.0), a.1.min(b.1));
        let (lowest, highest) = ranges.reduce(common).unwrap_or((0, shape.memories[0]));
        let nudge = dice.pick(&[0, 0, 1, 1, 2, 4, 8, 50, 300]);
        let value = match dice.below(8) {
            0..4 if pointer == daring => highest.wrapping_add(nudge),
            4 | 5 if pointer == daring => lowest.wrapping_sub(nudge),
            6 if pointer == daring => dice.edge(),
            // Only the bits that a careless guard would drop make this one wrong.
            7 if pointer == daring => lowest.wrapping_add(dice.pick(&[1 << 31, 1 << 32])),
            0 => highest,
            1 => lowest,
            2..5 if pointer > 0 => i64::wrapping_add(dice.pick(&pointers), near(dice)),
            2..7 if shape.has_sweeps && lowest < highest => dice.between(lowest, highest) & !3,
            _ => lowest.wrapping_add(4 * dice.between(0, 255)),
        };
        pointers.push(value);
    }
    let pointers = pointers.into_iter().map(|pointer| shape.address.literal(pointer));
    let all = pointers.chain(trips).chain([stride, start]);
    all.map(|value| value.to_string()).collect::<Vec<_>>().join(" ")
}

/// A distance between two streams: within an access or two, or about a round of vectors.
fn near(dice: &mut Dice) -> i64 {
    match dice.one_in(2) {
        true => dice.pick(&[16, 32, 64, 128]) * dice.pick(&[1, -1]) + dice.between(-8, 8),
        false => dice.between(-17, 17),
    }
}

/// Mostly enough to pay for a guard, and with every remainder.
fn trip_count(dice: &mut Dice) -> i64 {
    match dice.below(32) {
        0..20 => dice.between(16, 100),
        20..25 => dice.between(0, 15),
        25..30 => dice.between(100, 600),
        30 => dice.pick(&[4096, 16_384, 65_536, 100_001]),
        _ => dice.pick(&[-1, i32::MAX.into(), i32::MIN.into(), (1 << 30) + 40]),
    }
}

/// The lowest and the highest pointer with which an access stays in bounds to its last iteration.
fn safe_range(aim: &Aim, shape: &Shape, counts: [i64; 2], stride: i64) -> (i64, i64) {
    let (mut lowest, mut highest) = (-aim.lowest, shape.memories[aim.memory] - aim.reach);
    for &(trips, step) in &aim.motions {
        let count = match trips {
            Trips::Constant(count) => count,
            Trips::Parameter(number) => counts[number],
        };
        let step = step.times(if step.is_variable { stride } else { 1 }).factor;
        let travel = shape.address.literal(step).saturating_mul((count - 1).max(0));
        // A stream that cannot fit is left to run into the edge.
        if travel.unsigned_abs() < 1 << 16 {
            lowest -= travel.min(0);
            highest -= travel.max(0);
        }
    }
    (lowest, highest)
}
