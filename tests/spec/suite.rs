//! Runs a folder of `.wast` files under stock and through hoist, and compares.

use std::fmt::Write;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use hoist::host::BackEnd;
use rayon::prelude::*;
use wasmtime::{Config, Trap, WasmFeatures};
use wast::lexer::Lexer;
use wast::parser::{ParseBuffer, parse};

use crate::machine::{Fates, Machine, difference, trap};
use crate::script::{play, steps};

/// The scripts in this repository.
pub const OWN: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/spec/scripts");
/// How many failures are shown for each file.
const MOST_SHOWN: usize = 5;

#[derive(Default)]
struct Score {
    /// The assertions that stock passes and that run code.
    executions: usize,
    /// Those about a module that does not compile.
    refusals: usize,
    failed_by_stock: usize,
    /// For each back end.
    fates: [Fates; 2],
    failures: Vec<String>,
}

/// Runs the files under `folder`, or those whose paths contain `$HOIST_WAST`, and sums them up.
pub fn run(folder: &Path, machine: &Machine, config: &Config, ends: &[BackEnd]) -> Result<String> {
    let filter = std::env::var("HOIST_WAST").unwrap_or_default();
    let mut files = scripts_in(folder).with_context(|| format!("reading {}", folder.display()))?;
    ensure!(!files.is_empty(), "there is no .wast file in {}", folder.display());
    files.retain(|file| file.to_string_lossy().contains(&filter));
    files.sort();
    let scores = files.par_iter().map(|file| {
        score(file, machine, config, ends).unwrap_or_else(|error| Score {
            failures: vec![format!("{}: {error:#}", file.display())],
            ..Score::default()
        })
    });
    let mut total = Score::default();
    for score in scores.collect::<Vec<_>>() {
        total.executions += score.executions;
        total.refusals += score.refusals;
        total.failed_by_stock += score.failed_by_stock;
        total.fates.iter_mut().zip(score.fates).for_each(|(total, fates)| total.add(fates));
        total.failures.extend(score.failures.into_iter().take(MOST_SHOWN));
    }
    ensure!(total.failures.is_empty(), "{}", total.failures.join("\n"));

    let Score { executions, refusals, failed_by_stock, .. } = total;
    let mut summary = format!(
        "{} files, {executions} execution assertions and {refusals} refusals pass; \
         stock fails {failed_by_stock} directives",
        files.len()
    );
    for (back_end, fates) in ends.iter().zip(&total.fates) {
        write!(summary, "\n    {back_end}: {fates}")?;
    }
    Ok(summary)
}

fn scripts_in(folder: &Path) -> Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for entry in fs::read_dir(folder)? {
        let path = entry?.path();
        if path.is_dir() {
            files.extend(scripts_in(&path)?);
        } else if path.extension().is_some_and(|extension| extension == "wast") {
            files.push(path);
        }
    }
    Ok(files)
}

/// A proposal's scripts are in a folder that is named after it.
fn proposal(file: &Path) -> Option<WasmFeatures> {
    let folder = file.parent()?.file_name()?.to_str()?;
    WasmFeatures::from_name(&folder.to_uppercase().replace('-', "_"))
}

fn score(file: &Path, machine: &Machine, config: &Config, ends: &[BackEnd]) -> Result<Score> {
    let text = fs::read_to_string(file)?;
    let mut lexer = Lexer::new(&text);
    lexer.allow_confusing_unicode(true);
    let buffer = ParseBuffer::new_with_lexer(lexer)?;
    let steps = steps(parse(&buffer)?)?;
    let place = |offset| format!("{}:{}", file.display(), text[..offset].lines().count());

    let proposal = proposal(file);
    let platform =
        machine.with(config, WasmFeatures::WASM3 | proposal.unwrap_or(WasmFeatures::empty()))?;
    let (mut host, mut score) = (platform.start()?, Score::default());
    let stock = play(&steps, (&platform, &mut host), None, &mut Fates::default())?;
    let passes = steps.iter().zip(&stock).map(|(s, reply)| s.expectation.is_met_by(&reply.ending));
    let passes: Vec<_> = passes.collect();
    for ((step, stock), passes) in steps.iter().zip(&stock).zip(&passes) {
        match (passes, &step.request) {
            (true, Some(_)) => score.executions += usize::from(step.is_assertion),
            (true, None) => score.refusals += usize::from(step.is_assertion),
            // A proposal's scripts can be older than the standard that the engine follows.
            (false, _) if proposal.is_some() => score.failed_by_stock += 1,
            // A size near 2^64 costs more fuel than there is, before it is out of bounds.
            (false, _) if trap(&stock.ending) == Some(Trap::OutOfFuel) => {
                score.failed_by_stock += 1
            }
            (false, _) => {
                score.failures.push(format!("{}: stock: {:?}", place(step.offset), stock.ending));
            }
        }
    }

    for (&back_end, fates) in ends.iter().zip(&mut score.fates) {
        let replies = play(&steps, (&platform, &mut host), Some(back_end), fates);
        for (index, ours) in replies.context(back_end)?.iter().enumerate() {
            let failure = match !passes[index] || steps[index].expectation.is_met_by(&ours.ending) {
                true => difference(ours, &stock[index], back_end),
                false => Some(format!("{:?}, but stock {:?}", ours.ending, stock[index].ending)),
            };
            let place = || place(steps[index].offset);
            score.failures.extend(failure.map(|why| format!("{}: {back_end}: {why}", place())));
        }
    }
    Ok(score)
}
