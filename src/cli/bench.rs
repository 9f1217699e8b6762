//! `hoist bench`: stock and hoist side by side.

use std::io::{self, Write};
use std::num::NonZeroU32;
use std::time::{Duration, Instant};

use anyhow::Result;
use hoist::host::{EngineFlags, OptimizerFlags, Program, Race, World};
use serde_json::json;

use super::guest::Guest;
use super::input::Input;
use super::summary;

#[derive(clap::Args)]
pub struct Bench {
    /// How often each side runs; its best time counts
    #[arg(long, value_name = "N", default_value = "5")]
    rounds: NonZeroU32,
    /// Print JSON, with the time of every round
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    guest: Guest,
    #[command(flatten)]
    engine: EngineFlags,
    #[command(flatten)]
    optimizer: OptimizerFlags,
}

impl Bench {
    pub fn execute(self) -> Result<()> {
        let (host, invocation) = (self.engine.host()?, self.guest.invocation());
        let input = Input::read(self.guest.path())?;
        let options = self.optimizer.native_options()?;
        let ((hoisted, report), hoist_compile) = timed(|| {
            input.optimize(&options, |wasm, options| Program::hoisted(host.engine(), wasm, options))
        })?;
        summary::print(&report);
        let (stock, stock_compile) =
            timed(|| input.with(|wasm| Program::stock(host.engine(), wasm)))?;
        let run = |program: &Program| host.run(program, &invocation, World::Simulated);
        let race = input.with(|_| Race::run(&stock, &hoisted, self.rounds, run))?;

        let (mut out, outcome) = (io::stdout().lock(), &race.outcome);
        let printed = outcome.stdout.len() + outcome.stderr.len();
        let sides = [
            ("stock", Some(stock_compile), &race.stock, 1.0),
            ("stock again", None, &race.stock_again, race.noise()),
            ("hoist", Some(hoist_compile), &race.hoist, race.speed_up()),
        ];
        if self.json {
            let mut json = json!({
                "version": 1,
                "input": input.name(),
                "wasmtime": hoist::WASMTIME_VERSION,
                "ending": outcome.finish.ending.to_string(),
                "output_bytes": printed,
                "fuel": outcome.finish.fuel,
            });
            for (side, compile, times, ratio) in sides {
                json[side.replace(' ', "_")] = json!({
                    "compile_seconds": compile.map(|time| time.as_secs_f64()),
                    "seconds": Vec::from_iter(times.all().iter().map(Duration::as_secs_f64)),
                    "best_seconds": times.best().as_secs_f64(),
                    "median_seconds": times.median().as_secs_f64(),
                    "spread": times.spread(),
                    "speed_up": ratio,
                });
            }
            return Ok(writeln!(out, "{json:#}")?);
        }
        let titles = ["compile", "best", "median", "spread", "speed-up"];
        writeln!(out, "{:12}{}", "", titles.map(|title| format!("{title:>12}")).concat())?;
        let millis = |time: Duration| format!("{:.2} ms", time.as_secs_f64() * 1e3);
        for (side, compile, times, ratio) in sides {
            let cells = [
                compile.map(millis).unwrap_or_default(),
                millis(times.best()),
                millis(times.median()),
                format!("{:.1}%", 100.0 * times.spread()),
                format!("{ratio:.2}x"),
            ];
            writeln!(out, "{side:12}{}", cells.map(|cell| format!("{cell:>12}")).concat())?;
        }
        let (rounds, ending) = (self.rounds, &outcome.finish.ending);
        write!(
            out,
            "Best of {rounds}. Every run {ending}, with the same output ({printed} bytes)"
        )?;
        if let Some(fuel) = outcome.finish.fuel {
            write!(out, " and the same fuel ({fuel})")?;
        }
        Ok(writeln!(out, ".")?)
    }
}

fn timed<T>(work: impl FnOnce() -> Result<T>) -> Result<(T, Duration)> {
    let started = Instant::now();
    Ok((work()?, started.elapsed()))
}
