//! Static branch estimates, and the order of blocks that follows from them and from weights.
//!
//! Both passes need nothing, and are sound because order and temperature mean nothing.

use super::{Context, Outcome};
use crate::analysis::{Cfg, EdgeId, Loops};
use crate::ir::{Block, Flow, Function, hint};
use cranelift_entity::SecondaryMap;
use std::cmp::Reverse;
use std::collections::BinaryHeap;

/// Marks as cold the blocks that only an exception leads to, and those that must end in a trap or
/// a throw: panics, aborts and failed assertions.
pub fn estimate(func: &mut Function, cx: &mut Context) -> Outcome {
    if func.layout.iter().any(|&block| func[block].cold)
        && cx.gate.allow(func[func.entry()].offset, "marked the handlers as cold")
    {
        let cfg = Cfg::new(func);
        for &block in &cfg.order()[1..] {
            let entries = cfg.entries_and_back_edges(block).0;
            func[block].cold |= entries.iter().all(|edge| func[edge.from].cold);
        }
    }
    let traps = |block: Block| matches!(func[block].terminator.flow, Flow::Trap(_));
    if !func.layout.iter().any(|&block| traps(block)) {
        return Ok(());
    }
    let cfg = Cfg::new(func);
    let mut doomed = SecondaryMap::<Block, bool>::new();
    for &block in cfg.order().iter().rev() {
        let mut successors = func[block].terminator.successors().peekable();
        doomed[block] =
            traps(block) || (successors.peek().is_some() && successors.all(|to| doomed[to]));
    }
    let entry = func.entry();
    if !doomed[entry] && cx.gate.allow(func[entry].offset, "marked the paths to traps as cold") {
        cfg.order().iter().for_each(|&block| func[block].cold |= doomed[block]);
    }
    Ok(())
}

/// Lays each loop out in one piece, so that staying in it falls through, and moves cold blocks to
/// the end. A block is followed by its heaviest edge. Where nothing says otherwise, the order is the producer's, which knew the source.
pub fn order(func: &mut Function, cx: &mut Context) -> Outcome {
    if func.layout.len() <= 2 {
        return Ok(());
    }
    let cfg = Cfg::new(func);
    let loops = Loops::new(func, &cfg);
    mark_unlikely(func, &cfg, &loops, cx);
    let mut waiting = SecondaryMap::<Block, (usize, usize)>::new();
    for (position, &block) in func.layout.iter().enumerate() {
        waiting[block] = (cfg.entries_and_back_edges(block).0.len(), position);
    }
    // A block is ready once its predecessors are placed. The deepest goes first, which finishes a
    // loop before anything after it. Cold blocks are got out of the way at once.
    let mut ready = BinaryHeap::from([(0, false, 0, Reverse(0), func.entry())]);
    let (mut hot, mut cold) = (Vec::new(), Vec::new());
    while let Some((.., block)) = ready.pop() {
        if func[block].cold && block != func.entry() { &mut cold } else { &mut hot }.push(block);
        let (terminator, placed) = (&func[block].terminator, hot.len());
        let half = terminator.total_weight().map(|total| total / 2.0);
        for edge in terminator.edges.iter().filter(|edge| !cfg.is_back_edge(block, edge.to)) {
            let is_likely = half.map_or(func.has_run() && terminator.flow == Flow::Jump, |half| {
                edge.weight.get().is_some_and(|weight| weight > half)
            });
            let (to, urgency) = (edge.to, if is_likely { placed } else { 0 });
            waiting[to].0 -= 1;
            if let (0, position) = waiting[to] {
                let level = loops.depth(to) - u32::from(loops.headed_by(to).is_some());
                ready.push((level, func[to].cold, urgency, Reverse(position), to));
            }
        }
    }
    hot.append(&mut cold);
    if hot != func.layout && cx.gate.allow(func[func.entry()].offset, "reordered the blocks") {
        func.layout = hot;
    }
    Ok(())
}

/// Marks as cold the blocks that only unlikely edges lead to. The way out of a loop is unlikely in
/// each iteration, but is taken in the end.
fn mark_unlikely(func: &mut Function, cfg: &Cfg, loops: &Loops, cx: &mut Context) {
    let mut totals = SecondaryMap::<Block, Option<f64>>::new();
    let mut is_weighted = false;
    for &block in cfg.order() {
        if let Some(total) = func[block].terminator.total_weight() {
            (totals[block], is_weighted) = (Some(total), true);
        }
    }
    if !is_weighted {
        return;
    }
    let mut unlikely = SecondaryMap::<Block, bool>::new();
    for &block in &cfg.order()[1..] {
        let is_unlikely = |&edge: &EdgeId| {
            let weights = func[edge].weight.get().zip(totals[edge.from]);
            unlikely[edge.from]
                || (weights.is_some_and(|(own, total)| hint(own, total - own) == Some(false))
                    && loops.of(edge.from).is_none_or(|this| loops.contains(this, block)))
        };
        // A loop that is seldom entered can still take much of the time.
        let is_busy = loops.headed_by(block).is_some() && func.is_hot(block);
        unlikely[block] = !is_busy && cfg.entries_and_back_edges(block).0.iter().all(is_unlikely);
    }
    if cfg.order().iter().any(|&block| unlikely[block] && !func[block].cold)
        && cx.gate.allow(func[func.entry()].offset, "moved unlikely blocks out of line")
    {
        cfg.order().iter().for_each(|&block| func[block].cold |= unlikely[block]);
    }
}
