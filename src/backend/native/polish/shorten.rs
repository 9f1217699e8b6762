//! Gives instructions shorter encodings, and drops tests that repeat what arithmetic has found.

use super::listing::{Block, Exit, Item, Listing};
use iced_x86::{Code, ConditionCode, Encoder, Instruction, Mnemonic, OpKind, Register};

/// How many blocks are searched for a use of the flags before one is assumed.
const LOOK_AHEAD: u32 = 4;

pub fn run(listing: &mut Listing) {
    let mut encoder = Encoder::new(64);
    for item in listing.blocks.iter_mut().flat_map(|block| &mut block.items) {
        if let (None, Some(inst)) = (item.link, shorter(item.inst))
            && encoder.encode(&inst, 0).is_ok()
        {
            let mut bytes = encoder.take_buffer();
            item.bytes = bytes[..].into();
            bytes.clear();
            encoder.set_buffer(bytes);
        }
    }
    for block in 0..listing.blocks.len() {
        drop_test(&mut listing.blocks, block);
    }
}

/// An instruction with the same effect on registers, memory and flags.
fn shorter(mut inst: Instruction) -> Option<Instruction> {
    use Code::*;
    let narrow = |register: Register| register.full_register32();
    let code = match inst.code() {
        // Writing the low half of a register clears the rest.
        Movzx_r64_rm8 | Movzx_r64_rm16 => {
            inst.set_op0_register(narrow(inst.op0_register()));
            inst.set_code(if inst.code() == Movzx_r64_rm8 {
                Movzx_r32_rm8
            } else {
                Movzx_r32_rm16
            });
            return Some(inst);
        }
        Add_rm32_imm32 | Add_EAX_imm32 => Add_rm32_imm8,
        Sub_rm32_imm32 | Sub_EAX_imm32 => Sub_rm32_imm8,
        And_rm32_imm32 | And_EAX_imm32 => And_rm32_imm8,
        Or_rm32_imm32 | Or_EAX_imm32 => Or_rm32_imm8,
        Xor_rm32_imm32 | Xor_EAX_imm32 => Xor_rm32_imm8,
        Cmp_rm32_imm32 | Cmp_EAX_imm32 => Cmp_rm32_imm8,
        Add_rm64_imm32 | Add_RAX_imm32 => Add_rm64_imm8,
        Sub_rm64_imm32 | Sub_RAX_imm32 => Sub_rm64_imm8,
        And_rm64_imm32 | And_RAX_imm32 => And_rm64_imm8,
        Or_rm64_imm32 | Or_RAX_imm32 => Or_rm64_imm8,
        Xor_rm64_imm32 | Xor_RAX_imm32 => Xor_rm64_imm8,
        Cmp_rm64_imm32 | Cmp_RAX_imm32 => Cmp_rm64_imm8,
        _ => return None,
    };
    let small = i8::try_from(inst.immediate(1) as i32).ok()?;
    let is_wide = inst.op1_kind() == OpKind::Immediate32to64;
    inst.set_code(code);
    inst.set_op1_kind(if is_wide { OpKind::Immediate8to64 } else { OpKind::Immediate8to32 });
    inst.set_immediate8(small.cast_unsigned());
    Some(inst)
}

/// After arithmetic on a register, the zero and sign flags are already those of a test of it.
fn drop_test(blocks: &mut [Block], block: usize) {
    use {ConditionCode as Cc, Mnemonic::*};
    let Block { items, exit: Exit::Branch(condition, then, otherwise), .. } = &blocks[block] else {
        return;
    };
    let [.., Item { inst: arithmetic, .. }, Item { inst: test, .. }] = &items[..] else { return };
    let condition = match condition {
        Cc::e | Cc::ne | Cc::s | Cc::ns => *condition,
        // A test clears the overflow flag.
        Cc::l => Cc::s,
        Cc::ge => Cc::ns,
        _ => return,
    };
    let register = |inst: &Instruction, slot| {
        (inst.op_kind(slot) == OpKind::Register).then(|| inst.op_register(slot))
    };
    if test.mnemonic() == Test
        && matches!(arithmetic.mnemonic(), Add | Sub | And | Or | Xor)
        && register(arithmetic, 0).is_some()
        && [0, 1].map(|slot| register(test, slot)) == [register(arithmetic, 0); 2]
        && [then, otherwise].iter().all(|&&to| !may_read_flags(blocks, to))
    {
        blocks[block].exit = Exit::Branch(condition, *then, *otherwise);
        blocks[block].items.pop();
    }
}

/// Whether the flags that arrive at a block can matter.
fn may_read_flags(blocks: &[Block], mut block: usize) -> bool {
    for _ in 0..LOOK_AHEAD {
        for Item { inst, .. } in &blocks[block].items {
            use Mnemonic::*;
            if inst.rflags_read() != 0 {
                return true;
            }
            if matches!(inst.mnemonic(), Add | Sub | And | Or | Xor | Cmp | Test | Call) {
                return false;
            }
        }
        match blocks[block].exit {
            Exit::Jump(to) => block = to,
            exit => return exit != Exit::Leave,
        }
    }
    true
}
