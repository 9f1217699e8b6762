//! What one function calls, refers to and changes.

use super::flows::Place;
use crate::ir::ModuleInfo;
use wasmparser::{FunctionBody, Operator, Result};

/// What tells whether a function is worth parsing for a caller.
#[derive(Clone, Copy, Default)]
pub struct Outline {
    pub operators: usize,
    /// The operators that do more than name a value or a block.
    pub weight: usize,
    pub has_loop: bool,
    /// A bit for each of the first locals that seems to decide a branch or the target of a call.
    pub deciding_locals: u32,
}

/// Each list is sorted, and has no duplicates.
#[derive(Default)]
pub struct Summary {
    pub outline: Outline,
    pub calls: Vec<u32>,
    /// The types of its indirect calls.
    pub called_types: Vec<u32>,
    /// The functions that it takes a reference to.
    pub references: Vec<u32>,
    /// Globals, tables and fields. Growing counts as writing.
    pub written: Vec<Place>,
    /// The literals that `is_notable` chose.
    pub literals: Vec<u32>,
    /// Those of them that are stored as a word, each after the offset of its store.
    pub stored: Vec<(u32, u32)>,
}

impl Summary {
    pub fn of(
        body: &FunctionBody,
        module: &ModuleInfo,
        is_notable: impl Fn(u64) -> bool,
    ) -> Result<Summary> {
        use Operator::*;
        let mut summary = Summary::default();
        let Summary { outline, calls, called_types, references, written, literals, stored } =
            &mut summary;
        // The local that each of the last operators read, and the literal that the last one was.
        let (mut recent, mut last_literal) = ([0u32; 3], None);
        let mut reader = body.get_operators_reader()?;
        while !reader.eof() {
            let operator = reader.read()?;
            let (mut read, mut literal) = (0, None);
            outline.operators += 1;
            outline.weight += usize::from(!is_weightless(&operator));
            match operator {
                LocalGet { local_index } => read = 1u32.checked_shl(local_index).unwrap_or(0),
                I32Const { value } if is_notable(value.cast_unsigned().into()) => {
                    literals.push(*literal.insert(value.cast_unsigned()));
                }
                I32Store { memarg } => {
                    stored.extend(u32::try_from(memarg.offset).ok().zip(last_literal))
                }
                Loop { .. } => outline.has_loop = true,
                If { .. } | BrIf { .. } | BrTable { .. } => {
                    outline.deciding_locals |= recent[0] | recent[1] | recent[2];
                }
                Call { function_index } | ReturnCall { function_index } => {
                    calls.push(function_index);
                }
                CallIndirect { type_index, .. }
                | ReturnCallIndirect { type_index, .. }
                | CallRef { type_index }
                | ReturnCallRef { type_index } => {
                    called_types.push(type_index);
                    outline.deciding_locals |= if recent[0] != 0 { recent[0] } else { recent[1] };
                }
                RefFunc { function_index } => references.push(function_index),
                StructNew { struct_type_index: ty } | StructNewDesc { struct_type_index: ty } => {
                    written.extend((0..module.fields(ty).len() as u32).map(Place::Field));
                }
                _ => written.extend(place_written(&operator)),
            }
            recent = [read, recent[0], recent[1]];
            last_literal = literal;
        }
        [calls, called_types, references, literals].into_iter().for_each(tidy);
        tidy(written);
        tidy(stored);
        Ok(summary)
    }
}

fn tidy<T: Ord>(list: &mut Vec<T>) {
    list.sort_unstable();
    list.dedup();
    list.shrink_to_fit();
}

fn is_weightless(operator: &Operator) -> bool {
    use Operator::*;
    matches!(operator, LocalGet { .. } | LocalSet { .. } | LocalTee { .. } | Drop | Nop)
        || matches!(operator, I32Const { .. } | I64Const { .. } | F32Const { .. } | F64Const { .. })
        || matches!(operator, Block { .. } | Loop { .. } | Else | End | Br { .. } | Return)
}

fn place_written(operator: &Operator) -> Option<Place> {
    use Operator::*;
    Some(match *operator {
        GlobalSet { global_index }
        | GlobalAtomicSet { global_index, .. }
        | GlobalAtomicRmwAdd { global_index, .. }
        | GlobalAtomicRmwSub { global_index, .. }
        | GlobalAtomicRmwAnd { global_index, .. }
        | GlobalAtomicRmwOr { global_index, .. }
        | GlobalAtomicRmwXor { global_index, .. }
        | GlobalAtomicRmwXchg { global_index, .. }
        | GlobalAtomicRmwCmpxchg { global_index, .. } => Place::Global(global_index),
        TableSet { table }
        | TableGrow { table }
        | TableFill { table }
        | TableInit { table, .. }
        | TableCopy { dst_table: table, .. }
        | TableAtomicSet { table_index: table, .. }
        | TableAtomicRmwXchg { table_index: table, .. }
        | TableAtomicRmwCmpxchg { table_index: table, .. } => Place::Table(table),
        StructSet { field_index, .. }
        | StructAtomicSet { field_index, .. }
        | StructAtomicRmwXchg { field_index, .. }
        | StructAtomicRmwCmpxchg { field_index, .. } => Place::Field(field_index),
        ArrayNew { .. }
        | ArrayNewFixed { .. }
        | ArrayNewElem { .. }
        | ArraySet { .. }
        | ArrayAtomicSet { .. }
        | ArrayAtomicRmwXchg { .. }
        | ArrayFill { .. }
        | ArrayInitElem { .. } => Place::Field(0),
        _ => return None,
    })
}
