//! Trades bytes of Wasm output for fuel.
//!
//! A transformation that saves fuel and adds bytes *offers* itself, and is made if it saves enough
//! for each byte. A first round at a price that none can meet collects the offers of a whole input.
//! From those follows the price at which they just fit the size that is allowed.

use crate::costs::Kind;
use crate::ir::Function;
use crate::target::Target;
use crate::{Costs, Goal};

/// The least weighted fuel that a byte has to save.
#[derive(Clone, Copy, Debug, Default, PartialEq, PartialOrd)]
pub struct Price(f32);

#[derive(Clone, Copy, Debug)]
pub struct Offer {
    /// The highest price at which it is taken.
    pub price: Price,
    pub bytes: u32,
}

impl Price {
    /// Nothing that adds bytes is done.
    pub const PROHIBITIVE: Price = Price(f32::INFINITY);

    /// The least that is asked however much room there is, so that code which a profile shows to be
    /// cold stays small.
    pub const FOR_FUEL: Price = Price(1e-4);

    /// The same for speed, in a module with this many bytes of code. In a small one they are cheap.
    pub fn for_speed(bytes: usize) -> Price {
        const LARGE: usize = 128 << 10;
        Price(0.25 * bytes.min(LARGE) as f32 / LARGE as f32)
    }

    pub fn at_least(self, least: Price) -> Price {
        Price(self.0.max(least.0))
    }

    /// The lowest price at which the offers that are taken add at most `room` bytes.
    pub fn to_fill(room: usize, offers: &mut [Offer]) -> Price {
        offers.sort_unstable_by(|a, b| b.price.0.total_cmp(&a.price.0));
        let mut spent = 0;
        let first_refused = offers.iter().find(|offer| {
            spent += offer.bytes as usize;
            spent > room
        });
        first_refused.map_or(Price(0.0), |offer| Price(offer.price.0.next_up()))
    }
}

/// One function's dealings.
#[derive(Clone, Default)]
pub struct Purse {
    pub goal: Goal,
    pub costs: Costs,
    price: Price,
    pub offers: Vec<Offer>,
    /// The weighted fuel that the offers which were taken save.
    pub saved: f64,
    /// The weighted number of operators in the code, once that is written.
    pub work: f64,
}

impl Purse {
    pub fn new(target: &Target) -> Purse {
        let Target { goal, price, .. } = *target;
        Purse {
            goal,
            costs: target.costs.clone(),
            price,
            offers: Vec::new(),
            saved: 0.0,
            work: 0.0,
        }
    }

    /// One on the same terms, with no dealings yet.
    pub fn fresh(&self) -> Purse {
        Purse { costs: self.costs.clone(), offers: Vec::new(), saved: 0.0, work: 0.0, ..*self }
    }

    pub fn cost(&self, kind: Kind) -> f64 {
        self.costs.of(kind).into()
    }

    /// What a typical cheap operator costs.
    pub fn unit(&self) -> f64 {
        (self.cost(Kind::LocalGet) + self.cost(Kind::I32Const) + self.cost(Kind::I32Add)) / 3.0
    }

    /// Whether passes may spend bytes as they see fit.
    pub fn is_open(&self) -> bool {
        self.price != Price::PROHIBITIVE
    }

    /// Whether to add `bytes` in order to save `fuel`, which is weighted as by [`weight`].
    pub fn affords(&mut self, fuel: f64, bytes: i64) -> bool {
        if bytes <= 0 || fuel <= 0.0 {
            return bytes <= 0 && fuel >= 0.0;
        }
        let price = Price(((fuel / bytes as f64) as f32).min(f32::MAX));
        self.offers.push(Offer { price, bytes: bytes.try_into().unwrap_or(u32::MAX) });
        let is_taken = price >= self.price;
        self.saved += if is_taken { fuel } else { 0.0 };
        is_taken
    }
}

/// How much the fuel of code counts that runs `runs` times in a call of `func`.
///
/// Without a profile `runs` is a product of guesses, which overstates the differences, and nothing
/// says how often the function is called.
pub fn weight(func: &Function, runs: f64) -> f64 {
    match func.measured {
        Some(measured) => measured.calls * runs / measured.hot,
        None => runs.sqrt(),
    }
}
