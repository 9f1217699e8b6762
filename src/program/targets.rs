//! The targets of indirect calls, at the precision that the user has chosen.
//!
//! Any integer can index a table, so the slots of a `call_indirect` are only a prediction. A
//! reference cannot be forged, so the target of a `call_ref` can be proved.
//!
//! Flow is followed backwards from a call, on demand. A function on the way is parsed once, and only
//! what it writes is kept.

use super::Program;
use super::flows::{Place, Source, Sources, Tracer};
use super::methods::{self, Methods};
use super::reach::explore;
use super::sections::Sections;
use super::summary::Summary;
use super::tables::ConstantTable;
use crate::Precision;
use crate::analysis::Cfg;
use crate::ir::{ModuleInfo, Type, Value};
use crate::parse::parse_function;
use crate::target::Target;
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;
use std::collections::BTreeSet;
use std::sync::OnceLock;

/// The most slots that a prediction has.
pub const MOST_TARGETS: usize = 16;
/// A place that more functions write can hold anything, and so can one with more first values.
const MOST_WRITERS: usize = 24;
const MOST_INITIAL: usize = 256;
/// The most places and operators that are looked at for one call.
const MOST_PLACES: usize = 32;
const MOST_OPERATORS: usize = 20_000;

type Writes = FxHashMap<Place, Sources>;

#[derive(Default)]
pub(super) struct Targets {
    precision: Precision,
    /// For each type, the slots of table 0 that code which runs, or data, seems to name.
    named_slots: FxHashMap<u32, Vec<u64>>,
    /// The functions that a reference made in this module can lead to, by [`shape`].
    references: FxHashMap<Vec<Option<Type>>, Vec<u32>>,
    /// Whether no reference comes from outside, and no object gets out to be changed.
    is_sealed: bool,
    /// The places that the host can write, or that an indirect call can. Of a function's
    /// parameters the first stands for all, here and in `writers`.
    open: FxHashSet<Place>,
    initial: FxHashMap<Place, Vec<Source>>,
    writers: FxHashMap<Place, SmallVec<u32, 4>>,
    /// For each defined function. It has `None` if it is declined.
    writes: Vec<OnceLock<Option<Box<Writes>>>>,
    methods: Methods,
    /// For an offset and a type, the slots that code stores there as literals.
    stored: Methods,
}

/// What a function type has in common with its subtypes.
fn shape(module: &ModuleInfo, ty: u32) -> Vec<Option<Type>> {
    let ty = module.func_type(ty);
    let [params, results] =
        [ty.params(), ty.results()].map(|types| types.iter().map(|&ty| module.top(ty)));
    params.chain([None]).chain(results).collect()
}

/// Who else has a hand in the module.
pub(super) struct World {
    pub entries: Vec<u32>,
    pub open: FxHashSet<Place>,
    pub is_sealed: bool,
    /// Whether it replaces some functions in tables that are not open.
    pub has_dynamic_slots: bool,
}

impl Targets {
    pub fn new(
        precision: Precision,
        (module, sections, summaries): (&ModuleInfo, &mut Sections, &[Summary]),
        World { entries, mut open, is_sealed, has_dynamic_slots }: World,
        table: Option<&ConstantTable>,
    ) -> Targets {
        let mut targets = Targets { precision, is_sealed, ..Default::default() };
        open.extend(
            (0..module.tables.len() as u32).filter(|_| has_dynamic_slots).map(Place::Table),
        );
        let (functions, entries) = ((module.functions.len(), summaries), entries.iter().copied());
        let everything = (0..functions.0 as u32).filter(|_| precision == Precision::Signature);
        let in_sections = sections.referenced.iter().copied();
        let proved = explore(functions, entries.clone().chain(everything), in_sections, |_| None);
        for function in (0..functions.0 as u32).filter(|&n| proved.is_named[n as usize]) {
            let shape = shape(module, module.functions[function as usize]);
            targets.references.entry(shape).or_default().push(function);
            open.insert(Place::Param(function, 0));
        }
        if precision == Precision::Signature {
            return targets;
        }

        let numbered = || (module.imported_functions..).zip(summaries);
        if let Some(table) = table {
            let (image, mut addresses) = (&sections.image, BTreeSet::new());
            let extent = image.extent();
            let is_address = |word: &u64| word.is_multiple_of(4) && extent.contains(word);
            let in_data = image.words().filter_map(|word| table.function_at(word));
            let likely = explore(functions, entries, in_data, |n| table.function_at(n.into()));
            for (slot, function) in table.functions().filter(|&(_, f)| likely.is_named[f as usize])
            {
                let ty = module.functions[function as usize];
                targets.named_slots.entry(ty).or_default().push(slot);
            }
            if precision == Precision::Flow {
                for (_, summary) in numbered().filter(|&(index, _)| likely.runs[index as usize]) {
                    addresses.extend(summary.literals.iter().filter(|&&n| is_address(&n.into())));
                    for (offset, slot) in summary.stored.iter().map(|&(at, n)| (at, u64::from(n))) {
                        if let Some(ty) = table.type_at(slot) {
                            targets.stored.entry((offset, ty)).or_default().insert(slot);
                        }
                    }
                }
                addresses.extend(image.words().filter(is_address).map(|word| word as u32));
                targets.methods = methods::find(image, table, &addresses);
            }
        }
        if precision == Precision::Flow {
            for (index, summary) in numbered().filter(|&(index, _)| proved.runs[index as usize]) {
                let params = summary.calls.iter().map(|&callee| Place::Param(callee, 0));
                for place in params.chain(summary.written.iter().copied()) {
                    let writers = targets.writers.entry(place).or_default();
                    writers.extend((writers.len() <= MOST_WRITERS).then_some(index));
                }
            }
            targets.writes.resize_with(summaries.len(), OnceLock::new);
            (targets.open, targets.initial) = (open, std::mem::take(&mut sections.initial));
        }
        targets
    }
}

