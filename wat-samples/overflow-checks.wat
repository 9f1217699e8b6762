;; A guest's own checks for overflow, and a test between two indices, leave the fast copy.
(module
  (memory (export "memory") 1)

;; call: shifted 5 -2 300
;; call: shifted 2147483500 2 300
;;   traps: UnreachableCodeReached
;; call: shifted -2147483647 -2 300
;;   traps: UnreachableCodeReached
;; expect: sandbox shifted vectorize does 2 exits counted
;; expect: sandbox shifted vectorize never checks left
  (func $shifted (export "shifted") (param $i i32) (param $shift i32) (param $n i32) (local $sum i32)
    (loop $next
      (local.set $sum (i32.add (local.get $i) (local.get $shift)))
      (if (i32.ne (i32.lt_s (local.get $shift) (i32.const 0))
                  (i32.lt_s (local.get $sum) (local.get $i)))
        (then unreachable))
      (i32.store (i32.shl (local.get $n) (i32.const 2)) (local.get $sum))
      (local.set $i (i32.add (local.get $i) (i32.const 1)))
      (br_if $next (local.tee $n (i32.sub (local.get $n) (i32.const 1))))))

;; call: reverse 0 999
;; call: reverse 3 70000
;;   traps: MemoryOutOfBounds
;; expect: sandbox reverse vectorize does 1 exits counted
  (func $reverse (export "reverse") (param $low i32) (param $high i32) (local $byte i32)
    (loop $next
      (local.set $byte (i32.load8_u (local.get $low)))
      (i32.store8 (local.get $low) (i32.load8_u (local.get $high)))
      (i32.store8 (local.get $high) (local.get $byte))
      (br_if $next (i32.lt_u (local.tee $low (i32.add (local.get $low) (i32.const 1)))
                             (local.tee $high (i32.sub (local.get $high) (i32.const 1)))))))

  ;; This sum depends on what is loaded, so its check stays.
;; call: total 0 300
;; expect: sandbox total version does 1 of its own checks left
  (func $total (export "total") (param $at i32) (param $n i32) (result i32)
    (local $sum i32) (local $before i32)
    (loop $next
      (local.set $sum
        (i32.add (local.tee $before (local.get $sum)) (i32.load16_u (local.get $at))))
      (if (i32.lt_u (local.get $sum) (local.get $before)) (then unreachable))
      (local.set $at (i32.add (local.get $at) (i32.const 2)))
      (br_if $next (local.tee $n (i32.sub (local.get $n) (i32.const 1)))))
    (local.get $sum)))
