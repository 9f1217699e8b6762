;; With operands for which relaxed operators allow several results, each gives the engine's own.
;; call: floats 0
;; call: floats 0x7fc00000
;; call: floats 0x7f000001
;; call: floats 0x3f800001
;; call: integers 0x80808080
;; call: integers 0x7f10ff03
;; call: integers 0x80008000
(module
  (memory (export "memory") 1)
  (func (export "floats") (param $bits i32)
    (local $x v128) (local $y v128)
    (local.set $x (i32x4.splat (local.get $bits)))
    (local.set $y (v128.const f32x4 -0 -1.0000002 1 -inf))
    (v128.store (i32.const 0) (f32x4.relaxed_min (local.get $x) (local.get $y)))
    (v128.store (i32.const 16) (f64x2.relaxed_max (local.get $y) (local.get $x)))
    (v128.store (i32.const 32) (f32x4.relaxed_madd (local.get $x) (local.get $x) (local.get $y)))
    (v128.store (i32.const 48) (f64x2.relaxed_nmadd (local.get $x) (local.get $x) (local.get $y)))
    (v128.store (i32.const 64) (i32x4.relaxed_trunc_f32x4_s (local.get $x)))
    (v128.store (i32.const 80) (i32x4.relaxed_trunc_f32x4_u (local.get $x)))
    (v128.store (i32.const 96) (i32x4.relaxed_trunc_f64x2_s_zero (local.get $x)))
    (v128.store (i32.const 112) (i32x4.relaxed_trunc_f64x2_u_zero (local.get $x))))
  (func (export "integers") (param $bits i32)
    (local $x v128) (local $y v128)
    (local.set $x (i32x4.splat (local.get $bits)))
    (local.set $y (v128.const i64x2 0x0123456789abcdef 0xfedcba9876543210))
    (v128.store (i32.const 0) (i8x16.relaxed_swizzle (local.get $y) (local.get $x)))
    (v128.store (i32.const 16) (i16x8.relaxed_q15mulr_s (local.get $x) (local.get $x)))
    (v128.store (i32.const 32) (i16x8.relaxed_dot_i8x16_i7x16_s (local.get $y) (local.get $x)))
    (v128.store (i32.const 48) (i32x4.relaxed_dot_i8x16_i7x16_add_s (local.get $x) (local.get $x) (local.get $y)))
    (v128.store (i32.const 64) (i8x16.relaxed_laneselect (local.get $x) (local.get $y) (local.get $y)))
    (v128.store (i32.const 80) (i16x8.relaxed_laneselect (local.get $x) (local.get $y) (local.get $y)))
    (v128.store (i32.const 96) (i32x4.relaxed_laneselect (local.get $x) (local.get $y) (local.get $y)))
    (v128.store (i32.const 112) (i64x2.relaxed_laneselect (local.get $x) (local.get $y) (local.get $y)))))
