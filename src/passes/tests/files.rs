//! Each file in `files` holds a function, a line that names passes, and what they make of it.
//!
//! The line is `; after PASSES` for Wasm output, or `; natively after PASSES`. With `HOIST_BLESS`
//! set, the test rewrites what follows it.

use super::{sandbox, transform};
use crate::ir::Function;
use crate::target::Target;
use std::fs;

#[test]
fn passes_give_the_expected_text() {
    let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/src/passes/tests/files");
    let paths: Vec<_> = fs::read_dir(folder).unwrap().map(|file| file.unwrap().path()).collect();
    assert!(!paths.is_empty());
    for path in paths {
        let text = fs::read_to_string(&path).unwrap();
        let is_divider =
            |line: &&str| line.starts_with("; after ") || line.starts_with("; natively ");
        let divider = text.lines().find(is_divider).expect("a line that names passes");
        let (input, expected) = text.split_once(divider).unwrap();
        let (place, passes) = divider.split_once("after").unwrap();
        let target = if place.contains("natively") { sandbox(1 << 16) } else { Target::default() };
        let output = transform(&input.parse().unwrap(), passes, &target).0.to_string();
        // Reading the text back numbers its values in order, so that unrelated changes do not show.
        let output = output.parse::<Function>().unwrap().to_string();
        assert_eq!(output.parse::<Function>().unwrap().to_string(), output);
        if std::env::var_os("HOIST_BLESS").is_some() {
            fs::write(path, format!("{input}{divider}\n{output}")).unwrap();
        } else {
            assert_eq!(output.trim(), expected.trim(), "in {}", path.display());
        }
    }
}
