;; Counts how often each byte occurs. The counter's address comes from memory, so it has no stride,
;; but a byte cannot exceed 255, and that bounds it.
;;
;; call: histogram 4096 0 250
;; call: histogram 65532 100 300
;; call: histogram 65532 4000 4200
;;   traps: MemoryOutOfBounds
;; expect: sandbox histogram version does 3 accesses strided and unchecked
(module
  (memory (export "memory") 1)

  (func $histogram (export "histogram") (param $counts i32) (param $p i32) (param $end i32)
    (local $counter i32)
    (block $done
      (loop $next
        (br_if $done (i32.ge_u (local.get $p) (local.get $end)))
        (local.set $counter
          (i32.add (local.get $counts) (i32.shl (i32.load8_u (local.get $p)) (i32.const 2))))
        (i32.store (local.get $counter) (i32.add (i32.load (local.get $counter)) (i32.const 1)))
        (local.set $p (i32.add (local.get $p) (i32.const 1)))
        (br $next))))

  ;; Counts 16 KiB of pseudo-random bytes 10,000 times, and returns the count of zeros.
  (func (export "_start") (result i32)
    (local $p i32) (local $seed i32) (local $round i32)
    (loop $fill
      (local.set $seed
        (i32.add (i32.mul (local.get $seed) (i32.const 1664525)) (i32.const 1013904223)))
      (i32.store8 (local.get $p) (i32.shr_u (local.get $seed) (i32.const 24)))
      (br_if $fill (i32.ne (local.tee $p (i32.add (local.get $p) (i32.const 1))) (i32.const 16384))))
    (loop $again
      (call $histogram (i32.const 16384) (i32.const 0) (i32.const 16384))
      (local.set $round (i32.add (local.get $round) (i32.const 1)))
      (br_if $again (i32.ne (local.get $round) (i32.const 10000))))
    (i32.load (i32.const 16384))))
