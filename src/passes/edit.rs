//! Changes to the graph that several passes make: new blocks, copies of blocks, and the repair of
//! SSA form after a definition has been copied.

use super::Outcome;
use crate::analysis::{Cfg, EdgeId};
use crate::ir::{Block, Edge, Function, Inst, Terminator, Type, Value, Values};
use crate::ssa::{Variable, Variables};
use cranelift_entity::SecondaryMap;
use rustc_hash::{FxHashMap, FxHashSet};

/// Collects new blocks and new definitions from any number of changes, so that the layout and SSA
/// form are mended in one sweep and a function with many loops takes linear time.
#[derive(Default)]
pub struct Editor {
    before: FxHashMap<Block, Vec<Block>>,
    after: FxHashMap<Block, Vec<Block>>,
    moved: FxHashSet<Block>,
    pub variables: Variables,
    /// Each value that has several definitions now, with the block of the original one.
    redefined: SecondaryMap<Value, Option<(Variable, Block)>>,
    /// Definitions that hold throughout a block.
    at_start: FxHashMap<(Block, Value), Value>,
}

impl Editor {
    /// Lays out `block` directly before `anchor`, which was there before this edit.
    pub fn place_before(&mut self, anchor: Block, block: Block) {
        self.before.entry(anchor).or_default().push(block);
    }

    /// Lays out `block` after `anchor`, and after those placed there already.
    pub fn place_after(&mut self, anchor: Block, block: Block) {
        self.after.entry(anchor).or_default().push(block);
    }

    /// As [`place_after`](Self::place_after), for a block that is in the layout already.
    pub fn move_after(&mut self, anchor: Block, block: Block) {
        self.moved.insert(block);
        self.place_after(anchor, block);
    }

    /// Says that at the end of `block`, `copy` stands for `original`, which `home` defines. Every
    /// use of `original` outside `home` will get the last such definition on the path to it.
    pub fn redefine(
        &mut self,
        func: &Function,
        (home, original): (Block, Value),
        (block, copy): (Block, Value),
    ) {
        let (variable, _) = *self.redefined[original].get_or_insert_with(|| {
            let variable = self.variables.declare(func.ty(original), None);
            self.variables.write(variable, home, original);
            (variable, home)
        });
        self.variables.write(variable, block, copy);
    }

    /// As [`redefine`](Self::redefine), for a parameter, which uses in its own block get too.
    pub fn redefine_at_start(
        &mut self,
        func: &Function,
        original: (Block, Value),
        (block, param): (Block, Value),
    ) {
        self.redefine(func, original, (block, param));
        self.at_start.insert((block, original.1), param);
    }

    /// Mends the layout, drops unreachable blocks, mends SSA form and resolves aliases.
    pub fn finish(mut self, func: &mut Function) -> Outcome {
        let cfg = Cfg::new(func);
        for block in std::mem::take(&mut func.layout) {
            let [before, after] = [&self.before, &self.after].map(|new| new.get(&block));
            let stays = Some(&block).filter(|block| !self.moved.contains(block));
            let all = before.into_iter().flatten().chain(stays).chain(after.into_iter().flatten());
            func.layout.extend(all.filter(|&&block| cfg.reaches(block)));
        }
        if !self.redefined.is_empty() {
            for &block in cfg.order() {
                func.map_uses(block, |func, value| match self.redefined[value] {
                    Some((variable, home)) if home != block => {
                        let own = self.at_start.get(&(block, value)).copied();
                        own.unwrap_or_else(|| self.variables.read(func, variable, block))
                    }
                    _ => value,
                });
            }
        }
        self.variables.finish(func, &cfg)
    }
}

/// Makes a block, not yet in the layout, that takes the same parameters as `to` and passes them on.
pub fn forwarder(func: &mut Function, to: Block) -> Block {
    let block = func.new_block(func[to].offset);
    let params = func[to].params.clone();
    let args = params.iter().map(|&param| func.add_param(block, func.ty(param))).collect();
    func[block].terminator = Terminator::jump(Edge::with(to, args));
    func[block].cold = func[to].cold;
    block
}

