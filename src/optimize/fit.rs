//! Fits the output into the bytes that it may have, and spends them where they save the most.
//!
//! A *lean* draft of each function adds no code, and collects the [offers](crate::purse) to add some.
//! Those set the price for a *rich* draft. The rich drafts that are worth most for their bytes then
//! take the place of the lean ones, for as long as there is room.

use super::drafts::{Assembly, Draft, Studio};
use crate::purse::Price;
use crate::{Goal, Output};
use anyhow::{Result, ensure};

/// By how much the code may grow to save fuel if no size is given: a share, or else some bytes.
const GROWTH: f64 = 0.145;
const LEAST_GROWTH: usize = 4 << 10;
/// The same where loops can be vectorized, which takes many bytes and saves most of their fuel.
const VECTOR_GROWTH: usize = 16 << 10;
/// A draft is made again for the room that is left if that is this share of what it adds.
const LEAST_SHARE: f64 = 0.15;
/// How often that is done, and how often the choice is made again because other sections have grown.
const MOST_TRIES: usize = 6;

pub fn best_output(studio: &Studio) -> Result<Output> {
    let (goal, max_size) = (studio.options.goal, studio.options.max_size);
    let functions = Vec::from_iter(studio.functions());
    let attempt = |goal, price| -> Result<(Vec<Draft>, Assembly)> {
        let drafts = studio.draft(&functions, goal, price)?;
        let assembly = studio.assemble(&Vec::from_iter(&drafts), true)?;
        Ok((drafts, assembly))
    };
    let fits = |output: &Output| max_size.is_none_or(|most| output.bytes.len() <= most);
    let input: usize = functions.iter().map(|&it| studio.input_size(it)).sum();
    let least = if goal == Goal::Speed { Price::for_speed(input) } else { Price::FOR_FUEL };
    let is_eager = studio.options.eager && goal != Goal::Size;
    if goal == Goal::Speed || is_eager {
        let price = if is_eager { Price::default() } else { least };
        let (_, Assembly { output, .. }) = attempt(goal, price)?;
        if fits(&output) {
            return Ok(output);
        }
    }
    let (mut base, mut assembly) = attempt(goal, Price::PROHIBITIVE)?;
    let offers = Vec::from_iter(base.iter_mut().map(|draft| std::mem::take(&mut draft.offers)));
    if goal != Goal::Size && !fits(&assembly.output) {
        (base, assembly) = attempt(Goal::Size, Price::PROHIBITIVE)?;
    }
    // Rewritten debug information can take more than the code saves.
    let has_grown = assembly.output.bytes.len() > studio.container.wasm.len();
    if (goal == Goal::Size && has_grown) || !fits(&assembly.output) {
        let untouched = studio.assemble(&Vec::from_iter(&base), false)?.output;
        let smallest = [assembly.output, untouched].into_iter().min_by_key(|it| it.bytes.len());
        let smallest = smallest.expect("two outputs");
        ensure!(
            fits(&smallest),
            "the output cannot be made to fit {} bytes: the smallest has {}",
            max_size.unwrap_or_default(),
            smallest.bytes.len()
        );
        return Ok(smallest);
    }
    if goal == Goal::Size {
        return Ok(assembly.output);
    }

    let kept = Vec::from_iter((0..functions.len()).filter(|&at| assembly.is_kept[at]));
    let room = match max_size {
        Some(most) => (most - assembly.output.bytes.len()).min(isize::MAX as usize / 2),
        None => {
            let lean = kept.iter().map(|&at| base[at].size).sum();
            usual_limit(studio, &functions, input).saturating_sub(lean)
        }
    };
    let mut all_offers = Vec::from_iter(kept.iter().flat_map(|&at| &offers[at]).copied());
    let price = Price::to_fill(room, &mut all_offers).at_least(least);
    let could_gain = |&at: &usize| {
        goal == Goal::Speed
            || offers[at].iter().any(|offer| offer.price >= price)
            || studio.may_vectorize(functions[at])
    };
    let mut market = Market { studio, functions: &functions, base: &base, room, rich: Vec::new() };
    market.stock(Vec::from_iter(kept.into_iter().filter(could_gain)), price)?;
    for _ in 0..MOST_TRIES {
        let (is_taken, left) = market.choose();
        let output = market.assemble(&is_taken)?;
        if fits(&output) {
            return Ok(output);
        }
        let excess = output.bytes.len() - max_size.unwrap_or_default();
        market.room = market.room.saturating_sub(left + excess + excess / 4);
    }
    Ok(assembly.output)
}

