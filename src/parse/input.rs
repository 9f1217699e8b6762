//! From the bytes that a user gives to a binary module or component.

use anyhow::{Context, Result, bail, ensure};
use std::borrow::Cow;

const MAGIC: &[u8] = b"\0asm";

/// What people mistake for Wasm, by how it starts.
const OTHERS: [(&[u8], &str); 11] = [
    (b"\x1f\x8b", "is compressed with gzip; unpack it first, as with `gunzip`"),
    (b"\x28\xb5\x2f\xfd", "is compressed with zstd; unpack it first"),
    (b"\xfd7zXZ", "is compressed with xz; unpack it first"),
    (b"BZh", "is compressed with bzip2; unpack it first"),
    (b"PK\x03\x04", "is a zip archive; unpack it first"),
    (b"!<arch>", "is a static library; link it into a module first"),
    (b"BC\xc0\xde", "is LLVM bitcode; compile and link it first"),
    (b"\x7fELF", "is machine code in an ELF file; build it for a Wasm target"),
    (b"AGFzbQ", "is Wasm in base64; decode it first"),
    (b"version https://git-lfs", "is a pointer of Git LFS; get the file with `git lfs pull`"),
    (b"<", "is HTML or XML, as a failed download often is"),
];

/// Assembles the text format, from UTF-8 or else UTF-16 with a byte order mark. Binary input comes
/// back as it is. Neither is validated.
pub fn to_binary(input: &[u8]) -> Result<Cow<'_, [u8]>> {
    ensure!(!input.is_empty(), "the input is empty");
    ensure!(u32::try_from(input.len()).is_ok(), "the input is over the limit of 4 GiB");
    if input.starts_with(MAGIC) {
        return Ok(input.into());
    }
    if let Some((_, what)) = OTHERS.iter().find(|(start, _)| input.starts_with(start)) {
        ensure!(
            !is_artifact(input),
            "the input is a compiled artifact (.cwasm), and hoist needs the Wasm that it was made \
             from; `wasmtime run --allow-precompiled` runs an artifact"
        );
        bail!("the input {what}");
    }
    let (text, encoding, is_damaged) = encoding_rs::UTF_8.decode(input);
    ensure!(
        !text.as_bytes().starts_with(MAGIC),
        "the input is binary Wasm that was saved as text, as by `>` in Windows PowerShell"
    );
    if let Some(at) = text.find(char::REPLACEMENT_CHARACTER).filter(|_| is_damaged) {
        let (name, line) = (encoding.name(), text[..at].split('\n').count());
        bail!("the input is neither binary Wasm nor text in {name}: see line {line}");
    }
    let binary = wat::parse_str(&text);
    binary.map(Cow::Owned).context("the input is neither binary Wasm nor valid Wasm text")
}

/// Wasmtime marks its ELF files with an ABI of its own.
fn is_artifact(input: &[u8]) -> bool {
    matches!(input, [0x7f, b'E', b'L', b'F', _, _, _, 200, ..])
}
