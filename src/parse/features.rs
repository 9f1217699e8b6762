//! Names what the IR does not cover.

use crate::Declined;
use crate::ir::{Callee, ModuleInfo, Op, Type};
use wasmparser::{FunctionBody, Operator};

fn proposal(operator: &Operator) -> &'static str {
    macro_rules! proposal {
        ($(@$proposal:ident $op:ident $({ $($field:tt)* })? => $visit:ident ($($arity:tt)*))*) => {
            match operator {
                $(Operator::$op { .. } => stringify!($proposal),)*
                _ => "an unknown operator",
            }
        };
    }
    wasmparser::for_each_operator!(proposal)
}

pub fn refuse_operator(operator: &Operator) -> Declined {
    Declined::Feature(proposal(operator).replace('_', " ").into())
}

/// Whether a valid body has an operator of Wasm's SIMD.
pub fn uses_simd(body: &FunctionBody) -> bool {
    const PREFIX: u8 = 0xfd;
    let operators = || body.get_operators_reader().into_iter().flatten().flatten();
    body.as_bytes().contains(&PREFIX) && operators().any(|operator| proposal(&operator) == "simd")
}

pub fn admit_types<'t>(types: impl IntoIterator<Item = &'t Type>) -> Result<(), Declined> {
    let plain =
        |&ty: &Type| !ty.is_reference_type() || ty == Type::FUNCREF || ty == Type::EXTERNREF;
    let all_plain = types.into_iter().all(plain);
    if all_plain { Ok(()) } else { Err(Declined::Feature("typed references".into())) }
}

/// Checks the memories and tables that `op` names. Its operands' types are checked apart.
pub fn admit_entities(op: Op, module: &ModuleInfo) -> Result<(), Declined> {
    let memory = |index: u32| match module.memories[index as usize].shared {
        true => Err(Declined::Feature("a shared memory".into())),
        false => Ok(()),
    };
    let table = |index: u32| admit_types(&[Type::Ref(module.tables[index as usize].element_type)]);
    match op {
        Op::Access(access) => memory(access.memory),
        Op::MemorySize(index)
        | Op::MemoryGrow(index)
        | Op::MemoryFill(index)
        | Op::MemoryInit { memory: index, .. } => memory(index),
        Op::MemoryCopy { to, from } => memory(to).and(memory(from)),
        Op::TableSize(index)
        | Op::TableInit { table: index, .. }
        | Op::Call(Callee::Indirect { table: index, .. }) => table(index),
        Op::TableCopy { to, from } => table(to).and(table(from)),
        _ => Ok(()),
    }
}
