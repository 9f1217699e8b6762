//! What a profile or a branch hint says about how often code runs. None of it bears on meaning.
//!
//! The facts are on the edges, as odds, so a copy of a block has them wherever it is put. What
//! follows from them for a block is worked out by the pass `heat`.

use super::{Block, Const, Function, Value};

/// A branch gets a hint if it goes one way in all but this share of its runs.
const UNLIKELY: f64 = 0.02;

/// Whether a branch with these weights is nearly always taken, or nearly never.
pub fn hint(taken: f64, not_taken: f64) -> Option<bool> {
    (taken.min(not_taken) < UNLIKELY * (taken + not_taken)).then_some(taken > not_taken)
}

/// A value that is nearly always one constant when a loop is entered.
#[derive(Clone, Copy, Debug)]
pub struct Guess {
    /// The offset of the loop's header.
    pub at: u32,
    /// It may have become an alias, or garbage.
    pub value: Value,
    pub usual: Const,
}

/// How often an edge is taken, compared with the others of its terminator.
#[derive(Clone, Copy, Debug)]
pub struct Weight(f32);

impl Weight {
    pub const UNKNOWN: Weight = Weight(-1.0);

    pub fn new(count: f64) -> Weight {
        Weight((count as f32).min(f32::MAX))
    }

    pub fn get(self) -> Option<f64> {
        (self.0 >= 0.0).then_some(self.0.into())
    }
}

/// What a profile has counted for a whole function.
#[derive(Clone, Copy, Debug)]
pub struct Measured {
    pub calls: f64,
    /// A block that runs this often is hot.
    pub hot: f64,
    /// One that runs less often than this is rare.
    pub rare: f64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Heat {
    /// There is no profile, or the block is newer than the last look at it.
    #[default]
    Unknown,
    Rare,
    Warm,
    Hot,
}

impl Measured {
    pub fn heat(&self, runs: f64) -> Heat {
        match runs {
            _ if runs < self.rare => Heat::Rare,
            _ if runs < self.hot => Heat::Warm,
            _ => Heat::Hot,
        }
    }
}

impl Function {
    /// Whether a profile has counted calls of it.
    pub fn has_run(&self) -> bool {
        self.measured.is_some_and(|measured| measured.calls > 0.0)
    }

    /// Whether a profile shows that `block` takes none of the time, so that it should stay small.
    pub fn is_rare(&self, block: Block) -> bool {
        self[block].heat == Heat::Rare
    }

    /// Whether a profile shows that `block` is among those that take nearly all of the time.
    pub fn is_hot(&self, block: Block) -> bool {
        self[block].heat == Heat::Hot
    }

    /// How often a loop's header runs each time that the loop is entered, if a profile shows that.
    pub fn mean_trips(&self, header: Block) -> Option<u64> {
        Some(self[header].trips.into()).filter(|&trips| trips > 0)
    }
}
