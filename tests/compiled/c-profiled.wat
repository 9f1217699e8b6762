;; Built from c-profiled.c.
;; options: --trained
;; call: train
;; call: gather 0 100 1
;; call: gather 0 100 3
;; call: gather 65400 300 1
;;   traps: MemoryOutOfBounds
;; expect: default gather assume does made constants
;; expect: sandbox gather vectorize does strided
;; call: fold 0 20
;; call: fold 1 20
;; expect: default fold bind does the profile has seen
;; expect: default fold inline does at a hot call
;; expect: wasm fold inline does at a hot call
;; call: interpret 20
;; call: interpret 64
;; expect: default interpret cases does hot case first
;; expect: default interpret trace does ordered by weight
(module $module.wasm
 (type (;0;) (func (param i32) (result i32)))
 (type (;1;) (func (param i32 i32 i32) (result i32)))
 (type (;2;) (func (param i32 i32) (result i32)))
 (type (;3;) (func (result i32)))
 (table (;0;) 3 3 funcref)
 (memory (;0;) 1)
 (global $__stack_pointer (;0;) (mut i32) i32.const 5216)
 (export "memory" (memory 0))
 (export "gather" (func $gather))
 (export "fold" (func $fold))
 (export "interpret" (func $interpret))
 (export "train" (func $train))
 (elem (;0;) (i32.const 1) func $flip $stir)
 (func $gather (;0;) (type 1) (param i32 i32 i32) (result i32)
  (local i32 i32)
  block ;; label = @1
   local.get 1
   i32.const 1
   i32.ge_s
   br_if 0 (;@1;)
   i32.const 0
   return
  end
  local.get 1
  i32.const 3
  i32.and
  local.set 3
  block ;; label = @1
   block ;; label = @2
    local.get 1
    i32.const 4
    i32.ge_u
    br_if 0 (;@2;)
    i32.const 0
    local.set 1
    br 1 (;@1;)
   end
   local.get 1
   i32.const 2147483644
   i32.and
   local.set 4
   i32.const 0
   local.set 1
   loop ;; label = @2
    local.get 1
    local.get 0
    i32.load8_u
    i32.add
    local.get 0
    local.get 2
    i32.add
    local.tee 0
    i32.load8_u
    i32.add
    local.get 0
    local.get 2
    i32.add
    local.tee 0
    i32.load8_u
    i32.add
    local.get 0
    local.get 2
    i32.add
    local.tee 0
    i32.load8_u
    i32.add
    local.set 1
    local.get 0
    local.get 2
    i32.add
    local.set 0
    local.get 4
    i32.const -4
    i32.add
    local.tee 4
    br_if 0 (;@2;)
   end
  end
  block ;; label = @1
   local.get 3
   i32.eqz
   br_if 0 (;@1;)
   loop ;; label = @2
    local.get 1
    local.get 0
    i32.load8_u
    i32.add
    local.set 1
    local.get 0
    local.get 2
    i32.add
    local.set 0
    local.get 3
    i32.const -1
    i32.add
    local.tee 3
    br_if 0 (;@2;)
   end
  end
  local.get 1
 )
 (func $fold (;1;) (type 2) (param i32 i32) (result i32)
  (local i32 i32)
  block ;; label = @1
   local.get 1
   br_if 0 (;@1;)
   i32.const 1
   return
  end
  local.get 1
  i32.const -1
  i32.add
  local.set 1
  i32.const 1
  local.set 2
  local.get 0
  i32.const 1
  i32.and
  i32.const 2
  i32.shl
  i32.const 1024
  i32.add
  i32.load
  local.set 3
  loop ;; label = @1
   local.get 1
   local.get 2
   i32.add
   local.get 3
   call_indirect (type 0)
   local.set 2
   local.get 1
   i32.const -1
   i32.add
   local.tee 0
   local.set 1
   local.get 0
   i32.const -1
   i32.ne
   br_if 0 (;@1;)
  end
  local.get 2
 )
 (func $interpret (;2;) (type 0) (param i32) (result i32)
  (local i32 i32)
  block ;; label = @1
   block ;; label = @2
    local.get 0
    br_if 0 (;@2;)
    i32.const 1
    local.set 0
    br 1 (;@1;)
   end
   i32.const 0
   local.set 1
   i32.const 0
   local.get 0
   i32.sub
   local.set 2
   i32.const 1
   local.set 0
   loop ;; label = @2
    block ;; label = @3
     block ;; label = @4
      block ;; label = @5
       block ;; label = @6
        block ;; label = @7
         block ;; label = @8
          block ;; label = @9
           block ;; label = @10
            block ;; label = @11
             local.get 1
             i32.const 1056
             i32.add
             i32.load8_u
             br_table 0 (;@11;) 1 (;@10;) 2 (;@9;) 3 (;@8;) 4 (;@7;) 5 (;@6;) 6 (;@5;) 7 (;@4;) 8 (;@3;)
            end
            local.get 0
            i32.const 11
            i32.add
            local.set 0
            br 7 (;@3;)
           end
           local.get 0
           i32.const 13
           i32.mul
           local.set 0
           br 6 (;@3;)
          end
          local.get 0
          i32.const 3
          i32.shr_u
          local.get 0
          i32.xor
          local.set 0
          br 5 (;@3;)
         end
         local.get 0
         local.get 0
         i32.const 2
         i32.shl
         i32.add
         i32.const 1
         i32.add
         local.set 0
         br 4 (;@3;)
        end
        local.get 0
        i32.const -1
        i32.xor
        local.set 0
        br 3 (;@3;)
       end
       local.get 2
       local.get 0
       i32.add
       local.get 1
       i32.add
       i32.const 1
       i32.add
       local.set 0
       br 2 (;@3;)
      end
      local.get 0
      i32.const 3
      i32.div_u
      local.set 0
      br 1 (;@3;)
     end
     local.get 0
     i32.const 1
     i32.shl
     local.set 0
    end
    local.get 2
    local.get 1
    i32.const 1
    i32.add
    local.tee 1
    i32.add
    br_if 0 (;@2;)
   end
  end
  local.get 0
 )
 (func $train (;3;) (type 3) (result i32)
  (local i32 i32)
  i32.const 0
  local.set 0
  block ;; label = @1
   i32.const 0
   i32.load offset=1040
   i32.const 1
   i32.lt_s
   br_if 0 (;@1;)
   i32.const 0
   local.set 1
   i32.const 0
   local.set 0
   loop ;; label = @2
    i32.const 1056
    i32.const 0
    i32.load offset=1040
    i32.const 6
    i32.shl
    i32.const 0
    i32.load offset=1040
    call $gather
    local.get 0
    i32.add
    i32.const 0
    i32.load offset=1040
    i32.const 0
    i32.load offset=1040
    i32.const 20
    i32.mul
    call $fold
    i32.add
    i32.const 0
    i32.load offset=1040
    i32.const 20
    i32.mul
    call $interpret
    i32.add
    local.set 0
    local.get 1
    i32.const 1
    i32.add
    local.tee 1
    i32.const 0
    i32.load offset=1040
    i32.const 2
    i32.shl
    i32.lt_s
    br_if 0 (;@2;)
   end
  end
  local.get 0
 )
 (func $flip (;4;) (type 0) (param i32) (result i32)
  local.get 0
  i32.const -1
  i32.xor
 )
 (func $stir (;5;) (type 0) (param i32) (result i32)
  local.get 0
  i32.const 3
  i32.shr_u
  local.get 0
  i32.xor
  i32.const -1640531535
  i32.mul
  local.tee 0
  i32.const 4
  i32.shr_u
  local.get 0
  i32.xor
  i32.const -1640531535
  i32.mul
  local.tee 0
  i32.const 5
  i32.shr_u
  local.get 0
  i32.xor
  i32.const -1640531535
  i32.mul
  local.tee 0
  i32.const 6
  i32.shr_u
  local.get 0
  i32.xor
  i32.const -1640531535
  i32.mul
  local.tee 0
  i32.const 7
  i32.shr_u
  local.get 0
  i32.xor
  i32.const -1640531535
  i32.mul
  local.tee 0
  i32.const 8
  i32.shr_u
  local.get 0
  i32.xor
  i32.const -1640531535
  i32.mul
  local.tee 0
  i32.const 9
  i32.shr_u
  local.get 0
  i32.xor
  i32.const -1640531535
  i32.mul
  local.tee 0
  i32.const 10
  i32.shr_u
  local.get 0
  i32.xor
  i32.const -1640531535
  i32.mul
  local.tee 0
  i32.const 11
  i32.shr_u
  local.get 0
  i32.xor
  i32.const -1640531535
  i32.mul
  local.tee 0
  i32.const 12
  i32.shr_u
  local.get 0
  i32.xor
  i32.const -1640531535
  i32.mul
  local.tee 0
  i32.const 13
  i32.shr_u
  local.get 0
  i32.xor
  i32.const -1640531535
  i32.mul
  local.tee 0
  i32.const 3
  i32.shr_u
  local.get 0
  i32.xor
  i32.const -1640531535
  i32.mul
  local.tee 0
  i32.const 4
  i32.shr_u
  local.get 0
  i32.xor
  i32.const -1640531535
  i32.mul
  local.tee 0
  i32.const 5
  i32.shr_u
  local.get 0
  i32.xor
  i32.const -1640531535
  i32.mul
  local.tee 0
  i32.const 6
  i32.shr_u
  local.get 0
  i32.xor
  i32.const -1640531535
  i32.mul
  local.tee 0
  i32.const 7
  i32.shr_u
  local.get 0
  i32.xor
  i32.const -1640531535
  i32.mul
  local.tee 0
  i32.const 8
  i32.shr_u
  local.get 0
  i32.xor
  i32.const -1640531535
  i32.mul
  local.tee 0
  i32.const 9
  i32.shr_u
  local.get 0
  i32.xor
  i32.const -1640531535
  i32.mul
  local.tee 0
  i32.const 10
  i32.shr_u
  local.get 0
  i32.xor
  i32.const -1640531535
  i32.mul
  local.tee 0
  i32.const 11
  i32.shr_u
  local.get 0
  i32.xor
  i32.const -1640531535
  i32.mul
  local.tee 0
  i32.const 12
  i32.shr_u
  local.get 0
  i32.xor
  i32.const -1640531535
  i32.mul
  local.tee 0
  i32.const 13
  i32.shr_u
  local.get 0
  i32.xor
  i32.const -1640531535
  i32.mul
  local.tee 0
  i32.const 3
  i32.shr_u
  local.get 0
  i32.xor
  i32.const -1640531535
  i32.mul
  local.tee 0
  i32.const 4
  i32.shr_u
  local.get 0
  i32.xor
  i32.const -1640531535
  i32.mul
  local.tee 0
  i32.const 5
  i32.shr_u
  local.get 0
  i32.xor
  i32.const -1640531535
  i32.mul
  local.tee 0
  i32.const 6
  i32.shr_u
  local.get 0
  i32.xor
  i32.const -1640531535
  i32.mul
  local.tee 0
  i32.const 7
  i32.shr_u
  local.get 0
  i32.xor
  i32.const -1640531535
  i32.mul
  local.tee 0
  i32.const 8
  i32.shr_u
  local.get 0
  i32.xor
  i32.const -1640531535
  i32.mul
  local.tee 0
  i32.const 9
  i32.shr_u
  local.get 0
  i32.xor
  i32.const -1640531535
  i32.mul
  local.tee 0
  i32.const 10
  i32.shr_u
  local.get 0
  i32.xor
  i32.const -1640531535
  i32.mul
 )
 (data $.rodata (;0;) (i32.const 1024) "\01\00\00\00\02\00\00\00")
 (data $.data (;1;) (i32.const 1040) "\01\00\00\00\00\00\00\00\00\00\00\00\00\00\00\00\03\03\00\03\03\01\03\03\03\02\03\04\03\03\05\03\06\03\03\07\00\00\00\00\00\00\00\00\00\00\00\00\00\00\00\00\00\00\00\00\00\00\00\00\00\00\00\00\00\00\00\00\00\00\00\00\00\00\00\00\00\00\00\00")
 (@producers
  (processed-by "Debian clang" "19.1.7 (3~deb12u1)")
 )
 (@custom "target_features" (after data) "\05+\0bbulk-memory+\0amultivalue+\0fmutable-globals+\0freference-types+\08sign-ext")
)
