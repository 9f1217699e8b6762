//! Timing stock against hoist.
//!
//! The sides take turns, in an order that rotates, so that a slow spell of the machine falls on all
//! of them, and each keeps its best time. Stock runs as two sides: the ratio between those is what
//! noise alone can do. Every run has to agree with stock's first, or no time is reported.

use std::num::NonZeroU32;
use std::time::Duration;

use anyhow::{Result, bail, ensure};

use super::{BackEnd, Outcome, Program};

/// The best time of each side.
#[derive(Clone, Debug)]
pub struct Race {
    pub stock: Duration,
    pub stock_again: Duration,
    pub hoist: Duration,
    /// What every run did.
    pub outcome: Outcome,
}

impl Race {
    /// Races two compilations of one program. `run` runs either once, in a simulated world.
    pub fn run(
        stock: &Program,
        hoisted: &Program,
        rounds: NonZeroU32,
        mut run: impl FnMut(&Program) -> Result<Outcome>,
    ) -> Result<Race> {
        const HOIST: usize = 2;
        let sides = [stock, stock, hoisted];
        let outcome = run(stock)?;
        let ending = &outcome.finish.ending;
        ensure!(!outcome.finish.is_unrepeatable(), "no two runs can be compared: stock {ending}");
        let mut best = [outcome.time, Duration::MAX, Duration::MAX];
        for turn in 1..sides.len() * rounds.get() as usize {
            let side = (turn + turn / sides.len()) % sides.len();
            let this = run(sides[side])?;
            match this.difference(&outcome, BackEnd::Native) {
                Some(how) if side == HOIST => bail!("hoist's code differs: {how}"),
                Some(how) => bail!("the program does not repeat itself under stock: {how}"),
                None => best[side] = best[side].min(this.time),
            }
        }
        let [stock, stock_again, hoist] = best;
        Ok(Race { stock, stock_again, hoist, outcome })
    }

    pub fn speed_up(&self) -> f64 {
        self.stock.div_duration_f64(self.hoist)
    }

    /// The speed-up of stock over itself.
    pub fn noise(&self) -> f64 {
        self.stock.div_duration_f64(self.stock_again)
    }
}
