//! `hoist explain`: the optimizer's remarks, as text, JSON or a web page.

use std::io::{self, BufWriter, Write};
use std::path::PathBuf;

use anyhow::{Result, ensure};
use hoist::explain::Explanation;
use hoist::host::{EngineFlags, OptimizerFlags};

use super::compile::Loader;
use super::input::Input;
use super::output::Destination;
use super::{source_map, summary};

#[derive(clap::Args)]
// Wasmtime spells -W as --wasm too, which here picks the back end.
#[command(mut_arg("wasm_raw", |arg| arg.long("wasm-option")))]
pub struct Explain {
    /// A module or component, binary or text; - is standard input
    #[arg(value_name = "IN")]
    input: PathBuf,
    /// Explain `opt` and not `compile`
    #[arg(long, conflicts_with = "like", conflicts_with_all = EngineFlags::IDS)]
    wasm: bool,
    /// Show only this function
    #[arg(long, value_name = "NAME|INDEX")]
    function: Option<String>,
    /// Also show each function's final IR
    #[arg(long)]
    ir: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
    /// Write one web page, with the IR of loops before and after each pass
    #[arg(long, value_name = "FILE", conflicts_with_all = ["json", "ir"])]
    html: Option<Destination>,
    #[command(flatten)]
    loader: Loader,
    #[command(flatten)]
    optimizer: OptimizerFlags,
}

impl Explain {
    pub fn execute(self) -> Result<()> {
        let (mut options, input) = (self.optimizer.options()?, Input::read(&self.input)?);
        (options.remarks, options.keep_ir, options.strip_dwarf) = (true, self.ir, true);
        let mut explanation =
            input.with(|wasm| Explanation::outline(input.name(), wasm, &options))?;
        if let Some(wanted) = &self.function {
            explanation.functions.retain(|function| function.is(wanted));
            let exists = !explanation.functions.is_empty();
            ensure!(
                exists,
                "{} defines no function with the name or index {wanted:?}",
                input.name()
            );
        }
        if let Some(page) = &self.html {
            page.check(false).and_then(|()| page.check_spares(&input))?;
            options.stages = explanation.worth_staging();
        }
        let output =
            match self.wasm || options.goal != hoist::Goal::Speed || options.max_size.is_some() {
                true => input.optimize(&options, hoist::optimize)?,
                false => self.loader.precompile(&input, &options)?,
            };
        let map = source_map::named_by(&input);
        explanation.fill(input.bytes(), map.as_ref(), &output.report)?;

        let mut out = BufWriter::new(io::stdout().lock());
        match &self.html {
            Some(page) => page.write(explanation.page().as_bytes())?,
            None if self.json => writeln!(out, "{}", serde_json::to_string(&explanation)?)?,
            None => write!(out, "{explanation}")?,
        }
        out.flush()?;
        summary::print(&output.report);
        Ok(())
    }
}
