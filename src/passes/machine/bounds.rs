//! Gives every access that still has a Wasm index a host address, and the check that it needs.
//!
//! Needs nothing. In order of preference, an access:
//!
//! 1. has no check, because data flow keeps it within the memory's minimum size, or within address
//!    space where a fault is the trap. Then its index arithmetic, if that cannot wrap, folds into
//!    the addressing mode;
//! 2. shares the clamped index of an earlier access, whose check covers it. A memory never shrinks, so
//!    that holds after a call too;
//! 3. has its index clamped, without a branch, to the highest that is in bounds, and traps by a
//!    branch if that changes it. With a guard region after the length, the fault there is the trap;
//! 4. chooses between its address and null, if the memory may be too short for any index.
//!
//! Sound on a mispredicted path too, because ranges come from data flow alone, and because what is
//! shared is the index after its clamp.

use crate::analysis::{Cfg, Dominators, Ranges, Versions};
use crate::ir::{
    Access, Addressing, Block, Builder, Cmp, Function, IntOp, Op, State, Trap, Value, Width,
};
use crate::passes::{Context, Gate, Outcome};
use crate::target::{MOST_DISPLACEMENT, Machine, MemoryLayout};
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
        clamps: FxHashMap::default(),
        addresses: FxHashMap::default(),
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

/// An index that an access has clamped and gone through.
#[derive(Clone, Copy)]
struct Clamp {
    block: Block,
    index: Value,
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
    /// For a memory and an index. Each clamp dominates the next, and reaches less far.
    clamps: FxHashMap<(u32, Value), Vec<Clamp>>,
    /// For a memory, an index and the version of the base: the host address, with a constant to add.
    /// Where a load and a store have the same one, x86-64 can update memory in one instruction.
    addresses: FxHashMap<(Block, u32, Value, u32), (Value, u64)>,
}

/// A host address, an offset from it, and what is left of the check.
type Place = (Value, u64, Addressing);

impl Walk<'_> {
    fn locate(&mut self, b: &mut Builder, access: Access, index: Value) -> Place {
        let (layout, reach) = (self.machine.memories[access.memory as usize], access.reach());
        let highest = Ranges { func: b.func, cfg: Some(self.cfg) }.of(index).max;
        let is_inside = highest.saturating_add(reach) <= layout.minimum;
        let (index, distance, is_proven) = if layout.faults_up_to(b.func.width(index).mask(), reach)
            || ((is_inside || layout.faults_up_to(highest, reach))
                && self.gate.allow(b.offset, "dropped a check: the index is small"))
        {
            (index, 0, is_inside)
        } else if let Some((clamp, distance)) = self.covering_clamp(b, access, index)
            && self.gate.allow(b.offset, "shared the check of an earlier access")
        {
            (clamp.index, distance, reach + distance <= clamp.proven)
        } else if let Some(clamp) = self.clamp(b, layout, access, index) {
            self.clamps.entry((access.memory, index)).or_default().push(clamp);
            (clamp.index, 0, clamp.guarded == 0)
        } else {
            return self.address_or_null(b, layout, access, index);
        };

        let version = if layout.moves { self.versions.of(State::SHAPE) } else { 0 };
        let key = (b.block, access.memory, index, version);
        let (pointer, constant) = self.addresses.get(&key).copied().unwrap_or_else(|| {
            let base = layout.base(b, access.memory);
            let (index, constant) = self.widen(b, index);
            (b.int(IntOp::Add, base, index), constant)
        });
        self.addresses.insert(key, (pointer, constant));
        let addressing = if is_proven { Addressing::Proven } else { Addressing::Faulting };
        (pointer, (access.offset + distance).wrapping_add(constant), addressing)
    }

    /// An earlier clamp that covers the access, and how far `index` lies after that one's. A sum that
    /// stays within bytes that are in bounds has not wrapped.
    fn covering_clamp(
        &mut self,
        b: &Builder,
        access: Access,
        index: Value,
    ) -> Option<(Clamp, u64)> {
        let sum = b.func.producer(index).filter(|inst| matches!(inst.op, Op::Int(IntOp::Add, _)));
        let sum = sum.and_then(|inst| Some((inst.args[0], b.func.as_int(inst.args[1])?)));
        [(index, 0)].into_iter().chain(sum).find_map(|(root, distance)| {
            let clamps = self.clamps.get_mut(&(access.memory, root))?;
            while clamps.pop_if(|last| !self.dominators.dominates(last.block, b.block)).is_some() {}
            let (clamp, reach) = (*clamps.last()?, access.reach().checked_add(distance)?);
            let is_guarded = distance == 0 && reach <= clamp.guarded;
            (reach <= clamp.proven || is_guarded).then_some((clamp, distance))
        })
    }

    fn clamp(
        &self,
        b: &mut Builder,
        layout: MemoryLayout,
        access: Access,
        index: Value,
    ) -> Option<Clamp> {
        let reach = access.reach();
        let fits_reservation = layout.minimum <= layout.reservation && reach <= layout.reservation;
        let (limit, guarded, faults_at_limit) = if layout.paged && !layout.moves && fits_reservation
        {
            (b.i64(layout.reservation - reach), reach.saturating_add(layout.guard), false)
        } else if layout.paged && reach <= layout.guard && !layout.shared {
            // Not for a shared memory, which could grow over the place that is meant to fault.
            (layout.length(b, access.memory), layout.guard, true)
        } else if reach <= layout.minimum {
            let length = layout.length(b, access.memory);
            (b.int_imm(IntOp::Add, length, reach.wrapping_neg()), 0, false)
        } else {
            return None;
        };
        let mut index = b.resize(index, Width::W64);
        if !faults_at_limit {
            let outside = b.compare(Cmp::GtU, index, limit);
            b.effect(Op::TrapIf(Trap::MemoryOutOfBounds), &[outside]);
        }
        if faults_at_limit || self.machine.spectre {
            // This way round, the result takes the register of the limit and leaves the index alone.
            let inside = b.compare(Cmp::LeU, index, limit);
            index = b.select(Op::SpectreSelect, inside, index, limit);
        }
        Some(Clamp { block: b.block, index, proven: reach, guarded })
    }

    /// With Spectre mitigation, the fault at null is the trap.
    fn address_or_null(
        &self,
        b: &mut Builder,
        layout: MemoryLayout,
        access: Access,
        index: Value,
    ) -> Place {
        let (reach, length) = (access.reach(), layout.length(b, access.memory));
        let may_wrap = b.func.width(index).mask() > Width::W64.mask() - reach
            || layout.minimum == layout.maximum;
        let index = b.resize(index, Width::W64);
        let outside = if may_wrap {
            let last = b.int_imm(IntOp::Add, length, reach.wrapping_neg());
            let (too_far, too_short) =
                (b.compare(Cmp::GtU, index, last), b.compare_imm(Cmp::LtU, length, reach));
            b.int(IntOp::Or, too_far, too_short)
        } else {
            let end = b.int_imm(IntOp::Add, index, reach);
            b.compare(Cmp::GtU, end, length)
        };
        let base = layout.base(b, access.memory);
        let address = b.int(IntOp::Add, base, index);
        if !self.machine.spectre {
            b.effect(Op::TrapIf(Trap::MemoryOutOfBounds), &[outside]);
            return (address, access.offset, Addressing::Proven);
        }
        let bias = if reach > NULL_SLACK { access.offset } else { 0 };
        let (null, pointer) = (b.i64(0), b.int_imm(IntOp::Add, address, bias));
        (
            b.select(Op::SpectreSelect, outside, null, pointer),
            access.offset - bias,
            Addressing::Faulting,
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
