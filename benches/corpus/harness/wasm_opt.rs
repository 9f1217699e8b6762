//! Binaryen's `wasm-opt -O3`, whose output and time are kept on disk: it takes minutes on some entries.

use std::fs;
use std::process::{Command, Stdio};
use std::time::Duration;

use anyhow::Result;
use hoist::host::write_atomically;

use crate::corpus::{read, root, sha256};
use crate::peers::run;

/// What the compilers use unasked. Any more, and `wasm-opt` could write what Wasmtime refuses.
const FEATURES: [&str; 5] =
    ["bulk-memory", "multivalue", "nontrapping-float-to-int", "reference-types", "sign-ext"];
/// It gets these only for a module that needs them.
const RARE_FEATURES: [&str; 2] = ["threads", "exception-handling"];

/// The output for `wasm`, and the processor time that it took on one thread.
pub fn optimized(wasm: &[u8]) -> Result<(Vec<u8>, Duration)> {
    let folder = root().join(".wasm-opt");
    let [output, seconds] =
        ["wasm", "seconds"].map(|it| folder.join(sha256(wasm)).with_extension(it));
    if !seconds.exists() {
        use wasmparser::{Validator, WasmFeatures};
        let usual = WasmFeatures::default() - WasmFeatures::THREADS - WasmFeatures::EXCEPTIONS;
        let is_usual = Validator::new_with_features(usual).validate_all(wasm).is_ok();
        let features = FEATURES.iter().chain(RARE_FEATURES.iter().filter(|_| !is_usual));
        fs::create_dir_all(&folder)?;
        fs::write(&output, wasm)?;
        let mut command = Command::new("wasm-opt");
        command.args(features.map(|feature| format!("--enable-{feature}")));
        command.arg("-O3").arg(&output).arg("-o").arg(&output);
        let (_, time) = run(command.env("BINARYEN_CORES", "1").stdout(Stdio::piped()))?;
        write_atomically(&seconds, time.as_secs_f64().to_string().as_bytes())?;
    }
    Ok((read(&output)?, Duration::from_secs_f64(fs::read_to_string(seconds)?.trim().parse()?)))
}
