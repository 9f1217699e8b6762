//! `hoist opt`: Wasm in, Wasm out.

use std::path::{Path, PathBuf};
use std::time::Instant;

use anyhow::Result;
use hoist::host::{MeterFlags, OptimizerFlags};
use wasmparser::{Parser, Payload};

use super::input::Input;
use super::output::Destination;
use super::source_map::DebugFlags;
use super::summary::Summary;

#[derive(clap::Args)]
pub struct Opt {
    /// A module or component, binary or text; - is standard input
    #[arg(value_name = "IN")]
    input: PathBuf,
    /// Where to write the Wasm; - is standard output
    #[arg(short, long, value_name = "OUT")]
    output: Destination,
    /// Write the text format, as an OUT that ends in .wat does too
    #[arg(short, long)]
    text: bool,
    #[command(flatten)]
    summary: Summary,
    #[command(flatten)]
    optimizer: OptimizerFlags,
    #[command(flatten)]
    debug: DebugFlags,
    #[command(flatten)]
    meter: MeterFlags,
}

impl Opt {
    pub fn execute(self) -> Result<()> {
        let started = Instant::now();
        let (mut options, input) = (self.optimizer.options()?, Input::read(&self.input)?);
        let file = self.output.file();
        let is_text = self.text || file.and_then(Path::extension).is_some_and(|it| it == "wat");
        self.output.check(!is_text)?;
        // Text has no offsets for debug information to name.
        let (map, map_path) = self.debug.source_map(&input, file.filter(|_| !is_text))?.unzip();
        options.source_map = map.map(Into::into);
        options.strip_dwarf = self.debug.strip_dwarf || is_text;
        options.meter = self.meter.meter();
        let mut output = input.optimize(&options, hoist::optimize)?;
        if is_text {
            if !self.debug.strip_dwarf && has_dwarf(input.bytes()) {
                output.report.notices.push("dropped the DWARF, since text has no offsets".into());
            }
            output.bytes = wasmprinter::print_bytes(&output.bytes)?.into();
        }
        let map = map_path.as_deref().zip(output.source_map.as_deref().map(str::as_bytes));
        self.output.write_with(&output.bytes, map)?;
        self.summary.print(&input, &output, started);
        Ok(())
    }
}

fn has_dwarf(wasm: &[u8]) -> bool {
    let mut payloads = Parser::new(0).parse_all(wasm).map_while(Result::ok);
    payloads.any(|it| matches!(it, Payload::CustomSection(it) if it.name() == ".debug_info"))
}
