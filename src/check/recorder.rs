//! The host's side of a store: what it notes whenever it has control, and what it allows.

use std::mem;
use std::ops::Range;

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use wasmtime::{AsContextMut, ResourceLimiter, StoreContextMut, Val};

use super::counter::{Counter, fuel_left};
use super::imports::Wasi;
use super::state::Visible;
use super::trace::Visit;
use super::{Call, Script, meddle};
use crate::host::Value;

/// The host stops a call that has called it this often, and ignores yields from then on.
const MOST_VISITS: usize = 10_000;
const MOST_VISITS_OF_A_COMMAND: usize = 10_000_000;
/// Once this many bytes have been hashed during a call, only ever fewer visits record the state.
const MOST_HASHED: usize = 64 << 20;
/// Growth beyond these limits is refused, as the specification allows. Each growth may be a copy.
const MOST_GROWTHS: u32 = 100;
const LARGEST_START: u64 = 1 << 40;
const MOST_TABLE_ENTRIES: usize = 100_000;
/// How often the host collects garbage during one call.
const MOST_COLLECTIONS: u32 = 1000;

pub(super) struct Recorder {
    pub visible: Visible,
    pub margin: usize,
    /// As in [`Script`].
    pub fixed: Vec<Range<u64>>,
    pub wasi: Option<Wasi>,
    /// Set if the module meters itself.
    pub counter: Option<Counter>,
    pub visits: Vec<Visit>,
    /// Those since the last visit.
    pub epoch_callbacks: u64,
    /// Set if the host meddles.
    pub mischief: Option<StdRng>,
    /// Whether meddling has grown the memories during this call.
    pub has_grown: bool,
    /// The number of the epoch callback that is to grow the memories, until they have grown.
    pub stretch_at: Option<u64>,
    stretches: Option<StdRng>,
    /// The fuel that the current call began with.
    budget: u64,
    hashed: usize,
    growths: u32,
    collections: u32,
}

impl Recorder {
    pub fn new(script: &Script) -> Recorder {
        Recorder {
            visible: Visible::default(),
            margin: script.margin,
            fixed: script.fixed.clone(),
            wasi: None,
            counter: None,
            visits: Vec::new(),
            epoch_callbacks: 0,
            mischief: script.meddling.map(StdRng::seed_from_u64),
            has_grown: false,
            stretch_at: None,
            stretches: script.stretches.then(|| StdRng::seed_from_u64(script.noise.unwrap_or(0))),
            budget: 0,
            hashed: 0,
            growths: 0,
            collections: 0,
        }
    }

    pub fn begin_call(&mut self, budget: u64) {
        (self.budget, self.hashed, self.has_grown, self.collections) = (budget, 0, false, 0);
        // The first check is on entry, before anything is cached.
        self.stretch_at = self.stretches.as_mut().map(|random| random.random_range(2..6));
    }

    pub fn spent(&self, left: Option<u64>) -> Option<u64> {
        // Wrong code may have gained fuel, which has to show as a difference.
        left.map(|left| self.budget.wrapping_sub(left))
    }
}

pub(super) fn at_host_call(
    mut store: StoreContextMut<Recorder>,
    name: &str,
    args: &[Val],
) -> wasmtime::Result<()> {
    let most = if store.data().wasi.is_some() { MOST_VISITS_OF_A_COMMAND } else { MOST_VISITS };
    wasmtime::ensure!(store.data().visits.len() < most, "{most} host calls are enough");
    let call = Call { export: name.into(), args: values(&mut store, args) };
    collect(&mut store);
    visit(store, Some(call));
    Ok(())
}

/// A host that does not meddle has no use for the store at a yield.
pub(super) fn at_yield(store: StoreContextMut<Recorder>) {
    if store.data().mischief.is_some() && store.data().visits.len() < MOST_VISITS / 10 {
        visit(store, None);
    }
}

pub(super) fn at_epoch_check(mut store: StoreContextMut<Recorder>) {
    let recorder = store.data_mut();
    recorder.epoch_callbacks += 1;
    if recorder.stretch_at == Some(recorder.epoch_callbacks) {
        meddle::stretch(store.as_context_mut());
    }
    collect(&mut store);
}

/// Moves or frees objects, so that a reference which is missing from a stack map goes bad.
fn collect(store: &mut StoreContextMut<Recorder>) {
    if store.data().collections < MOST_COLLECTIONS {
        store.data_mut().collections += 1;
        // It fails only if the heap cannot grow, which the guest finds out for itself.
        _ = store.gc(None);
    }
}

fn visit(mut store: StoreContextMut<Recorder>, call: Option<Call>) {
    let &Recorder { margin, hashed, ref visits, .. } = store.data();
    let looks = hashed < MOST_HASHED.min(margin.max(1 << 16).saturating_mul(32))
        || visits.len().is_power_of_two();
    let digests = looks.then(|| {
        with_visible(&mut store, |visible, store| {
            [false, true].map(|private| visible.part_mut(private).digest(&mut *store, margin))
        })
    });
    let left = fuel_left(&mut store);
    let recorder = store.data_mut();
    recorder.hashed += digests.iter().flatten().map(|(_, work)| work).sum::<usize>();
    recorder.visits.push(Visit {
        call,
        fuel: recorder.spent(left),
        state: digests.map(|digests| digests.map(|(hash, _)| hash)),
        epoch_callbacks: mem::take(&mut recorder.epoch_callbacks),
    });
    meddle::meddle(store);
}

/// Lends out the visible items together with the store that holds them.
pub(super) fn with_visible<S: AsContextMut<Data = Recorder>, T>(
    store: &mut S,
    work: impl FnOnce(&mut Visible, &mut S) -> T,
) -> T {
    let mut visible = mem::take(&mut store.as_context_mut().data_mut().visible);
    let result = work(&mut visible, store);
    store.as_context_mut().data_mut().visible = visible;
    result
}

pub(super) fn values(store: &mut impl AsContextMut<Data = Recorder>, vals: &[Val]) -> Vec<Value> {
    with_visible(store, |visible, store| {
        vals.iter().map(|v| visible.public.value(&mut *store, v)).collect()
    })
}

impl ResourceLimiter for Recorder {
    fn memory_growing(
        &mut self,
        from: usize,
        to: usize,
        _: Option<usize>,
    ) -> wasmtime::Result<bool> {
        // A memory may start large, since untouched pages cost nothing. But growth from nothing
        // looks the same, and both sides' memories have to fit in one address space.
        if (from == 0 && to as u64 <= LARGEST_START) || from == to || self.wasi.is_some() {
            return Ok(true);
        }
        self.growths += u32::from(to / 2 <= self.margin && self.growths <= MOST_GROWTHS);
        Ok(to / 2 <= self.margin && self.growths <= MOST_GROWTHS)
    }

    fn table_growing(&mut self, _: usize, to: usize, _: Option<usize>) -> wasmtime::Result<bool> {
        Ok(to <= MOST_TABLE_ENTRIES || self.wasi.is_some())
    }
}
