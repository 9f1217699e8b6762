//! Takes out of custom sections what new code has made wrong.

use wasm_encoder::Encode;
use wasmparser::{BinaryReader, CustomSectionReader, Result};

const LOCAL_NAMES: u8 = 2;
const LABEL_NAMES: u8 = 3;

pub enum Update {
    Keep,
    Drop,
    /// The new contents, from the section's name on.
    Replace(Vec<u8>),
}

/// `changed` lists the functions with new bodies, in rising order.
pub fn update(section: &CustomSectionReader, changed: &[u32]) -> Update {
    let data = match section.name() {
        "name" => Ok(trim_names(section.data(), changed)),
        "external_debug_info" | "sourceMappingURL" => return Update::Drop,
        name if name.starts_with(".debug_") => return Update::Drop,
        name if name.starts_with("metadata.code.") => trim_entries(section.data(), changed),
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

/// `None` if nothing has to go. A damaged subsection about code goes as a whole, and bytes that are
/// not a subsection stay.
fn trim_names(data: &[u8], changed: &[u32]) -> Option<Vec<u8>> {
    let mut reader = BinaryReader::new(data, 0);
    let (mut output, mut copied) = (Vec::new(), 0);
    loop {
        let start = reader.current_position();
        let (Ok(id), Ok(contents)) = (reader.read_u8(), read_sized(&mut reader)) else { break };
        if id != LOCAL_NAMES && id != LABEL_NAMES {
            continue;
        }
        let Some(trimmed) = trim_entries(contents, changed).transpose() else { continue };
        output.extend_from_slice(&data[copied..start]);
        copied = reader.current_position();
        if let Ok(trimmed) = trimmed {
            output.push(id);
            trimmed.encode(&mut output);
        }
    }
    (copied > 0).then(|| [&output, &data[copied..]].concat())
}

/// Local names, label names and code metadata share one form: a list of functions, each with a list
/// of numbered byte strings. `None` if no entry is about a changed function.
fn trim_entries(data: &[u8], changed: &[u32]) -> Result<Option<Vec<u8>>> {
    let mut reader = BinaryReader::new(data, 0);
    let count = reader.read_var_u32()?;
    let mut kept = Vec::new();
    for _ in 0..count {
        let start = reader.current_position();
        let function = reader.read_var_u32()?;
        for _ in 0..reader.read_var_u32()? {
            reader.read_var_u32()?;
            read_sized(&mut reader)?;
        }
        if changed.binary_search(&function).is_err() {
            kept.push(&data[start..reader.current_position()]);
        }
    }
    Ok((kept.len() < count as usize).then(|| {
        let mut output = Vec::new();
        kept.len().encode(&mut output);
        output.extend(kept.concat());
        output
    }))
}

fn read_sized<'a>(reader: &mut BinaryReader<'a>) -> Result<&'a [u8]> {
    let size = reader.read_var_u32()?;
    reader.read_bytes(size as usize)
}
