//! Tests of the passes on the IR itself. Those on Wasm are in `tests/cases.rs`.

mod arithmetic;
mod files;
mod guards;
mod interpreter;
mod loops;

use super::{Context, Gate, run_pipeline};
use crate::ir::{Function, ModuleInfo};
use crate::target::{FuelCosts, Machine, MemoryLayout, Target};
use crate::{Options, Passes, Remark};
use std::sync::{Arc, LazyLock};

/// What the functions under test can refer to.
static MODULE: LazyLock<Vec<u8>> = LazyLock::new(|| {
    let text = r#"(module (import "host" "f" (func)) (memory 0) (memory i64 0)
        (global (mut i32) (i32.const 0)))"#;
    wat::parse_str(text).unwrap()
});

/// A metered native target with no guard regions, whose memories have at least `minimum` bytes.
fn sandbox(minimum: u64) -> Target {
    let layout = MemoryLayout {
        minimum,
        maximum: u64::MAX,
        reservation: 0,
        guard: 0,
        paged: false,
        moves: true,
        shared: false,
        indexed: None,
    };
    Target {
        fuel: Some(FuelCosts { operator: Arc::new(|_| 1), per_unit: Arc::new(|_| 1) }),
        machine: Some(Machine { signals: true, spectre: true, memories: vec![layout; 2] }),
        ..Target::default()
    }
}

/// Runs the named passes, verifying after each, and with no regard for cost.
fn transform(func: &Function, passes: &str, target: &Target) -> (Function, Vec<Remark>) {
    let passes = Passes::Only(passes.split_whitespace().map(String::from).collect());
    let options =
        Options { verify: true, remarks: true, eager: true, passes, ..Default::default() };
    let module = ModuleInfo::read(&MODULE).unwrap();
    let (mut func, gate) = (func.clone(), Gate::new(&options, target, 0));
    let program = Default::default();
    let mut cx = Context {
        module: &module,
        program: &program,
        index: 0,
        target,
        options: &options,
        spares_stack: false,
        gate,
    };
    run_pipeline(&mut func, &mut cx, &options).unwrap();
    (func, cx.gate.remarks)
}
