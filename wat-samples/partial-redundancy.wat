;; What is at hand on the ways into a block is not loaded or computed again in it.
(module
  (memory (export "memory") 1)
  (data (i32.const 0) "\04\00\00\00\08\00\00\00\0c\00\00\00\00\00\00\00")

  ;; The key is an invariant, and the first thing that an iteration loads.
;; call: find 8 0
;; call: find 65535 0
;;   traps: MemoryOutOfBounds
;; expect: default find partial does reused
;; expect: wasm find partial does reused
  ;; A host that runs at a fuel check could change it.
;; expect: fuel find partial never reused
  (func $find (export "find") (param $key i32) (param $at i32) (result i32)
    (loop $next
      (br_if $next (i32.ne (i32.load (local.get $key)) (local.tee $at (i32.load (local.get $at))))))
    (local.get $at))

  ;; One arm has loaded the word already.
;; call: tally 0 3
;; call: tally 65530 3
;;   traps: MemoryOutOfBounds
;; expect: wasm tally partial does reused
  (func $tally (export "tally") (param $at i32) (param $n i32) (result i32) (local $sum i32)
    (loop $next
      (if (i32.and (local.get $sum) (i32.const 4))
        (then (local.set $sum (i32.xor (local.get $sum) (i32.load (local.get $at))))))
      (local.set $sum (i32.add (local.get $sum) (i32.load (local.get $at))))
      (local.set $at (i32.add (local.get $at) (i32.const 4)))
      (br_if $next (local.tee $n (i32.sub (local.get $n) (i32.const 1)))))
    (local.get $sum))

  ;; The global has to be set before the load traps.
  (global $seen (export "seen") (mut i32) (i32.const 0))
;; call: late 65535 7
;;   traps: MemoryOutOfBounds
;; expect: default late partial never reused
;; options: --skip-passes peel
;; expect: wasm late partial never reused
;; options:
  (func $late (export "late") (param $key i32) (param $at i32)
    (loop $next
      (global.set $seen (local.get $at))
      (br_if $next (i32.ne (i32.load (local.get $key)) (local.tee $at (i32.load (local.get $at))))))))
