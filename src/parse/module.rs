//! Reads the declarations of a core module.

use crate::ir::{Const, Global, ModuleInfo};
use wasmparser::{
    ConstExpr, GlobalType, KnownCustom, Name, NameSectionReader, Operator, Parser, Payload, Result,
    TypeRef,
};

impl<'a> ModuleInfo<'a> {
    /// `wasm` is a core module whose sections are valid.
    pub fn read(wasm: &'a [u8]) -> Result<Self> {
        let mut info = ModuleInfo::default();
        Parser::new(0).parse_all(wasm).try_for_each(|payload| info.absorb(payload?))?;
        Ok(info)
    }

    fn absorb(&mut self, payload: Payload<'a>) -> Result<()> {
        match payload {
            Payload::TypeSection(groups) => {
                for group in groups {
                    self.types.extend(group?.into_types().map(|ty| ty.composite_type.inner));
                }
            }
            Payload::ImportSection(imports) => {
                for import in imports.into_imports() {
                    match import?.ty {
                        TypeRef::Func(ty) | TypeRef::FuncExact(ty) => {
                            self.functions.push(ty);
                            self.imported_functions += 1;
                        }
                        TypeRef::Table(ty) => self.tables.push(ty),
                        TypeRef::Memory(ty) => self.memories.push(ty),
                        TypeRef::Global(ty) => self.add_global(ty, None),
                        TypeRef::Tag(tag) => self.tags.push(tag.func_type_idx),
                    }
                }
            }
            Payload::FunctionSection(types) => {
                types.into_iter().try_for_each(|ty| ty.map(|ty| self.functions.push(ty)))?;
            }
            Payload::TableSection(tables) => {
                tables.into_iter().try_for_each(|table| table.map(|t| self.tables.push(t.ty)))?;
            }
            Payload::MemorySection(types) => {
                types.into_iter().try_for_each(|ty| ty.map(|ty| self.memories.push(ty)))?;
            }
            Payload::TagSection(tags) => {
                tags.into_iter()
                    .try_for_each(|tag| tag.map(|t| self.tags.push(t.func_type_idx)))?;
            }
            Payload::GlobalSection(globals) => {
                for global in globals {
                    let global = global?;
                    self.add_global(global.ty, lone_literal(&global.init_expr)?);
                }
            }
            Payload::CustomSection(section) => {
                if let KnownCustom::Name(names) = section.as_known() {
                    self.add_names(names);
                }
            }
            _ => {}
        }
        Ok(())
    }

    fn add_global(&mut self, ty: GlobalType, literal: Option<Const>) {
        let literal = literal.filter(|_| !ty.mutable);
        self.globals.push(Global { ty: ty.content_type, mutable: ty.mutable, literal });
    }

    /// A damaged name section does not make a module invalid, so this takes what it can read.
    fn add_names(&mut self, names: NameSectionReader<'a>) {
        for subsection in names.map_while(Result::ok) {
            if let Name::Function(names) = subsection {
                let names = names.into_iter().map_while(Result::ok);
                self.function_names.extend(names.map(|naming| (naming.index, naming.name)));
            }
        }
    }
}

/// The value of a constant expression that is one numeric or vector literal.
pub fn lone_literal(expression: &ConstExpr) -> Result<Option<Const>> {
    let mut operators = expression.get_operators_reader();
    let first = literal(&operators.read()?);
    Ok(first.filter(|_| operators.is_end_then_eof()))
}

/// The value of a numeric or vector `const` operator.
#[inline]
pub fn literal(operator: &Operator) -> Option<Const> {
    Some(match operator {
        Operator::I32Const { value } => Const::I32(value.cast_unsigned()),
        Operator::I64Const { value } => Const::I64(value.cast_unsigned()),
        Operator::F32Const { value } => Const::F32(value.bits()),
        Operator::F64Const { value } => Const::F64(value.bits()),
        Operator::V128Const { value } => Const::V128(*value.bytes()),
        _ => return None,
    })
}
