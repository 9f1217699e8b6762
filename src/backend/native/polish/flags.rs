//! Drops a comparison whose flags are there already.
//!
//! Cranelift compares once for a bounds check's branch, and again for its conditional move. What is
//! known passes only to blocks with one way in, so it holds however branches are predicted.

use super::listing::{Exit, Listing};
use iced_x86::{Instruction, Mnemonic, OpKind};

pub fn run(listing: &mut Listing) {
    let ways_in = listing.ways_in();
    for source in 0..listing.blocks.len() {
        let block = &listing.blocks[source];
        let (Exit::Branch(_, _, next), Some(last)) = (block.exit, block.items.last()) else {
            continue;
        };
        let made = last.inst;
        if made.mnemonic() != Mnemonic::Cmp
            || made.op_kinds().any(|kind| kind == OpKind::Memory)
            || ways_in[next] != 1
        {
            continue;
        }
        let items = &mut listing.blocks[next].items;
        let first = items.iter().position(|item| !leaves_alone(&item.inst, &made));
        if let Some(at) = first.filter(|&at| items[at].inst == made) {
            items.remove(at);
        }
    }
}

/// Whether `inst` is a move that changes neither operand of `comparison`.
fn leaves_alone(inst: &Instruction, comparison: &Instruction) -> bool {
    let operands = [comparison.op0_register(), comparison.op1_register()];
    inst.mnemonic() == Mnemonic::Mov
        && (inst.op0_kind() == OpKind::Memory
            || operands.iter().all(|it| it.full_register() != inst.op0_register().full_register()))
}
