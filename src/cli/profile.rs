//! `hoist profile`: run a program that counts, and write what it has counted.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use hoist::Profiler;
use hoist::host::{EngineFlags, Program, World, write_atomically};

use super::guest::Guest;
use super::input::Input;
use super::{run, summary};

#[derive(clap::Args)]
pub struct Profile {
    /// Where to write the profile
    #[arg(short, long, value_name = "PROFILE")]
    output: PathBuf,
    /// Add the counts of an earlier profile, which may be the output
    #[arg(long, value_name = "PROFILE")]
    merge: Vec<PathBuf>,
    #[command(flatten)]
    guest: Guest,
    #[command(flatten)]
    engine: EngineFlags,
}

impl Profile {
    pub fn execute(self) -> Result<ExitCode> {
        let (host, invocation) = (self.engine.host()?, self.guest.invocation());
        let input = Input::read(self.guest.path())?;
        // Before the run, which may be long.
        let earlier = self.merge.iter().map(hoist::Profile::read).collect::<Result<Vec<_>>>()?;
        earlier.iter().try_for_each(|profile| input.with(|wasm| profile.suits(wasm)))?;
        let folder = std::path::absolute(&self.output)?;
        anyhow::ensure!(
            folder.parent().is_some_and(|folder| folder.is_dir()) && !self.output.is_dir(),
            "cannot write {}: it is a folder, or is in none",
            self.output.display()
        );

        let profiler = input.with(|wasm| Profiler::new(host.engine(), wasm, &invocation.name))?;
        summary::print_notices(profiler.report());
        for (why, count) in profiler.report().reasons_declined() {
            eprintln!("notice: {count} of the functions are not measured: {why}");
        }
        let program = Program::counting(&profiler);
        let outcome = input.with(|_| host.run(&program, &invocation, World::Real))?;

        let mut profile = profiler.profile();
        earlier.iter().try_for_each(|earlier| profile.merge(earlier))?;
        write_atomically(&self.output, profile.to_string().as_bytes())?;
        run::conclude(outcome.finish)
    }
}
