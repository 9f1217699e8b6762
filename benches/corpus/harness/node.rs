//! The modules that need JavaScript give their expected output under Node, as they are and after
//! `hoist opt`.

use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};

use crate::corpus::{Entry, read};
use crate::{Failures, Flags};

pub fn print_table(entries: &[Entry], flags: &Flags, failures: &mut Failures) {
    let titles = ["rewritten", "declined", "size", "stock", "hoist"];
    println!("{:20}{:8}{}", "", "output", titles.map(|title| format!("{title:>11}")).concat());
    for entry in entries {
        let cells = failures.catch(entry, "under Node", compare(entry, flags));
        println!("{:20}{}", entry.name, cells.unwrap_or("FAILED".into()));
    }
}

fn compare(entry: &Entry, flags: &Flags) -> Result<String> {
    let mut options = flags.optimizer.options()?;
    options.strict = true;
    let original = std::path::absolute(entry.module_path(false))?;
    let input = read(&original)?;
    let output = hoist::optimize(&input, &options)?;
    let file = tempfile::NamedTempFile::with_suffix(".wasm")?;
    std::fs::write(&file, &output.bytes)?;

    let stock = run(entry, &original).context("the original")?.as_secs_f64();
    let hoist = run(entry, file.path()).context("hoist's module")?.as_secs_f64();
    let (report, size) = (output.report, output.bytes.len() as f64 / input.len() as f64);
    Ok(format!(
        "{:8}{:>11}{:>11}{size:>11.3}{stock:>9.2} s{hoist:>9.2} s",
        "right", report.rewritten, report.declined
    ))
}

fn run(entry: &Entry, module: &Path) -> Result<Duration> {
    let mut command = Command::new(std::env::var_os("NODE").unwrap_or("node".into()));
    let arguments = entry.args().iter().map(Path::new);
    command.args(arguments.map(|it| if it == Path::new("module.wasm") { module } else { it }));
    command.current_dir(entry.folder()).stdin(Stdio::null());
    let started = Instant::now();
    let output = command.output().context("cannot start Node; set NODE to its path")?;
    let time = started.elapsed();
    // An uncaught error starts with its line of source, which is all of a minified file.
    let errors = String::from_utf8_lossy(&output.stderr);
    let errors = Vec::from_iter(errors.lines().filter(|line| line.len() < 500)).join("\n");
    ensure!(output.status.success(), "Node ended with {}\n{errors}", output.status);
    entry.check_printed(&output.stdout).map(|()| time)
}
