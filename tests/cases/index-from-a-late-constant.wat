;; The divisor is a constant only after a branch is decided, so the index is arithmetic on constants.
;; options: --only-passes flow,simplify,divide
;; call: f
(module
  (memory i64 2 3)
  (func (export "f") (result i32) (local $divisor i64)
    (local.set $divisor (i64.const 140737488355327))
    (block (br_if 0 (i32.const 1)) (local.set $divisor (i64.const 1)))
    (i32.load8_s offset=65203 (i64.rem_s (i64.const 0x7fffffffffffffff) (local.get $divisor)))))
