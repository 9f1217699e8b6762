//! The `hoist` command, run as a user runs it.

mod explain;
mod files;
mod goals;
mod source_maps;

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use hoist::host::{Ending, Host, Invocation, Program, Setting, Value, World};
use tempfile::TempDir;

const SUM: &str = r#"(module
    (func $sum (export "sum") (param $n i32) (result i32) (local $sum i32)
        (loop $next
            (local.set $sum (i32.add (local.get $sum) (local.get $n)))
            (br_if $next (local.tee $n (i32.sub (local.get $n) (i32.const 1)))))
        (local.get $sum))
    (func $spin (export "spin") (loop (br 0)))
    (func $negate (export "negate") (param f64) (result f64) (f64.neg (local.get 0))))"#;

/// A command whose `_start` is `body`. `$print` writes a range of memory to standard output.
fn wasi_command(address: &str, body: &str) -> String {
    format!(
        r#"(module
        (type $two (func (param i32 i32) (result i32)))
        (import "wasi_snapshot_preview1" "args_get" (func $args (type $two)))
        (import "wasi_snapshot_preview1" "random_get" (func $random (type $two)))
        (import "wasi_snapshot_preview1" "clock_time_get"
            (func $time (param i32 i64 i32) (result i32)))
        (import "wasi_snapshot_preview1" "fd_write"
            (func $write (param i32 i32 i32 i32) (result i32)))
        (import "wasi_snapshot_preview1" "path_create_directory"
            (func $mkdir (param i32 i32 i32) (result i32)))
        (import "wasi_snapshot_preview1" "proc_exit" (func $exit (param i32)))
        (memory (export "memory") {address} 1)
        (data ({address}.const 16) "hello")
        (func $print (param $start i32) (param $length i32)
            (i32.store ({address}.const 0) (local.get $start))
            (i32.store ({address}.const 4) (local.get $length))
            (drop (call $write (i32.const 1) (i32.const 0) (i32.const 1) (i32.const 8))))
        (func (export "_start") {body}))"#
    )
}

/// A WASI 0.2 command that reports failure, and also exports `double`.
const COMPONENT: &str = r#"(component
    (core module $m
        (func (export "run") (result i32) (i32.const 1))
        (func (export "double") (param i32) (result i32) (i32.add (local.get 0) (local.get 0))))
    (core instance $i (instantiate $m))
    (func $run (result (result)) (canon lift (core func $i "run")))
    (func (export "double") (param "n" u32) (result u32) (canon lift (core func $i "double")))
    (instance (export "wasi:cli/run@0.2.0") (export "run" (func $run))))"#;

/// A folder to run commands in.
struct Folder(TempDir);

#[derive(Debug)]
struct Ran {
    status: i32,
    stdout: String,
    stderr: String,
}

impl Folder {
    fn with_input(contents: impl AsRef<[u8]>) -> Folder {
        let folder = Folder(TempDir::new().unwrap());
        folder.write("in", contents);
        folder
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        fs::write(self.path(name), contents).unwrap();
    }

    fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.path(name)).unwrap()
    }

    /// In `line`, `STRICT` stands for the flags that every test uses.
    fn command(&self, line: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_hoist"));
        command
            .args(line.replace("STRICT", "--strict --verify").split_whitespace())
            .env("HOIST_CACHE", self.path(".cache"))
            .current_dir(&self.0);
        command
    }

    #[track_caller]
    fn hoist(&self, line: &str, status: i32) -> Ran {
        let output = self.command(line).output().unwrap();
        let ran = Ran {
            status: output.status.code().unwrap(),
            stdout: String::from_utf8(output.stdout).unwrap(),
            stderr: String::from_utf8(output.stderr).unwrap(),
        };
        assert_eq!(ran.status, status, "hoist {line}: {ran:#?}");
        ran
    }
}

#[track_caller]
fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "no {part:?} in:\n{text}");
}

#[test]
fn version_names_the_wasmtime_patch() {
    assert_has(&Folder::with_input("").hoist("--version", 0).stdout, hoist::WASMTIME_VERSION);
}

