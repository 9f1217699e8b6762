//! The original module under stock Wasmtime, and the screening of calls that cannot be compared.
//!
//! Without fuel nothing stops an endless loop at a repeatable point, and the depth at which the
//! stack overflows is not promised. So a scout runs each script first: stock again, with fuel and a
//! small stack. What the scout finishes, stock finishes too, with stack to spare.

use std::num::NonZeroUsize;

use anyhow::{Context, Result, bail};
use wasmparser::{Operator, Parser, Payload};
use wasmtime::{Config, Engine, FuncType, Module, Trap};

use super::side::Side;
use super::{Call, Conditions, Pair, Script, Subject, subject};
use crate::costs::Kind;
use crate::host::{Ending, Finish, Program, Value};

const STACK: usize = 1 << 20;
const SCOUT_STACK: usize = STACK / 32;
const MOST_FRAMES: usize = 256;
/// In nanoseconds.
const LONGEST_WAIT: i64 = 1000;

/// A module as stock compiles it for one engine configuration.
pub struct Reference {
    pub(super) binary: Vec<u8>,
    pub(super) config: Config,
    pub(super) stock: Module,
    scout: Module,
    /// Whether epoch callbacks can grow its memories without the guest knowing.
    pub(super) can_stretch: bool,
    /// Whether its code makes objects or exceptions.
    pub(super) allocates: bool,
}

/// A script whose calls all end.
#[derive(Clone, Debug)]
pub struct Screened {
    pub(super) script: Script,
    /// How each remaining call ended for the scout.
    pub finishes: Vec<Finish>,
    /// The calls that were taken out.
    pub left_out: Vec<Call>,
    /// How instantiation ended, if not well. Then no call remains.
    pub obstacle: Option<Finish>,
}

impl Screened {
    pub fn calls(&self) -> &[Call] {
        &self.script.calls
    }

    /// The fuel that the most expensive call needs.
    pub fn most_fuel(&self) -> u64 {
        self.finishes.iter().filter_map(|finish| finish.fuel).max().unwrap_or(0)
    }
}

impl Reference {
    /// Compiles a core module, binary or text.
    pub fn new(input: &[u8], config: &Config) -> Result<Reference> {
        let binary = crate::to_binary(input)?.into_owned();
        let compile = |config: &Config| module(subject::stock(&Engine::new(config)?, &binary)?);
        let mut config = config.clone();
        // Nothing would wake a guest that waits. Stock says what is wrong with an invalid one.
        config.shared_memory(has_operator(&binary, may_wait_long).is_ok_and(|waits| !waits));
        // A trap may be reported at a call many levels up, where a recursion has been unfolded.
        config.wasm_backtrace_max_frames(NonZeroUsize::new(MOST_FRAMES));
        // With no room to spare, a memory that may move does so whenever it grows.
        let stock = compile(config.max_wasm_stack(STACK).memory_reservation_for_growth(0))?;
        let scout = compile(config.clone().max_wasm_stack(SCOUT_STACK).consume_fuel(true))?;
        let can_stretch =
            stock.engine().get_epoch_interruption() && !has_operator(&binary, asks_for_size)?;
        let allocates = has_operator(&binary, allocates)?;
        Ok(Reference { binary, config, stock, scout, can_stretch, allocates })
    }

    /// The exported functions, in the module's order.
    pub fn functions(&self) -> impl Iterator<Item = (&str, FuncType)> {
        self.stock.exports().filter_map(|export| Some((export.name(), export.ty().func()?.clone())))
    }

    /// Reads a call that is written as an export's name and its arguments, between spaces.
    pub fn parse_call(&self, text: &str) -> Result<Call> {
        let words: Vec<&str> = text.split_whitespace().collect();
        let (&export, args) = words.split_first().context("a call needs an export's name")?;
        let found = self.functions().find(|&(name, _)| name == export);
        let (_, ty) = found.with_context(|| format!("no function {export:?} is exported"))?;
        let args = Value::parse_all(args, ty.params());
        let args = args.with_context(|| format!("cannot call {export:?}"))?;
        Ok(Call { export: export.into(), args })
    }

    /// Takes out the calls that do not end or that overflow the stack.
    pub fn screen(&self, mut script: Script) -> Result<Screened> {
        let mut left_out = Vec::new();
        // A call that is taken out has already changed the scout's state, so it starts afresh.
        'afresh: loop {
            let (mut scout, start) = Side::start(&self.scout, &script, script.patience)?;
            let mut finishes = Vec::new();
            if !scout.is_instantiated() {
                left_out.append(&mut script.calls);
                return Ok(Screened { script, finishes, left_out, obstacle: Some(start.finish) });
            }
            for index in 0..script.calls.len() {
                let trace = scout.call(&script.calls[index], script.patience, Conditions::Calm)?;
                let feels_size = trace.finish.ending == Ending::Trapped(Trap::MemoryOutOfBounds)
                    || trace.host_calls() > 0;
                if !ends(&trace.finish) || script.stretches && feels_size {
                    left_out.push(script.calls.remove(index));
                    continue 'afresh;
                }
                finishes.push(trace.finish);
            }
            return Ok(Screened { script, finishes, left_out, obstacle: None });
        }
    }

    /// Compiles `subject` for the same engine.
    pub fn pair<'a>(&'a self, subject: &'a Subject) -> Result<Pair<'a>> {
        Pair::new(self, subject)
    }
}

fn asks_for_size(_: &Operator, operator: &Operator) -> bool {
    matches!(operator, Operator::MemorySize { .. } | Operator::MemoryGrow { .. })
}

fn allocates(_: &Operator, operator: &Operator) -> bool {
    use Kind::*;
    #[rustfmt::skip]
    return matches!(
        Kind::of(operator),
        Throw | StructNew | StructNewDefault
            | ArrayNew | ArrayNewDefault | ArrayNewFixed | ArrayNewData | ArrayNewElem
    );
}

fn may_wait_long(before: &Operator, operator: &Operator) -> bool {
    matches!(operator, Operator::MemoryAtomicWait32 { .. } | Operator::MemoryAtomicWait64 { .. })
        && !matches!(before, Operator::I64Const { value: 0..=LONGEST_WAIT })
}

/// `wanted` gets each operator after the one before it.
fn has_operator(binary: &[u8], wanted: fn(&Operator, &Operator) -> bool) -> Result<bool> {
    for payload in Parser::new(0).parse_all(binary) {
        let Payload::CodeSectionEntry(body) = payload? else { continue };
        let mut before = Operator::Nop;
        for operator in body.get_operators_reader()? {
            let operator = operator?;
            if wanted(&before, &operator) {
                return Ok(true);
            }
            before = operator;
        }
    }
    Ok(false)
}

/// Whether a call came to an end of its own.
pub(super) fn ends(finish: &Finish) -> bool {
    !finish.is_unrepeatable() && finish.ending != Ending::Trapped(Trap::OutOfFuel)
}

pub(super) fn module(program: Program) -> Result<Module> {
    match program {
        Program::Module(module) => Ok(module),
        Program::Component(_) => bail!("expected a core module, but this is a component"),
    }
}
