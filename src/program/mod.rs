//! Facts about a whole module, from one reading of its bytes. Only a few small functions are held in
//! IR here, and those that the parser declines count like any other.

mod bodies;
mod cycles;
mod data;
mod declared;
mod flows;
mod methods;
mod reach;
mod sections;
mod summary;
mod tables;
mod targets;

pub use bodies::{Body, Known, Recipe};
pub use data::Image;
pub use declared::Declared;
pub use flows::Tracer;
pub use summary::Outline;
pub use tables::ConstantTable;

use crate::Options;
use crate::ir::{Const, ModuleInfo};
use crate::profile::Guide;
use anyhow::Result;
use flows::Place;
use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};
use sections::Sections;
use summary::Summary;
use targets::{Targets, World};
use wasmparser::{ExternalKind, FunctionBody};

/// The most functions that count as recursing closely.
const SMALL_CYCLE: usize = 8;

/// The default knows nothing.
#[derive(Default)]
pub struct Program<'a> {
    /// What the first memory starts with, as far as literal offsets tell.
    pub image: Image<'a>,
    pub declared: Declared,
    /// It starts with the module's branch hints, and no profile.
    pub guide: Guide,
    pub bodies: bodies::Bodies,
    first_defined: u32,
    functions: Vec<Defined<'a>>,
    own_globals: std::ops::Range<u32>,
    fixed_globals: FxHashMap<u32, Const>,
    constant_tables: FxHashMap<u32, ConstantTable>,
    targets: Targets,
}

/// A function that the module defines.
pub struct Defined<'a> {
    pub body: FunctionBody<'a>,
    pub outline: Outline,
    pub calls_itself: bool,
    /// Whether calls can lead from it back to it. An indirect one is taken to reach each function
    /// of its signature that is referred to.
    pub may_recurse: bool,
    /// Whether it is among a few functions that call each other directly, or may call itself
    /// through a table. Then its frame is a large part of what a recursion takes.
    pub recurses_closely: bool,
    /// Whether it can get into a table or a reference.
    pub is_referenced: bool,
    /// Whether the user has asked for it to be specialized.
    pub is_chosen: bool,
}

impl<'a> Program<'a> {
    /// `wasm` is a valid core module, and `module` its declarations. Fails if the user's
    /// declarations do not fit it.
    pub fn read(wasm: &'a [u8], module: &ModuleInfo, options: &Options) -> Result<Self> {
        let mut sections = Sections::read(wasm, module)?;
        let declared = Declared::new(&options.declarations, &sections, module)?;
        let world = world(&sections, &declared, options);

        let slots = sections.tables.get(&0).and_then(|slots| Some(*slots.last_key_value()?.0));
        let data = sections.image.extent();
        let is_notable = |n| slots.is_some_and(|last| n <= last || data.contains(&n));
        let summarize = |body| Summary::of(body, module, is_notable);
        let summaries: Vec<_> =
            sections.bodies.par_iter().map(summarize).collect::<Result<_, _>>()?;

        let mut fixed_globals = std::mem::take(&mut sections.globals);
        for place in summaries.iter().flat_map(|summary| &summary.written).chain(&world.open) {
            match place {
                Place::Global(global) => _ = fixed_globals.remove(global),
                Place::Table(table) => _ = sections.tables.remove(table),
                _ => {}
            }
        }
        fixed_globals.extend(declared.globals.iter().copied());
        let constant = |(index, slots): (u32, std::collections::BTreeMap<u64, Option<u32>>)| {
            let stays = |function: &u32| !declared.dynamic_functions.contains(function);
            let slots = slots.into_iter().map(|(slot, function)| (slot, function.filter(stays)));
            (index, ConstantTable::new(slots, module))
        };
        let constant_tables: FxHashMap<_, _> = sections.tables.drain().map(constant).collect();

        let mut referenced: FxHashSet<u32> = sections.referenced.iter().copied().collect();
        referenced.extend(summaries.iter().flat_map(|summary| &summary.references));
        let mut graph = vec![Vec::new(); module.imported_functions as usize];
        graph.extend(summaries.iter().map(|summary| summary.calls.clone()));
        let direct_cycles = cycles::sizes(&graph);
        // The host can put an export into a table that it shares.
        let shared = world.entries.iter().filter(|_| !world.is_sealed);
        add_indirect_calls(&mut graph, module, &summaries, referenced.iter().chain(shared));
        let all_cycles = cycles::sizes(&graph);

        let mut targets = Targets::default();
        if summaries.iter().any(|summary| !summary.called_types.is_empty()) {
            let read = (module, &mut sections, &summaries[..]);
            targets = Targets::new(options.targets, read, world, constant_tables.get(&0));
        }
        let numbered = (module.imported_functions..).zip(sections.bodies).zip(&summaries);
        let functions = numbered.map(|((index, body), summary)| Defined {
            body,
            outline: summary.outline,
            calls_itself: summary.calls.contains(&index),
            may_recurse: all_cycles[index as usize] > 0,
            recurses_closely: summary.calls.contains(&index)
                || (1..=SMALL_CYCLE).contains(&direct_cycles[index as usize])
                || (referenced.contains(&index)
                    && summary.called_types.contains(&module.functions[index as usize])),
            is_referenced: referenced.contains(&index),
            is_chosen: declared.specialized.contains(&index),
        });
        Ok(Program {
            image: sections.image,
            first_defined: module.imported_functions,
            functions: functions.collect(),
            own_globals: sections.imported_globals..module.globals.len() as u32,
            declared,
            guide: sections.guide,
            bodies: Default::default(),
            fixed_globals,
            constant_tables,
            targets,
        })
    }

