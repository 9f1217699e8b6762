//! How each value in a nest differs from one column to the next.

use super::super::lanes;
use super::super::masks::is_comparison;
use crate::analysis::Cfg;
use crate::ir::{Block, Cmp, Function, InstData, IntOp, Numeric, Op, Value, Width};
use rustc_hash::{FxHashMap, FxHashSet};

/// Real nests settle in three.
const MOST_SWEEPS: usize = 8;

#[derive(Clone, Copy, PartialEq)]
pub enum Class {
    /// It is this much more in each column, modulo its width, and the inspector can work it out.
    Index(u64),
    /// It is the same in every column, but only the nest itself finds out what it is.
    Same,
    Vector,
}

impl Class {
    pub fn is_scalar(self) -> bool {
        matches!(self, Class::Index(0) | Class::Same)
    }

    fn join(self, other: Class) -> Class {
        match (self, other) {
            _ if self == other => self,
            _ if self.is_scalar() && other.is_scalar() => Class::Same,
            _ => Class::Vector,
        }
    }
}

pub struct Classes(FxHashMap<Value, Option<Class>>);

impl Classes {
    /// `blocks` are in reverse postorder, and `steps` are those of the first one's parameters. The
    /// inspector skips iterations, so it does not know the `recurrences` of inner loops.
    pub fn find(
        func: &Function,
        cfg: &Cfg,
        blocks: &[Block],
        steps: &[u64],
        recurrences: &FxHashSet<Value>,
    ) -> Option<Classes> {
        let values = blocks.iter().flat_map(|&block| func.values_in(block));
        let mut this = Classes(values.map(|value| (value, None)).collect());
        let counters = func[blocks[0]].params.iter().zip(steps);
        this.0.extend(counters.map(|(&param, &step)| (param, Some(Class::Index(step)))));
        for _ in 0..MOST_SWEEPS {
            let mut is_settled = true;
            let mut set = |this: &mut Classes, value, class| {
                is_settled &= this.0.insert(value, class) == Some(class);
            };
            for &block in blocks {
                for (slot, &param) in
                    func[block].params.iter().enumerate().filter(|_| block != blocks[0])
                {
                    let arrivals = cfg.incoming(block).iter().map(|&edge| func[edge].args[slot]);
                    let known = arrivals.chain([param]).filter_map(|value| this.so_far(value));
                    let floor = recurrences.contains(&param).then_some(Class::Same);
                    let class = known.chain(floor).reduce(Class::join);
                    set(&mut this, param, class);
                }
                for inst in func[block].insts.iter().map(|&inst| &func[inst]) {
                    let class = this.of_result(func, inst);
                    inst.results().for_each(|result| set(&mut this, result, Some(class)));
                }
            }
            if is_settled {
                return Some(this);
            }
        }
        None
    }

    fn so_far(&self, value: Value) -> Option<Class> {
        self.0.get(&value).copied().unwrap_or(Some(Class::Index(0)))
    }

    pub fn of(&self, value: Value) -> Class {
        self.so_far(value).expect("a definition before its use")
    }

    pub fn is_in_nest(&self, value: Value) -> bool {
        self.0.contains_key(&value)
    }

    fn of_result(&self, func: &Function, inst: &InstData) -> Class {
        let mut all = inst.args.iter().map(|&arg| self.of(arg));
        if all.clone().all(Class::is_scalar) {
            let is_read = matches!(inst.op, Op::Access(_) | Op::GlobalGet(_));
            return if is_read || all.any(|class| class == Class::Same) {
                Class::Same
            } else {
                Class::Index(0)
            };
        }
        self.step(func, inst).map_or(Class::Vector, Class::Index)
    }

    fn step(&self, func: &Function, inst: &InstData) -> Option<u64> {
        let step = |slot: usize| match self.of(inst.args[slot]) {
            Class::Index(step) => Some(step),
            _ => None,
        };
        let constant = || func.as_int(inst.args[1]);
        let (step, width) = match inst.op {
            Op::Int(IntOp::Add, width) => (step(0)?.wrapping_add(step(1)?), width),
            Op::Int(IntOp::Sub, width) => (step(0)?.wrapping_sub(step(1)?), width),
            Op::Int(IntOp::Mul, width) => (step(0)?.wrapping_mul(constant()?), width),
            Op::Int(IntOp::Shl, width) => {
                (step(0)? << (constant()? % u64::from(width.bits())), width)
            }
            Op::Numeric(Numeric::I32WrapI64) => (step(0)?, Width::W32),
            // Two pointers that move together are equal in every column or in none.
            Op::Compare(Cmp::Eq | Cmp::Ne, width) if step(0)? == step(1)? => (0, width),
            _ => return None,
        };
        Some(step & width.mask())
    }
}

/// How an instruction with a vector result is done on lanes.
pub enum Form {
    Plain(Numeric),
    /// The second operand stays a scalar.
    Shift(Numeric),
    /// Gives a mask. It may take its operands in reverse, and may give the opposite.
    Compare {
        op: Numeric,
        swaps: bool,
        negates: bool,
    },
    /// By a scalar, or by a mask.
    Select,
}

pub fn form(op: Op, size: usize) -> Option<Form> {
    Some(match op {
        Op::Int(op @ (IntOp::Shl | IntOp::ShrS | IntOp::ShrU), _) => {
            Form::Shift(lanes::arithmetic(op, size)?)
        }
        Op::Int(op, _) => Form::Plain(lanes::arithmetic(op, size)?),
        Op::Numeric(scalar) if is_comparison(op) => {
            Form::Compare { op: lanes::counterpart(scalar)?, swaps: false, negates: false }
        }
        Op::Numeric(scalar) => Form::Plain(lanes::counterpart(scalar)?),
        Op::Compare(cmp @ (Cmp::Eq | Cmp::Ne), _) => {
            Form::Compare { op: lanes::equal(size)?, swaps: false, negates: cmp == Cmp::Ne }
        }
        Op::Compare(cmp, _) if cmp.is_signed() => {
            let (swaps, negates) =
                (matches!(cmp, Cmp::LtS | Cmp::GeS), matches!(cmp, Cmp::LeS | Cmp::GeS));
            Form::Compare { op: lanes::greater(size)?, swaps, negates }
        }
        Op::Select => Form::Select,
        _ => return None,
    })
}
