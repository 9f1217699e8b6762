;; A vector loop must not load again what the original holds in a local: memory may differ from it.
;; call: init
;; call: differences 1000 3000 200 77
;; call: differences 1000 1000 200 -5
;; call: swap 0 2048 200
;; call: swap 100 132 64
;; call: truncate 0 2048 200
;; expect: default differences vectorize does iterations at once
;; expect: default swap vectorize does iterations at once
;; expect: default truncate vectorize does iterations at once
(module
  (memory (export "memory") 1)
  ;; Read as floats, these are NaNs, numbers beyond the integers, and small ones.
  (func (export "init") (local $p i32)
    (loop $next
      (i32.store (local.get $p) (i32.mul (local.get $p) (i32.const 0x00ff0001)))
      (br_if $next (i32.ne (local.tee $p (i32.add (local.get $p) (i32.const 4))) (i32.const 4096))))
    (f32.store (i32.const 2100) (f32.const nan)))
  ;; The first `$last` is not what lies before the row.
  (func $differences (export "differences") (param $from i32) (param $to i32) (param $n i32) (param $last i32)
    (local $this i32)
    (loop $next
      (i32.store (local.get $to) (i32.sub (local.tee $this (i32.load (local.get $from))) (local.get $last)))
      (local.set $last (local.get $this))
      (local.set $from (i32.add (local.get $from) (i32.const 4)))
      (local.set $to (i32.add (local.get $to) (i32.const 4)))
      (br_if $next (local.tee $n (i32.sub (local.get $n) (i32.const 1))))))
  (func $swap (export "swap") (param $a i32) (param $b i32) (param $n i32)
    (local $held i32)
    (loop $next
      (local.set $held (i32.load (local.get $a)))
      (i32.store (local.get $a) (i32.load (local.get $b)))
      (i32.store (local.get $b) (local.get $held))
      (local.set $a (i32.add (local.get $a) (i32.const 4)))
      (local.set $b (i32.add (local.get $b) (i32.const 4)))
      (br_if $next (local.tee $n (i32.sub (local.get $n) (i32.const 1))))))
  (func $truncate (export "truncate") (param $from i32) (param $to i32) (param $n i32)
    (loop $next
      (i32.store (local.get $to) (i32.trunc_sat_f32_s (f32.load (local.get $from))))
      (local.set $from (i32.add (local.get $from) (i32.const 4)))
      (local.set $to (i32.add (local.get $to) (i32.const 4)))
      (br_if $next (local.tee $n (i32.sub (local.get $n) (i32.const 1)))))))