/// The most bytes of code if no size is given, where the `input` has so many.
fn usual_limit(studio: &Studio, functions: &[(u32, u32)], input: usize) -> usize {
    let has_vectors = functions.iter().any(|&it| studio.may_vectorize(it));
    let least = if has_vectors { VECTOR_GROWTH } else { LEAST_GROWTH };
    input + least.max((input as f64 * GROWTH) as usize)
}

/// A rich draft of the function at a position.
struct Candidate {
    at: usize,
    draft: Draft,
    price: Price,
    growth: isize,
}

impl Candidate {
    fn merit(&self) -> f64 {
        if self.growth > 0 { self.draft.worth / self.growth as f64 } else { f64::MAX }
    }
}

struct Market<'a> {
    studio: &'a Studio<'a>,
    functions: &'a [(u32, u32)],
    base: &'a [Draft],
    /// The bytes that may be added to `base`.
    room: usize,
    /// The best first.
    rich: Vec<Candidate>,
}

impl Market<'_> {
    fn candidates(&self, positions: Vec<usize>, price: Price) -> Result<Vec<Candidate>> {
        let functions = Vec::from_iter(positions.iter().map(|&at| self.functions[at]));
        let drafts = self.studio.draft(&functions, self.studio.options.goal, price)?;
        let candidate = |(at, draft): (usize, Draft)| {
            let growth = draft.size.cast_signed() - self.base[at].size.cast_signed();
            Candidate { at, draft, price, growth }
        };
        Ok(positions.into_iter().zip(drafts).map(candidate).collect())
    }

    fn stock(&mut self, positions: Vec<usize>, price: Price) -> Result<()> {
        self.rich = self.candidates(positions, price)?;
        self.rich.sort_by(|a, b| b.merit().total_cmp(&a.merit()));
        // A large function that does not fit can still have its best offers.
        for _ in 0..MOST_TRIES {
            let (is_taken, left) = self.choose();
            let refused = self.rich.iter().enumerate().filter(|&(place, _)| !is_taken[place]);
            let best = refused.max_by(|a, b| a.1.draft.worth.total_cmp(&b.1.draft.worth));
            let Some((place, Candidate { at, draft, price, growth })) = best else { break };
            let share = left as f64 / *growth as f64;
            let mut taken =
                Vec::from_iter(draft.offers.iter().copied().filter(|it| it.price >= *price));
            if share < LEAST_SHARE || taken.is_empty() {
                break;
            }
            let bytes: f64 = taken.iter().map(|offer| f64::from(offer.bytes)).sum();
            let price = Price::to_fill((bytes * share * (1.0 - LEAST_SHARE)) as usize, &mut taken);
            self.rich[place] = self.candidates(vec![*at], price)?.remove(0);
        }
        Ok(())
    }

    /// Which candidates are taken, and the room that is left.
    fn choose(&self) -> (Vec<bool>, usize) {
        let mut left = self.room.cast_signed();
        let takes = |candidate: &Candidate| {
            let fits = candidate.growth <= left && candidate.merit() > 0.0;
            left -= if fits { candidate.growth } else { 0 };
            fits
        };
        (Vec::from_iter(self.rich.iter().map(takes)), left.cast_unsigned())
    }

    fn assemble(&self, is_taken: &[bool]) -> Result<Output> {
        let mut drafts = Vec::from_iter(self.base);
        for (candidate, _) in self.rich.iter().zip(is_taken).filter(|it| *it.1) {
            drafts[candidate.at] = &candidate.draft;
        }
        Ok(self.studio.assemble(&drafts, true)?.output)
    }
}
