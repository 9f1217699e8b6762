//! What it costs to cross between the host and a module, and to instantiate one.

use std::num::NonZeroU32;
use std::time::Duration;

use anyhow::{Result, bail, ensure};
use hoist::host::{Host, Program, Setting};
use wasmtime::{Engine, Instance, Linker, Module, Store};

use crate::contest::{mean_times, thread_time};
use crate::corpus::{Entry, cached_stock, read};
use crate::speed::Column;
use crate::{Failures, Flags};

const TRIVIAL: &str = r#"(module
  (import "host" "next" (func $next (param i32) (result i32)))
  (memory 1)
  (func (export "in") (param i32) (result i32) (i32.add (local.get 0) (i32.const 1)))
  (func (export "out") (param $times i32) (result i32) (local $count i32)
    (loop (br_if 0 (i32.lt_u (local.tee $count (call $next (local.get $count))) (local.get $times))))
    (local.get $count)))"#;

const CALLS: u32 = 20_000_000;
const INSTANCES: u32 = 500;

type Work = fn(&Module) -> Result<Duration>;

pub fn print_table(entries: &[Entry], flags: &Flags, failures: &mut Failures) {
    use Setting::*;
    let columns = flags.columns_or(&[Default, Fuel, Epoch, Bounds, Sandbox].map(Column::at));
    println!("hoist's time over stock's. In brackets: stock over itself.");
    println!("{:24}{}", "", String::from_iter(columns.iter().map(|it| format!("{it:>14}"))));
    let mut print_row = |title: &str, wasm: &dyn Fn() -> Result<Vec<u8>>, work: Work| {
        let cells = columns.iter().map(|column| {
            let ratios = wasm().and_then(|wasm| race(column.setting, &wasm, work, flags));
            ratios.unwrap_or_else(|error| {
                failures.0.push(format!("{title}, {column}: {error:#}"));
                "FAILED".into()
            })
        });
        println!("{title:24}{}", String::from_iter(cells.map(|cell| format!("{cell:>14}"))));
    };
    let trivial = || Ok(wat::parse_str(TRIVIAL)?);
    print_row("call an export", &trivial, call_in);
    print_row("call an import", &trivial, call_out);
    print_row("instantiate", &trivial, instantiate);
    for entry in entries {
        let title = format!("instantiate {}", entry.name);
        print_row(&title, &|| read(&entry.module_path(false)), instantiate);
    }
}

fn race(setting: Setting, wasm: &[u8], work: Work, flags: &Flags) -> Result<String> {
    let host = Host::new(setting)?;
    let hoisted = Program::hoisted(host.engine(), wasm, &flags.optimizer.options()?)?.0;
    let sides = [cached_stock(&host, wasm)?, cached_stock(&host, wasm)?, hoisted];
    let times = mean_times(sides.len(), flags.rounds.unwrap_or(NonZeroU32::MIN), |side| {
        let Program::Module(module) = &sides[side] else { bail!("it is a component") };
        work(module)
    })?;
    let [again, hoist] = [1, 2].map(|side| times[side].div_duration_f64(times[0]));
    Ok(format!("{hoist:.2} ({again:.2})"))
}

fn new_store(engine: &Engine) -> Store<()> {
    let mut store = Store::new(engine, ());
    // Not every setting meters fuel.
    _ = store.set_fuel(i64::MAX as u64);
    store.set_epoch_deadline(u32::MAX.into());
    store
}

fn linker(module: &Module) -> Result<Linker<()>> {
    let mut linker = Linker::new(module.engine());
    linker.func_wrap("host", "next", |number: u32| number + 1)?;
    linker.define_unknown_imports_as_traps(module)?;
    Ok(linker)
}

/// Times `work`, which has to count up to `CALLS` with the export `name`.
fn count(
    module: &Module,
    name: &str,
    work: impl FnOnce(&mut dyn FnMut(u32) -> wasmtime::Result<u32>) -> wasmtime::Result<u32>,
) -> Result<Duration> {
    let mut store = new_store(module.engine());
    let instance: Instance = linker(module)?.instantiate(&mut store, module)?;
    let function = instance.get_typed_func::<u32, u32>(&mut store, name)?;
    let started = thread_time();
    ensure!(work(&mut |number| function.call(&mut store, number))? == CALLS, "a wrong count");
    Ok(thread_time() - started)
}

fn call_in(module: &Module) -> Result<Duration> {
    count(module, "in", |call| (0..CALLS).try_fold(0, |number, _| call(number)))
}

fn call_out(module: &Module) -> Result<Duration> {
    count(module, "out", |call| call(CALLS))
}

fn instantiate(module: &Module) -> Result<Duration> {
    let prepared = linker(module)?.instantiate_pre(module)?;
    let started = thread_time();
    for _ in 0..INSTANCES {
        prepared.instantiate(new_store(module.engine()))?;
    }
    Ok(thread_time() - started)
}