/// Puts a new block, not yet in the layout, on an edge. Its jump takes over the edge's arguments.
pub fn split_edge(func: &mut Function, id: EdgeId) -> Block {
    let block = func.new_block(func[func[id].to].offset);
    let detour = Edge::new(block, &[]).weighing(func[id].weight);
    let edge = std::mem::replace(&mut func[id], detour);
    func[block].cold = func[edge.to].cold;
    func[block].terminator = Terminator::jump(edge);
    block
}

/// The edges that leave `block`.
pub fn edges_from(func: &Function, from: Block) -> impl Iterator<Item = EdgeId> + use<> {
    (0..func[from].terminator.edges.len() as u32).map(move |slot| EdgeId { from, slot })
}

/// Drops the blocks that the entry does not reach, and describes what is left.
pub fn drop_unreachable(func: &mut Function) -> Cfg {
    let cfg = Cfg::new(func);
    func.layout.retain(|&block| cfg.reaches(block));
    cfg
}

/// Drops the parameters of every block but the entry that `keep` refuses, with their arguments.
pub fn retain_params(func: &mut Function, cfg: &Cfg, keep: impl Fn(&Function, Value) -> bool) {
    let mut kept = Vec::new();
    for &block in &cfg.order()[1..] {
        kept.clear();
        kept.extend(func[block].params.iter().map(|&param| keep(func, param)));
        if kept.contains(&false) {
            let thin = |values: &mut Values| {
                let mut kept = kept.iter();
                values.retain(|_| kept.next() == Some(&true));
            };
            thin(&mut func[block].params);
            cfg.incoming(block).iter().for_each(|&edge| thin(&mut func[edge].args));
        }
    }
}

/// Makes an instruction like `inst`, with other operands, that is not yet in a block.
pub fn copy_inst(func: &mut Function, inst: Inst, args: &[Value]) -> Inst {
    let types: smallvec::SmallVec<Type, 2> = func[inst].results().map(|r| func.ty(r)).collect();
    func.new_inst(func[inst].op, args, &types, func[inst].offset)
}

/// A copy of some blocks. Its blocks are not yet in the layout.
pub struct Replica {
    blocks: FxHashMap<Block, Block>,
    values: FxHashMap<Value, Value>,
}

impl Replica {
    /// `region` is in reverse postorder, and control enters it only at its first block. Edges that
    /// lead there, or out of the region, keep their targets.
    pub fn new(func: &mut Function, region: &[Block]) -> Replica {
        let blocks = region.iter().map(|&b| (b, func.new_block(func[b].offset))).collect();
        let mut replica = Replica { blocks, values: FxHashMap::default() };
        for &original in region {
            let (block, mut data) = (replica.block(original), func[original].clone());
            for param in &mut data.params {
                let copy = func.add_param(block, func.ty(*param));
                replica.values.insert(std::mem::replace(param, copy), copy);
            }
            for inst in &mut data.insts {
                let args: Values = func[*inst].args.iter().map(|&arg| replica.value(arg)).collect();
                let copy = copy_inst(func, *inst, &args);
                replica.values.extend(func[*inst].results().zip(func[copy].results()));
                *inst = copy;
            }
            data.terminator.uses_mut().for_each(|value| *value = replica.value(*value));
            for edge in data.terminator.edges.iter_mut().filter(|edge| edge.to != region[0]) {
                edge.to = replica.block(edge.to);
            }
            func[block] = data;
        }
        replica
    }

    /// The copy of a block in the region; any other block is itself.
    pub fn block(&self, original: Block) -> Block {
        self.blocks.get(&original).copied().unwrap_or(original)
    }

    /// The copy of a value defined in the region; any other value is itself.
    pub fn value(&self, original: Value) -> Value {
        self.values.get(&original).copied().unwrap_or(original)
    }

    /// Lets the values that `block` defines reach their uses from its copy as well.
    pub fn redefine(&self, func: &Function, editor: &mut Editor, block: Block) {
        for value in func.values_in(block) {
            editor.redefine(func, (block, value), (self.block(block), self.value(value)));
        }
    }
}
