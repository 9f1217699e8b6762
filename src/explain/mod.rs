//! Arranges a [`Report`] by function and loop, with names, source lines and a profile's counts.
//!
//! An [`Explanation`] is its own JSON. Its `Display` form is text, and it also makes a web page.

mod outline;
mod page;
mod sources;
mod text;

use crate::{Fate, FunctionReport, Options, Report, SourceMap, Stage, Verdict};
use anyhow::Result;
use serde::Serialize;
use std::cell::LazyCell;
use std::collections::HashMap;

/// The passes whose remarks say little about speed, since they tidy up after all others.
const ROUTINE: [&str; 12] = [
    "canonical",
    "flow",
    "simplify",
    "dead-code",
    "estimate",
    "heat",
    "layout",
    "landings",
    "schedule",
    "shape",
    "polish",
    "trace",
];

/// IR grows with the code, and is kept after each pass. These are bytes of Wasm: the most that a
/// page shows it for, and the most in one function unless that is the only one.
const MOST_STAGED: usize = 60_000;
const LARGEST_STAGED: usize = 12_000;

/// All text in it but the remarks is the module author's: escape it for display.
#[derive(Debug, Serialize)]
pub struct Explanation {
    /// Of the format of the JSON.
    pub version: u32,
    pub input: String,
    pub has_profile: bool,
    pub notices: Vec<String>,
    /// The hottest first with a profile, and otherwise in input order.
    pub functions: Vec<Function>,
}

#[derive(Debug, Serialize)]
pub struct Function {
    pub module: u32,
    pub index: u32,
    /// Demangled.
    pub name: Option<String>,
    /// As in the name section, if that is different.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub symbol: Option<String>,
    /// `rewritten`, `unchanged` or `declined`.
    pub fate: &'static str,
    /// Why it was declined.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    pub steps: u32,
    /// Its remarks are those outside all loops.
    #[serde(flatten)]
    pub region: Region,
    /// Each comes before those in it.
    pub loops: Vec<Loop>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ir: Option<String>,
    #[serde(skip)]
    stages: Vec<Stage>,
}

#[derive(Debug, Serialize)]
pub struct Loop {
    /// How many loops are around it.
    pub depth: u32,
    #[serde(flatten)]
    pub region: Region,
}

/// A function's body or a loop.
#[derive(Debug, Default, Serialize)]
pub struct Region {
    /// Offsets in the input's binary form.
    pub offset: usize,
    pub end: usize,
    /// `FILE:LINE`
    pub source: Option<String>,
    /// With a profile, how often it was called or went round.
    pub runs: Option<u64>,
    /// With a profile, its share of all calls and branches, with those of the loops in it.
    pub heat: Option<f64>,
    /// In the order in which they were made.
    pub remarks: Vec<Remark>,
}

#[derive(Debug, Serialize)]
pub struct Remark {
    pub pass: &'static str,
    /// `done`, `refused` or `vetoed`.
    pub verdict: &'static str,
    pub message: String,
    pub offset: usize,
    pub source: Option<String>,
    /// For how many it stands that say the same, about one line unless they are routine.
    pub count: u32,
    /// Whether its pass only tidies up.
    pub routine: bool,
}

impl Explanation {
    /// Starts one of the binary `wasm`, which is called `input`. It has no remarks yet.
    pub fn outline(input: String, wasm: &[u8], options: &Options) -> Result<Explanation> {
        let mut functions = outline::functions(wasm, options.profile.as_deref())?;
        let heat = |region: &Region| region.heat.unwrap_or(0.0);
        functions.sort_by(|a, b| heat(&b.region).total_cmp(&heat(&a.region)));
        let has_profile = options.profile.is_some();
        Ok(Explanation { version: 1, input, has_profile, notices: Vec::new(), functions })
    }

