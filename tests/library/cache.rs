//! The cache on disk.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::SystemTime;

use hoist::{Cache, Compiler, ErrorKind, Options, Passes};
use tempfile::TempDir;
use wasmtime::{Config, Engine, OptLevel};

use crate::{COMPONENT, SAXPY, answer, answering, compiler, options};

fn cached(most_bytes: u64) -> (TempDir, Cache, Compiler) {
    let folder = tempfile::tempdir().unwrap();
    let cache = Cache::open(folder.path().join("cache"), most_bytes).unwrap();
    (folder, cache.clone(), compiler(|_| {}).with_cache(cache))
}

fn files(folder: &TempDir) -> Vec<PathBuf> {
    fs::read_dir(folder.path().join("cache")).unwrap().map(|file| file.unwrap().path()).collect()
}

fn hits(compiler: &Compiler, input: &[u8]) -> bool {
    compiler.precompile(input).unwrap().report.is_cached
}

fn size(path: &Path) -> u64 {
    fs::metadata(path).unwrap().len()
}

#[test]
fn a_hit_gives_the_same_bytes_counts_and_verdict() {
    let (_folder, _, compiler) = cached(u64::MAX);
    for input in [SAXPY, COMPONENT] {
        let [first, second] = [(); 2].map(|()| compiler.precompile(input).unwrap());
        assert!(!first.report.is_cached && second.report.is_cached && first.bytes == second.bytes);
        let [first, second] = [first, second].map(|it| (it.report.rewritten, it.report.work));
        assert_eq!(first, second);
        let within =
            |work| compiler.clone().with_options(options(|it| it.work_budget = Some(work)));
        assert!(hits(&within(first.1), input));
        assert_eq!(
            within(first.1 - 1).precompile(input).unwrap_err().kind(),
            ErrorKind::OverBudget
        );
    }
}

#[test]
fn whatever_changes_the_output_misses() {
    let (_folder, cache, compiler) = cached(u64::MAX);
    assert!(!hits(&compiler, SAXPY) && !hits(&compiler, &answering(1)));
    let engines: [fn(&mut Config) -> &mut Config; 6] = [
        |it| it.consume_fuel(true),
        |it| it.cranelift_nan_canonicalization(true),
        |it| it.cranelift_opt_level(OptLevel::None),
        |it| it.memory_guard_size(0),
        |it| it.memory_guaranteed_dense_image_size(1),
        |it| it.wasm_tail_call(false),
    ];
    for change in engines {
        let engine = Engine::new(change(&mut Config::new())).unwrap();
        let other = Compiler::new(&engine).with_options(options(|_| {})).with_cache(cache.clone());
        assert!(!hits(&other, SAXPY) && hits(&other, SAXPY));
    }
    let changes: [fn(&mut Options); 3] = [
        |it| it.passes = Passes::Only(Vec::new()),
        |it| it.vector_bits = Some(128),
        |it| it.declarations.closed = true,
    ];
    for change in changes {
        assert!(!hits(&compiler.clone().with_options(options(change)), SAXPY));
    }
    assert!(hits(&crate::compiler(|_| {}).with_cache(cache), SAXPY));
    let explaining = compiler.with_options(options(|it| it.remarks = true));
    assert!(!hits(&explaining, SAXPY) && !hits(&explaining, SAXPY));
}

#[test]
fn a_damaged_or_misplaced_entry_is_made_again() {
    let (folder, _, compiler) = cached(u64::MAX);
    compiler.module(&answering(1)).unwrap();
    let path = files(&folder).remove(0);
    let whole = fs::read(&path).unwrap();
    compiler.module(&answering(2)).unwrap();
    let other = fs::read(files(&folder).iter().find(|it| **it != path).unwrap()).unwrap();

    let flipped =
        |at: usize| Vec::from_iter((0..).zip(&whole).map(|(n, byte)| byte ^ u8::from(n == at)));
    let flips = [0, 33, whole.len() / 2, whole.len() - 1].map(flipped);
    let cuts = [0, 31, 32, whole.len() - 1].map(|end| whole[..end].to_vec());
    for damaged in flips.into_iter().chain(cuts).chain([other, vec![0; whole.len()]]) {
        fs::write(&path, damaged).unwrap();
        assert_eq!(answer(&compiler.module(&answering(1)).unwrap()), 1);
        assert!(fs::read(&path).unwrap() == whole);
    }
}

