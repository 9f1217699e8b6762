//! hoist's code does what each engine setting asks for. `tests/cases.rs` compares whole modules
//! with stock at the named settings; these look at one setting at a time.

use hoist::host::Setting;
use wasmtime::{
    AsContextMut, Caller, Collector, Engine, ExternRef, Func, Instance, OperatorCost, Result,
    RootScope, Rooted, Store, Trap, UpdateDeadline, WasmParams, WasmResults,
};

use crate::{compile, engine, load};

struct Guest {
    store: Store<u64>,
    instance: Instance,
}

impl Guest {
    /// Every function has to get hoist's code. An import ticks the epoch.
    fn new(engine: &Engine, text: &str) -> Guest {
        let output = compile(engine, text);
        assert_eq!(output.report.declined, 0);
        Guest::of(engine, &output.bytes)
    }

    fn stock(engine: &Engine, text: &str) -> Guest {
        Guest::of(engine, &engine.precompile_module(&wat::parse_str(text).unwrap()).unwrap())
    }

    fn of(engine: &Engine, artifact: &[u8]) -> Guest {
        let (module, mut store) = (load(engine, artifact), Store::new(engine, 0));
        _ = store.set_fuel(u32::MAX.into());
        store.set_epoch_deadline(1);
        let tick = Func::wrap(&mut store, |caller: Caller<u64>| caller.engine().increment_epoch());
        let imports = vec![tick.into(); module.imports().len()];
        Guest { instance: Instance::new(&mut store, &module, &imports).unwrap(), store }
    }

    fn call<R: WasmResults>(&mut self, name: &str, args: impl WasmParams) -> Result<R, Trap> {
        let function = self.instance.get_typed_func(&mut self.store, name).unwrap();
        function.call(&mut self.store, args).map_err(|error| error.downcast().unwrap())
    }

    fn cost(&mut self, name: &str, args: impl WasmParams) -> u64 {
        let before = self.store.get_fuel().unwrap();
        self.call::<()>(name, args).unwrap();
        before - self.store.get_fuel().unwrap()
    }
}

#[test]
fn fuel_follows_the_cost_table() {
    let text = r#"(module
        (memory 1) (table 20 funcref) (data $bytes "0123456789") (elem $funcs func 0 0 0 0 0 0 0)
        (func (export "loop") (param i32)
            (loop (br_if 0 (local.tee 0 (i32.sub (local.get 0) (i32.const 1))))))
        (func (export "sizes") (param i32)
            (memory.fill (i32.const 0) (i32.const 0) (local.get 0))
            (memory.copy (i32.const 0) (i32.const 9) (local.get 0))
            (memory.init $bytes (i32.const 0) (i32.const 0) (local.get 0))
            (drop (memory.grow (local.get 0)))
            (table.fill (i32.const 0) (ref.null func) (local.get 0))
            (table.copy (i32.const 0) (i32.const 9) (local.get 0))
            (table.init $funcs (i32.const 0) (i32.const 0) (local.get 0))
            (drop (table.grow (ref.null func) (local.get 0)))))"#;
    let mut costs = OperatorCost::new();
    (costs.LocalGet, costs.I32Const, costs.I32Sub, costs.LocalTee, costs.BrIf) = (0, 0, 200, 0, 3);
    // Powers of two, so that no other choice of them has the same sum.
    let sizes = &mut costs.variable;
    (sizes.memory_fill_per_byte, sizes.memory_copy_per_byte) = (1, 2);
    (sizes.memory_init_per_byte, sizes.memory_grow_per_page) = (4, 8);
    (sizes.table_fill_per_element, sizes.table_copy_per_element) = (16, 32);
    (sizes.table_init_per_element, sizes.table_grow_per_element) = (64, 128);
    let engine = engine(|config| config.consume_fuel(true).operator_cost(costs));
    let (mut ours, mut stock) = (Guest::new(&engine, text), Guest::stock(&engine, text));
    assert_eq!(ours.cost("loop", 1000), 1 + 1000 * 203);
    assert_eq!(ours.cost("sizes", 7) - ours.cost("sizes", 0), 7 * 255);
    assert_eq!(ours.cost("sizes", 3), stock.cost("sizes", 3));
}

