//! An engine may fuse a load into the operator that takes its value, and then reports a fault at
//! that operator. Inlining must not make this the line of another function.

use crate::ir::{Flow, Function, Op, Value};

/// Gives such an operator the place of its load, where a call used to lie between them.
pub fn blame_loads(func: &mut Function, is_used_once: impl Fn(Value) -> bool) {
    let Some(inlined) = func.inlined.take() else { return };
    for block in func.layout.clone() {
        // No engine moves a load across another effect, so only the last one matters. A comparison
        // of its value is fused in turn.
        let mut pending: Option<(Value, u32)> = None;
        let fused = |pending: Option<(Value, u32)>, args: &[Value], offset| {
            let (value, load) = pending.filter(|(value, _)| args.contains(value))?;
            (is_used_once(value) && inlined.call(load) != inlined.call(offset)).then_some(load)
        };
        for position in 0..func[block].insts.len() {
            let inst = func[block].insts[position];
            let is_pure = func.effects(inst).is_pure();
            let data = &mut func[inst];
            if !is_pure {
                pending = data.op.access().and(data.results().next()).map(|it| (it, data.offset));
            } else if let Some((value, load)) = pending.filter(|it| data.args.contains(&it.0)) {
                data.offset = fused(pending, &data.args, data.offset).unwrap_or(data.offset);
                let goes_on = matches!(data.op, Op::Compare(..)) && is_used_once(value);
                pending = goes_on.then(|| (data.result(), load));
            }
        }
        // A branch to a trap may be blamed for that one.
        let terminator = &func[block].terminator;
        let traps = terminator.successors().any(|to| {
            matches!(func[to].terminator.flow, Flow::Trap(_)) && func[to].insts.is_empty()
        });
        if terminator.flow == Flow::Branch
            && !traps
            && let Some(load) = fused(pending, &terminator.args, terminator.offset)
        {
            func[block].terminator.offset = load;
        }
    }
    func.inlined = Some(inlined);
}
