//! The part of a loop that the fast copy holds.

use crate::analysis::{Atom, Cfg, EdgeId, Induction};
use crate::ir::{Block, Def, Effects, Function, Inst, Op, State, Value};
use crate::passes::loops::spine;
use rustc_hash::FxHashSet;

/// The most bytes that a bulk operator may touch and still count as a step of bounded work.
const SMALL_BULK: u64 = 128;

pub struct Region {
    /// The whole loop, in reverse postorder.
    pub slow: Vec<Block>,
    /// The blocks on the paths around the loop that run no host code, from header to latch. An
    /// edge to any other block of the loop is a side exit.
    pub blocks: Vec<Block>,
    /// Those of them that all such paths pass.
    pub spine: Vec<Block>,
    pub entry: EdgeId,
    pub back_edge: EdgeId,
}

impl Region {
    pub fn new(func: &Function, cfg: &Cfg, slow: &[Block]) -> Result<Region, &'static str> {
        let &[entry, back_edge] = cfg.incoming(slow[0]) else { panic!("a canonical loop") };
        let mut blocks = Vec::new();
        for &block in slow {
            let entered = |edge: &EdgeId| *edge == entry || blocks.contains(&edge.from);
            if cfg.incoming(block).iter().any(entered)
                && func[block].insts.iter().all(|&inst| fits_fast_copy(func, inst))
            {
                blocks.push(block);
            }
        }
        if blocks.last() != Some(&back_edge.from) {
            return Err("every iteration makes a call or does work of unknown size");
        }
        for position in (0..blocks.len() - 1).rev() {
            if !func[blocks[position]].terminator.successors().any(|to| blocks.contains(&to)) {
                blocks.remove(position);
            }
        }
        Ok(Region { slow: slow.to_vec(), spine: spine(func, &blocks), blocks, entry, back_edge })
    }

    /// All of a leaf loop, if it has one entry and one back edge.
    pub fn whole(func: &Function, cfg: &Cfg, blocks: &[Block]) -> Option<Region> {
        let &[entry, back_edge] = cfg.incoming(blocks[0]) else { return None };
        let (slow, spine) = (blocks.to_vec(), spine(func, blocks));
        Some(Region { blocks: slow.clone(), slow, spine, entry, back_edge })
    }

    pub fn header(&self) -> Block {
        self.blocks[0]
    }

    pub fn has_side_exits(&self) -> bool {
        self.blocks.len() < self.slow.len()
    }

    pub fn contains(&self, block: Block) -> bool {
        self.blocks.contains(&block)
    }

    pub fn insts<'a>(&'a self, func: &'a Function) -> impl Iterator<Item = Inst> + 'a {
        self.blocks.iter().flat_map(|&block| func[block].insts.iter().copied())
    }

    /// Its instructions and branches.
    pub fn size(&self, func: &Function) -> usize {
        self.insts(func).count() + self.blocks.len()
    }

    /// The counters that nothing in an iteration depends on, if the tests that are `counted` go.
    /// For an instruction with an effect, `kept` gives the first operand that it still needs, or
    /// `None` if it goes too. The iteration needs `more` as well.
    pub fn idle_counters(
        &self,
        func: &Function,
        induction: &Induction,
        kept: impl Fn(Inst) -> Option<usize>,
        is_counted: impl Fn(Block) -> bool,
        more: impl IntoIterator<Item = Value>,
    ) -> Vec<Value> {
        let (header, mut work) = (&func[self.header()], Vec::from_iter(more));
        let is_counter = |param: &Value| matches!(induction.atom(*param), Atom::Counter { .. });
        work.extend(header.params.iter().filter(|param| !is_counter(param)));
        let root = |inst| (!func.effects(inst).is_removable()).then(|| kept(inst)).flatten();
        work.extend(self.insts(func).flat_map(|i| root(i).map(|at| &func[i].args[at..])).flatten());
        let tests = self.blocks.iter().filter(|&&block| !is_counted(block));
        work.extend(tests.flat_map(|&block| &func[block].terminator.args));

        let mut needed = FxHashSet::default();
        let inside: FxHashSet<Value> =
            self.blocks.iter().flat_map(|&b| func.values_in(b)).collect();
        while let Some(value) = work.pop() {
            match func.def(value) {
                _ if !inside.contains(&value) || !needed.insert(value) => {}
                Def::Result(inst) if root(inst).is_none() => work.extend(&func[inst].args),
                Def::Param(block) => {
                    let edges = self.blocks.iter().flat_map(|&b| &func[b].terminator.edges);
                    let slot = func.param_slot(value);
                    work.extend(edges.filter(|edge| edge.to == block).map(|edge| edge.args[slot]));
                }
                _ => {}
            }
        }
        header.params.iter().copied().filter(|param| !needed.contains(param)).collect()
    }
}

fn fits_fast_copy(func: &Function, inst: Inst) -> bool {
    let data = &func[inst];
    match data.op {
        Op::FuelCheck | Op::EpochCheck => true,
        Op::MemoryCopy { .. } | Op::MemoryFill(_) | Op::MemoryInit { .. } => {
            func.as_int(data.args[2]).is_some_and(|size| size <= SMALL_BULK)
        }
        op => op.effects() != Effects::HOST && !op.effects().writes.overlaps(State::TABLES),
    }
}
