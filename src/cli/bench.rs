//! `hoist bench`: stock and hoist side by side.

use std::io::{self, Write};
use std::num::NonZeroU32;
use std::time::{Duration, Instant};

use anyhow::Result;
use hoist::host::{EngineFlags, OptimizerFlags, Program, Race, World};

use super::guest::Guest;
use super::input::Input;
use super::summary;

#[derive(clap::Args)]
pub struct Bench {
    /// How often each side runs; its best time counts
    #[arg(long, value_name = "N", default_value = "5")]
    rounds: NonZeroU32,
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
        let options = self.optimizer.options()?;
        let ((hoisted, report), hoist_compile) =
            timed(|| input.with(|wasm| Program::hoisted(host.engine(), wasm, &options)))?;
        summary::print(&report);
        let (stock, stock_compile) =
            timed(|| input.with(|wasm| Program::stock(host.engine(), wasm)))?;
        let run = |program: &Program| host.run(program, &invocation, World::Simulated);
        let race = input.with(|_| Race::run(&stock, &hoisted, self.rounds, run))?;

        let mut out = io::stdout().lock();
        writeln!(out, "{:12}{:>12}{:>12}{:>10}", "", "compile", "run", "speed-up")?;
        let millis = |time: Duration| format!("{:.1} ms", time.as_secs_f64() * 1e3);
        for (side, compile, time, ratio) in [
            ("stock", Some(stock_compile), race.stock, 1.0),
            ("stock again", None, race.stock_again, race.noise()),
            ("hoist", Some(hoist_compile), race.hoist, race.speed_up()),
        ] {
            let compile = compile.map(millis).unwrap_or_default();
            writeln!(out, "{side:12}{compile:>12}{:>12}{ratio:>9.2}x", millis(time))?;
        }
        let outcome = &race.outcome;
        let printed = outcome.stdout.len() + outcome.stderr.len();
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
