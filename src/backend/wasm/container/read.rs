//! Validates the input, and notes where the parts that may change are.

use super::renumber::{self, Mention};
use anyhow::{Context, Result, bail};
use rayon::prelude::*;
use std::ops::Range;
use wasmparser::{
    BinaryReader, CustomSectionReader, Encoding, FuncToValidate, FuncValidatorAllocations,
    FunctionBody, Parser, Payload, ValidPayload, Validator, ValidatorResources, WasmFeatures,
};

/// The magic number and the version.
const PREAMBLE_BYTES: usize = 8;

/// All ranges and offsets count from the start of the whole input.
pub struct Container<'a> {
    pub wasm: &'a [u8],
    /// In input order.
    pub modules: Vec<CoreModule<'a>>,
    /// The sections that hold a module or a component, each after those in it.
    pub(super) nested: Vec<Section>,
}

#[derive(Clone)]
pub(super) struct Section {
    /// Where its identifier is. Its size follows, and then its contents.
    pub start: usize,
    pub contents: Range<usize>,
}

pub struct CoreModule<'a> {
    wasm: &'a [u8],
    range: Range<usize>,
    pub(super) code: Option<Section>,
    /// The function section, which gives each body its type.
    pub(super) signatures: Option<Section>,
    /// The functions that sections other than the code name.
    pub(super) roots: Vec<Mention>,
    pub(super) custom: Vec<(Section, CustomSectionReader<'a>)>,
    /// The index of the type of each function with a body, and where that is.
    bodies: Vec<(u32, Range<usize>)>,
    /// The index of the first function with a body, and what validating any body needs.
    context: Option<(u32, ValidatorResources)>,
}

impl<'a> Container<'a> {
    /// Accepts every feature that the validator knows, and reports the first error in the input.
    pub fn read(wasm: &'a [u8]) -> Result<Self> {
        let mut container = Container { wasm, modules: Vec::new(), nested: Vec::new() };
        let outcome = container.read_sections();
        // The bodies found so far come before any section that is at fault.
        let bodies = container.modules.iter().try_for_each(CoreModule::validate_bodies);
        bodies.and(outcome).context("the input is not valid Wasm")?;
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

    fn read_sections(&mut self) -> wasmparser::Result<()> {
        let wasm = self.wasm;
        let mut validator = Validator::new_with_features(WasmFeatures::all());
        let mut parser = Parser::new(0);
        parser.set_features(WasmFeatures::all());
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
        CoreModule { wasm, range, code, signatures, roots, custom, bodies, context }
    }

    pub fn bytes(&self) -> &'a [u8] {
        &self.wasm[self.range.clone()]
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

    /// Checks that `body` would be valid as the body of `function`. Custom descriptors are left out,
    /// since they change the rules for operators that hoist writes.
    pub fn validate(&self, function: u32, body: &FunctionBody) -> wasmparser::Result<()> {
        let features = !WasmFeatures::CUSTOM_DESCRIPTORS;
        self.validate_with(features, function, body, &mut Default::default())
    }

    fn validate_with(
        &self,
        features: WasmFeatures,
        function: u32,
        body: &FunctionBody,
        allocations: &mut FuncValidatorAllocations,
    ) -> wasmparser::Result<()> {
        let (_, resources) = self.context.as_ref().expect("a module with bodies");
        let ty = self.type_index(function);
        let function = FuncToValidate { resources, index: function, ty, features };
        let mut validator = function.into_validator(std::mem::take(allocations));
        let outcome = validator.validate(body);
        *allocations = validator.into_allocations();
        outcome
    }

    fn entry(&self, function: u32) -> &(u32, Range<usize>) {
        &self.bodies[(function - self.functions().start) as usize]
    }

    fn validate_bodies(&self) -> wasmparser::Result<()> {
        let outcomes =
            self.functions().into_par_iter().map_init(Default::default, |spare, index| {
                self.validate_with(WasmFeatures::all(), index, &self.body(index), spare)
            });
        outcomes.find_first(Result::is_err).unwrap_or(Ok(()))
    }
}
