;; The load always traps, and Cranelift folds that into the last branch of the copy before it.
;; call: load
;;   traps: MemoryOutOfBounds
(module
  (table 4 4 funcref)
  (memory 2 5)
  (func (export "load") (result i32)
    (table.copy (i32.const 0) (i32.const 1) (i32.const 1))
    (i32.load16_s offset=1073741824 (i32.const 0))))
