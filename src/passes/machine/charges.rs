//! Places the additions to the fuel counter.
//!
//! Needs nothing. Every value of the counter is some root plus a constant. This pass holds one of
//! them at a time, and adds to it only where a check, a store or a merge needs another. A merge
//! takes whatever the first edge into it holds, and the difference is made up later, so that edge
//! needs no addition. Sound because each use still gets the same sum.
//!
//! A store of the counter goes if another follows before anything can trap or look at it.

use crate::analysis::{Cfg, EdgeId};
use crate::ir::{Block, Builder, Def, Flow, Function, IntOp, Op, State, Type, Value};
use crate::passes::edit::{Editor, edges_from, split_edge};
use crate::passes::{Context, Outcome};
use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;

/// `value` is `root + amount`.
#[derive(Clone, Copy)]
struct Held {
    root: Value,
    amount: u64,
    value: Value,
}

pub fn run(func: &mut Function, cx: &mut Context) -> Outcome {
    let offset = func[func.entry()].offset;
    if !cx.gate.allow(offset, "merged fuel charges") {
        return Ok(());
    }
    let cfg = Cfg::new(func);
    drop_overwritten_stores(func, &cfg);
    let mut editor = Editor::default();
    let counters = counter_params(func, &cfg);
    // What is missing from each counter parameter. Wherever the count is used, it is added back.
    let mut deferred = FxHashMap::<Value, u64>::default();
    let mut at_end = SecondaryMap::<Block, Option<Held>>::new();
    for &block in cfg.order() {
        let insts = std::mem::take(&mut func[block].insts);
        let mut b = Builder::new(func, block);
        let mut held = if let [only] = cfg.incoming(block) { at_end[only.from] } else { None };
        if let Some(slot) = counters[block] {
            held = Some(defer(&mut b, slot, &deferred));
        }
        for inst in insts {
            if matches!(b.func[inst].op, Op::FuelCheck | Op::FuelStore) {
                let (root, amount) = split(b.func, b.func[inst].args[0]);
                b.func[inst].args[0] = hold(&mut b, &mut held, root, amount);
            }
            b.func[block].insts.push(inst);
        }
        // An edge that is seldom taken gets a block for its addition, and goes on from the others.
        let is_back = |func: &Function, edge: EdgeId| cfg.is_back_edge(block, func[edge].to);
        let repeats = edges_from(b.func, block).any(|edge| is_back(b.func, edge));
        let is_seldom = |func: &Function, edge: EdgeId| {
            func[block].terminator.flow == Flow::Branch
                && !is_back(func, edge)
                && (repeats || (func[func[edge].to].cold && !func[block].cold))
        };
        let mut edges: Vec<_> =
            edges_from(b.func, block).map(|e| (is_seldom(b.func, e), e)).collect();
        edges.sort_by_key(|&(is_seldom, edge)| (is_seldom, is_back(b.func, edge)));
        for (is_seldom, edge) in edges {
            let to = b.func[edge].to;
            let Some(slot) = counters[to] else { continue };
            let (root, amount) = split(b.func, b.func[edge].args[slot]);
            let has = held.filter(|held| held.root == root).map_or(0, |held| held.amount);
            let missing = *deferred.entry(b.func[to].params[slot]).or_insert_with(|| {
                // A loop checks the counter at once, so it should have all of it.
                let is_loop = !cfg.entries_and_back_edges(to).1.is_empty();
                if is_loop { 0 } else { amount.wrapping_sub(has) }
            });
            let amount = amount.wrapping_sub(missing);
            if is_seldom && amount != has {
                let detour = EdgeId { from: split_edge(b.func, edge), slot: 0 };
                editor.place_before(to, detour.from);
                let b = &mut Builder::new(b.func, detour.from);
                b.func[detour].args[slot] = hold(b, &mut { held }, root, amount);
            } else {
                b.func[edge].args[slot] = hold(&mut b, &mut held, root, amount);
            }
        }
        at_end[block] = held;
    }
    editor.finish(func)
}

