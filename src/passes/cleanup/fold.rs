//! Rules that make one instruction simpler. Each holds for all operands and keeps every trap, and
//! none adds an instruction, so applying them ends.

use crate::analysis::{Range, Ranges};
use crate::ir::{Cmp, Const, Function, Inst, IntOp, Numeric, Op, Value, Values, Width};

pub enum Fold {
    /// The result is this value, and the instruction can go.
    Value(Value),
    /// This instruction does the same.
    Inst(Op, Values),
}

pub fn fold(func: &mut Function, inst: Inst) -> Option<Fold> {
    match (func[inst].op, &func[inst].args[..]) {
        (Op::Int(op, width), &[a, b]) => arithmetic(func, op, width, a, b),
        (Op::Compare(cmp, width), &[a, b]) => comparison(func, cmp, width, a, b),
        (Op::Numeric(op), &[a]) => unary(func, op, a),
        (Op::Numeric(op), &[a, b]) => {
            let result = float_arithmetic(op, func.as_const(a)?, func.as_const(b)?)?;
            Some(Fold::Value(func.constant(result)))
        }
        (op @ (Op::Select | Op::SpectreSelect), &[a, b, condition]) => {
            match func.as_int(condition) {
                Some(bits) => Some(Fold::Value(if bits != 0 { a } else { b })),
                None if a == b => Some(Fold::Value(a)),
                None => plain_condition(func, condition).map(|(plain, negated)| {
                    Fold::Inst(
                        op,
                        if negated { [b, a, plain].into() } else { [a, b, plain].into() },
                    )
                }),
            }
        }
        _ => None,
    }
}

/// For a condition that compares an `i32` with zero: that `i32`, and whether the sense is reversed.
pub fn plain_condition(func: &Function, condition: Value) -> Option<(Value, bool)> {
    match parts(func, condition)? {
        (Op::Compare(cmp @ (Cmp::Eq | Cmp::Ne), Width::W32), &[tested, zero])
            if func.as_int(zero) == Some(0) =>
        {
            Some((tested, cmp == Cmp::Eq))
        }
        _ => None,
    }
}

fn parts(func: &Function, value: Value) -> Option<(Op, &[Value])> {
    func.producer(value).map(|inst| (inst.op, &inst.args[..]))
}

/// A value as another plus a constant.
fn offset_from(func: &Function, value: Value) -> (Value, u64) {
    match parts(func, value) {
        Some((Op::Int(IntOp::Add, _), &[base, amount])) if let Some(bits) = func.as_int(amount) => {
            (base, bits)
        }
        _ => (value, 0),
    }
}

fn range(func: &Function, value: Value) -> Range {
    Ranges { func, cfg: None }.of(value)
}

fn integer(func: &mut Function, width: Width, bits: u64) -> Option<Fold> {
    Some(Fold::Value(func.int(width, bits)))
}

fn arithmetic(func: &mut Function, op: IntOp, width: Width, a: Value, b: Value) -> Option<Fold> {
    use IntOp::*;
    let with_constant = |func: &mut Function, op, a, bits| {
        Some(Fold::Inst(Op::Int(op, width), [a, func.int(width, bits)].into()))
    };
    let bits = match (func.as_int(a), func.as_int(b)) {
        (Some(a), Some(b)) => return integer(func, width, op.eval(width, a, b)?),
        (Some(bits), None) if op.commutes() => return with_constant(func, op, b, bits),
        (_, Some(bits)) => bits,
        _ if a == b && matches!(op, Sub | Xor) => return integer(func, width, 0),
        _ if a == b && matches!(op, And | Or) => return Some(Fold::Value(a)),
        _ => return None,
    };
    let log = u64::from(bits.trailing_zeros());
    match (op, bits) {
        (Add | Sub | Or | Xor | Shl | ShrS | ShrU | Rotl | Rotr, 0) | (Mul | DivS | DivU, 1) => {
            Some(Fold::Value(a))
        }
        (Mul | And, 0) | (RemS | RemU, 1) => integer(func, width, 0),
        (Sub, _) => with_constant(func, Add, a, bits.wrapping_neg()),
        (Mul, _) if bits.is_power_of_two() => with_constant(func, Shl, a, log),
        (DivU, _) if bits.is_power_of_two() => with_constant(func, ShrU, a, log),
        (RemU, _) if bits.is_power_of_two() => with_constant(func, And, a, bits - 1),
        (And, _) if range(func, a).ones & !bits == 0 => Some(Fold::Value(a)),
        _ => match parts(func, a)? {
            (Op::Int(inner, _), &[x, first]) if inner == op && op.commutes() => {
                let both = op.eval(width, func.as_int(first)?, bits)?;
                with_constant(func, op, x, both)
            }
            (Op::Compare(cmp, of), args) if (op, bits) == (Xor, 1) => {
                Some(Fold::Inst(Op::Compare(cmp.negated(), of), args.into()))
            }
            _ => None,
        },
    }
}

