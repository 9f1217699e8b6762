;; A store is made even though the next operator traps, and though a later store would overwrite it.
;; call: divide 16 7
;; call: divide 32 0
;;   traps: IntegerDivisionByZero
;; call: convert 48 3e9
;;   traps: IntegerOverflow
;; call: load 64 65533
;;   traps: MemoryOutOfBounds
(module
  (memory (export "memory") 1)
  (func (export "divide") (param $p i32) (param $by i32)
    (i32.store (local.get $p) (i32.const 1))
    (i32.store (local.get $p) (i32.div_u (i32.const 100) (local.get $by))))
  (func (export "convert") (param $p i32) (param $x f32)
    (i32.store (local.get $p) (i32.const 1))
    (i32.store (local.get $p) (i32.trunc_f32_s (local.get $x))))
  (func (export "load") (param $p i32) (param $q i32)
    (i32.store (local.get $p) (i32.const 1))
    (i32.store (local.get $p) (i32.load (local.get $q)))))
