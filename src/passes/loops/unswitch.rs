//! Takes invariant branches out of leaf loops.
//!
//! Needs canonical loops. The preheader makes the test, and each outcome gets a copy of the loop in
//! which it is decided. That covers options, a guest's tests for null and for zero, and the guards of
//! `bind`. Sound because the test is pure and gives the same answer in every iteration.

use super::body::Body;
use super::canonical::Nests;
use super::fork::copy_loop;
use super::spine;
use crate::analysis::{Cfg, Loops};
use crate::ir::{Block, Edge, Flow, Function, Op, Terminator};
use crate::passes::edit::Editor;
use crate::passes::{Context, Outcome, cleanup};

/// The most instructions that one test may add, and the same where a profile says that it is hot.
const MOST_GROWTH: usize = 64;
const MOST_HOT_GROWTH: usize = 256;
/// What one sweep may add to a function.
const GROWTH_BUDGET: usize = 256;
const MOST_EDGES: usize = 4;

pub fn run(func: &mut Function, cx: &mut Context) -> Outcome {
    let cfg = Cfg::new(func);
    let loops = Loops::new(func, &cfg);
    let (mut editor, mut budget, mut changed) = (Editor::default(), GROWTH_BUDGET, false);
    for this in Nests::new(func, &loops).small_leaves(&loops) {
        let Some(body) = Body::of(func, &loops, this) else { continue };
        let is_candidate = |&&block: &&Block| {
            let Terminator { flow, args, edges, .. } = &func[block].terminator;
            matches!(flow, Flow::Branch | Flow::Switch(_))
                && edges.len() <= MOST_EDGES
                && !func[block].cold
                && body.is_invariant(func, args[0])
        };
        let candidates = body.blocks.iter().filter(is_candidate);
        let costs = candidates.map(|&block| (growth(func, &body, block), block));
        let Some((growth, block)) = costs.min_by_key(|&(growth, _)| growth) else { continue };
        let is_hot = func.is_hot(body.header());
        let verdict = if always_calls(func, &body) {
            Err("every iteration makes a call, beside which a test costs nothing")
        } else if growth > if is_hot { MOST_HOT_GROWTH } else { MOST_GROWTH.min(budget) } {
            Err("the loop is too large to copy for each outcome")
        } else {
            Ok(())
        };
        let offset = func[block].terminator.offset;
        match cx.gate.unless_eager(verdict) {
            Err(why) => cx.gate.refuse(offset, why),
            Ok(()) if cx.gate.allow(offset, "took an invariant test out of its loop") => {
                unswitch(func, &cfg, &mut editor, &body, block);
                (budget, changed) = (budget.saturating_sub(growth), true);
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

fn always_calls(func: &Function, body: &Body) -> bool {
    let calls =
        |block: Block| func[block].insts.iter().any(|&inst| matches!(func[inst].op, Op::Call(_)));
    body.has_calls && spine(func, body.blocks).into_iter().any(calls)
}

/// How many more instructions there are once each outcome of the test in `decider` has its own loop.
fn growth(func: &Function, body: &Body, decider: Block) -> usize {
    let size_with = |outcome: Block| {
        let (mut reached, mut size) = (vec![body.header()], 0);
        for &block in body.blocks {
            if reached.contains(&block) {
                size += func[block].insts.len() + 1;
                let targets = func[block].terminator.successors();
                reached.extend(targets.filter(|&to| block != decider || to == outcome));
            }
        }
        size
    };
    func[decider].terminator.successors().map(size_with).sum::<usize>().saturating_sub(body.size)
}

fn unswitch(func: &mut Function, cfg: &Cfg, editor: &mut Editor, body: &Body, decider: Block) {
    let (entry, mut choice) = (cfg.incoming(body.header())[0], func[decider].terminator.clone());
    let repeats = |&block: &Block| {
        let other = &func[block].terminator;
        (&other.flow, &other.args) == (&choice.flow, &choice.args)
    };
    let deciders: Vec<Block> = body.blocks.iter().copied().filter(repeats).collect();
    choice.args[0] = body.compute_in(func, entry.from, choice.args[0]);
    // The first outcome keeps the loop itself, so it is decided after all copies have been made.
    for (slot, edge) in choice.edges.iter_mut().enumerate().rev() {
        let copy = (slot > 0).then(|| copy_loop(func, cfg, editor, body.blocks));
        let own = |block: Block| copy.as_ref().map_or(block, |copy| copy.block(block));
        for block in deciders.iter().map(|&block| own(block)) {
            func[block].terminator = Terminator::jump(func[block].terminator.edges[slot].clone());
        }
        let is_rare = func[edge.to].cold && spine(func, body.blocks).contains(&decider);
        body.blocks.iter().for_each(|&block| func[own(block)].cold |= is_rare);
        edge.redirect(Edge::new(own(body.header()), &func[entry].args));
    }
    func[entry.from].terminator = choice;
}
