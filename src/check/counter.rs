//! The host of a module that meters itself. It does with the counter what Wasmtime does with its own,
//! so that budgets, yields and readings can be compared with stock's.

use std::num::NonZeroU64;

use wasmtime::{AsContextMut, Caller, Extern, Func, Global, ImportType, Store, Trap, Val};

use super::recorder::{Recorder, at_yield};
use crate::Meter;

/// What an instance starts with: the budget of its start function, which is known to end.
pub(super) const INITIAL_FUEL: u64 = 1 << 60;
/// The engine bills the meter's own operators too. Its fuel only stops a meter that is broken.
pub(super) const ENGINE_FUEL_FACTOR: u64 = 64;
/// A module with an import gets a budget in about this many slices.
const SLICES: u64 = 8;
pub(super) const CANCELLED: &str = "cancelled at a yield";

pub(super) struct Counter {
    meter: Meter,
    /// Until the guest has called the host or is instantiated, it is out of reach.
    global: Option<Global>,
    /// The fuel that the counter has not been given yet.
    reserve: u64,
    /// The most that it is given at a time.
    interval: u64,
    /// Whether stock yields where the import is called. If not, that call has to go unnoticed.
    is_yielding: bool,
    cancel_at: Option<NonZeroU64>,
    pub yields: u64,
}

impl Counter {
    pub fn new(meter: Meter) -> Counter {
        let (global, reserve, interval, is_yielding, cancel_at, yields) = Default::default();
        Counter { meter, global, reserve, interval, is_yielding, cancel_at, yields }
    }

    pub fn is_cancelled(&self) -> bool {
        self.cancel_at.is_some_and(|at| self.yields == at.get())
    }

    /// Keeps `item` if it is the counter, which is no part of the guest's state.
    pub fn claims(&mut self, name: &str, item: &Extern) -> bool {
        let is_counter = name == self.meter.export;
        if is_counter {
            self.global = item.clone().into_global();
        }
        is_counter
    }

    pub fn provides(&self, import: &ImportType) -> bool {
        let names = self.meter.import.as_ref().map(|(module, name)| (&**module, &**name));
        names == Some((import.module(), import.name()))
    }
}

/// A start function can call the host before there is an instance to ask.
pub(super) fn find(caller: &mut Caller<Recorder>) {
    if let Some(counter) = caller.data().counter.as_ref().filter(|it| it.global.is_none()) {
        let name = counter.meter.export.clone();
        let item = caller.get_export(&name);
        item.zip(caller.data_mut().counter.as_mut()).map(|(item, it)| it.claims(&name, &item));
    }
}

/// Gives the next call `budget`, and says when it yields and when it is cancelled.
pub(super) fn begin_call(
    store: &mut Store<Recorder>,
    budget: u64,
    (interval, cancel_at): (Option<NonZeroU64>, Option<NonZeroU64>),
) -> wasmtime::Result<()> {
    let Some(counter) = &mut store.data_mut().counter else { return Ok(()) };
    let usual = if counter.meter.import.is_some() { budget / SLICES + 1 } else { budget };
    counter.interval = interval.map_or(usual, NonZeroU64::get).min(i64::MAX.cast_unsigned());
    counter.is_yielding = interval.is_some();
    let slice = budget.min(counter.interval);
    (counter.reserve, counter.cancel_at, counter.yields) = (budget - slice, cancel_at, 0);
    counter.global.map_or(Ok(()), |global| global.set(store, Val::I64(slice.cast_signed())))
}

fn read(mut store: impl AsContextMut<Data = Recorder>) -> Option<i64> {
    let global = store.as_context().data().counter.as_ref()?.global?;
    global.get(&mut store).i64()
}

/// The fuel that is left, by the module's own count if it keeps one.
pub(super) fn fuel_left(mut store: impl AsContextMut<Data = Recorder>) -> Option<u64> {
    let context = store.as_context();
    let engines = context.get_fuel().ok()?;
    let Some(&Counter { reserve, .. }) = context.data().counter.as_ref() else {
        return Some(engines);
    };
    read(&mut store).map(|left| reserve.saturating_add_signed(left))
}

/// Names the trap as Wasmtime does, if it was for lack of fuel.
pub(super) fn explain(store: &mut Store<Recorder>, error: wasmtime::Error) -> wasmtime::Error {
    let is_explicit = error.downcast_ref() == Some(&Trap::UnreachableCodeReached);
    if is_explicit && read(store) == Some(Meter::EXHAUSTED) {
        Trap::OutOfFuel.into()
    } else {
        error
    }
}

/// The import. It pays the overdraft from the reserve, yields, and hands out the next slice.
pub(super) fn refuel(store: &mut Store<Recorder>) -> Func {
    fn counter<'a>(caller: &'a mut Caller<Recorder>) -> &'a mut Counter {
        caller.data_mut().counter.as_mut().expect("only a metered module imports it")
    }
    Func::wrap(store, |mut caller: Caller<Recorder>, left: i64| {
        wasmtime::ensure!(left <= 0, "it asked for fuel with {left} left");
        let it = counter(&mut caller);
        it.reserve = it.reserve.saturating_add_signed(left);
        if it.reserve == 0 {
            return Ok(0);
        }
        if it.is_yielding {
            it.yields += 1;
            at_yield(caller.as_context_mut());
        }
        let it = counter(&mut caller);
        wasmtime::ensure!(!it.is_cancelled(), "{CANCELLED}");
        let slice = it.reserve.min(it.interval);
        it.reserve -= slice;
        Ok(slice.cast_signed())
    })
}
