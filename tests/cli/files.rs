//! Inputs as people save them, standard streams, and writing that goes wrong.

use std::fs;
use std::io::Write;
use std::process::Stdio;

use crate::{Folder, SUM, assert_has};

fn utf16(text: &str, to_bytes: fn(u16) -> [u8; 2]) -> Vec<u8> {
    format!("\u{feff}{text}").encode_utf16().flat_map(to_bytes).collect()
}

#[test]
fn text_from_windows_gives_the_same_output() {
    let text = format!(";; café\n{SUM}");
    let (folder, windows) = (Folder::with_input(&text), text.replace('\n', "\r\n"));
    folder.hoist("opt STRICT in -o expected", 0);
    let marked = format!("\u{feff}{windows}").into();
    for input in [
        utf16(&windows, u16::to_le_bytes),
        utf16(&windows, u16::to_be_bytes),
        marked,
        windows.into(),
    ] {
        folder.write("in", input);
        folder.hoist("opt STRICT in -o out", 0);
        assert_eq!(folder.read("out"), folder.read("expected"));
    }
}

#[test]
fn what_is_mistaken_for_wasm_is_named() {
    let folder = Folder::with_input(SUM);
    folder.hoist("compile STRICT in -o artifact", 0);
    for (input, cause) in [
        (folder.read("artifact"), "compiled artifact (.cwasm)"),
        (b"\x7fELF\x02\x01\x01\0\0".into(), "machine code"),
        (b"\x1f\x8b\x08\0".into(), "gzip"),
        (b"\x1b[31m(module)".into(), "| \u{fffd}[31m(module)"),
        (b"!<arch>\n".into(), "static library"),
        (b"<!doctype html>".into(), "HTML"),
        (b"(module\n;; caf\xe9\n)".into(), "text in UTF-8: see line 2"),
        (utf16("\0asm\x01\0\0\0", u16::to_le_bytes), "saved as text"),
    ] {
        folder.write("in", input);
        for command in ["opt -o out", "compile -o out", "run --stock", "explain"] {
            assert_has(&folder.hoist(&format!("{command} in"), 1).stderr, cause);
        }
    }
}

#[test]
fn only_wasm_may_take_the_place_of_the_input() {
    let folder = Folder::with_input(SUM);
    for line in ["compile in -o in", "compile in -o ./in", "explain in --html in"] {
        assert_has(&folder.hoist(line, 1).stderr, "it is the input");
    }
    assert_eq!(folder.read("in"), SUM.as_bytes());
    folder.hoist("opt STRICT in -o in", 0);
    assert_eq!(folder.hoist("run --invoke sum in 4", 0).stdout, "10\n");
    assert_has(&folder.hoist("opt in -o .", 1).stderr, "it is a folder");
}

#[test]
fn a_dash_is_a_standard_stream() {
    let folder = Folder::with_input(SUM);
    for command in ["opt", "compile"] {
        folder.hoist(&format!("{command} STRICT in -o out"), 0);
        let mut piped = folder.command(&format!("{command} STRICT -q - -o -"));
        let mut child = piped.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        child.stdin.take().unwrap().write_all(SUM.as_bytes()).unwrap();
        assert_eq!(child.wait_with_output().unwrap().stdout, folder.read("out"));
    }
    assert_has(&folder.hoist("opt - -o out", 1).stderr, "standard input: the input is empty");
}

#[test]
fn text_output_assembles_to_the_binary_output() {
    // Text cannot say that a list of label names is there but empty.
    let folder = Folder::with_input(SUM.replace("loop $next", "loop").replace("$next", "0"));
    folder.hoist("opt STRICT in -o out", 0);
    folder.hoist("opt STRICT in -o out.wat", 0);
    let text = folder.hoist("opt STRICT --text in -o -", 0).stdout;
    assert_eq!(folder.read("out.wat"), text.as_bytes());
    assert_eq!(wat::parse_str(text).unwrap(), folder.read("out"));

    folder.write("in", r#"(module (@custom ".debug_info" "x"))"#);
    let ran = folder.hoist("opt STRICT --text in -o -", 0);
    assert!(!ran.stdout.contains("debug") && ran.stderr.contains("dropped the DWARF"), "{ran:?}");
}

#[cfg(target_os = "linux")]
#[test]
fn a_full_disk_is_named() {
    let folder = Folder::with_input(SUM);
    assert_has(&folder.hoist("opt in -o /dev/full", 1).stderr, "/dev/full: No space left");
    for line in ["opt in -o -", "explain in"] {
        let full = fs::File::options().write(true).open("/dev/full").unwrap();
        let output = folder.command(line).stdout(full).output().unwrap();
        assert_eq!(output.status.code(), Some(1));
        assert_has(&String::from_utf8_lossy(&output.stderr), "No space left");
    }
}

#[cfg(unix)]
#[test]
fn an_interrupt_leaves_no_temporary_file_and_no_half_output() {
    use rustix::process::{Pid, Signal, kill_process};
    let mut input = wat::parse_str(SUM).unwrap();
    let large =
        wasm_encoder::CustomSection { name: "large".into(), data: vec![7; 64 << 20].into() };
    wasm_encoder::Section::append_to(&large, &mut input);
    let folder = Folder::with_input(&input);
    let files = || fs::read_dir(&folder.0).unwrap().count();
    let mut child = folder.command("opt -q --rewrite nothing in -o out").spawn().unwrap();
    // The temporary file is the first to appear.
    while files() == 1 {
        if child.try_wait().unwrap().is_some() {
            return assert_eq!(files(), 2);
        }
    }
    kill_process(Pid::from_child(&child), Signal::INT).unwrap();
    child.wait().unwrap();
    assert!(files() == 2 && folder.read("out") == input);
}
