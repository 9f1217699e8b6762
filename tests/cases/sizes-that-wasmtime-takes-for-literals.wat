;; A bulk operator has a fuel check unless Wasmtime sees a small literal. Handlers and reference types change what it sees.
;; call: idle_handler
;; call: idle_outer_clause 1
;; call: always_fits
;; call: never_fits
;; call: never_null
;; call: empty_table 1
;; call: empty_table 0
;;   traps: IndirectCallToNull
(module
  (type $nothing (func))
  (memory (export "memory") 1)
  (table $empty 1 nullfuncref)
  (elem declare func $idle_handler)
  (func $idle_handler (export "idle_handler")
    (local $n i32)
    (local.set $n (i32.const 5))
    (block $out
      (try_table (catch_all $out) (i32.store (i32.const 64) (i32.const 1))))
    (memory.fill (i32.const 0) (i32.const 7) (local.get $n)))
  (func $idle_outer_clause (export "idle_outer_clause") (param $go i32)
    (local $n i32)
    (local.set $n (i32.const 5))
    (block $out
      (block $caught
        (try_table (catch_all $caught) (br $out)))
      (local.set $n (local.get $go)))
    (memory.fill (i32.const 8) (i32.const 7) (local.get $n)))
  (func $always_fits (export "always_fits")
    (memory.fill (i32.const 16) (i32.const 7) (ref.test funcref (table.get $empty (i32.const 0)))))
  (func $never_fits (export "never_fits")
    (memory.fill (i32.const 24) (i32.const 7) (ref.test (ref none) (ref.i31 (i32.const 1)))))
  (func $never_null (export "never_null")
    (memory.fill (i32.const 32) (i32.const 7) (ref.test nullfuncref (ref.func $idle_handler))))
  (func $empty_table (export "empty_table") (param $skip i32)
    (local $n i32)
    (local.set $n (i32.const 5))
    (block $out
      (br_if $out (local.get $skip))
      (call_indirect $empty (type $nothing) (i32.const 0))
      (local.set $n (i32.const 6)))
    (memory.fill (i32.const 40) (i32.const 7) (local.get $n))))
