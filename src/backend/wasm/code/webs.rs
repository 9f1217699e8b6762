//! Joins block parameters and their arguments into *webs*, whose values share one local.
//!
//! Two webs can be joined if they are never live at the same point. Only values that take part in
//! an edge get exact live ranges, each by a walk from its uses back to its definition, so there is
//! no table of blocks by values. An argument is live to the end of the block that passes it, and a
//! parameter from the start of its own.

use super::Budget;
use super::order::Order;
use super::ranges::Ranges;
use super::trees::{Code, Step};
use crate::Declined;
use crate::analysis::EdgeId;
use crate::ir::{Block, Flow, Function, Value};
use cranelift_entity::{EntityRef, PrimaryMap, SecondaryMap, entity_impl};
use std::ops::Range;

/// How many other takers of its constant a parameter may try to join.
const MAX_PARTNERS: usize = 4;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Web(u32);
entity_impl!(Web, "web");

#[derive(Default)]
pub struct Webs {
    of: SecondaryMap<Value, Option<Web>>,
    /// Empty for a web that has become part of another.
    pub live: PrimaryMap<Web, Ranges>,
}

impl Webs {
    /// `None` for a constant, and for a value that no edge passes or binds.
    pub fn of(&self, value: Value) -> Option<Web> {
        self.of[value]
    }

    pub fn of_param(&self, param: Value) -> Web {
        self.of[param].expect("every block parameter is in a web")
    }
}

/// The parameters that `edge` binds, each with its argument.
pub fn bindings(func: &Function, edge: EdgeId) -> impl Iterator<Item = (Value, Value)> + '_ {
    func[func[edge].to].params.iter().copied().zip(func[edge].args.iter().copied())
}

pub fn coalesce(
    func: &Function,
    order: &Order,
    code: &Code,
    budget: &mut Budget,
) -> Result<Webs, Declined> {
    let mut webs = Webs::default();
    let mut members = Vec::new();
    let edges = edges_by_priority(func, order);
    for (param, arg) in edges.iter().flat_map(|&edge| bindings(func, edge)) {
        for value in [param, arg] {
            if webs.of[value].is_none() && func.as_const(value).is_none() {
                webs.of[value] = Some(webs.live.push(Ranges::default()));
                members.push(value);
            }
        }
    }
    if members.is_empty() {
        return Ok(webs);
    }
    find_live_ranges(func, order, code, &mut webs, budget)?;

    let leaders = webs.live.keys().collect();
    let mut joiner = Joiner { func, webs, leaders, budget };
    for (param, arg) in edges.iter().flat_map(|&edge| bindings(func, edge)) {
        joiner.join(param, arg)?;
    }
    for &block in &order.blocks {
        if let Flow::Switch(_) = func[block].terminator.flow {
            joiner.join_takers_of_constants(block)?;
        }
    }
    let Joiner { mut webs, mut leaders, .. } = joiner;
    for value in members {
        webs.of[value] = webs.of[value].map(|web| leader(&mut leaders, web));
    }
    Ok(webs)
}

struct Joiner<'a> {
    func: &'a Function,
    webs: Webs,
    leaders: PrimaryMap<Web, Web>,
    budget: &'a mut Budget,
}

impl Joiner<'_> {
    /// Says whether the two values now share a web.
    fn join(&mut self, a: Value, b: Value) -> Result<bool, Declined> {
        if self.func.ty(a) != self.func.ty(b) {
            return Ok(false);
        }
        let (Some(a), Some(b)) = (self.webs.of(a), self.webs.of(b)) else { return Ok(false) };
        let live = &mut self.webs.live;
        let mut pair = [a, b].map(|web| leader(&mut self.leaders, web));
        pair.sort_by_key(|&web| live[web].count());
        let [small, large] = pair;
        if small == large {
            return Ok(true);
        }
        let clash = live[small].iter().position(|range| live[large].overlaps(&range));
        self.budget.spend(clash.unwrap_or(0))?;
        if clash.is_none() {
            let absorbed = std::mem::take(&mut live[small]);
            absorbed.iter().for_each(|range| live[large].insert(range));
            self.leaders[small] = large;
        }
        Ok(clash.is_none())
    }

    /// Joins the parameters that get the same constant from `from`, so that one copy serves them.
    /// A constant has no web that would have brought them together.
    fn join_takers_of_constants(&mut self, from: Block) -> Result<(), Declined> {
        let func = self.func;
        let slots = 0..func[from].terminator.edges.len() as u32;
        let mut takers: Vec<_> =
            slots.flat_map(|slot| bindings(func, EdgeId { from, slot })).collect();
        takers.retain(|&(_, arg)| func.as_const(arg).is_some());
        takers.sort_by_key(|&(_, arg)| arg);
        for alike in takers.chunk_by(|a, b| a.1 == b.1) {
            for (position, &(param, _)) in alike.iter().enumerate() {
                for &(earlier, _) in alike[..position].iter().rev().take(MAX_PARTNERS) {
                    if self.join(param, earlier)? {
                        break;
                    }
                }
            }
        }
        Ok(())
    }
}

