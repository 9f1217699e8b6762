//! Places the copies for the edge arguments that are not in their parameter's web.
//!
//! A copy is always right on its edge, but an edge out of a branch then needs a block of its own,
//! and many edges often pass the same value. So a copy moves up to the end of a dominator if the
//! web is dead all the way from there, and the dominator is not much hotter. A zero that can move
//! up to the function's start needs no code, because locals start as zeros.

use super::order::Order;
use super::trees::Code;
use super::webs::{Web, Webs, bindings};
use crate::Goal;
use crate::analysis::EdgeId;
use crate::ir::{Block, Flow, Function, Value};
use rustc_hash::{FxHashMap, FxHashSet};
use std::ops::Range;

/// A copy may run this many times for each time that it is needed: as a rule, and to save fuel.
const MAX_WASTE: f64 = 2.5;
const FRUGAL_WASTE: f64 = 1.3;
/// How many edges one attempt to move a copy may look at.
const MAX_WALK: usize = 256;

#[derive(Clone, Copy)]
pub struct Move {
    pub to: Value,
    pub from: Value,
}

/// The copies in one list happen all at once.
#[derive(Default)]
pub struct Copies {
    /// After a block's code, before its terminator.
    pub at_end: FxHashMap<Block, Vec<Move>>,
    pub on_edge: FxHashMap<EdgeId, Vec<Move>>,
}

#[derive(Clone, Copy)]
struct Need {
    web: Web,
    copy: Move,
    edge: EdgeId,
}

/// Where a copy that serves several edges is.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Site {
    FunctionStart,
    EndOf(Block),
}

pub fn place(func: &Function, order: &Order, code: &Code, webs: &mut Webs, goal: Goal) -> Copies {
    let mut needs = Vec::new();
    for &from in order.dominators.preorder() {
        for slot in 0..func[from].terminator.edges.len() as u32 {
            let edge = EdgeId { from, slot };
            for (param, arg) in bindings(func, edge).filter(|&(p, a)| webs.of(p) != webs.of(a)) {
                needs.push(Need {
                    web: webs.of_param(param),
                    copy: Move { to: param, from: arg },
                    edge,
                });
            }
        }
    }
    // Zeros go last: one that reaches back to the function's start would be in the others' way.
    let key = |need: &Need| (need.web, is_zero(func, need.copy.from), need.copy.from);
    needs.sort_by_key(key);

    let (copies, covered) = Default::default();
    let max_waste = if goal == Goal::Fuel { FRUGAL_WASTE } else { MAX_WASTE };
    let mut placer = Placer { func, order, code, webs, copies, covered, max_waste };
    for alike in needs.chunk_by(|a, b| key(a) == key(b)) {
        let rest = placer.without_initial_zeros(alike);
        let heat = rest.iter().map(|need| order.edge_heat(func, need.edge)).sum();
        let mut rest = &rest[..];
        while !rest.is_empty() {
            rest = &rest[placer.share(rest, heat)..];
        }
    }
    order.blocks.iter().for_each(|&block| placer.lift_off_edges(block));
    placer.copies
}

fn is_zero(func: &Function, value: Value) -> bool {
    func.as_const(value).is_some_and(|constant| constant.bits() == 0)
}

struct Placer<'a> {
    func: &'a Function,
    order: &'a Order,
    code: &'a Code,
    webs: &'a mut Webs,
    copies: Copies,
    /// The blocks at whose end the web holds the copy in hand.
    covered: FxHashSet<Block>,
    max_waste: f64,
}

