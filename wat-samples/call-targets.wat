;; The targets of an indirect call, at three precisions. An index is only predicted, so the indirect
;; call stays behind the tests. A reference cannot be forged, so its target is proved.
;;
;; call: measure 64 5
;; call: measure 72 5
;; call: measure 80 5
;;   traps: BadSignature
;; call: total 20
;; call: arm 1
;; call: notify 4
;; call: arm 0
;; call: notify 4
;;   traps: NullReference
;; call: closure 6
;; call: either 0 6
;; call: either 1 6
;; options: --targets cha
;; expect: default measure bind does put 5 calls
;; expect: default notify bind refuses several functions
;; options: --targets rta
;; expect: default measure bind does put 4 calls
;; expect: default fold bind does put 4 calls
;; expect: default notify bind refuses several functions
;; options: --targets vta
;; expect: default measure bind does put 2 calls
;; expect: wasm measure bind does put 2 calls
;; expect: default fold bind does put 1 calls
;; expect: default notify bind does called function 0 directly
;; expect: wasm invoke bind does called function 1 directly
;; expect: default either bind refuses several functions
(module
  (type $unary (func (param i32) (result i32)))
  (type $closure (struct (field i32) (field (ref $unary))))
  (memory 1)
  (table 306 funcref)
  ;; Nothing that can run has the last slot's number.
  (elem (i32.const 300) func $double $square $negate $halve $nothing $unused)
  (global $listener (mut (ref null $unary)) (ref.null $unary))

  ;; Three objects, and their method tables at 256, 272 and 288.
  (data (i32.const 64) "\00\01\00\00\00\00\00\00" "\10\01\00\00\00\00\00\00" "\20\01\00\00")
  (data (i32.const 256) "\2e\01\00\00\2c\01\00\00")
  (data (i32.const 272) "\2e\01\00\00\2d\01\00\00")
  (data (i32.const 288) "\2e\01\00\00\30\01\00\00")

  (func $double (type $unary) (i32.add (local.get 0) (local.get 0)))
  (func $square (type $unary) (i32.mul (local.get 0) (local.get 0)))
  (func $negate (type $unary) (i32.sub (i32.const 0) (local.get 0)))
  (func $halve (type $unary) (i32.shr_s (local.get 0) (i32.const 1)))
  (func $nothing)
  (func $unused (type $unary) (local.get 0))

  ;; A virtual call of the second method.
  (func $measure (export "measure") (param $object i32) (param $x i32) (result i32)
    (call_indirect (type $unary) (local.get $x) (i32.load offset=4 (i32.load (local.get $object)))))

  ;; A callback that comes through a parameter.
  (func $fold (param $step i32) (param $n i32) (result i32)
    (if (i32.eqz (local.get $n)) (then (return (i32.const 0))))
    (i32.add (call_indirect (type $unary) (local.get $n) (local.get $step))
      (call $fold (local.get $step) (i32.sub (local.get $n) (i32.const 1)))))
  (func (export "total") (param $n i32) (result i32)
    (call $fold (i32.const 303) (local.get $n)))

  ;; References in a global, in a field, and of two kinds.
  (func (export "arm") (param $on i32)
    (global.set $listener
      (select (result (ref null $unary)) (ref.func $double) (ref.null $unary) (local.get $on))))
  (func $notify (export "notify") (param $x i32) (result i32)
    (call_ref $unary (local.get $x) (global.get $listener)))
  (func $invoke (param $it (ref $closure)) (result i32)
    (call_ref $unary (struct.get $closure 0 (local.get $it)) (struct.get $closure 1 (local.get $it))))
  (func (export "closure") (param $x i32) (result i32)
    (call $invoke (struct.new $closure (local.get $x) (ref.func $square))))
  (func $either (export "either") (param $first i32) (param $x i32) (result i32)
    (call_ref $unary (local.get $x)
      (select (result (ref $unary)) (ref.func $double) (ref.func $square) (local.get $first))))

  (func (export "_start") (result i32)
    (local $i i32) (local $total i32)
    (loop $again
      (local.set $total (i32.add (local.get $total)
        (call $measure (i32.or (i32.and (local.get $i) (i32.const 8)) (i32.const 64)) (local.get $i))))
      (br_if $again
        (i32.lt_u (local.tee $i (i32.add (local.get $i) (i32.const 1))) (i32.const 5000000))))
    (local.get $total)))
