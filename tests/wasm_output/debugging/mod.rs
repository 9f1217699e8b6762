//! A backtrace has the same lines as before, by DWARF and by a source map.

mod annotate;

use crate::{bodies, options};
use annotate::{append, layout, line_in_map, source_map, with_dwarf};
use gimli::{EndianSlice, LittleEndian};
use hoist::fuzz::{Source, Sources};
use hoist::host::{Setting, Value};
use hoist::{Feature, Goal, Options, Output, Passes, Rewrite, SourceMap};
use rand::prelude::*;
use wasmparser::{Parser, Payload};
use wasmtime::{Engine, Linker, Module, Store, Trap, Val, WasmBacktrace};

type Bytes<'a> = EndianSlice<'a, LittleEndian>;

/// `outer` gets the two after it inlined, `unused` goes, and `tight` only moves.
const CHAIN: &str = r#"(module (memory 1)
    (func $outer (export "outer") (param i32 i32) (result i32)
        (i32.add (call $middle (local.get 0) (local.get 1)) (call $middle (local.get 1) (local.get 0))))
    (func $middle (param i32 i32) (result i32)
        (i32.div_u (call $inner (local.get 0)) (local.get 1)))
    (func $inner (param i32) (result i32) (i32.load (local.get 0)))
    (func $unused (result i32) (i32.const 1))
    (func $tight (export "tight") (param i32) (result i32) (i32.load offset=8 (local.get 0))))"#;
const CALLS: [&str; 5] = ["outer -1 1", "outer 1 -1", "outer 1 0", "outer 0 1", "tight -1"];

fn usual() -> Options {
    let mut options = options(Rewrite::Improved);
    options.passes = Passes::All;
    options
}

fn optimize(wasm: &[u8]) -> Output {
    hoist::optimize(wasm, &usual()).unwrap()
}

fn chain() -> Vec<u8> {
    wat::parse_str(CHAIN).unwrap()
}

fn custom_sections(wasm: &[u8]) -> impl Iterator<Item = wasmparser::CustomSectionReader<'_>> {
    Parser::new(0).parse_all(wasm).filter_map(|payload| match payload.unwrap() {
        Payload::CustomSection(section) => Some(section),
        _ => None,
    })
}

fn section<'a>(wasm: &'a [u8], name: &str) -> Option<&'a [u8]> {
    custom_sections(wasm).find(|section| section.name() == name).map(|section| section.data())
}

fn dwarf(wasm: &[u8]) -> gimli::Dwarf<Bytes<'_>> {
    let load = |id: gimli::SectionId| {
        Bytes::new(section(wasm, id.name()).unwrap_or_default(), LittleEndian)
    };
    gimli::Dwarf::load(|id| anyhow::Ok(load(id))).unwrap()
}

/// For each call that traps, the offsets of its frames from the innermost on.
fn traps(wasm: &[u8], calls: &[impl AsRef<str>]) -> Vec<Option<Vec<u64>>> {
    // With signals, Wasmtime may report a load's trap at the operator that takes its value.
    traps_at(Setting::NoSignals, wasm, calls)
}

fn traps_at(setting: Setting, wasm: &[u8], calls: &[impl AsRef<str>]) -> Vec<Option<Vec<u64>>> {
    let engine = Engine::new(setting.config().unwrap().consume_fuel(true)).unwrap();
    let (module, mut store) = (Module::new(&engine, wasm).unwrap(), Store::new(&engine, ()));
    let mut linker = Linker::new(&engine);
    let mut run = |call: &str| {
        store.set_fuel(200_000).unwrap();
        linker.define_unknown_imports_as_default_values(&mut store, &module).ok()?;
        let (instance, mut words) =
            (linker.instantiate(&mut store, &module).ok()?, call.split(' '));
        let function = instance.get_func(&mut store, words.next()?)?;
        let ty = function.ty(&store);
        let argument = |(ty, word)| match Value::parse(word, &ty).ok()? {
            Value::I32(number) => Some(Val::I32(number)),
            Value::I64(number) => Some(Val::I64(number)),
            _ => Val::default_for_ty(&ty),
        };
        let arguments: Vec<Val> = ty.params().zip(words).map(argument).collect::<Option<_>>()?;
        let results = &mut vec![Val::I32(0); ty.results().len()];
        let error = function.call(&mut store, &arguments, results).err()?;
        let (trap, frames) =
            (error.downcast_ref()?, error.downcast_ref::<WasmBacktrace>()?.frames());
        // Wasmtime shows no more than 20 frames.
        let counts = !matches!(trap, Trap::OutOfFuel | Trap::StackOverflow) && frames.len() < 20;
        counts.then(|| frames.iter().map(|frame| frame.module_offset().unwrap() as u64).collect())
    };
    calls.iter().map(|call| run(call.as_ref())).collect()
}

