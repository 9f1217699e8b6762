//! Validates the input, and notes where the parts that may change are.

use super::Counter;
use super::custom::DWARF;
use super::features::{Allowance, BASE, Choice, fewest, refuse_disabled};
use super::renumber::{self, Mention};
use crate::ir::Inlined;
use crate::{Feature, Options};
use anyhow::{Context, Result, bail, ensure};
use rayon::prelude::*;
use std::ops::Range;
use wasmparser::{
    BinaryReader, CustomSectionReader, Encoding, FuncToValidate, FuncValidator,
    FuncValidatorAllocations, FunctionBody, Parser, Payload, ValidPayload, Validator,
    ValidatorResources, WasmFeatures, WasmModuleResources,
};

/// The magic number and the version.
pub(super) const PREAMBLE_BYTES: usize = 8;

/// All ranges and offsets count from the start of the whole input.
pub struct Container<'a> {
    pub wasm: &'a [u8],
    /// In input order.
    pub modules: Vec<CoreModule<'a>>,
    /// The sections that hold a module or a component, each after those in it.
    pub(super) nested: Vec<Section>,
    /// Of these it heeds only what they say about features and debug information.
    pub(super) options: Option<&'a Options>,
}

#[derive(Clone)]
pub(super) struct Section {
    /// Where its identifier is. Its size follows, and then its contents.
    pub start: usize,
    pub contents: Range<usize>,
}

pub struct CoreModule<'a> {
    wasm: &'a [u8],
    pub(super) range: Range<usize>,
    pub(super) code: Option<Section>,
    /// The function section, which gives each body its type.
    pub(super) signatures: Option<Section>,
    /// The functions that sections other than the code name.
    pub(super) roots: Vec<Mention>,
    pub(super) custom: Vec<(Section, CustomSectionReader<'a>)>,
    /// The index of the type of each function with a body, and where that is.
    bodies: Vec<(u32, Range<usize>)>,
    /// The index of the first function with a body, and what validating any body needs.
    pub(super) context: Option<(u32, ValidatorResources)>,
    pub(super) allowance: Allowance,
    /// Whether it has debug information that is to follow the code.
    pub keeps_lines: bool,
    /// Set if the output meters itself.
    pub counter: Option<Counter>,
}

impl<'a> Container<'a> {
    /// Accepts every feature that the validator knows, and reports the first error in the input.
    pub fn read(wasm: &'a [u8]) -> Result<Self> {
        let container = Container::validated(wasm, WasmFeatures::all());
        let container = container.context("the input is not valid Wasm")?;
        let mut custom = container.modules.iter().flat_map(|module| &module.custom);
        let relocates = |name: &str| name == "linking" || name.starts_with("reloc.");
        if let Some((_, section)) = custom.find(|(_, section)| relocates(section.name())) {
            bail!(
                "the input is a relocatable object file (it has a `{}` section); \
                 link it first, and without `--emit-relocs`",
                section.name().escape_debug()
            );
        }
        Ok(container)
    }

    /// Takes on what `options` say about features and debug information.
    pub fn heeding(mut self, options: &'a Options) -> Result<Self> {
        if let Some(feature) = options.enable.iter().find(|it| options.disable.contains(it)) {
            bail!("{feature} is both enabled and disabled");
        }
        refuse_disabled(self.wasm, &options.disable, "the input")?;
        let has_map = options.source_map.is_some();
        let is_core = Parser::is_core_wasm(self.wasm);
        ensure!(
            is_core || !has_map,
            "a source map is about a core module, and this is a component"
        );
        let [enabled, disabled] =
            [&options.enable, &options.disable].map(|it| Feature::flags_of(it));
        for module in &mut self.modules {
            let has_dwarf = module.custom.iter().any(|(_, it)| it.name().starts_with(DWARF));
            let wanted = has_map || (has_dwarf && !options.strip_dwarf);
            let fits = self.wasm.len() < Inlined::FIRST as usize;
            ensure!(fits || !wanted, "debug information is kept only for an input under 2 GiB");
            module.keeps_lines = wanted;
            module.allowance.choice = Some(Choice { enabled, disabled });
        }
        Ok(Container { options: Some(options), ..self })
    }

    pub(super) fn validated(wasm: &'a [u8], features: WasmFeatures) -> wasmparser::Result<Self> {
        let mut container =
            Container { wasm, modules: Vec::new(), nested: Vec::new(), options: None };
        let outcome = container.read_sections(features);
        // The bodies found so far come before any section that is at fault.
        container.modules.iter_mut().try_for_each(|module| module.validate_bodies(features))?;
        outcome.map(|()| container)
    }

