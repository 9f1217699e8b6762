//! `hoist compile`: Wasm in, a Wasmtime artifact out.

use std::path::PathBuf;
use std::time::Instant;

use anyhow::Result;
use hoist::host::{EngineFlags, OptimizerFlags};
use hoist::{Options, Output};

use super::input::{self, Input};
use super::output::Destination;
use super::summary::Summary;

#[derive(clap::Args)]
pub struct Compile {
    /// A module or component, binary or text; - is standard input
    #[arg(value_name = "IN")]
    input: PathBuf,
    /// Where to write the artifact; - is standard output
    #[arg(short, long, value_name = "OUT")]
    output: Destination,
    #[command(flatten)]
    summary: Summary,
    #[command(flatten)]
    loader: Loader,
    #[command(flatten)]
    optimizer: OptimizerFlags,
}

impl Compile {
    pub fn execute(self) -> Result<()> {
        let (started, input) = (Instant::now(), Input::read(&self.input)?);
        self.output.check(true).and_then(|()| self.output.check_spares(&input))?;
        let output = self.loader.precompile(&input, &self.optimizer.native_options()?)?;
        self.output.write(&output.bytes)?;
        self.summary.print(&input, &output, started);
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
            let output = input.optimize(options, |wasm, options| {
                hoist::precompile_like(&artifact, wasm, options)
            });
            return output
                .map_err(|e| e.context(format!("cannot compile like {}", path.display())));
        }
        let host = self.engine.host()?;
        input.optimize(options, |wasm, options| hoist::precompile(host.engine(), wasm, options))
    }
}
