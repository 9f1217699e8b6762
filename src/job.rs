//! Takes one function from Wasm through the passes to a back end, and contains what goes wrong.

use crate::ir::{Function, ModuleInfo};
use crate::passes::{self, Context, Gate};
use crate::program::Program;
use crate::purse::Purse;
use crate::target::Target;
use crate::{Declined, Error, ErrorKind, Fate, FunctionReport, Options, Rewrite, work};
use anyhow::{Result, bail};
use std::any::Any;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::Ordering::Relaxed;
use wasmparser::FunctionBody;

/// What the functions of one module share.
pub struct Job<'a> {
    pub module: &'a ModuleInfo<'a>,
    pub program: &'a Program<'a>,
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
    pub purse: Purse,
}

impl Job<'_> {
    /// Optimizes the valid `body` of function `index` and gives it to `emit`, which answers `None`
    /// if the original is as good. With no code, the caller passes the function through.
    ///
    /// A panic in a pass or in `emit` is an internal error. That is an `Err` under `strict`, and so
    /// is the end of the call's budget or its cancellation.
    pub fn run<Code>(
        &self,
        index: u32,
        body: &FunctionBody,
        emit: impl FnOnce(Optimized) -> Result<Option<Code>, Declined>,
    ) -> Result<(Option<Code>, FunctionReport)> {
        // Only a native back end can measure a frame.
        self.attempt(index, body, self.target.machine.is_none() && self.minds_stack(index), emit)
    }

    /// Whether the size of the function's frame decides how deep a recursion can go.
    pub fn minds_stack(&self, index: u32) -> bool {
        !self.options.eager && self.program.function(index).is_some_and(|it| it.recurses_closely)
    }

    fn parse(&self, index: u32, body: &FunctionBody) -> Result<Function, Declined> {
        #[cfg(feature = "native")]
        if let Some(counters) = &self.options.counters {
            return counters.parse(self.module, self.target, (self.module_number, index), body);
        }
        self.program.guide.parse(self.module, self.target, index, body)
    }

    /// As [`run`](Self::run). With `spares_stack`, the passes that enlarge a frame are left out.
    pub fn attempt<Code>(
        &self,
        index: u32,
        body: &FunctionBody,
        spares_stack: bool,
        emit: impl FnOnce(Optimized) -> Result<Option<Code>, Declined>,
    ) -> Result<(Option<Code>, FunctionReport)> {
        let Job { module, program, target, options, .. } = *self;
        let ty = module.function_type(index);
        options.spend(work::of_body(body, ty.params().len() + ty.results().len(), 1))?;
        let offset = body.range().start;
        let gate = Gate::new(options, target, offset);
        let mut cx = Context { module, program, index, target, options, spares_stack, gate };
        let mut ir = None;
        let attempt = catch_unwind(AssertUnwindSafe(|| {
            if options.rewrite == Rewrite::Nothing {
                return Err(Declined::Setting("rewriting is switched off".into()));
            }
            let mut func = self.parse(index, body)?;
            let outcome = passes::run_pipeline(&mut func, &mut cx, options);
            cx.gate.remarks.iter_mut().for_each(|it| it.offset = func.own_offset(it.offset));
            outcome?;
            cx.pay(&func, work::BACK_END_PASSES)?;
            ir = options.keep_ir.then(|| func.to_string());
            let purse = cx.gate.purse.clone();
            emit(Optimized { func, grew_for_speed: cx.gate.grew_for_speed, purse })
        }));
        options.spend(cx.gate.work)?;
        let (code, fate) = match attempt.unwrap_or_else(|panic| Err(crash(&*panic, &cx.gate))) {
            Ok(Some(code)) => (Some(code), Fate::Rewritten),
            Ok(None) => (None, Fate::Unchanged),
            Err(why) => (None, Fate::Declined(why)),
        };
        options.progress.iter().for_each(|it| _ = it.fetch_add(body.range().len(), Relaxed));
        let detailed = options.remarks || options.keep_ir;
        let is_kept = detailed || matches!(fate, Fate::Declined(_));
        let report = FunctionReport {
            module: self.module_number,
            index,
            name: module.function_names.get(&index).filter(|_| is_kept).map(|&name| name.into()),
            offset,
            fate,
            steps: cx.gate.steps,
            remarks: cx.gate.remarks,
            ir,
            stages: cx.gate.stages.unwrap_or_default(),
            detailed,
        };
        if let (true, Fate::Declined(Declined::Internal(error))) = (options.strict, &report.fate) {
            let message = format!("internal error in {}: {error}", report.label());
            bail!(Error::new(ErrorKind::Internal, message));
        }
        Ok((code, report))
    }
}

fn crash(panic: &(dyn Any + Send), gate: &Gate) -> Declined {
    let message = panic.downcast_ref::<String>().map(String::as_str);
    let message = message.or(panic.downcast_ref().copied()).unwrap_or("a panic");
    Declined::Internal(format!("{message} (last pass: {})", gate.pass))
}
