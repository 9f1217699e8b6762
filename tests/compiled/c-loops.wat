;; Built from c-loops.c.
;; call: scramble 0 700
;; call: scramble 65200 84
;; expect: sandbox scramble version does strided and unchecked
;; expect: wasm scramble place does where it is used
;; expect: default scramble divide does multiplied instead of dividing
;; call: add 4096 0 1024 101
;; call: add 4 0 8 64
;; call: add 65400 0 1024 80
;;   traps: MemoryOutOfBounds
;; expect: sandbox add vectorize does 6 accesses strided and unchecked, 1 exits counted, no fuel check
;; expect: sandbox add charges does merged fuel charges
;; expect: sandbox add shape does base and length
;; expect: default add shape does base and length
;; call: backwards 0 120
;; call: backwards -400 220
;;   traps: MemoryOutOfBounds
;; expect: bounds backwards version does strided and unchecked
;; call: column 0 12 90
;; call: column 2000 -3 90
;; call: column 0 1000 90
;;   traps: MemoryOutOfBounds
;; expect: sandbox column version does strided and unchecked
;; call: escape 8192 0 200
;; expect: sandbox escape version does with side exits
;; expect: sandbox escape vectorize refuses make a call
;; expect: fuel escape version refuses few checks to lose
;; call: report 0 5
;; expect: sandbox report version refuses every iteration makes a call
;; call: chase 0 40
;; expect: bounds chase version never strided
;; call: butterflies 4096 0
;; call: butterflies 4096 65480
;;   traps: MemoryOutOfBounds
;; expect: default butterflies schedule does shortened live ranges
(module $module.wasm
 (type (;0;) (func (param i32) (result i32)))
 (type (;1;) (func (param i32 i32)))
 (type (;2;) (func (param i32 i32 i32 i32)))
 (type (;3;) (func (param i32 i32) (result i32)))
 (type (;4;) (func (param i32 i32 i32) (result i32)))
 (type (;5;) (func (param i32 i32 i32)))
 (import "host" "observe" (func $observe (;0;) (type 0)))
 (memory (;0;) 1)
 (global $__stack_pointer (;0;) (mut i32) i32.const 5120)
 (export "memory" (memory 0))
 (export "scramble" (func $scramble))
 (export "add" (func $add))
 (export "backwards" (func $backwards))
 (export "column" (func $column))
 (export "escape" (func $escape))
 (export "report" (func $report))
 (export "chase" (func $chase))
 (export "butterflies" (func $butterflies))
 (func $scramble (;1;) (type 1) (param i32 i32)
  (local i32 i32 i32 i32 i32)
  block ;; label = @1
   local.get 1
   i32.const 1
   i32.lt_s
   br_if 0 (;@1;)
   local.get 1
   i32.const 1
   i32.and
   local.set 2
   i32.const 0
   local.set 3
   block ;; label = @2
    local.get 1
    i32.const 1
    i32.eq
    br_if 0 (;@2;)
    local.get 1
    i32.const 2147483646
    i32.and
    local.set 4
    i32.const -1640531535
    local.set 5
    i32.const 0
    local.set 6
    local.get 0
    local.set 1
    i32.const 0
    local.set 3
    loop ;; label = @3
     local.get 1
     i32.const 4
     i32.add
     local.get 5
     i32.const 100003
     i32.rem_u
     i32.store
     local.get 1
     local.get 6
     i32.const 100003
     i32.rem_u
     i32.store
     local.get 6
     i32.const 1013904226
     i32.add
     local.set 6
     local.get 1
     i32.const 8
     i32.add
     local.set 1
     local.get 5
     i32.const 1013904226
     i32.add
     local.set 5
     local.get 4
     local.get 3
     i32.const 2
     i32.add
     local.tee 3
     i32.ne
     br_if 0 (;@3;)
    end
   end
   local.get 2
   i32.eqz
   br_if 0 (;@1;)
   local.get 0
   local.get 3
   i32.const 2
   i32.shl
   i32.add
   local.get 3
   i32.const -1640531535
   i32.mul
   i32.const 100003
   i32.rem_u
   i32.store
  end
 )
 (func $add (;2;) (type 2) (param i32 i32 i32 i32)
  (local i32 i32 i32 i32 i32)
  block ;; label = @1
   local.get 3
   i32.const 1
   i32.lt_s
   br_if 0 (;@1;)
   local.get 3
   i32.const 1
   i32.and
   local.set 4
   i32.const 0
   local.set 5
   block ;; label = @2
    local.get 3
    i32.const 1
    i32.eq
    br_if 0 (;@2;)
    local.get 3
    i32.const 2147483646
    i32.and
    local.set 6
    i32.const 0
    local.set 5
    local.get 0
    local.set 3
    local.get 2
    local.set 7
    local.get 1
    local.set 8
    loop ;; label = @3
     local.get 3
     local.get 7
     i32.load
     local.get 8
     i32.load
     i32.add
     i32.store
     local.get 3
     i32.const 4
     i32.add
     local.get 7
     i32.const 4
     i32.add
     i32.load
     local.get 8
     i32.const 4
     i32.add
     i32.load
     i32.add
     i32.store
     local.get 3
     i32.const 8
     i32.add
     local.set 3
     local.get 7
     i32.const 8
     i32.add
     local.set 7
     local.get 8
     i32.const 8
     i32.add
     local.set 8
     local.get 6
     local.get 5
     i32.const 2
     i32.add
     local.tee 5
     i32.ne
     br_if 0 (;@3;)
    end
   end
   local.get 4
   i32.eqz
   br_if 0 (;@1;)
   local.get 0
   local.get 5
   i32.const 2
   i32.shl
   local.tee 3
   i32.add
   local.get 2
   local.get 3
   i32.add
   i32.load
   local.get 1
   local.get 3
   i32.add
   i32.load
   i32.add
   i32.store
  end
 )
 (func $backwards (;3;) (type 3) (param i32 i32) (result i32)
  (local i32 i32 i32 i32)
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
  local.set 2
  block ;; label = @1
   block ;; label = @2
    local.get 1
    i32.const 4
    i32.ge_u
    br_if 0 (;@2;)
    i32.const 0
    local.set 3
    br 1 (;@1;)
   end
   local.get 1
   i32.const 2147483644
   i32.and
   local.set 4
   local.get 1
   i32.const 2
   i32.shl
   local.get 0
   i32.add
   i32.const -16
   i32.add
   local.set 5
   i32.const 0
   local.set 3
   loop ;; label = @2
    local.get 5
    i32.load
    local.get 5
    i32.const 4
    i32.add
    i32.load
    local.get 5
    i32.const 8
    i32.add
    i32.load
    local.get 5
    i32.const 12
    i32.add
    i32.load
    local.get 3
    i32.const 31
    i32.mul
    i32.add
    i32.const 31
    i32.mul
    i32.add
    i32.const 31
    i32.mul
    i32.add
    i32.const 31
    i32.mul
    i32.add
    local.set 3
    local.get 5
    i32.const -16
    i32.add
    local.set 5
    local.get 1
    i32.const -4
    i32.add
    local.set 1
    local.get 4
    i32.const -4
    i32.add
    local.tee 4
    br_if 0 (;@2;)
   end
  end
  block ;; label = @1
   local.get 2
   i32.eqz
   br_if 0 (;@1;)
   local.get 1
   i32.const 2
   i32.shl
   local.get 0
   i32.add
   i32.const -4
   i32.add
   local.set 5
   loop ;; label = @2
    local.get 5
    i32.load
    local.get 3
    i32.const 31
    i32.mul
    i32.add
    local.set 3
    local.get 5
    i32.const -4
    i32.add
    local.set 5
    local.get 2
    i32.const -1
    i32.add
    local.tee 2
    br_if 0 (;@2;)
   end
  end
  local.get 3
 )
 (func $column (;4;) (type 4) (param i32 i32 i32) (result i32)
  (local i32 i32 i32 i32 i32 i32 i32 i32)
  block ;; label = @1
   local.get 2
   i32.const 1
   i32.ge_s
   br_if 0 (;@1;)
   i32.const 0
   return
  end
  local.get 2
  i32.const 3
  i32.and
  local.set 3
  block ;; label = @1
   block ;; label = @2
    local.get 2
    i32.const 4
    i32.ge_u
    br_if 0 (;@2;)
    i32.const 0
    local.set 4
    i32.const 0
    local.set 2
    br 1 (;@1;)
   end
   local.get 1
   i32.const 2
   i32.shl
   local.set 5
   local.get 1
   i32.const 3
   i32.shl
   local.set 6
   local.get 1
   i32.const 4
   i32.shl
   local.set 7
   local.get 1
   i32.const 12
   i32.mul
   local.set 8
   local.get 2
   i32.const 2147483644
   i32.and
   local.set 9
   i32.const 0
   local.set 4
   local.get 0
   local.set 10
   i32.const 0
   local.set 2
   loop ;; label = @2
    local.get 10
    local.get 8
    i32.add
    i32.load
    local.get 10
    local.get 6
    i32.add
    i32.load
    local.get 10
    local.get 5
    i32.add
    i32.load
    local.get 10
    i32.load
    local.get 2
    i32.add
    local.get 2
    i32.xor
    local.tee 2
    i32.add
    local.get 2
    i32.xor
    local.tee 2
    i32.add
    local.get 2
    i32.xor
    local.tee 2
    i32.add
    local.get 2
    i32.xor
    local.set 2
    local.get 10
    local.get 7
    i32.add
    local.set 10
    local.get 9
    local.get 4
    i32.const 4
    i32.add
    local.tee 4
    i32.ne
    br_if 0 (;@2;)
   end
  end
  block ;; label = @1
   local.get 3
   i32.eqz
   br_if 0 (;@1;)
   local.get 1
   i32.const 2
   i32.shl
   local.set 5
   local.get 0
   local.get 4
   local.get 1
   i32.mul
   i32.const 2
   i32.shl
   i32.add
   local.set 10
   loop ;; label = @2
    local.get 10
    i32.load
    local.get 2
    i32.add
    local.get 2
    i32.xor
    local.set 2
    local.get 10
    local.get 5
    i32.add
    local.set 10
    local.get 3
    i32.const -1
    i32.add
    local.tee 3
    br_if 0 (;@2;)
   end
  end
  local.get 2
 )
 (func $escape (;5;) (type 5) (param i32 i32 i32)
  (local i32 i32)
  block ;; label = @1
   local.get 2
   i32.const 1
   i32.lt_s
   br_if 0 (;@1;)
   i32.const 0
   local.set 3
   loop ;; label = @2
    block ;; label = @3
     local.get 1
     local.get 3
     i32.add
     i32.load8_u
     local.tee 4
     i32.const 241
     i32.lt_u
     br_if 0 (;@3;)
     local.get 3
     call $observe
     local.set 4
    end
    local.get 0
    local.get 3
    i32.add
    local.get 4
    i32.store8
    local.get 2
    local.get 3
    i32.const 1
    i32.add
    local.tee 3
    i32.ne
    br_if 0 (;@2;)
   end
  end
 )
 (func $report (;6;) (type 1) (param i32 i32)
  block ;; label = @1
   local.get 1
   i32.const 1
   i32.lt_s
   br_if 0 (;@1;)
   loop ;; label = @2
    local.get 0
    i32.load8_u
    call $observe
    drop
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
 )
 (func $chase (;7;) (type 3) (param i32 i32) (result i32)
  (local i32 i32)
  block ;; label = @1
   local.get 1
   i32.const 1
   i32.lt_s
   br_if 0 (;@1;)
   block ;; label = @2
    block ;; label = @3
     local.get 1
     i32.const 3
     i32.and
     local.tee 2
     br_if 0 (;@3;)
     local.get 1
     local.set 3
     br 1 (;@2;)
    end
    local.get 1
    local.set 3
    loop ;; label = @3
     local.get 3
     i32.const -1
     i32.add
     local.set 3
     local.get 0
     i32.load
     i32.const 2000
     i32.rem_u
     local.set 0
     local.get 2
     i32.const -1
     i32.add
     local.tee 2
     br_if 0 (;@3;)
    end
   end
   local.get 1
   i32.const 4
   i32.lt_u
   br_if 0 (;@1;)
   local.get 3
   i32.const -1
   i32.add
   local.set 3
   loop ;; label = @2
    local.get 0
    i32.load
    i32.const 2000
    i32.rem_u
    i32.load
    i32.const 2000
    i32.rem_u
    i32.load
    i32.const 2000
    i32.rem_u
    i32.load
    i32.const 2000
    i32.rem_u
    local.set 0
    local.get 3
    i32.const -4
    i32.add
    local.tee 3
    i32.const -2
    i32.lt_u
    br_if 0 (;@2;)
   end
  end
  local.get 0
 )
 (func $butterflies (;8;) (type 1) (param i32 i32)
  (local i32 i32 i32 i32 i32 i32 i32 i32 i32 i32 i32 i32 i32 i32 i32 i32 i32 i32 i32 i32 i32 i32 i32 i32 i32 i32 i32 i32 i32)
  local.get 0
  local.get 1
  i32.load8_u offset=2
  local.tee 2
  local.get 1
  i32.load8_u offset=1
  local.tee 3
  i32.add
  local.tee 4
  local.get 1
  i32.load8_u offset=3
  local.tee 5
  local.get 1
  i32.load8_u
  local.tee 6
  i32.add
  local.tee 7
  i32.add
  local.tee 8
  local.get 1
  i32.load8_u offset=98
  local.tee 9
  local.get 1
  i32.load8_u offset=97
  local.tee 10
  i32.add
  local.tee 11
  local.get 1
  i32.load8_u offset=99
  local.tee 12
  local.get 1
  i32.load8_u offset=96
  local.tee 13
  i32.add
  local.tee 14
  i32.add
  local.tee 15
  i32.sub
  local.tee 16
  local.get 1
  i32.load8_u offset=34
  local.tee 17
  local.get 1
  i32.load8_u offset=33
  local.tee 18
  i32.add
  local.tee 19
  local.get 1
  i32.load8_u offset=35
  local.tee 20
  local.get 1
  i32.load8_u offset=32
  local.tee 21
  i32.add
  local.tee 22
  i32.add
  local.tee 23
  local.get 1
  i32.load8_u offset=66
  local.tee 24
  local.get 1
  i32.load8_u offset=65
  local.tee 25
  i32.add
  local.tee 26
  local.get 1
  i32.load8_u offset=67
  local.tee 27
  local.get 1
  i32.load8_u offset=64
  local.tee 1
  i32.add
  local.tee 28
  i32.add
  local.tee 29
  i32.sub
  local.tee 30
  i32.sub
  i32.store16 offset=24
  local.get 0
  local.get 15
  local.get 8
  i32.add
  local.tee 8
  local.get 29
  local.get 23
  i32.add
  local.tee 15
  i32.sub
  i32.store16 offset=16
  local.get 0
  local.get 30
  local.get 16
  i32.add
  i32.store16 offset=8
  local.get 0
  local.get 15
  local.get 8
  i32.add
  i32.store16
  local.get 0
  local.get 7
  local.get 4
  i32.sub
  local.tee 4
  local.get 14
  local.get 11
  i32.sub
  local.tee 7
  i32.sub
  local.tee 8
  local.get 22
  local.get 19
  i32.sub
  local.tee 11
  local.get 28
  local.get 26
  i32.sub
  local.tee 14
  i32.sub
  local.tee 15
  i32.sub
  i32.store16 offset=28
  local.get 0
  local.get 7
  local.get 4
  i32.add
  local.tee 4
  local.get 14
  local.get 11
  i32.add
  local.tee 7
  i32.sub
  i32.store16 offset=20
  local.get 0
  local.get 15
  local.get 8
  i32.add
  i32.store16 offset=12
  local.get 0
  local.get 7
  local.get 4
  i32.add
  i32.store16 offset=4
  local.get 0
  local.get 3
  local.get 2
  i32.sub
  local.tee 2
  i32.const 22
  i32.mul
  local.get 6
  local.get 5
  i32.sub
  local.tee 3
  i32.const 53
  i32.mul
  i32.add
  local.tee 4
  local.get 10
  local.get 9
  i32.sub
  local.tee 5
  i32.const 22
  i32.mul
  local.get 13
  local.get 12
  i32.sub
  local.tee 6
  i32.const 53
  i32.mul
  i32.add
  local.tee 7
  i32.sub
  local.tee 8
  local.get 18
  local.get 17
  i32.sub
  local.tee 9
  i32.const 22
  i32.mul
  local.get 21
  local.get 20
  i32.sub
  local.tee 10
  i32.const 53
  i32.mul
  i32.add
  local.tee 11
  local.get 25
  local.get 24
  i32.sub
  local.tee 12
  i32.const 22
  i32.mul
  local.get 1
  local.get 27
  i32.sub
  local.tee 1
  i32.const 53
  i32.mul
  i32.add
  local.tee 13
  i32.sub
  local.tee 14
  i32.sub
  i32.store16 offset=26
  local.get 0
  local.get 7
  local.get 4
  i32.add
  local.tee 4
  local.get 13
  local.get 11
  i32.add
  local.tee 7
  i32.sub
  i32.store16 offset=18
  local.get 0
  local.get 14
  local.get 8
  i32.add
  i32.store16 offset=10
  local.get 0
  local.get 7
  local.get 4
  i32.add
  i32.store16 offset=2
  local.get 0
  local.get 2
  i32.const -53
  i32.mul
  local.get 3
  i32.const 22
  i32.mul
  i32.add
  local.tee 2
  local.get 5
  i32.const -53
  i32.mul
  local.get 6
  i32.const 22
  i32.mul
  i32.add
  local.tee 3
  i32.sub
  local.tee 4
  local.get 9
  i32.const -53
  i32.mul
  local.get 10
  i32.const 22
  i32.mul
  i32.add
  local.tee 5
  local.get 12
  i32.const -53
  i32.mul
  local.get 1
  i32.const 22
  i32.mul
  i32.add
  local.tee 1
  i32.sub
  local.tee 6
  i32.sub
  i32.store16 offset=30
  local.get 0
  local.get 3
  local.get 2
  i32.add
  local.tee 2
  local.get 1
  local.get 5
  i32.add
  local.tee 1
  i32.sub
  i32.store16 offset=22
  local.get 0
  local.get 6
  local.get 4
  i32.add
  i32.store16 offset=14
  local.get 0
  local.get 1
  local.get 2
  i32.add
  i32.store16 offset=6
 )
 (@producers
  (processed-by "Debian clang" "19.1.7 (3~deb12u1)")
 )
 (@custom "target_features" (after code) "\05+\0bbulk-memory+\0amultivalue+\0fmutable-globals+\0freference-types+\08sign-ext")
)