#[test]
fn the_entries_used_longest_ago_go_and_no_other_file() {
    let (folder, _, unbounded) = cached(u64::MAX);
    unbounded.module(&answering(0)).unwrap();
    let (one, inside) = (size(&files(&folder)[0]), folder.path().join("cache"));
    let [notes, crashed, busy] =
        ["notes", "a.hoist-partial", "b.hoist-partial"].map(|it| inside.join(it));
    for (path, time) in [
        (&notes, SystemTime::UNIX_EPOCH),
        (&crashed, SystemTime::UNIX_EPOCH),
        (&busy, SystemTime::now()),
    ] {
        File::create(path).unwrap().set_modified(time).unwrap();
    }

    let compiler = unbounded.with_cache(Cache::open(&inside, 3 * one + one / 2).unwrap());
    let found = [1, 2, 0, 3, 0, 2, 1].map(|number| hits(&compiler, &answering(number)));
    assert_eq!(found, [false, false, true, false, true, true, false]);
    assert_eq!(
        (notes.exists(), crashed.exists(), busy.exists(), files(&folder).len()),
        (true, false, true, 5)
    );

    let tiny = compiler.with_cache(Cache::open(&inside, one - 1).unwrap());
    assert!(!hits(&tiny, &answering(9)) && files(&folder).len() == 2);
}

#[test]
fn writers_that_evict_each_other_get_their_own_code() {
    let (folder, _, compiler) = cached(40_000);
    std::thread::scope(|scope| {
        for thread in 0..6 {
            let compiler = &compiler;
            scope.spawn(move || {
                for number in (0..40).map(|round| (round + thread) % 5) {
                    assert_eq!(answer(&compiler.module(&answering(number)).unwrap()), number);
                }
            });
        }
    });
    assert!((1..=40_000).contains(&files(&folder).iter().map(|it| size(it)).sum::<u64>()));
}

#[test]
fn a_folder_that_has_gone_costs_only_a_notice() {
    let (folder, _, compiler) = cached(u64::MAX);
    drop(folder);
    let notices = compiler.precompile(SAXPY).unwrap().report.notices;
    assert!(notices[0].starts_with("cannot write to the cache"), "{notices:?}");
}

#[cfg(unix)]
#[test]
fn a_folder_that_others_can_write_to_is_refused() {
    use std::os::unix::fs::PermissionsExt;
    let folder = tempfile::tempdir().unwrap();
    fs::set_permissions(&folder, fs::Permissions::from_mode(0o777)).unwrap();
    assert_eq!(Cache::open(&folder, 1).unwrap_err().kind(), std::io::ErrorKind::PermissionDenied);
}

#[test]
fn run_uses_it() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("in.wat"), answering(42)).unwrap();
    let run = |default: &str, flags: &str| {
        let mut command = Command::new(env!("CARGO_BIN_EXE_hoist"));
        command.args(format!("run -v {flags} --invoke answer in.wat").split_whitespace());
        let output = command.env("HOIST_CACHE", default).current_dir(&folder).output().unwrap();
        (output.stdout == b"42\n").then(|| String::from_utf8(output.stderr).unwrap())
    };
    let hits = |flags| run("cache", flags).unwrap().contains("(from the cache)");
    let flags = ["", "", "--no-cache", "--setting fuel", "--cache other", "--cache other"];
    assert_eq!(flags.map(hits), [false, true, false, false, false, true]);
    assert!(run("in.wat/cache", "").unwrap().starts_with("notice: cannot use the cache"));
    assert_eq!(run("cache", "--cache in.wat/cache"), None);
}