#[test]
fn opt_writes_wasm_that_stock_runs() {
    let folder = Folder::with_input(SUM);
    let ran = folder.hoist("opt STRICT --rewrite all --no-passes in -o out", 0);
    let sizes = format!("{} -> {} bytes in ", SUM.len(), folder.read("out").len());
    assert_has(&ran.stderr, &format!("functions: 3 rewritten, 0 unchanged, 0 declined; {sizes}"));
    assert_eq!(ran.stderr.lines().count(), 1);
    assert_eq!(
        folder.hoist("opt STRICT --quiet --rewrite all --no-passes in -o other", 0).stderr,
        ""
    );
    assert_eq!(folder.hoist("run --stock --invoke sum out 100", 0).stdout, "5050\n");
    assert_has(&folder.hoist("check in out", 0).stdout, "No difference");
    assert_has(
        &folder.hoist("opt STRICT --rewrite nothing in -o out", 0).stderr,
        "3 declined (3: ",
    );
}

#[test]
fn compile_writes_an_artifact_for_the_engine_that_is_described() {
    let folder = Folder::with_input(SUM);
    folder.hoist("compile STRICT -W fuel=1 -O memory-reservation=0,memory-guard-size=0 in -o a", 0);
    folder.hoist("compile STRICT --setting sandbox in -o b", 0);
    folder.hoist("compile STRICT --like a in -o c", 0);
    let artifact = folder.read("a");
    assert!(artifact == folder.read("b") && artifact == folder.read("c"));

    // SAFETY: hoist has just written the artifact.
    let load = |host: &Host| unsafe { Program::load(host.engine(), &artifact) };
    assert!(load(&Host::new(Setting::Default).unwrap()).is_err());
    let host = Host::new(Setting::Sandbox).unwrap();
    let call =
        Invocation { invoke: Some("sum".into()), args: vec!["4".into()], ..Default::default() };
    let outcome = host.run(&load(&host).unwrap(), &call, World::Simulated).unwrap();
    assert_eq!(outcome.finish.ending, Ending::Returned(vec![Value::I32(10)]));

    folder.hoist("compile STRICT --target aarch64-unknown-linux-gnu in -o arm", 0);
    assert_has(&String::from_utf8_lossy(&folder.read("arm")), "aarch64-unknown-linux-gnu");
    assert_has(&folder.hoist("compile STRICT --like in in -o c", 1).stderr, "like in");
}

#[test]
fn bad_input_gets_one_message_and_leaves_the_output_alone() {
    let binary = wat::parse_str(SUM).unwrap();
    let inputs: [(&[u8], &str); 4] = [
        (&binary[..70], "offset"),
        (b"(module (func (result i32)))", "offset"),
        (b"(module\n  (fnuc))", ":2:4"),
        (b"", "empty"),
    ];
    let commands = ["opt -o out", "compile -o out", "run", "bench", "check", "explain"];
    for (input, cause) in inputs {
        let folder = Folder::with_input(input);
        folder.write("out", "precious");
        for command in commands {
            for (file, cause) in [("in", cause), ("missing", "cannot read missing")] {
                let ran = folder.hoist(&format!("{command} STRICT {file}"), 1);
                assert_has(&ran.stderr, cause);
                assert!(ran.stderr.starts_with("error: ") && ran.stdout.is_empty(), "{ran:#?}");
                assert_eq!(ran.stderr.matches("\nerror").count(), 0, "{ran:#?}");
            }
        }
        assert_eq!(folder.read("out"), b"precious");
        let files = fs::read_dir(&folder.0).unwrap().flatten();
        assert_eq!(files.filter(|file| file.file_name() != ".cache").count(), 2);
    }
}

#[test]
fn an_output_that_cannot_be_written_is_named() {
    let ran = Folder::with_input(SUM).hoist("opt STRICT in -o nowhere/out", 1);
    assert_has(&ran.stderr, "cannot write nowhere/out");
}

#[cfg(unix)]
#[test]
fn an_output_keeps_its_links_and_permissions() {
    use std::os::unix::fs::{PermissionsExt, symlink};
    let folder = Folder::with_input(SUM);
    folder.write("real", "");
    fs::set_permissions(folder.path("real"), fs::Permissions::from_mode(0o750)).unwrap();
    symlink("real", folder.path("link")).unwrap();
    folder.hoist("opt STRICT in -o link", 0);
    assert!(folder.read("real").starts_with(b"\0asm"));
    assert_eq!(fs::metadata(folder.path("real")).unwrap().permissions().mode() & 0o777, 0o750);
}

