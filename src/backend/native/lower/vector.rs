//! SIMD. Wasm has one vector type, and Cranelift one for each division into lanes.

use super::Lowering;
use super::scalar::Rounding;
use crate::ir::{LaneOp, Numeric, Type, Value};
use cranelift_codegen::ir::condcodes::{FloatCC, IntCC};
use cranelift_codegen::ir::types::{F32X4, F64X2, I8X16, I16X8, I32, I32X4, I64X2};
use cranelift_codegen::ir::{self as clif, ConstantData, InstBuilder};
use std::sync::LazyLock;
use wasmtime_environ::BuiltinFunctionIndex as Builtin;

/// The lanes of each operator's operands, by its number. An operator's name spells them: they are
/// the last shape in it, as in `I16x8ExtendLowI8x16S`.
static OPERAND_LANES: LazyLock<Vec<clif::Type>> =
    LazyLock::new(|| Numeric::ALL.iter().map(|op| last_shape(&format!("{op:?}"))).collect());

pub fn operand_lanes(op: Numeric) -> clif::Type {
    OPERAND_LANES[op as usize]
}

fn last_shape(name: &str) -> clif::Type {
    let shapes = [I8X16, I16X8, I32X4, I64X2, F32X4, F64X2];
    let name = name.to_lowercase();
    let found = shapes.into_iter().filter_map(|ty| Some((name.rfind(&ty.to_string())?, ty)));
    found.max_by_key(|&(position, _)| position).map_or(I8X16, |(_, ty)| ty)
}

#[derive(Clone, Copy)]
pub enum Half {
    Low,
    High,
}

