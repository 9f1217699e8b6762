;; A switch with one edge is taken out of its loop without a new block, and the clean-up after that
;; gives the loop two back edges again.
;; options: --only-passes unswitch,ahead --enable simd
;; call: f 0
(module
  (global $left (mut i64) (i64.const 8))
  (func (export "f") (param $steps i32) (result i32)
    (loop $again
      (block (block (br_table 1 (i32.const 0))))
      (local.set $steps (i32.add (local.get $steps) (i32.const 1)))
      (if (i32.gt_u (local.get $steps) (i32.const 1000)) (then (return (local.get $steps))))
      (if (i32.wrap_i64 (global.get $left)) (then (br $again)))
      (br $again))
    (unreachable)))
