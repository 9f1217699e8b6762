//! The part of a loop that the fast copy holds.

use crate::analysis::{Cfg, EdgeId};
use crate::ir::{Block, Effects, Function, Inst, Op, State};
use crate::passes::loops::spine;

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
