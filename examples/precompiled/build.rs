//! Compiles the plugin for the machine that the host is built for.

#[path = "src/config.rs"]
mod config;

use std::path::Path;
use std::{env, fs};

fn main() -> wasmtime::Result<()> {
    println!("cargo::rerun-if-changed=plugin.wat");
    // Naming the target keeps this machine's CPU features out of the artifact.
    let engine = wasmtime::Engine::new(config::config().target(&env::var("TARGET")?)?)?;
    let output = hoist::Compiler::new(&engine).precompile(&fs::read("plugin.wat")?)?;
    output.report.notices.iter().for_each(|notice| println!("cargo::warning={notice}"));
    Ok(fs::write(Path::new(&env::var("OUT_DIR")?).join("plugin.cwasm"), output.bytes)?)
}
