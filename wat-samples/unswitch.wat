;; A test that gives the same answer in every iteration is made once, before the loop.
(module
  (import "host" "note" (func $note (param i32) (result i32)))
  (memory (export "memory") 1)

;; call: scale 0 300 0
;; call: scale 0 300 5
;; call: scale 65000 300 5
;;   traps: MemoryOutOfBounds
;; expect: default scale unswitch does invariant test
;; expect: wasm scale unswitch does invariant test
  (func $scale (export "scale") (param $at i32) (param $n i32) (param $factor i32)
    (loop $next
      (if (local.get $factor)
        (then (i32.store (local.get $at) (i32.mul (i32.load (local.get $at)) (local.get $factor))))
        (else (i32.store (local.get $at) (local.get $n))))
      (local.set $at (i32.add (local.get $at) (i32.const 4)))
      (br_if $next (local.tee $n (i32.sub (local.get $n) (i32.const 1))))))

  ;; The option is in memory, and the loop's stores reach it.
;; call: until_set 100 300
;; expect: default until_set unswitch never invariant test
  (func $until_set (export "until_set") (param $at i32) (param $n i32)
    (loop $next
      (if (i32.load8_u (i32.const 200))
        (then (i32.store8 (local.get $at) (i32.const 0)))
        (else (i32.store8 (local.get $at) (local.get $n))))
      (local.set $at (i32.add (local.get $at) (i32.const 1)))
      (br_if $next (local.tee $n (i32.sub (local.get $n) (i32.const 1))))))

;; call: log 3 1
;; expect: default log unswitch refuses makes a call
  (func $log (export "log") (param $n i32) (param $twice i32)
    (loop $next
      (drop (call $note (local.get $n)))
      (if (local.get $twice) (then (drop (call $note (i32.const 0)))))
      (br_if $next (local.tee $n (i32.sub (local.get $n) (i32.const 1)))))))
