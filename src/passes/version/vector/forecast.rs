//! Guesses what a value in an outer loop will be in that loop's coming iterations.
//!
//! Nothing here has to be right: every guess is compared with the real value before it is used.

use crate::analysis::{Atom, Cfg, EdgeId, Induction, Linear};
use crate::ir::{Access, Addressing, Builder, Def, Function, IntOp, Op, Value, Values, Width};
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
    /// Whether a trend so far assumes that the outer loop keeps to one path.
    pub crosses_merges: bool,
}

pub struct Outer<'a> {
    pub func: &'a Function,
    pub cfg: &'a Cfg,
    pub entry: EdgeId,
    pub induction: Induction,
    pub values: FxHashSet<Value>,
}

impl Outer<'_> {
    /// What reaches a parameter of a block other than the outer loop's header.
    fn arrivals(&self, value: Value) -> Vec<Value> {
        match self.func.def(value) {
            Def::Param(block) if block != self.func[self.entry].to => {
                let (slot, edges) =
                    (self.func.param_slot(value), self.cfg.entries_and_back_edges(block).0);
                edges.iter().map(|&edge| self.func[edge].args[slot]).collect()
            }
            _ => Vec::new(),
        }
    }

    /// About what an integer is in the first iteration, as a sum of values from before the loop.
    pub fn estimate_first(&self, value: Value) -> Option<Linear> {
        self.estimate_within(value, DEPTH)
    }

    fn estimate_within(&self, value: Value, depth: u32) -> Option<Linear> {
        let (func, sum) = (self.func, self.induction.sum(self.func, value));
        sum.terms.iter().try_fold(
            Linear::constant(sum.width, sum.constant),
            |total, &(atom, factor)| {
                let first = match func.def(atom) {
                    _ if !self.values.contains(&atom) => Linear::value(func.width(atom), atom),
                    Def::Param(block) if block == func[self.entry].to => {
                        self.induction.sum(func, func[self.entry].args[func.param_slot(atom)])
                    }
                    // LLVM rounds a count down to a multiple of its unrolling.
                    Def::Result(inst) if let Op::Int(IntOp::And, width) = func[inst].op => {
                        func.as_int(func[inst].args[1]).filter(|&mask| mask > width.mask() / 4)?;
                        self.estimate_within(func[inst].args[0], depth.checked_sub(2)?)?
                    }
                    // The paths to a merge differ by the few iterations that LLVM has peeled.
                    _ => {
                        let (depth, arrivals) = (depth.checked_sub(2)?, self.arrivals(atom));
                        arrivals
                            .into_iter()
                            .take(3)
                            .find_map(|arrival| self.estimate_within(arrival, depth))?
                    }
                };
                Some(total.plus(factor, &first))
            },
        )
    }
}

impl Forecast {
    pub fn trend(&mut self, outer: &Outer, value: Value) -> Trend {
        self.within(outer, value, DEPTH)
    }

    fn within(&mut self, outer: &Outer, value: Value, depth: u32) -> Trend {
        if let Some(trend) = self.trends.get(&value) {
            return trend.clone();
        }
        let Outer { func, induction, values, .. } = outer;
        let sum = Width::of(func.ty(value)).map(|_| induction.sum(func, value));
        let is_own_atom =
            |sum: &Linear| *induction.atom(value) == Atom::Varying && sum.terms[..] == [(value, 1)];
        let trend = if !values.contains(&value) {
            Trend::Fixed
        } else if depth == 0 {
            Trend::Same
        } else if let Some(step) =
            sum.filter(|sum| !is_own_atom(sum)).and_then(|sum| self.step(outer, &sum, depth - 1))
        {
            if step.is_zero() { Trend::Same } else { Trend::Steps(step) }
        } else {
            let can_repeat = |op: Op| match op {
                Op::Access(access) => {
                    access.addressing == Addressing::Index
                        && !access.kind.has_lane()
                        && !access.shared
                }
                Op::Wide(_) => false,
                op => op.effects().is_pure(),
            };
            let inst = func.producer(value).filter(|inst| can_repeat(inst.op));
            let sources = inst.map_or_else(|| outer.arrivals(value), |inst| inst.args.to_vec());
            let mut trends = Vec::from_iter(
                sources.into_iter().map(|source| self.within(outer, source, depth - 1)),
            );
            trends.retain(|trend| !matches!(trend, Trend::Fixed | Trend::Same));
            self.crosses_merges |= inst.is_none() && !trends.is_empty();
            match inst {
                Some(_) if !trends.is_empty() => Trend::Derived,
                _ => {
                    trends.into_iter().find(|trend| *trend != Trend::Derived).unwrap_or(Trend::Same)
                }
            }
        };
        self.trends.insert(value, trend.clone());
        trend
    }

    fn step(&mut self, outer: &Outer, sum: &Linear, depth: u32) -> Option<Linear> {
        let (mut regular, mut more) = (sum.clone(), Linear::constant(sum.width, 0));
        regular.terms.retain(|&(atom, _)| *outer.induction.atom(atom) != Atom::Varying);
        for &(atom, factor) in sum.terms.iter().filter(|term| !regular.terms.contains(term)) {
            match self.within(outer, atom, depth) {
                Trend::Fixed | Trend::Same => {}
                Trend::Steps(step) => more = more.plus(factor, &step),
                Trend::Derived => return None,
            }
        }
        Some(outer.induction.step(&regular)?.plus(1, &more))
    }

    /// Emits the guess for `ahead` iterations from now, of a value whose trend has been asked for.
    /// `made` has the guesses so far for that iteration.
    pub fn emit(
        &self,
        guard: &mut Guard,
        layouts: &[MemoryLayout],
        value: Value,
        ahead: u32,
        made: &mut FxHashMap<Value, Value>,
    ) -> Value {
        if let Some(&guess) = made.get(&value) {
            return guess;
        }
        let guess = match self.trends.get(&value).filter(|_| ahead > 0) {
            Some(Trend::Steps(step)) => {
                let moved = guard.evaluate(&step.times(ahead.into()));
                guard.b.int(IntOp::Add, value, moved)
            }
            Some(Trend::Derived) => {
                let inst = guard.b.func.producer(value).expect("a derived value").clone();
                let args: Values = inst
                    .args
                    .iter()
                    .map(|&arg| self.emit(guard, layouts, arg, ahead, made))
                    .collect();
                match inst.op {
                    Op::Access(access) => load_if_inside(&mut guard.b, layouts, access, args[0]),
                    op => guard.b.value(op, &args, guard.b.func.ty(value)),
                }
            }
            _ => value,
        };
        made.insert(value, guess);
        guess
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
