//! Calls that run at the same time, each in its own thread and instance, on one shared memory.
//!
//! The module's author vouches that their order does not matter. So however the threads interleave,
//! they have to end as they do when stock makes them one after the other.

use std::sync::Barrier;
use std::thread;

use anyhow::{Context, Result, bail, ensure};
use wasmtime::{Extern, ExternType, Instance, Module, SharedMemory, Store, Val};

use super::memory::Memory;
use super::{Call, Difference, Screened, Tally};
use crate::host::{Ending, Finish, Value};

/// How often the threads are started afresh.
const ROUNDS: usize = 8;

pub(super) fn compare(stock: &Module, optimized: &Module, script: &Screened) -> Result<Tally> {
    ensure!(script.left_out.is_empty(), "on threads, each call has to end when it is made alone");
    let (calls, mut tally) = (script.calls(), Tally::default());
    let memories = new_memories(stock)?;
    let alone = calls.iter().map(|call| run(stock, &memories, call, &Barrier::new(1)));
    let expected = alone.collect::<Result<Vec<_>>>()?;
    for _ in 0..ROUNDS {
        let (ours, start) = (new_memories(optimized)?, Barrier::new(calls.len()));
        let found: Vec<_> = thread::scope(|scope| {
            let (ours, start) = (&ours, &start);
            let spawn = |call| scope.spawn(move || run(optimized, ours, call, start));
            let threads: Vec<_> = calls.iter().map(spawn).collect();
            threads.into_iter().map(|thread| thread.join().expect("no guest panics")).collect()
        });
        for ((call, found), expected) in calls.iter().zip(found).zip(&expected) {
            let (found, expected) = (found?, &expected.ending);
            if found.ending != *expected {
                let what = format!("it {}, but stock {expected}", found.ending);
                bail!(Difference { during: format!("`{call}`, beside other threads"), what });
            }
            tally.count(&found);
        }
        if let Some(what) = difference(stock, &ours, &memories) {
            bail!(Difference { during: "the memory that the threads leave".into(), what });
        }
    }
    Ok(tally)
}

fn new_memories(module: &Module) -> Result<Vec<SharedMemory>> {
    let memories = module.imports().map(|import| match import.ty() {
        ExternType::Memory(ty) if ty.is_shared() => Ok(SharedMemory::new(module.engine(), ty)?),
        _ => bail!("on threads, a module may import only shared memories"),
    });
    let memories = memories.collect::<Result<Vec<_>>>()?;
    ensure!(!memories.is_empty(), "on threads, a module has to import a shared memory");
    Ok(memories)
}

fn run(module: &Module, memories: &[SharedMemory], call: &Call, start: &Barrier) -> Result<Finish> {
    let mut store = Store::new(module.engine(), ());
    // A thread may spin for as long as another is held up.
    _ = store.set_fuel(u64::MAX / 4);
    store.set_epoch_deadline(1);
    let imports: Vec<Extern> = memories.iter().cloned().map(Extern::from).collect();
    let instance = Instance::new(&mut store, module, &imports);
    start.wait();
    let function = instance?.get_func(&mut store, &call.export).context("no such function")?;
    let ty = function.ty(&store);
    let (args, mut results) =
        (Value::to_vals(&call.args, ty.params())?, vec![Val::I32(0); ty.results().len()]);
    let outcome = function.call(&mut store, &args, &mut results);
    let ending = outcome.map(|()| Ending::Returned(results.iter().map(Value::from_val).collect()));
    Ok(Finish::new(ending, None))
}

/// All threads have ended.
fn difference(module: &Module, ours: &[SharedMemory], stocks: &[SharedMemory]) -> Option<String> {
    let store = Store::new(module.engine(), ());
    ours.iter().zip(stocks).enumerate().find_map(|(number, (ours, theirs))| {
        let [ours, theirs] = [ours, theirs].map(|memory| Memory::Shared(memory.clone()));
        let (ours, theirs) = (ours.data(&store), theirs.data(&store));
        let at = (ours != theirs)
            .then(|| ours.iter().zip(theirs).take_while(|(a, b)| a == b).count())?;
        Some(format!("memory {number} differs from stock's at byte {at}"))
    })
}
