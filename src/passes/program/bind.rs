//! Turns indirect calls into direct ones.
//!
//! Needs nothing. A call through a constant table at a constant index becomes direct. Where a few
//! slots are predicted, the index is compared with them, and the indirect call stays behind for
//! every other index. A profile predicts the slots that it has seen most. Sound because at such a slot none of the call's checks can fail, and its fuel
//! has been charged already. A `call_ref` with one proved target keeps only its test for null.

use crate::analysis::Cfg;
use crate::ir::{
    Block, Builder, Callee, Cmp, Edge, Flow, Function, Inst, IntOp, Op, RefOp, Terminator, Value,
    Values, Weight, Width,
};
use crate::passes::edit::copy_inst;
use crate::passes::splice::{Gap, replace_insts};
use crate::passes::{Context, Outcome};
use crate::profile::Tally;
use crate::program::{ConstantTable, Tracer};
use rustc_hash::FxHashMap;
use std::cell::OnceCell;

/// The most slots that an index is compared with one by one. More take a switch.
const MOST_TESTS: usize = 4;
/// The most cases that such a switch may have.
const WIDEST_SWITCH: u64 = 64;
/// A target in a switch has to be light enough to be inlined.
const HEAVIEST_CASE: usize = 64;
/// A function gets at most this many direct calls behind tests, and one more for so many values.
const FREE_GUARDS: usize = 16;
const VALUES_PER_GUARD: usize = 32;

/// A slot that a profile has seen is tested if it has this share of the calls, and if all such
/// slots together have this other share.
const SEEN_SHARE: f64 = 0.1;
const ALL_SEEN_SHARE: f64 = 0.7;

struct Guards<'a> {
    /// Slots in the order of their tests, each with its function. For a switch they rise.
    targets: Vec<(u64, u32)>,
    /// Whether these are all that are predicted.
    are_all: bool,
    seen: Option<&'a Tally>,
}

pub fn run(func: &mut Function, cx: &mut Context) -> Outcome {
    known(func, cx);
    let (cfg, mut guarded) = (OnceCell::new(), FxHashMap::default());
    let mut budget = FREE_GUARDS + func.value_count() / VALUES_PER_GUARD;
    for (block, call) in indirect_calls(func) {
        let cfg = cfg.get_or_init(|| Cfg::new(func));
        let (offset, last) = (func[call].offset, func[call].args[func[call].args.len() - 1]);
        let value = (Tracer { module: cx.module, func, cfg, index: cx.index }, last);
        let (ty, number) = match func[call].op {
            Op::Call(Callee::Indirect { ty, table }) => (ty, table),
            Op::Call(Callee::Ref(ty)) => {
                match cx.program.prove(ty, value) {
                    Ok(target) => _ = call_directly(func, cx, (block, call), target),
                    Err(why) => cx.gate.refuse(offset, why),
                }
                continue;
            }
            _ => unreachable!("the call is indirect"),
        };
        let is_doomed = matches!(func[block].terminator.flow, Flow::Trap(_));
        let start = cx.program.function(cx.index).map(|own| own.body.range().start as u32);
        let seen = start.and_then(|start| cx.program.guide.slots(cx.index, offset - start));
        let mut how = "";
        let guards = match cx.program.constant_table(number) {
            None => Err("the table can change".into()),
            Some(_) if func.as_int(last).is_some() => {
                Err("the slot defines no function of this type".into())
            }
            Some(_) if func[block].cold || is_doomed || func.caught_call(block) == Some(call) => {
                continue;
            }
            Some(_) if func.is_rare(block) => Err("the call hardly ever runs".into()),
            Some(table) if let Some(guards) = seen.and_then(|seen| most_seen(table, ty, seen)) => {
                how = ", for the targets that the profile has seen";
                Ok(guards)
            }
            Some(table) => match cx.program.predict((number, ty), value) {
                Ok(slots) => {
                    let target = |slot| Some((slot, table.function_at(slot)?));
                    choose(cx, slots.into_iter().filter_map(target).collect(), seen, &mut budget)
                }
                Err(count) => Err(format!("{count} possible targets, or more")),
            },
        };
        match guards {
            Ok(guards) => {
                let count = guards.targets.len();
                if cx
                    .gate
                    .allow(offset, format_args!("put {count} calls behind tests of the index{how}"))
                {
                    guarded.insert(call, guards);
                }
            }
            Err(why) => cx.gate.refuse(offset, why),
        }
    }
    cx.gate.grew_for_speed |= !guarded.is_empty();
    replace_insts(func, &guarded, guard);
    Ok(())
}

