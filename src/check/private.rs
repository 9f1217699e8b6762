//! Lays bare the memories, globals and tables that a module keeps to itself.
//!
//! The exports are added to the finished artifact. So both compilers have treated the state as
//! private, and the code and its offsets are those that a user gets.

use std::collections::BTreeSet;

use anyhow::{Context, Result};
use object::read::elf::{ElfFile64, FileHeader};
use object::{Endianness, Object, ObjectSection, U64, elf, pod};
use wasmtime::{Engine, Precompiled};
use wasmtime_environ::{CompiledModuleInfo, EntityIndex, obj};

/// Opens the names of the added exports.
const MARK: char = '\0';

pub(super) fn export_name(kind: &str, index: u32) -> String {
    format!("{MARK}private {kind} {index}")
}

/// What to call an added export in a message. `None` for the module's own.
pub(super) fn private_name(export: &str) -> Option<&str> {
    export.strip_prefix(MARK).filter(|name| name.starts_with("private "))
}

/// A component's artifact comes back as it is.
pub(super) fn expose(mut artifact: Vec<u8>) -> Result<Vec<u8>> {
    if Engine::detect_precompiled(&artifact) != Some(Precompiled::Module) {
        return Ok(artifact);
    }
    let file = ElfFile64::<Endianness>::parse(&*artifact)?;
    let section = file.section_by_name(obj::ELF_WASMTIME_INFO).context("no metadata")?;
    let (mut info, rest): (CompiledModuleInfo, _) = postcard::take_from_bytes(section.data()?)?;

    let module = &mut info.module;
    let imports = module.initializers.iter().map(|import| {
        let wasmtime_environ::Initializer::Import { index, .. } = import;
        index
    });
    let public: BTreeSet<EntityIndex> = imports.chain(module.exports.values()).copied().collect();
    let memories = module.memories.keys().map(|n| (n.into(), "memory", n.as_u32()));
    let tables = module.tables.keys().map(|n| (n.into(), "table", n.as_u32()));
    let globals = module.globals.iter().filter(|(_, global)| global.mutability);
    let globals = globals.map(|(n, _)| (n.into(), "global", n.as_u32()));
    for (entity, kind, index) in memories.chain(tables).chain(globals).collect::<Vec<_>>() {
        if !public.contains(&entity) {
            let name = module.strings.insert(&export_name(kind, index))?;
            module.exports.insert(name, entity)?;
        }
    }

    // The new metadata goes at the end of the file, so that nothing else moves.
    let metadata = [&postcard::to_stdvec(&info)?, rest].concat();
    let (endian, start) = (file.endian(), artifact.len() as u64);
    type Header = elf::SectionHeader64<Endianness>;
    let at = file.elf_header().e_shoff(endian) as usize + section.index().0 * size_of::<Header>();
    let header = pod::from_bytes_mut::<Header>(&mut artifact[at..]);
    let (header, _) = header.ok().context("no section header")?;
    header.sh_offset = U64::new(endian, start);
    header.sh_size = U64::new(endian, metadata.len() as u64);
    artifact.extend(metadata);
    Ok(artifact)
}
