;; A counter that only counts runs down to zero, and others are worked out after the loop.
(module
  (memory (export "memory") 1)
  (data (i32.const 0) "\04\00\00\00\08\00\00\00\00\00\00\00")

;; call: skip 0 3 100
;; call: skip 0 7 -5
;; expect: default skip counters does computed 2 counters from others, and counted to zero
;; options: --skip-passes stretch
;; expect: wasm skip counters does counted to zero
;; options:
  (func $skip (export "skip") (param $at i32) (param $i i32) (param $end i32) (result i32)
    (local $bytes i32)
    (loop $next
      (local.set $at (i32.load (local.get $at)))
      (local.set $bytes (i32.add (local.get $bytes) (i32.const 12)))
      (br_if $next (i32.lt_s (local.tee $i (i32.add (local.get $i) (i32.const 1))) (local.get $end))))
    (i32.add (local.get $at) (local.get $bytes)))

;; call: product 1000 77
;; expect: wasm product counters does went straight to the last iteration
  (func $product (export "product") (param $n i32) (param $step i32) (result i32) (local $sum i32)
    (loop $next
      (local.set $sum (i32.add (local.get $sum) (local.get $step)))
      (br_if $next (local.tee $n (i32.sub (local.get $n) (i32.const 1)))))
    (local.get $sum))

  ;; With an odd count, this would never end.
;; call: halve 1000
;; expect: wasm halve counters never last iteration
  (func $halve (export "halve") (param $n i32) (result i32) (local $half i32)
    (loop $next
      (local.set $half (i32.add (local.get $half) (i32.const 1)))
      (br_if $next (local.tee $n (i32.sub (local.get $n) (i32.const 2)))))
    (local.get $half)))
