//! Wasm that meters itself: that it counts Wasmtime's fuel for the input on each engine, and what that
//! costs beside the `wasm-instrument` crate.
//!
//! That crate's counter is a global too, which is the faster of its two ways. It reads only Wasm 1.0
//! with sign extension.

use std::fs;
use std::num::NonZeroU32;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use clap::ValueEnum;
use hoist::Meter;
use hoist::host::{Program, Setting};
use wasm_instrument::gas_metering::{ConstantCostRules, inject, mutable_global};
use wasm_instrument::parity_wasm::elements::{self, Instruction};

use crate::contest::{mean_times, on_one_core};
use crate::corpus::{Entry, SOURCES, Suite, cached_stock};
use crate::interpreter::Interpreted;
use crate::speed::Column;
use crate::{Failures, Flags, geometric_mean};

const AMPLE: i64 = 1 << 60;
/// Each is a time over that of the input, but for the third.
const TITLES: [&str; 4] = ["opt", "--meter", "over opt", "instrument"];

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Engine {
    Wasmtime,
    V8,
    Wasmi,
}

/// The time of a run, and what it leaves in hoist's counter if it has one.
type Run = (Duration, Option<i64>);

pub fn print_table(entries: &[Entry], flags: &Flags, failures: &mut Failures) {
    let engines = if flags.engines.is_empty() { Engine::value_variants() } else { &flags.engines };
    let print = |name: &str, ratios: &[f64], more: String| {
        let cells = String::from_iter(ratios.iter().map(|ratio| format!("{ratio:>11.3}")));
        println!("{name:20}{cells:44}{more}");
    };
    for &engine in engines {
        let titles = TITLES.map(|title| format!("{title:>11}")).concat();
        println!("{:20}{titles}{:>14}{:>8}", format!("{engine:?}"), "equal count", "size");
        let mut rows = Vec::new();
        // The others have a host for kernels alone.
        for entry in
            entries.iter().filter(|e| engine == Engine::Wasmtime || e.suite == Suite::Kernels)
        {
            let during = format!("metered on {engine:?}");
            if let Some((ratios, count, size)) =
                failures.catch(entry, &during, race(entry, engine, flags))
            {
                print(&entry.name, &ratios, format!("{count:>14}{size:>8.2}"));
                rows.push(ratios);
            }
        }
        for columns in [TITLES.len() - 1, TITLES.len()] {
            rows.retain(|row| row.len() >= columns);
            let mean =
                |at| geometric_mean(&Vec::from_iter(rows.iter().map(|row: &Vec<f64>| row[at])));
            if !rows.is_empty() {
                let means = Vec::from_iter((0..columns).map(mean));
                print(&format!("  mean of {}", rows.len()), &means, String::new());
            }
        }
    }
}

/// The ratios of time, the count, and the ratio of size.
fn race(entry: &Entry, engine: Engine, flags: &Flags) -> Result<(Vec<f64>, u64, f64)> {
    let ((host, input), mut options) =
        (Column::at(Setting::Fuel).load(entry)?, flags.optimizer.options()?);
    let fuel = entry.run(&host, &cached_stock(&host, &input)?)?.finish.fuel.context("no fuel")?;
    let (optimized, mut meter) = (hoist::optimize(&input, &options)?.bytes, Meter::default());
    meter.initial = Some(AMPLE.cast_unsigned());
    options.meter = Some(meter);
    let metered = hoist::optimize(&input, &options)?.bytes;
    let size = metered.len() as f64 / input.len() as f64;
    let rival = instrumented(&input);
    let modules = Vec::from_iter([input, optimized, metered].into_iter().chain(rival));

    let (host, folder) = (Column::at(Setting::Default).load(entry)?.0, tempfile::tempdir()?);
    let prepare = |(side, wasm): (usize, &Vec<u8>)| -> Result<Box<dyn Fn() -> Result<Run> + Sync>> {
        Ok(match engine {
            Engine::Wasmtime => {
                let (host, program) = (&host, Program::stock(host.engine(), wasm)?);
                Box::new(move || entry.run(host, &program).map(|it| (it.time, it.counter)))
            }
            Engine::V8 => {
                let path = folder.path().join(format!("{side}.wasm"));
                fs::write(&path, wasm)?;
                Box::new(move || on_v8(entry, &path))
            }
            Engine::Wasmi => {
                let module = Interpreted::new(wasm)?;
                Box::new(move || on_wasmi(entry, &module))
            }
        })
    };
    let sides = modules.iter().enumerate().map(prepare).collect::<Result<Vec<_>>>()?;
    let timed = |side: usize| {
        let (time, left) = sides[side]()?;
        let count = left.map(|left| AMPLE.abs_diff(left));
        ensure!(side != 2 || count == Some(fuel), "it counted {count:?}, and Wasmtime {fuel}");
        Ok(time)
    };
    let times = match (engine, flags.rounds) {
        // One run takes seconds there.
        (Engine::Wasmi, None) => on_one_core(sides.len(), timed)?,
        (_, rounds) => mean_times(sides.len(), rounds.unwrap_or(NonZeroU32::MIN), timed)?,
    };
    let mut ratios = Vec::from_iter(times[1..].iter().map(|time| time.div_duration_f64(times[0])));
    ratios.insert(2, ratios[1] / ratios[0]);
    Ok((ratios, fuel, size))
}

/// `None` if the crate cannot read the module.
fn instrumented(wasm: &[u8]) -> Option<Vec<u8>> {
    let counter = mutable_global::Injector::new("gas");
    let module = elements::deserialize_buffer(wasm).ok()?;
    let mut module = inject(module, counter, &ConstantCostRules::new(1, 0, 0)).ok()?;
    let counter = module.global_section_mut()?.entries_mut().last_mut()?;
    counter.init_expr_mut().code_mut()[0] = Instruction::I64Const(AMPLE);
    module.into_bytes().ok()
}

fn on_v8(entry: &Entry, module: &Path) -> Result<Run> {
    let mut node = Command::new("node");
    node.args(["--no-liftoff", "--no-wasm-lazy-compilation"]);
    let output = node.arg(Path::new(SOURCES).join("peers/metered.mjs")).arg(module).output();
    let output = output.context("cannot run node")?;
    ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let (printed, time, left): (String, u64, Option<String>) =
        serde_json::from_slice(&output.stdout)?;
    entry.check_printed(printed.as_bytes())?;
    Ok((Duration::from_micros(time), left.map(|left| left.parse()).transpose()?))
}

fn on_wasmi(entry: &Entry, module: &Interpreted) -> Result<Run> {
    let mut guest = module.instantiate()?;
    let time = guest.run(entry)?;
    let counter = guest.instance.get_global(&guest.store, Meter::DEFAULT_EXPORT);
    Ok((time, counter.and_then(|counter| counter.get(&guest.store).i64())))
}
