//! Running a program from instantiation to its end.
//!
//! Whatever keeps a program from starting, such as a missing import, is an error. Whatever happens
//! after that is its [`Outcome`].

use std::hash::Hasher;
use std::sync::LazyLock;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use rustc_hash::FxHasher;
use wasmtime::component::{self, Component, types::ComponentItem};
use wasmtime::{Engine, Linker, Memory, Module, Store, StoreLimits, StoreLimitsBuilder, Val};
use wasmtime_cli_flags::{CommonOptions, WasiOptions, WasmOptions};
use wasmtime_wasi::p1::WasiP1Ctx;
use wasmtime_wasi::p2::bindings::sync::CommandPre;
use wasmtime_wasi::{WasiCtxView, WasiView};

use super::value::check_arity;
use super::{Ending, Finish, Invocation, Outcome, Program, Setting, Value, World, wasi};

/// An engine, and the limits under which it runs programs.
#[derive(Clone)]
pub struct Host {
    engine: Engine,
    wasm: WasmOptions,
    wasi: WasiOptions,
    clock: fn() -> Duration,
}

struct Guest {
    wasi: WasiP1Ctx,
    limits: StoreLimits,
    exported_memories: Vec<Memory>,
    counter: Option<wasmtime::Global>,
}

impl WasiView for Guest {
    fn ctx(&mut self) -> WasiCtxView<'_> {
        self.wasi.ctx()
    }
}

/// Instantiates a linked program and calls it.
type Start = Box<dyn FnOnce(&mut Store<Guest>) -> wasmtime::Result<Ending>>;

impl Host {
    pub fn new(setting: Setting) -> Result<Host> {
        Host::with_flags(setting, CommonOptions::new())
    }

    /// A host with Wasmtime's flags on top of a setting.
    pub fn with_flags(setting: Setting, mut flags: CommonOptions) -> Result<Host> {
        Host::with_config(&setting.config_under(&mut flags)?, flags)
    }

    /// `config` has been made from `flags`.
    pub(crate) fn with_config(config: &wasmtime::Config, flags: CommonOptions) -> Result<Host> {
        let engine = Engine::new(config)?;
        Ok(Host { engine, wasm: flags.wasm, wasi: flags.wasi, clock: wall_clock })
    }

    /// Gives each run this much fuel, if the engine meters it.
    pub fn with_fuel(mut self, fuel: u64) -> Host {
        self.wasm.fuel = self.wasm.fuel.and(Some(fuel));
        self
    }

    /// Times runs by this clock, in place of the wall clock.
    pub fn with_clock(self, clock: fn() -> Duration) -> Host {
        Host { clock, ..self }
    }

    pub fn engine(&self) -> &Engine {
        &self.engine
    }

    /// Runs a program that was loaded into this host's engine.
    pub fn run(&self, program: &Program, invocation: &Invocation, world: World) -> Result<Outcome> {
        let (wasi, captured) = wasi::context(invocation, world)?;
        let mut store = self.store(wasi)?;
        let start = match program {
            Program::Module(module) => self.link_module(module, invocation, &mut store)?,
            Program::Component(component) => self.link_component(component, invocation)?,
        };
        let (result, time) = self.with_timeout(|| {
            let started = (self.clock)();
            (start(&mut store), (self.clock)() - started)
        });
        let fuel = self.wasm.fuel.zip(store.get_fuel().ok()).map(|(given, left)| given - left);
        // A guest with files may keep their access times, which the run itself changes.
        let memories = (world == World::Simulated && invocation.dirs.is_empty()).then(|| {
            let mut hasher = FxHasher::default();
            for memory in &store.data().exported_memories {
                hasher.write(memory.data(&store));
            }
            hasher.finish()
        });
        Ok(Outcome {
            finish: Finish::new(result, fuel),
            stdout: captured.stdout.contents().into(),
            stderr: captured.stderr.contents().into(),
            memories,
            counter: store.data().counter.and_then(|counter| counter.get(&mut store).i64()),
            time,
        })
    }

    fn store(&self, mut wasi: wasmtime_wasi::WasiCtxBuilder) -> Result<Store<Guest>> {
        let others = WasiOptions { inherit_env: None, cwd: None, ..self.wasi.clone() };
        ensure!(
            others == WasiOptions::default(),
            "of the -S options, only inherit-env and cwd work"
        );
        if self.wasi.inherit_env == Some(true) {
            wasi.inherit_env();
        }
        if let Some(folder) = &self.wasi.cwd {
            wasi.initial_cwd(folder);
        }
        let guest = Guest {
            wasi: wasi.build_p1(),
            limits: self.limits(),
            exported_memories: Vec::new(),
            counter: None,
        };
        let mut store = Store::new(&self.engine, guest);
        store.limiter(|guest| &mut guest.limits);
        store.set_epoch_deadline(1);
        if let Some(fuel) = self.wasm.fuel {
            store.set_fuel(fuel)?;
        }
        Ok(store)
    }

    fn limits(&self) -> StoreLimits {
        let wasm = &self.wasm;
        StoreLimitsBuilder::new()
            .memory_size(wasm.max_memory_size.unwrap_or(usize::MAX))
            .table_elements(wasm.max_table_elements.unwrap_or(usize::MAX))
            .instances(wasm.max_instances.unwrap_or(wasmtime::DEFAULT_INSTANCE_LIMIT))
            .tables(wasm.max_tables.unwrap_or(wasmtime::DEFAULT_TABLE_LIMIT))
            .memories(wasm.max_memories.unwrap_or(wasmtime::DEFAULT_MEMORY_LIMIT))
            .trap_on_grow_failure(wasm.trap_on_grow_failure == Some(true))
            .build()
    }

