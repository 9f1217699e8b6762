//! Tries the arithmetic of versioning on every input.
//!
//! An `i32` has five bits here and an `i64` ten. The passes are the ones that ship: they take their
//! widths from [`Width`]. A versioned loop has to touch the same addresses as the original, in the
//! same order, and end in the same way.

use super::interpreter::{self, Event};
use super::{sandbox, transform};
use crate::Verdict;
use crate::ir::{Cmp, Function, NARROW_BITS, Op, Width};
use std::ops::Range;

pub const NARROW: Range<u64> = 0..32;
pub const WIDE: Range<u64> = 0..1024;
/// A memory is no longer than a narrow index can reach.
const LENGTHS: Range<u64> = 0..33;
/// Enough for a counter to go all the way round, and for a fast copy to be entered again.
const EVENTS: usize = 48;

/// Compares over all `arguments` and `lengths`, and says whether the loop was versioned.
fn agrees(text: &str, arguments: &[Range<u64>], lengths: Range<u64>) -> bool {
    agrees_in("version", |_| true, text, arguments, lengths)
}

/// The same for any pass, and for the events that it has to keep.
pub fn agrees_in(
    pass: &str,
    counts: fn(&Event) -> bool,
    text: &str,
    arguments: &[Range<u64>],
    lengths: Range<u64>,
) -> bool {
    NARROW_BITS.set(5);
    let original: Function = text.parse().unwrap();
    let (versioned, remarks) = transform(&original, pass, &sandbox(0));
    let mut args: Vec<u64> = arguments.iter().map(|range| range.start).collect();
    loop {
        for length in lengths.clone() {
            let events =
                |func| interpreter::run(func, &args, length, EVENTS).into_iter().filter(counts);
            let [expected, got] = [&original, &versioned].map(|func| Vec::from_iter(events(func)));
            assert_eq!(got, expected, "{args:?}, {length} bytes:\n{text}\n{versioned}");
        }
        let Some(slot) = (0..args.len()).find(|&at| args[at] + 1 < arguments[at].end) else {
            break;
        };
        args[slot] += 1;
        (0..slot).for_each(|lower| args[lower] = arguments[lower].start);
    }
    remarks.iter().any(|remark| (remark.pass, remark.verdict) == (pass, Verdict::Done))
}

/// A loop that tests a counter. The load marks each iteration, and has no pattern.
pub fn counting(cmp: Cmp, step: &str, tested: &str) -> String {
    let cmp = Op::Compare(cmp, Width::W32).mnemonic();
    format!(
        "returns i32
        b0(vstart:i32, vbound:i32, vstep:i32):
            jump b1(vstart)
        b1(vi:i32):
            vzero:i32 = i32.xor vi, vi
            vmark:i32 = i32.load vzero
            vnext:i32 = i32.add vi, {step}
            vstay:i32 = {cmp} {tested}
            branch vstay, b1(vnext), b2
        b2:
            return vnext"
    )
}

#[test]
fn exits_with_constant_steps() {
    for (&cmp, step) in Cmp::ALL.iter().flat_map(|cmp| NARROW.map(move |step| (cmp, step))) {
        let text = counting(cmp, &format!("{step}:i32"), "vnext, vbound");
        assert!(agrees(&text, &[NARROW, NARROW, 0..1], 32..33));
    }
}

#[test]
fn exits_with_variable_steps() {
    for &cmp in Cmp::ALL {
        assert!(agrees(&counting(cmp, "vstep", "vbound, vi"), &[NARROW, NARROW, NARROW], 32..33));
    }
}

/// Says whether every exit was counted.
fn counts_exits(text: &str, arguments: &[Range<u64>]) -> bool {
    let is_versioned = agrees(text, arguments, 32..33);
    let (_, remarks) = transform(&text.parse().unwrap(), "version", &sandbox(0));
    let says = |text| remarks.iter().any(|remark| remark.message.contains(text));
    is_versioned && says("exits counted") && !says("checks left")
}

/// A loop with two counters, whose only way out is a check that `lines` make.
fn checking(steps: [u64; 2], lines: &str) -> String {
    let [first, second] = steps;
    format!(
        "returns i32
        b0(va:i32, vb:i32, vc:i32):
            jump b1(va, vb)
        b1(vi:i32, vj:i32):
            vzero:i32 = i32.xor vi, vi
            vmark:i32 = i32.load vzero
            vk:i32 = i32.add vi, {first}:i32
            vl:i32 = i32.add vj, {second}:i32
            {lines}
            branch vfails, b2, b1(vk, vl)
        b2 cold:
            return vk"
    )
}

