//! Each kind of fast copy still checks the epoch after a bounded amount of work, and copes
//! with a host that changes the memory there.

use hoist::Verdict;
use wasmtime::{Engine, Instance, Module, Store, UpdateDeadline};

use crate::{compile, engine, load, strict};

/// The promise is "about a million".
const MOST_OPERATORS: u64 = 1_500_000;

/// `run` makes `$n` steps of `work` along the memory, in each of four runs.
fn nest(work: &str, after: &str) -> String {
    format!(
        r#"(module (memory (export "memory") 300)
        (func (export "run") (param $n i32) (local $run i32) (local $p i32) (local $end i32) (local $sum f32)
            (loop
                (local.set $sum (f32.const 0))
                (local.set $p (i32.add (local.get $run) (i32.const 64)))
                (local.set $end (i32.add (local.get $p) (i32.shl (local.get $n) (i32.const 2))))
                (loop {work}
                    (br_if 0 (i32.ne (local.tee $p (i32.add (local.get $p) (i32.const 4))) (local.get $end))))
                {after}
                (br_if 0 (i32.ne (local.tee $run (i32.add (local.get $run) (i32.const 4))) (i32.const 16))))))"#
    )
}

fn run(store: &mut Store<u64>, module: &Module, steps: u32) {
    let instance = Instance::new(&mut *store, module, &[]).unwrap();
    instance.get_typed_func::<u32, ()>(&mut *store, "run").unwrap().call(store, steps).unwrap();
}

/// How many operators the original runs.
fn operators(text: &str, steps: u32) -> u64 {
    let engine = engine(|config| config.consume_fuel(true));
    let mut store = Store::new(&engine, 0);
    store.set_fuel(u32::MAX.into()).unwrap();
    run(&mut store, &Module::new(&engine, wat::parse_str(text).unwrap()).unwrap(), steps);
    u64::from(u32::MAX) - store.get_fuel().unwrap()
}

fn checks(engine: &Engine, artifact: &[u8], steps: u32) -> u64 {
    let mut store = Store::new(engine, 0);
    _ = store.set_fuel(u64::MAX);
    store.set_epoch_deadline(0);
    store.epoch_deadline_callback(|mut store| {
        *store.data_mut() += 1;
        Ok(UpdateDeadline::Continue(0))
    });
    run(&mut store, &load(engine, artifact), steps);
    *store.data()
}

#[track_caller]
fn assert_bounded(pass: &str, text: &str) {
    const SHORT: u32 = 1000;
    const LONG: u32 = 4 << 20;
    let work = operators(text, LONG);
    for (has_fuel, vector_bits) in [(false, None), (true, None), (false, Some(128))] {
        let engine = engine(|config| config.epoch_interruption(true).consume_fuel(has_fuel));
        let mut options = strict();
        (options.remarks, options.vector_bits) = (true, vector_bits);
        let output = hoist::precompile(&engine, text.as_bytes(), &options).unwrap();
        let remarks = &output.report.functions[0].remarks;
        let has_fired = remarks.iter().any(|r| r.pass == pass && r.verdict == Verdict::Done);
        assert!(has_fired, "{remarks:#?}");

        let few = checks(&engine, &output.bytes, SHORT);
        assert!(few < u64::from(SHORT), "{few} checks, so the fast copy has not run");
        let many = checks(&engine, &output.bytes, LONG);
        assert!(many * MOST_OPERATORS >= work, "{many} checks in {work} operators");
    }
}

const STORE: &str = "(i32.store (local.get $p) (local.get $p))";

#[test]
fn a_scalar_copy_checks_the_epoch() {
    assert_bounded("version", &nest("(i32.store (local.get $p) (i32.clz (local.get $p)))", ""));
}

#[test]
fn a_vector_copy_checks_the_epoch() {
    assert_bounded("vectorize", &nest(STORE, ""));
}

/// Its guard makes the check at another point.
#[test]
fn a_vector_copy_that_reloads_a_value_checks_the_epoch() {
    let store = "(i32.store (i32.add (local.get $p) (i32.load (i32.const 0))) (local.get $p))";
    assert_bounded("vectorize", &nest(store, ""));
}

#[test]
fn a_loop_that_is_run_ahead_checks_the_epoch() {
    assert_bounded("ahead", &sums());
}

/// Each run stores its sum in one of the first four words.
fn sums() -> String {
    let add = "(local.set $sum (f32.add (local.get $sum) (f32.load (local.get $p))))";
    nest(add, "(f32.store (local.get $run) (local.get $sum))")
}

#[test]
fn results_from_before_the_host_ran_are_not_used() {
    const STEPS: usize = 100;
    let engine = engine(|config| config.epoch_interruption(true));
    let (module, mut store) =
        (load(&engine, &compile(&engine, sums()).bytes), Store::new(&engine, 0));
    let instance = Instance::new(&mut store, &module, &[]).unwrap();
    let memory = instance.get_memory(&mut store, "memory").unwrap();
    // Every term becomes the number of the run that is next.
    store.epoch_deadline_callback(move |mut store| {
        let words = memory.data_mut(&mut store).as_chunks_mut().0;
        let next = 1 + words[..4].iter().filter(|&&sum| sum != [0; 4]).count();
        words[16..20 + STEPS].fill((next as f32).to_le_bytes());
        Ok(UpdateDeadline::Continue(0))
    });
    let run = instance.get_typed_func::<u32, ()>(&mut store, "run").unwrap();
    run.call(&mut store, STEPS as u32).unwrap();
    let sums = memory.data(&store).as_chunks().0[..4].iter().map(|&sum| f32::from_le_bytes(sum));
    assert_eq!(Vec::from_iter(sums), [100.0, 200.0, 300.0, 400.0]);
}
