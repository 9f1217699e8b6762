//! The Wasm back end: what it writes, and that this does what the input does.

mod code;
mod container;
mod debugging;
mod features;
mod generated;
mod goals;
mod improved;
mod pruned;
mod scale;

use hoist::backend::wasm::container::{Container, NewCode, rebuild};
use hoist::check::{Plan, Subject, Tally, check};
use hoist::host::Setting;
use hoist::{Options, Output, Passes, Rewrite};
use wasmparser::{FunctionBody, Parser, Payload};

/// No passes run, so all that changes is the back end's doing.
fn options(rewrite: Rewrite) -> Options {
    let mut options = Options::default();
    (options.strict, options.verify) = (true, true);
    (options.passes, options.rewrite) = (Passes::Only(Vec::new()), rewrite);
    options
}

fn round_trip(input: impl AsRef<[u8]>) -> Output {
    let output = hoist::optimize(input.as_ref(), &options(Rewrite::All)).unwrap();
    assert_eq!(output.report.declined, 0, "{:?}", output.report.reasons_declined());
    output
}

/// Runs both in lockstep, with made-up calls if none are given.
fn compare(input: impl AsRef<[u8]>, output: &[u8], calls: &[&str]) -> anyhow::Result<Tally> {
    let mut plan = Plan::default();
    (plan.settings, plan.rounds) = (vec![Setting::Fuel], 12);
    plan.calls = calls.iter().map(|&call| call.into()).collect();
    check(input.as_ref(), &[Subject::Wasm(output.into())], &plan, |_, _, _| {})
}

/// The bodies of all modules in `wasm`.
fn bodies(wasm: &[u8]) -> Vec<&[u8]> {
    let body = |payload| match payload {
        Ok(Payload::CodeSectionEntry(body)) => Some(body.as_bytes()),
        other => other.map(|_| None).unwrap(),
    };
    Parser::new(0).parse_all(wasm).filter_map(body).collect()
}

/// The module `wasm` with the bodies that `make` gives for each function's index and old body.
fn with_bodies(wasm: &[u8], mut make: impl FnMut(u32, FunctionBody) -> Vec<u8>) -> Vec<u8> {
    let container = Container::read(wasm).unwrap();
    let module = &container.modules[0];
    let mut code = NewCode::default();
    for index in module.functions() {
        code.replace(module, index, make(index, module.body(index)));
    }
    rebuild(&container, &[code], Default::default()).unwrap().bytes
}
