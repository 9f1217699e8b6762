//! The prepared corpus: finding its entries, and running one against its expected output.

use std::collections::BTreeMap;
use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use hoist::host::{Dir, Ending, Host, Invocation, Outcome, Program, World, write_atomically};
use sha2::{Digest, Sha256};

pub const SOURCES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/benches/corpus");

/// The programs whose mean is quoted.
const PROGRAMS: [&str; 11] = [
    "zstd", "lz4", "zlib", "libwebp", "sqlite", "lua", "yosys", "nextpnr", "esbuild", "resvg",
    "python",
];

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, clap::ValueEnum)]
pub enum Suite {
    Kernels,
    Programs,
    /// Kernels that were written after the vectorizer, each at four optimization levels
    Holdout,
    /// The same with loops of 3 to 20 iterations
    Short,
    /// Programs that spend their time on virtual calls, callbacks and tagged values
    Dispatch,
    /// Loops that are held back by checks, options, divisions or calls
    Scalar,
    /// The remaining WASI commands: a component, and two that take minutes to compile
    Others,
    /// Modules that need their JavaScript, which only mode `node` runs
    #[value(skip)]
    Js,
}

pub struct Entry {
    pub name: String,
    pub suite: Suite,
    folder: PathBuf,
    expected: RunJson,
}

/// What `prepare.py` writes beside each module.
#[derive(serde::Deserialize)]
struct RunJson {
    runner: Option<String>,
    argv: Vec<String>,
    dirs: Vec<String>,
    training_argv: Option<Vec<String>>,
    stdout_sha256: Option<String>,
    output_sha256: BTreeMap<String, String>,
}

pub fn root() -> PathBuf {
    std::env::var_os("HOIST_CORPUS").map_or("target/corpus".into(), PathBuf::from)
}

/// The prepared entries that are in one of the suites and, if there are names, match one.
pub fn select(suites: &[Suite], names: &[String]) -> Result<Vec<Entry>> {
    let root = root();
    let groups = if suites == [Suite::Js] { "js" } else { "kernel source wasi" };
    let advice = format!(
        "prepare it with `python3 benches/corpus/prepare.py {} {groups}`, or set \
         HOIST_CORPUS to a prepared folder",
        root.display()
    );
    let mut entries = Vec::new();
    for folder in fs::read_dir(&root).with_context(|| format!("no corpus; {advice}"))? {
        entries.extend(Entry::open(folder?.path())?);
    }
    entries.retain(|entry| suites.contains(&entry.suite));
    entries.sort_by(|a, b| (a.suite, &a.name).cmp(&(b.suite, &b.name)));

    let mut chosen = vec![names.is_empty(); entries.len()];
    for name in names {
        let whole = entries.iter().any(|entry| entry.name == *name);
        let matches = |e: &Entry| if whole { e.name == *name } else { e.name.contains(name) };
        ensure!(entries.iter().any(matches), "the corpus has nothing like {name:?}; {advice}");
        chosen.iter_mut().zip(&entries).for_each(|(chosen, entry)| *chosen |= matches(entry));
    }
    ensure!(!entries.is_empty(), "the corpus has nothing in these suites; {advice}");
    Ok(entries.into_iter().zip(chosen).filter_map(|(e, chosen)| chosen.then_some(e)).collect())
}

