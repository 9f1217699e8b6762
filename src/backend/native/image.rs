//! Collects the machine code of one artifact, and links it.

use super::artifact::GoOn;
use super::{Code, Loader, kernel, origins};
use crate::backend::wasm::code::Body;
use anyhow::{Context, Result};
use rayon::prelude::*;
use std::any::Any;
use std::collections::BTreeSet;
use wasmparser::{BinaryReader, FunctionBody};
use wasmtime_cranelift::CompiledFunction;
use wasmtime_environ::{
    CompiledFunctionBody, CompiledFunctionsTable, CompiledFunctionsTableBuilder,
    CompiledModuleInfo, FilePos, FuncKey, FunctionBodyData, ModuleTranslation, ModuleTypesBuilder,
    ObjectBuilder, ObjectKind, PrimaryMap, StaticModuleIndex,
};

/// How much of a function's name goes into its symbol.
const MOST_NAME_CHARS: usize = 96;

struct Entry {
    key: FuncKey,
    symbol: String,
    /// A [`CompiledFunction`].
    code: Box<dyn Any + Send + Sync>,
    start: FilePos,
    needs_gc_heap: bool,
}

pub struct Image<'a> {
    pub loader: &'a Loader,
    go_on: GoOn<'a>,
    entries: Vec<Entry>,
}

type Linked<'a> =
    (ObjectBuilder<'a>, CompiledFunctionsTable, PrimaryMap<StaticModuleIndex, CompiledModuleInfo>);

impl<'a> Image<'a> {
    pub fn new(loader: &'a Loader, go_on: GoOn<'a>) -> Self {
        Image { loader, go_on, entries: Vec::new() }
    }

    pub fn add_ours(
        &mut self,
        key: FuncKey,
        translation: &ModuleTranslation,
        body: &FunctionBody,
        Code { function: code, companions, needs_gc_heap, .. }: Code,
    ) {
        let (symbol, start) = (symbol(key, Some(translation)), start_of(body));
        for (number, (key, code)) in companions.into_iter().enumerate() {
            let symbol = format!("{symbol}::kernel[{number}]");
            self.entries.push(Entry { key, symbol, code, start, needs_gc_heap: false });
        }
        self.entries.push(Entry { key, symbol, code, start, needs_gc_heap });
    }

    pub fn add_declined(
        &mut self,
        functions: Vec<(FuncKey, FunctionBodyData, Option<Body>)>,
        translation: &ModuleTranslation,
        types: &ModuleTypesBuilder,
    ) -> Result<()> {
        let Image { loader, go_on, .. } = *self;
        self.add_all(functions.into_par_iter().map(|(key, input, rewritten)| {
            go_on()?;
            let (symbol, original) = (symbol(key, Some(translation)), input.body.range());
            let body = rewritten.as_ref().map_or(input.body, |new| {
                FunctionBody::new(BinaryReader::new_features(
                    &new.bytes,
                    original.start,
                    loader.features,
                ))
            });
            let input = FunctionBodyData { validator: input.validator, body: body.clone() };
            let code = loader.stock.compile_function(translation, key, input, types, &symbol)?;
            let mut entry = finish(loader, key, symbol, code, Some(body))?;
            if let Some(new) = &rewritten {
                let code = entry.code.downcast_mut().context("the compiler is not Cranelift")?;
                origins::restore(code, new, original, loader.tunables.generate_address_map);
            }
            Ok(entry)
        }))
    }

    pub fn add_trampolines(
        &mut self,
        keys: Vec<FuncKey>,
        translation: Option<&ModuleTranslation>,
        types: &ModuleTypesBuilder,
    ) -> Result<()> {
        let stock = &self.loader.stock;
        self.add_glue(keys, translation, |key, symbol| {
            Ok(stock.compile_trampoline(translation, key, types, symbol)?)
        })
    }

    /// Adds code that has no Wasm body. `compile` gets its key and its symbol.
    pub fn add_glue(
        &mut self,
        keys: Vec<FuncKey>,
        translation: Option<&ModuleTranslation>,
        compile: impl Fn(FuncKey, &str) -> Result<CompiledFunctionBody> + Sync,
    ) -> Result<()> {
        let Image { loader, go_on, .. } = *self;
        self.add_all(keys.into_par_iter().map(|key| {
            go_on()?;
            let symbol = symbol(key, translation);
            let code = compile(key, &symbol)?;
            finish(loader, key, symbol, code, None)
        }))
    }

    /// Reports the first error in order, whichever thread met one first.
    fn add_all(&mut self, entries: impl ParallelIterator<Item = Result<Entry>>) -> Result<()> {
        for entry in entries.collect::<Vec<_>>() {
            self.entries.push(entry?);
        }
        Ok(())
    }

    /// The ways out to the host and to the runtime, which belong to no one module.
    fn add_exits(&mut self, types: &ModuleTypesBuilder) -> Result<()> {
        let to_host = types.trampoline_types().map(|(_, ty)| FuncKey::WasmToArrayTrampoline(ty));
        self.add_trampolines(BTreeSet::from_iter(to_host).into_iter().collect(), None, types)?;
        let code = self.entries.iter().filter_map(|e| e.code.downcast_ref::<CompiledFunction>());
        let callees = code.flat_map(|code| code.relocations()).map(|call| call.reloc_target);
        let builtins = BTreeSet::from_iter(callees.filter(|key| {
            matches!(
                key,
                FuncKey::WasmToBuiltinTrampoline(_) | FuncKey::PatchableToBuiltinTrampoline(_)
            )
        }));
        self.add_trampolines(builtins.into_iter().collect(), None, types)
    }

    /// Gives an object that lacks only its metadata, and the parts of that.
    pub fn link<'w>(
        mut self,
        kind: ObjectKind,
        types: &ModuleTypesBuilder,
        translations: impl IntoIterator<Item = ModuleTranslation<'w>>,
    ) -> Result<Linked<'a>> {
        self.add_exits(types)?;
        let Image { loader, mut entries, .. } = self;
        let mut object = loader.stock.object(kind)?;
        for (name, bytes) in &loader.fixed_sections {
            let segment = object.segment_name(object::write::StandardSegment::Data).to_vec();
            let kind = object::SectionKind::ReadOnlyData;
            let section = object.add_section(segment, name.as_bytes().into(), kind);
            object.set_section_data(section, bytes.clone(), 1);
        }

        // The function table wants the order of the keys.
        entries.sort_unstable_by_key(|entry| entry.key);
        let needs_gc_heap = entries.iter().any(|entry| entry.needs_gc_heap);
        let (text, starts): (Vec<_>, Vec<_>) =
            entries.into_iter().map(|e| ((e.symbol, e.key, e.code), e.start)).unzip();
        let find = |_, key| text.binary_search_by_key(&key, |f| f.1).expect("a compiled callee");
        let places = loader.stock.append_code(&mut object, &text, &find)?;
        let mut table = CompiledFunctionsTableBuilder::new();
        for (((_, key, _), (_, place)), start) in text.into_iter().zip(places).zip(starts) {
            if !kernel::is_key(key) {
                table.push_func(key, place, start);
            }
        }

        let (mut object, mut modules) = (ObjectBuilder::new(object, &loader.tunables), Vec::new());
        for mut translation in translations {
            translation.module.needs_gc_heap |= needs_gc_heap;
            modules.push(object.append(translation)?);
        }
        Ok((object, table.finish(), modules.into_iter().collect()))
    }
}

