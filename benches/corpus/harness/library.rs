//! What a host pays for a ready module: through stock, through hoist and out of hoist's cache.

use std::time::{Duration, Instant};

use anyhow::Result;
use hoist::host::Setting;
use hoist::{Cache, Compiler};
use wasmtime::{Engine, Module};

use crate::corpus::{Entry, read};
use crate::{Failures, Flags};

/// Short compilations are repeated for this long, and the best counts.
const SPAN: Duration = Duration::from_millis(200);
const TITLES: [&str; 7] = ["KB", "stock ms", "hoist ms", "ratio", "cached ms", "work", "ns/unit"];

pub fn print_table(entries: &[Entry], flags: &Flags, failures: &mut Failures) {
    println!("{:20}{}", "on one thread", TITLES.map(|title| format!("{title:>12}")).concat());
    let pool = rayon::ThreadPoolBuilder::new().num_threads(1).build().expect("a thread");
    for entry in entries {
        if let Some(row) =
            failures.catch(entry, "through the library", pool.install(|| row(entry, flags)))
        {
            println!("{:20}{row}", entry.name);
        }
    }
}

fn best<T>(mut work: impl FnMut() -> Result<T>) -> Result<(f64, T)> {
    let (started, mut best) = (Instant::now(), Duration::MAX);
    loop {
        let before = Instant::now();
        let result = work()?;
        best = best.min(before.elapsed());
        if started.elapsed() > SPAN {
            return Ok((1e3 * best.as_secs_f64(), result));
        }
    }
}

fn row(entry: &Entry, flags: &Flags) -> Result<String> {
    let wasm = hoist::to_binary(&read(&entry.module_path(false))?)?.into_owned();
    let (engine, folder) = (Engine::new(&Setting::Default.config()?)?, tempfile::tempdir()?);
    let compiler = Compiler::new(&engine).with_options(flags.optimizer.options()?);
    let (stock, _) = best(|| Ok(Module::new(&engine, &wasm)?))?;
    let (ours, _) = best(|| Ok(compiler.module(&wasm)?))?;
    let compiler = compiler.with_cache(Cache::open(folder.path().join("cache"), u64::MAX)?);
    let work = compiler.precompile(&wasm)?.report.work;
    let (cached, _) = best(|| Ok(compiler.module(&wasm)?))?;
    let cells = [wasm.len() as f64 / 1e3, stock, ours, ours / stock, cached];
    let cells = cells.map(|cell| format!("{cell:>12.2}")).concat();
    Ok(format!("{cells}{work:>12}{:>12.1}", 1e6 * ours / work as f64))
}