impl Entry {
    /// The entry in `folder`, if there is one that can be run.
    fn open(folder: PathBuf) -> Result<Option<Entry>> {
        let path = folder.join("run.json");
        if !path.is_file() {
            return Ok(None);
        }
        let expected: RunJson =
            serde_json::from_slice(&read(&path)?).with_context(|| path.display().to_string())?;
        let name = folder.file_name().unwrap_or_default().to_string_lossy().into_owned();
        let has_source = |folder| {
            let exists = |kind| Path::new(&format!("{SOURCES}/{folder}/{name}.{kind}")).exists();
            ["c", "cpp", "go", "rs", "wat", "zig"].into_iter().any(exists)
        };
        let suite = match name.as_str() {
            _ if expected.runner.as_deref() == Some("node") => Suite::Js,
            name if PROGRAMS.contains(&name) => Suite::Programs,
            _ if has_source("kernels") => Suite::Kernels,
            _ if has_source("dispatch") => Suite::Dispatch,
            _ if has_source("scalar") => Suite::Scalar,
            name if let Some((stem, build)) = name.rsplit_once('-')
                && Path::new(&format!("{SOURCES}/holdout/{stem}.c")).exists() =>
            {
                if build == "short" { Suite::Short } else { Suite::Holdout }
            }
            _ => Suite::Others,
        };
        Ok(expected.runner.is_some().then_some(Entry { name, suite, folder, expected }))
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    pub fn args(&self) -> &[String] {
        &self.expected.argv
    }

    pub fn module_path(&self, memory64: bool) -> PathBuf {
        self.folder.join(if memory64 { "module64.wasm" } else { "module.wasm" })
    }

    /// Runs a compilation of this entry on its training input, which has to succeed.
    pub fn train(&self, host: &Host, program: &Program) -> Result<()> {
        let args = self.expected.training_argv.clone();
        let args =
            args.context("it has no training input; if it is a program, prepare it again")?;
        let open = |text: &String| {
            let Dir { host, guest } = text.parse()?;
            Ok(Dir { host: self.folder.join("training").join(host), guest })
        };
        let dirs = self.expected.dirs.iter().map(open).collect::<Result<_>>()?;
        let invocation =
            Invocation { name: "module.wasm".into(), args, dirs, ..Default::default() };
        succeeds(&host.run(program, &invocation, World::Simulated)?)
    }

    /// Runs a compilation of this entry, which has to succeed and give the expected output.
    pub fn run(&self, host: &Host, program: &Program) -> Result<Outcome> {
        self.run_elsewhere(|dirs| {
            let args = self.expected.argv.clone();
            let invocation =
                Invocation { name: "module.wasm".into(), args, dirs, ..Default::default() };
            let outcome = host.run(program, &invocation, World::Simulated)?;
            succeeds(&outcome).map(|()| (outcome.stdout.clone(), outcome))
        })
    }

    /// As [`run`](Self::run). `start` gets the folders to open, and answers with what was printed.
    pub fn run_elsewhere<T>(
        &self,
        start: impl FnOnce(Vec<Dir>) -> Result<(Vec<u8>, T)>,
    ) -> Result<T> {
        // A folder that the program writes to is copied, so that runs cannot see each other's files.
        let (mut dirs, scratch) = (Vec::new(), tempfile::tempdir()?);
        for text in &self.expected.dirs {
            let Dir { host, guest } = text.parse()?;
            let mut folder = self.folder.join(&host);
            if self.expected.output_sha256.keys().any(|file| Path::new(file).starts_with(&host)) {
                let copy = scratch.path().join(&host);
                fs::create_dir_all(&copy)?;
                for file in fs::read_dir(&folder)? {
                    let name = file?.file_name();
                    fs::copy(folder.join(&name), copy.join(&name))?;
                }
                folder = copy;
            }
            dirs.push(Dir { host: folder, guest });
        }
        let outputs = self.expected.output_sha256.iter();
        let outputs = Vec::from_iter(outputs.map(|(file, sum)| (scratch.path().join(file), sum)));
        // A file that was there before must not pass for this run's.
        for (file, _) in outputs.iter().filter(|(file, _)| file.exists()) {
            fs::remove_file(file)?;
        }

        let (printed, outcome) = start(dirs)?;
        self.check_printed(&printed)?;
        for (file, expected) in outputs {
            ensure!(sha256(&read(&file)?) == *expected, "it wrote a wrong {}", file.display());
        }
        Ok(outcome)
    }

    pub fn check_printed(&self, stdout: &[u8]) -> Result<()> {
        ensure!(Some(sha256(stdout)) == self.expected.stdout_sha256, "it printed the wrong output");
        Ok(())
    }
}

fn succeeds(outcome: &Outcome) -> Result<()> {
    let ending = &outcome.finish.ending;
    let place = outcome.finish.frames.first().map(|frame| format!(" at {frame}"));
    let succeeded = matches!(ending, Ending::Returned(_) | Ending::Exited(0));
    ensure!(succeeded, "it {ending}{}", place.unwrap_or_default());
    Ok(())
}

/// Stock's compilation of `wasm`, which is kept on disk for the next time.
pub fn cached_stock(host: &Host, wasm: &[u8]) -> Result<Program> {
    let mut engine = DefaultHasher::new();
    (hoist::WASMTIME_VERSION, host.engine().precompile_compatibility_hash()).hash(&mut engine);
    let folder = root().join(".stock");
    let path = folder.join(format!("{}-{:016x}.cwasm", sha256(wasm), engine.finish()));
    if !path.exists() {
        fs::create_dir_all(folder)?;
        write_atomically(&path, &hoist::precompile_stock(host.engine(), wasm)?)?;
    }
    // SAFETY: only this function writes to the folder, whole files, and the name holds the release
    // of Wasmtime.
    unsafe { Program::load(host.engine(), &read(&path)?) }
}

pub fn read(path: &Path) -> Result<Vec<u8>> {
    fs::read(path).with_context(|| format!("cannot read {}", path.display()))
}

pub fn sha256(bytes: &[u8]) -> String {
    hex::encode(Sha256::digest(bytes))
}