const SPINNER: &str = r#"(module
    (import "host" "tick" (func $tick))
    (func (export "nothing"))
    (func (export "forever") (call $tick) (loop (br 0)))
    (func $again (export "tail") (return_call $again))
    (func (export "count") (param i32)
        (loop (br_if 0 (local.tee 0 (i32.sub (local.get 0) (i32.const 1)))))))"#;

#[test]
fn a_tick_stops_a_loop_and_a_later_call() {
    let mut guest = Guest::new(&engine(|config| config.epoch_interruption(true)), SPINNER);
    assert_eq!(guest.call("nothing", ()), Ok(()));
    assert_eq!(guest.call::<()>("forever", ()), Err(Trap::Interrupt));
    assert_eq!(guest.call::<()>("nothing", ()), Err(Trap::Interrupt));
}

#[test]
fn the_work_between_epoch_checks_is_bounded() {
    let mut guest = Guest::new(&engine(|config| config.epoch_interruption(true)), SPINNER);
    guest.store.set_epoch_deadline(0);
    guest.store.epoch_deadline_callback(|mut store| {
        *store.data_mut() += 1;
        Ok(if *store.data() < 50 { UpdateDeadline::Continue(0) } else { UpdateDeadline::Interrupt })
    });
    // An iteration is five operators, so this is fifty million of them.
    assert_eq!(guest.call::<()>("count", 10_000_000), Err(Trap::Interrupt));
    *guest.store.data_mut() = 0;
    assert_eq!(guest.call::<()>("tail", ()), Err(Trap::Interrupt));
}

fn layouts() -> Vec<Engine> {
    let mut engines = vec![engine(|config| config.signals_based_traps(false))];
    for (reservation, guard, may_move) in [
        (1 << 32, 32 << 20, true),
        (1 << 32, 0, true),
        (1 << 20, 64 << 10, true),
        (1 << 20, 64 << 10, false),
        (1 << 20, 0, false),
        (0, 64 << 10, true),
        (0, 0, true),
    ] {
        engines.push(engine(|config| {
            config.memory_reservation(reservation).memory_guard_size(guard);
            config.memory_may_move(may_move).memory_reservation_for_growth(0)
        }));
    }
    engines
}

#[test]
fn every_layout_ends_at_the_last_byte() {
    for (index, limits) in [("i32", "1"), ("i32", "1 16"), ("i64", "1"), ("i64", "0 16")] {
        let narrow = if index == "i32" { "i32.wrap_i64" } else { "" };
        for offset in [0u64, 1, 4093, 65_528, 65_537, 0x7fff_ffff, 0xffff_ffff] {
            let text = format!(
                r#"(module (memory {index} {limits})
                (func (export "grow") (drop (memory.grow ({index}.const 1))))
                (func (export "pages") (result {index}) memory.size)
                (func (export "copy") (param i64)
                    local.get 0 {narrow} local.get 0 {narrow}
                    i64.load offset={offset} i64.store offset={offset}))"#
            );
            for (number, engine) in layouts().iter().enumerate() {
                let mut guest = Guest::new(engine, &text);
                let first = u64::from(limits.starts_with('1'));
                for length in (first..3).map(|pages| pages << 16) {
                    let last = length.wrapping_sub(offset + 8);
                    let edges = [0, 1 << 20, (1 << 31) + 1, (1 << 32) - 8, 1 << 32, u64::MAX];
                    for at in edges.into_iter().chain([last, last.wrapping_add(1), length]) {
                        let at = if index == "i32" { at & 0xffff_ffff } else { at };
                        let fits = at.checked_add(offset + 8).is_some_and(|end| end <= length);
                        let expected = if fits { Ok(()) } else { Err(Trap::MemoryOutOfBounds) };
                        let result = guest.call("copy", at);
                        assert_eq!(result, expected, "layout {number}, {at} of {length}: {text}");
                    }
                    guest.call::<()>("grow", ()).unwrap();
                }
            }
        }
    }
}

