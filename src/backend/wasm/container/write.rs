//! Splices new code into the input.

use super::custom::{Changes, Losses, Update, is_signature, url_section};
use super::features::refuse_disabled;
use super::read::{Container, CoreModule, Section};
use super::renumber::{Mention, Renumbering, mentions_in_body};
use crate::backend::wasm::debug::{Move, Moves, Origins, SourceMap};
use crate::{Output, Report};
use anyhow::{Context, Result, ensure};
use rayon::prelude::*;
use std::collections::BTreeMap;
use std::ops::Range;
use wasm_encoder::{BranchHint, BranchHints, Encode, Section as _};
use wasmparser::{BinaryReader, Parser, Payload};

pub(super) const BRANCH_HINTS: &str = "metadata.code.branch_hint";

/// The largest module that V8 accepts, and Wasmtime within a component.
const MAX_MODULE_BYTES: usize = 1 << 30;

/// One module's new code.
#[derive(Default)]
pub struct NewCode {
    /// The bodies that differ from the input's, by the input's indices.
    changed: BTreeMap<u32, Vec<u8>>,
    /// For those of them whose debug information follows the code.
    origins: BTreeMap<u32, Origins>,
    renumbering: Renumbering,
    /// All the branch hints of the output, by the input's indices.
    hints: BTreeMap<u32, Vec<(u32, bool)>>,
    /// Whether those have to be written even if no body changes.
    pub has_new_hints: bool,
}

impl NewCode {
    pub fn replace(&mut self, module: &CoreModule, function: u32, body: Vec<u8>) {
        if body != module.body(function).as_bytes() {
            self.changed.insert(function, body);
        }
    }

    /// Says where the new body of `function` came from. Without this, it has no source lines.
    pub fn trace(&mut self, function: u32, origins: Option<Origins>) {
        self.origins.extend(origins.map(|origins| (function, origins)));
    }

    /// Each hint has an offset in the function's body in the output. They rise.
    pub fn hint(&mut self, function: u32, hints: Vec<(u32, bool)>) {
        if !hints.is_empty() {
            self.hints.insert(function, hints);
        }
    }

    /// The whole section, or nothing if there are no hints.
    fn hint_section(&self) -> Vec<u8> {
        let (mut section, mut bytes) = (BranchHints::new(), Vec::new());
        for (&function, hints) in &self.hints {
            let Some(index) = self.renumbering.index(function) else { continue };
            let hints = hints.iter().map(|&(branch_func_offset, taken)| BranchHint {
                branch_func_offset,
                branch_hint_value: taken.into(),
            });
            section.function_hints(index, hints);
        }
        if !section.is_empty() {
            section.append_to(&mut bytes);
        }
        bytes
    }

    /// Leaves out the functions that nothing reaches once all bodies are replaced, and lists them.
    /// A module with no new code keeps them, and so its debug information.
    pub fn prune(&mut self, module: &CoreModule) -> Result<&[u32]> {
        if !self.changed.is_empty() {
            let mentions = self.mentions(module)?;
            self.renumbering = Renumbering::new(module.functions(), &module.roots, mentions);
        }
        Ok(&self.renumbering.removed)
    }

    fn mentions(&self, module: &CoreModule) -> wasmparser::Result<Vec<Vec<Mention>>> {
        let mentions = |function| mentions_in_body(self.body(module, function));
        module.functions().into_par_iter().map(mentions).collect()
    }

    /// Renumbers for the import of a metered module. It comes after all other changes.
    pub fn make_room_for_import(&mut self, module: &CoreModule) -> Result<()> {
        if let Some(import) = module.counter.as_ref().and_then(|counter| counter.import) {
            let defined = import - module.functions().len() as u32..import;
            let mentions = self.mentions(module)?;
            self.renumbering.add_import(defined, mentions);
        }
        Ok(())
    }

    fn body<'a>(&'a self, module: &CoreModule<'a>, function: u32) -> &'a [u8] {
        self.changed.get(&function).map_or(module.body(function).as_bytes(), Vec::as_slice)
    }

