//! Brings a module's custom sections in line with its new code, and drops those that it cannot.

use super::features::list_in_section;
use super::read::CoreModule;
use super::renumber::Renumbering;
use crate::backend::wasm::debug::{Moves, SourceMap, dwarf};
use crate::ir::ModuleInfo;
use sha2::{Digest, Sha256};
use std::cell::LazyCell;
use std::collections::BTreeMap;
use wasm_encoder::{CustomSection, Encode, Section};
use wasmparser::{BinaryReader, CustomSectionReader, Result};

const FUNCTION_NAMES: u8 = 1;
const LOCAL_NAMES: u8 = 2;
const LABEL_NAMES: u8 = 3;
pub(super) const DWARF: &str = ".debug_";

pub enum Update {
    Keep,
    /// Whole sections to put in its place, or none.
    Replace(Vec<u8>),
}

/// What has happened to a module.
pub(super) struct Changes<'a> {
    pub module: &'a CoreModule<'a>,
    pub changed: &'a BTreeMap<u32, Vec<u8>>,
    pub renumbering: &'a Renumbering,
    /// The contents of the code section, if those have changed, and where that has put the code.
    pub code: Option<(&'a [u8], &'a Moves<'a>)>,
    /// The source map, if one was given.
    pub map: Option<&'a SourceMap>,
    pub strips_dwarf: bool,
    pub losses: Losses,
}

/// What the user is told about.
#[derive(Default)]
pub(super) struct Losses {
    /// Sections.
    dropped: Vec<String>,
    /// Sections that have lost something about a function that stays.
    trimmed: Vec<String>,
    other: Vec<String>,
}

impl Losses {
    fn note(list: &mut Vec<String>, section: &str) {
        let name = format!("`{}`", section.escape_debug());
        if list.last() != Some(&name) {
            list.push(name);
        }
    }

    pub fn drop(&mut self, section: &str) -> Update {
        Losses::note(&mut self.dropped, section);
        Update::Replace(Vec::new())
    }

    pub fn into_notices(self) -> impl Iterator<Item = String> {
        let lists = [
            (self.dropped, "sections that describe the old code:"),
            (
                self.trimmed,
                "the rewritten functions' local names, label names or code metadata from",
            ),
        ];
        let lists = lists.into_iter().filter(|(names, _)| !names.is_empty());
        lists.map(|(names, what)| format!("dropped {what} {}", names.join(", "))).chain(self.other)
    }
}

/// What follows a function's index in a list of functions.
#[derive(Clone, Copy, PartialEq)]
enum Entry {
    Name,
    /// Numbered byte strings about its body: label names or code metadata.
    AboutCode,
    /// The same, of which those for parameters hold for any body.
    LocalNames,
}

/// Whether this section vouches for the bytes of its module.
pub(super) fn is_signature(name: &str) -> bool {
    matches!(name, "signature" | "signature_delimiter")
}

pub(super) fn encode(name: &str, data: &[u8]) -> Vec<u8> {
    let mut bytes = Vec::new();
    CustomSection { name: name.into(), data: data.into() }.append_to(&mut bytes);
    bytes
}

pub(super) fn url_section(url: &str) -> Vec<u8> {
    let mut data = Vec::new();
    url.encode(&mut data);
    encode(SourceMap::SECTION, &data)
}

