//! The C kernels and programs under hoist and under its peers, as speed-ups over stock at `default`.
//!
//! A peer runs as a process on the same core as the other sides. Its time is that of the thread
//! that runs the guest, less what it takes for a kernel with no work, so that starting is left out.

use std::ffi::OsStr;
use std::io::Read;
use std::num::NonZeroU32;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;
use std::{fs, iter};

use anyhow::{Context, Result, ensure};
use hoist::host::{Host, Program, Setting};
use rustix::process::{Pid, WaitId, WaitIdOptions, waitid};

use crate::contest::mean_times;
use crate::corpus::{Entry, SOURCES, Suite, cached_stock, root};
use crate::speed::Column;
use crate::{Failures, Flags, print_speed_ups};

/// "simd" is the output of `hoist opt --enable simd`.
const TITLES: [&str; 10] =
    ["stock", "hoist", "hoist 128", "simd", "V8", "V8 simd", "Wasmer", "wasm2c", "clang", "Polly"];

const PROGRAM_TITLES: [&str; 4] = ["stock", "hoist", "Wasmer", "clang"];

pub fn print_table(entries: &[Entry], flags: &Flags, failures: &mut Failures) {
    for suite in entries.chunk_by(|a, b| a.suite == b.suite) {
        let is_programs = suite[0].suite == Suite::Programs;
        let race = if is_programs { race_program } else { race_kernel };
        let in_c = suite.iter().filter(|entry| match is_programs {
            true => entry.folder().join("native").exists(),
            false => entry.module_path(true).exists(),
        });
        let rows = in_c.filter_map(|entry| {
            Some((entry, failures.catch(entry, "beside its peers", race(entry, flags))?))
        });
        print_speed_ups("", if is_programs { &PROGRAM_TITLES } else { &TITLES }, rows);
    }
}

/// The commands for the last six titles.
fn commands(folder: &Path, simd: &Path) -> [Command; 6] {
    let command = |program: &dyn AsRef<OsStr>, args: &[&dyn AsRef<OsStr>]| {
        let mut command = Command::new(program);
        command.args(args).stdout(Stdio::piped());
        command
    };
    let host = Path::new(SOURCES).join("peers/host.mjs");
    let node = |module: &Path| {
        command(&"node", &[&"--no-liftoff", &"--no-wasm-lazy-compilation", &host, &module])
    };
    [
        node(&folder.join("module.wasm")),
        node(simd),
        command(&"wasmer", &[&"run", &folder.join("module.wasmu")]),
        command(&folder.join("wasm2c"), &[]),
        command(&folder.join("native"), &[]),
        command(&folder.join("polly"), &[]),
    ]
}

pub fn run(command: &mut Command) -> Result<(Vec<u8>, Duration)> {
    let advice = format!("cannot run {command:?}; see docs/benchmarks.md");
    let (mut child, mut output) = (command.spawn().context(advice)?, Vec::new());
    child.stdout.take().context("no output")?.read_to_end(&mut output)?;
    // Until it has been waited for, a process that has ended still has its statistics.
    waitid(WaitId::Pid(Pid::from_child(&child)), WaitIdOptions::EXITED | WaitIdOptions::NOWAIT)?;
    let statistics = |file| fs::read_to_string(format!("/proc/{}/{file}", child.id()));
    let time = if command.get_program() == "wasmer" {
        // It runs the guest on another thread. All threads are counted only in hundredths.
        let text = statistics("stat")?;
        let ticks = text.split(' ').skip(13).take(2).map(str::parse::<u64>);
        Duration::from_millis(10 * ticks.sum::<Result<u64, _>>()?)
    } else {
        Duration::from_nanos(
            statistics("schedstat")?.split(' ').next().unwrap_or_default().parse()?,
        )
    };
    ensure!(child.wait()?.success(), "{command:?} failed");
    Ok((output, time))
}

fn race_kernel(entry: &Entry, flags: &Flags) -> Result<Vec<f64>> {
    let (host, wasm) = Column::at(Setting::Default).load(entry)?;
    let (mut options, simd) = (flags.optimizer.options()?, tempfile::NamedTempFile::new()?);
    let stock = cached_stock(&host, &wasm)?;
    let mut programs =
        vec![stock.clone(), stock, Program::hoisted(host.engine(), &wasm, &options)?.0];
    (options.vector_bits, options.enable) = (Some(128), vec![hoist::Feature::Simd]);
    let optimized = hoist::optimize(&wasm, &options)?.bytes;
    programs.push(Program::hoisted(host.engine(), &wasm, &options)?.0);
    programs.push(Program::stock(host.engine(), &optimized)?);
    fs::write(&simd, optimized)?;

    let commands = |folder: &Path, simd: &Path| Vec::from(commands(folder, simd));
    let idle = root().join(".idle");
    let idlers = commands(&idle, &idle.join("module.wasm"));
    race(entry, &host, &programs, || commands(entry.folder(), simd.path()), idlers, flags)
}

fn race_program(entry: &Entry, flags: &Flags) -> Result<Vec<f64>> {
    let (host, wasm) = Column::at(Setting::Default).load(entry)?;
    let stock = cached_stock(&host, &wasm)?;
    let hoisted = Program::hoisted(host.engine(), &wasm, &flags.optimizer.options()?)?.0;
    let commands = |folder: &Path, args: &[String]| {
        let mut wasmer = Command::new("wasmer");
        wasmer.args(["run", "--volume", ".:/", "module.wasmu", "--"]);
        let mut commands = vec![wasmer, Command::new(folder.join("native"))];
        for command in &mut commands {
            command.args(args).current_dir(folder).stdout(Stdio::piped());
        }
        commands
    };
    let folder = entry.folder().canonicalize()?;
    let idlers = commands(&root().join(".idle").canonicalize()?, &[]);
    let programs = [stock.clone(), stock, hoisted];
    race(entry, &host, &programs, || commands(&folder, entry.args()), idlers, flags)
}

/// The speed-ups over the first program of the others, and then of the peers. `idlers` are the same
/// peers with no work.
fn race(
    entry: &Entry,
    host: &Host,
    programs: &[Program],
    peers: impl Fn() -> Vec<Command> + Sync,
    idlers: Vec<Command>,
    flags: &Flags,
) -> Result<Vec<f64>> {
    let expected = entry.run(host, &programs[0])?.stdout;
    let start_up = |mut command| {
        (0..3).try_fold(Duration::MAX, |least, _| anyhow::Ok(run(&mut command)?.1.min(least)))
    };
    let start_ups = iter::repeat_n(Duration::ZERO, programs.len()).map(Ok);
    let start_ups = start_ups.chain(idlers.into_iter().map(start_up));
    let start_ups: Vec<Duration> = start_ups.collect::<Result<_>>()?;
    let times = mean_times(start_ups.len(), flags.rounds.unwrap_or(NonZeroU32::MIN), |side| {
        let Some(peer) = side.checked_sub(programs.len()) else {
            return Ok(entry.run(host, &programs[side])?.time);
        };
        let command = &mut peers()[peer];
        let (output, time) = run(command)?;
        ensure!(output == expected, "{command:?} printed the wrong output");
        Ok(time)
    })?;
    let speed_up = |(time, start_up): (&Duration, &Duration)| {
        times[0].div_duration_f64(time.saturating_sub(*start_up))
    };
    Ok(times.iter().zip(&start_ups).skip(1).map(speed_up).collect())
}
