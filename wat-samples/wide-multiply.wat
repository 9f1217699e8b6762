;; Wasm has no 64 x 64 -> 128-bit multiplication, so compilers build one from 32-bit halves. hoist
;; proves what such code computes, and uses the machine's instruction.
;;
;; call: carries -1 -1
;; call: carries -81985529216486896 9141386507638288912
;; call: carries 4294967296 4294967295
;; call: columns -1 -1
;; call: columns -81985529216486896 9141386507638288912
;; call: columns 4294967296 4294967295
;; call: careless -1 -1
;; call: careless -81985529216486896 9141386507638288912
;; call: careless 4294967296 4294967295
;; call: hash 50
;; expect: default carries multiply does high half
;; expect: default carries multiply does low half
;; expect: sandbox columns multiply does high half
;; expect: default hash multiply does high half
;; expect: default careless multiply never high half
(module
  ;; As Rust's __multi3: lets the sums wrap, and adds their carries.
  (func $carries (export "carries") (param $a i64) (param $b i64) (result i64 i64)
    (local $al i64) (local $ah i64) (local $bl i64) (local $bh i64)
    (local $low i64) (local $cross i64) (local $sum i64)
    (local.set $al (i64.and (local.get $a) (i64.const 0xffffffff)))
    (local.set $bl (i64.and (local.get $b) (i64.const 0xffffffff)))
    (local.set $ah (i64.shr_u (local.get $a) (i64.const 32)))
    (local.set $bh (i64.shr_u (local.get $b) (i64.const 32)))
    (local.set $low (i64.mul (local.get $al) (local.get $bl)))
    (local.set $cross (i64.mul (local.get $al) (local.get $bh)))
    (local.set $sum (i64.add (local.get $cross) (i64.mul (local.get $ah) (local.get $bl))))
    (local.tee $a (i64.add (local.get $low) (i64.shl (local.get $sum) (i64.const 32))))
    (i64.mul (local.get $ah) (local.get $bh))
    (i64.add (i64.or
      (i64.shl (i64.extend_i32_u (i64.lt_u (local.get $sum) (local.get $cross))) (i64.const 32))
      (i64.shr_u (local.get $sum) (i64.const 32))))
    (i64.add (i64.extend_i32_u (i64.lt_u (local.get $a) (local.get $low)))))

  ;; As C's: adds by columns, so that no sum wraps.
  (func $columns (export "columns") (param $a i64) (param $b i64) (result i64)
    (local $al i64) (local $ah i64) (local $bl i64) (local $bh i64)
    (local $low i64) (local $cross i64) (local $sum i64)
    (local.set $al (i64.and (local.get $a) (i64.const 0xffffffff)))
    (local.set $bl (i64.and (local.get $b) (i64.const 0xffffffff)))
    (local.set $ah (i64.shr_u (local.get $a) (i64.const 32)))
    (local.set $bh (i64.shr_u (local.get $b) (i64.const 32)))
    (local.set $low (i64.mul (local.get $al) (local.get $bl)))
    (local.set $cross
      (i64.add (i64.mul (local.get $ah) (local.get $bl)) (i64.shr_u (local.get $low) (i64.const 32))))
    (local.set $sum
      (i64.add (i64.mul (local.get $al) (local.get $bh))
        (i64.and (local.get $cross) (i64.const 0xffffffff))))
    (i64.mul (local.get $ah) (local.get $bh))
    (i64.add (i64.shr_u (local.get $cross) (i64.const 32)))
    (i64.add (i64.shr_u (local.get $sum) (i64.const 32))))

  ;; The middle sum can wrap, and its carry is lost.
  (func $careless (export "careless") (param $a i64) (param $b i64) (result i64)
    (local $al i64) (local $ah i64) (local $bl i64) (local $bh i64)
    (local $low i64) (local $cross i64) (local $sum i64)
    (local.set $al (i64.and (local.get $a) (i64.const 0xffffffff)))
    (local.set $bl (i64.and (local.get $b) (i64.const 0xffffffff)))
    (local.set $ah (i64.shr_u (local.get $a) (i64.const 32)))
    (local.set $bh (i64.shr_u (local.get $b) (i64.const 32)))
    (local.set $low (i64.mul (local.get $al) (local.get $bl)))
    (i64.mul (local.get $ah) (local.get $bl))
    (i64.add (i64.mul (local.get $al) (local.get $bh)))
    (i64.add (i64.shr_u (local.get $low) (i64.const 32)))
    (i64.shr_u (i64.const 32))
    (i64.add (i64.mul (local.get $ah) (local.get $bh))))

  (func $hash (export "hash") (param $n i32) (result i64)
    (local $state i64)
    (loop $again
      (local.set $state (i64.xor (call $carries
        (i64.add (local.get $state) (i64.const 0x2d358dccaa6c78a5))
        (i64.const 0x8bb84b93962eacc9))))
      (br_if $again (local.tee $n (i32.sub (local.get $n) (i32.const 1)))))
    (local.get $state))

  (func (export "_start") (result i64)
    (call $hash (i32.const 5000000))))
