;; A 32-bit counter that is widened keeps its step only until it wraps, as a signed or an unsigned number.
;; call: store 0 2147483600 200
;; call: store 4096 -100 200
;; call: load 2147483648 2147483600 200
;;   traps: MemoryOutOfBounds
;; expect: sandbox store vectorize does iterations at once
(module
  (memory (export "memory") i64 1)
  (func $store (export "store") (param $p i64) (param $i i32) (param $n i32)
    (loop $next
      (i64.store (local.get $p) (i64.add (i64.extend_i32_s (local.get $i)) (i64.extend_i32_u (local.get $i))))
      (local.set $p (i64.add (local.get $p) (i64.const 8)))
      (local.set $i (i32.add (local.get $i) (i32.const 1)))
      (br_if $next (local.tee $n (i32.sub (local.get $n) (i32.const 1))))))
  (func (export "load") (param $bias i64) (param $i i32) (param $n i32) (result i32)
    (local $hash i32)
    (local.set $bias (i64.sub (i64.const 1000) (local.get $bias)))
    (loop $next
      (local.set $hash
        (i32.add (i32.rotl (local.get $hash) (i32.const 5))
          (i32.load8_u (i64.add (local.get $bias) (i64.extend_i32_s (local.get $i))))))
      (local.set $i (i32.add (local.get $i) (i32.const 1)))
      (br_if $next (local.tee $n (i32.sub (local.get $n) (i32.const 1)))))
    (local.get $hash)))
