;; A callee is specialized on its constant arguments, and inlined if what is left is small. Those that
;; the user names may be large or recursive:
;;
;;     hoist bench --specialize power specialization.wat
;;
;; call: known 5 6
;; call: unknown 2 5 6
;; call: sum_of_squares 9
;; call: fifth_power 3
;; call: huge_power 3
;; call: ping_pong 3
;; call: descend 2
;; call: tree 0
;; call: tree 1
;; expect: default known inline does inlined function 0, specialized
;; expect: wasm known inline does inlined function 0, specialized
;; expect: default unknown inline refuses too large
;; expect: sandbox sum_of_squares inline does inlined function 2, specialized
;; expect: default fifth_power inline refuses is recursive
;; options: --specialize power --specialize p*ng --specialize fibonacci
;; expect: default fifth_power inline does inlined function 3, specialized
;; expect: wasm huge_power inline does inlined function 3, specialized
;; expect: default ping_pong inline does inlined function 4, specialized
;; expect: default descend inline refuses may recurse
;; expect: default tree inline does inlined function 6, specialized
(module
  (type $unary (func (param i32) (result i32)))
  (table funcref (elem $square))
  (global $calls (export "calls") (mut i32) (i32.const 0))

  (func $operate (param $op i32) (param $a i32) (param $b i32) (result i32)
    (if (i32.eq (local.get $op) (i32.const 0))
      (then (return (i32.add (i32.rotl (local.get $a) (i32.const 1)) (local.get $b)))))
    (if (i32.eq (local.get $op) (i32.const 1))
      (then (return (i32.sub (i32.rotl (local.get $a) (i32.const 2)) (local.get $b)))))
    (if (i32.eq (local.get $op) (i32.const 2))
      (then (return (i32.mul (i32.rotl (local.get $a) (i32.const 3)) (local.get $b)))))
    (if (i32.eq (local.get $op) (i32.const 3))
      (then (return (i32.and (i32.rotl (local.get $a) (i32.const 4)) (local.get $b)))))
    (if (i32.eq (local.get $op) (i32.const 4))
      (then (return (i32.or (i32.rotl (local.get $a) (i32.const 5)) (local.get $b)))))
    (if (i32.eq (local.get $op) (i32.const 5))
      (then (return (i32.xor (i32.rotl (local.get $a) (i32.const 6)) (local.get $b)))))
    (if (i32.eq (local.get $op) (i32.const 6))
      (then (return (i32.shl (i32.rotl (local.get $a) (i32.const 7)) (local.get $b)))))
    (if (i32.eq (local.get $op) (i32.const 7))
      (then (return (i32.shr_u (i32.rotl (local.get $a) (i32.const 8)) (local.get $b)))))
    (local.get $a))

  (func $square (type $unary) (i32.mul (local.get 0) (local.get 0)))

  ;; It has a loop, but a constant gives its call a target.
  (func $sum (param $term i32) (param $n i32) (result i32)
    (local $total i32)
    (loop $next
      (local.set $total
        (i32.add (local.get $total) (call_indirect (type $unary) (local.get $n) (local.get $term))))
      (br_if $next (local.tee $n (i32.sub (local.get $n) (i32.const 1)))))
    (local.get $total))

  (func $power (param $x i32) (param $n i32) (result i32)
    (if (i32.eqz (local.get $n)) (then (return (i32.const 1))))
    (i32.mul (local.get $x) (call $power (local.get $x) (i32.sub (local.get $n) (i32.const 1)))))

  ;; Their constant grows for ever, so only the budget ends the unfolding.
  (func $ping (param $steps i32) (param $n i32) (result i32)
    (if (i32.eqz (local.get $n)) (then (return (local.get $steps))))
    (call $pong (i32.add (local.get $steps) (i32.const 1)) (local.get $n)))
  (func $pong (param $steps i32) (param $n i32) (result i32)
    (call $ping (i32.add (local.get $steps) (i32.const 2)) (i32.sub (local.get $n) (i32.const 1))))
  (func $fibonacci (param $n i32) (param $stop i32) (result i32)
    (if (i32.lt_u (local.get $n) (i32.const 2)) (then (return (local.get $n))))
    (if (local.get $stop) (then (return (i32.const -1))))
    (global.set $calls (i32.add (global.get $calls) (local.get $n)))
    (i32.add (call $fibonacci (i32.sub (local.get $n) (i32.const 1)) (local.get $stop))
      (call $fibonacci (i32.sub (local.get $n) (i32.const 2)) (local.get $stop))))

  (func $known (export "known") (param $a i32) (param $b i32) (result i32)
    (call $operate (i32.const 2) (local.get $a) (local.get $b)))
  (func $unknown (export "unknown") (param $op i32) (param $a i32) (param $b i32) (result i32)
    (call $operate (local.get $op) (local.get $a) (local.get $b)))
  (func $sum_of_squares (export "sum_of_squares") (param $n i32) (result i32)
    (call $sum (i32.const 0) (local.get $n)))
  (func $fifth_power (export "fifth_power") (param $x i32) (result i32)
    (call $power (local.get $x) (i32.const 5)))
  (func $huge_power (export "huge_power") (param $x i32) (result i32)
    (call $power (local.get $x) (i32.const 150)))
  (func $ping_pong (export "ping_pong") (param $n i32) (result i32)
    (call $ping (i32.const 0) (local.get $n)))
  (func $tree (export "tree") (param $stop i32) (result i32)
    (call $fibonacci (i32.const 6) (local.get $stop)))

  ;; A long copy would be on the stack at every level.
  (func $descend (export "descend") (param $n i32) (result i32)
    (if (i32.eqz (local.get $n))
      (then (return (call $fibonacci (i32.const 12) (local.get $n)))))
    (i32.add (call $descend (i32.sub (local.get $n) (i32.const 1))) (local.get $n)))

  (func (export "_start") (result i32)
    (local $i i32) (local $total i32)
    (loop $again
      (local.set $total (call $known (local.get $total) (call $power (local.get $i) (i32.const 5))))
      (br_if $again
        (i32.lt_u (local.tee $i (i32.add (local.get $i) (i32.const 1))) (i32.const 5000000))))
    (local.get $total)))
