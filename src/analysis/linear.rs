//! Sums of multiples of values, in wrapping arithmetic.

use crate::ir::{Value, Width};
use smallvec::SmallVec;

/// `constant + Σ factor × value`, modulo `2^width`. That is exact whatever wraps on the way.
///
/// In a 32-bit sum, a 64-bit value stands for its low half.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Linear {
    pub width: Width,
    pub constant: u64,
    /// Ordered by value. No factor is zero.
    pub terms: SmallVec<(Value, u64), 3>,
}

impl Linear {
    pub fn constant(width: Width, constant: u64) -> Linear {
        Linear { width, constant: constant & width.mask(), terms: Default::default() }
    }

    pub fn value(width: Width, value: Value) -> Linear {
        Linear { width, constant: 0, terms: [(value, 1)].into() }
    }

    /// Its value read as signed, if it has no terms.
    pub fn as_signed(&self) -> Option<i64> {
        self.terms.is_empty().then(|| self.width.signed(self.constant))
    }

    pub fn is_zero(&self) -> bool {
        self.as_signed() == Some(0)
    }

    /// `self + factor × other`, at the width of `self`, which `other` is no narrower than.
    pub fn plus(mut self, factor: u64, other: &Linear) -> Linear {
        let mask = self.width.mask();
        let add = |to: u64, amount: u64| to.wrapping_add(amount.wrapping_mul(factor)) & mask;
        self.constant = add(self.constant, other.constant);
        for &(value, amount) in &other.terms {
            match self.terms.binary_search_by_key(&value, |&(value, _)| value) {
                Ok(at) => self.terms[at].1 = add(self.terms[at].1, amount),
                Err(at) => self.terms.insert(at, (value, add(0, amount))),
            }
        }
        self.terms.retain(|&(_, factor)| factor != 0);
        self
    }

    pub fn minus(self, other: &Linear) -> Linear {
        self.plus(u64::MAX, other)
    }

    pub fn times(&self, factor: u64) -> Linear {
        Linear::constant(self.width, 0).plus(factor, self)
    }

    pub fn offset(self, amount: u64) -> Linear {
        let width = self.width;
        self.plus(amount, &Linear::constant(width, 1))
    }

    /// Its low 32 bits.
    pub fn wrapped(&self) -> Linear {
        Linear::constant(Width::W32, 0).plus(1, self)
    }
}
