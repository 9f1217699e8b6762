//! Collects a profile under any host that embeds Wasmtime.

use crate::backend::native::Loader;
use crate::precompile::compile;
use crate::profile::Counters;
use crate::{Fate, Options, Profile, Report, to_binary};
use anyhow::{Result, anyhow};
use std::sync::Arc;
use wasmparser::Parser;
use wasmtime::component::Component;
use wasmtime::{Engine, Module};

/// A module or a component, compiled so that it counts what a [`Profile`] records.
///
/// The code has the input's imports, exports, fuel and trap offsets, so a host runs it as it would
/// the input. All its instances, in any store and thread, count into the same profile.
///
/// The counters are in this process, and are never freed. Their addresses are in the machine code,
/// so an artifact that is serialized from it must not be loaded by another process.
///
/// ```
/// # fn main() -> anyhow::Result<()> {
/// let wasm = br#"(module (func (export "run")))"#;
/// let engine = wasmtime::Engine::default();
/// let profiler = hoist::Profiler::new(&engine, wasm, "app.wasm")?;
///
/// let mut store = wasmtime::Store::new(&engine, ());
/// let instance = wasmtime::Instance::new(&mut store, profiler.module().unwrap(), &[])?;
/// instance.get_typed_func::<(), ()>(&mut store, "run")?.call(&mut store, ())?;
///
/// let mut options = hoist::Options::default();
/// options.profile = Some(profiler.profile().into());
/// let artifact = hoist::precompile(&engine, wasm, &options)?.bytes;
/// # Ok(()) }
/// ```
pub struct Profiler {
    module: Option<Module>,
    component: Option<Component>,
    counters: Arc<Counters>,
    blank: Profile,
    report: Report,
}

impl Profiler {
    /// Compiles `input`, binary or text. Messages about the profile will call the program `name`.
    ///
    /// # Errors
    ///
    /// If the input is not valid for this engine, if the engine cannot run code here, or if hoist
    /// does not know its release or one of its settings.
    pub fn new(engine: &Engine, input: &[u8], name: &str) -> Result<Profiler> {
        let (wasm, counters) = (to_binary(input)?, Arc::new(Counters::default()));
        let loader = Loader::of_engine(engine)?
            .map_err(|why| anyhow!("{why}, so hoist cannot compile code that counts for it"))?;
        let output = compile(&loader, &wasm, &counters.attach(&Options::default()))?;
        // SAFETY: hoist has just made the artifact for this engine, and its counters are never freed.
        let (module, component) = unsafe {
            match Parser::is_component(&wasm) {
                true => (None, Some(Component::deserialize(engine, &output.bytes)?)),
                false => (Some(Module::deserialize(engine, &output.bytes)?), None),
            }
        };
        let (mut blank, report) = (Profile::empty(&wasm, name)?, output.report);
        let declined = report.functions.iter().filter(|it| matches!(it.fate, Fate::Declined(_)));
        blank.unmeasured.extend(declined.map(|function| (function.module, function.index)));
        Ok(Profiler { module, component, counters, blank, report })
    }

    /// The code, if the input is a core module.
    pub fn module(&self) -> Option<&Module> {
        self.module.as_ref()
    }

    /// The code, if the input is a component.
    pub fn component(&self) -> Option<&Component> {
        self.component.as_ref()
    }

    /// The functions that it lists as declined run as usual, but count nothing.
    pub fn report(&self) -> &Report {
        &self.report
    }

    /// What has been counted so far. It can be taken at any time, also while code runs.
    pub fn profile(&self) -> Profile {
        let mut profile = self.blank.clone();
        self.counters.read(&mut profile);
        profile
    }
}