/// Binds the calls whose index or reference is a constant, and lists them.
pub fn known(func: &mut Function, cx: &mut Context) -> Vec<Inst> {
    let mut bound = Vec::new();
    for (block, call) in indirect_calls(func) {
        let last = func[call].args[func[call].args.len() - 1];
        let target = match (func[call].op, func.as_int(last), func.producer(last).map(|p| p.op)) {
            (Op::Call(Callee::Indirect { ty, table }), Some(slot), _) => {
                let table = cx.program.constant_table(table);
                table
                    .filter(|table| table.type_at(slot) == Some(ty))
                    .and_then(|t| t.function_at(slot))
            }
            (Op::Call(Callee::Ref(ty)), _, Some(Op::RefFunc(target))) => {
                (cx.module.function_type(target) == cx.module.func_type(ty)).then_some(target)
            }
            _ => None,
        };
        if target.is_some_and(|target| call_directly(func, cx, (block, call), target)) {
            bound.push(call);
        }
    }
    bound
}

fn indirect_calls(func: &Function) -> Vec<(Block, Inst)> {
    let insts = |&block: &Block| func[block].insts.iter().map(move |&inst| (block, inst));
    let is_indirect = |&(_, inst): &(Block, Inst)| {
        matches!(func[inst].op, Op::Call(Callee::Indirect { .. } | Callee::Ref(_)))
    };
    func.layout.iter().flat_map(insts).filter(is_indirect).collect()
}

fn call_directly(func: &mut Function, cx: &mut Context, at: (Block, Inst), target: u32) -> bool {
    let ((block, call), offset) = (at, func[at.1].offset);
    if !cx.gate.allow(offset, format_args!("called function {target} directly")) {
        return false;
    }
    cx.gate.grew_for_speed = true;
    func[call].op = Op::Call(Callee::Direct(target));
    let last = func[call].args.pop().expect("an index or a reference");
    if func.ty(last).as_reference_type().is_some_and(|ty| ty.is_nullable()) {
        let op = Op::Ref(RefOp::RefAsNonNull, [0; 2]);
        let (_, results) = op.signature(cx.module, || func.ty(last));
        let test = func.new_inst(op, &[last], &results, offset);
        let position = func[block].insts.iter().position(|&inst| inst == call);
        func[block].insts.insert(position.expect("a call in its block"), test);
    }
    true
}

/// The profile may be wrong, so the table has the last word on what is in a slot.
fn most_seen<'a>(table: &ConstantTable, ty: u32, seen: &'a Tally) -> Option<Guards<'a>> {
    let mut slots = seen.ranked();
    slots.retain(|&(slot, share)| share >= SEEN_SHARE && table.type_at(slot) == Some(ty));
    slots.truncate(MOST_TESTS);
    let target = |&(slot, _): &(u64, f64)| Some((slot, table.function_at(slot)?));
    let targets = slots.iter().map(target).collect::<Option<_>>()?;
    let share: f64 = slots.iter().map(|&(_, share)| share).sum();
    (share >= ALL_SEEN_SHARE).then_some(Guards { targets, are_all: false, seen: Some(seen) })
}

