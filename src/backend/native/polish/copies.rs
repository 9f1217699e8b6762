//! Drops moves, spills and reloads that put a value where it already is.
//!
//! The register allocator leaves these on the edges between pieces of a live range. What is known
//! passes only to blocks with one way in, so it holds however branches are predicted.

use super::listing::{Item, Listing};
use iced_x86::{
    Code, FlowControl, Instruction, InstructionInfoFactory, OpAccess, OpKind, Register,
};
use smallvec::SmallVec;

/// The most stack slots whose contents are remembered.
const MOST_SLOTS: usize = 12;

/// A register or a slot of eight bytes.
#[derive(Clone, Copy, PartialEq)]
enum Place {
    Register(Register),
    Slot(u64),
}

/// Places with the same number hold the same value.
#[derive(Clone, Default)]
struct Contents {
    registers: [Option<u32>; 16],
    slots: SmallVec<(u64, u32), MOST_SLOTS>,
}

impl Contents {
    fn get(&self, place: Place) -> Option<u32> {
        match place {
            Place::Register(register) => self.registers[register.number()],
            Place::Slot(offset) => {
                self.slots.iter().find(|slot| slot.0 == offset).map(|slot| slot.1)
            }
        }
    }

    fn set(&mut self, place: Place, number: u32) {
        match place {
            Place::Register(register) => self.registers[register.number()] = Some(number),
            Place::Slot(offset) => {
                self.slots.retain(|slot| slot.0.abs_diff(offset) >= 8);
                self.slots.truncate(MOST_SLOTS - 1);
                self.slots.insert(0, (offset, number));
            }
        }
    }
}

/// The target and the source of a plain copy of eight bytes.
fn as_copy(inst: &Instruction) -> Option<[Place; 2]> {
    let place = |operand: u32| match inst.op_kind(operand) {
        OpKind::Register if inst.op_register(operand) != Register::RSP => {
            Some(Place::Register(inst.op_register(operand)))
        }
        OpKind::Memory
            if (inst.memory_base(), inst.memory_index()) == (Register::RSP, Register::None) =>
        {
            Some(Place::Slot(inst.memory_displacement64()))
        }
        _ => None,
    };
    matches!(inst.code(), Code::Mov_r64_rm64 | Code::Mov_rm64_r64)
        .then(|| Some([place(0)?, place(1)?]))?
}

pub fn run(listing: &mut Listing) {
    let ways_in = listing.ways_in();
    let mut arriving = vec![None; listing.blocks.len()];
    let (mut factory, mut numbers) = (InstructionInfoFactory::new(), 0..);
    for (position, block) in listing.blocks.iter_mut().enumerate() {
        let mut contents: Contents =
            arriving[position].take().map_or_else(Contents::default, |known: Box<_>| *known);
        block.items.retain(|Item { inst, .. }| {
            if let Some([to, from]) = as_copy(inst) {
                let number = contents.get(from).or_else(|| numbers.next()).unwrap_or_default();
                let is_needed = contents.get(to) != Some(number);
                [from, to].into_iter().for_each(|place| contents.set(place, number));
                return is_needed;
            }
            if contents.slots.is_empty() && contents.registers == [None; 16] {
                return true;
            }
            let writes = |access| {
                !matches!(access, OpAccess::Read | OpAccess::CondRead | OpAccess::NoMemAccess)
            };
            let info = factory.info(inst);
            let written = info.used_registers().iter().filter(|used| writes(used.access()));
            for register in
                written.map(|used| used.register().full_register()).filter(|r| r.is_gpr64())
            {
                contents.registers[register.number()] = None;
                if register == Register::RSP {
                    contents.slots.clear();
                }
            }
            // The lowering reads a slot whose address it has taken only after a call.
            let is_frame = |base| base == Register::RSP || base == Register::RBP;
            if info.used_memory().iter().any(|used| writes(used.access()) && is_frame(used.base()))
            {
                contents.slots.clear();
            }
            if inst.flow_control() != FlowControl::Next {
                contents = Contents::default();
            }
            true
        });
        for &mut to in block.exit.targets().filter(|to| **to > position && ways_in[**to] == 1) {
            arriving[to] = Some(Box::new(contents.clone()));
        }
    }
}
