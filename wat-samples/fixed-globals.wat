;; A global that is declared mutable, but that neither the module nor the host can write, is a
;; constant. Wasmtime does not know that, so the fill keeps its fuel check.
;;
;; call: fixed 1000
;; call: open
;; call: write
;; call: open
;; expect: default fixed globals does global 0 never changes
;; expect: wasm fixed globals does global 0 never changes
;; expect: default open globals never never changes
(module
  (memory (export "memory") 1)
  (global $size (mut i32) (i32.const 10))
  (global $written (mut i32) (i32.const 20))
  (global $exported (export "global") (mut i32) (i32.const 30))

  (func $fixed (export "fixed") (param $x i32) (result i32)
    (memory.fill (i32.const 0) (local.get $x) (global.get $size))
    (i32.div_u (local.get $x) (global.get $size)))

  (func $open (export "open") (result i32)
    (i32.add (global.get $written) (global.get $exported)))

  (func (export "write")
    (global.set $written (i32.const 21)))

  (func (export "_start") (result i32)
    (local $i i32) (local $total i32)
    (loop $again
      (local.set $total (i32.add (local.get $total) (i32.rem_u (local.get $i) (global.get $size))))
      (br_if $again
        (i32.lt_u (local.tee $i (i32.add (local.get $i) (i32.const 1))) (i32.const 5000000))))
    (local.get $total)))
