//! Replaces the reads of a mutable global that nothing can change by its value.
//!
//! Needs nothing. Sound because the global is neither imported nor exported, and no function has an
//! operator that writes it, or else because the user says so.
//!
//! The parser cannot do this: Wasmtime sees no literal here, which decides
//! where it checks fuel.

use crate::ir::{Function, Op};
use crate::passes::{Context, Outcome};

pub fn run(func: &mut Function, cx: &mut Context) -> Outcome {
    let mut changed = false;
    for block in func.layout.clone() {
        let mut insts = std::mem::take(&mut func[block].insts);
        insts.retain(|&inst| {
            if let Op::GlobalGet(global) = func[inst].op
                && let Some(value) = cx.program.fixed_global(global)
                && cx.gate.allow(func[inst].offset, format_args!("global {global} never changes"))
            {
                let value = func.constant(value);
                func.alias(func[inst].result(), value);
                changed = true;
                return false;
            }
            true
        });
        func[block].insts = insts;
    }
    if changed {
        func.resolve_aliases();
    }
    Ok(())
}
