//! Hashes the sources, so that a cache never hands out what another build of hoist has made.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::PathBuf;
use std::{fs, io};

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed=src");
    let (mut hasher, mut pending) = (DefaultHasher::new(), vec![PathBuf::from("src")]);
    while let Some(path) = pending.pop() {
        if path.is_dir() {
            let paths = fs::read_dir(path)?.map(|entry| Ok(entry?.path()));
            pending.extend(paths.collect::<io::Result<std::collections::BTreeSet<_>>>()?);
        } else if path.extension().is_some_and(|extension| extension == "rs") {
            fs::read(path)?.hash(&mut hasher);
        }
    }
    println!("cargo::rustc-env=HOIST_SOURCES={:016x}", hasher.finish());
    Ok(())
}
