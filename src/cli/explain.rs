//! `hoist explain`: the optimizer's remarks, as text.

use std::io::{self, BufWriter, Write};
use std::path::PathBuf;

use anyhow::{Result, bail};
use hoist::host::{EngineFlags, OptimizerFlags};
use hoist::{Fate, FunctionReport};

use super::compile::Loader;
use super::input::Input;
use super::summary;

#[derive(clap::Args)]
// Wasmtime spells -W as --wasm too, which here picks the back end.
#[command(mut_arg("wasm_raw", |arg| arg.long("wasm-option")))]
pub struct Explain {
    /// A module or component, binary or text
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
    #[command(flatten)]
    loader: Loader,
    #[command(flatten)]
    optimizer: OptimizerFlags,
}

impl Explain {
    pub fn execute(self) -> Result<()> {
        let mut options = self.optimizer.options()?;
        (options.remarks, options.keep_ir) = (true, self.ir);
        let input = Input::read(&self.input)?;
        let output = if self.wasm {
            input.with(|wasm| hoist::optimize(wasm, &options))?
        } else {
            self.loader.precompile(&input, &options)?
        };

        let functions = &output.report.functions;
        let chosen: Vec<_> = functions.iter().filter(|function| self.shows(function)).collect();
        if let (Some(wanted), []) = (&self.function, &chosen[..]) {
            bail!("{} defines no function with the name or index {wanted:?}", self.input.display());
        }
        let several_modules = functions.iter().any(|function| function.module > 0);
        let mut out = BufWriter::new(io::stdout().lock());
        for function in chosen {
            if several_modules {
                write!(out, "module {}, ", function.module)?;
            }
            describe(&mut out, function)?;
        }
        out.flush()?;
        summary::print(&output.report);
        Ok(())
    }

    fn shows(&self, function: &FunctionReport) -> bool {
        self.function.as_ref().is_none_or(|wanted| {
            function.name.as_ref() == Some(wanted) || wanted.parse() == Ok(function.index)
        })
    }
}

fn describe(out: &mut impl Write, function: &FunctionReport) -> io::Result<()> {
    write!(out, "{} at {:#x}: ", function.label(), function.offset)?;
    match &function.fate {
        Fate::Rewritten => writeln!(out, "rewritten, steps {}", function.steps)?,
        Fate::Unchanged => writeln!(out, "unchanged, steps {}", function.steps)?,
        Fate::Declined(why) => writeln!(out, "declined: {why}")?,
    }
    for remark in &function.remarks {
        writeln!(out, "    {remark}")?;
    }
    match &function.ir {
        Some(ir) => writeln!(out, "\n{}\n", ir.trim_end()),
        None => Ok(()),
    }
}
