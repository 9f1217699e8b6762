//! Which engines hoist compiles for, and what it does about the others.

use hoist::host::Setting;
use wasmtime::{Engine, Inlining, Instance, ModuleVersionStrategy, Store};

use crate::artifact::sections;
use crate::{compile, engine, load, strict};

const ANSWER: &str = r#"(module
    (memory 1)
    (func $half (result i32) (i32.store (i32.const 8) (i32.const 21)) (i32.load (i32.const 8)))
    (func (export "answer") (result i32) (i32.add (call $half) (call $half))))"#;

fn assert_answers(engine: &Engine, artifact: &[u8]) {
    let mut store = Store::new(engine, ());
    let instance = Instance::new(&mut store, &load(engine, artifact), &[]).unwrap();
    let answer = instance.get_typed_func::<(), i32>(&mut store, "answer").unwrap();
    assert_eq!(answer.call(&mut store, ()).unwrap(), 42);
}

fn stock(engine: &Engine, text: &str) -> Vec<u8> {
    hoist::precompile_stock(engine, &wat::parse_str(text).unwrap()).unwrap()
}

fn like(model: &[u8]) -> Result<Vec<u8>, String> {
    let output = hoist::precompile_like(model, ANSWER.as_bytes(), &strict());
    output.map(|output| output.bytes).map_err(|error| format!("{error:#}"))
}

#[test]
fn any_artifact_of_an_engine_stands_for_it() {
    use Setting::*;
    for setting in [Default, Sandbox, Epoch, NoSignals, CanonicalNans, UnevenCosts] {
        let engine = Engine::new(&setting.config().unwrap()).unwrap();
        let expected = compile(&engine, ANSWER).bytes;
        for model in [stock(&engine, "(module)"), stock(&engine, "(component)"), expected.clone()] {
            assert!(like(&model).unwrap() == expected, "{setting}");
        }
    }
}

#[test]
fn a_damaged_model_is_an_error() {
    let model = stock(&Engine::default(), "(module)");
    for bad in [&b""[..], b"\0asm\x01\0\0\0", &model[..model.len() / 2]] {
        assert!(like(bad).unwrap_err().contains("not an artifact"));
    }
    // An earlier patch release lacks this flag.
    let flag = model.windows(11).position(|bytes| bytes == b"enable_licm").unwrap();
    let mut other = model.clone();
    other[flag] = b'x';
    let error = like(&other).unwrap_err();
    assert!(error.contains(hoist::WASMTIME_VERSION) && error.contains("other settings"), "{error}");

    // No byte of the settings can cause a panic.
    let start = model.windows(4).position(|bytes| bytes == b"\0\x0248").unwrap();
    for at in (start..model.len().min(start + 1200)).step_by(3) {
        let mut other = model.clone();
        other[at] ^= 1;
        _ = like(&other);
    }
}

#[test]
fn an_engine_may_write_a_stamp_of_its_own() {
    for strategy in [ModuleVersionStrategy::Custom("fleet-7".into()), ModuleVersionStrategy::None] {
        let engine = engine(|config| config.module_version(strategy).unwrap());
        let output = compile(&engine, ANSWER);
        assert_eq!(output.report.rewritten, 2);
        assert_answers(&engine, &output.bytes);
        // Its artifacts no longer say which release made them.
        assert!(like(&output.bytes).unwrap_err().contains("version stamp"));
    }
}

#[test]
fn an_engine_that_inlines_loads_hoists_code() {
    let engine = engine(|config| config.compiler_inlining(Inlining::Yes));
    let output = compile(&engine, ANSWER);
    assert_eq!(output.report.rewritten, 2);
    assert_answers(&engine, &output.bytes);
}

#[test]
fn a_setting_that_hoist_does_not_know_leaves_the_work_to_stock() {
    for (engine, setting) in [
        (engine(|config| config.debug_info(true)), "native debug information"),
        (engine(|config| config.wasm_stack_switching(true)), "stack switching"),
    ] {
        let output = compile(&engine, ANSWER);
        // Debug information is not the same twice.
        let code = |artifact: &[u8]| sections(artifact).remove(".text").unwrap();
        assert!(code(&output.bytes) == code(&stock(&engine, ANSWER)), "{setting}");
        assert_eq!((output.report.rewritten, output.report.declined), (0, 2));
        assert!(matches!(&output.report.notices[..], [notice] if notice.contains(setting)));
        assert_answers(&engine, &output.bytes);
        assert!(like(&output.bytes).unwrap_err().contains(setting));
    }
}
