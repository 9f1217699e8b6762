;; References to the host's objects pass through hoist's code, and stay alive while it holds them.

(module
  (type $bytes (array (mut i8)))
  (global $kept (mut externref) (ref.null extern))
  (table $shelf 2 externref)

  ;; Makes enough garbage for several collections, which move every live object.
  (func $litter (local $left i32)
    (local.set $left (i32.const 64))
    (loop $again
      (drop (array.new_default $bytes (i32.const 65536)))
      (br_if $again (local.tee $left (i32.sub (local.get $left) (i32.const 1))))))

  (func (export "is-null") (param externref) (result i32) (ref.is_null (local.get 0)))
  (func (export "null") (result externref) (ref.null extern))
  (func (export "choose") (param externref externref i32) (result externref)
    (call $litter)
    (select (result externref) (local.get 0) (local.get 1) (local.get 2))
    (call $litter))
  (func (export "swap") (param $a externref) (param $b externref) (param $n i32)
    (result externref externref)
    (loop $again
      (call $litter)
      (local.get $a) (local.set $a (local.get $b)) (local.set $b)
      (br_if $again (local.tee $n (i32.sub (local.get $n) (i32.const 1)))))
    (local.get $a) (local.get $b))

  (func $keep (param externref) (global.set $kept (local.get 0)))
  (func $shelve (param externref) (table.set $shelf (i32.const 1) (local.get 0)))
  (func $fetch (result externref externref) (global.get $kept) (table.get $shelf (i32.const 1)))
  (func (export "through-the-heap") (param externref externref) (result externref externref)
    (call $keep (local.get 0))
    (call $shelve (local.get 1))
    (call $fetch)
    (call $litter)))

(assert_return (invoke "is-null" (ref.null extern)) (i32.const 1))
(assert_return (invoke "is-null" (ref.extern 0)) (i32.const 0))
(assert_return (invoke "null") (ref.null extern))
(assert_return (invoke "choose" (ref.extern 1) (ref.extern 2) (i32.const 7)) (ref.extern 1))
(assert_return (invoke "choose" (ref.extern 3) (ref.extern 4) (i32.const 0)) (ref.extern 4))
(assert_return (invoke "swap" (ref.extern 5) (ref.extern 6) (i32.const 3))
  (ref.extern 6) (ref.extern 5))
(assert_return (invoke "swap" (ref.extern 7) (ref.null extern) (i32.const 40))
  (ref.extern 7) (ref.null extern))
(assert_return (invoke "through-the-heap" (ref.extern 8) (ref.extern 9))
  (ref.extern 8) (ref.extern 9))
