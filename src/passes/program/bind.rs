//! Turns calls through a constant table into direct calls.
//!
//! Needs nothing. A call at a constant index becomes direct. Where the table has only a few
//! functions of the called type, the index is compared with their slots, and the indirect call
//! stays behind for every other index. Sound because at such a slot none of the call's checks can
//! fail, and its fuel has been charged already.

use super::splice::{Gap, replace_calls};
use crate::ir::{Block, Builder, Callee, Cmp, Edge, Function, Op, Terminator, Value, Values};
use crate::passes::edit::copy_inst;
use crate::passes::{Context, Outcome};
use rustc_hash::FxHashMap;
use std::collections::BTreeMap;

/// The most slots that one call's index is compared with.
const MOST_GUARDS: usize = 2;

pub fn run(func: &mut Function, cx: &mut Context) -> Outcome {
    let mut guarded = FxHashMap::default();
    for block in func.layout.clone() {
        for position in 0..func[block].insts.len() {
            let inst = func[block].insts[position];
            let Op::Call(Callee::Indirect { ty, table }) = func[inst].op else { continue };
            let (offset, index) = (func[inst].offset, func[inst].args[func[inst].args.len() - 1]);
            let Some(table) = cx.program.constant_table(table) else {
                cx.gate.refuse(offset, "the table can change");
                continue;
            };
            let Some(targets) = table.targets(ty) else {
                cx.gate.refuse(offset, "the table defines no function of this type");
                continue;
            };
            match func.as_int(index).map(|slot| targets.get(&slot)) {
                Some(Some(&target)) => {
                    if cx.gate.allow(offset, format_args!("called function {target} directly")) {
                        func[inst].op = Op::Call(Callee::Direct(target));
                        func[inst].args.pop();
                    }
                }
                Some(None) => cx.gate.refuse(offset, "the slot defines no function of this type"),
                None if func[block].cold || func.caught_call(block) == Some(inst) => {}
                None if targets.len() > MOST_GUARDS => {
                    cx.gate.refuse(offset, format_args!("{} possible targets", targets.len()));
                }
                None => {
                    if cx.gate.allow(offset, "put direct calls behind tests of the index") {
                        guarded.insert(inst, targets);
                    }
                }
            }
        }
    }
    cx.gate.grew_for_speed |= !guarded.is_empty();
    replace_calls(func, &guarded, |func, gap, targets| guard(func, gap, targets));
    Ok(())
}

fn guard(func: &mut Function, Gap { call, before, after }: Gap, targets: &BTreeMap<u64, u32>) {
    let (offset, all_args) = (func[call].offset, func[call].args.clone());
    let (&index, args) = all_args.split_last().expect("an index into the table");
    let end_with_call = |func: &mut Function, block: Block, op: Op, args: &[Value]| {
        let copy = copy_inst(func, call, args);
        func[copy].op = op;
        func[block].insts.push(copy);
        let results: Values = func[copy].results().collect();
        func[block].terminator = Terminator::jump(Edge { to: after, args: results });
    };
    let mut test = before;
    for (&slot, &target) in targets {
        let [hit, miss] = [(); 2].map(|()| func.new_block(offset));
        func.layout.extend([hit, miss]);
        let matches = Builder { func, block: test, offset }.compare_imm(Cmp::Eq, index, slot);
        func[test].terminator =
            Terminator::branch(matches, Edge::new(hit, &[]), Edge::new(miss, &[]));
        end_with_call(func, hit, Op::Call(Callee::Direct(target)), args);
        test = miss;
    }
    func[test].cold = true;
    end_with_call(func, test, func[call].op, &all_args);
}
