//! How the integers in a loop change from one iteration to the next.
//!
//! Each is a [`Linear`] sum of [`Atom`]s. If every atom in a sum has a step, so has the sum, and
//! its value `n` iterations on is its value now plus `n` steps, modulo its width. That holds
//! however the arithmetic wraps. Whoever needs it not to wrap must prove or test that.
//!
//! The analysis covers chosen blocks of a leaf loop. It describes iterations that stay within them
//! and in which no fuel check fires, which is what the fast copy of a loop runs.

use super::{Cfg, Linear, Ranges};
use crate::ir::{Block, Function, InstData, IntOp, Numeric, Op, Value, Width};
use rustc_hash::{FxHashMap, FxHashSet};

/// A longer sum is treated as one varying atom.
const MOST_TERMS: usize = 6;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Atom {
    /// Defined outside the loop.
    Invariant,
    /// A parameter of the header that grows by a sum of invariants.
    Counter { step: Linear },
    /// The extension of a 32-bit sum with a constant step. It has that step only for as long as
    /// `narrow` does not pass the end of its signed or unsigned range.
    Widened { narrow: Linear, signed: bool, step: i64 },
    /// Anything else.
    Varying,
}

#[derive(Default)]
pub struct Induction {
    checks_fire: bool,
    /// For each integer defined in the covered blocks.
    sums: FxHashMap<Value, Linear>,
    /// For each of those that is an atom with a step.
    stepping: FxHashMap<Value, Atom>,
}

impl Induction {
    /// `blocks` are in reverse postorder, from the header to the source of the one back edge.
    /// The `steady` values in them are taken for invariants. So is a parameter that is given one,
    /// and whoever relies on that has to test that it starts with the same value.
    pub fn new(func: &Function, cfg: &Cfg, blocks: &[Block], steady: &[Value]) -> Induction {
        Induction::default().cover(func, cfg, blocks, steady)
    }

    /// As [`new`](Self::new), for iterations in which a fuel check may fire.
    pub fn with_checks(func: &Function, cfg: &Cfg, blocks: &[Block]) -> Induction {
        Induction { checks_fire: true, ..Default::default() }.cover(func, cfg, blocks, &[])
    }

    fn cover(self, func: &Function, cfg: &Cfg, blocks: &[Block], steady: &[Value]) -> Induction {
        let mut this = self;
        let covered: FxHashSet<Block> = blocks.iter().copied().collect();
        let mut extensions = Vec::new();
        for &block in blocks {
            for (slot, &param) in func[block].params.iter().enumerate() {
                let Some(width) = Width::of(func.ty(param)) else { continue };
                let edges = cfg.incoming(block).iter().filter(|edge| covered.contains(&edge.from));
                let mut arrivals = edges.map(|&edge| this.sum(func, func[edge].args[slot]));
                let first = arrivals.next().filter(|_| block != blocks[0]);
                let common = first.filter(|first| arrivals.all(|other| other == *first));
                this.sums.insert(param, common.unwrap_or(Linear::value(width, param)));
            }
            for inst in func[block].insts.iter().map(|&inst| &func[inst]) {
                for result in inst.results().filter(|result| !steady.contains(result)) {
                    let Some(width) = Width::of(func.ty(result)) else { continue };
                    let sum = this.combine(func, cfg, inst).filter(|s| s.terms.len() <= MOST_TERMS);
                    this.sums.insert(result, sum.unwrap_or(Linear::value(width, result)));
                }
                if let Op::Numeric(op @ (Numeric::I64ExtendI32S | Numeric::I64ExtendI32U)) = inst.op
                {
                    extensions.push((inst.result(), inst.args[0], op == Numeric::I64ExtendI32S));
                }
            }
        }

        let back_edge = &func[cfg.entries_and_back_edges(blocks[0]).1[0]];
        for (&param, &next) in func[blocks[0]].params.iter().zip(&back_edge.args) {
            let Some(now) = this.sums.get(&param) else { continue };
            let after = if steady.contains(&next) { now.clone() } else { this.sum(func, next) };
            let step = after.minus(now);
            if step.terms.iter().all(|(value, _)| !this.sums.contains_key(value)) {
                this.stepping.insert(param, Atom::Counter { step });
            }
        }
        for (wide, narrow, signed) in extensions {
            let narrow = this.sum(func, narrow);
            if let Some(step) = this.step(&narrow).and_then(|step| step.as_signed()) {
                this.stepping.insert(wide, Atom::Widened { narrow, signed, step });
            }
        }
        this
    }

