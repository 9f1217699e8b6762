//! Recovers the control flow that a dispatcher hides.
//!
//! Needs nothing. A *dispatcher* is a loop header that switches on a parameter for which every back
//! edge brings a constant. Go compiles each jump that way, and enters the dispatcher with the
//! function's first argument: zero for a call, and anything else to resume a goroutine.
//!
//! Each such edge gets a *pad*, a copy of the header that jumps straight to the case. Resuming in
//! the middle of a recovered loop would make it irreducible, so the insides of those loops get a
//! cold copy that still uses the dispatcher, and that joins the rest where it leaves them. Sound
//! because every path runs the same instructions, the header's checks included, in the same order.

use crate::analysis::{Cfg, Dominators, EdgeId, Loops};
use crate::ir::{Block, Def, Edge, Flow, Function, Terminator, Value};
use crate::passes::edit::{Editor, Replica, forwarder};
use crate::passes::{Context, Outcome};
use rustc_hash::{FxHashMap, FxHashSet};

/// The most instructions in a header, which is copied for each case.
const LARGEST_HEADER: usize = 6;
/// The most values copied for all pads together.
const MOST_COPIES: usize = 1 << 20;

pub fn run(func: &mut Function, cx: &mut Context) -> Outcome {
    let switches = |&block: &Block| matches!(func[block].terminator.flow, Flow::Switch(_));
    if !func.layout.iter().any(switches) {
        return Ok(());
    }
    if is_resumable(func) {
        if cx.gate.allow(func[func.entry()].offset, "tested for the first case before the switch") {
            test_for_start(func);
            cx.gate.grew_for_speed = true;
        }
        return Ok(());
    }
    let cfg = Cfg::new(func);
    let loops = Loops::new(func, &cfg);
    // Planning looks at the whole function, so only one dispatcher is taken.
    let outermost = loops.all().filter(|&this| loops.parent(this).is_none());
    let dispatchers = outermost.filter_map(|this| Dispatcher::at(func, loops.header(this)));
    let Some(dispatcher) = dispatchers.max_by_key(|found| cfg.incoming(found.header).len()) else {
        return Ok(());
    };
    let offset = func[dispatcher.header].offset;
    match dispatcher.plan(func, &cfg) {
        Ok(plan) if cx.gate.allow(offset, "sent the jumps straight to their cases") => {
            cx.gate.grew_for_speed = true;
            return dispatcher.apply(func, plan);
        }
        Ok(_) => {}
        Err(why) => cx.gate.refuse(offset, why),
    }
    Ok(())
}

/// The edge that the switch of `block` takes at `index`.
fn case(func: &Function, block: Block, index: u64) -> usize {
    let Flow::Switch(cases) = &func[block].terminator.flow else { unreachable!("a switch") };
    cases[index.min(cases.len() as u64 - 1) as usize] as usize
}

fn is_argument(func: &Function, value: Value) -> bool {
    func.def(value) == Def::Param(func.entry())
}

/// Whether the function opens with a switch on an argument that traps by default, and whose first
/// case runs through most of the others. That is a dispatcher that nothing jumps back to.
fn is_resumable(func: &Function) -> bool {
    let (entry, switch) = (func.entry(), &func[func.entry()].terminator);
    if !matches!(switch.flow, Flow::Switch(_)) || !is_argument(func, switch.args[0]) {
        return false;
    }
    let [first, default] = [0, u64::MAX].map(|index| switch.edges[case(func, entry, index)].to);
    let reached = reach(func, first, |_| true);
    let passed = switch.successors().filter(|to| reached.contains(to)).count();
    let traps = |block: Block| matches!(func[block].terminator.flow, Flow::Trap(_));
    traps(default) && !traps(first) && 2 * passed >= switch.edges.len()
}

fn test_for_start(func: &mut Function) {
    let entry = func.entry();
    let (first, resume) = (case(func, entry, 0), func.new_block(func[entry].offset));
    let switch = func.take_terminator(entry);
    func[entry].terminator =
        Terminator::branch(switch.args[0], Edge::new(resume, &[]), switch.edges[first].clone());
    (func[resume].terminator, func[resume].cold) = (switch, true);
    func.layout.insert(1, resume);
}

/// `from`, and the blocks that it reaches through those that are `open`.
fn reach(func: &Function, from: Block, open: impl Fn(Block) -> bool) -> FxHashSet<Block> {
    let (mut reached, mut work) = (FxHashSet::from_iter([from]), vec![from]);
    while let Some(block) = work.pop() {
        let successors = func[block].terminator.successors();
        work.extend(successors.filter(|&to| open(to) && reached.insert(to)));
    }
    reached
}

