//! Runs kernels under `wasmi`, an interpreter. A kernel imports only `fd_write`, and prints one line.

use std::num::NonZeroU32;
use std::time::Duration;

use anyhow::{Context, Result};
use wasmi::{Caller, CompilationMode, Config, Engine, Extern, Instance, Linker, Module, Store};

use crate::contest::{mean_times, thread_time};
use crate::corpus::{Entry, read};
use crate::{Failures, Flags, print_speed_ups};

/// A module that is translated already, so that a run times only its execution.
pub struct Interpreted(Module);

/// An instance, in a store that holds what it has printed.
pub struct Guest {
    pub store: Store<Vec<u8>>,
    pub instance: Instance,
}

impl Interpreted {
    pub fn new(wasm: &[u8]) -> Result<Interpreted> {
        let engine = Engine::new(Config::default().compilation_mode(CompilationMode::Eager));
        Ok(Interpreted(Module::new(&engine, wasm)?))
    }

    pub fn instantiate(&self) -> Result<Guest> {
        let mut store = Store::new(self.0.engine(), Vec::new());
        let mut linker = Linker::new(self.0.engine());
        linker.func_wrap("wasi_snapshot_preview1", "fd_write", fd_write)?;
        let instance = linker.instantiate_and_start(&mut store, &self.0)?;
        Ok(Guest { store, instance })
    }

    /// The time of one run, which has to print what `entry` expects.
    pub fn run(&self, entry: &Entry) -> Result<Duration> {
        self.instantiate()?.run(entry)
    }
}

impl Guest {
    /// As [`Interpreted::run`].
    pub fn run(&mut self, entry: &Entry) -> Result<Duration> {
        let start = self.instance.get_typed_func::<(), ()>(&self.store, "_start")?;
        let before = thread_time();
        start.call(&mut self.store, ())?;
        let time = thread_time() - before;
        entry.check_printed(self.store.data()).map(|()| time)
    }
}

/// Takes the first buffer, and answers with an error number if that is not in the memory.
fn fd_write(mut caller: Caller<Vec<u8>>, _: u32, buffers: u32, _: u32, _: u32) -> u32 {
    const FAULT: u32 = 21;
    let memory = caller.get_export("memory").and_then(Extern::into_memory);
    let written = memory.and_then(|memory| {
        let (bytes, printed) = memory.data_and_store_mut(&mut caller);
        let word = |at: usize| Some(u32::from_le_bytes(*bytes.get(at..)?.first_chunk()?) as usize);
        let (start, length) = (word(buffers as usize)?, word(buffers as usize + 4)?);
        bytes.get(start..start + length).map(|text| printed.extend(text))
    });
    written.map_or(FAULT, |()| 0)
}

/// The speed-up of the output of `hoist opt` over its input.
pub fn print_table(entries: &[Entry], flags: &Flags, failures: &mut Failures) {
    let rows = entries.iter().filter_map(|entry| {
        Some((entry, vec![failures.catch(entry, "under wasmi", speed_up(entry, flags))?]))
    });
    print_speed_ups("wasmi", &["hoist opt"], rows);
}

fn speed_up(entry: &Entry, flags: &Flags) -> Result<f64> {
    let input = read(&entry.module_path(false))?;
    let output = hoist::optimize(&input, &flags.optimizer.options()?)?.bytes;
    let sides = [Interpreted::new(&input)?, Interpreted::new(&output).context("the output")?];
    let rounds = flags.rounds.unwrap_or(NonZeroU32::MIN);
    let times = mean_times(sides.len(), rounds, |side| sides[side].run(entry))?;
    Ok(times[0].div_duration_f64(times[1]))
}
