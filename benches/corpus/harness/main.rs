//! Measures hoist on the corpus: `cargo bench --bench corpus -- --help`.

mod boundary;
mod compile;
mod contest;
mod corpus;
mod interpreter;
mod library;
mod metered;
mod node;
mod peers;
mod profiled;
mod rivals;
mod round_trip;
mod scale;
mod shipping;
mod speed;
mod verify;
mod wasm_opt;
mod worth;

use std::num::NonZeroU32;
use std::process::ExitCode;

use anyhow::{Result, ensure};
use clap::{Parser, ValueEnum};
use hoist::host::OptimizerFlags;

use corpus::{Entry, Suite};
use speed::Column;

/// Measures hoist on the corpus in $HOIST_CORPUS, or else in target/corpus.
///
/// Modes:
///   speed       speed-up over stock at each setting (the default)
///   peers       the C kernels and programs beside other engines and native code
///   rivals      the dispatch suite beside `-C inlining=y` and `wasm-opt -O3`, and through `opt`
///   fuel        fuel and code size with `opt --for fuel`, and code size with `--for size`
///   engines     speed-up of the output of `opt` on Wasmtime and V8, and its time beside wasm-opt's
///   wasmi       speed-up of the output of `opt` under an interpreter
///   meter       the counts and the overhead of `opt --meter` on three engines
///   library     the time to a ready module, with and without the cache, and the work counted
///   profiled    speed-up with and without a profile from another input, and the cost of counting
///   worth       the cost of the output without each pass, over its cost with all
///   verify      expected outputs through both back ends, and the functions declined
///   node        expected outputs of the `js` entries through `opt`, under $NODE or else `node`
///   round-trip  fuel and code size after a trip through the IR with no passes
///   compile     time and peak memory of compilation, and size of the code, against stock's
///   scale       time and memory on generated inputs of hard shapes, at two sizes
///   boundary    calls in and out of a module, and instantiation, against stock's
#[derive(Parser)]
#[command(name = "cargo bench --bench corpus --", verbatim_doc_comment)]
struct Flags {
    /// A mode, then entries: each a whole name, or else a part of some
    #[arg(value_name = "[MODE] NAME")]
    words: Vec<String>,
    /// The suites to run, in place of the mode's own
    #[arg(long = "suite", value_name = "SUITE,..", value_delimiter = ',')]
    suites: Vec<Suite>,
    /// The settings to run, in place of the mode's own: those of `hoist --setting`, or memory64
    #[arg(long = "setting", value_name = "NAME,..", value_delimiter = ',')]
    columns: Vec<Column>,
    /// How often the slowest side runs [default: 1]
    #[arg(long, value_name = "N")]
    rounds: Option<NonZeroU32>,
    /// In the table of speed-ups, also show stock's and hoist's milliseconds
    #[arg(long)]
    times: bool,
    /// In mode `profiled`, time the output of `hoist opt` on stock Wasmtime
    #[arg(long)]
    wasm: bool,
    /// In mode `scale`, measure stock's compiler too
    #[arg(long)]
    stock: bool,
    /// In mode `meter`, the engines to run [default: all]
    #[arg(long = "engine", value_name = "NAME,..", value_delimiter = ',')]
    engines: Vec<metered::Engine>,
    /// In mode `worth`, the passes to switch off in turn [default: all]
    #[arg(id = "switched_off", long = "passes", value_name = "PASS,..", value_delimiter = ',')]
    #[arg(value_parser = hoist::pass_names())]
    passes: Vec<String>,
    /// In mode `worth`, what to measure
    #[arg(long, value_enum, default_value_t)]
    cost: worth::Cost,
    /// Compile the one entry with this compiler, and print what it took
    #[arg(long, hide = true)]
    child: Option<compile::Compiler>,
    /// Cargo passes this
    #[arg(long, hide = true)]
    bench: bool,
    #[command(flatten)]
    optimizer: OptimizerFlags,
}

#[derive(Clone, Copy, ValueEnum)]
enum Mode {
    Speed,
    Peers,
    Rivals,
    Fuel,
    Engines,
    Wasmi,
    Meter,
    Library,
    Profiled,
    Worth,
    Verify,
    Node,
    RoundTrip,
    Compile,
    Boundary,
}

