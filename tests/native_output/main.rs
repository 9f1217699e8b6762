//! The native back end: its artifacts, the engine settings that it follows, and its hardening.

mod artifact;
mod depth;
mod engines;
mod epochs;
mod frames;
mod settings;
mod spectre;
mod threads;

use std::fs;

use hoist::{Options, Output};
use wasmtime::{Config, Engine, Module};

fn strict() -> Options {
    let mut options = Options::default();
    (options.strict, options.verify) = (true, true);
    options
}

/// An engine with the default configuration, but for `change`.
fn engine(change: impl FnOnce(&mut Config) -> &mut Config) -> Engine {
    Engine::new(change(&mut Config::new())).unwrap()
}

fn compile(engine: &Engine, input: impl AsRef<[u8]>) -> Output {
    hoist::precompile(engine, input.as_ref(), &strict()).unwrap()
}

fn load(engine: &Engine, artifact: &[u8]) -> Module {
    // SAFETY: every artifact in these tests has just been made by stock or by hoist.
    unsafe { Module::deserialize(engine, artifact) }.unwrap()
}

/// The name and the binary of each module in `tests/cases`.
fn cases() -> Vec<(String, Vec<u8>)> {
    let files = fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/cases")).unwrap();
    let paths = files.map(|file| file.unwrap().path());
    let mut cases: Vec<_> =
        paths.map(|path| (path.display().to_string(), wat::parse_file(path).unwrap())).collect();
    cases.sort();
    cases
}
