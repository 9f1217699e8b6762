;; 72 TiB fit in the checker's address space once, and so for one side only. It refuses both.
;; call: grow 1213838224
(module
  (memory i64 0)
  (func (export "grow") (param i64) (result i64) (memory.grow (local.get 0))))
