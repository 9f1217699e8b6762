;; Built from rust-loops.rs.
;; call: prefix_sums 8192 300 300
;; call: prefix_sums 8192 100 300
;;   traps: UnreachableCodeReached
;; call: prefix_sums 65000 300 300
;;   traps: MemoryOutOfBounds
;; expect: sandbox prefix_sums estimate does cold
;; expect: sandbox prefix_sums version does strided and unchecked
;; expect: wasm look_up params does for a zero
;; call: look_up 8192 200 8192 256
;; call: look_up 8192 200 8192 100
;;   traps: UnreachableCodeReached
;; expect: sandbox look_up version does strided and unchecked
;; call: reverse 8192 300 10 290
;; call: reverse 8192 200 10 290
;;   traps: UnreachableCodeReached
;; expect: sandbox reverse vectorize does 3 exits counted
;; expect: sandbox reverse vectorize never checks left
;; call: shifted 8192 200 5 -2
;; call: shifted 8192 200 2147483500 7
;;   traps: UnreachableCodeReached
;; expect: sandbox shifted vectorize does exits counted
;; expect: sandbox shifted vectorize never checks left
(module $module.wasm
 (type (;0;) (func (param i32 i32 i32 i32) (result i32)))
 (type (;1;) (func (param i32 i32)))
 (type (;2;) (func (param i32 i32 i32)))
 (type (;3;) (func (param i32 i32 i32 i32)))
 (type (;4;) (func))
 (memory (;0;) 1)
 (global $__stack_pointer (;0;) (mut i32) i32.const 4096)
 (global (;1;) i32 i32.const 4096)
 (global (;2;) i32 i32.const 4096)
 (export "memory" (memory 0))
 (export "look_up" (func $look_up))
 (export "prefix_sums" (func $prefix_sums))
 (export "reverse" (func $reverse))
 (export "shifted" (func $shifted))
 (export "__data_end" (global 1))
 (export "__heap_base" (global 2))
 (func $look_up (;0;) (type 0) (param i32 i32 i32 i32) (result i32)
  (local i32 i32)
  i32.const 0
  local.set 4
  block ;; label = @1
   block ;; label = @2
    local.get 1
    i32.eqz
    br_if 0 (;@2;)
    loop ;; label = @3
     local.get 3
     local.get 0
     i32.load8_u
     local.tee 5
     i32.le_u
     br_if 2 (;@1;)
     local.get 4
     i32.const 1
     i32.rotl
     local.get 2
     local.get 5
     i32.const 1
     i32.shl
     i32.add
     i32.load16_u
     i32.xor
     local.set 4
     local.get 0
     i32.const 1
     i32.add
     local.set 0
     local.get 1
     i32.const -1
     i32.add
     local.tee 1
     br_if 0 (;@3;)
    end
   end
   local.get 4
   return
  end
  local.get 5
  local.get 3
  call $_RNvNtCs3O6bguQwcd4_4core9panicking18panic_bounds_check
  unreachable
 )
 (func $_RNvNtCs3O6bguQwcd4_4core9panicking18panic_bounds_check (;1;) (type 1) (param i32 i32)
  call $_RNvNtCs3O6bguQwcd4_4core9panicking9panic_fmt
  unreachable
 )
 (func $prefix_sums (;2;) (type 2) (param i32 i32 i32)
  (local i32 i32 i32 i32)
  block ;; label = @1
   block ;; label = @2
    block ;; label = @3
     local.get 2
     i32.const 2
     i32.lt_u
     br_if 0 (;@3;)
     local.get 2
     i32.const -1
     i32.add
     local.set 3
     local.get 1
     i32.const 1
     local.get 1
     i32.const 1
     i32.gt_u
     select
     local.tee 4
     i32.const -1
     i32.add
     local.set 5
     i32.const 0
     local.set 2
     loop ;; label = @4
      local.get 1
      local.get 2
      i32.eq
      br_if 3 (;@1;)
      local.get 5
      local.get 2
      i32.eq
      br_if 2 (;@2;)
      local.get 0
      i32.const 4
      i32.add
      local.tee 6
      local.get 2
      local.get 0
      i32.load
      i32.add
      i32.const 1
      i32.add
      i32.store
      local.get 6
      local.set 0
      local.get 3
      local.get 2
      i32.const 1
      i32.add
      local.tee 2
      i32.ne
      br_if 0 (;@4;)
     end
    end
    return
   end
   local.get 4
   local.get 1
   call $_RNvNtCs3O6bguQwcd4_4core9panicking18panic_bounds_check
   unreachable
  end
  local.get 2
  local.get 1
  call $_RNvNtCs3O6bguQwcd4_4core9panicking18panic_bounds_check
  unreachable
 )
 (func $reverse (;3;) (type 3) (param i32 i32 i32 i32)
  (local i32 i32 i32 i32)
  block ;; label = @1
   block ;; label = @2
    block ;; label = @3
     local.get 2
     local.get 3
     i32.ge_u
     br_if 0 (;@3;)
     local.get 2
     local.get 1
     local.get 2
     local.get 1
     i32.gt_u
     select
     local.set 4
     loop ;; label = @4
      local.get 4
      local.get 2
      i32.eq
      br_if 3 (;@1;)
      local.get 3
      local.get 1
      i32.ge_u
      br_if 2 (;@2;)
      local.get 0
      local.get 2
      i32.add
      local.tee 5
      i32.load8_u
      local.set 6
      local.get 5
      local.get 0
      local.get 3
      i32.add
      local.tee 7
      i32.load8_u
      i32.store8
      local.get 7
      local.get 6
      i32.store8
      local.get 2
      i32.const 1
      i32.add
      local.tee 2
      local.get 3
      i32.const -1
      i32.add
      local.tee 3
      i32.lt_u
      br_if 0 (;@4;)
     end
    end
    return
   end
   local.get 3
   local.get 1
   call $_RNvNtCs3O6bguQwcd4_4core9panicking18panic_bounds_check
   unreachable
  end
  local.get 4
  local.get 1
  call $_RNvNtCs3O6bguQwcd4_4core9panicking18panic_bounds_check
  unreachable
 )
 (func $shifted (;4;) (type 3) (param i32 i32 i32 i32)
  (local i32 i32)
  block ;; label = @1
   block ;; label = @2
    local.get 1
    i32.eqz
    br_if 0 (;@2;)
    local.get 1
    i32.const 2
    i32.shl
    local.set 1
    local.get 3
    i32.const 0
    i32.lt_s
    local.set 4
    loop ;; label = @3
     local.get 4
     local.get 2
     local.get 3
     i32.add
     local.tee 5
     local.get 2
     i32.lt_s
     i32.xor
     br_if 2 (;@1;)
     local.get 0
     local.get 5
     i32.store
     local.get 2
     i32.const 1
     i32.add
     local.set 2
     local.get 0
     i32.const 4
     i32.add
     local.set 0
     local.get 1
     i32.const -4
     i32.add
     local.tee 1
     br_if 0 (;@3;)
    end
   end
   return
  end
  call $_RNvNtNtNtCs3O6bguQwcd4_4core3num3imp14overflow_panic3add
  unreachable
 )
 (func $_RNvNtNtNtCs3O6bguQwcd4_4core3num3imp14overflow_panic3add (;5;) (type 4)
  call $_RNvNtCs3O6bguQwcd4_4core9panicking9panic_fmt
  unreachable
 )
 (func $_RNvNtCs3O6bguQwcd4_4core9panicking9panic_fmt (;6;) (type 4)
  unreachable
 )
 (@producers
  (language "Rust" "")
  (processed-by "rustc" "1.96.0 (ac68faa20 2026-05-25)")
 )
 (@custom "target_features" (after code) "\08+\0bbulk-memory+\0fbulk-memory-opt+\16call-indirect-overlong+\0amultivalue+\0fmutable-globals+\13nontrapping-fptoint+\0freference-types+\08sign-ext")
)
