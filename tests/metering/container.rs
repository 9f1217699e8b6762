//! What a metered module gains, what it keeps, and which inputs are refused.

use hoist::ir::ModuleInfo;
use hoist::{Meter, Options, Rewrite};
use wasmparser::{Validator, WasmFeatures};

use crate::{WAYS, agrees, metered, options, with_import};

fn refusal(input: &str, options: &Options) -> String {
    format!("{:#}", hoist::optimize(input.as_bytes(), options).unwrap_err())
}

#[test]
fn what_would_give_the_counter_away_or_miss_it_is_refused() {
    let (plain, importing) = (options(WAYS[0], |_| {}), options(WAYS[0], with_import));
    let too_much = options(WAYS[0], |meter| meter.initial = Some(1 << 63));
    let crowded = format!(
        "(memory 1) (func (param i32) (local {}) (drop (memory.grow (local.get 0))))",
        "i32 ".repeat(49_999)
    );
    for (input, options, reason) in [
        (r#"(func (export "hoist_fuel"))"#, &plain, "already exports `hoist_fuel`"),
        (r#"(import "host" "refuel" (func))"#, &importing, "already imports `host.refuel`"),
        ("(func (global.set 0 (i64.const 9)))", &plain, "not valid"),
        ("(func (drop (call 1 (i64.const 9))))", &importing, "not valid"),
        ("(component (core module))", &plain, "a component cannot be metered"),
        ("(type (shared (func))) (func (type 0))", &plain, "shared types"),
        ("(func) (start 0)", &plain, "--meter-initial"),
        ("(module)", &too_much, "initial fuel"),
        (&crowded, &options(Rewrite::Nothing, |_| {}), "cannot meter function 0"),
    ] {
        let message = refusal(input, options);
        assert!(message.contains(reason), "{message}");
    }
    let error = hoist::precompile(&Default::default(), b"(module)", &plain).unwrap_err();
    assert!(error.to_string().contains("only Wasm output"));
}

#[test]
fn a_metered_module_is_metered_again_under_another_name() {
    let text = r#"(func (export "run") (result i32) (i32.const 1))"#;
    let inner = |meter: &mut Meter| (meter.export, meter.initial) = ("inner".into(), Some(99));
    agrees(&wasmprinter::print_bytes(metered(text, &options(WAYS[0], inner))).unwrap());
}

#[test]
fn missing_sections_are_added_in_their_places() {
    for text in [
        "(module)",
        r#"(@custom "dylink.0" (before first) "") (@custom "last" (after last) "")"#,
        r#"(data "passive")"#,
        // A count of data segments, and no code.
        r#"(module binary "\00asm\01\00\00\00" "\0c\01\01" "\0b\03\01\01\00")"#,
        r#"(import "a" "b" (func)) (export "b" (func 0)) (start 0)"#,
        r#"(import "a" "b" (global i32)) (func) (elem declare func 0)"#,
    ] {
        let wasm = metered(text, &options(WAYS[0], with_import));
        let printed = wasmprinter::print_bytes(&wasm).unwrap();
        assert!(printed.contains(r#"(export "hoist_fuel" (global"#), "{printed}");
        assert_eq!(wasm[10..].starts_with(b"\x08dylink.0"), text.contains("dylink"));
    }
}

#[test]
fn the_import_moves_every_index_and_name_even_past_a_width() {
    let mut text = r#"(import "a" "b" (func $f0 (result i32))) (type $t (func (result i32)))
        (table 3 funcref) (elem (i32.const 0) $f127 $f1) (global funcref (ref.func $f127))
        (export "127" (func $f127))
        (func $f1 (export "all") (result i32)
            (table.set (i32.const 2) (ref.func $f127))
            (i32.add (call $f130) (call_indirect (type $t) (i32.const 2))))
        (func $f2 (result i32) (call $f0))"#
        .to_owned();
    for n in 3..=130 {
        text += &format!(
            r#"(func $f{n} (export "f{n}") (result i32) (i32.add (call $f{}) (i32.const {n})))"#,
            n - 1
        );
    }
    agrees(&text);
    let wasm = metered(&text, &options(Rewrite::Nothing, with_import));
    let names = ModuleInfo::read(&wasm).unwrap().function_names;
    assert_eq!([0, 2, 128, 131].map(|index| names[&index]), ["f0", "f1", "f127", "f130"]);
    assert!(!names.contains_key(&1));
}

#[test]
fn a_branch_hint_stays_on_its_branch() {
    let text = r#"(func (export "f") (param i32) (result i32)
        (loop (br_if 0 (i32.eqz (local.get 0))))
        local.get 0 (@metadata.code.branch_hint "\00") if (result i32) i32.const 1 else unreachable end)"#;
    let wasm = metered(text, &options(Rewrite::Nothing, with_import));
    let printed = wasmprinter::print_bytes(wasm).unwrap();
    let (_, hinted) = printed.split_once(r#"(@metadata.code.branch_hint "\00")"#).unwrap();
    assert!(hinted.trim_start().starts_with("if (result i32)"), "{printed}");
}

#[test]
fn the_output_needs_only_a_mutable_global_more() {
    let text = r#"(memory 1) (func (export "f") (param i32) (result i32)
        (loop (br_if 0 (i32.load (local.get 0)))) (memory.grow (local.get 0)))"#;
    for way in WAYS {
        let mut validator = Validator::new_with_features(WasmFeatures::WASM1);
        validator.validate_all(&metered(text, &options(way, with_import))).unwrap();
    }
}

/// Wasmtime has none of these operators, so the charges are read from the text.
#[test]
fn legacy_handlers_are_metered_arm_by_arm() {
    let text = r#"(tag) (func (export "f") (result i32)
        try (result i32) i32.const 1 drop throw 0
        catch 0 i32.const 2 i32.const 3 i32.add
        catch_all loop br 0 end unreachable end)"#;
    let output = hoist::optimize(text.as_bytes(), &options(Rewrite::Improved, |_| {})).unwrap();
    assert_eq!(output.report.declined, 1);
    let printed = wasmprinter::print_bytes(output.bytes).unwrap();
    let words = Vec::from_iter(printed.split_whitespace());
    let charges = words.windows(2).filter(|pair| pair[1] == "i64.sub").map(|pair| pair[0]);
    // The entry, the body, the way into each handler with the arm before it, and the loop.
    assert_eq!(Vec::from_iter(charges), ["1", "3", "1", "4", "1"]);
    assert_eq!(words.iter().filter(|&&word| word == "i64.le_s").count(), 2);
}
