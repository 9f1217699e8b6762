//! Branch hints in Wasm output are held against what that output then does.

use hoist::{Options, Profile, Rewrite};
use wasmparser::{KnownCustom, Parser, Payload};

use crate::{guided_by, profile_of};

/// `$unused` is pruned, which renumbers the others, and `$tight` is no better for a rewrite.
const SKEWED: &str = r#"(module (global $g (mut i32) (i32.const 0))
    (func $unused)
    (func $tight (export "tight") (param i32)
      (loop (br_if 0 (local.tee 0 (i32.shr_u (i32.mul (local.get 0) (i32.const 99)) (i32.const 7)))
        (global.set $g (i32.const 0)))))
    (func (export "run") (param $n i32) (result i32) (local $sum i32)
      (block $done (loop $next
        (br_if $done (i32.eqz (local.get $n)))
        (if (i32.eqz (i32.and (local.get $n) (i32.const 255)))
          (then (global.set $g (local.get $n))))
        (if (i32.gt_u (local.get $n) (i32.const 3))
          (then (local.set $sum (i32.add (local.get $sum) (global.get $g))))
          (else (global.set $g (local.get $sum))))
        (if (i32.and (local.get $n) (i32.const 1)) (then (global.set $g (i32.const 5))))
        (local.set $n (i32.sub (local.get $n) (i32.const 1)))
        (br $next)))
      (call $tight (i32.const 40000000))
      (local.get $sum)))"#;

/// Each with its function and offset. The section has to come before the code.
fn hints(wasm: &[u8]) -> Vec<(u32, u32, bool)> {
    let mut all = Vec::new();
    for payload in Parser::new(0).parse_all(wasm).map(Result::unwrap) {
        match payload {
            Payload::CodeSectionStart { .. } => break,
            Payload::CustomSection(section)
                if let KnownCustom::BranchHints(functions) = section.as_known() =>
            {
                for function in functions.into_iter().map(Result::unwrap) {
                    let hints = function.hints.into_iter().map(Result::unwrap);
                    all.extend(hints.map(|hint| (function.func, hint.func_offset, hint.taken)));
                }
            }
            _ => {}
        }
    }
    all
}

/// Gives how many hints were reached. Each of those has to say what its branch mostly does.
#[track_caller]
fn true_hints(wasm: &[u8]) -> usize {
    // The printer refuses a hint that is not at an operator.
    let profile = profile_of(&wasmprinter::print_bytes(wasm).unwrap(), 1000).to_string();
    let is_reached = |&(function, offset, taken): &(u32, u32, bool)| {
        let own = profile.split("function ").find(|it| it.starts_with(&format!("0 {function} ")));
        let start = format!("  branch {offset} ");
        let line = own.and_then(|own| own.lines().find_map(|line| line.strip_prefix(&start)));
        let Some(line) = line else { return false };
        let count = |key| line.split(' ').find_map(|it| it.strip_prefix(key)?.parse::<u64>().ok());
        // The copy of a loop's test in front of it, or after it, runs once and goes either way.
        if count("0:").max(count("1:")) == Some(1) && profile.contains("  loop") {
            return false;
        }
        assert!((count("1:") > count("0:")) == taken, "{taken} at {offset} in\n{profile}");
        true
    };
    hints(wasm).into_iter().filter(is_reached).count()
}

fn optimize(input: &[u8], profile: Option<Profile>, rewrite: Rewrite) -> Vec<u8> {
    let mut options = profile.map_or_else(Options::default, guided_by);
    (options.strict, options.rewrite) = (true, rewrite);
    hoist::optimize(input, &options).unwrap().bytes
}

#[test]
fn a_profile_gives_true_hints_to_new_and_to_kept_code() {
    let profile = || Some(profile_of(SKEWED, 1000));
    assert_eq!(hints(&optimize(SKEWED.as_bytes(), None, Rewrite::All)), []);
    for rewrite in [Rewrite::Improved, Rewrite::All] {
        assert!(true_hints(&optimize(SKEWED.as_bytes(), profile(), rewrite)) >= 4);
    }
    // The branch that goes both ways gets none.
    let kept = optimize(SKEWED.as_bytes(), profile(), Rewrite::Nothing);
    assert_eq!((hints(&kept).len(), true_hints(&kept)), (4, 4));
}

#[test]
fn hints_of_the_input_follow_their_branches() {
    let hinted = optimize(SKEWED.as_bytes(), Some(profile_of(SKEWED, 1000)), Rewrite::Nothing);
    assert_eq!(optimize(&hinted, None, Rewrite::Nothing), hinted);
    let rewritten = optimize(&hinted, None, Rewrite::All);
    assert!(true_hints(&rewritten) >= 4 && hints(&rewritten) != hints(&hinted));
}

#[test]
fn a_profile_overrules_a_hint_and_a_stray_hint_is_dropped() {
    let wrong = r#"(module (func (export "run") (param i32) (result i32)
        local.get 0 (@metadata.code.branch_hint "\00") if (return (i32.const 1)) end (i32.const 0)))"#;
    for rewrite in [Rewrite::Nothing, Rewrite::All] {
        assert_eq!(true_hints(&optimize(wrong.as_bytes(), Some(profile_of(wrong, 1)), rewrite)), 1);
    }
    let stray = r#"(module (func (export "f") (drop (i32.const 1)))
        (@custom "metadata.code.branch_hint" (before code) "\02\00\01\01\01\01\09\01\7f"))"#;
    assert_eq!(hints(&optimize(stray.as_bytes(), None, Rewrite::All)), []);
}

/// A source map has offsets in the file, which a new section before the code would move.
#[test]
fn kept_code_with_a_source_map_stays_where_it_is() {
    let text = SKEWED.replacen("(module", r#"(module (@custom "sourceMappingURL" "\05a.map")"#, 1);
    let input = wat::parse_str(&text).unwrap();
    assert_eq!(optimize(&input, Some(profile_of(&text, 1000)), Rewrite::Nothing), input);
}