    /// The functions whose IR is worth its room in a page, for [`Options::stages`]: the hottest with
    /// loops, or else those with the deepest nests.
    pub fn worth_staging(&self) -> Vec<usize> {
        if let [only] = &self.functions[..] {
            return vec![only.region.offset];
        }
        let size = |function: &Function| function.region.end - function.region.offset;
        let mut functions = Vec::from_iter(self.functions.iter().filter(|it| !it.loops.is_empty()));
        if !self.has_profile {
            let depth = |function: &Function| function.loops.iter().map(|it| it.depth).max();
            functions.sort_by_cached_key(|it| (std::cmp::Reverse(depth(it)), size(it)));
        }
        let mut room = MOST_STAGED;
        functions.retain(|function| {
            let fits = size(function) <= room.min(LARGEST_STAGED);
            room -= if fits { size(function) } else { 0 };
            fits
        });
        functions.iter().map(|function| function.region.offset).collect()
    }

    /// Adds the `report` of a run on `wasm` with [`Options::remarks`], and source lines from the
    /// DWARF or else from `map`.
    pub fn fill(&mut self, wasm: &[u8], map: Option<&SourceMap>, report: &Report) -> Result<()> {
        self.notices.clone_from(&report.notices);

        let reports: HashMap<_, _> =
            report.functions.iter().map(|it| ((it.offset, it.index), it)).collect();
        let modules = sources::read(wasm, map)?;
        for function in &mut self.functions {
            let sources = &modules[function.module as usize];
            let loops = function.loops.iter_mut().map(|it| &mut it.region);
            for region in loops.chain([&mut function.region]) {
                region.source = sources.first_line(region.offset..region.end);
            }
            if let Some(report) = reports.get(&(function.region.offset, function.index)) {
                function.take(report, sources);
            }
        }
        Ok(())
    }
}

impl Function {
    /// Whether `wanted` is its index or its name, mangled or not.
    pub fn is(&self, wanted: &str) -> bool {
        let mut names = [&self.name, &self.symbol].into_iter().flatten();
        // C++ has the types of the parameters in a name.
        names.any(|name| name == wanted || name.split('(').next() == Some(wanted))
            || wanted.parse() == Ok(self.index)
    }

    fn take(&mut self, report: &FunctionReport, sources: &sources::Sources) {
        (self.fate, self.reason) = match &report.fate {
            Fate::Rewritten => ("rewritten", None),
            Fate::Unchanged => ("unchanged", None),
            Fate::Declined(why) => ("declined", Some(why.to_string())),
        };
        (self.steps, self.ir, self.stages) =
            (report.steps, report.ir.clone(), report.stages.clone());
        // The innermost loop from each offset on.
        let (mut owners, mut open) = (vec![(0, None)], Vec::<usize>::new());
        for position in 0..=self.loops.len() {
            let depth = self.loops.get(position).map_or(0, |it| it.depth as usize);
            while open.len() > depth
                && let Some(closed) = open.pop()
            {
                owners.push((self.loops[closed].region.end, open.last().copied()));
            }
            owners.extend(self.loops.get(position).map(|it| (it.region.offset, Some(position))));
            open.push(position);
        }
        let mut firsts = HashMap::new();
        for remark in &report.remarks {
            // What a pass has made up has no offset.
            let offset = self.region.offset.max(remark.offset as usize);
            let owner = owners[owners.partition_point(|it| it.0 <= offset) - 1].1;
            let region = owner.map_or(&mut self.region, |it| &mut self.loops[it].region);
            let verdict = match remark.verdict {
                Verdict::Done => "done",
                Verdict::Refused => "refused",
                Verdict::Vetoed => "vetoed",
            };
            let (pass, routine) = (remark.pass, ROUTINE.contains(&remark.pass));
            let source = LazyCell::new(|| match offset == region.offset {
                true => region.source.clone(),
                false => sources.line(offset),
            });
            let line = if routine { None } else { source.clone() };
            let first = *firsts
                .entry((owner, pass, verdict, &remark.message, line))
                .or_insert(region.remarks.len());
            if first == region.remarks.len() {
                let (message, source) = (sources.with_names(&remark.message), { source }.clone());
                region.remarks.push(Remark {
                    pass,
                    verdict,
                    message,
                    offset,
                    source,
                    count: 0,
                    routine,
                });
            }
            region.remarks[first].count += 1;
        }
    }
}
