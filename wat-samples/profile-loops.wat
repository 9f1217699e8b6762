;; Loops under a profile. One whose invariant is nearly always the same gets a copy with a constant,
;; and one that hardly ever runs is left small.
;;
;;     hoist profile -o loops.profile --invoke train wat-samples/profile-loops.wat
;;     hoist explain --profile loops.profile wat-samples/profile-loops.wat
;;
;; call: train
;; call: digits 1024 40 10
;; call: digits 1024 40 7
;; call: digits 1024 40 0
;;   traps: IntegerDivisionByZero
;; call: column 0 100 4
;; call: column 0 100 24
;; call: column 65000 200 4
;;   traps: MemoryOutOfBounds
;; call: varied 1024 40 3
;; call: offset 0 50 9
;; call: unused 0 50
;; expect: default digits assume never anything
;; expect: sandbox unused vectorize does strided
;; options: --trained
;; expect: default digits assume does made constants of 1 values
;; expect: wasm digits assume does made constants of 1 values
;; expect: sandbox column assume does made constants of 1 values
;; expect: default varied assume never anything
;; expect: default offset assume refuses would save nothing
;; expect: sandbox unused heat does never ran
;; expect: sandbox unused vectorize never anything
;; expect: sandbox unused version never anything
(module
  (memory 1)
  (data (i32.const 1024) "Some bytes, so that the sums of digits are not all zero. And some more of them.")

  ;; The base is 10 in training, so the copy multiplies where the loop divides.
  (func $digits (export "digits") (param $p i32) (param $n i32) (param $base i32) (result i32)
    (local $sum i32)
    (loop $next
      (local.set $sum (i32.add (local.get $sum)
        (i32.rem_u (i32.load8_u (local.get $p)) (local.get $base))))
      (local.set $p (i32.add (local.get $p) (i32.const 1)))
      (br_if $next (local.tee $n (i32.sub (local.get $n) (i32.const 1)))))
    (local.get $sum))

  ;; The stride is 4 in training, so the copy reads neighbours.
  (func $column (export "column") (param $p i32) (param $n i32) (param $stride i32) (result i32)
    (local $sum i32)
    (loop $next
      (local.set $sum (i32.add (local.get $sum) (i32.load (local.get $p))))
      (local.set $p (i32.add (local.get $p) (local.get $stride)))
      (br_if $next (local.tee $n (i32.sub (local.get $n) (i32.const 1)))))
    (local.get $sum))

  ;; As `digits`, but trained with many bases.
  (func $varied (export "varied") (param $p i32) (param $n i32) (param $base i32) (result i32)
    (local $sum i32)
    (loop $next
      (local.set $sum (i32.add (local.get $sum)
        (i32.rem_u (i32.load8_u (local.get $p)) (local.get $base))))
      (local.set $p (i32.add (local.get $p) (i32.const 1)))
      (br_if $next (local.tee $n (i32.sub (local.get $n) (i32.const 1)))))
    (local.get $sum))

  ;; The key is always the same, but a register holds it as well as a constant would.
  (func $offset (export "offset") (param $p i32) (param $n i32) (param $key i32)
    (loop $next
      (i32.store (local.get $p) (i32.xor (i32.load (local.get $p)) (local.get $key)))
      (local.set $p (i32.add (local.get $p) (i32.const 4)))
      (br_if $next (local.tee $n (i32.sub (local.get $n) (i32.const 1))))))

  ;; Training never comes here.
  (func $unused (export "unused") (param $p i32) (param $n i32)
    (loop $next
      (i32.store (local.get $p) (i32.add (i32.load (local.get $p)) (i32.const 1)))
      (local.set $p (i32.add (local.get $p) (i32.const 4)))
      (br_if $next (local.tee $n (i32.sub (local.get $n) (i32.const 1))))))

  (func $train (export "train") (local $round i32)
    (loop $again
      (local.set $round (i32.add (local.get $round) (i32.const 1)))
      (drop (call $digits (i32.const 1024) (i32.const 64) (i32.const 10)))
      (drop (call $column (i32.const 0) (i32.const 64) (i32.const 4)))
      (drop (call $varied (i32.const 1024) (i32.const 64) (local.get $round)))
      (call $offset (i32.const 0) (i32.const 64) (i32.const 12345))
      (br_if $again (i32.lt_u (local.get $round) (i32.const 6))))))
