//! Specializes a hot leaf loop on the invariants that a profile shows to have nearly always one value.
//!
//! Needs canonical loops. The preheader compares them with those values, and a copy of the loop has
//! constants in their places. The loop itself stays for all other values, and the later passes treat
//! it as they would without a profile. Sound because the copy runs only where the two are equal.

use super::body::Body;
use super::canonical::Nests;
use super::fork::copy_loop;
use crate::analysis::{Cfg, Loops};
use crate::ir::{
    Builder, Callee, Cmp, Edge, Function, Guess, Heat, IntOp, Op, Terminator, Value, Weight,
};
use crate::passes::edit::Editor;
use crate::passes::{Context, Outcome, cleanup};

const LARGEST_LOOP: usize = 256;
const GROWTH_BUDGET: usize = 4 * LARGEST_LOOP;
const MOST_GUESSES: usize = 4;
/// A loop that ends at a constant up to this is a candidate for complete unrolling.
const SHORT: u64 = 16;
/// The longest step that vectors or addressing modes can do something with.
const SHORT_STEP: u64 = 16;

pub fn run(func: &mut Function, cx: &mut Context) -> Outcome {
    let mut guesses = std::mem::take(&mut func.guesses);
    guesses.iter_mut().for_each(|guess| guess.value = func.resolve(guess.value));
    guesses.retain(|guess| func.as_const(guess.value).is_none());
    guesses.sort_by_key(|guess| (guess.at, guess.value));
    guesses.dedup_by_key(|guess| (guess.at, guess.value));
    let cfg = Cfg::new(func);
    let loops = Loops::new(func, &cfg);
    let (mut editor, mut budget, mut changed) = (Editor::default(), GROWTH_BUDGET, false);
    for this in Nests::new(func, &loops).small_leaves(&loops) {
        let Some(body) = Body::of(func, &loops, this) else { continue };
        let offset = func.own_offset(func[body.header()].offset);
        let own = guesses[guesses.partition_point(|guess| guess.at < offset)..].iter();
        let is_read = |value| body.blocks.iter().any(|&b| func.uses_in(b).any(|it| it == value));
        let mut own = Vec::from_iter(own.take_while(|guess| guess.at == offset).copied());
        own.retain(|guess| !body.defines(guess.value) && is_read(guess.value));
        if own.is_empty() {
            continue;
        }
        own.retain(|guess| cx.options.eager || pays(func, &cfg, &body, guess));
        own.truncate(MOST_GUESSES);
        let verdict = if own.is_empty() {
            Err("its usual values would save nothing as constants")
        } else if !func.is_hot(body.header()) {
            Err("the loop is not hot")
        } else if body.size > LARGEST_LOOP.min(budget) {
            Err("the loop is too large to copy")
        } else {
            Ok(())
        };
        let what = format_args!("made constants of {} values in a copy of the loop", own.len());
        match cx.gate.unless_eager(verdict) {
            Err(why) => cx.gate.refuse(offset, why),
            Ok(()) if cx.gate.allow(offset, what) => {
                specialize(func, &cfg, &mut editor, &body, &own);
                (budget, changed) = (budget.saturating_sub(body.size), true);
            }
            Ok(()) => {}
        }
    }
    if !changed {
        return Ok(());
    }
    cx.gate.grew_for_speed = true;
    editor.finish(func)?;
    cleanup::after_copying(func, cx)
}

/// Whether the constant decides a test, cheapens an operator, or gives the loop a short step or end.
/// An address or a length may be the same throughout training too, but only by chance.
fn pays(func: &Function, cfg: &Cfg, body: &Body, &Guess { value, usual, .. }: &Guess) -> bool {
    use IntOp::*;
    let (bits, header) = (usual.bits() as u64, body.header());
    let size = bits.min(bits.wrapping_neg() & func.width(value).mask());
    let carried = &func[cfg.entries_and_back_edges(header).1[0]].args;
    let is_short = func.mean_trips(header).is_some_and(|trips| trips <= SHORT);
    let is_decided = |other: &Value| *other == value || func.as_const(*other).is_some();
    let mut insts = body.blocks.iter().flat_map(|&block| &func[block].insts).map(|&it| &func[it]);
    body.blocks.iter().any(|&block| {
        let terminator = &func[block].terminator;
        terminator.edges.len() > 1 && terminator.args.contains(&value)
    }) || insts.any(|inst| match inst.op {
        _ if !inst.args.contains(&value) => false,
        Op::Int(op, _) if op.divides() => inst.args[1] == value,
        Op::Int(Mul, _) => bits == 0 || bits.is_power_of_two(),
        Op::Int(Shl | ShrS | ShrU, _) => inst.args[1] == value && bits == 0,
        Op::Int(Add | Sub, _) => size <= SHORT_STEP && carried.contains(&inst.result()),
        Op::Compare(..) => inst.args.iter().all(is_decided) || (is_short && size <= SHORT),
        Op::Select | Op::Call(Callee::Indirect { .. }) => inst.args.last() == Some(&value),
        _ => false,
    })
}

fn specialize(func: &mut Function, cfg: &Cfg, editor: &mut Editor, body: &Body, guesses: &[Guess]) {
    let (entry, copy) = (cfg.incoming(body.header())[0], copy_loop(func, cfg, editor, body.blocks));
    let constants = Vec::from_iter(guesses.iter().map(|it| (it.value, func.constant(it.usual))));
    for &block in body.blocks {
        func.map_uses(copy.block(block), |_, value| {
            constants.iter().find(|it| it.0 == value).map_or(value, |&(_, constant)| constant)
        });
        func[block].heat = func[block].heat.min(Heat::Warm);
    }
    let mut b = Builder::new(func, entry.from);
    let tests = Vec::from_iter(constants.iter().map(|&(value, to)| b.compare(Cmp::Eq, value, to)));
    let holds = tests.into_iter().reduce(|all, test| b.int(IntOp::And, all, test));
    // Other inputs may have other values, so the loop itself is never taken to be unlikely.
    let general = func[entry].clone().weighing(Weight::new(1.0));
    let special = Edge::new(copy.block(body.header()), &general.args).weighing(Weight::new(15.0));
    func[entry.from].terminator = Terminator::branch(holds.expect("a guess"), special, general);
}
