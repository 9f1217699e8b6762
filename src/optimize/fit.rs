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
const LEAST_GROWTH: usize = 4096;
/// How often the choice is made again because other sections have grown with the code.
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
    let is_eager = studio.options.eager && goal != Goal::Size;
    if goal == Goal::Speed || is_eager {
        let price = if is_eager { Price::default() } else { Price::FOR_SPEED };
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
    let mut room = match max_size {
        Some(most) => most - assembly.output.bytes.len(),
        None => {
            let input: usize = functions.iter().map(|&it| studio.input_size(it)).sum();
            let allowed = input + LEAST_GROWTH.max((input as f64 * GROWTH) as usize);
            allowed.saturating_sub(kept.iter().map(|&at| base[at].size).sum())
        }
    };
    let mut all_offers = Vec::from_iter(kept.iter().flat_map(|&at| &offers[at]).copied());
    let least = if goal == Goal::Speed { Price::FOR_SPEED } else { Price::FOR_FUEL };
    let price = Price::to_fill(room, &mut all_offers).at_least(least);
    let could_gain = |&at: &usize| {
        goal == Goal::Speed
            || offers[at].iter().any(|offer| offer.price >= price)
            || studio.may_vectorize(functions[at])
    };
    let chosen = Vec::from_iter(kept.into_iter().filter(could_gain));
    let rich =
        studio.draft(&Vec::from_iter(chosen.iter().map(|&at| functions[at])), goal, price)?;
    let mut rich = Vec::from_iter(chosen.into_iter().zip(rich));
    let growth = |(at, draft): &(usize, Draft)| draft.size as f64 - base[*at].size as f64;
    let merit =
        |it: &(usize, Draft)| if growth(it) > 0.0 { it.1.worth / growth(it) } else { f64::MAX };
    rich.sort_by(|a, b| merit(b).total_cmp(&merit(a)));

    for _ in 0..MOST_TRIES {
        let (mut drafts, mut left) = (Vec::from_iter(&base), room as f64);
        for candidate in &rich {
            if growth(candidate) <= left && merit(candidate) > 0.0 {
                (drafts[candidate.0], left) = (&candidate.1, left - growth(candidate));
            }
        }
        let output = studio.assemble(&drafts, true)?.output;
        if fits(&output) {
            return Ok(output);
        }
        let excess = output.bytes.len() - max_size.unwrap_or_default();
        room = room.saturating_sub(left as usize + excess + excess / 4);
    }
    Ok(assembly.output)
}
