//! Values that have a vector form, in the idioms that the vectorizer looks for.

use super::super::expressions::{COMPARISONS, constant, lanes};
use super::super::{Body, Ty};
use super::Scene;

/// Each is drawn for lanes of every width. `A` and `B` are operands, which may be repeated, `K` is
/// a constant, `N` a small one, `D` a divisor, `U` an invariant and `C` a condition. `T` is the type.
const INTEGERS: &[&str] = &[
    "(T.add A B)",
    "(T.sub A B)",
    "(T.mul A B)",
    "(T.and A B)",
    "(T.or A B)",
    "(T.xor A B)",
    "(T.add A K)",
    "(T.mul A K)",
    "(T.and A K)",
    "(T.shl A N)",
    "(T.shr_u A N)",
    "(T.shr_s A N)",
    "(T.rotl A N)",
    "(T.rotr A K)",
    "(T.shl A U)",
    "(T.shr_u A U)",
    "(T.shr_s A U)",
    "(T.div_u A D)",
    "(T.div_s A D)",
    "(T.rem_u A D)",
    "(T.rem_s A D)",
    "(T.extend8_s A)",
    "(T.extend16_s A)",
    "(T.shr_u (T.add (T.add A B) (T.const 1)) (T.const 1))",
    "(T.shr_s (T.mul A B) N)",
    "(select A B C)",
    "(select A K C)",
    "(select A B (T.lt_s A B))",
    "(select A B (T.le_u A B))",
    "(select B A (T.lt_u A B))",
    "(select A K (T.gt_s A K))",
    "(select K A (T.gt_u A K))",
    "(select (T.sub (T.const 0) A) A (T.lt_s A (T.const 0)))",
    "(T.sub (T.xor (T.sub A B) (T.shr_s (T.sub A B) (T.const -1))) (T.shr_s (T.sub A B) (T.const -1)))",
    "(T.xor (T.add A (T.shr_s A (T.const -1))) (T.shr_s A (T.const -1)))",
];

const FLOATS: &[&str] = &[
    "(T.add A B)",
    "(T.sub A B)",
    "(T.mul A B)",
    "(T.div A B)",
    "(T.add (T.mul A K) B)",
    "(T.min A B)",
    "(T.max A B)",
    "(T.copysign A B)",
    "(T.neg A)",
    "(T.sqrt (T.abs A))",
    "(T.ceil A)",
    "(T.floor A)",
    "(T.trunc A)",
    "(T.nearest A)",
    "(select A B C)",
];

const BINARY_VECTORS: &str = "v128.and v128.or v128.xor v128.andnot i8x16.add i8x16.sub i16x8.add
    i16x8.sub i32x4.add i32x4.sub i64x2.add i64x2.sub i16x8.mul i32x4.mul i8x16.add_sat_s
    i8x16.add_sat_u i8x16.sub_sat_s i8x16.sub_sat_u i16x8.add_sat_s i16x8.add_sat_u i16x8.sub_sat_s
    i16x8.sub_sat_u i8x16.min_s i8x16.min_u i8x16.max_s i8x16.max_u i16x8.min_s i16x8.min_u
    i16x8.max_s i16x8.max_u i32x4.min_s i32x4.min_u i32x4.max_s i32x4.max_u i8x16.eq i8x16.gt_s
    i8x16.lt_s i16x8.eq i16x8.gt_s i16x8.lt_s i32x4.eq i32x4.gt_s i32x4.lt_s i64x2.eq i64x2.gt_s
    i64x2.lt_s i8x16.avgr_u i16x8.avgr_u i32x4.dot_i16x8_s i8x16.narrow_i16x8_s i8x16.narrow_i16x8_u
    i16x8.narrow_i32x4_s i16x8.narrow_i32x4_u i8x16.swizzle f32x4.add f32x4.sub f32x4.mul f32x4.div
    f32x4.pmin f32x4.pmax f32x4.eq f32x4.ne f32x4.lt f32x4.gt f32x4.le f32x4.ge f64x2.add f64x2.sub
    f64x2.mul f64x2.div f64x2.pmin f64x2.pmax f64x2.eq f64x2.ne f64x2.lt f64x2.gt f64x2.le f64x2.ge";

const UNARY_VECTORS: &str = "v128.not i8x16.abs i16x8.abs i32x4.abs f32x4.abs f32x4.neg f32x4.sqrt
    f32x4.ceil f32x4.floor f32x4.trunc f32x4.nearest f64x2.abs f64x2.neg f64x2.sqrt f64x2.ceil
    f64x2.floor f64x2.trunc f64x2.nearest f32x4.convert_i32x4_s i32x4.trunc_sat_f32x4_s
    f64x2.convert_low_i32x4_s f64x2.promote_low_f32x4 f32x4.demote_f64x2_zero
    i16x8.extend_low_i8x16_s i16x8.extend_high_i8x16_u i32x4.extend_low_i16x8_u
    i32x4.extend_high_i16x8_s i64x2.extend_low_i32x4_s i64x2.extend_high_i32x4_u
    i16x8.extadd_pairwise_i8x16_s i16x8.extadd_pairwise_i8x16_u i32x4.extadd_pairwise_i16x8_s
    i32x4.extadd_pairwise_i16x8_u";

