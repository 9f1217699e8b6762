;; A loop multiplies by the reciprocal of a divisor that it does not change.
(module
  (memory (export "memory") 1)
  (data (i32.const 0) "\07\00\00\00\00\00\00\80\f9\ff\ff\ff\ff\ff\ff\7f")

;; call: quantize 4 -3
;; call: quantize 4 0
;;   traps: IntegerDivisionByZero
;; call: quantize 4 -1
;;   traps: IntegerOverflow
;; call: quantize 1 -1
;; call: quantize 4 -2147483648
;; expect: default quantize reciprocal does multiplied
;; expect: default quantize unswitch does invariant test
  (func $quantize (export "quantize") (param $n i32) (param $step i32) (local $at i32)
    (loop $next
      (i32.store offset=100 (local.get $at) (i32.div_s (i32.load (local.get $at)) (local.get $step)))
      (local.set $at (i32.add (local.get $at) (i32.const 4)))
      (br_if $next (local.tee $n (i32.sub (local.get $n) (i32.const 1))))))

;; call: power 48271 1000 2147483647
;; call: power -5 1000 -1
;; expect: sandbox power reciprocal does multiplied
  (func $power (export "power") (param $base i64) (param $n i32) (param $modulus i64) (result i64)
    (local $power i64)
    (local.set $power (i64.const 1))
    (loop $next
      (local.set $power
        (i64.rem_u (i64.mul (local.get $power) (local.get $base)) (local.get $modulus)))
      (br_if $next (local.tee $n (i32.sub (local.get $n) (i32.const 1)))))
    (local.get $power))

;; call: euclid 1071 462
;; expect: default euclid reciprocal never multiplied
  (func $euclid (export "euclid") (param $a i32) (param $b i32) (result i32)
    (loop $next
      (i32.rem_u (local.get $a) (local.tee $a (local.get $b)))
      (br_if $next (local.tee $b)))
    (local.get $a))

;; call: seldom 1000 0
;; expect: default seldom reciprocal refuses not every iteration
  (func $seldom (export "seldom") (param $n i32) (param $d i32) (result i32) (local $sum i32)
    (loop $next
      (if (i32.eq (local.get $n) (i32.const 5000))
        (then (local.set $sum (i32.div_u (local.get $n) (local.get $d)))))
      (br_if $next (local.tee $n (i32.sub (local.get $n) (i32.const 1)))))
    (local.get $sum)))
