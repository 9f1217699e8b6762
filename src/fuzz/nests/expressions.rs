//! The values that statements compute.

use super::super::dice::Dice;
use super::{Body, Ty};

pub(super) const COMPARISONS: &str = "eq ne lt_s lt_u le_s le_u gt_s gt_u ge_s ge_u";

/// Writes a value of a type, from operands of at most this depth.
type Expression = fn(&mut Body, Ty, usize) -> String;

const KINDS: &[(usize, Expression)] = &[
    (5, |body, ty, _| body.load(ty)),
    (2, |body, ty, _| body.value(ty, 0)),
    (6, |body, ty, depth| body.binary(ty, depth)),
    (2, |body, ty, depth| body.with_constant(ty, depth)),
    (1, |body, ty, depth| body.unary(ty, depth)),
    (2, |body, ty, depth| body.conversion(ty, depth)),
    (1, |body, ty, depth| body.select(ty, depth)),
];

pub(super) fn constant(dice: &mut Dice, ty: Ty) -> String {
    match ty {
        Ty::I32 | Ty::I64 => ty.constant(dice.integer()),
        Ty::F32 | Ty::F64 => format!("({ty}.const {})", dice.word("1 0 -0 0.1 -2.5 3e9 inf nan")),
        Ty::V128 => format!("(v128.const i64x2 {} {})", dice.integer(), dice.integer()),
    }
}

/// An `i64` that depends on all of `value`, which may be evaluated twice.
pub(super) fn bits(ty: Ty, value: &str) -> String {
    match ty {
        Ty::I32 | Ty::I64 => Ty::I64.resize(ty, value, false),
        Ty::F32 => format!("(i64.extend_i32_u (i32.reinterpret_f32 {value}))"),
        Ty::F64 => format!("(i64.reinterpret_f64 {value})"),
        Ty::V128 => {
            format!("(i64.sub (i64x2.extract_lane 0 {value}) (i64x2.extract_lane 1 {value}))")
        }
    }
}

impl Body<'_, '_> {
    pub(super) fn any_type(&mut self) -> Ty {
        if self.dice.one_in(3) { Ty::I32 } else { self.dice.pick(&self.shape.types) }
    }

    pub(super) fn variable(&mut self, ty: Ty) -> String {
        format!("${}_{ty}", self.dice.word("a b"))
    }

    /// A binary operator that cannot trap.
    pub(super) fn operator(&mut self, ty: Ty) -> String {
        let name = self.dice.word(match ty {
            Ty::I32 | Ty::I64 => "add add add sub mul xor xor and or shl shr_u shr_s rotl rotr",
            Ty::F32 | Ty::F64 => "add add sub mul div min max copysign",
            Ty::V128 => "i32x4.add i8x16.sub_sat_u i16x8.mul v128.xor f32x4.mul i32x4.min_s i8x16.relaxed_swizzle",
        });
        if ty == Ty::V128 { name.into() } else { format!("{ty}.{name}") }
    }

    pub(super) fn value(&mut self, ty: Ty, depth: usize) -> String {
        if let Some(depth) = depth.checked_sub(1) {
            return self.dice.weighted(KINDS)(self, ty, depth);
        }
        let is_integer = matches!(ty, Ty::I32 | Ty::I64);
        let counters: Vec<_> = self.loops.iter().flat_map(|this| &this.counters).collect();
        match self.dice.below(12) {
            0 | 1 => constant(self.dice, ty),
            2..5 if is_integer && !counters.is_empty() => {
                let counter = self.dice.pick(&counters);
                ty.resize(counter.ty, &counter.get(), self.dice.one_in(2))
            }
            5 if is_integer => ty.resize(Ty::I64, "(local.get $start)", false),
            6 => format!("(global.get $g_{ty})"),
            7..10 => self.load(ty),
            _ => format!("(local.get {})", self.variable(ty)),
        }
    }

    fn binary(&mut self, ty: Ty, depth: usize) -> String {
        let operator = match ty {
            Ty::I32 | Ty::I64 if self.dice.one_in(16) => format!("{ty}.{}", self.division()),
            _ => self.operator(ty),
        };
        format!("({operator} {} {})", self.value(ty, depth), self.value(ty, depth))
    }

    pub(super) fn division(&mut self) -> &'static str {
        self.dice.word("div_u div_s rem_u rem_s")
    }

    fn with_constant(&mut self, ty: Ty, depth: usize) -> String {
        let operator = match ty {
            Ty::I32 | Ty::I64 if self.dice.one_in(2) => format!("{ty}.{}", self.division()),
            _ => self.operator(ty),
        };
        format!("({operator} {} {})", self.value(ty, depth), constant(self.dice, ty))
    }

    fn unary(&mut self, ty: Ty, depth: usize) -> String {
        let operator = match ty {
            Ty::I32 | Ty::I64 => {
                format!("{ty}.{}", self.dice.word("clz ctz popcnt extend8_s extend16_s"))
            }
            Ty::F32 | Ty::F64 => format!("{ty}.{}", self.dice.word("neg abs sqrt floor nearest")),
            Ty::V128 => self.dice.word("v128.not i32x4.abs f32x4.convert_i32x4_s").into(),
        };
        format!("({operator} {})", self.value(ty, depth))
    }

    fn conversion(&mut self, ty: Ty, depth: usize) -> String {
        use Ty::*;
        let (from, sign) = (self.any_type(), self.dice.word("s u"));
        let value = self.value(from, depth);
        match (from, ty) {
            (I32, I32) => self.comparison(depth),
            (I32 | I64, I32 | I64) => ty.resize(from, &value, sign == "s"),
            (I32 | I64, F32 | F64) => format!("({ty}.convert_{from}_{sign} {value})"),
            (F32 | F64, I32 | I64) => {
                format!("({ty}.{}_{from}_{sign} {value})", self.dice.word("trunc_sat trunc"))
            }
            (F32, F64) => format!("(f64.promote_f32 {value})"),
            (F64, F32) => format!("(f32.demote_f64 {value})"),
            _ if from == ty => value,
            (V128, _) => format!("({}.extract_lane 1 {value})", lanes(ty)),
            _ => format!("({}.splat {value})", lanes(from)),
        }
    }

    fn select(&mut self, ty: Ty, depth: usize) -> String {
        let (a, b) = (self.value(ty, depth), self.value(ty, depth));
        format!("(select {a} {b} {})", self.comparison(0))
    }

    fn comparison(&mut self, depth: usize) -> String {
        let ty = self.any_type();
        let name = self.dice.word(match ty {
            Ty::I32 | Ty::I64 => COMPARISONS,
            Ty::F32 | Ty::F64 => "eq ne lt le gt ge",
            Ty::V128 => return format!("(i8x16.all_true {})", self.value(ty, depth)),
        });
        format!("({ty}.{name} {} {})", self.value(ty, depth), self.value(ty, 0))
    }

    pub(super) fn condition(&mut self) -> String {
        if self.dice.one_in(3) { self.rare_condition() } else { self.comparison(1) }
    }

    pub(super) fn rare_condition(&mut self) -> String {
        let (value, mask) = (self.value(Ty::I32, 0), self.dice.pick(&[31, 3, 7, 63, 255]));
        let wanted = self.dice.between(1, mask);
        format!("(i32.eq (i32.and {value} (i32.const {mask})) (i32.const {wanted}))")
    }
}

/// The shape of a vector of `ty`.
pub(super) fn lanes(ty: Ty) -> String {
    format!("{ty}x{}", if matches!(ty, Ty::I32 | Ty::F32) { 4 } else { 2 })
}
