//! Puts what a profile or the input's branch hints say about a function into its IR.

use super::sites::{Probe, parse_with_sites};
use super::{Counts, Kind, Profile, Site, Tally};
use crate::Declined;
use crate::ir::{Const, Flow, Function, Guess, Measured, ModuleInfo, Weight, hint};
use crate::parse::parse_function;
use crate::target::Target;
use rustc_hash::FxHashMap;
use std::sync::Arc;
use wasmparser::{BranchHintSectionReader, FunctionBody, Operator};

/// The hot blocks are the most frequent ones that make up this share of a module's blocks that ran, and
/// the rare ones are outside this other share.
const HOT_SHARE: f64 = 0.99;
const WARM_SHARE: f64 = 0.99999;
/// By what share of a loop's entries one value of a local has to lead all others together.
const NEARLY_ALWAYS: f64 = 0.9;
/// The weights of the two edges of a branch with a hint.
const HINTED: [f64; 2] = [1.0, 999.0];

/// For one core module. The default knows nothing.
#[derive(Default)]
pub struct Guide {
    profile: Option<Arc<Profile>>,
    module_number: u32,
    hot: f64,
    rare: f64,
    /// For each function, whether the branch at each offset is likely to be taken.
    hints: FxHashMap<u32, FxHashMap<u32, bool>>,
}

impl Guide {
    /// Takes the hints that can be read. Damage to them does not make a module invalid.
    pub fn add_hints(&mut self, section: BranchHintSectionReader) {
        for function in section.into_iter().map_while(Result::ok) {
            let hints = function.hints.into_iter().map_while(Result::ok);
            let known = self.hints.entry(function.func).or_default();
            known.extend(hints.map(|hint| (hint.func_offset, hint.taken)));
        }
    }

    /// Whether the input has any.
    pub fn has_hints(&self) -> bool {
        !self.hints.is_empty()
    }

    /// `profile` suits the input, in which this module has the position `module_number`.
    pub fn follow(&mut self, profile: Option<&Arc<Profile>>, module_number: u32) {
        let Some(profile) = profile else { return };
        let mut counts = Vec::new();
        for (_, Counts { calls, sites }) in
            profile.functions.range((module_number, 0)..=(module_number, u32::MAX))
        {
            let branches =
                sites.iter().filter(|(at, _)| matches!(at.kind, Kind::Branch | Kind::Table));
            counts.extend(branches.flat_map(|(_, tally)| tally.counts.values()).chain([calls]));
        }
        counts.sort_unstable_by(|a: &u64, b| b.cmp(a));
        let total: f64 = counts.iter().map(|&count| count as f64).sum();
        let least_within = |share: f64| {
            let mut left = share * total;
            let last = counts.iter().map(|&count| count as f64).find(|&count| {
                left -= count;
                left <= 0.0
            });
            // Frequencies are products of chances, and can come out a little low.
            0.9 * last.unwrap_or(1.0).max(1.0)
        };
        (self.hot, self.rare) = (least_within(HOT_SHARE), least_within(WARM_SHARE));
        (self.profile, self.module_number) = (Some(profile.clone()), module_number);
    }

    /// As [`parse_function`], with weights on the edges.
    pub fn parse(
        &self,
        module: &ModuleInfo,
        target: &Target,
        index: u32,
        body: &FunctionBody,
    ) -> Result<Function, Declined> {
        let (hot, rare) = (self.hot, self.rare);
        let Some(counts) = self.counts(index) else {
            let mut func = parse_function(module, target, index, body)?;
            let id = (self.module_number, index);
            if self.profile.as_ref().is_some_and(|profile| !profile.unmeasured.contains(&id)) {
                func.measured = Some(Measured { calls: 0.0, hot, rare });
            }
            self.apply_hints(&mut func, index, body);
            return Ok(func);
        };
        let (mut func, sites) = parse_with_sites(module, target, index, body)?;
        func.measured = Some(Measured { calls: counts.calls as f64, hot, rare });
        self.apply_hints(&mut func, index, body);
        for (site, probe) in sites {
            counts.sites.get(&site).inspect(|tally| apply(&mut func, probe, tally));
        }
        Ok(func)
    }

    /// The slots that the indirect call at this offset in a function's body has gone through.
    pub fn slots(&self, index: u32, offset: u32) -> Option<&Tally> {
        self.counts(index)?.sites.get(&Site { offset, kind: Kind::Call })
    }

    /// Hints for a function that keeps its bytes, by rising offset: the profile's where it has
    /// counts, and elsewhere those of the input.
    pub fn hints(&self, index: u32, body: &FunctionBody) -> Vec<(u32, bool)> {
        let (counts, given) = (self.counts(index), self.hints.get(&index));
        if counts.is_none() && given.is_none() {
            return Vec::new();
        }
        let hint = |offset| {
            let site = Site { offset, kind: Kind::Branch };
            match counts.and_then(|counts| counts.sites.get(&site)) {
                Some(tally) => hint(tally.count(1) as f64, tally.count(0) as f64),
                None => given?.get(&offset).copied(),
            }
        };
        hintable(body).filter_map(|offset| Some((offset, hint(offset)?))).collect()
    }

    fn counts(&self, index: u32) -> Option<&Counts> {
        self.profile.as_ref()?.functions.get(&(self.module_number, index))
    }

    fn apply_hints(&self, func: &mut Function, index: u32, body: &FunctionBody) {
        let Some(hints) = self.hints.get(&index) else { return };
        let start = body.range().start as u32;
        let hinted = |offset| Some((start + offset, *hints.get(&offset)?));
        let hints: FxHashMap<u32, bool> = hintable(body).filter_map(hinted).collect();
        for block in func.layout.clone() {
            let terminator = &mut func[block].terminator;
            if let (Flow::Branch, Some(&taken)) = (&terminator.flow, hints.get(&terminator.offset))
            {
                terminator.edges[0].weight = Weight::new(HINTED[usize::from(taken)]);
                terminator.edges[1].weight = Weight::new(HINTED[usize::from(!taken)]);
            }
        }
    }
}

/// The offsets in a valid body of the operators that can have a hint.
fn hintable<'a>(body: &FunctionBody<'a>) -> impl Iterator<Item = u32> + use<'a> {
    let start = body.range().start;
    let operators =
        body.get_operators_reader().into_iter().flat_map(|it| it.into_iter_with_offsets());
    operators.map_while(Result::ok).filter_map(move |(operator, offset)| {
        matches!(operator, Operator::If { .. } | Operator::BrIf { .. })
            .then_some((offset - start) as u32)
    })
}

fn apply(func: &mut Function, probe: Probe, tally: &Tally) {
    match probe {
        Probe::Edges(edges) => {
            for (key, edge) in edges {
                func[edge].weight = Weight::new(tally.count(key) as f64);
            }
        }
        Probe::Loop { header, .. } => {
            let trips = tally.total.div_ceil(tally.count(0).max(1));
            func[header].trips = trips.try_into().unwrap_or(u32::MAX);
        }
        Probe::Invariant { header, value, .. } => {
            if let Some(&(bits, share)) = tally.ranked().first()
                && share >= NEARLY_ALWAYS
            {
                let usual = Const::from_bits(func.ty(value), bits.into());
                func.guesses.push(Guess { at: func[header].offset, value, usual });
            }
        }
        // `bind` asks for these.
        Probe::Slot { .. } => {}
    }
}
