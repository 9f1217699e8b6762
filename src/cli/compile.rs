//! `hoist compile`: Wasm in, a Wasmtime artifact out.

use std::path::PathBuf;

use anyhow::Result;
use hoist::host::{EngineFlags, OptimizerFlags, write_atomically};
use hoist::{Options, Output};

use super::input::{self, Input};
use super::summary;

#[derive(clap::Args)]
pub struct Compile {
    /// A module or component, binary or text
    #[arg(value_name = "IN")]
    input: PathBuf,
    /// Where to write the artifact
    #[arg(short, long, value_name = "OUT")]
    output: PathBuf,
    #[command(flatten)]
    loader: Loader,
    #[command(flatten)]
    optimizer: OptimizerFlags,
}

impl Compile {
    pub fn execute(self) -> Result<()> {
        let input = Input::read(&self.input)?;
        let output = self.loader.precompile(&input, &self.optimizer.options()?)?;
        write_atomically(&self.output, &output.bytes)?;
        summary::print(&output.report);
        Ok(())
    }
}

// The engine that will load the artifact.
#[derive(clap::Args)]
pub struct Loader {
    /// Take the engine's settings from any artifact that it made
    #[arg(long, value_name = "ARTIFACT", conflicts_with_all = EngineFlags::IDS)]
    like: Option<PathBuf>,
    #[command(flatten)]
    engine: EngineFlags,
}

impl Loader {
    pub fn precompile(&self, input: &Input, options: &Options) -> Result<Output> {
        if let Some(path) = &self.like {
            let artifact = input::read(path)?;
            let output = input.with(|wasm| hoist::precompile_like(&artifact, wasm, options));
            return output
                .map_err(|e| e.context(format!("cannot compile like {}", path.display())));
        }
        let host = self.engine.host()?;
        input.with(|wasm| hoist::precompile(host.engine(), wasm, options))
    }
}
