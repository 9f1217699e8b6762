//! The checker finds what breaks the promise, and nothing else.

use anyhow::Result;
use hoist::check::{
    Call, Cause, Coverage, Difference, Plan, Subject, Tally, bisect, check, compare, coverage,
};
use hoist::host::{Dir, Setting, Value};
use hoist::{Limit, Options, Rewrite};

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
fn refuses_growth_that_only_one_side_has_room_for() {
    let module =
        br#"(memory i64 0) (func (export "f") (result i64) (memory.grow (i64.const 1213838224)))"#;
    let (mut plan, same) = (Plan::default(), Subject::Wasm(module.to_vec()));
    (plan.settings, plan.calls) = (vec![Setting::Default], vec!["f".into()]);
    assert!(check(module, &[same], &plan, |_, _, _| {}).unwrap().calls > 0);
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
    assert_found(module, "3", "4", "stock's is `wasi_snapshot_preview1.proc_exit 3`");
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

/// Checks `original` against an output of hoist's that has become `changed`.
fn check_as_hoists(template: &str, original: &str, changed: &str) -> Result<Tally> {
    let module =
        |text| wat::parse_str(format!("(module {})", template.replace('@', text))).unwrap();
    let mut subject = Subject::rewritten(&module(original), &Options::default())?;
    let Subject::Rewritten { output, .. } = &mut subject else { unreachable!() };
    output.bytes = module(changed);
    check(&module(original), &[subject], &plan_at(Setting::Fuel), |_, _, _| {})
}

fn plan_at(setting: Setting) -> Plan {
    let mut plan = Plan::default();
    plan.settings = vec![setting];
    plan
}

#[test]
fn private_state_counts_for_hoist_and_not_for_other_tools() {
    for (import, export) in [("a", "f"), ("wasi_snapshot_preview1", "_start")] {
        let module = format!(
            r#"(import "{import}" "sched_yield" (func $host (result i32)))
            (memory 1) (global (mut i32) (i32.const 0)) (table 1 funcref)
            (func $f (export "{export}") @ unreachable)"#
        );
        let set = |value| format!("(global.set 0 (i32.const {value}))");
        let undone = [set(1), "(drop (call $host))".into(), set(0)].concat();
        for (original, changed, expected) in [
            ("(i32.store8 (i32.const 9) (i32.const 1))", "", "byte 9 of private memory 0"),
            (&set(4), "", "private global 0 holds 0"),
            ("(table.set (i32.const 0) (ref.func $f))", "", "private table 0 holds null"),
            (&undone, "(drop (call $host))", "host call 1 finds other private"),
        ] {
            check_as_hoists(&module, original, original).unwrap();
            let error = check_as_hoists(&module, original, changed).unwrap_err();
            assert!(format!("{error:#}").contains(expected), "{error:#}");
            check_variants(&module, original, changed).unwrap();
        }
    }
}

#[test]
fn finds_what_is_kept_across_an_import() {
    let module = r#"
        (import "a" "b" (func $b (param i32))) (memory (export "m") 1)
        (global (export "g") (mut i32) (i32.const 0))
        (table (export "t") 2 funcref) (elem (i32.const 0) $f) (func $f (export "f") (result i32) @)"#;
    let call = "(call $b (i32.const -1))";
    let calls = call.repeat(40);
    for read in [
        "(i32.load (i32.const 40))",
        "(global.get 0)",
        "(memory.size)",
        "(table.size)",
        "(ref.is_null (table.get (i32.const 1)))",
    ] {
        assert_found(module, &[&calls, read].concat(), &[read, &calls].concat(), "returned");
    }
}

#[test]
fn finds_a_command_that_calls_wasi_or_prints_otherwise() {
    let module = r#"
        (import "wasi_snapshot_preview1" "sched_yield" (func $yield (result i32)))
        (import "wasi_snapshot_preview1" "fd_write" (func $write (param i32 i32 i32 i32) (result i32)))
        (memory (export "memory") 1) (data (i32.const 0) "\10\00\00\00\02")
        (func $print (drop (call $write (i32.const 1) (i32.const 0) (i32.const 1) (i32.const 8))))
        (func (export "_start") @)"#;
    let (first, second) = ("(drop (call $yield))", "(call $print)");
    let (original, changed) = ([first, second].concat(), [second, first].concat());
    assert_found(
        module,
        &original,
        &changed,
        "host call 1 is `wasi_snapshot_preview1.fd_write 1 0 1 8`",
    );

    // With a folder, memories are not compared.
    let folder = tempfile::tempdir().unwrap();
    let mut plan = plan_at(Setting::Default);
    plan.invocation.dirs = vec![Dir { host: folder.path().into(), guest: "/".into() }];
    let [original, changed] = [1, 2].map(|byte| {
        let code = format!("(i32.store8 (i32.const 17) (i32.const {byte})) (call $print)");
        format!("(module {})", module.replace('@', &code)).into_bytes()
    });
    let error = check(&original, &[Subject::Wasm(changed)], &plan, |_, _, _| {}).unwrap_err();
    assert!(format!("{error:#}").contains("output differs from stock's at byte 1"), "{error:#}");
}

/// It traps if its memory grows while it loops.
const PROBE: &str = r#"(module (memory (export "m") 1)
    (func (export "f") (param $n i32)
      (loop (if (i32.gt_u (memory.size) (i32.const 1)) (then unreachable))
        (br_if 0 (local.tee $n (i32.sub (local.get $n) (i32.const 1)))))))"#;

