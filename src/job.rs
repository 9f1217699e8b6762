//! Takes one function from Wasm through the passes to a back end, and contains what goes wrong.

use crate::ir::{Function, ModuleInfo};
use crate::target::Target;
use crate::{Declined, Fate, FunctionReport, Options};
use anyhow::Result;
use wasmparser::FunctionBody;

/// What the functions of one module share.
pub struct Job<'a> {
    pub module: &'a ModuleInfo<'a>,
    /// See [`FunctionReport::module`].
    pub module_number: u32,
    pub target: &'a Target,
    pub options: &'a Options,
}

/// A function on its way to a back end.
pub struct Optimized {
    pub func: Function,
    /// Whether a pass spent size on speed, so that longer code is still better code.
    pub grew_for_speed: bool,
}

impl Job<'_> {
    /// Optimizes the valid `body` of function `index` and gives it to `emit`, which answers `None`
    /// if the original is as good. With no code, the caller passes the function through.
    ///
    /// A panic in a pass or in `emit` is an internal error. Only that, under `strict`, is an `Err`.
    pub fn run<Code>(
        &self,
        index: u32,
        body: &FunctionBody,
        _emit: impl FnOnce(Optimized) -> Result<Option<Code>, Declined>,
    ) -> Result<(Option<Code>, FunctionReport)> {
        let report = FunctionReport {
            module: self.module_number,
            index,
            name: None,
            offset: body.range().start,
            fate: Fate::Declined(Declined::Setting("rewriting is switched off".into())),
            steps: 0,
            remarks: Vec::new(),
            ir: None,
            detailed: false,
        };
        Ok((None, report))
    }
}
