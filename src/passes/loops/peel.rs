//! Runs the first iteration of a leaf loop in front of it, where the others then have less to do.
//!
//! Needs nothing. A load, a cast or a test for null that gives the same answer each time still cannot
//! move out past an effect or an exit, since it may trap. With the first iteration in front, it has
//! been done already, and `simplify` drops it from the loop. So does `signatures` with the checks of an
//! indirect call. Sound because every path runs the same instructions in the same order.

use super::body::Body;
use super::spine;
use crate::analysis::{Cfg, Loops};
use crate::ir::{Callee, Flow, Function, Op, State, Value};
use crate::passes::edit::{Editor, Replica};
use crate::passes::{Context, Outcome, cleanup};
use rustc_hash::{FxHashMap, FxHashSet};

const LARGEST_BODY: usize = 80;
/// The loop has to lose one instruction in this many.
const LEAST_SHARE: usize = 8;
/// What a check of a type costs, in instructions.
const TYPE_CHECK: usize = 4;

pub fn run(func: &mut Function, cx: &mut Context) -> Outcome {
    let cfg = Cfg::new(func);
    let loops = Loops::new(func, &cfg);
    let mut chosen = Vec::new();
    for body in loops.all().filter_map(|this| Body::of(func, &loops, this)) {
        if cfg.entries_and_back_edges(body.header()).1.len() > 1 {
            continue;
        }
        let (saving, offset) = (saving(func, &cfg, cx, &body), func[body.header()].offset);
        let pays = body.size <= LARGEST_BODY && saving * LEAST_SHARE >= body.size;
        match cx
            .gate
            .unless_eager(pays.then_some(()).ok_or("the other iterations would save too little"))
        {
            _ if saving == 0 => {}
            Err(why) => cx.gate.refuse(offset, why),
            Ok(()) if cx.gate.allow(offset, "ran the first iteration apart") => chosen.push(body),
            Ok(()) => {}
        }
    }
    if chosen.is_empty() {
        return Ok(());
    }
    let mut editor = Editor::default();
    let mut copies = FxHashMap::default();
    for body in &chosen {
        let copy = Replica::new(func, body.blocks);
        for &block in body.blocks {
            editor.place_before(body.header(), copy.block(block));
            copy.redefine(func, &mut editor, block);
            copies.insert(block, copy.block(block));
        }
    }
    for header in chosen.iter().map(Body::header) {
        for edge in cfg.entries_and_back_edges(header).0 {
            // The edge may leave another chosen loop, and then its copy has it too.
            for from in [edge.from].into_iter().chain(copies.get(&edge.from).copied()) {
                func[from].terminator.edges[edge.slot as usize].to = copies[&header];
            }
        }
    }
    cx.gate.grew_for_speed = true;
    editor.finish(func)?;
    cleanup::after_copying(func, cx)
}

/// The instructions that only the first iteration would have.
fn saving(func: &Function, cfg: &Cfg, cx: &Context, body: &Body) -> usize {
    let back_edge = &func[cfg.entries_and_back_edges(body.header()).1[0]];
    let carried = func[body.header()].params.iter().zip(&back_edge.args);
    // The values that are the same from the second iteration on, and only from then.
    let mut settled: FxHashSet<Value> =
        carried.filter(|&(_, &next)| !body.defines(next)).map(|(&param, _)| param).collect();
    let (mut saving, mut leads) = (0, true);
    for block in spine(func, body.blocks) {
        for &inst in &func[block].insts {
            let (data, effects) = (&func[inst], func.effects(inst));
            let stays = |arg: &Value| settled.contains(arg) || body.is_invariant(func, *arg);
            let repeats = effects.writes == State::NONE
                && !effects.reads.overlaps(body.writes)
                && data.args.iter().all(stays);
            if let Op::Call(Callee::Indirect { table, .. }) = data.op {
                let is_fixed =
                    cx.target.machine.is_some() && cx.program.constant_table(table).is_some();
                saving += TYPE_CHECK * usize::from(is_fixed && data.args.last().is_some_and(stays));
            } else if repeats
                && (!effects.is_pure() || data.args.iter().any(|a| settled.contains(a)))
            {
                // `partial` moves what leads the iteration, and needs no copy for that.
                saving += match data.op {
                    _ if leads => 0,
                    Op::RefCast(_) | Op::RefTest(_) => TYPE_CHECK,
                    _ => 1,
                };
                settled.extend(data.results());
            }
            leads &= repeats || effects.is_removable();
        }
        let terminator = &func[block].terminator;
        let is_decided = terminator.flow == Flow::Branch
            && settled.contains(&terminator.args[0])
            && terminator.successors().any(|to| !body.blocks.contains(&to));
        (saving, leads) = (saving + usize::from(is_decided), false);
    }
    saving
}
