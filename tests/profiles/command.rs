//! `hoist profile` and `--profile`, as a user runs them.

use std::fs;
use std::process::Command;

use tempfile::TempDir;

use crate::{MODULE, VERSION_1, assert_has};

struct Folder(TempDir);

impl Folder {
    fn with(files: &[(&str, &str)]) -> Folder {
        let folder = TempDir::new().unwrap();
        files.iter().for_each(|(name, text)| fs::write(folder.path().join(name), text).unwrap());
        Folder(folder)
    }

    fn read(&self, name: &str) -> Option<String> {
        fs::read_to_string(self.0.path().join(name)).ok()
    }

    /// Gives all that it printed.
    #[track_caller]
    fn hoist(&self, line: &str, status: i32) -> String {
        let mut command = Command::new(env!("CARGO_BIN_EXE_hoist"));
        let output = command.args(line.split(' ')).current_dir(&self.0).output().unwrap();
        let printed = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        assert_eq!(output.status.code(), Some(status), "hoist {line}: {printed}");
        printed
    }
}

#[test]
fn it_runs_as_run_does_and_every_command_takes_the_file() {
    let folder = Folder::with(&[("version-1.wat", MODULE)]);
    let result = folder.hoist("run --stock --invoke run version-1.wat 10", 0);
    let printed = folder.hoist("profile -o p --invoke run version-1.wat 10", 0);
    assert!(printed.starts_with(&result));
    assert_has(&printed, "1 of the functions are not measured");
    assert_eq!(folder.read("p").unwrap(), VERSION_1);

    let with = |command: &str, rest: &str| {
        folder.hoist(&format!("{command} --strict --verify --profile p --profile p {rest}"), 0)
    };
    assert_eq!(with("run", "--invoke run version-1.wat 10"), result);
    assert_has(&with("explain", "version-1.wat"), "the profile has seen");
    assert_has(&with("explain", "--wasm --ir version-1.wat"), " x18");
    assert_has(&with("bench", "--rounds 1 --invoke run version-1.wat 10"), "Every run returned");
    assert_has(&with("check", "--rounds 4 version-1.wat"), "No difference");
    with("opt", "version-1.wat -o out");
    with("compile", "version-1.wat -o out");
    assert_has(&folder.hoist("check --counting --rounds 4 version-1.wat", 0), "No difference");
    folder.hoist("run --stock --profile p version-1.wat", 2);
}

#[test]
fn a_run_that_exits_traps_or_runs_dry_gives_a_profile_and_its_own_status() {
    let text = r#"(module (import "wasi_snapshot_preview1" "proc_exit" (func $exit (param i32)))
        (memory (export "memory") 1) (func (export "_start") (call $exit (i32.const 7)))
        (func (export "trap") unreachable) (func (export "spin") (loop (br 0))))"#;
    let folder = Folder::with(&[("in", text)]);
    folder.hoist("profile -o p in", 7);
    assert_has(&folder.hoist("profile -o p --merge p --invoke trap in", 134), "unreachable");
    folder.hoist("profile -o p --merge p -W fuel=100 --invoke spin in", 134);
    folder.hoist("profile -o p --merge p in", 7);
    assert_has(
        &folder.read("p").unwrap(),
        "function 0 1 2\nfunction 0 2 1\nfunction 0 3 1\n  loop",
    );
}

#[test]
fn a_component_is_profiled() {
    let text = r#"(component
        (core module $m (func (export "run") (result i32) (i32.const 1)))
        (core instance $i (instantiate $m))
        (func $run (result (result)) (canon lift (core func $i "run")))
        (instance (export "wasi:cli/run@0.2.0") (export "run" (func $run))))"#;
    let folder = Folder::with(&[("in", text)]);
    folder.hoist("profile -o p in", 1);
    assert_has(&folder.read("p").unwrap(), "function 0 0 1\n");
    assert_has(&folder.hoist("explain --profile p in", 0), "measured heat");
}

#[test]
fn what_does_not_fit_is_refused_by_name_before_anything_runs() {
    let (other, cut) = (r#"(module (func (export "_start") unreachable))"#, &VERSION_1[..100]);
    let folder = Folder::with(&[("other.wat", other), ("old.profile", VERSION_1), ("cut", cut)]);
    for line in [
        "compile --profile old.profile other.wat -o out",
        "run --profile old.profile other.wat",
        "profile -o out --merge old.profile other.wat",
    ] {
        let expected = "error: other.wat: old.profile was made for version-1.wat (";
        assert_has(&folder.hoist(line, 1), expected);
    }
    assert_has(
        &folder.hoist("opt --profile cut other.wat -o out", 1),
        "error: cut: the profile is",
    );
    assert_has(&folder.hoist("opt --profile none other.wat -o out", 1), "cannot read none");
    assert_has(&folder.hoist("profile -o no/where other.wat", 1), "cannot write no/where");
    assert_has(&folder.hoist("profile -o out --invoke f other.wat", 1), "no function");
    assert_eq!(folder.read("out"), None);
}

#[test]
fn the_output_is_never_the_program_and_may_be_merged_before_it_exists() {
    let folder = Folder::with(&[("m.wat", MODULE)]);
    assert_has(&folder.hoist("profile -o ./m.wat --invoke run m.wat 10", 1), "it is the program");
    assert_eq!(folder.read("m.wat").as_deref(), Some(MODULE));

    std::thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| folder.hoist("profile -o all --merge all --invoke run m.wat 10", 0));
        }
    });
    folder.hoist("profile -o one --invoke run m.wat 10", 0);
    folder.hoist("profile -o four --merge one --merge one --merge one --invoke run m.wat 10", 0);
    assert_eq!(folder.read("all"), folder.read("four"));
}
