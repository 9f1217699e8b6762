//! Bounds on integers, read as signed. They say how narrow a lane can be.

use super::graph::Form;
use crate::analysis::Ranges;
use crate::ir::{AccessKind, Cmp, Function, IntOp, Numeric, Op, Type, Value, Width};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Interval {
    pub low: i128,
    pub high: i128,
}

impl Interval {
    pub fn only(value: i64) -> Interval {
        Interval { low: value.into(), high: value.into() }
    }

    /// All that fits in this many bytes.
    pub fn of_bytes(bytes: usize, signed: bool) -> Interval {
        let count = 1 << (8 * bytes);
        let low = if signed { -count / 2 } else { 0 };
        Interval { low, high: low + count - 1 }
    }

    pub fn of_type(ty: Type) -> Interval {
        Interval::of_bytes(if ty == Type::I32 { 4 } else { 8 }, true)
    }

    pub fn of_load(kind: AccessKind) -> Interval {
        let ty = kind.result().expect("a load");
        match kind.size() < 8 && Width::of(ty).is_some() {
            true => Interval::of_bytes(kind.size() as usize, kind.extends_sign()).or_all_of(ty),
            false => Interval::of_type(ty),
        }
    }

    pub fn of_value(func: &Function, value: Value) -> Interval {
        match func.producer(value).map(|inst| inst.op) {
            Some(Op::Numeric(Numeric::I32Extend8S)) => Interval::of_bytes(1, true),
            Some(Op::Numeric(Numeric::I32Extend16S)) => Interval::of_bytes(2, true),
            Some(Op::Access(access)) => Interval::of_load(access.kind),
            _ => {
                let high = Ranges { func, cfg: None }.of(value).max.into();
                Interval { low: 0, high }.or_all_of(func.ty(value))
            }
        }
    }

    pub fn union(self, other: Interval) -> Interval {
        Interval { low: self.low.min(other.low), high: self.high.max(other.high) }
    }

    pub fn fits(self, bytes: usize, signed: bool) -> bool {
        let room = Interval::of_bytes(bytes, signed);
        self.union(room) == room
    }

    /// Where a result may have wrapped, nothing is known.
    fn or_all_of(self, ty: Type) -> Interval {
        let all = Interval::of_type(ty);
        if self.union(all) == all { self } else { all }
    }

    pub fn of_result(form: &Form, args: &[Interval], ty: Type) -> Interval {
        use Numeric::*;
        let between = |low, high| Some(Interval { low, high });
        let known = match (form, args) {
            (&Form::Apply(Op::Int(op, width)), &[a, b]) => of_arithmetic(op, a, b, width.bits()),
            (Form::Apply(Op::Compare(..)), _) => between(0, 1),
            (Form::Apply(Op::Select), &[a, b, _]) => Some(a.union(b)),
            (Form::Apply(Op::Numeric(I32WrapI64 | I64ExtendI32S)), &[a]) => Some(a),
            (Form::Apply(Op::Numeric(I64ExtendI32U)), &[a]) => {
                Some(if a.low >= 0 { a } else { Interval::of_bytes(4, false) })
            }
            (Form::Apply(Op::Numeric(F32Eq | F32Ne | F32Lt | F32Gt | F32Le | F32Ge)), _)
            | (Form::Apply(Op::Numeric(F64Eq | F64Ne | F64Lt | F64Gt | F64Le | F64Ge)), _) => {
                between(0, 1)
            }
            (&Form::Pick(cmp), &[a, b]) => match (cmp, a.low >= 0, b.low >= 0) {
                (Cmp::LtS, ..) | (Cmp::LtU, true, true) => {
                    between(a.low.min(b.low), a.high.min(b.high))
                }
                (Cmp::GtS, ..) => between(a.low.max(b.low), a.high.max(b.high)),
                (Cmp::LtU, true, _) => between(0, a.high),
                (Cmp::LtU, _, true) => between(0, b.high),
                _ => Some(a.union(b)),
            },
            (Form::Abs, &[a]) => between(0, a.high.max(-a.low)),
            _ => None,
        };
        known.map_or(Interval::of_type(ty), |interval| interval.or_all_of(ty))
    }
}

/// The bounds before wrapping.
fn of_arithmetic(op: IntOp, a: Interval, b: Interval, bits: u32) -> Option<Interval> {
    use IntOp::*;
    let count = (b.low == b.high && (0..bits.into()).contains(&b.low)).then_some(b.low);
    let (low, high) = match op {
        Add => (a.low + b.low, a.high + b.high),
        Sub => (a.low - b.high, a.high - b.low),
        Mul => {
            let corners = [a.low * b.low, a.low * b.high, a.high * b.low, a.high * b.high];
            (corners.into_iter().min()?, corners.into_iter().max()?)
        }
        And => (0, [a, b].into_iter().filter(|x| x.low >= 0).map(|x| x.high).min()?),
        Or | Xor if a.low >= 0 && b.low >= 0 => {
            (0, (a.high.max(b.high) as u128 + 1).next_power_of_two() as i128 - 1)
        }
        Shl => (a.low << count?, a.high << count?),
        ShrS => (a.low >> count?, a.high >> count?),
        ShrU if a.low >= 0 => (a.low >> count?, a.high >> count?),
        ShrU => (0, ((1 << bits) - 1) >> count?),
        _ => return None,
    };
    Some(Interval { low, high })
}
