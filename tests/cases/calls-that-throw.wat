;; An exception from an inlined or a bound call must still reach the handler around it.
;;
;; call: outer 0
;; call: outer 1
;; call: direct 0
;; call: direct 1
;; call: indirect 0 1
;; call: indirect 0 0
;; call: literal 1
;; expect: wasm middle inline does inlined function 0
;; expect: wasm direct inline never inlined
;; expect: wasm indirect bind never behind tests
;; expect: wasm literal bind does directly
(module
  (tag $failure)
  (table 1 funcref)
  (elem (i32.const 0) $check)
  (func $check (param i32) (if (local.get 0) (then (throw $failure))))
  (func $middle (param i32) (call $check (local.get 0)))
  (func (export "outer") (param i32) (result i32)
    (block $caught (try_table (catch $failure $caught) (call $middle (local.get 0)))
      (return (i32.const 0)))
    (i32.const 1))
  (func $direct (export "direct") (param i32) (result i32)
    (block $caught (try_table (catch $failure $caught) (call $check (local.get 0)))
      (return (i32.const 0)))
    (i32.const 1))
  (func $indirect (export "indirect") (param i32 i32) (result i32)
    (block $caught
      (try_table (catch $failure $caught) (call_indirect (param i32) (local.get 1) (local.get 0)))
      (return (i32.const 0)))
    (i32.const 1))
  (func $literal (export "literal") (param i32) (result i32)
    (block $caught
      (try_table (catch $failure $caught) (call_indirect (param i32) (local.get 0) (i32.const 0)))
      (return (i32.const 0)))
    (i32.const 1)))
