//! Drafts new bodies for the functions of an input, and puts an output together from one of each.

use crate::backend::wasm::code::{Body, bill, emit};
use crate::backend::wasm::container::{Container, CoreModule, NewCode, rebuild};
use crate::backend::wasm::debug::Origins;
use crate::backend::wasm::meter::Metering;
use crate::ir::ModuleInfo;
use crate::job::{Job, Optimized};
use crate::passes::PRUNE;
use crate::program::Program;
use crate::purse::{Offer, Price, Purse};
use crate::target::{Target, Vectors};
use crate::{Declined, Fate, Feature, FunctionReport, Goal, Options, Output, Report, Rewrite};
use anyhow::Result;
use rayon::prelude::*;
use wasmparser::{BinaryReader, BinaryReaderError, FunctionBody};

/// The share of its work that a function is taken to lose to a pass that does not say.
const UNSTATED_SAVING: f64 = 0.2;

/// One way to write a function.
pub struct Draft {
    /// `None` if the function keeps its bytes.
    body: Option<Body>,
    pub report: FunctionReport,
    /// The bytes of the body.
    pub size: usize,
    pub offers: Vec<Offer>,
    /// The weighted fuel that it saves over a draft that adds no bytes.
    pub worth: f64,
}

/// An output, and what became of the code in it.
pub struct Assembly {
    pub output: Output,
    /// For each draft, whether its function is in the output.
    pub is_kept: Vec<bool>,
}

/// What all drafts of one input share.
pub struct Studio<'a> {
    pub container: &'a Container<'a>,
    pub options: &'a Options,
    infos: &'a [ModuleInfo<'a>],
    programs: Vec<Program<'a>>,
}

impl<'a> Studio<'a> {
    pub fn new(
        container: &'a Container<'a>,
        infos: &'a [ModuleInfo<'a>],
        options: &'a Options,
    ) -> Result<Self> {
        let programs = (0..).zip(&container.modules).zip(infos).map(|((number, module), info)| {
            let mut program = Program::read(module.bytes(), info, options)?;
            program.guide.follow(options.profile.as_ref(), number);
            Ok(program)
        });
        Ok(Studio { container, options, infos, programs: programs.collect::<Result<_>>()? })
    }

    /// Every function with a body, as its module's number and its index. Drafts are in this order.
    pub fn functions(&self) -> impl Iterator<Item = (u32, u32)> {
        let modules = (0..).zip(&self.container.modules);
        modules.flat_map(|(number, module)| module.functions().map(move |index| (number, index)))
    }

    pub fn input_size(&self, (module, index): (u32, u32)) -> usize {
        self.container.modules[module as usize].body(index).as_bytes().len()
    }

    /// Whether passes that make no offers could find something to spend bytes on.
    pub fn may_vectorize(&self, (module, index): (u32, u32)) -> bool {
        self.container.modules[module as usize].may_use(Feature::Simd)
            && self.programs[module as usize].function(index).is_some_and(|it| it.outline.has_loop)
    }

    /// `functions` are in the order of [`functions`](Self::functions).
    pub fn draft(&self, functions: &[(u32, u32)], goal: Goal, price: Price) -> Result<Vec<Draft>> {
        let mut drafts = Vec::with_capacity(functions.len());
        for functions in functions.chunk_by(|a, b| a.0 == b.0) {
            let (options, module_number) = (self.options, functions[0].0);
            let at = module_number as usize;
            let (module, info, program) =
                (&self.container.modules[at], &self.infos[at], &self.programs[at]);
            let metering = Metering::new(module, info, &options.costs);
            let target = &Target {
                fuel: metering.as_ref().map(|metering| metering.costs.clone()),
                vectors: module.may_use(Feature::Simd).then_some(Vectors::NARROW),
                keeps_lines: module.keeps_lines,
                costs: options.costs.clone(),
                goal,
                price,
                ..Target::default()
            };
            let job = Job { module: info, program, module_number, target, options };
            let outcomes = functions
                .par_iter()
                .map(|&(_, index)| draft_one(&job, metering.as_ref(), module, index));
            for outcome in outcomes.collect::<Vec<_>>() {
                drafts.push(outcome?);
            }
        }
        Ok(drafts)
    }

    /// Takes one draft of every function. Without `with_code`, all of them keep their bytes,
    /// unless they have to be metered.
    pub fn assemble(&self, drafts: &[&Draft], with_code: bool) -> Result<Assembly> {
        let (mut report, mut codes, mut is_kept) = (Report::default(), Vec::new(), Vec::new());
        let (mut drafts, with_code) = (drafts.iter(), with_code || self.options.meter.is_some());
        for ((number, module), program) in (0..).zip(&self.container.modules).zip(&self.programs) {
            let mut code = NewCode::default();
            let wants_hints = self.options.goal == Goal::Speed && with_code;
            code.has_new_hints = wants_hints && self.options.profile.is_some();
            for (index, draft) in module.functions().zip(&mut drafts) {
                let mut function = draft.report.clone();
                let hints = match draft.body.clone().filter(|_| with_code) {
                    Some(Body { bytes, hints, origins: places, inlined }) => {
                        code.replace(module, index, bytes);
                        code.trace(index, inlined.map(|inlined| Origins { places, inlined }));
                        hints
                    }
                    None => {
                        if function.fate == Fate::Rewritten {
                            function.fate = Fate::Unchanged;
                        }
                        program.guide.hints(index, &module.body(index))
                    }
                };
                // Hints take bytes and save no fuel, so only speed gets them from a profile.
                if wants_hints || program.guide.has_hints() {
                    code.hint(index, hints);
                }
                report.add(function);
            }
            let removed =
                if self.options.passes.include(PRUNE) { code.prune(module)? } else { &[] };
            report.remove(number, removed, PRUNE);
            is_kept.extend(module.functions().map(|index| removed.binary_search(&index).is_err()));
            code.make_room_for_import(module)?;
            codes.push(code);
        }
        Ok(Assembly { output: rebuild(self.container, &codes, report)?, is_kept })
    }
}

