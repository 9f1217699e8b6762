//! Writing an output so that nobody ever sees half of it.

use std::fs;
use std::io::Write;
use std::path::Path;

use anyhow::{Context, Result};

/// Replaces the file at `path` in one step, or leaves it as it was.
pub fn write_atomically(path: &Path, bytes: &[u8]) -> Result<()> {
    replace(path, bytes).with_context(|| format!("cannot write {}", path.display()))
}

fn replace(path: &Path, bytes: &[u8]) -> Result<()> {
    let existing = fs::metadata(path).ok();
    let path = match &existing {
        // A device or a pipe is there to be written to, not replaced.
        Some(metadata) if !metadata.is_file() => return Ok(fs::write(path, bytes)?),
        // A symbolic link stays one.
        Some(_) => fs::canonicalize(path)?,
        None => std::path::absolute(path)?,
    };
    let folder = path.parent().context("it names no file")?;
    // Unlike the library's own temporary files, this one gets the usual permissions.
    let mut file =
        tempfile::Builder::new().prefix(".hoist").make_in(folder, |at| fs::File::create_new(at))?;
    file.write_all(bytes)?;
    if let Some(metadata) = existing {
        file.as_file().set_permissions(metadata.permissions())?;
    }
    file.persist(&path).map_err(|failure| failure.error)?;
    Ok(())
}
