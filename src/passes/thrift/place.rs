//! Moves arithmetic down to the blocks that use it, or repeats it there.
//!
//! Needs nothing. A value that crosses a branch is billed on both paths, and for its `local.set` and
//! `local.get` as well. Sound because the instructions are pure, and each goes where its operands
//! are still the same: to blocks that its own dominates, and into no loop.

use super::{count_uses, survey};
use crate::analysis::{Cfg, Dominators, Frequencies, Loops};
use crate::ir::{Block, Def, Flow, Function, Inst, Value, Values, Width};
use crate::passes::edit::{Editor, copy_inst, edges_from, split_edge};
use crate::passes::{Context, Outcome};
use crate::purse::{Purse, weight};
use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

/// The most blocks that get a copy of one instruction.
const MOST_PLACES: usize = 8;
/// A gain has to be more than the rounding of frequencies.
const MARGIN: f64 = 0.01;
const BYTES_PER_OPERATOR: f64 = 2.0;
/// What it takes to give an edge code of its own: `if`, `br` and `end` in the place of `br_if`.
const EDGE_BYTES: f64 = 3.0;

type Places = SmallVec<Block, 2>;

/// The operators of an instruction, with those of the pure ones that only it uses.
#[derive(Clone, Copy, Default)]
struct Tree {
    operators: f64,
    /// How many operands come straight from an instruction that cannot follow.
    fed: f64,
}

#[derive(Clone, Default)]
struct Users {
    /// Each with its number of uses. Past `MOST_PLACES`, no more are added.
    blocks: SmallVec<(Block, u32), 2>,
    /// The nearest block that dominates them all.
    common: Option<Block>,
}

pub fn run(func: &mut Function, cx: &mut Context) -> Outcome {
    let first_edge = func.block_count();
    give_arguments_blocks(func)?;
    let (cfg, loops, frequencies) = survey(func);
    let dominators = Dominators::new(func, &cfg);
    let mut planner = Planner {
        func,
        cfg: &cfg,
        loops: &loops,
        frequencies: &frequencies,
        dominators: &dominators,
        trees: trees(func),
        receivers: SecondaryMap::new(),
        homes: SecondaryMap::new(),
        users: SecondaryMap::new(),
        arrivals: SecondaryMap::new(),
        first_edge,
    };
    let mut stays = Vec::new();
    for &block in cfg.order() {
        func.values_in(block).for_each(|value| planner.homes[value] = Some(block));
        for edge in
            func[block].terminator.edges.iter().filter(|edge| !cfg.is_back_edge(block, edge.to))
        {
            edge.args.iter().for_each(|&arg| planner.receivers[arg] = Some(edge.to));
        }
    }
    // Going backwards, every use of a value has found its place before its definition is seen.
    for &block in cfg.order().iter().rev() {
        func[block].terminator.uses().for_each(|value| planner.note(value, block));
        let mut staying = Vec::from_iter(func[block].insts.iter().rev().copied());
        staying.retain(|&inst| {
            let places = planner.choose(block, inst, &mut cx.gate.purse).filter(|_| {
                cx.gate.allow(func[inst].offset, "moved a computation to where it is used")
            });
            let stays = places.as_ref().is_none_or(|places| places.contains(&block));
            for &place in places.iter().flatten().filter(|&&place| place != block) {
                planner.arrivals[place].push(inst);
                planner.homes[func[inst].result()] = Some(if stays { block } else { place });
            }
            for &place in places.as_deref().unwrap_or(&[block]) {
                func[inst].args.iter().for_each(|&arg| planner.note(arg, place));
            }
            stays
        });
        staying.reverse();
        stays.push((block, staying));
    }
    let arrivals = planner.arrivals;
    stays.into_iter().for_each(|(block, insts)| func[block].insts = insts);
    receive(func, &dominators, &arrivals);
    cfg.order().iter().for_each(|&block| pass_last(func, block));
    Ok(())
}

/// Makes a computed argument of a branch count as used on that edge alone. A back edge would then
/// need a jump in each iteration.
fn give_arguments_blocks(func: &mut Function) -> Outcome {
    let (cfg, mut editor) = (Cfg::new(func), Editor::default());
    for &block in cfg.order() {
        for edge in edges_from(func, block) {
            let is_computed =
                |&arg: &Value| matches!(func.def(arg), Def::Result(it) if can_move(func, it));
            if func[block].terminator.flow == Flow::Branch
                && !cfg.is_back_edge(block, func[edge].to)
                && func[edge].args.iter().any(is_computed)
            {
                editor.place_after(block, split_edge(func, edge));
            }
        }
    }
    editor.finish(func)
}

