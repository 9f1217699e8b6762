//! What the coverage-guided fuzzers in `fuzz/` do with their bytes.
//!
//! Each function panics on a fault, and otherwise says whether the bytes got past the first check.

use std::sync::LazyLock;

use wasm_encoder::{CodeSection, Section};
use wasmparser::{Validator, WasmFeatures};
use wasmtime::Engine;

use super::Sources;
use crate::host::Setting;
use crate::ir::Function;
use crate::{Options, Profile, Rewrite};

/// The module around a function body. Only its code section is missing.
const SURROUNDINGS: &str = r#"(module
    (type (func (param i32 i64 f32 f64 v128 funcref)))
    (type (func (param i32) (result i32))) (type (func (result i64 i32)))
    (import "host" "f" (func (type 1))) (func (export "f") (type 0))
    (memory 1) (memory i64 0 2) (table 2 funcref)
    (global (mut i32) (i32.const 0)) (global i64 (i64.const 7)) (elem func 0))"#;

fn strict(rewrite: Rewrite) -> Options {
    Options { strict: true, verify: true, rewrite, ..Options::default() }
}

fn is_valid(wasm: &[u8]) -> bool {
    Validator::new_with_features(WasmFeatures::all()).validate_all(wasm).is_ok()
}

/// The trial that the bytes stand for passes.
pub fn differential(bytes: &[u8]) -> bool {
    static SOURCES: LazyLock<Sources> = LazyLock::new(Sources::default);
    let (_, trial) = SOURCES.draw(bytes);
    match trial.run() {
        Ok(passed) => passed.tally.calls > 0,
        Err(failure) => panic!("{}", trial.write_up(&failure, "finding.wat").expect("it prints")),
    }
}

/// IR text is refused, or gives a function whose text reads back as itself.
pub fn ir_text(bytes: &[u8]) -> bool {
    let Ok(func) = String::from_utf8_lossy(bytes).parse::<Function>() else { return false };
    // Reading numbers values anew, so it is the second text that has to stay.
    let again = |text: String| match text.parse::<Function>() {
        Ok(func) => func.to_string(),
        Err(error) => panic!("{error:#} in:\n{text}"),
    };
    let text = again(func.to_string());
    assert_eq!(again(text.clone()), text);
    true
}

/// A function body is refused if it is not valid, and else goes through both back ends.
pub fn function_body(body: &[u8]) -> bool {
    static ENGINE: LazyLock<Engine> = LazyLock::new(|| {
        let mut config = Setting::Sandbox.config().expect("a setting is valid");
        Engine::new(config.epoch_interruption(true)).expect("a setting is valid")
    });
    let mut module = wat::parse_str(SURROUNDINGS).expect("it is Wasm");
    // The last section holds one body, which is empty: six bytes with its identifier and size.
    module.truncate(module.len() - 6);
    CodeSection::new().raw(body).append_to(&mut module);
    let native = crate::precompile(&ENGINE, &module, &strict(Rewrite::All));
    let is_supported = wasmtime::Module::validate(&ENGINE, &module).is_ok();
    assert_eq!(native.is_ok(), is_supported, "{:?}", native.err());
    container(&module)
}

/// A binary module or component is refused if it is not valid. Else it is rewritten as a valid one,
/// and as itself if no function is.
pub fn container(wasm: &[u8]) -> bool {
    // Anything else would be read as text.
    if !wasm.starts_with(b"\0asm") {
        return false;
    }
    match crate::optimize(wasm, &strict(Rewrite::All)) {
        Ok(output) => assert!(is_valid(wasm) && is_valid(&output.bytes)),
        Err(error) => {
            assert!(!is_valid(wasm) || error.to_string().contains("relocatable"), "{error:#}");
            return false;
        }
    }
    let untouched = crate::optimize(wasm, &strict(Rewrite::Nothing)).expect("it is valid");
    assert_eq!(untouched.bytes, wasm);
    true
}

/// A profile is refused, or is written so that it reads back the same.
pub fn profile_text(bytes: &[u8]) -> bool {
    let Ok(profile) = Profile::parse(bytes) else { return false };
    assert_eq!(Profile::parse(profile.to_string().as_bytes()).expect("it reads back"), profile);
    true
}
