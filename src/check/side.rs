//! One instance of a module, with made-up imports, that records what each call does.
//!
//! A made-up function records its arguments, the fuel and the visible state. Then it takes its
//! first argument `a` as an address, flips the low bit of the byte there in the first visible
//! memory, if there is such a byte, and returns `a + 1` in each numeric result. So nothing in
//! memory may stay cached across it. Every other import has its type's default value.

use std::num::NonZeroU64;
use std::pin::pin;
use std::task::{Context, Poll, Waker};
use std::{fmt, mem};

use anyhow::{Context as _, Result};
use wasmtime::{
    AsContextMut, Caller, Extern, ExternType, Func, FuncType, Instance, Module, ResourceLimiter,
    Store, UpdateDeadline, Val, ValType,
};

use super::state::{Visible, cell_difference};
use super::{Call, Conditions, Script};
use crate::host::{Ending, Finish, Value};

/// The host stops a call that has called it this often.
const MOST_HOST_CALLS: usize = 10_000;
/// Host calls stop recording the state once this many bytes have been hashed during one call.
const MOST_HASHED: usize = 64 << 20;
/// Growth beyond this size is refused, as the specification allows.
const MOST_TABLE_ENTRIES: usize = 100_000;

pub(super) struct Side {
    store: Store<Recorder>,
    instance: Option<Instance>,
}

/// What one call did.
pub(super) struct Trace {
    pub finish: Finish,
    pub host_calls: Vec<HostCall>,
    pub yields: u64,
    pub cancelled: bool,
}

pub(super) struct HostCall {
    pub call: Call,
    /// The fuel spent so far.
    pub fuel: Option<u64>,
    /// A hash of the visible state.
    pub state: Option<u64>,
}

impl fmt::Display for HostCall {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "`{}`", self.call)
    }
}

#[derive(Default)]
struct Recorder {
    visible: Visible,
    margin: usize,
    /// The fuel that the current call began with.
    budget: u64,
    host_calls: Vec<HostCall>,
    hashed: usize,
}

impl Side {
    /// Instantiates `module`, which may itself trap.
    pub fn start(module: &Module, script: &Script, fuel: u64) -> Result<(Side, Trace)> {
        let recorder = Recorder { margin: script.margin, ..Recorder::default() };
        let mut store = Store::new(module.engine(), recorder);
        store.limiter(|recorder| recorder);
        store.set_epoch_deadline(1);
        let mut side = Side { store, instance: None };
        side.refuel(fuel)?;
        let result = side.instantiate(module, script).map(|()| Ending::Returned(Vec::new()));
        let trace = side.trace(result);
        Ok((side, trace))
    }

    pub fn is_instantiated(&self) -> bool {
        self.instance.is_some()
    }

    fn instantiate(&mut self, module: &Module, script: &Script) -> wasmtime::Result<()> {
        let store = &mut self.store;
        let mut imports = Vec::new();
        for import in module.imports() {
            let name = format!("{}.{}", import.module(), import.name());
            let item = match import.ty() {
                ExternType::Func(ty) => made_up_function(store, name.clone(), ty),
                other => other.default_value(&mut *store)?,
            };
            store.data_mut().visible.add(name, item.clone());
            imports.push(item);
        }
        let instance = Instance::new(&mut *store, module, &imports)?;
        let exports = instance.exports(&mut *store);
        let exports: Vec<_> =
            exports.map(|item| (item.name().into(), item.into_extern())).collect();
        with_visible(store, |visible, store| {
            exports.into_iter().for_each(|(name, item)| visible.add(name, item));
            script.noise.into_iter().for_each(|seed| visible.add_noise(&mut *store, seed));
        });
        self.instance = Some(instance);
        Ok(())
    }

    /// Makes a call with `fuel`, unless the conditions give it less.
    pub fn call(&mut self, call: &Call, fuel: u64, conditions: Conditions) -> Result<Trace> {
        let instance = self.instance.context("the module is not instantiated")?;
        let function = instance.get_func(&mut self.store, &call.export);
        let function =
            function.with_context(|| format!("no function {:?} is exported", call.export))?;
        let ty = function.ty(&self.store);
        let args = Value::to_vals(&call.args, ty.params());
        let args = args.with_context(|| format!("cannot call `{call}`"))?;
        let mut results = vec![Val::I32(0); ty.results().len()];

        self.refuel(if let Conditions::Budget(budget) = conditions { budget } else { fuel })?;
        let store = &mut self.store;
        if conditions == Conditions::EpochCallbacks {
            store.epoch_deadline_callback(|_| Ok(UpdateDeadline::Continue(0)));
            store.set_epoch_deadline(0);
        }
        let (result, yields) = match conditions {
            Conditions::Yields { interval, cancel_at } => {
                store.fuel_async_yield_interval(Some(interval.get()))?;
                drive(function.call_async(&mut *store, &args, &mut results), cancel_at)
            }
            _ => (Some(function.call(&mut *store, &args, &mut results)), 0),
        };
        let cancelled = result.is_none();
        let result = result.unwrap_or_else(|| Err(wasmtime::format_err!("cancelled at a yield")));
        let result = result.map(|()| Ending::Returned(values(store, &results)));
        Ok(Trace { yields, cancelled, ..self.trace(result) })
    }

