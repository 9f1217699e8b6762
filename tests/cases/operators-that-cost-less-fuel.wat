;; What `--for fuel` spells differently, at the edges of each spelling.
;; call: lookup 255
;; call: lookup -1
;; call: below -4
;;   traps: MemoryOutOfBounds
;; call: below 8
;; call: copy 4 0
;; call: copy 0 4
;; call: copy 65509 0
;;   traps: MemoryOutOfBounds
;; call: copy 0 65509
;;   traps: MemoryOutOfBounds
;; call: copy 65508 0
;; call: fill 65517
;;   traps: MemoryOutOfBounds
;; call: fill 65516
;; call: classify -2147483645
;; call: classify -1
;; call: classify 0
;; call: classify 3
;; call: classify 4
;; call: classify 5
;; call: classify 9
;; call: classify 10
;; call: choose 1 0
;;   traps: IntegerDivisionByZero
;; call: choose -1 7
;; call: choose 2 7
;; call: walk 0 0
;; call: walk 0 1
;; call: late 0 9
;; call: late 3 9
;; options: --for fuel
;; expect: wasm lookup offsets does into an offset
;; expect: wasm below offsets never into an offset
;; expect: wasm copy bulk does spelled out
;; expect: wasm fill bulk does spelled out
;; expect: wasm walk params does from another
;; expect: wasm late place does where it is used
(module
  (import "host" "observe" (func $observe (param i32) (result i32)))
  (memory (export "memory") 1)
  (data (i32.const 0) "abcdefghijklmnopqrstuvwxyz0123456789")
  (func $lookup (export "lookup") (param i32) (result i32)
    (i32.load (i32.add (i32.shl (i32.and (local.get 0) (i32.const 255)) (i32.const 2)) (i32.const 8))))
  (func $below (export "below") (param i32) (result i32)
    (i32.add (i32.load8_u (i32.add (local.get 0) (i32.const 8))) (i32.load8_u (local.get 0))))
  (func $copy (export "copy") (param i32 i32) (memory.copy (local.get 0) (local.get 1) (i32.const 28)))
  (func $fill (export "fill") (param i32) (memory.fill (local.get 0) (i32.const 0x1a5) (i32.const 20)))
  (func (export "classify") (param $x i32) (result i32)
    (if (i32.eq (local.get $x) (i32.const 3)) (then (return (call $observe (i32.const 1)))))
    (if (i32.lt_u (i32.sub (local.get $x) (i32.const 5)) (i32.const 5))
      (then (return (call $observe (i32.const 2)))))
    (if (i32.and (local.get $x) (i32.const 1)) (then (drop (call $observe (i32.const 3)))))
    (if (i32.lt_s (local.get $x) (i32.const 0)) (then (drop (call $observe (i32.const 4)))))
    (if (i32.lt_s (local.get $x) (i32.const 2)) (then (drop (call $observe (i32.const 5)))))
    (i32.const 0))
  ;; The division traps although its arm is not taken.
  (func (export "choose") (param $x i32) (param $y i32) (result i32) (local $square i32)
    (select
      (i32.add (local.tee $square (i32.mul (local.get $x) (local.get $x)))
               (select (local.get $square) (i32.const 5) (i32.and (local.get $y) (i32.const 1))))
      (i32.xor (i32.div_u (local.get $x) (local.get $y)) (i32.const 9))
      (i32.gt_s (local.get $x) (i32.const -1))))
  (func $walk (export "walk") (param $at i32) (param $skips i32) (result i32) (local $next i32)
    (local.set $next (i32.add (local.get $at) (i32.const 4)))
    (loop
      (drop (call $observe (local.get $at)))
      (local.set $at (local.get $next))
      (if (local.get $skips) (then
        (local.set $at (i32.add (call $observe (local.get $at)) (i32.const 3)))
        (local.set $next (i32.add (local.get $at) (i32.const 4)))
        (br_if 1 (i32.lt_u (local.get $at) (i32.const 30)))))
      (local.set $next (i32.add (local.get $at) (i32.const 4)))
      (br_if 0 (i32.lt_u (local.get $at) (i32.const 30))))
    (local.get $next))
  (func $late (export "late") (param $x i32) (param $y i32) (result i32) (local $rare i32)
    (local.set $rare (i32.rotl (i32.mul (local.get $y) (local.get $y)) (local.get $x)))
    (if (call $observe (i32.sub (local.get $x) (i32.const 1))) (then (return (i32.const 1))))
    (local.get $rare)))
