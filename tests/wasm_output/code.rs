//! Single functions: the pitfalls of going back from SSA, and the idioms that keep code short.

use crate::{bodies, compare, round_trip};
use hoist::backend::wasm::code::emit;
use wasmparser::{Validator, WasmFeatures};

fn module(function: &str) -> String {
    format!(
        r#"(module (import "host" "log" (func $log (param i32)))
             (memory (export "memory") 1) (data (i32.const 0) "abcdefghijklmnop")
             (global $g (export "g") (mut i32) (i32.const 7))
             (func (export "f") {function}))"#
    )
}

/// Returns the output, which has behaved as the input does on `calls`.
#[track_caller]
fn agrees(module: &str, calls: &[&str]) -> Vec<u8> {
    let output = round_trip(module).bytes;
    let tally = compare(module, &output, calls).unwrap();
    assert_eq!(tally.left_out, 0);
    output
}

/// The function `before` becomes `after`, to the byte.
#[track_caller]
fn becomes(signature: &str, before: &str, after: &str, calls: &[&str]) {
    let output = agrees(&module(&format!("{signature} {before}")), calls);
    let expected = wat::parse_str(module(&format!("{signature} {after}"))).unwrap();
    assert_eq!(
        bodies(&output),
        bodies(&expected),
        "{}",
        wasmprinter::print_bytes(&output).unwrap()
    );
}

const UNARY: &str = "(param i32) (result i32)";
const BINARY: &str = "(param i32 i32) (result i32)";
const PAIRS: &[&str] = &["f 0 0", "f 0 4", "f 4 0", "f 3 3", "f 5 2", "f 70000 0", "f 1 70000"];
const SMALL: &[&str] = &["f 1", "f 2", "f 3", "f 6"];

#[test]
fn a_load_stays_before_a_store() {
    let function = "(local i32)
        (local.set 2 (i32.mul (i32.add (i32.load (local.get 0)) (i32.const 1)) (i32.const 3)))
        (i32.store (local.get 1) (i32.const 9))
        (i32.sub (local.get 1) (local.get 2))";
    agrees(&module(&format!("{BINARY} {function}")), PAIRS);
}

#[test]
fn traps_keep_their_order_among_traps_and_writes() {
    let function = "(local i32 i32)
        (local.set 2 (i32.div_u (i32.const 8) (local.get 1)))
        (global.set $g (local.get 0))
        (local.set 3 (i32.load (local.get 0)))
        (drop (i32.load (local.get 1)))
        (call $log (local.get 0))
        (i32.sub (local.get 3) (local.get 2))";
    agrees(&module(&format!("{BINARY} {function}")), PAIRS);
}

#[test]
fn a_read_of_a_global_stays_before_a_write() {
    let function = "(local i32) (local.set 1 (global.get $g))
        (i32.sub (block (result i32) (global.set $g (local.get 0)) (global.get $g)) (local.get 1))";
    agrees(&module(&format!("{UNARY} {function}")), SMALL);
}

#[test]
fn several_results_keep_their_order() {
    let module = r#"(module
        (func $three (param i32) (result i32 i32 i32)
          (local.get 0) (i32.const 100) (i32.mul (local.get 0) (i32.const 7)))
        (func (export "f") (param i32) (result i32 i32 i32) (local i32 i32)
          (i32.sub (call $three (local.get 0))) (local.set 1) (local.set 2)
          (call $three (local.get 1)) drop drop
          (if (param i32) (result i32 i32 i32) (i32.and (local.get 0) (i32.const 1))
            (then (call $three)) (else (local.get 2) (local.get 1)))))"#;
    agrees(module, SMALL);
}

#[test]
fn loop_variables_can_rotate() {
    let function = "(local i32 i32 i32)
        (local.set 1 (i32.const 1)) (local.set 2 (i32.const 20)) (local.set 3 (i32.const 300))
        (loop
          (local.get 1) (local.get 2) (local.get 3) (local.set 2) (local.set 1) (local.set 3)
          (br_if 0 (local.tee 0 (i32.sub (local.get 0) (i32.const 1)))))
        (i32.sub (i32.shl (local.get 1) (i32.const 10)) (local.get 2))";
    agrees(&module(&format!("{UNARY} {function}")), SMALL);
}

#[test]
fn loops_and_ifs_with_parameters_need_no_block_types() {
    let function = "(local i32) (i32.const 1) (i32.const 2)
        (loop (param i32 i32) (result i32 i32)
          (if (param i32 i32) (result i32 i32) (i32.and (local.get 0) (i32.const 1))
            (then (local.tee 1) (i32.add) (local.get 1))
            (else (i32.const 3) (i32.mul)))
          (br_if 0 (local.tee 0 (i32.sub (local.get 0) (i32.const 1)))))
        (i32.sub)";
    let output = agrees(&module(&format!("{UNARY} {function}")), SMALL);
    let text = wasmprinter::print_bytes(output).unwrap();
    let mut scopes = text.lines().map(str::trim).filter(|line| line.contains(";; label"));
    assert!(scopes.all(|line| !line.contains("(type")), "{text}");
}

