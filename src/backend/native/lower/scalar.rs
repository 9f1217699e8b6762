//! Arithmetic on integers and floats.

use super::{Lowering, clif_type};
use crate::ir::{Cmp, IntOp, Numeric, Value, WideOp};
use cranelift_codegen::ir::condcodes::{FloatCC, IntCC};
use cranelift_codegen::ir::types::{F32, F64, I8, I16, I32, I64};
use cranelift_codegen::ir::{self as clif, InstBuilder};
use wasmtime_environ::{BuiltinFunctionIndex as Builtin, Trap};

#[derive(Clone, Copy)]
pub enum Rounding {
    Up,
    Down,
    ToZero,
    Nearest,
}

pub fn int_cc(cmp: Cmp) -> IntCC {
    match cmp {
        Cmp::Eq => IntCC::Equal,
        Cmp::Ne => IntCC::NotEqual,
        Cmp::LtS => IntCC::SignedLessThan,
        Cmp::LtU => IntCC::UnsignedLessThan,
        Cmp::GtS => IntCC::SignedGreaterThan,
        Cmp::GtU => IntCC::UnsignedGreaterThan,
        Cmp::LeS => IntCC::SignedLessThanOrEqual,
        Cmp::LeU => IntCC::UnsignedLessThanOrEqual,
        Cmp::GeS => IntCC::SignedGreaterThanOrEqual,
        Cmp::GeU => IntCC::UnsignedGreaterThanOrEqual,
    }
}

pub fn float_comparison(op: Numeric) -> Option<FloatCC> {
    use Numeric::*;
    Some(match op {
        F32Eq | F64Eq => FloatCC::Equal,
        F32Ne | F64Ne => FloatCC::NotEqual,
        F32Lt | F64Lt => FloatCC::LessThan,
        F32Gt | F64Gt => FloatCC::GreaterThan,
        F32Le | F64Le => FloatCC::LessThanOrEqual,
        F32Ge | F64Ge => FloatCC::GreaterThanOrEqual,
        _ => return None,
    })
}

