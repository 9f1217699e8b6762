;; A total in memory or in a global stays in a register while the loop runs.
(module
  (memory (export "memory") 1)
  (global $hash (export "hash") (mut i32) (i32.const 1))

;; call: digest 0 4000
;; call: digest 65000 4000
;;   traps: MemoryOutOfBounds
;; expect: sandbox digest version does 1 cells or globals kept in values
  (func $digest (export "digest") (param $at i32) (param $n i32)
    (loop $next
      (global.set $hash
        (i32.add (i32.mul (global.get $hash) (i32.const 33)) (i32.load8_u (local.get $at))))
      (local.set $at (i32.add (local.get $at) (i32.const 1)))
      (br_if $next (local.tee $n (i32.sub (local.get $n) (i32.const 1))))))

  ;; Each byte that is stored could be part of the word that is loaded.
;; call: halves 100 200 50
;; expect: sandbox halves version never kept in values
  (func $halves (export "halves") (param $cell i32) (param $at i32) (param $n i32)
    (loop $next
      (i32.store8 offset=1 (local.get $cell)
        (i32.add (i32.load (local.get $cell)) (i32.load8_u (local.get $at))))
      (local.set $at (i32.add (local.get $at) (i32.const 1)))
      (br_if $next (local.tee $n (i32.sub (local.get $n) (i32.const 1)))))))