#[test]
fn a_wrong_call_has_status_two() {
    let folder = Folder::with_input(SUM);
    for line in [
        "",
        "opt in",
        "opt in -o out --only-passes nonsense",
        "opt in -o out --limit 12",
        "compile in -o out -W nonsense",
        "compile in -o out --like in -W fuel=1",
        "compile in -o out --like in --setting fuel",
        "explain in --wasm -W fuel=1",
        "run --stock --no-passes in",
        "bench --rounds 0 in",
    ] {
        assert!(!folder.hoist(line, 2).stderr.is_empty());
    }
}

#[test]
fn run_passes_on_arguments_output_and_status() {
    let body = "(drop (call $args (i32.const 32) (i32.const 64)))
        (call $print (i32.const 64) (i32.const 12)) (call $exit (i32.const 7))";
    for address in ["i32", "i64"] {
        let folder = Folder::with_input(wasi_command(address, body));
        for compiler in ["STRICT", "--stock"] {
            let ran = folder.hoist(&format!("run {compiler} in --help a"), 7);
            assert_eq!((&*ran.stdout, &*ran.stderr), ("in\0--help\0a\0", ""));
        }
    }
}

#[test]
fn run_opens_only_the_folders_that_it_is_given() {
    let body = "(call $exit (call $mkdir (i32.const 3) (i32.const 16) (i32.const 5)))";
    let folder = Folder::with_input(wasi_command("i32", body));
    fs::create_dir(folder.path("data")).unwrap();
    const BAD_DESCRIPTOR: i32 = 8;
    folder.hoist("run STRICT in", BAD_DESCRIPTOR);
    folder.hoist("run STRICT --dir data::/ in", 0);
    assert!(folder.path("data/hello").is_dir());
    assert_has(&folder.hoist("run STRICT --dir absent in", 1).stderr, "cannot open the folder");
}

#[test]
fn run_invokes_an_export() {
    let folder = Folder::with_input(SUM);
    assert_eq!(folder.hoist("run STRICT --invoke negate in -2.5", 0).stdout, "2.5\n");
    assert_has(&folder.hoist("run STRICT in", 1).stderr, "--invoke");
    assert_has(&folder.hoist("run STRICT --invoke sum in", 1).stderr, "expected 1, got 0");
    assert_has(&folder.hoist("run STRICT --invoke sum in 1.5", 1).stderr, "is no i32");
}

#[test]
fn run_stops_a_guest_by_fuel_or_by_timeout() {
    let folder = Folder::with_input(SUM);
    let ran = folder.hoist("run STRICT -v -W fuel=1000 --invoke spin in", 134);
    assert_has(&ran.stderr, "fuel: 1000\n");
    assert_has(&ran.stderr, "in function 1 (spin)");
    assert_has(
        &folder.hoist("run STRICT -W timeout=10ms --invoke spin in", 134).stderr,
        "interrupt",
    );
}

#[test]
fn components_run_and_are_checked() {
    let folder = Folder::with_input(COMPONENT);
    assert_eq!(folder.hoist("run STRICT in", 1).stderr, "");
    assert_has(&folder.hoist("run STRICT --invoke double in 21", 0).stdout, "42");
    assert_has(&folder.hoist("check STRICT in", 0).stdout, "default           native  calls 1\n");
}

#[test]
fn bench_gives_every_side_the_same_clock_and_random_numbers() {
    let body = "(drop (call $random (i32.const 32) (i32.const 8)))
        (drop (call $time (i32.const 0) (i64.const 1) (i32.const 40)))
        (drop (call $time (i32.const 1) (i64.const 1) (i32.const 48)))
        (call $print (i32.const 32) (i32.const 24))";
    let folder = Folder::with_input(wasi_command("i32", body));
    let ran = folder.hoist("bench STRICT --setting sandbox --rounds 2 in", 0);
    assert_has(&ran.stdout, "stock again");
    assert_has(&ran.stdout, "the same output (24 bytes) and the same fuel");
}