fn drop_overwritten_stores(func: &mut Function, cfg: &Cfg) {
    // Whether every path from the start of a block stores first. A back edge counts as one that does not.
    let mut overwrites = SecondaryMap::<Block, bool>::new();
    for &block in cfg.order().iter().rev() {
        let terminator = &func[block].terminator;
        let mut is_dead =
            !terminator.edges.is_empty() && terminator.successors().all(|to| overwrites[to]);
        let mut insts = std::mem::take(&mut func[block].insts);
        insts.reverse();
        insts.retain(|&inst| match func[inst].op {
            Op::FuelStore => !std::mem::replace(&mut is_dead, true),
            // If it fires, it makes its own store.
            Op::FuelCheck => true,
            _ => {
                let effects = func.effects(inst);
                is_dead &= !effects.traps && !effects.reads.overlaps(State::FUEL);
                true
            }
        });
        insts.reverse();
        (func[block].insts, overwrites[block]) = (insts, is_dead);
    }
}

/// `counter + amount`. Cranelift would make one slow instruction of two additions in a row, and keep
/// the first as well, so the second is a subtraction.
pub fn add_charge(b: &mut Builder, counter: Value, amount: u64) -> Value {
    match b.func.producer(counter).map(|inst| inst.op) {
        Some(Op::Int(IntOp::Add, _)) => b.int_imm(IntOp::Sub, counter, amount.wrapping_neg()),
        _ => b.int_imm(IntOp::Add, counter, amount),
    }
}

/// The operands of [`add_charge`].
pub fn as_charge(func: &Function, value: Value) -> Option<(Value, u64)> {
    let sum = func.producer(value)?;
    let amount = func.as_int(*sum.args.get(1)?)?;
    match sum.op {
        Op::Int(IntOp::Add, _) => Some((sum.args[0], amount)),
        Op::Int(IntOp::Sub, _) => Some((sum.args[0], amount.wrapping_neg())),
        _ => None,
    }
}

/// Replaces the counter parameter of the current block by one that lacks its deferred amount.
fn defer(b: &mut Builder, slot: usize, deferred: &FxHashMap<Value, u64>) -> Held {
    let mut param = b.func[b.block].params[slot];
    if let Some(&missing @ 1..) = deferred.get(&param) {
        let (whole, partial) = (param, b.func.add_param(b.block, Type::I64));
        b.func[b.block].params.swap_remove(slot);
        let sum = b.int_imm(IntOp::Add, partial, missing);
        b.func.alias(whole, sum);
        param = partial;
    }
    Held { root: param, amount: 0, value: param }
}

/// Gives `root + amount`, and holds that from now on.
fn hold(b: &mut Builder, held: &mut Option<Held>, root: Value, amount: u64) -> Value {
    let from =
        held.filter(|held| held.root == root).unwrap_or(Held { root, amount: 0, value: root });
    let value = add_charge(b, from.value, amount.wrapping_sub(from.amount));
    *held = Some(Held { root, amount, value });
    value
}

/// A value as a root and a constant.
fn split(func: &mut Function, value: Value) -> (Value, u64) {
    let (mut root, mut amount) = (func.resolve(value), 0u64);
    // Folding leaves one addition, and a deferred parameter is one more.
    for _ in 0..2 {
        if let Some((inner, constant)) = as_charge(func, root) {
            (root, amount) = (func.resolve(inner), amount.wrapping_add(constant));
        }
    }
    (root, amount)
}

/// For each block, the position of a parameter that flows to a fuel check or store.
fn counter_params(func: &mut Function, cfg: &Cfg) -> SecondaryMap<Block, Option<usize>> {
    let insts = cfg.order().iter().flat_map(|&block| &func[block].insts).map(|&inst| &func[inst]);
    let uses = insts.filter(|inst| matches!(inst.op, Op::FuelCheck | Op::FuelStore));
    let mut work: Vec<Value> = uses.map(|inst| inst.args[0]).collect();
    let mut slots = SecondaryMap::<Block, Option<usize>>::new();
    while let Some(value) = work.pop() {
        let (root, _) = split(func, value);
        if let Def::Param(block) = func.def(root)
            && slots[block].is_none()
        {
            let slot = *slots[block].insert(func.param_slot(root));
            work.extend(cfg.incoming(block).iter().map(|&edge| func[edge].args[slot]));
        }
    }
    slots
}
