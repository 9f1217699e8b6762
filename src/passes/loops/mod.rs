//! Passes that give loops their shape, and move work out of them.

pub mod assume;
pub mod body;
pub mod canonical;
pub mod fork;
pub mod hoist;
pub mod peel;
pub mod reciprocal;
pub mod repeat;
pub mod rotate;
pub mod sink;
pub mod unswitch;

use crate::ir::{Block, Function};

/// Of the `blocks` of a leaf loop, in reverse postorder, those on every path from the first to the
/// last: the ones that no edge among them jumps over.
pub fn spine(func: &Function, blocks: &[Block]) -> Vec<Block> {
    let mut reached = 0;
    let mut spine = Vec::new();
    for (position, &block) in blocks.iter().enumerate() {
        if reached <= position {
            spine.push(block);
        }
        let targets = func[block].terminator.successors();
        let positions = targets.filter_map(|to| blocks.iter().position(|&other| other == to));
        reached = positions.fold(reached, usize::max);
    }
    spine
}
