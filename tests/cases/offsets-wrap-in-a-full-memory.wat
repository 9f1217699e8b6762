;; Only in a memory of all 4 GiB can a pointer step from the last byte to the first. An offset traps
;; there.
;; call: sum 65530 30
;; call: sum -3 30
;; call: sum -1 30
;; call: pair -4
;; call: pair -2
;;   traps: MemoryOutOfBounds
;; call: grows -3 30
;; options: --for fuel
;; expect: wasm sum stretch does one step of the counters
;; expect: wasm sum stretch does into an offset
;; expect: wasm grows stretch never into an offset
;; expect: wasm pair offsets never into an offset
(module
  (memory 65536)
  (data (i32.const 0) "\01\02\03\04\05\06\07\08\09")
  (func $sum (export "sum") (param $at i32) (param $left i32) (result i32) (local $sum i32)
    (loop
      (local.set $sum (i32.add (i32.load8_u (local.get $at)) (i32.mul (local.get $sum) (i32.const 3))))
      (local.set $at (i32.add (local.get $at) (i32.const 1)))
      (br_if 0 (local.tee $left (i32.sub (local.get $left) (i32.const 1)))))
    (local.get $sum))
  (func $grows (export "grows") (param $at i32) (param $left i32) (result i32) (local $sum i32)
    (loop
      (local.set $sum (i32.add (i32.load8_u (local.get $at)) (local.get $sum)))
      (drop (memory.grow (i32.const 1)))
      (local.set $at (i32.add (local.get $at) (i32.const 1)))
      (br_if 0 (local.tee $left (i32.sub (local.get $left) (i32.const 1)))))
    (local.get $sum))
  (func $pair (export "pair") (param $at i32) (result i32)
    (i32.add (i32.load (local.get $at)) (i32.load (i32.add (local.get $at) (i32.const 4))))))
