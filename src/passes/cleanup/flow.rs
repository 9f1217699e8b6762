//! Simplifies the control-flow graph.
//!
//! Needs nothing. Replaces a parameter that only ever gets one value by that value, sends edges
//! past blocks that only jump, and joins a block to its only predecessor. Sound because every path
//! runs the same instructions on the same values as before.

use crate::analysis::Cfg;
use crate::ir::{Block, Def, Edge, Flow, Function, Terminator, Value};
use crate::passes::edit::{drop_unreachable, retain_params};
use crate::passes::{Context, Gate, Outcome};
use cranelift_entity::EntityRef;

/// Each sweep can uncover more parameters with one value, in the loops around the last ones.
const MOST_SWEEPS: usize = 4;

pub fn run(func: &mut Function, cx: &mut Context) -> Outcome {
    if func.layout.len() == 1 {
        return Ok(());
    }
    cx.gate.has_lost_form = true;
    let mut cfg = Cfg::new(func);
    drop_constant_params(func, &cfg, &mut cx.gate);
    if skip_empty_blocks(func, &cfg, cx) {
        cfg = drop_unreachable(func);
    }
    join_blocks(func, &cfg, &mut cx.gate);
    Ok(())
}

/// Replaces each parameter that only ever gets one value.
pub fn drop_constant_params(func: &mut Function, cfg: &Cfg, gate: &mut Gate) {
    if (0..MOST_SWEEPS).take_while(|_| propagate_params(func, cfg, gate)).count() > 0 {
        func.resolve_aliases();
    }
}

fn propagate_params(func: &mut Function, cfg: &Cfg, gate: &mut Gate) -> bool {
    let mut changed = false;
    for &block in &cfg.order()[1..] {
        for slot in 0..func[block].params.len() {
            let param = func[block].params[slot];
            let arrivals = cfg.incoming(block).iter().map(|&e| func.resolve(func[e].args[slot]));
            let mut arrivals = arrivals.filter(|&value| value != param);
            if let Some(only) = arrivals.next()
                && arrivals.all(|value| value == only)
                && gate.allow(func[block].offset, "replaced a parameter by its only value")
            {
                func.alias(param, only);
                changed = true;
            }
        }
    }
    if changed {
        retain_params(func, cfg, |func, param| matches!(func.def(param), Def::Param(_)));
    }
    changed
}

fn skip_empty_blocks(func: &mut Function, cfg: &Cfg, cx: &mut Context) -> bool {
    let (gate, is_native) = (&mut cx.gate, cx.target.machine.is_some());
    let is_empty = |func: &Function, block: Block| {
        let data = &func[block];
        data.insts.is_empty() && data.terminator.flow == Flow::Jump && block != func.entry()
    };
    if !cfg.order().iter().any(|&block| is_empty(func, block)) {
        return false;
    }
    // Such a block must stay, because others use its parameters.
    let mut defines_for_others = vec![false; func.block_count()];
    for &block in cfg.order() {
        for value in func.uses_in(block) {
            if let Def::Param(home) = func.def(value) {
                defines_for_others[home.index()] |= home != block;
            }
        }
    }

    let mut changed = false;
    // Later blocks go first, so that an edge passes a whole chain of them in one step.
    for &block in cfg.order().iter().rev() {
        let (entries, back_edges) = cfg.entries_and_back_edges(block);
        if !is_empty(func, block) || defines_for_others[block.index()] || !back_edges.is_empty() {
            continue;
        }
        let (onward, params) =
            (func[block].terminator.edges[0].clone(), func[block].params.clone());
        let slot = |value: &Value| params.iter().position(|param| param == value);
        // Other arguments are copies, which several branches are better off sharing. Wasm is
        // billed for them, and the block says that its producer kept them off the other path.
        let adds_no_copies =
            (is_native && entries.len() == 1) || onward.args.iter().all(|a| slot(a).is_some());
        for &edge in entries {
            if (adds_no_copies || func[edge.from].terminator.flow == Flow::Jump)
                && gate.allow(func[block].offset, "skipped an empty block")
            {
                let given = &func[edge].args;
                let args = onward.args.iter().map(|a| slot(a).map_or(*a, |at| given[at])).collect();
                func[edge].redirect(Edge::with(onward.to, args));
                changed = true;
            }
        }
    }
    changed
}

fn join_blocks(func: &mut Function, cfg: &Cfg, gate: &mut Gate) {
    let mut joined = vec![false; func.block_count()];
    for &block in cfg.order() {
        while !joined[block.index()]
            && let Terminator { flow: Flow::Jump, edges, .. } = &func[block].terminator
            && cfg.incoming(edges[0].to).len() == 1
            && gate.allow(func[edges[0].to].offset, "joined a block to its predecessor")
        {
            let Edge { to: next, args, .. } = edges[0].clone();
            for (param, arg) in func[next].params.clone().into_iter().zip(args) {
                func.alias(param, arg);
            }
            let insts = std::mem::take(&mut func[next].insts);
            func[block].insts.extend(insts);
            func[block].terminator = func.take_terminator(next);
            joined[next.index()] = true;
        }
    }
    if joined.contains(&true) {
        func.layout.retain(|block| !joined[block.index()]);
        func.resolve_aliases();
    }
}
