;; Built from c-billed.c.
;; options: --for fuel
;; call: compare 0 2048 600
;; call: compare 1024 0 600
;; call: compare 65530 0 600
;;   traps: MemoryOutOfBounds
;; expect: wasm compare stretch does one step of the counters
;; expect: wasm compare stretch does into an offset
;; call: weigh -1
;; expect: wasm weigh offsets does into an offset
;; call: find 0 700 1
;; call: find 0 700 77
;; expect: wasm find sink does after its loop
;; call: swap 0 100
;; call: swap 0 65500
;;   traps: MemoryOutOfBounds
;; expect: wasm swap bulk does spelled out
(module $module.wasm
 (type (;0;) (func (param i32 i32 i32) (result i32)))
 (type (;1;) (func (param i32) (result i32)))
 (type (;2;) (func (param i32 i32)))
 (memory (;0;) 1)
 (global $__stack_pointer (;0;) (mut i32) i32.const 5184)
 (export "memory" (memory 0))
 (export "compare" (func $compare))
 (export "weigh" (func $weigh))
 (export "find" (func $find))
 (export "swap" (func $swap))
 (func $compare (;0;) (type 0) (param i32 i32 i32) (result i32)
  (local i32 i32)
  block ;; label = @1
   local.get 2
   i32.eqz
   br_if 0 (;@1;)
   loop ;; label = @2
    block ;; label = @3
     local.get 0
     i32.load8_u
     local.tee 3
     local.get 1
     i32.load8_u
     local.tee 4
     i32.eq
     br_if 0 (;@3;)
     local.get 3
     local.get 4
     i32.sub
     return
    end
    local.get 1
    i32.const 1
    i32.add
    local.set 1
    local.get 0
    i32.const 1
    i32.add
    local.set 0
    local.get 2
    i32.const -1
    i32.add
    local.tee 2
    br_if 0 (;@2;)
   end
  end
  i32.const 0
 )
 (func $weigh (;1;) (type 1) (param i32) (result i32)
  local.get 0
  i32.const 15
  i32.and
  i32.const 2
  i32.shl
  i32.const 1024
  i32.add
  i32.load
  local.get 0
  i32.const 26
  i32.shr_u
  i32.const 60
  i32.and
  i32.const 1024
  i32.add
  i32.load
  i32.add
 )
 (func $find (;2;) (type 0) (param i32 i32 i32) (result i32)
  block ;; label = @1
   local.get 1
   i32.eqz
   br_if 0 (;@1;)
   loop ;; label = @2
    block ;; label = @3
     local.get 0
     i32.load8_u
     local.get 2
     i32.ne
     br_if 0 (;@3;)
     local.get 0
     i32.const 1
     i32.add
     return
    end
    local.get 0
    i32.const 1
    i32.add
    local.set 0
    local.get 1
    i32.const -1
    i32.add
    local.tee 1
    br_if 0 (;@2;)
   end
  end
  i32.const 0
 )
 (func $swap (;3;) (type 2) (param i32 i32)
  (local i32)
  global.get $__stack_pointer
  i32.const 112
  i32.sub
  local.tee 2
  i32.const 12
  i32.add
  local.get 0
  i32.const 100
  memory.copy
  local.get 0
  local.get 1
  i32.const 100
  memory.copy
  local.get 1
  local.get 2
  i32.const 12
  i32.add
  i32.const 100
  memory.copy
 )
 (data $.rodata (;0;) (i32.const 1024) "\03\00\00\00\01\00\00\00\04\00\00\00\01\00\00\00\05\00\00\00\09\00\00\00\02\00\00\00\06\00\00\00\05\00\00\00\03\00\00\00\05\00\00\00\08\00\00\00\09\00\00\00\07\00\00\00\09\00\00\00\03\00\00\00")
 (@producers
  (processed-by "Debian clang" "19.1.7 (3~deb12u1)")
 )
 (@custom "target_features" (after data) "\05+\0bbulk-memory+\0amultivalue+\0fmutable-globals+\0freference-types+\08sign-ext")
)
