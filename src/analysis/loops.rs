//! Natural loops and their nesting.

use super::Cfg;
use crate::ir::{Block, Function};
use cranelift_entity::{EntityRef, PrimaryMap, entity_impl};

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Loop(u32);
entity_impl!(Loop, "loop");

struct LoopData {
    header: Block,
    parent: Option<Loop>,
    depth: u32,
    /// It and the loops in it have the `size` nesting numbers from `first` on.
    first: u32,
    size: u32,
    own_blocks: Vec<Block>,
    children: Vec<Loop>,
}

pub struct Loops {
    /// Inner loops come before the loops around them.
    loops: PrimaryMap<Loop, LoopData>,
    innermost: Vec<Option<Loop>>,
}

impl Loops {
    pub fn new(func: &Function, cfg: &Cfg) -> Loops {
        let mut loops: PrimaryMap<Loop, LoopData> = PrimaryMap::new();
        let mut innermost = vec![None; func.block_count()];
        // Leads to the outermost loop found so far, so that a walk steps over a whole nest.
        let mut outward: PrimaryMap<Loop, Loop> = PrimaryMap::new();
        for &header in cfg.order().iter().rev() {
            let back_edges = cfg.entries_and_back_edges(header).1;
            if back_edges.is_empty() {
                continue;
            }
            let own_blocks = Vec::new();
            let this = loops.push(LoopData {
                header,
                parent: None,
                depth: 1,
                first: 0,
                size: 1,
                own_blocks,
                children: Vec::new(),
            });
            outward.push(this);
            innermost[header.index()] = Some(this);
            let mut work = back_edges.to_vec();
            while let Some(edge) = work.pop() {
                let Some(mut inner) = innermost[edge.from.index()] else {
                    innermost[edge.from.index()] = Some(this);
                    work.extend(cfg.incoming(edge.from));
                    continue;
                };
                while outward[inner] != inner {
                    outward[inner] = outward[outward[inner]];
                    inner = outward[inner];
                }
                if inner != this {
                    outward[inner] = this;
                    loops[inner].parent = Some(this);
                    loops[this].children.push(inner);
                    loops[this].size += loops[inner].size;
                    work.extend(cfg.entries_and_back_edges(loops[inner].header).0);
                }
            }
        }

        let (mut placed, mut top_level) = (vec![1; loops.len()], 0);
        for this in loops.keys().rev() {
            let (start, depth, placed) = match loops[this].parent {
                Some(up) => (loops[up].first, loops[up].depth + 1, &mut placed[up.index()]),
                None => (0, 1, &mut top_level),
            };
            (loops[this].first, loops[this].depth) = (start + *placed, depth);
            *placed += loops[this].size;
        }
        for &block in cfg.order() {
            if let Some(this) = innermost[block.index()] {
                loops[this].own_blocks.push(block);
            }
        }
        Loops { loops, innermost }
    }

    /// Every loop, inner ones before the loops around them.
    pub fn all(&self) -> impl DoubleEndedIterator<Item = Loop> + use<> {
        self.loops.keys()
    }

    /// The innermost loop that holds `block`. A block made since this analysis is in none.
    pub fn of(&self, block: Block) -> Option<Loop> {
        self.innermost.get(block.index()).copied().flatten()
    }

    /// How many loops hold `block`.
    pub fn depth(&self, block: Block) -> u32 {
        self.of(block).map_or(0, |this| self.loops[this].depth)
    }

    pub fn header(&self, this: Loop) -> Block {
        self.loops[this].header
    }

    /// The loop that `block` is the header of.
    pub fn headed_by(&self, block: Block) -> Option<Loop> {
        self.of(block).filter(|&this| self.header(this) == block)
    }

    pub fn parent(&self, this: Loop) -> Option<Loop> {
        self.loops[this].parent
    }

    /// The loops directly in it.
    pub fn children(&self, this: Loop) -> &[Loop] {
        &self.loops[this].children
    }

    /// Whether no loop is nested in it.
    pub fn is_leaf(&self, this: Loop) -> bool {
        self.loops[this].size == 1
    }

    /// Whether `block` is in the loop, or in one nested in it.
    pub fn contains(&self, this: Loop, block: Block) -> bool {
        let outer = &self.loops[this];
        let nested = |inner: Loop| self.loops[inner].first.wrapping_sub(outer.first) < outer.size;
        self.of(block).is_some_and(nested)
    }

    /// Its blocks and those of the loops in it, with the header first.
    pub fn all_blocks(&self, this: Loop) -> Vec<Block> {
        let (mut blocks, mut pending) = (Vec::new(), vec![this]);
        while let Some(this) = pending.pop() {
            pending.extend(self.children(this));
            blocks.extend(self.own_blocks(this));
        }
        blocks
    }

    /// Its blocks that are in no nested loop, in reverse postorder, so the header is first.
    pub fn own_blocks(&self, this: Loop) -> &[Block] {
        &self.loops[this].own_blocks
    }
}