fn leader(leaders: &mut PrimaryMap<Web, Web>, mut web: Web) -> Web {
    while leaders[web] != web {
        leaders[web] = leaders[leaders[web]];
        web = leaders[web];
    }
    web
}

/// The edges with arguments, those where a copy would cost the most first. On an edge out of
/// a branch, and above all out of a table, a copy needs a block and a jump of its own.
fn edges_by_priority(func: &Function, order: &Order) -> Vec<EdgeId> {
    let targets = order.blocks.iter().filter(|&&block| !func[block].params.is_empty());
    let mut edges: Vec<_> = targets.flat_map(|&block| order.cfg.incoming(block)).copied().collect();
    edges.sort_by_cached_key(|&edge| {
        let flow = &func[edge.from].terminator.flow;
        let depth = order.loops.depth(edge.from).min(order.loops.depth(func[edge].to));
        // Positive floats are ordered as their bits are.
        std::cmp::Reverse((
            matches!(flow, Flow::Switch(_)),
            depth,
            matches!(flow, Flow::Branch | Flow::Catch),
            order.edge_heat(func, edge).to_bits(),
        ))
    });
    edges
}

/// Gives each web, which still has one value, the points where that is live.
fn find_live_ranges(
    func: &Function,
    order: &Order,
    code: &Code,
    webs: &mut Webs,
    budget: &mut Budget,
) -> Result<(), Declined> {
    let mut definitions = vec![(func.entry(), 0); webs.live.len()];
    let mut reads: Vec<(Web, Block, u32)> = Vec::new();
    for &block in &order.blocks {
        let span = code.span(block);
        for web in func[block].params.iter().filter_map(|&param| webs.of(param)) {
            definitions[web.index()] = (block, span.start);
        }
        for (point, step) in code.points(block) {
            match step {
                Step::Get(value) => reads.extend(webs.of(value).map(|web| (web, block, point))),
                Step::Set(value) | Step::Tee(value) if let Some(web) = webs.of(value) => {
                    definitions[web.index()] = (block, point);
                }
                _ => {}
            }
        }
        let args = func[block].terminator.edges.iter().flat_map(|edge| &edge.args);
        reads.extend(args.filter_map(|&arg| webs.of(arg)).map(|web| (web, block, span.end)));
    }
    reads.sort_unstable_by_key(|&(web, ..)| web);

    // The point up to which the value in hand is live in each block, or 0.
    let mut live_until = vec![0; func.block_count()];
    let (mut work, mut reached) = (Vec::new(), Vec::new());
    for reads in reads.chunk_by(|a, b| a.0 == b.0) {
        let web = reads[0].0;
        let (home, defined_at) = definitions[web.index()];
        work.extend(reads.iter().map(|&(_, block, point)| (block, point)));
        while let Some((block, point)) = work.pop() {
            let until = &mut live_until[block.index()];
            if *until == 0 {
                reached.push(block);
                if block != home {
                    let incoming = order.cfg.incoming(block);
                    budget.spend(incoming.len())?;
                    work.extend(incoming.iter().map(|edge| (edge.from, code.span(edge.from).end)));
                }
            }
            *until = point.max(*until);
        }
        reached.sort_unstable_by_key(|&block| order.position[block]);
        let mut run: Range<u32> = defined_at..defined_at;
        for block in reached.drain(..) {
            let start = code.span(block).start;
            if start > run.end {
                webs.live[web].insert(std::mem::replace(&mut run, start..start));
            }
            run.end = std::mem::take(&mut live_until[block.index()]);
        }
        webs.live[web].insert(run);
    }
    Ok(())
}
