//! Both of hoist's outputs beside the other ways to optimize across functions, as speed-ups over
//! stock: Wasmtime's own inlining, and Binaryen.

use std::num::NonZeroU32;

use anyhow::Result;
use hoist::host::{Host, Program, Setting};
use wasmtime_cli_flags::CommonOptions;

use crate::contest::{mean_times, thread_time};
use crate::corpus::{Entry, cached_stock};
use crate::speed::Column;
use crate::{Failures, Flags, print_speed_ups};

const TITLES: [&str; 5] = ["stock", "inlining=y", "wasm-opt", "hoist opt", "hoist"];

pub fn print_table(entries: &[Entry], flags: &Flags, failures: &mut Failures) {
    for column in flags.columns_or(&[Column::at(Setting::Default)]) {
        let rows = entries.iter().filter(|entry| column.applies_to(entry)).filter_map(|entry| {
            Some((entry, failures.catch(entry, "beside its rivals", race(entry, column, flags))?))
        });
        print_speed_ups(&column.to_string(), &TITLES, rows);
    }
}

fn race(entry: &Entry, column: Column, flags: &Flags) -> Result<Vec<f64>> {
    let ((host, wasm), options) = (column.load(entry)?, flags.optimizer.options()?);
    let mut engine_flags = CommonOptions::new();
    engine_flags.codegen.inlining = Some(wasmtime::Inlining::Yes);
    let inlining = Host::with_flags(column.setting, engine_flags)?.with_clock(thread_time);
    let stock = cached_stock(&host, &wasm)?;
    let sides = [
        (&host, stock.clone()),
        (&host, stock),
        (&inlining, cached_stock(&inlining, &wasm)?),
        (&host, cached_stock(&host, &crate::wasm_opt::optimized(&wasm)?.0)?),
        (&host, Program::stock(host.engine(), &hoist::optimize(&wasm, &options)?.bytes)?),
        (&host, Program::hoisted(host.engine(), &wasm, &options)?.0),
    ];
    let times = mean_times(sides.len(), flags.rounds.unwrap_or(NonZeroU32::MIN), |side| {
        Ok(entry.run(sides[side].0, &sides[side].1)?.time)
    })?;
    Ok(times[1..].iter().map(|&time| times[0].div_duration_f64(time)).collect())
}
