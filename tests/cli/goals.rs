//! `--for`, `--costs` and `--max-size`.

use crate::{Folder, SUM, assert_has};

#[test]
fn a_size_has_a_unit_and_is_met_or_refused() {
    let folder = Folder::with_input(SUM);
    folder.hoist("opt STRICT --for fuel --max-size 1KiB in -o out", 0);
    assert_has(&folder.hoist("check in out", 0).stdout, "No difference");
    let before = folder.read("out");
    let refusal = folder.hoist("opt STRICT --for fuel --max-size 20 in -o out", 1).stderr;
    assert_has(&refusal, "cannot be made to fit 20 bytes: the smallest has ");
    assert_eq!(folder.read("out"), before);
    assert_has(&folder.hoist("opt --max-size lots in -o out", 2).stderr, "--max-size");
}

#[test]
fn a_file_of_costs_is_read_or_its_fault_is_named() {
    let folder = Folder::with_input(SUM);
    let table = "\u{feff}default = 3\r\n[operators]\r\n\"local.get\" = 75\r\nBrTable = 900\r\n";
    folder.write("costs", table);
    folder.hoist("opt STRICT --for fuel --costs costs in -o out.wat", 0);
    assert!(!String::from_utf8_lossy(&folder.read("out.wat")).contains("br_table"));
    // Without quotes, TOML takes the dot for a table.
    folder.write("costs", "[operators]\nlocal.get = 75\n[per-unit]\nmemory.copy = 2");
    folder.hoist("opt STRICT --for fuel --costs costs in -o out", 0);
    for (text, cause) in [
        ("[operators]\n\"local.gte\" = 1", "no operator `local.gte`"),
        ("[operator]", "unknown field `operator`"),
        ("[per-unit]\ncall = 1", "takes no size"),
    ] {
        folder.write("costs", text);
        assert_has(&folder.hoist("opt --costs costs in -o out", 2).stderr, cause);
    }
}

#[test]
fn machine_code_has_no_other_goal() {
    let folder = Folder::with_input(SUM);
    assert_has(&folder.hoist("compile --for size in -o out", 1).stderr, "about Wasm output");
}
