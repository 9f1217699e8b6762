//! The output of `hoist opt` for those who ship it: its fuel and size, and its speed on two engines.

use std::num::NonZeroU32;
use std::path::Path;
use std::process::Command;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use hoist::host::{Dir, Program, Setting};
use hoist::{Goal, Options, Profiler};
use rustix::time::{ClockId, clock_gettime};

use crate::contest::mean_times;
use crate::corpus::{Entry, SOURCES, Suite, cached_stock};
use crate::round_trip::CodeSize;
use crate::speed::Column;
use crate::{Failures, Flags, print_ratios, wasm_opt};

pub fn print_fuel(entries: &[Entry], flags: &Flags, failures: &mut Failures) {
    println!("Output over input. A program has been through `wasm-opt -O3` first.");
    for suite in entries.chunk_by(|a, b| a.suite == b.suite) {
        let rows = suite.iter().filter_map(|entry| {
            Some((entry, failures.catch(entry, "for fuel", measure_fuel(entry, flags))?))
        });
        let titles = ["for size", "fuel", "code", "profiled", "code"];
        print_ratios("", &titles[..if suite[0].suite == Suite::Programs { 5 } else { 3 }], 3, rows);
    }
}

fn measure_fuel(entry: &Entry, flags: &Flags) -> Result<Vec<f64>> {
    let ((host, mut input), mut options) =
        (Column::at(Setting::Fuel).load(entry)?, flags.optimizer.options()?);
    if entry.suite == Suite::Programs {
        input = wasm_opt::optimized(&input)?.0;
    }
    let fuel = |wasm: &[u8]| {
        let outcome = entry.run(&host, &cached_stock(&host, wasm)?)?;
        Ok::<_, anyhow::Error>(outcome.finish.fuel.context("no fuel was metered")? as f64)
    };
    let (before, size) = (fuel(&input)?, CodeSize::of(&input)?.actual as f64);
    let code = |wasm: &[u8]| anyhow::Ok(CodeSize::of(wasm)?.actual as f64 / size);
    let ratios = |options: &Options| {
        let output = hoist::optimize(&input, options)?.bytes;
        anyhow::Ok([fuel(&output)? / before, code(&output)?])
    };
    (options.strict, options.goal) = (true, Goal::Size);
    let mut row = vec![code(&hoist::optimize(&input, &options)?.bytes)?];
    options.goal = Goal::Fuel;
    row.extend(ratios(&options)?);
    if entry.suite == Suite::Programs {
        let trainer = Column::at(Setting::Default).load(entry)?.0;
        let profiler = Profiler::new(trainer.engine(), &input, &entry.name)?;
        entry.train(&trainer, &Program::counting(&profiler))?;
        options.profile = Some(Arc::new(profiler.profile()));
        row.extend(ratios(&options)?);
    }
    Ok(row)
}

pub fn print_speed(entries: &[Entry], flags: &Flags, failures: &mut Failures) {
    println!(
        "Speed-ups of the output over the input, and hoist's time over that of `wasm-opt -O3`."
    );
    let rows = entries.iter().filter_map(|entry| {
        Some((entry, failures.catch(entry, "on two engines", measure_speed(entry, flags))?))
    });
    print_ratios("", &["stock", "Wasmtime", "V8 again", "V8", "opt time"], 3, rows);
}

fn measure_speed(entry: &Entry, flags: &Flags) -> Result<Vec<f64>> {
    let (host, input) = Column::at(Setting::Default).load(entry)?;
    let now = || Duration::try_from(clock_gettime(ClockId::ProcessCPUTime));
    let started = now()?;
    let output = hoist::optimize(&input, &flags.optimizer.options()?)?.bytes;
    let opt_time = (now()? - started).div_duration_f64(wasm_opt::optimized(&input)?.1);

    let rounds = flags.rounds.unwrap_or(NonZeroU32::MIN);
    let programs = [&input, &input, &output].map(|wasm| cached_stock(&host, wasm));
    let programs = programs.into_iter().collect::<Result<Vec<_>>>()?;
    let wasmtime = mean_times(3, rounds, |side| Ok(entry.run(&host, &programs[side])?.time))?;
    let file = tempfile::NamedTempFile::new()?;
    std::fs::write(&file, output)?;
    let modules = [entry.module_path(false), entry.module_path(false), file.path().into()];
    let v8 = mean_times(3, rounds, |side| run_in_node(entry, &modules[side]))?;
    let speed_ups = |times: &[Duration]| [1, 2].map(|side| times[0].div_duration_f64(times[side]));
    Ok([&speed_ups(&wasmtime)[..], &speed_ups(&v8), &[opt_time]].concat())
}

fn run_in_node(entry: &Entry, module: &Path) -> Result<Duration> {
    entry.run_elsewhere(|dirs| {
        // Go makes a pipe non-blocking, and then loses output under Node.
        let (mut node, printed) = (Command::new("node"), tempfile::NamedTempFile::new()?);
        node.stdout(printed.reopen()?).arg("--no-warnings");
        node.arg(Path::new(SOURCES).join("peers/wasi.mjs")).arg(module);
        node.args(dirs.iter().map(|Dir { host, guest }| format!("{}::{guest}", host.display())));
        let output = node.arg("--").args(entry.args()).output().context("cannot run node")?;
        let complaints = String::from_utf8_lossy(&output.stderr);
        ensure!(output.status.success(), "node: {complaints}");
        let time = Duration::from_micros(complaints.lines().last().unwrap_or_default().parse()?);
        Ok((std::fs::read(&printed)?, time))
    })
}
