//! Counts the tiles that may run, from what the inspector has found.
//!
//! A site's elements in one column lie a step apart, and each further column has them one element
//! on. So two sites whose steps are multiples of one pitch are told apart by their distance modulo
//! that pitch, however they interleave. The limits below keep all sums far from overflowing.

use super::inspect::Findings;
use super::survey::Site;
use super::{Build, TILE};
use crate::ir::{Builder, Cmp, IntOp, Op, Value, Width};
use crate::passes::version::polls::{EPOCH_BUDGET, fuel_left};
use crate::target::MemoryLayout;

const MOST_INDEX: u64 = 1 << 48;
/// For the size of a step, and for the iterations of an inner loop.
const MOST_STEPS: u64 = 1 << 30;
/// The pitch of a site that does not move, and the start of one that is never made.
const FAR: u64 = 1 << 62;
/// The tiles have to hold this many times the guard's instructions.
const LEAST_PAYBACK: u64 = 4;

/// What a site touches in all the tiles.
struct Hull {
    /// Its lowest address, and the one after its highest.
    low: Value,
    high: Value,
    pitch: Value,
}

fn all(b: &mut Builder, conditions: &[Value]) -> Value {
    conditions[1..].iter().fold(conditions[0], |both, &next| b.int(IntOp::And, both, next))
}

fn magnitude(b: &mut Builder, value: Value) -> Value {
    let (is_negative, zero) = (b.compare_imm(Cmp::LtS, value, 0), b.i64(0));
    let negated = b.int(IntOp::Sub, zero, value);
    b.select(Op::Select, is_negative, negated, value)
}

impl Build<'_> {
    /// Lowers `tiles`, and goes on only if some are left. It `weighs` their gain if told to.
    pub fn verdict(
        &mut self,
        found: &Findings,
        mut tiles: Value,
        layout: &MemoryLayout,
        weighs: bool,
    ) -> Value {
        let (survey, b) = (self.survey, &mut self.guard.b);
        let (mut work, mut needs) = (b.i64(survey.size as u64), Vec::new());
        for (leaf, &iterations) in survey.leaves.iter().zip(&found.iterations) {
            needs.push(b.compare_imm(Cmp::LeU, iterations, MOST_STEPS));
            work = b.add_multiple(work, iterations, leaf.region.size(b.func) as i64);
        }
        if survey.has_epochs {
            needs.push(b.compare_imm(Cmp::LeU, work, EPOCH_BUDGET / TILE));
        }
        if let Some((slot, cost)) = survey.fuel.zip(found.fuel) {
            let (left, cost) = (fuel_left(b, self.start[slot]), b.int_imm(IntOp::Mul, cost, TILE));
            let cost = b.int_imm(IntOp::Or, cost, 1);
            let paid = b.int(IntOp::DivU, left, cost);
            tiles = self.guard.min(tiles, paid);
        }
        let b = &mut self.guard.b;
        needs.push(b.compare_imm(Cmp::Ne, tiles, 0));
        if weighs {
            let total = b.int(IntOp::Mul, work, tiles);
            needs.push(b.compare_imm(
                Cmp::GeU,
                total,
                LEAST_PAYBACK * survey.guard_cost() as u64 / TILE,
            ));
        }
        self.demand(&needs);

        let (b, mut needs) = (&mut self.guard.b, Vec::new());
        let (length, across) = (layout.length(b, survey.memory), TILE * survey.element as u64);
        let width = b.int_imm(IntOp::Mul, tiles, across);
        let hull = |(site, &found)| hull(b, site, found, (width, length), &mut needs);
        let hulls = Vec::from_iter(survey.sites.iter().zip(&found.sites).map(hull));
        for (_, hull) in survey.sites.iter().zip(&hulls).filter(|(site, _)| site.stores) {
            needs.push(b.compare_imm(Cmp::GeU, hull.pitch, across));
        }
        for pair in survey.pairs() {
            let (sites, hulls) = (pair.map(|at| &survey.sites[at]), pair.map(|at| &hulls[at]));
            needs.push(are_apart(b, sites, hulls, width, across));
        }
        self.demand(&needs);
        tiles
    }

    fn demand(&mut self, needs: &[Value]) {
        let holds = all(&mut self.guard.b, needs);
        let fails = self.guard.b.compare_imm(Cmp::Eq, holds, 0);
        self.give_up_if(fails);
    }
}

