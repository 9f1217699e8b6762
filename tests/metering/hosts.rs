//! What a host sees of a metered module, and what a guest cannot do to it.

use std::process::Command;

use hoist::check::{Difference, Subject};
use hoist::{Meter, Rewrite, Verdict};
use wasmtime::{Config, Engine, Linker, Module, Store, Trap, Val};

use crate::{WAYS, agrees, compare, metered, options, with_import};

const SUM: &str = r#"(func (export "run") (result i32) (local $n i32) (local $sum i32)
    (loop $next
        (local.set $sum (i32.add (local.get $sum) (local.get $n)))
        (br_if $next (i32.lt_u (local.tee $n (i32.add (local.get $n) (i32.const 1)))
            (i32.const 100))))
    (local.get $sum))"#;
/// One for the entry, eleven for each iteration and one for the result.
const SUM_COST: i64 = 1102;

/// Calls `run` on each budget in turn, on an engine with no fuel. `None` leaves the counter as it is.
/// Gives the last outcome, the counter, and what the import was given.
fn run(
    wasm: &[u8],
    budgets: &[Option<i64>],
    refuel: fn(i64) -> wasmtime::Result<i64>,
) -> (wasmtime::Result<i32>, i64, Vec<i64>) {
    let mut store = Store::new(&Engine::default(), Vec::new());
    let mut linker = Linker::new(store.engine());
    let import = move |mut caller: wasmtime::Caller<Vec<i64>>, left: i64| {
        caller.data_mut().push(left);
        refuel(left)
    };
    linker.func_wrap("host", "refuel", import).unwrap();
    let module = Module::new(store.engine(), wasm).unwrap();
    let instance = linker.instantiate(&mut store, &module).unwrap();
    let counter = instance.get_global(&mut store, Meter::DEFAULT_EXPORT).unwrap();
    let function = instance.get_typed_func::<(), i32>(&mut store, "run").unwrap();
    let mut call = |budget: &Option<i64>| {
        budget.inspect(|&fuel| counter.set(&mut store, Val::I64(fuel)).unwrap());
        function.call(&mut store, ())
    };
    let outcome = Vec::from_iter(budgets.iter().map(&mut call)).pop().unwrap();
    (outcome, counter.get(&mut store).unwrap_i64(), store.into_data())
}

fn is_exhausted((outcome, counter, _): (wasmtime::Result<i32>, i64, Vec<i64>)) -> bool {
    let trap = outcome.err().and_then(|error| error.downcast::<Trap>().ok());
    (trap, counter) == (Some(Trap::UnreachableCodeReached), Meter::EXHAUSTED)
}

#[test]
fn the_counter_holds_what_is_left_and_marks_its_own_trap() {
    for way in WAYS {
        let wasm = metered(SUM, &options(way, |_| {}));
        let run = |budgets: &[_]| run(&wasm, budgets, Ok);
        assert_eq!(run(&[Some(5000), None]).1, 5000 - 2 * SUM_COST);
        assert_eq!(run(&[Some(i64::MAX)]).1, i64::MAX - SUM_COST);
        // The last check comes before the last iteration.
        let (outcome, counter, _) = run(&[Some(SUM_COST - 11)]);
        assert_eq!((outcome.unwrap(), counter), (4950, -11));
        assert!(is_exhausted(run(&[Some(SUM_COST - 12)])));
        assert!(is_exhausted(run(&[None; 5])));
        assert_eq!(run(&[None, Some(5000)]).0.unwrap(), 4950);
    }
}

#[test]
fn the_import_refills_the_counter_or_ends_the_call() {
    for way in WAYS {
        let wasm = metered(SUM, &options(way, with_import));
        let (outcome, counter, asked) = run(&wasm, &[None], |left| Ok(left + 500));
        assert_eq!((outcome.unwrap(), counter), (4950, 1500 - SUM_COST));
        assert_eq!(asked, [-1, -7, -2]);
        assert!(is_exhausted(run(&wasm, &[Some(50)], Ok)));
        let (outcome, counter, _) = run(&wasm, &[Some(50)], |_| wasmtime::bail!("no more"));
        assert_eq!((outcome.unwrap_err().root_cause().to_string(), counter), ("no more".into(), 0));
    }
}

#[test]
fn a_huge_size_cannot_wrap_an_overdrawn_counter() {
    for size in ["(i64.const -1)", "(i64.sub (global.get $zero) (i64.const 1))"] {
        let text = format!(
            r#"(table i64 0 1 funcref) (global $zero (export "zero") (mut i64) (i64.const 0))
            (func (export "run") (result i32)
                (drop (i32.add (i32.const 1) (i32.const 2)))
                (i32.wrap_i64 (table.grow (ref.null func) {size})))"#
        );
        for way in WAYS {
            assert!(is_exhausted(run(&metered(&text, &options(way, |_| {})), &[Some(2)], Ok)));
        }
    }
}

