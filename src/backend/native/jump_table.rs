//! A constant table of functions as data among x86-64 code.
//!
//! Each slot is two words: the module's number for the function's type, and the distance from the
//! slot's end to the function. The linker fills that in as it would for a call.

use super::{Code, Environment, codegen, kernel};
use crate::program::ConstantTable;
use cranelift_codegen::binemit::Reloc;
use cranelift_codegen::ir::{ExternalName, UserExternalName};
use cranelift_codegen::{MachBuffer, isa::x64};
use cranelift_entity::PrimaryMap;
use wasmtime_environ::{FuncIndex, FuncKey, TableIndex};

pub const SLOT_SIZE: i64 = 8;
/// Where in a slot the distance is.
pub const DISTANCE: i32 = 4;
/// The type of a null slot.
pub const NULL: u32 = u32::MAX;

const INT3: u8 = 0xcc;

pub fn key(env: &Environment, table: u32) -> FuncKey {
    kernel::table_key(env.module.module_index.as_u32(), table)
}

/// Has the copy of table `number` linked along with `code`.
pub fn attach(env: &Environment, number: u32, table: &ConstantTable, code: &mut Code) {
    let (module, mut buffer) = (env.module, MachBuffer::<x64::Inst>::new());
    let (size, mut callees) =
        (module.tables[TableIndex::from_u32(number)].limits.min, PrimaryMap::new());
    for slot in 0..size {
        let Some(function) = table.function_at(slot).map(FuncIndex::from_u32) else {
            // A mispredicted call stops at the end of the table.
            buffer.put4(NULL);
            buffer.put4(((size - 1 - slot) * SLOT_SIZE as u64) as u32);
            continue;
        };
        let own = module.defined_func_index(function).expect("a table of defined functions");
        let (namespace, index) =
            FuncKey::DefinedWasmFunction(module.module_index, own).into_raw_parts();
        let name = ExternalName::User(callees.push(UserExternalName { namespace, index }));
        buffer
            .put4(env.type_number(module.functions[function].signature.unwrap_module_type_index()));
        buffer.add_reloc(Reloc::X86CallPCRel4, &name, -4);
        buffer.put4(0);
    }
    buffer.put1(INT3);
    code.companions.push((key(env, number), codegen::without_frame(buffer, callees)));
}