impl Lowering<'_> {
    pub fn integer(&mut self, op: IntOp, args: &[Value]) -> clif::Value {
        let [x, y] = self.operands(args);
        if op.divides() && !self.has_signals() {
            self.check_division(op, x, y);
        }
        let ins = self.b.ins();
        match op {
            IntOp::Add => ins.iadd(x, y),
            IntOp::Sub => ins.isub(x, y),
            IntOp::Mul => ins.imul(x, y),
            IntOp::DivS => ins.sdiv(x, y),
            IntOp::DivU => ins.udiv(x, y),
            IntOp::RemS => ins.srem(x, y),
            IntOp::RemU => ins.urem(x, y),
            IntOp::And => ins.band(x, y),
            IntOp::Or => ins.bor(x, y),
            IntOp::Xor => ins.bxor(x, y),
            IntOp::Shl => ins.ishl(x, y),
            IntOp::ShrS => ins.sshr(x, y),
            IntOp::ShrU => ins.ushr(x, y),
            IntOp::Rotl => ins.rotl(x, y),
            IntOp::Rotr => ins.rotr(x, y),
        }
    }

    fn check_division(&mut self, op: IntOp, dividend: clif::Value, divisor: clif::Value) {
        let is_zero = self.b.ins().icmp_imm_s(IntCC::Equal, divisor, 0);
        self.trap_if(is_zero, Trap::IntegerDivisionByZero);
        if op == IntOp::DivS {
            let lowest = i64::MIN >> (64 - self.type_of(dividend).bits());
            let is_lowest = self.b.ins().icmp_imm_s(IntCC::Equal, dividend, lowest);
            let is_minus_one = self.b.ins().icmp_imm_s(IntCC::Equal, divisor, -1);
            let overflows = self.b.ins().band(is_lowest, is_minus_one);
            self.trap_if(overflows, Trap::IntegerOverflow);
        }
    }

    /// The low and the high half of the result.
    pub fn wide_arithmetic(&mut self, op: WideOp, args: &[Value]) -> [clif::Value; 2] {
        let halves = self.all_values(args);
        let [x, y] = [0, 1].map(|number| match op {
            WideOp::I64MulWideS => self.b.ins().sextend(clif::types::I128, halves[number]),
            WideOp::I64MulWideU => self.b.ins().uextend(clif::types::I128, halves[number]),
            _ => self.b.ins().iconcat(halves[2 * number], halves[2 * number + 1]),
        });
        let whole = match op {
            WideOp::I64Add128 => self.b.ins().iadd(x, y),
            WideOp::I64Sub128 => self.b.ins().isub(x, y),
            WideOp::I64MulWideS | WideOp::I64MulWideU => self.b.ins().imul(x, y),
        };
        self.b.ins().isplit(whole).into()
    }

    pub fn numeric(&mut self, op: Numeric, args: &[Value]) -> clif::Value {
        use Numeric::*;
        let to = clif_type(op.result());
        if to.is_vector() || clif_type(op.params()[0]).is_vector() {
            return self.vector(op, args);
        }
        let x = self.value(args[0]);
        let y = args.get(1).map_or(x, |&arg| self.value(arg));
        if let Some(cc) = float_comparison(op) {
            let holds = self.b.ins().fcmp(cc, x, y);
            return self.b.ins().uextend(I32, holds);
        }
        let ins = self.b.ins();
        match op {
            I32Clz | I64Clz => ins.clz(x),
            I32Ctz | I64Ctz => ins.ctz(x),
            I32Popcnt | I64Popcnt => ins.popcnt(x),
            I32Extend8S | I64Extend8S => self.extend_low_bits(I8, x),
            I32Extend16S | I64Extend16S => self.extend_low_bits(I16, x),
            I64Extend32S => self.extend_low_bits(I32, x),
            I32WrapI64 => ins.ireduce(I32, x),
            I64ExtendI32S => ins.sextend(I64, x),
            F32Abs | F64Abs => ins.fabs(x),
            F32Neg | F64Neg => ins.fneg(x),
            F32Sqrt | F64Sqrt => ins.sqrt(x),
            F32Ceil | F64Ceil => self.round(Rounding::Up, x),
            F32Floor | F64Floor => self.round(Rounding::Down, x),
            F32Trunc | F64Trunc => self.round(Rounding::ToZero, x),
            F32Nearest | F64Nearest => self.round(Rounding::Nearest, x),
            F32Add | F64Add => ins.fadd(x, y),
            F32Sub | F64Sub => ins.fsub(x, y),
            F32Mul | F64Mul => ins.fmul(x, y),
            F32Div | F64Div => ins.fdiv(x, y),
            F32Min | F64Min => ins.fmin(x, y),
            F32Max | F64Max => ins.fmax(x, y),
            F32Copysign | F64Copysign => ins.fcopysign(x, y),
            I32TruncF32S | I32TruncF64S | I64TruncF32S | I64TruncF64S => self.truncate(x, to, true),
            I32TruncF32U | I32TruncF64U | I64TruncF32U | I64TruncF64U => {
                self.truncate(x, to, false)
            }
            I32TruncSatF32S | I32TruncSatF64S | I64TruncSatF32S | I64TruncSatF64S => {
                ins.fcvt_to_sint_sat(to, x)
            }
            I32TruncSatF32U | I32TruncSatF64U | I64TruncSatF32U | I64TruncSatF64U => {
                ins.fcvt_to_uint_sat(to, x)
            }
            F32ConvertI32S | F32ConvertI64S | F64ConvertI32S | F64ConvertI64S => {
                ins.fcvt_from_sint(to, x)
            }
            F32ConvertI32U | F32ConvertI64U | F64ConvertI32U | F64ConvertI64U => {
                ins.fcvt_from_uint(to, x)
            }
            F32DemoteF64 => ins.fdemote(F32, x),
            F64PromoteF32 => ins.fpromote(F64, x),
            I32ReinterpretF32 | I64ReinterpretF64 | F32ReinterpretI32 | F64ReinterpretI64 => {
                self.cast(x, to)
            }
            _ => unreachable!("{op:?} is a comparison or works on vectors"),
        }
    }

    fn extend_low_bits(&mut self, low: clif::Type, value: clif::Value) -> clif::Value {
        let (ty, low) = (self.type_of(value), self.b.ins().ireduce(low, value));
        self.b.ins().sextend(ty, low)
    }

    /// Takes a float or a vector of them. Without SSE4.1 the runtime does the rounding.
    pub fn round(&mut self, rounding: Rounding, value: clif::Value) -> clif::Value {
        let ty = self.type_of(value);
        if self.env.loader.isa.has_round() {
            let ins = self.b.ins();
            return match rounding {
                Rounding::Up => ins.ceil(value),
                Rounding::Down => ins.floor(value),
                Rounding::ToZero => ins.trunc(value),
                Rounding::Nearest => ins.nearest(value),
            };
        }
        if ty.is_vector() {
            return self.each_lane(value, ty, |this, lane| this.round(rounding, lane));
        }
        let (single, double) = match rounding {
            Rounding::Up => (Builtin::ceil_f32(), Builtin::ceil_f64()),
            Rounding::Down => (Builtin::floor_f32(), Builtin::floor_f64()),
            Rounding::ToZero => (Builtin::trunc_f32(), Builtin::trunc_f64()),
            Rounding::Nearest => (Builtin::nearest_f32(), Builtin::nearest_f64()),
        };
        self.ask(if ty == F32 { single } else { double }, &[self.vmctx, value], ty)
    }

    fn truncate(&mut self, float: clif::Value, to: clif::Type, signed: bool) -> clif::Value {
        if !self.has_signals() {
            self.check_truncation(float, to.bits(), signed);
        }
        let ins = self.b.ins();
        if signed { ins.fcvt_to_sint(to, float) } else { ins.fcvt_to_uint(to, float) }
    }

    fn check_truncation(&mut self, float: clif::Value, bits: u32, signed: bool) {
        let is_nan = self.b.ins().fcmp(FloatCC::NotEqual, float, float);
        self.trap_if(is_nan, Trap::BadConversionToInteger);
        let is_double = self.type_of(float) == F64;
        let double = if is_double { float } else { self.b.ins().fpromote(F64, float) };
        let too_high = (1u128 << (bits - u32::from(signed))) as f64;
        let lowest = if signed { -too_high } else { 0.0 };
        // At 2^63 neighbouring doubles are more than one apart.
        let too_low = (lowest - 1.0).min(lowest.next_down());
        let limits = [(FloatCC::LessThanOrEqual, too_low), (FloatCC::GreaterThanOrEqual, too_high)];
        for (beyond, limit) in limits {
            let limit = self.b.ins().f64const(limit);
            let overflows = self.b.ins().fcmp(beyond, double, limit);
            self.trap_if(overflows, Trap::IntegerOverflow);
        }
    }
}
