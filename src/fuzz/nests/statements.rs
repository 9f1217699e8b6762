//! What a loop does in an iteration.

use super::super::dice::Dice;
use super::{Body, POINTERS, Ty};

/// Writes a statement with at most this many levels of statements in it.
pub(super) type Statement = fn(&mut Body, usize) -> String;

/// Each kind has a weight, and is used by one function in so many.
const KINDS: &[(usize, usize, Statement)] = &[
    (6, 1, |body, _| body.store()),
    (4, 1, |body, _| body.accumulate()),
    (4, 2, |body, _| body.update()),
    (2, 4, |body, _| body.store() + &body.divide()),
    (2, 3, |body, _| body.assign()),
    (2, 3, |body, _| body.set_global()),
    (3, 3, |body, depth| body.branch(depth)),
    (1, 6, |body, depth| body.switch(depth)),
    (2, 3, |body, _| body.leave()),
    (2, 3, |body, _| body.counted_exit()),
    (2, 5, |body, _| body.own_check()),
    (2, 5, |body, depth| body.option(depth)),
    (2, 6, |body, _| body.divide_by_invariant()),
    (2, 7, |body, _| body.call_invariant()),
    (1, 8, |body, _| body.skip_ahead()),
    (2, 4, |body, _| body.rarely(Body::call_host)),
    (2, 6, |body, _| body.rarely(Body::call)),
    (2, 8, |body, _| body.rarely(Body::grow)),
    (1, 10, |body, _| body.rarely(Body::change_table)),
    (2, 6, |body, _| body.bulk()),
    (1, 4, |body, _| body.nest()),
    (2, 6, |body, depth| body.try_table(depth)),
    (1, 8, |body, _| body.rarely(Body::throw)),
    (2, 8, |body, _| body.atomic()),
    (1, 10, |body, _| body.wide()),
    (2, 3, |body, _| body.object()),
];

/// The kinds of statement for one function, with their weights.
pub(super) fn some_kinds(dice: &mut Dice) -> Vec<(usize, Statement)> {
    let chosen = KINDS.iter().filter(|&&(_, rarity, _)| dice.one_in(rarity));
    chosen.map(|&(weight, _, statement)| (weight, statement)).collect()
}

impl Body<'_, '_> {
    pub(super) fn block(&mut self, depth: usize) -> String {
        let count = self.dice.weighted(&[(4, 1), (3, 2), (2, 3), (1, 5)]).min(2 * depth + 1);
        (0..count).map(|_| self.dice.weighted(&self.statements)(self, depth)).collect()
    }

    fn accumulate(&mut self) -> String {
        let ty = self.any_type();
        let (name, operator) = (self.variable(ty), self.operator(ty));
        format!("(local.set {name} ({operator} (local.get {name}) {}))", self.value(ty, 2))
    }

    /// Traps now and then, without an access to memory.
    fn divide(&mut self) -> String {
        let Some(this) = self.loops.last() else { return String::new() };
        let counter = self.dice.pick(&this.counters);
        let count = Ty::I32.resize(counter.ty, &counter.get(), false);
        let divisor = format!("(i32.and (i32.add {count} (i32.const 80)) (i32.const 127))");
        format!("(local.set $a_i32 (i32.div_u (local.get $b_i32) {divisor}))")
    }

    /// Sets one variable to the other's old value, so that they swap or lag.
    fn assign(&mut self) -> String {
        let ty = self.any_type();
        let value = self.value(ty, 1);
        format!("(local.get $a_{ty}) (local.set $a_{ty} {value}) (local.set $b_{ty})")
    }

    fn set_global(&mut self) -> String {
        let ty = self.any_type();
        format!("(global.set $g_{ty} {})", self.value(ty, 1))
    }

    fn branch(&mut self, depth: usize) -> String {
        let Some(depth) = depth.checked_sub(1) else { return self.store() };
        let (condition, then) = (self.condition(), self.block(depth));
        let otherwise = if self.dice.one_in(2) { self.block(depth) } else { String::new() };
        format!("(if {condition} (then {then}) (else {otherwise}))")
    }

    fn switch(&mut self, depth: usize) -> String {
        let Some(depth) = depth.checked_sub(1) else { return self.store() };
        let (key, label) = (self.value(Ty::I32, 1), self.label());
        let jump = format!("(br_table 0 1 2 0 1 0 2 {label} 1 (i32.and {key} (i32.const 15)))");
        format!("(block (block (block {jump}) {}) {})", self.block(depth), self.block(depth))
    }