#[test]
fn the_host_meddles_at_yields_but_not_visibly_in_epoch_callbacks() {
    let tally = |setting| {
        let mut plan = plan_at(setting);
        plan.calls = vec!["f 500".into()];
        check(PROBE.as_bytes(), &[Subject::Native(Options::default())], &plan, |_, _, _| {})
            .unwrap()
    };
    assert!(tally(Setting::Sandbox).traps > 0);
    assert_eq!(tally(Setting::EpochBounds).traps, 0);
}

#[test]
fn the_host_keeps_out_of_a_collection_that_yields() {
    let module = r#"(module
        (type $bulk (array (mut v128))) (type $links (array (mut (ref null $bulk))))
        (global $kept (export "kept") (mut (ref null $links)) (ref.null $links))
        (func (export "churn") (param $n i32) (result i32)
          (loop $next
            (global.set $kept
              (array.new $links (array.new_default $bulk (i32.const 900)) (i32.const 4)))
            (br_if $next (local.tee $n (i32.sub (local.get $n) (i32.const 1)))))
          (array.len (array.get $links (global.get $kept) (i32.const 0)))))"#;
    let mut plan = plan_at(Setting::Fuel);
    plan.calls = vec!["churn 12".into()];
    let subjects = [Subject::Native(Options::default())];
    assert!(check(module.as_bytes(), &subjects, &plan, |_, _, _| {}).unwrap().yields > 0);
}