fn can_move(func: &Function, inst: Inst) -> bool {
    func.effects(inst).is_pure()
        && func[inst].results().len() == 1
        && !func.ty(func[inst].result()).is_reference_type()
}

fn trees(func: &Function) -> SecondaryMap<Value, Tree> {
    let (uses, mut trees) = (count_uses(func), SecondaryMap::<Value, Tree>::new());
    let mut homes = SecondaryMap::<Value, Option<Block>>::new();
    for &block in &func.layout {
        for &inst in &func[block].insts {
            func[inst].results().for_each(|result| homes[result] = Some(block));
            if !can_move(func, inst) {
                continue;
            }
            let mut tree = Tree { operators: 1.0, fed: 0.0 };
            for &arg in &func[inst].args {
                let part = match trees[arg] {
                    _ if uses[arg] > 1 || homes[arg] != Some(block) => {
                        Tree { operators: 1.0, fed: 0.0 }
                    }
                    Tree { operators: 0.0, .. } => Tree { operators: 0.0, fed: 1.0 },
                    part => part,
                };
                tree =
                    Tree { operators: tree.operators + part.operators, fed: tree.fed + part.fed };
            }
            trees[func[inst].result()] = tree;
        }
    }
    trees
}

struct Planner<'a> {
    func: &'a Function,
    cfg: &'a Cfg,
    loops: &'a Loops,
    frequencies: &'a Frequencies,
    dominators: &'a Dominators,
    trees: SecondaryMap<Value, Tree>,
    /// A block that takes the value as a parameter, and so probably its local.
    receivers: SecondaryMap<Value, Option<Block>>,
    homes: SecondaryMap<Value, Option<Block>>,
    users: SecondaryMap<Value, Users>,
    /// The instructions that each block gets, the last first.
    arrivals: SecondaryMap<Block, Vec<Inst>>,
    /// The blocks from this number on stand for edges.
    first_edge: usize,
}

impl Planner<'_> {
    fn note(&mut self, value: Value, block: Block) {
        if self.trees[value].operators == 0.0 {
            return;
        }
        let Users { blocks, common } = &mut self.users[value];
        *common = Some(common.map_or(block, |common| self.dominators.common(common, block)));
        match blocks.iter().position(|user| user.0 == block) {
            Some(at) => blocks[at].1 += 1,
            None if blocks.len() <= MOST_PLACES => blocks.push((block, 1)),
            None => {}
        }
    }

    /// The blocks that should compute `inst`, if that is not `home` alone.
    fn choose(&self, home: Block, inst: Inst, purse: &mut Purse) -> Option<Places> {
        let value = can_move(self.func, inst).then(|| self.func[inst].result())?;
        let (Users { blocks, common }, tree) = (&self.users[value], self.trees[value]);
        let (common, own_uses) =
            ((*common)?, blocks.iter().find(|user| user.0 == home).map(|user| user.1));
        if own_uses.is_some_and(|uses| uses > 1 || tree.fed > 0.0) {
            return None;
        }
        let runs = |block| self.frequencies.of(block);
        let reads: f64 = blocks.iter().map(|&(block, uses)| runs(block) * f64::from(uses)).sum();
        // A use at home takes the value from a `local.tee`, and so is no read.
        let staying = runs(home) * (tree.operators + f64::from(own_uses.is_none())) + reads;
        // What it costs in `place`, whose own uses then take it from the stack.
        let cost_in = |place: Block, is_alone: bool| {
            let uses = blocks.iter().find(|user| user.0 == place).map_or(0, |user| user.1);
            let local = match uses {
                0 => 1.0,
                1 if is_alone => -1.0,
                _ => 0.0,
            };
            let jump = f64::from(self.is_bare_edge(place));
            let copies =
                2.0 * runs(home) * f64::from(place != home && self.outlives_local(inst, place));
            runs(place) * (tree.operators + tree.fed + local + jump) + copies
        };
        let fixed = reads + runs(home) * tree.fed;
        let is_outside =
            |place| self.loops.of(place).is_none_or(|it| self.loops.contains(it, home));
        let edge_bytes = |place| EDGE_BYTES * f64::from(self.is_bare_edge(place));
        // Each with its cost and its bytes.
        let mut options: SmallVec<(f64, f64, Places), 2> = Default::default();
        if common != home && is_outside(common) {
            let cost = fixed + cost_in(common, blocks.len() == 1);
            options.push((cost, edge_bytes(common) + 4.0 * tree.fed, [common].into()));
        }
        // Two copies of an operator on floats could give different NaNs.
        let is_integer = Width::of(self.func.ty(value)).is_some();
        if is_integer
            && (2..=MOST_PLACES).contains(&blocks.len())
            && blocks.iter().all(|it| is_outside(it.0))
        {
            let places = SmallVec::from_iter(blocks.iter().map(|user| user.0));
            let cost = fixed + places.iter().map(|&place| cost_in(place, true)).sum::<f64>();
            let copies = (places.len() - 1) as f64 * (tree.operators + tree.fed - 1.0) - 2.0;
            let edges: f64 = places.iter().map(|&place| edge_bytes(place)).sum();
            options.push((cost, BYTES_PER_OPERATOR * copies + edges + 4.0 * tree.fed, places));
        }
        options.sort_by(|a, b| a.0.total_cmp(&b.0));
        let per_run = weight(self.func, runs(home)) * purse.unit() / runs(home);
        let pays = |&(cost, bytes, _): &(f64, f64, _)| {
            cost < staying * (1.0 - MARGIN)
                && purse.affords((staying - cost) * per_run, bytes as i64)
        };
        options.into_iter().find(pays).map(|(.., places)| places)
    }

    /// Whether `block` is an edge that has no code so far.
    fn is_bare_edge(&self, block: Block) -> bool {
        cranelift_entity::EntityRef::index(block) >= self.first_edge
            && self.arrivals[block].is_empty()
    }

    /// Whether by `place` the local of an operand has probably been given to its next value.
    fn outlives_local(&self, inst: Inst, place: Block) -> bool {
        let func = self.func;
        let reaches = |block| self.dominators.dominates(block, place);
        func[inst].args.iter().any(|&arg| {
            let next = match func.def(arg) {
                Def::Param(block) => self.cfg.entries_and_back_edges(block).1.first(),
                _ => None,
            };
            let next = next.map(|&edge| func[edge].args[func.param_slot(arg)]);
            let is_computed =
                |&next: &Value| next != func[inst].result() && func.producer(next).is_some();
            let replaced = next.filter(is_computed).and_then(|next| self.homes[next]);
            replaced.is_some_and(|block| block != place && reaches(block))
                || self.receivers[arg].is_some_and(reaches)
        })
    }
}

