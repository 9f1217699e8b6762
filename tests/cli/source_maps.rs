//! Where `hoist opt` looks for a source map, and where it puts the new one.

use std::fs;

use hoist::SourceMap;

use crate::{Folder, assert_has};

/// The module's only body starts at offset 22, and is on line 8.
const MAP: &str = r#"{"version":3,"file":"old","sources":["a.c"],"mappings":"sBAOA"}"#;

fn naming(url: &str) -> Folder {
    let section = format!(r#"(@custom "sourceMappingURL" "\{:02x}{url}")"#, url.len());
    let folder = Folder::with_input(format!("(module (func (drop (i32.const 1))) {section})"));
    folder.write("in.map", MAP);
    folder
}

const OPT: &str = "opt STRICT --skip-passes prune in";

#[track_caller]
fn assert_names(folder: &Folder, module: &str, url: Option<&str>) {
    assert_eq!(SourceMap::url_in(&folder.read(module)), url);
}

#[test]
fn the_map_that_a_module_names_is_rewritten_beside_the_output() {
    for (old, new) in [
        ("in.map", "out.map"),
        ("./in.map?v=1", "out.map"),
        ("../../elsewhere/in%2Emap", "out.map"),
        ("https://example.com/maps/in.map", "https://example.com/maps/out.map"),
        ("/maps/in.map", "/maps/out.map"),
    ] {
        let folder = naming(old);
        assert!(!folder.hoist(&format!("{OPT} -o out"), 0).stderr.contains("notice"));
        assert_names(&folder, "out", Some(new));
        assert_eq!(folder.read("in.map"), MAP.as_bytes());
        assert_eq!(
            folder.read("out.map"),
            br#"{"version":3,"sources":["a.c"],"mappings":"sBAOA"}"#
        );
    }
}

#[test]
fn flags_name_the_maps_and_the_url() {
    let folder = naming("lost.map");
    fs::create_dir(folder.path("maps")).unwrap();
    let opt = |flags: &str, status| folder.hoist(&format!("{OPT} {flags}"), status).stderr;
    opt("--input-source-map in.map --output-source-map maps/x -o out", 0);
    assert_names(&folder, "out", Some("maps/x"));
    opt("--input-source-map in.map --output-source-map x -o maps/out", 0);
    assert_names(&folder, "maps/out", Some("../x"));
    opt("--input-source-map in.map --output-source-map-url u -o out", 0);
    assert_names(&folder, "out", Some("u"));
    assert!(
        folder.read("x") == folder.read("out.map") && folder.read("x") == folder.read("maps/x")
    );

    assert_has(&opt("--output-source-map x -o out", 1), "--input-source-map");
    assert_has(&opt("--input-source-map in.map -o -", 1), "--output-source-map is needed");
    assert_has(&opt("--input-source-map in.map --output-source-map in -o out", 1), "overwrite");
    assert_has(&opt("--input-source-map in -o out", 1), "no JSON");
    folder.write("in", "(component)");
    assert_has(&opt("--input-source-map in.map -o out", 1), "component");
}

#[test]
fn a_module_whose_map_is_missing_or_damaged_no_longer_names_one() {
    for (url, notice) in [("lost.map", "`sourceMappingURL`"), ("in", "cannot use the source map")] {
        let folder = naming(url);
        assert_has(&folder.hoist(&format!("{OPT} -o out"), 0).stderr, notice);
        assert_names(&folder, "out", None);
        assert!(!folder.path("out.map").exists());
    }
}

#[test]
fn explain_takes_lines_from_the_map() {
    assert_has(&naming("in.map").hoist("explain STRICT in", 0).stdout, "at 0x16, a.c:8: ");
}
