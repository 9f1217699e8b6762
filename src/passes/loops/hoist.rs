//! Moves invariant arithmetic out of leaf loops.
//!
//! Needs canonical loops. Moves pure instructions whose operands are defined outside the loop to
//! its preheader, which also shows them to the induction analysis as invariants. Sound because a
//! pure instruction may run anywhere. An early exit can leave the moved work unpaid for, so only a
//! few instructions move, and only from blocks that a full iteration always runs.

use super::canonical::Nests;
use super::spine;
use crate::analysis::{Cfg, Loops};
use crate::ir::{Function, Op, Value};
use crate::passes::{Context, Outcome};
use rustc_hash::FxHashSet;

const MOST_MOVED: usize = 16;

pub fn run(func: &mut Function, cx: &mut Context) -> Outcome {
    let cfg = Cfg::new(func);
    let loops = Loops::new(func, &cfg);
    for this in Nests::new(func, &loops).small_leaves(&loops) {
        let blocks = loops.own_blocks(this);
        let mut inside: FxHashSet<Value> = blocks.iter().flat_map(|&b| func.values_in(b)).collect();
        let mut moved = Vec::new();
        for block in spine(func, blocks) {
            let mut insts = std::mem::take(&mut func[block].insts);
            insts.retain(|&inst| {
                let data = &func[inst];
                let moves = moved.len() < MOST_MOVED
                    && func.effects(inst).is_pure()
                    // A comparison is cheapest next to the branch that tests it.
                    && !matches!(data.op, Op::Compare(..))
                    && !data.args.iter().any(|arg| inside.contains(arg))
                    && cx.gate.allow(data.offset, "moved an invariant out of its loop");
                if moves {
                    data.results().for_each(|result| _ = inside.remove(&result));
                    moved.push(inst);
                }
                !moves
            });
            func[block].insts = insts;
        }
        func[cfg.incoming(blocks[0])[0].from].insts.extend(moved);
    }
    Ok(())
}
