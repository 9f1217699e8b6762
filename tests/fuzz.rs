//! A quick seeded run of each fuzzer, and what `hoist fuzz` does with a finding.

use std::cell::{Cell, RefCell};
use std::fs;
use std::process::Command;
use std::time::Duration;

use hoist::Options;
use hoist::check::Tally;
use hoist::fuzz::{
    Campaign, Failure, FailureKind, Firings, Originals, Source, Sources, Trial, shrink, targets,
};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::{RngSeed, TestRunner};
use wasmparser::{Parser, Payload, Validator, WasmFeatures};

fn runner(cases: u32) -> TestRunner {
    let rng_seed = RngSeed::Fixed(1);
    TestRunner::new(ProptestConfig {
        cases,
        rng_seed,
        failure_persistence: None,
        ..Default::default()
    })
}

fn cases() -> Vec<Vec<u8>> {
    let folder = fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/cases")).unwrap();
    let mut paths: Vec<_> = folder.map(|file| file.unwrap().path()).collect();
    paths.sort();
    paths.iter().map(|path| wat::parse_file(path).unwrap()).collect()
}

fn only(kind: Source) -> Sources {
    let originals = cases().into_iter().filter_map(|case| Originals::of(&case).ok());
    let originals = originals.reduce(Originals::join).unwrap();
    Sources { kinds: vec![kind], originals, only_metered: false }
}

/// Runs trials, of which most have to compare something.
fn trials_pass(kind: Source, count: u32) -> (Tally, Firings) {
    let (sources, compared) = (only(kind), Cell::new(0));
    let totals = RefCell::new((Tally::default(), Firings::default()));
    let outcome = runner(count).run(&any::<u64>().no_shrink(), |seed| {
        let (_, trial) = sources.seeded(seed, 0);
        let failed =
            |failure| TestCaseError::fail(trial.write_up(&failure, "finding.wat").unwrap());
        let (passed, mut totals) = (trial.run().map_err(failed)?, totals.borrow_mut());
        compared.update(|count| count + u32::from(passed.tally.calls > 0));
        totals.0 += passed.tally;
        totals.1 += passed.firings;
        Ok(())
    });
    outcome.unwrap_or_else(|error| panic!("{error}"));
    assert!(2 * compared.get() > count, "only {} of {count} ran", compared.get());
    totals.into_inner()
}

#[test]
fn generated_modules_agree_and_reach_every_pass() {
    let (tally, mut firings) = trials_pass(Source::Nests, 150);
    firings += trials_pass(Source::Programs, 60).1;
    assert!(firings.idle_passes().is_empty(), "{firings}");
    assert!(tally.traps > 0 && tally.cut_short > 0 && tally.yields > 0 && tally.host_calls > 0);
    assert!(tally.traps + tally.cut_short < tally.calls, "{tally}");
}

#[test]
fn wasm_smith_modules_agree() {
    trials_pass(Source::Smith, 60);
}

#[test]
fn threads_agree() {
    trials_pass(Source::Races, 20);
}

#[test]
fn mutants_agree() {
    trials_pass(Source::Mutants, 60);
}

#[test]
fn loop_nests_are_valid_however_few_the_bytes() {
    let sources = only(Source::Nests);
    let outcome = runner(300).run(&vec(any::<u8>(), 0..1500), |bytes| {
        let module = sources.draw(&bytes).1.module;
        if let Err(error) = Validator::new_with_features(WasmFeatures::all()).validate_all(&module)
        {
            let mut text = wasmprinter::PrintFmtWrite(String::new());
            wasmprinter::Config::new().print_offsets(true).print(&module, &mut text).unwrap();
            return Err(TestCaseError::fail(format!("{error} in\n{}", text.0)));
        }
        Ok(())
    });
    outcome.unwrap();
}

