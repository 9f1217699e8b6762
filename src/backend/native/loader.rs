//! What the engine that will load an artifact expects of it.
//!
//! An `Engine` keeps most of its settings private, but writes them into every artifact.

use anyhow::{Context, Result, anyhow, bail, ensure};
use cranelift_codegen::isa::{self, OwnedTargetIsa};
use cranelift_codegen::settings::{self, Configurable};
use object::read::elf::ElfFile64;
use object::{Endianness, FileFlags, Object, ObjectSection};
use serde::Deserialize;
use target_lexicon::{Architecture, Triple};
use wasmparser::WasmFeatures;
use wasmtime::Engine;
use wasmtime_environ::component::ComponentArtifacts;
use wasmtime_environ::{
    CompiledFunctionsTable, CompiledModuleInfo, Compiler, FlagValue, ModuleTypes, Tunables,
    VERSION, obj,
};

/// The Wasmtime releases whose layouts, metering and hardening hoist's code is tested against.
const TESTED_RELEASES: &[&str] = &["48.0.12"];
/// Wasmtime's default for `Config::memory_guaranteed_dense_image_size`, which no artifact records.
const DENSE_IMAGE_SIZE: u64 = 16 << 20;

type Flags<'a> = Vec<(&'a str, FlagValue<'a>)>;

/// The engine section, after its version stamp.
#[derive(Deserialize)]
struct Recorded<'a> {
    triple: &'a str,
    #[serde(borrow)]
    shared_flags: Flags<'a>,
    #[serde(borrow)]
    isa_flags: Flags<'a>,
    tunables: Tunables,
    features: u64,
}

pub struct Loader {
    pub tunables: Tunables,
    pub features: WasmFeatures,
    pub dense_image_size: u64,
    /// Wasmtime's compiler, which also links.
    pub stock: Box<dyn Compiler>,
    /// Compiles hoist's functions.
    pub isa: OwnedTargetIsa,
    /// Sections that are the same in all of this engine's artifacts.
    pub fixed_sections: Vec<(&'static str, Vec<u8>)>,
}

impl Loader {
    /// The inner error says why only Wasmtime's compiler can compile for this engine.
    pub fn of_engine(engine: &Engine) -> Result<Result<Loader, String>> {
        // The engine is of the release that hoist is linked with, whatever stamp it is told to write.
        let loader = Loader::read(&engine.precompile_module(b"\0asm\x01\0\0\0")?, None)?;
        let dense_image_size = engine.get_memory_guaranteed_dense_image_size();
        Ok(loader.map(|loader| Loader { dense_image_size, ..loader }))
    }

    /// As [`of_engine`](Self::of_engine), for the engine that made `artifact`.
    pub fn of_artifact(artifact: &[u8]) -> Result<Result<Loader, String>> {
        Loader::read(artifact, VERSION.split('.').next())
    }

    fn read(artifact: &[u8], stamp: Option<&str>) -> Result<Result<Loader, String>> {
        let not_artifact = "the model is not an artifact that Wasmtime compiled";
        let file = ElfFile64::<Endianness>::parse(artifact).context(not_artifact)?;
        let section = |name| -> Result<&[u8]> {
            Ok(file.section_by_name(name).context(not_artifact)?.data()?)
        };
        let engine = section(obj::ELF_WASM_ENGINE)?;
        let recorded = decode(&file, engine, section(obj::ELF_WASMTIME_INFO)?, stamp).with_context(|| {
            format!(
                "the model artifact is not in the format of Wasmtime {VERSION}, which this hoist \
                 is built for: move the host to that release, or build hoist against the host's"
            )
        })?;
        let triple: Triple = recorded.triple.parse().map_err(|error| anyhow!("{error}"))?;
        let features = WasmFeatures::from_bits_retain(recorded.features);
        if let Some(why) = unsupported(&triple, &recorded.tunables, features) {
            return Ok(Err(why));
        }

        // Naming the triple keeps this machine's CPU features out of the result.
        let mut stock = wasmtime_cranelift::builder(Some(triple.clone()))?;
        stock.set_tunables(recorded.tunables.clone())?;
        let (mut shared, mut isa) = (settings::builder(), isa::lookup(triple)?);
        let lists: [(&Flags, &mut dyn Configurable); 2] =
            [(&recorded.shared_flags, &mut shared), (&recorded.isa_flags, &mut isa)];
        for (flags, ours) in lists {
            for (name, value) in flags {
                stock.set(name, &value.to_string())?;
                ours.set(name, &value.to_string())?;
            }
        }
        // Cranelift's optimizer would move instructions that the passes have placed.
        shared.set("opt_level", "none")?;
        // Polishing needs to know where blocks start.
        shared.enable("machine_code_cfg_info")?;
        let bti = section(obj::ELF_WASM_BTI)?;
        Ok(Ok(Loader {
            tunables: recorded.tunables,
            features,
            dense_image_size: DENSE_IMAGE_SIZE,
            stock: stock.build()?,
            isa: isa.finish(settings::Flags::new(shared))?,
            fixed_sections: vec![
                (obj::ELF_WASM_ENGINE, engine.to_vec()),
                (obj::ELF_WASM_BTI, bti.to_vec()),
            ],
        }))
    }
}

/// The stamp names only the major release. A patch with another format shows in the list of
/// Cranelift's flags, or in metadata that does not decode.
fn decode<'a>(
    file: &ElfFile64<Endianness>,
    engine: &'a [u8],
    info: &[u8],
    stamp: Option<&str>,
) -> Result<Recorded<'a>> {
    let [0, length, rest @ ..] = engine else { bail!("it has another header") };
    let (found, settings) = rest.split_at_checked((*length).into()).context("it is cut short")?;
    ensure!(stamp.is_none_or(|stamp| stamp.as_bytes() == found), "it has another version stamp");
    let (recorded, rest): (Recorded, _) = postcard::take_from_bytes(settings)?;
    let known = settings::Flags::new(settings::builder());
    let names = recorded.shared_flags.iter().map(|&(name, _)| name);
    ensure!(rest.is_empty() && names.eq(known.iter().map(|f| f.name)), "it has other settings");
    let rest = match file.flags() {
        FileFlags::Elf { e_flags, .. } if e_flags & obj::EF_WASMTIME_COMPONENT != 0 => {
            postcard::take_from_bytes::<ComponentArtifacts>(info)?.1
        }
        _ => {
            type Metadata = (CompiledModuleInfo, CompiledFunctionsTable, ModuleTypes);
            postcard::take_from_bytes::<Metadata>(info)?.1
        }
    };
    ensure!(rest.is_empty(), "it has other metadata");
    Ok(recorded)
}

fn unsupported(triple: &Triple, tunables: &Tunables, features: WasmFeatures) -> Option<String> {
    let architecture = triple.architecture;
    if !TESTED_RELEASES.contains(&VERSION) {
        return Some(format!("hoist is not tested with Wasmtime {VERSION}"));
    }
    if !matches!(architecture, Architecture::X86_64 | Architecture::Aarch64(_)) {
        return Some(format!("hoist does not compile for {architecture}"));
    }
    let settings = [
        (tunables.winch_callable, "Winch"),
        (tunables.debug_guest, "guest debugging"),
        (tunables.debug_native, "native debug information"),
        (tunables.recording, "recording"),
        (features.stack_switching(), "stack switching"),
    ];
    let (_, setting) = settings.into_iter().find(|&(is_on, _)| is_on)?;
    Some(format!("the engine uses {setting}"))
}