    fn read_sections(&mut self, features: WasmFeatures) -> wasmparser::Result<()> {
        let wasm = self.wasm;
        let mut validator = Validator::new_with_features(features);
        let mut parser = Parser::new(0);
        parser.set_features(features);
        let mut enclosing: Vec<Section> = Vec::new();
        let (mut next_section, mut in_module) = (0, false);
        for payload in parser.parse_all(wasm) {
            let payload = payload?;
            let valid = validator.payload(&payload)?;
            let section = payload.as_section().map(|(_, contents)| Section {
                start: std::mem::replace(&mut next_section, contents.end),
                contents,
            });
            match (payload, self.modules.last_mut().filter(|_| in_module)) {
                (Payload::Version { encoding, range, .. }, _) => {
                    next_section = range.start + PREAMBLE_BYTES;
                    in_module = encoding == Encoding::Module;
                    self.modules.extend(in_module.then(|| CoreModule::new(wasm, range)));
                }
                (Payload::ModuleSection { .. } | Payload::ComponentSection { .. }, _) => {
                    enclosing.extend(section);
                }
                (Payload::End(end), module) => {
                    if let Some(module) = module {
                        module.range.end = end;
                    }
                    self.nested.extend(enclosing.pop());
                    (next_section, in_module) = (end, false);
                }
                (Payload::CodeSectionStart { .. }, Some(module)) => module.code = section,
                (Payload::FunctionSection(_), Some(module)) => module.signatures = section,
                (Payload::CustomSection(reader), Some(module)) => {
                    module.custom.extend(section.map(|section| (section, reader)));
                }
                (_, Some(module)) if let ValidPayload::Func(function, body) = valid => {
                    module.bodies.push((function.ty, body.range()));
                    module.context.get_or_insert((function.index, function.resources));
                }
                (other, Some(module)) => renumber::in_section(wasm, &other, &mut module.roots)?,
                _ => {}
            }
        }
        Ok(())
    }
}

impl<'a> CoreModule<'a> {
    fn new(wasm: &'a [u8], range: Range<usize>) -> Self {
        let (code, signatures, roots, custom, bodies, context) = Default::default();
        let (allowance, keeps_lines) = Default::default();
        CoreModule {
            wasm,
            range,
            code,
            signatures,
            roots,
            custom,
            bodies,
            context,
            allowance,
            keeps_lines,
            counter: None,
        }
    }

    pub fn bytes(&self) -> &'a [u8] {
        &self.wasm[self.range.clone()]
    }

    /// Where it starts in the input.
    pub fn offset(&self) -> usize {
        self.range.start
    }

    /// The indices of the functions that have bodies.
    pub fn functions(&self) -> Range<u32> {
        let first = self.context.as_ref().map_or(0, |&(first, _)| first);
        first..first + self.bodies.len() as u32
    }

    pub fn body(&self, function: u32) -> FunctionBody<'a> {
        let range = self.entry(function).1.clone();
        FunctionBody::new(BinaryReader::new(&self.wasm[range.clone()], range.start))
    }

    pub(super) fn type_index(&self, function: u32) -> u32 {
        self.entry(function).0
    }

    pub(super) fn parameter_count(&self, function: u32) -> usize {
        let (_, resources) = self.context.as_ref().expect("a module with bodies");
        let ty = resources.sub_type_at(self.type_index(function));
        ty.expect("a valid type").unwrap_func().params().len()
    }

    /// Checks that `body` would be valid as the body of `function`. Custom descriptors are left out,
    /// since they change the rules for operators that hoist writes.
    pub fn validate(&self, function: u32, body: &FunctionBody) -> wasmparser::Result<()> {
        let features = !WasmFeatures::CUSTOM_DESCRIPTORS;
        self.validate_with(features, function, body, &mut Default::default())
    }

    /// A validator for a body of `function`, with every feature.
    pub fn validator(&self, function: u32) -> FuncValidator<&ValidatorResources> {
        self.to_validate(WasmFeatures::all(), function).into_validator(Default::default())
    }

    fn to_validate(
        &self,
        features: WasmFeatures,
        index: u32,
    ) -> FuncToValidate<&ValidatorResources> {
        let (_, resources) = self.context.as_ref().expect("a module with bodies");
        FuncToValidate { resources, index, ty: self.type_index(index), features }
    }

    pub(super) fn validate_with(
        &self,
        features: WasmFeatures,
        function: u32,
        body: &FunctionBody,
        allocations: &mut FuncValidatorAllocations,
    ) -> wasmparser::Result<()> {
        let function = self.to_validate(features, function);
        let mut validator = function.into_validator(std::mem::take(allocations));
        let outcome = validator.validate(body);
        *allocations = validator.into_allocations();
        outcome
    }

    fn entry(&self, function: u32) -> &(u32, Range<usize>) {
        &self.bodies[(function - self.functions().start) as usize]
    }

    /// Also finds which of the `features` they use. It starts with none, and adds what each body
    /// needs that is not valid with those so far.
    fn validate_bodies(&mut self, features: WasmFeatures) -> wasmparser::Result<()> {
        let (mut used, mut rest) = (BASE, self.functions());
        let validate = |features, index, spare: &mut _| {
            self.validate_with(features, index, &self.body(index), spare)
        };
        loop {
            let fails =
                |spare: &mut _, index| validate(used, index, spare).is_err().then_some(index);
            let faults = rest.clone().into_par_iter().by_exponential_blocks();
            let Some(index) = faults.map_init(Default::default, fails).find_map_first(|it| it)
            else {
                self.allowance.in_bodies = used;
                return Ok(());
            };
            validate(features, index, &mut Default::default())?;
            let is_valid = |some| validate(some & features, index, &mut Default::default()).is_ok();
            (used, rest.start) = (fewest(used, is_valid) & features, index + 1);
        }
    }
}
