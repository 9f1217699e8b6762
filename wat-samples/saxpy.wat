;; y = a * x + y over floats, then a dot product: loops of a few operators each, in which a
;; sandbox's fuel and bounds checks cost more than the work. The trip counts are known on entry, so
;; one test before each loop can stand in for them all.
;;
;; call: saxpy 8192 0 301 0.5
;; call: dot 65000 0 200
;;   traps: MemoryOutOfBounds
;; expect: sandbox saxpy rotate does moved the test to the bottom
;; expect: sandbox saxpy vectorize does 3 accesses strided and unchecked, 1 exits counted, no fuel check
;; expect: bounds dot version does unrolled 4 times, 2 accesses strided and unchecked
;; expect: epoch dot version refuses a chain of floats
;; expect: wasm dot rotate does moved the test to the bottom
(module
  (memory (export "memory") 1)

  (func $saxpy (export "saxpy") (param $y i32) (param $x i32) (param $n i32) (param $a f32)
    (block $done
      (loop $next
        (br_if $done (i32.eqz (local.get $n)))
        (f32.store (local.get $y)
          (f32.add (f32.mul (local.get $a) (f32.load (local.get $x))) (f32.load (local.get $y))))
        (local.set $x (i32.add (local.get $x) (i32.const 4)))
        (local.set $y (i32.add (local.get $y) (i32.const 4)))
        (local.set $n (i32.sub (local.get $n) (i32.const 1)))
        (br $next))))

  (func $dot (export "dot") (param $x i32) (param $y i32) (param $n i32) (result f32)
    (local $sum f32)
    (block $done
      (loop $next
        (br_if $done (i32.eqz (local.get $n)))
        (local.set $sum
          (f32.add (local.get $sum) (f32.mul (f32.load (local.get $x)) (f32.load (local.get $y)))))
        (local.set $x (i32.add (local.get $x) (i32.const 4)))
        (local.set $y (i32.add (local.get $y) (i32.const 4)))
        (local.set $n (i32.sub (local.get $n) (i32.const 1)))
        (br $next)))
    (local.get $sum))

  ;; x, at 0, is a ramp of 2,048 floats. It is added to y, at 8192, 80,000 times.
  (func (export "_start") (result f32)
    (local $p i32) (local $round i32)
    (loop $fill
      (f32.store (local.get $p) (f32.div (f32.convert_i32_u (local.get $p)) (f32.const 8192)))
      (br_if $fill (i32.ne (local.tee $p (i32.add (local.get $p) (i32.const 4))) (i32.const 8192))))
    (loop $again
      (call $saxpy (i32.const 8192) (i32.const 0) (i32.const 2048) (f32.const 0.001))
      (local.set $round (i32.add (local.get $round) (i32.const 1)))
      (br_if $again (i32.ne (local.get $round) (i32.const 80000))))
    (call $dot (i32.const 0) (i32.const 8192) (i32.const 2048))))
