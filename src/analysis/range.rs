//! What an integer can be, from data flow alone.
//!
//! No fact comes from a branch, or from an access that would have trapped. So a range also holds
//! on a mispredicted path, and may be used to drop a bounds check. Any step that may wrap gives
//! up the upper bound and keeps only the low zero bits, which wrapping cannot change.

use super::Cfg;
use crate::ir::{AccessKind, Def, Function, IntOp, Numeric, Op, Value, Width};

/// How many definitions deep a query looks, which bounds its work.
const DEPTH: u32 = 6;
/// The most edges into a block whose parameter is looked through.
const MOST_EDGES: usize = 3;

/// Read as unsigned.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Range {
    pub max: u64,
    /// The bits that can be set.
    pub ones: u64,
}

impl Range {
    fn new(max: u64, ones: u64) -> Range {
        let below = u64::MAX.checked_shr(max.leading_zeros()).unwrap_or(0);
        Range { max: max.min(ones), ones: ones & below }
    }

    fn up_to(max: u64) -> Range {
        Range::new(max, u64::MAX)
    }

    /// A multiple of `2^zeros` that is at most `max`, unless `max` shows that it may have wrapped.
    fn aligned(width: Width, max: Option<u64>, zeros: u32) -> Range {
        let max = max.filter(|&max| max <= width.mask()).unwrap_or(width.mask());
        Range::new(max, u64::MAX.checked_shl(zeros).unwrap_or(0) & width.mask())
    }

    fn union(self, other: Range) -> Range {
        Range::new(self.max.max(other.max), self.ones | other.ones)
    }

    /// How many low bits are always zero.
    pub fn zeros(self) -> u32 {
        self.ones.trailing_zeros()
    }
}

#[derive(Clone, Copy)]
pub struct Ranges<'a> {
    pub func: &'a Function,
    /// Lets a query look through block parameters.
    pub cfg: Option<&'a Cfg>,
}

impl Ranges<'_> {
    pub fn of(self, value: Value) -> Range {
        self.within(value, DEPTH)
    }

    fn within(self, value: Value, depth: u32) -> Range {
        let width = self.func.width(value);
        let known = match (self.func.as_int(value), self.func.def(value)) {
            (Some(bits), _) => Some(Range::new(bits, bits)),
            (_, Def::Result(inst)) if depth > 0 => {
                self.of_result(self.func[inst].op, &self.func[inst].args, depth - 1)
            }
            (_, Def::Param(_)) if depth > 1 => self.of_param(value, depth - 2),
            _ => None,
        };
        known.unwrap_or(Range::up_to(width.mask()))
    }

    fn of_result(self, op: Op, args: &[Value], depth: u32) -> Option<Range> {
        use {AccessKind::*, Numeric::*};
        let arg = |slot: usize| self.within(args[slot], depth);
        Some(match op {
            Op::Int(op, width) => self.of_arithmetic(op, width, args, depth)?,
            Op::Compare(..) | Op::RefIsNull => Range::up_to(1),
            Op::Select | Op::SpectreSelect => arg(0).union(arg(1)),
            Op::Numeric(I64ExtendI32U) => arg(0),
            Op::Numeric(I64ExtendI32S) => {
                Some(arg(0)).filter(|range| range.max < Width::W32.sign_bit())?
            }
            Op::Numeric(I32WrapI64) => {
                let wide = arg(0);
                Range::new(wide.max, wide.ones & Width::W32.mask())
            }
            Op::Numeric(I32Clz | I32Ctz | I32Popcnt) => Range::up_to(32),
            Op::Numeric(I64Clz | I64Ctz | I64Popcnt) => Range::up_to(64),
            Op::Access(access) => match access.kind {
                I32Load8U | I32Load16U | I64Load8U | I64Load16U | I64Load32U => {
                    Range::up_to((1 << (8 * access.kind.size())) - 1)
                }
                _ => return None,
            },
            _ => return None,
        })
    }

    fn of_arithmetic(self, op: IntOp, width: Width, args: &[Value], depth: u32) -> Option<Range> {
        let (a, b) = (self.within(args[0], depth), self.within(args[1], depth));
        let constant = self.func.as_int(args[1]);
        let count = constant.map(|count| count as u32 % width.bits());
        Some(match op {
            IntOp::And => Range::new(a.max.min(b.max), a.ones & b.ones),
            IntOp::Or | IntOp::Xor => Range::new(a.max.saturating_add(b.max), a.ones | b.ones),
            IntOp::Add => Range::aligned(width, a.max.checked_add(b.max), a.zeros().min(b.zeros())),
            IntOp::Sub => Range::aligned(width, None, a.zeros().min(b.zeros())),
            IntOp::Mul => Range::aligned(width, a.max.checked_mul(b.max), a.zeros() + b.zeros()),
            IntOp::Shl => {
                let max = Range::aligned(width, a.max.checked_mul(1 << count?), 0).max;
                Range::new(max, a.ones << count?)
            }
            IntOp::ShrU => {
                count.map_or(Range::up_to(a.max), |n| Range::new(a.max >> n, a.ones >> n))
            }
            IntOp::DivU => Range::up_to(a.max.checked_div(constant?)?),
            IntOp::RemU => Range::up_to(a.max.min(constant?.checked_sub(1)?)),
            _ => return None,
        })
    }

    fn of_param(self, param: Value, depth: u32) -> Option<Range> {
        let Def::Param(block) = self.func.def(param) else { return None };
        let incoming = Some(self.cfg?.incoming(block)).filter(|edges| edges.len() <= MOST_EDGES)?;
        let slot = self.func.param_slot(param);
        let mut is_counter = false;
        let arrivals = incoming.iter().map(|&edge| {
            let arg = self.func[edge].args[slot];
            match self.func.producer(arg).map(|inst| (inst.op, &inst.args[..])) {
                // A counter can reach any value, but keeps the alignment of its start and step.
                Some((Op::Int(IntOp::Add, width), &[from, step])) if from == param => {
                    is_counter = true;
                    Range::aligned(width, None, self.within(step, depth).zeros())
                }
                _ => self.within(arg, depth),
            }
        });
        let union = arrivals.reduce(Range::union)?;
        // The low bits of a counter's start come on top of the highest multiple of its step.
        Some(if is_counter { Range::new(union.ones, union.ones) } else { union })
    }
}
