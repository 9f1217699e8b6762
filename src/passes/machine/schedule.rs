//! Reorders the arithmetic in long blocks so that fewer values are live at once.
//!
//! Needs nothing. LLVM orders Wasm for a stack, which leaves operands waiting long after their
//! last user could have run, and Cranelift keeps the order that it is given. Here an instruction
//! that frees more registers than it takes runs as soon as it can. Sound because only pure
//! instructions move, and never before their operands.

use crate::ir::{Block, Function, Inst, Op, Value};
use crate::passes::{Context, Outcome};
use cranelift_entity::SecondaryMap;
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

/// Shorter blocks seldom run out of registers.
const SHORTEST: usize = 60;

pub fn run(func: &mut Function, cx: &mut Context) -> Outcome {
    let long =
        Vec::from_iter(func.layout.iter().copied().filter(|&b| func[b].insts.len() >= SHORTEST));
    if long.is_empty() {
        return Ok(());
    }
    let mut uses = SecondaryMap::<Value, u32>::new();
    func.layout.iter().flat_map(|&block| func.uses_in(block)).for_each(|value| uses[value] += 1);
    for block in long {
        let order = schedule(func, block, &mut uses);
        if order != func[block].insts && cx.gate.allow(func[block].offset, "shortened live ranges")
        {
            func[block].insts = order;
        }
    }
    Ok(())
}

/// `uses` counts each value's uses in the function that have not been given a place yet.
fn schedule(func: &Function, block: Block, uses: &mut SecondaryMap<Value, u32>) -> Vec<Inst> {
    let insts = &func[block].insts;
    // For each value that the block makes: whether it has been made, and its users in the block.
    let mut values = FxHashMap::<Value, (bool, SmallVec<Inst, 2>)>::default();
    for &inst in insts {
        for arg in &func[inst].args {
            values.get_mut(arg).into_iter().for_each(|(_, users)| users.push(inst));
        }
        values.extend(func[inst].results().map(|result| (result, Default::default())));
    }
    let (mut placed, mut order, mut candidates) = (FxHashSet::default(), Vec::new(), Vec::new());
    for &next in insts {
        candidates.push(next);
        while let Some(inst) = candidates.pop() {
            let data = &func[inst];
            let is_ready = data.args.iter().all(|arg| values.get(arg).is_none_or(|value| value.0));
            let last_uses =
                data.args.iter().filter(|&arg| values.contains_key(arg) && uses[*arg] == 1);
            // A comparison is made again at the branch that tests it.
            let is_movable = func.effects(inst).is_pure() && !matches!(data.op, Op::Compare(..));
            let goes_now = inst == next || (is_ready && is_movable && last_uses.count() >= 2);
            if !goes_now || !placed.insert(inst) {
                continue;
            }
            order.push(inst);
            data.args.iter().for_each(|&arg| uses[arg] -= 1);
            data.results().for_each(|result| values.entry(result).or_default().0 = true);
            let changed =
                data.args.iter().copied().filter(|&arg| uses[arg] == 1).chain(data.results());
            candidates.extend(changed.filter_map(|value| values.get(&value)).flat_map(|v| &v.1));
        }
    }
    order
}