impl Flags {
    fn columns_or(&self, usual: &[Column]) -> Vec<Column> {
        if self.columns.is_empty() { usual.into() } else { self.columns.clone() }
    }
}

/// Lets the other rows go on after one has failed.
#[derive(Default)]
struct Failures(Vec<String>);

impl Failures {
    fn catch<T>(&mut self, entry: &Entry, during: &str, result: Result<T>) -> Option<T> {
        result.map_err(|error| self.0.push(format!("{}, {during}: {error:#}", entry.name))).ok()
    }
}

fn geometric_mean(ratios: &[f64]) -> f64 {
    (ratios.iter().map(|ratio| ratio.ln()).sum::<f64>() / ratios.len() as f64).exp()
}

fn print_speed_ups<'a>(
    corner: &str,
    titles: &[&str],
    rows: impl Iterator<Item = (&'a Entry, Vec<f64>)>,
) {
    print_ratios(corner, titles, 2, rows);
}

/// Prints each row as it comes, and then the mean of each column.
fn print_ratios<'a>(
    corner: &str,
    titles: &[&str],
    digits: usize,
    rows: impl Iterator<Item = (&'a Entry, Vec<f64>)>,
) {
    let ratios =
        |row: &[f64]| String::from_iter(row.iter().map(|ratio| format!("{ratio:>11.digits$}")));
    println!("{corner:20}{}", String::from_iter(titles.iter().map(|title| format!("{title:>11}"))));
    let mut columns = vec![Vec::new(); titles.len()];
    for (entry, row) in rows {
        println!("{:20}{}", entry.name, ratios(&row));
        columns.iter_mut().zip(row).for_each(|(column, ratio)| column.push(ratio));
    }
    let means = Vec::from_iter(columns.iter().map(|column| geometric_mean(column)));
    println!("{:20}{}", "  geometric mean", ratios(&means));
}

fn measure(flags: &Flags) -> Result<()> {
    if let Some(compiler) = flags.child {
        return compile::child(compiler, flags);
    }
    if let Ok(job) = std::env::var(scale::JOB) {
        return scale::child(&job, flags);
    }
    if let [first, shapes @ ..] = &flags.words[..]
        && first == "scale"
    {
        return scale::print_table(shapes, flags);
    }
    let mode = flags.words.first().and_then(|word| Mode::from_str(word, false).ok());
    let names = &flags.words[usize::from(mode.is_some())..];
    let mode = mode.unwrap_or(Mode::Speed);
    let suites = match mode {
        Mode::Node => &[Suite::Js],
        _ if !flags.suites.is_empty() => &flags.suites[..],
        _ if !names.is_empty() => Suite::value_variants(),
        Mode::Speed | Mode::Fuel | Mode::Meter | Mode::Library => {
            &[Suite::Kernels, Suite::Programs]
        }
        Mode::Peers | Mode::Wasmi | Mode::Worth => &[Suite::Kernels],
        Mode::Rivals => &[Suite::Dispatch],
        Mode::Boundary | Mode::Engines | Mode::Profiled | Mode::RoundTrip => &[Suite::Programs],
        Mode::Verify | Mode::Compile => &[Suite::Programs, Suite::Others],
    };
    let entries = corpus::select(suites, names)?;

    let mut failures = Failures::default();
    let print_table = match mode {
        Mode::Speed => speed::print_table,
        Mode::Peers => peers::print_table,
        Mode::Rivals => rivals::print_table,
        Mode::Fuel => shipping::print_fuel,
        Mode::Engines => shipping::print_speed,
        Mode::Wasmi => interpreter::print_table,
        Mode::Meter => metered::print_table,
        Mode::Library => library::print_table,
        Mode::Profiled => profiled::print_table,
        Mode::Worth => worth::print_table,
        Mode::Node => node::print_table,
        Mode::Verify => verify::print_table,
        Mode::RoundTrip => round_trip::print_table,
        Mode::Compile => compile::print_table,
        Mode::Boundary => boundary::print_table,
    };
    print_table(&entries, flags, &mut failures);
    ensure!(failures.0.is_empty(), "{} failed\n{}", failures.0.len(), failures.0.join("\n"));
    Ok(())
}

fn main() -> ExitCode {
    match measure(&Flags::parse()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}
