//! `hoist opt`: Wasm in, Wasm out.

use std::path::{Path, PathBuf};

use anyhow::Result;
use hoist::host::{MeterFlags, OptimizerFlags, write_atomically};

use super::input::Input;
use super::source_map::DebugFlags;
use super::summary;

#[derive(clap::Args)]
pub struct Opt {
    /// A module or component, binary or text
    #[arg(value_name = "IN")]
    input: PathBuf,
    /// Where to write the binary Wasm
    #[arg(short, long, value_name = "OUT")]
    output: PathBuf,
    #[command(flatten)]
    optimizer: OptimizerFlags,
    #[command(flatten)]
    debug: DebugFlags,
    #[command(flatten)]
    meter: MeterFlags,
}

impl Opt {
    pub fn execute(self) -> Result<()> {
        let (mut options, input) = (self.optimizer.options()?, Input::read(&self.input)?);
        let wasm = input.with(|bytes| Ok(hoist::to_binary(bytes)?.into_owned()))?;
        let files = [&self.input, &self.output].map(|path| is_file(path).then_some(&**path));
        let (map, map_path) = self.debug.source_map(&wasm, files)?.unzip();
        (options.source_map, options.strip_dwarf) = (map.map(Into::into), self.debug.strip_dwarf);
        options.meter = self.meter.meter();
        let output = input.with(|_| hoist::optimize(&wasm, &options))?;
        if let Some((path, map)) = map_path.zip(output.source_map) {
            write_atomically(&path, map.as_bytes())?;
        }
        write_atomically(&self.output, &output.bytes)?;
        summary::print(&output.report);
        Ok(())
    }
}

/// Or will be one: it is no device or pipe.
fn is_file(path: &Path) -> bool {
    path.is_file() || !path.exists()
}
