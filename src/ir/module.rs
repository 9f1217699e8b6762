//! What a function needs to know about its module.

use super::{Const, Type};
use rustc_hash::FxHashMap;
use wasmparser::{FuncType, MemoryType, TableType};

/// Each list is one of the module's index spaces, imports first.
#[derive(Clone, Debug, Default)]
pub struct ModuleInfo<'a> {
    /// `None` for a type that is not a function's.
    pub types: Vec<Option<FuncType>>,
    /// The index of each function's type.
    pub functions: Vec<u32>,
    pub imported_functions: u32,
    pub tables: Vec<TableType>,
    pub memories: Vec<MemoryType>,
    pub globals: Vec<Global>,
    pub function_names: FxHashMap<u32, &'a str>,
}

#[derive(Clone, Copy, Debug)]
pub struct Global {
    pub ty: Type,
    pub mutable: bool,
    /// The value of an immutable global that one numeric or vector literal initializes.
    pub literal: Option<Const>,
}

impl ModuleInfo<'_> {
    pub fn func_type(&self, ty: u32) -> &FuncType {
        self.types[ty as usize].as_ref().expect("validation allows only a function type here")
    }

    pub fn function_type(&self, function: u32) -> &FuncType {
        self.func_type(self.functions[function as usize])
    }
}