/// Puts copies of the `arrivals` at the front of their blocks, and lets each use have the nearest.
fn receive(
    func: &mut Function,
    dominators: &Dominators,
    arrivals: &SecondaryMap<Block, Vec<Inst>>,
) {
    let mut copies: FxHashMap<Value, Vec<(Block, Value)>> = FxHashMap::default();
    for &block in dominators.preorder() {
        let nearest = |copies: &FxHashMap<Value, Vec<(Block, Value)>>, value: Value| {
            let mut made = copies.get(&value).into_iter().flatten().rev();
            made.find(|copy| dominators.dominates(copy.0, block)).map_or(value, |copy| copy.1)
        };
        let mut front = Vec::new();
        for &inst in arrivals[block].iter().rev() {
            let args: Values = func[inst].args.iter().map(|&arg| nearest(&copies, arg)).collect();
            let copy = copy_inst(func, inst, &args);
            copies.entry(func[inst].result()).or_default().push((block, func[copy].result()));
            front.push(copy);
        }
        if !copies.is_empty() {
            func.map_uses(block, |_, value| nearest(&copies, value));
        }
        func[block].insts.splice(0..0, front);
    }
}

/// Computes last what only the edges of `block` need, so that the old value of a variable is dead by
/// then.
fn pass_last(func: &mut Function, block: Block) {
    let terminator = &func[block].terminator;
    if terminator.flow == Flow::Catch || terminator.edges.iter().all(|edge| edge.args.is_empty()) {
        return;
    }
    let mut only_passed: FxHashMap<Value, bool> = FxHashMap::default();
    only_passed.extend(terminator.edges.iter().flat_map(|edge| &edge.args).map(|&arg| (arg, true)));
    let operands = func[block].insts.iter().flat_map(|&inst| &func[inst].args);
    only_passed.extend(operands.chain(&terminator.args).map(|&arg| (arg, false)));
    // An operand that comes from the stack would need a local.
    let is_at_hand = |&arg: &Value| func.producer(arg).is_none();
    let mut insts = func[block].insts.clone();
    insts.sort_by_key(|&inst| {
        can_move(func, inst)
            && only_passed.get(&func[inst].result()) == Some(&true)
            && func[inst].args.iter().all(is_at_hand)
    });
    func[block].insts = insts;
}