struct Dispatcher {
    header: Block,
    /// The position of the parameter that it switches on.
    slot: usize,
}

struct Plan {
    jumps: Vec<Jump>,
    /// The header and the blocks that need a cold copy, in reverse postorder. It is empty if the
    /// index is known on entry too.
    cold: Vec<Block>,
}

/// An edge into the header.
struct Jump {
    edge: EdgeId,
    /// The edge of the switch that it takes, or is expected to.
    case: usize,
    is_known: bool,
    /// Whether it closes a recovered loop. A pad for both kinds would be a second way into that.
    goes_back: bool,
}

impl Dispatcher {
    fn at(func: &Function, header: Block) -> Option<Dispatcher> {
        let data = &func[header];
        let Flow::Switch(_) = data.terminator.flow else { return None };
        let slot = data.params.iter().position(|&param| param == data.terminator.args[0])?;
        Some(Dispatcher { header, slot })
    }

    fn plan(&self, func: &Function, cfg: &Cfg) -> Result<Plan, &'static str> {
        let (header, switch) = (self.header, &func[self.header].terminator);
        let mut jumps = Vec::new();
        for &edge in cfg.incoming(header) {
            let index = func[edge].args[self.slot];
            let known = func.as_int(index);
            if known.is_none() && (cfg.is_back_edge(edge.from, header) || !is_argument(func, index))
            {
                return Err("a jump's case is not known");
            }
            let case = case(func, header, known.unwrap_or(0));
            jumps.push(Jump { edge, case, is_known: known.is_some(), goes_back: false });
        }
        if switch.successors().any(|to| to == header) {
            return Err("a case is the dispatcher itself");
        } else if func.layout.iter().any(|&block| func.caught_call(block).is_some()) {
            return Err("the function catches exceptions");
        } else if func[header].insts.len() > LARGEST_HEADER
            || func.values_in(header).count() * jumps.len() > MOST_COPIES
        {
            return Err("the dispatcher is too large to copy");
        }

        // Only the graph of this sketch means anything.
        let mut sketch = func.clone();
        jumps.iter().for_each(|jump| sketch[jump.edge].to = switch.edges[jump.case].to);
        let recovered = Cfg::new(&sketch);
        let dominators = Dominators::new(&sketch, &recovered);
        let is_natural = |&block: &Block| {
            let back_edges = recovered.entries_and_back_edges(block).1;
            back_edges.iter().all(|edge| dominators.dominates(block, edge.from))
        };
        if !recovered.order().iter().all(is_natural) {
            return Err("a loop would have two entries");
        }
        jumps.retain(|jump| recovered.reaches(jump.edge.from));
        for jump in &mut jumps {
            jump.goes_back = recovered.is_back_edge(jump.edge.from, sketch[jump.edge].to);
        }

        let mut cold = Vec::new();
        if jumps.iter().any(|jump| !jump.is_known) {
            let loops = Loops::new(&sketch, &recovered);
            let is_inside =
                |block| loops.depth(block) > u32::from(loops.headed_by(block).is_some());
            cold.extend(reach(func, header, |block| !recovered.reaches(block) || is_inside(block)));
            cold.sort_unstable_by_key(|&block| cfg.rank(block));
        }
        Ok(Plan { jumps, cold })
    }

    fn apply(&self, func: &mut Function, Plan { jumps, cold }: Plan) -> Outcome {
        let (header, mut editor) = (self.header, Editor::default());
        let last = func.layout[func.layout.len() - 1];
        let copies = Replica::new(func, &cold);
        let resume = copies.block(header);
        for &original in &cold {
            let copy = copies.block(original);
            func[copy].cold = true;
            let edges = func[copy].terminator.edges.iter_mut();
            edges.filter(|edge| edge.to == header).for_each(|edge| edge.to = resume);
            copies.redefine(func, &mut editor, original);
            editor.place_after(last, copy);
        }

        let (cases, mut pads) = (func.take_terminator(header).edges, FxHashMap::default());
        for Jump { edge, case, is_known, goes_back } in jumps {
            let mut to = *pads.entry((case, goes_back)).or_insert_with(|| {
                func[header].terminator = Terminator::jump(cases[case].clone());
                let pad = Replica::new(func, &[header]);
                pad.redefine(func, &mut editor, header);
                editor.place_before(cases[case].to, pad.block(header));
                pad.block(header)
            });
            if !is_known {
                let test = forwarder(func, to);
                let args = func[test].params.clone();
                func[test].terminator = Terminator::branch(
                    args[self.slot],
                    Edge::new(resume, &args),
                    Edge::new(to, &args),
                );
                editor.place_before(header, test);
                to = test;
            }
            func[edge].to = to;
        }
        editor.finish(func)
    }
}