impl Lowering<'_> {
    pub fn vector_constant(&mut self, ty: clif::Type, bytes: [u8; 16]) -> clif::Value {
        let constant = self.b.func.dfg.constants.insert(ConstantData::from(&bytes[..]));
        self.b.ins().vconst(ty, constant)
    }

    /// A vector of type `to` that has `map` of each of `vector`'s lanes, and then zeros.
    pub fn each_lane(
        &mut self,
        vector: clif::Value,
        to: clif::Type,
        map: impl Fn(&mut Self, clif::Value) -> clif::Value,
    ) -> clif::Value {
        let zeros = self.vector_constant(to, [0; 16]);
        (0..self.type_of(vector).lane_count() as u8).fold(zeros, |result, number| {
            let lane = self.b.ins().extractlane(vector, number);
            let lane = map(self, lane);
            self.b.ins().insertlane(result, lane, number)
        })
    }

    fn as_lane(&mut self, scalar: clif::Value, ty: clif::Type) -> clif::Value {
        let fits = self.type_of(scalar) == ty.lane_type();
        if fits { scalar } else { self.b.ins().ireduce(ty.lane_type(), scalar) }
    }

    pub fn lane(&mut self, op: LaneOp, number: u8, args: &[Value]) -> clif::Value {
        use LaneOp::*;
        let ty = match op {
            I8x16ExtractLaneS | I8x16ExtractLaneU | I8x16ReplaceLane => I8X16,
            I16x8ExtractLaneS | I16x8ExtractLaneU | I16x8ReplaceLane => I16X8,
            I32x4ExtractLane | I32x4ReplaceLane => I32X4,
            I64x2ExtractLane | I64x2ReplaceLane => I64X2,
            F32x4ExtractLane | F32x4ReplaceLane => F32X4,
            F64x2ExtractLane | F64x2ReplaceLane => F64X2,
        };
        let vector = self.value_as(args[0], ty);
        if let &[_, scalar] = args {
            let scalar = self.value(scalar);
            let lane = self.as_lane(scalar, ty);
            return self.b.ins().insertlane(vector, lane, number);
        }
        let lane = self.b.ins().extractlane(vector, number);
        match op {
            I8x16ExtractLaneS | I16x8ExtractLaneS => self.b.ins().sextend(I32, lane),
            I8x16ExtractLaneU | I16x8ExtractLaneU => self.b.ins().uextend(I32, lane),
            _ => lane,
        }
    }

    /// Without SSSE3 the runtime moves bytes between lanes.
    fn can_permute(&self) -> bool {
        !self.is_x86() || self.env.loader.isa.has_x86_pshufb_lowering()
    }

    pub fn shuffle(&mut self, lanes: [u8; 16], args: &[Value]) -> clif::Value {
        let [x, y] = self.operands(args);
        if !self.can_permute() {
            let lanes = self.vector_constant(I8X16, lanes);
            return self.ask(Builtin::i8x16_shuffle(), &[self.vmctx, x, y, lanes], I8X16);
        }
        let lanes = self.b.func.dfg.immediates.push(ConstantData::from(&lanes[..]));
        self.b.ins().shuffle(x, y, lanes)
    }

    pub fn widen(&mut self, vector: clif::Value, half: Half, signed: bool) -> clif::Value {
        let ins = self.b.ins();
        match (half, signed) {
            (Half::Low, true) => ins.swiden_low(vector),
            (Half::Low, false) => ins.uwiden_low(vector),
            (Half::High, true) => ins.swiden_high(vector),
            (Half::High, false) => ins.uwiden_high(vector),
        }
    }

    pub fn wide_product(
        &mut self,
        factors: [clif::Value; 2],
        half: Half,
        signed: bool,
    ) -> clif::Value {
        let [x, y] = factors.map(|factor| self.widen(factor, half, signed));
        self.b.ins().imul(x, y)
    }

    pub fn add_pairs(&mut self, mut of: impl FnMut(&mut Self, Half) -> clif::Value) -> clif::Value {
        let (low, high) = (of(self, Half::Low), of(self, Half::High));
        self.b.ins().iadd_pairwise(low, high)
    }

    /// `replacement` in the lanes where `less < greater`, and `kept` in the others.
    fn replace_if_less(
        &mut self,
        [less, greater]: [clif::Value; 2],
        [kept, replacement]: [clif::Value; 2],
    ) -> clif::Value {
        let mask = self.b.ins().fcmp(FloatCC::LessThan, less, greater);
        let mask = self.cast(mask, self.type_of(kept));
        self.b.ins().bitselect(mask, replacement, kept)
    }

    fn truncate_doubles(&mut self, doubles: clif::Value, signed: bool) -> clif::Value {
        if !signed && !self.env.loader.isa.has_round() {
            return self.each_lane(doubles, I32X4, |this, x| this.b.ins().fcvt_to_uint_sat(I32, x));
        }
        let zeros = self.vector_constant(I64X2, [0; 16]);
        if signed {
            let wide = self.b.ins().fcvt_to_sint_sat(I64X2, doubles);
            self.b.ins().snarrow(wide, zeros)
        } else {
            let wide = self.b.ins().fcvt_to_uint_sat(I64X2, doubles);
            self.b.ins().uunarrow(wide, zeros)
        }
    }

    /// The compound operators have the shapes that Cranelift's instruction selector looks for.
    #[rustfmt::skip]
    pub fn vector(&mut self, op: Numeric, args: &[Value]) -> clif::Value {
        use {Half::*, IntCC::*, Numeric::*};
        let op = self.exact_form(op).unwrap_or(op);
        let ty = operand_lanes(op);
        let mut operands = args.iter().map(|&arg| match self.func.ty(arg) {
            Type::V128 => self.value_as(arg, ty),
            _ => self.value(arg),
        });
        let x = operands.next().expect("an operand");
        let (y, z) = (operands.next().unwrap_or(x), operands.next().unwrap_or(x));
        let can_permute = self.can_permute();
        let ins = self.b.ins();
        match op {
            I8x16Splat | I16x8Splat | I32x4Splat | I64x2Splat | F32x4Splat | F64x2Splat => {
                let lane = self.as_lane(x, ty);
                self.b.ins().splat(ty, lane)
            }
            V128AnyTrue | I8x16AllTrue | I16x8AllTrue | I32x4AllTrue | I64x2AllTrue => {
                let holds = if op == V128AnyTrue { ins.vany_true(x) } else { ins.vall_true(x) };
                self.b.ins().uextend(I32, holds)
            }
            I8x16Bitmask | I16x8Bitmask | I32x4Bitmask | I64x2Bitmask => ins.vhigh_bits(I32, x),
            I8x16Swizzle if can_permute => ins.swizzle(x, y),
            I8x16Swizzle => self.ask(Builtin::i8x16_swizzle(), &[self.vmctx, x, y], I8X16),

            V128Not => ins.bnot(x),
            V128And => ins.band(x, y),
            V128AndNot => ins.band_not(x, y),
            V128Or => ins.bor(x, y),
            V128Xor => ins.bxor(x, y),
            V128Bitselect => ins.bitselect(z, x, y),
            I8x16Popcnt => ins.popcnt(x),
            I8x16Shl | I16x8Shl | I32x4Shl | I64x2Shl => ins.ishl(x, y),
            I8x16ShrS | I16x8ShrS | I32x4ShrS | I64x2ShrS => ins.sshr(x, y),
            I8x16ShrU | I16x8ShrU | I32x4ShrU | I64x2ShrU => ins.ushr(x, y),

            I8x16Abs | I16x8Abs | I32x4Abs | I64x2Abs => ins.iabs(x),
            I8x16Neg | I16x8Neg | I32x4Neg | I64x2Neg => ins.ineg(x),
            I8x16Add | I16x8Add | I32x4Add | I64x2Add => ins.iadd(x, y),
            I8x16Sub | I16x8Sub | I32x4Sub | I64x2Sub => ins.isub(x, y),
            I16x8Mul | I32x4Mul | I64x2Mul => ins.imul(x, y),
            I8x16AddSatS | I16x8AddSatS => ins.sadd_sat(x, y),
            I8x16AddSatU | I16x8AddSatU => ins.uadd_sat(x, y),
            I8x16SubSatS | I16x8SubSatS => ins.ssub_sat(x, y),
            I8x16SubSatU | I16x8SubSatU => ins.usub_sat(x, y),
            I8x16MinS | I16x8MinS | I32x4MinS => ins.smin(x, y),
            I8x16MinU | I16x8MinU | I32x4MinU => ins.umin(x, y),
            I8x16MaxS | I16x8MaxS | I32x4MaxS => ins.smax(x, y),
            I8x16MaxU | I16x8MaxU | I32x4MaxU => ins.umax(x, y),
            I8x16AvgrU | I16x8AvgrU => ins.avg_round(x, y),
            I16x8Q15MulrSatS => ins.sqmul_round_sat(x, y),

            I8x16Eq | I16x8Eq | I32x4Eq | I64x2Eq => ins.icmp(Equal, x, y),
            I8x16Ne | I16x8Ne | I32x4Ne | I64x2Ne => ins.icmp(NotEqual, x, y),
            I8x16LtS | I16x8LtS | I32x4LtS | I64x2LtS => ins.icmp(SignedLessThan, x, y),
            I8x16GtS | I16x8GtS | I32x4GtS | I64x2GtS => ins.icmp(SignedGreaterThan, x, y),
            I8x16LeS | I16x8LeS | I32x4LeS | I64x2LeS => ins.icmp(SignedLessThanOrEqual, x, y),
            I8x16GeS | I16x8GeS | I32x4GeS | I64x2GeS => ins.icmp(SignedGreaterThanOrEqual, x, y),
            I8x16LtU | I16x8LtU | I32x4LtU => ins.icmp(UnsignedLessThan, x, y),
            I8x16GtU | I16x8GtU | I32x4GtU => ins.icmp(UnsignedGreaterThan, x, y),
            I8x16LeU | I16x8LeU | I32x4LeU => ins.icmp(UnsignedLessThanOrEqual, x, y),
            I8x16GeU | I16x8GeU | I32x4GeU => ins.icmp(UnsignedGreaterThanOrEqual, x, y),
            F32x4Eq | F64x2Eq => ins.fcmp(FloatCC::Equal, x, y),
            F32x4Ne | F64x2Ne => ins.fcmp(FloatCC::NotEqual, x, y),
            F32x4Lt | F64x2Lt => ins.fcmp(FloatCC::LessThan, x, y),
            F32x4Gt | F64x2Gt => ins.fcmp(FloatCC::GreaterThan, x, y),
            F32x4Le | F64x2Le => ins.fcmp(FloatCC::LessThanOrEqual, x, y),
            F32x4Ge | F64x2Ge => ins.fcmp(FloatCC::GreaterThanOrEqual, x, y),

            F32x4Abs | F64x2Abs => ins.fabs(x),
            F32x4Neg | F64x2Neg => ins.fneg(x),
            F32x4Sqrt | F64x2Sqrt => ins.sqrt(x),
            F32x4Ceil | F64x2Ceil => self.round(Rounding::Up, x),
            F32x4Floor | F64x2Floor => self.round(Rounding::Down, x),
            F32x4Trunc | F64x2Trunc => self.round(Rounding::ToZero, x),
            F32x4Nearest | F64x2Nearest => self.round(Rounding::Nearest, x),
            F32x4Add | F64x2Add => ins.fadd(x, y),
            F32x4Sub | F64x2Sub => ins.fsub(x, y),
            F32x4Mul | F64x2Mul => ins.fmul(x, y),
            F32x4Div | F64x2Div => ins.fdiv(x, y),
            F32x4Min | F64x2Min => ins.fmin(x, y),
            F32x4Max | F64x2Max => ins.fmax(x, y),
            F32x4PMin | F64x2PMin => self.replace_if_less([y, x], [x, y]),
            F32x4PMax | F64x2PMax => self.replace_if_less([x, y], [x, y]),

            I8x16NarrowI16x8S | I16x8NarrowI32x4S => ins.snarrow(x, y),
            I8x16NarrowI16x8U | I16x8NarrowI32x4U => ins.unarrow(x, y),
            I16x8ExtendLowI8x16S | I32x4ExtendLowI16x8S | I64x2ExtendLowI32x4S => ins.swiden_low(x),
            I16x8ExtendLowI8x16U | I32x4ExtendLowI16x8U | I64x2ExtendLowI32x4U => ins.uwiden_low(x),
            I16x8ExtendHighI8x16S | I32x4ExtendHighI16x8S | I64x2ExtendHighI32x4S =>
                ins.swiden_high(x),
            I16x8ExtendHighI8x16U | I32x4ExtendHighI16x8U | I64x2ExtendHighI32x4U =>
                ins.uwiden_high(x),
            I16x8ExtMulLowI8x16S | I32x4ExtMulLowI16x8S | I64x2ExtMulLowI32x4S =>
                self.wide_product([x, y], Low, true),
            I16x8ExtMulLowI8x16U | I32x4ExtMulLowI16x8U | I64x2ExtMulLowI32x4U =>
                self.wide_product([x, y], Low, false),
            I16x8ExtMulHighI8x16S | I32x4ExtMulHighI16x8S | I64x2ExtMulHighI32x4S =>
                self.wide_product([x, y], High, true),
            I16x8ExtMulHighI8x16U | I32x4ExtMulHighI16x8U | I64x2ExtMulHighI32x4U =>
                self.wide_product([x, y], High, false),
            I16x8ExtAddPairwiseI8x16S | I32x4ExtAddPairwiseI16x8S =>
                self.add_pairs(|this, half| this.widen(x, half, true)),
            I16x8ExtAddPairwiseI8x16U | I32x4ExtAddPairwiseI16x8U =>
                self.add_pairs(|this, half| this.widen(x, half, false)),
            I32x4DotI16x8S => self.add_pairs(|this, half| this.wide_product([x, y], half, true)),

            I32x4TruncSatF32x4S => ins.fcvt_to_sint_sat(I32X4, x),
            I32x4TruncSatF32x4U => ins.fcvt_to_uint_sat(I32X4, x),
            I32x4TruncSatF64x2SZero => self.truncate_doubles(x, true),
            I32x4TruncSatF64x2UZero => self.truncate_doubles(x, false),
            F32x4ConvertI32x4S => ins.fcvt_from_sint(F32X4, x),
            F32x4ConvertI32x4U => ins.fcvt_from_uint(F32X4, x),
            F64x2ConvertLowI32x4S => {
                let wide = ins.swiden_low(x);
                self.b.ins().fcvt_from_sint(F64X2, wide)
            }
            F64x2ConvertLowI32x4U => {
                let wide = ins.uwiden_low(x);
                self.b.ins().fcvt_from_uint(F64X2, wide)
            }
            F32x4DemoteF64x2Zero => ins.fvdemote(x),
            F64x2PromoteLowF32x4 => ins.fvpromote_low(x),
            _ => self.relaxed(op, [x, y, z]),
        }
    }
}
