//! Facts about a whole module, from one reading of its bytes. No function is held in IR here, and
//! those that the parser declines count like any other.

mod cycles;
mod declarations;
mod summary;

use crate::ir::{Const, ModuleInfo};
use declarations::Declarations;
use rayon::prelude::*;
use rustc_hash::FxHashMap;
use std::collections::BTreeMap;
use summary::Summary;
use wasmparser::{FunctionBody, Result};

/// The default knows nothing.
#[derive(Default)]
pub struct Program<'a> {
    first_defined: u32,
    functions: Vec<Defined<'a>>,
    fixed_globals: FxHashMap<u32, Const>,
    constant_tables: FxHashMap<u32, ConstantTable>,
}

/// A function that the module defines.
pub struct Defined<'a> {
    pub body: FunctionBody<'a>,
    pub operators: usize,
    pub calls_itself: bool,
    /// Whether calls can lead from it back to it. An indirect one is taken to reach each function
    /// of its signature that is referred to.
    pub may_recurse: bool,
}

/// A table whose slots never change once the module's code can run.
#[derive(Default)]
pub struct ConstantTable {
    /// The slots that are known to hold a defined function, by the index of its type.
    by_type: FxHashMap<u32, BTreeMap<u64, u32>>,
}

impl ConstantTable {
    /// The slots whose functions are declared with type `ty`. A call can succeed at others too:
    /// they may hold an import, a subtype, or the same type under another index.
    pub fn targets(&self, ty: u32) -> Option<&BTreeMap<u64, u32>> {
        self.by_type.get(&ty)
    }
}

impl<'a> Program<'a> {
    /// `wasm` is a valid core module, and `module` its declarations.
    pub fn read(wasm: &'a [u8], module: &ModuleInfo) -> Result<Self> {
        let mut declared = Declarations::read(wasm, module)?;
        let summaries: Vec<_> =
            declared.bodies.par_iter().map(Summary::of).collect::<Result<_>>()?;
        for summary in &summaries {
            summary.written_globals.iter().for_each(|global| _ = declared.globals.remove(global));
            summary.written_tables.iter().for_each(|table| _ = declared.tables.remove(table));
            declared.referenced.extend(&summary.references);
        }

        let mut graph = vec![Vec::new(); module.imported_functions as usize];
        graph.extend(summaries.iter().map(|summary| summary.calls.clone()));
        add_indirect_calls(&mut graph, module, &summaries, &declared.referenced);
        let may_recurse = cycles::on_a_cycle(&graph);

        let numbered = (module.imported_functions as usize..).zip(declared.bodies).zip(&summaries);
        let functions = numbered.map(|((index, body), summary)| Defined {
            body,
            operators: summary.operators,
            calls_itself: summary.calls.contains(&(index as u32)),
            may_recurse: may_recurse[index],
        });
        let constant = |(index, slots): (u32, BTreeMap<u64, u32>)| {
            let mut table = ConstantTable::default();
            for (slot, function) in slots {
                if function >= module.imported_functions {
                    let ty = module.functions[function as usize];
                    table.by_type.entry(ty).or_default().insert(slot, function);
                }
            }
            (index, table)
        };
        Ok(Program {
            first_defined: module.imported_functions,
            functions: functions.collect(),
            fixed_globals: declared.globals,
            constant_tables: declared.tables.into_iter().map(constant).collect(),
        })
    }

    /// `None` for an import.
    pub fn function(&self, index: u32) -> Option<&Defined<'a>> {
        self.functions.get(index.checked_sub(self.first_defined)? as usize)
    }

    /// The value of a mutable global that nothing can change.
    pub fn fixed_global(&self, index: u32) -> Option<Const> {
        self.fixed_globals.get(&index).copied()
    }

    pub fn constant_table(&self, index: u32) -> Option<&ConstantTable> {
        self.constant_tables.get(&index)
    }
}

/// Each signature is one more node, so the graph stays linear in the size of the module.
fn add_indirect_calls(
    graph: &mut Vec<Vec<u32>>,
    module: &ModuleInfo,
    summaries: &[Summary],
    referenced: &[u32],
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
