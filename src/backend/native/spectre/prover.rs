//! Proves that a sum is not negative.
//!
//! The latest term in the sum is cancelled against something that is known not to be negative: its
//! definition, a guard's condition, or its range. What remains is the next goal. The search tries
//! each way in turn, within a budget.

use super::Environment;
use super::ranges::Ranges;
use super::sum::Sum;
use super::terms::{Binary, Node, Term, Terms, mask};
use cranelift_codegen::ir::condcodes::{CondCode, IntCC};
use cranelift_entity::PrimaryMap;
use rustc_hash::FxHashMap;

/// How many goals one address may take, and how deeply they may nest. Each stream of a loop adds a
/// minimum to its count, and so a level to the proof.
const BUDGET: u32 = 1_000_000;
const DEEPEST_PROOF: u32 = 400;
/// How far arithmetic is spelled out.
const DEEPEST_SUM: u32 = 10;
const MOST_ATOMS: usize = 8;

pub struct Prover<'a> {
    terms: &'a Terms,
    ranges: Ranges<'a>,
    /// Each term as a sum, spelled out as far as ranges show that nothing wraps.
    sums: PrimaryMap<Term, Sum>,
    /// Sums that are not negative, because of the guards' arms that are being followed.
    facts: Vec<Sum>,
    /// The conditions of those arms, each with a number for the list up to it.
    decided: Vec<(Term, bool, usize)>,
    lists: FxHashMap<(usize, Term, bool), usize>,
    /// The verdict on each goal of this search, with its used facts and its list of conditions. One
    /// that is being worked on counts as false, since it cannot help to prove itself.
    verdicts: FxHashMap<(Sum, u64, usize), bool>,
    budget: u32,
    depth: u32,
    /// Whether it tries to rule out an arm in which the goal is false.
    is_thorough: bool,
}

impl<'a> Prover<'a> {
    pub fn new(env: &Environment, terms: &'a Terms) -> Self {
        let (ranges, sums) = (Ranges::new(env, terms), PrimaryMap::new());
        let (facts, decided, lists, verdicts, budget, depth, is_thorough) = Default::default();
        let mut prover = Prover {
            terms,
            ranges,
            sums,
            facts,
            decided,
            lists,
            verdicts,
            budget,
            depth,
            is_thorough,
        };
        for term in terms.nodes.keys() {
            let sum = prover.spell_out(term).filter(|sum| sum.atoms().len() <= MOST_ATOMS);
            prover.sums.push(sum.unwrap_or(Sum::atom(term)));
        }
        prover
    }

    fn spell_out(&self, term: Term) -> Option<Sum> {
        let ranges = &self.ranges;
        match self.terms[term] {
            Node::Constant(value) => Some(Sum::constant(value.into())),
            Node::Binary(Binary::And, ..) => self.sums.get(ranges.unmasked(term)).cloned(),
            Node::SignExtend { from, term, .. } if ranges.of[term].most <= mask(from - 1) => {
                Some(self.exact(term))
            }
            Node::Binary(_, bits, ..) => {
                let sum = self.arithmetic(term, |operand| self.exact(operand))?;
                let fits = |sum: &Sum| {
                    sum.is_at_least(0, ranges) && sum.is_at_most(mask(bits).into(), ranges)
                };
                [sum.wrapped(bits), sum].into_iter().find(fits)
            }
            _ => None,
        }
    }

    /// What an addition, a subtraction or a product with a constant would be if it did not wrap.
    fn arithmetic(&self, term: Term, operand: impl Fn(Term) -> Sum) -> Option<Sum> {
        Some(match self.terms[term] {
            Node::Binary(Binary::Add, _, a, b) => operand(a).plus(1, &operand(b)),
            Node::Binary(Binary::Sub, _, a, b) => operand(a).plus(-1, &operand(b)),
            _ => {
                let (a, factor) = self.terms.with_constant(Binary::Mul, term)?;
                operand(a).times(factor.into())
            }
        })
    }

    pub fn exact(&self, term: Term) -> Sum {
        self.sums[term].clone()
    }

