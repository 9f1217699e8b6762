//! Folds the arithmetic that ends a condition into the list of a `br_table`.
//!
//! `x == 3` and a branch are three billed operators after `x`, and a table on `x` is one. Sound
//! because the table sends every value that `x` can have where the arithmetic would have.

use super::constants::encoded_size;
use super::flat::{Exit, Node};
use super::scopes::{Kind as ScopeKind, Scope};
use super::trees::Step;
use crate::Goal;
use crate::analysis::Ranges;
use crate::costs::Kind;
use crate::ir::{Function, IntOp, Op, Value, Width};
use crate::purse::Purse;

/// How far a table may grow.
const MOST_ENTRIES: u64 = 1024;
/// What a table adds to a branch: its length, its default, and a block to fall out of.
const TABLE_BYTES: i64 = 5;
/// The share of an operator that is lost because a table has no `else`, which is a free jump.
const LOST_ELSE: f64 = 0.25;

pub fn tabulate(func: &Function, nodes: &mut [Node], purse: &mut Purse) {
    let ranges = Ranges { func, cfg: None };
    for node in nodes {
        while absorb_last_operator(ranges, node, purse).is_some() {}
    }
}

/// Gives a table to each branch that `scopes` leave in need of an `eqz`, and says whether any got one.
pub fn spare_negations(nodes: &mut [Node], scopes: &[Scope], purse: &mut Purse) -> bool {
    let mut is_if = vec![false; nodes.len()];
    scopes
        .iter()
        .for_each(|scope| is_if[scope.start] |= matches!(scope.kind, ScopeKind::If { .. }));
    let fuel = purse.cost(Kind::I32Eqz) + purse.cost(Kind::BrIf) - purse.cost(Kind::BrTable);
    let mut has_changed = false;
    for (index, node) in nodes.iter_mut().enumerate() {
        if let Exit::Branch([then, otherwise]) = node.exit
            && then == index + 1
            && !(is_if[index] || node.negates_freely())
            && purse.affords(node.weight * fuel, TABLE_BYTES - 1)
        {
            (node.exit, has_changed) = (Exit::Table(vec![otherwise, then]), true);
        }
    }
    has_changed
}

fn absorb_last_operator(ranges: Ranges, node: &mut Node, purse: &mut Purse) -> Option<()> {
    let func = ranges.func;
    let &[.., supplier, Step::Const(constant), last] = &node.code[..] else { return None };
    let op = match last {
        Step::Compare(cmp, Width::W32) => Op::Compare(cmp, Width::W32),
        Step::Inst(inst) => func[inst].op,
        _ => return None,
    };
    let bits = func.as_int(constant)?;
    let two_ways;
    let (old, is_table) = match node.exit {
        // An engine takes longer over a table than over a branch.
        Exit::Branch([then, otherwise]) if purse.goal == Goal::Fuel => {
            two_ways = [otherwise, then];
            (&two_ways[..], false)
        }
        Exit::Table(ref targets) => (&targets[..], true),
        _ => return None,
    };
    let highest = supplied(func, supplier).map_or(Width::W32.mask(), |it| ranges.of(it).max);
    let last_entry = steady_from(op, bits, highest, old.len() as u64).unwrap_or(highest);
    if last_entry.min(highest) >= MOST_ENTRIES {
        return None;
    }
    let target = |operand| {
        let index = match op {
            Op::Compare(cmp, Width::W32) => cmp.eval(Width::W32, operand, bits).into(),
            Op::Int(op, Width::W32) if !op.divides() => op.eval(Width::W32, operand, bits)?,
            _ => return None,
        };
        Some(old[(index as usize).min(old.len() - 1)])
    };
    let mut new = (0..=last_entry.min(highest)).map(target).collect::<Option<Vec<_>>>()?;
    while let [.., a, b] = new[..]
        && a == b
    {
        new.pop();
    }
    // Every node has to keep a way in.
    let mut reached = new.clone();
    reached.sort_unstable();
    if !old.iter().all(|target| reached.binary_search(target).is_ok()) {
        return None;
    }

    let mut fuel = purse.cost(Kind::I32Const) + purse.cost(Kind::I32Add);
    let mut bytes = new.len() as i64 - old.len() as i64;
    bytes -= 1 + encoded_size(func.as_const(constant)?) as i64;
    if !is_table {
        fuel += purse.cost(Kind::BrIf) - purse.cost(Kind::BrTable);
        fuel -= LOST_ELSE * purse.cost(Kind::Br) + purse.cost(Kind::Block) + purse.cost(Kind::End);
        bytes += TABLE_BYTES;
    }
    let is_wanted = bytes <= 0 || purse.goal == Goal::Fuel;
    (is_wanted && purse.affords(node.weight * fuel, bytes)).then(|| {
        node.code.truncate(node.code.len() - 2);
        node.exit = Exit::Table(new);
    })
}

/// The value that `step` leaves on top of the stack.
fn supplied(func: &Function, step: Step) -> Option<Value> {
    match step {
        Step::Get(value) | Step::Tee(value) => Some(value),
        Step::Inst(inst) => func[inst].results().next_back(),
        _ => None,
    }
}

/// An operand from which on, up to `highest`, `op` with `bits` leads a table of `entries` to one
/// target.
fn steady_from(op: Op, bits: u64, highest: u64, entries: u64) -> Option<u64> {
    let sign = Width::W32.sign_bit();
    match op {
        Op::Compare(cmp, _) if !cmp.is_signed() || highest.max(bits) < sign => Some(bits + 1),
        Op::Int(IntOp::Sub, _) => Some(bits + entries),
        Op::Int(IntOp::Add, _) => Some((bits.wrapping_neg() & Width::W32.mask()) + entries),
        _ => None,
    }
}
