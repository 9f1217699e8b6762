//! Gives a module its fuel counter: a global, its export, and perhaps an import with its type.
//!
//! All go at the ends of their index spaces, where no operator of a valid input can name them. An
//! import has to come before the defined functions, so in new bodies it has the index after the last
//! of them, until [`Renumbering`] moves it.

use super::read::{Container, CoreModule};
use super::renumber::{Renumbering, mentions_in_body};
use crate::backend::wasm::code::{Body, MAX_BODY_BYTES};
use crate::ir::ModuleInfo;
use crate::{Feature, Meter};
use anyhow::{Context, Result, bail, ensure};
use std::collections::BTreeMap;
use std::ops::Range;
use wasm_encoder::{ConstExpr, Encode, EntityType, ExportKind, GlobalType, SectionId, ValType};
use wasmparser::{
    BinaryReader, Parser, Payload, ValidPayload, Validator, ValidatorResources, WasmFeatures,
};

/// The sections before the code, in their order.
const HEADER: [SectionId; 11] = {
    use SectionId::*;
    [Type, Import, Function, Table, Memory, Tag, Global, Export, Start, Element, DataCount]
};
/// Wasmtime bills this for a function of its own and its call of the start function.
const START_COST: i64 = 2;

/// The indices that new bodies use, and what the module gains.
pub struct Counter {
    pub global: u32,
    pub import: Option<u32>,
    /// By their places in [`HEADER`], as are the entries: each section, and its contents.
    sections: BTreeMap<usize, (Range<usize>, Range<usize>)>,
    entries: BTreeMap<usize, Vec<u8>>,
    /// Where the sections go if the module has none of these.
    first_place: usize,
}

fn place(id: SectionId) -> usize {
    HEADER.iter().position(|&other| other == id).expect("a section before the code")
}

impl Container<'_> {
    /// From now on bodies may name the counter, and the output has it.
    pub fn add_counter(&mut self, meter: &Meter) -> Result<()> {
        ensure!(
            !Parser::is_component(self.wasm),
            "a component cannot be metered, because it has no way to export a global; \
             meter it in the engine, or meter a core module"
        );
        let module = &mut self.modules[0];
        let info = ModuleInfo::read(self.wasm)?;
        let counter = Counter::new(module, &info, meter)?;
        let resources = counter.resources(module, &info).context("no room for the counter")?;
        module.context = module.context.take().map(|(first, _)| first).zip(resources);
        module.allowance.add(Feature::MutableGlobal);
        module.counter = Some(counter);
        Ok(())
    }
}

impl Counter {
    fn new(module: &CoreModule, info: &ModuleInfo, meter: &Meter) -> Result<Counter> {
        let (wasm, mut sections) = (module.bytes(), BTreeMap::new());
        let (mut next_section, mut first_place) = (super::read::PREAMBLE_BYTES, wasm.len());
        for payload in Parser::new(0).parse_all(wasm) {
            let payload = payload?;
            admit(&payload, meter)?;
            let Some((id, contents)) = payload.as_section() else { continue };
            let whole = std::mem::replace(&mut next_section, contents.end)..contents.end;
            if id != SectionId::Custom as u8 {
                first_place = first_place.min(whole.start);
            }
            let place = HEADER.iter().position(|&known| known as u8 == id);
            sections.extend(place.map(|place| (place, (whole, contents))));
        }

        let initial = i64::try_from(meter.initial.unwrap_or(0)).ok();
        let mut initial = initial.context("the initial fuel is over 2^63 - 1")?;
        if sections.contains_key(&place(SectionId::Start)) {
            ensure!(
                meter.initial.is_some() || meter.import.is_some(),
                "the start function runs before the host can set the counter; \
                 give it fuel with `--meter-initial`, or name an import with `--meter-import`"
            );
            initial -= START_COST;
        }
        let (global, mut entries) = (info.globals.len() as u32, BTreeMap::new());
        let mut add = |id, parts: &[&dyn Encode]| {
            let entry = entries.entry(place(id)).or_default();
            parts.iter().for_each(|part| part.encode(entry));
        };
        let ty = GlobalType { val_type: ValType::I64, mutable: true, shared: false };
        add(SectionId::Global, &[&ty, &ConstExpr::i64_const(initial)]);
        add(SectionId::Export, &[&&*meter.export, &ExportKind::Global, &global]);
        if let Some((from, name)) = &meter.import {
            let ty = EntityType::Function(info.types.len() as u32);
            add(SectionId::Import, &[&&**from, &&**name, &ty]);
            const FUNC: u32 = 0x60;
            let one = &[ValType::I64][..];
            add(SectionId::Type, &[&FUNC, &one, &one]);
        }
        let import = meter.import.is_some().then_some(info.functions.len() as u32);
        Ok(Counter { global, import, sections, entries, first_place })
    }

