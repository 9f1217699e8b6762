//! Puts loops in the form that the loop passes rely on.
//!
//! Needs nothing. Gives each loop, unless its nest is too large for any pass to copy:
//!
//! - a preheader: the one block that enters it, and does nothing but jump there at its end;
//! - one back edge;
//! - closed exits: each edge that leaves it has a block of its own, and a value defined in the loop
//!   is used outside it only through the parameters of those blocks.
//!
//! Sound because it adds only empty blocks and copies. The clean-ups take them out again.

use crate::analysis::{Cfg, Dominators, EdgeId, Loop, Loops};
use crate::ir::{Block, Def, Flow, Function, Value};
use crate::passes::cleanup::flow;
use crate::passes::edit::{Editor, edges_from, forwarder, split_edge};
use crate::passes::{Context, Outcome};
use anyhow::{Result, ensure};
use cranelift_entity::SecondaryMap;

/// The most blocks in a loop that is made canonical, counting those of the loops in it.
const MOST_BLOCKS: usize = 128;
/// The most edges that may leave one of its blocks.
const MOST_EDGES: usize = 16;

pub fn run(func: &mut Function, cx: &mut Context) -> Outcome {
    let cfg = Cfg::new(func);
    let loops = Loops::new(func, &cfg);
    let nests = Nests::new(func, &loops);
    if loops.all().all(|this| !nests.is_small(this)) {
        return Ok(());
    }
    let (mut editor, mut has_merged_entries) = (Editor::default(), false);
    let mut funnel = |func: &mut Function, edges: &[EdgeId], in_front: bool| {
        let to = func[edges[0]].to;
        // With one edge, the loop gets that edge's own arguments, and analyses see what they are.
        let block = if let &[only] = edges { split_edge(func, only) } else { forwarder(func, to) };
        edges.iter().for_each(|&edge| func[edge].to = block);
        if in_front {
            editor.place_before(to, block);
        } else {
            editor.place_after(edges[edges.len() - 1].from, block);
        }
    };
    // An edge can leave one loop and enter or continue another, so exits are a step of their own.
    for this in loops.all().filter(|&this| nests.is_small(this)) {
        let (entries, back_edges) = cfg.entries_and_back_edges(loops.header(this));
        has_merged_entries |= entries.len() > 1;
        if !is_lone_jump(func, entries) {
            funnel(func, entries, true);
        }
        if back_edges.len() > 1 || loops.of(back_edges[0].from) != Some(this) {
            funnel(func, back_edges, false);
        }
    }
    editor.finish(func)?;
    if has_merged_entries {
        // What differed only from one entry to another is now an invariant.
        flow::drop_constant_params(func, &Cfg::new(func), &mut cx.gate.silent());
    }
    separate_exits(func)?;
    close_exits(func)
}

fn is_lone_jump(func: &Function, edges: &[EdgeId]) -> bool {
    matches!(edges, [only] if func[only.from].terminator.flow == Flow::Jump)
}

/// Knows which loops are small enough to be canonical.
pub struct Nests(SecondaryMap<Loop, usize>);

impl Nests {
    /// Blocks that only jump are not counted, so the answer is the same after this pass.
    pub fn new(func: &Function, loops: &Loops) -> Nests {
        let mut sizes = SecondaryMap::<Loop, usize>::new();
        for this in loops.all() {
            let weights = loops.own_blocks(this).iter().map(|&block| {
                match (func[block].terminator.edges.len(), func[block].insts.len()) {
                    (1, 0) => 0,
                    (edges, _) if edges > MOST_EDGES => MOST_BLOCKS,
                    _ => 1,
                }
            });
            sizes[this] += 1 + weights.sum::<usize>();
            if let Some(parent) = loops.parent(this) {
                sizes[parent] += sizes[this];
            }
        }
        Nests(sizes)
    }

    /// The canonical loops that hold no other loop.
    pub fn small_leaves(&self, loops: &Loops) -> Vec<Loop> {
        loops.all().filter(|&this| self.is_small(this) && loops.is_leaf(this)).collect()
    }

    pub fn is_small(&self, this: Loop) -> bool {
        self.0[this] <= MOST_BLOCKS
    }

