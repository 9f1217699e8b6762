//! Relaxed SIMD. Each operator gives the result that Wasmtime's compiler chooses on this processor.

use super::Lowering;
use super::vector::Half::{High, Low};
use crate::ir::Numeric::{self, *};
use cranelift_codegen::ir::types::{I32X4, I64X2};
use cranelift_codegen::ir::{self as clif, InstBuilder};
use wasmtime_environ::BuiltinFunctionIndex as Builtin;

impl Lowering<'_> {
    /// The operator that `op` is the same as here, if there is one.
    pub fn exact_form(&self, op: Numeric) -> Option<Numeric> {
        let (isa, is_free) = (&self.env.loader.isa, self.is_free_to_choose());
        let lanes = super::vector::operand_lanes(op);
        let (has_its_own, exact) = match op {
            I32x4RelaxedTruncF32x4S => (is_free, I32x4TruncSatF32x4S),
            I32x4RelaxedTruncF32x4U => (false, I32x4TruncSatF32x4U),
            I32x4RelaxedTruncF64x2SZero => (is_free, I32x4TruncSatF64x2SZero),
            I32x4RelaxedTruncF64x2UZero => (false, I32x4TruncSatF64x2UZero),
            I8x16RelaxedSwizzle => (is_free && isa.has_x86_pshufb_lowering(), I8x16Swizzle),
            I16x8RelaxedQ15mulrS => (is_free && isa.has_x86_pmulhrsw_lowering(), I16x8Q15MulrSatS),
            I8x16RelaxedLaneselect
            | I16x8RelaxedLaneselect
            | I32x4RelaxedLaneselect
            | I64x2RelaxedLaneselect => (is_free && isa.has_blendv_lowering(lanes), V128Bitselect),
            F32x4RelaxedMin => (false, if is_free { F32x4PMin } else { F32x4Min }),
            F32x4RelaxedMax => (false, if is_free { F32x4PMax } else { F32x4Max }),
            F64x2RelaxedMin => (false, if is_free { F64x2PMin } else { F64x2Min }),
            F64x2RelaxedMax => (false, if is_free { F64x2PMax } else { F64x2Max }),
            _ => return None,
        };
        (!has_its_own).then_some(exact)
    }

    /// Whether x86-64's own instructions may stand for these operators.
    fn is_free_to_choose(&self) -> bool {
        self.is_x86() && !self.env.loader.tunables.relaxed_simd_deterministic
    }

    /// An operator with no [`exact_form`](Self::exact_form).
    pub fn relaxed(&mut self, op: Numeric, [x, y, z]: [clif::Value; 3]) -> clif::Value {
        let has_dot = self.is_free_to_choose() && self.env.loader.isa.has_x86_pmaddubsw_lowering();
        let ins = self.b.ins();
        match op {
            I32x4RelaxedTruncF32x4S => ins.x86_cvtt2dq(I32X4, x),
            I32x4RelaxedTruncF64x2SZero => {
                let wide = ins.x86_cvtt2dq(I64X2, x);
                let zeros = self.vector_constant(I64X2, [0; 16]);
                self.b.ins().snarrow(wide, zeros)
            }
            I8x16RelaxedSwizzle => ins.x86_pshufb(x, y),
            I16x8RelaxedQ15mulrS => ins.x86_pmulhrsw(x, y),
            I8x16RelaxedLaneselect
            | I16x8RelaxedLaneselect
            | I32x4RelaxedLaneselect
            | I64x2RelaxedLaneselect => ins.blendv(z, x, y),
            F32x4RelaxedMadd | F64x2RelaxedMadd => self.multiply_add([x, y, z]),
            F32x4RelaxedNmadd | F64x2RelaxedNmadd => {
                let negated = ins.fneg(x);
                self.multiply_add([negated, y, z])
            }
            I16x8RelaxedDotI8x16I7x16S if has_dot => ins.x86_pmaddubsw(x, y),
            I16x8RelaxedDotI8x16I7x16S => {
                self.add_pairs(|this, half| this.wide_product([x, y], half, true))
            }
            I32x4RelaxedDotI8x16I7x16AddS => {
                let dot = if has_dot {
                    let pairs = ins.x86_pmaddubsw(x, y);
                    self.add_pairs(|this, half| this.widen(pairs, half, true))
                } else {
                    let [low, high] = [Low, High].map(|half| {
                        let products = self.wide_product([x, y], half, true);
                        self.add_pairs(|this, half| this.widen(products, half, true))
                    });
                    self.b.ins().iadd_pairwise(low, high)
                };
                let total = self.cast(z, I32X4);
                self.b.ins().iadd(dot, total)
            }
            _ => unreachable!("{op:?} has no vector in it"),
        }
    }

    fn multiply_add(&mut self, [x, y, z]: [clif::Value; 3]) -> clif::Value {
        let ty = self.type_of(x);
        if self.env.loader.isa.has_native_fma() {
            self.b.ins().fma(x, y, z)
        } else if self.env.loader.tunables.relaxed_simd_deterministic {
            let fused =
                if ty.lane_count() == 4 { Builtin::fma_f32x4() } else { Builtin::fma_f64x2() };
            self.ask(fused, &[self.vmctx, x, y, z], ty)
        } else {
            let product = self.b.ins().fmul(x, y);
            self.b.ins().fadd(product, z)
        }
    }
}
