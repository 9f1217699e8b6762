//! What a module's sections say about its globals, tables and data, before its code is looked at.

use super::data::Image;
use super::flows::{Place, Source};
use crate::ir::{Const, ModuleInfo, Type};
use crate::parse::lone_literal;
use crate::profile::Guide;
use rustc_hash::FxHashMap;
use std::collections::BTreeMap;
use std::ops::Range;
use wasmparser::{
    ConstExpr, Data, DataKind, Element, ElementItems, ElementKind, Export, ExternalKind,
    FunctionBody, KnownCustom, Name, Operator, Parser, Payload, Result, TableInit, TypeRef,
};

#[derive(Default)]
pub struct Sections<'a> {
    pub bodies: Vec<FunctionBody<'a>>,
    pub exports: Vec<Export<'a>>,
    pub start: Option<u32>,
    /// The first values of the mutable globals that are defined with a literal.
    pub globals: FxHashMap<u32, Const>,
    /// What the tables start with, of those that are defined here and filled at literal offsets.
    /// `None` is a slot that is not known, and the slots that are not listed are null.
    pub tables: FxHashMap<u32, BTreeMap<u64, Option<u32>>>,
    /// The functions that a segment or a constant expression refers to.
    pub referenced: Vec<u32>,
    /// What segments and constant expressions put where.
    pub initial: FxHashMap<Place, Vec<Source>>,
    /// What the first memory starts with.
    pub image: Image<'a>,
    /// Where in that each data segment goes, if it does.
    pub segments: Vec<Option<Range<u64>>>,
    pub global_names: Vec<(u32, &'a str)>,
    pub segment_names: Vec<(u32, &'a str)>,
    pub guide: Guide,
    pub imported_globals: u32,
    pub imported_tables: u32,
    /// Whether the first memory is imported, or filled in a way that `image` does not show.
    pub has_unknown_data: bool,
    /// Whether the type of an import, an export or a tag has a reference in it.
    pub shares_references: bool,
}

impl<'a> Sections<'a> {
    pub fn read(wasm: &'a [u8], module: &ModuleInfo) -> Result<Self> {
        let mut sections = Sections::default();
        Parser::new(0).parse_all(wasm).try_for_each(|payload| sections.absorb(payload?, module))?;
        Ok(sections)
    }

    fn absorb(&mut self, payload: Payload<'a>, module: &ModuleInfo) -> Result<()> {
        let has_references = |ty: u32| {
            let ty = module.func_type(ty);
            ty.params().iter().chain(ty.results()).any(Type::is_reference_type)
        };
        match payload {
            Payload::ImportSection(imports) => {
                for import in imports.into_imports() {
                    let ty = import?.ty;
                    self.imported_tables += u32::from(matches!(ty, TypeRef::Table(_)));
                    self.imported_globals += u32::from(matches!(ty, TypeRef::Global(_)));
                    self.has_unknown_data |= matches!(ty, TypeRef::Memory(_));
                    self.shares_references |= match ty {
                        TypeRef::Func(ty) | TypeRef::FuncExact(ty) => has_references(ty),
                        TypeRef::Tag(tag) => has_references(tag.func_type_idx),
                        TypeRef::Global(global) => global.content_type.is_reference_type(),
                        TypeRef::Table(_) => true,
                        TypeRef::Memory(_) => false,
                    };
                }
            }
            // The host can take apart an exception that nothing catches.
            Payload::TagSection(_) => {
                self.shares_references |= module.tags.iter().any(|&ty| has_references(ty));
            }
            Payload::TableSection(tables) => {
                for (index, table) in (self.imported_tables..).zip(tables) {
                    match table?.init {
                        TableInit::RefNull => _ = self.tables.insert(index, BTreeMap::new()),
                        TableInit::Expr(first) => {
                            self.evaluate(&first, Some(Place::Table(index)), module)?;
                        }
                    }
                }
            }
            Payload::GlobalSection(globals) => {
                for (index, global) in (self.imported_globals..).zip(globals) {
                    let global = global?;
                    self.evaluate(&global.init_expr, Some(Place::Global(index)), module)?;
                    let value = lone_literal(&global.init_expr)?.filter(|_| global.ty.mutable);
                    self.globals.extend(value.map(|value| (index, value)));
                }
            }
            Payload::ExportSection(exports) => {
                self.exports = exports.into_iter().collect::<Result<_>>()?;
                self.shares_references |= self.exports.iter().any(|export| {
                    let index = export.index as usize;
                    match export.kind {
                        ExternalKind::Func | ExternalKind::FuncExact => {
                            has_references(module.functions[index])
                        }
                        ExternalKind::Global => module.globals[index].ty.is_reference_type(),
                        ExternalKind::Table => true,
                        ExternalKind::Memory | ExternalKind::Tag => false,
                    }
                });
            }
            Payload::CustomSection(section)
                if let KnownCustom::BranchHints(hints) = section.as_known() =>
            {
                self.guide.add_hints(hints);
            }
            Payload::StartSection { func, .. } => self.start = Some(func),
            Payload::ElementSection(segments) => {
                segments.into_iter().try_for_each(|segment| self.fill_table(segment?, module))?;
            }
            Payload::DataSection(segments) => {
                segments.into_iter().try_for_each(|segment| self.fill_memory(segment?))?;
            }
            Payload::CodeSectionEntry(body) => self.bodies.push(body),
            Payload::CustomSection(section) if let KnownCustom::Name(all) = section.as_known() => {
                for subsection in all.map_while(Result::ok) {
                    let (list, names) = match subsection {
                        Name::Global(names) => (&mut self.global_names, names),
                        Name::Data(names) => (&mut self.segment_names, names),
                        _ => continue,
                    };
                    let names = names.into_iter().map_while(Result::ok);
                    list.extend(names.map(|naming| (naming.index, naming.name)));
                }
            }
            _ => {}
        }
        Ok(())
    }

    /// Notes what `expression` puts in `place` and in the objects that it makes.
    fn evaluate(
        &mut self,
        expression: &ConstExpr,
        place: Option<Place>,
        module: &ModuleInfo,
    ) -> Result<Source> {
        use Operator::*;
        let mut stack = Vec::new();
        for operator in expression.get_operators_reader() {
            // How many operands it takes, and whether each is a field of its own.
            let (operands, are_fields, result) = match operator? {
                End => break,
                RefFunc { function_index } => {
                    self.referenced.push(function_index);
                    (0, false, Source::Function(function_index))
                }
                RefNull { .. } => (0, false, Source::Null),
                I32Const { value } => (0, false, Source::Int(value.cast_unsigned().into())),
                GlobalGet { global_index } => (0, false, Source::In(Place::Global(global_index))),
                StructNew { struct_type_index: ty } => {
                    (module.fields(ty).len(), true, Source::Unknown)
                }
                StructNewDesc { struct_type_index: ty } => {
                    (module.fields(ty).len() + 1, true, Source::Unknown)
                }
                ArrayNewFixed { array_size, .. } => (array_size as usize, false, Source::Unknown),
                ArrayNew { .. } | I32Add | I32Sub | I32Mul | I64Add | I64Sub | I64Mul => {
                    (2, false, Source::Unknown)
                }
                StructNewDefaultDesc { .. }
                | ArrayNewDefault { .. }
                | RefI31
                | RefI31Shared
                | AnyConvertExtern
                | ExternConvertAny => (1, false, Source::Unknown),
                _ => (0, false, Source::Unknown),
            };
            for (field, operand) in (0..).zip(stack.split_off(stack.len() - operands)) {
                // No operator in a constant expression computes a function.
                if operand != Source::Unknown {
                    let field = Place::Field(if are_fields { field } else { 0 });
                    self.initial.entry(field).or_default().push(operand);
                }
            }
            stack.push(result);
        }
        let value = stack.pop().unwrap_or(Source::Unknown);
        place.inspect(|&place| self.initial.entry(place).or_default().push(value));
        Ok(value)
    }

    fn fill_table(&mut self, segment: Element, module: &ModuleInfo) -> Result<()> {
        let before = self.referenced.len();
        let items: Vec<Source> = match segment.items {
            ElementItems::Functions(items) => {
                let functions = items.into_iter().collect::<Result<Vec<_>>>()?;
                self.referenced.extend(&functions);
                functions.into_iter().map(Source::Function).collect()
            }
            ElementItems::Expressions(_, items) => {
                let evaluate = |item: Result<_>| self.evaluate(&item?, None, module);
                items.into_iter().map(evaluate).collect::<Result<_>>()?
            }
        };
        let (table, offset) = match segment.kind {
            ElementKind::Active { table_index, offset_expr } => {
                (table_index.unwrap_or(0), lone_literal(&offset_expr)?)
            }
            ElementKind::Passive => return Ok(()),
            ElementKind::Declared => {
                self.referenced.truncate(before);
                return Ok(());
            }
        };
        self.initial.entry(Place::Table(table)).or_default().extend(&items);
        if table < self.imported_tables {
            // If a later segment traps, these functions can still be called, and they find this
            // module's own tables and memories half filled.
            self.tables.clear();
            self.has_unknown_data = true;
        }
        let Some(start) = offset else {
            self.tables.remove(&table);
            return Ok(());
        };
        if let Some(slots) = self.tables.get_mut(&table) {
            for (slot, item) in (start.bits() as u64..=u64::MAX).zip(items) {
                match item {
                    Source::Function(function) => slots.insert(slot, Some(function)),
                    Source::Null => slots.remove(&slot),
                    _ => slots.insert(slot, None),
                };
            }
        }
        Ok(())
    }

    fn fill_memory(&mut self, segment: Data<'a>) -> Result<()> {
        let mut place = None;
        if let DataKind::Active { memory_index: 0, offset_expr } = segment.kind {
            let start = lone_literal(&offset_expr)?.map(|start| start.bits() as u64);
            place = start.and_then(|at| Some(at..at.checked_add(segment.data.len() as u64)?));
            match &place {
                Some(place) => self.image.write(place.start, segment.data),
                None => self.has_unknown_data = true,
            }
        }
        self.segments.push(place);
        Ok(())
    }
}
