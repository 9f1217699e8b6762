//! One instance of a module, under a host that records what each call does.

use std::mem;
use std::num::NonZeroU64;
use std::pin::pin;
use std::task::{Context, Poll, Waker};

use anyhow::{Context as _, Result};
use wasmtime::{
    AsContextMut, Extern, ExternType, Func, Instance, Module, Store, UpdateDeadline, Val,
};

use super::counter::{self, CANCELLED, Counter, ENGINE_FUEL_FACTOR, INITIAL_FUEL};
use super::recorder::{Recorder, at_epoch_check, at_yield, values, with_visible};
use super::state::cell_difference;
use super::trace::Trace;
use super::{Call, Conditions, Script, imports, meddle};
use crate::Meter;
use crate::host::{Ending, Finish, Value};

pub(super) struct Side {
    store: Store<Recorder>,
    instance: Option<Instance>,
}

impl Side {
    /// Instantiates `module`, which may itself trap.
    pub fn start(module: &Module, script: &Script, fuel: u64) -> Result<(Side, Trace)> {
        Side::start_with(None, module, script, fuel)
    }

    /// As [`start`](Self::start). With a `meter`, the fuel in question is the module's own count.
    pub fn start_with(
        meter: Option<&Meter>,
        module: &Module,
        script: &Script,
        fuel: u64,
    ) -> Result<(Side, Trace)> {
        let mut store = Store::new(module.engine(), Recorder::new(script));
        store.data_mut().counter = meter.cloned().map(Counter::new);
        store.limiter(|recorder| recorder);
        store.set_epoch_deadline(1);
        let wasi = script.wasi.as_ref().map(|how| imports::Wasi::new(module, how));
        store.data_mut().wasi = wasi.transpose()?;
        let mut side = Side { store, instance: None };
        side.refuel(if meter.is_some() { INITIAL_FUEL } else { fuel }, fuel)?;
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
            let refuels = store.data().counter.as_ref().is_some_and(|it| it.provides(&import));
            let item = match import.ty() {
                _ if refuels => counter::refuel(store).into(),
                ExternType::Func(ty) => imports::function(store, name.clone(), ty).into(),
                other => other.default_value(&mut *store)?,
            };
            store.data_mut().visible.add(&name, item.clone());
            imports.push(item);
        }
        let instance = Instance::new(&mut *store, module, &imports)?;
        let exports = instance.exports(&mut *store);
        let mut exports: Vec<_> =
            exports.map(|item| (item.name().to_owned(), item.into_extern())).collect();
        if let Some(counter) = &mut store.data_mut().counter {
            exports.retain(|(name, item)| !counter.claims(name, item));
        }
        with_visible(store, |visible, store| {
            exports.into_iter().for_each(|(name, item)| visible.add(&name, item));
            script.noise.into_iter().for_each(|seed| visible.public.add_noise(&mut *store, seed));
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

        let budget = if let Conditions::Budget(budget) = conditions { budget } else { fuel };
        self.refuel(budget, fuel)?;
        let store = &mut self.store;
        counter::begin_call(store, budget, conditions.yields())?;
        if conditions == Conditions::EpochCallbacks {
            store.epoch_deadline_callback(|store| {
                at_epoch_check(store);
                Ok(UpdateDeadline::Continue(0))
            });
            store.set_epoch_deadline(0);
        }
        let (result, yields) = match conditions {
            _ if store.data().counter.is_some() => {
                let result = function.call(&mut *store, &args, &mut results);
                let result = result.map_err(|error| counter::explain(store, error));
                let counter = store.data().counter.as_ref().expect("it was there before");
                ((!counter.is_cancelled()).then_some(result), counter.yields)
            }
            Conditions::Yields { interval, cancel_at } => {
                store.fuel_async_yield_interval(Some(interval.get()))?;
                drive(store, function, (&args, &mut results), cancel_at)
            }
            _ => (Some(function.call(&mut *store, &args, &mut results)), 0),
        };
        if conditions == Conditions::EpochCallbacks && store.data().stretch_at.is_some() {
            meddle::stretch(store.as_context_mut());
        }
        let cancelled = result.is_none();
        let result = result.unwrap_or_else(|| Err(wasmtime::format_err!("{CANCELLED}")));
        let result = result.map(|()| Ending::Returned(values(store, &results)));
        Ok(Trace { yields, cancelled, ..self.trace(result) })
    }

    /// `ample` is more than the call needs.
    fn refuel(&mut self, budget: u64, ample: u64) -> Result<()> {
        self.store.data_mut().begin_call(budget);
        if self.store.engine().get_consume_fuel() {
            let is_metered = self.store.data().counter.is_some();
            let fuel = if is_metered { ample.saturating_mul(ENGINE_FUEL_FACTOR) } else { budget };
            self.store.set_fuel(fuel)?;
        }
        Ok(())
    }

    fn trace(&mut self, result: wasmtime::Result<Ending>) -> Trace {
        self.store.take_pending_exception();
        let left = counter::fuel_left(&mut self.store);
        let recorder = self.store.data_mut();
        Trace {
            finish: Finish::new(result, recorder.spent(left)),
            visits: mem::take(&mut recorder.visits),
            yields: 0,
            cancelled: false,
            epoch_callbacks: mem::take(&mut recorder.epoch_callbacks),
        }
    }

    /// `None` if instantiation failed, too.
    pub fn export(&mut self, name: &str) -> Option<Extern> {
        self.instance?.get_export(&mut self.store, name)
    }

    pub fn store(&mut self) -> &mut Store<Recorder> {
        &mut self.store
    }

    /// The bytes of a private memory. There are none if instantiation failed.
    pub fn memory(&self, name: &str) -> &[u8] {
        let memory = self.store.data().visible.private.memories.get(name);
        memory.map_or(&[], |memory| memory.data(&self.store))
    }

    /// The first difference between this side's state, or what it has printed, and stock's.
    pub fn state_difference(&mut self, stock: &mut Side, sees_private: bool) -> Option<String> {
        let printed = self.store.data().wasi.as_ref().zip(stock.store.data().wasi.as_ref());
        printed.and_then(|(ours, theirs)| ours.output_difference(theirs)).or_else(|| {
            [false, true].into_iter().filter(|&private| sees_private || !private).find_map(
                |private| {
                    let cells = |side: &mut Side| {
                        with_visible(&mut side.store, |visible, store| {
                            visible.part_mut(private).read_cells(store)
                        })
                    };
                    cell_difference(&cells(self), &cells(stock)).or_else(|| {
                        let Recorder { visible, margin, .. } = self.store.data();
                        let theirs = (stock.store.data().visible.part(private), &stock.store);
                        visible.part(private).memory_difference(&self.store, theirs, *margin)
                    })
                },
            )
        })
    }
}

/// Polls a call until it ends or reaches yield number `cancel_at`, and counts its yields.
fn drive(
    store: &mut Store<Recorder>,
    function: Func,
    (args, results): (&[Val], &mut [Val]),
    cancel_at: Option<NonZeroU64>,
) -> (Option<wasmtime::Result<()>>, u64) {
    // A host gets the store at a fuel yield through a call hook, which is a feature of Wasmtime that
    // slows every host call. This stands in for one.
    let store = &raw mut *store;
    // SAFETY: the pointer comes from a borrow that outlasts the call.
    let mut call = pin!(function.call_async(unsafe { &mut *store }, args, results));
    let (mut yields, mut last_fuel) = (0, None);
    while cancel_at.is_none_or(|at| yields < at.get()) {
        if let Poll::Ready(result) = call.as_mut().poll(&mut Context::from_waker(Waker::noop())) {
            return (Some(result), yields);
        }
        // SAFETY: this aliases the call's borrow, but is gone before the call runs again. For more
        // than a reading of the fuel, the call waits in the runtime's `out_of_gas`, around which a
        // hook may do all that is done here, or in a collection that has only listed the stack's
        // roots. No Wasm is entered, and nothing is allocated on the GC heap.
        let store = unsafe { &mut *store };
        // The collector yields between its steps too, with no fuel spent in between. After the
        // first of them, touching the store or dropping the call corrupts the heap.
        let fuel = store.get_fuel().ok();
        if mem::replace(&mut last_fuel, fuel) != fuel {
            yields += 1;
            at_yield(store.as_context_mut());
        }
    }
    (None, yields)
}
