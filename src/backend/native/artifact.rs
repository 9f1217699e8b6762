//! From a module or a component to a finished artifact.

use super::image::Image;
use super::{Code, Environment, Loader};
use crate::backend::wasm::code::Body;
use anyhow::Result;
use rayon::prelude::*;
use wasmparser::{FuncToValidate, FunctionBody, Parser, Validator};
use wasmtime_environ::component::{
    CompiledComponentInfo, ComponentArtifacts, ComponentTranslation, ComponentTypesBuilder,
    Translator, UnsafeIntrinsic,
};
use wasmtime_environ::{
    Abi, FinishedObject, FuncKey, FunctionBodyData, ModuleEnvironment, ModuleTranslation,
    ModuleTypesBuilder, ObjectKind, ScopeVec, StaticModuleIndex, WasmChecksum,
};

/// What there is of one function.
pub enum Supply {
    Code(Code),
    /// A valid body for Wasmtime's compiler to take in place of the original.
    Body(Body),
}

/// Gets one of the input's modules and the valid bodies of its functions, and answers for each.
/// Wasmtime's compiler takes those that have nothing.
pub type Compile<'a> = dyn FnMut(&Environment, &[FunctionBody]) -> Result<Vec<Option<Supply>>> + 'a;

/// Asked before each function that Wasmtime compiles. An error ends the build.
pub type GoOn<'a> = &'a (dyn Fn() -> Result<()> + Sync);

/// Validates and compiles the binary `wasm`.
pub fn build(loader: &Loader, go_on: GoOn, wasm: &[u8], compile: &mut Compile) -> Result<Vec<u8>> {
    let image = Image::new(loader, go_on);
    if Parser::is_component(wasm) {
        build_component(image, wasm, compile)
    } else {
        build_module(image, wasm, compile)
    }
}

fn build_module(mut image: Image, wasm: &[u8], compile: &mut Compile) -> Result<Vec<u8>> {
    let loader = image.loader;
    let mut validator = Validator::new_with_features(loader.features);
    let mut types = ModuleTypesBuilder::new(&validator);
    let mut parser = Parser::new(0);
    parser.set_features(loader.features);
    let only = StaticModuleIndex::from_u32(0);
    let mut translation =
        ModuleEnvironment::new(&loader.tunables, &mut validator, &mut types, only)
            .translate(parser, wasm)?;
    settle_initializers(loader, &mut translation, &mut types);

    add_module(&mut image, &mut translation, &types, Some(compile))?;
    let (mut object, table, modules) = image.link(ObjectKind::Module, &types, [translation])?;
    object.serialize_info(&(&modules[only], table, types.finish()));
    Ok(Vec::finish_object(object, &())?)
}

fn build_component(mut image: Image, wasm: &[u8], compile: &mut Compile) -> Result<Vec<u8>> {
    let (loader, adapters) = (image.loader, ScopeVec::new());
    let mut validator = Validator::new_with_features(loader.features);
    let mut types = ComponentTypesBuilder::new(&validator);
    let (component, mut translations) =
        Translator::new(&loader.tunables, &mut validator, &mut types, &adapters).translate(wasm)?;
    for translation in translations.values_mut() {
        settle_initializers(loader, translation, types.module_types_builder_mut());
    }

    let core_types = types.module_types_builder();
    for translation in translations.values_mut() {
        // Wasmtime writes the adapter modules itself, and expands their imports in line.
        let is_input = wasm.as_ptr_range().contains(&translation.wasm.as_ptr());
        add_module(&mut image, translation, core_types, is_input.then_some(&mut *compile))?;
    }
    add_component_glue(&mut image, &component, &types)?;
    let translations = translations.into_iter().map(|(_, translation)| translation);
    let (mut object, table, static_modules) =
        image.link(ObjectKind::Component, core_types, translations)?;

    let (types, ty) = types.finish(&component.component);
    let info = CompiledComponentInfo { component: component.component };
    let checksum = WasmChecksum::from_binary(wasm, loader.tunables.recording);
    object.serialize_info(&ComponentArtifacts { ty, types, table, info, static_modules, checksum });
    Ok(Vec::finish_object(object, &())?)
}