impl Placer<'_> {
    fn without_initial_zeros(&mut self, needs: &[Need]) -> Vec<Need> {
        let mut rest = needs.to_vec();
        if is_zero(self.func, needs[0].copy.from) {
            self.covered.clear();
            rest.retain(|need| !self.reserve(need.web, Site::FunctionStart, need.edge.from, None));
        }
        rest
    }

    /// Places one copy for the first of `needs` and as many of the next as it can serve. Returns
    /// how many that makes. `heat` is how often any edge needs this copy.
    fn share(&mut self, needs: &[Need], heat: f64) -> usize {
        let Need { web, copy, edge } = needs[0];
        let (mut site, mut served) = (edge.from, 1);
        self.covered.clear();
        for need in &needs[1..] {
            let higher = self.order.dominators.common(site, need.edge.from);
            // An exception would skip a copy after its call.
            let affordable = self.order.heat[higher] <= heat * self.max_waste
                && self.func.caught_call(higher).is_none();
            if !affordable || !self.reserve(web, Site::EndOf(higher), need.edge.from, Some(site)) {
                break;
            }
            (site, served) = (higher, served + 1);
        }
        match served {
            1 => self.copies.on_edge.entry(edge).or_default().push(copy),
            _ => self.copies.at_end.entry(site).or_default().push(copy),
        }
        served
    }

    /// Makes `web` live from `site` to the ends of `reader` and `old_site`, if it is dead there.
    fn reserve(&mut self, web: Web, site: Site, reader: Block, old_site: Option<Block>) -> bool {
        let mut ranges: Vec<Range<u32>> = Vec::new();
        let mut added = Vec::new();
        let mut work = vec![reader];
        let sources = |block| self.order.cfg.incoming(block).iter().map(|edge| edge.from);
        match old_site {
            Some(old) if !self.covered.contains(&old) => work.push(old),
            Some(old) if Site::EndOf(old) != site => {
                let span = self.code.span(old);
                ranges.push(span.start..span.end - 1);
                work.extend(sources(old).take(MAX_WALK));
            }
            _ => {}
        }
        let live = &mut self.webs.live[web];
        let mut free = !ranges.iter().any(|range| live.overlaps(range));
        let mut next = 0;
        while free && let Some(&block) = work.get(next) {
            next += 1;
            if self.covered.insert(block) {
                added.push(block);
                let mut span = self.code.span(block);
                if Site::EndOf(block) == site {
                    span.start = span.end - 1;
                } else {
                    work.extend(sources(block).take(MAX_WALK));
                }
                free = !live.overlaps(&span);
                ranges.push(span);
            }
            free &= work.len() < MAX_WALK;
        }
        if free {
            ranges.into_iter().for_each(|range| live.insert(range));
        } else {
            added.iter().for_each(|block| _ = self.covered.remove(block));
        }
        free
    }

    /// Moves all the copies of one of `block`'s edges to its end, where that is safe and cheap.
    fn lift_off_edges(&mut self, block: Block) {
        let edge = |slot| EdgeId { from: block, slot };
        let liftable = match self.func[block].terminator.flow {
            Flow::Jump => Some(edge(0)),
            Flow::Branch => {
                (0..2).find(|&slot| self.can_lift(edge(slot), edge(1 - slot))).map(edge)
            }
            _ => None,
        };
        let Some(copies) = liftable.and_then(|edge| self.copies.on_edge.remove(&edge)) else {
            return;
        };
        let end = self.code.span(block).end;
        for copy in &copies {
            let web = self.webs.of_param(copy.to);
            let live = &mut self.webs.live[web];
            if !live.overlaps(&(end - 1..end)) {
                live.insert(end - 1..end);
            }
        }
        self.copies.at_end.entry(block).or_default().extend(copies);
    }

    fn can_lift(&self, edge: EdgeId, other: EdgeId) -> bool {
        let (func, order) = (self.func, self.order);
        let Some(copies) = self.copies.on_edge.get(&edge) else { return false };
        // An edge that falls through has room for its copies.
        if order.follows(edge.from, func[edge].to)
            || order.heat[edge.from] > order.edge_heat(func, edge) * self.max_waste
        {
            return false;
        }
        let start = self.code.span(func[other].to).start;
        let mut passed: Vec<_> = func[other].args.iter().map(|&arg| self.webs.of(arg)).collect();
        passed.sort_unstable();
        copies.iter().map(|copy| self.webs.of_param(copy.to)).all(|web| {
            !self.webs.live[web].overlaps(&(start..start + 1))
                && passed.binary_search(&Some(web)).is_err()
        })
    }
}
