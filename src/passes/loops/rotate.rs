//! Turns top-tested loops into guarded bottom-tested ones.
//!
//! Needs nothing. A header that decides whether to leave the loop is copied, and the edges that
//! enter the loop go to the copy. That is the guard. The header itself is then reached only by the
//! back edges, so it has become the bottom of the loop, and an iteration takes one branch less.
//! Sound because every path runs the same instructions, checks included, in the same order.

use crate::analysis::{Cfg, Loop, Loops};
use crate::ir::{Block, Flow, Function, Op};
use crate::passes::edit::{Editor, Replica};
use crate::passes::{Context, Outcome};

/// The most instructions copied for one loop.
const LARGEST_HEADER: usize = 12;

pub fn run(func: &mut Function, cx: &mut Context) -> Outcome {
    let cfg = Cfg::new(func);
    let loops = Loops::new(func, &cfg);
    let mut chosen = Vec::new();
    for this in loops.all().filter(|&this| is_top_tested(func, &cfg, &loops, this)) {
        let header = &func[loops.header(this)];
        if header.insts.len() > LARGEST_HEADER {
            cx.gate.refuse(header.offset, "the test at the top is too long to copy");
        } else if header.insts.iter().any(|&inst| matches!(func[inst].op, Op::Call(_))) {
            cx.gate.refuse(header.offset, "the test at the top makes a call");
        } else if cx.gate.allow(header.offset, "moved the test to the bottom") {
            chosen.push(loops.header(this));
        }
    }
    if chosen.is_empty() {
        return Ok(());
    }

    let mut editor = Editor::default();
    let mut guards = rustc_hash::FxHashMap::default();
    for &header in &chosen {
        let guard = Replica::new(func, &[header]);
        guard.redefine(func, &mut editor, header);
        guards.insert(header, guard.block(header));
        editor.place_before(header, guard.block(header));
        let back_edges = cfg.entries_and_back_edges(header).1;
        let bottom = back_edges[back_edges.len() - 1].from;
        editor.move_after(bottom, header);
        let this = loops.of(header).expect("a header is in its loop");
        let body = func[header].terminator.successors().find(|&to| loops.contains(this, to));
        func[body.expect("a loop has a body")].offset = func[header].offset;
    }
    for &header in &chosen {
        for edge in cfg.entries_and_back_edges(header).0 {
            // The edge may leave another chosen header, and then its copy has it too.
            for from in [edge.from].into_iter().chain(guards.get(&edge.from).copied()) {
                func[from].terminator.edges[edge.slot as usize].to = guards[&header];
            }
        }
    }
    cx.gate.grew_for_speed = true;
    editor.finish(func)
}

/// Whether the header can leave the loop, and work is done on an unconditional way back to it.
fn is_top_tested(func: &Function, cfg: &Cfg, loops: &Loops, this: Loop) -> bool {
    let header = loops.header(this);
    let leaves =
        |block: Block| func[block].terminator.successors().any(|to| !loops.contains(this, to));
    let mut inside = func[header].terminator.successors().filter(|&to| loops.contains(this, to));
    // If the body starts with a loop, the two would come to share a header.
    let starts_plainly = inside.next().is_some_and(|body| loops.headed_by(body).is_none());
    // LLVM ends a loop with a test, a few copies and a jump. That is bottom-tested already.
    let is_bare = |latch: Block| {
        func[latch].insts.iter().all(|&inst| func.effects(inst).is_pure())
            && matches!(cfg.incoming(latch), [only] if leaves(only.from))
            && (cfg.incoming(latch)[0].from != header
                || func[latch].insts.len() < func[header].insts.len())
    };
    let is_bottom_test = |latch: Block| leaves(latch) || is_bare(latch);
    func[header].terminator.flow == Flow::Branch
        && leaves(header)
        && starts_plainly
        && !cfg.entries_and_back_edges(header).1.iter().any(|edge| is_bottom_test(edge.from))
}
