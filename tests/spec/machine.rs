//! Where artifacts run, and the compilers that make them for it.

use std::collections::BTreeMap;
use std::fmt;
use std::process::{Child, Command, Stdio};

use anyhow::{Context, Result, ensure};
use hoist::host::{BackEnd, Finish, Frame};
use hoist::{Options, Report, Rewrite};
use wasmtime::{Config, Engine, Trap, WasmFeatures};

use crate::host::{Ending, Reply, Request, Session, Settings, receive, send};

#[derive(Clone)]
pub enum Machine {
    /// This process.
    Local,
    /// The command that starts a host for another target.
    Foreign { triple: String, command: Vec<String> },
}

/// One configuration on one machine.
pub struct Platform<'a> {
    machine: &'a Machine,
    settings: Settings,
    engine: Engine,
}

/// Who compiles: stock, or one of hoist's back ends.
pub type Compiler = Option<BackEnd>;

impl Machine {
    pub fn with(&self, config: &Config, features: WasmFeatures) -> Result<Platform<'_>> {
        let mut config = config.clone();
        config.wasm_features(WasmFeatures::all(), false).wasm_features(features, true);
        if let Machine::Foreign { triple, .. } = self {
            // That host is built without components.
            config.target(triple)?.concurrency_support(false);
        }
        let engine = Engine::new(&config)?;
        let settings = Settings {
            features: features.bits(),
            fuel: engine.get_consume_fuel(),
            epochs: engine.get_epoch_interruption(),
            signals: engine.get_signals_based_traps(),
            reservation: engine.get_memory_reservation(),
            guard: engine.get_memory_guard_size(),
            may_move: engine.get_memory_may_move(),
            lazy_tables: engine.get_table_lazy_init(),
            memory_images: engine.get_memory_init_cow(),
        };
        Ok(Platform { machine: self, settings, engine })
    }
}

impl Platform<'_> {
    pub fn compile(&self, compiler: Compiler, wasm: &[u8], fates: &mut Fates) -> Result<Vec<u8>> {
        let mut options = Options::default();
        (options.strict, options.verify, options.rewrite) = (true, true, Rewrite::All);
        let output = match compiler {
            None => return Ok(self.engine.precompile_module(wasm)?),
            Some(BackEnd::Native) => hoist::precompile(&self.engine, wasm, &options)?,
            Some(BackEnd::Wasm) => {
                let output = hoist::optimize(wasm, &options)?;
                hoist::Output { bytes: self.engine.precompile_module(&output.bytes)?, ..output }
            }
        };
        fates.count(&output.report);
        Ok(output.bytes)
    }

    /// A host with an empty store.
    pub fn start(&self) -> Result<Host> {
        let mut host = match self.machine {
            Machine::Local => Host::Local(Box::default()),
            Machine::Foreign { command, .. } => {
                let mut child = Command::new(&command[0]);
                child.args(&command[1..]).stdin(Stdio::piped()).stdout(Stdio::piped());
                Host::Foreign(child.spawn().with_context(|| format!("cannot run {}", command[0]))?)
            }
        };
        self.reset(&mut host)?;
        Ok(host)
    }

    pub fn reset(&self, host: &mut Host) -> Result<()> {
        host.demand(Request::Open(self.settings))
    }
}

pub enum Host {
    Local(Box<Session>),
    Foreign(Child),
}

impl Host {
    pub fn ask(&mut self, request: Request) -> Result<Reply> {
        match self {
            // SAFETY: the tests send only what `Platform::compile` has just made.
            Host::Local(session) => Ok(unsafe { session.answer(request) }),
            Host::Foreign(child) => {
                send(child.stdin.as_mut().context("no pipe to the host")?, &request)?;
                receive(child.stdout.as_mut().context("no pipe from the host")?)?
                    .context("the host has crashed")
            }
        }
    }

    /// Makes a request that has to succeed.
    pub fn demand(&mut self, request: Request) -> Result<()> {
        let ending = self.ask(request)?.ending;
        ensure!(matches!(ending, Ending::Returned(_)), "the host answered {ending:?}");
        Ok(())
    }
}

impl Drop for Host {
    fn drop(&mut self) {
        if let Host::Foreign(child) = self {
            // This closes the host's input first, which ends it.
            _ = child.wait();
        }
    }
}

/// How `ours` breaks the promise, leaving the values returned aside.
pub fn difference(ours: &Reply, stock: &Reply, back_end: BackEnd) -> Option<String> {
    let (finish, expected) = (finish(ours), finish(stock));
    if expected.is_unrepeatable() && finish.ending == expected.ending {
        return None;
    }
    let calls = |reply: &Reply| {
        let mut calls = reply.host_calls.clone();
        calls.iter_mut().for_each(|call| _ = call.fuel_left.take_if(|_| back_end == BackEnd::Wasm));
        (calls, reply.yields)
    };
    let (ours, stock) = (calls(ours), calls(stock));
    finish.difference(&expected, back_end).or_else(|| {
        (ours != stock).then(|| format!("its host calls and yields are {ours:?}, not {stock:?}"))
    })
}

pub fn trap(ending: &Ending) -> Option<Trap> {
    if let &Ending::Trapped { code, .. } = ending { Trap::from_u8(code) } else { None }
}

pub fn finish(reply: &Reply) -> Finish {
    use hoist::host::Ending::*;
    let (ending, frames) = match (&reply.ending, trap(&reply.ending)) {
        (Ending::Returned(_), _) => (Returned(Vec::new()), &[][..]),
        (Ending::Trapped { frames, .. }, Some(trap)) => (Trapped(trap), &frames[..]),
        (Ending::Threw, _) => (Threw, &[][..]),
        _ => (Stopped("an error".into()), &[][..]),
    };
    let frames = frames.iter().map(|&(function, offset)| Frame { function, name: None, offset });
    Finish { ending, frames: frames.collect(), fuel: reply.fuel }
}

/// What became of the functions that hoist was given.
#[derive(Default)]
pub struct Fates {
    pub rewritten: usize,
    /// By reason.
    pub declined: BTreeMap<String, usize>,
}

impl Fates {
    fn count(&mut self, report: &Report) {
        let reasons = report.reasons_declined().into_iter();
        let declined = reasons.map(|(why, count)| (why.to_string(), count)).collect();
        self.add(Fates { rewritten: report.rewritten, declined });
    }

    pub fn add(&mut self, other: Fates) {
        self.rewritten += other.rewritten;
        for (why, count) in other.declined {
            *self.declined.entry(why).or_default() += count;
        }
    }
}

impl fmt::Display for Fates {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let declined: usize = self.declined.values().sum();
        write!(f, "{declined} of {} functions declined", declined + self.rewritten)?;
        self.declined.iter().try_for_each(|(why, count)| write!(f, "; {count} {why}"))
    }
}
