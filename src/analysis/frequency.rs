//! How often each block runs in one call, from the odds of the edges.
//!
//! The method is Wu and Larus's: the chance of going round is found for each loop, inner ones first,
//! and then flow is passed down the graph. It uses only exactly rounded arithmetic, so every host
//! gets the same figures.

use super::{Cfg, EdgeId, Loop, Loops};
use crate::ir::{Block, Flow, Function};
use cranelift_entity::SecondaryMap;

/// The odds of edges without weights: to a cold block, out of a loop, and any other.
const COLD_ODDS: f64 = 1e-4;
const EXIT_ODDS: f64 = 0.125;
/// What a loop is given at least as a limit on its trips, and for its trips if it is not looked at.
const USUAL_TRIPS: f64 = 8.0;
/// Loops with more loops around them than this are not looked at, which keeps the time linear.
const DEEPEST: u32 = 16;
/// Keeps the product of a deep nest finite.
const MOST_RUNS: f64 = 1e30;

pub struct Frequencies {
    runs: SecondaryMap<Block, f64>,
    trips: SecondaryMap<Block, f64>,
    /// The chances of a block's edges start at its number here.
    starts: SecondaryMap<Block, usize>,
    chances: Vec<f64>,
}

impl Frequencies {
    pub fn new(func: &Function, cfg: &Cfg, loops: &Loops) -> Frequencies {
        let (runs, starts, chances) = Default::default();
        let mut this =
            Frequencies { runs, trips: SecondaryMap::with_default(1.0), starts, chances };
        cfg.order().iter().for_each(|&block| this.add_chances(func, loops, block));
        for each in loops.all() {
            this.trips[loops.header(each)] = this.find_trips(func, cfg, loops, each);
        }
        this.pass_down(cfg, cfg.order());
        this
    }

    pub fn of(&self, block: Block) -> f64 {
        self.runs[block]
    }

    pub fn of_edge(&self, edge: EdgeId) -> f64 {
        self.runs[edge.from] * self.chance(edge)
    }

    /// The share of its block's runs that take `edge`.
    pub fn chance(&self, edge: EdgeId) -> f64 {
        self.chances[self.starts[edge.from] + edge.slot as usize]
    }

    /// How often a loop's header runs for each entry.
    pub fn trips(&self, header: Block) -> f64 {
        self.trips[header]
    }

    fn add_chances(&mut self, func: &Function, loops: &Loops, block: Block) {
        let (start, terminator) = (self.chances.len(), &func[block].terminator);
        self.starts[block] = start;
        if terminator.total_weight().is_some() {
            self.chances.extend(terminator.edges.iter().filter_map(|edge| edge.weight.get()));
        } else {
            let guess = |(slot, to): (usize, Block)| match loops.of(block) {
                _ if func[to].cold || (terminator.flow == Flow::Catch && slot > 0) => COLD_ODDS,
                Some(this) if !loops.contains(this, to) => EXIT_ODDS,
                _ => 1.0,
            };
            self.chances.extend(terminator.successors().enumerate().map(guess));
        }
        let total: f64 = self.chances[start..].iter().sum();
        self.chances[start..].iter_mut().for_each(|chance| *chance /= total);
    }

    fn find_trips(&mut self, func: &Function, cfg: &Cfg, loops: &Loops, this: Loop) -> f64 {
        let header = loops.header(this);
        if loops.depth(header) > DEEPEST {
            return USUAL_TRIPS;
        }
        let mut blocks = loops.all_blocks(this);
        blocks.sort_unstable_by_key(|&block| cfg.rank(block));
        self.pass_down(cfg, &blocks);
        let back: f64 = cfg.entries_and_back_edges(header).1.iter().map(|&e| self.of_edge(e)).sum();
        // A loop that a trap or an exit ends has no way out that was counted.
        let counts = blocks.iter().filter_map(|&block| func[block].terminator.total_weight());
        let most = func.mean_trips(header).map(|trips| 2.0 * trips as f64);
        let most = most.or_else(|| counts.reduce(f64::max)).unwrap_or(1.0 / COLD_ODDS);
        let most = most.max(USUAL_TRIPS);
        1.0 / (1.0 - back).max(1.0 / most)
    }

    /// Gives the first of `blocks` one run, and the others what follows from that.
    fn pass_down(&mut self, cfg: &Cfg, blocks: &[Block]) {
        self.runs[blocks[0]] = 1.0;
        for &block in &blocks[1..] {
            let entries = cfg.entries_and_back_edges(block).0.iter().map(|&e| self.of_edge(e));
            self.runs[block] = (entries.sum::<f64>() * self.trips[block]).min(MOST_RUNS);
        }
    }
}
