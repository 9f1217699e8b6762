//! The largest value of each term, and the bits that it can have.

use super::terms::{Binary, Node, Term, Terms, mask};
use super::{Environment, Origin};
use cranelift_entity::SecondaryMap;

/// How many times ranges are carried round loops. Each round is sound, and may narrow them.
const ROUNDS: usize = 8;

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Range {
    pub least: u64,
    pub most: u64,
    pub ones: u64,
}

impl Range {
    fn new(most: u64, ones: u64) -> Range {
        let ones = ones & u64::MAX.checked_shr(most.leading_zeros()).unwrap_or(0);
        Range { least: 0, most: most.min(ones), ones }
    }

    fn up_to(most: u64) -> Range {
        Range::new(most, u64::MAX)
    }

    /// The result of arithmetic that keeps `zeros` low bits clear, and is at most `most` before it
    /// wraps.
    fn wrapping(bits: u32, most: Option<u64>, zeros: u32) -> Range {
        let most = most.unwrap_or(u64::MAX).min(mask(bits));
        Range::new(most, u64::MAX.checked_shl(zeros).unwrap_or(0))
    }

    fn union(self, other: Range) -> Range {
        Range::new(self.most.max(other.most), self.ones | other.ones)
    }

    fn zeros(self) -> u32 {
        self.ones.trailing_zeros()
    }
}

pub struct Ranges<'a> {
    terms: &'a Terms,
    pub of: SecondaryMap<Term, Range>,
}

impl<'a> Ranges<'a> {
    pub fn new(env: &Environment, terms: &'a Terms) -> Self {
        let mut ranges = Ranges { terms, of: SecondaryMap::new() };
        // Clear bits and an empty upper half can survive a loop, so they are assumed until they are
        // refuted. Other bounds would take too many rounds to refute.
        let aligned = |bits: u32, old: Range, new: Range| {
            let both = old.union(new);
            let bits = if both.most <= mask(32) { bits.min(32) } else { bits };
            // Only low bits are followed one by one, so that few rounds are needed.
            let high = if both.ones > mask(16) { u64::MAX << both.zeros().max(16) } else { 0 };
            let ones = (both.ones | high) & mask(bits);
            Range { least: 0, most: if ones == 0 { 0 } else { mask(bits) }, ones }
        };
        while ranges.update(env, aligned) {}
        _ = (0..ROUNDS).all(|_| ranges.update(env, |_, _, new| new));
        ranges
    }

    /// `param` gets a parameter's width, its range, and that of its arrivals. Tells of any change.
    fn update(&mut self, env: &Environment, param: impl Fn(u32, Range, Range) -> Range) -> bool {
        let mut changed = false;
        for (term, &node) in &self.terms.nodes {
            let range = match node {
                Node::Constant(value) => Range { least: value, most: value, ones: value },
                Node::Origin(Origin::Length(region)) => {
                    let (least, most) = region.extent(env).lengths;
                    Range { least, ..Range::up_to(most) }
                }
                Node::Origin(_) => Range::up_to(u64::MAX),
                Node::Unknown { most, .. } => Range::up_to(most),
                Node::Param { value, bits } => {
                    let arrivals = self.terms.arrivals(value).map(|arrival| self.of[arrival]);
                    param(bits, self.of[term], arrivals.fold(Range::default(), Range::union))
                }
                Node::Binary(op, bits, a, b) => self.binary(term, op, bits, a, b),
                Node::SignExtend { from, to, term } => match self.of[term] {
                    range if range.most <= mask(from - 1) => range,
                    range => Range::wrapping(to, None, range.zeros()),
                },
                Node::Compare(..) => Range::up_to(1),
                Node::Select { arms: [a, b], .. } => self.of[a].union(self.of[b]),
            };
            changed |= std::mem::replace(&mut self.of[term], range) != range;
        }
        changed
    }

