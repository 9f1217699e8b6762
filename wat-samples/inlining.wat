;; Small functions are inlined, bottom-up, with their fuel charges and checks. A trap in one is
;; reported at the call.
;;
;; call: sum 0 40
;; call: sum 65500 40
;;   traps: MemoryOutOfBounds
;; call: sum 1024 4
;;   traps: UnreachableCodeReached
;; call: refused 5
;; call: descend 6
;; expect: default sum inline does inlined function 2
;; expect: sandbox sum inline does inlined function 2
;; expect: wasm sum inline does inlined function 2
;; expect: default refused inline refuses has a loop
;; expect: default refused inline refuses is recursive
;; expect: default refused inline refuses a frame of its own
;; expect: default refused inline does inlined function 6
;; expect: default descend inline refuses may recurse
;; expect: default descend inline does inlined function 0
(module
  (memory (export "memory") 1)
  (data (i32.const 0) "Each word of this text is one element of the array that gets added up.")
  (data (i32.const 1028) "\ff\ff\ff\ff")

  (func $address (param $base i32) (param $i i32) (result i32)
    (i32.add (local.get $base) (i32.shl (local.get $i) (i32.const 2))))

  (func $element (param $base i32) (param $i i32) (result i32)
    (i32.load (call $address (local.get $base) (local.get $i))))

  ;; Two results, two ways to return, and a trap.
  (func $split (param $base i32) (param $i i32) (result i32 i32)
    (local $word i32)
    (local.set $word (call $element (local.get $base) (local.get $i)))
    (if (i32.eqz (local.get $word)) (then (return (i32.const 1) (i32.const 2))))
    (if (i32.eq (local.get $word) (i32.const -1)) (then (unreachable)))
    (i32.shr_u (local.get $word) (i32.const 16))
    (i32.and (local.get $word) (i32.const 0xffff)))

  (func $count_down (param $n i32) (result i32)
    (loop $again (br_if $again (local.tee $n (i32.sub (local.get $n) (i32.const 1)))))
    (local.get $n))

  (func $factorial (param $n i32) (result i32)
    (if (i32.eqz (local.get $n)) (then (return (i32.const 1))))
    (i32.mul (local.get $n) (call $factorial (i32.sub (local.get $n) (i32.const 1)))))

  (func $forward (param $n i32) (result i32)
    (return_call $factorial (local.get $n)))

  ;; It keeps two values across a call, which takes room in the frame.
  (func $keeps (param $a i32) (param $b i32) (result i32)
    (i32.add (i32.mul (call $count_down (local.get $a)) (local.get $a)) (local.get $b)))

  (func $sum (export "sum") (param $base i32) (param $n i32) (result i32)
    (local $i i32) (local $total i32)
    (loop $next
      (local.set $total
        (i32.add (i32.sub (call $split (local.get $base) (local.get $i))) (local.get $total)))
      (br_if $next (i32.lt_u (local.tee $i (i32.add (local.get $i) (i32.const 1))) (local.get $n))))
    (local.get $total))

  (func $refused (export "refused") (param $n i32) (result i32)
    (i32.add
      (i32.add (call $count_down (local.get $n)) (call $factorial (local.get $n)))
      (i32.add (call $forward (local.get $n)) (call $keeps (local.get $n) (i32.const 3)))))

  (func $descend (export "descend") (param $n i32) (result i32)
    (if (i32.eqz (local.get $n)) (then (return (i32.const 0))))
    (i32.store (call $address (i32.const 2048) (local.get $n))
      (call $keeps (local.get $n) (i32.const 3)))
    (i32.add (call $descend (i32.sub (local.get $n) (i32.const 1))) (i32.const 1)))

  (func (export "_start") (result i32)
    (local $round i32) (local $total i32)
    (loop $again
      (local.set $total (i32.add (local.get $total) (call $sum (i32.const 2048) (i32.const 10000))))
      (br_if $again
        (i32.lt_u (local.tee $round (i32.add (local.get $round) (i32.const 1))) (i32.const 500))))
    (local.get $total)))
