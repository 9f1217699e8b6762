//! Spells out fuel and epoch checks.
//!
//! Needs nothing. Each becomes a test and a cold block that calls the runtime. That is what the
//! instruction means, so this is sound.

use crate::analysis::Cfg;
use crate::ir::{Builder, Cmp, Edge, Function, Inst, IntOp, Op, Terminator, Type, Values, Width};
use crate::passes::{Context, Outcome};
use crate::ssa::Variables;

pub fn run(func: &mut Function, _: &mut Context) -> Outcome {
    let is_poll = |func: &Function, inst: Inst| {
        matches!(func[inst].op, Op::FuelCheck | Op::EpochCheck | Op::PollCount)
    };
    let mut variables = Variables::default();
    let mut insts = func.layout.iter().flat_map(|&block| &func[block].insts);
    let is_counted = insts.any(|&inst| func[inst].op == Op::PollCount);
    let count = is_counted.then(|| variables.declare(Type::I64, Some(func.int(Width::W64, 0))));
    for block in std::mem::take(&mut func.layout) {
        func.layout.push(block);
        if !func[block].insts.iter().any(|&inst| is_poll(func, inst)) {
            continue;
        }
        let (terminator, cold) = (func.take_terminator(block), func[block].cold);
        let insts = std::mem::take(&mut func[block].insts);
        let mut b = Builder::new(func, block);
        for inst in insts {
            if !is_poll(b.func, inst) {
                b.func[b.block].insts.push(inst);
                continue;
            }
            let check = b.func[inst].clone();
            if let (Op::PollCount, Some(count)) = (check.op, count) {
                let now = variables.read(b.func, count, b.block);
                b.func.alias(check.result(), now);
                continue;
            }
            b.offset = check.offset;
            let [slow, next] = [(); 2].map(|()| b.func.new_block(check.offset));
            (b.func[slow].cold, b.func[next].cold) = (true, cold);
            b.func.layout.extend([slow, next]);
            let due = if let [fuel] = check.args[..] {
                b.compare_imm(Cmp::GeS, fuel, 0)
            } else {
                let now = b.value(Op::EpochNow, &[], Type::I64);
                let deadline = b.value(Op::EpochDeadline, &[], Type::I64);
                b.compare(Cmp::GeU, now, deadline)
            };
            let (call, skip) = (Edge::new(slow, &[]), Edge::new(next, &check.args));
            b.func[b.block].terminator = Terminator::branch(due, call, skip);

            b.block = slow;
            if let Some(count) = count {
                let before = variables.read(b.func, count, slow);
                variables.write(count, slow, b.int_imm(IntOp::Add, before, 1));
            }
            let mut args = Values::new();
            if check.op == Op::FuelCheck {
                b.effect(Op::FuelStore, &check.args);
                b.effect(Op::Refuel, &[]);
                args.push(b.value(Op::FuelLoad, &[], Type::I64));
                let fuel = b.func.add_param(next, Type::I64);
                b.func.alias(check.result(), fuel);
            } else {
                b.effect(Op::NewEpoch, &[]);
            }
            b.func[slow].terminator = Terminator::jump(Edge::with(next, args));
            b.block = next;
        }
        b.func[b.block].terminator = terminator;
    }
    if is_counted {
        let cfg = Cfg::new(func);
        return variables.finish(func, &cfg);
    }
    func.resolve_aliases();
    Ok(())
}
