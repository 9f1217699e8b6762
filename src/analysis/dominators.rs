//! The dominator tree.
//!
//! In a reducible graph back edges never change it, so one walk in reverse postorder finds each
//! block's parent as the common ancestor of its forward predecessors. Skip pointers make that
//! query logarithmic, which keeps long chains of branches from taking quadratic time.

use super::Cfg;
use crate::ir::{Block, Def, Function, Value};
use cranelift_entity::EntityRef;

#[derive(Clone, Copy)]
struct Node {
    parent: Block,
    /// An ancestor at a distance that depends only on `depth`.
    skip: Block,
    depth: u32,
    /// Its subtree is `preorder[first..first + size]`.
    first: u32,
    size: u32,
}

pub struct Dominators {
    nodes: Vec<Node>,
    preorder: Vec<Block>,
}

impl Dominators {
    pub fn new(func: &Function, cfg: &Cfg) -> Dominators {
        let entry = func.entry();
        let root = Node { parent: entry, skip: entry, depth: 0, first: 0, size: 1 };
        let mut tree = Dominators {
            nodes: vec![root; func.block_count()],
            preorder: vec![entry; cfg.order().len()],
        };
        for &block in &cfg.order()[1..] {
            let sources = cfg.entries_and_back_edges(block).0.iter().map(|edge| edge.from);
            let parent = sources.reduce(|a, b| tree.common(a, b)).expect("a reachable block");
            let above = tree.node(parent);
            let (near, depth) = (tree.node(above.skip), above.depth + 1);
            let equal_spans = above.depth - near.depth == near.depth - tree.node(near.skip).depth;
            let skip = if equal_spans { near.skip } else { parent };
            tree.nodes[block.index()] = Node { parent, skip, depth, ..root };
        }
        for &block in cfg.order()[1..].iter().rev() {
            let Node { parent, size, .. } = tree.node(block);
            tree.nodes[parent.index()].size += size;
        }
        let mut placed = vec![1; func.block_count()];
        for &block in &cfg.order()[1..] {
            let Node { parent, size, .. } = tree.node(block);
            let first = tree.node(parent).first + placed[parent.index()];
            placed[parent.index()] += size;
            tree.nodes[block.index()].first = first;
            tree.preorder[first as usize] = block;
        }
        tree
    }

    fn node(&self, block: Block) -> Node {
        self.nodes[block.index()]
    }

    /// The immediate dominator; `None` for the entry.
    pub fn parent(&self, block: Block) -> Option<Block> {
        Some(self.node(block).parent).filter(|&parent| parent != block)
    }

    /// Whether every path to `b` passes `a`. A block dominates itself.
    pub fn dominates(&self, a: Block, b: Block) -> bool {
        let a = self.node(a);
        self.node(b).first.wrapping_sub(a.first) < a.size
    }

    /// The last block that dominates both.
    pub fn common(&self, mut a: Block, mut b: Block) -> Block {
        while a != b {
            let (x, y) = (self.node(a), self.node(b));
            if x.depth < y.depth {
                (a, b) = (b, a);
            } else if x.depth > y.depth {
                a = if self.node(x.skip).depth >= y.depth { x.skip } else { x.parent };
            } else {
                (a, b) = if x.skip != y.skip { (x.skip, y.skip) } else { (x.parent, y.parent) };
            }
        }
        a
    }

    /// Each block directly before its subtree, with siblings in reverse postorder. So the source
    /// of a forward edge comes before its target.
    pub fn preorder(&self) -> &[Block] {
        &self.preorder
    }

    /// Whether `value`, which `home` defines, is there on every path into `block`, another block.
    /// The result of a call is not there after an exception.
    pub fn provides(
        &self,
        func: &Function,
        cfg: &Cfg,
        (home, value): (Block, Value),
        block: Block,
    ) -> bool {
        if func.caught_call(home).is_none_or(|call| func.def(value) != Def::Result(call)) {
            return self.dominates(home, block);
        }
        let returned = func[home].terminator.edges[0].to;
        matches!(cfg.entries_and_back_edges(returned).0, [only] if only.from == home)
            && self.dominates(returned, block)
    }
}
