//! Why a call of the library gave no output.

use std::fmt;
use wasmparser::{Validator, WasmFeatures};

/// What a caller can tell apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The input is not valid Wasm, or not with the engine's features.
    Invalid,
    /// The input is valid, but does not go with the call, the options or the engine.
    Refused,
    /// It needs more than [`Options::work_budget`](crate::Options::work_budget).
    OverBudget,
    /// See [`Cancellation`](crate::Cancellation).
    Cancelled,
    /// hoist has a bug, and [`Options::strict`](crate::Options::strict) is set.
    Internal,
}

/// `{:#}` prints it with its causes.
pub struct Error {
    kind: ErrorKind,
    cause: anyhow::Error,
}

impl Error {
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    pub(crate) fn new(kind: ErrorKind, message: impl fmt::Display) -> Error {
        Error { kind, cause: anyhow::anyhow!("{message}") }
    }

    /// Gives a kind to what has gone wrong with `input`. Several crates validate parts of it, each
    /// with errors of its own, so this asks the validator again.
    pub(crate) fn sort(cause: anyhow::Error, input: &[u8], features: WasmFeatures) -> Error {
        let is_valid =
            |wasm: &[u8]| Validator::new_with_features(features).validate_all(wasm).is_ok();
        let kind = match cause.downcast_ref::<Error>() {
            Some(error) => error.kind,
            None if crate::to_binary(input).is_ok_and(|wasm| is_valid(&wasm)) => ErrorKind::Refused,
            None => ErrorKind::Invalid,
        };
        Error { kind, cause }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(&self.cause, f)
    }
}

impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}: {:#}", self.kind, self.cause)
    }
}

impl std::error::Error for Error {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        self.cause.source()
    }
}
