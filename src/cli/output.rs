//! Writing outputs, to files or to standard output.

use std::io::{self, IsTerminal, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use anyhow::{Context, Result, ensure};
use hoist::host::write_atomically;
use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::{flag, low_level};

use super::input::{Input, STREAM};

/// A file, a device or standard output.
#[derive(Clone)]
pub struct Destination(PathBuf);

impl From<std::ffi::OsString> for Destination {
    fn from(path: std::ffi::OsString) -> Destination {
        Destination(path.into())
    }
}

impl Destination {
    fn is_stream(&self) -> bool {
        self.0 == Path::new(STREAM)
    }

    /// `None` for a stream, a device or a pipe.
    pub fn file(&self) -> Option<&Path> {
        (!self.is_stream() && (self.0.is_file() || !self.0.exists())).then_some(&self.0)
    }

    /// Refuses, before work that may be long, what cannot take the output.
    pub fn check(&self, is_binary: bool) -> Result<()> {
        if self.is_stream() {
            let garbles = is_binary && io::stdout().is_terminal();
            ensure!(!garbles, "the output is binary, so it is not written to a terminal");
            return Ok(());
        }
        let (name, path) = (self.0.display(), std::path::absolute(&self.0));
        ensure!(!self.0.is_dir(), "cannot write {name}: it is a folder");
        let has_folder = path.is_ok_and(|path| path.parent().is_some_and(Path::is_dir));
        ensure!(has_folder, "cannot write {name}: its folder does not exist");
        Ok(())
    }

    /// For an output that cannot take the place of the input.
    pub fn check_spares(&self, input: &Input) -> Result<()> {
        let [own, other] = [self.file(), input.file()].map(|path| path?.canonicalize().ok());
        ensure!(
            own.is_none() || own != other,
            "cannot write {}: it is the input",
            self.0.display()
        );
        Ok(())
    }

    pub fn write(&self, bytes: &[u8]) -> Result<()> {
        self.write_with(bytes, None)
    }

    /// Also writes a file that belongs to it. That comes first, since it is of no use alone, while
    /// the output may replace the input.
    pub fn write_with(&self, bytes: &[u8], other: Option<(&Path, &[u8])>) -> Result<()> {
        let write = || {
            other.into_iter().try_for_each(|(path, bytes)| write_atomically(path, bytes))?;
            if !self.is_stream() {
                return write_atomically(&self.0, bytes);
            }
            let mut out = io::stdout().lock();
            out.write_all(bytes)
                .and_then(|()| out.flush())
                .context("cannot write to standard output")
        };
        // A pipe may block for ever.
        let are_files = self.file().is_some()
            && other.is_none_or(|it| Destination(it.0.into()).file().is_some());
        if are_files { uninterrupted(write) } else { write() }
    }
}

/// Holds Ctrl-C back until `work` is done, so that it leaves no temporary file and no half of a pair.
fn uninterrupted(work: impl FnOnce() -> Result<()>) -> Result<()> {
    let (is_done, pending) = (Arc::new(AtomicBool::new(false)), Arc::new(AtomicUsize::new(0)));
    for signal in [SIGINT, SIGTERM] {
        flag::register_conditional_default(signal, is_done.clone())?;
        flag::register_usize(signal, pending.clone(), signal as usize)?;
    }
    let outcome = work();
    is_done.store(true, Ordering::SeqCst);
    match pending.load(Ordering::SeqCst) {
        0 => outcome,
        signal => Ok(low_level::emulate_default_handler(signal as i32)?),
    }
}
