;; The host can take `$apply_to` out of the exception, and call it with a function of its own.
;; call: apply
;; expect: default apply_to bind never directly
(module
  (type $source (func (result i32)))
  (type $user (func (param (ref $source)) (result i32)))
  (tag $oops (param (ref $user)))
  (elem declare func $one $apply_to)
  (func $one (type $source) (i32.const 1))
  (func $apply_to (type $user) (call_ref $source (local.get 0)))
  (func (export "apply") (result i32) (call $apply_to (ref.func $one)))
  (func (export "leak") (throw $oops (ref.func $apply_to))))