#[test]
fn bench_writes_every_round_as_json() {
    let ran = Folder::with_input(SUM)
        .hoist("bench STRICT --json --rounds 3 --setting fuel --invoke sum in 4", 0);
    let json: serde_json::Value = serde_json::from_str(&ran.stdout).unwrap();
    assert!(json["ending"] == "returned 10" && json["fuel"].as_u64() > Some(0), "{json}");
    for side in ["stock", "stock_again", "hoist"].map(|name| &json[name]) {
        let mut times = Vec::from_iter(
            side["seconds"].as_array().unwrap().iter().map(|it| it.as_f64().unwrap()),
        );
        times.sort_by(f64::total_cmp);
        let [best, median, worst] = times[..] else { panic!("{json}") };
        assert!(side["best_seconds"] == best && side["median_seconds"] == median, "{json}");
        assert!((side["spread"].as_f64().unwrap() - (worst / best - 1.0)).abs() < 1e-6, "{json}");
    }
}

#[test]
fn help_has_examples_and_shells_get_completions() {
    let folder = Folder::with_input("");
    assert_has(&folder.hoist("--help", 0).stdout, "Examples:\n  hoist opt ");
    assert_has(&folder.hoist("explain -h", 0).stdout, "Examples:\n  hoist explain ");
    for shell in ["bash", "zsh", "fish", "powershell", "elvish"] {
        assert_has(&folder.hoist(&format!("completions {shell}"), 0).stdout, "strip-dwarf");
    }
}

#[test]
fn bench_refuses_a_program_that_does_not_repeat_itself() {
    let body = "(call $exit (call $mkdir (i32.const 3) (i32.const 16) (i32.const 5)))";
    let ran = Folder::with_input(wasi_command("i32", body)).hoist("bench STRICT --dir . in", 1);
    assert_has(&ran.stderr, "does not repeat itself");
    assert_eq!(ran.stdout, "");
}

#[test]
fn check_has_status_one_for_a_difference_or_for_nothing() {
    let folder = Folder::with_input(SUM);
    folder.write("wrong", SUM.replace("i32.add", "i32.xor"));
    assert_has(&folder.hoist("check --fuel 10000 in wrong", 1).stderr, "(`sum ");
    assert_has(&folder.hoist("check STRICT --call spin in", 1).stderr, "nothing ran");
}

#[test]
fn the_samples_pass_the_check() {
    for sample in fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/wat-samples")).unwrap() {
        let folder = Folder::with_input(fs::read(sample.unwrap().path()).unwrap());
        let ran = folder.hoist("check STRICT --setting sandbox in", 0);
        assert_has(&ran.stdout, "No difference");
    }
}

const FIXED_DATA: &str = include_str!("../../wat-samples/fixed-data.wat");

#[test]
fn check_catches_a_false_declaration() {
    let folder = Folder::with_input(FIXED_DATA);
    let check = |flags: &str, status| {
        folder.hoist(&format!("check STRICT --setting fuel {flags} in"), status)
    };
    folder.write("true.toml", "fixed-segments = ['.ro*']\nfixed-globals = ['scale']");
    assert_has(&check("--declare true.toml --call count", 0).stdout, "No difference");
    for flags in ["--fixed-segment .data", "--declare true.toml --fixed-memory 0x40c..1040"] {
        let ran = check(&format!("{flags} --call count"), 1);
        assert_has(
            &ran.stderr,
            "false declaration: memory at 0x40c is not fixed, it changes in `count`",
        );
    }

    // The second is put back before anyone looks, and shows only in the result.
    folder.write(
        "in",
        r#"(module (global $g (mut i32) (i32.const 1))
        (func (export "set") (global.set $g (i32.const 2)))
        (func (export "borrow") (result i32)
            (global.set $g (i32.const 2)) (global.get $g) (global.set $g (i32.const 1))))"#,
    );
    assert_has(&check("--fixed-global g --call set", 1).stderr, "global 0 is not fixed");
    let ran = check("--fixed-global 0 --call borrow", 1);
    assert_has(&ran.stderr, "global 0 never changes");
    assert_has(&ran.stderr, "--fixed-global=0");
}

