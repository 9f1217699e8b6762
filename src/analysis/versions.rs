//! Tells whether some state can have been written between two points.
//!
//! A walk visits blocks so that the source of each forward edge comes before its target. Where one
//! point dominates another and [`Versions::of`] gives the same number at both, nothing on any path
//! between them writes that state.

use super::{Cfg, Loops};
use crate::ir::{Block, Function, State};
use cranelift_entity::{EntityRef, SecondaryMap};

type Numbers = [u32; State::KINDS];

pub struct Versions {
    /// For a loop header, what the loop writes.
    loop_writes: SecondaryMap<Block, State>,
    /// For each block visited, the numbers at its end or at the current point in it.
    numbers: Vec<Numbers>,
    block: Block,
    latest: u32,
}

impl Versions {
    pub fn new(func: &Function, cfg: &Cfg) -> Versions {
        let (loops, mut loop_writes) = (Loops::new(func, cfg), SecondaryMap::new());
        for this in loops.all() {
            let insts = loops.own_blocks(this).iter().flat_map(|&block| &func[block].insts);
            let nested = loop_writes[loops.header(this)];
            let writes = insts.fold(nested, |all, &inst| all | func[inst].op.effects().writes);
            for around in [Some(this), loops.parent(this)].into_iter().flatten() {
                loop_writes[loops.header(around)] = loop_writes[loops.header(around)] | writes;
            }
        }
        let numbers = vec![Numbers::default(); func.block_count()];
        Versions { loop_writes, numbers, block: func.entry(), latest: 0 }
    }

    pub fn enter(&mut self, cfg: &Cfg, block: Block) {
        self.block = block;
        self.latest += 1;
        let entries = cfg.entries_and_back_edges(block).0;
        let merge = |a: Numbers, b: Numbers| {
            std::array::from_fn(|kind| if a[kind] == b[kind] { a[kind] } else { self.latest })
        };
        let arriving = entries.iter().map(|edge| self.numbers[edge.from.index()]).reduce(merge);
        self.numbers[block.index()] = arriving.unwrap_or_default();
        self.write(self.loop_writes[block]);
    }

    pub fn write(&mut self, state: State) {
        if state != State::NONE {
            self.latest += 1;
            state.kinds().for_each(|kind| self.numbers[self.block.index()][kind] = self.latest);
        }
    }

    /// A write takes a number above all earlier ones, so the highest speaks for a set of kinds.
    pub fn of(&self, state: State) -> u32 {
        state.kinds().map(|kind| self.numbers[self.block.index()][kind]).max().unwrap_or(0)
    }
}
