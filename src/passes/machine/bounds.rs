//! Gives every access that still has a Wasm index a host address, and the check that it needs.
//!
//! Needs nothing. In order of preference, an access:
//!
//! 1. has no check, because data flow keeps it within the memory's minimum size, or within address
//!    space where a fault is the trap. Then its index arithmetic, if that cannot wrap, folds into
//!    the addressing mode;
//! 2. shares the pointer of an earlier access with the same index, whose check covers it;
//! 3. gets a check of its own. With Spectre mitigation that chooses between the address and null
//!    without a branch, and the fault at null is the trap.
//!
//! Sound on a mispredicted path too, because ranges come from data flow alone, and because what is
//! shared is the pointer after that choice, with offsets that stay in the page at null.

use crate::analysis::{Cfg, Dominators, Ranges, Versions};
use crate::ir::{
    Access, Addressing, Block, Builder, Cmp, Function, IntOp, Op, State, Trap, Value, Width,
};
use crate::passes::{Context, Gate, Outcome};
use crate::target::{MOST_DISPLACEMENT, Machine, MemoryLayout, NULL_PAGE};
use rustc_hash::FxHashMap;

/// Wasmtime takes a fault for a trap only if it is at most this far past null.
const NULL_SLACK: u64 = 32;

pub fn run(func: &mut Function, cx: &mut Context) -> Outcome {
    let Some(machine) = &cx.target.machine else { return Ok(()) };
    let cfg = Cfg::new(func);
    let dominators = Dominators::new(func, &cfg);
    let mut walk = Walk {
        machine,
        gate: &mut cx.gate,
        cfg: &cfg,
        dominators: &dominators,
        versions: Versions::new(func, &cfg),
        checked: FxHashMap::default(),
        unchecked: FxHashMap::default(),
    };
    for &block in dominators.preorder() {
        walk.versions.enter(&cfg, block);
        let insts = std::mem::take(&mut func[block].insts);
        let mut b = Builder::new(func, block);
        for inst in insts {
            let mut op = b.func[inst].op;
            if let Some(access) = op.access_mut().filter(|it| it.addressing == Addressing::Index) {
                b.offset = b.func[inst].offset;
                let index = b.func[inst].args[0];
                let (mut pointer, mut offset, addressing) = walk.locate(&mut b, *access, index);
                if offset > MOST_DISPLACEMENT {
                    pointer = b.int_imm(IntOp::Add, pointer, std::mem::take(&mut offset));
                }
                (access.addressing, access.offset) = (addressing, offset);
                b.func[inst].op = op;
                b.func[inst].args[0] = pointer;
            }
            b.func[block].insts.push(inst);
            walk.versions.write(op.effects().writes);
        }
    }
    Ok(())
}

/// A pointer that an access has checked and gone through.
#[derive(Clone, Copy)]
struct Checked {
    block: Block,
    /// `base + index + bias`, or null.
    pointer: Value,
    bias: u64,
    /// That access's reach. The bytes up to there are in bounds.
    proven: u64,
    /// Up to this reach, an access is in bounds or faults in the guard region.
    guarded: u64,
}

struct Walk<'a> {
    machine: &'a Machine,
    gate: &'a mut Gate,
    cfg: &'a Cfg,
    dominators: &'a Dominators,
    versions: Versions,
    checked: FxHashMap<Key, Checked>,
    /// Host addresses that need no check, each with a constant to add. Where a load and a store
    /// have the same one, x86-64 can update memory in one instruction.
    unchecked: FxHashMap<(Block, Key), (Value, u64)>,
}

/// A memory, an index, and the version of the memory's base.
type Key = (u32, Value, u32);

