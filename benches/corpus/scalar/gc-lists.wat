;; Loops in the manner of a compiler for a language with classes: every use of a list casts it,
;; tests it for null and reads its fields again.
(module
  (import "wasi_snapshot_preview1" "fd_write" (func $write (param i32 i32 i32 i32) (result i32)))
  (memory (export "memory") 1)
  (data (i32.const 0) "\10\00\00\00\09\00\00\00")
  (data (i32.const 24) "\n")
  (type $words (array (mut i32)))
  (type $list (sub (struct (field $size (mut i32)) (field $items (mut (ref null $words))))))

  (func $new (param $size i32) (result anyref)
    (struct.new $list (local.get $size) (array.new $words (i32.const 7) (local.get $size))))

  (func $total (param $list anyref) (result i32) (local $i i32) (local $sum i32)
    (block $done (loop $next
      (br_if $done
        (i32.ge_s (local.get $i) (struct.get $list $size (ref.cast (ref $list) (local.get $list)))))
      (local.set $sum (i32.add (i32.rotl (local.get $sum) (i32.const 1))
        (array.get $words
          (ref.as_non_null (struct.get $list $items (ref.cast (ref $list) (local.get $list))))
          (local.get $i))))
      (local.set $i (i32.add (local.get $i) (i32.const 1)))
      (br $next)))
    (local.get $sum))

  (func $add (param $to anyref) (param $from anyref) (param $n i32) (param $salt i32) (local $i i32)
    (loop $next
      (array.set $words
        (struct.get $list $items (ref.cast (ref $list) (local.get $to)))
        (local.get $i)
        (i32.add (i32.xor (local.get $i) (local.get $salt))
          (array.get $words
            (struct.get $list $items (ref.cast (ref $list) (local.get $from))) (local.get $i))))
      (br_if $next (i32.lt_s (local.tee $i (i32.add (local.get $i) (i32.const 1))) (local.get $n)))))

  (func (export "_start") (local $a anyref) (local $b anyref) (local $round i32) (local $sum i32)
    (local.set $a (call $new (i32.const 2000)))
    (local.set $b (call $new (i32.const 2000)))
    (loop $next
      (call $add (local.get $a) (local.get $b) (i32.const 2000) (local.get $sum))
      (local.set $sum (i32.add (local.get $sum) (call $total (local.get $a))))
      (br_if $next (i32.lt_u (local.tee $round (i32.add (local.get $round) (i32.const 1)))
                             (i32.const 10000))))
    ;; Eight letters, one for each four bits.
    (i32.store (i32.const 16)
      (i32.add (i32.and (local.get $sum) (i32.const 0x0f0f0f0f)) (i32.const 0x61616161)))
    (i32.store (i32.const 20)
      (i32.add (i32.and (i32.shr_u (local.get $sum) (i32.const 4)) (i32.const 0x0f0f0f0f))
               (i32.const 0x61616161)))
    (drop (call $write (i32.const 1) (i32.const 0) (i32.const 1) (i32.const 8)))))
