;; A loop with no trip count: only the data says where it ends. The distance to the end of memory
;; and the fuel that is left still say how many iterations need no check.
;;
;; call: strlen 65400
;; call: strlen 65500
;;   traps: MemoryOutOfBounds
;; expect: sandbox strlen vectorize does no fuel check
;; expect: default strlen version never fast copy
(module
  (memory (export "memory") 1)
  (data (i32.const 65400) "A string that is long enough for the fast copy to take over from the slow one.")
  (data (i32.const 65500) "This one runs into the end of memory")

  (func $strlen (export "strlen") (param $start i32) (result i32)
    (local $p i32)
    (local.set $p (local.get $start))
    (block $found
      (loop $next
        (br_if $found (i32.eqz (i32.load8_u (local.get $p))))
        (local.set $p (i32.add (local.get $p) (i32.const 1)))
        (br $next)))
    (i32.sub (local.get $p) (local.get $start)))

  ;; Adds up the lengths of all suffixes of a string of 20,000 bytes.
  (func (export "_start") (result i32)
    (local $start i32) (local $length i32) (local $total i32)
    (memory.fill (i32.const 0) (i32.const 0x61) (i32.const 20000))
    (loop $again
      (local.set $length (call $strlen (local.get $start)))
      (local.set $total (i32.add (local.get $total) (local.get $length)))
      (local.set $start (i32.add (local.get $start) (i32.const 1)))
      (br_if $again (local.get $length)))
    (local.get $total)))
