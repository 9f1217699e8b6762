//! The functions that a module imports. Each records its call, and then is made up or is WASI's.
//!
//! A made-up function takes its first argument `a` as an address, flips the low bit of the byte
//! there in the first imported or exported memory, if there is such a byte, and returns `a + 1` in
//! each numeric result. So nothing in memory may stay cached across it.

use std::fmt::Write;

use anyhow::Result;
use wasmtime::{
    AsContextMut, Caller, Func, FuncType, Instance, Linker, Module, Store, Val, ValType,
};
use wasmtime_wasi::p1::{self, WasiP1Ctx};

use super::recorder::{Recorder, at_host_call};
use crate::host::{Captured, Invocation, World, wasi_context};

pub(super) fn function(store: &mut Store<Recorder>, name: String, ty: FuncType) -> Func {
    Func::new(store, ty.clone(), move |mut caller, args, results| {
        super::counter::find(&mut caller);
        at_host_call(caller.as_context_mut(), &name, args)?;
        if caller.data().wasi.is_some() {
            let function = relay(&mut caller)?.get_func(&mut caller, &name);
            return function.expect("the relay has every import").call(&mut caller, args, results);
        }
        make_up(caller, &ty, args, results);
        Ok(())
    })
}

fn make_up(mut caller: Caller<Recorder>, ty: &FuncType, args: &[Val], results: &mut [Val]) {
    let address = match args.first() {
        Some(&Val::I32(address)) => u64::from(address as u32),
        Some(&Val::I64(address)) => address as u64,
        _ => 0,
    };
    let memory = caller.data().visible.public.memories.values().next().cloned();
    if let Some((memory, at)) = memory.zip(usize::try_from(address).ok())
        && !caller.data().fixed.iter().any(|range| range.contains(&address))
    {
        memory.change(&mut caller, |bytes| bytes.get_mut(at).map(|byte| *byte ^= 1));
    }
    let answer = address.wrapping_add(1);
    for (result, ty) in results.iter_mut().zip(ty.results()) {
        *result = match ty {
            ValType::I32 => Val::I32(answer as i32),
            ValType::I64 => Val::I64(answer as i64),
            ValType::F32 => (answer as f32).into(),
            ValType::F64 => (answer as f64).into(),
            ValType::V128 => Val::V128(u128::from(answer).into()),
            // Wasmtime stops the call if the type does not allow null.
            ValType::Ref(ty) => Val::null_ref(ty.heap_type()),
        };
    }
}

/// WASI 0.1 in a simulated world.
///
/// Its functions find the guest's memory among the exports of their caller. So a call that has been
/// recorded goes on through a relay: a module that exports that memory too.
pub(super) struct Wasi {
    context: WasiP1Ctx,
    captured: Captured,
    linker: Linker<Recorder>,
    relay: Module,
    instance: Option<Instance>,
}

impl Wasi {
    pub fn new(guest: &Module, invocation: &Invocation) -> Result<Wasi> {
        let (mut context, captured) = wasi_context(invocation, World::Simulated)?;
        let mut linker = Linker::new(guest.engine());
        p1::add_to_linker_sync(&mut linker, |recorder: &mut Recorder| {
            &mut recorder.wasi.as_mut().expect("only a command links it").context
        })?;
        let relay = Module::new(guest.engine(), wat::parse_str(relay_text(guest)?)?)?;
        Ok(Wasi { context: context.build_p1(), captured, linker, relay, instance: None })
    }

    pub fn output_difference(&self, stock: &Wasi) -> Option<String> {
        let streams =
            |wasi: &Wasi| [wasi.captured.stdout.contents(), wasi.captured.stderr.contents()];
        let mut pairs = ["output", "error"].into_iter().zip(streams(self)).zip(streams(stock));
        let ((name, ours), theirs) = pairs.find(|((_, ours), theirs)| ours != theirs)?;
        let common = ours.iter().zip(&theirs).take_while(|(a, b)| a == b).count();
        Some(format!("its standard {name} differs from stock's at byte {common}"))
    }
}

fn relay_text(guest: &Module) -> Result<String> {
    let mut text = r#"(module (memory (export "memory") (import "guest" "memory") 0)"#.to_owned();
    let (mut functions, mut seen) = (String::new(), Vec::new());
    // The import that refuels a metered module is not among them.
    for import in guest.imports().filter(|import| import.module() == "wasi_snapshot_preview1") {
        let (ty, name) = (import.ty(), (import.module(), import.name()));
        let Some(ty) = ty.func().filter(|_| !seen.contains(&name)) else { continue };
        let params = ty.params().map(|ty| format!("(param {ty})"));
        let signature: String =
            params.chain(ty.results().map(|ty| format!("(result {ty})"))).collect();
        let args: String = (0..ty.params().len()).map(|n| format!("(local.get {n})")).collect();
        let (export, index) = (format!("{}.{}", name.0, name.1), seen.len());
        write!(text, "(import {:?} {:?} (func {signature}))", name.0, name.1)?;
        write!(functions, "(func (export {export:?}) {signature} (call {index} {args}))")?;
        seen.push(name);
    }
    Ok(text + &functions + ")")
}

/// The relay's instance, which is made at the first call.
fn relay(caller: &mut Caller<Recorder>) -> wasmtime::Result<Instance> {
    fn wasi<'a>(caller: &'a mut Caller<Recorder>) -> &'a mut Wasi {
        caller.data_mut().wasi.as_mut().expect("only a command has a relay")
    }
    if let Some(instance) = wasi(caller).instance {
        return Ok(instance);
    }
    let (mut linker, relay) = (wasi(caller).linker.clone(), wasi(caller).relay.clone());
    // Some of WASI's functions need no memory.
    let memory = match caller.get_export("memory") {
        Some(memory) => memory,
        None => wasmtime::Memory::new(&mut *caller, wasmtime::MemoryType::new(0, None))?.into(),
    };
    let instance =
        linker.define(&*caller, "guest", "memory", memory)?.instantiate(&mut *caller, &relay)?;
    Ok(*wasi(caller).instance.insert(instance))
}
