//! Keeps a memory's base and length in values, instead of loading them for each access.
//!
//! Needs checks spelled out, so that a check that does not fire leaves the values alone. Loads
//! them on entry and after each instruction that can change them; dead-code removal drops the
//! loads that nothing reads. Sound because every read gets the value loaded since the last change.
//!
//! A base that cannot change is loaded again after each call too. Otherwise it would compete for
//! the few registers that calls preserve, and every access would reload it once it had lost.

use crate::analysis::Cfg;
use crate::ir::{Builder, Function, Op, Type, Value};
use crate::passes::{Context, Outcome};
use crate::ssa::{Variable, Variables};
use cranelift_entity::EntitySet;

/// How many bases and lengths are kept. Those of further memories are loaded where they are used.
const MOST_KEPT: usize = 4;

pub fn run(func: &mut Function, cx: &mut Context) -> Outcome {
    let mut variables = Variables::default();
    let mut kept: Vec<(Op, Variable, Option<Value>)> = Vec::new();
    for op in func.layout.iter().flat_map(|&block| &func[block].insts).map(|&inst| func[inst].op) {
        if matches!(op, Op::MemoryBase { .. } | Op::MemoryLength(_))
            && kept.len() < MOST_KEPT
            && kept.iter().all(|&(other, ..)| other != op)
        {
            kept.push((op, variables.declare(Type::I64, None), None));
        }
    }
    let offset = func[func.entry()].offset;
    if kept.is_empty() || !cx.gate.allow(offset, "kept the memory's base and length at hand") {
        return Ok(());
    }

    // A call that can be caught stays last in its block, so the loads go after each of its edges.
    let mut reloads = EntitySet::new();
    reloads.insert(func.entry());
    for &block in func.layout.iter().filter(|&&block| func.caught_call(block).is_some()) {
        reloads.extend(func[block].terminator.successors());
    }
    for block in func.layout.clone() {
        let caught = func.caught_call(block);
        let insts = std::mem::take(&mut func[block].insts);
        let mut b = Builder::new(func, block);
        for (op, _, current) in &mut kept {
            *current = reloads.contains(block).then(|| b.value(*op, &[], Type::I64));
        }
        for inst in insts {
            let op = b.func[inst].op;
            if let Some((_, variable, current)) = kept.iter().find(|(read, ..)| *read == op) {
                let value = current.unwrap_or_else(|| variables.read(b.func, *variable, block));
                b.func.alias(b.func[inst].result(), value);
                continue;
            }
            b.func[block].insts.push(inst);
            for (read, _, current) in kept.iter_mut().filter(|_| caught != Some(inst)) {
                if op.effects().writes.overlaps(read.effects().reads) || matches!(op, Op::Call(_)) {
                    *current = Some(b.value(*read, &[], Type::I64));
                }
            }
        }
        for &(_, variable, current) in &kept {
            current.inspect(|&value| variables.write(variable, block, value));
        }
    }
    let cfg = Cfg::new(func);
    variables.finish(func, &cfg)
}
