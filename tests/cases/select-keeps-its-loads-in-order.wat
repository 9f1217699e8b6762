;; Both loads could become operands of the select's machine code. The first one has to trap.
;; call: larger 0 4 1
;; call: larger 70000 80000 1
;;   traps: MemoryOutOfBounds
;; call: larger 70000 4 1
;;   traps: MemoryOutOfBounds
(module
  (memory (export "memory") 1)
  (func (export "larger") (param $p i32) (param $q i32) (param $x i32) (result i32)
    (select (i32.load (local.get $p)) (local.get $x)
            (i32.lt_u (local.get $x) (i32.load (local.get $q))))))
