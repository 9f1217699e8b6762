//! What a function needs to know about its module.

use super::{Const, Type};
use rustc_hash::FxHashMap;
use wasmparser::{
    AbstractHeapType, CompositeInnerType, FieldType, FuncType, HeapType, MemoryType, RefType,
    TableType,
};

/// Each list is one of the module's index spaces, imports first.
#[derive(Clone, Debug, Default)]
pub struct ModuleInfo<'a> {
    pub types: Vec<CompositeInnerType>,
    /// The index of each function's type.
    pub functions: Vec<u32>,
    pub imported_functions: u32,
    pub tables: Vec<TableType>,
    pub memories: Vec<MemoryType>,
    pub globals: Vec<Global>,
    /// The index of each tag's type.
    pub tags: Vec<u32>,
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
    /// The same, free of the module's bytes.
    pub fn without_names(self) -> ModuleInfo<'static> {
        let ModuleInfo {
            types,
            functions,
            imported_functions,
            tables,
            memories,
            globals,
            tags,
            ..
        } = self;
        let function_names = FxHashMap::default();
        ModuleInfo {
            types,
            functions,
            imported_functions,
            tables,
            memories,
            globals,
            tags,
            function_names,
        }
    }

    pub fn func_type(&self, ty: u32) -> &FuncType {
        match &self.types[ty as usize] {
            CompositeInnerType::Func(ty) => ty,
            _ => panic!("validation allows only a function type here"),
        }
    }

    /// The fields of a struct type, or the element of an array type.
    pub fn fields(&self, ty: u32) -> &[FieldType] {
        match &self.types[ty as usize] {
            CompositeInnerType::Struct(ty) => &ty.fields,
            CompositeInnerType::Array(ty) => std::slice::from_ref(&ty.0),
            _ => panic!("validation allows only the type of an object here"),
        }
    }

    /// What an exception with this tag carries.
    pub fn payload(&self, tag: u32) -> &[Type] {
        self.func_type(self.tags[tag as usize]).params()
    }

    /// The type that has `ty` and all its relatives as subtypes. `None` for the references that
    /// hoist does not know: shared and exact ones, and continuations.
    pub fn top(&self, ty: Type) -> Option<Type> {
        use AbstractHeapType as A;
        let Type::Ref(reference) = ty else { return Some(ty) };
        Some(Type::Ref(match reference.heap_type() {
            HeapType::Abstract { shared: false, ty } => match ty {
                A::Func | A::NoFunc => RefType::FUNCREF,
                A::Extern | A::NoExtern => RefType::EXTERNREF,
                A::Exn | A::NoExn => RefType::EXNREF,
                A::Any | A::Eq | A::Struct | A::Array | A::I31 | A::None => RefType::ANYREF,
                A::Cont | A::NoCont => return None,
            },
            HeapType::Concrete(index) => match self.types[index.as_module_index()? as usize] {
                CompositeInnerType::Func(_) => RefType::FUNCREF,
                CompositeInnerType::Struct(_) | CompositeInnerType::Array(_) => RefType::ANYREF,
                CompositeInnerType::Cont(_) => return None,
            },
            HeapType::Abstract { shared: true, .. } | HeapType::Exact(_) => return None,
        }))
    }

    pub fn function_type(&self, function: u32) -> &FuncType {
        self.func_type(self.functions[function as usize])
    }
}
