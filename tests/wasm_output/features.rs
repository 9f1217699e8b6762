//! The output needs no feature that the input or the user does not bring, and is within the limits
//! of V8 and Wasmtime.

use crate::{bodies, options, round_trip};
use hoist::backend::wasm::container::Container;
use hoist::fuzz::{Source, Sources};
use hoist::{Declined, Fate, Feature, Goal, Options, Passes, Rewrite};
use wasmparser::{BinaryReader, FunctionBody, Operator, Validator, WasmFeatures};

const ADD_BYTES: &str = r#"(memory 1) (func (export "f") (param i32) (local i32)
    (loop
        (i32.store8 (local.get 1) (i32.add (i32.load8_u (local.get 1)) (i32.const 3)))
        (br_if 0 (i32.ne (local.tee 1 (i32.add (local.get 1) (i32.const 1))) (local.get 0)))))"#;

fn choosing(enable: &[Feature], disable: &[Feature]) -> Options {
    let mut options = options(Rewrite::All);
    (options.passes, options.enable, options.disable) =
        (Passes::All, enable.into(), disable.into());
    options
}

fn is_valid(wasm: &[u8], features: WasmFeatures) -> bool {
    Validator::new_with_features(features).validate_all(wasm).is_ok()
}

/// What the container says to `new` as the body of the first function of the module with `old`.
fn verdict(old: &str, new: &str, options: &Options) -> Result<(), Declined> {
    let [old, new] = [old, new].map(|fields| wat::parse_str(format!("(module {fields})")).unwrap());
    let container = Container::read(&old).unwrap().heeding(options).unwrap();
    container.modules[0].admit(0, &FunctionBody::new(BinaryReader::new(bodies(&new)[0], 0)))
}

#[test]
fn new_code_is_declined_for_any_feature_that_is_not_allowed() {
    use Feature::*;
    let module = |code: &str| {
        format!("(memory 1) (type (func (param i32) (result i32))) (func (param i32) {code})")
    };
    for (feature, code) in [
        (Floats, "(drop (f32.const 0))"),
        (SignExtension, "(drop (i32.extend8_s (local.get 0)))"),
        (MultiValue, "local.get 0 block (type 0) end drop"),
        (BulkMemory, "(memory.fill (local.get 0) (local.get 0) (local.get 0))"),
        (ReferenceTypes, "(drop (select (result i32) (local.get 0) (local.get 0) (local.get 0)))"),
        (Simd, "(local v128)"),
        (Threads, "atomic.fence"),
        (TailCall, "(return_call 0 (local.get 0))"),
        (WideArithmetic, "(i64.mul_wide_u (i64.const 1) (i64.const 1)) drop drop"),
    ] {
        let (bare, new) = (module(""), module(code));
        let declined = Declined::Setting(format!("its new code would need {feature}").into());
        assert_eq!(verdict(&bare, &new, &choosing(&[], &[])), Err(declined));
        assert_eq!(verdict(&bare, &new, &choosing(&[feature], &[])), Ok(()));
        let in_another = format!("{bare} (func (param i32) {code})");
        assert_eq!(verdict(&in_another, &new, &choosing(&[], &[])), Ok(()));
    }
    let (floats, saturating) =
        ("(drop (f32.const 0))", "(drop (i32.trunc_sat_f32_s (f32.const 0)))");
    assert!(verdict(&module(floats), &module(saturating), &choosing(&[], &[])).is_err());
    assert_eq!(
        verdict("(func (param externref))", "(func (local externref))", &choosing(&[], &[])),
        Ok(())
    );
    assert_eq!(verdict(&module(""), &module(floats), &choosing(&[Simd], &[])), Ok(()));
    assert!(verdict(&module(""), &module(floats), &choosing(&[Simd], &[Floats])).is_err());
}

#[test]
fn a_padded_table_index_is_a_feature() {
    let (input, options) =
        (wat::parse_str("(module (table 1 funcref) (func))").unwrap(), choosing(&[], &[]));
    let container = Container::read(&input).unwrap().heeding(&options).unwrap();
    let admits = |index: &[u8]| {
        let body = [&[0, 0x41, 0, 0x11, 0], index, &[0x0b]].concat();
        container.modules[0].admit(0, &FunctionBody::new(BinaryReader::new(&body, 0))).is_ok()
    };
    assert!(admits(&[0]) && !admits(&[0x80, 0]));
}

