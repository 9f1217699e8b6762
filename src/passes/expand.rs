//! First form of check expansion.

use super::Context;
use crate::Declined;
use crate::ir::*;

pub fn run(func: &mut Function, cx: &mut Context) -> Result<(), Declined> {
    let Some(machine) = &cx.target.machine else { return Ok(()) };
    for block in std::mem::take(&mut func.layout) {
        func.layout.push(block);
        let terminator = func.take_terminator(block);
        let insts = std::mem::take(&mut func[block].insts);
        let mut b = Builder::new(func, block);
        for inst in insts {
            let data = b.func[inst].clone();
            b.offset = data.offset;
            match data.op {
                Op::FuelCheck | Op::EpochCheck => {
                    let [slow, next] = [(); 2].map(|()| b.func.new_block(data.offset));
                    b.func[slow].cold = true;
                    b.func.layout.extend([slow, next]);
                    let due = if data.op == Op::FuelCheck {
                        let fuel = b.func.add_param(next, Type::I64);
                        b.func.alias(data.result(), fuel);
                        b.compare_imm(Cmp::GeS, data.args[0], 0)
                    } else {
                        let now = b.value(Op::EpochNow, &[], Type::I64);
                        let deadline = b.value(Op::EpochDeadline, &[], Type::I64);
                        b.compare(Cmp::GeU, now, deadline)
                    };
                    b.func[b.block].terminator =
                        Terminator::branch(due, Edge::new(slow, &[]), Edge::new(next, &data.args));
                    b.block = slow;
                    let mut args = Vec::new();
                    if data.op == Op::FuelCheck {
                        b.effect(Op::FuelStore, &data.args);
                        b.effect(Op::Refuel, &[]);
                        args.push(b.value(Op::FuelLoad, &[], Type::I64));
                    } else {
                        b.effect(Op::NewEpoch, &[]);
                    }
                    b.func[slow].terminator = Terminator::jump(Edge::new(next, &args));
                    b.block = next;
                    continue;
                }
                Op::Access(mut access) if access.addressing == Addressing::Index => {
                    let (memory, layout) =
                        (access.memory, machine.memories[access.memory as usize]);
                    let base =
                        b.value(Op::MemoryBase { memory, fixed: !layout.moves }, &[], Type::I64);
                    let index = b.resize(data.args[0], Width::W64);
                    let mut address = b.int(IntOp::Add, base, index);
                    let covered = layout.paged
                        && b.func.ty(data.args[0]) == Type::I32
                        && access.offset < 1 << 30
                        && access.reach() + u64::from(u32::MAX)
                            <= layout.reservation + layout.guard;
                    access.addressing = Addressing::Faulting;
                    if !covered {
                        address = b.int_imm(IntOp::Add, address, access.offset);
                        let length = b.value(Op::MemoryLength(memory), &[], Type::I64);
                        let end = b.int_imm(IntOp::Add, index, access.reach());
                        let past = b.compare(Cmp::GtU, end, length);
                        let wraps = b.compare(Cmp::LtU, end, index);
                        let outside = b.int(IntOp::Or, past, wraps);
                        access.offset = 0;
                        if machine.spectre {
                            let null = b.i64(0);
                            address = b.select(Op::SpectreSelect, outside, null, address);
                        } else {
                            b.effect(Op::TrapIf(Trap::MemoryOutOfBounds), &[outside]);
                            access.addressing = Addressing::Proven;
                        }
                    }
                    b.func[inst].op = Op::Access(access);
                    b.func[inst].args[0] = address;
                }
                _ => {}
            }
            b.func[b.block].insts.push(inst);
        }
        b.func[b.block].terminator = terminator;
    }
    func.resolve_aliases();
    Ok(())
}
