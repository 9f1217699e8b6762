//! `hoist run`: compile and run in this process.

use std::env;
use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result};
use bytesize::ByteSize;
use hoist::host::{Ending, EngineFlags, Finish, OptimizerFlags, Program, World};
use hoist::{Cache, Compiler, Options};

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
    /// Keep compiled code here [default: $HOIST_CACHE, or `hoist` in the user's folder for caches]
    #[arg(long, value_name = "DIR", conflicts_with = "stock")]
    cache: Option<PathBuf>,
    /// The most that the cache may hold, as in 500MB
    #[arg(long, value_name = "SIZE", default_value = "1GiB")]
    cache_size: ByteSize,
    /// Neither read nor write the cache
    #[arg(long, conflicts_with_all = ["cache", "cache_size"])]
    no_cache: bool,
    #[command(flatten)]
    guest: Guest,
    #[command(flatten)]
    engine: EngineFlags,
    #[command(flatten)]
    optimizer: OptimizerFlags,
}

impl Run {
    pub fn execute(self) -> Result<ExitCode> {
        let (host, options) = (self.engine.host()?, self.optimizer.native_options()?);
        let outcome = Input::read(self.guest.path())?.with(|wasm| {
            let program = if self.stock {
                Program::stock(host.engine(), wasm)?
            } else {
                let mut compiler = Compiler::new(host.engine());
                if let Some(cache) = self.open_cache()? {
                    compiler = compiler.with_cache(cache);
                }
                let compile =
                    |it: &Options| Program::compiled(&compiler.with_options(it.clone()), wasm);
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

    /// Only a folder that the command line names has to work.
    fn open_cache(&self) -> Result<Option<Cache>> {
        let folder = self.cache.clone().or_else(default_cache).filter(|_| !self.no_cache);
        let Some(folder) = folder else { return Ok(None) };
        let cache = Cache::open(&folder, self.cache_size.as_u64());
        match cache.with_context(|| format!("cannot use the cache in {}", folder.display())) {
            Err(error) if self.cache.is_none() => {
                eprintln!("notice: {error:#}");
                Ok(None)
            }
            cache => cache.map(Some),
        }
    }
}

fn default_cache() -> Option<PathBuf> {
    let named = |name| env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    let caches = named(if cfg!(windows) { "LOCALAPPDATA" } else { "XDG_CACHE_HOME" });
    let caches = caches.or_else(|| Some(env::home_dir()?.join(".cache")));
    named("HOIST_CACHE").or_else(|| Some(caches?.join("hoist")))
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
