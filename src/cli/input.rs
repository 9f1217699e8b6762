//! Reading an input, and naming it in errors.

use std::io::{self, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use hoist::Options;

use super::progress;

/// As a path, this is standard input or output.
pub const STREAM: &str = "-";

/// A module or a component.
pub struct Input {
    path: PathBuf,
    /// In the binary format.
    bytes: Vec<u8>,
    /// As it was read.
    pub size: usize,
}

impl Input {
    pub fn read(path: &Path) -> Result<Input> {
        let mut bytes = Vec::new();
        if path == STREAM {
            io::stdin().read_to_end(&mut bytes).context("cannot read standard input")?;
        } else {
            bytes = read(path)?;
        }
        let mut input = Input { path: path.into(), size: bytes.len(), bytes };
        let assembled = input.with(|bytes| match hoist::to_binary(bytes)? {
            std::borrow::Cow::Owned(binary) => Ok(Some(binary)),
            std::borrow::Cow::Borrowed(_) => Ok(None),
        })?;
        input.bytes = assembled.unwrap_or(input.bytes);
        Ok(input)
    }

    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// `None` for a stream or a device.
    pub fn file(&self) -> Option<&Path> {
        (self.path != Path::new(STREAM) && self.path.is_file()).then_some(&self.path)
    }

    pub fn name(&self) -> String {
        if self.path == Path::new(STREAM) {
            "standard input".into()
        } else {
            self.path.display().to_string()
        }
    }

    /// Works on the bytes. An error gets the file's name.
    pub fn with<T>(&self, work: impl FnOnce(&[u8]) -> Result<T>) -> Result<T> {
        work(&self.bytes).with_context(|| self.name())
    }

    /// As [`with`](Self::with), for work whose progress is worth showing.
    pub fn optimize<T, E: Into<anyhow::Error>>(
        &self,
        options: &Options,
        work: impl FnOnce(&[u8], &Options) -> Result<T, E>,
    ) -> Result<T> {
        self.with(|wasm| progress::show(wasm, options, |it| work(wasm, it)).map_err(Into::into))
    }
}

pub fn read(path: &Path) -> Result<Vec<u8>> {
    std::fs::read(path).with_context(|| format!("cannot read {}", path.display()))
}