    /// What validating a new body needs. `None` if the module has no bodies.
    fn resources(
        &self,
        module: &CoreModule,
        info: &ModuleInfo,
    ) -> Result<Option<ValidatorResources>> {
        if module.functions().is_empty() {
            return Ok(None);
        }
        let mut entries = self.entries.clone();
        let mut bodies = module.functions().len();
        if entries.remove(&place(SectionId::Import)).is_some() {
            info.types.len().encode(entries.entry(place(SectionId::Function)).or_default());
            bodies += 1;
        }
        let mut wasm = wasm_encoder::Module::HEADER.to_vec();
        for place in 0..HEADER.len() {
            let contents =
                self.sections.get(&place).map(|it| module.bytes()[it.1.clone()].to_vec());
            wasm.extend(section(place, contents, entries.get(&place))?);
        }
        let mut code = wasm_encoder::CodeSection::new();
        (0..bodies).for_each(|_| _ = code.raw(&[0]));
        wasm_encoder::Section::append_to(&code, &mut wasm);

        let mut validator = Validator::new_with_features(WasmFeatures::all());
        for payload in Parser::new(0).parse_all(&wasm) {
            if let ValidPayload::Func(function, _) = validator.payload(&payload?)? {
                return Ok(Some(function.resources));
            }
        }
        Ok(None)
    }

    /// Pads the index of each function that the import could move past its width, so that
    /// renumbering moves no operator.
    pub fn make_room(&self, mut body: Body) -> Result<Body> {
        let mentions =
            if self.import.is_some() { mentions_in_body(&body.bytes)? } else { Vec::new() };
        let is_full =
            |&at: &usize| body.bytes[at..].iter().find(|&&byte| byte != 0xff) == Some(&0x7f);
        let starts = mentions.iter().map(|mention| mention.offset).filter(is_full);
        let ends =
            starts.map(|at| at + body.bytes[at..].iter().take_while(|&&b| b == 0xff).count() + 1);
        let ends = Vec::from_iter(ends);
        if !ends.is_empty() {
            let (mut bytes, mut copied) = (Vec::new(), 0);
            for &end in &ends {
                bytes.extend(&body.bytes[copied..end - 1]);
                bytes.extend([0xff, 0]);
                copied = end;
            }
            bytes.extend(&body.bytes[copied..]);
            body.bytes = bytes;
            let origins = body.origins.iter_mut().map(|origin| &mut origin.0);
            for position in origins.chain(body.hints.iter_mut().map(|hint| &mut hint.0)) {
                *position += ends.partition_point(|&end| end <= *position as usize) as u32;
            }
        }
        ensure!(body.bytes.len() <= MAX_BODY_BYTES, "its body would be too large for any engine");
        Ok(body)
    }

    /// Replacements for the sections before the code. `functions` is the new function section.
    pub(super) fn header(
        &self,
        module: &CoreModule,
        renumbering: &Renumbering,
        functions: Vec<u8>,
    ) -> Result<Vec<(Range<usize>, Vec<u8>)>> {
        let (wasm, mut splices, mut bytes) = (module.bytes(), Vec::new(), Vec::new());
        for (at, id) in HEADER.into_iter().enumerate() {
            let old = self.sections.get(&at);
            let contents = old.map(|(_, contents)| match id {
                SectionId::Function => functions.clone(),
                _ => renumbering.rewrite_section(wasm, contents.clone(), &module.roots),
            });
            bytes.extend(section(at, contents, self.entries.get(&at))?);
            splices.extend(old.map(|(whole, _)| (whole.clone(), std::mem::take(&mut bytes))));
        }
        match splices.last_mut() {
            Some((_, last)) => last.extend(bytes),
            None => splices.push((self.first_place..self.first_place, bytes)),
        }
        Ok(splices)
    }
}

/// A whole section: the list in `contents`, and `entry` after it. Nothing if there is neither.
fn section(place: usize, contents: Option<Vec<u8>>, entry: Option<&Vec<u8>>) -> Result<Vec<u8>> {
    let contents = match (contents, entry) {
        (None, None) => return Ok(Vec::new()),
        (Some(contents), None) => contents,
        (list, Some(entry)) => {
            let (list, mut contents) = (list.unwrap_or(vec![0]), Vec::new());
            let mut reader = BinaryReader::new(&list, 0);
            (reader.read_var_u32()? + 1).encode(&mut contents);
            [&contents, &list[reader.current_position()..], entry].concat()
        }
    };
    let mut bytes = vec![HEADER[place] as u8];
    contents.encode(&mut bytes);
    Ok(bytes)
}

/// Refuses what would let the guest at the counter, or keep a function from it.
fn admit(payload: &Payload, meter: &Meter) -> Result<()> {
    match payload {
        Payload::ExportSection(exports) => {
            for export in exports.clone() {
                ensure!(
                    export?.name != meter.export,
                    "the module already exports `{}`, so it may be metered already; \
                     `--meter-export` gives the counter another name",
                    meter.export.escape_debug()
                );
            }
        }
        Payload::ImportSection(imports) if let Some((from, name)) = &meter.import => {
            for import in imports.clone().into_imports() {
                let import = import?;
                if (import.module, import.name) == (from, name) {
                    bail!(
                        "the module already imports `{}.{}`, and could call it to get fuel",
                        from.escape_debug(),
                        name.escape_debug()
                    );
                }
            }
        }
        Payload::TypeSection(groups) => {
            for group in groups.clone() {
                ensure!(
                    group?.types().all(|ty| !ty.composite_type.shared),
                    "a module with shared types cannot be metered, because a shared function \
                     cannot reach the counter"
                );
            }
        }
        _ => {}
    }
    Ok(())
}