    fn binary(&self, term: Term, op: Binary, bits: u32, left: Term, right: Term) -> Range {
        let (a, b) = (self.of[left], self.of[right]);
        let shift = self.terms.constant(right).filter(|b| b.is_power_of_two()).map(u64::ilog2);
        let range = match (op, shift) {
            (Binary::Add, _) => {
                // Nothing is carried out of the low bits that one operand lacks.
                let carried = u64::MAX.checked_shl(a.zeros().max(b.zeros())).unwrap_or(0);
                let most = a.most.saturating_add(b.most).min(mask(bits));
                Range::new(most, carried | a.ones | b.ones)
            }
            (Binary::Sub, _) if b.most == 0 => a,
            (Binary::Sub, _) => {
                let most = self.modulus(left, right).map(|modulus| a.most.min(modulus - 1));
                Range::wrapping(bits, most, a.zeros().min(b.zeros()))
            }
            (Binary::Mul, _) => {
                let most = a.most.checked_mul(b.most);
                let range = Range::wrapping(bits, most, a.zeros() + b.zeros());
                shift.map_or(range, |shift| Range::new(range.most, a.ones << shift))
            }
            (Binary::MulHigh, _) => {
                Range::up_to(((u128::from(a.most) * u128::from(b.most)) >> 64) as u64)
            }
            (Binary::Div, Some(shift)) => Range::new(a.most >> shift, a.ones >> shift),
            (Binary::Div, None) => Range::up_to(a.most / b.least.max(1)),
            (Binary::Rem, _) => Range::up_to(a.most.min(b.most.wrapping_sub(1))),
            (Binary::Shr, _) => Range::up_to(a.most),
            (Binary::And, _) => Range::new(a.most.min(b.most), a.ones & b.ones),
            (Binary::Or | Binary::Xor, _) => {
                Range::new(a.most.saturating_add(b.most), a.ones | b.ones)
            }
        };
        match self.quotient(term) {
            Some((of, by)) => Range::new(range.most.min(self.of[of].most / by), range.ones),
            None => range,
        }
    }

    /// `term` without the masks that change nothing.
    pub fn unmasked(&self, mut term: Term) -> Term {
        while let Some((of, mask)) = self.terms.with_constant(Binary::And, term)
            && self.of[of].ones & !mask == 0
        {
            term = of;
        }
        term
    }

    /// The `d` for which `multiple` is `x / d × d`.
    fn modulus(&self, x: Term, multiple: Term) -> Option<u64> {
        let (quotient, divisor) = self.terms.with_constant(Binary::Mul, multiple)?;
        let shifted = self.terms.with_constant(Binary::Div, self.unmasked(quotient));
        if shifted.is_some_and(|(of, by)| (self.unmasked(of), by) == (self.unmasked(x), divisor)) {
            return Some(divisor);
        }
        let ratio = self.ratio(self.unmasked(quotient))?;
        (self.unmasked(ratio.of) == self.unmasked(x) && ratio.divides_by(divisor, self.of[x].most))
            .then_some(divisor)
    }

    /// The `x` and the `d` for which `term` is `x / d`, worked out with a reciprocal.
    pub fn quotient(&self, term: Term) -> Option<(Term, u64)> {
        let ratio = self.ratio(term)?;
        let divisor = u64::try_from(ratio.scale.div_ceil(ratio.factor.max(1))).ok()?;
        ratio.divides_by(divisor, self.of[ratio.of].most).then_some((ratio.of, divisor))
    }

    fn ratio(&self, term: Term) -> Option<Ratio> {
        use Binary::*;
        let terms = self.terms;
        let (product, scale) = terms.with_constant(Div, term).unwrap_or((term, 1));
        let ratio = |of, factor, bits: u32| {
            Some(Ratio { of, factor, scale: u128::from(scale).checked_mul(1 << bits)? })
        };
        match terms[product] {
            Node::Binary(Mul, bits, ..) => {
                let (of, factor) = terms.with_constant(Mul, product)?;
                self.of[of].most.checked_mul(factor).filter(|&most| most <= mask(bits))?;
                ratio(of, factor.into(), 0)
            }
            Node::Binary(MulHigh, ..) => {
                let (of, factor) = terms.with_constant(MulHigh, product)?;
                ratio(of, factor.into(), 64)
            }
            // A factor of 65 bits: `(x - high) / 2 + high`.
            Node::Binary(Add, 64, half, high) => {
                let (of, factor) = terms.with_constant(MulHigh, high)?;
                let (rest, 2) = terms.with_constant(Div, half)? else { return None };
                (terms[rest] == Node::Binary(Sub, 64, of, high)).then_some(())?;
                ratio(of, u128::from(factor) + (1 << 64), 65)
            }
            _ => None,
        }
    }
}

/// `of × factor / scale`, rounded down.
struct Ratio {
    of: Term,
    factor: u128,
    scale: u128,
}

impl Ratio {
    /// Whether this is `of / divisor`, for all of `of` up to `most`.
    fn divides_by(&self, divisor: u64, most: u64) -> bool {
        let excess =
            self.factor.checked_mul(divisor.into()).and_then(|p| p.checked_sub(self.scale));
        excess.and_then(|excess| excess.checked_mul(most.into())).is_some_and(|e| e < self.scale)
    }
}
