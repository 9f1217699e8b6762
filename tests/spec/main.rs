//! Sends every module of a `.wast` script through both back ends. The scripts are those in
//! `scripts`, and the specification's suite if `$HOIST_SPEC` names its folder.

// Public because the AArch64 run shares them, and uses parts that these tests do not.
pub mod expect;
pub mod host;
pub mod machine;
pub mod script;
pub mod suite;

use std::io::{Write, stderr};
use std::path::Path;

use anyhow::Result;
use hoist::host::{BackEnd, Setting};
use wasmtime::Config;

use machine::Machine;

const BOTH: &[BackEnd] = &[BackEnd::Wasm, BackEnd::Native];

fn passes(name: &str, config: &Config, back_ends: &[BackEnd]) -> Result<()> {
    let run = |folder: &Path| suite::run(folder, &Machine::Local, config, back_ends);
    run(suite::OWN.as_ref())?;
    let summary = match std::env::var_os("HOIST_SPEC") {
        Some(folder) => run(folder.as_ref())?,
        None => "left out, because HOIST_SPEC is not set".into(),
    };
    // The test harness keeps what `eprintln!` prints to itself.
    Ok(stderr().write_all(format!("The specification's suite {name}: {summary}\n").as_bytes())?)
}

#[test]
fn passes_at_default() -> Result<()> {
    passes("at default", &Setting::Default.config()?, BOTH)
}

#[test]
fn passes_at_sandbox() -> Result<()> {
    passes("at sandbox", &Setting::Sandbox.config()?, BOTH)
}

#[test]
fn passes_without_signals() -> Result<()> {
    passes("without signals", &Setting::NoSignals.config()?, BOTH)
}

/// Takes the other way wherever the native back end has a choice that the settings above leave.
#[test]
fn passes_on_a_plain_engine() -> Result<()> {
    let mut config = Setting::GuardOnly.config()?;
    // Naming the target turns off all of the processor's extensions.
    config.target(&target_lexicon::HOST.to_string())?;
    config.table_lazy_init(false).memory_init_cow(false);
    config.epoch_interruption(true).cranelift_nan_canonicalization(true);
    passes("on a plain engine", &config, &[BackEnd::Native])
}
