//! Calls whose targets come from data, from parameters, from globals and from objects.

use super::{Body, DATA, SLOTS, WORDS};

impl Body<'_, '_> {
    pub fn dynamic_call(&mut self, arguments: &str) -> String {
        let (address, offset) = (DATA + 4 * self.dice.below(WORDS - 2), 4 * self.dice.below(3));
        let (object, bits) = (self.masked(0xf8), self.dice.pick(&[4, 12, 28]));
        let index = match self.dice.below(10) {
            0 => format!("(i32.load offset={offset} (i32.const {address}))"),
            1 | 2 => format!(
                "(i32.store (local.tee $at {object}) (i32.const {address})) {}
                (i32.load offset={offset} (i32.load (local.get $at)))",
                if self.dice.one_in(2) { self.cells() } else { String::new() },
            ),
            3 => format!("(i32.load offset={DATA} (i32.shl {} (i32.const 2)))", self.masked(7)),
            4 => format!("(i32.load offset={DATA} {})", self.masked(bits)),
            5 => "(local.get $pc)".into(),
            6 => format!("(global.get {})", self.dice.word("$slot $mode")),
            7 => format!(
                "(select (i32.const {}) (i32.const {}) {})",
                self.dice.below(SLOTS),
                self.dice.below(3),
                self.condition()
            ),
            _ => return format!("(call_ref $t {arguments} {})", self.reference()),
        };
        format!("(call_indirect (type $t) {arguments} {index})")
    }

    pub fn reference(&mut self) -> String {
        match self.dice.below(12) {
            0..4 => "(global.get $callback)".into(),
            4..7 => "(ref.func $f0)".into(),
            7 => "(ref.func $f1)".into(),
            8 => "(ref.null $t)".into(),
            9 => format!("(ref.cast (ref null $t) (table.get {}))", self.masked(3)),
            10 => format!(
                "(select (result (ref null $t)) {} {} {})",
                self.reference(),
                self.reference(),
                self.condition()
            ),
            _ => format!("(struct.get $pair 2 (local.tee $pair {}))", self.pair()),
        }
    }

    pub fn rebinding(&mut self) -> String {
        match self.dice.one_in(2) {
            true => format!("(global.set $slot (i32.const {}))", self.dice.below(SLOTS)),
            false => format!("(global.set $callback {})", self.reference()),
        }
    }

    /// A load in or near the data.
    pub fn constant_data(&mut self) -> String {
        let load = self.dice.word("load load8_s load8_u load16_s load16_u load32_s load32_u");
        let (offset, near) = (self.dice.below(8), self.dice.pick(&[0, 4 * WORDS]));
        format!("(i64.{load} offset={offset} (i32.const {}))", DATA + near - self.dice.below(5))
    }
}
