//! Rewrites a module's DWARF for its new code.
//!
//! | stage | job |
//! |---|---|
//! | [`survey`] | reads the line and the scopes at each address of the input |
//! | [`lines`] | writes a unit's line table |
//! | [`frames`] | gives rewritten code its scopes, with new ones for the calls that hoist inlined |
//! | [`entries`] | copies a unit's entries, without what has become wrong |
//!
//! Nothing in the input is trusted: work and nesting are bounded, and any fault fails the whole.

mod entries;
mod frames;
mod lines;
mod survey;

use super::Moves;
use anyhow::{Context, Result, anyhow, ensure};
use gimli::write::{EndianVec, Sections};
use gimli::{EndianSlice, LittleEndian, SectionId};
use std::cell::Cell;
use std::collections::BTreeMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use survey::Survey;

type Bytes<'a> = EndianSlice<'a, LittleEndian>;

/// gimli writes entries by recursion. This bounds the input's nesting, and what inlining adds.
const MOST_DEPTH: usize = 400;

/// The sections whose contents are carried over, though perhaps into another section.
pub const CARRIED: [&str; 11] = [
    ".debug_abbrev",
    ".debug_addr",
    ".debug_info",
    ".debug_line",
    ".debug_line_str",
    ".debug_loc",
    ".debug_loclists",
    ".debug_ranges",
    ".debug_rnglists",
    ".debug_str",
    ".debug_str_offsets",
];

pub struct Rewritten {
    /// None of them is empty.
    pub sections: BTreeMap<&'static str, Vec<u8>>,
    /// Whether a variable has lost its location.
    pub has_lost_locations: bool,
}

/// `sections` are the module's, by name. `name_of` gives the name of a function by its index.
pub fn rewrite<'a>(
    sections: &BTreeMap<&str, &'a [u8]>,
    moves: &Moves,
    name_of: &dyn Fn(u32) -> Option<&'a str>,
) -> Result<Rewritten> {
    ensure!(sections.contains_key(".debug_info"), "it has no `.debug_info`");
    ensure!(!sections.contains_key(".debug_types"), "it has type units");
    // gimli's writer asserts things about what it is given, and that comes from the input.
    catch_unwind(AssertUnwindSafe(|| convert(sections, moves, name_of)))
        .unwrap_or_else(|_| Err(anyhow!("internal error")))
}

fn convert<'a>(
    sections: &BTreeMap<&str, &'a [u8]>,
    moves: &Moves,
    name_of: &dyn Fn(u32) -> Option<&'a str>,
) -> Result<Rewritten> {
    let load = |id: SectionId| {
        anyhow::Ok(Bytes::new(sections.get(id.name()).copied().unwrap_or_default(), LittleEndian))
    };
    let mut input = gimli::Dwarf::load(load)?;
    input.populate_abbreviations_cache(gimli::AbbreviationsCacheStrategy::All);
    let code = moves.functions.iter().map(|function| function.old.len() + function.new.len());
    let work = Work::new(sections.values().map(|data| data.len()).chain(code).sum());
    let survey = Survey::read(&input, moves, &work)?;

    let (mut output, mut written) =
        (gimli::write::Dwarf::new(), Sections::new(EndianVec::new(LittleEndian)));
    let (mut units, mut has_lost_locations) = (output.convert(&input)?, false);
    for (number, functions) in survey.functions_by_unit().iter().enumerate() {
        let (mut unit, root) = units.read_unit()?.context("a unit is missing")?;
        let runs = Vec::from_iter(functions.iter().map(|&position| moves.runs(position)));
        let mut lines = lines::Lines::new(&mut unit, &survey, number, runs.iter().flatten())?;
        let mut frames = frames::Frames::new(&survey);
        for (&position, runs) in functions.iter().zip(runs) {
            lines.add(&mut unit, position, &runs);
            frames.add(position, &runs)?;
        }
        let mut entries = entries::Entries::new(&mut unit, &survey, number);
        entries.copy(root, functions, &frames)?;
        has_lost_locations |= entries.has_lost_locations;
        if lines.root.is_none() {
            let root = unit.unit.root();
            unit.unit.get_mut(root).delete(gimli::DW_AT_comp_dir);
        }
        frames.write(&mut unit, &mut lines, name_of)?;
        unit.write(&mut written)?;
    }
    output.write(&mut written)?;

    let mut sections = BTreeMap::new();
    written.for_each_mut(|id, data| {
        sections.extend((!data.slice().is_empty()).then(|| (id.name(), data.take())));
        anyhow::Ok(())
    })?;
    Ok(Rewritten { sections, has_lost_locations })
}

/// The steps that are left. Entries can share lists and tables, so a few bytes can ask for many.
struct Work(Cell<usize>);

impl Work {
    fn new(bytes: usize) -> Work {
        Work(Cell::new((1 << 20) + 16 * bytes))
    }

    fn spend(&self, steps: usize) -> Result<()> {
        self.0.set(self.0.get().checked_sub(steps).context("it is over the limit on work")?);
        Ok(())
    }
}
