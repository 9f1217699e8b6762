//! How time and memory grow from the usual size of each hard kind of input to ten times that.

mod shapes;

use std::process::Command;
use std::time::Duration;
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use hoist::host::{Host, Setting};
use rustix::process::{Resource, Rlimit, setrlimit};
use rustix::time::{ClockId, clock_gettime};

use crate::Flags;
use crate::compile::peak_mebibytes;

/// Tells a child what to run, and on which file.
pub const JOB: &str = "HOIST_SCALE_JOB";
const TOOLS: [&str; 4] = ["stock", "compile", "opt", "fuel"];
const MOST_SECONDS: u64 = 60;

pub fn print_table(names: &[String], flags: &Flags) -> Result<()> {
    println!(
        "Seconds at the usual size and at ten times that, then MiB at ten times. `stock` and `compile`"
    );
    println!("are at `sandbox`, `fuel` is `opt --for fuel`, and * marks a declined function.");
    let tools = Vec::from_iter(TOOLS.into_iter().skip(usize::from(!flags.stock)));
    println!(
        "{:20}{:>8}{}",
        "",
        "KiB",
        String::from_iter(tools.iter().map(|it| format!("{it:>24}")))
    );
    let is_wanted = |name: &str| names.is_empty() || names.iter().any(|part| name.contains(part));
    for &(name, usual, fields) in shapes::SHAPES.iter().filter(|shape| is_wanted(shape.0)) {
        let folder = tempfile::tempdir()?;
        let mut size = 0;
        for (file, count) in [("usual", usual), ("large", 10 * usual)] {
            let text = format!(
                r#"(module (import "host" "f" (func $host)) (memory (export "m") 1) {})"#,
                fields(count)
            );
            let wasm = wat::parse_str(text)?;
            size = wasm.len() >> 10;
            fs::write(folder.path().join(file), wasm)?;
        }
        let cell = |tool: &&str| {
            let [usual, large] = ["usual", "large"]
                .map(|file| measure(tool, &folder.path().join(file).to_string_lossy()));
            let cell = usual.and_then(|usual| {
                let ((seconds, mebibytes, declined), mark) =
                    (large?, |it| if it { '*' } else { ' ' });
                Ok(format!(
                    "{:.2}{} {seconds:6.2}{} {mebibytes:5.0}",
                    usual.0,
                    mark(usual.2),
                    mark(declined)
                ))
            });
            format!("{:>24}", cell.unwrap_or_else(|error| error.to_string()))
        };
        println!("{name:20}{size:>8}{}", String::from_iter(tools.iter().map(cell)));
    }
    Ok(())
}

/// Seconds of processor time, peak mebibytes, and whether a function was declined.
fn measure(tool: &str, path: &str) -> Result<(f64, f64, bool)> {
    let mut child = Command::new(env::current_exe()?);
    let child = child.args(env::args_os().skip(1)).env(JOB, format!("{tool} {path}")).output()?;
    ensure!(child.status.code().is_some(), "over {MOST_SECONDS} s, or a crash");
    ensure!(child.status.success(), "{}", String::from_utf8_lossy(&child.stderr).trim());
    Ok(serde_json::from_slice(&child.stdout)?)
}

pub fn child(job: &str, flags: &Flags) -> Result<()> {
    let (tool, path) = job.split_once(' ').context("no path")?;
    setrlimit(Resource::Cpu, Rlimit { current: Some(MOST_SECONDS), maximum: Some(MOST_SECONDS) })?;
    let (wasm, host, mut options) =
        (fs::read(path)?, Host::new(Setting::Sandbox)?, flags.optimizer.options()?);
    options.strict = true;
    if tool == "fuel" {
        options.goal = hoist::Goal::Fuel;
    }
    let declined = match tool {
        "stock" => hoist::precompile_stock(host.engine(), &wasm).map(|_| 0)?,
        "compile" => hoist::precompile(host.engine(), &wasm, &options)?.report.declined,
        _ => hoist::optimize(&wasm, &options)?.report.declined,
    };
    let seconds = Duration::try_from(clock_gettime(ClockId::ProcessCPUTime))?.as_secs_f64();
    println!("{}", serde_json::to_string(&(seconds, peak_mebibytes()?, declined > 0))?);
    Ok(())
}
