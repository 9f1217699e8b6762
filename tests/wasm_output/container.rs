//! Everything around the code: custom sections, components and bad input.

use crate::{bodies, options, round_trip};
use hoist::{Declined, Fate, Rewrite};
use wasm_encoder::{Component, NestedComponentSection, RawSection};
use wasmparser::{Parser, Payload, Validator};

/// A function that improves.
const WASTEFUL: &str = r#"(func $wasteful (param $parameter i32) (result i32) (local $gone i32)
    (block $gone_too (@metadata.code.branch_hint "\00") (br_if 0 (local.get 0))
      (local.set 0 (i32.const 1)) (local.set 0 (i32.const 2)) (local.set 0 (i32.const 3)))
    (local.get 0))"#;
/// A function that does not.
const TIGHT: &str = r#"(func $tight (param $stays i32)
    (loop $stays_too local.get 0 (@metadata.code.branch_hint "\01") br_if 0))"#;
const CUSTOM: &str = r#"(@custom "dylink.0" (before first) "")
    (@custom "mine" (after func) "data") (@custom ".debug_info" "x")
    (@custom "sourceMappingURL" "\01u") (@custom "external_debug_info" "\01u")
    (@custom "last" "")"#;

fn improve(input: impl AsRef<[u8]>) -> anyhow::Result<hoist::Output> {
    Ok(hoist::optimize(input.as_ref(), &options(Rewrite::Improved))?)
}

fn refusal(input: impl AsRef<[u8]>) -> String {
    format!("{:#}", improve(input).unwrap_err())
}

/// The names of custom sections, and the identifiers of the others.
fn sections(wasm: &[u8]) -> Vec<String> {
    let name = |payload: Payload| match payload {
        Payload::CustomSection(section) => Some(section.name().into()),
        other => other.as_section().map(|(id, _)| id.to_string()),
    };
    Parser::new(0).parse_all(wasm).map(Result::unwrap).filter_map(name).collect()
}

#[test]
fn a_module_with_no_improvement_keeps_its_bytes() {
    let input = wat::parse_str(format!("(module {TIGHT} {CUSTOM})")).unwrap();
    let output = improve(&input).unwrap();
    assert_eq!(output.bytes, input);
    assert!(output.report.notices.is_empty());
}

#[test]
fn only_what_describes_the_old_code_is_dropped() {
    let input = wat::parse_str(format!("(module {WASTEFUL} {TIGHT} {CUSTOM})")).unwrap();
    let output = improve(&input).unwrap();
    let stale = [".debug_info", "sourceMappingURL", "external_debug_info"];
    let mut expected = sections(&input);
    expected.retain(|name| !stale.contains(&name.as_str()));
    assert_eq!(sections(&output.bytes), expected);
    let notices = output.report.notices.join("\n");
    assert!(stale.iter().chain(&["`name`"]).all(|name| notices.contains(name)));

    let text = wasmprinter::print_bytes(&output.bytes).unwrap();
    for kept in
        ["$wasteful", "$parameter", "$tight", "$stays ", "$stays_too", r#"hint "\01""#, r#""data""#]
    {
        assert!(text.contains(kept), "no {kept} in {text}");
    }
    assert!(!text.contains("$gone"), "{text}");
}

#[test]
fn damaged_custom_sections_do_no_harm() {
    let input = r#"(module (func (drop (i32.const 1)))
        (@custom "name" "\00\02\01m" "\02\02\05\00" "\01\7f") (@custom "metadata.code.x" "\09"))"#;
    let output = improve(input).unwrap().bytes;
    assert!(output.ends_with(b"name\x00\x02\x01m\x01\x7f"), "{output:?}");
}

#[test]
fn modules_are_rewritten_at_any_depth_of_a_component() {
    let input = wat::parse_str(format!(
        r#"(component (core module {TIGHT})
             (component (@custom ".debug_mine" "x")
               (component (core module {WASTEFUL} {CUSTOM})) (core module))
             (core module (import "a" "b" (func)) {WASTEFUL}) (type (list u8)))"#
    ))
    .unwrap();
    let mut options = options(Rewrite::Improved);
    options.remarks = true;
    let output = hoist::optimize(&input, &options).unwrap();
    Validator::new().validate_all(&output.bytes).unwrap();
    assert!(sections(&output.bytes).contains(&".debug_mine".into()));
    assert!(output.report.notices[0].starts_with("core module 1: "));

    let functions = output.report.functions;
    let fates: Vec<_> = functions.iter().map(|f| (f.module, f.index, f.fate.clone())).collect();
    assert_eq!(fates, [(0, 0, Fate::Unchanged), (1, 0, Fate::Rewritten), (3, 1, Fate::Rewritten)]);
    for ((function, old), new) in functions.iter().zip(bodies(&input)).zip(bodies(&output.bytes)) {
        assert!(input[function.offset..].starts_with(old));
        assert_eq!(old == new, function.fate == Fate::Unchanged);
    }
}

#[test]
fn components_nest_to_any_depth() {
    let nested = |depth| {
        let mut inner = Component::new();
        let data = &wat::parse_str(format!("(module {WASTEFUL})")).unwrap();
        inner.section(&RawSection { id: 1, data });
        let wrap = |inner: Component, _| {
            let mut outer = Component::new();
            outer.section(&NestedComponentSection(&inner));
            outer
        };
        (0..depth).fold(inner, wrap).finish()
    };
    let input = nested(20_000);
    let output = round_trip(&input);
    assert!(bodies(&output.bytes)[0].len() < bodies(&input)[0].len());
    Validator::new().validate_all(&output.bytes).unwrap();
}

#[test]
fn a_function_with_other_features_keeps_its_bytes() {
    let input = wat::parse_str(format!("(module {WASTEFUL} (func try catch_all end))")).unwrap();
    let output = improve(&input).unwrap();
    assert_eq!(bodies(&output.bytes)[1], bodies(&input)[1]);
    assert_eq!(output.report.rewritten, 1);
    assert!(matches!(output.report.functions[0].fate, Fate::Declined(Declined::Feature(_))));
}

#[test]
fn the_first_error_is_reported_with_its_offset() {
    let functions = "(func (drop (local.get 1)))".repeat(500);
    let text = format!(r#"(module (func (call 9999)) {functions} (data (i32.const 0) ""))"#);
    let input = wat::parse_str(text).unwrap();
    let offset = bodies(&input)[0].as_ptr().addr() - input.as_ptr().addr() + 1;
    let message = refusal(&input);
    assert!(message.contains("9999") && message.contains(&format!("{offset:#x}")), "{message}");
}

#[test]
fn truncated_input_is_refused_exactly_when_it_is_invalid() {
    let input = wat::parse_str(format!("(component (core module {WASTEFUL} {CUSTOM}))")).unwrap();
    for prefix in (0..input.len()).map(|length| &input[..length]) {
        assert_eq!(improve(prefix).is_ok(), Validator::new().validate_all(prefix).is_ok());
    }
}

#[test]
fn object_files_are_refused() {
    for name in ["linking", "reloc.CODE"] {
        let message = refusal(format!(r#"(module (@custom "{name}" ""))"#));
        assert!(message.contains("relocatable object file") && message.contains(name), "{message}");
    }
}
