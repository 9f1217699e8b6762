//! Computes a square root or a quotient only if a `select` takes it.
//!
//! Needs nothing. LLVM takes both for cheap, and computes them before it chooses. Cranelift chooses
//! between floats with a branch anyway. Sound because what moves is pure, and has no other use.

use crate::ir::{Block, Def, Edge, Function, Inst, Numeric, Op, Terminator, Type, Value};
use crate::passes::splice::{Gap, replace_insts};
use crate::passes::{Context, Outcome};
use cranelift_entity::SecondaryMap;
use rustc_hash::{FxHashMap, FxHashSet};

/// The most instructions that move into one arm.
const LONGEST_ARM: usize = 8;

fn is_slow(op: Op) -> bool {
    use Numeric::*;
    matches!(op, Op::Numeric(F32Sqrt | F64Sqrt | F32Div | F64Div))
}

pub fn run(func: &mut Function, cx: &mut Context) -> Outcome {
    let is_choice = |func: &Function, inst: Inst| {
        func[inst].op == Op::Select && matches!(func.ty(func[inst].result()), Type::F32 | Type::F64)
    };
    let is_candidate = |&block: &Block| {
        let mut insts = func[block].insts.iter();
        insts.any(|&inst| is_slow(func[inst].op)) && insts.any(|&inst| is_choice(func, inst))
    };
    let blocks: Vec<Block> = func.layout.iter().copied().filter(is_candidate).collect();
    if blocks.is_empty() {
        return Ok(());
    }
    let mut uses = SecondaryMap::<Value, u32>::new();
    func.layout.iter().flat_map(|&block| func.uses_in(block)).for_each(|value| uses[value] += 1);

    let mut plans = FxHashMap::default();
    for block in blocks {
        let mut staying: FxHashSet<Inst> = func[block].insts.iter().copied().collect();
        for &choice in func[block].insts.iter().filter(|&&inst| is_choice(func, inst)) {
            let arms = [0, 1].map(|slot| arm(func, &uses, &staying, func[choice].args[slot]));
            if arms.iter().flatten().any(|&inst| is_slow(func[inst].op))
                && cx.gate.allow(func[choice].offset, "put a slow operator behind a branch")
            {
                arms.iter().flatten().chain([&choice]).for_each(|inst| _ = staying.remove(inst));
                plans.insert(choice, arms);
            }
        }
        let mut insts = std::mem::take(&mut func[block].insts);
        insts.retain(|inst| staying.contains(inst) || plans.contains_key(inst));
        func[block].insts = insts;
    }
    cx.gate.grew_for_speed |= !plans.is_empty();
    replace_insts(func, &plans, |func, Gap { inst: choice, before, after }, arms| {
        let [then, otherwise] = [0, 1].map(|slot| {
            let block = func.new_block(func[choice].offset);
            (func[block].insts, func[block].cold) = (arms[slot].clone(), func[before].cold);
            func[block].terminator = Terminator::jump(Edge::new(after, &[func[choice].args[slot]]));
            func.layout.push(block);
            Edge::new(block, &[])
        });
        func[before].terminator = Terminator::branch(func[choice].args[2], then, otherwise);
    });
    Ok(())
}

/// The pure instructions among `nearby` that serve only `value`, in an order in which they can run.
fn arm(
    func: &Function,
    uses: &SecondaryMap<Value, u32>,
    nearby: &FxHashSet<Inst>,
    value: Value,
) -> Vec<Inst> {
    let (mut insts, mut work) = (Vec::new(), vec![value]);
    while let Some(value) = work.pop().filter(|_| insts.len() < LONGEST_ARM) {
        if let Def::Result(inst) = func.def(value)
            && uses[value] == 1
            && nearby.contains(&inst)
            && matches!(func[inst].op, Op::Numeric(op) if !op.can_trap())
        {
            insts.push(inst);
            work.extend(&func[inst].args);
        }
    }
    insts.reverse();
    insts
}
