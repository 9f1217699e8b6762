//! Inlining must not use up the stack of a function that recurses.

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
            let wasm = module(width, recursion);
            let stock = depth(&engine, &Module::new(&engine, &wasm).unwrap());
            let native = load(&engine, &compile(&engine, &wasm).bytes);
            let rewritten = hoist::optimize(&wasm, &crate::strict()).unwrap().bytes;
            for (name, ours) in
                [("native", native), ("Wasm", Module::new(&engine, rewritten).unwrap())]
            {
                let ours = depth(&engine, &ours);
                assert!(10 * ours >= 9 * stock, "{name}, {width}, {recursion}: {ours} of {stock}");
            }
        }
    }
}
