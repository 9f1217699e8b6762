//! Unrolls a leaf loop so that its counters step once in a round, and its addresses are offsets.
//!
//! Needs canonical loops. Each body keeps its exits. In it, a value that steps by a constant becomes
//! its value in the first body plus a constant, which is exact in wrapping arithmetic. Those constants
//! go into [offsets](super::offsets), for which a page at the top of the address space has to be
//! outside the memory. Unless the memory's type says so, that is tested before a loop that
//! cannot grow it, and the original loop is kept for a memory of all 4 GiB.

mod strides;

use super::offsets::{self, declared_slack};
use super::survey;
use crate::Goal;
use crate::analysis::{Cfg, EdgeId, Induction};
use crate::ir::{Block, Builder, Cmp, Flow, Function, Op, State, Terminator, Type, Weight};
use crate::passes::cleanup::{self, dead_code, flow};
use crate::passes::edit::{Editor, Replica};
use crate::passes::loops::body::Body;
use crate::passes::loops::canonical::Nests;
use crate::passes::{Context, Outcome};
use crate::purse::weight;
use rustc_hash::FxHashMap;
use strides::Strides;
use wasmparser::MemoryType;

const PAGE: u64 = 1 << 16;
const ALL_PAGES: u64 = 1 << 16;
/// Unrolling stops before a round has more instructions than this.
const LARGEST_ROUND: usize = 200;
/// How many iterations a loop is taken to run if nothing says.
const USUAL_TRIPS: f64 = 8.0;
/// The operators and the bytes of the test before the loop.
const GUARD: (f64, f64) = (5.0, 14.0);
/// The bytes of an instruction or a branch, with its operands.
const BYTES_PER_INST: f64 = 5.0;

pub fn run(func: &mut Function, cx: &mut Context) -> Outcome {
    let (cfg, loops, frequencies) = survey(func);
    let mut editor = Editor::default();
    // The blocks of the new loops, each with the memory that its guard has tested.
    let mut made: FxHashMap<Block, Option<u32>> = FxHashMap::default();
    for this in Nests::new(func, &loops).small_leaves(&loops) {
        let Some(body) = Body::of(func, &loops, this) else { continue };
        let (header, offset) = (body.header(), func[body.header()].offset);
        let mut ops =
            body.blocks.iter().flat_map(|&block| &func[block].insts).map(|&it| func[it].op);
        let catches = body.blocks.iter().any(|&block| func[block].terminator.flow == Flow::Catch);
        if catches || ops.any(|op| op == Op::FuelCheck) {
            cx.gate.refuse(offset, "the loop catches exceptions or checks fuel");
            continue;
        }
        if cx.target.goal == Goal::Speed && only_counts(func, &cfg, &body) {
            cx.gate.refuse(offset, "the loop only counts, which `counters` does away with");
            continue;
        }
        // A guard says nothing about a memory that has grown since.
        let has_slack = |memory: &MemoryType| {
            declared_slack(memory) >= PAGE
                || !(body.writes.overlaps(State::SHAPE)
                    || memory.shared
                    || memory.page_size_log2.is_some())
        };
        let folds = |memory: u32| {
            Some(&cx.module.memories[memory as usize])
                .is_some_and(|it| !it.memory64 && has_slack(it))
        };
        let strides = Strides::new(func, &cfg, &body, folds);
        let guarded =
            strides.memory().filter(|&it| declared_slack(&cx.module.memories[it as usize]) < PAGE);
        let trips = strides.known_trips().or(func.mean_trips(header));
        let trips = trips.map_or(USUAL_TRIPS, |trips| trips as f64);
        let per_entry = weight(func, frequencies.of(header)) * cx.gate.purse.unit() / trips;
        let worth = |bodies: usize| {
            let guard = if guarded.is_some() { GUARD } else { (0.0, 0.0) };
            let copies = bodies - usize::from(guarded.is_none());
            let bytes = copies as f64 * BYTES_PER_INST * body.size as f64 + guard.1;
            let bytes = bytes + strides.exit_bytes() * (bodies - 1) as f64;
            ((strides.saving(bodies, trips) - guard.0) * per_entry, bytes)
        };
        let Some(bodies) = choose(cx, &body, worth) else {
            cx.gate.refuse(offset, "the loop would save too little for its size");
            continue;
        };
        if cx.gate.allow(offset, format_args!("gave {bodies} iterations one step of the counters"))
        {
            let copies = unroll(func, &cfg, &body, bodies, guarded);
            strides.rebase(func, &body, &copies);
            for block in copies.iter().flat_map(|copy| body.blocks.iter().map(|&it| copy.block(it)))
            {
                editor.place_before(header, block);
                made.insert(block, guarded);
            }
            cx.gate.grew_for_speed = true;
        }
    }
    if made.is_empty() {
        return Ok(());
    }
    editor.finish(func)?;
    let slack = |block, memory| if made.get(&block) == Some(&Some(memory)) { PAGE } else { 0 };
    offsets::fold(func, cx, slack, |block, _| made.contains_key(&block));
    // The old steps go first, or the new ones would be merged into them.
    flow::run(func, cx)?;
    dead_code::run(func, cx)?;
    cleanup::after_copying(func, cx)
}

