;; Calls and branches under a profile: hot calls are inlined, usual targets and cases are tested
;; first, and what hardly ever runs goes out of line.
;;
;;     hoist profile -o calls.profile --invoke train wat-samples/profile-calls.wat
;;     hoist explain --profile calls.profile wat-samples/profile-calls.wat
;;
;; call: train
;; call: hot 77
;; call: never 77
;; call: apply 2 9
;; call: apply 5 9
;; call: apply 6 9
;;   traps: IndirectCallToNull
;; call: apply 7 9
;;   traps: TableOutOfBounds
;; call: spread 4 9
;; call: classify 0
;; call: classify 2
;; call: classify 3
;; call: classify 4
;; call: classify 5
;; call: classify 7
;; call: classify -1
;; call: even 6
;; call: clamp 199
;; call: clamp 200
;; expect: default hot inline refuses is too large for this call
;; expect: default never inline does inlined function 0
;; expect: default classify cases never anything
;; options: --trained
;; expect: default hot inline does inlined function 6 at a hot call
;; expect: wasm hot inline does inlined function 6 at a hot call
;; expect: default never inline refuses is hardly ever called from here
;; expect: default apply bind does put 1 calls behind tests of the index, for the targets that the profile has seen
;; expect: default apply inline does inlined function 2 at a hot call
;; expect: default classify cases does tested for a hot case first
;; expect: wasm classify cases does tested for a hot case first
;; expect: default even cases never anything
;; expect: default clamp layout does moved unlikely blocks out of line
;; expect: default clamp trace does ordered by weight
;; expect: default never trace never anything
;; options: --trained --targets cha
;; expect: default spread bind does put 6 calls
(module
  (type $unary (func (param i32) (result i32)))
  (table 7 funcref)
  (elem (i32.const 0) func $same $double $square $negate $halve $invert)
  (global $clamped (mut i32) (i32.const 0))

  (func $same (type $unary) (local.get 0))
  (func $double (type $unary) (i32.add (local.get 0) (local.get 0)))
  (func $square (type $unary) (i32.mul (local.get 0) (local.get 0)))
  (func $negate (type $unary) (i32.sub (i32.const 0) (local.get 0)))
  (func $halve (type $unary) (i32.shr_s (local.get 0) (i32.const 1)))
  (func $invert (type $unary) (i32.xor (local.get 0) (i32.const -1)))

  ;; Too large for a call outside a loop, unless that is hot.
  (func $mix (param $x i32) (result i32)
    (local.set $x (i32.mul (i32.xor (local.get $x) (i32.shr_u (local.get $x) (i32.const 16))) (i32.const 73)))
    (local.set $x (i32.mul (i32.xor (local.get $x) (i32.shr_u (local.get $x) (i32.const 15))) (i32.const 79)))
    (local.set $x (i32.mul (i32.xor (local.get $x) (i32.shr_u (local.get $x) (i32.const 14))) (i32.const 83)))
    (local.set $x (i32.mul (i32.xor (local.get $x) (i32.shr_u (local.get $x) (i32.const 13))) (i32.const 89)))
    (local.set $x (i32.mul (i32.xor (local.get $x) (i32.shr_u (local.get $x) (i32.const 12))) (i32.const 97)))
    (local.set $x (i32.mul (i32.xor (local.get $x) (i32.shr_u (local.get $x) (i32.const 11))) (i32.const 71)))
    (local.set $x (i32.mul (i32.xor (local.get $x) (i32.shr_u (local.get $x) (i32.const 10))) (i32.const 67)))
    (local.set $x (i32.mul (i32.xor (local.get $x) (i32.shr_u (local.get $x) (i32.const 9))) (i32.const 61)))
    (i32.mul (i32.xor (local.get $x) (i32.shr_u (local.get $x) (i32.const 8))) (i32.const 59)))
  (func $hot (export "hot") (type $unary) (call $mix (local.get 0)))
  (func $never (export "never") (type $unary) (call $same (local.get 0)))

  ;; Training calls one slot here, and all six in `spread`.
  (func $apply (export "apply") (param $slot i32) (param $x i32) (result i32)
    (call_indirect (type $unary) (local.get $x) (local.get $slot)))
  (func $spread (export "spread") (param $slot i32) (param $x i32) (result i32)
    (call_indirect (type $unary) (local.get $x) (local.get $slot)))

  ;; Cases 3 and 4 take all of the training here. No case stands out in `even`.
  (func $classify (export "classify") (type $unary)
    (block $a (block $b (block $c (block $d
      (br_table $a $b $c $d $d $a $b $c $a $b $c (local.get 0)))
      (return (i32.const 40))) (return (i32.const 30))) (return (i32.const 20)))
    (i32.const 10))
  (func $even (export "even") (type $unary)
    (block $a (block $b (block $c (block $d
      (br_table $a $b $c $d $a $b $c $d (local.get 0)))
      (return (i32.const 40))) (return (i32.const 30))) (return (i32.const 20)))
    (i32.const 10))

  ;; The arm runs once in training.
  (func $clamp (export "clamp") (type $unary)
    (if (i32.ge_u (local.get 0) (i32.const 200))
      (then
        (global.set $clamped (i32.add (global.get $clamped) (i32.const 1)))
        (local.set 0 (i32.const 199))))
    (i32.mul (local.get 0) (i32.const 3)))

  (func $train (export "train") (local $i i32)
    (loop $again
      (local.set $i (i32.add (local.get $i) (i32.const 1)))
      (drop (call $hot (local.get $i)))
      (drop (call $apply (i32.const 2) (local.get $i)))
      (drop (call $spread (i32.rem_u (local.get $i) (i32.const 6)) (local.get $i)))
      (drop (call $classify (i32.add (i32.const 3) (i32.and (local.get $i) (i32.const 1)))))
      (drop (call $even (i32.and (local.get $i) (i32.const 7))))
      (drop (call $clamp (local.get $i)))
      (br_if $again (i32.lt_u (local.get $i) (i32.const 200))))))
