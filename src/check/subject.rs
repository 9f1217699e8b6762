//! What is compared with stock.

use std::fmt;
use std::sync::Arc;

use anyhow::Result;
use wasmtime::Engine;

use super::counter::INITIAL_FUEL;
use super::private::expose;
use crate::host::{BackEnd, Program, Setting};
use crate::profile::Counters;
use crate::{Costs, Meter, Options, Output, Report, precompile, precompile_stock, to_binary};

#[derive(Clone, Debug)]
pub enum Subject {
    /// hoist's native artifact.
    Native(Options),
    /// Another tool's Wasm, which should behave as the original does. Its private state is its own.
    Wasm(Vec<u8>),
    /// hoist's Wasm output. See [`Subject::rewritten`].
    #[non_exhaustive]
    Rewritten { options: Options, output: Output },
}

/// Where a comparison failed. It is the context of the error.
#[derive(Clone, Copy, Debug)]
pub struct Scene {
    pub setting: Setting,
    pub back_end: BackEnd,
}

impl fmt::Display for Scene {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} code at {}", self.back_end, self.setting)
    }
}

impl Subject {
    /// The outputs of both of hoist's back ends.
    pub fn both(input: &[u8], options: &Options) -> Result<[Subject; 2]> {
        Ok([Subject::rewritten(input, options)?, Subject::Native(options.clone())])
    }

    /// The code of a [`Profiler`](crate::Profiler), which keeps the promise of a native artifact.
    pub fn counting(options: &Options) -> Subject {
        Subject::Native(Arc::new(Counters::default()).attach(options))
    }

    /// If it meters itself, its start function gets ample fuel, whatever the options say.
    pub fn rewritten(input: &[u8], options: &Options) -> Result<Subject> {
        let mut ample = options.clone();
        ample.meter.iter_mut().for_each(|meter| meter.initial = Some(INITIAL_FUEL));
        Ok(Subject::Rewritten { options: options.clone(), output: crate::optimize(input, &ample)? })
    }

    /// Set if it is Wasm that meters itself.
    pub fn meter(&self) -> Option<&Meter> {
        match self {
            Subject::Rewritten { options, .. } => options.meter.as_ref(),
            _ => None,
        }
    }

    /// The same with another table in its meter. `None` if that changes nothing.
    pub(super) fn at_costs(&self, input: &[u8], costs: &Costs) -> Result<Option<Subject>> {
        let options = self.options().filter(|it| self.meter().is_some() && it.costs != *costs);
        let options = options.map(|it| Options { costs: costs.clone(), ..it.clone() });
        options.map(|options| Subject::rewritten(input, &options)).transpose()
    }

    pub fn back_end(&self) -> BackEnd {
        match self {
            Subject::Native(_) => BackEnd::Native,
            Subject::Wasm(_) | Subject::Rewritten { .. } => BackEnd::Wasm,
        }
    }

    /// `None` if it is not hoist's.
    pub fn options(&self) -> Option<&Options> {
        match self {
            Subject::Native(options) | Subject::Rewritten { options, .. } => Some(options),
            Subject::Wasm(_) => None,
        }
    }

    pub fn label(&self, setting: Setting) -> Scene {
        Scene { setting, back_end: self.back_end() }
    }

    pub(super) fn compile(&self, engine: &Engine, original: &[u8]) -> Result<(Program, Report)> {
        Ok(match self {
            Subject::Native(options) => {
                let Output { bytes, report, .. } = precompile(engine, original, options)?;
                // SAFETY: hoist has just made the artifact for this engine, and it gains only exports.
                (unsafe { Program::load(engine, &expose(bytes)?) }?, report)
            }
            Subject::Wasm(wasm) => (stock(engine, &to_binary(wasm)?)?, Report::default()),
            Subject::Rewritten { output, .. } => {
                (stock(engine, &output.bytes)?, output.report.clone())
            }
        })
    }
}

/// Stock's compilation, with its private state exposed.
pub(super) fn stock(engine: &Engine, binary: &[u8]) -> Result<Program> {
    let artifact = expose(precompile_stock(engine, binary)?)?;
    // SAFETY: this engine has just made the artifact, and it has gained only exports.
    unsafe { Program::load(engine, &artifact) }
}
