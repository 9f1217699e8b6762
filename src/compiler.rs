//! The library's entry points for native code.

use crate::backend::native::Loader;
use crate::precompile::{compile, compile_with_stock};
use crate::{Cache, Error, ErrorKind, Options, Output, to_binary};
use anyhow::{Result, anyhow, ensure};
use rayon::ThreadPoolBuilder;
use std::sync::{Arc, OnceLock};
use wasmparser::{Parser, WasmFeatures};
use wasmtime::component::Component;
use wasmtime::{Engine, Module};

const MODULE: &str = "module";
const COMPONENT: &str = "component";

/// Compiles modules and components, binary or text, for one engine and engines configured like it.
///
/// Clones share what it has learnt about the engine, and any number of threads may use it at once.
/// It works on the [rayon] pool that it is called in, or on one thread if the engine does.
///
/// ```
/// # fn main() -> Result<(), hoist::Error> {
/// let engine = wasmtime::Engine::default();
/// let module = hoist::Compiler::new(&engine).module(br#"(module (func (export "run")))"#)?;
/// assert!(module.get_export("run").is_some());
/// # Ok(()) }
/// ```
#[derive(Clone)]
pub struct Compiler {
    engine: Engine,
    options: Options,
    cache: Option<Cache>,
    /// The inner error says why only Wasmtime's compiler can compile for the engine.
    loader: Arc<OnceLock<Result<Loader, String>>>,
}

impl Compiler {
    pub fn new(engine: &Engine) -> Compiler {
        let (options, cache, loader) = Default::default();
        Compiler { engine: engine.clone(), options, cache, loader }
    }

    pub fn engine(&self) -> &Engine {
        &self.engine
    }

    #[must_use]
    pub fn with_options(self, options: Options) -> Compiler {
        Compiler { options, ..self }
    }

    #[must_use]
    pub fn with_cache(self, cache: Cache) -> Compiler {
        Compiler { cache: Some(cache), ..self }
    }

    /// Takes the place of `Engine::precompile_module` and `Engine::precompile_component`.
    ///
    /// If hoist does not know the engine's release or one of its settings, Wasmtime's compiler does
    /// all the work, and the report says so.
    pub fn precompile(&self, input: &[u8]) -> Result<Output, Error> {
        self.output(input, None)
    }

    /// Takes the place of `Module::new`.
    pub fn module(&self, input: &[u8]) -> Result<Module, Error> {
        let artifact = self.output(input, Some(MODULE))?.bytes;
        // SAFETY: hoist has made the artifact for this engine, just now or for the cache.
        let module = unsafe { Module::deserialize(&self.engine, artifact) };
        module.map_err(|error| self.sort(error.into(), input))
    }

    /// Takes the place of `Component::new`.
    pub fn component(&self, input: &[u8]) -> Result<Component, Error> {
        let artifact = self.output(input, Some(COMPONENT))?.bytes;
        // SAFETY: as for a module.
        let component = unsafe { Component::deserialize(&self.engine, artifact) };
        component.map_err(|error| self.sort(error.into(), input))
    }

    /// `wanted` says what the input has to be, if that matters.
    fn output(&self, input: &[u8], wanted: Option<&str>) -> Result<Output, Error> {
        let outcome = self.options.account(input, |options| {
            refuse_meter(options)?;
            let wasm = to_binary(input)?;
            let found = if Parser::is_component(&wasm) { COMPONENT } else { MODULE };
            let wanted = wanted.unwrap_or(found);
            ensure!(found == wanted, "expected a {wanted}, but the input is a {found}");
            let make = || self.make(&wasm, options);
            match &self.cache {
                Some(cache) => cache.get_or_make(&self.engine, &wasm, options, make),
                None => make(),
            }
        });
        outcome.map_err(|error| self.sort(error, input))
    }

    fn make(&self, wasm: &[u8], options: &Options) -> Result<Output> {
        // A pool's thread can start another call while it waits in this one, so no lock is held.
        let loader = match self.loader.get() {
            Some(loader) => loader,
            None => {
                let loader = Loader::of_engine(&self.engine)?;
                self.loader.get_or_init(|| loader)
            }
        };
        match loader {
            Ok(loader) if self.engine.get_parallel_compilation() => compile(loader, wasm, options),
            Ok(loader) => {
                let one_thread = ThreadPoolBuilder::new().num_threads(1).build()?;
                one_thread.install(|| compile(loader, wasm, options))
            }
            Err(why) => compile_with_stock(&self.engine, wasm, options, why),
        }
    }

    fn sort(&self, error: anyhow::Error, input: &[u8]) -> Error {
        Error::sort(error, input, self.engine.get_wasm_features())
    }
}

/// Short for [`Compiler::precompile`].
pub fn precompile(engine: &Engine, input: &[u8], options: &Options) -> Result<Output, Error> {
    Compiler::new(engine).with_options(options.clone()).precompile(input)
}

/// As [`precompile`], for the engine that made `artifact`.
///
/// It is [refused](ErrorKind::Refused) if `artifact` is not in the format of
/// [`WASMTIME_VERSION`](crate::WASMTIME_VERSION), or its engine has a setting for which only that
/// engine can compile.
pub fn precompile_like(artifact: &[u8], input: &[u8], options: &Options) -> Result<Output, Error> {
    let mut features = WasmFeatures::all();
    let outcome = options.account(input, |options| {
        refuse_meter(options)?;
        let loader = Loader::of_artifact(artifact)?
            .map_err(|why| anyhow!("{why}, so only the engine itself can compile for it"))?;
        features = loader.features;
        compile(&loader, &to_binary(input)?, options)
    });
    outcome.map_err(|error| Error::sort(error, input, features))
}

/// A caller that asks for one must not get code that has none.
fn refuse_meter(options: &Options) -> Result<(), Error> {
    let message = "only Wasm output meters itself; give the engine fuel";
    options.meter.as_ref().map_or(Ok(()), |_| Err(Error::new(ErrorKind::Refused, message)))
}
