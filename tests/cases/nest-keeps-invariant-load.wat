;; An inner loop that is run ahead leaves a value that it loaded from a fixed place, which is no cell of its own.
;; call: init
;; call: sums 0 20000 30000 40 40
;; call: totals 0 20000 30000 40 40
;; call: totals 0 65532 30000 33 17
;; call: sums 0 65533 30000 40 40
;;   traps: MemoryOutOfBounds
;; expect: sandbox sums ahead refuses leaves a value that it loads
;; expect: sandbox totals ahead refuses leaves a value that it loads
(module
  (memory (export "memory") 1)
  (func (export "init") (local $p i32)
    (loop $next
      (f32.store (local.get $p) (f32.convert_i32_u (local.get $p)))
      (br_if $next (i32.ne (local.tee $p (i32.add (local.get $p) (i32.const 4))) (i32.const 65536)))))
  (func $sums (export "sums") (param $a i32) (param $scale i32) (param $out i32) (param $rows i32) (param $columns i32)
    (local $p i32) (local $left i32) (local $sum f32) (local $factor f32)
    (loop $column
      (local.set $p (local.get $a))
      (local.set $left (local.get $rows))
      (local.set $sum (f32.const 0))
      (loop $row
        (local.set $sum
          (f32.add (local.get $sum)
            (f32.mul (f32.load (local.get $p)) (local.tee $factor (f32.load (local.get $scale))))))
        (local.set $p (i32.add (local.get $p) (i32.const 256)))
        (br_if $row (local.tee $left (i32.sub (local.get $left) (i32.const 1)))))
      (f32.store (local.get $out) (f32.sub (local.get $sum) (local.get $factor)))
      (local.set $a (i32.add (local.get $a) (i32.const 4)))
      (local.set $out (i32.add (local.get $out) (i32.const 4)))
      (br_if $column (local.tee $columns (i32.sub (local.get $columns) (i32.const 1))))))
  (func $totals (export "totals") (param $a i32) (param $scale i32) (param $out i32) (param $rows i32) (param $columns i32)
    (local $p i32) (local $left i32)
    (loop $column
      (local.set $p (local.get $a))
      (local.set $left (local.get $rows))
      (loop $row
        (f32.store (local.get $out) (f32.add (f32.load (local.get $out)) (f32.load (local.get $p))))
        (f32.store offset=4 (local.get $out) (f32.neg (f32.load (local.get $scale))))
        (local.set $p (i32.add (local.get $p) (i32.const 256)))
        (br_if $row (local.tee $left (i32.sub (local.get $left) (i32.const 1)))))
      (local.set $a (i32.add (local.get $a) (i32.const 4)))
      (local.set $out (i32.add (local.get $out) (i32.const 8)))
      (br_if $column (local.tee $columns (i32.sub (local.get $columns) (i32.const 1)))))))
