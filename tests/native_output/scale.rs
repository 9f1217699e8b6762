//! What keeps the size of the code in proportion to a large input.

use hoist::host::Setting;
use hoist::{Report, Verdict};
use wasmtime::{Engine, Instance, Module, Store};

use crate::{load, strict};

/// Compiles `fields` at `sandbox`, and compares the results and the fuel of their export with stock's.
fn report(fields: &str, args: &[i32]) -> Report {
    let engine = Engine::new(&Setting::Sandbox.config().unwrap()).unwrap();
    let wasm = wat::parse_str(format!("(module (memory 1) {fields})")).unwrap();
    let mut options = strict();
    (options.remarks, options.verify) = (true, false);
    let output = hoist::precompile(&engine, &wasm, &options).unwrap();
    let run = |module: Module| {
        let mut store = Store::new(&engine, ());
        store.set_fuel(1 << 30).unwrap();
        let instance = Instance::new(&mut store, &module, &[]).unwrap();
        let function = instance.get_typed_func::<i32, i64>(&mut store, "f").unwrap();
        let call = |&arg| (function.call(&mut store, arg).unwrap(), store.get_fuel().unwrap());
        Vec::from_iter(args.iter().map(call))
    };
    assert_eq!(run(load(&engine, &output.bytes)), run(Module::new(&engine, &wasm).unwrap()));
    output.report
}

fn count(report: &Report, verdict: Verdict, text: &str) -> usize {
    let remarks = report.functions.iter().flat_map(|function| &function.remarks);
    remarks.filter(|remark| remark.verdict == verdict && remark.message.contains(text)).count()
}

#[test]
fn only_a_large_module_full_of_loops_rations_its_copies() {
    let add = "(local.set 1 (i32.const 0))
        (loop (i32.store8 (local.get 1) (i32.add (i32.load8_u offset=99 (local.get 1)) (local.get 1)))
              (br_if 0 (i32.ne (local.tee 1 (i32.add (local.get 1) (i32.const 1))) (local.get 0))))";
    let body =
        format!("(param i32) (result i64) (local i32) {} (i64.load (i32.const 5))", add.repeat(3));
    let filler =
        format!("(func (param i32) {})", "(i32.store (local.get 0) (local.get 0))".repeat(21_000));
    let idle = format!("(func (param i32) {})", "(loop)".repeat(300));
    for (others, refusals) in
        [(String::new(), false), (filler.clone(), false), (filler + &idle, true)]
    {
        let report = report(&format!(r#"(func (export "f") {body}) {others}"#), &[1, 70]);
        assert_eq!(count(&report, Verdict::Refused, "grown enough") > 0, refusals);
        assert!(count(&report, Verdict::Done, "made a fast copy") > 0);
    }
}
