//! Reading an input, and naming it in errors.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

/// A module or a component, binary or text.
pub struct Input {
    path: PathBuf,
    bytes: Vec<u8>,
}

impl Input {
    pub fn read(path: &Path) -> Result<Input> {
        Ok(Input { path: path.into(), bytes: read(path)? })
    }

    /// Works on the bytes. An error gets the file's name.
    pub fn with<T>(&self, work: impl FnOnce(&[u8]) -> Result<T>) -> Result<T> {
        work(&self.bytes).with_context(|| self.path.display().to_string())
    }
}

pub fn read(path: &Path) -> Result<Vec<u8>> {
    std::fs::read(path).with_context(|| format!("cannot read {}", path.display()))
}