    /// A sum that equals `term` modulo 2^64. It keeps the terms about which something is known.
    pub fn congruent(&self, term: Term) -> Sum {
        self.congruent_within(term, DEEPEST_SUM)
    }

    fn congruent_within(&self, term: Term, depth: u32) -> Sum {
        let is_known = self.ranges.of[term].most <= mask(63)
            || self.facts.iter().any(|fact| fact.factor(term) != 0);
        let unwrapped = (depth > 0 && !is_known).then(|| self.unwrapped(term, depth - 1));
        unwrapped.flatten().unwrap_or_else(|| self.exact(term))
    }

    fn unwrapped(&self, term: Term, depth: u32) -> Option<Sum> {
        let Node::Binary(_, 64, ..) = self.terms[term] else { return None };
        Some(self.arithmetic(term, |operand| self.congruent_within(operand, depth))?.wrapped(64))
    }

    /// A thorough search finds more, but can spend its budget where a quick one would succeed.
    pub fn start_search(&mut self, is_thorough: bool) {
        (self.budget, self.is_thorough) = (BUDGET, is_thorough);
        self.verdicts.clear();
    }

    /// For [`forget`](Self::forget).
    pub fn mark(&self) -> (usize, usize) {
        (self.facts.len(), self.decided.len())
    }

    pub fn forget(&mut self, (facts, decided): (usize, usize)) {
        self.facts.truncate(facts);
        self.decided.truncate(decided);
    }

    /// Gives one arm of a select, and assumes what leads to it. `None` if nothing can.
    pub fn choose(&mut self, select: Term, taken: bool) -> Option<Term> {
        let Node::Select { is_guard, condition, arms } = self.terms[select] else {
            unreachable!("only a select has arms")
        };
        (!is_guard || self.assume(condition, taken)).then_some(arms[usize::from(!taken)])
    }

    /// Whether `condition` can have this truth.
    fn assume(&mut self, condition: Term, truth: bool) -> bool {
        if let Some(&(_, earlier, _)) = self.decided.iter().find(|it| it.0 == condition) {
            return earlier == truth;
        }
        let (shorter, unused) = (self.list(), self.lists.len() + 1);
        let list = *self.lists.entry((shorter, condition, truth)).or_insert(unused);
        self.decided.push((condition, truth, list));
        if let (Node::Binary(Binary::Or, _, a, b), false) = (self.terms[condition], truth) {
            return self.assume(a, false) && self.assume(b, false);
        }
        let Some(fact) = self.comparison(condition, truth) else { return true };
        let is_false = |sum: &Sum| sum.is_at_most(-1, &self.ranges);
        if is_false(&fact) || self.facts.iter().any(|other| is_false(&other.plus(1, &fact))) {
            return false;
        }
        // An addition that is no less than its first operand has not wrapped.
        for (total, _) in fact.atoms() {
            if let Node::Binary(Binary::Add, _, a, b) = self.terms[total]
                && let rest = Sum::atom(total).plus(-1, &self.sums[a])
                && rest == fact
            {
                self.facts.push(rest.plus(-1, &self.sums[b]));
            }
        }
        self.facts.push(fact);
        true
    }

    /// Equal lists of conditions have the same number, and lead to the same facts.
    fn list(&self) -> usize {
        self.decided.last().map_or(0, |&(.., list)| list)
    }

    /// A sum that is not negative if `condition` has this truth.
    fn comparison(&self, condition: Term, truth: bool) -> Option<Sum> {
        use IntCC::*;
        let (cc, a, b) = match self.terms[condition] {
            Node::Compare(cc, a, b) => (cc, self.exact(a), self.exact(b)),
            _ => (NotEqual, self.exact(condition), Sum::constant(0)),
        };
        let (low, high, gap) = match if truth { cc } else { cc.complement() } {
            UnsignedLessThan => (a, b, 1),
            UnsignedLessThanOrEqual | Equal => (a, b, 0),
            UnsignedGreaterThan => (b, a, 1),
            UnsignedGreaterThanOrEqual => (b, a, 0),
            NotEqual if b == Sum::constant(0) => (b, a, 1),
            _ => return None,
        };
        Some(high.plus(-1, &low).plus(-1, &Sum::constant(gap)))
    }

