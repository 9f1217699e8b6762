//! Which functions get new code when all passes run.

use crate::{bodies, compare, options};
use hoist::backend::wasm::code::bill;
use hoist::{Passes, Rewrite};
use wasmparser::{BinaryReader, FunctionBody};

/// The size of the one function in `module`, before and after all passes but `stretch`.
fn sizes(module: &str, calls: &[&str]) -> (usize, usize) {
    let input = wat::parse_str(module).unwrap();
    let mut options = options(Rewrite::Improved);
    options.passes = Passes::Without(vec!["stretch".into()]);
    let output = hoist::optimize(&input, &options).unwrap();
    assert_eq!(compare(&input, &output.bytes, calls).unwrap().left_out, 0);
    let (before, after) = (bodies(&input)[0], bodies(&output.bytes)[0]);
    assert_eq!(output.report.unchanged == 1, before == after);
    (before.len(), after.len())
}

#[test]
fn only_a_function_that_improved_is_rewritten() {
    let input = wat::parse_str(
        "(module
           (func (param i32) (result i32) (local i64) nop (block (result i32) (local.get 0)))
           (func (param i32) (result i32) (local.set 0 (i32.clz (local.get 0))) (local.get 0)))",
    )
    .unwrap();
    let output = hoist::optimize(&input, &options(Rewrite::Improved)).unwrap();
    assert_eq!((output.report.unchanged, output.report.rewritten), (1, 1));
    assert_eq!(bodies(&output.bytes)[0], bodies(&input)[0]);
    assert!(bodies(&output.bytes)[1].len() < bodies(&input)[1].len());
}

#[test]
fn a_loop_is_copied_only_to_lose_a_check_of_its_own() {
    let fill = |check: &str| {
        format!(
            r#"(module (memory (export "memory") 1)
                 (func (export "f") (param $count i32) (param $length i32) (local $at i32)
                   (loop {check} (i32.store8 (local.get $at) (i32.const 7))
                     (br_if 0 (i32.ne (local.tee $at (i32.add (local.get $at) (i32.const 1)))
                                      (local.get $count))))))"#
        )
    };
    let calls = ["f 1 1", "f 100 100", "f 100 61", "f 0 -1"];
    let (before, after) = sizes(&fill(""), &calls);
    assert_eq!(after, before);
    let check = "(if (i32.ge_u (local.get $at) (local.get $length)) (then unreachable))";
    let (before, after) = sizes(&fill(check), &calls);
    assert!(after > 2 * before, "{before} bytes became {after}");
}

#[test]
fn a_copy_stays_off_the_path_that_does_not_need_it() {
    let module = r#"(module (global $g (mut i32) (i32.const 0))
        (func (export "f") (param i32 i32) (result i32) (local i32)
          (block
            (block (br_if 0 (local.get 0)) (local.set 2 (local.get 1)) (br 1))
            (global.set $g (local.tee 2 (global.get $g))))
          (i32.sub (local.get 2) (local.get 1))))"#;
    let mut options = options(Rewrite::All);
    options.passes = Passes::All;
    let output = hoist::optimize(module.as_bytes(), &options).unwrap().bytes;
    compare(module, &output, &["f 0 3", "f 1 3"]).unwrap();
    let text = wasmprinter::print_bytes(output).unwrap();
    assert!(text.find("local.get 1") > text.find("if"), "{text}");
}

#[test]
fn an_operator_is_billed_by_where_it_leads() {
    let bill = |code: &str| {
        let module = wat::parse_str(format!("(module (func (param i32) {code}))")).unwrap();
        bill(&FunctionBody::new(BinaryReader::new(bodies(&module)[0], 0)), &Default::default())
            .unwrap()
    };
    let (one, again) = ("(drop (i32.const 1))", "(br_if 0 (local.get 0))");
    let weight = |code: &str| bill(&code.replace('?', one)) - bill(&code.replace('?', ""));
    let once = weight("?");
    assert_eq!(weight(&format!("(loop ? {again})")), 8 * once);
    assert_eq!(weight(&format!("(loop (loop ? {again}) {again})")), 64 * once);
    assert_eq!(weight(&format!("(loop {again} ?)")), once);
    assert_eq!(weight(&format!("(loop {again} (loop ? {again}))")), 8 * once);
    assert_eq!(weight("(loop (if (local.get 0) (then ? return) (else (br 1))))"), once);
    assert_eq!(weight("(loop (if (local.get 0) (then ?) (else return)) (br 0))"), 8 * once);
    assert_eq!(weight("(loop ? (br_table 0 1 (local.get 0)))"), 8 * once);
    assert_eq!(weight("(loop (if (local.get 0) (then ? unreachable)) (br 0))"), once / 64);
    let deep = format!("{} ? {}", "(loop ".repeat(40), format!("{again})").repeat(40));
    assert_eq!(weight(&deep), 8u128.pow(10) * once);
}
