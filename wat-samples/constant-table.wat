;; A table that is not imported, exported or written holds what its segments put there, so calls
;; through it can be direct, and then inlined. Any other index still gets the indirect call, which
;; in native code goes through a copy of the table.
;;
;; call: known 5
;; call: few 0 5
;; call: few 1 5
;; call: few 2 5
;;   traps: BadSignature
;; call: few 5 5
;;   traps: IndirectCallToNull
;; call: few 6 5
;;   traps: TableOutOfBounds
;; call: many 3
;; call: many 17
;;   traps: BadSignature
;; call: many 18
;;   traps: IndirectCallToNull
;; call: many -1
;;   traps: TableOutOfBounds
;; call: mistyped
;;   traps: BadSignature
;; call: exported 5
;; call: written 5
;; call: write
;; call: written 5
;; expect: default known bind does called function 1 directly
;; expect: wasm known bind does called function 1 directly
;; expect: default known inline does inlined function 1
;; expect: sandbox few bind does behind tests
;; expect: wasm few bind does behind tests
;; expect: default few tabulate does a copy of table 0
;; expect: default exported tabulate never a copy
;; expect: default many bind refuses possible targets
;; expect: sandbox many tabulate does a copy of table 3
;; expect: default mistyped bind refuses the slot
;; expect: default exported bind refuses can change
;; expect: default written bind refuses can change
(module
  (type $unary (func (param i32) (result i32)))
  (type $nullary (func (result i32)))
  (table $constant 6 funcref)
  (table $exported (export "table") 1 funcref)
  (table $written 1 funcref)
  (table $large 19 funcref)
  (elem (table $large) (i32.const 0) func $one $two $three $one $two $three $one $two $three
    $one $two $three $one $two $three $one $two $double)
  (elem (table $constant) (i32.const 0) func $double $double $one $two $three)
  ;; A later segment wins.
  (elem (table $constant) (i32.const 1) func $square)
  (elem (table $exported) (i32.const 0) func $double)
  (elem (table $written) (i32.const 0) func $double)

  (func $double (type $unary) (i32.add (local.get 0) (local.get 0)))
  (func $square (type $unary) (i32.mul (local.get 0) (local.get 0)))
  (func $one (type $nullary) (i32.const 1))
  (func $two (type $nullary) (i32.const 2))
  (func $three (type $nullary) (i32.const 3))

  (func $known (export "known") (param $x i32) (result i32)
    (call_indirect $constant (type $unary) (local.get $x) (i32.const 1)))
  (func $few (export "few") (param $slot i32) (param $x i32) (result i32)
    (call_indirect $constant (type $unary) (local.get $x) (local.get $slot)))
  (func $many (export "many") (param $slot i32) (result i32)
    (call_indirect $large (type $nullary) (local.get $slot)))
  (func $mistyped (export "mistyped") (result i32)
    (call_indirect $constant (type $nullary) (i32.const 0)))
  (func $exported (export "exported") (param $x i32) (result i32)
    (call_indirect $exported (type $unary) (local.get $x) (i32.const 0)))
  (func $written (export "written") (param $x i32) (result i32)
    (call_indirect $written (type $unary) (local.get $x) (i32.const 0)))
  (func (export "write")
    (table.set $written (i32.const 0) (ref.func $square)))

  (func (export "_start") (result i32)
    (local $i i32) (local $total i32)
    (loop $again
      (local.set $total (i32.add (local.get $total)
        (call_indirect $constant (type $unary)
          (local.get $i) (i32.and (local.get $i) (i32.const 1)))))
      (br_if $again
        (i32.lt_u (local.tee $i (i32.add (local.get $i) (i32.const 1))) (i32.const 5000000))))
    (local.get $total)))
