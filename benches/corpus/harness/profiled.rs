//! What a profile is worth. It is made from an entry's training input, and never from the timed one.

use std::num::NonZeroU32;
use std::sync::Arc;

use anyhow::{Result, bail, ensure};
use hoist::host::{BackEnd, Program, Setting};
use hoist::{Options, Profiler};

use crate::contest::mean_times;
use crate::corpus::{Entry, cached_stock};
use crate::speed::Column;
use crate::{Failures, Flags, print_speed_ups};

const TITLES: [&str; 5] = ["stock", "hoist", "profiled", "gain", "counting"];

pub fn print_table(entries: &[Entry], flags: &Flags, failures: &mut Failures) {
    println!("Speed-ups over stock, the gain from the profile, and the slowdown of counting code.");
    for column in flags.columns_or(&[Column::at(Setting::Default)]) {
        let rows = entries.iter().filter(|entry| column.applies_to(entry)).filter_map(|entry| {
            Some((entry, failures.catch(entry, "with a profile", race(entry, column, flags))?))
        });
        print_speed_ups(&column.to_string(), &TITLES, rows);
    }
}

fn race(entry: &Entry, column: Column, flags: &Flags) -> Result<Vec<f64>> {
    let ((host, wasm), mut plain) = (column.load(entry)?, flags.optimizer.options()?);
    plain.strict = true;
    let profiler = Profiler::new(host.engine(), &wasm, &entry.name)?;
    ensure!(profiler.report().notices.is_empty(), "{}", profiler.report().notices.join("; "));
    let counting = Program::counting(&profiler);
    entry.train(&host, &counting)?;
    let mut guided = plain.clone();
    guided.profile = Some(Arc::new(profiler.profile()));

    let compile = |options: &Options| match flags.wasm {
        true => Program::stock(host.engine(), &hoist::optimize(&wasm, options)?.bytes),
        false => Ok(Program::hoisted(host.engine(), &wasm, options)?.0),
    };
    let stock = cached_stock(&host, &wasm)?;
    let sides = [&stock, &stock, &compile(&plain)?, &compile(&guided)?, &counting];
    let expected = entry.run(&host, &stock)?;
    let back_end = if flags.wasm { BackEnd::Wasm } else { BackEnd::Native };
    let times = mean_times(sides.len(), flags.rounds.unwrap_or(NonZeroU32::MIN), |side| {
        let outcome = entry.run(&host, sides[side])?;
        match outcome.difference(&expected, back_end) {
            Some(how) => bail!("side {side} differs from stock: {how}"),
            None => Ok(outcome.time),
        }
    })?;
    let ratios = [(0, 1), (0, 2), (0, 3), (2, 3), (4, 0)];
    Ok(ratios.map(|(a, b)| times[a].div_duration_f64(times[b])).into())
}
