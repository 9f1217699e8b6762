//! Lets one test stand for several fuel checks in a row, as inlining leaves them.
//!
//! Needs the charges placed. The counter only climbs, so if it is still negative with all that is
//! added up to the last check, none of them fires. Otherwise a cold copy runs, which has them all.
//! Sound because both copies run the same instructions, but for checks that would have passed.

use super::charges::{add_charge, as_charge};
use crate::ir::{Block, Builder, Cmp, Edge, Function, Inst, Op, Terminator, Type, Value};
use crate::passes::edit::{Editor, Replica};
use crate::passes::{Context, Outcome};
use std::ops::Range;

/// The most instructions that are copied for each check that goes.
const LONGEST_GAP: usize = 8;
/// No sum of charges up to this can wrap the counter.
const LARGEST_CHARGE: u64 = 1 << 32;

pub fn run(func: &mut Function, cx: &mut Context) -> Outcome {
    let (mut editor, mut changed) = (Editor::default(), false);
    for block in func.layout.clone() {
        if !func[block].cold
            && let Some((row, total)) = find_row(func, block)
            && cx.gate.allow(
                func[func[block].insts[row.start]].offset,
                "made one test of several fuel checks",
            )
        {
            merge(func, &mut editor, block, row, total);
            changed = true;
        }
    }
    if changed { editor.finish(func) } else { Ok(()) }
}

/// `value` as another plus a charge.
fn charge(func: &Function, value: Value) -> Option<(Value, u64)> {
    as_charge(func, value).filter(|&(_, cost)| cost < LARGEST_CHARGE)
}

/// The positions from one check to a later one, and what is charged between the two.
fn find_row(func: &Function, block: Block) -> Option<(Range<usize>, u64)> {
    let insts = &func[block].insts;
    let starts_row = |inst: Inst| {
        // The charge for a size can be so high that one more would wrap the counter.
        let is_bounded =
            |root| func.producer(root).is_none_or(|i| matches!(i.op, Op::FuelLoad | Op::FuelCheck));
        func[inst].op == Op::FuelCheck
            && is_bounded(charge(func, func[inst].args[0]).map_or(func[inst].args[0], |sum| sum.0))
    };
    (0..insts.len()).filter(|&at| starts_row(insts[at])).find_map(|first| {
        // The values of the counter since the last check, each with all that has been charged.
        let mut counters = vec![(func[insts[first]].result(), 0)];
        let (mut last, mut row) = (first, None);
        for (at, data) in insts.iter().map(|&inst| &func[inst]).enumerate().skip(first + 1) {
            let charged = |value| counters.iter().find(|it| it.0 == value).map(|it| it.1);
            if at - last > LONGEST_GAP || matches!(data.op, Op::Call(_) | Op::Catch(_)) {
                break;
            } else if data.op == Op::FuelCheck {
                let Some(total) = charged(data.args[0]) else { break };
                (counters, last, row) =
                    (vec![(data.result(), total)], at, Some((first..at + 1, total)));
            } else if let Some((from, cost)) = data.results().find_map(|sum| charge(func, sum))
                && let Some(before) = charged(from)
            {
                counters.push((data.result(), before + cost));
            }
        }
        row
    })
}

fn merge(func: &mut Function, editor: &mut Editor, block: Block, row: Range<usize>, total: u64) {
    let [slow, after] = [(); 2].map(|()| func.new_block(func[block].offset));
    (func[after].insts, func[after].terminator) =
        (func[block].insts.split_off(row.end), func.take_terminator(block));
    func[slow].insts = func[block].insts.split_off(row.start);
    func[slow].terminator = Terminator::jump(Edge::new(after, &[]));
    let copy = Replica::new(func, &[slow]);
    let fast = copy.block(slow);
    func[slow].cold = true;
    [slow, fast, after].into_iter().for_each(|new| editor.place_after(block, new));
    copy.redefine(func, editor, slow);

    let first = func[func[slow].insts[0]].args[0];
    let b = &mut Builder::new(func, block);
    let last = add_charge(b, first, total);
    let is_due = b.compare_imm(Cmp::GeS, last, 0);
    let to_fast = Edge::new(fast, &[first]);
    func[block].terminator = Terminator::branch(is_due, Edge::new(slow, &[]), to_fast);
    // Another row may redefine `first`, and the editor would not see it behind an alias.
    let (start, param) = (func[fast].insts[0], func.add_param(fast, Type::I64));
    func[start].args[0] = param;
    let mut insts = std::mem::take(&mut func[fast].insts);
    let end = insts[insts.len() - 1];
    for check in insts.extract_if(.., |inst| func[*inst].op == Op::FuelCheck).collect::<Vec<_>>() {
        func.alias(func[check].result(), if check == end { last } else { func[check].args[0] });
    }
    func[fast].insts = insts;
}