    fn combine(&self, func: &Function, cfg: &Cfg, inst: &InstData) -> Option<Linear> {
        let arg = |slot: usize| self.sum(func, inst.args[slot]);
        let constant = |slot: usize| arg(slot).as_signed().map(i64::cast_unsigned);
        let ones = |slot: usize| Ranges { func, cfg: Some(cfg) }.of(inst.args[slot]).ones;
        Some(match inst.op {
            Op::Int(IntOp::Add, _) => arg(0).plus(1, &arg(1)),
            Op::Int(IntOp::Sub, _) => arg(0).minus(&arg(1)),
            Op::Int(IntOp::Mul, _) => arg(0).times(constant(1)?),
            Op::Int(IntOp::Shl, width) => {
                arg(0).times(1 << (constant(1)? % u64::from(width.bits())))
            }
            // LLVM writes `-1 - x` as a complement, and a sum with no carries as an `or`.
            Op::Int(IntOp::Xor, _) if constant(1) == Some(u64::MAX) => arg(1).minus(&arg(0)),
            Op::Int(IntOp::Or, _) if constant(1).is_some() && ones(0) & ones(1) == 0 => {
                arg(0).plus(1, &arg(1))
            }
            Op::Numeric(Numeric::I32WrapI64) => arg(0).wrapped(),
            Op::FuelCheck if !self.checks_fire => arg(0),
            _ => return None,
        })
    }

    /// An integer value as a sum of atoms.
    pub fn sum(&self, func: &Function, value: Value) -> Linear {
        let width = func.width(value);
        if let Some(sum) = self.sums.get(&value) {
            return sum.clone();
        }
        if let Some(bits) = func.as_int(value) {
            return Linear::constant(width, bits);
        }
        // Invariants that differ by a constant should have the same terms.
        if let Some(inst) = func.producer(value)
            && let Op::Int(IntOp::Add, _) = inst.op
            && let (None, Some(amount)) = (func.as_int(inst.args[0]), func.as_int(inst.args[1]))
        {
            return Linear::value(width, inst.args[0]).offset(amount);
        }
        Linear::value(width, value)
    }

    /// What a term of a sum is.
    pub fn atom(&self, value: Value) -> &Atom {
        match self.stepping.get(&value) {
            Some(atom) => atom,
            None if self.sums.contains_key(&value) => &Atom::Varying,
            None => &Atom::Invariant,
        }
    }

    /// Whether a loop of this one block does nothing but step its counters.
    pub fn only_counts(&self, func: &Function, block: Block) -> bool {
        func[block].insts.iter().all(|&inst| func.effects(inst).is_removable())
            && func[block].params.iter().all(|&it| matches!(self.atom(it), Atom::Counter { .. }))
    }

    /// By how much `sum` grows in an iteration, as a sum of invariants.
    pub fn step(&self, sum: &Linear) -> Option<Linear> {
        sum.terms.iter().try_fold(Linear::constant(sum.width, 0), |total, &(value, factor)| {
            Some(match self.atom(value) {
                Atom::Invariant => total,
                Atom::Counter { step } => total.plus(factor, step),
                Atom::Widened { step, .. } => total.offset(factor.wrapping_mul(*step as u64)),
                Atom::Varying => return None,
            })
        })
    }
}
