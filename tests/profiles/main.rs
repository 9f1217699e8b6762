//! Profiles: what is counted, the file, and the branch hints that follow. `tests/cases.rs` has what
//! the passes make of them.

mod command;
mod counting;
mod file;
mod hints;

use hoist::{Options, Profile, Profiler};
use wasmtime::{Engine, Instance, Store};

/// `version-1.profile` was made from this by `run(10)`, and has every kind of record. Neither file
/// may change.
const MODULE: &str = include_str!("version-1.wat");
const VERSION_1: &str = include_str!("version-1.profile");

/// The profile of one call of `run`, which may trap.
fn profile_of(text: &str, argument: i32) -> Profile {
    let engine = Engine::default();
    let profiler = Profiler::new(&engine, text.as_bytes(), "version-1.wat").unwrap();
    let mut store = Store::new(&engine, ());
    let instance = Instance::new(&mut store, profiler.module().unwrap(), &[]).unwrap();
    let run = instance.get_typed_func::<i32, i32>(&mut store, "run").unwrap();
    _ = run.call(&mut store, argument);
    profiler.profile()
}

fn guided_by(profile: Profile) -> Options {
    let mut options = Options::default();
    (options.strict, options.verify, options.profile) = (true, true, Some(profile.into()));
    options
}

#[track_caller]
fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "no {part:?} in:\n{text}");
}