impl Walk<'_> {
    /// Gives a host address and an offset from it.
    fn locate(
        &mut self,
        b: &mut Builder,
        access: Access,
        index: Value,
    ) -> (Value, u64, Addressing) {
        let (memory, reach) = (access.memory, access.reach());
        let layout = self.machine.memories[memory as usize];
        let key = (memory, index, if layout.moves { self.versions.of(State::SHAPE) } else { 0 });
        let highest = Ranges { func: b.func, cfg: Some(self.cfg) }.of(index).max;
        let is_inside = highest.saturating_add(reach) <= layout.minimum;
        if layout.faults_up_to(b.func.width(index).mask(), reach)
            || ((is_inside || layout.faults_up_to(highest, reach))
                && self.gate.allow(b.offset, "dropped a check: the index is small"))
        {
            let (pointer, constant) =
                self.unchecked.get(&(b.block, key)).copied().unwrap_or_else(|| {
                    let base = layout.base(b, memory);
                    let (index, constant) = self.widen(b, index);
                    (b.int(IntOp::Add, base, index), constant)
                });
            self.unchecked.insert((b.block, key), (pointer, constant));
            let addressing = if is_inside { Addressing::Proven } else { Addressing::Faulting };
            return (pointer, access.offset + constant, addressing);
        }

        if let Some(&Checked { block, pointer, bias, proven, guarded }) = self.checked.get(&key)
            && self.dominators.dominates(block, b.block)
            && access.offset >= bias
            && reach <= proven.max(guarded).min(bias.saturating_add(NULL_PAGE))
            && self.gate.allow(b.offset, "shared the check of an earlier access")
        {
            let addressing =
                if reach <= proven { Addressing::Proven } else { Addressing::Faulting };
            return (pointer, access.offset - bias, addressing);
        }

        let index = b.resize(index, Width::W64);
        let (outside, guarded) = test(b, layout, access, index, highest);
        let base = layout.base(b, memory);
        let bias = if self.machine.spectre && reach > NULL_SLACK { access.offset } else { 0 };
        let address = b.int(IntOp::Add, base, index);
        let mut pointer = b.int_imm(IntOp::Add, address, bias);
        if self.machine.spectre {
            let null = b.i64(0);
            pointer = b.select(Op::SpectreSelect, outside, null, pointer);
        } else {
            b.effect(Op::TrapIf(Trap::MemoryOutOfBounds), &[outside]);
        }
        self.checked.insert(key, Checked { block: b.block, pointer, bias, proven: reach, guarded });
        let faults = self.machine.spectre || guarded != 0;
        (
            pointer,
            access.offset - bias,
            if faults { Addressing::Faulting } else { Addressing::Proven },
        )
    }

    /// An index as an `i64` and a constant. A 32-bit addition or shift that cannot wrap is done in
    /// 64 bits, where an addressing mode does it for nothing.
    fn widen(&mut self, b: &mut Builder, mut index: Value) -> (Value, u64) {
        if let Some(constant) = b.func.as_int(index) {
            return (b.i64(0), constant);
        }
        let mut peel = |op: IntOp, exact: fn(u64, u64) -> Option<u64>| {
            let inst = b.func.producer(index).filter(|inst| inst.op == Op::Int(op, Width::W32))?;
            let constant = b.func.as_int(inst.args[1])?;
            let highest = Ranges { func: b.func, cfg: Some(self.cfg) }.of(inst.args[0]).max;
            exact(highest, constant).filter(|&result| result <= Width::W32.mask())?;
            self.gate.allow(b.offset, "folded index arithmetic into the address").then(|| {
                index = inst.args[0];
                constant
            })
        };
        let constant = peel(IntOp::Add, u64::checked_add).unwrap_or(0);
        let shift = peel(IntOp::Shl, |value, count| (count <= 3).then(|| value << count));
        let index = b.resize(index, Width::W64);
        (b.int_imm(IntOp::Shl, index, shift.unwrap_or(0)), constant)
    }
}

/// Emits the cheapest test that `index`, which is at most `highest`, is out of bounds. If it leaves
/// some of that to a fault, also gives the reach up to which it does.
fn test(
    b: &mut Builder,
    layout: MemoryLayout,
    access: Access,
    index: Value,
    highest: u64,
) -> (Value, u64) {
    let reach = access.reach();
    let fits_reservation = layout.minimum <= layout.reservation && reach <= layout.reservation;
    if layout.paged && !layout.moves && fits_reservation {
        let outside = b.compare_imm(Cmp::GtU, index, layout.reservation - reach);
        return (outside, reach.saturating_add(layout.guard));
    }
    let length = layout.length(b, access.memory);
    if layout.paged && reach <= layout.guard {
        return (b.compare(Cmp::GtU, index, length), layout.guard);
    }
    if reach == 1 {
        return (b.compare(Cmp::GeU, index, length), 0);
    }
    if highest <= Width::W64.mask() - reach && b.func.as_int(length).is_none() {
        let end = b.int_imm(IntOp::Add, index, reach);
        return (b.compare(Cmp::GtU, end, length), 0);
    }
    let last = b.int_imm(IntOp::Add, length, reach.wrapping_neg());
    let mut outside = b.compare(Cmp::GtU, index, last);
    if reach > layout.minimum {
        let too_short = b.compare_imm(Cmp::LtU, length, reach);
        outside = b.int(IntOp::Or, outside, too_short);
    }
    (outside, 0)
}