    /// `None` for an import.
    pub fn function(&self, index: u32) -> Option<&Defined<'a>> {
        self.functions.get(index.checked_sub(self.first_defined)? as usize)
    }

    /// Two imports can be one global.
    pub fn may_be_one_global(&self, a: u32, b: u32) -> bool {
        a == b || !(self.own_globals.contains(&a) || self.own_globals.contains(&b))
    }

    /// The value of a mutable global that nothing can change, or that is declared fixed.
    pub fn fixed_global(&self, index: u32) -> Option<Const> {
        self.fixed_globals.get(&index).copied()
    }

    /// Up to 16 bytes of the first memory, if they are declared fixed. Then they are in bounds.
    pub fn fixed_bytes(&self, address: u64, size: u64) -> Option<u128> {
        let ranges = &self.declared.memory;
        let range = ranges.get(ranges.partition_point(|range| range.end <= address))?;
        (range.start <= address && size <= range.end - address).then(|| {
            let mut bytes = [0; 16];
            self.image.read(address, &mut bytes[..size as usize]);
            u128::from_le_bytes(bytes)
        })
    }

    pub fn constant_table(&self, index: u32) -> Option<&ConstantTable> {
        self.constant_tables.get(&index)
    }
}

/// What the host and other modules can do, less what the user has declared that they do not.
fn world(sections: &Sections, declared: &Declared, options: &Options) -> World {
    let user = &options.declarations;
    let is_sealed = !sections.shares_references
        || (user.closed && user.dynamic.is_empty() && sections.imported_tables == 0);
    let mut open: FxHashSet<_> = (0..sections.imported_globals).map(Place::Global).collect();
    open.extend((0..sections.imported_tables).map(Place::Table));
    let mut entries = Vec::from_iter(sections.start);
    for &wasmparser::Export { kind, index, .. } in &sections.exports {
        let is_open = |dynamic: &FxHashSet<u32>| !user.closed || dynamic.contains(&index);
        open.extend(match kind {
            ExternalKind::Global => {
                is_open(&declared.dynamic_globals).then_some(Place::Global(index))
            }
            ExternalKind::Table => is_open(&declared.dynamic_tables).then_some(Place::Table(index)),
            ExternalKind::Func | ExternalKind::FuncExact => {
                entries.push(index);
                Some(Place::Param(index, 0))
            }
            _ => None,
        });
    }
    World { entries, open, is_sealed, has_dynamic_slots: !declared.dynamic_functions.is_empty() }
}

/// Each signature is one more node, so the graph stays linear in the size of the module.
fn add_indirect_calls<'a>(
    graph: &mut Vec<Vec<u32>>,
    module: &ModuleInfo,
    summaries: &[Summary],
    referenced: impl Iterator<Item = &'a u32>,
) {
    let mut nodes = FxHashMap::default();
    let mut node_of = |graph: &mut Vec<Vec<u32>>, ty: u32| {
        *nodes.entry(module.func_type(ty)).or_insert_with(|| {
            graph.push(Vec::new());
            graph.len() - 1
        })
    };
    for &function in referenced {
        let node = node_of(graph, module.functions[function as usize]);
        graph[node].push(function);
    }
    for (caller, summary) in (module.imported_functions as usize..).zip(summaries) {
        for &ty in &summary.called_types {
            let node = node_of(graph, ty);
            graph[caller].push(node as u32);
        }
    }
}
