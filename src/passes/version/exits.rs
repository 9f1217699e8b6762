//! Counts the iterations for which a test on induction variables keeps a loop going.
//!
//! A count may be too low but never too high. Each formula stops before the tested value would wrap
//! or reach its bound, so a `!=` exit that the step jumps over needs no special case: the slow copy
//! gets past that point.

use super::guard::Guard;
use super::region::Region;
use crate::analysis::{Atom, Induction, Linear, Ranges};
use crate::ir::{Block, Cmp, Flow, Function, IntOp, Op, Value, Width};

/// How many operators deep comparisons may be joined in one check.
const MOST_JOINED: u32 = 3;

/// `moving cmp bound`, where `moving` gains `step` on `bound` in each iteration.
#[derive(Clone, PartialEq)]
pub struct Test {
    cmp: Cmp,
    moving: Linear,
    step: Linear,
    bound: Linear,
    /// If the bound moves too: the tests that neither side wraps.
    sides: Vec<Test>,
}

/// A branch out of the fast copy that every iteration passes, and whose test can be counted.
pub struct Exit {
    pub block: Block,
    /// The edge that stays in the fast copy, and when it is taken.
    pub stay: usize,
    pub test: Test,
    /// An invariant test under which another takes the place of `test`. Only a rare exit has one.
    pub unless: Option<[Test; 2]>,
}

impl Exit {
    /// Whether it leads to a path that is expected to run hardly ever.
    pub fn is_rare(&self, func: &Function) -> bool {
        func[func[self.block].terminator.edges[1 - self.stay].to].cold
    }

    /// Whether the branch is one comparison, with a bound that does not move.
    pub fn is_plain(&self, func: &Function, induction: &Induction) -> bool {
        let condition = func[self.block].terminator.args[0];
        self.test.sides.is_empty() && Test::of(func, induction, condition, self.stay == 0).is_some()
    }

    /// The number of iterations, from the coming one on, that do not take it.
    pub fn count(&self, guard: &mut Guard) -> Value {
        let count = self.test.count(guard);
        let Some([selector, other]) = &self.unless else { return count };
        let (is_usual, other) = (selector.fails(guard), other.count(guard));
        guard.choose(is_usual, count, other)
    }
}

/// A guest's own check can be several comparisons in one. Each is then an exit, with the same block.
pub fn find(func: &Function, induction: &Induction, region: &Region) -> Vec<Exit> {
    let counted = |&block: &Block| {
        let terminator = Some(&func[block].terminator).filter(|t| t.flow == Flow::Branch)?;
        let stays = [0, 1].map(|slot| region.contains(terminator.edges[slot].to));
        let stay = (stays[0] != stays[1]).then_some(usize::from(stays[1]))?;
        let depth = if func[terminator.edges[1 - stay].to].cold { MOST_JOINED } else { 0 };
        let tests = conjuncts(func, induction, (terminator.args[0], stay == 0), depth)?;
        Some(tests.into_iter().map(move |(test, unless)| Exit { block, stay, test, unless }))
    };
    region.spine.iter().filter_map(counted).flatten().collect()
}

/// Tests that all hold only if `condition` is `wanted`.
fn conjuncts(
    func: &Function,
    induction: &Induction,
    (condition, wanted): (Value, bool),
    depth: u32,
) -> Option<Vec<(Test, Option<[Test; 2]>)>> {
    let test = |value, wanted| Test::of(func, induction, value, wanted);
    if let Some(test) = test(condition, wanted) {
        return Some(vec![(test, None)]);
    }
    let inst = func.producer(condition).filter(|_| depth > 0)?;
    let &[a, b] = &inst.args[..] else { return None };
    let is_bit = |value| Ranges { func, cfg: None }.of(value).max <= 1;
    let differ = match (inst.op, wanted) {
        (Op::Int(IntOp::Or, _), false) | (Op::Int(IntOp::And, _), true)
            if is_bit(a) && is_bit(b) =>
        {
            let [a, b] = [a, b].map(|part| conjuncts(func, induction, (part, wanted), depth - 1));
            return Some([a?, b?].concat());
        }
        (Op::Int(IntOp::Xor, _) | Op::Compare(Cmp::Ne, Width::W32), _) => wanted,
        (Op::Compare(Cmp::Eq, Width::W32), _) => !wanted,
        _ => return None,
    };
    // A signed sum has overflowed if it moved in the other direction than its operand's sign says.
    let is_fixed = |test: &Test| {
        let mut terms = test.moving.terms.iter().chain(&test.bound.terms);
        terms.all(|&(atom, _)| *induction.atom(atom) == Atom::Invariant)
    };
    [(a, b), (b, a)].into_iter().filter(|_| is_bit(a) && is_bit(b)).find_map(|(sign, sum)| {
        let selector = test(sign, true).filter(is_fixed)?;
        Some(vec![(test(sum, differ)?, Some([selector, test(sum, !differ)?]))])
    })
}

