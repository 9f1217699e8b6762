//! `hoist check`: differential execution.

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use hoist::check::{Difference, Plan, Scene, Script, Subject, Tally, blame, check, coverage};
use hoist::host::{MeterFlags, OptimizerFlags, Setting};

use super::guest::Access;
use super::input::Input;

#[derive(clap::Args)]
pub struct Check {
    /// A module or a WASI 0.2 command, binary or text
    #[arg(value_name = "IN")]
    input: PathBuf,
    /// Wasm to compare with IN, in place of hoist's two outputs
    #[arg(conflicts_with_all = OptimizerFlags::IDS, conflicts_with = "meter")]
    optimized: Option<PathBuf>,
    /// Check the code that `hoist profile` runs, in place of those outputs
    #[arg(long, conflicts_with_all = ["optimized", "profiles", "meter"])]
    counting: bool,
    /// The arguments of a WASI command
    #[arg(last = true)]
    args: Vec<String>,
    /// The engine configurations to try
    #[arg(long = "setting", value_name = "NAME,..", value_delimiter = ',')]
    #[arg(default_values_t = Plan::SETTINGS)]
    settings: Vec<Setting>,
    /// Make these calls, in order on one instance, in place of made-up ones
    #[arg(long = "call", value_name = "'EXPORT ARGS..'")]
    calls: Vec<String>,
    /// Make those calls at once, each in its own thread, on the shared memory that IN imports
    #[arg(long, requires = "calls")]
    threads: bool,
    /// How often each export is called with made-up arguments
    #[arg(long, value_name = "N", default_value_t = Plan::ROUNDS)]
    rounds: u32,
    /// The seed of the made-up arguments
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    /// Leave out a call that needs more fuel [default: 10 million, or 50 billion for a command]
    #[arg(long, value_name = "N")]
    fuel: Option<u64>,
    /// Compare this many bytes at either end of a memory, and let none grow beyond both
    #[arg(long, value_name = "BYTES", default_value_t = Script::DEFAULT_MARGIN)]
    margin: usize,
    /// Wasmtime's Wasm options, on top of each setting
    #[arg(short = 'W', value_name = "KEY[=VAL[,..]]", value_parser = engine_flag('W'))]
    wasm: Vec<String>,
    /// Wasmtime's optimization options, on top of each setting
    #[arg(short = 'O', value_name = "KEY[=VAL[,..]]", value_parser = engine_flag('O'))]
    optimize: Vec<String>,
    /// Wasmtime's code generation options, on top of each setting
    #[arg(short = 'C', value_name = "KEY[=VAL[,..]]", value_parser = engine_flag('C'))]
    codegen: Vec<String>,
    #[command(flatten)]
    access: Access,
    #[command(flatten)]
    optimizer: OptimizerFlags,
    #[command(flatten)]
    meter: MeterFlags,
}

/// Checks a flag of one of Wasmtime's groups, and keeps it as text so that it can be repeated.
fn engine_flag(group: char) -> impl Fn(&str) -> Result<String> + Clone {
    move |value| {
        let mut plan = Plan::default();
        plan.flags = vec![format!("-{group}{value}")];
        plan.engine_flags()?;
        Ok(plan.flags.concat())
    }
}

impl Check {
    pub fn execute(mut self) -> Result<ExitCode> {
        let input = Input::read(&self.input)?;
        let mut options = self.optimizer.options()?;
        options.meter = self.meter.meter();
        let subjects = match &self.optimized {
            Some(path) => vec![Input::read(path)?.with(|wasm| {
                let binary = hoist::to_binary(wasm)?;
                wasmparser::validate(&binary)?;
                Ok(Subject::Wasm(binary.into()))
            })?],
            None if self.counting => vec![Subject::counting(&options)],
            None if options.meter.is_some() => {
                vec![input.with(|wasm| Subject::rewritten(wasm, &options))?]
            }
            None => input.with(|wasm| Subject::both(wasm, &options))?.into(),
        };
        let mut plan = Plan::default();
        plan.declarations = options.declarations.clone();
        if options.meter.is_some() {
            plan.costs = options.costs.clone();
            if self.settings == Plan::SETTINGS {
                self.settings = Plan::METERED_SETTINGS.into();
            }
        }
        let options = subjects[0].options().cloned();
        plan.invocation = self.access.invocation(&self.input, &self.args);
        (plan.settings, plan.calls, plan.threads) = (self.settings, self.calls, self.threads);
        (plan.rounds, plan.seed, plan.patience) = (self.rounds, self.seed, self.fuel);
        (plan.flags, plan.margin) =
            ([self.wasm, self.optimize, self.codegen].concat(), self.margin);

        let progress = |setting, subject: &Subject, tally: &Tally| {
            // If nobody reads any more, the last line fails in the same way.
            _ = writeln!(io::stdout(), "{setting:18}{:8}{tally}", subject.back_end());
        };
        let error = match input.with(|wasm| check(wasm, &subjects, &plan, progress)) {
            Ok(total) => {
                // The marked copy can be over a limit, or need a feature that is switched off.
                match input.with(|wasm| coverage(wasm, &plan)) {
                    Ok(Some(coverage)) => writeln!(io::stdout(), "Entered {coverage}")?,
                    Ok(None) => {}
                    Err(error) => eprintln!("cannot tell what was entered: {error:#}"),
                }
                writeln!(io::stdout(), "No difference: {total}")?;
                return Ok(ExitCode::SUCCESS);
            }
            Err(error) => error,
        };
        let Some(&scene) = error.downcast_ref::<Scene>().filter(|_| error.is::<Difference>())
        else {
            return Err(error);
        };
        // This comes first, because bisecting runs more wrong code.
        plan.settings = vec![scene.setting];
        let files = [Some(self.input), self.optimized]
            .map(|file| Some(file?.to_string_lossy().into_owned()));
        let files: Vec<&str> = files.iter().flatten().map(String::as_str).collect();
        eprintln!("error: {error:#}\nto repeat: {}", plan.command_line(&files, options.as_ref()));
        if let Some(options) = &options {
            eprintln!("cause: {}", input.with(|wasm| blame(wasm, options, &plan, scene))?);
        }
        Ok(ExitCode::FAILURE)
    }
}
