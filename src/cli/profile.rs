//! `hoist profile`: run a program that counts, and write what it has counted.

use std::fs::File;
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
    /// The output need not exist yet, so that one command serves for the first run too.
    fn earlier(&self) -> Result<Vec<hoist::Profile>> {
        let paths = self.merge.iter().filter(|&path| *path != self.output || path.exists());
        paths.map(hoist::Profile::read).collect()
    }

    pub fn execute(self) -> Result<ExitCode> {
        let (host, invocation) = (self.engine.host()?, self.guest.invocation());
        let input = Input::read(self.guest.path())?;
        // Whatever can be refused is refused before the run, which may be long.
        self.earlier()?.iter().try_for_each(|profile| input.with(|wasm| profile.suits(wasm)))?;
        let [output, program] =
            [&*self.output, self.guest.path()].map(|path| path.canonicalize().ok());
        anyhow::ensure!(
            output != program,
            "cannot write {}: it is the program",
            self.output.display()
        );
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

        // Runs that overlap take turns, where a folder can be locked, and each reads what the last wrote.
        let _turn =
            folder.parent().and_then(|it| File::open(it).ok()).filter(|it| it.lock().is_ok());
        let mut profile = profiler.profile();
        self.earlier()?.iter().try_for_each(|earlier| profile.merge(earlier))?;
        write_atomically(&self.output, profile.to_string().as_bytes())?;
        run::conclude(outcome.finish)
    }
}
