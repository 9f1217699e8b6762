;; Among many loops, one that only fills a few bytes is not worth a copy. Alone, it is.
;; call: many 0 40
;; call: one 65500 40
;;   traps: MemoryOutOfBounds
;; expect: sandbox many version refuses many loops
;; expect: sandbox one version does made a fast copy
(module
  (memory (export "memory") 1)
  (func $one (export "one") (param $at i32) (param $end i32)
    (loop (i32.store8 (local.get $at) (i32.clz (local.get $at))) (br_if 0 (i32.ne (local.tee $at (i32.add (local.get $at) (i32.const 1))) (local.get $end)))))
  (func $many (export "many") (param $at i32) (param $end i32)
    (loop (i32.store8 (local.get $at) (i32.clz (local.get $at))) (br_if 0 (i32.lt_u (local.tee $at (i32.add (local.get $at) (i32.const 1))) (local.get $end))))
    (loop (i32.store8 (local.get $at) (i32.clz (local.get $at))) (br_if 0 (i32.lt_u (local.tee $at (i32.add (local.get $at) (i32.const 1))) (local.get $end))))
    (loop (i32.store8 (local.get $at) (i32.clz (local.get $at))) (br_if 0 (i32.lt_u (local.tee $at (i32.add (local.get $at) (i32.const 1))) (local.get $end))))
    (loop (i32.store8 (local.get $at) (i32.clz (local.get $at))) (br_if 0 (i32.lt_u (local.tee $at (i32.add (local.get $at) (i32.const 1))) (local.get $end))))
    (loop (i32.store8 (local.get $at) (i32.clz (local.get $at))) (br_if 0 (i32.lt_u (local.tee $at (i32.add (local.get $at) (i32.const 1))) (local.get $end))))
    (loop (i32.store8 (local.get $at) (i32.clz (local.get $at))) (br_if 0 (i32.lt_u (local.tee $at (i32.add (local.get $at) (i32.const 1))) (local.get $end))))
    (loop (i32.store8 (local.get $at) (i32.clz (local.get $at))) (br_if 0 (i32.lt_u (local.tee $at (i32.add (local.get $at) (i32.const 1))) (local.get $end))))
    (loop (i32.store8 (local.get $at) (i32.clz (local.get $at))) (br_if 0 (i32.lt_u (local.tee $at (i32.add (local.get $at) (i32.const 1))) (local.get $end))))
    (loop (i32.store8 (local.get $at) (i32.clz (local.get $at))) (br_if 0 (i32.lt_u (local.tee $at (i32.add (local.get $at) (i32.const 1))) (local.get $end))))
    (loop (i32.store8 (local.get $at) (i32.clz (local.get $at))) (br_if 0 (i32.lt_u (local.tee $at (i32.add (local.get $at) (i32.const 1))) (local.get $end))))
    (loop (i32.store8 (local.get $at) (i32.clz (local.get $at))) (br_if 0 (i32.lt_u (local.tee $at (i32.add (local.get $at) (i32.const 1))) (local.get $end))))
    (loop (i32.store8 (local.get $at) (i32.clz (local.get $at))) (br_if 0 (i32.lt_u (local.tee $at (i32.add (local.get $at) (i32.const 1))) (local.get $end))))
    (loop (i32.store8 (local.get $at) (i32.clz (local.get $at))) (br_if 0 (i32.lt_u (local.tee $at (i32.add (local.get $at) (i32.const 1))) (local.get $end))))
))