#[test]
fn references_and_vectors_pass_through_selects_and_locals() {
    let module = r#"(module (table $t 2 funcref) (elem declare func $f)
        (func $f (export "f") (param i32) (result i32 i32) (local funcref v128)
          (if (i32.and (local.get 0) (i32.const 2))
            (then (local.set 1 (ref.func $f)) (local.set 2 (v128.const i32x4 1 2 3 4))))
          (table.set $t (i32.const 1)
            (select (result funcref) (local.get 1) (ref.null func) (i32.eqz (local.get 0))))
          (ref.is_null (local.get 1))
          (i32x4.extract_lane 2 (select (local.get 2) (v128.const i64x2 -1 -1) (local.get 0)))))"#;
    agrees(module, &["f 0", "f 1", "f 2"]);
}

#[test]
fn the_first_version_of_wasm_stays_that() {
    let module = r#"(module (table 1 funcref) (type $t (func (param f32)))
        (func (export "f") (param i32 f32) (result f32)
          (if (local.get 0) (then (call_indirect (type $t) (local.get 1) (local.get 0))))
          (select (local.get 1) (f32.const 2) (local.get 0))))"#;
    let output = agrees(module, &["f 0 1.5", "f 1 1.5"]);
    Validator::new_with_features(WasmFeatures::MVP).validate_all(&output).unwrap();
}

#[test]
fn values_stay_on_the_stack() {
    becomes(
        UNARY,
        "(local i32 i32) (local.set 1 (i32.load (local.get 0)))
         (local.set 2 (i32.add (local.get 1) (i32.const 64)))
         (i32.eq (i32.const 0) (i32.mul (local.get 2) (local.get 2)))",
        "(i32.eqz (i32.mul
           (local.tee 0 (i32.sub (i32.load (local.get 0)) (i32.const -64))) (local.get 0)))",
        SMALL,
    );
}

#[test]
fn operands_swap_to_follow_their_effects() {
    becomes(
        BINARY,
        "(local.set 0 (i32.load (local.get 0))) (i32.lt_u (i32.load (local.get 1)) (local.get 0))",
        "(i32.gt_u (i32.load (local.get 0)) (i32.load (local.get 1)))",
        PAIRS,
    );
}

#[test]
fn a_diamond_is_an_if_with_a_result() {
    becomes(
        UNARY,
        "(local i32)
         (block (block (br_if 0 (i32.eqz (local.get 0))) (local.set 1 (i32.const 5)) (br 1))
           (local.set 1 (global.get $g)))
         (i32.clz (local.get 1))",
        "(i32.clz (if (result i32) (local.get 0) (then (i32.const 5)) (else (global.get $g))))",
        &["f 0", "f 1"],
    );
}

#[test]
fn a_loop_needs_no_copies_and_no_zero() {
    becomes(
        UNARY,
        "(local i32) (local.set 1 (i32.const 0))
         (block (loop
           (local.set 1 (i32.add (local.get 1) (local.get 0)))
           (local.set 0 (i32.sub (local.get 0) (i32.const 1)))
           (br_if 1 (i32.le_s (local.get 0) (i32.const 0))) (br 0)))
         (local.get 1)",
        "(local i32) (loop
           (local.set 1 (i32.add (local.get 1) (local.get 0)))
           (br_if 0 (i32.gt_s (local.tee 0 (i32.sub (local.get 0) (i32.const 1))) (i32.const 0))))
         (local.get 1)",
        SMALL,
    );
}

#[test]
fn the_old_value_of_a_loop_variable_costs_one_tee() {
    let code = "(local i32)
        (loop (br_if 0 (local.tee 0 (i32.shr_u (local.tee 1 (local.get 0)) (i32.const 2)))))
        (local.get 1)";
    becomes(UNARY, code, code, SMALL);
}

#[test]
fn edges_share_the_copy_of_a_constant() {
    let code = "(local i32) (block
          (i32.load (local.get 0)) (local.set 2 (i32.const 1)) (br_if 0)
          (br_if 0 (local.get 0))
          (br_if 0 (local.get 1))
          (local.set 2 (global.get $g)))
        (i32.clz (local.get 2))";
    becomes(BINARY, code, code, &["f 0 0", "f 20 0", "f 20 1"]);
}

#[test]
fn a_long_constant_with_many_uses_gets_a_local() {
    becomes(
        "(param f64) (result f64)",
        "local.get 0 f64.const 3 f64.mul f64.const 3 f64.add f64.const 3 f64.div",
        "local.get 0 f64.const 3 local.tee 0 f64.mul local.get 0 f64.add local.get 0 f64.div",
        &["f 1.5"],
    );
}

/// Only a pass makes such a branch.
#[test]
fn both_edges_of_a_branch_can_lead_to_one_block() {
    let ir = "returns i32
        b0(v0: i32, v1: i32):
            branch v0, b1(v0, v1), b1(v1, v0)
        b1(v2: i32, v3: i32):
            v4: i32 = i32.sub v2, v3
            return v4";
    let reference = "(i32.sub (select (local.get 0) (local.get 1) (local.get 0))
        (select (local.get 1) (local.get 0) (local.get 0)))";
    let reference = wat::parse_str(module(&format!("{BINARY} {reference}"))).unwrap();
    let output = crate::with_bodies(&reference, |_, _| {
        emit(ir.parse().unwrap(), &Default::default(), &mut Default::default()).unwrap().bytes
    });
    compare(&reference, &output, PAIRS).unwrap();
}
