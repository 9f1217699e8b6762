//! Every entry gives its expected output through both back ends, with no internal error.

use anyhow::{Result, bail};
use hoist::Report;
use hoist::host::{BackEnd, Program, Setting};

use crate::corpus::{Entry, cached_stock};
use crate::speed::Column;
use crate::{Failures, Flags};

pub fn print_table(entries: &[Entry], flags: &Flags, failures: &mut Failures) {
    println!(
        "{:20}{:10}{:8}{:8}{:>10}{:>10}{:>10}{:>9}  reasons",
        "", "setting", "code", "output", "functions", "rewritten", "declined", "share"
    );
    for entry in entries {
        let columns = flags.columns_or(&[Column::at(Setting::Default)]);
        for column in columns.into_iter().filter(|column| column.applies_to(entry)) {
            for back_end in [BackEnd::Wasm, BackEnd::Native] {
                let result = verify(entry, column, back_end, flags);
                let result = failures.catch(entry, &format!("{back_end} at {column}"), result);
                let cells = result.map_or("FAILED".into(), |report| describe(&report));
                println!("{:20}{column:10}{back_end:8}{cells}", entry.name);
            }
        }
    }
}

fn verify(entry: &Entry, column: Column, back_end: BackEnd, flags: &Flags) -> Result<Report> {
    let (host, wasm) = column.load(entry)?;
    let mut options = flags.optimizer.options()?;
    options.strict = true;
    let (program, report) = match back_end {
        BackEnd::Native => Program::hoisted(host.engine(), &wasm, &options)?,
        BackEnd::Wasm => {
            let output = hoist::optimize(&wasm, &options)?;
            (Program::stock(host.engine(), &output.bytes)?, output.report)
        }
    };
    let outcome = entry.run(&host, &program)?;
    if back_end == BackEnd::Native && outcome.finish.fuel.is_some() {
        let stock = entry.run(&host, &cached_stock(&host, &wasm)?)?;
        if let Some(difference) = outcome.difference(&stock, back_end) {
            bail!(difference);
        }
    }
    Ok(report)
}

fn describe(report: &Report) -> String {
    let Report { rewritten, unchanged, declined, .. } = *report;
    let functions = rewritten + unchanged + declined;
    let share = 100.0 * declined as f64 / functions.max(1) as f64;
    let reasons = report.reasons_declined().into_iter().map(|(why, n)| format!("{n}: {why}"));
    let reasons = reasons.collect::<Vec<_>>().join("; ");
    format!("{:8}{functions:>10}{rewritten:>10}{declined:>10}{share:>8.3}%  {reasons}", "right")
}