    /// The contents of a section with an entry for each function that stays.
    fn section(&self, module: &CoreModule, entry: impl Fn(u32, &mut Vec<u8>)) -> Vec<u8> {
        let mut contents = Vec::new();
        (module.functions().len() - self.renumbering.removed.len()).encode(&mut contents);
        let kept = module.functions().filter(|&index| self.renumbering.index(index).is_some());
        kept.for_each(|function| entry(function, &mut contents));
        contents
    }

    fn encode_body(&self, module: &CoreModule, function: u32, contents: &mut Vec<u8>) {
        let body = self.body(module, function);
        body.encode(contents);
        let start = contents.len() - body.len();
        self.renumbering.rewrite_body(function, &mut contents[start..]);
    }

    /// `contents` are those of the code section in the output.
    fn moves(&self, module: &CoreModule, contents: &[u8]) -> Result<Moves<'_>> {
        let Some(section) = &module.code else { return Ok(Moves::default()) };
        let (base, mut reader) = (section.contents.start as u32, BinaryReader::new(contents, 0));
        reader.read_var_u32()?;
        let functions = module.functions().map(|index| {
            let (old, mut new) = (module.body(index).range(), 0..0);
            if self.renumbering.index(index).is_some() {
                new = reader.read_reader()?.range();
            }
            let is_rewritten = !new.is_empty() && self.changed.contains_key(&index);
            Ok(Move {
                index,
                old: old.start as u32 - base..old.end as u32 - base,
                new: new.start as u32..new.end as u32,
                is_rewritten,
                origins: self.origins.get(&index).filter(|_| is_rewritten),
            })
        });
        Ok(Moves {
            base,
            module_start: module.offset() as u32,
            functions: functions.collect::<Result<_>>()?,
        })
    }
}

/// `code` has an entry for each module of `container`. Adds notices of what it drops to `report`.
pub fn rebuild(container: &Container, code: &[NewCode], mut report: Report) -> Result<Output> {
    let mut edits = Edits::default();
    for (number, (module, code)) in container.modules.iter().zip(code).enumerate() {
        let place = match container.nested[..] {
            [] => String::new(),
            _ => format!("core module {number}: "),
        };
        let losses = edit_module(container, module, code, &mut edits)?;
        report.notices.extend(losses.into_notices().map(|notice| format!("{place}{notice}")));
    }
    container.nested.iter().try_for_each(|section| edits.follow_contents(section))?;
    let bytes = edits.apply(container.wasm);
    let fits = bytes.len() <= MAX_MODULE_BYTES.max(container.wasm.len());
    ensure!(fits, "the output would be over the limit of 1 GiB that engines set");
    refuse_disabled(&bytes, container.options.map_or(&[], |it| &it.disable), "the output")?;

    let source_map = container.source_map().map(|map| {
        let contents = Parser::new(0).parse_all(&bytes).find_map(|payload| match payload {
            Ok(Payload::CodeSectionStart { range, .. }) => Some(range),
            _ => None,
        });
        let contents = contents.unwrap_or_default();
        let moves = code[0].moves(&container.modules[0], &bytes[contents.clone()])?;
        anyhow::Ok(map.rewrite(&moves, contents.start as u32))
    });
    Ok(Output { source_map: source_map.transpose()?, bytes, report })
}

impl Container<'_> {
    fn source_map(&self) -> Option<&SourceMap> {
        self.options?.source_map.as_deref()
    }
}

