//! The pipeline, as a table.

use super::cleanup::{cases, dead_code, defer, flow, forward, objects, partial, simplify, unions};
use super::loops::{assume, canonical, hoist, peel, reciprocal, repeat, rotate, sink, unswitch};
use super::machine::{
    bounds, charges, divide, epochs, meters, polls, schedule, shape, signatures, split,
};
use super::program::{bind, globals, inline, multiply, specialize, tabulate, thread};
use super::thrift::{bulk, offsets, params, place, stretch};
use super::{Context, Outcome, Run, has_loops, heat, landings, layout, version};
use crate::analysis::verify;
use crate::ir::Function;
use crate::{Declined, Goal, Options};
use Form::*;
use When::*;
use std::cell::OnceCell;

/// The functions that a row applies to.
#[derive(Clone, Copy, PartialEq)]
enum When {
    Always,
    /// Those that have a loop.
    Looping,
    /// Those that have a loop, for a target that has vectors.
    Vectors,
    /// Those that have a loop, and usual values from a profile.
    Guessed,
    /// Those in which the row before has added blocks.
    Again,
    /// Those for a native target.
    Native,
    /// Those that have a loop, for a native target.
    NativeLooping,
    /// Those for Wasm output.
    Portable,
    /// Those that have a loop, for Wasm output.
    PortableLooping,
    /// Those for Wasm output that is to take little fuel.
    Frugal,
    /// Those that check the epoch.
    Interrupted,
    /// Those that meter fuel.
    Metered,
    /// Those for a native target, whose back end depends on the row. It cannot be switched off.
    Lowering,
    /// Those that have checks, which no back end takes as they are. It cannot be switched off.
    Checked,
    /// All, since both back ends depend on the row. It cannot be switched off.
    Required,
}

/// The form of IR that a row needs. The pipeline establishes it.
#[derive(Clone, Copy, PartialEq)]
enum Form {
    Any,
    /// See [`canonical`]. Rows that need this form stand together. One that adds blocks, or cleans
    /// up after itself, loses it.
    CanonicalLoops,
}

#[rustfmt::skip]
const PIPELINE: &[(&str, Run, When, Form)] = &[
    ("thread",    thread::run,      Always,   Any),
    ("heat",      heat::run,        Always,   Any),
    ("globals",   globals::run,     Always,   Any),
    ("bind",      bind::run,        Always,   Any),
    ("inline",    inline::run,      Always,   Any),
    ("multiply",  multiply::run,    Native,   Any),

    ("flow",      flow::run,        Always,   Any),
    ("simplify",  simplify::run,    Always,   Any),
    ("forward",   forward::run,     Always,   Any),
    ("specialize", specialize::run, Always,   Any),
    ("objects",   objects::run,     Always,   Any),
    ("unions",    unions::run,      Always,   Any),
    ("dead-code", dead_code::run,   Always,   Any),
    ("flow",      flow::run,        Always,   Any),
    ("estimate",  layout::estimate, Always,   Any),

    ("rotate",    rotate::run,      Looping,  Any),
    ("flow",      flow::run,        Looping,  Any),
    ("heat",      heat::run,        Always,   Any),
    ("assume",    assume::run,      Guessed,  CanonicalLoops),
    ("reciprocal", reciprocal::run, NativeLooping, CanonicalLoops),
    ("unswitch",  unswitch::run,    Looping,  CanonicalLoops),
    ("unswitch",  unswitch::run,    Again,    CanonicalLoops),
    ("unswitch",  unswitch::run,    Again,    CanonicalLoops),
    ("unroll",    version::unroll::run, Looping, CanonicalLoops),
    ("unroll",    version::unroll::run, Again, CanonicalLoops),
    ("columns",   version::columns::run, Vectors, CanonicalLoops),
    ("hoist",     hoist::run,       Looping,  CanonicalLoops),
    ("ahead",     version::look_ahead, Vectors, CanonicalLoops),
    ("vectorize", version::vectorize, Vectors, CanonicalLoops),
    ("version",   version::run,     Looping,  CanonicalLoops),
    ("flow",      flow::run,        Looping,  Any),
    ("peel",      peel::run,        Looping,  Any),
    ("partial",   partial::run,     Looping,  Any),
    ("stretch",   stretch::run,     PortableLooping, CanonicalLoops),
    ("flow",      flow::run,        PortableLooping, Any),
    ("counters",  version::counters::run, Looping, Any),
    ("repeat",    repeat::run,      Looping,  Any),
    ("simplify",  simplify::run,    Looping,  Any),
    ("dead-code", dead_code::run,   Looping,  Any),
    ("sink",      sink::run,        Looping,  Any),
    ("flow",      flow::run,        Looping,  Any),

    ("bulk",      bulk::run,        Frugal,   Any),
    ("params",    params::run,      Portable, Any),
    ("offsets",   offsets::run,     Portable, Any),
    ("dead-code", dead_code::run,   Portable, Any),
    ("place",     place::run,       Portable, Any),
    ("flow",      flow::run,        Portable, Any),

    ("cases",     cases::run,       Always,   Any),
    ("defer",     defer::run,       Always,   Any),
    ("tabulate",  tabulate::run,    Native,   Any),
    ("epochs",    epochs::run,      Interrupted, Any),

    // Folding would undo what follows: it puts each charge back on its root.
    ("divide",    divide::run,      Native,   Any),
    ("charges",   charges::run,     Metered,  Any),
    ("meters",    meters::run,      Metered,  Any),
    ("schedule",  schedule::run,    Native,   Any),
    ("bounds",    bounds::run,      Lowering, Any),
    ("polls",     polls::run,       Checked,  Any),
    ("shape",     shape::run,       Native,   Any),
    ("dead-code", dead_code::run,   Native,   Any),
    ("flow",      flow::run,        Metered,  Any),
    ("split",     split::run,       Native,   Any),
    ("signatures", signatures::run, Native,   Any),

    ("landings",  landings::run,    Required, Any),
    ("layout",    layout::order,    Always,   Any),
    ("polish",    allow_polish,     Native,   Any),
    ("trace",     allow_trace,      Native,   Any),
];

