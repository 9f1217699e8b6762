;; C += A * B for square matrices of integers, written as a simple compiler would: loops that test
;; at the top, and each address computed afresh from its indices.
;;
;; call: matmul 8192 0 4096 9
;; call: matmul 262000 0 4096 12
;;   traps: MemoryOutOfBounds
;; expect: sandbox matmul hoist does moved an invariant
;; expect: sandbox matmul vectorize does 3 accesses strided and unchecked
(module
  (memory (export "memory") 4)

  (func $matmul (export "matmul") (param $c i32) (param $a i32) (param $b i32) (param $n i32)
    (local $i i32) (local $j i32) (local $k i32) (local $factor i32) (local $cell i32)
    (block $rows_done
      (loop $rows
        (br_if $rows_done (i32.ge_s (local.get $i) (local.get $n)))
        (local.set $k (i32.const 0))
        (block $terms_done
          (loop $terms
            (br_if $terms_done (i32.ge_s (local.get $k) (local.get $n)))
            ;; factor = a[i][k]
            (local.set $factor
              (i32.load
                (i32.add (local.get $a)
                  (i32.shl
                    (i32.add (i32.mul (local.get $i) (local.get $n)) (local.get $k))
                    (i32.const 2)))))
            (local.set $j (i32.const 0))
            (block $columns_done
              (loop $columns
                (br_if $columns_done (i32.ge_s (local.get $j) (local.get $n)))
                ;; c[i][j] += factor * b[k][j]
                (local.set $cell
                  (i32.add (local.get $c)
                    (i32.shl
                      (i32.add (i32.mul (local.get $i) (local.get $n)) (local.get $j))
                      (i32.const 2))))
                (i32.store (local.get $cell)
                  (i32.add (i32.load (local.get $cell))
                    (i32.mul (local.get $factor)
                      (i32.load
                        (i32.add (local.get $b)
                          (i32.shl
                            (i32.add (i32.mul (local.get $k) (local.get $n)) (local.get $j))
                            (i32.const 2)))))))
                (local.set $j (i32.add (local.get $j) (i32.const 1)))
                (br $columns)))
            (local.set $k (i32.add (local.get $k) (i32.const 1)))
            (br $terms)))
        (local.set $i (i32.add (local.get $i) (i32.const 1)))
        (br $rows))))

  ;; Multiplies two matrices of 128 by 128, 60 times, and returns the last cell of the sum.
  (func (export "_start") (result i32)
    (local $p i32) (local $round i32)
    (loop $fill
      (i32.store (local.get $p) (i32.rem_u (local.get $p) (i32.const 13)))
      (br_if $fill
        (i32.ne (local.tee $p (i32.add (local.get $p) (i32.const 4))) (i32.const 0x20000))))
    (loop $again
      (call $matmul (i32.const 0x20000) (i32.const 0) (i32.const 0x10000) (i32.const 128))
      (local.set $round (i32.add (local.get $round) (i32.const 1)))
      (br_if $again (i32.ne (local.get $round) (i32.const 60))))
    (i32.load (i32.const 0x2fffc))))
