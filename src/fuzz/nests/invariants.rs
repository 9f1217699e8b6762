//! Statements with a part that stays the same in a loop, and the checks that safe languages add.

use super::expressions::COMPARISONS;
use super::{Body, Ty};

impl Body<'_, '_> {
    /// An integer that no loop changes.
    fn setting(&mut self, ty: Ty) -> String {
        let (name, from) =
            self.dice.pick(&[("$stride", Ty::I32), ("$n1", Ty::I32), ("$start", Ty::I64)]);
        ty.resize(from, &format!("(local.get {name})"), true)
    }

    /// A branch or a switch that goes the same way in every iteration.
    pub(super) fn option(&mut self, depth: usize) -> String {
        let (depth, key) = (depth.saturating_sub(1), self.setting(Ty::I32));
        let key = format!("(i32.and {key} (i32.const {}))", self.dice.pick(&[1, 3, 6]));
        let [first, second] =
            [(); 2].map(|()| if depth == 0 { self.store() } else { self.block(0) });
        match self.dice.below(4) {
            0 => self.leave_if(&format!("(i32.eq {key} (i32.const 2))")),
            1 => format!("(block (block (block (br_table 0 1 2 {key})) {first}) {second})"),
            _ => format!("(if {key} (then {first}) (else {second}))"),
        }
    }

    pub(super) fn divide_by_invariant(&mut self) -> String {
        let ty = self.dice.pick(&[Ty::I32, Ty::I64]);
        let (variable, dividend, divisor) =
            (self.variable(ty), self.value(ty, 1), self.setting(ty));
        let result = format!("({ty}.{} {dividend} {divisor})", self.division());
        format!("(local.set {variable} ({ty}.add (local.get {variable}) {result}))")
    }

    pub(super) fn call_invariant(&mut self) -> String {
        let (slot, mask) = (self.setting(Ty::I32), self.dice.pick(&[1, 3, 7, 15]));
        let slot = format!("(i32.and {slot} (i32.const {mask}))");
        format!("(local.set $a_i32 (call_indirect $fixed (type $unary) (local.get $a_i32) {slot}))")
            .repeat(self.dice.between(1, 2) as usize)
    }

    /// Panics if a sum overflows, or if two counters have passed each other.
    pub(super) fn own_check(&mut self) -> String {
        let Some(this) = self.loops.last() else { return String::new() };
        let (counter, other) = (self.dice.pick(&this.counters), self.dice.pick(&this.counters));
        let (ty, value) = (counter.ty, counter.get());
        let (other, amount) = (ty.resize(other.ty, &other.get(), false), self.setting(ty));
        let sum = format!("({ty}.add {value} {amount})");
        let passed = format!("({ty}.{} {sum} {other})", self.dice.word(COMPARISONS));
        let fails = match self.dice.below(4) {
            0 => passed,
            1 => format!("(i32.or {passed} ({ty}.eq {value} {amount}))"),
            2 => format!("({ty}.lt_u {sum} {value})"),
            _ => {
                let (differ, zero) = (self.dice.word("xor ne"), ty.constant(0));
                format!("(i32.{differ} ({ty}.lt_s {amount} {zero}) ({ty}.lt_s {sum} {value}))")
            }
        };
        self.leave_if(&fails)
    }
}
