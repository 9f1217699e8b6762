//! The subcommands. Each reads its flags, makes library calls and prints.

mod bench;
mod check;
mod compile;
mod examples;
mod explain;
mod fuzz;
mod guest;
mod input;
mod opt;
mod output;
mod profile;
mod progress;
mod run;
mod source_map;
mod summary;

use std::io::Write;
use std::process::ExitCode;
use std::sync::LazyLock;

use anyhow::Result;
use clap::{CommandFactory, FromArgMatches};

static VERSION: LazyLock<String> = LazyLock::new(|| {
    format!("{} (for Wasmtime {})", env!("CARGO_PKG_VERSION"), hoist::WASMTIME_VERSION)
});

/// Makes sandboxed WebAssembly fast without changing what it does
#[derive(clap::Parser)]
#[command(name = "hoist", version = VERSION.as_str())]
pub enum Command {
    /// Rewrite a module or component as better Wasm, for any engine
    Opt(opt::Opt),
    /// Compile to a native artifact that an unmodified Wasmtime loads
    Compile(compile::Compile),
    /// Compile with hoist and run, as `wasmtime run` does
    Run(run::Run),
    /// Time stock Wasmtime and hoist side by side, and compare what they do
    Bench(bench::Bench),
    /// Run optimized code against the original and compare everything visible
    Check(check::Check),
    /// Check hoist on random modules, engine settings and passes
    Fuzz(fuzz::Fuzz),
    /// Run a program and record what it does most, for `--profile`
    Profile(profile::Profile),
    /// Show what was done to each function, and what was refused
    Explain(explain::Explain),
    /// Print a script with which a shell completes hoist's commands and options
    Completions { shell: clap_complete::Shell },
}

impl Command {
    fn described() -> clap::Command {
        examples::add(Command::command())
    }

    /// Ends the process on a wrong call, and after printing help.
    pub fn from_arguments() -> Command {
        Command::from_arg_matches(&Command::described().get_matches())
            .unwrap_or_else(|it| it.exit())
    }

    pub fn execute(self) -> Result<ExitCode> {
        match self {
            Command::Run(command) => return command.execute(),
            Command::Opt(command) => command.execute(),
            Command::Compile(command) => command.execute(),
            Command::Bench(command) => command.execute(),
            Command::Check(command) => return command.execute(),
            Command::Fuzz(command) => command.execute(),
            Command::Profile(command) => return command.execute(),
            Command::Explain(command) => command.execute(),
            Command::Completions { shell } => {
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut Command::command(), "hoist", &mut script);
                Ok(std::io::stdout().write_all(&script)?)
            }
        }?;
        Ok(ExitCode::SUCCESS)
    }
}