#[test]
fn exits_between_two_counters() {
    let steps = [1, 2, 7, 25, 30, 31];
    for &cmp in Cmp::ALL.iter().filter(|cmp| !matches!(cmp, Cmp::Eq | Cmp::Ne)) {
        let test = format!("vfails:i32 = {} vi, vl", Op::Compare(cmp, Width::W32).mnemonic());
        for steps in steps.iter().flat_map(|&first| steps.map(|second| [first, second])) {
            assert!(counts_exits(&checking(steps, &test), &[NARROW, NARROW, 0..1]));
        }
    }
}

#[test]
fn joined_checks() {
    let either = "vp:i32 = i32.ge_u vi, vc\nvq:i32 = i32.lt_s vj, vi\nvfails:i32 = i32.or vp, vq";
    let overflow = "vsum:i32 = i32.add vi, vc\nvp:i32 = i32.lt_s vc, 0:i32
        vq:i32 = i32.lt_s vsum, vi\nvfails:i32 = i32.xor vp, vq";
    for (lines, steps) in [(either, [1, 31]), (overflow, [1, 1]), (overflow, [29, 1])] {
        assert!(counts_exits(&checking(steps, lines), &[NARROW, NARROW, NARROW]));
    }
}

/// A loop that ends only by trapping, with two accesses in one stream.
fn walking(step: &str, distance: u64, offset: u64) -> String {
    format!(
        "b0(vstart:i32, vstep:i32):
            jump b1(vstart)
        b1(vp:i32):
            va:i32 = i32.load[offset={offset}] vp
            vq:i32 = i32.add vp, {distance}:i32
            i32.store8 vq, va
            vnext:i32 = i32.add vp, {step}
            jump b1(vnext)"
    )
}

#[test]
fn streams_with_constant_steps() {
    for (step, distance, offset) in
        (1..NARROW.end).flat_map(|step| [(step, 0, 0), (step, 5, 1), (step, 30, 0), (step, 16, 3)])
    {
        assert!(agrees(
            &walking(&format!("{step}:i32"), distance, offset),
            &[NARROW, 0..1],
            LENGTHS
        ));
    }
}

/// A cell's loads go, so only what is stored shows whether another store has met it.
#[test]
fn cells() {
    for step in [0, 1, 2, 3, 5, 27, 30, 31] {
        let text = format!(
            "b0(vcell:i32, vstart:i32, vcount:i32):
                jump b1(vstart, vcount)
            b1(vp:i32, vn:i32):
                va:i32 = i32.load vcell
                vb:i32 = i32.add va, vn
                i32.store16 vp, vb
                vnext:i32 = i32.add vp, {step}:i32
                vless:i32 = i32.add vn, 31:i32
                branch vless, b1(vnext, vless), b2
            b2:
                return"
        );
        let is_no_load = |event: &Event| !matches!(event, Event::Load(_));
        assert!(agrees_in("version", is_no_load, &text, &[NARROW, NARROW, 9..14], 20..33));
    }
}

#[test]
fn streams_with_variable_steps() {
    for distance in [0, 3, 31] {
        assert!(agrees(&walking("vstep", distance, 0), &[NARROW, NARROW], LENGTHS));
    }
}

#[test]
fn streams_in_a_wide_memory() {
    // A stream's step is short enough for a round not to wrap a wide integer.
    for step in [1, 2, 3, 31, 993, 1020, 1023] {
        let text = format!(
            "b0(vstart:i64):
                jump b1(vstart)
            b1(vp:i64):
                va:i32 = i32.load16_u[memory=1, offset=1] vp
                vnext:i64 = i64.add vp, {step}:i64
                jump b1(vnext)"
        );
        assert!(agrees(&text, &[WIDE], LENGTHS));
    }
}

#[test]
fn widened_counters() {
    for (step, sign) in NARROW.flat_map(|step| [(step, 's'), (step, 'u')]) {
        let text = format!(
            "b0(vstart:i32, vbase:i64):
                jump b1(vstart)
            b1(vi:i32):
                vwide:i64 = i64.extend_i32_{sign} vi
                vp:i64 = i64.add vbase, vwide
                va:i32 = i32.load8_u[memory=1] vp
                vnext:i32 = i32.add vi, {step}:i32
                jump b1(vnext)"
        );
        assert!(agrees(&text, &[NARROW, 0..40], 80..81));
    }
}

#[test]
fn fuel() {
    for (first, second) in (0..6).flat_map(|first| (1..6).map(move |second| (first, second))) {
        let text = format!(
            "returns i64
            b0(vstart:i64, vcount:i32):
                jump b1(vstart, vcount)
            b1(vfuel:i64, vn:i32):
                vdue:i64 = i64.add vfuel, {first}:i64
                vchecked:i64 = fuel.check vdue
                vspent:i64 = i64.add vchecked, {second}:i64
                vless:i32 = i32.add vn, 31:i32
                branch vless, b1(vspent, vless), b2
            b2:
                return vspent"
        );
        // The counter is never so high that a charge wraps it.
        assert!(agrees(&text, &[512..1024, NARROW], 0..1) && agrees(&text, &[0..64, NARROW], 0..1));
    }
}
