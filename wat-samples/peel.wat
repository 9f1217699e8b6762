;; With the first iteration in front of it, a loop need not cast or check a signature again.
(module
  (type $box (sub (struct (field (mut i32)))))
  (type $step (func (param i32) (result i32)))
  (import "host" "note" (func $note (param i32) (result i32)))
  (memory (export "memory") 1)
  (table 8 funcref)
  (elem (i32.const 0) $a $b $c $d $e $boxed)
  (func $a (type $step) (loop (br_if 0 (i32.eqz (call $note (local.get 0))))) (i32.const 1))
  (func $b (type $step) (loop (br_if 0 (i32.eqz (call $note (local.get 0))))) (i32.const 2))
  (func $c (type $step) (loop (br_if 0 (i32.eqz (call $note (local.get 0))))) (i32.const 3))
  (func $d (type $step) (loop (br_if 0 (i32.eqz (call $note (local.get 0))))) (i32.const 4))
  (func $e (type $step) (loop (br_if 0 (i32.eqz (call $note (local.get 0))))) (i32.const 5))

  ;; The store comes before the cast fails, so the cast cannot simply move out.
;; call: fill 0 100 0
;; call: fill 500 100 1
;;   traps: CastFailure
;; expect: wasm fill peel does first iteration
  (func $fill (export "fill") (param $at i32) (param $n i32) (param $wrong i32) (local $any anyref)
    (local.set $any (call $boxed (local.get $wrong) (local.get $n)))
    (loop $next
      (i32.store8 (local.get $at) (local.get $n))
      (i32.store8 offset=200 (local.get $at) (struct.get $box 0 (ref.cast (ref $box) (local.get $any))))
      (local.set $at (i32.add (local.get $at) (i32.const 1)))
      (br_if $next (local.tee $n (i32.sub (local.get $n) (i32.const 1))))))
  (func $boxed (param $wrong i32) (param $n i32) (result anyref)
    (select (result anyref) (ref.i31 (i32.const 1)) (struct.new $box (local.get $n)) (local.get $wrong)))

;; call: fold 3 4
;; call: fold 5 4
;;   traps: BadSignature
;; call: fold 6 4
;;   traps: IndirectCallToNull
;; call: fold 8 4
;;   traps: TableOutOfBounds
;; options: --skip-passes bind
;; expect: default fold peel does first iteration
;; expect: default fold signatures does earlier call
  (func $fold (export "fold") (param $step i32) (param $n i32) (result i32) (local $total i32)
    (loop $next
      (local.set $total (call_indirect (type $step) (local.get $total) (local.get $step)))
      (br_if $next (local.tee $n (i32.sub (local.get $n) (i32.const 1)))))
    (local.get $total))

  ;; Each call has another target.
;; call: each 4
;; expect: default each peel never first iteration
;; expect: default each signatures never earlier call
  (func $each (export "each") (param $n i32) (result i32) (local $total i32)
    (loop $next
      (local.set $total (call_indirect (type $step) (local.get $total) (local.get $n)))
      (br_if $next (local.tee $n (i32.sub (local.get $n) (i32.const 1)))))
    (local.get $total)))
