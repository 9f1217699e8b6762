//! The file that hoist writes.

use std::collections::BTreeMap;

use hoist::Rewrite;
use hoist::host::{Program, Setting};
use object::read::elf::ElfFile64;
use object::{Endianness, Object, ObjectSection};
use rayon::ThreadPoolBuilder;
use wasmtime::component::Linker;
use wasmtime::{Engine, Store, WasmBacktraceDetails};

use crate::{cases, compile, engine, strict};

const COMPONENT: &str = include_str!("component.wat");

/// Everything that instantiation and the metadata can hold.
const FURNISHED: &str = r#"(module $furnished
    (import "env" "f" (func $f (param f64) (result i64)))
    (import "env" "origin" (global $origin i32))
    (tag (param i32))
    (memory (export "memory") 2)
    (table $t 4 funcref)
    (global (mut funcref) (ref.func $start))
    (data (i32.const 70000) "placed") (data (global.get $origin) "moved") (data $spare "passive")
    (elem (i32.const 1) $f $start) (elem $rest func $start)
    (func $start (memory.init $spare (i32.const 0) (i32.const 1) (i32.const 2)))
    (start $start)
    (@custom ".debug_str" "a name\00"))"#;

pub fn sections(artifact: &[u8]) -> BTreeMap<String, Vec<u8>> {
    let file = ElfFile64::<Endianness>::parse(artifact).unwrap();
    let all = file.sections().map(|s| (s.name().unwrap().to_string(), s.data().unwrap().to_vec()));
    all.filter(|(name, _)| name != ".symtab" && name != ".strtab").collect()
}

fn assert_equals_stock(engine: &Engine, name: &str, wasm: &[u8]) {
    let mut options = strict();
    options.rewrite = Rewrite::Nothing;
    let output = hoist::precompile(engine, wasm, &options).unwrap();
    assert!(output.report.notices.is_empty(), "{name}: {:?}", output.report.notices);
    let ours = sections(&output.bytes);
    let stock = sections(&hoist::precompile_stock(engine, wasm).unwrap());
    assert_eq!(Vec::from_iter(ours.keys()), Vec::from_iter(stock.keys()), "{name}");
    for (section, bytes) in ours {
        assert!(bytes == stock[&section], "{name}: {section} differs");
    }
}

fn engines() -> Vec<Engine> {
    let named = [Setting::Default, Setting::Sandbox, Setting::Epoch, Setting::NoSignals];
    let mut engines = Vec::from(named.map(|s| Engine::new(&s.config().unwrap()).unwrap()));
    engines.extend([
        engine(|c| c.memory_init_cow(false).table_lazy_init(false)),
        engine(|c| c.memory_guaranteed_dense_image_size(0).debug_symbols(false)),
        engine(|c| c.generate_address_map(false).native_unwind_info(false)),
        engine(|c| c.wasm_backtrace_details(WasmBacktraceDetails::Enable)),
        engine(|c| c.target("aarch64-unknown-linux-gnu").unwrap()),
        engine(|c| c.target("aarch64-apple-darwin").unwrap()),
        engine(|c| c.target("x86_64-pc-windows-msvc").unwrap()),
    ]);
    engines
}

#[test]
fn with_every_function_declined_a_module_is_stocks() {
    let default = Engine::default();
    cases().iter().for_each(|(name, wasm)| assert_equals_stock(&default, name, wasm));
    for (number, engine) in engines().iter().enumerate() {
        for text in ["(module)", FURNISHED] {
            assert_equals_stock(
                engine,
                &format!("engine {number}"),
                &wat::parse_str(text).unwrap(),
            );
        }
    }
}

#[test]
fn with_every_function_declined_a_component_is_stocks() {
    for (number, engine) in engines().iter().enumerate() {
        for text in ["(component)", COMPONENT] {
            assert_equals_stock(
                engine,
                &format!("engine {number}"),
                &wat::parse_str(text).unwrap(),
            );
        }
    }
}

#[test]
fn a_component_runs_on_stocks_fuel() {
    let engine = engine(|config| config.consume_fuel(true));
    let run = |program| {
        let Program::Component(component) = program else { panic!("not a component") };
        let (mut store, mut linker) = (Store::new(&engine, ()), Linker::new(&engine));
        store.set_fuel(100_000).unwrap();
        linker.root().func_wrap("tick", |_, (n,): (u32,)| Ok((n + 1,))).unwrap();
        let instance = linker.instantiate(&mut store, &component).unwrap();
        let run = instance.get_typed_func::<(u32,), (u32,)>(&mut store, "run").unwrap();
        (run.call(&mut store, (99,)).unwrap().0, store.get_fuel().unwrap())
    };
    let (ours, report) = Program::hoisted(&engine, COMPONENT.as_bytes(), &strict()).unwrap();
    assert_eq!((report.rewritten, report.declined), (4, 0));
    let (_, fuel) = run(Program::stock(&engine, COMPONENT.as_bytes()).unwrap());
    assert_eq!(run(ours), (10_100, fuel));
}

#[test]
fn the_bytes_do_not_depend_on_the_number_of_threads() {
    let mut config = Setting::Sandbox.config().unwrap();
    let parallel = Engine::new(&config).unwrap();
    let serial = Engine::new(config.parallel_compilation(false)).unwrap();
    let pools = [2, 7].map(|count| ThreadPoolBuilder::new().num_threads(count).build().unwrap());
    for (name, wasm) in cases().into_iter().chain([("the component".into(), COMPONENT.into())]) {
        let alone = compile(&serial, &wasm).bytes;
        for pool in &pools {
            assert!(pool.install(|| compile(&parallel, &wasm).bytes) == alone, "{name}");
        }
    }
}

#[test]
fn the_cases_compile_for_every_kind_of_host() {
    use object::Architecture::{Aarch64, X86_64};
    for (triple, architecture) in [
        ("aarch64-unknown-linux-gnu", Aarch64),
        ("aarch64-apple-darwin", Aarch64),
        ("x86_64-pc-windows-msvc", X86_64),
    ] {
        let engine = engine(|config| config.target(triple).unwrap().consume_fuel(true));
        for (name, wasm) in cases() {
            let output = compile(&engine, wasm);
            let file = ElfFile64::<Endianness>::parse(&*output.bytes).unwrap();
            assert_eq!(file.architecture(), architecture, "{name}");
            assert!(output.report.rewritten > 0, "{name}");
        }
    }
}

#[test]
fn an_invalid_body_is_refused_as_stock_refuses_it() {
    let wasm =
        wat::parse_str("(module (func) (func (result i32) i64.const 1) (func drop))").unwrap();
    let error = hoist::precompile(&Engine::default(), &wasm, &strict()).unwrap_err();
    let stock = Engine::default().precompile_module(&wasm).unwrap_err();
    assert!(format!("{stock:#}").contains("expected i32, found i64"), "{stock:#}");
    assert!(format!("{error:#}").contains("expected i32, found i64"), "{error:#}");
}
