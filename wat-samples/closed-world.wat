;; The host can change what a module exports, unless the user declares that it does not:
;;
;;     hoist bench --closed --dynamic plugins --dynamic 'hook_*' closed-world.wat
;;
;; call: builtin 5
;; call: hooked 5
;; call: plugin 5
;; call: passed null 5
;;   traps: NullReference
;; expect: default builtin bind refuses can change
;; expect: default builtin globals never never changes
;; expect: default passed bind refuses from outside
;; options: --closed
;; expect: default hooked bind does called function 1 directly
;; expect: default plugin bind does called function 0 directly
;; options: --closed --dynamic plugins --dynamic hook_*
;; expect: default builtin bind does called function 0 directly
;; expect: wasm builtin globals does never changes
;; expect: default hooked bind refuses the slot
;; expect: default hooked tabulate refuses from elsewhere
;; expect: default plugin bind refuses can change
;; expect: default passed bind refuses from outside
(module
  (type $unary (func (param i32) (result i32)))
  (table $methods (export "methods") 2 funcref)
  (table $plugins (export "plugins") 1 funcref)
  (elem (table $methods) (i32.const 0) func $double $hook_square)
  (elem (table $plugins) (i32.const 0) func $double)
  (global $bias (export "bias") (mut i32) (i32.const 3))

  (func $double (type $unary) (i32.add (local.get 0) (local.get 0)))
  (func $hook_square (type $unary) (i32.mul (local.get 0) (local.get 0)))

  (func $builtin (export "builtin") (param $x i32) (result i32)
    (call_indirect $methods (type $unary) (i32.add (local.get $x) (global.get $bias)) (i32.const 0)))
  (func $hooked (export "hooked") (param $x i32) (result i32)
    (call_indirect $methods (type $unary) (local.get $x) (i32.const 1)))
  (func $plugin (export "plugin") (param $x i32) (result i32)
    (call_indirect $plugins (type $unary) (local.get $x) (i32.const 0)))
  (func $passed (export "passed") (param $f (ref null $unary)) (param $x i32) (result i32)
    (call_ref $unary (local.get $x) (local.get $f)))

  (func (export "_start") (result i32)
    (local $i i32) (local $total i32)
    (loop $again
      (local.set $total (call $builtin (local.get $total)))
      (br_if $again
        (i32.lt_u (local.tee $i (i32.add (local.get $i) (i32.const 1))) (i32.const 5000000))))
    (local.get $total)))
