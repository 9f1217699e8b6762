//! Wasm that meters itself. `tests/cases.rs` runs every case and sample this way too.

mod container;
mod hosts;
mod sizes;

use hoist::check::{Plan, Subject, Tally, check};
use hoist::{Meter, Options, Rewrite};

/// Through the passes, and operator by operator.
const WAYS: [Rewrite; 2] = [Rewrite::Improved, Rewrite::Nothing];

fn options(rewrite: Rewrite, change: impl FnOnce(&mut Meter)) -> Options {
    let (mut options, mut meter) = (Options::default(), Meter::default());
    change(&mut meter);
    (options.strict, options.verify) = (true, true);
    (options.rewrite, options.meter) = (rewrite, Some(meter));
    options
}

fn with_import(meter: &mut Meter) {
    meter.import = Some(("host".into(), "refuel".into()));
}

fn metered(input: impl AsRef<[u8]>, options: &Options) -> Vec<u8> {
    let bytes = hoist::optimize(input.as_ref(), options).unwrap().bytes;
    wasmparser::Validator::new_with_features(wasmparser::WasmFeatures::all())
        .validate_all(&bytes)
        .unwrap();
    bytes
}

fn compare(input: &str, subject: Subject) -> anyhow::Result<Tally> {
    let mut plan = Plan::default();
    (plan.settings, plan.rounds) = (Plan::METERED_SETTINGS.into(), 4);
    check(input.as_bytes(), &[subject], &plan, |_, _, _| {})
}

/// Both ways, with and without an import, against stock's fuel.
fn agrees(input: &str) {
    for options in WAYS.iter().flat_map(|&way| [options(way, |_| {}), options(way, with_import)]) {
        let subject = Subject::rewritten(input.as_bytes(), &options).unwrap();
        let tally = compare(input, subject).unwrap();
        assert!(tally.cut_short > 0, "only {tally}");
    }
}
