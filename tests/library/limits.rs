//! Budgets, cancellation and threads.

use std::process::Command;
use std::sync::mpsc;

use hoist::{Cancellation, Compiler, Error, ErrorKind, Options, Output, Rewrite};
use rayon::{ThreadPool, ThreadPoolBuilder};
use wasmtime::Engine;

use crate::{COMPONENT, SAXPY, options};

const LOOPS: &[u8] = include_bytes!("../compiled/c-loops.wat");

type Call = fn(&[u8], &Options) -> Result<Output, Error>;
const CALLS: [Call; 2] =
    [hoist::optimize, |input, options| hoist::precompile(&Engine::default(), input, options)];

fn pool(threads: usize) -> ThreadPool {
    ThreadPoolBuilder::new().num_threads(threads).build().unwrap()
}

#[test]
fn a_budget_is_exact_on_any_number_of_threads_and_changes_no_byte() {
    for (call, input) in CALLS.into_iter().flat_map(|call| [(call, LOOPS), (call, COMPONENT)]) {
        let free = call(input, &options(|_| {})).unwrap();
        for pool in [pool(1), pool(5)] {
            let within =
                |work| pool.install(|| call(input, &options(|it| it.work_budget = Some(work))));
            assert!(within(free.report.work).unwrap().bytes == free.bytes);
            for work in [0, free.report.work / 2, free.report.work - 1] {
                assert_eq!(within(work).unwrap_err().kind(), ErrorKind::OverBudget);
            }
        }
    }
}

#[test]
fn a_few_bytes_pay_for_all_that_they_declare() {
    let wasm = |text: String| wat::parse_str(text).unwrap();
    let locals = wasm(format!("(func (local {}))", "i32 ".repeat(50_000)));
    let signatures = wasm(format!(
        "(type (func (param {}))) {}",
        "i32 ".repeat(1000),
        "(func (type 0))".repeat(100)
    ));
    for (input, rewrite) in [(&locals, Rewrite::Nothing), (&signatures, Rewrite::Improved)] {
        let options = options(|it| (it.work_budget, it.rewrite) = (Some(1_000_000), rewrite));
        assert!(input.len() < 2000);
        assert_eq!(CALLS[1](input, &options).unwrap_err().kind(), ErrorKind::OverBudget);
    }
}

/// Wherever in a call it lands, it has to come out as a cancellation and not as a declined function.
#[test]
fn another_thread_cancels_a_call() {
    for call in CALLS {
        let (cancellation, (sender, receiver)) = (Cancellation::default(), mpsc::channel());
        let options = options(|it| it.cancellation = Some(cancellation.clone()));
        let worker = std::thread::spawn(move || {
            loop {
                match call(LOOPS, &options) {
                    Ok(output) => _ = sender.send(output.report.declined),
                    Err(error) => return error.kind(),
                }
            }
        });
        assert_eq!(receiver.recv(), Ok(0));
        cancellation.cancel();
        assert_eq!(worker.join().unwrap(), ErrorKind::Cancelled);
        assert!(receiver.iter().all(|declined| declined == 0));
    }
}

/// Another test would start the global pool, so this one runs alone in a process.
#[test]
fn work_stays_in_the_hosts_pool() {
    const NAME: &str = "limits::work_stays_in_the_hosts_pool";
    if !std::env::args().any(|argument| argument == NAME) {
        let alone = Command::new(std::env::current_exe().unwrap()).args(["--exact", NAME]).output();
        let printed = String::from_utf8(alone.unwrap().stdout).unwrap();
        return assert!(printed.contains("1 passed"), "{printed}");
    }
    let compiler = Compiler::new(&Engine::default());
    pool(2).install(|| {
        compiler.module(SAXPY).unwrap();
        compiler.component(COMPONENT).unwrap();
        hoist::optimize(SAXPY, &Options::default()).unwrap();
    });
    ThreadPoolBuilder::new().build_global().expect("no global pool yet");
}