/// Gives a target the originals, and copies with a few bytes changed, added or dropped. It has to
/// take some of the copies and refuse some.
fn survives_damage(target: fn(&[u8]) -> bool, originals: Vec<Vec<u8>>, count: u32) {
    assert!(originals.iter().all(|original| target(original)));
    let edits = vec((any::<Index>(), 0..3usize, prop::option::of((any::<Index>(), 0..3u8))), 1..3);
    let taken = Cell::new(0);
    let outcome = runner(count).run(&(select(originals), edits), |(mut bytes, edits)| {
        for (at, dropped, added) in edits {
            let at = at.index(bytes.len());
            let added = added.map(|(from, change)| from.get(&bytes).wrapping_add(change));
            bytes.splice(at..(at + dropped).min(bytes.len() - 1), added);
        }
        taken.update(|count| count + u32::from(target(&bytes)));
        Ok(())
    });
    outcome.unwrap();
    assert!((1..count).contains(&taken.get()), "{} of {count} were taken", taken.get());
}

#[test]
fn the_differential_target_runs_trials() {
    let ran = Cell::new(false);
    let outcome = runner(10).run(&vec(any::<u8>(), 0..2000), |bytes| {
        ran.set(targets::differential(&bytes) || ran.get());
        Ok(())
    });
    assert!(outcome.is_ok() && ran.get(), "{outcome:?}");
}

#[test]
fn damaged_ir_text_is_refused_or_reads_back() {
    let mut options = Options::default();
    options.keep_ir = true;
    let reports = cases().into_iter().map(|case| hoist::optimize(&case, &options).unwrap().report);
    let texts = reports.flat_map(|report| report.functions).filter_map(|function| function.ir);
    survives_damage(targets::ir_text, texts.map(String::into_bytes).collect(), 3000);
}

#[test]
fn damaged_profiles_are_refused_or_read_back() {
    let text = |case: &Vec<u8>| hoist::fuzz::random_profile(case, 0).unwrap().to_string().into();
    survives_damage(targets::profile_text, cases().iter().map(text).collect(), 2000);
}

#[test]
fn damaged_bodies_are_refused_or_compiled() {
    let body = |code: &str| {
        let module =
            wat::parse_str(format!("(module (func (param i32 i64 f32 f64 v128 funcref) {code}))"));
        let module = module.unwrap();
        let found = Parser::new(0).parse_all(&module).find_map(|payload| match payload {
            Ok(Payload::CodeSectionEntry(body)) => Some(body.as_bytes().to_vec()),
            _ => None,
        });
        found.unwrap()
    };
    let bodies = [
        "(loop (i64.store 1 (local.get 1) (i64.load (local.get 0)))
           (br_if 0 (local.tee 0 (i32.add (local.get 0) (i32.const 8)))))",
        "(block (block (br_table 0 1 2 (call 0 (global.get 0)))) unreachable (drop (i32.add)))",
        "(local f64) (local.set 6 (if (result f64) (ref.is_null (local.get 5))
           (then (f64.promote_f32 (local.get 2))) (else (return))))",
    ];
    survives_damage(targets::function_body, bodies.map(body).into(), 1000);
}

#[test]
fn damaged_containers_are_refused_or_rewritten() {
    let component = r#"(component (core module (@custom ".debug_info" "x") (func $f (local $l i32) nop))
        (component (core module (func (result i32) (i32.add (i32.const 1) (i32.const 2))))))"#;
    survives_damage(targets::container, vec![wat::parse_str(component).unwrap()], 2000);
    survives_damage(targets::container, cases(), 500);
}

#[test]
fn shrinking_keeps_only_what_the_failure_needs() {
    let sources = only(Source::Nests);
    let text = |module: &[u8]| wasmprinter::print_bytes(module).unwrap();
    let mut trials = (0..).map(|number| sources.seeded(0, number).1);
    let trial = trials.find(|trial| text(&trial.module).contains("i32.rem_s")).unwrap();
    let (pass, call) = (trial.passes[1].clone(), trial.calls[2].clone());
    let shrunk = shrink(trial.clone(), |trial| {
        let lists = trial.passes.contains(&pass) && trial.calls.contains(&call);
        Some(lists && text(&trial.module).contains("i32.rem_s"))
    });
    assert_eq!((shrunk.passes, shrunk.calls, shrunk.flags), (vec![pass], vec![call], vec![]));
    assert!(text(&shrunk.module).contains("i32.rem_s"));
    assert!(4 * shrunk.module.len() < trial.module.len(), "{}", text(&shrunk.module));
}