    /// Whether the arms that are being followed cannot all be taken.
    pub fn is_impossible(&mut self) -> bool {
        self.refutes_from(0)
    }

    /// Whether one of the facts from this number on is false, given the others.
    fn refutes_from(&mut self, first: usize) -> bool {
        (first..self.facts.len())
            .any(|number| self.proves(&Sum::constant(-1).plus(-1, &self.facts[number])))
    }

    pub fn proves(&mut self, goal: &Sum) -> bool {
        self.proves_without(goal, 0)
    }

    /// `used` has a bit for each fact that has already gone into `goal`.
    fn proves_without(&mut self, goal: &Sum, used: u64) -> bool {
        if goal.is_at_least(0, &self.ranges) {
            return true;
        }
        if self.budget == 0 || self.depth == DEEPEST_PROOF {
            return false;
        }
        let key = (goal.clone(), used, self.list());
        if let Some(&verdict) = self.verdicts.get(&key) {
            return verdict;
        }
        self.verdicts.insert(key.clone(), false);
        (self.budget, self.depth) = (self.budget - 1, self.depth + 1);
        let latest = goal.atoms().next_back().filter(|_| !goal.is_at_most(-1, &self.ranges));
        let is_proven = latest.is_some_and(|(term, _)| self.eliminates(goal, term, used))
            || self.eliminates_constant(goal, used);
        self.depth -= 1;
        self.verdicts.insert(key, is_proven);
        is_proven
    }

    /// The numbers of the facts that have not been used.
    fn unused(&self, used: u64) -> impl Iterator<Item = usize> + use<> {
        (0..self.facts.len().min(64)).filter(move |number| used >> number & 1 == 0)
    }

    /// A constant index leaves no term in the goal that would lead to the test made of it.
    fn eliminates_constant(&mut self, goal: &Sum, used: u64) -> bool {
        goal.atoms().all(|(term, _)| matches!(self.terms[term], Node::Origin(_)))
            && self.unused(used).any(|number| {
                let fact = &self.facts[number];
                fact.atoms().map(|(_, factor)| factor).eq([1])
                    && self.proves_without(&goal.plus(-1, fact), used | 1 << number)
            })
    }

    fn eliminates(&mut self, goal: &Sum, term: Term, used: u64) -> bool {
        let (factor, atom, range) = (goal.factor(term), Sum::atom(term), self.ranges.of[term]);
        let cancels = |this: &mut Self, fact: &Sum, used| {
            let theirs = fact.factor(term);
            if theirs.signum() != factor.signum() {
                return false;
            }
            let (ours, theirs) = if factor % theirs == 0 {
                (factor / theirs, 1)
            } else {
                (factor.abs(), theirs.abs())
            };
            this.proves_without(&goal.times(theirs).plus(-ours, fact), used)
        };
        for number in self.unused(used) {
            if cancels(self, &self.facts[number].clone(), used | 1 << number) {
                return true;
            }
        }
        let mut bounds = if factor < 0 { self.upper_bounds(term) } else { self.lower_bounds(term) };
        bounds.push(match factor < 0 {
            true => Sum::constant(range.most.into()).plus(-1, &atom),
            false => atom.plus(-1, &Sum::constant(range.least.into())),
        });
        if bounds.iter().any(|bound| cancels(self, bound, used)) {
            return true;
        }
        let has_cases = matches!(self.terms[term], Node::Select { .. });
        has_cases
            && self.ceilings(term).next().is_none()
            && [true, false].into_iter().all(|taken| {
                let mark = self.mark();
                let holds = self.choose(term, taken).is_none_or(|arm| {
                    let goal = goal.plus(factor, &self.sums[arm].plus(-1, &atom));
                    self.proves_without(&goal, used)
                        || self.is_thorough
                            && goal.is_at_most(-1, &self.ranges)
                            && self.refutes_from(mark.0)
                });
                self.forget(mark);
                holds
            })
    }