#[test]
fn the_checkers_host_keeps_to_the_declarations() {
    let folder = Folder::with_input(
        r#"(module (import "host" "print" (func $print (param i32)))
        (memory (export "memory") 1) (data (i32.const 8) "text")
        (table (export "table") funcref (elem $first $second))
        (func $first (result i32) (i32.load (i32.const 8)))
        (func $second (result i32) (i32.const 2))
        (func (export "run") (result i32)
            (call $print (i32.const 8)) (call_indirect (result i32) (i32.const 0))))"#,
    );
    folder.hoist("check STRICT --setting fuel --closed --fixed-segment 0 in", 0);
}

#[test]
fn check_leaves_out_a_call_in_which_stock_exhausts_the_gc_heap() {
    let folder = Folder::with_input(
        r#"(module (type $box (struct (field i32)))
        (func (export "boxed") (result i32) (struct.get $box 0 (struct.new $box (i32.const 1))))
        (func (export "plain")))"#,
    );
    for collector in ["null", "drc"] {
        let flags = format!("--setting bounds -Omemory-may-move=n -Ccollector={collector}");
        let ran = folder.hoist(&format!("check STRICT {flags} --call boxed --call plain in"), 0);
        assert_has(&ran.stdout, "left out");
    }
}

#[test]
fn declarations_that_fit_nothing_are_refused() {
    let folder = Folder::with_input(FIXED_DATA);
    for (flags, why) in [
        ("--fixed-segment .text", "no data segment is called `.text`"),
        ("--fixed-global 7", "no global is called `7`"),
        ("--fixed-memory 9..3", "`9..3` is no range"),
        ("--fixed-memory 0..0x10001", "the memory starts with 0x10000 bytes"),
        ("--specialize cube", "no function is called `cube`"),
        ("--dynamic double", "only a closed module"),
        ("--closed --dynamic cube", "is called `cube`"),
    ] {
        for command in ["opt", "compile"] {
            assert_has(&folder.hoist(&format!("{command} {flags} in -o out"), 1).stderr, why);
        }
    }
    folder.write("typo.toml", "close = true");
    assert_has(
        &folder.hoist("opt --declare typo.toml in -o out", 2).stderr,
        "unknown field `close`",
    );
    folder.hoist("opt --declare missing.toml in -o out", 2);
    folder.write("in", r#"(module (import "host" "memory" (memory 1)) (data (i32.const 0) "a"))"#);
    assert_has(&folder.hoist("opt --fixed-segment 0 in -o out", 1).stderr, "the module's imports");
    folder.write("in", COMPONENT);
    assert_has(&folder.hoist("opt --closed in -o out", 1).stderr, "this is a component");
}

#[test]
fn unfolding_a_recursion_ends_within_its_budget() {
    let sample = include_str!("../../wat-samples/specialization.wat");
    let folder = Folder::with_input(
        sample.replace("$fibonacci (i32.const 6)", "$fibonacci (i32.const 1000)"),
    );
    for passes in ["", "--eager", "--only-passes inline,specialize"] {
        folder.hoist(&format!("opt STRICT {passes} --specialize * in -o out"), 0);
        assert!(folder.read("out").len() < 2 << 20);
    }
}

#[test]
fn explain_shows_the_chosen_function() {
    let folder = Folder::with_input(SUM);
    for back_end in ["--wasm --rewrite all", "--setting sandbox"] {
        let explain =
            |flags| folder.hoist(&format!("explain STRICT {back_end} {flags} in"), 0).stdout;
        assert_eq!(explain("").lines().filter(|line| line.starts_with("function ")).count(), 3);
        let negate = explain("--function negate");
        assert!(negate.starts_with("function 2 (negate) at 0x"), "{negate}");
        assert_eq!(negate, explain("--function 2"));
        assert_has(&explain("--function 2 --ir"), "f64.neg");
    }
    assert_has(&folder.hoist("explain STRICT --function 3 in", 1).stderr, "defines no function");
}

#[test]
fn names_from_a_module_stay_text() {
    let folder =
        Folder::with_input(r#"(module (func (@name "\1b[2J") (export "_start") unreachable))"#);
    assert_has(&folder.hoist("explain STRICT in", 0).stdout, r"(\u{1b}[2J)");
    assert_has(&folder.hoist("run STRICT in", 134).stderr, r"(\u{1b}[2J)");
}
