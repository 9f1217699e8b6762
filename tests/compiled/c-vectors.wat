;; Built from c-vectors.c.
;; call: fill 0 1500 34
;; expect: default fill vectorize does at once
;; call: to_floats 8192 0 400
;; expect: default to_floats vectorize does at once
;; call: smooth 12288 8192 100
;; call: smooth 8196 8192 100
;; call: smooth 8192 8204 100
;; call: smooth 65400 8192 100
;;   traps: MemoryOutOfBounds
;; expect: sandbox smooth vectorize does at once
;; call: differences 12288 0 101
;; expect: default differences vectorize does at once
;; call: running_sum 0 100
;; expect: default running_sum vectorize refuses depends on
;; call: float_sum 8192 100
;; expect: default float_sum vectorize refuses its order matters
;; call: statistics 0 203
;; expect: sandbox statistics vectorize does at once
;; call: grey 16384 0 150
;; expect: default grey vectorize does at once
;; call: zip 16384 0 1000 130
;; expect: default zip vectorize does at once
;; call: every_other 16384 100
;; expect: default every_other vectorize refuses no vector form
;; call: reverse 16384 0 99
;; call: reverse 0 0 99
;; expect: default reverse vectorize does at once
;; call: relax 0 1024 160 90
;; call: relax 0 1024 5000 90
;; expect: sandbox relax vectorize does at once
;; call: find 0 700 77
;; call: find 65300 700 333
;;   traps: MemoryOutOfBounds
;; expect: default find vectorize does at once
;; call: scale 20000 20100 90
;; call: scale 20000 19960 90
;; expect: default scale vectorize does at once
;; call: total_into 24000 0 100
;; call: total_into 200 0 100
;; expect: default total_into vectorize does at once
;; call: block_difference 0 2048 12
;; expect: default block_difference unroll does completely
;; expect: default block_difference vectorize does at once
;; call: rows 28000 8192 8400 6 48
;; call: rows 8600 8192 8400 6 48
;; call: rows 28000 64800 8400 6 48
;;   traps: MemoryOutOfBounds
;; expect: sandbox rows ahead does 4 iterations of the loop around it
;; call: columns 28000 8192 19 41 2
;; call: columns 8392 8192 19 41 2
;; expect: default columns ahead does 16 iterations of the loop around it
;; call: lags 28000 8192 21 70
;; call: lags 28000 8192 45 44
;; expect: sandbox lags ahead does 16 iterations of the loop around it
;; call: window 28000 0 1000 40 3
;; call: window 28000 0 1000 40 63
;; call: window 28000 0 1000 20 401
;; call: window 100 0 1000 40 63
;; call: window 28000 65400 1000 40 63
;;   traps: MemoryOutOfBounds
;; expect: sandbox window ahead does 16 iterations of the loop around it
;; expect: sandbox window vectorize does at once
;; call: totals 28000 0 5 70
;; expect: default totals ahead refuses the inner loop itself goes better
;; expect: default totals split never its own inputs
;; call: product 28000 8192 8400 3 5 4
;; call: product 28000 8192 8400 2 19 60
;; call: product 8500 8192 8400 3 19 60
;; call: product 65300 8192 8400 4 19 60
;;   traps: MemoryOutOfBounds
;; expect: default product ahead does iterations of the loop around it
;; expect: default product split does its own inputs
;; call: in_place 8192 4 30
;; expect: default in_place ahead refuses stores
;; call: fused 28000 12288 8192 100
;; call: fused 12400 12288 8192 100
;; call: fused 12686 12288 8192 100
;; call: fused 28000 65300 8192 100
;;   traps: MemoryOutOfBounds
;; expect: default fused version does 1 cells or globals kept in values
;; call: scramble 28000 8192 300
;; call: scramble 28000 27900 300
;; call: scramble 28000 27900 103
;; call: scramble 28000 65400 300
;;   traps: MemoryOutOfBounds
;; expect: sandbox scramble version does 3 cells or globals kept in values
;; call: scatter 28000 8192 0 100
;; expect: sandbox scatter version never kept in values
;; call: smooth_columns 30000 8192 9 21 24
;; call: smooth_columns 8280 8192 7 21 50
;; call: smooth_columns 8196 8192 7 21 24
;; call: smooth_columns 30000 8192 9 21 5
;; call: smooth_columns 65000 8192 9 21 24
;;   traps: MemoryOutOfBounds
;; expect: sandbox smooth_columns columns does 8 columns at once
;; call: project 8192 3 4 9 30
;; call: project 8192 12 4 9 30
;; expect: default project columns does 8 columns at once
;; call: lower_half 8192 20
;; expect: default lower_half columns refuses different paths
;; call: twice 28000 8192 8400 3 19 60
;; expect: default twice split does its own inputs
(module $module.wasm
 (type (;0;) (func (param i32 i32 i32)))
 (type (;1;) (func (param i32 i32)))
 (type (;2;) (func (param i32 i32) (result f32)))
 (type (;3;) (func (param i32 i32) (result i32)))
 (type (;4;) (func (param i32 i32 i32 i32)))
 (type (;5;) (func (param i32 i32 i32) (result i32)))
 (type (;6;) (func (param i32 i32 i32 i32 i32)))
 (type (;7;) (func (param i32 i32 i32 i32 i32 i32)))
 (type (;8;) (func (param i32)))
 (memory (;0;) 1)
 (global $__stack_pointer (;0;) (mut i32) i32.const 5120)
 (export "memory" (memory 0))
 (export "fill" (func $fill))
 (export "to_floats" (func $to_floats))
 (export "smooth" (func $smooth))
 (export "differences" (func $differences))
 (export "running_sum" (func $running_sum))
 (export "float_sum" (func $float_sum))
 (export "statistics" (func $statistics))
 (export "grey" (func $grey))
 (export "zip" (func $zip))
 (export "every_other" (func $every_other))
 (export "reverse" (func $reverse))
 (export "relax" (func $relax))
 (export "find" (func $find))
 (export "scale" (func $scale))
 (export "total_into" (func $total_into))
 (export "block_difference" (func $block_difference))
 (export "rows" (func $rows))
 (export "columns" (func $columns))
 (export "lags" (func $lags))
 (export "window" (func $window))
 (export "totals" (func $totals))
 (export "product" (func $product))
 (export "in_place" (func $in_place))
 (export "fused" (func $fused))
 (export "scramble" (func $scramble))
 (export "scatter" (func $scatter))
 (export "smooth_columns" (func $smooth_columns))
 (export "project" (func $project))
 (export "lower_half" (func $lower_half))
 (export "twice" (func $twice))
 (func $fill (;0;) (type 0) (param i32 i32 i32)
  (local i32 i32 i32 i32)
  block ;; label = @1
   local.get 1
   i32.const 1
   i32.lt_s
   br_if 0 (;@1;)
   local.get 1
   i32.const 3
   i32.and
   local.set 3
   i32.const 0
   local.set 4
   block ;; label = @2
    local.get 1
    i32.const 4
    i32.lt_u
    br_if 0 (;@2;)
    i32.const 0
    local.set 5
    i32.const 0
    local.get 1
    i32.const 2147483644
    i32.and
    i32.sub
    local.set 6
    local.get 0
    local.set 1
    i32.const 3
    local.set 4
    loop ;; label = @3
     local.get 1
     i32.const 12
     i32.add
     local.get 5
     i32.const -626627309
     i32.add
     local.get 4
     i32.mul
     local.get 2
     i32.shr_u
     i32.store
     local.get 1
     i32.const 8
     i32.add
     local.get 5
     i32.const 1013904226
     i32.add
     local.get 4
     i32.const -1
     i32.add
     i32.mul
     local.get 2
     i32.shr_u
     i32.store
     local.get 1
     i32.const 4
     i32.add
     local.get 5
     i32.const -1640531535
     i32.add
     local.get 4
     i32.const -2
     i32.add
     i32.mul
     local.get 2
     i32.shr_u
     i32.store
     local.get 1
     local.get 5
     local.get 4
     i32.const -3
     i32.add
     i32.mul
     local.get 2
     i32.shr_u
     i32.store
     local.get 1
     i32.const 16
     i32.add
     local.set 1
     local.get 5
     i32.const 2027808452
     i32.add
     local.set 5
     local.get 6
     local.get 4
     i32.const 4
     i32.add
     local.tee 4
     i32.add
     i32.const 3
     i32.ne
     br_if 0 (;@3;)
    end
    local.get 4
    i32.const -3
    i32.add
    local.set 4
   end
   local.get 3
   i32.eqz
   br_if 0 (;@1;)
   local.get 4
   i32.const -1640531535
   i32.mul
   local.set 5
   local.get 0
   local.get 4
   i32.const 2
   i32.shl
   i32.add
   local.set 1
   loop ;; label = @2
    local.get 1
    local.get 5
    local.get 4
    i32.mul
    local.get 2
    i32.shr_u
    i32.store
    local.get 5
    i32.const -1640531535
    i32.add
    local.set 5
    local.get 1
    i32.const 4
    i32.add
    local.set 1
    local.get 4
    i32.const 1
    i32.add
    local.set 4
    local.get 3
    i32.const -1
    i32.add
    local.tee 3
    br_if 0 (;@2;)
   end
  end
 )
 (func $to_floats (;1;) (type 0) (param i32 i32 i32)
  (local i32 i32 i32 i32)
  block ;; label = @1
   local.get 2
   i32.const 1
   i32.lt_s
   br_if 0 (;@1;)
   local.get 2
   i32.const 3
   i32.and
   local.set 3
   i32.const 0
   local.set 4
   block ;; label = @2
    local.get 2
    i32.const 4
    i32.lt_u
    br_if 0 (;@2;)
    local.get 2
    i32.const 2147483644
    i32.and
    local.set 5
    i32.const 0
    local.set 4
    local.get 0
    local.set 2
    local.get 1
    local.set 6
    loop ;; label = @3
     local.get 2
     local.get 6
     i32.load16_s
     f32.convert_i32_s
     f32.const 0x1p-10 (;=0.0009765625;)
     f32.mul
     f32.store
     local.get 2
     i32.const 4
     i32.add
     local.get 6
     i32.const 2
     i32.add
     i32.load16_s
     f32.convert_i32_s
     f32.const 0x1p-10 (;=0.0009765625;)
     f32.mul
     f32.store
     local.get 2
     i32.const 8
     i32.add
     local.get 6
     i32.const 4
     i32.add
     i32.load16_s
     f32.convert_i32_s
     f32.const 0x1p-10 (;=0.0009765625;)
     f32.mul
     f32.store
     local.get 2
     i32.const 12
     i32.add
     local.get 6
     i32.const 6
     i32.add
     i32.load16_s
     f32.convert_i32_s
     f32.const 0x1p-10 (;=0.0009765625;)
     f32.mul
     f32.store
     local.get 2
     i32.const 16
     i32.add
     local.set 2
     local.get 6
     i32.const 8
     i32.add
     local.set 6
     local.get 5
     local.get 4
     i32.const 4
     i32.add
     local.tee 4
     i32.ne
     br_if 0 (;@3;)
    end
   end
   local.get 3
   i32.eqz
   br_if 0 (;@1;)
   local.get 1
   local.get 4
   i32.const 1
   i32.shl
   i32.add
   local.set 2
   local.get 0
   local.get 4
   i32.const 2
   i32.shl
   i32.add
   local.set 6
   loop ;; label = @2
    local.get 6
    local.get 2
    i32.load16_s
    f32.convert_i32_s
    f32.const 0x1p-10 (;=0.0009765625;)
    f32.mul
    f32.store
    local.get 2
    i32.const 2
    i32.add
    local.set 2
    local.get 6
    i32.const 4
    i32.add
    local.set 6
    local.get 3
    i32.const -1
    i32.add
    local.tee 3
    br_if 0 (;@2;)
   end
  end
 )
 (func $smooth (;2;) (type 0) (param i32 i32 i32)
  (local i32 i32 i32 i32 i32 i32 i32 f32)
  block ;; label = @1
   local.get 2
   i32.const 2
   i32.lt_s
   br_if 0 (;@1;)
   i32.const 1
   local.set 3
   local.get 2
   i32.const -1
   i32.add
   local.tee 4
   i32.const 1
   i32.and
   local.set 5
   block ;; label = @2
    local.get 2
    i32.const 2
    i32.eq
    br_if 0 (;@2;)
    local.get 4
    i32.const -2
    i32.and
    local.set 6
    i32.const 0
    local.set 2
    i32.const 0
    local.set 4
    loop ;; label = @3
     local.get 0
     local.get 2
     i32.add
     local.tee 7
     i32.const 4
     i32.add
     local.get 1
     local.get 2
     i32.add
     local.tee 3
     i32.const 8
     i32.add
     local.tee 8
     f32.load
     local.get 3
     f32.load
     local.get 3
     i32.const 4
     i32.add
     local.tee 9
     f32.load
     local.tee 10
     local.get 10
     f32.add
     f32.add
     f32.add
     f32.store
     local.get 7
     i32.const 8
     i32.add
     local.get 3
     i32.const 12
     i32.add
     f32.load
     local.get 9
     f32.load
     local.get 8
     f32.load
     local.tee 10
     local.get 10
     f32.add
     f32.add
     f32.add
     f32.store
     local.get 2
     i32.const 8
     i32.add
     local.set 2
     local.get 6
     local.get 4
     i32.const 2
     i32.add
     local.tee 4
     i32.ne
     br_if 0 (;@3;)
    end
    local.get 4
    i32.const 1
    i32.add
    local.set 3
   end
   local.get 5
   i32.eqz
   br_if 0 (;@1;)
   local.get 0
   local.get 3
   i32.const 2
   i32.shl
   local.tee 2
   i32.add
   local.get 1
   local.get 2
   i32.add
   local.tee 2
   i32.const 4
   i32.add
   f32.load
   local.get 2
   i32.const -4
   i32.add
   f32.load
   local.get 2
   f32.load
   local.tee 10
   local.get 10
   f32.add
   f32.add
   f32.add
   f32.store
  end
 )
 (func $differences (;3;) (type 0) (param i32 i32 i32)
  (local i32 i32 i32 i32 i32 i32 i32 i32)
  block ;; label = @1
   local.get 2
   i32.const 1
   i32.lt_s
   br_if 0 (;@1;)
   local.get 2
   i32.const 1
   i32.and
   local.set 3
   local.get 1
   i32.const 8
   i32.add
   local.set 4
   local.get 1
   i32.load
   local.set 5
   i32.const 0
   local.set 6
   block ;; label = @2
    block ;; label = @3
     local.get 2
     i32.const 1
     i32.ne
     br_if 0 (;@3;)
     local.get 5
     local.set 7
     br 1 (;@2;)
    end
    local.get 2
    i32.const 2147483646
    i32.and
    local.set 8
    i32.const 0
    local.set 6
    local.get 0
    local.set 9
    local.get 4
    local.set 2
    loop ;; label = @3
     local.get 9
     i32.const 4
     i32.add
     local.get 2
     i32.load
     local.tee 7
     i32.const -3
     i32.mul
     local.get 2
     i32.const 4
     i32.add
     i32.load
     i32.add
     local.get 2
     i32.const -4
     i32.add
     i32.load
     local.tee 10
     i32.add
     i32.store
     local.get 9
     local.get 7
     local.get 10
     i32.const -3
     i32.mul
     i32.add
     local.get 5
     i32.add
     i32.store
     local.get 9
     i32.const 8
     i32.add
     local.set 9
     local.get 2
     i32.const 8
     i32.add
     local.set 2
     local.get 7
     local.set 5
     local.get 8
     local.get 6
     i32.const 2
     i32.add
     local.tee 6
     i32.ne
     br_if 0 (;@3;)
    end
   end
   local.get 3
   i32.eqz
   br_if 0 (;@1;)
   local.get 0
   local.get 6
   i32.const 2
   i32.shl
   local.tee 2
   i32.add
   local.get 1
   local.get 2
   i32.add
   i32.const 4
   i32.add
   i32.load
   i32.const -3
   i32.mul
   local.get 4
   local.get 2
   i32.add
   i32.load
   i32.add
   local.get 7
   i32.add
   i32.store
  end
 )
 (func $running_sum (;4;) (type 1) (param i32 i32)
  (local i32 i32 i32 i32 i32)
  block ;; label = @1
   local.get 1
   i32.const 2
   i32.lt_s
   br_if 0 (;@1;)
   local.get 1
   i32.const -1
   i32.add
   local.tee 2
   i32.const 3
   i32.and
   local.set 3
   local.get 0
   i32.load
   local.set 4
   i32.const 1
   local.set 5
   block ;; label = @2
    local.get 1
    i32.const -2
    i32.add
    i32.const 3
    i32.lt_u
    br_if 0 (;@2;)
    local.get 0
    i32.const 16
    i32.add
    local.set 1
    local.get 2
    i32.const -4
    i32.and
    local.set 6
    i32.const 0
    local.set 5
    loop ;; label = @3
     local.get 1
     i32.const -12
     i32.add
     local.tee 2
     local.get 2
     i32.load
     local.get 4
     i32.add
     local.tee 4
     i32.store
     local.get 1
     i32.const -8
     i32.add
     local.tee 2
     local.get 2
     i32.load
     local.get 4
     i32.add
     local.tee 4
     i32.store
     local.get 1
     i32.const -4
     i32.add
     local.tee 2
     local.get 2
     i32.load
     local.get 4
     i32.add
     local.tee 4
     i32.store
     local.get 1
     local.get 1
     i32.load
     local.get 4
     i32.add
     local.tee 4
     i32.store
     local.get 1
     i32.const 16
     i32.add
     local.set 1
     local.get 6
     local.get 5
     i32.const 4
     i32.add
     local.tee 5
     i32.ne
     br_if 0 (;@3;)
    end
    local.get 5
    i32.const 1
    i32.add
    local.set 5
   end
   local.get 3
   i32.eqz
   br_if 0 (;@1;)
   local.get 0
   local.get 5
   i32.const 2
   i32.shl
   i32.add
   local.set 1
   loop ;; label = @2
    local.get 1
    local.get 1
    i32.load
    local.get 4
    i32.add
    local.tee 4
    i32.store
    local.get 1
    i32.const 4
    i32.add
    local.set 1
    local.get 3
    i32.const -1
    i32.add
    local.tee 3
    br_if 0 (;@2;)
   end
  end
 )
 (func $float_sum (;5;) (type 2) (param i32 i32) (result f32)
  (local i32 f32 i32 i32)
  block ;; label = @1
   local.get 1
   i32.const 1
   i32.ge_s
   br_if 0 (;@1;)
   f32.const 0x0p+0 (;=0;)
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
    f32.const 0x0p+0 (;=0;)
    local.set 3
    i32.const 0
    local.set 4
    br 1 (;@1;)
   end
   local.get 1
   i32.const 2147483644
   i32.and
   local.set 5
   f32.const 0x0p+0 (;=0;)
   local.set 3
   i32.const 0
   local.set 4
   local.get 0
   local.set 1
   loop ;; label = @2
    local.get 3
    local.get 1
    f32.load
    f32.add
    local.get 1
    i32.const 4
    i32.add
    f32.load
    f32.add
    local.get 1
    i32.const 8
    i32.add
    f32.load
    f32.add
    local.get 1
    i32.const 12
    i32.add
    f32.load
    f32.add
    local.set 3
    local.get 1
    i32.const 16
    i32.add
    local.set 1
    local.get 5
    local.get 4
    i32.const 4
    i32.add
    local.tee 4
    i32.ne
    br_if 0 (;@2;)
   end
  end
  block ;; label = @1
   local.get 2
   i32.eqz
   br_if 0 (;@1;)
   local.get 0
   local.get 4
   i32.const 2
   i32.shl
   i32.add
   local.set 1
   loop ;; label = @2
    local.get 3
    local.get 1
    f32.load
    f32.add
    local.set 3
    local.get 1
    i32.const 4
    i32.add
    local.set 1
    local.get 2
    i32.const -1
    i32.add
    local.tee 2
    br_if 0 (;@2;)
   end
  end
  local.get 3
 )
 (func $statistics (;6;) (type 3) (param i32 i32) (result i32)
  (local i32 i32 i32 i32 i32 i32 i32 i32 i32)
  block ;; label = @1
   local.get 1
   i32.const 1
   i32.ge_s
   br_if 0 (;@1;)
   i32.const -21028
   return
  end
  local.get 1
  i32.const 1
  i32.and
  local.set 2
  block ;; label = @1
   block ;; label = @2
    local.get 1
    i32.const 1
    i32.ne
    br_if 0 (;@2;)
    i32.const 9999
    local.set 3
    i32.const -9999
    local.set 4
    i32.const 0
    local.set 5
    i32.const 0
    local.set 6
    i32.const 0
    local.set 7
    br 1 (;@1;)
   end
   local.get 1
   i32.const 2147483646
   i32.and
   local.set 8
   i32.const 9999
   local.set 3
   i32.const -9999
   local.set 4
   i32.const 0
   local.set 5
   local.get 0
   local.set 9
   i32.const 0
   local.set 6
   i32.const 0
   local.set 7
   loop ;; label = @2
    local.get 4
    local.get 9
    i32.load16_s
    local.tee 1
    local.get 4
    local.get 1
    i32.gt_s
    select
    local.tee 4
    local.get 9
    i32.const 2
    i32.add
    i32.load16_s
    local.tee 10
    local.get 4
    local.get 10
    i32.gt_s
    select
    local.set 4
    local.get 3
    local.get 1
    local.get 3
    local.get 1
    i32.lt_s
    select
    local.tee 3
    local.get 10
    local.get 3
    local.get 10
    i32.lt_s
    select
    local.set 3
    local.get 6
    local.get 1
    i32.const 1000
    i32.gt_s
    i32.add
    local.get 10
    i32.const 1000
    i32.gt_s
    i32.add
    local.set 6
    local.get 10
    local.get 10
    i32.mul
    local.get 1
    local.get 1
    i32.mul
    local.get 7
    i32.add
    i32.add
    local.set 7
    local.get 9
    i32.const 4
    i32.add
    local.set 9
    local.get 8
    local.get 5
    i32.const 2
    i32.add
    local.tee 5
    i32.ne
    br_if 0 (;@2;)
   end
  end
  block ;; label = @1
   local.get 2
   i32.eqz
   br_if 0 (;@1;)
   local.get 4
   local.get 0
   local.get 5
   i32.const 1
   i32.shl
   i32.add
   i32.load16_s
   local.tee 1
   local.get 4
   local.get 1
   i32.gt_s
   select
   local.set 4
   local.get 3
   local.get 1
   local.get 3
   local.get 1
   i32.lt_s
   select
   local.set 3
   local.get 6
   local.get 1
   i32.const 1000
   i32.gt_s
   i32.add
   local.set 6
   local.get 1
   local.get 1
   i32.mul
   local.get 7
   i32.add
   local.set 7
  end
  local.get 4
  i32.const 3
  i32.mul
  local.get 6
  i32.const 20
  i32.shl
  i32.xor
  local.get 3
  i32.xor
  local.get 7
  i32.xor
 )
 (func $grey (;7;) (type 0) (param i32 i32 i32)
  block ;; label = @1
   local.get 2
   i32.const 1
   i32.lt_s
   br_if 0 (;@1;)
   loop ;; label = @2
    local.get 0
    local.get 1
    i32.const 1
    i32.add
    i32.load8_u
    i32.const 1
    i32.shl
    local.get 1
    i32.load8_u
    i32.add
    local.get 1
    i32.const 2
    i32.add
    i32.load8_u
    i32.add
    i32.const 5
    i32.div_u
    i32.store8
    local.get 1
    i32.const 3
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
 (func $zip (;8;) (type 4) (param i32 i32 i32 i32)
  block ;; label = @1
   local.get 3
   i32.const 1
   i32.lt_s
   br_if 0 (;@1;)
   loop ;; label = @2
    local.get 0
    local.get 1
    i32.load16_s
    i32.const 7
    i32.div_s
    i32.store16
    local.get 0
    i32.const 2
    i32.add
    local.get 2
    i32.load8_u
    i32.const -128
    i32.add
    i32.store16
    local.get 0
    i32.const 4
    i32.add
    local.set 0
    local.get 1
    i32.const 2
    i32.add
    local.set 1
    local.get 2
    i32.const 1
    i32.add
    local.set 2
    local.get 3
    i32.const -1
    i32.add
    local.tee 3
    br_if 0 (;@2;)
   end
  end
 )
 (func $every_other (;9;) (type 1) (param i32 i32)
  (local i32 i32 i32 i32)
  block ;; label = @1
   local.get 1
   i32.const 1
   i32.lt_s
   br_if 0 (;@1;)
   local.get 1
   i32.const 3
   i32.and
   local.set 2
   i32.const 0
   local.set 3
   block ;; label = @2
    local.get 1
    i32.const 4
    i32.lt_u
    br_if 0 (;@2;)
    local.get 1
    i32.const 2147483644
    i32.and
    local.set 4
    i32.const 0
    local.set 3
    local.get 0
    local.set 1
    loop ;; label = @3
     local.get 1
     local.get 1
     i32.load
     i32.const 1
     i32.add
     i32.store
     local.get 1
     i32.const 8
     i32.add
     local.tee 5
     local.get 5
     i32.load
     i32.const 1
     i32.add
     i32.store
     local.get 1
     i32.const 16
     i32.add
     local.tee 5
     local.get 5
     i32.load
     i32.const 1
     i32.add
     i32.store
     local.get 1
     i32.const 24
     i32.add
     local.tee 5
     local.get 5
     i32.load
     i32.const 1
     i32.add
     i32.store
     local.get 1
     i32.const 32
     i32.add
     local.set 1
     local.get 4
     local.get 3
     i32.const 4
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
   i32.const 3
   i32.shl
   i32.add
   local.set 1
   loop ;; label = @2
    local.get 1
    local.get 1
    i32.load
    i32.const 1
    i32.add
    i32.store
    local.get 1
    i32.const 8
    i32.add
    local.set 1
    local.get 2
    i32.const -1
    i32.add
    local.tee 2
    br_if 0 (;@2;)
   end
  end
 )
 (func $reverse (;10;) (type 0) (param i32 i32 i32)
  (local i32 i32 i32 i32 i32 i32)
  block ;; label = @1
   local.get 2
   i32.const 1
   i32.lt_s
   br_if 0 (;@1;)
   local.get 2
   i32.const 3
   i32.and
   local.set 3
   i32.const 0
   local.set 4
   block ;; label = @2
    local.get 2
    i32.const 4
    i32.lt_u
    br_if 0 (;@2;)
    local.get 1
    local.get 2
    i32.const 2
    i32.shl
    i32.add
    local.set 5
    local.get 2
    i32.const 2147483644
    i32.and
    local.set 6
    local.get 2
    i32.const 2
    i32.shl
    local.get 1
    i32.add
    i32.const -4
    i32.add
    local.set 7
    i32.const 0
    local.set 4
    local.get 0
    local.set 8
    loop ;; label = @3
     local.get 8
     local.get 7
     i32.load
     i32.store
     local.get 8
     i32.const 4
     i32.add
     local.get 5
     local.get 4
     i32.const 1073741822
     i32.xor
     i32.const 2
     i32.shl
     i32.add
     i32.load
     i32.store
     local.get 8
     i32.const 8
     i32.add
     local.get 5
     local.get 4
     i32.const 1073741821
     i32.xor
     i32.const 2
     i32.shl
     i32.add
     i32.load
     i32.store
     local.get 8
     i32.const 12
     i32.add
     local.get 5
     local.get 4
     i32.const 1073741820
     i32.xor
     i32.const 2
     i32.shl
     i32.add
     i32.load
     i32.store
     local.get 7
     i32.const -16
     i32.add
     local.set 7
     local.get 8
     i32.const 16
     i32.add
     local.set 8
     local.get 6
     local.get 4
     i32.const 4
     i32.add
     local.tee 4
     i32.ne
     br_if 0 (;@3;)
    end
   end
   local.get 3
   i32.eqz
   br_if 0 (;@1;)
   local.get 2
   i32.const 2
   i32.shl
   local.get 4
   i32.const 2
   i32.shl
   local.tee 4
   i32.sub
   local.get 1
   i32.add
   i32.const -4
   i32.add
   local.set 8
   local.get 0
   local.get 4
   i32.add
   local.set 4
   loop ;; label = @2
    local.get 4
    local.get 8
    i32.load
    i32.store
    local.get 8
    i32.const -4
    i32.add
    local.set 8
    local.get 4
    i32.const 4
    i32.add
    local.set 4
    local.get 3
    i32.const -1
    i32.add
    local.tee 3
    br_if 0 (;@2;)
   end
  end
 )
 (func $relax (;11;) (type 4) (param i32 i32 i32 i32)
  (local i32 i32 i32 i32 i32 i32)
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
    local.get 1
    local.set 7
    loop ;; label = @3
     block ;; label = @4
      local.get 2
      i32.load
      local.get 7
      i32.load
      i32.add
      local.tee 8
      local.get 3
      i32.load
      i32.ge_s
      br_if 0 (;@4;)
      local.get 3
      local.get 8
      i32.store
     end
     block ;; label = @4
      local.get 2
      i32.load
      local.get 7
      i32.const 4
      i32.add
      i32.load
      i32.add
      local.tee 8
      local.get 3
      i32.const 4
      i32.add
      local.tee 9
      i32.load
      i32.ge_s
      br_if 0 (;@4;)
      local.get 9
      local.get 8
      i32.store
     end
     local.get 3
     i32.const 8
     i32.add
     local.set 3
     local.get 7
     i32.const 8
     i32.add
     local.set 7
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
   local.get 2
   i32.load
   local.get 1
   local.get 5
   i32.const 2
   i32.shl
   local.tee 3
   i32.add
   i32.load
   i32.add
   local.tee 7
   local.get 0
   local.get 3
   i32.add
   local.tee 3
   i32.load
   i32.ge_s
   br_if 0 (;@1;)
   local.get 3
   local.get 7
   i32.store
  end
 )
 (func $find (;12;) (type 5) (param i32 i32 i32) (result i32)
  (local i32)
  block ;; label = @1
   local.get 1
   i32.const 1
   i32.lt_s
   br_if 0 (;@1;)
   i32.const 0
   local.set 3
   loop ;; label = @2
    block ;; label = @3
     local.get 0
     local.get 3
     i32.add
     i32.load8_u
     local.get 2
     i32.ne
     br_if 0 (;@3;)
     local.get 3
     return
    end
    local.get 1
    local.get 3
    i32.const 1
    i32.add
    local.tee 3
    i32.ne
    br_if 0 (;@2;)
   end
  end
  i32.const -1
 )
 (func $scale (;13;) (type 0) (param i32 i32 i32)
  local.get 0
  local.get 2
  i32.store offset=4
  local.get 0
  local.get 1
  i32.store
  block ;; label = @1
   local.get 2
   i32.const 1
   i32.lt_s
   br_if 0 (;@1;)
   i32.const 0
   local.set 2
   loop ;; label = @2
    local.get 1
    local.get 1
    i32.load
    i32.const 32736
    i32.and
    i32.store
    local.get 1
    i32.const 4
    i32.add
    local.set 1
    local.get 2
    i32.const 1
    i32.add
    local.tee 2
    local.get 0
    i32.load offset=4
    i32.lt_s
    br_if 0 (;@2;)
   end
  end
 )
 (func $total_into (;14;) (type 0) (param i32 i32 i32)
  (local i32 i32 i32 i32)
  block ;; label = @1
   local.get 2
   i32.const 1
   i32.lt_s
   br_if 0 (;@1;)
   local.get 2
   i32.const 3
   i32.and
   local.set 3
   local.get 0
   i32.load
   local.set 4
   i32.const 0
   local.set 5
   block ;; label = @2
    local.get 2
    i32.const 4
    i32.lt_u
    br_if 0 (;@2;)
    local.get 2
    i32.const 2147483644
    i32.and
    local.set 6
    i32.const 0
    local.set 5
    local.get 1
    local.set 2
    loop ;; label = @3
     local.get 0
     local.get 4
     local.get 2
     i32.load
     i32.add
     local.tee 4
     i32.store
     local.get 0
     local.get 4
     local.get 2
     i32.const 4
     i32.add
     i32.load
     i32.add
     local.tee 4
     i32.store
     local.get 0
     local.get 4
     local.get 2
     i32.const 8
     i32.add
     i32.load
     i32.add
     local.tee 4
     i32.store
     local.get 0
     local.get 4
     local.get 2
     i32.const 12
     i32.add
     i32.load
     i32.add
     local.tee 4
     i32.store
     local.get 2
     i32.const 16
     i32.add
     local.set 2
     local.get 6
     local.get 5
     i32.const 4
     i32.add
     local.tee 5
     i32.ne
     br_if 0 (;@3;)
    end
   end
   local.get 3
   i32.eqz
   br_if 0 (;@1;)
   local.get 1
   local.get 5
   i32.const 2
   i32.shl
   i32.add
   local.set 2
   loop ;; label = @2
    local.get 0
    local.get 4
    local.get 2
    i32.load
    i32.add
    local.tee 4
    i32.store
    local.get 2
    i32.const 4
    i32.add
    local.set 2
    local.get 3
    i32.const -1
    i32.add
    local.tee 3
    br_if 0 (;@2;)
   end
  end
 )
 (func $block_difference (;15;) (type 5) (param i32 i32 i32) (result i32)
  (local i32 i32 i32 i32)
  block ;; label = @1
   local.get 2
   i32.const 1
   i32.ge_s
   br_if 0 (;@1;)
   i32.const 0
   return
  end
  i32.const 0
  local.set 3
  i32.const 0
  local.set 4
  loop ;; label = @1
   i32.const 0
   local.set 5
   loop ;; label = @2
    local.get 0
    local.get 5
    i32.add
    i32.load8_u
    local.get 1
    local.get 5
    i32.add
    i32.load8_u
    i32.sub
    local.tee 6
    local.get 6
    i32.const 31
    i32.shr_s
    local.tee 6
    i32.xor
    local.get 6
    i32.sub
    local.get 4
    i32.add
    local.set 4
    local.get 5
    i32.const 1
    i32.add
    local.tee 5
    i32.const 16
    i32.ne
    br_if 0 (;@2;)
   end
   local.get 0
   i32.const 40
   i32.add
   local.set 0
   local.get 1
   i32.const 40
   i32.add
   local.set 1
   local.get 3
   i32.const 1
   i32.add
   local.tee 3
   local.get 2
   i32.ne
   br_if 0 (;@1;)
  end
  local.get 4
 )
 (func $rows (;16;) (type 6) (param i32 i32 i32 i32 i32)
  (local i32 i32 i32 i32 i32 i32 i32 f32 i32 i32 i32)
  block ;; label = @1
   local.get 3
   i32.const 1
   i32.lt_s
   br_if 0 (;@1;)
   local.get 4
   i32.const 2
   i32.shl
   local.set 5
   local.get 4
   i32.const 2147483644
   i32.and
   local.set 6
   local.get 4
   i32.const 3
   i32.and
   local.set 7
   i32.const 0
   local.set 8
   local.get 4
   i32.const 1
   i32.lt_s
   local.set 9
   local.get 4
   i32.const 4
   i32.lt_u
   local.set 10
   loop ;; label = @2
    local.get 0
    local.get 8
    i32.const 2
    i32.shl
    i32.add
    local.tee 11
    f32.load
    local.set 12
    block ;; label = @3
     local.get 9
     br_if 0 (;@3;)
     i32.const 0
     local.set 13
     block ;; label = @4
      local.get 10
      br_if 0 (;@4;)
      i32.const 0
      local.set 4
      i32.const 0
      local.set 13
      loop ;; label = @5
       local.get 12
       local.get 1
       local.get 4
       i32.add
       local.tee 14
       f32.load
       local.get 2
       local.get 4
       i32.add
       local.tee 15
       f32.load
       f32.mul
       f32.add
       local.get 14
       i32.const 4
       i32.add
       f32.load
       local.get 15
       i32.const 4
       i32.add
       f32.load
       f32.mul
       f32.add
       local.get 14
       i32.const 8
       i32.add
       f32.load
       local.get 15
       i32.const 8
       i32.add
       f32.load
       f32.mul
       f32.add
       local.get 14
       i32.const 12
       i32.add
       f32.load
       local.get 15
       i32.const 12
       i32.add
       f32.load
       f32.mul
       f32.add
       local.set 12
       local.get 4
       i32.const 16
       i32.add
       local.set 4
       local.get 6
       local.get 13
       i32.const 4
       i32.add
       local.tee 13
       i32.ne
       br_if 0 (;@5;)
      end
     end
     local.get 7
     i32.eqz
     br_if 0 (;@3;)
     local.get 13
     i32.const 2
     i32.shl
     local.set 4
     local.get 7
     local.set 14
     loop ;; label = @4
      local.get 12
      local.get 1
      local.get 4
      i32.add
      f32.load
      local.get 2
      local.get 4
      i32.add
      f32.load
      f32.mul
      f32.add
      local.set 12
      local.get 4
      i32.const 4
      i32.add
      local.set 4
      local.get 14
      i32.const -1
      i32.add
      local.tee 14
      br_if 0 (;@4;)
     end
    end
    local.get 11
    local.get 12
    f32.store
    local.get 1
    local.get 5
    i32.add
    local.set 1
    local.get 8
    i32.const 1
    i32.add
    local.tee 8
    local.get 3
    i32.ne
    br_if 0 (;@2;)
   end
  end
 )
 (func $columns (;17;) (type 6) (param i32 i32 i32 i32 i32)
  (local i32 i32 i32 i32 i32 i32 i32 i32 i32 f32 i32)
  block ;; label = @1
   local.get 2
   i32.const 1
   i32.lt_s
   br_if 0 (;@1;)
   local.get 4
   i32.const 2
   i32.shl
   local.set 5
   local.get 4
   i32.const 3
   i32.shl
   local.set 6
   local.get 4
   i32.const 4
   i32.shl
   local.set 7
   local.get 4
   i32.const 12
   i32.mul
   local.set 8
   local.get 3
   i32.const 2147483644
   i32.and
   local.set 9
   local.get 3
   i32.const 3
   i32.and
   local.set 10
   i32.const 0
   local.set 11
   local.get 3
   i32.const 1
   i32.lt_s
   local.set 12
   loop ;; label = @2
    block ;; label = @3
     local.get 12
     br_if 0 (;@3;)
     local.get 0
     local.get 11
     i32.const 2
     i32.shl
     i32.add
     local.tee 13
     f32.load
     local.set 14
     i32.const 0
     local.set 15
     block ;; label = @4
      local.get 3
      i32.const 4
      i32.lt_u
      br_if 0 (;@4;)
      i32.const 0
      local.set 15
      local.get 1
      local.set 4
      loop ;; label = @5
       local.get 13
       local.get 14
       f32.const 0x1p-1 (;=0.5;)
       f32.mul
       local.get 4
       f32.load
       f32.add
       local.tee 14
       f32.store
       local.get 13
       local.get 14
       f32.const 0x1p-1 (;=0.5;)
       f32.mul
       local.get 4
       local.get 5
       i32.add
       f32.load
       f32.add
       local.tee 14
       f32.store
       local.get 13
       local.get 14
       f32.const 0x1p-1 (;=0.5;)
       f32.mul
       local.get 4
       local.get 6
       i32.add
       f32.load
       f32.add
       local.tee 14
       f32.store
       local.get 13
       local.get 14
       f32.const 0x1p-1 (;=0.5;)
       f32.mul
       local.get 4
       local.get 8
       i32.add
       f32.load
       f32.add
       local.tee 14
       f32.store
       local.get 4
       local.get 7
       i32.add
       local.set 4
       local.get 9
       local.get 15
       i32.const 4
       i32.add
       local.tee 15
       i32.ne
       br_if 0 (;@5;)
      end
     end
     local.get 10
     i32.eqz
     br_if 0 (;@3;)
     local.get 1
     local.get 5
     local.get 15
     i32.mul
     i32.add
     local.set 4
     local.get 10
     local.set 15
     loop ;; label = @4
      local.get 13
      local.get 14
      f32.const 0x1p-1 (;=0.5;)
      f32.mul
      local.get 4
      f32.load
      f32.add
      local.tee 14
      f32.store
      local.get 4
      local.get 5
      i32.add
      local.set 4
      local.get 15
      i32.const -1
      i32.add
      local.tee 15
      br_if 0 (;@4;)
     end
    end
    local.get 1
    i32.const 4
    i32.add
    local.set 1
    local.get 11
    i32.const 1
    i32.add
    local.tee 11
    local.get 2
    i32.ne
    br_if 0 (;@2;)
   end
  end
 )
 (func $lags (;18;) (type 4) (param i32 i32 i32 i32)
  (local i32 i32 i32 i32 f32 i32 i32 i32 i32)
  block ;; label = @1
   local.get 2
   i32.const 1
   i32.lt_s
   br_if 0 (;@1;)
   i32.const 0
   local.set 4
   local.get 3
   local.set 5
   local.get 3
   local.set 6
   i32.const 0
   local.set 7
   loop ;; label = @2
    f32.const 0x0p+0 (;=0;)
    local.set 8
    block ;; label = @3
     local.get 7
     local.get 3
     i32.ge_s
     br_if 0 (;@3;)
     block ;; label = @4
      block ;; label = @5
       local.get 7
       local.get 3
       i32.sub
       i32.const -4
       i32.le_u
       br_if 0 (;@5;)
       f32.const 0x0p+0 (;=0;)
       local.set 8
       i32.const 0
       local.set 9
       br 1 (;@4;)
      end
      local.get 6
      i32.const -4
      i32.and
      local.set 10
      f32.const 0x0p+0 (;=0;)
      local.set 8
      i32.const 0
      local.set 9
      local.get 1
      local.set 11
      loop ;; label = @5
       local.get 8
       local.get 11
       f32.load
       local.get 11
       local.get 4
       i32.add
       local.tee 12
       f32.load
       f32.mul
       f32.add
       local.get 11
       i32.const 4
       i32.add
       f32.load
       local.get 12
       i32.const 4
       i32.add
       f32.load
       f32.mul
       f32.add
       local.get 11
       i32.const 8
       i32.add
       f32.load
       local.get 12
       i32.const 8
       i32.add
       f32.load
       f32.mul
       f32.add
       local.get 11
       i32.const 12
       i32.add
       f32.load
       local.get 12
       i32.const 12
       i32.add
       f32.load
       f32.mul
       f32.add
       local.set 8
       local.get 11
       i32.const 16
       i32.add
       local.set 11
       local.get 10
       local.get 9
       i32.const 4
       i32.add
       local.tee 9
       i32.ne
       br_if 0 (;@5;)
      end
     end
     local.get 6
     i32.const 3
     i32.and
     i32.eqz
     br_if 0 (;@3;)
     local.get 5
     i32.const 3
     i32.and
     local.set 12
     local.get 1
     local.get 9
     i32.const 2
     i32.shl
     i32.add
     local.set 11
     loop ;; label = @4
      local.get 8
      local.get 11
      f32.load
      local.get 11
      local.get 4
      i32.add
      f32.load
      f32.mul
      f32.add
      local.set 8
      local.get 11
      i32.const 4
      i32.add
      local.set 11
      local.get 12
      i32.const -1
      i32.add
      local.tee 12
      br_if 0 (;@4;)
     end
    end
    local.get 0
    local.get 7
    i32.const 2
    i32.shl
    i32.add
    local.get 8
    f32.store
    local.get 5
    i32.const 3
    i32.add
    local.set 5
    local.get 4
    i32.const 4
    i32.add
    local.set 4
    local.get 6
    i32.const -1
    i32.add
    local.set 6
    local.get 7
    i32.const 1
    i32.add
    local.tee 7
    local.get 2
    i32.ne
    br_if 0 (;@2;)
   end
  end
 )
 (func $window (;19;) (type 6) (param i32 i32 i32 i32 i32)
  (local i32 i32 i32 i32 i32 i32 i32 i32 i32)
  block ;; label = @1
   local.get 3
   i32.const 1
   i32.lt_s
   br_if 0 (;@1;)
   local.get 4
   i32.const 2147483644
   i32.and
   local.set 5
   local.get 4
   i32.const 3
   i32.and
   local.set 6
   i32.const 0
   local.set 7
   local.get 4
   i32.const 1
   i32.lt_s
   local.set 8
   local.get 4
   i32.const 4
   i32.lt_u
   local.set 9
   loop ;; label = @2
    i32.const 0
    local.set 10
    block ;; label = @3
     local.get 8
     br_if 0 (;@3;)
     i32.const 0
     local.set 11
     i32.const 0
     local.set 10
     block ;; label = @4
      local.get 9
      br_if 0 (;@4;)
      i32.const 0
      local.set 4
      i32.const 0
      local.set 11
      i32.const 0
      local.set 10
      loop ;; label = @5
       local.get 1
       local.get 4
       i32.add
       local.tee 12
       i32.const 6
       i32.add
       i32.load16_s
       local.get 2
       local.get 4
       i32.add
       local.tee 13
       i32.const 6
       i32.add
       i32.load16_s
       i32.mul
       local.get 12
       i32.const 4
       i32.add
       i32.load16_s
       local.get 13
       i32.const 4
       i32.add
       i32.load16_s
       i32.mul
       local.get 12
       i32.const 2
       i32.add
       i32.load16_s
       local.get 13
       i32.const 2
       i32.add
       i32.load16_s
       i32.mul
       local.get 12
       i32.load16_s
       local.get 13
       i32.load16_s
       i32.mul
       local.get 10
       i32.add
       i32.add
       i32.add
       i32.add
       local.set 10
       local.get 4
       i32.const 8
       i32.add
       local.set 4
       local.get 5
       local.get 11
       i32.const 4
       i32.add
       local.tee 11
       i32.ne
       br_if 0 (;@5;)
      end
     end
     local.get 6
     i32.eqz
     br_if 0 (;@3;)
     local.get 11
     i32.const 1
     i32.shl
     local.set 4
     local.get 6
     local.set 12
     loop ;; label = @4
      local.get 1
      local.get 4
      i32.add
      i32.load16_s
      local.get 2
      local.get 4
      i32.add
      i32.load16_s
      i32.mul
      local.get 10
      i32.add
      local.set 10
      local.get 4
      i32.const 2
      i32.add
      local.set 4
      local.get 12
      i32.const -1
      i32.add
      local.tee 12
      br_if 0 (;@4;)
     end
    end
    local.get 0
    local.get 7
    i32.const 2
    i32.shl
    i32.add
    local.get 10
    i32.store
    local.get 1
    i32.const 2
    i32.add
    local.set 1
    local.get 7
    i32.const 1
    i32.add
    local.tee 7
    local.get 3
    i32.ne
    br_if 0 (;@2;)
   end
  end
 )
 (func $totals (;20;) (type 4) (param i32 i32 i32 i32)
  (local i32 i32 i32 i32 i32 i32 i32 i32 i32 i32)
  block ;; label = @1
   local.get 2
   i32.const 1
   i32.lt_s
   br_if 0 (;@1;)
   local.get 3
   i32.const 2
   i32.shl
   local.set 4
   local.get 3
   i32.const 2147483644
   i32.and
   local.set 5
   local.get 3
   i32.const 3
   i32.and
   local.set 6
   i32.const 0
   local.set 7
   local.get 3
   i32.const 1
   i32.lt_s
   local.set 8
   local.get 3
   i32.const 4
   i32.lt_u
   local.set 9
   i32.const 0
   local.set 10
   loop ;; label = @2
    i32.const 0
    local.set 11
    block ;; label = @3
     local.get 8
     br_if 0 (;@3;)
     i32.const 0
     local.set 12
     i32.const 0
     local.set 11
     block ;; label = @4
      local.get 9
      br_if 0 (;@4;)
      i32.const 0
      local.set 12
      local.get 1
      local.set 3
      i32.const 0
      local.set 11
      loop ;; label = @5
       local.get 3
       i32.const 12
       i32.add
       i32.load
       local.get 3
       local.get 7
       i32.add
       local.tee 13
       i32.const 12
       i32.add
       i32.load
       i32.mul
       local.get 3
       i32.const 8
       i32.add
       i32.load
       local.get 13
       i32.const 8
       i32.add
       i32.load
       i32.mul
       local.get 3
       i32.const 4
       i32.add
       i32.load
       local.get 13
       i32.const 4
       i32.add
       i32.load
       i32.mul
       local.get 3
       i32.load
       local.get 13
       i32.load
       i32.mul
       local.get 11
       i32.add
       i32.add
       i32.add
       i32.add
       local.set 11
       local.get 3
       i32.const 16
       i32.add
       local.set 3
       local.get 5
       local.get 12
       i32.const 4
       i32.add
       local.tee 12
       i32.ne
       br_if 0 (;@5;)
      end
     end
     local.get 6
     i32.eqz
     br_if 0 (;@3;)
     local.get 1
     local.get 12
     i32.const 2
     i32.shl
     i32.add
     local.set 3
     local.get 6
     local.set 13
     loop ;; label = @4
      local.get 3
      i32.load
      local.get 3
      local.get 7
      i32.add
      i32.load
      i32.mul
      local.get 11
      i32.add
      local.set 11
      local.get 3
      i32.const 4
      i32.add
      local.set 3
      local.get 13
      i32.const -1
      i32.add
      local.tee 13
      br_if 0 (;@4;)
     end
    end
    local.get 0
    local.get 10
    i32.const 2
    i32.shl
    i32.add
    local.get 11
    i32.store
    local.get 7
    local.get 4
    i32.add
    local.set 7
    local.get 10
    i32.const 1
    i32.add
    local.tee 10
    local.get 2
    i32.ne
    br_if 0 (;@2;)
   end
  end
 )
 (func $product (;21;) (type 7) (param i32 i32 i32 i32 i32 i32)
  (local i32 i32 i32 i32 i32 i32 i32 i32 i32 i32 i32 i32 f32 i32 i32 i32)
  block ;; label = @1
   local.get 3
   i32.const 1
   i32.lt_s
   br_if 0 (;@1;)
   local.get 4
   i32.const 3
   i32.shl
   local.set 6
   local.get 4
   i32.const 2
   i32.shl
   local.set 7
   local.get 5
   i32.const 2
   i32.shl
   local.set 8
   local.get 5
   i32.const 2147483646
   i32.and
   local.set 9
   local.get 5
   i32.const 1
   i32.and
   local.set 10
   i32.const 0
   local.set 11
   local.get 1
   local.set 12
   loop ;; label = @2
    block ;; label = @3
     local.get 4
     i32.const 1
     i32.lt_s
     br_if 0 (;@3;)
     local.get 0
     local.get 11
     local.get 4
     i32.mul
     i32.const 2
     i32.shl
     i32.add
     local.set 13
     local.get 1
     local.get 11
     local.get 5
     i32.mul
     i32.const 2
     i32.shl
     i32.add
     local.set 14
     i32.const 0
     local.set 15
     local.get 2
     local.set 16
     loop ;; label = @4
      local.get 15
      i32.const 2
      i32.shl
      local.set 17
      f32.const 0x0p+0 (;=0;)
      local.set 18
      block ;; label = @5
       local.get 5
       i32.const 1
       i32.lt_s
       br_if 0 (;@5;)
       i32.const 0
       local.set 19
       block ;; label = @6
        local.get 5
        i32.const 1
        i32.eq
        br_if 0 (;@6;)
        local.get 16
        local.set 20
        local.get 12
        local.set 21
        loop ;; label = @7
         local.get 18
         local.get 21
         f32.load
         local.get 20
         f32.load
         f32.mul
         f32.add
         local.get 21
         i32.const 4
         i32.add
         f32.load
         local.get 20
         local.get 7
         i32.add
         f32.load
         f32.mul
         f32.add
         local.set 18
         local.get 20
         local.get 6
         i32.add
         local.set 20
         local.get 21
         i32.const 8
         i32.add
         local.set 21
         local.get 9
         local.get 19
         i32.const 2
         i32.add
         local.tee 19
         i32.ne
         br_if 0 (;@7;)
        end
       end
       local.get 10
       i32.eqz
       br_if 0 (;@5;)
       local.get 18
       local.get 14
       local.get 19
       i32.const 2
       i32.shl
       i32.add
       f32.load
       local.get 2
       local.get 17
       i32.add
       local.get 19
       local.get 4
       i32.mul
       i32.const 2
       i32.shl
       i32.add
       f32.load
       f32.mul
       f32.add
       local.set 18
      end
      local.get 13
      local.get 17
      i32.add
      local.get 18
      f32.store
      local.get 16
      i32.const 4
      i32.add
      local.set 16
      local.get 15
      i32.const 1
      i32.add
      local.tee 15
      local.get 4
      i32.ne
      br_if 0 (;@4;)
     end
    end
    local.get 12
    local.get 8
    i32.add
    local.set 12
    local.get 11
    i32.const 1
    i32.add
    local.tee 11
    local.get 3
    i32.ne
    br_if 0 (;@2;)
   end
  end
 )
 (func $in_place (;22;) (type 0) (param i32 i32 i32)
  (local i32 i32 i32 i32 i32 i32 i32 f32 i32 i32)
  block ;; label = @1
   local.get 1
   i32.const 1
   i32.lt_s
   br_if 0 (;@1;)
   local.get 2
   i32.const 2
   i32.shl
   local.set 3
   local.get 2
   i32.const -1
   i32.add
   local.tee 4
   i32.const -4
   i32.and
   local.set 5
   local.get 4
   i32.const 3
   i32.and
   local.set 6
   i32.const 0
   local.set 7
   local.get 2
   i32.const -2
   i32.add
   i32.const 3
   i32.lt_u
   local.set 8
   local.get 0
   local.set 9
   loop ;; label = @2
    block ;; label = @3
     local.get 2
     i32.const 2
     i32.lt_s
     br_if 0 (;@3;)
     local.get 0
     local.get 3
     local.get 7
     i32.mul
     i32.add
     f32.load
     local.set 10
     i32.const 1
     local.set 4
     block ;; label = @4
      local.get 8
      br_if 0 (;@4;)
      i32.const 0
      local.set 11
      local.get 9
      local.set 4
      loop ;; label = @5
       local.get 4
       i32.const 4
       i32.add
       local.tee 12
       local.get 10
       f32.const 0x1p-1 (;=0.5;)
       f32.mul
       local.get 12
       f32.load
       f32.add
       local.tee 10
       f32.store
       local.get 4
       i32.const 8
       i32.add
       local.tee 12
       local.get 10
       f32.const 0x1p-1 (;=0.5;)
       f32.mul
       local.get 12
       f32.load
       f32.add
       local.tee 10
       f32.store
       local.get 4
       i32.const 12
       i32.add
       local.tee 12
       local.get 10
       f32.const 0x1p-1 (;=0.5;)
       f32.mul
       local.get 12
       f32.load
       f32.add
       local.tee 10
       f32.store
       local.get 4
       i32.const 16
       i32.add
       local.tee 4
       local.get 10
       f32.const 0x1p-1 (;=0.5;)
       f32.mul
       local.get 4
       f32.load
       f32.add
       local.tee 10
       f32.store
       local.get 5
       local.get 11
       i32.const 4
       i32.add
       local.tee 11
       i32.ne
       br_if 0 (;@5;)
      end
      local.get 11
      i32.const 1
      i32.add
      local.set 4
     end
     local.get 6
     i32.eqz
     br_if 0 (;@3;)
     local.get 9
     local.get 4
     i32.const 2
     i32.shl
     i32.add
     local.set 4
     local.get 6
     local.set 11
     loop ;; label = @4
      local.get 4
      local.get 10
      f32.const 0x1p-1 (;=0.5;)
      f32.mul
      local.get 4
      f32.load
      f32.add
      local.tee 10
      f32.store
      local.get 4
      i32.const 4
      i32.add
      local.set 4
      local.get 11
      i32.const -1
      i32.add
      local.tee 11
      br_if 0 (;@4;)
     end
    end
    local.get 9
    local.get 3
    i32.add
    local.set 9
    local.get 7
    i32.const 1
    i32.add
    local.tee 7
    local.get 1
    i32.ne
    br_if 0 (;@2;)
   end
  end
 )
 (func $fused (;23;) (type 4) (param i32 i32 i32 i32)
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
    local.get 2
    local.set 3
    local.get 1
    local.set 7
    loop ;; label = @3
     local.get 7
     local.get 7
     f32.load
     f32.const 0x1p-1 (;=0.5;)
     f32.mul
     local.get 3
     f32.load
     f32.add
     f32.store
     local.get 0
     local.get 3
     f32.load
     local.get 0
     f32.load
     f32.add
     f32.store
     local.get 7
     i32.const 4
     i32.add
     local.tee 8
     local.get 8
     f32.load
     f32.const 0x1p-1 (;=0.5;)
     f32.mul
     local.get 3
     i32.const 4
     i32.add
     local.tee 8
     f32.load
     f32.add
     f32.store
     local.get 0
     local.get 8
     f32.load
     local.get 0
     f32.load
     f32.add
     f32.store
     local.get 3
     i32.const 8
     i32.add
     local.set 3
     local.get 7
     i32.const 8
     i32.add
     local.set 7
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
   local.get 1
   local.get 5
   i32.const 2
   i32.shl
   local.tee 3
   i32.add
   local.tee 7
   local.get 7
   f32.load
   f32.const 0x1p-1 (;=0.5;)
   f32.mul
   local.get 2
   local.get 3
   i32.add
   local.tee 3
   f32.load
   f32.add
   f32.store
   local.get 0
   local.get 3
   f32.load
   local.get 0
   f32.load
   f32.add
   f32.store
  end
 )
 (func $scramble (;24;) (type 0) (param i32 i32 i32)
  local.get 0
  local.get 2
  i32.store offset=4
  local.get 0
  local.get 1
  i32.store
  block ;; label = @1
   local.get 2
   i32.eqz
   br_if 0 (;@1;)
   i32.const 0
   local.set 2
   loop ;; label = @2
    local.get 1
    local.get 2
    i32.add
    local.tee 1
    local.get 1
    i32.load8_u
    i32.const 15
    i32.and
    i32.store8
    local.get 0
    local.get 0
    i32.load offset=8
    i32.const 31
    i32.mul
    local.get 0
    i32.load
    local.tee 1
    local.get 2
    i32.add
    i32.load8_u
    i32.add
    i32.store offset=8
    local.get 2
    i32.const 1
    i32.add
    local.tee 2
    local.get 0
    i32.load offset=4
    i32.lt_u
    br_if 0 (;@2;)
   end
  end
 )
 (func $scatter (;25;) (type 4) (param i32 i32 i32 i32)
  (local i32)
  block ;; label = @1
   local.get 3
   i32.const 1
   i32.lt_s
   br_if 0 (;@1;)
   local.get 3
   local.set 4
   loop ;; label = @2
    local.get 0
    local.get 2
    i32.load
    i32.const 7
    i32.rem_u
    local.get 3
    i32.mul
    i32.const 2
    i32.shl
    i32.add
    i32.const 1065353216
    i32.store
    local.get 0
    local.get 1
    f32.load
    local.get 0
    f32.load
    f32.add
    f32.store
    local.get 2
    i32.const 4
    i32.add
    local.set 2
    local.get 1
    i32.const 4
    i32.add
    local.set 1
    local.get 4
    i32.const -1
    i32.add
    local.tee 4
    br_if 0 (;@2;)
   end
  end
 )
 (func $smooth_columns (;26;) (type 6) (param i32 i32 i32 i32 i32)
  (local i32 i32 i32 i32 i32 i32 i32 f32 i32 i32 i32 i32)
  block ;; label = @1
   local.get 3
   i32.const 1
   i32.lt_s
   br_if 0 (;@1;)
   local.get 4
   i32.const 3
   i32.shl
   local.set 5
   local.get 4
   i32.const 2
   i32.shl
   local.set 6
   local.get 2
   i32.const 2147483646
   i32.and
   local.set 7
   local.get 2
   i32.const 1
   i32.and
   local.set 8
   i32.const 0
   local.set 9
   local.get 1
   local.set 10
   local.get 0
   local.set 11
   loop ;; label = @2
    block ;; label = @3
     local.get 2
     i32.const 1
     i32.lt_s
     br_if 0 (;@3;)
     block ;; label = @4
      block ;; label = @5
       local.get 2
       i32.const 1
       i32.ne
       br_if 0 (;@5;)
       f32.const 0x0p+0 (;=0;)
       local.set 12
       i32.const 0
       local.set 13
       br 1 (;@4;)
      end
      local.get 10
      local.get 6
      i32.add
      local.set 14
      local.get 11
      local.get 6
      i32.add
      local.set 15
      f32.const 0x0p+0 (;=0;)
      local.set 12
      i32.const 0
      local.set 16
      i32.const 0
      local.set 13
      loop ;; label = @5
       local.get 11
       local.get 16
       i32.add
       f32.const 0x1.8p+1 (;=3;)
       local.get 12
       f32.const 0x1p-1 (;=0.5;)
       f32.mul
       local.get 10
       local.get 16
       i32.add
       f32.load
       f32.add
       local.tee 12
       local.get 12
       f32.const 0x1.8p+1 (;=3;)
       f32.gt
       select
       f32.store
       local.get 15
       local.get 16
       i32.add
       f32.const 0x1.8p+1 (;=3;)
       local.get 12
       f32.const 0x1p-1 (;=0.5;)
       f32.mul
       local.get 14
       local.get 16
       i32.add
       f32.load
       f32.add
       local.tee 12
       local.get 12
       f32.const 0x1.8p+1 (;=3;)
       f32.gt
       select
       f32.store
       local.get 16
       local.get 5
       i32.add
       local.set 16
       local.get 7
       local.get 13
       i32.const 2
       i32.add
       local.tee 13
       i32.ne
       br_if 0 (;@5;)
      end
     end
     local.get 8
     i32.eqz
     br_if 0 (;@3;)
     local.get 0
     local.get 13
     local.get 4
     i32.mul
     local.get 9
     i32.add
     i32.const 2
     i32.shl
     local.tee 16
     i32.add
     f32.const 0x1.8p+1 (;=3;)
     local.get 12
     f32.const 0x1p-1 (;=0.5;)
     f32.mul
     local.get 1
     local.get 16
     i32.add
     f32.load
     f32.add
     local.tee 12
     local.get 12
     f32.const 0x1.8p+1 (;=3;)
     f32.gt
     select
     f32.store
    end
    local.get 10
    i32.const 4
    i32.add
    local.set 10
    local.get 11
    i32.const 4
    i32.add
    local.set 11
    local.get 9
    i32.const 1
    i32.add
    local.tee 9
    local.get 3
    i32.ne
    br_if 0 (;@2;)
   end
  end
 )
 (func $project (;27;) (type 6) (param i32 i32 i32 i32 i32)
  (local i32 i32 i32 i32 i32 i32 i32 i32 i32 i32 i32 f32 i32 i32)
  block ;; label = @1
   local.get 2
   local.get 4
   i32.ge_s
   br_if 0 (;@1;)
   local.get 0
   local.get 4
   i32.const 2
   i32.shl
   local.tee 5
   local.get 1
   i32.const 2
   i32.shl
   local.tee 6
   i32.add
   i32.add
   local.set 7
   local.get 0
   local.get 5
   local.get 2
   i32.const 2
   i32.shl
   local.tee 1
   i32.add
   i32.add
   local.set 8
   local.get 4
   i32.const 3
   i32.shl
   local.set 9
   local.get 3
   i32.const 1
   i32.and
   local.set 10
   local.get 3
   i32.const 2147483646
   i32.and
   local.set 11
   local.get 3
   i32.const -1
   i32.add
   local.set 12
   local.get 0
   local.get 6
   i32.add
   local.set 13
   local.get 0
   local.get 1
   i32.add
   local.set 14
   loop ;; label = @2
    block ;; label = @3
     local.get 3
     i32.const 1
     i32.lt_s
     local.tee 15
     br_if 0 (;@3;)
     f32.const 0x0p+0 (;=0;)
     local.set 16
     i32.const 0
     local.set 17
     block ;; label = @4
      local.get 12
      i32.eqz
      br_if 0 (;@4;)
      local.get 13
      local.set 1
      local.get 14
      local.set 18
      loop ;; label = @5
       local.get 16
       local.get 1
       f32.load
       local.get 18
       f32.load
       f32.mul
       f32.add
       local.get 1
       local.get 5
       i32.add
       f32.load
       local.get 18
       local.get 5
       i32.add
       f32.load
       f32.mul
       f32.add
       local.set 16
       local.get 1
       local.get 9
       i32.add
       local.set 1
       local.get 18
       local.get 9
       i32.add
       local.set 18
       local.get 11
       local.get 17
       i32.const 2
       i32.add
       local.tee 17
       i32.ne
       br_if 0 (;@5;)
      end
     end
     block ;; label = @4
      local.get 10
      i32.eqz
      br_if 0 (;@4;)
      local.get 16
      local.get 0
      local.get 17
      local.get 4
      i32.mul
      i32.const 2
      i32.shl
      i32.add
      local.tee 1
      local.get 6
      i32.add
      f32.load
      local.get 1
      local.get 2
      i32.const 2
      i32.shl
      i32.add
      f32.load
      f32.mul
      f32.add
      local.set 16
     end
     local.get 15
     br_if 0 (;@3;)
     local.get 16
     f32.const 0x1.0624dep-10 (;=0.001;)
     f32.mul
     local.set 16
     block ;; label = @4
      block ;; label = @5
       local.get 12
       br_if 0 (;@5;)
       i32.const 0
       local.set 18
       br 1 (;@4;)
      end
      i32.const 0
      local.set 1
      i32.const 0
      local.set 18
      loop ;; label = @5
       local.get 14
       local.get 1
       i32.add
       local.tee 17
       local.get 17
       f32.load
       local.get 16
       local.get 13
       local.get 1
       i32.add
       f32.load
       f32.mul
       f32.sub
       f32.store
       local.get 8
       local.get 1
       i32.add
       local.tee 17
       local.get 17
       f32.load
       local.get 16
       local.get 7
       local.get 1
       i32.add
       f32.load
       f32.mul
       f32.sub
       f32.store
       local.get 1
       local.get 9
       i32.add
       local.set 1
       local.get 11
       local.get 18
       i32.const 2
       i32.add
       local.tee 18
       i32.ne
       br_if 0 (;@5;)
      end
     end
     local.get 10
     i32.eqz
     br_if 0 (;@3;)
     local.get 0
     local.get 18
     local.get 4
     i32.mul
     i32.const 2
     i32.shl
     i32.add
     local.tee 1
     local.get 2
     i32.const 2
     i32.shl
     i32.add
     local.tee 18
     local.get 18
     f32.load
     local.get 16
     local.get 1
     local.get 6
     i32.add
     f32.load
     f32.mul
     f32.sub
     f32.store
    end
    local.get 8
    i32.const 4
    i32.add
    local.set 8
    local.get 14
    i32.const 4
    i32.add
    local.set 14
    local.get 2
    i32.const 1
    i32.add
    local.tee 2
    local.get 4
    i32.ne
    br_if 0 (;@2;)
   end
  end
 )
 (func $lower_half (;28;) (type 1) (param i32 i32)
  (local i32 i32 i32 i32 i32 i32 i32 i32 i32 f32 i32)
  block ;; label = @1
   local.get 1
   i32.const 1
   i32.lt_s
   br_if 0 (;@1;)
   local.get 1
   i32.const 2
   i32.shl
   local.set 2
   local.get 1
   i32.const 3
   i32.shl
   local.set 3
   local.get 1
   i32.const 4
   i32.shl
   local.set 4
   local.get 1
   i32.const 12
   i32.mul
   local.set 5
   i32.const 0
   local.set 6
   i32.const 0
   local.set 7
   loop ;; label = @2
    block ;; label = @3
     local.get 7
     i32.eqz
     br_if 0 (;@3;)
     i32.const 0
     local.set 8
     block ;; label = @4
      local.get 7
      i32.const 4
      i32.lt_u
      br_if 0 (;@4;)
      local.get 7
      i32.const -4
      i32.and
      local.set 9
      i32.const 0
      local.set 8
      local.get 0
      local.set 10
      loop ;; label = @5
       local.get 10
       local.get 10
       f32.load
       local.tee 11
       local.get 11
       f32.add
       f32.store
       local.get 10
       local.get 2
       i32.add
       local.tee 12
       local.get 12
       f32.load
       local.tee 11
       local.get 11
       f32.add
       f32.store
       local.get 10
       local.get 3
       i32.add
       local.tee 12
       local.get 12
       f32.load
       local.tee 11
       local.get 11
       f32.add
       f32.store
       local.get 10
       local.get 5
       i32.add
       local.tee 12
       local.get 12
       f32.load
       local.tee 11
       local.get 11
       f32.add
       f32.store
       local.get 10
       local.get 4
       i32.add
       local.set 10
       local.get 9
       local.get 8
       i32.const 4
       i32.add
       local.tee 8
       i32.ne
       br_if 0 (;@5;)
      end
     end
     local.get 7
     i32.const 3
     i32.and
     i32.eqz
     br_if 0 (;@3;)
     local.get 6
     i32.const 3
     i32.and
     local.set 12
     local.get 0
     local.get 2
     local.get 8
     i32.mul
     i32.add
     local.set 10
     loop ;; label = @4
      local.get 10
      local.get 10
      f32.load
      local.tee 11
      local.get 11
      f32.add
      f32.store
      local.get 10
      local.get 2
      i32.add
      local.set 10
      local.get 12
      i32.const -1
      i32.add
      local.tee 12
      br_if 0 (;@4;)
     end
    end
    local.get 6
    i32.const 1
    i32.add
    local.set 6
    local.get 0
    i32.const 4
    i32.add
    local.set 0
    local.get 7
    i32.const 1
    i32.add
    local.tee 7
    local.get 1
    i32.ne
    br_if 0 (;@2;)
   end
  end
 )
 (func $twice (;29;) (type 7) (param i32 i32 i32 i32 i32 i32)
  (local i32 i32 i32 i32 i32 i32 i32 i32 f32 i32 i32 i32)
  block ;; label = @1
   local.get 3
   i32.const 1
   i32.lt_s
   br_if 0 (;@1;)
   local.get 4
   i32.const 3
   i32.shl
   local.set 6
   local.get 4
   i32.const 2
   i32.shl
   local.set 7
   local.get 5
   i32.const 2147483646
   i32.and
   local.set 8
   local.get 5
   i32.const 1
   i32.and
   local.set 9
   i32.const 0
   local.set 10
   loop ;; label = @2
    block ;; label = @3
     local.get 10
     i32.const 1
     i32.and
     i32.eqz
     br_if 0 (;@3;)
     local.get 0
     call $note
    end
    block ;; label = @3
     local.get 4
     i32.const 1
     i32.lt_s
     br_if 0 (;@3;)
     i32.const 0
     local.set 11
     local.get 2
     local.set 12
     loop ;; label = @4
      local.get 11
      i32.const 2
      i32.shl
      local.set 13
      f32.const 0x0p+0 (;=0;)
      local.set 14
      block ;; label = @5
       local.get 5
       i32.const 1
       i32.lt_s
       br_if 0 (;@5;)
       i32.const 0
       local.set 15
       block ;; label = @6
        local.get 5
        i32.const 1
        i32.eq
        br_if 0 (;@6;)
        local.get 12
        local.set 16
        local.get 1
        local.set 17
        loop ;; label = @7
         local.get 14
         local.get 17
         f32.load
         local.get 16
         f32.load
         f32.mul
         f32.add
         local.get 17
         i32.const 4
         i32.add
         f32.load
         local.get 16
         local.get 7
         i32.add
         f32.load
         f32.mul
         f32.add
         local.set 14
         local.get 16
         local.get 6
         i32.add
         local.set 16
         local.get 17
         i32.const 8
         i32.add
         local.set 17
         local.get 8
         local.get 15
         i32.const 2
         i32.add
         local.tee 15
         i32.ne
         br_if 0 (;@7;)
        end
       end
       local.get 9
       i32.eqz
       br_if 0 (;@5;)
       local.get 14
       local.get 1
       local.get 15
       i32.const 2
       i32.shl
       i32.add
       f32.load
       local.get 2
       local.get 13
       i32.add
       local.get 15
       local.get 4
       i32.mul
       i32.const 2
       i32.shl
       i32.add
       f32.load
       f32.mul
       f32.add
       local.set 14
      end
      local.get 0
      local.get 13
      i32.add
      local.get 14
      f32.store
      local.get 12
      i32.const 4
      i32.add
      local.set 12
      local.get 11
      i32.const 1
      i32.add
      local.tee 11
      local.get 4
      i32.ne
      br_if 0 (;@4;)
     end
    end
    local.get 10
    i32.const 1
    i32.add
    local.tee 10
    local.get 3
    i32.ne
    br_if 0 (;@2;)
   end
  end
 )
 (func $note (;30;) (type 8) (param i32)
  (local i32)
  i32.const 0
  memory.grow
  local.set 1
  local.get 0
  local.get 0
  f32.load
  local.get 1
  f32.convert_i32_u
  f32.add
  f32.store
 )
 (@producers
  (processed-by "Debian clang" "19.1.7 (3~deb12u1)")
 )
 (@custom "target_features" (after code) "\05+\0bbulk-memory+\0amultivalue+\0fmutable-globals+\0freference-types+\08sign-ext")
)
