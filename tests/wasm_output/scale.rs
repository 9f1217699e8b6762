//! Functions whose shape would overflow a stack or take quadratic time.

use crate::{bodies, compare, options, round_trip};
use hoist::{Declined, Fate, Rewrite};

const DEPTH: usize = 100_000;

fn module(code: &str) -> Vec<u8> {
    let text = format!(
        r#"(module (memory 1) (func (export "f") (param i32) (result i32) (local i32) {code}))"#
    );
    wat::parse_str(text).unwrap()
}

/// Runs `shape` at a size that is quick to compile, and only rewrites it at the full size.
fn scales(shape: impl Fn(usize) -> String) {
    let small = module(&shape(300));
    let calls = ["f 0", "f 1", "f 2", "f 150", "f 299", "f 300", "f 5000"];
    assert_eq!(compare(&small, &round_trip(&small).bytes, &calls).unwrap().left_out, 0);
    let large = module(&shape(DEPTH));
    let (before, after) = (bodies(&large)[0].len(), bodies(&round_trip(&large).bytes)[0].len());
    assert!(after <= before + 16, "{before} bytes became {after}");
}

const COUNT: &str = "local.get 1 i32.const 3 i32.add local.set 1 ";

#[test]
fn nested_ifs() {
    scales(|depth| {
        let open = "local.get 0 local.get 1 i32.gt_u if ".to_owned() + COUNT;
        format!("{} {} local.get 1", open.repeat(depth), format!("end {COUNT}").repeat(depth))
    });
}

#[test]
fn nested_loops() {
    scales(|depth| {
        let close = "local.get 1 local.get 0 i32.lt_u br_if 0 end ".repeat(depth);
        format!("{} {COUNT} {close} local.get 1", "loop ".repeat(depth))
    });
}

#[test]
fn a_table_into_nested_blocks() {
    scales(|depth| {
        let labels: String = (0..depth).map(|label| format!("{label} {label} ")).collect();
        let cases = format!("end {COUNT}").repeat(depth);
        let open = "block ".repeat(depth);
        format!("{open} local.get 0 br_table {labels} {cases} local.get 1")
    });
}

#[test]
fn one_tall_expression() {
    scales(|depth| "local.get 0 i32.load ".repeat(depth) + &"i32.sub ".repeat(depth - 1));
}

#[test]
fn a_function_that_would_need_too_many_locals_keeps_its_bytes() {
    let (loads, sums) = ("local.get 0 i32.load ".repeat(50_001), "i32.add ".repeat(50_000));
    let input = module(&format!("{loads} local.get 0 if unreachable end {sums}"));
    let output = hoist::optimize(&input, &options(Rewrite::All)).unwrap();
    assert_eq!(output.bytes, input);
    let expected = Fate::Declined(Declined::Budget("the number of locals"));
    assert_eq!(output.report.functions[0].fate, expected);
}