    /// The small loops that hold `from` and not `to`, from the inside out.
    fn left<'a>(&'a self, loops: &'a Loops, from: Block, to: Block) -> impl Iterator<Item = Loop> {
        let outward = std::iter::successors(loops.of(from), |&this| loops.parent(this));
        outward.take_while(move |&this| self.is_small(this) && !loops.contains(this, to))
    }

    fn exits(&self, func: &Function, loops: &Loops) -> Vec<EdgeId> {
        let edges = func.layout.iter().flat_map(|&block| edges_from(func, block));
        edges.filter(|&edge| self.left(loops, edge.from, func[edge].to).next().is_some()).collect()
    }
}

fn survey(func: &Function) -> (Cfg, Loops, Nests) {
    let cfg = Cfg::new(func);
    let loops = Loops::new(func, &cfg);
    let nests = Nests::new(func, &loops);
    (cfg, loops, nests)
}

fn separate_exits(func: &mut Function) -> Outcome {
    let (cfg, loops, nests) = survey(func);
    let mut editor = Editor::default();
    for edge in nests.exits(func, &loops) {
        let to = func[edge].to;
        if cfg.incoming(to).len() > 1 {
            func[edge].to = forwarder(func, to);
            editor.place_before(to, func[edge].to);
        }
    }
    editor.finish(func)
}

/// Each value that is used outside a small loop that defines it, with its block and the outermost
/// such loop.
fn escaping_values(func: &Function, loops: &Loops, nests: &Nests) -> Vec<(Value, Block, Loop)> {
    let mut homes = SecondaryMap::<Value, Option<Block>>::new();
    for &block in loops.all().flat_map(|this| loops.own_blocks(this)) {
        func.values_in(block).for_each(|value| homes[value] = Some(block));
    }
    let mut escaping = Vec::new();
    for &block in &func.layout {
        escaping.extend(func.uses_in(block).filter_map(|value| {
            let home = homes[value]?;
            Some((value, home, nests.left(loops, home, block).last()?))
        }));
    }
    // Outer loops have the higher numbers.
    escaping.sort_unstable_by_key(|&(value, _, this)| (value, std::cmp::Reverse(this)));
    escaping.dedup_by_key(|&mut (value, ..)| value);
    escaping
}

fn close_exits(func: &mut Function) -> Outcome {
    let (cfg, loops, nests) = survey(func);
    let escaping = escaping_values(func, &loops, &nests);
    if escaping.is_empty() {
        return Ok(());
    }
    let mut exits = SecondaryMap::<Loop, Vec<EdgeId>>::new();
    for edge in nests.exits(func, &loops) {
        nests.left(&loops, edge.from, func[edge].to).for_each(|this| exits[this].push(edge));
    }
    let (dominators, mut editor) = (Dominators::new(func, &cfg), Editor::default());
    for (value, home, outermost) in escaping {
        let outward = std::iter::successors(loops.of(home), |&this| loops.parent(this));
        let mut edges: Vec<EdgeId> = outward
            .take_while(|&this| this <= outermost)
            .flat_map(|this| exits[this].iter().copied())
            .filter(|edge| match func.caught_call(home) {
                _ if edge.from != home => dominators.provides(func, &cfg, (home, value), edge.from),
                Some(call) => edge.slot == 0 || func.def(value) != Def::Result(call),
                None => true,
            })
            .collect();
        edges.sort_unstable_by_key(|edge| (edge.from, edge.slot));
        edges.dedup();
        for edge in edges {
            let exit = func[edge].to;
            let param = func.add_param(exit, func.ty(value));
            func[edge].args.push(value);
            editor.redefine_at_start(func, (home, value), (exit, param));
        }
    }
    editor.finish(func)
}

/// Checks the form that [`run`] gives.
pub fn verify(func: &Function) -> Result<()> {
    let (cfg, loops, nests) = survey(func);
    for header in loops.all().filter(|&this| nests.is_small(this)).map(|this| loops.header(this)) {
        let (entries, back_edges) = cfg.entries_and_back_edges(header);
        ensure!(is_lone_jump(func, entries), "the loop at {header} has no preheader");
        ensure!(back_edges.len() == 1, "the loop at {header} has several back edges");
    }
    for exit in nests.exits(func, &loops).into_iter().map(|edge| func[edge].to) {
        ensure!(cfg.incoming(exit).len() == 1, "{exit} is reached by an exit and another edge");
    }
    let escaping = escaping_values(func, &loops, &nests);
    ensure!(escaping.is_empty(), "{} is used outside its loop", escaping[0].0);
    Ok(())
}
