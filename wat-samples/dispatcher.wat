;; Go compiles every jump into "set pc, go round the loop, br_table". A call passes 0 for pc, and
;; resuming a goroutine passes the place to go on from, which can be in the middle of a loop.
;;
;; call: triangle 0 9
;; call: triangle 0 0
;; call: triangle 1 9
;; call: triangle 2 9
;; call: triangle 3 9
;; call: triangle 4 9
;; call: triangle 5 9
;; call: triangle 6 9
;; call: triangle 7 9
;;   traps: UnreachableCodeReached
;; call: straight 0
;; call: straight 1
;; call: straight 2
;;   traps: UnreachableCodeReached
;; call: tangled 0 20
;; call: tangled 0 21
;; call: computed 0 20
;; expect: default triangle thread does straight to their cases
;; expect: sandbox triangle thread does straight to their cases
;; expect: wasm triangle thread does straight to their cases
;; expect: default straight thread does first case
;; expect: default tangled thread refuses two entries
;; expect: default computed thread refuses not known
(module
  (memory (export "memory") 1)

  ;; for i := 0; i < n; i++ { for j := 0; j <= i; j++ { total += j; cells[j] = total } }
  (func $triangle (export "triangle") (param $pc i32) (param $n i32) (result i32)
    (local $i i32) (local $j i32) (local $total i32)
    (loop $dispatch
      (block $bad (block $6 (block $5 (block $4 (block $3 (block $2 (block $1 (block $0
        (br_table $0 $1 $2 $3 $4 $5 $6 $bad (local.get $pc)))
        (local.set $total (i32.const 100))
        (local.set $pc (i32.const 5))
        (br $dispatch))
        ;; 1
        (local.set $j (i32.const 0)))
        ;; 2
        (local.set $total (i32.add (local.get $total) (local.get $j))))
        ;; 3
        (i32.store (i32.shl (local.get $j) (i32.const 2)) (local.get $total))
        (local.set $j (i32.add (local.get $j) (i32.const 1)))
        (if (i32.le_u (local.get $j) (local.get $i))
          (then (local.set $pc (i32.const 2)) (br $dispatch))))
        ;; 4
        (local.set $i (i32.add (local.get $i) (i32.const 1))))
        ;; 5
        (if (i32.lt_u (local.get $i) (local.get $n))
          (then (local.set $pc (i32.const 1)) (br $dispatch))))
        ;; 6
        (return (i32.add (local.get $total) (local.get $pc)))))
    (unreachable))

  ;; With no jumps, only the switch for resuming is left.
  (func $straight (export "straight") (param $pc i32) (result i32)
    (block $bad (block $1 (block $0
      (br_table $0 $1 $bad (local.get $pc)))
      (i32.store (i32.const 64) (i32.const 7)))
      (return (i32.load (i32.const 64))))
    (unreachable))

  ;; A goto into the middle of a loop.
  (func $tangled (export "tangled") (param $pc i32) (param $n i32) (result i32)
    (loop $dispatch
      (block $2 (block $1 (block $0
        (br_table $0 $1 $2 (local.get $pc)))
        (local.set $pc (i32.const 2))
        (br_if $dispatch (i32.and (local.get $n) (i32.const 1))))
        (local.set $n (i32.sub (local.get $n) (i32.const 3))))
      (local.set $pc (i32.const 1))
      (br_if $dispatch (i32.gt_s (local.get $n) (i32.const 0))))
    (local.get $n))

  ;; An interpreter: the next case comes from the data.
  (func $computed (export "computed") (param $pc i32) (param $n i32) (result i32)
    (loop $dispatch
      (block $1 (block $0
        (br_table $0 $1 (local.get $pc)))
        (local.set $n (i32.sub (local.get $n) (i32.const 2))))
      (local.set $n (i32.sub (local.get $n) (i32.const 1)))
      (local.set $pc (i32.and (local.get $n) (i32.const 2)))
      (br_if $dispatch (i32.gt_s (local.get $n) (i32.const 0))))
    (local.get $n))

  (func (export "_start") (result i32)
    (call $triangle (i32.const 0) (i32.const 4000))))
