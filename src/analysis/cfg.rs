//! Predecessors, and reverse postorder.

use crate::ir::{Block, Edge, Function};
use cranelift_entity::EntityRef;
use std::ops::{Index, IndexMut};

/// An edge, by its source and its place in that block's terminator.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct EdgeId {
    pub from: Block,
    pub slot: u32,
}

impl Index<EdgeId> for Function {
    type Output = Edge;

    fn index(&self, id: EdgeId) -> &Edge {
        &self[id.from].terminator.edges[id.slot as usize]
    }
}

impl IndexMut<EdgeId> for Function {
    fn index_mut(&mut self, id: EdgeId) -> &mut Edge {
        &mut self[id.from].terminator.edges[id.slot as usize]
    }
}

const UNREACHED: u32 = u32::MAX;

/// Covers the blocks that the entry reaches.
pub struct Cfg {
    order: Vec<Block>,
    rank: Vec<u32>,
    /// The edges into block `b` are `edges[starts[b]..starts[b + 1]]`.
    starts: Vec<u32>,
    edges: Vec<EdgeId>,
}

impl Cfg {
    pub fn new(func: &Function) -> Cfg {
        let mut rank = vec![UNREACHED; func.block_count()];
        let mut starts = vec![0; func.block_count() + 1];
        let mut order = Vec::with_capacity(func.layout.len());
        let mut stack = vec![(func.entry(), 0)];
        rank[func.entry().index()] = 0;
        while let Some((block, next)) = stack.last_mut() {
            let Some(edge) = func[*block].terminator.edges.get(*next) else {
                order.push(*block);
                stack.pop();
                continue;
            };
            *next += 1;
            starts[edge.to.index()] += 1;
            if std::mem::replace(&mut rank[edge.to.index()], 0) == UNREACHED {
                stack.push((edge.to, 0));
            }
        }

        let mut total = 0;
        for start in &mut starts {
            total += *start;
            *start = total;
        }
        let mut edges = vec![EdgeId { from: func.entry(), slot: 0 }; total as usize];
        for &from in &order {
            for (slot, edge) in func[from].terminator.edges.iter().enumerate().rev() {
                starts[edge.to.index()] -= 1;
                edges[starts[edge.to.index()] as usize] = EdgeId { from, slot: slot as u32 };
            }
        }
        order.reverse();
        for (position, block) in order.iter().enumerate() {
            rank[block.index()] = position as u32;
        }
        Cfg { order, rank, starts, edges }
    }

    /// Reverse postorder: only back edges lead to an earlier block, or to the same one.
    pub fn order(&self) -> &[Block] {
        &self.order
    }

    /// A block's position in [`order`](Self::order).
    pub fn rank(&self, block: Block) -> usize {
        self.rank[block.index()] as usize
    }

    pub fn reaches(&self, block: Block) -> bool {
        self.rank[block.index()] != UNREACHED
    }

    /// The edges into `block`, ordered by the rank of their sources, so back edges come last.
    pub fn incoming(&self, block: Block) -> &[EdgeId] {
        &self.edges[self.starts[block.index()] as usize..self.starts[block.index() + 1] as usize]
    }

    pub fn is_back_edge(&self, from: Block, to: Block) -> bool {
        self.rank(to) <= self.rank(from)
    }

    /// The edges into `block`: those from outside its loop, and the back edges.
    #[inline]
    pub fn entries_and_back_edges(&self, block: Block) -> (&[EdgeId], &[EdgeId]) {
        let incoming = self.incoming(block);
        incoming.split_at(incoming.partition_point(|edge| !self.is_back_edge(edge.from, block)))
    }
}