#[test]
fn without_signals_every_trap_keeps_its_code() {
    let text = r#"(module
        (memory 1) (table 2 funcref) (elem (i32.const 0) $deep)
        (func $deep (export "deep") (param i32) (call $deep (local.get 0)) (nop))
        (func (export "load") (param i32) (drop (i32.load (local.get 0))))
        (func (export "divide") (param i32) (drop (i32.div_s (i32.const 0x80000000) (local.get 0))))
        (func (export "convert") (param i32)
            (drop (i32.trunc_f32_u (f32.reinterpret_i32 (local.get 0)))))
        (func (export "call") (param i32) (call_indirect (local.get 0)))
        (func (export "stop") (param i32) unreachable))"#;
    let mut guest = Guest::new(&Engine::new(&Setting::NoSignals.config().unwrap()).unwrap(), text);
    for (name, arg, trap) in [
        ("deep", 0, Trap::StackOverflow),
        ("load", 65_533, Trap::MemoryOutOfBounds),
        ("divide", 0, Trap::IntegerDivisionByZero),
        ("divide", -1, Trap::IntegerOverflow),
        ("convert", -1, Trap::BadConversionToInteger),
        ("convert", (-1f32).to_bits() as i32, Trap::IntegerOverflow),
        ("call", 0, Trap::BadSignature),
        ("call", 1, Trap::IndirectCallToNull),
        ("call", 2, Trap::TableOutOfBounds),
        ("stop", 0, Trap::UnreachableCodeReached),
    ] {
        assert_eq!(guest.call::<()>(name, arg), Err(trap));
    }
}

#[test]
fn nans_are_canonical_only_after_arithmetic() {
    const ODD_NAN: u32 = 0xffa0_0001;
    let engine = engine(|config| config.cranelift_nan_canonicalization(true));
    for (code, expected) in [
        ("f32.const 1 f32.add", 0x7fc0_0000),
        ("f32.const 1 f32.mul", 0x7fc0_0000),
        ("f32.const 0 f32.min", 0x7fc0_0000),
        ("f32.nearest", 0x7fc0_0000),
        ("f64.promote_f32 f32.demote_f64", 0x7fc0_0000),
        ("f32x4.splat f32x4.sqrt f32x4.extract_lane 2", 0x7fc0_0000),
        ("drop f32.const 0 f32.const 0 f32.div", 0x7fc0_0000),
        ("f32.neg", ODD_NAN ^ 1 << 31),
        ("f32.const -1 f32.copysign", ODD_NAN),
    ] {
        let text = format!(
            r#"(module (func (export "f") (param i32) (result i32)
                local.get 0 f32.reinterpret_i32 {code} i32.reinterpret_f32))"#
        );
        assert_eq!(Guest::new(&engine, &text).call::<u32>("f", ODD_NAN), Ok(expected), "{code}");
    }
}

#[cfg(target_arch = "x86_64")]
#[test]
fn baseline_x86_64_leaves_what_it_lacks_to_the_runtime() {
    use object::{Object, ObjectSymbol};
    let text = r#"(module (func (export "f") (param f32) (result f32)
        (f32x4.extract_lane 1
            (i8x16.swizzle
                (f32x4.nearest (f32x4.splat (f32.add (f32.floor (local.get 0)) (f32.const 0.5))))
                (v128.const i8x16 0 0 0 0 8 9 10 11 0 0 0 0 0 0 0 0)))))"#;
    // Naming the target turns off all of the processor's extensions.
    let engine = engine(|config| config.target(&target_lexicon::HOST.to_string()).unwrap());
    let artifact = compile(&engine, text).bytes;
    let file = object::read::elf::ElfFile64::<object::Endianness>::parse(&*artifact).unwrap();
    for builtin in ["floor_f32", "nearest_f32", "i8x16_swizzle"] {
        assert!(
            file.symbols().any(|symbol| symbol.name().unwrap().ends_with(builtin)),
            "{builtin}"
        );
    }
    assert_eq!(Guest::new(&engine, text).call::<f32>("f", 3.75f32), Ok(4.0));
}