fn choose<'a>(
    cx: &Context,
    mut targets: Vec<(u64, u32)>,
    seen: Option<&'a Tally>,
    budget: &mut usize,
) -> Result<Guards<'a>, String> {
    let predicted = targets.len();
    if predicted > MOST_TESTS {
        targets.retain(|&(_, target)| {
            let outline = cx.program.function(target).map(|defined| defined.outline);
            outline.is_some_and(|it| it.weight <= HEAVIEST_CASE && !it.has_loop)
        });
    }
    let (Some(&(first, _)), Some(&(last, _))) = (targets.first(), targets.last()) else {
        return Err(format!("{predicted} possible targets, and no small one"));
    };
    if 2 * targets.len() < predicted
        || (targets.len() > MOST_TESTS && last - first >= WIDEST_SWITCH)
    {
        return Err(format!("{predicted} possible targets, too large or far apart for a switch"));
    }
    *budget = budget.checked_sub(targets.len()).ok_or("the function has guards enough")?;
    Ok(Guards { are_all: targets.len() == predicted, targets, seen })
}

fn guard(func: &mut Function, Gap { inst: call, before, after }: Gap, guards: &Guards) {
    let (offset, all_args) = (func[call].offset, func[call].args.clone());
    let (&index, args) = all_args.split_last().expect("an index into the table");
    let new_block = |func: &mut Function| {
        let block = func.new_block(offset);
        func.layout.push(block);
        block
    };
    let end_with_call = |func: &mut Function, block: Block, op: Op, args: &[Value]| {
        let copy = copy_inst(func, call, args);
        func[copy].op = op;
        func[block].insts.push(copy);
        let results: Values = func[copy].results().collect();
        func[block].terminator = Terminator::jump(Edge::with(after, results));
    };
    // Each way counts once more than was seen, since the profile only has lower bounds.
    let weight =
        |count: Option<u64>| count.map_or(Weight::UNKNOWN, |n| Weight::new(n as f64 + 1.0));
    let direct = |func: &mut Function, (slot, target): (u64, u32)| {
        let block = new_block(func);
        end_with_call(func, block, Op::Call(Callee::Direct(target)), args);
        Edge::new(block, &[]).weighing(weight(guards.seen.map(|seen| seen.count(slot))))
    };
    let (targets, mut rest) = (&guards.targets, before);
    let left_after = |tests: usize| {
        let less = |seen: &Tally, left: u64, slot| left.saturating_sub(seen.count(slot));
        let tested = targets[..tests].iter();
        weight(guards.seen.map(|seen| tested.fold(seen.total, |left, it| less(seen, left, it.0))))
    };
    if targets.len() > MOST_TESTS && func.width(index) == Width::W32 {
        let (first, last) = (targets[0].0, targets[targets.len() - 1].0);
        let mut cases = vec![targets.len() as u32; (last - first) as usize + 2];
        (0..).zip(targets).for_each(|(edge, (slot, _))| cases[(slot - first) as usize] = edge);
        let mut b = Builder { func, block: before, offset };
        let case = b.int_imm(IntOp::Add, index, first.wrapping_neg());
        let mut switch = Terminator::leave(Flow::Switch(cases.into()), &[case], offset);
        switch.edges.extend(targets.iter().map(|&target| direct(func, target)));
        rest = new_block(func);
        switch.edges.push(Edge::new(rest, &[]).weighing(left_after(targets.len())));
        func[before].terminator = switch;
    } else {
        for (tests, &(slot, target)) in (1..).zip(targets) {
            let (hit, miss) = (direct(func, (slot, target)), new_block(func));
            let onward = Edge::new(miss, &[]).weighing(left_after(tests));
            let matches = Builder { func, block: rest, offset }.compare_imm(Cmp::Eq, index, slot);
            func[rest].terminator = Terminator::branch(matches, hit, onward);
            rest = miss;
        }
    }
    func[rest].cold = guards.are_all;
    end_with_call(func, rest, func[call].op, &all_args);
}
