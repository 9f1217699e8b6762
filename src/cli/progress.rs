//! A line of progress on a terminal, for work that takes long.

use std::io::{self, IsTerminal, Write};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};

use hoist::Options;
use wasmparser::{Parser, Payload};

const PATIENCE: Duration = Duration::from_millis(500);
const TICK: Duration = Duration::from_millis(100);
const BAR: usize = 24;

/// Does `work` on the binary `wasm`, with a copy of `options` that counts.
pub fn show<T>(wasm: &[u8], options: &Options, work: impl FnOnce(&Options) -> T) -> T {
    if !io::stderr().is_terminal() || std::env::var_os("TERM").is_some_and(|it| it == "dumb") {
        return work(options);
    }
    let (mut options, done) = (options.clone(), Arc::new(AtomicUsize::new(0)));
    options.progress = Some(done.clone());
    let (_running, stopped) = mpsc::channel::<()>();
    let draw = move || {
        let started = Instant::now();
        let lasts = |time| stopped.recv_timeout(time) == Err(RecvTimeoutError::Timeout);
        if !lasts(PATIENCE) {
            return Ok(());
        }
        let (total, mut widest) = (code_size(wasm), 0);
        while lasts(TICK) {
            let line = line(done.load(Ordering::Relaxed), total, started.elapsed());
            widest = widest.max(line.len());
            io::stderr().write_all(format!("{line:widest$}\r").as_bytes())?;
        }
        io::stderr().write_all(format!("{:widest$}\r", "").as_bytes())
    };
    std::thread::scope(|scope| {
        let _running = _running;
        scope.spawn(draw);
        work(&options)
    })
}

fn code_size(wasm: &[u8]) -> usize {
    let payloads = Parser::new(0).parse_all(wasm).map_while(Result::ok);
    let sizes = payloads
        .map(|it| if let Payload::CodeSectionEntry(body) = it { body.range().len() } else { 0 });
    sizes.sum()
}

fn line(done: usize, total: usize, time: Duration) -> String {
    let (share, seconds) = (done.min(total) as f64 / total.max(1) as f64, time.as_secs());
    let bar = "#".repeat((share * BAR as f64) as usize);
    let stage = match done {
        0 => "analysing",
        _ if done < total => "optimizing",
        _ => "finishing",
    };
    format!("[{bar:BAR$}] {:3.0}% {stage}, {seconds} s", (100.0 * share).floor())
}
