//! Guesses what a value in an outer loop will be in that loop's coming iterations.
//!
//! Nothing here has to be right: every guess is compared with the real value before it is used.

use crate::analysis::{Atom, Induction, Linear};
use crate::ir::{Access, Addressing, Builder, Function, IntOp, Op, Value, Values, Width};
use crate::passes::version::guard::Guard;
use crate::target::MemoryLayout;
use rustc_hash::{FxHashMap, FxHashSet};

/// How many definitions deep a guess looks.
const DEPTH: u32 = 6;

#[derive(Clone, PartialEq)]
pub enum Trend {
    /// It is defined outside the outer loop.
    Fixed,
    Same,
    Steps(Linear),
    /// It is loaded or computed from values that change.
    Derived,
}

#[derive(Default)]
pub struct Forecast {
    trends: FxHashMap<Value, Trend>,
}

pub struct Outer<'a> {
    pub func: &'a Function,
    pub induction: Induction,
    pub values: FxHashSet<Value>,
}

impl Forecast {
    pub fn trend(&mut self, outer: &Outer, value: Value) -> Trend {
        self.within(outer, value, DEPTH)
    }

    fn within(&mut self, outer: &Outer, value: Value, depth: u32) -> Trend {
        if let Some(trend) = self.trends.get(&value) {
            return trend.clone();
        }
        let Outer { func, induction, values } = outer;
        let sum = Width::of(func.ty(value)).map(|_| induction.sum(func, value));
        let is_own_atom =
            |sum: &Linear| *induction.atom(value) == Atom::Varying && sum.terms[..] == [(value, 1)];
        let mut stays =
            |value| matches!(self.within(outer, value, depth - 1), Trend::Fixed | Trend::Same);
        let trend = if !values.contains(&value) {
            Trend::Fixed
        } else if depth == 0 {
            Trend::Same
        } else if let Some(mut sum) = sum.filter(|sum| !is_own_atom(sum))
            && let () = sum
                .terms
                .retain(|&mut (atom, _)| *induction.atom(atom) != Atom::Varying || !stays(atom))
            && let Some(step) = induction.step(&sum)
        {
            if step.is_zero() { Trend::Same } else { Trend::Steps(step) }
        } else {
            let can_repeat = |op: Op| match op {
                Op::Access(access) => {
                    access.addressing == Addressing::Index && !access.kind.has_lane()
                }
                op => op.effects().is_pure(),
            };
            match func.producer(value).filter(|inst| can_repeat(inst.op)) {
                Some(inst) if inst.args.iter().filter(|&&arg| !stays(arg)).count() > 0 => {
                    Trend::Derived
                }
                _ => Trend::Same,
            }
        };
        self.trends.insert(value, trend.clone());
        trend
    }

    /// Emits the guess for `ahead` iterations from now, of a value whose trend has been asked for.
    pub fn emit(
        &self,
        guard: &mut Guard,
        layouts: &[MemoryLayout],
        value: Value,
        ahead: u32,
    ) -> Value {
        match self.trends.get(&value).filter(|_| ahead > 0) {
            Some(Trend::Steps(step)) => {
                let moved = guard.evaluate(&step.times(ahead.into()));
                guard.b.int(IntOp::Add, value, moved)
            }
            Some(Trend::Derived) => {
                let inst = guard.b.func.producer(value).expect("a derived value").clone();
                let args: Values =
                    inst.args.iter().map(|&arg| self.emit(guard, layouts, arg, ahead)).collect();
                match inst.op {
                    Op::Access(access) => load_if_inside(&mut guard.b, layouts, access, args[0]),
                    op => guard.b.value(op, &args, guard.b.func.ty(value)),
                }
            }
            _ => value,
        }
    }
}

/// A load that cannot trap, given that the same load has succeeded at some index. If `index` is out
/// of bounds, it loads something else.
pub fn load_if_inside(
    b: &mut Builder,
    layouts: &[MemoryLayout],
    access: Access,
    index: Value,
) -> Value {
    let (width, length) =
        (b.func.width(index), layouts[access.memory as usize].length(b, access.memory));
    let (wide, last) = (b.resize(index, Width::W64), b.int_imm(IntOp::Sub, length, access.reach()));
    let inside = super::emit::pick(b, crate::ir::Cmp::LtU, wide, last);
    let index = b.resize(inside, width);
    b.value(Op::Access(access), &[index], access.kind.result().expect("a load"))
}