/// The frames at these offsets that have a line, as Wasmtime's symbolizer gives them.
fn symbolize(wasm: &[u8], offsets: &[u64]) -> Vec<String> {
    let (context, base) = (addr2line::Context::from_dwarf(dwarf(wasm)).unwrap(), layout(wasm).0);
    let mut lines = Vec::new();
    for offset in offsets {
        let mut frames = context.find_frames(offset - base).skip_all_loads().unwrap();
        while let Some(frame) = frames.next().unwrap() {
            if let Some(addr2line::Location { file: Some(file), line: Some(line), column }) =
                frame.location
            {
                let name = frame.function.unwrap().raw_name().unwrap().into_owned();
                lines.push(format!("{name} {file}:{line}:{}", column.unwrap_or(0)));
            }
        }
    }
    lines
}

fn backtraces(wasm: &[u8], calls: &[impl AsRef<str>]) -> Vec<Option<Vec<String>>> {
    traps(wasm, calls).into_iter().map(|offsets| Some(symbolize(wasm, &offsets?))).collect()
}

#[test]
fn inlined_and_moved_code_keeps_its_frames() {
    for version in [4, 5] {
        let input = with_dwarf(&chain(), version, |_| true);
        let output = optimize(&input).bytes;
        assert_eq!(bodies(&output).len(), 2);
        assert!(traps(&output, &CALLS).iter().all(|frames| frames.as_ref().unwrap().len() == 1));
        let expected = backtraces(&input, &CALLS);
        assert_eq!(backtraces(&output, &CALLS), expected);
        assert!(
            expected[0].as_ref().unwrap()[0].starts_with("helper /build/2/src/2.c:"),
            "{expected:?}"
        );
    }
}

#[test]
fn an_inlined_load_is_not_blamed_on_the_caller_that_takes_its_value() {
    for taker in [
        "(i32.add (local.get 0) (call $load (local.get 0)))",
        "(if (i32.lt_u (call $load (local.get 0)) (local.get 0)) (then (i32.store (i32.const 0) (i32.const 0)))) (local.get 0)",
    ] {
        let text = format!(
            r#"(module (memory 1) (func $load (param i32) (result i32) (i32.load (local.get 0)))
                (func (export "f") (param i32) (result i32) {taker}))"#
        );
        let input = with_dwarf(&wat::parse_str(text).unwrap(), 4, |_| true);
        let [old, new] = [&input, &optimize(&input).bytes].map(|wasm| {
            symbolize(wasm, &traps_at(Setting::Default, wasm, &["f -9"]).remove(0).unwrap())
        });
        assert_eq!(new, old);
    }
}

#[test]
fn functions_with_and_without_lines_mix() {
    for bare in 0..3 {
        let input = with_dwarf(&chain(), 4, |body| body != bare);
        assert_eq!(backtraces(&optimize(&input).bytes, &CALLS), backtraces(&input, &CALLS));
    }
}

#[test]
fn smaller_code_keeps_its_frames() {
    // Enough goes to pay for the entries that DWARF gains.
    let waste = "(drop (i32.const 1))".repeat(400);
    let text =
        CHAIN.replace("(result i32) (i32.const 1)", &format!("(result i32) {waste} (i32.const 1)"));
    let (input, mut options) = (with_dwarf(&wat::parse_str(text).unwrap(), 4, |_| true), usual());
    options.goal = Goal::Size;
    let output = hoist::optimize(&input, &options).unwrap().bytes;
    assert!(output.len() < input.len());
    assert_eq!(backtraces(&output, &CALLS), backtraces(&input, &CALLS));
}

#[test]
fn a_second_run_keeps_the_frames_of_the_first() {
    let (input, mut again) = (with_dwarf(&chain(), 5, |_| true), usual());
    again.rewrite = Rewrite::All;
    let output = hoist::optimize(&optimize(&input).bytes, &again).unwrap().bytes;
    assert_eq!(backtraces(&output, &CALLS), backtraces(&input, &CALLS));
}

