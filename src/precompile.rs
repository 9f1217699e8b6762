//! From Wasm to an artifact that Wasmtime loads.

use crate::backend::native::{Code, Codegen, Environment, Loader, Supply, build, jump_table};
use crate::backend::wasm::container::Container;
use crate::ir::ModuleInfo;
use crate::job::{Job, Optimized};
use crate::optimize::new_body;
use crate::program::Program;
use crate::purse::Price;
use crate::target::Target;
use crate::{Declined, Fate, FunctionReport, Options, Output, Report, work};
use anyhow::Result;
use rayon::prelude::*;
use std::collections::BTreeSet;
use std::sync::LazyLock;
use wasmparser::{FunctionBody, Parser, Payload};
use wasmtime::Engine;

/// The release of Wasmtime that artifacts are made for.
pub const WASMTIME_VERSION: &str = wasmtime_environ::VERSION;

/// For an engine that hoist cannot compile for, because of `why`.
pub(crate) fn compile_with_stock(
    engine: &Engine,
    wasm: &[u8],
    options: &Options,
    why: &str,
) -> Result<Output> {
    let bodies = Parser::new(0).parse_all(wasm).filter_map(|payload| match payload {
        Ok(Payload::CodeSectionEntry(body)) => Some(work::of_body(&body, 0, work::PER_STOCK_ITEM)),
        _ => None,
    });
    let bodies = Vec::from_iter(bodies);
    options.spend(bodies.iter().sum())?;
    let notices = vec![format!("{why}, so Wasmtime's compiler did all the work")];
    let report = Report { declined: bodies.len(), notices, ..Report::default() };
    Ok(Output { bytes: precompile_stock(engine, wasm)?, report, source_map: None })
}

/// What Wasmtime's own compiler makes of a binary module or component.
pub fn precompile_stock(engine: &Engine, binary: &[u8]) -> Result<Vec<u8>> {
    Ok(match Parser::is_component(binary) {
        true => engine.precompile_component(binary)?,
        false => engine.precompile_module(binary)?,
    })
}

pub(crate) fn compile(loader: &Loader, wasm: &[u8], options: &Options) -> Result<Output> {
    options.suit(wasm)?;
    let mut report = Report::default();
    let bytes = build(loader, &|| Ok(options.afford(0)?), wasm, &mut |env, bodies| {
        compile_module(env, bodies, options, &mut report)
    })?;
    Ok(Output { bytes, report, source_map: None })
}

/// A recursive function gives up inlining and the fast copies of its loops if they add a tenth to its frame.
fn compile_function(
    job: &Job,
    env: &Environment,
    codegen: &mut Codegen,
    index: u32,
    body: &FunctionBody,
) -> Result<(Option<Code>, FunctionReport)> {
    let calls_itself = job.program.function(index).is_some_and(|own| own.calls_itself);
    let mut has_grown = false;
    let mut attempt = |spares_stack, has_grown: &mut bool| {
        job.attempt(index, body, spares_stack, |Optimized { func, grew_for_speed, .. }| {
            *has_grown = (calls_itself && grew_for_speed)
                || func.layout.iter().any(|&block| func[block].settled);
            // The proof of the Spectre property knows no counters.
            let verify = job.options.verify && job.options.counters.is_none();
            codegen.compile(env, &func, body, verify).map(Some)
        })
    };
    let fast = attempt(false, &mut has_grown)?;
    // Counting code is made once, since each attempt would get counters of its own.
    let may_shrink = has_grown && job.minds_stack(index) && job.options.counters.is_none();
    let Some(code) = fast.0.as_ref().filter(|_| may_shrink) else {
        return Ok(fast);
    };
    let lean = attempt(true, &mut has_grown)?;
    let is_deeper = lean.0.as_ref().is_some_and(|lean| 11 * lean.frame_size < 10 * code.frame_size);
    Ok(if is_deeper { lean } else { fast })
}

fn compile_module(
    env: &Environment,
    bodies: &[FunctionBody],
    options: &Options,
    report: &mut Report,
) -> Result<Vec<Option<Supply>>> {
    let (module, target) =
        (ModuleInfo::read(env.translation.wasm)?, env.target(options.vector_bits));
    let module_number = env.module.module_index.as_u32();
    let mut program = Program::read(env.translation.wasm, &module, options)?;
    program.guide.follow(options.profile.as_ref(), module_number);
    let job = Job { module: &module, program: &program, module_number, target: &target, options };
    let portable =
        Job { target: &Target { price: Price::for_speed(usize::MAX), ..Target::default() }, ..job };
    // The engine would bill a new body for its own operators, and run the host at its own loops.
    let is_metered = target.fuel.is_some() || target.epochs;
    let container = LazyLock::new(|| Container::read(env.translation.wasm).ok());
    let numbered = bodies.par_iter().enumerate();
    let outcomes = numbered.map_init(Codegen::default, |codegen, (number, body)| {
        let index = module.imported_functions + number as u32;
        let (code, report) = compile_function(&job, env, codegen, index, body)?;
        if code.is_none() {
            options.spend(work::of_body(body, 0, work::PER_STOCK_ITEM))?;
        }
        if !is_metered
            && options.counters.is_none()
            && report.fate == Fate::Declined(Declined::gc_heap())
            && let Some(container) = &*container
        {
            let (new, mut second) = portable.run(index, body, |optimized| {
                Ok(new_body(&container.modules[0], &module, index, optimized, options.rewrite)?.0)
            })?;
            match second.fate {
                Fate::Rewritten => {
                    let why =
                        Declined::Feature("the GC heap, and was optimized as Wasm first".into());
                    (second.fate, second.name) = (Fate::Declined(why), report.name);
                    return Ok((new.map(Supply::Body), second));
                }
                Fate::Declined(Declined::Internal(_)) => return Ok((None, second)),
                _ => {}
            }
        }
        Ok((code.map(Supply::Code), report))
    });
    let keep = |outcome: Result<_>| {
        let (code, function) = outcome?;
        report.add(function);
        Ok(code)
    };
    let mut supplies: Vec<_> =
        outcomes.collect::<Vec<_>>().into_iter().map(keep).collect::<Result<_>>()?;
    let mut copied = BTreeSet::new();
    for supply in &mut supplies {
        let Some(Supply::Code(code)) = supply else { continue };
        for number in std::mem::take(&mut code.tables).into_iter().filter(|&n| copied.insert(n)) {
            let table = program.constant_table(number).expect("only a constant table is copied");
            jump_table::attach(env, number, table, code);
        }
    }
    Ok(supplies)
}