/// A declined function is safe, but has lost all its gains. `$HOIST_SEEDS` sets how many programs.
#[test]
fn no_pass_wants_a_feature_that_it_may_not_use() {
    let sources = Sources {
        kinds: vec![Source::Nests, Source::Programs, Source::Smith],
        ..Sources::default()
    };
    let random = (0..std::env::var("HOIST_SEEDS").map_or(100, |count| count.parse().unwrap()))
        .map(|seed| (format!("seed {seed}"), sources.seeded(4, seed).1.module));
    let files = ["tests/cases", "tests/compiled", "wat-samples"]
        .iter()
        .flat_map(|it| std::fs::read_dir(it).unwrap());
    let files = files
        .map(|file| file.unwrap().path())
        .filter(|path| path.extension() == Some("wat".as_ref()));
    let files = files.map(|path| (path.display().to_string(), wat::parse_file(path).unwrap()));
    let mut faults = Vec::new();
    for (number, (name, input)) in random.chain(files).enumerate() {
        if !is_valid(&input, WasmFeatures::all()) {
            continue;
        }
        let mut options = choosing(&[Feature::Simd], &[]);
        options.goal = [Goal::Speed, Goal::Fuel, Goal::Size][number % 3];
        (options.eager, options.verify) = (number % 2 == 0, false);
        let output = hoist::optimize(&input, &options).unwrap();
        let reasons = output.report.reasons_declined().into_keys();
        faults.extend(
            reasons
                .filter(|why| matches!(why, Declined::Setting(_)))
                .map(|why| format!("{name}: {why}")),
        );
        use WasmFeatures as F;
        for flags in [
            F::SIGN_EXTENSION,
            F::SATURATING_FLOAT_TO_INT,
            F::MULTI_VALUE,
            F::BULK_MEMORY,
            F::REFERENCE_TYPES,
            F::GC,
        ] {
            let others = F::all() - flags;
            assert!(
                !is_valid(&input, others) || is_valid(&output.bytes, others),
                "{name}: {flags:?}"
            );
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

#[test]
fn vectors_convert_without_the_scalar_feature() {
    // The conversion is the same in every lane, so it is made once, before the loop.
    let input = r#"(module (memory (export "m") 1) (func (export "f") (param $n i32) (local $i i32)
        (loop $next
            (i32.store (local.get $i) (i32.add (i32.load (local.get $i)) (i32.trunc_f32_s (f32.convert_i32_s (local.get $n)))))
            (br_if $next (i32.ne (local.tee $i (i32.add (local.get $i) (i32.const 4))) (local.get $n))))))"#;
    let mut options = choosing(&[Feature::Simd], &[]);
    options.eager = true;
    let output = hoist::optimize(input.as_bytes(), &options).unwrap().bytes;
    assert!(
        is_valid(&output, WasmFeatures::MVP | WasmFeatures::SIMD)
            && !is_valid(&output, WasmFeatures::MVP)
    );
    assert!(wasmprinter::print_bytes(&output).unwrap().contains("f32x4.splat"));
    crate::compare(input, &output, &["f 400", "f 4", "f 65540"]).unwrap();
}

#[test]
fn simd_comes_only_if_it_is_enabled_and_is_then_listed() {
    let listing =
        |entries: &str| format!(r#"(module {ADD_BYTES} (@custom "target_features" "{entries}"))"#);
    let optimize = |entries, enable| {
        hoist::optimize(listing(entries).as_bytes(), &choosing(enable, &[])).unwrap().bytes
    };
    let scalar = optimize(r"\01+\03own", &[Feature::BulkMemory]);
    assert!(is_valid(&scalar, WasmFeatures::MVP) && scalar.ends_with(b"\x01+\x03own"));
    let vector = optimize(r"\01+\03own", &[Feature::Simd, Feature::BulkMemory]);
    assert!(!is_valid(&vector, WasmFeatures::MVP) && vector.ends_with(b"\x02+\x03own+\x07simd128"));
    assert!(optimize(r"\01-\07simd128", &[Feature::Simd]).ends_with(b"\x01+\x07simd128"));
}

#[test]
fn an_input_with_a_disabled_feature_is_refused() {
    use Feature::*;
    let outcome = |fields: &str, enable, disable| {
        let input = format!("(component (core module {fields}))");
        hoist::optimize(input.as_bytes(), &choosing(enable, disable))
            .map_err(|error| error.to_string())
    };
    assert!(outcome(ADD_BYTES, &[], Feature::ALL).is_ok());
    let message =
        outcome("(func (drop (i32.extend8_s (i32.const 0))))", &[], &[Simd, SignExtension])
            .unwrap_err();
    assert!(
        message.starts_with("sign-extension is disabled, but the input uses it at offset 0x23"),
        "{message}"
    );
    assert!(
        outcome("(memory 1) (memory 1)", &[], &[MultiMemory])
            .unwrap_err()
            .starts_with("multi-memory")
    );
    assert_eq!(outcome("", &[Simd], &[Simd]).unwrap_err(), "simd is both enabled and disabled");
}

/// Also in V8, if `node` is installed.
fn engines_accept(wasm: &[u8]) {
    wasmtime::Module::validate(&wasmtime::Engine::default(), wasm).unwrap();
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, wasm).unwrap();
    let script = "new WebAssembly.Module(fs.readFileSync(process.argv[1]))";
    if let Ok(node) =
        std::process::Command::new("node").args(["-e", script]).arg(file.path()).output()
    {
        assert!(node.status.success(), "{}", String::from_utf8_lossy(&node.stderr));
    }
}

fn fate(input: &[u8]) -> Fate {
    let mut options = options(Rewrite::All);
    (options.remarks, options.verify) = (true, false);
    let mut output = hoist::optimize(input, &options).unwrap();
    engines_accept(&output.bytes);
    output.report.functions.remove(0).fate
}

#[test]
fn a_table_is_at_most_as_long_as_v8_allows() {
    let table = |entries: usize| {
        let labels = "0 1 ".repeat(entries / 2) + &"0 ".repeat(entries % 2);
        format!(
            "(func (export \"f\") (param i32) (block (block (br_table {labels} 2 (local.get 0))) unreachable) (loop (br 0)))"
        )
    };
    let output = round_trip(format!("(module {})", table(65_520))).bytes;
    let body = FunctionBody::new(BinaryReader::new(bodies(&output)[0], 0));
    let mut operators = body.get_operators_reader().unwrap().into_iter().map(Result::unwrap);
    assert!(
        operators.any(|it| matches!(it, Operator::BrTable { targets } if targets.len() == 65_520))
    );
    engines_accept(&output);
    let verdict = |old, new| verdict(&table(old), &table(new), &choosing(&[], &[]));
    assert_eq!(verdict(2, 65_520), Ok(()));
    assert_eq!(verdict(65_520, 65_521), Err(Declined::Budget("the length of a `br_table`")));
    // V8 did not take this input either.
    assert_eq!(verdict(65_521, 65_521), Ok(()));
}

#[test]
fn locals_and_parameters_together_are_at_most_50_000() {
    // Each value gets a local, since it is live across a branch, and so is the parameter.
    let holding = |values: usize| {
        let (loads, sums) = ("local.get 0 i32.load ".repeat(values), "i32.add ".repeat(values));
        let code = format!("{loads} local.get 0 if unreachable end local.get 0 {sums}");
        wat::parse_str(format!(
            r#"(module (memory 1) (func (export "f") (param i32) (result i32) {code}))"#
        ))
        .unwrap()
    };
    assert_eq!(fate(&holding(49_999)), Fate::Rewritten);
    assert_eq!(fate(&holding(50_000)), Fate::Declined(Declined::Budget("the number of locals")));
}

#[test]
fn a_body_is_at_most_7_654_321_bytes() {
    const MOST: usize = 7_654_321;
    // The value is live across a branch, so the new body has a local more than the old one.
    let sized = |padding: usize| {
        let (wide, narrow) = (padding / 23 - 4, padding % 23 + 4 * 23);
        let step = "local.get 1 i8x16.shuffle 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 i16x8.abs ";
        let code = format!(
            "local.get 0 i32.load local.get 0 if unreachable end local.get 1 {} v128.any_true {} i32.add local.get 0 i32.add",
            step.repeat(wide),
            "i32.popcnt ".repeat(narrow),
        );
        wat::parse_str(format!(
            r#"(module (memory 1) (func (export "f") (param i32 v128) (result i32) {code}))"#
        ))
        .unwrap()
    };
    let overhead = bodies(&round_trip(sized(230)).bytes)[0].len() - 230;
    let too_large = sized(MOST + 1 - overhead);
    assert!(bodies(&too_large)[0].len() <= MOST);
    assert_eq!(fate(&too_large), Fate::Declined(Declined::Budget("the size of a body")));
    assert_eq!(fate(&sized(MOST - overhead)), Fate::Rewritten);
}
