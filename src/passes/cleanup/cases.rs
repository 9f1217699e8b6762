//! Turns a switch with few cases, as on the tag of an enum, into comparisons. Where a profile shows
//! that one case takes most of a switch's runs, that is tested first.
//!
//! Needs nothing. Cranelift gives every switch a jump table, which costs a load and an indirect
//! jump. Sound because the comparisons choose the same edge for every index.

use crate::ir::{Block, Builder, Cmp, Edge, Flow, Function, IntOp, Terminator, Value, Weight};
use crate::passes::{Context, Outcome};

/// The most runs of neighbouring cases with one edge.
const MOST_RUNS: usize = 6;
/// A case is tested first if it has this share of the runs that come so far.
const HOT_SHARE: f64 = 0.4;
const MOST_HOT_CASES: usize = 3;

/// Neighbouring cases with one edge, whose weight is their part of that edge's.
struct Run {
    first: u64,
    edge: Edge,
}

pub fn run(func: &mut Function, cx: &mut Context) -> Outcome {
    for mut block in std::mem::take(&mut func.layout) {
        func.layout.push(block);
        if !matches!(func[block].terminator.flow, Flow::Switch(_)) {
            continue;
        }
        let (offset, index) = (func[block].terminator.offset, func[block].terminator.args[0]);
        for _ in 0..if func.is_rare(block) { 0 } else { MOST_HOT_CASES } {
            match hot_case(&func[block].terminator) {
                Some(cases) if cx.gate.allow(offset, "tested for a hot case first") => {
                    cx.gate.grew_for_speed = true;
                    block = test_first(func, block, cases);
                }
                _ => break,
            }
        }
        let runs = runs(&func[block].terminator);
        if (2..=MOST_RUNS).contains(&runs.len())
            && cx.gate.allow(offset, "turned a small switch into comparisons")
        {
            cx.gate.grew_for_speed |= !(func[block].cold || func.is_rare(block));
            search(func, block, index, &runs);
        }
    }
    Ok(())
}

/// Stops at one more than [`MOST_RUNS`].
fn runs(Terminator { flow, edges, .. }: &Terminator) -> Vec<Run> {
    let Flow::Switch(cases) = flow else { return Vec::new() };
    let starts = (0..cases.len()).filter(|&at| at == 0 || cases[at] != cases[at - 1]);
    let starts: Vec<usize> = starts.take(MOST_RUNS + 1).collect();
    let run = |&at: &usize| {
        let edge = edges[cases[at] as usize].clone();
        let sharers = starts.iter().filter(|&&other| cases[other] == cases[at]).count();
        let weight = edge.weight.get().map(|weight| Weight::new(weight / sharers as f64));
        Run { first: at as u64, edge: edge.weighing(weight.unwrap_or(Weight::UNKNOWN)) }
    };
    starts.iter().map(run).collect()
}

fn weight_of<'a>(edges: impl IntoIterator<Item = &'a Edge>) -> Weight {
    let sum: Option<f64> = edges.into_iter().map(|edge| edge.weight.get()).sum();
    sum.map_or(Weight::UNKNOWN, Weight::new)
}

/// The first and the last entry of a hot edge, if it has all between them and two edges are left.
fn hot_case(switch: &Terminator) -> Option<[usize; 2]> {
    let (Flow::Switch(cases), total) = (&switch.flow, switch.total_weight()?) else { return None };
    let is_hot = |edge: &Edge| edge.weight.get().is_some_and(|weight| weight >= HOT_SHARE * total);
    let slot = switch.edges.iter().position(is_hot).filter(|_| switch.edges.len() > 2)? as u32;
    let first = cases.iter().position(|&case| case == slot)?;
    let last = cases.iter().rposition(|&case| case == slot)?;
    cases[first..last].iter().all(|&case| case == slot).then_some([first, last])
}

/// Gives the new block that has the rest of the switch.
fn test_first(func: &mut Function, block: Block, [first, last]: [usize; 2]) -> Block {
    let mut switch = func.take_terminator(block);
    let Flow::Switch(cases) = &mut switch.flow else { unreachable!("only a switch has cases") };
    let (index, slot, mut b) = (switch.args[0], cases[first], Builder::new(func, block));
    let is_hot = if last + 1 == cases.len() {
        b.compare_imm(Cmp::GeU, index, first as u64)
    } else if first == last {
        b.compare_imm(Cmp::Eq, index, first as u64)
    } else {
        let distance = b.int_imm(IntOp::Add, index, (first as u64).wrapping_neg());
        b.compare_imm(Cmp::LeU, distance, (last - first) as u64)
    };
    // These entries are no longer reached, so they join a neighbour.
    let neighbour = cases[first.checked_sub(1).unwrap_or(last + 1)];
    cases[first..=last].fill(neighbour);
    cases.iter_mut().for_each(|case| *case -= u32::from(*case > slot));
    let (hot, rest) = (switch.edges.remove(slot as usize), block_like(func, block));
    let onward = Edge::new(rest, &[]).weighing(weight_of(&switch.edges));
    func[block].terminator = Terminator::branch(is_hot, hot, onward);
    func[rest].terminator = switch;
    rest
}

fn block_like(func: &mut Function, block: Block) -> Block {
    let next = func.new_block(func[block].offset);
    (func[next].cold, func[next].heat) = (func[block].cold, func[block].heat);
    func.layout.push(next);
    next
}

/// Ends `block` with a binary search among `runs`, which halves their weight if they have any.
fn search(func: &mut Function, block: Block, index: Value, runs: &[Run]) {
    let weight = |runs: &[Run]| weight_of(runs.iter().map(|run| &run.edge));
    let imbalance = |&at: &usize| {
        let halves = weight(&runs[..at]).get().zip(weight(&runs[at..]).get());
        (halves.map_or(0, |(low, high)| (low - high).abs() as u64), at.abs_diff(runs.len() / 2))
    };
    let (low, high) = runs.split_at((1..runs.len()).min_by_key(imbalance).expect("two runs"));
    let is_low = Builder::new(func, block).compare_imm(Cmp::LtU, index, high[0].first);
    let [low, high] = [low, high].map(|half| {
        if let [only] = half {
            return only.edge.clone();
        }
        let next = block_like(func, block);
        search(func, next, index, half);
        Edge::new(next, &[]).weighing(weight(half))
    });
    func[block].terminator = Terminator::branch(is_low, low, high);
}
