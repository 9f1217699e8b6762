//! Exceptions through the host's frames, and functions that Wasmtime's compiler takes.

use hoist::host::Setting;
use hoist::{Declined, Fate};
use wasmtime::{
    AsContextMut, Caller, Collector, Engine, ExnRef, ExnRefPre, ExnType, Func, FuncType, Instance,
    Store, Tag, TagType, Trap, Val, ValType, WasmBacktrace,
};

use crate::{compile, load};

/// `run` takes a route in base 4, from the lowest digit on: through one of our frames that catches
/// and throws again, through one of stock's, or through the host. At the end of the route a function
/// of ours throws, or after a 1 the host does.
const ROUTES: &str = r#"(module
    (import "host" "tag" (tag $tag (param i32)))
    (import "host" "relay" (func $relay (param i32) (result i32)))
    (type $box (struct (field i32)))
    (func $step (export "step") (param $route i32) (result i32)
        (local $rest i32)
        (local.set $rest (i32.shr_u (local.get $route) (i32.const 2)))
        (block (block (block (block (br_table 0 1 2 3 (i32.and (local.get $route) (i32.const 3))))
            (throw $tag (i32.const 1)))
            (return (call $relay (local.get $rest))))
            (return (call $stocks (local.get $rest))))
        (block $caught (result i32)
            (try_table (catch $tag $caught) (return (call $step (local.get $rest))))
            (unreachable))
        (throw $tag (i32.add (local.get $route))))
    (func $stocks (param $route i32) (result i32)
        (local $kept (ref $box))
        (local.set $kept (struct.new $box (i32.const 3)))
        (block $caught (result i32)
            (try_table (catch $tag $caught) (return (call $step (local.get $route))))
            (unreachable))
        (throw $tag (i32.mul (struct.get $box 0 (local.get $kept)))))
    (func (export "run") (param $route i32) (result i32)
        (try_table (result i32) (catch $tag 0) (call $step (local.get $route)))))"#;

/// The result and the fuel left after each route.
fn outcomes(engine: &Engine, artifact: &[u8]) -> Vec<(i32, Option<u64>)> {
    let mut store = Store::new(engine, ());
    _ = store.set_fuel(u32::MAX.into());
    let ty = TagType::new(FuncType::new(engine, [ValType::I32], []));
    let tag = Tag::new(&mut store, &ty).unwrap();
    let maker = ExnRefPre::new(&mut store, ExnType::from_tag_type(&ty).unwrap());
    let relay = Func::wrap(&mut store, move |mut caller: Caller<()>, route: i32| {
        caller.gc(None)?;
        if route == 0 {
            let exception = ExnRef::new(&mut caller, &maker, &tag, &[Val::I32(1000)])?;
            return caller.as_context_mut().throw(exception);
        }
        let step = caller.get_export("step").unwrap().into_func().unwrap();
        step.typed::<i32, i32>(&caller)?.call(&mut caller, route)
    });
    let imports = [tag.into(), relay.into()];
    let instance = Instance::new(&mut store, &load(engine, artifact), &imports).unwrap();
    let run = instance.get_typed_func::<i32, i32>(&mut store, "run").unwrap();
    (0..1024).map(|route| (run.call(&mut store, route).unwrap(), store.get_fuel().ok())).collect()
}

#[test]
fn exceptions_unwind_through_any_mix_of_frames() {
    for setting in [Setting::Default, Setting::Sandbox, Setting::NoSignals, Setting::UnevenCosts] {
        for collector in [Collector::Copying, Collector::DeferredReferenceCounting, Collector::Null]
        {
            let engine = Engine::new(setting.config().unwrap().collector(collector)).unwrap();
            let ours = compile(&engine, ROUTES);
            assert_eq!(ours.report.declined, if collector == Collector::Null { 2 } else { 1 });
            let stock = engine.precompile_module(&wat::parse_str(ROUTES).unwrap()).unwrap();
            assert_eq!(outcomes(&engine, &ours.bytes), outcomes(&engine, &stock), "{setting}");
        }
    }
}

#[test]
fn an_unmetered_function_on_the_gc_heap_is_optimized_first_and_keeps_its_offsets() {
    let text = r#"(module (type $box (struct (field i32)))
        (func (export "divide") (param i32) (result i32)
            (drop (i32.add (i32.const 1000000) (i32.mul (i32.const 1000000) (local.get 0))))
            (i32.div_u (struct.get $box 0 (struct.new $box (i32.const 8))) (local.get 0))))"#;
    for (setting, is_optimized) in [(Setting::Default, true), (Setting::Fuel, false)] {
        let engine = Engine::new(&setting.config().unwrap()).unwrap();
        let offset = |artifact: &[u8]| {
            let mut store = Store::new(&engine, ());
            _ = store.set_fuel(100);
            let instance = Instance::new(&mut store, &load(&engine, artifact), &[]).unwrap();
            let divide = instance.get_typed_func::<i32, i32>(&mut store, "divide").unwrap();
            assert_eq!(divide.call(&mut store, 2).unwrap(), 4);
            let error = divide.call(&mut store, 0).unwrap_err();
            assert_eq!(error.downcast_ref(), Some(&Trap::IntegerDivisionByZero));
            error.downcast_ref::<WasmBacktrace>().unwrap().frames()[0].module_offset().unwrap()
        };
        let ours = compile(&engine, text);
        let Fate::Declined(Declined::Feature(why)) = &ours.report.functions[0].fate else {
            panic!("Wasmtime's compiler takes it");
        };
        assert_eq!(why.contains("optimized as Wasm"), is_optimized);
        let stock = engine.precompile_module(&wat::parse_str(text).unwrap()).unwrap();
        assert_eq!(offset(&ours.bytes), offset(&stock));
    }
}
