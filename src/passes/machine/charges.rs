//! Places the additions to the fuel counter.
//!
//! Needs nothing. Every value of the counter is some root plus a constant. This pass holds one of
//! them at a time, and adds to it only where a check, a store or a merge needs another. A merge
//! takes whatever the first edge into it holds, and the difference is made up later, so that edge
//! needs no addition. Sound because each use still gets the same sum.

use crate::analysis::Cfg;
use crate::ir::{Block, Builder, Def, Function, IntOp, Op, Type, Value};
use crate::passes::edit::edges_from;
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
    if func.layout.len() == 1 || !cx.gate.allow(offset, "merged fuel charges") {
        return Ok(());
    }
    let cfg = Cfg::new(func);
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
        // The value for a back edge is made last, so that a loop's exits go on from that one.
        let mut edges: Vec<_> = edges_from(b.func, block).collect();
        edges.sort_by_key(|&edge| cfg.is_back_edge(block, b.func[edge].to));
        for edge in edges {
            let to = b.func[edge].to;
            let Some(slot) = counters[to] else { continue };
            let (root, amount) = split(b.func, b.func[edge].args[slot]);
            let missing = *deferred.entry(b.func[to].params[slot]).or_insert_with(|| {
                let has = held.filter(|held| held.root == root).map_or(0, |held| held.amount);
                // A loop checks the counter at once, so it should have all of it.
                let is_loop = !cfg.entries_and_back_edges(to).1.is_empty();
                if is_loop { 0 } else { amount.wrapping_sub(has) }
            });
            b.func[edge].args[slot] = hold(&mut b, &mut held, root, amount.wrapping_sub(missing));
        }
        at_end[block] = held;
    }
    func.resolve_aliases();
    Ok(())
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
    let value = b.int_imm(IntOp::Add, from.value, amount.wrapping_sub(from.amount));
    *held = Some(Held { root, amount, value });
    value
}

/// A value as a root and a constant.
fn split(func: &mut Function, value: Value) -> (Value, u64) {
    let (mut root, mut amount) = (func.resolve(value), 0u64);
    // Folding leaves one addition, and a deferred parameter is one more.
    for _ in 0..2 {
        if let Some(inst) = func.producer(root)
            && let Op::Int(IntOp::Add, _) = inst.op
            && let Some(constant) = func.as_int(inst.args[1])
        {
            (root, amount) = (func.resolve(inst.args[0]), amount.wrapping_add(constant));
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