impl Body<'_, '_> {
    /// A value of type `ty`, which may be worked out in the type of one of the rows.
    pub(super) fn term(&mut self, scene: &Scene, ty: Ty, depth: usize) -> String {
        let Some(depth) = depth.checked_sub(1).filter(|_| !self.dice.one_in(6)) else {
            return self.leaf(scene, ty);
        };
        let own = if self.dice.one_in(4) { self.dice.pick(&scene.rows).element.ty } else { ty };
        let form = match own {
            Ty::I32 | Ty::I64 if self.dice.one_in(20) => {
                let truth = self.test(scene, depth);
                return self.cast(Ty::I32, ty, truth);
            }
            Ty::I32 | Ty::I64 => self.dice.pick(INTEGERS).into(),
            Ty::F32 | Ty::F64 => self.dice.pick(FLOATS).into(),
            Ty::V128 => self.vector_form(),
        };
        // Wasm's own words have no capitals.
        let mut text = form.replace('T', &own.to_string());
        for name in "ABKNDUC".chars().filter(|&name| form.contains(name)) {
            let operand = match name {
                'A' | 'B' => self.term(scene, own, depth),
                'K' => self.lane_constant(own),
                'N' => own.constant(self.dice.pick(&[1, 2, 4, 7, 8, 9, 15, 16, 24, 31, 33])),
                'D' => own.constant(self.dice.pick(&[3, 2, 7, 8, 10, 255, 256, 1000, 65_537])),
                'U' => own.resize(Ty::I32, "(local.get $stride)", true),
                _ => self.test(scene, 0),
            };
            text = text.replace(name, &operand);
        }
        self.cast(own, ty, text)
    }

    fn vector_form(&mut self) -> String {
        match self.dice.below(12) {
            0..6 => format!("({} A B)", self.dice.word(BINARY_VECTORS)),
            6..9 => format!("({} A)", self.dice.word(UNARY_VECTORS)),
            9 => {
                let (lanes, shift) =
                    (self.dice.word("i16x8 i32x4 i64x2"), self.dice.word("shl shr_u shr_s"));
                format!("({lanes}.{shift} A (i32.const {}))", self.dice.between(0, 70))
            }
            10 => {
                let lanes: String = (0..16).map(|_| format!("{} ", self.dice.below(32))).collect();
                format!("(i8x16.shuffle {lanes} A B)")
            }
            _ => self.dice.pick(&["(v128.bitselect A K B)", "(i8x16.swizzle A K)"]).into(),
        }
    }

    /// Mostly near the end of a narrow lane's range.
    fn lane_constant(&mut self, ty: Ty) -> String {
        if !matches!(ty, Ty::I32 | Ty::I64) || self.dice.one_in(4) {
            return constant(self.dice, ty);
        }
        let edge = self.dice.pick(&[0, 2, 128, -128, 256, 1 << 15, -1 << 15, 1 << 16, 1 << 31]);
        ty.constant(edge + self.dice.between(-1, 1))
    }

    pub(super) fn leaf(&mut self, scene: &Scene, ty: Ty) -> String {
        let (from, value) = if self.dice.below(scene.others.len() + 8) >= 8 {
            self.dice.pick(&scene.others)
        } else {
            let row = self.dice.pick(&scene.rows);
            let record = if self.dice.one_in(8) { self.dice.pick(&[1, 2, 9]) } else { 0 };
            let field = self.dice.between(0, row.fields - 1);
            (row.element.ty, self.read(&row, record * row.fields + field))
        };
        self.cast(from, ty, value)
    }

    /// A vector is never cast, since all rows have them if one does.
    pub(super) fn cast(&mut self, from: Ty, to: Ty, value: String) -> String {
        use Ty::*;
        let sign = self.dice.word("s s u");
        match (from, to) {
            _ if from == to => value,
            (_, V128) => format!("({}.splat {value})", lanes(from)),
            (I32 | I64, I32 | I64) => to.resize(from, &value, sign == "s"),
            (I32, F32) | (I64, F64) | (F32, I32) | (F64, I64) if self.dice.one_in(4) => {
                format!("({to}.reinterpret_{from} {value})")
            }
            (I32 | I64, _) => {
                format!("({to}.convert_i32_{sign} {})", I32.resize(from, &value, true))
            }
            (F32, F64) => format!("(f64.promote_f32 {value})"),
            (F64, F32) => format!("(f32.demote_f64 {value})"),
            _ => {
                let operator = self.dice.word("trunc_sat trunc_sat trunc");
                to.resize(I32, &format!("(i32.{operator}_{from}_{sign} {value})"), true)
            }
        }
    }

    /// A condition that holds for about half of all data.
    pub(super) fn test(&mut self, scene: &Scene, depth: usize) -> String {
        if self.dice.one_in(5) {
            let (operator, a, b) =
                (self.dice.word("and or"), self.test(scene, 0), self.test(scene, 0));
            return format!("(i32.{operator} {a} {b})");
        }
        let ty = self.dice.pick(&scene.rows).element.ty;
        let is_float = matches!(ty, Ty::F32 | Ty::F64);
        let name = self.dice.word(if is_float { "eq ne lt le gt ge" } else { COMPARISONS });
        let other = if self.dice.one_in(2) { self.lane_constant(ty) } else { self.leaf(scene, ty) };
        format!("({ty}.{name} {} {other})", self.term(scene, ty, depth))
    }

    /// A condition that holds once in some dozens of iterations, or never.
    pub(super) fn rare_test(&mut self, scene: &Scene) -> String {
        let value = self.leaf(scene, Ty::I32);
        match self.dice.below(4) {
            0 => format!("(i32.eq {value} (local.get $stride))"),
            1 => format!("(i32.eq {value} (i32.wrap_i64 (local.get $start)))"),
            _ => format!("(i32.eq (i32.and {value} (i32.const 127)) (i32.const 77))"),
        }
    }
}