fn edit_module(
    container: &Container,
    module: &CoreModule,
    code: &NewCode,
    edits: &mut Edits,
) -> Result<Losses> {
    let (NewCode { changed, renumbering, .. }, map) = (code, container.source_map());
    let edits_before = edits.splices.len();
    let named = |name| module.custom.iter().filter(move |it| it.1.name() == name).map(|it| &it.0);
    let names_a_map = named(SourceMap::SECTION).next().is_some();
    // Hints move the code, which alone is no reason to lose a map of its offsets.
    let writes_hints = code.has_new_hints && (map.is_some() || !names_a_map);
    if let Some(section) = module.code.as_ref().filter(|_| writes_hints || !changed.is_empty()) {
        named(BRANCH_HINTS).for_each(|old| edits.remove(old));
        edits.put_before(container.wasm, section, code.hint_section());
    }

    let bodies = (!changed.is_empty())
        .then(|| code.section(module, |index, bytes| code.encode_body(module, index, bytes)));
    let moves = bodies.as_ref().map(|contents| code.moves(module, contents)).transpose()?;
    let mut changes = Changes {
        module,
        changed,
        renumbering,
        code: bodies.as_deref().zip(moves.as_ref()),
        map,
        strips_dwarf: container.options.is_some_and(|options| options.strip_dwarf),
        losses: Losses::default(),
    };
    for ((section, _), update) in module.custom.iter().zip(changes.updates()) {
        if let Update::Replace(bytes) = update {
            edits.splice(section.start..section.contents.end, bytes);
        }
    }
    let mut losses = changes.losses;
    if let Some(url) = map.and_then(|map| map.url.as_ref()).filter(|_| !names_a_map) {
        edits.splice(container.wasm.len()..container.wasm.len(), url_section(url));
    }

    if let Some((section, bodies)) = module.code.as_ref().zip(bodies) {
        edits.replace(section, bodies)?;
    }
    let types = || code.section(module, |index, bytes| module.type_index(index).encode(bytes));
    if let Some(counter) = &module.counter {
        ensure!(changed.len() == module.functions().len(), "internal error: unmetered code");
        let header = counter.header(module, renumbering, types())?;
        header.into_iter().for_each(|(range, bytes)| edits.splice(range, bytes));
    } else if let Some(section) =
        module.signatures.as_ref().filter(|_| renumbering.changes_indices())
    {
        edits.replace(section, types())?;
        for &mention in &module.roots {
            let bytes = renumbering.rewrite(container.wasm, mention);
            edits.splice(mention.offset..mention.offset + bytes.len(), bytes.to_vec());
        }
    }
    if edits.splices.len() > edits_before {
        for (section, reader) in module.custom.iter().filter(|it| is_signature(it.1.name())) {
            losses.drop(reader.name());
            edits.remove(section);
        }
    }
    Ok(losses)
}

#[derive(Default)]
struct Edits {
    /// Disjoint ranges of the input, by their starts: each one's end, and the bytes to put there.
    splices: BTreeMap<usize, (usize, Vec<u8>)>,
    /// The bytes gained at each place. A nested section sums up those in it as one entry, so that
    /// deep nesting does not take quadratic time.
    growth: BTreeMap<usize, isize>,
}

impl Edits {
    fn splice(&mut self, range: Range<usize>, bytes: Vec<u8>) {
        self.growth.insert(range.start, bytes.len().cast_signed() - range.len().cast_signed());
        self.splices.insert(range.start, (range.end, bytes));
    }

    /// The section's identifier is replaced by itself, so that the place is not that of another edit.
    fn put_before(&mut self, wasm: &[u8], section: &Section, mut bytes: Vec<u8>) {
        bytes.push(wasm[section.start]);
        self.splice(section.start..section.start + 1, bytes);
    }

    fn remove(&mut self, section: &Section) {
        self.splice(section.start..section.contents.end, Vec::new());
    }

    fn replace(&mut self, section: &Section, contents: Vec<u8>) -> Result<()> {
        self.resize(section, contents.len())?;
        self.splice(section.contents.clone(), contents);
        Ok(())
    }

    /// Corrects the size of a section that has edits in it.
    fn follow_contents(&mut self, section: &Section) -> Result<()> {
        let inside = self.growth.extract_if(section.contents.clone(), |_, _| true);
        let growth: isize = inside.map(|(_, growth)| growth).sum();
        if growth == 0 {
            return Ok(());
        }
        self.growth.insert(section.contents.start, growth);
        self.resize(section, section.contents.len().strict_add_signed(growth))
    }

    fn resize(&mut self, section: &Section, size: usize) -> Result<()> {
        let mut bytes = Vec::new();
        u32::try_from(size).context("a section of the output is over 4 GiB")?.encode(&mut bytes);
        self.splice(section.start + 1..section.contents.start, bytes);
        Ok(())
    }

    fn apply(self, wasm: &[u8]) -> Vec<u8> {
        let (mut output, mut copied) = (Vec::with_capacity(wasm.len()), 0);
        for (start, (end, bytes)) in self.splices {
            output.extend_from_slice(&wasm[copied..start]);
            output.extend_from_slice(&bytes);
            copied = end;
        }
        output.extend_from_slice(&wasm[copied..]);
        output
    }
}
