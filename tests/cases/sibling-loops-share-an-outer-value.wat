;; Rewriting the counters of one loop must not disturb the analysis of the loop beside it.
;; call: f 3 100
;; expect: default f counters does tested one that the body uses
(module
  (import "host" "observe" (func $observe (param i32) (result i32)))
  (memory (export "memory") 1)
  (func $f (export "f") (param $n i32) (param $from i32) (result i32)
    (local $last i32) (local $i i32) (local $j i32) (local $k i32) (local $p i32)
    (loop $outer
      (loop $first
        (drop (call $observe (i32.const 9)))
        (i32.store (i32.or (i32.add (local.get $last) (local.get $p)) (i32.const 1)) (local.get $p))
        (br_if $first (i32.eq (local.tee $p (i32.load8_u (local.get $p))) (i32.const 77))))
      (local.set $i (i32.const 0))
      (local.set $j (local.get $from))
      (loop $second
        (drop (call $observe (i32.const 9)))
        (i32.store8 (local.tee $last (local.get $j)) (i32.const 1))
        (local.set $j (i32.add (local.get $j) (i32.const 1)))
        (br_if $second (i32.ne (local.tee $i (i32.add (local.get $i) (i32.const 1))) (local.get $n))))
      (br_if $outer (i32.lt_u (local.tee $k (i32.add (local.get $k) (i32.const 1))) (i32.const 3))))
    (local.get $last)))
