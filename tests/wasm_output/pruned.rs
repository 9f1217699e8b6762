//! Functions that nothing reaches go, and every index follows.

use crate::{bodies, compare, options};
use hoist::{Output, Passes, Rewrite};
use wasmparser::{Validator, WasmFeatures};

fn optimize(input: &str, passes: Passes) -> Output {
    let mut options = options(Rewrite::Improved);
    options.passes = passes;
    let output = hoist::optimize(input.as_bytes(), &options).unwrap();
    Validator::new_with_features(WasmFeatures::all()).validate_all(&output.bytes).unwrap();
    output
}

/// `$small` is inlined into its only caller. The fillers push the others past index 127, where an
/// index takes two bytes.
fn module(rest: &str) -> String {
    let fillers = "(func (result i64) (i64.const 0))".repeat(130);
    format!(
        r#"(module (import "host" "f" (func $host (param i32) (result i32)))
          (func $small (param i32) (result i32) (i32.add (local.get 0) (i32.const 1)))
          (func $ping (call $pong)) (func $pong (call $ping)) {fillers}
          (func $outer (export "outer") (param i32) (result i32) (call $small (local.get 0)))
          {rest})"#
    )
}

#[test]
fn every_kind_of_mention_keeps_its_function() {
    let input = module(
        r#"(type $t (func (result i32))) (global $seen (export "seen") (mut i32) (i32.const 0))
        (func $start (global.set $seen (call $host (i32.const 5)))) (start $start)
        (func $a (type $t) (i32.const 1)) (func $b (type $t) (i32.const 20))
        (func $c (type $t) (i32.const 300)) (func $d (type $t) (return_call $e))
        (func $e (type $t) (loop (br_if 0 (i32.eqz (call $host (i32.const 0))))) (i32.const 4000))
        (table $table (export "table") 3 funcref (ref.func $a))
        (elem (i32.const 1) func $b) (elem (i32.const 2) funcref (ref.func $c))
        (global $g (ref $t) (ref.func $d))
        (func (export "slot") (param i32) (result i32) (call_indirect (type $t) (local.get 0)))
        (func (export "global") (result i32) (call_ref $t (global.get $g)))"#,
    );
    let output = optimize(&input, Passes::All);
    assert_eq!((output.report.removed, bodies(&output.bytes).len()), (133, 9));
    let calls = ["outer 4", "slot 0", "slot 1", "slot 2", "global"];
    assert_eq!(compare(&input, &output.bytes, &calls).unwrap().traps, 0);
}

#[test]
fn a_function_that_is_carried_through_is_renumbered_with_its_names_and_hints() {
    let input = module(
        r#"(tag $oops) (func $thrower (throw $oops))
        (func $legacy (export "legacy") (param $kept i32)
          try call $thrower local.get 0 (@metadata.code.branch_hint "\01") br_if 0
          catch $oops call $thrower end)"#,
    );
    let output = optimize(&input, Passes::All);
    assert_eq!((output.report.removed, output.report.declined), (133, 1));
    let text = wasmprinter::print_bytes(&output.bytes).unwrap();
    let legacy = &text[text.find("(func $legacy (;3;)").expect(&text)..];
    assert_eq!(legacy.matches("call $thrower").count(), 2, "{text}");
    assert!(legacy.contains("$kept") && legacy.contains("branch_hint"), "{text}");
    assert!(!text.contains("$small") && !text.contains("$ping"), "{text}");
}

#[test]
fn nothing_goes_if_the_pass_is_off_or_no_code_changed() {
    let output = optimize(&module(""), Passes::Without(vec!["prune".into()]));
    assert_eq!((output.report.removed, bodies(&output.bytes).len()), (0, 134));
    let untouched = r#"(module (func) (func (export "f")) (@custom ".debug_info" "x"))"#;
    assert_eq!(optimize(untouched, Passes::All).bytes, wat::parse_str(untouched).unwrap());
}

#[test]
fn hints_that_name_functions_go_when_indices_change() {
    let input = module(r#"(@custom "metadata.code.call_targets" (before code) "\00")"#);
    let notices = optimize(&input, Passes::All).report.notices;
    assert!(notices[0].contains("old code: `metadata.code.call_targets`"), "{notices:?}");
}