/// `$HOIST_SEEDS` sets how many programs.
#[test]
fn random_programs_trap_at_the_same_lines() {
    let sources = Sources { kinds: vec![Source::Nests, Source::Programs], ..Sources::default() };
    let (mut compared, mut faults) = (0, Vec::new());
    for seed in 0..std::env::var("HOIST_SEEDS").map_or(60, |count| count.parse().unwrap()) {
        let (trial, mut options) = (sources.seeded(9, seed).1, usual());
        if wasmparser::Validator::new().validate_all(&trial.module).is_err() {
            continue;
        }
        (options.eager, options.rewrite) = (trial.eager, Rewrite::All);
        options.enable.push(Feature::Simd);
        options.goal = [Goal::Speed, Goal::Fuel, Goal::Speed][seed as usize % 3];
        let plain = hoist::optimize(&trial.module, &options).unwrap().bytes;
        let input = with_dwarf(&trial.module, 4 + (seed % 2) as u16, |_| true);
        options.source_map = Some(SourceMap::parse(source_map(&input).as_bytes()).unwrap().into());
        let output = hoist::optimize(&input, &options).unwrap();
        assert_eq!(bodies(&output.bytes), bodies(&plain), "seed {seed}");

        let both = traps(&input, &trial.calls).into_iter().zip(traps(&output.bytes, &trial.calls));
        for (old, new) in both.filter_map(|(old, new)| old.zip(new)).filter(|it| !it.0.is_empty()) {
            let (expected, found) = (symbolize(&input, &old), symbolize(&output.bytes, &new));
            let mapped = line_in_map(output.source_map.as_ref().unwrap(), new[0]);
            if (&found, mapped) != (&expected, Some(old[0])) {
                faults.push(format!(
                    "seed {seed}: {expected:?} became {found:?}, or line {mapped:?}"
                ));
            }
            compared += 1;
        }
    }
    assert!(faults.is_empty(), "{} of {compared}\n{}", faults.len(), faults.join("\n"));
    assert!(compared > 50, "{compared}");
}

#[test]
fn modules_in_a_component_keep_their_lines() {
    let (module, mut component) =
        (with_dwarf(&chain(), 4, |_| true), wasm_encoder::Component::new());
    component.section(&wasm_encoder::RawSection { id: 1, data: &module });
    component.section(&wasm_encoder::RawSection { id: 1, data: &module });
    let output = optimize(&component.finish()).bytes;
    let modules = Parser::new(0).parse_all(&output).filter_map(|payload| match payload.unwrap() {
        Payload::ModuleSection { unchecked_range, .. } => Some(&output[unchecked_range]),
        _ => None,
    });
    let found = Vec::from_iter(modules.map(|inner| backtraces(inner, &CALLS)));
    assert_eq!(found, vec![backtraces(&module, &CALLS); 2]);
}

/// Each variable that has a location, after the name of its function, and the code that a list covers.
fn located(wasm: &[u8]) -> Vec<(String, Option<gimli::Range>)> {
    let (dwarf, mut found, mut function) = (dwarf(wasm), Vec::new(), String::new());
    for header in dwarf.units() {
        let unit = dwarf.unit(header.unwrap()).unwrap();
        let mut entries = unit.entries();
        while let Some(entry) = entries.next_dfs().unwrap() {
            let Some(name) = entry.attr_value(gimli::DW_AT_name) else { continue };
            let name = dwarf.attr_string(&unit, name).unwrap().to_string_lossy();
            if entry.tag() == gimli::DW_TAG_subprogram {
                function = name.into();
            } else if let Some(place) = entry.attr_value(gimli::DW_AT_location) {
                let list = dwarf.attr_locations(&unit, place).unwrap();
                found.push((
                    format!("{function} {name}"),
                    list.map(|mut it| it.next().unwrap().unwrap().range),
                ));
            }
        }
    }
    found.sort();
    found
}

#[test]
fn only_intact_functions_keep_the_locations_of_their_locals() {
    for version in [4, 5] {
        let output = optimize(&with_dwarf(&chain(), version, |body| body == 0 || body == 4));
        let (base, offsets) = layout(&output.bytes);
        let [begin, end] =
            [offsets[1].len() / 2, offsets[1].len() - 1].map(|at| offsets[1][at] - base);
        let list = Some(gimli::Range { begin, end });
        let expected =
            [("f0 fixed", None), ("f4 fixed", None), ("f4 framed", None), ("f4 listed", list)];
        assert_eq!(located(&output.bytes), expected.map(|(name, list)| (name.into(), list)));
        assert!(output.report.notices.concat().contains("locations"));
    }
}

#[test]
fn dwarf_can_be_stripped_and_its_indexes_are_dropped() {
    let (mut input, mut strip) = (with_dwarf(&chain(), 4, |_| true), usual());
    append(&mut input, ".debug_pubnames", b"x");
    let output = optimize(&input);
    assert!(section(&output.bytes, ".debug_pubnames").is_none());
    assert!(output.report.notices[0].ends_with("old code: `.debug_pubnames`"));
    strip.strip_dwarf = true;
    assert_eq!(hoist::optimize(&input, &strip).unwrap().bytes, optimize(&chain()).bytes);
    strip.rewrite = Rewrite::Nothing;
    assert_eq!(hoist::optimize(&input, &strip).unwrap().bytes, chain());
}