#[test]
fn a_start_function_costs_what_it_does_under_wasmtime() {
    let text = r#"(func $start (drop (call $run))) (start $start)
        (func $run (export "run") (result i32) (i32.const 7))"#;
    let mut store = Store::new(&Engine::new(Config::new().consume_fuel(true)).unwrap(), ());
    let module = Module::new(store.engine(), wat::parse_str(text).unwrap()).unwrap();
    for budget in 0..12 {
        store.set_fuel(budget).unwrap();
        let stock = wasmtime::Instance::new(&mut store, &module, &[]).is_ok();
        let expected = stock.then(|| store.get_fuel().unwrap());
        for way in WAYS {
            let wasm = metered(text, &options(way, |meter| meter.initial = Some(budget)));
            let mut store = Store::new(&Engine::default(), ());
            let module = Module::new(store.engine(), wasm).unwrap();
            let left = wasmtime::Instance::new(&mut store, &module, &[]).ok().map(|instance| {
                let counter = instance.get_global(&mut store, Meter::DEFAULT_EXPORT).unwrap();
                counter.get(&mut store).unwrap_i64().max(0).cast_unsigned()
            });
            assert_eq!(left, expected, "on a budget of {budget}");
        }
    }
    let (outcome, _, asked) =
        run(&metered(text, &options(WAYS[0], with_import)), &[None], |_| Ok(99));
    assert_eq!((outcome.unwrap(), asked), (7, vec![-3]));
}

#[test]
fn handlers_tail_calls_and_a_start_function_with_host_calls_agree_with_stock() {
    agrees(
        r#"(import "host" "note" (func $note (param i32))) (tag $odd (param i32))
        (memory 1) (data (i32.const 0) "data") (start $start)
        (func $start (call $note (i32.const 1)) (call $note (call $down (i32.const 9))))
        (func $check (param i32) (if (i32.and (local.get 0) (i32.const 1))
            (then (throw $odd (local.get 0)))))
        (func $down (export "down") (param $n i32) (result i32)
            (if (i32.eqz (local.tee $n (i32.and (local.get $n) (i32.const 15))))
                (then (return (i32.const 0))))
            (call $note (block $caught (result i32)
                (try_table (catch $odd $caught) (call $check (local.get $n)))
                (i32.const 0)))
            (return_call $down (i32.sub (local.get $n) (i32.const 1))))"#,
    );
}

#[test]
fn real_loops_lose_their_checks_and_the_counts_stay() {
    let text = include_str!("../compiled/c-vectors.wat");
    let mut options = options(Rewrite::Improved, |_| {});
    options.remarks = true;
    let report = hoist::optimize(text.as_bytes(), &options).unwrap().report;
    let remarks = report.functions.iter().flat_map(|function| &function.remarks);
    let unchecked =
        remarks.filter(|it| it.verdict == Verdict::Done && it.message.contains("no fuel check"));
    assert!(report.declined == 0 && unchecked.count() > 3);
    agrees(include_str!("../compiled/rust-loops.wat"));
}

#[test]
fn the_checker_notices_a_wrong_count_and_a_missing_check() {
    let wrong = |text: &str| {
        let mut subject = Subject::rewritten(SUM.as_bytes(), &options(WAYS[0], |_| {})).unwrap();
        let Subject::Rewritten { output, .. } = &mut subject else { unreachable!() };
        output.bytes = wat::parse_str(text).unwrap();
        let error = compare(SUM, subject).unwrap_err();
        assert!(error.is::<Difference>());
        format!("{error:#}")
    };
    let charging = |cost| {
        wrong(&format!(
            r#"(global (export "hoist_fuel") (mut i64) (i64.const 0))
            (func (export "run") (result i32)
                (global.set 0 (i64.sub (global.get 0) (i64.const {cost}))) (i32.const 4950))"#
        ))
    };
    assert!(charging(SUM_COST - 1).contains("after 1101 fuel, but stock after 1102"));
    assert!(charging(SUM_COST).contains("but stock trapped with OutOfFuel"));
}

#[test]
fn the_commands_take_the_flags() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("in.wat"), SUM).unwrap();
    std::fs::write(folder.path().join("costs.toml"), "operators.\"i32.add\" = 5").unwrap();
    let hoist = |line: &str| {
        let mut command = Command::new(env!("CARGO_BIN_EXE_hoist"));
        command.args(line.split(' ')).current_dir(&folder).output().unwrap().status.code()
    };
    let flags = "--meter --meter-import host.refuel --meter-initial 5000 --costs costs.toml";
    assert_eq!(hoist(&format!("opt in.wat -o out.wasm {flags}")), Some(0));
    let wasm = std::fs::read(folder.path().join("out.wasm")).unwrap();
    assert_eq!(run(&wasm, &[None], Ok).1, 5000 - SUM_COST - 800);
    assert_eq!(hoist(&format!("check in.wat {flags} --meter-export gas")), Some(0));
    assert_eq!(hoist("opt out.wasm -o again.wasm --meter"), Some(1));
    assert_eq!(hoist("opt in.wat -o out.wasm --meter-initial 1"), Some(2));
    assert_eq!(hoist("opt in.wat -o out.wasm --meter --meter-import refuel"), Some(2));
}