impl Changes<'_> {
    /// One for each of the module's custom sections.
    pub fn updates(&mut self) -> Vec<Update> {
        let (module, mut dwarf) = (self.module, self.dwarf());
        let update = |(_, section): &(_, CustomSectionReader)| match &mut dwarf {
            Some(new) if section.name().starts_with(DWARF) => match new.remove(section.name()) {
                Some(bytes) => Update::Replace(bytes),
                None => self.losses.drop(section.name()),
            },
            _ => self.update(section),
        };
        module.custom.iter().map(update).collect()
    }

    /// What takes the place of each DWARF section. One with no entry is lost. `None` if all stay.
    fn dwarf(&mut self) -> Option<BTreeMap<String, Vec<u8>>> {
        let module = self.module;
        let all = module.custom.iter().map(|(_, section)| (section.name(), section.data()));
        let all = Vec::from_iter(all.filter(|(name, _)| name.starts_with(DWARF)));
        let old = BTreeMap::from_iter(all.iter().copied());
        let mut new: BTreeMap<_, _> = old.keys().map(|&name| (name.into(), Vec::new())).collect();
        if self.strips_dwarf || old.is_empty() {
            return Some(new);
        }
        let (_, moves) = self.code?;
        let info = LazyCell::new(|| ModuleInfo::read(module.bytes()).unwrap_or_default());
        let outcome = match old.len() == all.len() {
            true => dwarf::rewrite(&old, moves, &|index| info.function_names.get(&index).copied()),
            false => Err(anyhow::anyhow!("it has two sections of one name")),
        };
        let rewritten = match outcome {
            Ok(rewritten) => rewritten,
            Err(why) => {
                self.losses.other.push(format!("cannot rewrite the DWARF: {why}"));
                return Some(BTreeMap::new());
            }
        };
        if rewritten.has_lost_locations {
            self.losses.other.push(
                "dropped the locations of the rewritten functions' variables from the DWARF".into(),
            );
        }
        new.retain(|name: &String, _| dwarf::CARRIED.contains(&name.as_str()));
        for (name, data) in rewritten.sections {
            let place = if old.contains_key(name) { name } else { ".debug_info" };
            new.entry(place.into()).or_default().extend(encode(name, &data));
        }
        Some(new)
    }

    fn update(&mut self, section: &CustomSectionReader) -> Update {
        let (name, data) = (section.name(), section.data());
        match (name, self.map.map(|map| &map.url)) {
            (SourceMap::SECTION, Some(Some(url))) => {
                let is_same = BinaryReader::new(data, 0).read_string().is_ok_and(|old| old == url);
                return if is_same { Update::Keep } else { Update::Replace(url_section(url)) };
            }
            (SourceMap::SECTION, Some(None)) => return Update::Keep,
            ("external_debug_info", _) if self.strips_dwarf => return Update::Replace(Vec::new()),
            _ => {}
        }
        let Some((code, _)) = self.code else { return Update::Keep };
        let data = match name {
            "name" => Ok(self.names(data)),
            "target_features" => list_in_section(data, self.module.allowance.added()),
            "build_id" => new_build_id(data, code).map(Some),
            "external_debug_info" | SourceMap::SECTION => return self.losses.drop(name),
            // Machine code, as Envoy takes it.
            _ if name.starts_with("precompiled_") => return self.losses.drop(name),
            // Its payloads name functions.
            "metadata.code.call_targets" if self.renumbering.changes_indices() => {
                return self.losses.drop(name);
            }
            super::write::BRANCH_HINTS => return Update::Keep,
            _ if name.starts_with("metadata.code.") => self.entries(name, data, Entry::AboutCode),
            _ => return Update::Keep,
        };
        match data {
            Ok(None) => Update::Keep,
            Ok(Some(data)) => Update::Replace(encode(name, &data)),
            // There is no telling which of its entries still hold.
            Err(_) => self.losses.drop(name),
        }
    }

    /// `None` if nothing changes. A damaged subsection that needs changes goes as a whole, and
    /// bytes that are not a subsection stay.
    fn names(&mut self, data: &[u8]) -> Option<Vec<u8>> {
        let mut reader = BinaryReader::new(data, 0);
        let (mut output, mut copied) = (Vec::new(), 0);
        loop {
            let start = reader.current_position();
            let (Ok(id), Ok(contents)) = (reader.read_u8(), read_sized(&mut reader)) else { break };
            let entry = match id {
                FUNCTION_NAMES if self.renumbering.changes_indices() => Entry::Name,
                LOCAL_NAMES => Entry::LocalNames,
                LABEL_NAMES => Entry::AboutCode,
                _ => continue,
            };
            let Some(entries) = self.entries("name", contents, entry).transpose() else { continue };
            output.extend_from_slice(&data[copied..start]);
            copied = reader.current_position();
            match entries {
                Ok(entries) => {
                    output.push(id);
                    entries.encode(&mut output);
                }
                Err(_) => Losses::note(&mut self.losses.trimmed, "name"),
            }
        }
        (copied > 0).then(|| [&output, &data[copied..]].concat())
    }

    /// `None` if every entry of the list, which is in the section `name`, stays as it is.
    fn entries(&mut self, name: &str, data: &[u8], entry: Entry) -> Result<Option<Vec<u8>>> {
        let mut reader = BinaryReader::new(data, 0);
        let (mut kept, mut has_trimmed) = (Vec::new(), false);
        let (mut count, mut differs) = (0u32, false);
        for _ in 0..reader.read_var_u32()? {
            let function = reader.read_var_u32()?;
            let (start, mut items) = (reader.current_position(), Vec::new());
            match entry {
                Entry::Name => _ = read_sized(&mut reader)?,
                _ => (0..reader.read_var_u32()?).try_for_each(|_| {
                    items.push((reader.read_var_u32()?, read_sized(&mut reader)?));
                    Result::Ok(())
                })?,
            }
            let index = self.renumbering.index(function);
            differs |= index != Some(function);
            let Some(index) = index else { continue };
            let all = items.len();
            if self.changed.contains_key(&function) {
                let parameters = self.module.parameter_count(function);
                items.retain(|&(local, _)| {
                    entry == Entry::LocalNames && (local as usize) < parameters
                });
            }
            has_trimmed |= items.len() < all;
            if items.len() == all {
                index.encode(&mut kept);
                kept.extend_from_slice(&data[start..reader.current_position()]);
            } else if items.is_empty() {
                continue;
            } else {
                index.encode(&mut kept);
                items.len().encode(&mut kept);
                for (number, text) in items {
                    number.encode(&mut kept);
                    text.encode(&mut kept);
                }
            }
            count += 1;
        }
        if has_trimmed {
            Losses::note(&mut self.losses.trimmed, name);
        }
        Ok((differs || has_trimmed).then(|| {
            let mut output = Vec::new();
            count.encode(&mut output);
            output.extend(kept);
            output
        }))
    }
}

/// Tools find a module's debug information by this, so other code needs another, of the same length.
fn new_build_id(data: &[u8], code: &[u8]) -> Result<Vec<u8>> {
    let old = read_sized(&mut BinaryReader::new(data, 0))?;
    let digest = Sha256::new().chain_update(old).chain_update(code).finalize();
    let mut output = Vec::new();
    Vec::from_iter(digest.into_iter().cycle().take(old.len())).encode(&mut output);
    Ok(output)
}

fn read_sized<'a>(reader: &mut BinaryReader<'a>) -> Result<&'a [u8]> {
    let size = reader.read_var_u32()?;
    reader.read_bytes(size as usize)
}
