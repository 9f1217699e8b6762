//! Unrolls a small loop that has no fast copy, with its exit test after each body.
//!
//! Needs nothing. The back edge leads through copies of the loop before it returns to the header. Only
//! one branch in a round is then taken, and one epoch check does for the round: `epochs` drops the
//! others, and an engine adds none to them. Sound because every path runs the same instructions in
//! the same order.

use super::body::Body;
use crate::analysis::{Cfg, EdgeId, Loops};
use crate::ir::{Function, Op};
use crate::passes::edit::{Editor, Replica};
use crate::passes::{Context, Outcome};

/// Unrolling stops before a round has more instructions than this.
const LARGEST_ROUND: usize = 20;
const MOST_BODIES: usize = 4;
/// Where a profile has measured a loop, a run has to fill this many rounds.
const FEWEST_ROUNDS: u64 = 2;

pub fn run(func: &mut Function, cx: &mut Context) -> Outcome {
    let cfg = Cfg::new(func);
    let loops = Loops::new(func, &cfg);
    let (mut editor, mut changed) = (Editor::default(), false);
    for this in loops.all() {
        let Some(body) = Body::of(func, &loops, this).filter(|body| !body.has_calls) else {
            continue;
        };
        let (header, offset) = (body.header(), func[body.header()].offset);
        let &[back_edge] = cfg.entries_and_back_edges(header).1 else { continue };
        let Some(bodies) = choose(func, cx, &body) else {
            cx.gate.refuse(offset, "the loop is too large, or runs too little, to gain by it");
            continue;
        };
        if !cx.gate.allow(offset, format_args!("unrolled {bodies} times, with every test")) {
            continue;
        }
        let copies = Vec::from_iter((1..bodies).map(|_| Replica::new(func, body.blocks)));
        let mut onward = back_edge;
        for copy in copies {
            for &block in body.blocks {
                editor.place_after(back_edge.from, copy.block(block));
                copy.redefine(func, &mut editor, block);
            }
            func[onward].to = copy.block(header);
            onward = EdgeId { from: copy.block(back_edge.from), ..back_edge };
        }
        changed = true;
    }
    cx.gate.grew_for_speed |= changed;
    if changed { editor.finish(func) } else { Ok(()) }
}

fn choose(func: &Function, cx: &Context, body: &Body) -> Option<usize> {
    let insts = body.blocks.iter().flat_map(|&block| &func[block].insts);
    let size = body.size - insts.filter(|&&inst| func[inst].op == Op::EpochCheck).count();
    let trips = func.mean_trips(body.header());
    // A machine gains only where checks go, or a profile vouches for the loop. In Wasm, the engine's do.
    let pays = match cx.target.machine {
        Some(_) => cx.target.epochs || func.is_hot(body.header()),
        None => body.is_busy,
    };
    let suits = |&bodies: &usize| {
        pays && size * bodies <= LARGEST_ROUND << usize::from(func.is_hot(body.header()))
            && trips.is_none_or(|trips| trips >= FEWEST_ROUNDS * bodies as u64)
    };
    [MOST_BODIES, 2].into_iter().find(suits).or(cx.options.eager.then_some(2))
}
