(module
  (type $unary (func (param i32) (result i32)))
  (type $box (struct (field i32)))
  (table 2 funcref)
  (elem (i32.const 0) func $double $negate)
  (func $double (type $unary) (i32.add (local.get 0) (local.get 0)))
  (func $negate (type $unary) (i32.sub (i32.const 0) (local.get 0)))
  (func $boxed (export "boxed") (type $unary) (struct.get $box 0 (struct.new $box (local.get 0))))
  (func $walk (param $n i32) (param $modulus i32) (result i32) (local $sum i32)
    (loop $next
      (block $other
        (block $zero (br_table $zero $other $other (i32.rem_u (local.get $n) (local.get $modulus))))
        (local.set $sum (i32.add (local.get $sum) (i32.const 1))))
      (local.set $sum (call_indirect (type $unary) (local.get $sum) (i32.lt_u (local.get $n) (i32.const 3))))
      (br_if $next (local.tee $n (i32.sub (local.get $n) (i32.const 1)))))
    (local.get $sum))
  (func $run (export "run") (type $unary) (call $walk (local.get 0) (i32.rem_u (local.get 0) (i32.const 7)))))