/// `width` is the bytes of all the tiles' columns. Adds to `needs` that the site is in bounds. A
/// memory is no longer than its indices can reach, so then none of them wraps.
fn hull(
    b: &mut Builder,
    site: &Site,
    [index, step, times]: [Value; 3],
    (width, length): (Value, Value),
    needs: &mut Vec<Value>,
) -> Hull {
    let (zero, far, moves) = (b.i64(0), b.i64(FAR), b.int_imm(IntOp::Sub, times, 1));
    let (size, travel) = (magnitude(b, step), b.int(IntOp::Mul, moves, step));
    let (last, descends) = (b.int(IntOp::Add, index, travel), b.compare_imm(Cmp::LtS, step, 0));
    let [low, high] =
        [[last, index], [index, last]].map(|[x, y]| b.select(Op::Select, descends, x, y));
    needs.push(b.compare_imm(Cmp::GeS, low, 0));
    let [low, high] = [low, high].map(|end| b.int_imm(IntOp::Add, end, site.offset));
    let reach = if site.has_lanes { width } else { b.i64(site.size) };
    let (high, is_made) = (b.int(IntOp::Add, high, reach), b.compare_imm(Cmp::Ne, times, 0));
    let [low, high] = [[low, far], [high, zero]].map(|[x, y]| b.select(Op::Select, is_made, x, y));
    needs.push(b.compare(Cmp::LeU, high, length));
    if site.index.width == Width::W64 {
        needs.extend(
            [(index, MOST_INDEX), (size, MOST_STEPS)]
                .map(|(x, most)| b.compare_imm(Cmp::LeU, x, most)),
        );
    }
    let is_moving = b.compare_imm(Cmp::Ne, size, 0);
    let pitch = if site.step.is_zero() { far } else { b.select(Op::Select, is_moving, size, far) };
    Hull { low, high, pitch }
}

/// Not zero if no column touches, through the second site, what another column of its tile stores
/// through the first. `across` is the bytes in a tile.
fn are_apart(
    b: &mut Builder,
    [store, other]: [&Site; 2],
    [ours, theirs]: [&Hull; 2],
    width: Value,
    across: u64,
) -> Value {
    let mut needs = Vec::new();
    let pitch = if other.step.is_zero() || (store.leaf, &store.step) == (other.leaf, &other.step) {
        ours.pitch
    } else if store.step.is_zero() {
        theirs.pitch
    } else {
        let is_less = b.compare(Cmp::LtU, ours.pitch, theirs.pitch);
        let [less, more] = [[ours, theirs], [theirs, ours]]
            .map(|[x, y]| b.select(Op::Select, is_less, x.pitch, y.pitch));
        let excess = b.int(IntOp::RemU, more, less);
        let [divides, is_still] =
            [(excess, 0), (more, FAR)].map(|(x, y)| b.compare_imm(Cmp::Eq, x, y));
        needs.push(b.int(IntOp::Or, divides, is_still));
        less
    };
    let distance = b.int(IntOp::Sub, theirs.low, ours.low);
    let size = magnitude(b, distance);
    let rest = b.int(IntOp::RemU, size, pitch);
    let (lack, is_behind) = (b.int(IntOp::Sub, pitch, rest), b.compare_imm(Cmp::LtS, distance, 0));
    if other.has_lanes {
        // The same column, or a whole tile away on both sides.
        let is_clear = [rest, lack].map(|gap| b.compare_imm(Cmp::GeU, gap, across));
        let (is_clear, is_own) = (all(b, &is_clear), b.compare_imm(Cmp::Eq, rest, 0));
        needs.extend([b.int(IntOp::Or, is_clear, is_own), b.compare_imm(Cmp::GeU, pitch, across)]);
    } else {
        // Every column reads it, so it has to lie beside all of them.
        let [after, before] =
            [[lack, rest], [rest, lack]].map(|[x, y]| b.select(Op::Select, is_behind, x, y));
        needs.extend([
            b.compare(Cmp::GeU, after, width),
            b.compare_imm(Cmp::GeU, before, other.size),
        ]);
    }
    let interleave = all(b, &needs);
    let beside = [[ours, theirs], [theirs, ours]].map(|[x, y]| b.compare(Cmp::LeU, x.high, y.low));
    beside.into_iter().fold(interleave, |any, next| b.int(IntOp::Or, any, next))
}
