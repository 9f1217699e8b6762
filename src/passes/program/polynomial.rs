//! Exact integer polynomials, with division by 2^32.
//!
//! Write `⌊p⌋` for `p / 2^32`, rounded down. The one rule `⌊p + 2^32·q⌋ = ⌊p⌋ + q` is enough to
//! bring the usual ways of multiplying by halves to the same form, `⌊⌊a·b⌋⌋`.

use crate::ir::Value;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

pub const HALF: i128 = 1 << 32;
/// A longer polynomial is given up, which bounds the work for an operator.
const MOST_TERMS: usize = 16;

/// One or two atoms, by their numbers, in order.
type Product = SmallVec<usize, 2>;

/// Terms in the order of their products, none with a coefficient of zero.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Polynomial(Vec<(Product, i128)>);

/// Every operation gives `None` where a result would be too large.
impl Polynomial {
    fn of(mut terms: Vec<(Product, i128)>) -> Option<Polynomial> {
        terms.sort_unstable();
        let mut sum: Vec<(Product, i128)> = Vec::new();
        for (product, coefficient) in terms {
            match sum.last_mut() {
                Some((last, total)) if *last == product => {
                    *total = total.checked_add(coefficient)?
                }
                _ => sum.push((product, coefficient)),
            }
        }
        sum.retain(|&(_, coefficient)| coefficient != 0);
        (sum.len() <= MOST_TERMS).then_some(Polynomial(sum))
    }

    /// `self + factor × other`.
    pub fn plus(&self, factor: i128, other: &Polynomial) -> Option<Polynomial> {
        let mut terms = self.0.clone();
        for (product, coefficient) in &other.0 {
            terms.push((product.clone(), coefficient.checked_mul(factor)?));
        }
        Polynomial::of(terms)
    }

    pub fn times(&self, other: &Polynomial) -> Option<Polynomial> {
        let mut terms = Vec::new();
        for (left, first) in &self.0 {
            for (right, second) in &other.0 {
                let (&[a], &[b]) = (&left[..], &right[..]) else { return None };
                terms.push(([a.min(b), a.max(b)].into(), first.checked_mul(*second)?));
            }
        }
        Polynomial::of(terms)
    }
}

#[derive(Clone, PartialEq, Eq, Hash)]
enum Atom {
    /// Read as unsigned.
    Value(Value),
    /// `⌊p⌋`, where each coefficient of `p` is below 2^32 and positive.
    Floor(Polynomial),
}

/// A term that the machine computes with at most one instruction.
#[derive(Clone, Copy)]
pub enum Term {
    Value(Value),
    LowProduct(Value, Value),
    HighProduct(Value, Value),
}

#[derive(Default)]
pub struct Atoms {
    atoms: Vec<Atom>,
    numbers: FxHashMap<Atom, usize>,
}

impl Atoms {
    fn atom(&mut self, atom: Atom) -> Polynomial {
        let number = *self.numbers.entry(atom).or_insert_with_key(|atom| {
            self.atoms.push(atom.clone());
            self.atoms.len() - 1
        });
        Polynomial(vec![([number].into(), 1)])
    }

    pub fn value(&mut self, value: Value) -> Polynomial {
        self.atom(Atom::Value(value))
    }

    /// `⌊p⌋`.
    pub fn floor(&mut self, p: &Polynomial) -> Option<Polynomial> {
        let part = |of: fn(i128, i128) -> i128| {
            Polynomial::of(p.0.iter().map(|(product, c)| (product.clone(), of(*c, HALF))).collect())
        };
        let (whole, rest) = (part(i128::div_euclid)?, part(i128::rem_euclid)?);
        if rest.0.is_empty() { Some(whole) } else { whole.plus(1, &self.atom(Atom::Floor(rest))) }
    }

    /// `⌊⌊p⌋⌋`: what does not fit in 64 bits.
    pub fn overflow(&mut self, p: &Polynomial) -> Option<Polynomial> {
        let once = self.floor(p)?;
        self.floor(&once)
    }

    /// Terms whose sum is `p`, modulo 2^64.
    pub fn terms(&self, p: &Polynomial) -> Option<Vec<Term>> {
        let counted = p.0.iter().filter(|&&(_, coefficient)| coefficient as u64 != 0);
        counted.map(|(product, c)| self.term(product).filter(|_| *c as u64 == 1)).collect()
    }

    fn term(&self, product: &[usize]) -> Option<Term> {
        let value = |atom: usize| match self.atoms[atom] {
            Atom::Value(value) => Some(value),
            Atom::Floor(_) => None,
        };
        if let [a, b] = *product {
            return Some(Term::LowProduct(value(a)?, value(b)?));
        }
        value(product[0]).map(Term::Value).or_else(|| {
            match *self.floored(self.floored(product)?)? {
                [a, b] => Some(Term::HighProduct(value(a)?, value(b)?)),
                _ => None,
            }
        })
    }

    /// The `x` of a product that is just `⌊x⌋`.
    fn floored(&self, product: &[usize]) -> Option<&[usize]> {
        let [atom] = *product else { return None };
        let Atom::Floor(Polynomial(terms)) = &self.atoms[atom] else { return None };
        let [(inner, 1)] = &terms[..] else { return None };
        Some(inner)
    }
}
