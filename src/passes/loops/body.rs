//! What the passes ask about the inside of one leaf loop.

use crate::analysis::{Loop, Loops};
use crate::ir::{Addressing, Block, Def, Function, Inst, Op, State, Value, Values};
use crate::passes::edit::copy_inst;
use rustc_hash::FxHashSet;

/// A loop with more blocks or instructions than this is left as it is.
const MOST_BLOCKS: usize = 48;
const LARGEST_BODY: usize = 600;
/// How many operators deep an invariant may be worked out inside the loop.
const MOST_DEPTH: u32 = 3;
const LARGEST_TIGHT: usize = 10;

pub struct Body<'a> {
    /// In reverse postorder.
    pub blocks: &'a [Block],
    /// Its instructions and branches.
    pub size: usize,
    pub writes: State,
    pub has_calls: bool,
    /// Whether it is likely to be worth more code: see [`is_busy`].
    pub is_busy: bool,
    defined: FxHashSet<Value>,
}

impl<'a> Body<'a> {
    /// `None` unless it is a leaf of modest size that is expected to run, and is as the program has
    /// it: versioning has neither made it nor taken its work away.
    pub fn of(func: &Function, loops: &'a Loops, this: Loop) -> Option<Body<'a>> {
        let (blocks, header) = (loops.own_blocks(this), loops.header(this));
        let is_idle = func[header].settled || func[header].cold || func.is_rare(header);
        if is_idle || !loops.is_leaf(this) || blocks.len() > MOST_BLOCKS {
            return None;
        }
        let (mut size, mut writes, mut has_calls) = (blocks.len(), State::NONE, false);
        for op in blocks.iter().flat_map(|&block| &func[block].insts).map(|&inst| func[inst].op) {
            if size > LARGEST_BODY
                || matches!(op, Op::SpectreSelect | Op::Kernel { .. })
                || op.access().is_some_and(|access| access.addressing != Addressing::Index)
            {
                return None;
            }
            (size, writes) = (size + 1, writes | op.effects().writes);
            has_calls |= matches!(op, Op::Call(_));
        }
        let defined = blocks.iter().flat_map(|&block| func.values_in(block)).collect();
        Some(Body {
            blocks,
            size,
            writes,
            has_calls,
            is_busy: is_busy(func, loops, this, size),
            defined,
        })
    }

    pub fn header(&self) -> Block {
        self.blocks[0]
    }

    pub fn defines(&self, value: Value) -> bool {
        self.defined.contains(&value)
    }

    /// Whether `value` comes from outside, or from there through a few pure instructions.
    pub fn is_invariant(&self, func: &Function, value: Value) -> bool {
        self.is_invariant_within(func, value, MOST_DEPTH)
    }

    fn is_invariant_within(&self, func: &Function, value: Value, depth: u32) -> bool {
        let follows = |inst: Inst| {
            func.effects(inst).is_pure()
                && func[inst].results().len() == 1
                && func[inst].args.iter().all(|&arg| self.is_invariant_within(func, arg, depth - 1))
        };
        !self.defines(value) || matches!(func.def(value), Def::Result(i) if depth > 0 && follows(i))
    }

    /// Works out an invariant `value` at the end of `block`, which is before the loop.
    pub fn compute_in(&self, func: &mut Function, block: Block, value: Value) -> Value {
        let (true, Def::Result(inst)) = (self.defines(value), func.def(value)) else {
            return value;
        };
        let args = func[inst].args.clone();
        let args: Values = args.iter().map(|&arg| self.compute_in(func, block, arg)).collect();
        let copy = copy_inst(func, inst, &args);
        func[block].insts.push(copy);
        func[copy].result()
    }
}

/// Whether a profile shows a loop to be hot, or else it is tight and within another.
fn is_busy(func: &Function, loops: &Loops, this: Loop, size: usize) -> bool {
    match func.measured {
        Some(_) => func.is_hot(loops.header(this)),
        None => loops.parent(this).is_some() && size <= LARGEST_TIGHT,
    }
}
