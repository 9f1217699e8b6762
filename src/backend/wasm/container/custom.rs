//! Takes out of custom sections what new code has made wrong, and renumbers their functions.

use super::renumber::Renumbering;
use std::collections::BTreeMap;
use wasm_encoder::Encode;
use wasmparser::{BinaryReader, CustomSectionReader, Result};

const FUNCTION_NAMES: u8 = 1;
const LOCAL_NAMES: u8 = 2;
const LABEL_NAMES: u8 = 3;

pub enum Update {
    Keep,
    Drop,
    /// The new contents, from the section's name on.
    Replace(Vec<u8>),
}

/// What has happened to a module's functions.
pub(super) struct Changes<'a> {
    pub changed: &'a BTreeMap<u32, Vec<u8>>,
    pub renumbering: &'a Renumbering,
    /// Set when something about a function that stays is dropped.
    pub has_trimmed: bool,
}

/// What follows a function's index in a list of functions.
#[derive(Clone, Copy, PartialEq)]
enum Entry {
    Name,
    /// Numbered byte strings about its body: local names, label names or code metadata.
    AboutCode,
}

impl Changes<'_> {
    pub fn update(&mut self, section: &CustomSectionReader) -> Update {
        let data = match section.name() {
            "name" => Ok(self.names(section.data())),
            "external_debug_info" | "sourceMappingURL" => return Update::Drop,
            name if name.starts_with(".debug_") => return Update::Drop,
            // Its payloads name functions.
            "metadata.code.call_targets" if !self.renumbering.removed.is_empty() => {
                return Update::Drop;
            }
            name if name.starts_with("metadata.code.") => {
                self.entries(section.data(), Entry::AboutCode)
            }
            _ => return Update::Keep,
        };
        match data {
            Ok(None) => Update::Keep,
            Ok(Some(data)) => {
                let mut contents = Vec::new();
                section.name().encode(&mut contents);
                contents.extend(data);
                Update::Replace(contents)
            }
            // There is no telling which of its entries still hold.
            Err(_) => Update::Drop,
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
                FUNCTION_NAMES if !self.renumbering.removed.is_empty() => Entry::Name,
                LOCAL_NAMES | LABEL_NAMES => Entry::AboutCode,
                _ => continue,
            };
            let Some(entries) = self.entries(contents, entry).transpose() else { continue };
            output.extend_from_slice(&data[copied..start]);
            copied = reader.current_position();
            self.has_trimmed |= entries.is_err();
            if let Ok(entries) = entries {
                output.push(id);
                entries.encode(&mut output);
            }
        }
        (copied > 0).then(|| [&output, &data[copied..]].concat())
    }

    /// `None` if every entry of the list stays as it is.
    fn entries(&mut self, data: &[u8], entry: Entry) -> Result<Option<Vec<u8>>> {
        let mut reader = BinaryReader::new(data, 0);
        let (mut kept, mut count, mut differs) = (Vec::new(), 0u32, false);
        for _ in 0..reader.read_var_u32()? {
            let function = reader.read_var_u32()?;
            let start = reader.current_position();
            match entry {
                Entry::Name => _ = read_sized(&mut reader)?,
                Entry::AboutCode => (0..reader.read_var_u32()?).try_for_each(|_| {
                    reader.read_var_u32().and_then(|_| read_sized(&mut reader)).map(drop)
                })?,
            }
            let mut index = self.renumbering.index(function);
            if entry == Entry::AboutCode && self.changed.contains_key(&function) {
                self.has_trimmed |= index.take().is_some();
            }
            differs |= index != Some(function);
            if let Some(index) = index {
                index.encode(&mut kept);
                kept.extend_from_slice(&data[start..reader.current_position()]);
                count += 1;
            }
        }
        Ok(differs.then(|| {
            let mut output = Vec::new();
            count.encode(&mut output);
            output.extend(kept);
            output
        }))
    }
}

fn read_sized<'a>(reader: &mut BinaryReader<'a>) -> Result<&'a [u8]> {
    let size = reader.read_var_u32()?;
    reader.read_bytes(size as usize)
}
