//! A memory of either kind, for a host that looks at it while no guest runs.

use std::cell::UnsafeCell;

use wasmtime::{AsContextMut, SharedMemory, StoreContext, StoreContextMut};

#[derive(Clone)]
pub(super) enum Memory {
    Own(wasmtime::Memory),
    Shared(SharedMemory),
}

fn raw(memory: &SharedMemory) -> *mut [u8] {
    let cells = memory.data();
    std::ptr::slice_from_raw_parts_mut(UnsafeCell::raw_get(cells.as_ptr()), cells.len())
}

impl Memory {
    pub fn data<'a, T: 'static>(&'a self, store: impl Into<StoreContext<'a, T>>) -> &'a [u8] {
        match self {
            Memory::Own(memory) => memory.data(store),
            // SAFETY: the store that is borrowed is the only one that can run on this memory.
            Memory::Shared(memory) => unsafe { &*raw(memory) },
        }
    }

    pub fn change<T>(&self, mut store: impl AsContextMut, work: impl FnOnce(&mut [u8]) -> T) -> T {
        let store: StoreContextMut<_> = store.as_context_mut();
        work(match self {
            Memory::Own(memory) => memory.data_mut(store),
            // SAFETY: as in `data`, and the store is borrowed exclusively.
            Memory::Shared(memory) => unsafe { &mut *raw(memory) },
        })
    }

    /// Does nothing if it has reached a limit.
    pub fn grow_by(&self, store: impl AsContextMut, bytes: u64) {
        _ = match self {
            Memory::Own(memory) => {
                let pages = bytes / memory.page_size(store.as_context());
                memory.grow(store, pages)
            }
            Memory::Shared(memory) => memory.grow(bytes / memory.ty().page_size()),
        };
    }
}
