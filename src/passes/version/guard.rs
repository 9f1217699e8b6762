//! Emits the arithmetic of a guard. Counts are unsigned `i64` values, and never too high.

use crate::analysis::{Atom, Induction, Linear};
use crate::ir::{Builder, Cmp, IntOp, Numeric, Op, Type, Value, Width};
use rustc_hash::FxHashMap;

pub struct Guard<'a> {
    pub b: Builder<'a>,
    pub induction: &'a Induction,
    /// For each parameter of the loop's header, its value when the guard runs. Invariants stand for
    /// themselves, unless they are here too.
    pub now: FxHashMap<Value, Value>,
    /// Whether addresses must stay in bounds even if the guard's own branches are mispredicted.
    pub hardened: bool,
    /// Whether scalars beside a kernel have to do without features of Wasm that SIMD does not bring.
    pub portable: bool,
}

impl Guard<'_> {
    /// The value, in the coming iteration, of a sum that has a step.
    pub fn evaluate(&mut self, sum: &Linear) -> Value {
        let mut total = None;
        for &(atom, factor) in &sum.terms {
            let value = match self.induction.atom(atom) {
                Atom::Invariant => *self.now.get(&atom).unwrap_or(&atom),
                Atom::Counter { .. } => self.now[&atom],
                Atom::Widened { narrow, signed, .. } => {
                    let op = if *signed { Numeric::I64ExtendI32S } else { Numeric::I64ExtendI32U };
                    let narrow = self.evaluate(narrow);
                    self.b.value(Op::Numeric(op), &[narrow], Type::I64)
                }
                Atom::Varying => unreachable!("a sum with a step has no varying atom"),
            };
            let value = self.b.resize(value, sum.width);
            total = Some(match total {
                Some(total) => self.b.add_multiple(total, value, sum.width.signed(factor)),
                None => self.b.int_imm(IntOp::Mul, value, factor),
            });
        }
        match total {
            Some(total) => self.b.int_imm(IntOp::Add, total, sum.constant),
            None => self.b.func.int(sum.width, sum.constant),
        }
    }

    /// The value of each counter among `params`, after some iterations.
    pub fn counters_after(
        &mut self,
        params: &[Value],
        iterations: Value,
    ) -> FxHashMap<Value, Value> {
        let mut state = FxHashMap::default();
        for &param in params {
            if let Atom::Counter { step } = self.induction.atom(param) {
                let (times, step) = (self.b.resize(iterations, step.width), self.evaluate(step));
                let moved = self.b.int(IntOp::Mul, times, step);
                state.insert(param, self.b.int(IntOp::Add, self.now[&param], moved));
            }
        }
        state
    }

    /// Runs `work` with `frame` in place of [`now`](Self::now).
    pub fn within<T>(
        &mut self,
        frame: &mut FxHashMap<Value, Value>,
        work: impl FnOnce(&mut Self) -> T,
    ) -> T {
        std::mem::swap(&mut self.now, frame);
        let result = work(self);
        std::mem::swap(&mut self.now, frame);
        result
    }

    /// As [`evaluate`](Self::evaluate), zero-extended.
    pub fn evaluate_wide(&mut self, sum: &Linear) -> Value {
        let value = self.evaluate(sum);
        self.b.resize(value, Width::W64)
    }

    /// How many steps of the unsigned size `step` fit in `room`, or a few less.
    pub fn steps_within(&mut self, room: Value, step: &Linear) -> Value {
        let mut size = self.evaluate_wide(step);
        if step.as_signed().is_none() {
            // Rounding up keeps the division from trapping.
            size = self.b.int_imm(IntOp::Or, size, 1);
        }
        self.b.int(IntOp::DivU, room, size)
    }

    pub fn choose(&mut self, condition: Value, then: Value, otherwise: Value) -> Value {
        let op = if self.hardened { Op::SpectreSelect } else { Op::Select };
        self.b.select(op, condition, then, otherwise)
    }

    /// `value` if `condition` holds, and zero if not.
    pub fn only_if(&mut self, condition: Value, value: Value) -> Value {
        let zero = self.b.i64(0);
        self.choose(condition, value, zero)
    }

    pub fn min(&mut self, a: Value, b: Value) -> Value {
        let is_endless = |value| self.b.func.as_int(value) == Some(Width::W64.mask());
        match (is_endless(a), is_endless(b)) {
            (true, _) => b,
            (_, true) => a,
            _ => {
                let less = self.b.compare(Cmp::LtU, a, b);
                self.choose(less, a, b)
            }
        }
    }
}
