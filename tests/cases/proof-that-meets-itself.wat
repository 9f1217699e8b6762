;; The proof of the Spectre property once went round in a circle here: a side proof about the counter
;; came back to itself through the test for overlap.
;; options: --only-passes simplify,hoist,version
;; call: f 3 40
;; call: f 70000 40
;;   traps: MemoryOutOfBounds
(module
  (memory i64 1)
  (func (export "f") (param $stride i32) (param $left i64) (local $a i64) (local $b i64) (local $end i64)
    (loop
      (i32.store16 (local.get $a) (i32.const 0))
      (i32.store8 (local.get $b) (i32.const 0))
      (i32.store (i64.const 0) (i32.load (i64.const 0)))
      (local.set $a (i64.add (local.get $a) (i64.const 16)))
      (local.set $b (i64.add (local.get $b) (i64.extend_i32_s (local.get $stride))))
      (br_if 0 (i32.eqz (i64.ge_u (local.get $end) (local.tee $left (i64.add (local.get $left) (i64.const -1)))))))))
