//! Splices new code into the input.

use super::custom::{Changes, Update};
use super::read::{Container, CoreModule, Section};
use super::renumber::{Renumbering, mentions_in_body};
use anyhow::{Context, Result};
use rayon::prelude::*;
use std::collections::BTreeMap;
use std::ops::Range;
use wasm_encoder::{BranchHint, BranchHints, Encode, Section as _};

const BRANCH_HINTS: &str = "metadata.code.branch_hint";

/// One module's new code.
#[derive(Default)]
pub struct NewCode {
    /// The bodies that differ from the input's, by the input's indices.
    changed: BTreeMap<u32, Vec<u8>>,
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
            let mentions = |function| mentions_in_body(self.body(module, function));
            let mentions = module.functions().into_par_iter().map(mentions);
            let mentions: Vec<_> = mentions.collect::<wasmparser::Result<_>>()?;
            self.renumbering = Renumbering::new(module.functions(), &module.roots, mentions);
        }
        Ok(&self.renumbering.removed)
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
}

/// `code` has an entry for each module of `container`. Says in `notices` what it drops.
pub fn rebuild(
    container: &Container,
    code: Vec<NewCode>,
    notices: &mut Vec<String>,
) -> Result<Vec<u8>> {
    let mut edits = Edits::default();
    for (number, (module, code)) in container.modules.iter().zip(code).enumerate() {
        let Some(section) = &module.code else { continue };
        let is_hints = |reader: &wasmparser::CustomSectionReader| reader.name() == BRANCH_HINTS;
        // Hints move the code, which alone is no reason to lose a map of its offsets.
        let is_mapped = module.custom.iter().any(|it| it.1.name() == "sourceMappingURL");
        if (code.has_new_hints && !is_mapped) || !code.changed.is_empty() {
            module.custom.iter().filter(|it| is_hints(&it.1)).for_each(|it| edits.remove(&it.0));
            edits.put_before(container.wasm, section, code.hint_section());
        }
        if code.changed.is_empty() {
            continue;
        }
        let bodies = code.section(module, |index, bytes| code.encode_body(module, index, bytes));
        edits.replace(section, bodies)?;
        let NewCode { changed, renumbering, .. } = &code;
        if let Some(section) =
            module.signatures.as_ref().filter(|_| !renumbering.removed.is_empty())
        {
            let types = code.section(module, |index, bytes| module.type_index(index).encode(bytes));
            edits.replace(section, types)?;
            for &mention in &module.roots {
                let bytes = renumbering.rewrite(container.wasm, mention);
                edits.splice(mention.offset..mention.offset + bytes.len(), bytes.to_vec());
            }
        }
        let (mut dropped, mut trimmed) = (Vec::new(), Vec::new());
        for (section, reader) in module.custom.iter().filter(|it| !is_hints(&it.1)) {
            let name = format!("`{}`", reader.name().escape_debug());
            let mut changes = Changes { changed, renumbering, has_trimmed: false };
            match changes.update(reader) {
                Update::Keep => {}
                Update::Drop => {
                    edits.remove(section);
                    dropped.push(name);
                }
                Update::Replace(contents) => {
                    edits.replace(section, contents)?;
                    trimmed.extend(changes.has_trimmed.then_some(name));
                }
            }
        }
        let place = match container.nested[..] {
            [] => String::new(),
            _ => format!("core module {number}: "),
        };
        let mut notice = |names: Vec<String>, what: &str| {
            if !names.is_empty() {
                notices.push(format!("{place}dropped {what} {}", names.join(", ")));
            }
        };
        notice(dropped, "sections that describe the old code:");
        notice(trimmed, "the rewritten functions' local names, label names or code metadata from");
    }
    container.nested.iter().try_for_each(|section| edits.follow_contents(section))?;
    Ok(edits.apply(container.wasm))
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
