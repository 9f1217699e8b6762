//! Takes jumps out of the graph.

use super::listing::{Block, Exit, Listing};
use crate::ir::Heat;

/// How many empty blocks a jump is sent past.
const MOST_HOPS: usize = 8;
/// The most instructions copied in place of a jump to a dispatch.
const LONGEST_DISPATCH: usize = 24;
/// The same for a jump to any other block that does not lead on.
const LONGEST_TAIL: usize = 4;
const LONGEST_HOT_TAIL: usize = 16;

pub fn skip_empty_blocks(Listing { blocks, tables, .. }: &mut Listing) {
    let onward = |&block: &usize| match blocks[block] {
        Block { ref items, exit: Exit::Jump(to), .. } if items.is_empty() => Some(to),
        _ => None,
    };
    let last = |block| std::iter::successors(Some(block), onward).take(MOST_HOPS).last();
    let ends: Vec<usize> = (0..blocks.len()).filter_map(last).collect();
    let exits = blocks.iter_mut().flat_map(|block| block.exit.targets());
    exits.chain(tables.iter_mut().flatten()).for_each(|to| *to = ends[*to]);
}

/// A handler of an interpreter ends by jumping to a dispatch, which jumps to the next handler. A
/// copy of the dispatch saves one of those jumps, and gives the other a history of its own.
pub fn copy_tails(listing: &mut Listing) {
    let mut budget: usize = listing.blocks.iter().map(|block| block.items.len()).sum::<usize>() / 2;
    let order = std::mem::take(&mut listing.order);
    for (position, &block) in order.iter().enumerate() {
        listing.order.push(block);
        let Exit::Jump(to) = listing.blocks[block].exit else { continue };
        let longest = match listing.blocks[block].heat {
            Heat::Hot => LONGEST_HOT_TAIL,
            _ => LONGEST_TAIL,
        };
        let Some((tail, length)) = tail_from(&listing.blocks, to, longest) else { continue };
        if order.get(position + 1) == Some(&to) || length > budget {
            continue;
        }
        budget -= length;
        let mut from = block;
        for original in tail {
            let copy = listing.blocks.len();
            listing.blocks.push(listing.blocks[original].clone());
            listing.order.push(copy);
            listing.blocks[from]
                .exit
                .targets()
                .filter(|to| **to == original)
                .for_each(|to| *to = copy);
            from = copy;
        }
    }
}

/// The blocks that fall through from `start` to a jump table or a way out, if they are few.
fn tail_from(blocks: &[Block], start: usize, longest: usize) -> Option<(Vec<usize>, usize)> {
    let (mut tail, mut length, mut block) = (Vec::new(), 0, start);
    while length <= LONGEST_DISPATCH {
        tail.push(block);
        length += blocks[block].items.len() + 1;
        match blocks[block].exit {
            Exit::Table if length <= LONGEST_DISPATCH => return Some((tail, length)),
            Exit::Leave if length <= longest => return Some((tail, length)),
            Exit::Jump(to) | Exit::Branch(_, _, to) if to == block + 1 => block = to,
            _ => break,
        }
    }
    None
}

pub fn drop_unreachable(Listing { blocks, order, tables, .. }: &mut Listing) {
    let mut reached = vec![false; blocks.len()];
    let mut work: Vec<usize> = tables.iter().flatten().copied().chain([order[0]]).collect();
    while let Some(block) = work.pop() {
        if !std::mem::replace(&mut reached[block], true) {
            work.extend(blocks[block].exit.targets().map(|to| *to));
        }
    }
    order.retain(|&block| reached[block]);
}
