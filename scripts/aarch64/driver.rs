//! Compiles for AArch64 here, and runs the artifacts on a stock host over there.

#[path = "../../tests/spec/expect.rs"]
pub mod expect;
#[path = "../../tests/spec/host/mod.rs"]
pub mod host;
#[path = "../../tests/spec/machine.rs"]
pub mod machine;
#[path = "../../tests/spec/script.rs"]
pub mod script;
#[path = "../../tests/spec/suite.rs"]
pub mod suite;

mod programs;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use clap::{Parser, ValueEnum};
use hoist::host::{BackEnd, Setting};

use machine::Machine;

/// Run hoist's AArch64 artifacts on a stock host, and compare them with stock's
#[derive(Parser)]
#[command(bin_name = "scripts/aarch64/run")]
struct Args {
    /// What to run. `spec` needs HOIST_SPEC, and `kernels` a prepared corpus
    #[arg(default_values = ["cases", "scripts", "kernels", "spec"])]
    parts: Vec<Part>,
    #[arg(long, value_delimiter = ',', default_value = "default,sandbox,no-signals")]
    settings: Vec<Setting>,
    /// The command that starts the host, which the script supplies
    #[arg(last = true, required = true)]
    host: Vec<String>,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
enum Part {
    Cases,
    Scripts,
    Kernels,
    Spec,
}

fn main() -> Result<()> {
    let Args { parts, settings, host } = Args::parse();
    let machine = Machine::Foreign { triple: "aarch64-unknown-linux-gnu".into(), command: host };
    for part in parts {
        for setting in &settings {
            let config = setting.config()?;
            let scripts = |folder: &Path| suite::run(folder, &machine, &config, &[BackEnd::Native]);
            let summary = match part {
                Part::Cases => programs::cases(&machine, &config),
                Part::Scripts => scripts(suite::OWN.as_ref()),
                Part::Kernels => programs::kernels(&machine, &config),
                Part::Spec => {
                    let folder = std::env::var_os("HOIST_SPEC").map(PathBuf::from);
                    scripts(&folder.context("set HOIST_SPEC to the specification's suite")?)
                }
            };
            let title = format!("{part:?} at {setting}");
            println!("{title}: {}", summary.with_context(|| title.clone())?);
        }
    }
    Ok(())
}
