//! The library as a host uses it: its errors, its limits and its cache.

mod cache;
mod limits;

use hoist::{Compiler, ErrorKind, Options};
use wasmtime::{Config, Engine, Instance, Module, Store};

const SAXPY: &[u8] = include_bytes!("../../wat-samples/saxpy.wat");
const COMPONENT: &[u8] = include_bytes!("../native_output/component.wat");

fn answering(answer: i32) -> Vec<u8> {
    format!(r#"(func (export "answer") (result i32) (i32.const {answer}))"#).into()
}

fn answer(module: &Module) -> i32 {
    let mut store = Store::new(module.engine(), ());
    let instance = Instance::new(&mut store, module, &[]).unwrap();
    instance.get_typed_func(&mut store, "answer").unwrap().call(&mut store, ()).unwrap()
}

fn options(change: impl FnOnce(&mut Options)) -> Options {
    let mut options = Options::default();
    options.strict = true;
    change(&mut options);
    options
}

fn compiler(change: impl FnOnce(&mut Options)) -> Compiler {
    Compiler::new(&Engine::default()).with_options(options(change))
}

#[test]
fn one_call_gives_a_module_or_a_component() {
    let compiler = compiler(|_| {});
    assert_eq!(answer(&compiler.module(&answering(42)).unwrap()), 42);
    let component = compiler.component(COMPONENT).unwrap();
    assert!(component.component_type().exports(compiler.engine()).len() > 0);
}

#[test]
fn an_engine_that_hoist_does_not_know_still_gets_its_module() {
    let engine = Engine::new(Config::new().debug_info(true)).unwrap();
    assert_eq!(answer(&Compiler::new(&engine).module(&answering(7)).unwrap()), 7);
    let limited = Compiler::new(&engine).with_options(options(|it| it.work_budget = Some(500)));
    assert_eq!(limited.module(&answering(7)).unwrap_err().kind(), ErrorKind::OverBudget);
}

#[test]
fn errors_have_kinds() {
    use ErrorKind::*;
    let plain = compiler(|_| {});
    let no_simd = Engine::new(Config::new().wasm_relaxed_simd(false).wasm_simd(false)).unwrap();
    let misdeclared = |it: &mut Options| it.declarations.fixed_globals.push("none".into());
    for (error, kind, text) in [
        (plain.module(b"").err(), Invalid, "empty"),
        (plain.module(b"(func").err(), Invalid, "expected `)`"),
        (plain.module(b"\0asm\x01\0\0\0\x01").err(), Invalid, "offset"),
        (plain.module(b"(func i32.add)").err(), Invalid, "type mismatch"),
        (Compiler::new(&no_simd).module(b"(func (param v128))").err(), Invalid, "SIMD"),
        (plain.module(COMPONENT).err(), Refused, "expected a module"),
        (plain.component(SAXPY).err(), Refused, "expected a component"),
        (compiler(misdeclared).module(SAXPY).err(), Refused, "none"),
        (hoist::precompile_like(b"junk", SAXPY, &options(|_| {})).err(), Refused, "artifact"),
        (hoist::optimize(b"(func i32.add)", &options(|_| {})).err(), Invalid, "type mismatch"),
        (hoist::optimize(SAXPY, &options(misdeclared)).err(), Refused, "none"),
    ] {
        let error = error.unwrap();
        assert!(error.kind() == kind && format!("{error:#}").contains(text), "{error:?}");
        // It keeps its causes when a caller wraps it.
        assert_eq!(format!("{error:#}"), format!("{:#}", anyhow::Error::from(error)));
    }
}
