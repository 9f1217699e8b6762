//! `--for fuel`, `--for size` and `--max-size`, on the output of real compilers.

use crate::{bodies, compare, options};
use hoist::{Costs, Goal, Options, Passes, Rewrite};
use wasmtime::{Config, Engine, Linker, Module, Store, Val};

const LOOPS: &str = include_str!("../compiled/c-loops.wat");
const COMPILED: [&str; 4] = [
    LOOPS,
    include_str!("../compiled/c-scalars.wat"),
    include_str!("../compiled/c-vectors.wat"),
    include_str!("../compiled/rust-loops.wat"),
];

fn aiming_at(goal: Goal) -> Options {
    let mut options = options(Rewrite::Improved);
    (options.passes, options.goal) = (Passes::All, goal);
    options
}

fn fuel(wasm: &[u8], name: &str, args: &[i32]) -> u64 {
    let engine = Engine::new(Config::new().consume_fuel(true)).unwrap();
    let (module, mut store) = (Module::new(&engine, wasm).unwrap(), Store::new(&engine, ()));
    let mut linker = Linker::new(&engine);
    linker.define_unknown_imports_as_traps(&module).unwrap();
    store.set_fuel(1 << 30).unwrap();
    let instance = linker.instantiate(&mut store, &module).unwrap();
    let function = instance.get_func(&mut store, name).unwrap();
    let mut results = vec![Val::I32(0); function.ty(&store).results().len()];
    let before = store.get_fuel().unwrap();
    let args = Vec::from_iter(args.iter().map(|&arg| Val::I32(arg)));
    function.call(&mut store, &args, &mut results).unwrap();
    before - store.get_fuel().unwrap()
}

fn text(input: &str, options: &Options) -> String {
    let output = hoist::optimize(input.as_bytes(), options).unwrap().bytes;
    compare(input, &output, &[]).unwrap();
    wasmprinter::print_bytes(output).unwrap()
}

#[test]
fn loops_from_clang_take_less_fuel() {
    let input = wat::parse_str(LOOPS).unwrap();
    let output = hoist::optimize(&input, &aiming_at(Goal::Fuel)).unwrap().bytes;
    for (name, args, most) in
        [("add", &[8192, 0, 4096, 1000][..], 0.75), ("scramble", &[0, 1000], 0.9)]
    {
        let ratio = fuel(&output, name, args) as f64 / fuel(&input, name, args) as f64;
        assert!(ratio < most, "{name} takes {ratio} of the fuel");
    }
}

#[test]
fn no_function_grows_for_size() {
    for input in COMPILED.map(|it| wat::parse_str(it).unwrap()) {
        let mut options = aiming_at(Goal::Size);
        assert!(hoist::optimize(&input, &options).unwrap().bytes.len() < input.len());
        options.passes = Passes::Without(vec!["prune".into()]);
        let output = hoist::optimize(&input, &options).unwrap().bytes;
        let mut pairs = bodies(&output).into_iter().zip(bodies(&input));
        assert!(pairs.all(|(new, old)| new.len() <= old.len()));
    }
}

#[test]
fn the_output_stays_within_any_size_that_can_be_met() {
    let input = wat::parse_str(LOOPS).unwrap();
    let least = hoist::optimize(&input, &aiming_at(Goal::Size)).unwrap().bytes.len();
    for goal in [Goal::Speed, Goal::Fuel, Goal::Size] {
        let mut options = aiming_at(goal);
        let mut fuels = Vec::new();
        for most in [0, 1, 30, 100, 300, 1000, 3000].map(|spare| least + spare) {
            options.max_size = Some(most);
            let output = hoist::optimize(&input, &options).unwrap().bytes;
            assert!(output.len() <= most, "{goal:?}: {} for {most}", output.len());
            fuels.push(fuel(&output, "add", &[8192, 0, 4096, 1000]));
        }
        assert!(goal != Goal::Fuel || fuels[6] < fuels[0], "{fuels:?}");
        options.max_size = Some(least - 1);
        let error = hoist::optimize(&input, &options).unwrap_err().to_string();
        assert!(error.ends_with(&format!("the smallest has {least}")), "{error}");
    }
}

#[test]
fn scarce_bytes_go_to_the_hottest_code() {
    let copy = "(memory.copy (local.get 0) (local.get 1) (i32.const 64))";
    let input = wat::parse_str(format!(
        r#"(module (memory 1)
             (func (export "once") (param i32 i32) {copy})
             (func (export "often") (param i32 i32)
               (loop {copy} (br_if 0 (local.tee 0 (i32.shr_u (local.get 0) (i32.const 1)))))))"#
    ))
    .unwrap();
    let mut options = aiming_at(Goal::Fuel);
    options.max_size = Some(input.len() + 100);
    let output = hoist::optimize(&input, &options).unwrap().bytes;
    let saves = |name| fuel(&output, name, &[512, 0]) < fuel(&input, name, &[512, 0]);
    assert_eq!([saves("once"), saves("often")], [false, true]);
}

#[test]
fn the_cost_table_decides_the_spelling() {
    let input = r#"(module (global $g (export "g") (mut i32) (i32.const 0))
        (func (export "f") (param i32 i32) (result i32)
          (if (i32.eq (local.get 0) (i32.const 2)) (then (global.set $g (local.get 1))))
          (select (i32.mul (local.get 0) (local.get 1)) (local.get 0) (local.get 1))))"#;
    let mut options = aiming_at(Goal::Fuel);
    let usual = text(input, &options);
    assert!(usual.contains("br_table") && !usual.contains("select"), "{usual}");
    options.costs.set("br_table", 50).unwrap();
    options.costs.set("If", 50).unwrap();
    let other = text(input, &options);
    assert!(!other.contains("br_table") && other.contains("select"), "{other}");
    let timed = text(input, &aiming_at(Goal::Speed));
    assert!(!timed.contains("br_table") && timed.contains("select"), "{timed}");
}

#[test]
fn an_operator_that_can_make_a_nan_is_never_repeated() {
    let input = r#"(module (memory (export "m") 1)
        (func (export "f") (param f32 i32 i32) (local f32)
          (local.set 3 (f32.sqrt (local.get 0)))
          (if (local.get 1) (then (f32.store (i32.const 0) (local.get 3))))
          (if (local.get 2) (then (f32.store (i32.const 4) (local.get 3))))))"#;
    assert_eq!(text(input, &aiming_at(Goal::Fuel)).matches("f32.sqrt").count(), 1);
    let integers = input.replace("f32.sqrt", "i32.popcnt").replace("f32", "i32");
    assert_eq!(text(&integers, &aiming_at(Goal::Fuel)).matches("i32.popcnt").count(), 2);
}

#[test]
fn a_wrong_cost_names_its_operator() {
    let mut costs = Costs::default();
    let error = |result: anyhow::Result<()>| result.unwrap_err().to_string();
    assert_eq!(error(costs.set("i32.frob", 1)), "there is no operator `i32.frob`");
    assert_eq!(error(costs.set_per_unit("call", 1)), "`call` takes no size");
    assert!(error(costs.set("call", u32::MAX)).starts_with("`call` costs over"));
}

#[test]
fn a_value_waits_on_the_stack_for_a_whole_scope() {
    let input = r#"(module (import "host" "f" (func $f (result i32)))
        (func (export "f") (param i32) (result i32) (local i32)
          (local.set 1 (call $f))
          (if (local.get 0) (then (drop (call $f))))
          (i32.clz (local.get 1))))"#;
    let text = text(input, &aiming_at(Goal::Size));
    assert!(!text.contains("local.set") && !text.contains("local.tee"), "{text}");
}