    /// Sums that are not negative, and in which `term` is subtracted.
    fn upper_bounds(&mut self, term: Term) -> Vec<Sum> {
        let mut above = Vec::from_iter(self.ranges.quotient(term));
        match self.terms[term] {
            Node::Select { .. } => above.extend(self.ceilings(term).map(|arm| (arm, 1))),
            Node::Binary(Binary::And, _, a, b) => above.extend([(a, 1), (b, 1)]),
            Node::Binary(Binary::Div, _, a, b) => above.push((a, self.ranges.of[b].least.max(1))),
            Node::Binary(Binary::Mul, _, a, b) if self.terms.constant(b).is_none() => {
                let dividends = [self.dividends_above(a, b), self.dividends_above(b, a)];
                above.extend(dividends.into_iter().flatten().map(|room| (room, 1)));
            }
            _ => {}
        }
        let less = |sum: &Sum, times: u64| sum.plus(-i128::from(times), &Sum::atom(term));
        let mut bounds: Vec<_> =
            above.iter().map(|&(a, times)| less(&self.sums[a], times)).collect();
        // Wrapping only lowers a sum that is not negative.
        let unwrapped = self.unwrapped(term, DEEPEST_SUM);
        bounds.extend(unwrapped.filter(|sum| self.proves(sum)).map(|sum| less(&sum, 1)));
        bounds
    }

    /// Sums that are not negative, and in which `term` is added.
    fn lower_bounds(&mut self, term: Term) -> Vec<Sum> {
        let below = match self.terms[term] {
            Node::Binary(Binary::Or, _, a, b) => vec![self.exact(a), self.exact(b)],
            // Wrapping only raises a sum that is below 2^64.
            _ => Vec::from_iter(
                self.unwrapped(term, DEEPEST_SUM)
                    .filter(|sum| self.proves(&Sum::constant(u64::MAX.into()).plus(-1, sum))),
            ),
        };
        below.iter().map(|sum| Sum::atom(term).plus(-1, sum)).collect()
    }

    /// The arms that a select never exceeds: both of a minimum, or the one that the other lowers.
    fn ceilings(&self, term: Term) -> impl Iterator<Item = Term> + use<> {
        let lowered = match self.terms[term] {
            Node::Select { arms: [first, second], .. } => {
                self.minimum(second).filter(|arms| arms.contains(&first)).map(|_| first)
            }
            _ => None,
        };
        let both = self.minimum(term);
        both.into_iter().flatten().chain(lowered.filter(|_| both.is_none()))
    }

    /// The arms of a guard that chooses the smaller.
    fn minimum(&self, term: Term) -> Option<[Term; 2]> {
        let Node::Select { is_guard: true, condition, arms } = self.terms[term] else {
            return None;
        };
        let is_smaller = |truth, chosen: Term, other: Term| {
            let lead = self.sums[other].plus(-1, &self.sums[chosen]);
            let fact = self.comparison(condition, truth);
            fact.is_some_and(|fact| lead.plus(-1, &fact).is_at_least(0, &self.ranges))
        };
        (is_smaller(true, arms[0], arms[1]) && is_smaller(false, arms[1], arms[0])).then_some(arms)
    }

    /// The one step that is not linear: if `count` is at most `k × (room / size)`, and
    /// `k × stride` is at most `size`, then `count × stride` is at most `room`.
    fn dividends_above(&mut self, count: Term, stride: Term) -> Vec<Term> {
        let (mut above, mut dividends) = (vec![(count, 1u64)], Vec::new());
        while let Some((term, k)) = above.pop().filter(|_| self.budget > 0) {
            self.budget -= 1;
            above.extend(self.ceilings(term).map(|arm| (arm, k)));
            if let Node::Select { arms: [value, zero], .. } = self.terms[term] {
                above.extend((self.terms.constant(zero) == Some(0)).then_some((value, k)));
            }
            let multiple = self.terms.with_constant(Binary::Mul, term);
            above.extend(multiple.and_then(|(term, factor)| Some((term, k.checked_mul(factor)?))));
            if let Some((room, size)) = self.terms.binary(Binary::Div, term)
                && self.proves(&self.sums[size].plus(-i128::from(k), &self.sums[stride]))
            {
                dividends.push(room);
            }
        }
        dividends
    }
}
