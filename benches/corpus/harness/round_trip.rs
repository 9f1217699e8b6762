//! Fuel and code size of Wasm output: after a bare trip through the IR, and after `hoist opt`.

use anyhow::{Context, Result};
use hoist::host::{Program, Setting};
use hoist::{Options, Passes, Rewrite};
use wasm_encoder::CodeSection;
use wasm_encoder::reencode::{Reencode, RoundtripReencoder};
use wasmparser::{Parser, Payload};

use crate::corpus::{Entry, cached_stock};
use crate::speed::Column;
use crate::{Failures, Flags, geometric_mean};

pub fn print_table(entries: &[Entry], flags: &Flags, failures: &mut Failures) {
    println!("Output over input. `size` is the bytes of all function bodies as they stand;");
    println!("`minimal` is the same with the LEBs that a linker pads made minimal on both sides.");
    let mut options = match flags.optimizer.options() {
        Ok(options) => options,
        Err(error) => return failures.0.push(format!("{error:#}")),
    };
    options.strict = true;
    if (&options.passes, options.rewrite) != (&Passes::All, Rewrite::Improved) {
        return print_part("as asked", &options, entries, failures);
    }
    let mut bare = options.clone();
    (bare.passes, bare.rewrite) = (Passes::Only(Vec::new()), Rewrite::All);
    print_part("round trip", &bare, entries, failures);
    print_part("hoist opt", &options, entries, failures);
}

fn print_part(title: &str, options: &Options, entries: &[Entry], failures: &mut Failures) {
    println!("\n{title:22}{:>10}{:>10}{:>10}{:>10}", "fuel", "size", "minimal", "declined");
    let cells = |ratios: [f64; 3]| ratios.map(|ratio| format!("{ratio:>10.4}")).concat();
    let mut rows = Vec::new();
    for entry in entries {
        match failures.catch(entry, title, measure(entry, options)) {
            Some((ratios, declined)) => {
                println!("{:22}{}{declined:>10}", entry.name, cells(ratios));
                rows.push(ratios);
            }
            None => println!("{:22}{:>10}", entry.name, "FAILED"),
        }
    }
    if !rows.is_empty() {
        let mean = |at: usize| geometric_mean(&Vec::from_iter(rows.iter().map(|row| row[at])));
        println!("{:22}{}", "  geometric mean", cells(std::array::from_fn(mean)));
    }
}

fn measure(entry: &Entry, options: &Options) -> Result<([f64; 3], usize)> {
    let (host, input) = Column::at(Setting::Fuel).load(entry)?;
    let output = hoist::optimize(&input, options)?;

    let fuel = |program| entry.run(&host, &program)?.finish.fuel.context("no fuel was metered");
    let before = fuel(cached_stock(&host, &input)?)?;
    let after = fuel(Program::stock(host.engine(), &output.bytes)?)?;
    let (old, new) = (CodeSize::of(&input)?, CodeSize::of(&output.bytes)?);
    let ratios = [
        after as f64 / before as f64,
        new.actual as f64 / old.actual as f64,
        new.minimal as f64 / old.minimal as f64,
    ];
    Ok((ratios, output.report.declined))
}

/// The bytes in all function bodies, those of nested modules too.
pub struct CodeSize {
    pub actual: usize,
    minimal: usize,
}

impl CodeSize {
    pub fn of(wasm: &[u8]) -> Result<CodeSize> {
        let (mut actual, mut minimal) = (CodeSection::new(), CodeSection::new());
        for payload in Parser::new(0).parse_all(wasm) {
            if let Payload::CodeSectionEntry(body) = payload? {
                actual.raw(body.as_bytes());
                RoundtripReencoder.parse_function_body(&mut minimal, body)?;
            }
        }
        Ok(CodeSize { actual: actual.byte_len(), minimal: minimal.byte_len() })
    }
}
