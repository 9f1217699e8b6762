//! Turns the counter around: in the IR it climbs to zero, and a host wants the fuel that is left.
//!
//! The values on the way from a load of the counter to a store are held negated, which makes their
//! additions subtractions. Wherever such a value meets another, it is negated once more. So the
//! choice of values decides only how long the code is.

use crate::analysis::Cfg;
use crate::ir::{Builder, Cmp, Def, Function, Inst, IntOp, Op, Value, Width};
use cranelift_entity::SecondaryMap;

type Negated = SecondaryMap<Value, bool>;

pub fn negate_counter(func: &mut Function) {
    let negated = choose(func);
    for block in func.layout.clone() {
        let call = func.caught_call(block);
        let insts = std::mem::take(&mut func[block].insts);
        let b = &mut Builder::new(func, block);
        for &inst in &insts {
            convert(b, inst, &negated);
            b.func[block].insts.extend((Some(inst) != call).then_some(inst));
        }
        // A caught call stays last. Its own results are never the counter.
        let mut terminator = b.func.take_terminator(block);
        terminator.args.iter_mut().for_each(|arg| *arg = held(b, &negated, *arg, false));
        for edge in &mut terminator.edges {
            for (slot, arg) in edge.args.iter_mut().enumerate() {
                let wanted = negated[b.func[edge.to].params[slot]];
                assert!(!wanted || call.is_none_or(|call| b.func.def(*arg) != Def::Result(call)));
                *arg = held(b, &negated, *arg, wanted);
            }
        }
        func[block].insts.extend(call);
        func[block].terminator = terminator;
    }
}

/// Every load of the counter, and the sums and parameters that lead to a store.
fn choose(func: &Function) -> Negated {
    let (cfg, mut negated, mut work) = (Cfg::new(func), Negated::new(), Vec::new());
    for inst in func.layout.iter().flat_map(|&block| &func[block].insts).map(|&inst| &func[inst]) {
        match inst.op {
            Op::FuelLoad => negated[inst.result()] = true,
            Op::FuelStore => work.push(inst.args[0]),
            _ => {}
        }
    }
    while let Some(value) = work.pop() {
        match func.def(value) {
            _ if negated[value] => continue,
            Def::Result(inst) if matches!(func[inst].op, Op::Int(IntOp::Add | IntOp::Sub, _)) => {
                work.push(func[inst].args[0]);
            }
            Def::Param(block) if block != func.entry() => {
                let slot = func.param_slot(value);
                work.extend(cfg.incoming(block).iter().map(|&edge| func[edge].args[slot]));
            }
            _ => continue,
        }
        negated[value] = true;
    }
    negated
}

fn convert(b: &mut Builder, inst: Inst, negated: &Negated) {
    let data = &b.func[inst];
    let (op, turns_first) = match data.op {
        Op::FuelStore => (Op::FuelStore, true),
        Op::Int(IntOp::Add, width) if negated[data.result()] => (Op::Int(IntOp::Sub, width), true),
        Op::Int(IntOp::Sub, width) if negated[data.result()] => (Op::Int(IntOp::Add, width), true),
        // The counter is never the one number that is its own negative.
        Op::Compare(Cmp::GeS, Width::W64)
            if negated[data.args[0]] && b.func.as_int(data.args[1]) == Some(0) =>
        {
            (Op::Compare(Cmp::LeS, Width::W64), true)
        }
        op => (op, false),
    };
    b.func[inst].op = op;
    for at in 0..b.func[inst].args.len() {
        b.func[inst].args[at] = held(b, negated, b.func[inst].args[at], turns_first && at == 0);
    }
}

/// `value`, negated if that is `wanted`.
fn held(b: &mut Builder, negated: &Negated, value: Value, wanted: bool) -> Value {
    if negated[value] == wanted {
        return value;
    }
    let zero = b.i64(0);
    b.int(IntOp::Sub, zero, value)
}