fn comparison(func: &mut Function, cmp: Cmp, width: Width, a: Value, b: Value) -> Option<Fold> {
    let answer = |func: &mut Function, holds: bool| integer(func, Width::W32, holds.into());
    let bits = match (func.as_int(a), func.as_int(b)) {
        (Some(a), Some(b)) => return answer(func, cmp.eval(width, a, b)),
        (Some(_), None) => {
            return Some(Fold::Inst(Op::Compare(cmp.swapped(), width), [b, a].into()));
        }
        (_, None) if a == b => return answer(func, cmp.eval(width, 0, 0)),
        (_, None) if matches!(cmp, Cmp::Eq | Cmp::Ne) => {
            let ((a, first), (b, second)) = (offset_from(func, a), offset_from(func, b));
            return (a == b).then(|| answer(func, cmp.eval(width, first, second)))?;
        }
        (_, bits) => bits?,
    };
    match (cmp, parts(func, a)?) {
        (Cmp::Ne, (Op::Compare(..), _)) if bits == 0 => Some(Fold::Value(a)),
        (Cmp::Eq, (Op::Compare(inner, of), args)) if bits == 0 => {
            Some(Fold::Inst(Op::Compare(inner.negated(), of), args.into()))
        }
        _ if cmp.is_signed() => None,
        _ if range(func, a).max < bits => answer(func, cmp.eval(width, 0, bits)),
        // The range has shown that the constant fits in 32 bits.
        (_, (Op::Numeric(Numeric::I64ExtendI32U), &[narrow])) => {
            let args = [narrow, func.int(Width::W32, bits)].into();
            Some(Fold::Inst(Op::Compare(cmp, Width::W32), args))
        }
        _ => None,
    }
}

fn unary(func: &mut Function, op: Numeric, a: Value) -> Option<Fold> {
    use {IntOp::*, Numeric::*};
    if let Some(constant) = func.as_const(a) {
        let bits = unary_on_bits(op, constant.bits() as u64)?;
        return Some(Fold::Value(func.constant(Const::from_bits(op.result(), bits.into()))));
    }
    match (op, parts(func, a)?) {
        (I32WrapI64, (Op::Int(op @ (Add | Sub | Mul | And | Or | Xor), _), &[x, y])) => {
            let args = [low_half(func, x)?, low_half(func, y)?].into();
            Some(Fold::Inst(Op::Int(op, Width::W32), args))
        }
        (I32WrapI64, _) => low_half(func, a).map(Fold::Value),
        (I64ExtendI32U, (Op::Numeric(I32WrapI64), &[wide])) => {
            (range(func, wide).max <= Width::W32.mask()).then_some(Fold::Value(wide))
        }
        _ => None,
    }
}

/// The low 32 bits of an `i64`, if they are a value already.
fn low_half(func: &mut Function, wide: Value) -> Option<Value> {
    match parts(func, wide) {
        Some((Op::Numeric(Numeric::I64ExtendI32S | Numeric::I64ExtendI32U), &[narrow])) => {
            Some(narrow)
        }
        _ => func.as_int(wide).map(|bits| func.int(Width::W32, bits)),
    }
}

/// Only operators whose result is fixed to the bit, and which cannot trap.
fn unary_on_bits(op: Numeric, bits: u64) -> Option<u64> {
    use Numeric::*;
    Some(match op {
        I32Clz => (bits as u32).leading_zeros().into(),
        I32Ctz => (bits as u32).trailing_zeros().into(),
        I64Clz => bits.leading_zeros().into(),
        I64Ctz => bits.trailing_zeros().into(),
        I32Popcnt | I64Popcnt => bits.count_ones().into(),
        I32Extend8S | I64Extend8S => bits as i8 as u64,
        I32Extend16S | I64Extend16S => bits as i16 as u64,
        I64Extend32S | I64ExtendI32S => bits as i32 as u64,
        I32WrapI64 | I64ExtendI32U => bits,
        I32ReinterpretF32 | I64ReinterpretF64 | F32ReinterpretI32 | F64ReinterpretI64 => bits,
        F32Neg => bits ^ Width::W32.sign_bit(),
        F64Neg => bits ^ Width::W64.sign_bit(),
        F32Abs => bits & !Width::W32.sign_bit(),
        F64Abs => bits & !Width::W64.sign_bit(),
        F32ConvertI32S => (bits as i32 as f32).to_bits().into(),
        F32ConvertI32U => (bits as u32 as f32).to_bits().into(),
        F64ConvertI32S => f64::from(bits as i32).to_bits(),
        F64ConvertI32U => f64::from(bits as u32).to_bits(),
        _ => return None,
    })
}

/// A NaN is never folded: its bits would be the host's.
fn float_arithmetic(op: Numeric, a: Const, b: Const) -> Option<Const> {
    use Numeric::*;
    let (x, y) = (f32::from_bits(a.bits() as u32), f32::from_bits(b.bits() as u32));
    let single = |result: f32| (!result.is_nan()).then_some(Const::F32(result.to_bits()));
    let (v, w) = (f64::from_bits(a.bits() as u64), f64::from_bits(b.bits() as u64));
    let double = |result: f64| (!result.is_nan()).then_some(Const::F64(result.to_bits()));
    match op {
        F32Add => single(x + y),
        F32Sub => single(x - y),
        F32Mul => single(x * y),
        F32Div => single(x / y),
        F64Add => double(v + w),
        F64Sub => double(v - w),
        F64Mul => double(v * w),
        F64Div => double(v / w),
        _ => None,
    }
}
