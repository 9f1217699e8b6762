//! The `hoist` command. `docs/commands.md` describes it.

mod cli;

use std::io::ErrorKind::BrokenPipe;
use std::process::ExitCode;

fn main() -> ExitCode {
    cli::Command::from_arguments().execute().unwrap_or_else(|error| {
        // A reader that has seen enough, such as `head`, needs no message.
        if error.downcast_ref::<std::io::Error>().is_none_or(|error| error.kind() != BrokenPipe) {
            // It may quote the input, which must not steer the terminal.
            let is_unsafe = |letter: char| letter.is_control() && !matches!(letter, '\n' | '\t');
            eprintln!("error: {}", format!("{error:#}").replace(is_unsafe, "\u{fffd}"));
        }
        ExitCode::FAILURE
    })
}
