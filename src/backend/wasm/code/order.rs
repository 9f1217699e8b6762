//! Orders the blocks so that Wasm's scopes can express every edge, and guesses how hot each is.
//!
//! Two rules are enough. A block comes after the sources of its forward edges, and from a loop's
//! header to its last back edge come only blocks that the header dominates. Within those rules the
//! order is the function's layout.

use super::Budget;
use crate::Declined;
use crate::analysis::{Cfg, Dominators, EdgeId, Frequencies, Loops};
use crate::ir::{Block, Flow, Function};
use cranelift_entity::{EntityRef, SecondaryMap};
use std::cmp::Reverse;
use std::collections::BinaryHeap;

/// How many times a loop is taken to run.
const TRIPS: f64 = 8.0;
/// The odds of an edge to a cold block or a trap.
const RARE: f64 = 1.0 / 64.0;

pub struct Order {
    pub cfg: Cfg,
    pub dominators: Dominators,
    pub loops: Loops,
    pub blocks: Vec<Block>,
    /// Each block's index in `blocks`.
    pub position: SecondaryMap<Block, u32>,
    /// For a loop's header, the last block in the loop's scope.
    pub loop_end: SecondaryMap<Block, Option<Block>>,
    /// How often a block runs for each call.
    pub heat: SecondaryMap<Block, f64>,
    /// A block's heat over the sum of its edges' odds.
    heat_per_odds: SecondaryMap<Block, f64>,
    /// Where a profile has counted, it takes the place of the guesses.
    measured: Option<Frequencies>,
}

struct OpenLoop {
    header: Block,
    /// Blocks that must wait until the loop is closed.
    waiting: Vec<Reverse<(u32, Block)>>,
}

impl Order {
    pub fn new(func: &Function, budget: &mut Budget) -> Result<Order, Declined> {
        let cfg = Cfg::new(func);
        let mut order = Order {
            dominators: Dominators::new(func, &cfg),
            loops: Loops::new(func, &cfg),
            cfg,
            blocks: Vec::with_capacity(func.layout.len()),
            position: SecondaryMap::new(),
            loop_end: SecondaryMap::new(),
            heat: SecondaryMap::new(),
            heat_per_odds: SecondaryMap::new(),
            measured: None,
        };
        order.sort(func, budget)?;
        if func.has_run() {
            order.measured = Some(Frequencies::new(func, &order.cfg, &order.loops));
        }
        order.estimate_heat(func);
        Ok(order)
    }

    /// Whether `to` comes directly after `from`.
    pub fn follows(&self, from: Block, to: Block) -> bool {
        self.position[from] + 1 == self.position[to]
    }

    /// How much the fuel of `block` counts.
    pub fn weight(&self, func: &Function, block: Block) -> f64 {
        crate::purse::weight(func, self.heat[block])
    }

    pub fn edge_heat(&self, func: &Function, edge: EdgeId) -> f64 {
        if let Some(measured) = &self.measured {
            return self.heat[edge.from] * measured.chance(edge).max(RARE * RARE);
        }
        self.heat_per_odds[edge.from] * self.odds(func, edge.from, func[edge].to)
    }

    fn sort(&mut self, func: &Function, budget: &mut Budget) -> Result<(), Declined> {
        let mut wish = vec![0; func.block_count()];
        let mut placed_edges = vec![0; func.block_count()];
        for (position, block) in func.layout.iter().enumerate() {
            wish[block.index()] = position as u32;
        }
        let mut ready = BinaryHeap::from([Reverse((0, func.entry()))]);
        let mut open: Vec<OpenLoop> = Vec::new();
        while let Some(next @ Reverse((_, block))) = ready.pop() {
            if let Some(inner) = open.last_mut()
                && !self.dominators.dominates(inner.header, block)
            {
                budget.spend(1)?;
                inner.waiting.push(next);
                continue;
            }
            self.position[block] = self.blocks.len() as u32;
            self.blocks.push(block);
            if self.loops.headed_by(block).is_some() {
                open.push(OpenLoop { header: block, waiting: Vec::new() });
            }
            for to in func[block].terminator.successors() {
                placed_edges[to.index()] += 1;
                if placed_edges[to.index()] == self.cfg.entries_and_back_edges(to).0.len() {
                    ready.push(Reverse((wish[to.index()], to)));
                }
            }
            while let Some(closed) = open.pop_if(|inner| {
                placed_edges[inner.header.index()] == self.cfg.incoming(inner.header).len()
            }) {
                self.loop_end[closed.header] = Some(block);
                ready.extend(closed.waiting);
            }
        }
        Ok(())
    }

    /// Only sums, products and quotients are taken, so every host gets the same figures.
    fn estimate_heat(&mut self, func: &Function) {
        for position in 0..self.blocks.len() {
            let block = self.blocks[position];
            let (entries, back_edges) = self.cfg.entries_and_back_edges(block);
            let entered: f64 = entries.iter().map(|&edge| self.edge_heat(func, edge)).sum();
            let heat = match back_edges {
                _ if position == 0 => 1.0,
                [] => entered,
                _ => entered * self.measured.as_ref().map_or(TRIPS, |it| it.trips(block)),
            };
            self.heat[block] = heat.clamp(1e-200, 1e200);
            let odds = func[block].terminator.successors().map(|to| self.odds(func, block, to));
            self.heat_per_odds[block] = self.heat[block] / odds.sum::<f64>().max(f64::EPSILON);
        }
    }

    fn odds(&self, func: &Function, from: Block, to: Block) -> f64 {
        if func[to].cold || matches!(func[to].terminator.flow, Flow::Trap(_)) {
            RARE
        } else if self.loops.of(from).is_some_and(|inner| !self.loops.contains(inner, to)) {
            1.0 / (TRIPS - 1.0)
        } else {
            1.0
        }
    }
}
