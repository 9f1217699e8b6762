//! Lets a loop's variable keep one local although its old value outlives the making of the new.
//!
//! Left alone, the two could not share a local, and the back edge would need a copy and a jump of
//! its own. Saving the old value at the top of the loop usually takes one `local.tee`. The
//! parameter is replaced by a new one whose only use is that copy, so no other use changes.

use super::order::Order;
use super::trees::{Code, Step};
use crate::ir::{Block, Function, Value};
use rustc_hash::FxHashMap;

/// The copy runs in each iteration, so it must spare one on this share of the back edges' runs.
const MIN_SHARE: f64 = 0.5;

/// Where a value is set, or last read.
type Places = FxHashMap<Value, Option<(Block, u32)>>;

pub fn save_old_values(func: &mut Function, order: &Order, code: &mut Code) {
    let headers = || order.loops.all().map(|this| order.loops.header(this));
    let back_edges = |header| order.cfg.entries_and_back_edges(header).1;
    let params = headers().flat_map(|header| &func[header].params);
    let mut last_reads: Places = params.map(|&param| (param, None)).collect();
    if last_reads.is_empty() {
        return;
    }
    let args = headers().flat_map(back_edges).flat_map(|&edge| &func[edge].args);
    let mut sets: Places = args.map(|&arg| (arg, None)).collect();
    for &block in &order.blocks {
        let note = |places: &mut Places, value, point| {
            places.entry(value).and_modify(|place| *place = Some((block, point)));
        };
        for (point, step) in code.points(block) {
            match step {
                Step::Get(value) => note(&mut last_reads, value, point),
                Step::Set(value) | Step::Tee(value) => note(&mut sets, value, point),
                _ => {}
            }
        }
        let passed = func[block].terminator.edges.iter().flat_map(|edge| &edge.args);
        passed.for_each(|&arg| note(&mut last_reads, arg, code.span(block).end));
    }

    let mut insertions = Vec::new();
    for header in headers() {
        let mut first_reads = FxHashMap::default();
        let mut arms = 0;
        for (point, step) in code.points(header) {
            match step {
                Step::If(_) => arms += 1,
                Step::End => arms -= 1,
                // A read in an arm may not run.
                Step::Get(value) => {
                    _ = first_reads.entry(value).or_insert(if arms == 0 { point } else { u32::MAX })
                }
                _ => {}
            }
        }
        for (slot, old) in func[header].params.clone().into_iter().enumerate() {
            let Some((reader, read)) = last_reads[&old] else { continue };
            let (mut spared, mut total, mut first_clash) = (0.0, 0.0, u32::MAX);
            for &edge in back_edges(header) {
                let (arg, heat) = (func[edge].args[slot], order.edge_heat(func, edge));
                total += heat;
                if arg == old {
                    spared -= heat;
                } else if let Some((setter, set)) = sets[&arg]
                    && (code.span(header).start..read).contains(&set)
                    && order.dominators.dominates(setter, reader)
                {
                    spared += heat;
                    first_clash = first_clash.min(set);
                }
            }
            if spared < total * MIN_SHARE {
                continue;
            }
            let new = func.add_param(header, func.ty(old));
            func[header].params.swap_remove(slot);
            match first_reads.get(&old).filter(|&&point| point < first_clash) {
                Some(&point) => {
                    code.steps[point as usize] = Step::Get(new);
                    insertions.push((point, Step::Tee(old)));
                }
                None => {
                    let start = code.span(header).start;
                    insertions.extend([(start, Step::Get(new)), (start, Step::Set(old))]);
                }
            }
        }
    }
    code.insert_after(insertions);
}
