//! Turns division by a constant into multiplication.
//!
//! Needs nothing. Uses the method of Granlund and Montgomery ("Division by Invariant Integers using
//! Multiplication", 1994). Sound because it touches only divisions that cannot trap, and the error
//! of each reciprocal, times the largest dividend, is below one unit of the quotient.

use crate::analysis::Ranges;
use crate::ir::{Builder, Function, Inst, IntOp, Numeric, Op, Type, Value, Width};
use crate::passes::{Context, Outcome};

pub fn run(func: &mut Function, cx: &mut Context) -> Outcome {
    let reducible = |func: &Function, inst: Inst| match func[inst].op {
        Op::Int(op, width) if op.divides() => {
            let divisor = func.as_int(func[inst].args[1])?;
            (width.signed(divisor).unsigned_abs() > 1).then_some((op, width, divisor))
        }
        _ => None,
    };
    let mut changed = false;
    for block in func.layout.clone() {
        if func[block].insts.iter().all(|&inst| reducible(func, inst).is_none()) {
            continue;
        }
        let insts = std::mem::take(&mut func[block].insts);
        let mut b = Builder::new(func, block);
        for inst in insts {
            b.offset = b.func[inst].offset;
            let Some((op, width, divisor)) = reducible(b.func, inst)
                .filter(|_| cx.gate.allow(b.offset, "multiplied instead of dividing"))
            else {
                b.func[block].insts.push(inst);
                continue;
            };
            let dividend = b.func.resolve(b.func[inst].args[0]);
            let highest = Ranges { func: b.func, cfg: None }.of(dividend).max;
            let is_signed = matches!(op, IntOp::DivS | IntOp::RemS);
            let mut result = if is_signed && highest.max(divisor) >= width.sign_bit() {
                signed(&mut b, dividend, width.signed(divisor))
            } else {
                unsigned(&mut b, dividend, highest, divisor)
            };
            if matches!(op, IntOp::RemS | IntOp::RemU) {
                let product = b.int_imm(IntOp::Mul, result, divisor);
                result = b.int(IntOp::Sub, dividend, product);
            }
            b.func.alias(b.func[inst].result(), result);
            changed = true;
        }
    }
    if changed {
        func.resolve_aliases();
    }
    Ok(())
}

fn multiply_high(b: &mut Builder, signed: bool, value: Value, factor: u64) -> Value {
    let factor = b.i64(factor);
    b.value(Op::MulHigh { signed }, &[value, factor], Type::I64)
}

/// `2^shift / divisor` rounded up, and the shift, if that gives exact quotients for dividends up to
/// `highest` and fits in 64 bits.
pub fn reciprocal(divisor: u64, highest: u64, shift: u64) -> Option<(u64, u64)> {
    let factor = (1u128 << shift).div_ceil(divisor.into());
    let error = factor * u128::from(divisor) - (1 << shift);
    let is_exact = error * u128::from(highest) < 1 << shift;
    u64::try_from(factor).ok().filter(|_| is_exact).map(|factor| (factor, shift))
}

fn unsigned(b: &mut Builder, dividend: Value, highest: u64, divisor: u64) -> Value {
    if divisor.is_power_of_two() {
        return b.int_imm(IntOp::DivU, dividend, divisor);
    }
    let (width, wide) = (b.func.width(dividend), b.resize(dividend, Width::W64));
    let reciprocal = |shift| reciprocal(divisor, highest, shift);
    let (highest, divisor) = (u128::from(highest), u128::from(divisor));
    let fits = |&(factor, _): &(u64, u64)| u128::from(factor) * highest < 1 << 64;
    let (product, shift) = if let Some((factor, shift)) = (0..64).find_map(reciprocal).filter(fits)
    {
        (b.int_imm(IntOp::Mul, wide, factor), shift)
    } else if let Some((factor, shift)) = (64..128).find_map(reciprocal) {
        (multiply_high(b, false, wide, factor), shift - 64)
    } else {
        // The reciprocal has 65 bits. Its top bit is added back, halved so as not to overflow.
        let log = divisor.ilog2() + 1;
        let factor = (((1 << log) - divisor) << 64) / divisor + 1;
        let high = multiply_high(b, false, wide, factor as u64);
        let rest = b.int(IntOp::Sub, wide, high);
        let half = b.int_imm(IntOp::ShrU, rest, 1);
        (b.int(IntOp::Add, half, high), u64::from(log - 1))
    };
    let quotient = b.int_imm(IntOp::ShrU, product, shift);
    b.resize(quotient, width)
}

fn signed(b: &mut Builder, dividend: Value, divisor: i64) -> Value {
    let (width, size) = (b.func.width(dividend), divisor.unsigned_abs());
    let (bits, log) = (u64::from(width.bits()), u64::from((size - 1).ilog2() + 1));
    let sign = b.int_imm(IntOp::ShrS, dividend, bits - 1);
    // A shift rounds down, and division rounds towards zero, so negative dividends get a nudge.
    let quotient = if size.is_power_of_two() {
        let nudge = b.int_imm(IntOp::ShrU, sign, bits - log);
        let nudged = b.int(IntOp::Add, dividend, nudge);
        b.int_imm(IntOp::ShrS, nudged, log)
    } else {
        let factor = ((1u128 << (bits - 1 + log)) / u128::from(size) + 1) as u64;
        let floor = if width == Width::W32 {
            let wide = b.value(Op::Numeric(Numeric::I64ExtendI32S), &[dividend], Type::I64);
            let product = b.int_imm(IntOp::Mul, wide, factor);
            let floor = b.int_imm(IntOp::ShrS, product, 31 + log);
            b.resize(floor, width)
        } else {
            // The factor's top bit is set, so as a signed number it is 2^64 too small.
            let high = multiply_high(b, true, dividend, factor);
            let high = b.int(IntOp::Add, high, dividend);
            b.int_imm(IntOp::ShrS, high, log - 1)
        };
        b.int(IntOp::Sub, floor, sign)
    };
    let zero = b.func.int(width, 0);
    if divisor < 0 { b.int(IntOp::Sub, zero, quotient) } else { quotient }
}
