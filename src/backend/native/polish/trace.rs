//! Orders the blocks by measured frequency, so that the likely way on falls through.
//!
//! Cranelift emits blocks in reverse postorder, and adds blocks of moves that the IR never saw. So
//! this is done here, after Pettis and Hansen: the heaviest edges join blocks into chains. The
//! lowering has left a tag at the start of each block of the IR, by which its weights are found.

use super::listing::{Exit, Listing};
use crate::analysis::{Cfg, EdgeId, Frequencies, Loops};
use crate::ir::{self, Flow, Function, Heat};
use cranelift_codegen::CompiledCode;
use cranelift_codegen::ir::DebugTag;
use cranelift_entity::EntityRef;
use smallvec::SmallVec;
use std::cmp::Reverse;
use std::ops::RangeInclusive;

/// How many jumps are followed to see where an edge leads.
const MOST_HOPS: usize = 4;
/// The chance of a branch that stands for none in the IR, such as the test before a trap.
const UNKNOWN_CHANCE: f64 = 1e-4;
/// The most blocks that Cranelift makes of one instruction, such as the minimum of two floats.
const LONGEST_SEQUENCE: usize = 8;
/// Falling through saves a whole instruction where it takes the place of a jump.
const JUMP_BONUS: f64 = 1.25;
/// Settles ties for the order that there is.
const STAY_BONUS: f64 = 1.01;

type Tags = SmallVec<ir::Block, 2>;

/// The tags in each block.
fn tags(listing: &Listing, code: &CompiledCode) -> Vec<Tags> {
    let mut tags = vec![Tags::new(); listing.blocks.len()];
    for list in code.buffer.debug_tags() {
        if let &[DebugTag::User(number)] = list.tags {
            let block = listing.starts.partition_point(|&start| start <= list.offset as usize);
            tags[block - 1].push(ir::Block::new(number as usize));
        }
    }
    tags
}

pub fn run(listing: &mut Listing, func: &Function, code: &CompiledCode) {
    let Some(measured) = func.measured else { return };
    let (cfg, tags) = (Cfg::new(func), &tags(listing, code));
    let frequencies = Frequencies::new(func, &cfg, &Loops::new(func, &cfg));
    let Weights { runs, chances, sequences } = Weigher { listing, func, tags, frequencies }.weigh();
    for (block, &runs) in listing.blocks.iter_mut().zip(&runs) {
        (block.heat, block.runs) = (measured.heat(measured.calls * runs), Some(runs));
    }

    let pairs = sequences.into_iter().flat_map(|positions| listing.order[positions].windows(2));
    let mut edges = Vec::from_iter(pairs.map(|pair| (f64::INFINITY, pair[0], pair[1])));
    for &from in &listing.order {
        let mut add = |to: usize, share: f64| {
            let weight = runs[from] * share * if to == from + 1 { STAY_BONUS } else { 1.0 };
            if to != 0 && (weight > 0.0 || (runs[from] + runs[to] == 0.0 && to == from + 1)) {
                edges.push((weight, from, to));
            }
        };
        match listing.blocks[from].exit {
            Exit::Jump(to) => add(to, JUMP_BONUS),
            Exit::Branch(_, then, otherwise) => {
                add(then, chances[from]);
                add(otherwise, 1.0 - chances[from]);
            }
            Exit::Table | Exit::Leave => {}
        }
    }
    edges.sort_by(|a, b| b.0.total_cmp(&a.0));
    listing.order = chain(listing, &edges);
    for (block, chance) in listing.blocks.iter_mut().zip(chances) {
        block.chance = Some(chance);
    }
}

/// The entry's chain goes first, and then the others by heat.
fn chain(listing: &Listing, edges: &[(f64, usize, usize)]) -> Vec<usize> {
    let count = listing.blocks.len();
    let (mut next, mut is_head) = (vec![None; count], vec![true; count]);
    // For the first and the last block of a chain, the other one.
    let mut other_end: Vec<usize> = (0..count).collect();
    for &(_, from, to) in edges {
        if next[from].is_none() && is_head[to] && other_end[from] != to {
            (next[from], is_head[to]) = (Some(to), false);
            let (head, tail) = (other_end[from], other_end[to]);
            (other_end[head], other_end[tail]) = (tail, head);
        }
    }
    let members = |head| std::iter::successors(Some(head), |&block| next[block]);
    let mut heads: Vec<usize> = listing.order.iter().copied().filter(|&b| is_head[b]).collect();
    heads[1..].sort_by_cached_key(|&head| {
        Reverse(members(head).map(|block| listing.blocks[block].heat).max().unwrap_or(Heat::Rare))
    });
    heads.into_iter().flat_map(members).collect()
}

