//! The cases and the kernels, as hoist compiles them and as stock does.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail, ensure};
use hoist::check::{Reference, names_a_branch};
use hoist::host::{self, BackEnd};
use rayon::prelude::*;
use wasmtime::{Config, Engine, WasmFeatures};

use crate::host::{Ending, Reply, Request, Value};
use crate::machine::{Compiler, Fates, Machine, difference, finish};

const ROOT: &str = env!("CARGO_MANIFEST_DIR");
const ENDLESS: u64 = 1 << 60;
/// With fuel, each case is also cut short at these budgets, and made to yield at these intervals.
const BUDGETS: [u64; 7] = [3, 41, 230, 777, 2_501, 9_013, 40_009];
const INTERVALS: [u64; 2] = [97, 1_333];

/// The requests to make of one instance.
type Run = Vec<Request>;

pub fn cases(machine: &Machine, config: &Config) -> Result<String> {
    let is_metered = Engine::new(config)?.get_consume_fuel();
    each_file(&Path::new(ROOT).join("tests/cases"), |file| {
        let text = fs::read_to_string(file)?;
        let (reference, mut calls) = (Reference::new(text.as_bytes(), config)?, Run::new());
        for line in text.lines().filter_map(|line| line.strip_prefix(";; call:")) {
            let call = reference.parse_call(line)?;
            let args = call.args.iter().map(argument).collect::<Result<_>>()?;
            calls.push(Request::Invoke { instance: 0, name: call.export, args });
            calls.push(Request::Inspect { instance: 0 });
        }
        let budgets = BUDGETS.map(|budget| Request::Ration { budget, interval: None });
        let yields =
            INTERVALS.map(|fuel| Request::Ration { budget: ENDLESS, interval: Some(fuel) });
        let rations = budgets.into_iter().chain(yields).filter(|_| is_metered);
        let mut runs: Vec<Run> = rations.map(|first| [&[first], &calls[..]].concat()).collect();
        runs.push(calls);
        // The two architectures make different NaNs, so stock runs over there too.
        compare(&wat::parse_str(&text)?, &runs, config, machine, machine)
    })
}

pub fn kernels(machine: &Machine, config: &Config) -> Result<String> {
    let corpus = std::env::var_os("HOIST_CORPUS").map_or("target/corpus".into(), PathBuf::from);
    each_file(&Path::new(ROOT).join("benches/corpus/kernels"), |source| {
        let name = source.file_stem().unwrap_or_default();
        if name == "kernel" {
            return Ok(None);
        }
        let file = corpus.join(name).join("module.wasm");
        let wasm = fs::read(&file).with_context(|| {
            format!("cannot read {}: prepare the corpus, or set HOIST_CORPUS", file.display())
        })?;
        let start = Request::Invoke { instance: 0, name: "_start".into(), args: Vec::new() };
        // Output and fuel are the same everywhere, so stock is spared the emulator.
        compare(&wasm, &[vec![start]], config, machine, &Machine::Local)
    })
}

/// How many calls were compared, unless the file is not a program.
type Verdict = Result<Option<(usize, Fates)>>;

fn each_file(folder: &Path, test: impl Fn(&Path) -> Verdict + Sync) -> Result<String> {
    let files = fs::read_dir(folder)?.map(|entry| Ok(entry?.path()));
    let files = files.collect::<Result<Vec<_>>>()?;
    let verdicts = files.par_iter().map(|file| test(file).context(file.display().to_string()));
    let (mut modules, mut calls, mut fates, mut failures) = (0, 0, Fates::default(), Vec::new());
    for verdict in verdicts.collect::<Vec<_>>() {
        match verdict {
            Ok(Some((made, theirs))) => {
                (modules, calls) = (modules + 1, calls + made);
                fates.add(theirs);
            }
            Ok(None) => {}
            Err(error) => failures.push(format!("{error:#}")),
        }
    }
    ensure!(failures.is_empty(), "{}", failures.join("\n"));
    Ok(format!("{modules} modules and {calls} calls agree with stock\n    native: {fates}"))
}

fn compare(wasm: &[u8], runs: &[Run], config: &Config, ours: &Machine, stock: &Machine) -> Verdict {
    let mut fates = Fates::default();
    let mut play = |machine: &Machine, compiler: Compiler| -> Result<Vec<Reply>> {
        let platform = machine.with(config, WasmFeatures::WASM3)?;
        let artifact = platform.compile(compiler, wasm, &mut fates)?;
        let (mut host, mut replies) = (platform.start()?, Vec::new());
        for run in runs {
            platform.reset(&mut host)?;
            host.demand(Request::Load { module: 0, artifact: artifact.clone() })?;
            host.demand(Request::Instantiate { instance: 0, module: 0 })?;
            for request in run {
                replies.push(host.ask(request.clone())?);
            }
        }
        Ok(replies)
    };
    let (stock, ours) = (play(stock, None)?, play(ours, Some(BackEnd::Native))?);
    let requests = || runs.iter().flatten();
    for ((request, ours), mut stock) in requests().zip(ours).zip(stock) {
        if names_a_branch(&finish(&stock), &finish(&ours), wasm)
            && let Ending::Trapped { frames: right, .. } = &ours.ending
            && let Ending::Trapped { frames: misplaced, .. } = &mut stock.ending
        {
            misplaced[0] = right[0];
        }
        let failure = match (&ours.ending, &stock.ending) {
            (_, Ending::Failed(why)) => Some(format!("under stock: {why}")),
            (Ending::Returned(ours), Ending::Returned(stock)) if ours != stock => {
                Some(format!("it gave {ours:?}, but stock {stock:?}"))
            }
            _ => difference(&ours, &stock, BackEnd::Native),
        };
        failure.map_or(Ok(()), |why| Err(anyhow!("{request:?}: {why}")))?;
    }
    Ok(Some((
        requests().filter(|request| matches!(request, Request::Invoke { .. })).count(),
        fates,
    )))
}

fn argument(value: &host::Value) -> Result<Value> {
    Ok(match *value {
        host::Value::I32(value) => Value::I32(value),
        host::Value::I64(value) => Value::I64(value),
        host::Value::F32(bits) => Value::F32(bits),
        host::Value::F64(bits) => Value::F64(bits),
        host::Value::V128(bits) => Value::V128(bits),
        host::Value::Null => Value::Null,
        host::Value::Other(_) => bail!("cannot pass {value}"),
    })
}
