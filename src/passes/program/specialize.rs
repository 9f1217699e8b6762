//! The specializer: it propagates what is known through a function until nothing more follows.
//!
//! Needs nothing. A round folds operators, fixed globals and fixed memory, forwards stores and
//! decides branches. That may give a call its target, as when a method is loaded from a fixed table,
//! or give a chosen function a constant. Those calls are bound and inlined, and another round
//! starts. A callee that gets constants goes through the same before its size is judged.
//!
//! Sound because each step is a pass that is sound by itself. It ends because it never runs a loop
//! of the program: rounds are counted, calls are unfolded to a fixed depth, and all that is parsed
//! or copied for a function comes out of one budget.

use super::{bind, inline};
use crate::ir::{Callee, Function, Inst, Op};
use crate::passes::cleanup::{dead_code, flow, forward, simplify};
use crate::passes::{Context, Outcome, Run};
use crate::program::Known;

const MOST_ROUNDS: usize = 3;

/// Needs a function that has just been through [`settle`], or its passes.
pub fn run(func: &mut Function, cx: &mut Context) -> Outcome {
    for _ in 0..MOST_ROUNDS {
        let mut calls = cx.step("bind", |cx| bind::known(func, cx));
        let is_chosen = |&inst: &Inst| match func[inst].op {
            Op::Call(Callee::Direct(callee)) => {
                cx.program.function(callee).is_some_and(|callee| callee.is_chosen)
            }
            _ => false,
        };
        calls.extend(
            func.layout.iter().flat_map(|&block| &func[block].insts).filter(|i| is_chosen(i)),
        );
        calls.sort_unstable();
        let is_new = |call| calls.binary_search(&call).is_ok();
        if calls.is_empty() || !cx.step("inline", |cx| inline::some(func, cx, is_new)) {
            break;
        }
        if cx.gate.allow(func[func.entry()].offset, "went on with what the new calls gave") {
            settle(func, cx)?;
        }
    }
    Ok(())
}

/// Makes the uses of parameters those of constants. The parameters stay.
pub fn assume(func: &mut Function, known: &Known) {
    let params = func[func.entry()].params.clone();
    let known = Vec::from_iter(known.iter().map(|&(at, value)| (params[at], func.constant(value))));
    for block in func.layout.clone() {
        func.map_uses(block, |_, value| {
            known.iter().find(|&&(param, _)| param == value).map_or(value, |&(_, known)| known)
        });
    }
}

/// One round.
pub fn settle(func: &mut Function, cx: &mut Context) -> Outcome {
    let passes: [(_, Run); 5] = [
        ("flow", flow::run),
        ("simplify", simplify::run),
        ("flow", flow::run),
        ("forward", forward::run),
        ("dead-code", dead_code::run),
    ];
    passes.into_iter().try_for_each(|(name, run)| cx.run(name, run, func))
}