    fn refuel(&mut self, fuel: u64) -> Result<()> {
        self.store.data_mut().budget = fuel;
        if self.store.engine().get_consume_fuel() {
            self.store.set_fuel(fuel)?;
        }
        Ok(())
    }

    fn trace(&mut self, result: wasmtime::Result<Ending>) -> Trace {
        self.store.take_pending_exception();
        let left = self.store.get_fuel().ok();
        let recorder = self.store.data_mut();
        recorder.hashed = 0;
        Trace {
            finish: Finish::new(result, recorder.spent(left)),
            host_calls: mem::take(&mut recorder.host_calls),
            yields: 0,
            cancelled: false,
        }
    }

    /// The first difference between this side's visible state and stock's.
    pub fn state_difference(&mut self, stock: &mut Side) -> Option<String> {
        let cells = |side: &mut Side| with_visible(&mut side.store, |v, store| v.read_cells(store));
        cell_difference(&cells(self), &cells(stock)).or_else(|| {
            let Recorder { visible, margin, .. } = self.store.data();
            let theirs = (&stock.store.data().visible, &stock.store);
            visible.memory_difference(&self.store, theirs, *margin)
        })
    }
}

/// Polls a call until it ends or reaches yield number `cancel_at`, and counts its yields.
fn drive<T>(call: impl Future<Output = T>, cancel_at: Option<NonZeroU64>) -> (Option<T>, u64) {
    let mut call = pin!(call);
    let mut yields = 0;
    while cancel_at.is_none_or(|at| yields < at.get()) {
        match call.as_mut().poll(&mut Context::from_waker(Waker::noop())) {
            Poll::Ready(result) => return (Some(result), yields),
            Poll::Pending => yields += 1,
        }
    }
    (None, yields)
}

/// Lends out the visible items together with the store that holds them.
fn with_visible<S: AsContextMut<Data = Recorder>, T>(
    store: &mut S,
    work: impl FnOnce(&mut Visible, &mut S) -> T,
) -> T {
    let mut visible = mem::take(&mut store.as_context_mut().data_mut().visible);
    let result = work(&mut visible, store);
    store.as_context_mut().data_mut().visible = visible;
    result
}

fn values(store: &mut impl AsContextMut<Data = Recorder>, vals: &[Val]) -> Vec<Value> {
    with_visible(store, |visible, store| {
        vals.iter().map(|v| visible.value(&mut *store, v)).collect()
    })
}

fn made_up_function(store: &mut Store<Recorder>, name: String, ty: FuncType) -> Extern {
    let function = Func::new(store, ty.clone(), move |mut caller, args, results| {
        record(&mut caller, &name, args)?;
        let address = match args.first() {
            Some(&Val::I32(address)) => u64::from(address as u32),
            Some(&Val::I64(address)) => address as u64,
            _ => 0,
        };
        let memory = caller.data().visible.memories().next();
        if let Some((memory, at)) = memory.zip(usize::try_from(address).ok())
            && let Some(byte) = memory.data_mut(&mut caller).get_mut(at)
        {
            *byte ^= 1;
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
        Ok(())
    });
    function.into()
}

fn record(caller: &mut Caller<'_, Recorder>, name: &str, args: &[Val]) -> wasmtime::Result<()> {
    let &Recorder { margin, hashed, ref host_calls, .. } = caller.data();
    wasmtime::ensure!(
        host_calls.len() < MOST_HOST_CALLS,
        "{MOST_HOST_CALLS} host calls are enough"
    );
    let call = Call { export: name.into(), args: values(caller, args) };
    let digest = (hashed < MOST_HASHED)
        .then(|| with_visible(caller, |visible, caller| visible.digest(caller, margin)));
    let left = caller.get_fuel().ok();
    let recorder = caller.data_mut();
    recorder.hashed += digest.map_or(0, |(_, work)| work);
    let (fuel, state) = (recorder.spent(left), digest.map(|(hash, _)| hash));
    recorder.host_calls.push(HostCall { call, fuel, state });
    Ok(())
}

impl Recorder {
    fn spent(&self, left: Option<u64>) -> Option<u64> {
        // Wrong code may have gained fuel, which has to show as a difference.
        left.map(|left| self.budget.wrapping_sub(left))
    }
}

impl ResourceLimiter for Recorder {
    fn memory_growing(
        &mut self,
        from: usize,
        to: usize,
        _: Option<usize>,
    ) -> wasmtime::Result<bool> {
        // A memory may start at any size, since untouched pages cost nothing. It may grow for as
        // long as all of it is compared.
        Ok(from == 0 || to / 2 <= self.margin)
    }

    fn table_growing(&mut self, _: usize, to: usize, _: Option<usize>) -> wasmtime::Result<bool> {
        Ok(to <= MOST_TABLE_ENTRIES)
    }
}
