//! Splices new code into the input.

use super::custom::{Changes, Update};
use super::read::{Container, CoreModule, Section};
use super::renumber::{Renumbering, mentions_in_body};
use anyhow::{Context, Result};
use rayon::prelude::*;
use std::collections::BTreeMap;
use std::ops::Range;
use wasm_encoder::Encode;

/// One module's new code.
#[derive(Default)]
pub struct NewCode {
    /// The bodies that differ from the input's, by the input's indices.
    changed: BTreeMap<u32, Vec<u8>>,
    renumbering: Renumbering,
}

impl NewCode {
    pub fn replace(&mut self, module: &CoreModule, function: u32, body: Vec<u8>) {
        if body != module.body(function).as_bytes() {
            self.changed.insert(function, body);
        }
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
        let Some(section) = module.code.as_ref().filter(|_| !code.changed.is_empty()) else {
            continue;
        };
        let bodies = code.section(module, |index, bytes| code.encode_body(module, index, bytes));
        edits.replace(section, bodies)?;
        let NewCode { changed, renumbering } = &code;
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
        for (section, reader) in &module.custom {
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
