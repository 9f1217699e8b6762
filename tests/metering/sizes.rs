//! Whether Wasmtime checks fuel before a bulk operator depends on how its size came about.

use std::fmt::Write;

use hoist::check::{Conditions, Reference, Script, Subject};
use hoist::host::Setting;
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use crate::{WAYS, agrees, options};

/// Random control flow that moves small sizes between two locals. Each fill marks its own bytes.
struct Generator {
    random: StdRng,
    text: String,
    fills: u32,
}

impl Generator {
    /// Every label is of a frame with no values, and `$fuse` ends all loops.
    fn statements(&mut self, depth: u32) {
        const TURN: &str = "(i32.gt_s (local.tee $fuse (i32.sub (local.get $fuse) (i32.const 1))) \
                            (i32.const 0))";
        for _ in 0..self.random.random_range(1..5) {
            let mut pick = |end: u32| self.random.random_range(0..end);
            let (local, other, label) = (pick(2), pick(2), pick(depth + 1));
            let (text, opens) = match pick(if depth < 4 { 15 } else { 9 }) {
                0 => (format!("(local.set $s{local} (i32.const {}))", pick(3)), 0),
                1 => (format!("(local.set $s{local} (local.get $s{other}))"), 0),
                2 => (format!("(drop (local.get $s{local}))"), 0),
                3..6 => {
                    self.fills += 1;
                    let at = format!("(i32.const {})", 4 * self.fills);
                    let mark = format!("(i32.store8 offset=3 {at} (local.get $fuse))");
                    (format!("{mark} (memory.fill {at} (i32.const 1) (local.get $s{local}))"), 0)
                }
                6 | 7 => (format!("(br_if {label} {TURN})"), 0),
                8 => (
                    format!(
                        "(if (i32.eqz {TURN}) (then (return))) (call $maybe (local.get $fuse))"
                    ),
                    0,
                ),
                9 => ("block".into(), 1),
                10 | 11 => ("loop".into(), 1),
                12 => (format!("{TURN} if"), 1 + pick(2)),
                13 => (format!("try_table (catch_all {label})"), 1),
                _ => (format!("(if {TURN} (then (br {})))", label + 1), 0),
            };
            _ = writeln!(self.text, "{text}");
            for arm in (0..opens).rev() {
                self.statements(depth + 1);
                self.text += if arm == 0 { "end\n" } else { "else\n" };
            }
        }
    }
}

#[test]
fn a_size_is_checked_wherever_wasmtime_sees_no_literal() {
    const FUNCTIONS: u32 = 12;
    let mut cut_short = 0;
    for seed in 0..std::env::var("HOIST_SEEDS").map_or(20, |seeds| seeds.parse().unwrap()) {
        let mut it =
            Generator { random: StdRng::seed_from_u64(seed), text: String::new(), fills: 0 };
        it.text += "(memory (export \"memory\") 1 1) (tag $tag)
            (func $maybe (param i32) (if (i32.and (local.get 0) (i32.const 1)) (then (throw $tag))))";
        for number in 0..FUNCTIONS {
            it.text += &format!("(func (export \"{number}\") (param $fuse i32) (local $s0 i32)");
            it.text += "(local $s1 i32) (local.set $s1 (i32.const 2)) block\n";
            (0..2).for_each(|_| it.statements(0));
            it.text += "end)\n";
        }
        let wasm = it.text.as_bytes();
        let reference = Reference::new(wasm, &Setting::Fuel.config().unwrap()).unwrap();
        let calls = (0..FUNCTIONS).flat_map(|number| [0, 5].map(|fuse| format!("{number} {fuse}")));
        let mut script =
            Script::new(calls.map(|call| reference.parse_call(&call).unwrap()).collect());
        script.margin = 2048;
        let script = reference.screen(script).unwrap();
        for way in WAYS {
            let subject = Subject::rewritten(wasm, &options(way, |_| {})).unwrap();
            let pair = reference.pair(&subject).unwrap();
            // A mark and its fill take more than this step.
            for budget in (0..script.most_fuel()).step_by(5) {
                let outcome = pair.compare(&script, Conditions::Budget(budget));
                let tally =
                    outcome.unwrap_or_else(|error| panic!("{way:?}: {error:#}\n{}", it.text));
                cut_short += tally.cut_short;
            }
        }
    }
    assert!(cut_short > 1000, "{cut_short}");
}

#[test]
fn arrays_tables_and_wide_memories_pay_for_each_unit() {
    agrees(
        r#"(type $bytes (array (mut i8))) (type $funcs (array (mut funcref)))
        (memory (export "memory") i64 1 4) (table $table 300 400 funcref)
        (data $data "0123456789abcdef") (elem $elements func $size $size $size)
        (func $size (param i32) (result i32) (i32.and (local.get 0) (i32.const 255)))
        (func (export "arrays") (param $n i32) (result i32) (local $a (ref $bytes))
            (local.set $n (call $size (local.get $n)))
            (local.set $a (array.new $bytes (i32.const 7) (i32.const 300)))
            (array.fill $bytes (local.get $a) (i32.const 1) (i32.const 2) (local.get $n))
            (array.copy $bytes $bytes (local.get $a) (i32.const 0)
                (array.new_default $bytes (local.get $n)) (i32.const 0) (local.get $n))
            (array.init_data $bytes $data (local.get $a) (i32.const 0) (i32.const 0) (i32.const 9))
            (array.init_elem $funcs $elements
                (array.new_elem $funcs $elements (i32.const 0) (i32.const 3))
                (i32.const 0) (i32.const 0) (i32.and (local.get $n) (i32.const 3)))
            (array.len (array.new_data $bytes $data (i32.const 0) (local.get $n))))
        (func (export "tables") (param $n i32) (result i32)
            (local.set $n (call $size (local.get $n)))
            (table.fill $table (i32.const 0) (ref.func $size) (local.get $n))
            (table.copy (i32.const 9) (i32.const 0) (i32.const 200))
            (table.init $elements (i32.const 0) (i32.const 0) (i32.const 2))
            (table.grow $table (ref.null func) (local.get $n)))
        (func (export "memories") (param $n i64) (result i64)
            (local.set $n (i64.and (local.get $n) (i64.const 0x1ffff)))
            (memory.fill (i64.const 0) (i32.const 1) (local.get $n))
            (memory.copy (i64.const 9) (i64.const 0) (i64.const 129))
            (memory.init $data (i64.const 0) (i32.const 0) (i32.wrap_i64 (local.get $n)))
            (memory.grow (local.get $n)))
        (func (export "dead") (result i32) (i32.const 0) (block (br 0) (memory.fill)))
        (func (export "beyond") (result i32) (i32.load offset=0x40000 (i64.const 0)))"#,
    );
}
