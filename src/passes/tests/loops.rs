//! Tries the arithmetic of the passes on plain loops on every input, as `guards` does.

use super::guards::{NARROW, WIDE, agrees_in, counting};
use crate::ir::Cmp;

#[test]
fn reciprocals() {
    for op in ["div_s", "div_u", "rem_s", "rem_u"] {
        for (ty, all) in [("i32", NARROW), ("i64", WIDE)] {
            let text = format!(
                "returns {ty}
                b0(vx:{ty}, vd:{ty}):
                    jump b1
                b1:
                    vq:{ty} = {ty}.{op} vx, vd
                    branch 0:i32, b1, b2
                b2:
                    return vq"
            );
            assert!(agrees_in("reciprocal", |_| true, &text, &[all.clone(), all], 0..1));
        }
    }
}

#[test]
fn counting_to_zero() {
    let orders = [(Cmp::LtS, 1), (Cmp::LtU, 1), (Cmp::GtS, 31), (Cmp::GtU, 31)];
    for (cmp, step) in orders.into_iter().chain((1..32).map(|step| (Cmp::Ne, step))) {
        // The mark must not depend on the counter.
        let text = counting(cmp, &format!("{step}:i32"), "vnext, vbound");
        let text = text.replace("xor vi, vi", "xor vstep, vstep");
        assert!(agrees_in("counters", |_| true, &text, &[NARROW, NARROW, 0..1], 32..33));
    }
}

/// The body has the second counter, unless it is empty.
fn two_counters([first, second]: [u64; 2], body: &str) -> String {
    format!(
        "returns i32, i32
        b0(va:i32, vb:i32, vend:i32):
            jump b1(va, vb)
        b1(vi:i32, vj:i32):
            {body}
            vk:i32 = i32.add vi, {first}:i32
            vl:i32 = i32.add vj, {second}:i32
            vdone:i32 = i32.eq vk, vend
            branch vdone, b2, b1(vk, vl)
        b2:
            return vk, vl"
    )
}

#[test]
fn counters_that_follow_from_others() {
    for steps in [1, 2, 3, 12, 30, 31].into_iter().flat_map(|a| [1, 4, 6, 21, 28].map(|b| [a, b])) {
        let text = two_counters(steps, "vmark:i32 = i32.load8_u vj");
        assert!(agrees_in("counters", |_| true, &text, &[NARROW, 5..8, NARROW], 32..33));
    }
}

#[test]
fn loops_that_only_count() {
    for steps in [1, 3, 21, 31].into_iter().flat_map(|a| [0, 1, 6, 29].map(|b| [a, b])) {
        let text = two_counters(steps, "");
        assert!(agrees_in("counters", |_| true, &text, &[NARROW, 5..8, NARROW], 0..1));
    }
}