fn only_counts(func: &Function, cfg: &Cfg, body: &Body) -> bool {
    let &[block] = body.blocks else { return false };
    Induction::new(func, cfg, body.blocks, &[]).only_counts(func, block)
}

/// How many bodies a round should have. `worth` gives the weighted fuel that a number of them saves,
/// and the bytes that it adds.
fn choose(cx: &mut Context, body: &Body, worth: impl Fn(usize) -> (f64, f64)) -> Option<usize> {
    if cx.options.eager && cx.gate.purse.is_open() {
        return Some(if body.size <= LARGEST_ROUND / 16 { 4 } else { 2 });
    }
    // Beside a call, the steps take no time.
    if cx.target.goal == Goal::Speed && body.has_calls {
        return None;
    }
    let options = [1, 2, 4, 8].into_iter().filter(|&n| n == 1 || n * body.size <= LARGEST_ROUND);
    let mut options = Vec::from_iter(options.map(|bodies| (bodies, worth(bodies))));
    // Each offer is the step that gains most for its bytes, so their prices fall.
    let (mut chosen, mut is_afforded, mut so_far) = (None, true, (0.0, 0.0));
    loop {
        let step = |&(_, (fuel, bytes)): &(usize, (f64, f64))| (fuel - so_far.0, bytes - so_far.1);
        options.retain(|option| step(option).0 > 0.0 && step(option).1 > 0.0);
        let ratio = |option| step(option).0 / step(option).1;
        let Some(best) = options.iter().max_by(|a, b| ratio(a).total_cmp(&ratio(b))) else {
            return chosen;
        };
        let (fuel, bytes) = step(best);
        is_afforded &= cx.gate.purse.affords(fuel, bytes as i64);
        chosen = if is_afforded { Some(best.0) } else { chosen };
        so_far = best.1;
    }
}

/// Makes a loop of `bodies` copies, which takes over unless the memory that is `guarded` is full.
fn unroll(
    func: &mut Function,
    cfg: &Cfg,
    body: &Body,
    bodies: usize,
    guarded: Option<u32>,
) -> Vec<Replica> {
    let header = body.header();
    let (&[entry], &[back_edge]) = cfg.entries_and_back_edges(header) else {
        unreachable!("a canonical loop")
    };
    let copies = Vec::from_iter((0..bodies).map(|_| Replica::new(func, body.blocks)));
    for (copy, next) in copies.iter().zip(copies.iter().cycle().skip(1)) {
        func[EdgeId { from: copy.block(back_edge.from), ..back_edge }].to = next.block(header);
    }
    let (slow, mut fast) = (func[entry].clone(), func[entry].clone());
    fast.to = copies[0].block(header);
    func[fast.to].settled = true;
    func[fast.to].trips = func[header].trips.div_ceil(bodies as u32);
    func[entry.from].terminator = match guarded {
        Some(memory) => {
            body.blocks.iter().for_each(|&block| func[block].cold = true);
            let mut b = Builder::new(func, entry.from);
            let pages = b.value(Op::MemorySize(memory), &[], Type::I32);
            let unknown = Weight::UNKNOWN;
            Terminator::branch(
                b.compare_imm(Cmp::Ne, pages, ALL_PAGES),
                fast.weighing(unknown),
                slow.weighing(unknown),
            )
        }
        None => Terminator::jump(fast),
    };
    copies
}