impl Test {
    /// Holds exactly if the truth of `condition` is the `wanted` one.
    fn of(func: &Function, induction: &Induction, condition: Value, wanted: bool) -> Option<Test> {
        let sum = |value| induction.sum(func, value);
        let (cmp, left, right) = match func.producer(condition).map(|i| (i.op, &i.args[..])) {
            Some((Op::Compare(cmp, _), &[left, right])) => (cmp, sum(left), sum(right)),
            _ => (Cmp::Ne, sum(condition), Linear::constant(Width::W32, 0)),
        };
        Test::new(induction, if wanted { cmp } else { cmp.negated() }, left, right)
    }

    fn new(induction: &Induction, cmp: Cmp, left: Linear, right: Linear) -> Option<Test> {
        let (cmp, moving, bound) = if matches!(cmp, Cmp::Eq | Cmp::Ne) {
            let zero = Linear::constant(left.width, 0);
            (cmp, left.minus(&right), zero)
        } else if induction.step(&right)?.is_zero() {
            (cmp, left, right)
        } else if induction.step(&left)?.is_zero() {
            (cmp.swapped(), right, left)
        } else {
            return Test::between_counters(induction, cmp, left, right);
        };
        let step = induction.step(&moving)?;
        let countable = match step.as_signed() {
            Some(step) => step == 0 || cmp != Cmp::Eq,
            None => is_upper_bound(cmp),
        };
        countable.then_some(Test { cmp, moving, step, bound, sides: Vec::new() })
    }

    /// An order of two sums that both move, as in a check for overflow, or where two indices meet.
    /// While neither wraps, only the closing of the gap between them can end it.
    fn between_counters(
        induction: &Induction,
        cmp: Cmp,
        left: Linear,
        right: Linear,
    ) -> Option<Test> {
        let (cmp, moving, bound) =
            if is_upper_bound(cmp) { (cmp, left, right) } else { (cmp.swapped(), right, left) };
        let (width, mut steps, mut sides) = (moving.width, Vec::new(), Vec::new());
        for sum in [&moving, &bound] {
            let is_modest = |step: &i64| step.unsigned_abs() < width.sign_bit() / 2;
            steps.push(induction.step(sum)?.as_signed().filter(is_modest)?);
            sides.push(Test::staying_in_range(sum, steps[steps.len() - 1], cmp.is_signed()));
        }
        let step = Linear::constant(width, (steps[0] - steps[1]).max(0).cast_unsigned());
        Some(Test { cmp, moving, step, bound, sides })
    }

    fn staying_in_range(sum: &Linear, step: i64, signed: bool) -> Test {
        let (cmp, width) = (Cmp::LeU.with_sign(signed), sum.width);
        let bound = Linear::constant(width, range_of(cmp, width).1);
        let step = Linear::constant(width, step.cast_unsigned());
        Test { cmp, moving: sum.clone(), step, bound, sides: Vec::new() }
    }

    /// The tests under which the widened atoms of `sum` keep their steps.
    pub fn against_wrapping(induction: &Induction, sum: &Linear) -> Vec<Test> {
        let test = |&(value, _): &(Value, u64)| {
            let Atom::Widened { narrow, signed, step } = induction.atom(value) else { return None };
            Some(Test::staying_in_range(narrow, *step, *signed))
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
        let count = self.count_to_bound(guard);
        self.sides.iter().fold(count, |count, side| {
            let in_range = side.count_to_bound(guard);
            guard.min(count, in_range)
        })
    }

    fn count_to_bound(&self, guard: &mut Guard) -> Value {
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

    /// If the test holds until, and only until, some number is zero: the constant step of that number.
    pub fn pace(&self, induction: &Induction) -> Option<Linear> {
        let step = self.step.as_signed().filter(|&step| step != 0)?;
        let is_exact =
            self.sums().iter().all(|sum| Test::against_wrapping(induction, sum).is_empty());
        match (self.cmp, step) {
            _ if !is_exact || !self.sides.is_empty() => None,
            (Cmp::Ne, _) => Some(self.step.clone()),
            (Cmp::LtS | Cmp::LtU, 1) | (Cmp::GtS | Cmp::GtU, -1) => {
                Some(Linear::constant(self.step.width, u64::MAX))
            }
            _ => None,
        }
    }

    /// The number of which [`pace`](Self::pace) speaks, in the coming iteration.
    pub fn distance(&self, guard: &mut Guard) -> Value {
        if self.cmp == Cmp::Ne {
            return guard.evaluate(&self.moving);
        }
        let (fails, gap) = (self.fails(guard), guard.evaluate(&self.room().0.offset(1)));
        let zero = guard.b.func.int(self.step.width, 0);
        guard.choose(fails, zero, gap)
    }

    /// Whether a test for zero would be no cheaper. A machine compares with any constant as fast.
    pub fn has_free_bound(&self, induction: &Induction, is_native: bool) -> bool {
        let mut terms = self.moving.terms.iter().chain(&self.bound.terms);
        let is_zero = self.cmp == Cmp::Ne
            && [&self.moving, &self.moving.clone().minus(&self.step)]
                .iter()
                .any(|sum| sum.constant == 0);
        terms.all(|&(atom, _)| *induction.atom(atom) != Atom::Invariant) && (is_native || is_zero)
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
