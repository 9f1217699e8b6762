//! From the bytes that a user gives to a binary module or component.

use anyhow::{Context, Result, ensure};
use std::borrow::Cow;

/// Assembles the text format. Binary input comes back as it is. Neither is validated.
pub fn to_binary(input: &[u8]) -> Result<Cow<'_, [u8]>> {
    ensure!(!input.is_empty(), "the input is empty");
    ensure!(u32::try_from(input.len()).is_ok(), "the input is over the limit of 4 GiB");
    wat::parse_bytes(input).context("the input is neither binary Wasm nor valid Wasm text")
}
