//! Comparisons of packs. Each is made in the narrowest lanes that hold its operands, and gives a
//! mask that may be negated, since its user can mostly exchange two operands for nothing.

use super::graph::Form;
use super::interval::Interval;
use super::lanes::{self, size_of};
use super::pack::{MOST_STEPS, Packer, Parts};
use super::steps::Lane;
use crate::ir::{Action, Cmp, IntOp, Numeric, Op, Type};

impl Packer<'_> {
    /// For a comparison of a pack's two operands: a width that holds both, whether as signed, and
    /// the comparison that means the same there.
    pub fn exact(&self, pack: &[Lane], cmp: Cmp, ty: Type) -> (usize, bool, Cmp) {
        let both =
            self.interval(&self.operand(pack, 0)).union(self.interval(&self.operand(pack, 1)));
        let (width, signed) = self.fit(both, ty);
        // Signed comparisons are the cheaper ones, and agree with the others on what is not negative.
        let cmp = if !signed || both.low >= 0 { cmp.with_sign(signed) } else { cmp };
        (width, signed, cmp)
    }

    pub fn pick(&mut self, cmp: Cmp, width: usize, a: &Parts, b: &Parts) -> Option<Parts> {
        if let Some(op) = lanes::pick(cmp, width) {
            return Some(self.each(op, &[a, b]));
        }
        let (mask, negated) = self.compare(cmp, width, a, b)?;
        Some(self.each_doing(Action::Blend, &if negated { [b, a, &mask] } else { [a, b, &mask] }))
    }

    /// Lanes of all ones where the pack is not zero, or where it is if the flag is set.
    pub fn mask(&mut self, pack: &[Lane], width: usize) -> Option<(Parts, bool)> {
        let key = (pack.to_vec(), width);
        if !self.masks.contains_key(&key) && self.steps.count() <= MOST_STEPS {
            let mask = self.compute_mask(pack, width)?;
            self.masks.insert(key.clone(), mask);
        }
        self.masks.get(&key).cloned()
    }

    fn compute_mask(&mut self, pack: &[Lane], width: usize) -> Option<(Parts, bool)> {
        let is_boolean = |this: &Self, slot| {
            this.operand(pack, slot).iter().all(|lane| this.graph.is_boolean(lane.0))
        };
        let is_uniform = pack.iter().all(|&(id, _)| self.graph[id].is_uniform);
        let (parts, negated, exact) = match self.form(pack).filter(|_| !is_uniform) {
            Some(Form::Apply(Op::Compare(Cmp::Eq, _)))
                if self.count(pack) == Some(0) && is_boolean(self, 0) =>
            {
                return self
                    .mask(&self.operand(pack, 0), width)
                    .map(|(parts, negated)| (parts, !negated));
            }
            Some(Form::Apply(Op::Compare(cmp, of))) => {
                let (exact, _, cmp) = self.exact(pack, cmp, of.ty());
                let [a, b] = self.operands(pack, exact)?;
                let (parts, negated) = self.compare(cmp, exact, &a, &b)?;
                (parts, negated, exact)
            }
            Some(Form::Apply(op @ Op::Numeric(cmp))) if is_comparison(op) => {
                let exact = size_of(cmp.params()[0]);
                let [a, b] = self.operands(pack, exact)?;
                (self.each(lanes::counterpart(cmp)?, &[&a, &b]), false, exact)
            }
            Some(Form::Apply(Op::Int(op @ (IntOp::And | IntOp::Or), _)))
                if is_boolean(self, 0) && is_boolean(self, 1) =>
            {
                // An `or` is the negation of an `and` of negations.
                let is_or = op == IntOp::Or;
                let (a, not_a) = self.mask(&self.operand(pack, 0), width)?;
                let (b, not_b) = self.mask(&self.operand(pack, 1), width)?;
                let (parts, negated) = match (not_a != is_or, not_b != is_or) {
                    (false, false) => (self.each(Numeric::V128And, &[&a, &b]), false),
                    (false, true) => (self.each(Numeric::V128AndNot, &[&a, &b]), false),
                    (true, false) => (self.each(Numeric::V128AndNot, &[&b, &a]), false),
                    (true, true) => (self.each(Numeric::V128Or, &[&a, &b]), true),
                };
                return Some((parts, negated != is_or));
            }
            _ => {
                let (exact, _) = self.fit(self.interval(pack), Type::I32);
                let (value, zero) = (self.value(pack, exact)?, self.splat(0, exact));
                (self.each(lanes::equal(exact)?, &[&value, &zero]), true, exact)
            }
        };
        let parts = match exact < width {
            true => self.widen(parts, exact, width, true)?,
            false => self.narrow(parts, exact, width, Interval { low: -1, high: 0 })?,
        };
        Some((parts, negated))
    }

    /// As [`mask`](Self::mask), never negated.
    pub fn plain_mask(&mut self, pack: &[Lane], width: usize) -> Option<Parts> {
        let (parts, negated) = self.mask(pack, width)?;
        Some(if negated { self.each(Numeric::V128Not, &[&parts]) } else { parts })
    }

    /// Uses only `==`, signed `>` and minima, which every machine has.
    pub fn compare(
        &mut self,
        cmp: Cmp,
        width: usize,
        a: &Parts,
        b: &Parts,
    ) -> Option<(Parts, bool)> {
        match cmp {
            Cmp::Eq => Some((self.each(lanes::equal(width)?, &[a, b]), false)),
            Cmp::GtS => Some((self.each(lanes::greater(width)?, &[a, b]), false)),
            Cmp::LeU => {
                let least = self.each(lanes::pick(Cmp::LtU, width)?, &[a, b]);
                self.compare(Cmp::Eq, width, &least, a)
            }
            Cmp::LtS | Cmp::GeU => self.compare(cmp.swapped(), width, b, a),
            _ => self.compare(cmp.negated(), width, a, b).map(|(parts, negated)| (parts, !negated)),
        }
    }
}

pub fn is_comparison(op: Op) -> bool {
    match op {
        Op::Numeric(op) => op.result() == Type::I32 && op.params().len() == 2,
        op => matches!(op, Op::Compare(..)),
    }
}
