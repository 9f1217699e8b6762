;; On a shared memory every access stays as it is, though loops still lose their checks. An atomic
;; access traps on its alignment before its bounds.
;; call: twice 16
;; call: add 0 4096 300
;; call: add 0 65000 300
;;   traps: MemoryOutOfBounds
;; call: rows 0 40
;; call: count 64 200
;; call: count 65000 200
;;   traps: MemoryOutOfBounds
;; call: count 2 1
;;   traps: HeapMisaligned
;; call: count 65538 1
;;   traps: HeapMisaligned
;; call: widths 128 -2
;; call: widths 128 0x1234567
;; call: sleep 256 0
;; call: sleep 256 1
;; call: sleep 1 0
;;   traps: HeapMisaligned
;; call: sleep -4 0
;;   traps: MemoryOutOfBounds
;; expect: wasm twice simplify never reused
;; expect: sandbox twice simplify never reused
;; expect: sandbox add version does accesses strided and unchecked
;; expect: sandbox add vectorize refuses the memory is shared
;; expect: sandbox rows ahead refuses the memory is shared
;; expect: sandbox count version does no fuel check
(module
  (memory (export "memory") 1 2 shared)
  (func $twice (export "twice") (param $p i32) (result i32)
    (i32.store (local.get $p) (i32.const 5))
    (i32.add (i32.load (local.get $p)) (i32.load (local.get $p)))
    (i32.add (i32.add (memory.size) (memory.size))))
  (func $add (export "add") (param $from i32) (param $to i32) (param $n i32)
    (loop $next
      (i32.store (local.get $to) (i32.add (i32.load (local.get $from)) (i32.const 3)))
      (local.set $from (i32.add (local.get $from) (i32.const 4)))
      (local.set $to (i32.add (local.get $to) (i32.const 4)))
      (br_if $next (local.tee $n (i32.sub (local.get $n) (i32.const 1))))))
  (func $rows (export "rows") (param $p i32) (param $n i32)
    (local $row i32) (local $q i32) (local $k i32) (local $s f32)
    (loop $rows
      (local.set $s (f32.const 0))
      (local.set $k (local.get $n))
      (local.set $q (i32.add (local.get $p) (local.get $row)))
      (loop $next
        (local.set $s (f32.add (local.get $s) (f32.convert_i32_s (i32.load (local.get $q)))))
        (local.set $q (i32.add (local.get $q) (i32.const 128)))
        (br_if $next (local.tee $k (i32.sub (local.get $k) (i32.const 1)))))
      (f32.store offset=32768 (local.get $row) (local.get $s))
      (br_if $rows (i32.ne (local.tee $row (i32.add (local.get $row) (i32.const 4))) (i32.const 128)))))
  (func $count (export "count") (param $p i32) (param $n i32) (result i32)
    (local $s i32)
    (loop $next
      (local.set $s (i32.add (local.get $s) (i32.atomic.rmw.add offset=4 (local.get $p) (local.get $n))))
      (local.set $p (i32.add (local.get $p) (i32.const 4)))
      (br_if $next (local.tee $n (i32.sub (local.get $n) (i32.const 1)))))
    (local.get $s))
  (func $widths (export "widths") (param $p i32) (param $x i64) (result i64)
    (i64.atomic.store (local.get $p) (local.get $x))
    (atomic.fence)
    (i64.add (i64.atomic.rmw8.sub_u offset=1 (local.get $p) (local.get $x))
      (i64.atomic.rmw16.xor_u offset=2 (local.get $p) (local.get $x)))
    (i64.add (i64.atomic.rmw32.cmpxchg_u offset=4 (local.get $p) (i64.const -1) (i64.const 9)))
    (i64.add (i64.extend_i32_u (i32.atomic.rmw8.xchg_u (local.get $p) (i32.const 0x1ff))))
    (i64.add (i64.atomic.load32_u (local.get $p))))
  (func $sleep (export "sleep") (param $p i32) (param $expected i32) (result i32)
    (i32.add
      (memory.atomic.wait32 offset=8 (local.get $p) (local.get $expected) (i64.const 0))
      (memory.atomic.notify (local.get $p) (i32.const 1)))))