fn draft_one(
    job: &Job,
    metering: Option<&Metering>,
    module: &CoreModule,
    index: u32,
) -> Result<Draft> {
    let (input, mut offers, mut worth) = (module.body(index), Vec::new(), 0.0);
    let rewrite = if metering.is_some() { Rewrite::All } else { job.options.rewrite };
    let finish = |optimized: Optimized| {
        let share = if optimized.grew_for_speed { UNSTATED_SAVING } else { 0.0 };
        let (body, purse) = new_body(module, job.module, index, optimized, rewrite)?;
        (offers, worth) = (purse.offers, purse.saved + share * purse.work);
        Ok(body)
    };
    let (body, report) = match metering {
        Some(metering) => metering.run(job, index, finish),
        None => job.run(index, &input, finish),
    }?;
    let size = body.as_ref().map_or(input.as_bytes().len(), |body| body.bytes.len());
    Ok(Draft { body, report, size, offers, worth })
}

/// The body is `None` if the function keeps its bytes.
pub(crate) fn new_body(
    module: &CoreModule,
    info: &ModuleInfo,
    index: u32,
    Optimized { func, grew_for_speed, mut purse }: Optimized,
    rewrite: Rewrite,
) -> Result<(Option<Body>, Purse), Declined> {
    let invalid = |error: BinaryReaderError| Declined::Internal(format!("invalid output: {error}"));
    const GC_PREFIX: u8 = 0xfb;
    let original = module.body(index);
    if original.as_bytes().contains(&GC_PREFIX) && module.validate(index, &original).is_err() {
        return Err(Declined::Feature("custom descriptors".into()));
    }
    let new = emit(func, info, &mut purse)?;
    let body = FunctionBody::new(BinaryReader::new(&new.bytes, 0));
    module.admit(index, &body)?;
    let bill = |body| bill(body, &purse.costs).map_err(invalid);
    let wanted = match purse.goal {
        _ if rewrite == Rewrite::All => true,
        Goal::Size => new.bytes.len() < original.as_bytes().len(),
        Goal::Fuel if purse.saved > 0.0 => true,
        Goal::Speed | Goal::Fuel => grew_for_speed || bill(&body)? < bill(&original)?,
    };
    Ok((wanted.then_some(new), purse))
}
