//! Counts the iterations for which a test on induction variables keeps a loop going.
//!
//! A count may be too low but never too high. Each formula stops before the tested value would wrap
//! or reach its bound, so a `!=` exit that the step jumps over needs no special case: the slow copy
//! gets past that point.

use super::guard::Guard;
use super::region::Region;
use crate::analysis::{Atom, Induction, Linear};
use crate::ir::{Block, Cmp, Flow, Function, IntOp, Op, Value, Width};

/// `moving cmp bound`, where `moving` grows by `step` in each iteration and `bound` stays the same.
#[derive(Clone, PartialEq)]
pub struct Test {
    cmp: Cmp,
    moving: Linear,
    step: Linear,
    bound: Linear,
}

/// A branch out of the fast copy that every iteration passes, and whose test can be counted.
pub struct Exit {
    pub block: Block,
    /// The edge that stays in the fast copy, and when it is taken.
    pub stay: usize,
    pub test: Test,
}

impl Exit {
    /// Whether it leads to a path that is expected to run hardly ever.
    pub fn is_rare(&self, func: &Function) -> bool {
        func[func[self.block].terminator.edges[1 - self.stay].to].cold
    }
}

pub fn find(func: &Function, induction: &Induction, region: &Region) -> Vec<Exit> {
    let counted = |&block: &Block| {
        let terminator = Some(&func[block].terminator).filter(|t| t.flow == Flow::Branch)?;
        let stays = [0, 1].map(|slot| region.contains(terminator.edges[slot].to));
        let stay = (stays[0] != stays[1]).then_some(usize::from(stays[1]))?;
        let (condition, sum) = (terminator.args[0], |value| induction.sum(func, value));
        let (cmp, left, right) = match func.producer(condition).map(|i| (i.op, &i.args[..])) {
            Some((Op::Compare(cmp, _), &[left, right])) => (cmp, sum(left), sum(right)),
            _ => (Cmp::Ne, sum(condition), Linear::constant(Width::W32, 0)),
        };
        let cmp = if stay == 0 { cmp } else { cmp.negated() };
        Some(Exit { block, stay, test: Test::new(induction, cmp, left, right)? })
    };
    region.spine.iter().filter_map(counted).collect()
}

impl Test {
    fn new(induction: &Induction, cmp: Cmp, left: Linear, right: Linear) -> Option<Test> {
        let (cmp, moving, bound) = if matches!(cmp, Cmp::Eq | Cmp::Ne) {
            let zero = Linear::constant(left.width, 0);
            (cmp, left.minus(&right), zero)
        } else if induction.step(&right)?.is_zero() {
            (cmp, left, right)
        } else {
            induction.step(&left)?.is_zero().then_some((cmp.swapped(), right, left))?
        };
        let step = induction.step(&moving)?;
        let countable = match step.as_signed() {
            Some(step) => step == 0 || cmp != Cmp::Eq,
            None => is_upper_bound(cmp),
        };
        countable.then_some(Test { cmp, moving, step, bound })
    }

    /// The tests under which the widened atoms of `sum` keep their steps.
    pub fn against_wrapping(induction: &Induction, sum: &Linear) -> Vec<Test> {
        let test = |&(value, _): &(Value, u64)| {
            let Atom::Widened { narrow, signed, step } = induction.atom(value) else { return None };
            let cmp = if *signed { Cmp::LeS } else { Cmp::LeU };
            let bound = Linear::constant(Width::W32, range_of(cmp, Width::W32).1);
            let step = Linear::constant(Width::W32, step.cast_unsigned());
            Some(Test { cmp, moving: narrow.clone(), step, bound })
        };
        sum.terms.iter().filter_map(test).collect()
    }

    pub fn sums(&self) -> [&Linear; 3] {
        [&self.moving, &self.bound, &self.step]
    }

    pub fn is_invariant(&self) -> bool {
        self.step.is_zero()
    }

    pub fn divides_by_variable(&self) -> bool {
        self.step.as_signed().is_none()
    }

