//! `hoist opt`: Wasm in, Wasm out.

use std::path::PathBuf;

use anyhow::Result;
use hoist::host::{OptimizerFlags, write_atomically};

use super::input::Input;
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
}

impl Opt {
    pub fn execute(self) -> Result<()> {
        let options = self.optimizer.options()?;
        let output = Input::read(&self.input)?.with(|wasm| hoist::optimize(wasm, &options))?;
        write_atomically(&self.output, &output.bytes)?;
        summary::print(&output.report);
        Ok(())
    }
}
