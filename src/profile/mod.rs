//! Profiles: what runs of a program have counted, and how that gets into the IR.
//!
//! A profile names places in the input's own terms, so it outlives any change to the IR. Nothing in
//! it is trusted: a count only ever chooses between transformations that are all sound.

#[cfg(feature = "native")]
mod counters;
mod guide;
mod sites;
mod text;

#[cfg(feature = "native")]
pub(crate) use counters::Counters;
pub use guide::Guide;
#[cfg(feature = "cli")]
pub(crate) use sites::{Probe, parse_with_sites};

use anyhow::{Context, Result, ensure};
use sha2::{Digest, Sha256};
use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use wasmparser::{Encoding, Parser, Payload};

/// What one or more runs of a module or a component have counted. Its [`Display`](std::fmt::Display)
/// form is the file that `docs/profiles.md` describes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Profile {
    /// Of the input that it was made for.
    digest: [u8; 32],
    name: String,
    /// The files that it was read from.
    pub(crate) sources: Vec<String>,
    /// The functions that were called.
    pub(crate) functions: BTreeMap<FunctionId, Counts>,
    /// Those that could not be watched. Any other was not called.
    pub(crate) unmeasured: BTreeSet<FunctionId>,
}

/// The position of a core module in the input, and an index in that module.
pub(crate) type FunctionId = (u32, u32);

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Counts {
    pub calls: u64,
    /// The sites that were reached.
    pub sites: BTreeMap<Site, Tally>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Site {
    /// Of an operator, from the start of the function's body.
    pub offset: u32,
    pub kind: Kind,
}

/// What is watched, and what the keys of its [`Tally`] are.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Kind {
    /// 1 if the condition holds, and 0 if not.
    Branch,
    /// The position of a label's first entry in the `br_table`.
    Table,
    /// 0 for an entry, and 1 for a branch back.
    Loop,
    /// The slot of an indirect call.
    Call,
    /// The value that a loop reads from this local, once for each entry.
    Local(u32),
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Tally {
    /// How often the site was reached.
    pub total: u64,
    /// How often, at least, it saw each key.
    pub counts: BTreeMap<u64, u64>,
}

impl Tally {
    pub fn count(&self, key: u64) -> u64 {
        self.counts.get(&key).copied().unwrap_or(0)
    }

    /// Keys and their shares of the total, the most frequent first.
    pub fn ranked(&self) -> Vec<(u64, f64)> {
        let mut ranked = Vec::from_iter(&self.counts);
        ranked.sort_by_key(|&(_, &count)| std::cmp::Reverse(count));
        let share = |count: u64| count as f64 / self.total.max(1) as f64;
        ranked.into_iter().map(|(&key, &count)| (key, share(count))).collect()
    }
}

impl Profile {
    /// A profile in which nothing has run.
    #[cfg(feature = "native")]
    pub(crate) fn empty(binary: &[u8], name: &str) -> Result<Profile> {
        let name = name.split_whitespace().collect::<Vec<_>>().join(" ");
        let (sources, functions, unmeasured) = Default::default();
        Ok(Profile { digest: digest(binary)?, name, sources, functions, unmeasured })
    }

    /// Reads a file, which later errors will name.
    ///
    /// # Errors
    ///
    /// As [`parse`](Self::parse), and if the file cannot be read.
    pub fn read(path: impl AsRef<Path>) -> Result<Profile> {
        let source = path.as_ref().display().to_string();
        let bytes = std::fs::read(path).with_context(|| format!("cannot read {source}"))?;
        let profile = Profile::parse(&bytes).with_context(|| source.clone())?;
        Ok(Profile { sources: vec![source], ..profile })
    }

    /// Adds the counts of further runs. The order of merging does not change the sums.
    ///
    /// # Errors
    ///
    /// If the two were made for different inputs.
    pub fn merge(&mut self, other: &Profile) -> Result<()> {
        ensure!(
            self.digest == other.digest,
            "cannot merge profiles of different programs: {}, and {}",
            self.origin(),
            other.origin()
        );
        let add = |sum: &mut u64, count: u64| *sum = sum.saturating_add(count);
        for (&id, counts) in &other.functions {
            let sums = self.functions.entry(id).or_default();
            add(&mut sums.calls, counts.calls);
            for (&site, tally) in &counts.sites {
                let sum = sums.sites.entry(site).or_default();
                add(&mut sum.total, tally.total);
                tally.counts.iter().for_each(|(&k, &n)| add(sum.counts.entry(k).or_default(), n));
            }
        }
        self.unmeasured.extend(&other.unmeasured);
        self.unmeasured.retain(|id| !self.functions.contains_key(id));
        self.sources.extend(other.sources.iter().cloned());
        Ok(())
    }

    /// Checks that it was made for `input`, a module or a component, binary or text.
    ///
    /// # Errors
    ///
    /// If it was not. The message names the program that it was made for.
    pub fn suits(&self, input: &[u8]) -> Result<()> {
        let digest = digest(&crate::to_binary(input)?).context("the input is not valid Wasm")?;
        ensure!(
            digest == self.digest,
            "{}, and this is another program or another build ({}); run `hoist profile` on it",
            self.origin(),
            hex(&digest[..SHOWN])
        );
        Ok(())
    }

    fn origin(&self) -> String {
        let source = self.sources.first().map_or("the profile", String::as_str);
        let (name, digest) = (self.name.escape_debug(), hex(&self.digest[..SHOWN]));
        format!("{source} was made for {name} ({digest})")
    }
}

/// How many bytes of a digest a message shows.
const SHOWN: usize = 6;

fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

/// Custom sections are left out, so that stripping a program keeps its profiles.
fn digest(binary: &[u8]) -> wasmparser::Result<[u8; 32]> {
    let (mut hasher, mut in_module) = (Sha256::new(), false);
    let mut parser = Parser::new(0);
    parser.set_features(wasmparser::WasmFeatures::all());
    for payload in parser.parse_all(binary) {
        match payload? {
            Payload::Version { encoding, .. } => in_module = encoding == Encoding::Module,
            Payload::End(_) => in_module = false,
            Payload::CustomSection(_) => {}
            section => {
                let section = section.as_section().filter(|_| in_module);
                // The code section is announced before it is known to be all there.
                if let Some((id, Some(contents))) = section.map(|(id, at)| (id, binary.get(at))) {
                    hasher.update([id]);
                    hasher.update((contents.len() as u32).to_le_bytes());
                    hasher.update(contents);
                }
            }
        }
    }
    Ok(hasher.finalize().into())
}