fn settle_initializers(
    loader: &Loader,
    translation: &mut ModuleTranslation,
    types: &mut ModuleTypesBuilder,
) {
    let page = loader.stock.page_size_align();
    translation.finalize_memory_init(&loader.tunables, page, loader.dense_image_size, types);
    translation.finalize_table_init(&loader.tunables, types);
}

fn add_module(
    image: &mut Image,
    translation: &mut ModuleTranslation,
    types: &ModuleTypesBuilder,
    compile: Option<&mut Compile>,
) -> Result<()> {
    let inputs = std::mem::take(&mut translation.function_body_inputs);
    let (loader, translation) = (image.loader, &*translation);
    let mut ours = Vec::new();
    if let Some(compile) = compile {
        validate(inputs.values().as_slice())?;
        let bodies: Vec<_> = inputs.values().map(|input| input.body.clone()).collect();
        ours = compile(&Environment::new(loader, translation, types), &bodies)?;
    }

    let (module, mut ours) = (&translation.module, ours.into_iter());
    let (mut declined, mut trampolines) = (Vec::new(), Vec::new());
    for (index, input) in inputs {
        let key = FuncKey::DefinedWasmFunction(module.module_index, index);
        match ours.next().flatten() {
            Some(Supply::Code(code)) => image.add_ours(key, translation, &input.body, code),
            Some(Supply::Body(body)) => declined.push((key, input, Some(body))),
            None => declined.push((key, input, None)),
        }
        if module.functions[module.func_index(index)].is_escaping() {
            trampolines.push(FuncKey::ArrayToWasmTrampoline(module.module_index, index));
        }
    }
    if !module.startup.is_none() {
        let startup = |abi| FuncKey::ModuleStartup(abi, module.module_index);
        trampolines.extend([Abi::Wasm, Abi::Array].map(startup));
    }
    image.add_declined(declined, translation, types)?;
    image.add_trampolines(trampolines, Some(translation), types)
}

/// Wasmtime's translation leaves bodies to whoever compiles them.
fn validate(inputs: &[FunctionBodyData]) -> Result<()> {
    let errors = inputs.par_iter().map_init(Default::default, |allocations, input| {
        let FuncToValidate { ref resources, index, ty, features } = input.validator;
        let function = FuncToValidate { resources, index, ty, features };
        let mut validator = function.into_validator(std::mem::take(allocations));
        let error = validator.validate(&input.body).err();
        *allocations = validator.into_allocations();
        error
    });
    errors.find_map_first(|error| error).map_or(Ok(()), |error| Err(error.into()))
}

fn add_component_glue(
    image: &mut Image,
    component: &ComponentTranslation,
    types: &ComponentTypesBuilder,
) -> Result<()> {
    let Loader { stock, tunables, .. } = image.loader;
    let mut keys = Vec::new();
    for abi in [Abi::Wasm, Abi::Array] {
        keys.extend(component.trampolines.keys().map(|n| FuncKey::ComponentTrampoline(abi, n)));
        let intrinsics = (0..).zip(&component.component.unsafe_intrinsics);
        let used = intrinsics.filter(|(_, ty)| ty.is_some());
        keys.extend(used.map(|(n, _)| FuncKey::UnsafeIntrinsic(abi, UnsafeIntrinsic::from_u32(n))));
    }
    image.add_glue(keys, None, |key, symbol| {
        let glue = stock.component_compiler();
        Ok(match key {
            FuncKey::UnsafeIntrinsic(abi, which) => {
                glue.compile_intrinsic(tunables, component, types, which, abi, symbol)?
            }
            _ => glue.compile_component_trampoline(
                component,
                types,
                key,
                key.abi(),
                tunables,
                symbol,
            )?,
        })
    })?;
    let types = types.module_types_builder();
    if component.component.num_resources != 0 && types.find_resource_drop_signature().is_some() {
        image.add_trampolines(vec![FuncKey::ResourceDropTrampoline], None, types)?;
    }
    Ok(())
}