impl Program<'_> {
    /// The slots of the constant table `number` that a call of type `ty` is likely to go through,
    /// in order. The error says how many there are at least, if that is too many.
    pub fn predict(
        &self,
        (number, ty): (u32, u32),
        (tracer, index): (Tracer, Value),
    ) -> Result<Vec<u64>, usize> {
        let (targets, table) = (&self.targets, &self.constant_tables[&number]);
        // Memory says nothing of which table an index is for, and compilers use the first.
        let all = match targets.precision != Precision::Signature && number == 0 {
            true => targets.named_slots.get(&ty).map_or(&[][..], Vec::as_slice),
            false => table.slots_of(ty),
        };
        let mut slots = BTreeSet::new();
        if targets.precision == Precision::Flow && table.slots_of(ty).len() > 1 {
            for source in self.origins(tracer.module, tracer.sources(index)) {
                match source {
                    Source::Int(slot) if table.type_at(slot) == Some(ty) => _ = slots.insert(slot),
                    Source::Array { start, stride } => {
                        slots.extend(methods::in_array(&self.image, table, ty, start, stride));
                        let stored = targets.stored.get(&(start, ty)).filter(|_| number == 0);
                        slots.extend(stored.into_iter().flatten().take(MOST_TARGETS + 1));
                    }
                    Source::Member(offset) if number == 0 => {
                        let key = (offset, ty);
                        let found = targets.methods.get(&key).or(targets.stored.get(&key));
                        slots.extend(found.into_iter().flatten().take(MOST_TARGETS + 1));
                    }
                    _ => {}
                }
            }
        }
        match slots.len() {
            0 if all.len() <= MOST_TARGETS => Ok(all.into()),
            0 => Err(all.len()),
            1..=MOST_TARGETS => Ok(slots.into_iter().collect()),
            count => Err(count),
        }
    }

    /// The one function that a `call_ref` of type `ty` can call, if its reference is not null.
    pub fn prove(
        &self,
        ty: u32,
        (tracer, reference): (Tracer, Value),
    ) -> Result<u32, &'static str> {
        let (targets, module) = (&self.targets, tracer.module);
        let wanted = shape(module, ty);
        let origins = match targets.precision {
            Precision::Flow => self.origins(module, tracer.sources(reference)),
            _ => tracer.sources(reference).into_vec(),
        };
        let mut functions = BTreeSet::new();
        for source in origins {
            match source {
                Source::Function(function) => {
                    if shape(module, module.functions[function as usize]) == wanted {
                        functions.insert(function);
                    }
                }
                // Fields of other types share a place with this one.
                Source::Null | Source::Int(_) | Source::Array { .. } | Source::Member(_) => {}
                _ if targets.is_sealed => {
                    functions.extend(targets.references.get(&wanted).into_iter().flatten().take(2));
                }
                _ => return Err("the reference may come from outside"),
            }
        }
        match Vec::from_iter(functions)[..] {
            [only] if module.function_type(only) == module.func_type(ty) => Ok(only),
            [] | [_] => Err("no function of this very type gets here"),
            _ => Err("several functions get here, and Wasm cannot compare references"),
        }
    }

    /// Replaces each place among `sources` by what gets into it.
    fn origins(&self, module: &ModuleInfo, sources: Sources) -> Vec<Source> {
        let (targets, mut work) = (&self.targets, sources.into_vec());
        let (mut origins, mut seen, mut budget) = (Vec::new(), Vec::new(), MOST_OPERATORS);
        while let Some(source) = work.pop() {
            let place = match source {
                Source::In(place) if seen.contains(&place) => continue,
                Source::In(place) if seen.len() < MOST_PLACES => place,
                Source::In(_) => {
                    origins.push(Source::Unknown);
                    continue;
                }
                _ => {
                    origins.push(source);
                    continue;
                }
            };
            seen.push(place);
            let (key, own) = match place {
                Place::Param(function, _) => (Place::Param(function, 0), None),
                Place::Result(function, _) => (place, Some(function)),
                Place::Number(position) => (Place::Field(position), None),
                _ => (place, None),
            };
            let writers = targets.writers.get(&key).map_or(&[][..], |writers| writers);
            let initial = targets.initial.get(&key).map_or(&[][..], |initial| initial);
            let is_crowded = writers.len() > MOST_WRITERS || initial.len() > MOST_INITIAL;
            let is_shared = matches!(place, Place::Field(_)) && !targets.is_sealed;
            if is_crowded || is_shared || targets.open.contains(&key) {
                origins.push(Source::Unknown);
            }
            if is_crowded {
                continue;
            }
            work.extend(initial);
            for &writer in writers.iter().chain(&own) {
                match self.writes(module, writer, &mut budget) {
                    Some(writes) => work.extend(writes.get(&place).into_iter().flatten()),
                    None => origins.push(Source::Unknown),
                }
            }
        }
        origins
    }

    /// The budget is spent whether or not another thread has done the work already.
    fn writes(&self, module: &ModuleInfo, index: u32, budget: &mut usize) -> Option<&Writes> {
        let defined = self.function(index)?;
        *budget = budget.checked_sub(defined.outline.operators)?;
        let trace = || {
            let func = parse_function(module, &Target::default(), index, &defined.body).ok()?;
            Some(Box::new(Tracer { module, func: &func, cfg: &Cfg::new(&func), index }.writes()))
        };
        self.targets.writes[(index - self.first_defined) as usize].get_or_init(trace).as_deref()
    }
}
