//! Puts control flow in the place of calls and other instructions.

use crate::ir::{Block, Edge, Flow, Function, Guess, Inst, Terminator, Value, Values};
use crate::passes::edit::drop_unreachable;
use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;

/// The gap that an instruction has left.
pub struct Gap {
    pub inst: Inst,
    /// The block that ran up to it. It needs a terminator.
    pub before: Block,
    /// The block that goes on. Its parameters are its results.
    pub after: Block,
}

/// Takes out each instruction that has a plan, and lets `fill` append blocks to the layout in its place.
/// None of them has edges for exceptions.
pub fn replace_insts<Plan>(
    func: &mut Function,
    plans: &FxHashMap<Inst, Plan>,
    mut fill: impl FnMut(&mut Function, Gap, &Plan),
) {
    if plans.is_empty() {
        return;
    }
    for mut block in std::mem::take(&mut func.layout) {
        func.layout.push(block);
        let terminator = func.take_terminator(block);
        for inst in std::mem::take(&mut func[block].insts) {
            let Some(plan) = plans.get(&inst) else {
                func[block].insts.push(inst);
                continue;
            };
            let after = func.new_block(func[inst].offset);
            (func[after].cold, func[after].heat) = (func[block].cold, func[block].heat);
            for result in func[inst].results() {
                let param = func.add_param(after, func.ty(result));
                func.alias(result, param);
            }
            fill(func, Gap { inst, before: block, after }, plan);
            func.layout.push(after);
            block = after;
        }
        func[block].terminator = terminator;
    }
    drop_unreachable(func);
    func.resolve_aliases();
}

/// Fills a gap with a copy of `callee`, all of which takes the offset of the call, or else a number
/// that leads there: see [`Inlined`](crate::ir::Inlined).
pub fn insert_body(func: &mut Function, Gap { inst: call, before, after }: Gap, callee: &Function) {
    let (offset, own_offset) = (func[call].offset, func.own_offset(func[call].offset));
    let mut inlined = func.inlined.take();
    let records = inlined.as_mut().zip(callee.inlined.as_ref());
    let mut adopt = records.map(|(own, other)| own.adopt(other, offset));
    let mut place = move |original| adopt.as_mut().map_or(offset, |adopt| adopt(original));
    let mut blocks = SecondaryMap::<Block, Option<Block>>::new();
    let mut values = SecondaryMap::<Value, Option<Value>>::new();
    for &original in &callee.layout {
        let block = *blocks[original].insert(func.new_block(place(callee[original].offset)));
        func.layout.push(block);
        func[block].cold = func[before].cold || callee[original].cold;
        func[block].trips = callee[original].trips;
        for &param in &callee[original].params {
            values[param] = Some(func.add_param(block, callee.ty(param)));
        }
        for data in callee[original].insts.iter().map(|&inst| &callee[inst]) {
            let types: Vec<_> = data.results().map(|result| callee.ty(result)).collect();
            let copy = func.new_inst(data.op, &data.args, &types, place(data.offset));
            func[block].insts.push(copy);
            data.results().zip(func[copy].results()).for_each(|(old, new)| values[old] = Some(new));
        }
    }

    let copy_of = |original: Block| blocks[original].expect("a block in the layout");
    for &original in &callee.layout {
        let (block, mut terminator) = (copy_of(original), callee[original].terminator.clone());
        terminator.edges.iter_mut().for_each(|edge| edge.to = copy_of(edge.to));
        let offset = place(terminator.offset);
        if terminator.flow == Flow::Return {
            terminator = Terminator::jump(Edge::with(after, terminator.args));
        }
        func[block].terminator = Terminator { offset, ..terminator };
        func.map_uses(block, |func, value| match callee.as_const(value) {
            Some(constant) => func.constant(constant),
            None => values[value].expect("a value in the layout"),
        });
    }
    drop(place);
    func.inlined = inlined;
    // A value that has gone from the callee has no copy.
    let guess =
        |guess: &Guess| Some(Guess { at: own_offset, value: values[guess.value]?, ..*guess });
    func.guesses.extend(callee.guesses.iter().filter_map(guess));
    let args: Values = func[call].args.clone();
    func[before].terminator = Terminator::jump(Edge::with(copy_of(callee.entry()), args));
}