    /// The number of iterations, from the coming one on, in which the test holds.
    pub fn count(&self, guard: &mut Guard) -> Value {
        if let Some((distance, size)) = self.distance_to_equality() {
            let distance = guard.evaluate_wide(&distance);
            return guard.b.int_imm(IntOp::DivU, distance, size);
        }
        let (moving, bound) = (guard.evaluate(&self.moving), guard.evaluate(&self.bound));
        let holds = guard.b.compare(self.cmp, moving, bound);
        let count = if self.step.is_zero() {
            guard.b.i64(u64::MAX)
        } else {
            let (room, size) = self.room();
            let room = guard.evaluate_wide(&room);
            // A step of zero never gets there, so any count will do.
            let size = guard.evaluate_wide(&size);
            let is_zero = guard.b.compare_imm(Cmp::Eq, size, 0);
            let is_zero = guard.b.resize(is_zero, Width::W64);
            let size = guard.b.int(IntOp::Or, size, is_zero);
            let more = guard.b.int(IntOp::DivU, room, size);
            guard.b.int_imm(IntOp::Add, more, 1)
        };
        guard.only_if(holds, count)
    }

    /// Not zero if the test does not hold in the coming iteration.
    pub fn fails(&self, guard: &mut Guard) -> Value {
        let (moving, bound) = (guard.evaluate(&self.moving), guard.evaluate(&self.bound));
        guard.b.compare(self.cmp.negated(), moving, bound)
    }

    /// A cheap guess at whether the loop has fewer than `iterations` left, this one included.
    pub fn is_nearly_done(&self, guard: &mut Guard, iterations: u64) -> Value {
        let (room, size) = match self.distance_to_equality() {
            Some((distance, size)) => (distance.clone(), Linear::constant(distance.width, size)),
            None => self.room(),
        };
        let (room, needed) = (guard.evaluate(&room), guard.evaluate(&size.times(iterations - 1)));
        // A bound that has been passed already leaves a negative room.
        guard.b.compare(Cmp::LtS, room, needed)
    }

    /// An estimate of [`count`](Self::count) on entry to the loop, if that is a constant.
    pub fn count_on_entry(&self, on_entry: impl Fn(&Linear) -> Linear) -> Option<u64> {
        let unsigned = |sum: &Linear| sum.terms.is_empty().then_some(sum.constant);
        if let Some((distance, size)) = self.distance_to_equality() {
            return Some(unsigned(&on_entry(&distance))? / size);
        }
        let (room, size) = self.room();
        unsigned(&on_entry(&room))?.checked_div(unsigned(&size)?)?.checked_add(1)
    }

    /// For `!=`: how far `moving` is from zero in the direction that it goes, and its speed.
    fn distance_to_equality(&self) -> Option<(Linear, u64)> {
        let step = self.step.as_signed().filter(|&step| step != 0 && self.cmp == Cmp::Ne)?;
        let distance = if step < 0 { self.moving.clone() } else { self.moving.times(u64::MAX) };
        Some((distance, step.unsigned_abs()))
    }

    /// For an order that holds now: how far `moving` can go with it still holding, and its speed.
    /// Moving away from the bound, the limit is the end of the number range. A step that is not
    /// constant counts as upwards.
    fn room(&self) -> (Linear, Linear) {
        let width = self.moving.width;
        let (lowest, highest) = range_of(self.cmp, width);
        let strict = u64::from(matches!(self.cmp, Cmp::LtS | Cmp::LtU | Cmp::GtS | Cmp::GtU));
        let rises = self.step.as_signed().is_none_or(|step| step > 0);
        let last = match (rises, is_upper_bound(self.cmp)) {
            (true, true) => self.bound.clone().offset(strict.wrapping_neg()),
            (true, false) => Linear::constant(width, highest),
            (false, false) => self.bound.clone().offset(strict),
            (false, true) => Linear::constant(width, lowest),
        };
        let direction = if rises { 1 } else { u64::MAX };
        (last.minus(&self.moving).times(direction), self.step.times(direction))
    }
}

fn is_upper_bound(cmp: Cmp) -> bool {
    matches!(cmp, Cmp::LtS | Cmp::LtU | Cmp::LeS | Cmp::LeU)
}

/// The lowest and the highest number in the order that `cmp` uses.
fn range_of(cmp: Cmp, width: Width) -> (u64, u64) {
    if cmp.is_signed() { (width.sign_bit(), width.sign_bit() - 1) } else { (0, width.mask()) }
}
