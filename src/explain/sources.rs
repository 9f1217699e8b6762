//! What a module calls its functions, and the source line at each offset.

use crate::SourceMap;
use crate::backend::wasm::container::Container;
use crate::ir::ModuleInfo;
use anyhow::Result;
use gimli::{EndianSlice, LittleEndian};
use std::ops::Range;
use wasmparser::{Parser, Payload};

/// A loop's first operators often have no line. One is looked for in so many bytes.
const MOST_WITHOUT_LINE: usize = 64;

/// Of one core module.
pub struct Sources<'a> {
    info: ModuleInfo<'a>,
    /// With the offset in the input from which its addresses count.
    dwarf: Option<(addr2line::Context<EndianSlice<'a, LittleEndian>>, usize)>,
    map: Option<&'a SourceMap>,
}

/// Damaged debug information only means fewer lines.
pub fn read<'a>(wasm: &'a [u8], map: Option<&'a SourceMap>) -> Result<Vec<Sources<'a>>> {
    let container = Container::read(wasm)?;
    let modules = container.modules.iter().map(|module| {
        let (mut base, mut sections) = (0, Vec::new());
        for payload in Parser::new(module.offset() as u64).parse_all(module.bytes()) {
            match payload? {
                Payload::CodeSectionStart { range, .. } => base = range.start,
                Payload::CustomSection(section) => sections.push((section.name(), section.data())),
                _ => {}
            }
        }
        let dwarf = gimli::Dwarf::load(|id| {
            let data = sections.iter().find(|it| it.0 == id.name()).map_or(&[][..], |it| it.1);
            anyhow::Ok(EndianSlice::new(data, LittleEndian))
        })?;
        let dwarf = addr2line::Context::from_dwarf(dwarf).ok().map(|context| (context, base));
        Ok(Sources { info: ModuleInfo::read(module.bytes())?, dwarf, map })
    });
    modules.collect()
}

pub fn demangled(symbol: &str) -> String {
    addr2line::demangle_auto(symbol.into(), None).into()
}

impl Sources<'_> {
    /// `FILE:LINE`
    pub fn line(&self, offset: usize) -> Option<String> {
        let by_dwarf = self.dwarf.as_ref().and_then(|(context, base)| {
            let place = context.find_location(offset.checked_sub(*base)? as u64).ok()??;
            place.file.zip(place.line)
        });
        let (file, line) = by_dwarf.or_else(|| self.map?.line_at(offset as u32))?;
        Some(format!("{file}:{line}"))
    }

    pub fn first_line(&self, code: Range<usize>) -> Option<String> {
        code.take(MOST_WITHOUT_LINE).find_map(|offset| self.line(offset))
    }

    /// Puts its name after each function that a remark gives by index.
    pub fn with_names(&self, message: &str) -> String {
        const WORD: &str = "function ";
        let mut parts = message.split(WORD);
        let mut named = String::from(parts.next().unwrap_or_default());
        for part in parts {
            let rest = part.trim_start_matches(|letter: char| letter.is_ascii_digit());
            let index = &part[..part.len() - rest.len()];
            let name = index.parse().ok().and_then(|index| self.info.function_names.get(&index));
            let name = name.map(|name| format!(" ({})", demangled(name))).unwrap_or_default();
            named.extend([WORD, index, &name, rest]);
        }
        named
    }
}
