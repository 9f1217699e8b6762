//! The passes must not use up the stack of a function that recurses.

use wasmtime::{Engine, Instance, Module, Store, Trap};

use crate::{compile, engine, load};

/// A recursion that never ends, and that calls a leaf with `width` live values in a loop.
fn module(width: usize, recursion: &str) -> Vec<u8> {
    let loads: String =
        (0..width).map(|n| format!("(i64.load offset={} (local.get 0))", 8 * n)).collect();
    let sum = "i64.xor ".repeat(width - 1);
    wat::parse_str(format!(
        r#"(module (memory 1) (table funcref (elem $descend $descend $descend))
        (global $depth (export "depth") (mut i32) (i32.const 0))
        (func $leaf (param i32) {loads} (i32.store (local.get 0) (i32.const 0)) {sum}
            i32.wrap_i64 (i32.and (i32.const 8)) (i64.store (i64.const 0)))
        (func $relay (call $descend))
        (func $descend (export "descend")
            (global.set $depth (i32.add (global.get $depth) (i32.const 1)))
            (loop $again
                (call $leaf (i32.load (i32.const 512)))
                (br_if $again (i32.load (i32.const 516))))
            {recursion}))"#
    ))
    .unwrap()
}

fn depth(engine: &Engine, module: &Module) -> i32 {
    let mut store = Store::new(engine, ());
    let instance = Instance::new(&mut store, module, &[]).unwrap();
    let descend = instance.get_typed_func::<(), ()>(&mut store, "descend").unwrap();
    let error = descend.call(&mut store, ()).unwrap_err();
    assert_eq!(error.downcast_ref(), Some(&Trap::StackOverflow));
    instance.get_global(&mut store, "depth").unwrap().get(&mut store).unwrap_i32()
}

fn assert_nine_tenths(engine: &Engine, wasm: &[u8], what: &str) {
    let stock = depth(engine, &Module::new(engine, wasm).unwrap());
    let native = load(engine, &compile(engine, wasm).bytes);
    let mut options = crate::strict();
    options.enable = vec![hoist::Feature::Simd];
    let rewritten = Module::new(engine, hoist::optimize(wasm, &options).unwrap().bytes).unwrap();
    // Wasm output cannot know an engine's registers. Where bounds checks take some, a frame of 48
    // bytes can become one of 64.
    let tenths = if engine.get_memory_guard_size() == 0 { 7 } else { 9 };
    for (name, ours, tenths) in [("native", native, 9), ("Wasm", rewritten, tenths)] {
        let ours = depth(engine, &ours);
        assert!(10 * ours >= tenths * stock, "{name}, {what}: {ours} of {stock}");
    }
}

/// Fast copies, kernels and guarded calls all want room in the frame.
#[test]
fn recursion_with_loops_gets_nine_tenths_as_deep_as_stock() {
    let call = "(local.get $to) (local.get $from) (local.get $n)";
    let recursions = [
        format!("(call $walk {call})"),
        format!("(call $relay {call})"),
        format!("(call_indirect (type $t) {call} (i32.load (i32.const 520)))"),
    ];
    let element = |base: &str, k: usize| {
        format!(
            "offset={} (i32.add (local.get {base}) (i32.shl (local.get $i) (i32.const 2)))",
            64 * k
        )
    };
    for engine in [
        engine(|config| config),
        engine(|config| config.memory_reservation(0).memory_guard_size(0)),
    ] {
        for (recursion, streams) in recursions.iter().flat_map(|it| [1, 3, 8].map(|n| (it, n))) {
            let loads: String = (0..streams)
                .map(|k| format!("(i32.load {}) i32.add ", element("$from", k)))
                .collect();
            let text = format!(
                r#"(module (memory 1) (table funcref (elem $walk $relay $leaf))
                (type $t (func (param i32 i32 i32)))
                (global $depth (export "depth") (mut i32) (i32.const 0))
                (func $leaf (type $t) (i32.store (local.get 0) (i32.mul (local.get 1) (local.get 2))))
                (func $relay (type $t) (call $walk (local.get 1) (local.get 0) (local.get 2)))
                (func $walk (type $t) (param $to i32) (param $from i32) (param $n i32) (local $i i32)
                    (global.set $depth (i32.add (global.get $depth) (i32.const 1)))
                    (loop $again
                        (i32.add (local.get $to) (i32.shl (local.get $i) (i32.const 2)))
                        (i32.const 1) {loads} i32.store
                        (local.tee $i (i32.add (local.get $i) (i32.const 1)))
                        (br_if $again (i32.ne (local.get $n))))
                    {recursion})
                (func (export "descend")
                    (call $walk (i32.const 1024) (i32.const 4096) (i32.const 100))))"#
            );
            assert_nine_tenths(
                &engine,
                &wat::parse_str(text).unwrap(),
                &format!("{streams}, {recursion}"),
            );
        }
    }
}

#[test]
fn recursion_gets_nine_tenths_as_deep_as_stock() {
    let engine = engine(|config| config);
    let indirect = "(call_indirect (i32.load (i32.const 520)))";
    // Values that are live across the recursion leave room in the frame at the other call.
    let holding = |count: usize| {
        (0..count).map(|n| format!("(i64.load (i32.const {}))", 600 + 8 * n)).collect::<String>()
            + "(call $descend)"
            + &"i64.xor ".repeat(count - 1)
            + "i32.wrap_i64 (global.set $depth)"
    };
    for recursion in ["(call $descend)", "(call $relay)", indirect, &holding(3), &holding(12)] {
        for width in [1, 4, 6, 7, 8, 10, 14, 24] {
            assert_nine_tenths(
                &engine,
                &module(width, recursion),
                &format!("{width}, {recursion}"),
            );
        }
    }
}

#[test]
fn only_a_small_leaf_goes_without_a_check_of_the_stack() {
    let work = |steps| "(i32.store (local.get 0) (local.get 0))".repeat(steps);
    let text = format!(
        r#"(module (memory 1)
        (func (export "small") (param i32) {})
        (func (export "large") (param i32) {})
        (func $endless (export "endless") (param i32) (call 0 (local.get 0)) (call $endless (local.get 0))))"#,
        work(2),
        work(200)
    );
    let engine = crate::engine(|config| config.consume_fuel(true).max_wasm_stack(1));
    let module = crate::load(&engine, &crate::compile(&engine, text).bytes);
    let mut store = wasmtime::Store::new(&engine, ());
    store.set_fuel(u32::MAX.into()).unwrap();
    let instance = wasmtime::Instance::new(&mut store, &module, &[]).unwrap();
    let traps = ["small", "large", "endless"].map(|name| {
        let function = instance.get_typed_func::<u32, ()>(&mut store, name).unwrap();
        function.call(&mut store, 0).err().map(|error| error.downcast::<wasmtime::Trap>().unwrap())
    });
    let overflow = Some(wasmtime::Trap::StackOverflow);
    assert_eq!(traps, [None, overflow, overflow]);
}
