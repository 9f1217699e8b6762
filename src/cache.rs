//! Artifacts on disk, under a hash of all that went into them.
//!
//! An entry is one file, which appears in one step and starts with a hash of its name and the rest.
//! So there are no locks and nothing is synced: whatever a crash or another writer leaves is a whole
//! entry or a miss.

use crate::{Options, Output, Report, WASMTIME_VERSION};
use anyhow::Result;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use std::fs::{self, File};
use std::hash::{Hash, Hasher};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};
use wasmtime::Engine;

/// A hash of hoist's own sources, from `build.rs`.
const SOURCES: &str = env!("HOIST_SOURCES");
/// The ends of the names of an entry, and of one that is being written. No other file is touched.
const WHOLE: &str = ".hoist";
const PARTIAL: &str = ".hoist-partial";
/// A partial entry that is older than this has lost its writer.
const ABANDONED: Duration = Duration::from_secs(3600);

/// A folder of artifacts, which any number of threads and processes may share.
///
/// Its entries are machine code that the host runs. They are checked for damage, but whoever can
/// write to the folder can forge one.
#[derive(Clone, Debug)]
pub struct Cache {
    folder: PathBuf,
    most_bytes: u64,
}

/// What is kept of a report.
#[derive(Serialize, Deserialize)]
struct Summary {
    counts: [usize; 3],
    work: u64,
    notices: Vec<String>,
}

impl Cache {
    /// Makes `folder` if it is not there. The entries used longest ago go when all are over
    /// `most_bytes`.
    ///
    /// # Errors
    ///
    /// If the folder cannot be written to. On Unix, also if another user owns it or can write to it.
    pub fn open(folder: impl AsRef<Path>, most_bytes: u64) -> io::Result<Cache> {
        let (folder, mut builder) = (std::path::absolute(folder)?, fs::DirBuilder::new());
        #[cfg(unix)]
        std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
        builder.recursive(true).create(&folder)?;
        let _ours = tempfile::tempfile_in(&folder)?;
        #[cfg(unix)]
        {
            use std::os::unix::fs::MetadataExt;
            let found = fs::metadata(&folder)?;
            if found.uid() != _ours.metadata()?.uid() || found.mode() & 0o022 != 0 {
                let why = "another user can write to the folder, and it holds machine code";
                return Err(io::Error::new(io::ErrorKind::PermissionDenied, why));
            }
        }
        Ok(Cache { folder, most_bytes })
    }

    /// A cache that cannot be written to costs a notice, and never the output.
    pub(crate) fn get_or_make(
        &self,
        engine: &Engine,
        input: &[u8],
        options: &Options,
        make: impl FnOnce() -> Result<Output>,
    ) -> Result<Output> {
        // An entry has no reports on functions.
        if options.remarks || options.keep_ir || !options.stages.is_empty() {
            return make();
        }
        let (name, before) = (name(engine, input, options), options.work_spent());
        if let Some((bytes, Summary { counts, work, notices })) = self.read(&name) {
            // So a budget gives the same verdict with and without the entry.
            options.spend(work)?;
            let [rewritten, unchanged, declined] = counts;
            let mut report =
                Report { rewritten, unchanged, declined, notices, ..Report::default() };
            report.is_cached = true;
            return Ok(Output { bytes, report, source_map: None });
        }
        let mut output = make()?;
        let Report { rewritten, unchanged, declined, notices, .. } = &mut output.report;
        let (counts, work) = ([*rewritten, *unchanged, *declined], options.work_spent() - before);
        let summary = Summary { counts, work, notices: notices.clone() };
        if let Err(error) = self.write(&name, &output.bytes, &summary) {
            notices
                .push(format!("cannot write to the cache in {}: {error}", self.folder.display()));
        }
        Ok(output)
    }

    fn read(&self, name: &str) -> Option<(Vec<u8>, Summary)> {
        let (mut file, mut seal, mut bytes) =
            (File::open(self.folder.join(name)).ok()?, [0; 32], vec![]);
        file.read_exact(&mut seal).and_then(|()| file.read_to_end(&mut bytes)).ok()?;
        let is_whole = Sha256::new().chain_update(name).chain_update(&bytes).finalize()[..] == seal;
        let (summary, artifact) = postcard::take_from_bytes(is_whole.then_some(&bytes)?).ok()?;
        bytes.drain(..bytes.len() - artifact.len());
        // If this fails, the entry only goes sooner.
        _ = file.set_modified(SystemTime::now());
        Some((bytes, summary))
    }

    fn write(&self, name: &str, artifact: &[u8], summary: &Summary) -> Result<()> {
        let summary = postcard::to_stdvec(summary)?;
        let seal = Sha256::new().chain_update(name).chain_update(&summary).chain_update(artifact);
        let parts = [&seal.finalize()[..], &summary, artifact];
        if parts.iter().map(|part| part.len() as u64).sum::<u64>() <= self.most_bytes {
            let mut file = tempfile::Builder::new().suffix(PARTIAL).tempfile_in(&self.folder)?;
            parts.iter().try_for_each(|part| file.write_all(part))?;
            // The file system's own clock can be coarser than that of a later use.
            file.as_file().set_modified(SystemTime::now())?;
            file.persist(self.folder.join(name)).map_err(|failure| failure.error)?;
        }
        Ok(self.trim()?)
    }

    /// Another process may remove any file at any time, so that is no error.
    fn trim(&self) -> io::Result<()> {
        let (mut entries, mut total) = (Vec::new(), 0);
        for file in fs::read_dir(&self.folder)?.flatten() {
            let Ok((used, size)) = file.metadata().and_then(|it| Ok((it.modified()?, it.len())))
            else {
                continue;
            };
            let name = file.file_name().into_string().unwrap_or_default();
            if name.ends_with(WHOLE) {
                entries.push((used, size, file.path()));
                total += size;
            } else if name.ends_with(PARTIAL) && used.elapsed().is_ok_and(|age| age > ABANDONED) {
                _ = fs::remove_file(file.path());
            }
        }
        entries.sort();
        for (_, size, path) in entries {
            if total > self.most_bytes {
                _ = fs::remove_file(path);
                total -= size;
            }
        }
        Ok(())
    }
}

/// The options go in as their `Debug` text, so that none can be forgotten.
fn name(engine: &Engine, input: &[u8], options: &Options) -> String {
    let mut key = Key(Sha256::new());
    let (spent, cancellation, work_budget, progress) = Default::default();
    let options = Options { spent, cancellation, work_budget, progress, ..options.clone() };
    (SOURCES, WASMTIME_VERSION, cranelift_codegen::VERSION).hash(&mut key);
    engine.precompile_compatibility_hash().hash(&mut key);
    engine.get_memory_guaranteed_dense_image_size().hash(&mut key);
    (format!("{options:?}"), input).hash(&mut key);
    hex::encode(key.0.finalize()) + WHOLE
}

struct Key(Sha256);

impl Hasher for Key {
    fn write(&mut self, bytes: &[u8]) {
        self.0.update(bytes);
    }

    fn finish(&self) -> u64 {
        self.0.clone().finalize().iter().fold(0, |word, &byte| word << 8 | u64::from(byte))
    }
}
