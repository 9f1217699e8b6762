;; Ranges of tables, with one table under two names and slots that the runtime has yet to fill.

(module $owner
  (table (export "table") 6 8 funcref)
  (elem (i32.const 0) $one $two $three)
  (func $one (result i32) (i32.const 1))
  (func $two (result i32) (i32.const 2))
  (func $three (result i32) (i32.const 3)))
(register "owner" $owner)

(module
  (import "owner" "table" (table $a 6 funcref))
  (import "owner" "table" (table $b 6 funcref))
  (elem $spare func $nine $eight)
  (func $nine (result i32) (i32.const 9))
  (func $eight (result i32) (i32.const 8))

  ;; One decimal digit for each slot, and 0 for null.
  (func (export "digits") (result i32) (local $at i32) (local $digits i32)
    (loop $next
      (local.set $digits
        (i32.add
          (i32.mul (local.get $digits) (i32.const 10))
          (if (result i32) (ref.is_null (table.get $a (local.get $at)))
            (then (i32.const 0))
            (else (call_indirect $b (result i32) (local.get $at))))))
      (br_if $next
        (i32.lt_u (local.tee $at (i32.add (local.get $at) (i32.const 1))) (table.size $a))))
    (local.get $digits))

  (func (export "copy") (param i32 i32 i32)
    (table.copy $a $b (local.get 0) (local.get 1) (local.get 2)))
  (func (export "init") (param i32 i32 i32)
    (table.init $a $spare (local.get 0) (local.get 1) (local.get 2)))
  (func (export "drop") (elem.drop $spare))
  (func (export "grow") (param i32) (result i32) (table.grow $b (ref.func $nine) (local.get 0))))

(invoke "copy" (i32.const 1) (i32.const 0) (i32.const 3))
(assert_return (invoke "digits") (i32.const 112300))
(invoke "copy" (i32.const 0) (i32.const 2) (i32.const 4))
(assert_return (invoke "digits") (i32.const 230000))

;; A range that ends too late writes nothing, and an empty one may start at the end.
(assert_trap (invoke "copy" (i32.const 4) (i32.const 0) (i32.const 3)) "out of bounds table access")
(assert_trap (invoke "init" (i32.const 2) (i32.const 1) (i32.const 2)) "out of bounds table access")
(assert_return (invoke "init" (i32.const 6) (i32.const 2) (i32.const 0)))
(assert_return (invoke "digits") (i32.const 230000))
(invoke "init" (i32.const 4) (i32.const 0) (i32.const 2))
(invoke "drop")
(assert_trap (invoke "init" (i32.const 0) (i32.const 1) (i32.const 0)) "out of bounds table access")

;; Growth that fails fills nothing and does not trap.
(assert_return (invoke "grow" (i32.const 3)) (i32.const -1))
(assert_return (invoke "grow" (i32.const -1)) (i32.const -1))
(assert_return (invoke "grow" (i32.const 0)) (i32.const 6))
(assert_return (invoke "grow" (i32.const 2)) (i32.const 6))
(assert_return (invoke "digits") (i32.const 23009899))