#[test]
fn epoch_callbacks_grow_a_memory_whose_size_the_guest_never_asks() {
    // The changed module stands in for one that has kept something of the memory's shape.
    let module = |code| format!(r#"(module (memory (export "m") 1) (func (export "f") {code}))"#);
    let asks = "(loop) (loop) (loop) (loop) (if (i32.gt_u (memory.size) (i32.const 1)) (then unreachable))";
    let (original, changed) = (module("").into_bytes(), Subject::Wasm(module(asks).into_bytes()));
    let mut plan = plan_at(Setting::EpochBounds);
    plan.calls = vec!["f".into()];
    let error = check(&original, &[changed], &plan, |_, _, _| {}).unwrap_err();
    assert!(format!("{error:#}").contains("with memory that grows"), "{error:#}");
}

#[test]
fn excuses_stock_for_naming_the_check_before_a_certain_trap() {
    let module = br#"(module (memory 1 1) (func (export "f") (drop (i32.load offset=65536 (i32.const 0)))))"#;
    let calls = [Call { export: "f".into(), args: Vec::new() }];
    assert!(compare(module, &calls, Setting::Epoch, &Options::default()).unwrap().traps > 0);
}

#[test]
fn counts_the_functions_and_loops_that_were_entered() {
    let functions = "(func $used (loop (br 1) (loop))) (func $unused (loop))";
    for rest in [
        r#"(func (export "f") (call $used))"#,
        r#"(memory (export "memory") 1) (func (export "_start") (call $used) unreachable)"#,
    ] {
        let module = format!("(module {functions} {rest})");
        let found = coverage(module.as_bytes(), &Plan::default()).unwrap();
        assert_eq!(found, Some(Coverage { functions: (2, 3), loops: (1, 3) }));
    }
}

#[test]
fn bisecting_names_the_step_with_which_a_fault_begins() {
    let sum = |n| format!("(i32.add (i32.const {n}) (i32.const {n}))");
    let module = format!(
        r#"(func (export "a") (result i32) {}) (func (export "b") (result i32 i32 i32) {} {} {})"#,
        sum(1),
        sum(2),
        sum(3),
        sum(4)
    );
    let optimize = |limit| {
        let mut options = Options::default();
        (options.remarks, options.rewrite, options.limit) = (true, Rewrite::All, limit);
        hoist::optimize(module.as_bytes(), &options).unwrap()
    };
    let report = optimize(None).report;
    let has_six =
        |limit| Ok(wasmprinter::print_bytes(optimize(Some(limit)).bytes)?.contains("i32.const 6"));
    let Cause::Step { function, remark, limit } = bisect(&report, has_six).unwrap() else {
        panic!()
    };
    assert_eq!((&*function, remark.pass), ("function 1", "simplify"));
    assert!(
        has_six(limit).unwrap() && !has_six(Limit { steps: limit.steps - 1, ..limit }).unwrap()
    );
    assert!(matches!(bisect(&report, |_| Ok(true)), Ok(Cause::NoStep)));
}

#[cfg(unix)]
#[test]
fn a_difference_comes_with_a_command_that_repeats_it() {
    let folder = tempfile::tempdir().unwrap();
    for (name, operator) in [("it's.wat", "lt_s"), ("wrong.wat", "lt_u")] {
        let code = format!("(i32.{operator} (local.get 0) (i32.const 9))");
        let text = format!(r#"(module (func (export "f") (param i32) (result i32) {code}))"#);
        std::fs::write(folder.path().join(name), text).unwrap();
    }
    let hoist = |line: &str| {
        let mut shell = std::process::Command::new("sh");
        shell.current_dir(&folder).args([
            "-c",
            &format!("\"$0\" {line}"),
            env!("CARGO_BIN_EXE_hoist"),
        ]);
        let output = shell.output().unwrap();
        (output.status.code(), String::from_utf8(output.stderr).unwrap())
    };
    let (status, first) =
        hoist(r#"check --seed 5 --rounds 99 -O opt-level=0 "it's.wat" wrong.wat"#);
    let (_, line) = first.split_once("to repeat: hoist ").unwrap();
    assert!(status == Some(1) && line.contains("-Oopt-level=0"), "{first}");
    assert_eq!(hoist(line), (status, first.clone()));
    assert_eq!(hoist("check -O nonsense wrong.wat").0, Some(2));
}

#[test]
fn a_command_also_runs_on_budgets() {
    let module = br#"(module (memory (export "memory") 1) (func (export "_start") (local i32)
        (loop (i32.store8 (local.get 0) (local.get 0))
          (br_if 0 (i32.ne (local.tee 0 (i32.add (local.get 0) (i32.const 1))) (i32.const 999))))))"#;
    let subject = Subject::Native(Options::default());
    let tally = check(module, &[subject], &plan_at(Setting::Sandbox), |_, _, _| {}).unwrap();
    assert!(tally.cut_short >= 5 && tally.calls > tally.cut_short, "{tally}");
}
