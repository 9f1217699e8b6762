//! Profiles that no run has made: their counts need not add up, and their slots and values are made up.

use std::collections::BTreeMap;
use std::panic::{AssertUnwindSafe, catch_unwind};

use anyhow::Result;
use arbitrary::Unstructured;
use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};

use super::dice::Dice;
use crate::Profile;
use crate::backend::wasm::container::Container;
use crate::ir::ModuleInfo;
use crate::profile::{Counts, Probe, Tally, parse_with_sites};
use crate::target::Target;

/// More than the sites of a function need, as a rule. Those after that get no counts.
const ENTROPY: usize = 8 << 10;

/// A random profile that suits `input`. It depends on the order of the sites and not on their
/// offsets, so it says the same about the module's text, and much the same about a shrunk module.
pub fn random_profile(input: &[u8], seed: u64) -> Result<Profile> {
    let binary = crate::to_binary(input)?;
    let mut profile = Profile::empty(&binary, "a random module")?;
    for (number, module) in (0..).zip(&Container::read(&binary)?.modules) {
        let info = ModuleInfo::read(module.bytes())?;
        let slots = info.tables.iter().map(|table| table.initial.min(400)).max().unwrap_or(0);
        for index in module.functions() {
            let mut bytes = vec![0; ENTROPY];
            StdRng::seed_from_u64(seed << 32 | u64::from(index)).fill_bytes(&mut bytes);
            let dice = &mut Dice(Unstructured::new(&bytes));
            // A fault in the parser is for the trial to find, in its own process.
            let parse = || parse_with_sites(&info, &Target::default(), index, &module.body(index));
            match (catch_unwind(AssertUnwindSafe(parse)), dice.below(16)) {
                (_, 0) => {}
                (Ok(Ok((_, probes))), 2..) => {
                    let calls = count(dice).max(1);
                    let tally = |(site, probe)| Some((site, tally(dice, probe, slots)?));
                    let sites = probes.into_iter().filter_map(tally).collect();
                    profile.functions.insert((number, index), Counts { calls, sites });
                }
                _ => _ = profile.unmeasured.insert((number, index)),
            }
        }
    }
    Ok(profile)
}

fn count(dice: &mut Dice) -> u64 {
    match dice.below(256) {
        0..32 => 0,
        32..64 => dice.between(1, 9) as u64,
        64..254 => 1 << dice.between(8, 20),
        _ => u64::MAX >> dice.below(3),
    }
}

fn tally(dice: &mut Dice, probe: Probe, slots: u64) -> Option<Tally> {
    let keys: Vec<u64> = match probe {
        _ if dice.below(16) == 0 => return None,
        Probe::Edges(edges) => edges.into_iter().map(|(key, _)| key).collect(),
        Probe::Loop { .. } => vec![0, 1],
        Probe::Slot { .. } => (0..dice.between(1, 5)).map(|_| dice.bits() % (slots + 2)).collect(),
        // The copy for a value runs only if the guess comes true.
        Probe::Invariant { .. } if dice.one_in(4) => vec![dice.integer().cast_unsigned()],
        Probe::Invariant { .. } => vec![dice.pick(&[0, 1, 1, 2, 3, 4, 8])],
    };
    let counts: BTreeMap<u64, u64> = keys.into_iter().map(|key| (key, count(dice))).collect();
    let unseen = if dice.one_in(8) { count(dice) } else { 0 };
    Some(Tally { total: counts.values().fold(unseen, |sum, &n| sum.saturating_add(n)), counts })
}
