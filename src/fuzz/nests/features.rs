//! Statements with exceptions, atomics, references and wide arithmetic.

use super::{Body, Ty};

/// What these statements need of the module. `$fail` throws for some arguments. `$boxed` does too,
/// and its frame is one of Wasmtime's own.
pub(super) const DECLARATIONS: &str = "
    (tag $small (param i32)) (tag $pair (param i64 i32)) (tag $bare)
    (type $cell (sub (struct (field (mut i32)))))
    (type $link (sub $cell (struct (field (mut i32)) (field (ref null $cell)))))
    (elem declare func $fail)
    (func $fail (type $unary)
      (block (block (block (block (br_table 3 0 3 1 3 2 3 (i32.and (local.get 0) (i32.const 15))))
        (throw $small (local.get 0))) (throw $pair (i64.const -2) (local.get 0))) (throw $bare))
      (i32.add (local.get 0) (i32.const 5)))";
pub(super) const BOXED: &str = "
    (func $boxed (type $unary)
      (struct.new $cell (local.get 0)) (drop (call $fail (local.get 0))) (struct.get $cell 0))";

/// Every function has these.
pub(super) const LOCALS: &str = "(local $held exnref) (local $object (ref null $cell))";

impl Body<'_, '_> {
    /// Puts a handler around `code`. It goes on after it, or leaves by an outer label.
    pub(super) fn guarded(&mut self, code: &str) -> String {
        let (a, b) = (self.variable(Ty::I32), self.variable(Ty::I64));
        let (results, clause, take) = match self.dice.below(6) {
            0 | 1 => ("i32", "catch $small", format!("(local.set {a})")),
            2 => ("i64 i32", "catch $pair", format!("(local.set {a}) (local.set {b})")),
            3 => ("i32 exnref", "catch_ref $small", format!("(local.set $held) (local.set {a})")),
            4 => ("exnref", "catch_all_ref", "(local.set $held)".into()),
            _ => ("", "catch_all", String::new()),
        };
        let others = match self.dice.below(4) {
            0 => format!("(catch $bare {})", self.label()),
            1 | 2 => format!("(catch_all {})", self.label()),
            _ => String::new(),
        };
        let handler = if self.dice.one_in(2) { self.block(0) } else { String::new() };
        let again = match take.contains("$held") && self.dice.one_in(2) {
            true => format!("(if {} (then (throw_ref (local.get $held))))", self.condition()),
            false => String::new(),
        };
        format!(
            "(block $after (block $caught (result {results})
               (try_table ({clause} $caught) {others} {code}) (br $after)) {take} {handler} {again})"
        )
    }

    pub(super) fn try_table(&mut self, depth: usize) -> String {
        let code = depth.checked_sub(1).map_or(String::new(), |depth| self.block(depth));
        let code = code + &self.rarely(Body::throw);
        self.guarded(&code)
    }

    pub(super) fn throw(&mut self) -> String {
        let (value, variable) = (self.value(Ty::I32, 1), self.variable(Ty::I32));
        match self.dice.below(8) {
            0 => format!("(throw $small {value})"),
            1 => format!("(throw $pair {} {value})", self.value(Ty::I64, 0)),
            2 => format!("(local.set {variable} (call_ref $unary {value} (ref.func $fail)))"),
            3 if self.shape.has_objects => format!("(local.set {variable} (call $boxed {value}))"),
            _ => format!("(local.set {variable} (call $fail {value}))"),
        }
    }

    pub(super) fn atomic(&mut self) -> String {
        let (ty, address) = (self.dice.pick(&[Ty::I32, Ty::I64]), self.shape.address);
        let whole = if ty == Ty::I32 { 4 } else { 8 };
        let size = self.dice.pick(&[whole, whole, 1, 2, 4]);
        let (bits, sign) =
            if size == whole { (String::new(), "") } else { ((8 * size).to_string(), "_u") };
        let offset = self.dice.pick(&[0, 0, 8, 4096]);
        let (memory, mut index) = self.place(offset + size);
        if !self.dice.one_in(8) {
            index = format!("({address}.and {index} {})", address.constant(-size));
        }
        let (place, value) = (format!("$m{memory} offset={offset} {index}"), self.value(ty, 1));
        let (variable, other) = (self.variable(ty), self.value(ty, 0));
        let update = |op: &str, more: &str| {
            format!(
                "(local.set {variable} ({ty}.atomic.rmw{bits}.{op}{sign} {place} {value} {more}))"
            )
        };
        match self.dice.below(12) {
            0 | 1 => format!("(local.set {variable} ({ty}.atomic.load{bits}{sign} {place}))"),
            2 | 3 => format!("({ty}.atomic.store{bits} {place} {value})"),
            4 => update("cmpxchg", &other),
            5 => "(atomic.fence)".into(),
            6 => format!("(local.set $a_i32 (memory.atomic.notify {place} (i32.const 1)))"),
            7 => {
                let bits = 8 * whole;
                format!(
                    "(local.set $a_i32 (memory.atomic.wait{bits} {place} {value} (i64.const 0)))"
                )
            }
            _ => update(self.dice.word("add sub and or xor xchg"), ""),
        }
    }

    pub(super) fn wide(&mut self) -> String {
        let (op, count) =
            self.dice.pick(&[("add128", 4), ("sub128", 4), ("mul_wide_s", 2), ("mul_wide_u", 2)]);
        let operands: String = (0..count).map(|_| self.value(Ty::I64, 0)).collect();
        let low = self.dice.pick(&["(local.set $b_i64)", "(drop)"]);
        format!("(i64.{op} {operands}) (local.set $a_i64) {low}")
    }

    pub(super) fn object(&mut self) -> String {
        if !self.shape.has_objects {
            return self.store();
        }
        let (value, variable) = (self.value(Ty::I32, 1), self.variable(Ty::I32));
        let work = match self.dice.below(7) {
            6 => return format!("(local.set {variable} (struct.get $link 0 (ref.cast (ref $link) (local.get $object))))"),
            0 => return format!("(local.set $object (struct.new $cell {value}))"),
            1 => return format!("(local.set $object (struct.new $link {value} (local.get $object)))"),
            2 => format!("{value} (struct.set $cell 0)"),
            3 => "(br_on_cast_fail $plain (ref $cell) (ref $link)) (local.set $object (struct.get $link 1))".into(),
            _ => format!("(local.set {variable} (struct.get $cell 0))"),
        };
        format!(
            "(block $none (drop (block $plain (result (ref $cell))
               (br_on_null $none (local.get $object)) {work} (br $none))))"
        )
    }
}
