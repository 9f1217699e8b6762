//! Reads a `.wast` file into steps, and plays them on a host.

use std::collections::HashMap;

use anyhow::{Context, Result, bail};
use wast::token::Id;
use wast::{QuoteWat, Wast, WastDirective, WastExecute, WastInvoke};

use crate::expect::{Expectation, argument};
use crate::host::{Ending, Reply, Request};
use crate::machine::{Compiler, Fates, Host, Platform};

/// What scripts import from `spectest`, beside the host's functions.
const SPECTEST: &str = r#"(module
    (global (export "global_i32") i32 (i32.const 666))
    (global (export "global_i64") i64 (i64.const 666))
    (global (export "global_f32") f32 (f32.const 666.6))
    (global (export "global_f64") f64 (f64.const 666.6))
    (table (export "table") 10 20 funcref)
    (table (export "table64") i64 10 20 funcref)
    (memory (export "memory") 1 2)
    (memory (export "shared_memory") 1 2 shared))"#;

pub struct Step<'a> {
    /// Where its directive starts in the file.
    pub offset: usize,
    /// A module to compile and load first, and its number.
    module: Option<(usize, Vec<u8>)>,
    pub request: Option<Request>,
    pub expectation: Expectation<'a>,
    pub is_assertion: bool,
}

pub fn steps(script: Wast) -> Result<Vec<Step>> {
    let mut reader = Reader::default();
    script
        .directives
        .into_iter()
        .filter_map(|directive| reader.step(directive).transpose())
        .collect()
}

/// A module or an instance has the offset of the directive that made it for its number.
#[derive(Default)]
struct Reader<'a> {
    /// By name. `None` is the latest.
    modules: HashMap<Option<&'a str>, usize>,
    instances: HashMap<Option<&'a str>, usize>,
}

fn bind<'a>(names: &mut HashMap<Option<&'a str>, usize>, name: Option<Id<'a>>, number: usize) {
    names.extend([(None, number), (name.map(|name| name.name()), number)]);
}

fn find(names: &HashMap<Option<&str>, usize>, name: Option<Id>) -> Result<usize> {
    names.get(&name.map(|name| name.name())).copied().with_context(|| format!("no {name:?}"))
}

impl<'a> Reader<'a> {
    fn step(&mut self, directive: WastDirective<'a>) -> Result<Option<Step<'a>>> {
        use {Expectation::*, WastDirective::*};
        let here = directive.span().offset();
        let instantiate = |module| Some(Request::Instantiate { instance: here, module });
        let ((wasm, request), expectation) = match directive {
            Module(mut module) => {
                bind(&mut self.modules, module.name(), here);
                bind(&mut self.instances, module.name(), here);
                ((Some(module.encode()?), instantiate(here)), Success)
            }
            ModuleDefinition(mut module) => {
                bind(&mut self.modules, module.name(), here);
                ((Some(module.encode()?), None), Success)
            }
            ModuleInstance { instance, module, .. } => {
                bind(&mut self.instances, instance, here);
                ((None, instantiate(find(&self.modules, module)?)), Success)
            }
            Register { name, module, .. } => {
                let instance = find(&self.instances, module)?;
                ((None, Some(Request::Register { instance, name: name.into() })), Success)
            }
            Invoke(call) => ((None, Some(self.invoke(call)?)), Success),
            AssertReturn { exec, results, .. } => (self.execute(exec, here)?, Results(results)),
            AssertTrap { exec, message, .. } => (self.execute(exec, here)?, Trap(message)),
            AssertException { exec, .. } => (self.execute(exec, here)?, Exception),
            AssertExhaustion { call, message, .. } => {
                ((None, Some(self.invoke(call)?)), Trap(message))
            }
            AssertUnlinkable { module, .. } => {
                (self.execute(WastExecute::Wat(module), here)?, Refusal)
            }
            AssertMalformed { mut module, .. } | AssertInvalid { mut module, .. } => {
                // Text that does not parse never reaches hoist's own code.
                let Ok(wasm) = module.encode() else { return Ok(None) };
                ((Some(wasm), None), Refusal)
            }
            other => bail!("a directive that the runner does not know: {other:?}"),
        };
        let (module, is_assertion) =
            (wasm.map(|wasm| (here, wasm)), !matches!(expectation, Success));
        Ok(Some(Step { offset: here, module, request, expectation, is_assertion }))
    }

    fn execute(
        &self,
        exec: WastExecute,
        here: usize,
    ) -> Result<(Option<Vec<u8>>, Option<Request>)> {
        let (wasm, request) = match exec {
            WastExecute::Invoke(call) => (None, self.invoke(call)?),
            WastExecute::Get { module, global, .. } => (
                None,
                Request::Get { instance: find(&self.instances, module)?, name: global.into() },
            ),
            WastExecute::Wat(module) => {
                let wasm = QuoteWat::Wat(module).encode()?;
                (Some(wasm), Request::Instantiate { instance: here, module: here })
            }
        };
        Ok((wasm, Some(request)))
    }

    fn invoke(&self, call: WastInvoke) -> Result<Request> {
        Ok(Request::Invoke {
            instance: find(&self.instances, call.module)?,
            name: call.name.into(),
            args: call.args.iter().map(argument).collect::<Result<_>>()?,
        })
    }
}

/// Plays a script from the start, and gives the reply to each step.
pub fn play(
    steps: &[Step],
    (platform, host): (&Platform, &mut Host),
    compiler: Compiler,
    fates: &mut Fates,
) -> Result<Vec<Reply>> {
    let (module, instance) = (usize::MAX, usize::MAX);
    let artifact = platform.compile(None, &wat::parse_str(SPECTEST)?, fates)?;
    platform.reset(host)?;
    host.demand(Request::Load { module, artifact })?;
    host.demand(Request::Instantiate { instance, module })?;
    host.demand(Request::Register { instance, name: "spectest".into() })?;

    let mut perform = |step: &Step| {
        let mut reply = Reply {
            ending: Ending::Returned(Vec::new()),
            fuel: None,
            yields: 0,
            host_calls: Vec::new(),
        };
        if let Some((module, wasm)) = &step.module {
            match platform.compile(compiler, wasm, fates) {
                Ok(artifact) => host.demand(Request::Load { module: *module, artifact })?,
                // A crash must not pass for the refusal of an invalid module.
                Err(error) if error.to_string().contains("internal error") => return Err(error),
                Err(error) => {
                    reply.ending = Ending::Failed(format!("{error:#}"));
                    return Ok(reply);
                }
            }
        }
        step.request.clone().map_or(Ok(reply), |request| host.ask(request))
    };
    steps
        .iter()
        .map(|step| perform(step).with_context(|| format!("at byte {}", step.offset)))
        .collect()
}
