;; In a memory that may be empty, each stream and each overlap adds cases to the proof of the
;; Spectre property.
;; options: --only-passes simplify,hoist,version
;; call: f 0 4
;;   traps: MemoryOutOfBounds
;; call: grow
;; call: f 0 4
;;   traps: MemoryOutOfBounds
;; call: f 40 100
;;   traps: MemoryOutOfBounds
(module
  (memory i64 0)
  (func (export "grow") (drop (memory.grow (i64.const 1))))
  (func $f (export "f") (param $cell i64) (param $stride i32) (local $bit i32) (local $at i64)
    (loop $next
      (i32.store (local.get $at) (i32.const 0))
      (local.set $at (i64.add (local.get $at) (i64.extend_i32_s (local.get $stride))))
      (i32.store (local.get $at) (i32.const 0))
      (local.set $at (i64.add (local.get $at) (i64.extend_i32_s (local.get $stride))))
      (i32.store (local.get $at) (i32.const 0))
      (local.set $at (i64.add (local.get $at) (i64.extend_i32_s (local.get $stride))))
      (if (i64.gt_u (i64.const 0) (local.get $at))
        (then (i32.store (local.get $at) (i32.const 0)))
        (else (local.set $bit (i32.load16_s offset=6
          (i64.add (local.get $at) (i64.extend_i32_u (i32.and (local.get $bit) (i32.const 1))))))))
      (i32.store (local.get $cell) (i32.load (local.get $cell)))
      (local.set $at (i64.add (local.get $at) (i64.extend_i32_s (local.get $stride))))
      (br_if $next (i32.const 1)))))
