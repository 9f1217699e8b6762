//! The checker finds what breaks the promise, and nothing else.

use anyhow::Result;
use hoist::Options;
use hoist::check::{Call, Difference, Plan, Subject, Tally, check, compare};
use hoist::host::{Setting, Value};

/// Checks two modules that are `template` with a different text in place of `@`.
fn check_variants(template: &str, original: &str, changed: &str) -> Result<Tally> {
    let module = |text| format!("(module {})", template.replace('@', text)).into_bytes();
    let mut plan = Plan::default();
    (plan.settings, plan.patience) = (vec![Setting::Fuel, Setting::Default], Some(100_000));
    check(&module(original), &[Subject::Wasm(module(changed))], &plan, |_, _, _| {})
}

#[track_caller]
fn assert_found(template: &str, original: &str, changed: &str, expected: &str) {
    assert!(check_variants(template, original, original).unwrap().calls > 0);
    let error = check_variants(template, original, changed).unwrap_err();
    let difference = error.downcast_ref::<Difference>().unwrap_or_else(|| panic!("{error:#}"));
    assert!(difference.what.contains(expected), "{difference}");
}

#[test]
fn finds_a_wrong_result_at_a_boundary() {
    let module = r#"(func (export "f") (param i32) (result i32) (@ (local.get 0) (i32.const 9)))"#;
    assert_found(module, "i32.lt_s", "i32.lt_u", "but stock returned 1");
}

#[test]
fn finds_a_wrong_trap_code() {
    let divide = "(drop (i32.div_u (i32.const 1) (i32.const 0)))";
    assert_found(r#"(func (export "f") @)"#, divide, "unreachable", "IntegerDivisionByZero");
}

#[test]
fn finds_wrong_state_after_a_trap() {
    let module = r#"
        (memory (export "m") 1) (global (export "g") (mut i32) (i32.const 0))
        (table (export "t") 2 funcref) (elem (i32.const 0) $a $b) (func $a) (func $b)
        (func (export "f") @ unreachable)"#;
    assert_found(module, "(i32.store8 (i32.const 65535) (i32.const 1))", "", "byte 65535");
    assert_found(module, "(drop (memory.grow (i32.const 1)))", "", "has 65536 bytes");
    assert_found(module, "(global.set 0 (i32.const 4))", "", r#""g" holds 0"#);
    assert_found(module, "(table.set (i32.const 1) (ref.func $a))", "", r#"entry 1 of "t""#);
}

#[test]
fn finds_wrong_host_calls() {
    let module = r#"
        (import "a" "b" (func $b (param i32))) (memory (export "m") 1) (func (export "f") @)"#;
    let call = "(call $b (i32.const -1))";
    let store = "(i32.store (i32.const 8) (i32.const 7))";
    assert_found(module, call, "(call $b (i32.const -2))", "host call 1 is `a.b -2`");
    assert_found(module, call, "", "made 0 host calls");
    assert_found(module, &[store, call].concat(), &[call, store].concat(), "finds other memories");
}

#[test]
fn finds_a_loop_that_no_longer_ends() {
    assert_found(r#"(func (export "f") (loop @))"#, "", "(br 0)", "OutOfFuel");
}

#[test]
fn finds_a_command_that_exits_otherwise() {
    let module = r#"
        (import "wasi_snapshot_preview1" "proc_exit" (func $exit (param i32)))
        (memory (export "memory") 1) (func (export "_start") (call $exit (i32.const @)))"#;
    assert_found(module, "3", "4", "stock exited with status 3");
}

#[test]
fn excuses_another_nan_but_not_another_number() {
    let module = r#"(func (export "f") (result i32) (i32.reinterpret_f32 (f32.add @)))"#;
    let original = "(f32.const nan:0x400001) (f32.const 1)";
    let tally = check_variants(module, original, "(f32.const nan:0x400002) (f32.const 1)");
    assert!(tally.unwrap().nan_differences > 0);
    assert_found(module, original, "(f32.const 1) (f32.const 1)", "returned");
}

#[test]
fn leaves_out_endless_loops_and_stack_overflow() {
    let module = r#"
        (global (export "g") (mut i32) (i32.const 0))
        (func $count (global.set 0 (i32.add (global.get 0) (i32.const 1))))
        (func (export "spin") (loop (call $count) @ (br 0)))
        (func $dive (export "dive") (call $count) @ (call $dive))
        (func (export "fine"))"#;
    let tally = check_variants(module, "", "(call $count)").unwrap();
    assert_eq!(tally.left_out, 2 * tally.calls);
}

#[test]
fn never_succeeds_when_nothing_ran() {
    for module in [
        "",
        r#"(func (export "f") (loop (br 0)))"#,
        r#"(func (export "_start") (loop (br 0)))"#,
        r#"(func $f (export "f") unreachable) (start $f)"#,
        r#"(func $f (export "f") (loop (br 0))) (start $f)"#,
        r#"(func (export "f") (param (ref func)))"#,
    ] {
        let error = check_variants(module, "", "").unwrap_err();
        assert!(error.to_string().starts_with("nothing ran"), "{module}: {error:#}");
    }
}

#[test]
fn compares_given_calls_through_both_back_ends() {
    let module = br#"(module (func (export "f") (param i32) (result i32)
        (loop (br_if 0 (local.tee 0 (i32.sub (local.get 0) (i32.const 1))))) (local.get 0)))"#;
    let calls = [100, 0].map(|n| Call { export: "f".into(), args: vec![Value::I32(n)] });
    let mut options = Options::default();
    (options.strict, options.verify) = (true, true);
    let calm = compare(module, &calls, Setting::Default, &options).unwrap();
    assert_eq!((calm.calls, calm.left_out), (2, 2));
    let metered = compare(module, &calls, Setting::Fuel, &options).unwrap();
    assert!(metered.cut_short > 0 && metered.yields > 0, "{metered}");
}
