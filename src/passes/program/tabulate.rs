//! Lets the calls that are still indirect find their code without the runtime's table.
//!
//! Needs a native target. A table that is constant, and that holds only null and the module's own
//! functions, is laid out beside the code, with a type and an address for each slot. A call through
//! it checks the bounds and the type, and skips what cannot fail: filling the slot lazily, and
//! looking up its record and its instance. Sound because the copy says what the table does.

use crate::ir::{Callee, Flow, Function, Op};
use crate::passes::{Context, Outcome};

/// The copy has every slot. Null ones may be this many, and a few for each function.
const FREE_SLOTS: u64 = 8192;
const SLOTS_PER_FUNCTION: u64 = 4;

pub fn run(func: &mut Function, cx: &mut Context) -> Outcome {
    let mut tables = Vec::new();
    for &block in &func.layout {
        let (insts, terminator) = (&func[block].insts, &func[block].terminator);
        let tail_call = match terminator.flow {
            Flow::TailCall(callee) => Some((Op::Call(callee), terminator.offset)),
            _ => None,
        };
        for call in insts.iter().map(|&inst| (func[inst].op, func[inst].offset)).chain(tail_call) {
            if let (Op::Call(Callee::Indirect { table, .. }), offset) = call
                && tables.iter().all(|&(other, _)| other != table)
            {
                tables.push((table, offset));
            }
        }
    }
    for (number, offset) in tables {
        let Some(table) = cx.program.constant_table(number) else { continue };
        let most = FREE_SLOTS + SLOTS_PER_FUNCTION * table.functions().len() as u64;
        if !table.is_complete {
            cx.gate.refuse(offset, format_args!("table {number} has functions from elsewhere"));
        } else if cx.module.tables[number as usize].initial > most {
            cx.gate.refuse(offset, format_args!("table {number} is mostly null"));
        } else if cx.gate.allow(offset, format_args!("let calls use a copy of table {number}")) {
            func.copied_tables.push(number);
        }
    }
    Ok(())
}
