//! The file, and what a profile fits.

use hoist::Profile;

use crate::{MODULE, VERSION_1, assert_has, guided_by, profile_of};

fn parse(text: &str) -> Profile {
    Profile::parse(text.as_bytes()).unwrap()
}

#[test]
fn a_stored_file_of_version_1_opens_whole_and_still_guides() {
    let stored = parse(VERSION_1);
    assert_eq!(stored, profile_of(MODULE, 10));
    assert_eq!(parse(&stored.to_string()), stored);
    let mut options = guided_by(stored);
    options.remarks = true;
    let report = hoist::optimize(MODULE.as_bytes(), &options).unwrap().report;
    let remarks = format!("{:?}", report.functions[3].remarks);
    assert_has(&remarks, "the targets that the profile has seen");
    assert_has(&remarks, "made constants of 1 values");
}

#[test]
fn editors_and_other_systems_do_not_change_what_it_says() {
    for text in [
        format!("\u{feff}{VERSION_1}"),
        VERSION_1.replace('\n', "\r\n"),
        VERSION_1.replace('\n', "\r"),
        VERSION_1.replace(' ', "\t").replace('\n', " \n\n"),
        format!("# From Monday's traffic.\n{}", VERSION_1.trim_end()),
    ] {
        assert_eq!(parse(&text), parse(VERSION_1));
    }
}

#[test]
fn a_bad_file_is_refused_with_the_cause() {
    let edited = |old: &str, new: &str| VERSION_1.replacen(old, new, 1).into_bytes();
    let utf16 = VERSION_1.encode_utf16().flat_map(u16::to_le_bytes);
    for (bytes, cause) in [
        (Vec::new(), "the file is empty"),
        (MODULE.into(), "does not start with `hoist-profile`"),
        ([0xff, 0xfe].into_iter().chain(utf16).collect(), "UTF-8"),
        (edited("profile 1", "profile 2"), "version 2 of the format"),
        (edited("end\n", ""), "cut short"),
        (VERSION_1.repeat(2).into(), "text follows `end`"),
        (edited("input ", "input 0"), "line 2: a digest has 64"),
        (edited("function 0 0 8", "function 0 0 -8"), "line 4: `-8` is not a number"),
        (edited("function 0 1 ", "function 0 0 "), "line 5: the function is listed twice"),
        (edited("unmeasured 0 2", "branch 1 1 1:1"), "needs a `function` line"),
        (edited("1:9", "1:10"), "add up to more"),
        (edited("1:9", "0:9"), "the key 0 is listed twice"),
        (edited("table", "\u{1b}[2J"), "no record looks like `\\u{1b}[2J"),
    ] {
        assert_has(&format!("{:#}", Profile::parse(&bytes).unwrap_err()), cause);
    }
    for length in 0..VERSION_1.trim_end().len() {
        assert!(Profile::parse(&VERSION_1.as_bytes()[..length]).is_err(), "cut at {length}");
    }
}

#[test]
fn runs_add_up_in_any_order() {
    let [short, long] = [10, 40].map(|argument| profile_of(MODULE, argument));
    let (mut one, mut other) = (short.clone(), long.clone());
    one.merge(&long).unwrap();
    other.merge(&short).unwrap();
    assert_eq!(one, other);
    for record in ["function 0 0 46\n", " 50 0:2 1:48\n", " 1 2 3:1 5:1\n", "unmeasured 0 2\n"] {
        assert_has(&one.to_string(), record);
    }

    let mut full = parse(&VERSION_1.replace("0 0 8", &format!("0 0 {}", u64::MAX)));
    full.merge(&short).unwrap();
    assert_has(&full.to_string(), &format!("function 0 0 {}\n", u64::MAX));
}

#[test]
fn it_fits_the_program_without_its_names_and_no_other() {
    let mut profile = parse(VERSION_1);
    let renamed = MODULE
        .replace("$walk", "$stroll")
        .replace("(module", r#"(module (@custom "x" (before first) "y")"#);
    profile.suits(renamed.as_bytes()).unwrap();
    assert_eq!(profile_of(&renamed, 10), profile);

    let other = MODULE.replace("i32.const 7", "i32.const 8");
    let options = guided_by(profile.clone());
    let native = hoist::precompile(&wasmtime::Engine::default(), other.as_bytes(), &options);
    for error in [hoist::optimize(other.as_bytes(), &options).err(), native.err()] {
        assert_has(&error.unwrap().to_string(), "was made for version-1.wat");
    }
    let error = profile.merge(&profile_of(&other, 10)).unwrap_err();
    assert_has(&error.to_string(), "cannot merge profiles of different programs");
    assert_eq!(profile, parse(VERSION_1));
}
