//! What one function calls, refers to and changes.

use wasmparser::{FunctionBody, Operator, Result};

/// Each list is sorted, and has no duplicates.
#[derive(Default)]
pub struct Summary {
    pub operators: usize,
    pub calls: Vec<u32>,
    /// The types of its indirect calls.
    pub called_types: Vec<u32>,
    /// The functions that it takes a reference to.
    pub references: Vec<u32>,
    pub written_globals: Vec<u32>,
    /// Growing counts as writing.
    pub written_tables: Vec<u32>,
}

impl Summary {
    pub fn of(body: &FunctionBody) -> Result<Summary> {
        use Operator::*;
        let mut summary = Summary::default();
        let Summary { operators, calls, called_types, references, written_globals, written_tables } =
            &mut summary;
        let mut reader = body.get_operators_reader()?;
        while !reader.eof() {
            *operators += 1;
            match reader.read()? {
                Call { function_index } | ReturnCall { function_index } => {
                    calls.push(function_index);
                }
                CallIndirect { type_index, .. }
                | ReturnCallIndirect { type_index, .. }
                | CallRef { type_index }
                | ReturnCallRef { type_index } => called_types.push(type_index),
                RefFunc { function_index } => references.push(function_index),
                GlobalSet { global_index }
                | GlobalAtomicSet { global_index, .. }
                | GlobalAtomicRmwAdd { global_index, .. }
                | GlobalAtomicRmwSub { global_index, .. }
                | GlobalAtomicRmwAnd { global_index, .. }
                | GlobalAtomicRmwOr { global_index, .. }
                | GlobalAtomicRmwXor { global_index, .. }
                | GlobalAtomicRmwXchg { global_index, .. }
                | GlobalAtomicRmwCmpxchg { global_index, .. } => written_globals.push(global_index),
                TableSet { table }
                | TableGrow { table }
                | TableFill { table }
                | TableInit { table, .. }
                | TableCopy { dst_table: table, .. }
                | TableAtomicSet { table_index: table, .. }
                | TableAtomicRmwXchg { table_index: table, .. }
                | TableAtomicRmwCmpxchg { table_index: table, .. } => written_tables.push(table),
                _ => {}
            }
        }
        for list in [calls, called_types, references, written_globals, written_tables] {
            list.sort_unstable();
            list.dedup();
            list.shrink_to_fit();
        }
        Ok(summary)
    }
}
