//! Modules whose threads work side by side on a shared memory, and in any order leave the same.
//!
//! Each statement has a page's eighth to itself. There a thread either has its own bytes, close to
//! the others', or updates common ones in a way that commutes. An access that is widened, repeated or
//! kept in a register loses another thread's update.

use super::dice::Dice;

const AREA: i64 = 8192;

/// A module's text, and one call for each thread.
pub(super) fn module(dice: &mut Dice) -> (String, Vec<String>) {
    let threads = dice.between(2, 4);
    let code: String =
        (0..dice.between(1, 4)).map(|n| statement(dice, n * AREA, threads)).collect();
    let text = format!(
        r#"(module (import "host" "memory" (memory 1 {} shared))
          (func (export "work") (param $id i32) (param $n i32)
            (local $i i32) (local $p i32) (local $old i64)
            (loop $round {code} (br_if $round (local.tee $n (i32.sub (local.get $n) (i32.const 1)))))))"#,
        dice.between(1, 2)
    );
    (text, (0..threads).map(|id| format!("work {id} {}", dice.between(40, 120))).collect())
}

fn statement(dice: &mut Dice, area: i64, threads: i64) -> String {
    let (size, bits, sign) =
        dice.pick(&[(1, "8", "_u"), (2, "16", "_u"), (4, "32", "_u"), (8, "", "")]);
    let (count, op) = (dice.between(3, 70), dice.word("add sub xor"));
    let amount =
        format!("(i64.extend_i32_u (i32.add (local.get $i) (i32.const {})))", dice.between(1, 9));
    let place = format!("offset={} (local.get $p)", area + 8);
    let update =
        format!("(i64.store{bits} {place} (i64.{op} (i64.load{bits}{sign} {place}) {amount}))");
    let lock = format!("(i32.const {area})");
    // How far apart the threads start, how far each moves, and what it does there.
    let (spacing, step, work) = match dice.below(6) {
        0 => (size, size * threads, update),
        1 => (size * count, size, update),
        2 => {
            let turn = format!("(i32.rem_u (local.get $i) (i32.const {threads}))");
            (0, size, format!("(if (i32.eq {turn} (local.get $id)) (then {update}))"))
        }
        3 => (
            dice.pick(&[0, size]),
            dice.pick(&[0, size]),
            format!("(drop (i64.atomic.rmw{bits}.{op}{sign} {place} {amount}))"),
        ),
        4 => {
            let new = format!("(i64.{op} (local.get $old) {amount})");
            let old = format!("(local.tee $old (i64.atomic.load{bits}{sign} {place}))");
            let swap = format!("(i64.atomic.rmw{bits}.cmpxchg{sign} {place} {old} {new})");
            (
                0,
                dice.pick(&[0, size]),
                format!("(loop $retry (br_if $retry (i64.ne {swap} (local.get $old))))"),
            )
        }
        _ => {
            let wait =
                format!("(drop (memory.atomic.wait32 {lock} (i32.const 1) (i64.const 1000)))");
            let take = format!(
                "(loop $busy (if (i32.atomic.rmw.xchg {lock} (i32.const 1)) (then {wait} (br $busy))))"
            );
            (
                0,
                dice.pick(&[0, size]),
                format!("{take} {update} (i32.atomic.store {lock} (i32.const 0))"),
            )
        }
    };
    format!(
        "(local.set $i (i32.const 0)) (local.set $p (i32.mul (local.get $id) (i32.const {spacing})))
        (loop $next {work}
          (local.set $p (i32.add (local.get $p) (i32.const {step})))
          (br_if $next (i32.ne (local.tee $i (i32.add (local.get $i) (i32.const 1))) (i32.const {count}))))"
    )
}
