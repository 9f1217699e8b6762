//! Compiled code, loaded into an engine.

use anyhow::{Result, bail};
use wasmtime::component::Component;
use wasmtime::{Engine, Module, Precompiled};

use crate::{Compiler, Options, Profiler, Report};

/// A module or a component that is ready to run.
#[derive(Clone)]
pub enum Program {
    Module(Module),
    Component(Component),
}

impl Program {
    /// Compiles `input`, binary or text, with Wasmtime's own compiler.
    pub fn stock(engine: &Engine, input: &[u8]) -> Result<Program> {
        let artifact = crate::precompile_stock(engine, &crate::to_binary(input)?)?;
        // SAFETY: this engine has just made the artifact.
        unsafe { Program::load(engine, &artifact) }
    }

    /// Compiles `input`, binary or text, with hoist's native back end.
    pub fn hoisted(engine: &Engine, input: &[u8], options: &Options) -> Result<(Program, Report)> {
        Program::compiled(&Compiler::new(engine).with_options(options.clone()), input)
    }

    pub fn compiled(compiler: &Compiler, input: &[u8]) -> Result<(Program, Report)> {
        let output = compiler.precompile(input)?;
        // SAFETY: hoist has made the artifact for this engine, just now or for the cache.
        Ok((unsafe { Program::load(compiler.engine(), &output.bytes) }?, output.report))
    }

    /// The code that counts for `profiler`.
    pub fn counting(profiler: &Profiler) -> Program {
        let component = || profiler.component().cloned().map(Program::Component);
        let program = profiler.module().cloned().map(Program::Module).or_else(component);
        program.expect("a module or a component")
    }

    /// Loads an artifact.
    ///
    /// # Safety
    ///
    /// An artifact is machine code, which Wasmtime trusts. It must be the unaltered output of
    /// stock's or hoist's compiler for this release of Wasmtime.
    pub unsafe fn load(engine: &Engine, artifact: &[u8]) -> Result<Program> {
        // SAFETY: the caller vouches for the artifact.
        Ok(unsafe {
            match Engine::detect_precompiled(artifact) {
                Some(Precompiled::Module) => {
                    Program::Module(Module::deserialize(engine, artifact)?)
                }
                Some(Precompiled::Component) => {
                    Program::Component(Component::deserialize(engine, artifact)?)
                }
                None => bail!("not a Wasmtime artifact"),
            }
        })
    }
}
