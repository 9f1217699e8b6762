;; Exceptions of every shape cross our frames and stock's, which has `boxed`. Loops in a
;; `try_table` are still versioned, and a handler sees the memory that the callee grew.
;; call: sum 0 300 -1
;; call: sum 0 300 77
;; call: sum 65000 300 -1
;;   traps: MemoryOutOfBounds
;; call: retry 0
;; call: retry 40
;; call: values 0
;; call: values 1
;; call: values 2
;; call: values 3
;;   traps: threw an exception
;; call: cleanup 0
;; call: cleanup 5
;; call: grown
;; call: null
;;   traps: NullReference
;; call: escape 3
;;   traps: threw an exception
;; expect: sandbox sum version does no fuel check
;; expect: sandbox retry vectorize does no fuel check
(module
  (import "host" "observe" (func $observe (param i32) (result i32)))
  (type $box (struct (field i32)))
  (type $unary (func (param i32) (result i32)))
  (memory (export "memory") 1 3)
  (table funcref (elem $fail_at_zero $boxed))
  (global $cleaned (export "cleaned") (mut i32) (i32.const 0))
  (tag $one (param i32))
  (tag $many (param i64 f32 v128 f64))
  (tag $none)
  (tag $stray)
  (func $fail_at_zero (type $unary)
    (if (i32.eqz (local.get 0)) (then (throw $one (i32.const 1234))))
    (i32.mul (local.get 0) (i32.const 3)))
  (func $boxed (type $unary)
    (local $kept (ref $box))
    (local.set $kept (struct.new $box (local.get 0)))
    (drop (call $fail_at_zero (local.get 0)))
    (struct.get $box 0 (local.get $kept)))
  (func $sum (export "sum") (param $p i32) (param $n i32) (param $bad i32) (result i32)
    (local $s i32) (local $i i32)
    (block $caught (result i32)
      (try_table (catch $one $caught)
        (loop $next
          (i32.store (local.get $p) (local.get $i))
          (local.set $s (i32.add (local.get $s) (i32.load offset=4 (local.get $p))))
          (if (i32.eq (local.get $i) (local.get $bad))
            (then (local.set $s (call $boxed (i32.const 0)))))
          (local.set $p (i32.add (local.get $p) (i32.const 4)))
          (br_if $next (i32.ne (local.tee $i (i32.add (local.get $i) (i32.const 1))) (local.get $n)))))
      (i32.const 0))
    (i32.add (i32.add (local.get $s) (local.get $i))))
  ;; The handler goes back to the top of a loop, and a result leaves that loop.
  (func $retry (export "retry") (param $n i32) (result i32)
    (local $i i32) (local $got i32) (local $tries i32)
    (i32.const 5)
    (loop $again (param i32)
      (local.set $tries (i32.add (local.get $tries)))
      (local.set $i (i32.const 0))
      (loop $fill
        (i32.store8 (local.get $i) (local.get $tries))
        (br_if $fill (i32.le_u (local.tee $i (i32.add (local.get $i) (i32.const 1))) (local.get $n))))
      (try_table (catch $one $again)
        (local.set $got
          (call_indirect (type $unary)
            (i32.gt_u (local.get $tries) (i32.const 4000)) (i32.and (local.get $n) (i32.const 1))))))
    (i32.add (local.get $got) (local.get $tries)))
  (func $raise (param $which i32)
    (block (block (block (block (br_table 0 1 2 3 (local.get $which)))
      (throw $one (i32.const -7)))
      (throw $many (i64.const 0x123456789) (f32.const 1.5) (v128.const i64x2 11 13) (f64.const -3)))
      (throw $none))
    (throw $stray))
  (func $values (export "values") (param $which i32) (result i64)
    (local $v v128) (local $d f64)
    (block $nothing
      (block $several (result i64 f32 v128 f64)
        (block $single (result i32)
          (try_table (catch $none $nothing)
            (try_table (catch $one $single) (catch $many $several) (call $raise (local.get $which))))
          (unreachable))
        (return (i64.extend_i32_s)))
      (local.set $d) (local.set $v)
      (return
        (i64.add
          (i64.add (i64.trunc_f32_s))
          (i64.add (i64x2.extract_lane 1 (local.get $v)) (i64.trunc_f64_s (local.get $d))))))
    (i64.const 99))
  ;; As C++ runs a destructor: the exception is held across calls that collect, and thrown again.
  (func $cleanup (export "cleanup") (param $x i32) (result i32)
    (local $held exnref)
    (block $outer (result i32 exnref)
      (try_table (catch_ref $one $outer)
        (local.set $held
          (block $unwind (result exnref)
            (try_table (catch_all_ref $unwind) (return (call $boxed (local.get $x))))
            (unreachable)))
        (global.set $cleaned (call $observe (call $boxed (i32.const 9))))
        (throw_ref (local.get $held)))
      (unreachable))
    (drop))
  (func $grow_and_throw (drop (memory.grow (i32.const 1))) (throw $none))
  (func $grown (export "grown") (result i32)
    (i32.store (i32.const 8) (i32.const 41))
    (block $caught (try_table (catch_all $caught) (call $grow_and_throw)))
    (i32.store (i32.const 70000) (i32.load (i32.const 8)))
    (i32.load (i32.const 70000)))
  (func $null (export "null")
    (block $caught (try_table (catch_all $caught) (throw_ref (ref.null exn)))))
  ;; A tail call has left the handlers behind.
  (func $escape (export "escape") (param $which i32)
    (block $caught (try_table (catch_all $caught) (return_call $raise (local.get $which))))))
