//! Timing stock against hoist.
//!
//! The sides take turns, in an order that rotates, so that a slow spell of the machine falls on all
//! of them, and the best time of each counts. Stock runs as two sides: the ratio between those is what
//! noise alone can do. Every run has to agree with stock's first, or no time is reported.

use std::num::NonZeroU32;
use std::time::Duration;

use anyhow::{Result, bail, ensure};

use super::{BackEnd, Outcome, Program};

/// The time of each round of one side, in order. There is at least one.
#[derive(Clone, Debug)]
pub struct Times(Vec<Duration>);

impl Times {
    pub fn all(&self) -> &[Duration] {
        &self.0
    }

    pub fn best(&self) -> Duration {
        self.sorted()[0]
    }

    pub fn median(&self) -> Duration {
        let (sorted, count) = (self.sorted(), self.0.len());
        (sorted[(count - 1) / 2] + sorted[count / 2]) / 2
    }

    /// By what share of the best time the worst is longer.
    pub fn spread(&self) -> f64 {
        self.sorted()[self.0.len() - 1].div_duration_f64(self.best()) - 1.0
    }

    fn sorted(&self) -> Vec<Duration> {
        let mut sorted = self.0.clone();
        sorted.sort();
        sorted
    }
}

#[derive(Clone, Debug)]
pub struct Race {
    pub stock: Times,
    pub stock_again: Times,
    pub hoist: Times,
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
        let mut times = [vec![outcome.time], Vec::new(), Vec::new()];
        for turn in 1..sides.len() * rounds.get() as usize {
            let side = (turn + turn / sides.len()) % sides.len();
            let this = run(sides[side])?;
            match this.difference(&outcome, BackEnd::Native) {
                Some(how) if side == HOIST => bail!("hoist's code differs: {how}"),
                Some(how) => bail!("the program does not repeat itself under stock: {how}"),
                None => times[side].push(this.time),
            }
        }
        let [stock, stock_again, hoist] = times.map(Times);
        Ok(Race { stock, stock_again, hoist, outcome })
    }

    pub fn speed_up(&self) -> f64 {
        self.stock.best().div_duration_f64(self.hoist.best())
    }

    /// The speed-up of stock over itself.
    pub fn noise(&self) -> f64 {
        self.stock.best().div_duration_f64(self.stock_again.best())
    }
}
