//! Carries out requests.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hasher};
use std::pin::pin;
use std::task::{Context, Poll, Waker};

use wasmtime::{
    Engine, Error, Extern, Instance, Linker, Module, Result, Store, ThrownException, Trap,
    UpdateDeadline, Val, WasmBacktrace, ensure, format_err,
};

use super::imports::{self, Log};
use super::values::{from_vals, to_val};
use super::{Ending, Reply, Request, Settings, Value};

/// Of a larger memory, only this many bytes at either end are hashed.
const MARGIN: usize = 128 << 10;

#[derive(Default)]
pub struct Session(Option<World>);

struct World {
    store: Store<Log>,
    linker: Linker<Log>,
    modules: HashMap<usize, Module>,
    instances: HashMap<usize, Instance>,
    budget: u64,
    interval: Option<u64>,
    yields: u64,
}

impl Session {
    /// # Safety
    ///
    /// An artifact in `request` is machine code that is trusted, as by `Module::deserialize`.
    pub unsafe fn answer(&mut self, request: Request) -> Reply {
        let refusal = |why| Reply { ending: why, fuel: None, yields: 0, host_calls: Vec::new() };
        if let Request::Open(settings) = request {
            self.0 = None;
            match World::new(settings) {
                Ok(world) => self.0 = Some(world),
                Err(error) => return refusal(ending(&error)),
            }
        }
        let Some(world) = &mut self.0 else { return refusal(Ending::Failed("no store".into())) };
        let budget = world.budget;
        let is_metered = world.store.set_fuel(budget).is_ok();
        // SAFETY: the caller vouches for the request.
        let result = unsafe { world.perform(request) };
        world.store.take_pending_exception();
        let left = world.store.get_fuel().ok().filter(|_| is_metered);
        Reply {
            ending: result.map_or_else(|error| ending(&error), Ending::Returned),
            fuel: left.map(|left| budget.wrapping_sub(left)),
            yields: std::mem::take(&mut world.yields),
            host_calls: std::mem::take(world.store.data_mut()),
        }
    }
}

impl World {
    fn new(settings: Settings) -> Result<World> {
        let engine = Engine::new(&settings.config())?;
        let (mut store, mut linker) = (Store::new(&engine, Log::new()), Linker::new(&engine));
        store.epoch_deadline_callback(|_| Ok(UpdateDeadline::Continue(0)));
        imports::define(linker.allow_shadowing(true))?;
        let (modules, instances) = Default::default();
        Ok(World { store, linker, modules, instances, budget: 1 << 60, interval: None, yields: 0 })
    }

    /// # Safety
    ///
    /// See [`Session::answer`].
    unsafe fn perform(&mut self, request: Request) -> Result<Vec<Value>> {
        match request {
            Request::Open(_) => {}
            Request::Load { module, artifact } => {
                // SAFETY: the caller vouches for the artifact.
                let loaded = unsafe { Module::deserialize(self.store.engine(), artifact) }?;
                self.modules.insert(module, loaded);
            }
            Request::Instantiate { instance, module } => {
                let module = self.modules.get(&module).ok_or_else(|| format_err!("no module"))?;
                self.instances.insert(instance, self.linker.instantiate(&mut self.store, module)?);
            }
            Request::Register { instance, name } => {
                let instance = self.instance(instance)?;
                self.linker.instance(&mut self.store, &name, instance)?;
            }
            Request::Invoke { instance, name, args } => return self.invoke(instance, &name, args),
            Request::Get { instance, name } => {
                let global = self.instance(instance)?.get_global(&mut self.store, &name);
                let value = global.ok_or_else(|| format_err!("no global"))?.get(&mut self.store);
                return from_vals(&mut self.store, &[value]);
            }
            Request::Inspect { instance } => return self.inspect(instance),
            Request::Ration { budget, interval } => {
                (self.budget, self.interval) = (budget, interval);
                // Even `None` would forbid synchronous calls from here on.
                if interval.is_some() {
                    self.store.fuel_async_yield_interval(interval)?;
                }
            }
        }
        Ok(Vec::new())
    }

    fn instance(&self, number: usize) -> Result<Instance> {
        self.instances.get(&number).copied().ok_or_else(|| format_err!("no instance"))
    }

    fn invoke(&mut self, instance: usize, name: &str, args: Vec<Value>) -> Result<Vec<Value>> {
        let (instance, store) = (self.instance(instance)?, &mut self.store);
        let func =
            instance.get_func(&mut *store, name).ok_or_else(|| format_err!("no function"))?;
        let ty = func.ty(&*store);
        ensure!(args.len() == ty.params().len(), "the wrong number of arguments");
        let args = args.into_iter().zip(ty.params()).map(|(arg, ty)| to_val(&mut *store, arg, &ty));
        let args = args.collect::<Result<Vec<_>>>()?;
        let mut results = vec![Val::I32(0); ty.results().len()];
        if self.interval.is_none() {
            func.call(&mut *store, &args, &mut results)?;
        } else {
            let mut call = pin!(func.call_async(&mut *store, &args, &mut results));
            loop {
                match call.as_mut().poll(&mut Context::from_waker(Waker::noop())) {
                    Poll::Ready(result) => break result?,
                    Poll::Pending => self.yields += 1,
                }
            }
        }
        from_vals(store, &results)
    }

    fn inspect(&mut self, instance: usize) -> Result<Vec<Value>> {
        let (instance, store) = (self.instance(instance)?, &mut self.store);
        let exports: Vec<_> = instance.exports(&mut *store).map(|e| e.into_extern()).collect();
        let state = exports.into_iter().filter_map(|export| match export {
            Extern::Global(global) => Some(global.get(&mut *store)),
            Extern::Memory(memory) => {
                let (bytes, mut hasher) = (memory.data(&*store), DefaultHasher::new());
                let (start, rest) = bytes.split_at(bytes.len().min(MARGIN));
                hasher.write_usize(bytes.len());
                hasher.write(start);
                hasher.write(&rest[rest.len().saturating_sub(MARGIN)..]);
                Some(Val::I64(hasher.finish() as i64))
            }
            _ => None,
        });
        let state: Vec<_> = state.collect();
        from_vals(store, &state)
    }
}

fn ending(error: &Error) -> Ending {
    if let Some(&trap) = error.downcast_ref::<Trap>() {
        let frames = error.downcast_ref::<WasmBacktrace>().map_or(&[][..], WasmBacktrace::frames);
        let frames = frames.iter().map(|frame| (frame.func_index(), frame.module_offset()));
        Ending::Trapped { code: trap as u8, frames: frames.collect() }
    } else if error.is::<ThrownException>() {
        Ending::Threw
    } else {
        Ending::Failed(format!("{error:#}"))
    }
}
