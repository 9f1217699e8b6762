;; Data that is taken apart as soon as it is made stays in registers: tuples, stack slots, and objects
;; that do not escape. The stores stay, because the host can look at memory after a trap.
;;
;; call: tuple 17 5
;; call: slots 64 -2 3
;; call: slots 65530 1 2
;;   traps: MemoryOutOfBounds
;; call: aliased 64 64 9
;; call: aliased 64 68 9
;; call: wrapping 64
;; call: wrapping 8
;;   traps: MemoryOutOfBounds
;; call: point 3 4
;; call: triple 300
;; call: escaping 3
;; call: indexed 1
;; call: indexed 2
;;   traps: ArrayOutOfBounds
;; expect: default tuple inline does inlined function 0
;; expect: default tuple dead-code does removed
;; expect: default slots forward does a load's value
;; expect: wasm slots forward does a load's value
;; expect: default aliased forward never a load's value
;; expect: wasm wrapping forward refuses could trap
;; expect: wasm point objects does replaced an object
;; expect: sandbox norm objects never replaced an object
;; expect: default triple objects does replaced an object
;; expect: fuel triple objects never replaced an object
;; expect: wasm escaping objects refuses escapes
;; expect: wasm indexed objects refuses escapes
(module
  (type $point (struct (field $x (mut i32)) (field $y i32)))
  (type $bytes (array (mut i8)))
  (memory (export "memory") 1)
  (global $last (mut (ref null $point)) (ref.null $point))

  (func $both (param $a i32) (param $b i32) (result i32 i32)
    (i32.add (local.get $a) (local.get $b)) (i32.mul (local.get $a) (local.get $b)))
  (func $tuple (export "tuple") (param $a i32) (param $b i32) (result i32)
    (drop (call $both (local.get $a) (local.get $b))))

  ;; A part of one store, and the whole of two.
  (func $slots (export "slots") (param $sp i32) (param $a i32) (param $b i32) (result i64)
    (i32.store (local.get $sp) (local.get $a))
    (i32.store offset=4 (local.get $sp) (local.get $b))
    (i64.add (i64.load8_s offset=1 (local.get $sp)) (i64.load (local.get $sp))))

  (func $aliased (export "aliased") (param $p i32) (param $q i32) (param $x i32) (result i32)
    (i32.store (local.get $p) (local.get $x))
    (i32.store (local.get $q) (i32.const 1))
    (i32.load (local.get $p)))

  ;; The same sum, but the load's index wraps where the store's does not.
  (func $wrapping (export "wrapping") (param $sp i32) (result i32)
    (i32.store (i32.sub (local.get $sp) (i32.const 8)) (i32.const 5))
    (i32.load offset=8 (i32.sub (local.get $sp) (i32.const 16))))

  (func $new_point (param $x i32) (param $y i32) (result (ref $point))
    (struct.new $point (local.get $x) (local.get $y)))
  (func $norm (param $p (ref $point)) (result i32)
    (i32.add (struct.get $point $x (local.get $p)) (struct.get $point $y (local.get $p))))
  (func $point (export "point") (param $x i32) (param $y i32) (result i32)
    (local $p (ref $point))
    (local.set $p (call $new_point (local.get $x) (local.get $y)))
    (if (i32.lt_s (local.get $x) (i32.const 4))
      (then (struct.set $point $x (local.get $p) (i32.const 4))))
    (call $norm (local.get $p)))

  (func $triple (export "triple") (param $x i32) (result i32)
    (local $all (ref $bytes))
    (local.set $all (array.new $bytes (local.get $x) (i32.const 3)))
    (array.set $bytes (local.get $all) (i32.const 1) (i32.const 0xfe))
    (i32.add (array.get_s $bytes (local.get $all) (i32.const 1))
      (i32.mul (array.get_u $bytes (local.get $all) (i32.const 2)) (array.len (local.get $all)))))

  (func $escaping (export "escaping") (param $x i32)
    (global.set $last (struct.new $point (local.get $x) (local.get $x))))
  (func $indexed (export "indexed") (param $i i32) (result i32)
    (array.get_u $bytes (array.new_fixed $bytes 2 (i32.const 1) (i32.const 2)) (local.get $i)))

  (func (export "_start") (result i32)
    (local $i i32) (local $total i32)
    (loop $again
      (local.set $total (call $point (local.get $i) (local.get $total)))
      (br_if $again
        (i32.lt_u (local.tee $i (i32.add (local.get $i) (i32.const 1))) (i32.const 5000000))))
    (local.get $total)))
