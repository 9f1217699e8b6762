//! Splices new code into the input.

use super::custom::{self, Update};
use super::read::{Container, CoreModule, Section};
use anyhow::{Context, Result};
use std::collections::BTreeMap;
use std::ops::Range;
use wasm_encoder::Encode;

/// The contents of one module's new code section.
pub struct NewCode {
    contents: Vec<u8>,
    /// The functions whose bodies differ from the input's, in rising order.
    changed: Vec<u32>,
}

impl NewCode {
    pub fn new(module: &CoreModule) -> NewCode {
        let mut contents = Vec::new();
        module.functions().len().encode(&mut contents);
        NewCode { contents, changed: Vec::new() }
    }

    /// Adds the module's next function, with a new body or its old one.
    pub fn push(&mut self, module: &CoreModule, function: u32, body: Option<&[u8]>) {
        let old = module.body(function).as_bytes();
        let body = body.unwrap_or(old);
        body.encode(&mut self.contents);
        if body != old {
            self.changed.push(function);
        }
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
        edits.replace(section, code.contents)?;
        let (mut dropped, mut trimmed) = (Vec::new(), Vec::new());
        for (section, reader) in &module.custom {
            let name = format!("`{}`", reader.name().escape_debug());
            match custom::update(reader, &code.changed) {
                Update::Keep => {}
                Update::Drop => {
                    edits.remove(section);
                    dropped.push(name);
                }
                Update::Replace(contents) => {
                    edits.replace(section, contents)?;
                    trimmed.push(name);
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