/// Removing unreachable functions is done to a whole module of Wasm output, after all rows.
pub const PRUNE: &str = "prune";

/// The passes that [`Context::spares_stack`] leaves out.
const TAKE_STACK: [&str; 11] = [
    "reciprocal",
    "unroll",
    "columns",
    "hoist",
    "ahead",
    "vectorize",
    "version",
    "peel",
    "partial",
    "stretch",
    "split",
];

/// The passes that add code without asking the [purse](crate::purse), and so wait until it is open.
const TAKE_BYTES: [&str; 6] = ["rotate", "unroll", "columns", "ahead", "vectorize", "version"];

/// Those that do the same, and save time but no fuel.
const ONLY_FOR_SPEED: [&str; 10] = [
    "bind", "unions", "assume", "unswitch", "peel", "partial", "counters", "repeat", "cases",
    "defer",
];

fn suits_goal(name: &str, cx: &Context) -> bool {
    let (goal, is_open) = (cx.target.goal, cx.gate.purse.is_open());
    match name {
        _ if goal == Goal::Speed && is_open => true,
        "thread" => goal != Goal::Size,
        _ => !ONLY_FOR_SPEED.contains(&name) && (is_open || !TAKE_BYTES.contains(&name)),
    }
}

/// The names of the optional passes, in the order in which they first run.
pub fn pass_names() -> Vec<&'static str> {
    let mut names = Vec::new();
    for &(name, _, when, _) in PIPELINE {
        if !matches!(when, Lowering | Checked | Required) && !names.contains(&name) {
            names.push(name);
        }
    }
    names.push(PRUNE);
    names
}

pub fn run_pipeline(func: &mut Function, cx: &mut Context, options: &Options) -> Outcome {
    let step = |func: &mut Function, cx: &mut Context, name, run: Run| {
        cx.gate.pass = name;
        cx.pay(func, 1)?;
        run(func, cx)?;
        cx.gate.observe(name, func);
        check(options, name, || verify(func, cx.module))
    };
    cx.gate.observe("parsing", func);
    check(options, "parsing", || verify(func, cx.module))?;
    // Inlining brings loops, and folding takes them away, so the first row that needs to know asks.
    let (loops, is_native) = (OnceCell::new(), cx.target.machine.is_some());
    let (mut form, mut has_grown) = (Any, false);
    for &(name, run, when, needs) in PIPELINE {
        let has_loops = || *loops.get_or_init(|| has_loops(func));
        let applies = match when {
            Always | Required => true,
            Looping => has_loops(),
            Vectors => has_loops() && cx.target.vectors.is_some(),
            Guessed => !func.guesses.is_empty() && has_loops(),
            Again => has_grown,
            Native | Lowering => is_native,
            NativeLooping => is_native && has_loops(),
            Checked => is_native || cx.target.fuel.is_some(),
            Portable => !is_native,
            PortableLooping => !is_native && has_loops(),
            Frugal => cx.target.goal == Goal::Fuel,
            Interrupted => cx.target.epochs,
            Metered => cx.target.fuel.is_some(),
        };
        let applies = applies && suits_goal(name, cx);
        has_grown = false;
        if !applies
            || !(options.passes.include(name) || matches!(when, Lowering | Checked | Required))
        {
            continue;
        }
        if cx.spares_stack && TAKE_STACK.contains(&name) {
            cx.gate.pass = name;
            cx.gate.refuse(func[func.entry()].offset, "it would enlarge a frame that recurses");
            continue;
        }
        if (form, needs) == (Any, CanonicalLoops) {
            step(func, cx, "canonical", canonical::run)?;
            check(options, "canonical", || canonical::verify(func))?;
        }
        let blocks = func.block_count();
        cx.gate.has_lost_form = false;
        step(func, cx, name, run)?;
        has_grown = func.block_count() != blocks;
        form = if has_grown || cx.gate.has_lost_form { Any } else { needs };
    }
    Ok(())
}

/// The back end does this one, on machine code. Its row lets it be switched off and bisected.
fn allow_polish(func: &mut Function, cx: &mut Context) -> Outcome {
    func.polish = cx.gate.allow(func[func.entry()].offset, "let the machine code be reassembled");
    Ok(())
}

/// As [`allow_polish`], of which it is a step.
fn allow_trace(func: &mut Function, cx: &mut Context) -> Outcome {
    func.traced = func.polish
        && func.has_run()
        && cx.gate.allow(func[func.entry()].offset, "let the machine code be ordered by weight");
    Ok(())
}

fn check(options: &Options, after: &str, verify: impl FnOnce() -> anyhow::Result<()>) -> Outcome {
    let verdict = if options.verify { verify() } else { Ok(()) };
    verdict.map_err(|error| Declined::Internal(format!("after {after}: {error:#}")))
}
