//! From Wasm to better Wasm.

use crate::backend::wasm::code::{Body, bill, emit};
use crate::backend::wasm::container::{Container, CoreModule, NewCode, rebuild};
use crate::backend::wasm::debug::Origins;
use crate::backend::wasm::meter::Metering;
use crate::ir::ModuleInfo;
use crate::job::{Job, Optimized};
use crate::passes::PRUNE;
use crate::program::Program;
use crate::target::{Target, Vectors};
use crate::{Declined, Feature, Options, Output, Report, Rewrite, to_binary};
use anyhow::Result;
use rayon::prelude::*;
use wasmparser::{BinaryReader, BinaryReaderError, FunctionBody};

/// How many functions' results are held at a time.
const BATCH: usize = 1 << 14;

/// Rewrites a module or a component, binary or text, as a binary one that does the same.
///
/// # Errors
///
/// If the input is not valid or is a relocatable object file, and on an internal error under
/// [`Options::strict`].
pub fn optimize(input: &[u8], options: &Options) -> Result<Output> {
    let wasm = to_binary(input)?;
    options.suit(&wasm)?;
    let mut container = Container::read(&wasm)?.heeding(options)?;
    options.meter.iter().try_for_each(|meter| container.add_counter(meter))?;
    let mut report = Report::default();
    let code: Vec<_> = (0..)
        .zip(&container.modules)
        .map(|(number, module)| optimize_module(module, number, options, &mut report))
        .collect::<Result<_>>()?;
    rebuild(&container, &code, report)
}

fn optimize_module(
    module: &CoreModule,
    module_number: u32,
    options: &Options,
    report: &mut Report,
) -> Result<NewCode> {
    let info = ModuleInfo::read(module.bytes())?;
    let vectors = module.may_use(Feature::Simd).then_some(Vectors::NARROW);
    let metering = Metering::new(module, &info, &options.costs);
    let fuel = metering.as_ref().map(|metering| metering.costs.clone());
    let target = Target { vectors, fuel, keeps_lines: module.keeps_lines, ..Target::default() };
    let mut program = Program::read(module.bytes(), &info, options)?;
    program.guide.follow(options.profile.as_ref(), module_number);
    let job = Job { module: &info, program: &program, module_number, target: &target, options };
    let mut code = NewCode::default();
    code.has_new_hints = options.profile.is_some();
    for first in module.functions().step_by(BATCH) {
        let batch = (first..module.functions().end).into_par_iter().take(BATCH);
        let outcomes: Vec<_> = batch
            .map(|index| {
                let finish =
                    |optimized, rewrite| new_body(module, &info, index, optimized, rewrite);
                match &metering {
                    Some(metering) => metering.run(&job, index, |it| finish(it, Rewrite::All)),
                    None => job.run(index, &module.body(index), |it| finish(it, options.rewrite)),
                }
            })
            .collect();
        for outcome in outcomes {
            let (body, function) = outcome?;
            match body {
                Some(Body { bytes, hints, origins: places, inlined }) => {
                    code.replace(module, function.index, bytes);
                    code.trace(function.index, inlined.map(|inlined| Origins { places, inlined }));
                    code.hint(function.index, hints);
                }
                None => {
                    let hints = program.guide.hints(function.index, &module.body(function.index));
                    code.hint(function.index, hints);
                }
            }
            report.add(function);
        }
    }
    if options.passes.include(PRUNE) {
        report.remove(module_number, code.prune(module)?, PRUNE);
    }
    code.make_room_for_import(module)?;
    Ok(code)
}

/// `None` if the function keeps its bytes.
pub(crate) fn new_body(
    module: &CoreModule,
    info: &ModuleInfo,
    index: u32,
    Optimized { func, grew_for_speed }: Optimized,
    rewrite: Rewrite,
) -> Result<Option<Body>, Declined> {
    let invalid = |error: BinaryReaderError| Declined::Internal(format!("invalid output: {error}"));
    const GC_PREFIX: u8 = 0xfb;
    let original = module.body(index);
    if original.as_bytes().contains(&GC_PREFIX) && module.validate(index, &original).is_err() {
        return Err(Declined::Feature("custom descriptors".into()));
    }
    let new = emit(func, info)?;
    let body = FunctionBody::new(BinaryReader::new(&new.bytes, 0));
    module.admit(index, &body)?;
    let wanted = rewrite == Rewrite::All
        || grew_for_speed
        || bill(&body).map_err(invalid)? < bill(&original).map_err(invalid)?;
    Ok(wanted.then_some(new))
}
