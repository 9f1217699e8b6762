;; Small terms of a 64-bit sum are gathered in lanes of 32 bits, so a strip has to end before those wrap.
;; call: fill 255
;; call: total 0 40000
;; call: total 2 65535
;; call: total 4 65535
;;   traps: MemoryOutOfBounds
;; expect: default total vectorize does iterations at once
(module
  (memory (export "memory") 2)
  (func (export "fill") (param $byte i32)
    (memory.fill (i32.const 0) (local.get $byte) (i32.const 131072)))
  (func $total (export "total") (param $p i32) (param $n i32) (result i64)
    (local $sum i64)
    (loop $next
      (local.set $sum (i64.add (local.get $sum) (i64.load16_u (local.get $p))))
      (local.set $p (i32.add (local.get $p) (i32.const 2)))
      (br_if $next (local.tee $n (i32.sub (local.get $n) (i32.const 1)))))
    (local.get $sum)))
