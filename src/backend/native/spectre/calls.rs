//! Puts the addresses of each kernel in terms of what its caller has stored in the frame.

use super::kernel::{self, Access, END, Stride, Word};
use super::terms::{Node, Term, Terms};
use crate::backend::native::kernel::{Assembled, is_key};
use anyhow::{Context, Result};
use cranelift_codegen::ir::{self as clif, InstructionData, StackSlot, types::I64};
use rustc_hash::FxHashMap;

/// For each access that a kernel makes to a memory: the call, and the address without its offset.
pub fn accesses(
    func: &clif::Function,
    terms: &mut Terms,
    kernels: &[Assembled],
) -> Result<Vec<(clif::Inst, Term, Access)>> {
    let mut found = Vec::new();
    for call in func.layout.blocks().flat_map(|block| func.layout.block_insts(block)) {
        let InstructionData::Call { func_ref, .. } = func.dfg.insts[call] else { continue };
        let Some(key) = super::key(func, func_ref).filter(|&key| is_key(key)) else { continue };
        let code =
            kernels.iter().find(|kernel| kernel.key == key).context("a kernel is missing")?;
        let accesses = of_call(func, terms, call, &code.code)
            .map_err(|error| anyhow::anyhow!("in the kernel for {}, {error}", func.srcloc(call)))?;
        found.extend(accesses.into_iter().map(|(address, access)| (call, address, access)));
    }
    Ok(found)
}

fn of_call(
    func: &clif::Function,
    terms: &mut Terms,
    call: clif::Inst,
    code: &[u8],
) -> Result<Vec<(Term, Access)>> {
    let frame = func.dfg.inst_args(call)[0];
    let slot = slot_at(func, frame).context("the argument is no frame")?;
    let words = stored_before(func, call, slot);
    let address = |access: Access| {
        let word =
            |word| words.get(&word).map(|&value| terms.of(value)).context("a word is not set");
        let (pointer, end) = (word(access.pointer)?, word(END)?);
        let stride = match access.stride {
            Stride::Constant(0) => return Ok((pointer, access)),
            Stride::Constant(stride) => (Node::Constant(stride.unsigned_abs()), stride < 0),
            Stride::Given(stride) => (terms[word(stride)?], false),
        };
        // Nothing is known of the frame's address, so it can stand for any counter.
        Ok((terms.stepped(pointer, [terms.of(frame), end], stride), access))
    };
    kernel::accesses(code, func.sized_stack_slots[slot].size)?.into_iter().map(address).collect()
}

/// The slot that starts at `address`.
fn slot_at(func: &clif::Function, address: clif::Value) -> Option<StackSlot> {
    match func.dfg.insts[func.dfg.value_def(address).inst()?] {
        InstructionData::StackAddr { stack_slot, offset, .. } if i32::from(offset) == 0 => {
            Some(stack_slot)
        }
        _ => None,
    }
}

/// The words that the stores right in front of `call` leave in `slot`.
fn stored_before(
    func: &clif::Function,
    call: clif::Inst,
    slot: StackSlot,
) -> FxHashMap<Word, clif::Value> {
    let (mut words, mut later) = (FxHashMap::default(), Vec::new());
    for inst in std::iter::successors(Some(call), |&inst| func.layout.prev_inst(inst)).skip(1) {
        match func.dfg.insts[inst] {
            InstructionData::Store {
                opcode: clif::Opcode::Store,
                args: [value, to],
                offset,
                ..
            } if slot_at(func, to) == Some(slot) => {
                let (ty, start) = (func.dfg.value_type(value), i64::from(offset));
                let end = start + i64::from(ty.bytes());
                if ty == I64 && later.iter().all(|&(low, high)| end <= low || high <= start) {
                    words.insert(start.cast_unsigned(), value);
                }
                later.push((start, end));
            }
            data if data.opcode().can_store() || data.opcode().is_call() => break,
            _ => {}
        }
    }
    words
}
