;; Where paths merge with a known tag or flag that is tested again, each goes straight to its case.
;;
;; call: describe 0
;; call: describe 7
;; call: describe -7
;; call: twice 0 5
;; call: twice 1 5
;; call: far 0 5
;; call: far 1 5
;; call: unknown 0 1
;; call: unknown 1 0
;; call: typed 0
;; call: typed 4
;; call: root 0 16
;; call: root 1 16
;; expect: default describe unions does split 3 known cases
;; expect: sandbox describe unions does known cases
;; expect: wasm describe unions does split 3 known cases
;; expect: default twice unions does split 2 known cases
;; expect: wasm typed unions does split 2 known cases
;; expect: default far unions refuses too much lies between
;; expect: default unknown unions never split
;; expect: default unknown cases does into comparisons
;; expect: default root defer does behind a branch
;; expect: default kept_root defer never behind a branch
(module
  (type $box (struct (field i32)))
  (memory (export "memory") 1)

  ;; Returns an enum through memory, as Rust does: a tag, and perhaps a number.
  (func $classify (param $out i32) (param $x i32)
    (if (i32.eqz (local.get $x)) (then (i32.store8 (local.get $out) (i32.const 0)) (return)))
    (i32.store offset=4 (local.get $out) (local.get $x))
    (if (i32.lt_s (local.get $x) (i32.const 0))
      (then (i32.store8 (local.get $out) (i32.const 1)))
      (else (i32.store8 (local.get $out) (i32.const 2)))))

  (func $describe (export "describe") (param $x i32) (result i32)
    (call $classify (i32.const 64) (local.get $x))
    (block $positive (block $negative (block $zero
      (br_table $zero $negative $positive (i32.load8_u (i32.const 64))))
      (return (i32.const -1)))
      (return (i32.sub (i32.const 0) (i32.load (i32.const 68)))))
    (i32.load (i32.const 68)))

  (func $twice (export "twice") (param $flag i32) (param $x i32) (result i32)
    (if (local.get $flag) (then (i32.store (i32.const 0) (local.get $x))))
    (local.set $x (i32.mul (local.get $x) (local.get $x)))
    (if (local.get $flag) (then (i32.store (i32.const 4) (local.get $x))))
    (local.get $x))

  (func $far (export "far") (param $flag i32) (param $x i32) (result i32)
    (if (local.get $flag) (then (i32.store (i32.const 0) (local.get $x))))
    local.get $x
    i32.const 3 i32.mul local.get $x i32.xor i32.const 5 i32.rotl local.get $x i32.add
    i32.const 7 i32.mul local.get $x i32.xor i32.const 9 i32.rotl local.get $x i32.add
    i32.const 3 i32.mul local.get $x i32.xor i32.const 5 i32.rotl local.get $x i32.add
    i32.const 7 i32.mul local.get $x i32.xor i32.const 9 i32.rotl local.get $x i32.add
    local.set $x
    (if (local.get $flag) (then (i32.store (i32.const 4) (local.get $x))))
    (local.get $x))

  ;; The tag is not known, but it needs no jump table.
  (func $unknown (export "unknown") (param $flag i32) (param $tag i32) (result i32)
    (if (local.get $flag) (then (i32.store (i32.const 0) (local.get $tag))))
    (block $other (block $one (block $zero (br_table $zero $one $other (local.get $tag)))
      (return (i32.const 10)))
      (return (i32.const 20)))
    (i32.const 30))

  (func $typed (export "typed") (param $x i32) (result i32)
    (local $it (ref null $box))
    (if (local.get $x) (then (local.set $it (struct.new $box (local.get $x)))))
    (if (ref.test (ref $box) (local.get $it)) (then (return (struct.get $box 0 (local.get $it)))))
    (i32.const -1))

  ;; A flag also decides whether a slow operator runs, unless its result is needed anyway.
  (func $root (export "root") (param $flag i32) (param $x f64) (result f64)
    (select (f64.sqrt (local.get $x)) (f64.const -1) (local.get $flag)))
  (func $kept_root (export "kept_root") (param $flag i32) (param $x f64) (result f64)
    (f64.add (select (local.tee $x (f64.sqrt (local.get $x))) (f64.const -1) (local.get $flag))
      (local.get $x)))

  (func (export "_start") (result i32)
    (local $i i32) (local $total i32)
    (loop $again
      (local.set $total (i32.add (local.get $total)
        (call $describe (i32.sub (i32.and (local.get $i) (i32.const 7)) (i32.const 3)))))
      (br_if $again
        (i32.lt_u (local.tee $i (i32.add (local.get $i) (i32.const 1))) (i32.const 5000000))))
    (local.get $total)))
