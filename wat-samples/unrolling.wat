;; The three ways to unroll: with every test, with one test for a round, and with none.
(module
  (memory (export "memory") 1)
  (data (i32.const 0) "\04\00\00\00\08\00\00\00\0c\00\00\00\10\00\00\00\14\00\00\00")

;; call: last 0
;; call: last 65535
;;   traps: MemoryOutOfBounds
;; expect: epoch last repeat does unrolled 4 times
;; expect: epoch last epochs does another covers
;; expect: default last repeat refuses runs too little
  (func $last (export "last") (param $next i32) (result i32) (local $at i32)
    (loop $on (br_if $on (local.tee $next (i32.load (local.tee $at (local.get $next))))))
    (local.get $at))

;; call: hash 0 1003
;; call: hash 65000 1003
;;   traps: MemoryOutOfBounds
;; expect: sandbox hash version does unrolled 4 times
  (func $hash (export "hash") (param $at i32) (param $n i32) (result i32) (local $hash i32)
    (loop $next
      (local.set $hash
        (i32.xor (i32.mul (local.get $hash) (i32.const 33)) (i32.load8_u (local.get $at))))
      (local.set $at (i32.add (local.get $at) (i32.const 1)))
      (br_if $next (local.tee $n (i32.sub (local.get $n) (i32.const 1)))))
    (local.get $hash))

;; call: lengths 50
;; expect: wasm lengths stretch does one step of the counters
  (func $lengths (export "lengths") (param $n i32) (result i32) (local $at i32) (local $total i32)
    (loop $lists
      (local.set $at (i32.and (local.get $n) (i32.const 12)))
      (loop $on
        (local.set $total (i32.add (local.get $total) (i32.const 1)))
        (br_if $on (local.tee $at (i32.load (local.get $at)))))
      (br_if $lists (local.tee $n (i32.sub (local.get $n) (i32.const 1)))))
    (local.get $total))

;; call: cross_out 20 1000
;; call: cross_out 3 70000
;;   traps: MemoryOutOfBounds
;; expect: wasm cross_out repeat does with every test
  (func $cross_out (export "cross_out") (param $step i32) (param $end i32) (local $at i32)
    (loop $steps
      (local.set $at (i32.add (local.get $step) (i32.const 100)))
      (loop $next
        (i32.store8 (local.get $at) (i32.const 1))
        (br_if $next
          (i32.lt_u (local.tee $at (i32.add (local.get $at) (local.get $step))) (local.get $end))))
      (br_if $steps (local.tee $step (i32.sub (local.get $step) (i32.const 1))))))

;; call: third 0
;; expect: default third unroll does unrolled it completely
;; expect: wasm third unroll does unrolled it completely
  (func $third (export "third") (param $at i32) (result i32) (local $i i32)
    (loop $next
      (local.set $at (i32.load (local.get $at)))
      (br_if $next (i32.lt_u (local.tee $i (i32.add (local.get $i) (i32.const 1))) (i32.const 3))))
    (local.get $at))

;; call: fortieth 0
;; expect: default fortieth unroll never completely
  (func $fortieth (export "fortieth") (param $at i32) (result i32) (local $i i32)
    (loop $next
      (local.set $at (i32.load (local.get $at)))
      (br_if $next (i32.lt_u (local.tee $i (i32.add (local.get $i) (i32.const 1))) (i32.const 40))))
    (local.get $at)))
