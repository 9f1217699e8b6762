//! What each pass is worth: the cost of the output without it, over the cost with it.

use std::num::NonZeroU32;
use std::sync::Arc;

use anyhow::{Context, Result};
use hoist::host::{Program, Setting};
use hoist::{Options, Passes, Profiler};

use crate::contest::mean_times;
use crate::corpus::Entry;
use crate::speed::Column;
use crate::{Failures, Flags, geometric_mean};

#[derive(Clone, Copy, Default, PartialEq, clap::ValueEnum)]
pub enum Cost {
    /// The time of the artifact
    #[default]
    Time,
    /// The same with a profile from the training input
    TrainedTime,
    /// The fuel that the output of `hoist opt` takes. It needs a setting with fuel.
    Fuel,
    /// The size of the output of `hoist opt`
    Size,
}

pub fn print_table(entries: &[Entry], flags: &Flags, failures: &mut Failures) {
    let all = hoist::pass_names().into_iter().map(String::from).collect();
    let passes = if flags.passes.is_empty() { &all } else { &flags.passes };
    for column in flags.columns_or(&[Column::at(Setting::Default)]) {
        let rows = entries.iter().filter(|entry| column.applies_to(entry)).filter_map(|entry| {
            Some((
                entry,
                failures.catch(entry, "without a pass", ratios(entry, column, passes, flags))?,
            ))
        });
        let rows = Vec::from_iter(rows);
        println!("{column:14}{:>8}  {:28}lowest", "mean", "highest");
        for (at, pass) in passes.iter().enumerate().filter(|_| !rows.is_empty()) {
            let mut cells =
                Vec::from_iter(rows.iter().map(|(entry, ratios)| (ratios[at], &entry.name)));
            cells.sort_by(|a, b| a.0.total_cmp(&b.0));
            let mean = geometric_mean(&Vec::from_iter(cells.iter().map(|cell| cell.0)));
            let [highest, lowest] = [cells[cells.len() - 1], cells[0]]
                .map(|(ratio, name)| format!("{ratio:.3} {name}"));
            println!("{pass:14}{mean:>8.3}  {highest:28}{lowest}");
        }
    }
}

fn ratios(entry: &Entry, column: Column, passes: &[String], flags: &Flags) -> Result<Vec<f64>> {
    let ((host, wasm), mut options) = (column.load(entry)?, flags.optimizer.options()?);
    if flags.cost == Cost::TrainedTime {
        let profiler = Profiler::new(host.engine(), &wasm, &entry.name)?;
        entry.train(&host, &Program::counting(&profiler))?;
        options.profile = Some(Arc::new(profiler.profile()));
    }
    let build = |options: &Options| match flags.cost {
        Cost::Time | Cost::TrainedTime => hoist::precompile(host.engine(), &wasm, options),
        Cost::Fuel | Cost::Size => hoist::optimize(&wasm, options),
    };
    // Equal outputs are measured once, so a pass that changes nothing is worth exactly 1.
    let (mut outputs, mut sides) = (vec![build(&options)?.bytes], Vec::new());
    for pass in passes {
        options.passes = Passes::Without(vec![pass.clone()]);
        let output = build(&options)?.bytes;
        let side = outputs.iter().position(|other| *other == output);
        sides.push(side.unwrap_or(outputs.len()));
        outputs.extend(side.is_none().then_some(output));
    }
    let costs: Vec<f64> = match flags.cost {
        _ if outputs.len() == 1 => vec![1.0],
        Cost::Size => outputs.iter().map(|output| output.len() as f64).collect(),
        Cost::Fuel => {
            let fuel = |output: &Vec<u8>| {
                let fuel = entry.run(&host, &Program::stock(host.engine(), output)?)?.finish.fuel;
                Ok(fuel.context("the setting has no fuel")? as f64)
            };
            outputs.iter().map(fuel).collect::<Result<_>>()?
        }
        Cost::Time | Cost::TrainedTime => {
            // SAFETY: hoist has just made each artifact for this engine.
            let load = |artifact: &Vec<u8>| unsafe { Program::load(host.engine(), artifact) };
            let programs = outputs.iter().map(load).collect::<Result<Vec<_>>>()?;
            let run = |side: usize| Ok(entry.run(&host, &programs[side])?.time);
            let times = mean_times(programs.len(), flags.rounds.unwrap_or(NonZeroU32::MIN), run)?;
            times.iter().map(|time| time.as_secs_f64()).collect()
        }
    };
    Ok(sides.into_iter().map(|side| costs[side] / costs[0]).collect())
}
