//! What a host may do to the state that an instance imports or exports, and an optimizer may forget.

use rand::RngExt;
use rand::rngs::StdRng;
use wasmtime::{AsContextMut, Extern, Global, Mutability, Ref, StoreContextMut, Table, Val};

use super::recorder::{Recorder, with_visible};

/// How many bytes at one end of a memory are scribbled on.
const WINDOW: usize = 4096;

/// Changes a few things, if the script says so. The choices depend only on the number of visits.
pub(super) fn meddle(mut store: StoreContextMut<Recorder>) {
    let Some(mut random) = store.data_mut().mischief.take() else { return };
    if random.random_ratio(1, 8) && !std::mem::replace(&mut store.data_mut().has_grown, true) {
        grow(&mut store);
    }
    with_visible(&mut store, |visible, store| {
        for memory in visible.public.memories.values() {
            memory.change(&mut *store, |bytes| scribble(bytes, &mut random));
        }
        for item in visible.public.cells.values() {
            match item {
                _ if !random.random_ratio(1, 4) => {}
                Extern::Global(global) => nudge(*global, &mut *store),
                Extern::Table(table) => shuffle(*table, &mut *store, &mut random),
                _ => {}
            }
        }
    });
    store.data_mut().mischief = Some(random);
}

/// Grows the memories once in a call: in an epoch callback if it can be, and else at the end. A
/// guest that never asks for a memory's size, and stays within the old one, cannot tell when.
pub(super) fn stretch(mut store: StoreContextMut<Recorder>) {
    store.data_mut().stretch_at = None;
    grow(&mut store);
}

/// Where the layout lets a memory move, this moves it.
fn grow(store: &mut StoreContextMut<Recorder>) {
    with_visible(store, |visible, store| {
        for memory in visible.public.memories.values() {
            memory.grow_by(&mut *store, 1 << 16);
        }
    });
}

/// Changes the low byte of each word, so that pointers and counts stay about what they were.
fn scribble(bytes: &mut [u8], random: &mut StdRng) {
    let start = match random.random_range(0..4) {
        0 => 0,
        1 => bytes.len().saturating_sub(WINDOW),
        _ => return,
    };
    let change: u8 = random.random_range(1..16);
    bytes[start..].iter_mut().take(WINDOW).step_by(4).for_each(|byte| *byte ^= change);
}

fn nudge(global: Global, mut store: impl AsContextMut) {
    let value = match global.get(&mut store) {
        _ if global.ty(&store).mutability() == Mutability::Const => return,
        Val::I32(value) => Val::I32(value.wrapping_add(16)),
        Val::I64(value) => Val::I64(value.wrapping_add(16)),
        Val::F32(bits) => Val::F32(bits ^ 16),
        Val::F64(bits) => Val::F64(bits ^ 16),
        Val::V128(bits) => Val::V128((bits.as_u128() ^ 16).into()),
        _ => return,
    };
    global.set(store, value).expect("it is mutable, and the type is its own");
}

/// Mostly swaps two functions, so that a table does not end up all null.
fn shuffle(table: Table, mut store: impl AsContextMut, random: &mut StdRng) {
    let size = table.size(&store).max(1);
    let (from, to) = (random.random_range(0..size), random.random_range(0..size));
    let (Some(entry @ Ref::Func(_)), Some(other)) =
        (table.get(&mut store, from), table.get(&mut store, to))
    else {
        return;
    };
    // The table's type may allow neither null nor growth.
    _ = match random.random_range(0..32) {
        0 => table.set(store, to, Ref::Func(None)),
        1..5 if size < 64 => table.grow(store, 1, entry).map(drop),
        _ => table.set(&mut store, to, entry).and_then(|()| table.set(store, from, other)),
    };
}
