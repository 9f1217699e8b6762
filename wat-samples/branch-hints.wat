;; Branch hints in the input. Both back ends move the unlikely arm out of line, and Wasm output has
;; the hints again, at their new offsets.
;;
;; call: count 0 100
;; call: count 65500 100
;;   traps: MemoryOutOfBounds
;; expect: default count layout does moved unlikely blocks out of line
;; expect: wasm count layout does moved unlikely blocks out of line
(module
  (memory 1)
  (data (i32.const 20) "two\nlines\n")
  (global $last (mut i32) (i32.const 0))

  (func $count (export "count") (param $p i32) (param $end i32) (result i32) (local $lines i32)
    (loop $next
      (i32.eq (i32.load8_u (local.get $p)) (i32.const 10))
      (@metadata.code.branch_hint "\00")
      if
        (global.set $last (local.get $p))
        (local.set $lines (i32.add (local.get $lines) (i32.const 1)))
      end
      (i32.ne (local.tee $p (i32.add (local.get $p) (i32.const 1))) (local.get $end))
      (@metadata.code.branch_hint "\01")
      br_if $next)
    (local.get $lines)))
