//! Rapid type analysis: which functions the code that can run is able to name.

use super::summary::Summary;

pub struct Reach {
    /// For each function, whether it can run.
    pub runs: Vec<bool>,
    /// Whether code that can run takes a reference to it, or has a literal that `slot` maps to it.
    pub is_named: Vec<bool>,
}

/// Starts from the functions that the host calls, and those that are `named` without any code.
/// One that is named is taken to run. There is a summary for each of the last of `count` functions.
pub fn explore(
    (count, summaries): (usize, &[Summary]),
    called: impl Iterator<Item = u32>,
    named: impl Iterator<Item = u32>,
    slot: impl Fn(u32) -> Option<u32>,
) -> Reach {
    let mut reach = Reach { runs: vec![false; count], is_named: vec![false; count] };
    let mut work = Vec::new();
    let mut visit = |work: &mut Vec<usize>, function: u32, is_named: bool| {
        reach.is_named[function as usize] |= is_named;
        if !std::mem::replace(&mut reach.runs[function as usize], true) {
            work.extend((function as usize).checked_sub(count - summaries.len()));
        }
    };
    called.for_each(|function| visit(&mut work, function, false));
    named.for_each(|function| visit(&mut work, function, true));
    while let Some(defined) = work.pop() {
        let Summary { calls, references, literals, .. } = &summaries[defined];
        calls.iter().for_each(|&callee| visit(&mut work, callee, false));
        let in_slots = literals.iter().filter_map(|&literal| slot(literal));
        references.iter().copied().chain(in_slots).for_each(|named| visit(&mut work, named, true));
    }
    reach
}
