//! How much of a module a plan reaches.
//!
//! A copy of the module marks each function and loop that it enters in a memory of its own. The
//! code that is compared is never instrumented.

use std::fmt;

use anyhow::Result;
use wasm_encoder::{
    CodeSection, Encode, InstructionSink, MemArg, MemoryType, Module, RawSection, SectionId,
};
use wasmparser::{FunctionBody, Operator, Parser, Payload};

use super::command::Entries;
use super::{Plan, Stage, declared};
use crate::Declarations;
use crate::host::Setting;
use crate::ir::ModuleInfo;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Coverage {
    /// How many were entered, and how many there are.
    pub functions: (usize, usize),
    pub loops: (usize, usize),
}

impl fmt::Display for Coverage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Coverage { functions, loops } = self;
        write!(
            f,
            "{} of {} functions and {} of {} loops",
            functions.0, functions.1, loops.0, loops.1
        )
    }
}

/// What the plan's undisturbed calls enter. `None` for a component.
pub fn coverage(input: &[u8], plan: &Plan) -> Result<Option<Coverage>> {
    let binary = crate::to_binary(input)?;
    if Parser::is_component(&binary) {
        return Ok(None);
    }
    let memory = ModuleInfo::read(&binary)?.memories.len() as u32;
    let mut marker = Marker { memory, is_loop: Vec::new() };
    let marked = marker.module(&binary)?;
    // The marked copy has no names, and its calls are to be those of the original.
    let mut plan = plan.clone();
    let ranges = declared::fixed_memory(&binary, &plan)?.into_iter();
    plan.declarations = Declarations {
        closed: plan.declarations.assume_anything(),
        fixed_memory: ranges.map(|range| format!("{range:?}")).collect(),
        ..Default::default()
    };
    let plan = &plan;
    let stage = Stage::new(&marked, plan, Setting::Fuel, Entries::of(&binary, plan)?)?;
    let mut entered = vec![false; marker.is_loop.len()];
    stage.visit(|side, _| {
        let marks = side.memory(&format!("private memory {memory}"));
        entered.iter_mut().zip(marks).for_each(|(entered, &mark)| *entered |= mark != 0);
        Ok(())
    })?;
    let mut coverage = Coverage::default();
    for (is_loop, entered) in marker.is_loop.into_iter().zip(entered) {
        let counts = if is_loop { &mut coverage.loops } else { &mut coverage.functions };
        *counts = (counts.0 + usize::from(entered), counts.1 + 1);
    }
    Ok(Some(coverage))
}

struct Marker {
    memory: u32,
    /// One for each mark.
    is_loop: Vec<bool>,
}

impl Marker {
    fn module(&mut self, binary: &[u8]) -> Result<Vec<u8>> {
        let payloads: Vec<_> = Parser::new(0).parse_all(binary).collect::<Result<_, _>>()?;
        let (mut code, mut memories) = (CodeSection::new(), (0, &[][..]));
        for payload in &payloads {
            match payload {
                Payload::CodeSectionEntry(body) => _ = code.raw(&self.body(body, binary)?),
                Payload::MemorySection(reader) => {
                    memories =
                        (reader.count(), &binary[reader.original_position()..reader.range().end]);
                }
                _ => {}
            }
        }
        let (mut data, pages) = (Vec::new(), (self.is_loop.len() as u64).div_ceil(1 << 16));
        (memories.0 + 1).encode(&mut data);
        data.extend(memories.1);
        MemoryType {
            minimum: pages,
            maximum: Some(pages),
            memory64: false,
            shared: false,
            page_size_log2: None,
        }
        .encode(&mut data);

        let mut memories = Some(RawSection { id: SectionId::Memory.into(), data: &data });
        let mut module = Module::new();
        for (id, range) in payloads.iter().filter_map(Payload::as_section) {
            // The sections with lower numbers come before the memories, and the others after.
            if let Some(memories) = memories.take_if(|memories| id >= memories.id) {
                module.section(&memories);
            }
            if id == u8::from(SectionId::Code) {
                module.section(&code);
            } else if id != u8::from(SectionId::Memory) && id != u8::from(SectionId::Custom) {
                module.section(&RawSection { id, data: &binary[range] });
            }
        }
        Ok(module.finish())
    }

    fn body(&mut self, body: &FunctionBody, binary: &[u8]) -> Result<Vec<u8>> {
        let (mut reader, mut bytes) = (body.get_operators_reader()?, Vec::new());
        let mut copied = body.range().start;
        let mut mark = |at: usize, is_loop| {
            bytes.extend(&binary[std::mem::replace(&mut copied, at)..at]);
            let offset = self.is_loop.len() as u64;
            let place = MemArg { offset, align: 0, memory_index: self.memory };
            InstructionSink::new(&mut bytes).i32_const(0).i32_const(1).i32_store8(place);
            self.is_loop.push(is_loop);
        };
        mark(reader.original_position(), false);
        while !reader.eof() {
            if let (Operator::Loop { .. }, at) = reader.read_with_offset()? {
                mark(at, true);
            }
        }
        bytes.extend(&binary[copied..body.range().end]);
        Ok(bytes)
    }
}