    /// The label of a `continue`, a `break` or a `return`.
    pub(super) fn label(&mut self) -> String {
        match self.dice.below(self.loops.len() + 1).checked_sub(1) {
            Some(at) => format!("${}{}", self.dice.word("next done"), self.loops[at].number),
            None => "$out".into(),
        }
    }

    /// Leaves by a branch, or as a panic does.
    pub(super) fn leave_if(&mut self, condition: &str) -> String {
        match self.dice.below(4) {
            0..3 => format!("(br_if {} {condition})", self.label()),
            _ => format!("(if {condition} (then {} unreachable))", self.set_global()),
        }
    }

    fn leave(&mut self) -> String {
        let condition = self.rare_condition();
        self.leave_if(&condition)
    }

    /// A second test of a counter, such as a guest's own bounds check.
    fn counted_exit(&mut self) -> String {
        let Some(this) = self.loops.last() else { return self.leave() };
        let counter = self.dice.pick(&this.counters);
        let count = self.dice.pick(&["(local.get $n0)", "(local.get $n1)", "(i32.const 45)"]);
        let test = self.bound_test(&counter, &counter.get(), count);
        self.leave_if(&format!("(i32.eqz {test})"))
    }

    /// Spoils a counter on one path.
    fn skip_ahead(&mut self) -> String {
        let Some(this) = self.loops.last() else { return String::new() };
        let advance = self.dice.pick(&this.counters).advance();
        format!("(if {} (then {advance}))", self.rare_condition())
    }

    /// Mostly on a path that a fast copy would leave out.
    pub(super) fn rarely(&mut self, statement: fn(&mut Self) -> String) -> String {
        match self.dice.one_in(4) {
            true => statement(self),
            false => format!("(if {} (then {}))", self.rare_condition(), statement(self)),
        }
    }

    fn call_host(&mut self) -> String {
        format!("(local.set {} (call $poke {}))", self.variable(Ty::I32), self.place(1).1)
    }

    fn call(&mut self) -> String {
        let value = self.value(Ty::I32, 1);
        match self.dice.below(4) {
            0 => format!("(local.set $a_i32 (call {} {value}))", self.dice.word("$triple $count")),
            1 | 2 if self.number > 0 => {
                let pointers: String = (0..POINTERS).map(|_| self.place(1).1).collect();
                let rest = "(i32.const 9) (i32.const 2) (local.get $stride) (local.get $start)";
                format!(
                    "(local.set $a_i64 (call $f{} {pointers} {rest}))",
                    self.dice.below(self.number)
                )
            }
            _ => {
                let (slot, mask) = (self.value(Ty::I32, 0), self.dice.pick(&[1, 1, 1, 3, 5]));
                let slot = format!("(i32.and {slot} (i32.const {mask}))");
                format!("(local.set $a_i32 (call_indirect (type $unary) {value} {slot}))")
            }
        }
    }

    fn grow(&mut self) -> String {
        let (ty, memory) = (self.shape.address, self.dice.below(self.shape.memories.len()));
        let grow = format!("(memory.grow $m{memory} {})", ty.constant(self.dice.pick(&[1, 0, 2])));
        format!("(local.set $a_{ty} ({ty}.add {grow} (memory.size $m{memory})))")
    }

    fn change_table(&mut self) -> String {
        let function = format!("(ref.func {})", self.dice.word("$triple $count"));
        match self.dice.below(3) {
            0 => format!("(table.set (i32.const {}) {function})", self.dice.between(0, 4)),
            1 => format!("(local.set $b_i32 (table.grow {function} (i32.const 1)))"),
            _ => "(table.copy (i32.const 0) (i32.const 1) (i32.const 1))".into(),
        }
    }

    /// Stock checks fuel before one of these unless its size is a constant of at most 128.
    fn bulk(&mut self) -> String {
        let (ty, size) = (self.shape.address, self.dice.pick(&[8, 0, 1, 3, 16, 33, 128, 129]));
        let length = match self.dice.one_in(4) {
            true => format!("({ty}.and {} {})", self.value(ty, 0), ty.constant(size)),
            false => ty.constant(size),
        };
        let (memory, to) = self.place(size);
        match self.dice.below(5) {
            0 | 1 => format!("(memory.fill $m{memory} {to} {} {length})", self.value(Ty::I32, 0)),
            2 | 3 => {
                let (source, from) = self.place(size);
                format!("(memory.copy $m{memory} $m{source} {to} {from} {length})")
            }
            _ => format!(
                "(memory.init $m{memory} $bytes {to} (i32.const 0) (i32.const {}))",
                size % 32
            ),
        }
    }
}
