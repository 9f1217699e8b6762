//! Tests the user's declarations against what the original does under stock.
//!
//! Fixed globals and memory are looked at after instantiation and after each call. One that is
//! changed and put back within a call gets past this. If that matters, the outputs differ.

use std::ops::Range;

use anyhow::{Result, bail};
use wasmparser::{ExternalKind, Parser, Payload};
use wasmtime::{Extern, Val};

use super::command::Entries;
use super::side::Side;
use super::{Plan, Stage, private};
use crate::Options;
use crate::host::Setting;
use crate::ir::ModuleInfo;
use crate::program::Program;

fn program<'a>(binary: &'a [u8], plan: &Plan) -> Result<Program<'a>> {
    plan.declarations.suit(binary)?;
    let options = Options { declarations: plan.declarations.clone(), ..Options::default() };
    Program::read(binary, &ModuleInfo::read(binary)?, &options)
}

/// The bytes that the checker's own host has to leave alone.
pub(super) fn fixed_memory(binary: &[u8], plan: &Plan) -> Result<Vec<Range<u64>>> {
    match plan.declarations.assume_anything() {
        true => Ok(program(binary, plan)?.declared.memory),
        false => Ok(Vec::new()),
    }
}

/// Fails with the first declaration that the plan shows to be false.
pub(super) fn audit(binary: &[u8], plan: &Plan, entries: Entries) -> Result<()> {
    if !plan.declarations.assume_anything() {
        return Ok(());
    }
    // This validates the module.
    let stage = Stage::new(binary, plan, Setting::Fuel, entries)?;
    let program = program(binary, plan)?;
    let memory = export_name(binary, ExternalKind::Memory, "memory", 0)?;
    let name = |&(index, _): &(u32, _)| export_name(binary, ExternalKind::Global, "global", index);
    let globals: Vec<_> = program.declared.globals.iter().map(name).collect::<Result<_>>()?;
    stage.visit(|side: &mut Side, after| {
        for (name, &(index, first)) in globals.iter().zip(&program.declared.globals) {
            let Some(global) = side.export(name).and_then(Extern::into_global) else { continue };
            let bits = match global.get(side.store()) {
                Val::I32(value) => value.cast_unsigned().into(),
                Val::I64(value) => value.cast_unsigned().into(),
                Val::F32(bits) => bits.into(),
                Val::F64(bits) => bits.into(),
                other => other.unwrap_v128().as_u128(),
            };
            if bits != first.bits() {
                bail!("false declaration: global {index} is not fixed, it changes in {after}");
            }
        }
        let memory = match side.export(&memory) {
            Some(Extern::Memory(memory)) => super::memory::Memory::Own(memory),
            Some(Extern::SharedMemory(memory)) => super::memory::Memory::Shared(memory),
            _ => return Ok(()),
        };
        let bytes = memory.data(&*side.store());
        for range in &program.declared.memory {
            let now = &bytes[range.start as usize..range.end as usize];
            let mut first = vec![0; now.len()];
            program.image.read(range.start, &mut first);
            if let Some(at) = now.iter().zip(first).position(|(&now, first)| now != first) {
                let at = range.start + at as u64;
                bail!("false declaration: memory at {at:#x} is not fixed, it changes in {after}");
            }
        }
        Ok(())
    })
}

/// The name under which stock's artifact exports an item that is not imported.
fn export_name(binary: &[u8], kind: ExternalKind, word: &str, index: u32) -> Result<String> {
    for payload in Parser::new(0).parse_all(binary) {
        let Payload::ExportSection(exports) = payload? else { continue };
        for export in exports {
            let export = export?;
            if (export.kind, export.index) == (kind, index) {
                return Ok(export.name.into());
            }
        }
    }
    Ok(private::export_name(word, index))
}