#[cfg(unix)]
#[test]
fn a_worker_that_dies_or_hangs_is_a_finding_whose_command_runs() {
    for (script, timeout, kind, message) in [
        ("echo last words >&2; exit 3", Duration::from_secs(600), FailureKind::Crash, "last words"),
        ("exec sleep 600", Duration::from_millis(10), FailureKind::Hang, "no end"),
    ] {
        let folder = tempfile::tempdir().unwrap();
        let campaign = Campaign {
            sources: only(Source::Nests),
            seed: 7,
            time: Duration::MAX,
            most_modules: 10,
            most_findings: 1,
            jobs: 1,
            timeout,
            shrink_time: Duration::ZERO,
            folder: folder.path().join("it's here"),
            worker: Box::new(move || {
                let mut command = Command::new("sh");
                command.args(["-c", script]);
                command
            }),
        };
        let summary = campaign.run(|_| {}).unwrap();
        let [(path, failure)] = &summary.findings[..] else { panic!("{summary:?}") };
        assert!(failure.kind == kind && failure.message.contains(message), "{failure}");

        let text = fs::read_to_string(path).unwrap();
        let line = text.lines().find_map(|line| line.strip_prefix(";; hoist ")).unwrap();
        let mut shell = Command::new("sh");
        let output =
            shell.args(["-c", &format!("\"$0\" {line}"), env!("CARGO_BIN_EXE_hoist")]).output();
        let output = output.unwrap();
        assert!(String::from_utf8_lossy(&output.stdout).contains("No difference"), "{output:?}");
    }
}

#[test]
fn a_finding_with_a_profile_or_a_meter_or_in_counting_code_repeats() {
    let (sources, folder) = (only(Source::Nests), tempfile::tempdir().unwrap());
    let failure = Failure { kind: FailureKind::Difference, message: "made up".into() };
    let mut refuelled = hoist::Meter::default();
    refuelled.import = Some(("env".into(), "more".into()));
    for (flag, counting, meter) in [
        ("--profile=found.wat.profile", false, None),
        ("--counting", true, None),
        ("--meter --meter-import=env.more", false, Some(refuelled)),
    ] {
        let trial = Trial { profile: !counting, counting, meter, ..sources.seeded(0, 0).1 };
        let text = trial.write_up(&failure, "found.wat").unwrap();
        fs::write(folder.path().join("found.wat"), &text).unwrap();
        if let Some((profile, path)) = trial.profile_for("found.wat").unwrap() {
            fs::write(folder.path().join(path), profile.to_string()).unwrap();
        }
        let line = text.lines().find_map(|line| line.strip_prefix(";; hoist ")).unwrap();
        let mut shell = Command::new("sh");
        shell.args(["-c", &format!("\"$0\" {line}"), env!("CARGO_BIN_EXE_hoist")]);
        let output = shell.current_dir(&folder).output().unwrap();
        assert!(line.contains(flag) && output.status.success(), "{line}: {output:?}");
    }
}

#[test]
fn the_command_counts_the_same_on_any_number_of_jobs() {
    let folder = tempfile::tempdir().unwrap();
    let fuzz = |args: &[&str]| {
        let mut command = Command::new(env!("CARGO_BIN_EXE_hoist"));
        command
            .current_dir(&folder)
            .args(["fuzz", "--seed=3", "--modules=12"])
            .args(args)
            .output()
            .unwrap()
    };
    let (one, two) = (fuzz(&["-j1"]), fuzz(&["-j2"]));
    let stdout = String::from_utf8_lossy(&one.stdout);
    assert!(one.status.success() && stdout.contains("made a fast copy"), "{one:?}");
    assert!(stdout.contains("of 12 modules") && stdout.ends_with("No finding\n"), "{stdout}");
    assert_eq!(stdout, String::from_utf8_lossy(&two.stdout));
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 0);

    fs::write(folder.path().join("flat.wat"), "(module (func))").unwrap();
    let refused = fuzz(&["flat.wat"]);
    assert_eq!(refused.status.code(), Some(1));
    assert!(String::from_utf8_lossy(&refused.stderr).contains("has a loop"));
}