/// The call that an epoch check makes saves every register, and a collector has to see past it.
#[test]
fn an_externref_survives_a_collection_at_an_epoch_check() -> Result<()> {
    let text = r#"(module
        (import "host" "tick" (func $tick))
        (func (export "swap") (param externref externref i32) (result externref)
            (loop
                (call $tick)
                (local.get 0) (local.set 0 (local.get 1)) (local.set 1)
                (br_if 0 (local.tee 2 (i32.sub (local.get 2) (i32.const 1)))))
            (local.get 0)))"#;
    for collector in [Collector::Copying, Collector::DeferredReferenceCounting, Collector::Null] {
        let engine = engine(|config| config.collector(collector).epoch_interruption(true));
        let Guest { mut store, instance } = Guest::new(&engine, text);
        store.epoch_deadline_callback(|mut store| {
            *store.data_mut() += 1;
            store.gc(None)?;
            // This takes the place of an object that has moved or been freed.
            ExternRef::new(RootScope::new(store.as_context_mut()), "litter")?;
            Ok(UpdateDeadline::Continue(1))
        });
        let [a, b] = ["a", "b"].map(|name| ExternRef::new(&mut store, name).ok());
        let swap = instance.get_typed_func::<_, Option<Rooted<ExternRef>>>(&mut store, "swap")?;
        let result = swap.call(&mut store, (a, b, 9))?.unwrap();
        assert_eq!(result.data(&store)?.unwrap().downcast_ref(), Some(&"b"), "{collector:?}");
        assert_eq!(*store.data(), 8);
    }
    Ok(())
}

#[test]
fn equal_types_match_on_an_engine_whose_validator_leaves_them_apart() {
    use wasmtime::WasmFeatures;
    let engine = engine(|config| {
        config.wasm_features(WasmFeatures::all(), false).wasm_features(WasmFeatures::WASM2, true)
    });
    let text = r#"(module (type $a (func (result i32))) (type $b (func (result i32)))
        (table 2 funcref) (elem (i32.const 1) $seven) (func $seven (type $b) (i32.const 7))
        (func (export "f") (param i32) (result i32) (call_indirect (type $a) (local.get 0))))"#;
    let Guest { mut store, instance } = Guest::new(&engine, text);
    let call = instance.get_typed_func::<i32, i32>(&mut store, "f").unwrap();
    assert_eq!(call.call(&mut store, 1).unwrap(), 7);
}

/// An import can be larger than its type says, and so larger than the reservation.
#[test]
fn a_memory_beyond_its_reservation_is_addressed_as_stock_does() {
    let text = r#"(module (import "host" "memory" (memory 0))
        (func (export "put") (param i32) (i32.store8 (local.get 0) (i32.const 7))))"#;
    for reservation in [0, 1 << 16] {
        let engine = crate::engine(|config| {
            config.memory_reservation(reservation).memory_guard_size(1 << 16).memory_may_move(false)
        });
        let stock = wasmtime::Module::new(&engine, wat::parse_str(text).unwrap()).unwrap();
        let hoisted = crate::load(&engine, &crate::compile(&engine, text).bytes);
        let [expected, got] = [stock, hoisted].map(|module| {
            let mut store = wasmtime::Store::new(&engine, ());
            let memory =
                wasmtime::Memory::new(&mut store, wasmtime::MemoryType::new(3, None)).unwrap();
            let instance = wasmtime::Instance::new(&mut store, &module, &[memory.into()]).unwrap();
            let put = instance.get_typed_func::<u32, ()>(&mut store, "put").unwrap();
            let fates = [100, 70_000, 200_000].map(|at| put.call(&mut store, at).is_ok());
            (fates, memory.data(&store).to_vec())
        });
        assert!(expected.0[0] && got == expected, "with a reservation of {reservation}");
    }
}
