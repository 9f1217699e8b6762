//! `hoist run`: compile and run in this process.

use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::Result;
use hoist::host::{Ending, EngineFlags, Finish, OptimizerFlags, Program, World};

use super::guest::Guest;
use super::input::Input;
use super::summary;

/// The status of a process that aborted, which `wasmtime run` also gives for a trap.
const ABORTED: u8 = 134;

#[derive(clap::Args)]
pub struct Run {
    /// Use Wasmtime's own compiler
    #[arg(long, conflicts_with_all = OptimizerFlags::IDS)]
    stock: bool,
    /// Also print the optimizer's summary and the fuel spent, on standard error
    #[arg(short, long)]
    verbose: bool,
    #[command(flatten)]
    guest: Guest,
    #[command(flatten)]
    engine: EngineFlags,
    #[command(flatten)]
    optimizer: OptimizerFlags,
}

impl Run {
    pub fn execute(self) -> Result<ExitCode> {
        let (host, options) = (self.engine.host()?, self.optimizer.options()?);
        let outcome = Input::read(self.guest.path())?.with(|wasm| {
            let program = if self.stock {
                Program::stock(host.engine(), wasm)?
            } else {
                let compile = |options: &_| Program::hoisted(host.engine(), wasm, options);
                let (program, report) = super::progress::show(wasm, &options, compile)?;
                if self.verbose {
                    summary::print(&report)
                } else {
                    summary::print_notices(&report)
                }
                program
            };
            host.run(&program, &self.guest.invocation(), World::Real)
        })?;

        let finish = outcome.finish;
        if let Some(fuel) = finish.fuel.filter(|_| self.verbose) {
            eprintln!("fuel: {fuel}");
        }
        conclude(finish)
    }
}

/// Prints how the guest has ended, and gives the status for that.
pub fn conclude(finish: Finish) -> Result<ExitCode> {
    match finish.ending {
        Ending::Returned(values) => {
            values.iter().try_for_each(|value| writeln!(io::stdout(), "{value}"))?;
            return Ok(ExitCode::SUCCESS);
        }
        Ending::Exited(status) => return Ok(u8::try_from(status).unwrap_or(1).into()),
        Ending::Trapped(trap) => eprintln!("error: {trap}"),
        ref ending => eprintln!("error: the guest {ending}"),
    }
    finish.frames.iter().for_each(|frame| eprintln!("    at {frame}"));
    let by_host = matches!(finish.ending, Ending::Stopped(_));
    Ok(if by_host { ExitCode::FAILURE } else { ABORTED.into() })
}
