//! Lets an indirect call use the address that an earlier one has looked up and checked.
//!
//! Needs `tabulate`, and no copying may follow. Sound because a slot of a constant table has the same
//! function each time. The address was read at a clamped index, on a mispredicted path too.

use crate::analysis::{Cfg, Dominators};
use crate::ir::{Callee, Function, Op};
use crate::passes::{Context, Outcome};
use rustc_hash::FxHashMap;

pub fn run(func: &mut Function, cx: &mut Context) -> Outcome {
    if func.copied_tables.is_empty() {
        return Ok(());
    }
    let dominators = Dominators::new(func, &Cfg::new(func));
    let mut made = FxHashMap::default();
    for &block in dominators.preorder() {
        for inst in func[block].insts.clone() {
            let Op::Call(Callee::Indirect { ty, table }) = func[inst].op else { continue };
            let key = (ty, table, func[inst].args[func[inst].args.len() - 1]);
            let earlier = made.get(&key).filter(|&&(home, _)| dominators.dominates(home, block));
            let Some(&(_, earlier)) = earlier else {
                made.insert(key, (block, inst));
                continue;
            };
            if func.copied_tables.contains(&table)
                && cx
                    .gate
                    .allow(func[inst].offset, "reused the target that an earlier call checked")
            {
                func.repeated_calls.insert(inst, earlier);
            }
        }
    }
    Ok(())
}
