;; The last check of one row gives its counter straight to the first check of the next.
;; options: --only-passes meters
;; call: fill 7
;; expect: fuel fill meters does one test of several
(module
  (memory (export "memory") 1)
  (func $fill (export "fill") (param i32) (result i32)
    (memory.fill (i32.const 0) (local.get 0) (i32.const 2000))
    (loop (memory.fill (i32.const 900) (i32.const 1) (i32.const 2000)))
    (i32.load (i32.const 898))))
