//! Sums of multiples of terms, in integers that do not wrap.

use super::ranges::Ranges;
use super::terms::Term;
use smallvec::SmallVec;

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Sum {
    /// In the order of the terms, and with no factor of zero.
    atoms: SmallVec<(Term, i128), 2>,
    /// `None` once anything has overflowed. Nothing is known about such a sum.
    constant: Option<i128>,
}

impl Sum {
    pub fn constant(constant: i128) -> Sum {
        Sum { atoms: SmallVec::new(), constant: Some(constant) }
    }

    pub fn atom(term: Term) -> Sum {
        Sum { atoms: [(term, 1)].into(), constant: Some(0) }
    }

    pub fn atoms(&self) -> impl DoubleEndedIterator<Item = (Term, i128)> + ExactSizeIterator {
        self.atoms.iter().copied()
    }

    pub fn factor(&self, term: Term) -> i128 {
        self.atoms().find(|&(atom, _)| atom == term).map_or(0, |(_, factor)| factor)
    }

    pub fn times(&self, factor: i128) -> Sum {
        Sum::constant(0).plus(factor, self)
    }

    /// `self + factor × other`.
    pub fn plus(&self, factor: i128, other: &Sum) -> Sum {
        let add = |ours: i128, theirs: i128| ours.checked_add(theirs.checked_mul(factor)?);
        let exact = || {
            let mut atoms = self.atoms.clone();
            for (term, theirs) in other.atoms() {
                match atoms.binary_search_by_key(&term, |&(atom, _)| atom) {
                    Ok(at) => atoms[at].1 = add(atoms[at].1, theirs)?,
                    Err(at) => atoms.insert(at, (term, add(0, theirs)?)),
                }
            }
            atoms.retain(|&(_, factor)| factor != 0);
            Some(Sum { atoms, constant: Some(add(self.constant?, other.constant?)?) })
        };
        exact().unwrap_or(Sum { atoms: SmallVec::new(), constant: None })
    }

    /// The sum that is equal modulo `2^bits`, with the smallest signed numbers.
    pub fn wrapped(&self, bits: u32) -> Sum {
        let wrap = |number: i128| number << (128 - bits) >> (128 - bits);
        let atoms = self.atoms().map(|(term, factor)| (term, wrap(factor)));
        Sum { atoms: atoms.filter(|atom| atom.1 != 0).collect(), constant: self.constant.map(wrap) }
    }

    pub fn is_at_least(&self, bound: i128, ranges: &Ranges) -> bool {
        let least = self.constant.and_then(|constant| {
            self.atoms().try_fold(constant, |total, (term, factor)| {
                let range = ranges.of[term];
                let value = if factor > 0 { range.least } else { range.most };
                total.checked_add(factor.checked_mul(value.into())?)
            })
        });
        least.is_some_and(|least| least >= bound)
    }

    pub fn is_at_most(&self, bound: i128, ranges: &Ranges) -> bool {
        self.times(-1).is_at_least(-bound, ranges)
    }
}
