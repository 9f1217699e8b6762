;; In the same manner: small objects that never leave their function, settings in mutable globals
;; that nothing sets, and loops that count up beside the cursor that they use.
(module
  (import "wasi_snapshot_preview1" "fd_write" (func $write (param i32 i32 i32 i32) (result i32)))
  (memory (export "memory") 1)
  (data (i32.const 0) "\10\00\00\00\09\00\00\00")
  (data (i32.const 24) "\n")
  (type $point (struct (field $x i32) (field $y i32)))
  (global $width (mut i32) (i32.const 64))

  (func $area (param $n i32) (param $salt i32) (result i32)
    (local $i i32) (local $sum i32) (local $point (ref null $point))
    (loop $next
      (local.set $point
        (struct.new $point (i32.rem_u (i32.xor (local.get $i) (local.get $salt)) (global.get $width))
                           (i32.add (local.get $i) (local.get $sum))))
      (local.set $sum (i32.xor (struct.get $point $x (local.get $point))
                               (struct.get $point $y (local.get $point))))
      (br_if $next (i32.lt_s (local.tee $i (i32.add (local.get $i) (i32.const 1))) (local.get $n))))
    (local.get $sum))

  (func $record (param $n i32) (param $x i32) (result i32)
    (local $i i32) (local $at i32) (local $bytes i32)
    (loop $next
      (i32.store8 offset=1024 (local.get $at) (local.get $x))
      (local.set $x (i32.rotl (local.get $x) (i32.const 5)))
      (local.set $at (i32.and (i32.add (local.get $at) (i32.const 67)) (i32.const 4095)))
      (local.set $bytes (i32.add (local.get $bytes) (i32.const 3)))
      (br_if $next (i32.lt_s (local.tee $i (i32.add (local.get $i) (i32.const 1))) (local.get $n))))
    (i32.add (local.get $bytes) (i32.load (i32.const 2000))))

  (func (export "_start") (local $round i32) (local $sum i32)
    (loop $next
      (local.set $sum (call $area (i32.add (local.get $round) (i32.const 500)) (local.get $sum)))
      (local.set $sum
        (i32.add (local.get $sum) (call $record (i32.shl (local.get $round) (i32.const 1)) (local.get $sum))))
      (br_if $next (i32.lt_u (local.tee $round (i32.add (local.get $round) (i32.const 1)))
                             (i32.const 6000))))
    ;; Eight letters, one for each four bits.
    (i32.store (i32.const 16)
      (i32.add (i32.and (local.get $sum) (i32.const 0x0f0f0f0f)) (i32.const 0x61616161)))
    (i32.store (i32.const 20)
      (i32.add (i32.and (i32.shr_u (local.get $sum) (i32.const 4)) (i32.const 0x0f0f0f0f))
               (i32.const 0x61616161)))
    (drop (call $write (i32.const 1) (i32.const 0) (i32.const 1) (i32.const 8)))))
