;; One epoch check or one test of the fuel does for several.
(module
  (import "host" "note" (func $note (param i32) (result i32)))
  (memory (export "memory") 1)
  (func $mix (param $x i32) (result i32) (i32.mul (local.get $x) (i32.const 0x2c1b3c6d)))
  (func $root (param $x i32) (result i32) (local $root i32)
    (loop $next
      (br_if $next (i32.lt_u (i32.mul (local.tee $root (i32.add (local.get $root) (i32.const 1)))
                                      (local.get $root))
                             (local.get $x))))
    (local.get $root))

  ;; Each inlined call brings the checks on its entry.
;; call: twice 5
;; expect: epoch twice epochs does another covers
;; expect: fuel twice meters does one test
  (func $twice (export "twice") (param $x i32) (result i32)
    (i32.store (i32.const 0) (local.tee $x (call $mix (local.get $x))))
    (call $mix (local.get $x)))

  ;; The first check after an import stays.
;; call: after_host 5
;; expect: epoch after_host epochs never another covers
;; expect: fuel after_host meters never one test
  (func $after_host (export "after_host") (param $x i32) (result i32)
    (call $mix (call $note (local.get $x))))

  ;; Each of these is work of unknown size.
  (table $table 0 funcref)
;; call: grow 5
;; expect: epoch grow epochs never another covers
  (func $grow (export "grow") (param $n i32)
    (memory.fill (i32.const 0) (i32.const 0) (local.get $n))
    (drop (table.grow $table (ref.null func) (local.get $n))))

  ;; Each iteration calls a function that checks.
;; options: --skip-passes inline
;; call: roots 50
;; expect: epoch roots epochs does another covers
  (func $roots (export "roots") (param $n i32) (result i32) (local $sum i32)
    (loop $next
      (local.set $sum (i32.add (local.get $sum) (call $root (local.get $n))))
      (br_if $next (local.tee $n (i32.sub (local.get $n) (i32.const 1)))))
    (local.get $sum))

;; call: some_roots 50
;; expect: epoch some_roots epochs never another covers
;; options:
  (func $some_roots (export "some_roots") (param $n i32) (result i32) (local $sum i32)
    (loop $next
      (if (i32.and (local.get $n) (i32.const 1)) (then (local.set $sum (call $root (local.get $n)))))
      (br_if $next (local.tee $n (i32.sub (local.get $n) (i32.const 1)))))
    (local.get $sum)))
