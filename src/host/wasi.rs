//! What a guest sees of the outside. It never has the network.

use std::convert::Infallible;
use std::path::PathBuf;
use std::str::FromStr;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use anyhow::{Context, Result};
use rand::SeedableRng;
use rand::rngs::StdRng;
use wasmtime_wasi::p2::pipe::MemoryOutputPipe;
use wasmtime_wasi::{FsPerms, HostMonotonicClock, HostWallClock, WasiCtxBuilder};

/// How much a guest may print to each captured stream before its writes fail.
const CAPTURE_LIMIT: usize = 1 << 30;

/// How to start a program.
#[derive(Clone, Debug, Default)]
pub struct Invocation {
    /// What the program is told that it is called.
    pub name: String,
    /// The command's arguments, or those of the function in `invoke`.
    pub args: Vec<String>,
    pub env: Vec<(String, String)>,
    pub dirs: Vec<Dir>,
    /// An export to call in place of the command's entry point.
    pub invoke: Option<String>,
}

/// A folder that the guest may read and write, spelled `HOST[::GUEST]`.
#[derive(Clone, Debug)]
pub struct Dir {
    pub host: PathBuf,
    pub guest: String,
}

impl FromStr for Dir {
    type Err = Infallible;

    fn from_str(text: &str) -> Result<Dir, Infallible> {
        let (host, guest) = text.split_once("::").unwrap_or((text, text));
        Ok(Dir { host: host.into(), guest: guest.into() })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum World {
    /// This process's standard streams, real clocks and real random numbers.
    Real,
    /// No input, captured output, and clocks and random numbers that are the same in every run.
    Simulated,
}

/// A guest's standard output and error. They stay empty in the real world.
pub(crate) struct Captured {
    pub stdout: MemoryOutputPipe,
    pub stderr: MemoryOutputPipe,
}

pub(crate) fn context(invocation: &Invocation, world: World) -> Result<(WasiCtxBuilder, Captured)> {
    let mut wasi = WasiCtxBuilder::new();
    wasi.allow_blocking_current_thread(true).arg(&invocation.name).envs(&invocation.env);
    if invocation.invoke.is_none() {
        wasi.args(&invocation.args);
    }
    for Dir { host, guest } in &invocation.dirs {
        wasi.preopened_dir(host, guest, FsPerms::ReadWrite)
            .map_err(anyhow::Error::from)
            .with_context(|| format!("cannot open the folder {}", host.display()))?;
    }
    let pipe = || MemoryOutputPipe::new(CAPTURE_LIMIT);
    let captured = Captured { stdout: pipe(), stderr: pipe() };
    match world {
        World::Real => wasi.inherit_stdio(),
        World::Simulated => wasi
            .stdout(captured.stdout.clone())
            .stderr(captured.stderr.clone())
            .wall_clock(Clock::default())
            .monotonic_clock(Clock::default())
            .secure_random(StdRng::seed_from_u64(1))
            .insecure_random(StdRng::seed_from_u64(2))
            .insecure_random_seed(3),
    };
    Ok((wasi, captured))
}

/// A clock that moves only when it is read, so that it cannot tell fast code from slow.
#[derive(Default)]
struct Clock {
    readings: AtomicU64,
}

impl Clock {
    const TICK_NANOS: u64 = 100_000;
    const START_DATE: Duration = Duration::from_secs(1_700_000_000);
}

impl HostMonotonicClock for Clock {
    fn resolution(&self) -> u64 {
        Clock::TICK_NANOS
    }

    fn now(&self) -> u64 {
        (self.readings.fetch_add(1, Ordering::Relaxed) + 1) * Clock::TICK_NANOS
    }
}

impl HostWallClock for Clock {
    fn resolution(&self) -> Duration {
        Duration::from_nanos(Clock::TICK_NANOS)
    }

    fn now(&self) -> Duration {
        Clock::START_DATE + Duration::from_nanos(HostMonotonicClock::now(self))
    }
}
