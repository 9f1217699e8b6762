;; Two components joined by an adapter, with a resource and an import from the host.
(component
  (import "tick" (func $tick (param "n" u32) (result u32)))

  (component $inner
    (core module $dtor (func (export "drop") (param i32)))
    (core instance $dtor (instantiate $dtor))
    (type $handle (resource (rep i32) (dtor (core func $dtor "drop"))))
    (core func $new (canon resource.new $handle))
    (core func $drop (canon resource.drop $handle))
    (core module $m
      (import "" "new" (func $new (param i32) (result i32)))
      (import "" "drop" (func $drop (param i32)))
      (func (export "triangle") (param $n i32) (result i32) (local $sum i32)
        (call $drop (call $new (local.get $n)))
        (loop $again
          (local.set $sum (i32.add (local.get $sum) (local.get $n)))
          (br_if $again (local.tee $n (i32.sub (local.get $n) (i32.const 1)))))
        (local.get $sum)))
    (core instance $i
      (instantiate $m (with "" (instance (export "new" (func $new)) (export "drop" (func $drop))))))
    (func (export "triangle") (param "n" u32) (result u32) (canon lift (core func $i "triangle"))))
  (instance $inner (instantiate $inner))

  (component $outer
    (import "tick" (func $tick (param "n" u32) (result u32)))
    (import "triangle" (func $triangle (param "n" u32) (result u32)))
    (core func $tick (canon lower (func $tick)))
    (core func $triangle (canon lower (func $triangle)))
    (core module $helper
      (func (export "double") (param i32) (result i32) (i32.shl (local.get 0) (i32.const 1))))
    (core instance $helper (instantiate $helper))
    (core module $m
      (import "" "tick" (func $tick (param i32) (result i32)))
      (import "" "triangle" (func $triangle (param i32) (result i32)))
      (import "helper" "double" (func $double (param i32) (result i32)))
      (func (export "run") (param i32) (result i32)
        (call $double (call $triangle (call $tick (local.get 0))))))
    (core instance $i
      (instantiate $m
        (with "helper" (instance $helper))
        (with "" (instance (export "tick" (func $tick)) (export "triangle" (func $triangle))))))
    (func (export "run") (param "n" u32) (result u32) (canon lift (core func $i "run"))))
  (instance $outer
    (instantiate $outer (with "tick" (func $tick)) (with "triangle" (func $inner "triangle"))))
  (export "run" (func $outer "run")))
