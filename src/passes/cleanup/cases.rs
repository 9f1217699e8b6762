//! Turns a switch with few cases, as on the tag of an enum, into comparisons.
//!
//! Needs nothing. Cranelift gives every switch a jump table, which costs a load and an indirect
//! jump. Sound because the comparisons choose the same edge for every index.

use crate::ir::{Block, Builder, Cmp, Edge, Flow, Function, Terminator, Value};
use crate::passes::{Context, Outcome};

/// The most runs of neighbouring cases with one edge.
const MOST_RUNS: usize = 6;

pub fn run(func: &mut Function, cx: &mut Context) -> Outcome {
    for block in std::mem::take(&mut func.layout) {
        func.layout.push(block);
        let Terminator { flow: Flow::Switch(cases), args, edges, offset } = &func[block].terminator
        else {
            continue;
        };
        let starts = (0..cases.len()).filter(|&at| at == 0 || cases[at] != cases[at - 1]);
        let runs = starts.map(|at| (at as u64, edges[cases[at] as usize].clone()));
        let runs: Vec<_> = runs.take(MOST_RUNS + 1).collect();
        if (2..=MOST_RUNS).contains(&runs.len())
            && cx.gate.allow(*offset, "turned a small switch into comparisons")
        {
            cx.gate.grew_for_speed |= !func[block].cold;
            search(func, block, args[0], &runs);
        }
    }
    Ok(())
}

/// Ends `block` with a binary search among `runs`, each of which has its first index.
fn search(func: &mut Function, block: Block, index: Value, runs: &[(u64, Edge)]) {
    let (low, high) = runs.split_at(runs.len() / 2);
    let is_low = Builder::new(func, block).compare_imm(Cmp::LtU, index, high[0].0);
    let [low, high] = [low, high].map(|half| {
        if let [(_, only)] = half {
            return only.clone();
        }
        let next = func.new_block(func[block].offset);
        func[next].cold = func[block].cold;
        func.layout.push(next);
        search(func, next, index, half);
        Edge::new(next, &[])
    });
    func[block].terminator = Terminator::branch(is_low, low, high);
}