struct Weights {
    /// For each block, its runs in a call and the chance that its branch is taken.
    runs: Vec<f64>,
    chances: Vec<f64>,
    /// Positions in the order that stand for one instruction. Nothing is known of their branches, so
    /// they stay as they are.
    sequences: Vec<RangeInclusive<usize>>,
}

struct Weigher<'a> {
    listing: &'a Listing,
    func: &'a Function,
    tags: &'a [Tags],
    frequencies: Frequencies,
}

impl Weigher<'_> {
    fn weigh(&self) -> Weights {
        let Listing { blocks, order, tables, .. } = self.listing;
        let (mut runs, mut chances) = (vec![0.0; blocks.len()], vec![0.0; blocks.len()]);
        // A block with no tag goes on with the work of the block before it, or is on an edge.
        let (mut owners, mut sequences) = (vec![None; blocks.len()], Vec::new());
        runs[0] = 1.0;
        for &case in tables.iter().flatten() {
            runs[case] = self.tags_at(case).last().map_or(0.0, |&it| self.frequencies.of(it));
        }
        for (position, &block) in order.iter().enumerate() {
            if let Some(&owner) = self.tags[block].last() {
                (owners[block], runs[block]) = (Some(owner), self.frequencies.of(owner));
            }
            let (owner, own_runs) = (owners[block], runs[block]);
            let mut pass = |to: usize, share: f64| {
                if self.tags[to].is_empty() {
                    runs[to] += own_runs * share;
                    owners[to] = owner;
                }
            };
            match blocks[block].exit {
                Exit::Jump(to) => pass(to, 1.0),
                Exit::Branch(_, then, otherwise) => {
                    let chance = owner.and_then(|owner| self.chance(owner, [then, otherwise]));
                    chances[block] = chance.unwrap_or_else(|| {
                        let end = self.end_of_sequence(position, then);
                        sequences.extend(end.map(|end| position..=end));
                        if end.is_some() { 0.5 } else { UNKNOWN_CHANCE }
                    });
                    pass(then, chances[block]);
                    pass(otherwise, 1.0 - chances[block]);
                }
                Exit::Table | Exit::Leave => {}
            }
        }
        Weights { runs, chances, sequences }
    }

    /// The position of `target`, if the branch at `position` only skips part of an instruction.
    fn end_of_sequence(&self, position: usize, target: usize) -> Option<usize> {
        let Listing { blocks, order, .. } = self.listing;
        let later = (position + 1..order.len()).take(LONGEST_SEQUENCE);
        let is_inside =
            |block: usize| self.tags[block].is_empty() && blocks[block].exit != Exit::Leave;
        let end = { later }.find(|&at| order[at] == target || !is_inside(order[at]));
        end.filter(|&at| order[at] == target)
    }

    /// The first tags that jumps lead to from `block`.
    fn tags_at(&self, block: usize) -> &[ir::Block] {
        let onward = |&block: &usize| match self.listing.blocks[block].exit {
            Exit::Jump(to) => Some(to),
            _ => None,
        };
        let blocks = std::iter::successors(Some(block), onward).take(MOST_HOPS);
        blocks.map(|block| &self.tags[block][..]).find(|tags| !tags.is_empty()).unwrap_or(&[])
    }

    /// The chance of the first of `targets`, if they are those of the branch that ends `owner`.
    fn chance(&self, owner: ir::Block, targets: [usize; 2]) -> Option<f64> {
        let terminator = Some(&self.func[owner].terminator).filter(|it| it.flow == Flow::Branch)?;
        // A block that came to no code has been jumped over.
        let onward = |&block: &ir::Block| {
            let terminator = &self.func[block].terminator;
            terminator.successors().next().filter(|_| terminator.flow == Flow::Jump)
        };
        let distance = |slot: usize, target: usize| {
            let (first, tags) = (terminator.edges[slot].to, self.tags_at(target));
            let mut blocks = std::iter::successors(Some(first), onward).take(MOST_HOPS);
            blocks.position(|block| tags.contains(&block)).unwrap_or(MOST_HOPS)
        };
        let [straight, crossed] =
            [0, 1].map(|n| distance(n, targets[0]) + distance(1 - n, targets[1]));
        let edge = EdgeId { from: owner, slot: (crossed < straight).into() };
        (straight != crossed).then(|| self.frequencies.chance(edge))
    }
}
