//! Spells a short `memory.copy` or `memory.fill` as loads and stores, since it is billed by the byte.
//!
//! Needs nothing. Sound because all loads come first, and the first store is the highest. If any
//! byte is out of bounds, that traps before anything is written.

use super::survey;
use crate::costs::Kind;
use crate::ir::{Access, AccessKind, Addressing, Builder, Function, Inst, Op, Type, Width};
use crate::passes::{Context, Outcome};
use crate::purse::weight;
use std::cell::OnceCell;

const WORD: u64 = 8;
const LONGEST: u64 = 256;
/// The bytes of `local.get` and an access, and those of the operator with its length.
const ACCESS_BYTES: i64 = 5;
const BULK_BYTES: i64 = 10;

pub fn run(func: &mut Function, cx: &mut Context) -> Outcome {
    let frequencies = OnceCell::new();
    for block in func.layout.clone() {
        for inst in std::mem::take(&mut func[block].insts) {
            let is_taken = weigh(func, cx, inst).filter(|&(_, fuel, bytes)| {
                let runs = frequencies.get_or_init(|| survey(func).2).of(block);
                cx.gate.purse.affords(weight(func, runs) * fuel, bytes)
                    && cx.gate.allow(func[inst].offset, "spelled out a short bulk operator")
            });
            match is_taken {
                Some((length, ..)) => {
                    let offset = func[inst].offset;
                    spell(Builder { func, block, offset }, inst, length);
                }
                None => func[block].insts.push(inst),
            }
        }
    }
    Ok(())
}

/// The length of a bulk operator that can be spelled out, the fuel saved and the bytes added.
fn weigh(func: &Function, cx: &Context, inst: Inst) -> Option<(u64, f64, i64)> {
    let (kind, memories, per_word) = match func[inst].op {
        Op::MemoryCopy { to, from } => {
            (Kind::MemoryCopy, [to, from], [Kind::LocalGet, Kind::I64Load])
        }
        Op::MemoryFill(to) if func.as_int(func[inst].args[1]).is_some() => {
            (Kind::MemoryFill, [to; 2], [Kind::I64Const, Kind::Nop])
        }
        _ => return None,
    };
    let length =
        func.as_int(func[inst].args[2]).filter(|length| (WORD..=LONGEST).contains(length))?;
    if memories.iter().any(|&memory| cx.module.memories[memory as usize].shared) {
        return None;
    }
    let (purse, words) = (&cx.gate.purse, length.div_ceil(WORD));
    let before = purse.cost(kind)
        + 2.0 * purse.unit()
        + (length * u64::from(purse.costs.per_unit(kind))) as f64;
    let word = [Kind::LocalGet, Kind::I64Store].into_iter().chain(per_word);
    let after = words as f64 * word.map(|kind| purse.cost(kind)).sum::<f64>();
    Some((length, before - after, 2 * ACCESS_BYTES * words as i64 - BULK_BYTES))
}

fn spell(mut b: Builder, inst: Inst, length: u64) {
    let (op, to, source) = (b.func[inst].op, b.func[inst].args[0], b.func[inst].args[1]);
    let (Op::MemoryCopy { to: memory, .. } | Op::MemoryFill(memory)) = op else { unreachable!() };
    let access = |kind, memory, offset| {
        let addressing = Addressing::Index;
        Op::Access(Access { kind, addressing, memory, offset, align: 0, lane: 0, shared: false })
    };
    // The last word may overlap the one before it.
    let offsets = (0..length).step_by(WORD as usize).map(|offset| offset.min(length - WORD));
    let words = Vec::from_iter(offsets.map(|offset| match (op, b.func.as_int(source)) {
        (Op::MemoryCopy { from, .. }, _) => {
            (offset, b.value(access(AccessKind::I64Load, from, offset), &[source], Type::I64))
        }
        (_, byte) => {
            let byte = byte.expect("a constant byte") as u8;
            (offset, b.func.int(Width::W64, u64::from_le_bytes([byte; 8])))
        }
    }));
    for (offset, word) in words.into_iter().rev() {
        b.effect(access(AccessKind::I64Store, memory, offset), &[to, word]);
    }
}
