//! A host that compiles untrusted plugins within a budget, and runs them side by side on one thread,
//! with fuel, async yields and the pooling allocator.
//!
//!     cargo run --release --example plugin_host

use std::pin::Pin;
use std::task::{Context, Poll, Waker};

use anyhow::{Result, ensure};
use hoist::{Compiler, ErrorKind, Options};
use wasmtime::{Config, Engine, Instance, Module, PoolingAllocationConfig, Store, Trap};

const FUEL: u64 = 1_000_000;
const FUEL_PER_TURN: u64 = 10_000;

/// Writes the squares of the numbers below `$n` to its memory, and gives the last.
const SQUARES: &str = r#"(module (memory 1)
    (func (export "run") (param $n i32) (result i32) (local $i i32) (local $square i32)
        (loop $next
            (i32.store (i32.shl (local.get $i) (i32.const 2))
                (local.tee $square (i32.mul (local.get $i) (local.get $i))))
            (br_if $next
                (i32.ne (local.tee $i (i32.add (local.get $i) (i32.const 1))) (local.get $n))))
        (local.get $square)))"#;
const ENDLESS: &str =
    r#"(func (export "run") (param i32) (result i32) (loop (br 0)) (i32.const 0))"#;

fn main() -> Result<()> {
    let mut pool = PoolingAllocationConfig::new();
    pool.total_core_instances(8).total_memories(8).total_tables(8).total_stacks(8);
    pool.max_memory_size(1 << 20);
    let engine = Engine::new(Config::new().consume_fuel(true).allocation_strategy(pool))?;

    let mut options = Options::default();
    options.work_budget = Some(1_000_000);
    let compiler = Compiler::new(&engine).with_options(options);

    let bloated = format!("(module {})", "(func)".repeat(10_000));
    let uploads = [
        ("endless", ENDLESS),
        ("squares", SQUARES),
        ("broken", "(func i32.add)"),
        ("bloated", &bloated),
    ];
    let mut running: Vec<(&str, Pin<Box<dyn Future<Output = _>>>)> = Vec::new();
    for (name, upload) in uploads {
        match compiler.module(upload.as_bytes()) {
            Ok(module) => running.push((name, Box::pin(run(module, 10_000)))),
            Err(error) if matches!(error.kind(), ErrorKind::Invalid | ErrorKind::OverBudget) => {
                println!("{name}: rejected: {error:#}");
            }
            Err(error) => return Err(error.into()),
        }
    }

    // Any executor will do. This one gives each plugin a turn in order.
    let (mut context, mut ended) = (Context::from_waker(Waker::noop()), Vec::new());
    while !running.is_empty() {
        running.retain_mut(|(name, plugin)| {
            let Poll::Ready(outcome) = plugin.as_mut().poll(&mut context) else { return true };
            match &outcome {
                Ok((result, fuel)) => println!("{name}: returned {result} for {fuel} fuel"),
                Err(error) => println!("{name}: {}", error.root_cause()),
            }
            ended.push(outcome.map_err(|error| error.downcast::<Trap>().ok()));
            false
        });
    }
    let expected = [Ok((9999 * 9999, 150_002)), Err(Some(Trap::OutOfFuel))];
    ensure!(ended == expected, "the plugins ended as {ended:?}");
    Ok(())
}

/// The plugin's result, and the fuel that it took.
async fn run(module: Module, argument: i32) -> wasmtime::Result<(i32, u64)> {
    let mut store = Store::new(module.engine(), ());
    store.set_fuel(FUEL)?;
    store.fuel_async_yield_interval(Some(FUEL_PER_TURN))?;
    let instance = Instance::new_async(&mut store, &module, &[]).await?;
    let function = instance.get_typed_func::<i32, i32>(&mut store, "run")?;
    let result = function.call_async(&mut store, argument).await?;
    Ok((result, FUEL - store.get_fuel()?))
}
