;; A value of a subtype may not share a local with one of its supertype, and a non-nullable local
;; has to be set in an enclosing scope. Reading a field again gives the same, until a write.
;; call: choose 0
;; call: choose 1
;; call: choose 2
;;   traps: NullReference
;; call: classify 0
;; call: classify 1
;; call: classify 2
;; call: narrow 1
;; call: narrow 0
;;   traps: CastFailure
;; call: small -5
;; call: list 50
;; call: aliased 0
;; call: aliased 1
;; call: grid 30 30
;; call: grid 30 31
;;   traps: ArrayOutOfBounds
;; expect: wasm aliased simplify does reused
(module
  (type $final (func (param i32) (result i32)))
  (import "host" "observe" (func $observe (type $final)))
  (type $unary (sub (func (param i32) (result i32))))
  (type $special (sub $unary (func (param i32) (result i32))))
  (type $node (sub (struct (field (mut i32)) (field (ref null $node)))))
  (type $heavy (sub $node (struct (field (mut i32)) (field (ref null $node)) (field i64))))
  (type $bytes (array (mut i8)))
  (table $typed 3 (ref null $unary))
  (elem (table $typed) (i32.const 0) (ref $unary) (ref.func $double) (ref.func $negate))
  (func $double (type $unary) (i32.shl (local.get 0) (i32.const 1)))
  (func $negate (type $special) (i32.sub (i32.const 0) (local.get 0)))
  (func $choose (export "choose") (param $n i32) (result i32)
    (local $f (ref $unary))
    (local.set $f
      (if (result (ref $unary)) (local.get $n)
        (then (ref.func $negate))
        (else (ref.as_non_null (table.get $typed (i32.const 0))))))
    (call_ref $unary (call_ref $unary (i32.const 21) (local.get $f)) (local.get $f))
    (return_call_ref $unary (table.get $typed (local.get $n))))
  (func $classify (export "classify") (param $n i32) (result i32)
    (block $null
      (call_ref $special (i32.const 4)
        (block $fits (result (ref $special))
          (br_on_null $null (table.get $typed (local.get $n)))
          (br_on_cast $fits (ref $unary) (ref $special))
          (return (ref.test (ref null $unary)))))
      (return))
    (i32.const -1))
  (func $narrow (export "narrow") (param $n i32) (result i32)
    (call_ref $special (i32.const 4) (ref.cast (ref $special) (table.get $typed (local.get $n)))))
  (func $small (export "small") (param $n i32) (result i32)
    (local $x anyref)
    (local.set $x (any.convert_extern (extern.convert_any (ref.i31 (local.get $n)))))
    (i32.xor (i31.get_s (ref.cast i31ref (local.get $x))) (i31.get_u (ref.i31 (local.get $n)))))
  (func $list (export "list") (param $n i32) (result i64)
    (local $head (ref null $node)) (local $sum i64)
    (loop $build
      (local.set $head
        (if (result (ref $node)) (i32.and (call $observe (local.get $n)) (i32.const 1))
          (then (struct.new $node (local.get $n) (local.get $head)))
          (else (struct.new $heavy (local.get $n) (local.get $head) (i64.const 1000)))))
      (br_if $build (local.tee $n (i32.sub (local.get $n) (i32.const 1)))))
    (block $done
      (loop $walk
        (block $light (result (ref $node))
          (br_on_cast_fail $light (ref $node) (ref $heavy) (br_on_null $done (local.get $head)))
          (local.set $sum (i64.add (struct.get $heavy 2) (local.get $sum)))
          (ref.as_non_null (local.get $head)))
        (local.set $head (struct.get $node 1))
        (br $walk)))
    (local.get $sum))
  (func $aliased (export "aliased") (param $same i32) (result i32)
    (local $a (ref $node)) (local $b (ref $node))
    (local.set $a (struct.new_default $heavy))
    (local.set $b (select (result (ref $node)) (local.get $a) (struct.new_default $heavy) (local.get $same)))
    (i32.add (struct.get $node 0 (local.get $a)) (struct.get $node 0 (local.get $a)))
    (struct.set $node 0 (local.get $b) (i32.const 7))
    (i32.add (struct.get $node 0 (local.get $a)))
    (i32.add (ref.eq (local.get $a) (local.get $b))))
  (func $grid (export "grid") (param $length i32) (param $n i32) (result i32)
    (local $cells (ref $bytes)) (local $i i32) (local $s i32)
    (local.set $cells (array.new $bytes (i32.const 200) (local.get $length)))
    (block $done
      (loop $next
        (br_if $done (i32.ge_u (local.get $i) (local.get $n)))
        (local.set $s (i32.add (local.get $s) (array.get_s $bytes (local.get $cells) (local.get $i))))
        (array.set $bytes (local.get $cells) (i32.const 20) (local.get $s))
        (local.set $i (i32.add (local.get $i) (i32.const 1)))
        (br $next)))
    (i32.add (local.get $s) (array.len (local.get $cells)))))
