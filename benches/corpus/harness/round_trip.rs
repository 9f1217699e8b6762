//! What a trip through the IR and the Wasm back end costs by itself, in fuel and code size.

use anyhow::{Context, Result};
use hoist::host::{Program, Setting};
use hoist::{Passes, Rewrite};
use wasm_encoder::CodeSection;
use wasm_encoder::reencode::{Reencode, RoundtripReencoder};
use wasmparser::{Parser, Payload};

use crate::corpus::{Entry, cached_stock};
use crate::speed::Column;
use crate::{Failures, Flags, geometric_mean};

pub fn print_table(entries: &[Entry], flags: &Flags, failures: &mut Failures) {
    println!("Output over input, with no passes. The input's size is taken with minimal LEBs.");
    println!("So is the output's under `minimal`, since declined functions keep their padding.\n");
    println!("{:22}{:>10}{:>10}{:>10}{:>10}", "", "fuel", "size", "minimal", "declined");
    let cells = |ratios: [f64; 3]| ratios.map(|ratio| format!("{ratio:>10.4}")).concat();
    let mut rows = Vec::new();
    for entry in entries {
        match failures.catch(entry, "round trip", measure(entry, flags)) {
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

fn measure(entry: &Entry, flags: &Flags) -> Result<([f64; 3], usize)> {
    let (host, input) = Column::at(Setting::Fuel).load(entry)?;
    let mut options = flags.optimizer.options();
    (options.strict, options.passes, options.rewrite) = (true, Passes::Only(vec![]), Rewrite::All);
    let output = hoist::optimize(&input, &options)?;

    let fuel = |program| entry.run(&host, &program)?.finish.fuel.context("no fuel was metered");
    let before = fuel(cached_stock(&host, &input)?)?;
    let after = fuel(Program::stock(host.engine(), &output.bytes)?)?;
    let (original, rewritten) = (CodeSize::of(&input)?, CodeSize::of(&output.bytes)?);
    let size = |bytes: usize| bytes as f64 / original.minimal as f64;
    let ratios = [after as f64 / before as f64, size(rewritten.actual), size(rewritten.minimal)];
    Ok((ratios, output.report.declined))
}

/// The bytes in all function bodies, those of nested modules too.
struct CodeSize {
    actual: usize,
    minimal: usize,
}

impl CodeSize {
    fn of(wasm: &[u8]) -> Result<CodeSize> {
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
