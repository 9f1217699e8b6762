//! Writes modules for the whole-program passes: call graphs, tables, globals, dispatchers, tagged
//! values, objects and multiplication by halves. Every function takes a case to start at and two `i64` values.

mod dispatch;
mod shallow;

use super::dice::Dice;
use crate::Declarations;

const FUNCTIONS: usize = 6;
const SLOTS: usize = 9;
/// Where the data starts, and how many words it has. Nothing writes there.
const DATA: usize = 0x400;
const WORDS: usize = 12;
const GLOBALS: usize = 3;

/// A module's text, calls of its exports, and declarations that those keep true.
pub(super) fn module(dice: &mut Dice) -> (String, Vec<String>, Declarations) {
    let mut text = String::from(
        r#"(module (type $t (func (param i32 i64 i64) (result i64)))
        (type $pair (sub (struct (field (mut i64)) (field (mut i8)) (field (mut (ref null $t))))))
        (type $row (array (mut i16)))
        (import "host" "poke" (func $poke (param i32) (result i32)))
        (memory (export "memory") 1) (func $other) (global $steps (mut i32) (i32.const 0))
        (func (export "rewind") (global.set $steps (i32.const 0)))
        (global $mode (export "mode") (mut i32) (i32.const 1))
        (global $slot (mut i32) (i32.const 0)) (elem declare func $f0 $f1)
        (global $callback (mut (ref null $t)) (ref.func $f0))"#,
    );
    let export = |dice: &mut Dice, name: &str| match dice.one_in(5) {
        true => format!(r#"(export "{name}")"#),
        false => String::new(),
    };
    text += &format!("(table {} {SLOTS} funcref)", export(dice, "table"));
    for _ in 0..dice.between(1, 3) {
        let (count, mut items) = (dice.pick(&[1, 2, 4, 7]), String::new());
        for _ in 0..count {
            let function = format!(" $f{}", dice.below(FUNCTIONS));
            items += dice.weighted(&[(40, &function[..]), (4, " $other"), (1, " $poke")]);
        }
        text += &format!("(elem (i32.const {}) func {items})", dice.below(3));
    }
    let most = dice.pick(&[2, 4, SLOTS + 1]);
    let words = (0..WORDS).map(|_| format!(r"\{:02x}\00\00\00", dice.below(most)));
    text += &format!(r#"(data (i32.const {DATA}) "{}")"#, String::from_iter(words));
    text += &format!(r#"(data (i32.const {}) "\80\ff\7f\81\02")"#, DATA + 4 * WORDS - 1);
    for number in 0..GLOBALS {
        let (export, value) = (export(dice, &format!("g{number}")), dice.integer());
        text += &format!("(global $g{number} {export} (mut i64) (i64.const {value}))");
    }

    let mut calls = Vec::new();
    for number in 0..FUNCTIONS {
        let mut body = Body { dice, number };
        let code = match body.dice.below(9) {
            0..6 => body.statements(),
            6 => body.product(),
            _ => body.dispatcher(),
        };
        text += &format!(
            r#"(func $f{number} (export "f{number}") (type $t)
            (param $pc i32) (param $a i64) (param $b i64) (result i64)
            (local $c i64) (local $low i64) (local $sum i64) (local $tag i32) (local $at i32)
            (local $pair (ref null $pair)) (local $row (ref null $row))
            {code} (i64.add (local.get $a) (i64.xor (local.get $b) (local.get $c))))"#
        );
        calls.push("rewind".into());
        for start in [0, 0, dice.below(4), dice.below(9)] {
            let [a, b] = [(); 2].map(|()| dice.integer() ^ dice.pick(&[0, -1, i64::MIN / 3]));
            calls.push(format!("f{number} {start} {a} {b}"));
        }
    }
    (text + ")", calls, if dice.one_in(2) { declarations(dice) } else { Declarations::default() })
}

fn declarations(dice: &mut Dice) -> Declarations {
    let closed = dice.one_in(2);
    let mut perhaps = |choices| Vec::from_iter(dice.one_in(2).then(|| dice.word(choices).into()));
    Declarations {
        closed,
        dynamic: if closed { perhaps("f1 f* mode") } else { Vec::new() },
        fixed_globals: perhaps("mode"),
        fixed_memory: perhaps("0x400..0x440 0x402..0x41a 0x420..0x800"),
        fixed_segments: perhaps("0 1"),
        specialize: perhaps("f0 f2 f*"),
    }
}

struct Body<'a, 'd> {
    dice: &'a mut Dice<'d>,
    number: usize,
}

/// Whether loops and recursion may go on, which they may only so many times.
const MAY_GO_ON: &str = "(block (result i32)
    (global.set $steps (i32.add (global.get $steps) (i32.const 1)))
    (i32.lt_u (global.get $steps) (i32.const 90)))";

impl Body<'_, '_> {
    fn local(&mut self) -> &'static str {
        self.dice.word("$a $b $c")
    }

    fn operand(&mut self) -> String {
        match self.dice.below(13) {
            0..8 => format!("(local.get {})", self.local()),
            8 => "(i64.extend_i32_u (global.get $mode))".into(),
            9..11 => format!("(i64.const {})", self.dice.integer()),
            _ => format!("(global.get $g{})", self.dice.below(GLOBALS)),
        }
    }

    fn masked(&mut self, mask: u32) -> String {
        format!("(i32.and (i32.wrap_i64 {}) (i32.const {mask}))", self.operand())
    }

    fn condition(&mut self) -> String {
        let mask = self.dice.pick(&[1, 2, 3, 12]);
        self.masked(mask)
    }

    fn statements(&mut self) -> String {
        (0..self.dice.between(1, 3)).map(|_| self.statement()).collect()
    }

    fn statement(&mut self) -> String {
        let (to, x, y) = (self.local(), self.operand(), self.operand());
        let mask = self.dice.weighted(&[(8, 0xff), (1, 0x1_00ff)]);
        let (address, condition) = (self.masked(mask), self.condition());
        let arguments = format!("(i32.const {}) {x} {y}", self.dice.weighted(&[(8, 0), (1, 1)]));
        let guarded = |call| format!("(if {MAY_GO_ON} (then (local.set {to} {call})))");
        match self.dice.below(52) {
            0..8 if self.number > 0 => {
                format!("(local.set {to} (call $f{} {arguments}))", self.dice.below(self.number))
            }
            8 => guarded(format!("(call $f{} {arguments})", self.dice.below(FUNCTIONS))),
            9..12 => {
                let literal = format!("(i32.const {})", self.dice.below(SLOTS - 2));
                let indices = [(4, literal), (3, self.masked(1)), (1, self.masked(7))];
                let index = self.dice.weighted(&indices);
                guarded(format!("(call_indirect (type $t) {arguments} {index})"))
            }
            12..15 => format!("(i64.store {address} {x})"),
            15..17 => format!("(local.set {to} (i64.load {address}))"),
            17 => format!("(global.set $g{} {x})", self.dice.below(GLOBALS)),
            18 => format!("(if {condition} (then (return {x})))"),
            19 => format!("(if (i64.eqz {x}) (then (unreachable)))"),
            20 => format!("(drop (call $poke {address}))"),
            21 => format!("(memory.fill {address} {condition} {})", self.masked(0xff)),
            22 if self.dice.one_in(4) => format!("(table.set {condition} (ref.func $other))"),
            23 => format!("(local.set {to} (i64.div_u {x} {y}))"),
            24..30 => guarded(self.dynamic_call(&arguments)),
            30 => self.rebinding(),
            31..36 => self.tagged(),
            36..41 => self.cells(),
            41 => self.object(),
            42 => self.slow_choice(),
            43 => format!("(local.set {to} {})", self.constant_data()),
            _ => {
                format!("(local.set {to} (i64.{} {x} {y}))", self.dice.word("add sub xor mul rotl"))
            }
        }
    }

    /// Go's form. Without a jump there is no loop around the switch.
    fn dispatcher(&mut self) -> String {
        let (count, has_jumps) = (self.dice.between(2, 7) as usize, !self.dice.one_in(6));
        let labels: String = (0..=count).map(|depth| format!(" {depth}")).collect();
        let mut code =
            "(block ".repeat(count + 1) + &format!("(br_table{labels} (local.get $pc)))");
        for case in 0..count {
            code += &self.statements();
            if has_jumps && !self.dice.one_in(3) {
                let target = self.dice.below(count);
                let (goes_back, is_computed) = (target <= case, self.dice.one_in(24));
                let index =
                    if is_computed { self.masked(1) } else { format!("(i32.const {target})") };
                let jump = format!("(local.set $pc {index}) (br $dispatch)");
                code += &match goes_back || is_computed {
                    true => format!("(if (i32.and {} {MAY_GO_ON}) (then {jump}))", self.masked(1)),
                    false if self.dice.one_in(4) => jump,
                    false => format!("(if {} (then {jump}))", self.condition()),
                };
            }
            code += if case + 1 == count { "(br $done))" } else { ")" };
        }
        let start = if self.dice.one_in(5) { "(local.set $pc (i32.const 0))" } else { "" };
        let kind = if has_jumps { "loop $dispatch" } else { "block" };
        format!("{start} (block $done ({kind} {code} (unreachable)))")
    }

    /// The two halves of a product, often with one word wrong.
    fn product(&mut self) -> String {
        let low = |value: &str| format!("(i64.and {value} (i64.const 0xffffffff))");
        let high = |value: &str| format!("(i64.shr_u {value} (i64.const 32))");
        let raised = |value: &str| format!("(i64.shl {value} (i64.const 32))");
        let carry =
            |sum: &str, addend: &str| format!("(i64.extend_i32_u (i64.lt_u {sum} {addend}))");
        let [a, b, c, ll, sum] = ["a", "b", "c", "low", "sum"].map(|x| format!("(local.get ${x})"));
        let [bottom, lh, hl, hh] =
            [(low(&a), low(&b)), (low(&a), high(&b)), (high(&a), low(&b)), (high(&a), high(&b))]
                .map(|(x, y)| format!("(i64.mul {x} {y})"));
        let parts = if self.dice.one_in(2) {
            format!(
                "(local.set $sum (i64.add (local.tee $c {lh}) {hl}))
                (i64.or {} {}) (local.set $c (i64.add {ll} {})) {}",
                raised(&carry(&sum, &c)),
                high(&sum),
                raised(&sum),
                carry(&c, &ll),
            )
        } else {
            format!(
                "(local.set $c (i64.add {hl} {})) (local.set $sum (i64.add {lh} {})) {} {}
                (local.set $c (i64.or {} {}))",
                high(&ll),
                low(&c),
                high(&c),
                high(&sum),
                raised(&sum),
                low(&ll),
            )
        };
        let mut code =
            format!("(local.set $low {bottom}) {hh} {parts} i64.add i64.add local.set $a");
        let (right, wrong) = self.dice.pick(&[
            ("i64.add", "i64.or"),
            ("i64.or", "i64.add"),
            ("lt_u", "gt_u"),
            ("shr_u", "shr_s"),
            ("const 32", "const 31"),
            ("0xffffffff", "0x1ffffffff"),
            ("get $a", "get $b"),
            ("get $sum", "get $low"),
        ]);
        let places: Vec<_> = code.match_indices(right).map(|(at, _)| at).collect();
        if !places.is_empty() && self.dice.one_in(2) {
            let at = self.dice.pick(&places);
            code.replace_range(at..at + right.len(), wrong);
        }
        code
    }
}