#[test]
fn damaged_dwarf_is_rewritten_or_dropped_as_a_whole() {
    let (mut rng, mut dropped) = (StdRng::seed_from_u64(1), 0);
    let (inputs, plain) =
        ([4, 5].map(|version| with_dwarf(&chain(), version, |_| true)), optimize(&chain()).bytes);
    let rounds = 30 * std::env::var("HOIST_SEEDS").map_or(100, |count| count.parse().unwrap());
    for round in 0..rounds {
        let mut input = inputs[round % 2].clone();
        let sections = custom_sections(&input).filter(|it| it.name().starts_with(".debug"));
        let places = Vec::from_iter(sections.flat_map(|it| it.data_offset()..it.range().end));
        for _ in 0..rng.random_range(1..4) {
            let choices = [0, 1, 0x7f, 0x80, 0xff, rng.random(), rng.random_range(0..0x30)];
            input[*places.choose(&mut rng).unwrap()] = *choices.choose(&mut rng).unwrap();
        }
        let output = optimize(&input);
        let notices = output.report.notices.concat();
        assert!(!notices.contains("internal error"), "round {round}");
        assert_eq!(
            notices.contains("cannot rewrite the DWARF"),
            output.bytes == plain,
            "{notices}"
        );
        dropped += usize::from(output.bytes == plain);
    }
    assert!(0 < dropped && dropped < rounds);
}

#[test]
fn deeply_nested_dwarf_is_dropped() {
    const BLOCKS: usize = 200_000;
    let (mut input, size) = (chain(), (7 + 1 + BLOCKS) as u32);
    append(&mut input, ".debug_abbrev", &[1, 0x11, 1, 0, 0, 2, 0x0b, 1, 0, 0, 0]);
    append(
        &mut input,
        ".debug_info",
        &[&size.to_le_bytes()[..], &[4, 0, 0, 0, 0, 0, 4, 1], &[2; BLOCKS]].concat(),
    );
    assert!(optimize(&input).report.notices.concat().contains("nested too deeply"));
}

#[test]
fn a_source_map_follows_inlined_and_moved_code() {
    let (input, mut options) = (chain(), usual());
    let mut map = SourceMap::parse(source_map(&input).as_bytes()).unwrap();
    map.url = Some("new.map".into());
    options.source_map = Some(map.into());
    let output = hoist::optimize(&input, &options).unwrap();
    assert_eq!(SourceMap::url_in(&output.bytes), Some("new.map"));
    let json = output.source_map.unwrap();
    assert!(json.contains(r#""sources":["a.c"]"#));
    for (old, new) in traps(&input, &CALLS).into_iter().zip(traps(&output.bytes, &CALLS)) {
        assert_eq!(line_in_map(&json, new.unwrap()[0]), Some(old.unwrap()[0]));
    }
}

#[test]
fn bad_source_maps_are_refused() {
    let with = |mappings: &str| format!(r#"{{"version":3,"mappings":"{mappings}"}}"#);
    for (json, why) in [
        ("[".into(), "no JSON"),
        (r#"{"version":2}"#.into(), "version 3"),
        (r#"{"version":3,"sections":[]}"#.into(), "no `mappings`"),
        (with("AAAA;AAAA"), "not for Wasm"),
        (with("AA"), "damaged"),
        (with("AAAAAA"), "damaged"),
        (with("D"), "damaged"),
        (with("g"), "damaged"),
        (with("é"), "damaged"),
        (with("////////////////A"), "damaged"),
    ] {
        let message = format!("{:#}", SourceMap::parse(json.as_bytes()).unwrap_err());
        assert!(message.contains(why), "{json}: {message}");
    }
}

#[test]
fn what_identifies_the_old_code_changes_or_goes() {
    let mut input = chain();
    let kept = [("producers", &b"\0"[..]), ("target_features", b"\x01+\x08sign-ext")];
    let others = [("build_id", &b"\x04abcd"[..]), ("signature", b"x"), ("precompiled_v8", b"x")];
    kept.iter().chain(&others).for_each(|(name, data)| append(&mut input, name, data));
    let output = optimize(&input);
    assert!(kept.iter().all(|&(name, data)| section(&output.bytes, name) == Some(data)));
    let id = section(&output.bytes, "build_id").unwrap();
    assert!(id.len() == 5 && id[0] == 4 && id != others[0].1);
    for (name, _) in &others[1..] {
        assert!(section(&output.bytes, name).is_none() && output.report.notices[0].contains(name));
    }
}