/// Wasmtime's compiler stops at Cranelift's IR, so that it can inline. This goes on from there.
fn finish(
    loader: &Loader,
    key: FuncKey,
    symbol: String,
    mut function: CompiledFunctionBody,
    body: Option<FunctionBody>,
) -> Result<Entry> {
    let start = body.as_ref().map_or(FilePos::none(), start_of);
    let compiler = loader.stock.inlining_compiler().context("the compiler is not Cranelift")?;
    compiler.finish_compiling(&mut function, body, &symbol)?;
    Ok(Entry { key, symbol, code: function.code, start, needs_gc_heap: function.needs_gc_heap })
}

fn start_of(body: &FunctionBody) -> FilePos {
    FilePos::new(body.range().start as u32)
}

/// Wasm functions have the symbols that Wasmtime gives them, which profilers and scripts know.
fn symbol(key: FuncKey, translation: Option<&ModuleTranslation>) -> String {
    match (key, translation) {
        (FuncKey::DefinedWasmFunction(module, index), Some(translation)) => {
            let index = translation.module.func_index(index);
            let mut symbol = format!("wasm[{}]::function[{}]", module.as_u32(), index.as_u32());
            if let Some(name) = translation.debuginfo.name_section.func_names.get(&index) {
                let printable = name.chars().map(|c| if c.is_ascii_graphic() { c } else { '?' });
                symbol.extend("::".chars().chain(printable.take(MOST_NAME_CHARS)));
            }
            symbol
        }
        (FuncKey::WasmToBuiltinTrampoline(builtin), _) => format!("builtin::{}", builtin.name()),
        (FuncKey::PatchableToBuiltinTrampoline(builtin), _) => {
            format!("preserving_builtin::{}", builtin.name())
        }
        _ => {
            let (namespace, index) = key.into_raw_parts();
            format!("{:?}[{namespace:x}][{index}]", key.kind())
        }
    }
}
