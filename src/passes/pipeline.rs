//! The pipeline, as a table.

use super::{Context, expand};
use crate::analysis::verify;
use crate::ir::Function;
use crate::{Declined, Options, Passes};

struct Pass {
    name: &'static str,
    run: fn(&mut Function, &mut Context) -> Result<(), Declined>,
    required: bool,
}

const PIPELINE: &[Pass] = &[Pass { name: "expand", run: expand::run, required: true }];

/// The names of the optional passes, in the order in which they first run.
pub fn pass_names() -> Vec<&'static str> {
    Vec::new()
}

pub fn run_pipeline(
    func: &mut Function,
    cx: &mut Context,
    options: &Options,
) -> Result<(), Declined> {
    let check = |func: &Function, cx: &Context| match options.verify {
        true => verify(func, cx.module)
            .map_err(|error| Declined::Internal(format!("after {}: {error:#}", cx.gate.pass))),
        false => Ok(()),
    };
    check(func, cx)?;
    for pass in PIPELINE {
        if pass.required || options.passes == Passes::All {
            cx.gate.pass = pass.name;
            (pass.run)(func, cx)?;
            check(func, cx)?;
        }
    }
    Ok(())
}
