;; Built from c-scalars.c.
;; call: blit 8192 0 300 1
;; call: blit 8192 8000 300 2
;; call: blit 65400 0 300 0
;;   traps: MemoryOutOfBounds
;; expect: default blit unswitch does invariant test
;; expect: default blit vectorize does made a fast copy
;; expect: wasm blit unswitch does invariant test
;; call: digits 8192 4000000000 10
;; call: digits 8192 77 0
;;   traps: IntegerDivisionByZero
;; expect: default digits reciprocal does multiplied
;; call: root 20000 3
;; expect: epoch root repeat does with every test
;; expect: epoch root epochs does another covers
;; call: pair 5 6
;; expect: fuel pair meters does one test
;; call: cycle 20000 1
;; expect: default cycle partial does reused
;; call: announce 3 9
;; expect: default announce counters does counted to zero
;; expect: wasm announce counters does counted to zero
;; call: repeat 0 3
;;   traps: IndirectCallToNull
;; call: choose 1 3
;; options: --skip-passes bind
;; expect: default repeat peel does first iteration
;; expect: default repeat signatures does earlier call
;; options:
(module $module.wasm
 (type (;0;) (func (param i32) (result i32)))
 (type (;1;) (func (param i32 i32 i32 i32)))
 (type (;2;) (func (param i32 i32 i32) (result i32)))
 (type (;3;) (func (param i32 i32) (result i32)))
 (type (;4;) (func (param i32 i32)))
 (import "host" "observe" (func $observe (;0;) (type 0)))
 (table (;0;) 3 3 funcref)
 (memory (;0;) 1)
 (global $__stack_pointer (;0;) (mut i32) i32.const 5120)
 (export "memory" (memory 0))
 (export "blit" (func $blit))
 (export "digits" (func $digits))
 (export "root" (func $root))
 (export "pair" (func $pair))
 (export "cycle" (func $cycle))
 (export "announce" (func $announce))
 (export "repeat" (func $repeat))
 (export "choose" (func $choose))
 (elem (;0;) (i32.const 1) func $twice $square)
 (func $blit (;1;) (type 1) (param i32 i32 i32 i32)
  (local i32)
  block ;; label = @1
   local.get 2
   i32.const 1
   i32.lt_s
   br_if 0 (;@1;)
   local.get 3
   i32.const -1
   i32.add
   local.set 4
   loop ;; label = @2
    local.get 1
    i32.load8_u
    local.set 3
    block ;; label = @3
     block ;; label = @4
      block ;; label = @5
       local.get 4
       br_table 0 (;@5;) 1 (;@4;) 2 (;@3;)
      end
      local.get 0
      i32.load8_u
      local.get 3
      i32.xor
      local.set 3
      br 1 (;@3;)
     end
     local.get 3
     i32.const 255
     i32.and
     local.get 0
     i32.load8_u
     i32.add
     i32.const 1
     i32.add
     i32.const 1
     i32.shr_u
     local.set 3
    end
    local.get 0
    local.get 3
    i32.store8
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
 )
 (func $digits (;2;) (type 2) (param i32 i32 i32) (result i32)
  (local i32 i32 i32)
  i32.const 0
  local.set 3
  loop ;; label = @1
   local.get 0
   local.get 3
   i32.add
   local.get 1
   local.get 1
   local.get 2
   i32.div_u
   local.tee 4
   local.get 2
   i32.mul
   i32.sub
   i32.store8
   local.get 3
   i32.const 1
   i32.add
   local.set 3
   local.get 1
   local.get 2
   i32.ge_u
   local.set 5
   local.get 4
   local.set 1
   local.get 5
   br_if 0 (;@1;)
  end
  local.get 3
 )
 (func $root (;3;) (type 3) (param i32 i32) (result i32)
  (local i32)
  loop ;; label = @1
   local.get 1
   local.tee 2
   local.get 0
   local.get 2
   i32.const 2
   i32.shl
   i32.add
   i32.load
   local.tee 1
   i32.ne
   br_if 0 (;@1;)
  end
  local.get 2
 )
 (func $pair (;4;) (type 3) (param i32 i32) (result i32)
  local.get 0
  call $scramble
  local.get 1
  i32.add
  call $scramble
 )
 (func $scramble (;5;) (type 0) (param i32) (result i32)
  local.get 0
  i32.const 15
  i32.shr_u
  local.get 0
  i32.xor
  i32.const 739982445
  i32.mul
 )
 (func $cycle (;6;) (type 3) (param i32 i32) (result i32)
  (local i32)
  block ;; label = @1
   loop ;; label = @2
    local.get 0
    local.get 1
    call $item
    local.get 1
    i32.const 5
    i32.mul
    i32.const 1
    i32.add
    i32.const 255
    i32.and
    local.tee 2
    i32.eq
    br_if 1 (;@1;)
    local.get 2
    local.set 1
    local.get 2
    br_if 0 (;@2;)
   end
  end
  local.get 2
 )
 (func $item (;7;) (type 3) (param i32 i32) (result i32)
  local.get 0
  i32.load offset=4
  local.get 1
  i32.const 2
  i32.shl
  i32.add
  i32.load
 )
 (func $announce (;8;) (type 4) (param i32 i32)
  loop ;; label = @1
   i32.const 0
   call $observe
   drop
   local.get 0
   i32.const 1
   i32.add
   local.tee 0
   local.get 1
   i32.lt_s
   br_if 0 (;@1;)
  end
 )
 (func $repeat (;9;) (type 3) (param i32 i32) (result i32)
  (local i32 i32)
  block ;; label = @1
   local.get 1
   br_if 0 (;@1;)
   i32.const 0
   return
  end
  local.get 1
  i32.const 7
  i32.and
  local.set 2
  block ;; label = @1
   block ;; label = @2
    local.get 1
    i32.const 8
    i32.ge_u
    br_if 0 (;@2;)
    i32.const 0
    local.set 1
    br 1 (;@1;)
   end
   local.get 1
   i32.const -8
   i32.and
   local.set 3
   i32.const 0
   local.set 1
   loop ;; label = @2
    local.get 1
    local.get 0
    call_indirect (type 0)
    local.get 0
    call_indirect (type 0)
    local.get 0
    call_indirect (type 0)
    local.get 0
    call_indirect (type 0)
    local.get 0
    call_indirect (type 0)
    local.get 0
    call_indirect (type 0)
    local.get 0
    call_indirect (type 0)
    local.get 0
    call_indirect (type 0)
    local.set 1
    local.get 3
    i32.const -8
    i32.add
    local.tee 3
    br_if 0 (;@2;)
   end
  end
  block ;; label = @1
   local.get 2
   i32.eqz
   br_if 0 (;@1;)
   loop ;; label = @2
    local.get 1
    local.get 0
    call_indirect (type 0)
    local.set 1
    local.get 2
    i32.const -1
    i32.add
    local.tee 2
    br_if 0 (;@2;)
   end
  end
  local.get 1
 )
 (func $choose (;10;) (type 3) (param i32 i32) (result i32)
  i32.const 1
  i32.const 2
  local.get 0
  select
  local.get 1
  call $repeat
 )
 (func $twice (;11;) (type 0) (param i32) (result i32)
  local.get 0
  i32.const 1
  i32.shl
  i32.const 1
  i32.or
 )
 (func $square (;12;) (type 0) (param i32) (result i32)
  local.get 0
  local.get 0
  i32.mul
  i32.const 2
  i32.or
 )
 (@producers
  (processed-by "Debian clang" "19.1.7 (3~deb12u1)")
 )
 (@custom "target_features" (after code) "\05+\0bbulk-memory+\0amultivalue+\0fmutable-globals+\0freference-types+\08sign-ext")
)
