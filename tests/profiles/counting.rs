//! What a [`Profiler`] counts under an embedder's own host.

use hoist::Profiler;
use wasmtime::component::Linker;
use wasmtime::{Config, Engine, Func, Instance, Module, Store};

use crate::{MODULE, assert_has, profile_of};

/// The records, without their offsets.
fn records(profile: &str) -> Vec<String> {
    let record = |line: &str| {
        let mut words = Vec::from_iter(line.split_whitespace());
        if line.starts_with(' ') {
            words.remove(1);
        }
        words.join(" ")
    };
    profile.lines().skip(2).map(record).collect()
}

#[test]
fn the_counts_are_exact() {
    // The counter goes from 10 down to 1: three multiples of 3, and two numbers under 3.
    let expected = [
        "unmeasured 0 2",
        "function 0 0 8",
        "function 0 1 2",
        "function 0 3 1",
        "loop 10 0:1 1:9",
        "local 1 1 3:1",
        "table 10 0:3 1:7",
        "call 10 0:8 1:2",
        "branch 10 0:1 1:9",
        "function 0 4 1",
        "end",
    ];
    assert_eq!(records(&profile_of(MODULE, 10).to_string()), expected);
}

#[test]
fn a_run_that_traps_keeps_its_counts() {
    let expected = ["function 0 3 1", "loop 1 0:1", "local 1 1 0:1", "function 0 4 1", "end"];
    assert_eq!(records(&profile_of(MODULE, 7).to_string())[1..], expected);

    let text = "(module (func $start (if (i32.const 1) (then unreachable))) (start $start))";
    let engine = Engine::default();
    let profiler = Profiler::new(&engine, text.as_bytes(), "start").unwrap();
    Instance::new(&mut Store::new(&engine, ()), profiler.module().unwrap(), &[]).unwrap_err();
    assert_eq!(records(&profiler.profile().to_string()), ["function 0 0 1", "branch 1 1:1", "end"]);
}

#[test]
fn slots_that_share_a_bucket_are_never_overcounted() {
    let text = r#"(module (table 64 funcref) (func $f) (elem (i32.const 1) $f) (elem (i32.const 33) $f)
        (func (export "run") (param $n i32) (result i32)
          (loop $next
            (call_indirect (select (i32.const 1) (i32.const 33) (i32.and (local.get $n) (i32.const 3))))
            (br_if $next (local.tee $n (i32.sub (local.get $n) (i32.const 1)))))
          (i32.const 0)))"#;
    assert_has(&records(&profile_of(text, 100).to_string()).join("\n"), "call 100 1:50\n");
}

#[test]
fn the_host_sees_the_same_interface_and_fuel_and_all_instances_count() {
    let text = r#"(module (import "host" "tick" (func $tick)) (memory (export "memory") 1)
        (func (export "run") (param $n i32)
          (loop $next (call $tick) (br_if $next (local.tee $n (i32.sub (local.get $n) (i32.const 1)))))))"#;
    let engine = Engine::new(Config::new().consume_fuel(true)).unwrap();
    let observe = |module: &Module| {
        let mut store = Store::new(&engine, Vec::new());
        store.set_fuel(1000).unwrap();
        let tick = Func::wrap(&mut store, |mut caller: wasmtime::Caller<'_, Vec<u64>>| {
            let fuel = caller.get_fuel().unwrap();
            caller.data_mut().push(fuel);
        });
        let instance = Instance::new(&mut store, module, &[tick.into()]).unwrap();
        instance.get_typed_func::<i32, ()>(&mut store, "run").unwrap().call(&mut store, 5).unwrap();
        let memories = module.resources_required().num_memories;
        (store.into_data(), module.exports().len(), memories)
    };
    let profiler = Profiler::new(&engine, text.as_bytes(), "ticks").unwrap();
    let expected =
        observe(&Module::new(&engine, hoist::to_binary(text.as_bytes()).unwrap()).unwrap());
    let module = profiler.module().unwrap().clone();
    assert_eq!([observe(&module), observe(&module)], [expected.clone(), expected.clone()]);
    assert_eq!(
        records(&profiler.profile().to_string())[..2],
        ["function 0 1 2", "loop 10 0:2 1:8"]
    );
    drop(profiler);
    assert_eq!(observe(&module), expected);
}

#[test]
fn the_modules_of_a_component_count_at_any_depth() {
    let text = r#"(component
        (core module (func))
        (component $inner
          (core module $m (func) (func (export "f") (param i32) (if (local.get 0) (then unreachable))))
          (core instance $i (instantiate $m))
          (func (export "f") (param "traps" bool) (canon lift (core func $i "f"))))
        (instance $inner (instantiate $inner))
        (export "f" (func $inner "f")))"#;
    let engine = Engine::default();
    let profiler = Profiler::new(&engine, text.as_bytes(), "nested").unwrap();
    let mut store = Store::new(&engine, ());
    let instance = Linker::new(&engine).instantiate(&mut store, profiler.component().unwrap());
    let f = instance.unwrap().get_typed_func::<(bool,), ()>(&mut store, "f").unwrap();
    assert!(f.call(&mut store, (false,)).is_ok() && f.call(&mut store, (true,)).is_err());
    let profile = profiler.profile();
    assert_eq!(records(&profile.to_string()), ["function 1 1 2", "branch 2 0:1 1:1", "end"]);

    let mut options = crate::guided_by(profile);
    options.remarks = true;
    let native = hoist::precompile(&engine, text.as_bytes(), &options).unwrap();
    for output in [native, hoist::optimize(text.as_bytes(), &options).unwrap()] {
        let has_run = |function: &hoist::FunctionReport| {
            function.remarks.iter().any(|remark| remark.message.contains("measured heat"))
        };
        assert_eq!(
            Vec::from_iter(output.report.functions.iter().map(has_run)),
            [false, false, true]
        );
    }
}

/// Without counting, this would be compiled twice, to find the smaller frame.
#[test]
fn a_recursive_function_with_a_switch_is_counted() {
    let text = r#"(module (func $run (export "run") (param i32) (result i32)
        (block (block (block (br_table 0 1 2 (local.get 0))) (return (i32.const 1)))
            (return (call $run (i32.const 0))))
        (i32.add (call $run (i32.sub (local.get 0) (i32.const 1))) (i32.const 7))))"#;
    crate::assert_has(&crate::profile_of(text, 9).to_string(), "function 0 0 10\n");
}
