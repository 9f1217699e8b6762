//! Moves arithmetic that a loop does not use itself to the places after it that do.
//!
//! Needs nothing. A pure instruction in a loop whose uses are all outside the loop is computed at
//! each of them instead. That is what takes exit values out of a fast copy. Sound because its
//! operands dominate those uses, and cannot be defined anew on the way there without it being too.

use crate::analysis::{Cfg, Loops};
use crate::ir::{Block, Function, Inst, Value, Values};
use crate::passes::edit::{Editor, copy_inst, edges_from, split_edge};
use crate::passes::{Context, Outcome};
use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

/// The most copies made of one instruction in machine code. Wasm, where size counts, gets one.
const MOST_COPIES: usize = 32;

pub fn run(func: &mut Function, cx: &mut Context) -> Outcome {
    let cfg = Cfg::new(func);
    let loops = Loops::new(func, &cfg);
    if loops.all().next().is_none() {
        return Ok(());
    }
    give_exit_arguments_blocks(func, &loops)?;
    let cfg = Cfg::new(func);
    let loops = Loops::new(func, &cfg);
    let most_copies = if cx.target.machine.is_some() { MOST_COPIES } else { 1 };

    // Going backwards, every use of a value has found its place before its definition is seen.
    let mut users = SecondaryMap::<Value, SmallVec<Block, 2>>::new();
    let note = |users: &mut SmallVec<Block, 2>, block| {
        if users.len() <= most_copies && !users.contains(&block) {
            users.push(block);
        }
    };
    let mut arrivals = SecondaryMap::<Block, Vec<Inst>>::new();
    for &block in cfg.order().iter().rev() {
        let Some(this) = loops.of(block) else {
            func.uses_in(block).for_each(|value| note(&mut users[value], block));
            continue;
        };
        func[block].terminator.uses().for_each(|value| note(&mut users[value], block));
        // A use in some other loop would run more often there than it does here.
        let is_after = |&user: &Block| {
            !loops.contains(this, user) && loops.of(user).is_none_or(|l| loops.contains(l, block))
        };
        let mut insts = std::mem::take(&mut func[block].insts);
        insts.reverse();
        insts.retain(|&inst| {
            let can_move = func.effects(inst).is_pure() && func[inst].results().len() == 1;
            let places = can_move.then(|| users[func[inst].result()].clone());
            let places = places.filter(|places| {
                (1..=most_copies).contains(&places.len())
                    && places.iter().all(is_after)
                    && cx.gate.allow(func[inst].offset, "moved a computation to after its loop")
            });
            places.iter().flatten().for_each(|&place| arrivals[place].push(inst));
            for &place in places.as_deref().unwrap_or(&[block]) {
                func[inst].args.iter().for_each(|&arg| note(&mut users[arg], place));
            }
            places.is_none()
        });
        insts.reverse();
        func[block].insts = insts;
    }

    for (block, insts) in arrivals.iter().filter(|(_, insts)| !insts.is_empty()) {
        let mut copies = FxHashMap::default();
        let mut front = Vec::new();
        for &inst in insts.iter().rev() {
            let args: Values =
                func[inst].args.iter().map(|a| *copies.get(a).unwrap_or(a)).collect();
            let copy = copy_inst(func, inst, &args);
            copies.insert(func[inst].result(), func[copy].result());
            front.push(copy);
        }
        func.map_uses(block, |_, value| *copies.get(&value).unwrap_or(&value));
        func[block].insts.splice(0..0, front);
    }
    Ok(())
}

/// Makes the arguments of an edge that leaves a loop count as used outside it.
fn give_exit_arguments_blocks(func: &mut Function, loops: &Loops) -> Outcome {
    let mut editor = Editor::default();
    for this in loops.all() {
        for &block in loops.own_blocks(this) {
            for edge in edges_from(func, block) {
                let is_computed = func[edge].args.iter().any(|&arg| func.producer(arg).is_some());
                if is_computed && !loops.contains(this, func[edge].to) {
                    editor.place_after(block, split_edge(func, edge));
                }
            }
        }
    }
    editor.finish(func)
}
