//! What a module's sections say about its globals and tables, before its code is looked at.

use crate::ir::{Const, ModuleInfo};
use crate::parse::lone_literal;
use rustc_hash::FxHashMap;
use std::collections::BTreeMap;
use wasmparser::{
    ConstExpr, Element, ElementItems, ElementKind, ExternalKind, FunctionBody, Operator, Parser,
    Payload, Result,
};

#[derive(Default)]
pub struct Declarations<'a> {
    pub bodies: Vec<FunctionBody<'a>>,
    /// The first values of the mutable globals that only this module's code can change.
    pub globals: FxHashMap<u32, Const>,
    /// The functions that the tables start with, of the tables that only its code can change.
    pub tables: FxHashMap<u32, BTreeMap<u64, u32>>,
    /// The functions that can get into a table or a reference.
    pub referenced: Vec<u32>,
    /// The tables from this index on are not imported.
    first_own_table: Option<u32>,
}

impl<'a> Declarations<'a> {
    pub fn read(wasm: &'a [u8], module: &ModuleInfo) -> Result<Self> {
        let mut declared = Declarations::default();
        Parser::new(0).parse_all(wasm).try_for_each(|payload| declared.absorb(payload?, module))?;
        Ok(declared)
    }

    fn absorb(&mut self, payload: Payload<'a>, module: &ModuleInfo) -> Result<()> {
        match payload {
            Payload::TableSection(tables) => {
                let end = module.tables.len() as u32;
                let first = *self.first_own_table.insert(end - tables.count());
                self.tables.extend((first..end).map(|table| (table, BTreeMap::new())));
            }
            Payload::GlobalSection(globals) => {
                for (index, global) in
                    (module.globals.len() as u32 - globals.count()..).zip(globals)
                {
                    let global = global?;
                    self.referenced.extend(lone_function(&global.init_expr)?);
                    let value = lone_literal(&global.init_expr)?.filter(|_| global.ty.mutable);
                    self.globals.extend(value.map(|value| (index, value)));
                }
            }
            Payload::ExportSection(exports) => {
                let mut functions = Vec::new();
                for export in exports {
                    let export = export?;
                    match export.kind {
                        ExternalKind::Global => _ = self.globals.remove(&export.index),
                        ExternalKind::Table => _ = self.tables.remove(&export.index),
                        ExternalKind::Func => functions.push(export.index),
                        _ => {}
                    }
                }
                // The host can put an export into a table that it shares.
                if self.tables.len() < module.tables.len() {
                    self.referenced.append(&mut functions);
                }
            }
            Payload::ElementSection(segments) => {
                segments.into_iter().try_for_each(|segment| self.apply(segment?))?;
            }
            Payload::CodeSectionEntry(body) => self.bodies.push(body),
            _ => {}
        }
        Ok(())
    }

    fn apply(&mut self, segment: Element) -> Result<()> {
        let items: Vec<Option<u32>> = match segment.items {
            ElementItems::Functions(items) => {
                items.into_iter().map(|item| item.map(Some)).collect::<Result<_>>()?
            }
            ElementItems::Expressions(_, items) => {
                items.into_iter().map(|item| lone_function(&item?)).collect::<Result<_>>()?
            }
        };
        self.referenced.extend(items.iter().flatten());
        let ElementKind::Active { table_index, offset_expr } = segment.kind else { return Ok(()) };
        let table = table_index.unwrap_or(0);
        if self.first_own_table.is_none_or(|first| table < first) {
            // If a later segment traps, these functions can still be called, and they find this
            // module's own tables half filled.
            self.tables.clear();
        }
        let Some(start) = lone_literal(&offset_expr)? else {
            self.tables.remove(&table);
            return Ok(());
        };
        if let Some(slots) = self.tables.get_mut(&table) {
            for (slot, item) in (start.bits() as u64..=u64::MAX).zip(items) {
                match item {
                    Some(function) => slots.insert(slot, function),
                    None => slots.remove(&slot),
                };
            }
        }
        Ok(())
    }
}

fn lone_function(expression: &ConstExpr) -> Result<Option<u32>> {
    let mut operators = expression.get_operators_reader();
    Ok(match operators.read()? {
        Operator::RefFunc { function_index } if operators.is_end_then_eof() => Some(function_index),
        _ => None,
    })
}