    /// Ends the epoch if `work` takes longer than the timeout.
    fn with_timeout<T>(&self, work: impl FnOnce() -> T) -> T {
        let Some(timeout) = self.wasm.timeout else { return work() };
        thread::scope(|scope| {
            let (_working, done) = mpsc::channel::<()>();
            scope.spawn(move || {
                if done.recv_timeout(timeout) == Err(RecvTimeoutError::Timeout) {
                    self.engine.increment_epoch();
                }
            });
            work()
        })
    }

    fn link_module(
        &self,
        module: &Module,
        invocation: &Invocation,
        store: &mut Store<Guest>,
    ) -> Result<Start> {
        let mut linker = Linker::new(&self.engine);
        wasmtime_wasi::p1::add_to_linker_sync(&mut linker, |guest: &mut Guest| &mut guest.wasi)?;
        if self.wasm.unknown_imports_trap == Some(true) {
            linker.define_unknown_imports_as_traps(module)?;
        }
        if self.wasm.unknown_imports_default == Some(true) {
            linker.define_unknown_imports_as_default_values(store, module)?;
        }
        let linked = linker.instantiate_pre(module)?;

        let (name, args) = match &invocation.invoke {
            Some(name) => (name.clone(), &invocation.args[..]),
            None => ("_start".into(), &[][..]),
        };
        let ty = module.get_export(&name).and_then(|export| export.func().cloned());
        let ty = ty.with_context(|| no_such_function(&name))?;
        let args = Value::parse_all(args, ty.params()).with_context(|| cannot_call(&name))?;
        let args = Value::to_vals(&args, ty.params())?;

        Ok(Box::new(move |store| {
            let instance = linked.instantiate(&mut *store)?;
            let memories = instance.exports(&mut *store).filter_map(|export| export.into_memory());
            store.data_mut().exported_memories = memories.collect();
            store.data_mut().counter =
                instance.get_global(&mut *store, crate::Meter::DEFAULT_EXPORT);
            // A WASI reactor sets itself up before anything else is called.
            if name != "_initialize"
                && let Some(initialize) = instance.get_func(&mut *store, "_initialize")
            {
                initialize.call(&mut *store, &[], &mut [])?;
            }
            let function = instance.get_func(&mut *store, &name).expect("its type was found");
            let mut results = vec![Val::I32(0); ty.results().len()];
            function.call(store, &args, &mut results)?;
            Ok(Ending::Returned(results.iter().map(Value::from_val).collect()))
        }))
    }

    fn link_component(&self, component: &Component, invocation: &Invocation) -> Result<Start> {
        let mut linker = component::Linker::new(&self.engine);
        wasmtime_wasi::p2::add_to_linker_sync(&mut linker)?;
        if self.wasm.unknown_imports_trap == Some(true) {
            linker.define_unknown_imports_as_traps(component)?;
        }
        let linked = linker.instantiate_pre(component)?;

        let Some(name) = &invocation.invoke else {
            let command = CommandPre::new(linked).map_err(anyhow::Error::from);
            let command = command.context("the component is no WASI 0.2 command")?;
            return Ok(Box::new(move |store| {
                let result = command.instantiate(&mut *store)?.wasi_cli_run().call_run(store)?;
                Ok(Ending::Exited(result.is_err().into()))
            }));
        };
        let Some((ComponentItem::ComponentFunc(ty), index)) = component.get_export(None, name)
        else {
            bail!(no_such_function(name));
        };
        let args = component_arguments(&invocation.args, &ty).with_context(|| cannot_call(name))?;
        Ok(Box::new(move |store| {
            let instance = linked.instantiate(&mut *store)?;
            let function = instance.get_func(&mut *store, index).expect("its type was found");
            let mut results = vec![component::Val::Bool(false); ty.results().len()];
            function.call(store, &args, &mut results)?;
            let describe = |result| Value::Other(format!("{result:?}"));
            Ok(Ending::Returned(results.iter().map(describe).collect()))
        }))
    }
}

fn wall_clock() -> Duration {
    static ORIGIN: LazyLock<Instant> = LazyLock::new(Instant::now);
    ORIGIN.elapsed()
}

fn no_such_function(name: &str) -> String {
    format!("no function {name:?} is exported; name one with --invoke")
}

fn cannot_call(name: &str) -> String {
    format!("cannot call {name:?}")
}

fn component_arguments(
    texts: &[String],
    ty: &component::types::ComponentFunc,
) -> Result<Vec<component::Val>> {
    use component::{Type, Val};
    check_arity(ty.params().len(), texts.len())?;
    let parse = |text: &str, ty| {
        Ok(match ty {
            Type::Bool => Val::Bool(text.parse()?),
            Type::S8 => Val::S8(text.parse()?),
            Type::U8 => Val::U8(text.parse()?),
            Type::S16 => Val::S16(text.parse()?),
            Type::U16 => Val::U16(text.parse()?),
            Type::S32 => Val::S32(text.parse()?),
            Type::U32 => Val::U32(text.parse()?),
            Type::S64 => Val::S64(text.parse()?),
            Type::U64 => Val::U64(text.parse()?),
            Type::Float32 => Val::Float32(text.parse()?),
            Type::Float64 => Val::Float64(text.parse()?),
            Type::Char => Val::Char(text.parse()?),
            Type::String => Val::String(text.into()),
            _ => bail!("only numbers, booleans, characters and strings can be written"),
        })
    };
    let arguments = texts.iter().zip(ty.params());
    arguments
        .map(|(text, (name, ty))| parse(text, ty).with_context(|| format!("parameter {name:?}")))
        .collect()
}
