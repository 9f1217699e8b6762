//! The processor time and the peak memory of compilation, and the size of the machine code. A peak is
//! a figure of a whole process, so each compilation has one to itself: this program again, with `--child`.

use std::process::Command;
use std::time::Duration;
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use hoist::host::Setting;
use object::{Object, ObjectSection};
use rustix::time::{ClockId, clock_gettime};

use crate::corpus::{self, Entry, Suite};
use crate::speed::Column;
use crate::{Failures, Flags};

/// Tells a child what to compile: an entry's name and a column.
const JOB: &str = "HOIST_CORPUS_JOB";

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Compiler {
    Stock,
    Hoist,
}

/// Seconds of processor time on all threads, peak resident mebibytes, and kibibytes of code.
type Cost = [f64; 3];

pub fn print_table(entries: &[Entry], flags: &Flags, failures: &mut Failures) {
    let titles = ["s", "MiB", "KiB"]
        .map(|unit| format!("{:>11}{:>11}{:>11}", format!("stock {unit}"), "hoist", "ratio"));
    println!("{:20}{:10}{}", "", "setting", titles.concat());
    let columns = flags.columns_or(&[Setting::Default, Setting::Sandbox].map(Column::at));
    for entry in entries {
        for &column in columns.iter().filter(|column| column.applies_to(entry)) {
            let costs = failures.catch(entry, &column.to_string(), measure(entry, column, flags));
            let cells = costs.map_or(format!("{:>11}", "FAILED"), |[stock, hoist]| {
                let cells = [(0, 2), (1, 0), (2, 0)].map(|(at, digits)| {
                    let (stock, hoist) = (stock[at], hoist[at]);
                    format!("{stock:>11.digits$}{hoist:>11.digits$}{:>11.2}", hoist / stock)
                });
                cells.concat()
            });
            println!("{:20}{column:10}{cells}", entry.name);
        }
    }
}

/// Stock's and hoist's lowest costs.
fn measure(entry: &Entry, column: Column, flags: &Flags) -> Result<[Cost; 2]> {
    let mut best = [[f64::MAX; 3]; 2];
    for _ in 0..flags.rounds.map_or(1, u32::from) {
        for (compiler, best) in ["stock", "hoist"].into_iter().zip(&mut best) {
            let child = Command::new(env::current_exe()?)
                .args(["--child", compiler])
                .args(env::args_os().skip(1))
                .env(JOB, serde_json::to_string(&(&entry.name, column.to_string()))?)
                .output()?;
            let complaint = String::from_utf8_lossy(&child.stderr);
            ensure!(child.status.success(), "{compiler}: {}: {}", child.status, complaint.trim());
            let cost: Cost = serde_json::from_slice(&child.stdout)?;
            *best = std::array::from_fn(|at| best[at].min(cost[at]));
        }
    }
    Ok(best)
}

pub fn child(compiler: Compiler, flags: &Flags) -> Result<()> {
    let (name, column): (String, String) = serde_json::from_str(&env::var(JOB)?)?;
    let entries = corpus::select(<Suite as clap::ValueEnum>::value_variants(), &[name])?;
    let (host, wasm) = column.parse::<Column>().map_err(anyhow::Error::msg)?.load(&entries[0])?;
    let now = || Duration::try_from(clock_gettime(ClockId::ProcessCPUTime));
    let started = now()?;
    let artifact = match compiler {
        Compiler::Stock => hoist::precompile_stock(host.engine(), &wasm)?,
        Compiler::Hoist => {
            hoist::precompile(host.engine(), &wasm, &flags.optimizer.options()?)?.bytes
        }
    };
    let seconds = (now()? - started).as_secs_f64();
    let code = object::File::parse(&*artifact)?.section_by_name(".text").map(|text| text.size());
    let cost: Cost = [seconds, peak_mebibytes()?, code.unwrap_or(0) as f64 / 1024.0];
    println!("{}", serde_json::to_string(&cost)?);
    Ok(())
}

pub fn peak_mebibytes() -> Result<f64> {
    let status = fs::read_to_string("/proc/self/status").context("peak memory needs Linux")?;
    let line = status.lines().find_map(|line| line.strip_prefix("VmHWM:"));
    let kibibytes = line.and_then(|line| line.split_whitespace().next()).context("no VmHWM")?;
    Ok(kibibytes.parse::<f64>()? / 1024.0)
}
