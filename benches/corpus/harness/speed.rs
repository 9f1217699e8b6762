//! The table of speed-ups over stock at the same setting.

use std::fmt;
use std::io::Write;
use std::num::NonZeroU32;
use std::str::FromStr;
use std::time::Duration;

use anyhow::{Result, bail};
use clap::ValueEnum;
use hoist::host::{BackEnd, Host, Program, Setting};

use crate::contest::{mean_times, thread_time};
use crate::corpus::{Entry, cached_stock, read};
use crate::{Failures, Flags, geometric_mean};

/// The mean time of a run of each side. Stock runs as two: they differ by noise alone.
#[derive(Clone)]
struct Race {
    stock: Duration,
    stock_again: Duration,
    hoist: Duration,
}

impl Race {
    fn speed_up(&self) -> f64 {
        self.stock.div_duration_f64(self.hoist)
    }

    fn noise(&self) -> f64 {
        self.stock.div_duration_f64(self.stock_again)
    }
}

/// A setting, and which build of an entry runs at it.
#[derive(Clone, Copy)]
pub struct Column {
    pub setting: Setting,
    pub memory64: bool,
}

impl Column {
    const MEMORY64: Column = Column { setting: Setting::Default, memory64: true };

    pub const fn at(setting: Setting) -> Column {
        Column { setting, memory64: false }
    }

    pub fn applies_to(self, entry: &Entry) -> bool {
        !self.memory64 || entry.module_path(true).exists()
    }

    pub fn load(self, entry: &Entry) -> Result<(Host, Vec<u8>)> {
        Ok((
            Host::new(self.setting)?.with_clock(thread_time),
            hoist::to_binary(&read(&entry.module_path(self.memory64))?)?.into_owned(),
        ))
    }
}

impl FromStr for Column {
    type Err = String;

    fn from_str(name: &str) -> Result<Column, String> {
        match name {
            "memory64" => Ok(Column::MEMORY64),
            _ => Setting::from_str(name, false).map(Column::at),
        }
    }
}

impl fmt::Display for Column {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.memory64 { f.pad("memory64") } else { self.setting.fmt(f) }
    }
}

pub fn print_table(entries: &[Entry], flags: &Flags, failures: &mut Failures) {
    use Setting::*;
    let usual = [Default, Fuel, Epoch, Bounds, Sandbox].map(Column::at);
    let columns = flags.columns_or(&[&usual[..], &[Column::MEMORY64]].concat());
    let rounds = flags.rounds.unwrap_or(NonZeroU32::MIN);
    let width = if flags.times { 27 } else { 14 };
    let print_row = |title: &str, cells: &mut dyn Iterator<Item = String>| {
        print!("{title:22}");
        loop {
            _ = std::io::stdout().flush();
            let Some(cell) = cells.next() else { break };
            print!("{cell:>width$}");
        }
        println!();
    };

    println!("Speed-up over stock. In brackets: stock over itself.");
    for suite in entries.chunk_by(|a, b| a.suite == b.suite) {
        println!();
        let title = format!("{:?}", suite[0].suite).to_lowercase();
        print_row(&title, &mut columns.iter().map(Column::to_string));
        let mut races: Vec<Vec<Race>> = vec![Vec::new(); columns.len()];
        for entry in suite {
            let mut cells = columns.iter().zip(&mut races).map(|(&column, races)| {
                if !column.applies_to(entry) {
                    return String::new();
                }
                let race = race(entry, column, rounds, flags);
                let Some(race) = failures.catch(entry, &column.to_string(), race) else {
                    return "FAILED".into();
                };
                let mut cell = ratios(race.speed_up(), race.noise());
                if flags.times {
                    let times = format!("{}/{}", race.stock.as_millis(), race.hoist.as_millis());
                    cell = format!("{times} {cell}");
                }
                races.push(race);
                cell
            });
            print_row(&entry.name, &mut cells);
        }

        let summarize = |title, summary: &dyn Fn(&[f64]) -> f64| {
            let mut cells = races.iter().map(|races| {
                let of =
                    |ratio: fn(&Race) -> f64| summary(&Vec::from_iter(races.iter().map(ratio)));
                let cell = (!races.is_empty()).then(|| ratios(of(Race::speed_up), of(Race::noise)));
                cell.unwrap_or_default()
            });
            print_row(title, &mut cells);
        };
        summarize("  geometric mean", &geometric_mean);
        summarize("  lowest", &|ratios| ratios.iter().copied().fold(f64::MAX, f64::min));
        print_row("  entries", &mut races.iter().map(|races| races.len().to_string()));
    }
}

fn ratios(speed_up: f64, noise: f64) -> String {
    format!("{speed_up:.2} ({noise:.2})")
}

fn race(entry: &Entry, column: Column, rounds: NonZeroU32, flags: &Flags) -> Result<Race> {
    let (host, wasm) = column.load(entry)?;
    let stock = cached_stock(&host, &wasm)?;
    let (hoisted, report) = Program::hoisted(host.engine(), &wasm, &flags.optimizer.options()?)?;
    // A bug that only leaves a function to stock would otherwise pass for a slow result.
    for why in report.reasons_declined().into_keys() {
        anyhow::ensure!(!matches!(why, hoist::Declined::Internal(_)), "{why}");
    }
    let (sides, expected) = ([&stock, &stock, &hoisted], entry.run(&host, &stock)?);
    let times = mean_times(sides.len(), rounds, |side| {
        let outcome = entry.run(&host, sides[side])?;
        match outcome.difference(&expected, BackEnd::Native) {
            Some(how) => bail!("side {side} differs from stock: {how}"),
            None => Ok(outcome.time),
        }
    })?;
    Ok(Race { stock: times[0], stock_again: times[1], hoist: times[2] })
}
