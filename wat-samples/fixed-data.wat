;; Wasm has no read-only memory, so the user says what never changes. Then a method look-up folds
;; into a direct call:
;;
;;     hoist bench --fixed-segment .rodata --fixed-global scale fixed-data.wat
;;
;; `hoist check --fixed-segment .data` finds that declaration false.
;;
;; call: local_object 128 5
;; call: local_object 65535 5
;;   traps: MemoryOutOfBounds
;; call: any_object 128 5
;; call: scaled 7
;; call: count
;; call: count
;; call: straddling
;; expect: default local_object simplify never read fixed memory
;; expect: default scaled globals never never changes
;; options: --fixed-segment .rodata --fixed-global scale
;; expect: default local_object simplify does read fixed memory
;; expect: wasm local_object simplify does decided a branch
;; expect: default local_object inline does inlined function 1
;; expect: sandbox scaled globals does never changes
;; expect: sandbox scaled simplify does read fixed memory
;; expect: default any_object bind never directly
;; options: --fixed-segment .rodata --fixed-global scale --targets cha
;; expect: default local_object bind does called function 1 directly
;; expect: wasm local_object specialize does went on
;; expect: default count simplify never read fixed memory
;; expect: default straddling simplify never read fixed memory
(module
  (type $method (func (param i32) (result i32)))
  (memory (export "memory") 1)
  (table 18 funcref)
  ;; Too many to test for, if only the signature is known.
  (elem (i32.const 1) func $double $square $double $double $double $double $double $double $double
    $double $double $double $double $double $double $double $double)
  (global $scale (export "scale") (mut i32) (i32.const 10))
  ;; A method table, and a byte that is -3.
  (data $.rodata (i32.const 1024) "\01\00\00\00\02\00\00\00\fd\00\00\00")
  (data $.data (i32.const 1036) "\00\00\00\00")

  (func $double (type $method) (i32.add (local.get 0) (local.get 0)))
  (func $square (type $method) (i32.mul (local.get 0) (local.get 0)))

  (func $local_object (export "local_object") (param $this i32) (param $x i32) (result i32)
    (i32.store (local.get $this) (i32.const 1024))
    (i32.store offset=4 (local.get $this) (local.get $x))
    (call_indirect (type $method)
      (i32.load offset=4 (local.get $this))
      (i32.load offset=4 (i32.load (local.get $this)))))
  (func $any_object (export "any_object") (param $this i32) (param $x i32) (result i32)
    (call_indirect (type $method) (local.get $x) (i32.load offset=4 (i32.load (local.get $this)))))

  (func $scaled (export "scaled") (param $x i32) (result i32)
    (i32.add (i32.mul (local.get $x) (global.get $scale)) (i32.load8_s (i32.const 1032))))
  (func $count (export "count")
    (i32.store (i32.const 1036) (i32.add (i32.load (i32.const 1036)) (i32.const 1))))
  (func $straddling (export "straddling") (result i64)
    (i64.load (i32.const 1032)))

  (func (export "_start") (result i32)
    (local $i i32) (local $total i32)
    (loop $again
      (local.set $total
        (i32.add (local.get $total) (call $local_object (i32.const 128) (local.get $i))))
      (br_if $again
        (i32.lt_u (local.tee $i (i32.add (local.get $i) (i32.const 1))) (i32.const 5000000))))
    (local.get $total)))
