//! The state of an instance: its memories, globals and tables.

use std::collections::BTreeMap;
use std::hash::{Hash, Hasher};
use std::ops::Range;

use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};
use rustc_hash::{FxHashMap, FxHasher};
use wasmtime::{AsContext, AsContextMut, Extern, Val};

use super::memory::Memory;
use super::private::private_name;
use crate::host::Value;

/// How many bytes at either end of a memory get noise.
const NOISE_MARGIN: usize = 64 << 10;
/// How many fields and elements are read of what one reference leads to.
const MOST_FIELDS: usize = 32;

#[derive(Default)]
pub(super) struct Visible {
    /// What is imported or exported. The host changes nothing else.
    pub public: Items,
    pub private: Items,
}

/// Each item is under the name that messages give it.
#[derive(Default)]
pub(super) struct Items {
    pub memories: BTreeMap<String, Memory>,
    /// Globals and tables.
    pub cells: BTreeMap<String, Extern>,
    /// Functions have no name that holds in two stores, so each is numbered when it is first seen.
    functions: FxHashMap<usize, usize>,
}

/// The values in each global and table.
pub(super) type Cells = Vec<(String, Vec<Value>)>;

impl Visible {
    pub fn add(&mut self, name: &str, item: Extern) {
        let (items, name) = match (private_name(name), &item) {
            (Some(name), _) => (&mut self.private, name.into()),
            (None, Extern::Memory(_) | Extern::SharedMemory(_)) => {
                (&mut self.public, format!("memory {name:?}"))
            }
            (None, _) => (&mut self.public, format!("{name:?}")),
        };
        match item {
            Extern::Memory(memory) => _ = items.memories.insert(name, Memory::Own(memory)),
            Extern::SharedMemory(memory) => _ = items.memories.insert(name, Memory::Shared(memory)),
            Extern::Global(_) | Extern::Table(_) => _ = items.cells.insert(name, item),
            _ => {}
        }
    }

    pub fn part(&self, private: bool) -> &Items {
        if private { &self.private } else { &self.public }
    }

    pub fn part_mut(&mut self, private: bool) -> &mut Items {
        if private { &mut self.private } else { &mut self.public }
    }
}

impl Items {
    fn memories(&self) -> impl Iterator<Item = &Memory> {
        self.memories.values()
    }

    pub fn value(&mut self, mut store: impl AsContextMut, val: &Val) -> Value {
        self.value_within(&mut store, val, &mut { MOST_FIELDS })
    }

    /// An object stands for what it holds, as far as `budget` goes.
    fn value_within(
        &mut self,
        mut store: &mut impl AsContextMut,
        val: &Val,
        budget: &mut usize,
    ) -> Value {
        match val {
            Val::FuncRef(Some(function)) => {
                let next = self.functions.len();
                let number = self.functions.entry(function.to_raw(store).addr()).or_insert(next);
                Value::Other(format!("function #{number}"))
            }
            Val::AnyRef(Some(any)) if let Ok(Some(small)) = any.as_i31(&mut store) => {
                Value::Other(format!("i31 {}", small.get_i32()))
            }
            _ if let Some(fields) = fields(store, val, *budget) => {
                *budget -= fields.len();
                let show = |field| self.value_within(store, field, budget).to_string();
                Value::Other(format!(
                    "{{{}}}",
                    fields.iter().map(show).collect::<Vec<_>>().join(" ")
                ))
            }
            _ => Value::from_val(val),
        }
    }

    pub fn read_cells(&mut self, mut store: impl AsContextMut) -> Cells {
        let cells = self.cells.clone();
        let read = |(name, item): (String, Extern)| {
            let vals = match item {
                Extern::Global(global) => vec![global.get(&mut store)],
                Extern::Table(table) => {
                    (0..).map_while(|index| table.get(&mut store, index)).map(Val::from).collect()
                }
                _ => unreachable!("only globals and tables are cells"),
            };
            (name, vals.iter().map(|val| self.value(&mut store, val)).collect())
        };
        cells.into_iter().map(read).collect()
    }

    /// A hash of everything, and about how many bytes went into it.
    pub fn digest(&mut self, mut store: impl AsContextMut, margin: usize) -> (u64, usize) {
        let mut hasher = FxHasher::default();
        let cells = self.read_cells(&mut store);
        cells.hash(&mut hasher);
        // Reading a cell takes as long as hashing this many bytes.
        let mut work = cells.iter().map(|(_, values)| 1024 * values.len()).sum();
        for memory in self.memories() {
            let bytes = memory.data(&store);
            bytes.len().hash(&mut hasher);
            for range in ends(bytes.len(), margin) {
                work += range.len();
                hasher.write(&bytes[range]);
            }
        }
        (hasher.finish(), work)
    }

    pub fn add_noise(&self, mut store: impl AsContextMut, seed: u64) {
        let mut random = StdRng::seed_from_u64(seed);
        for memory in self.memories() {
            memory.change(&mut store, |bytes| {
                for range in ends(bytes.len(), NOISE_MARGIN) {
                    random.fill_bytes(&mut bytes[range]);
                }
            });
        }
    }

    /// The first difference between these memories and stock's.
    pub fn memory_difference(
        &self,
        store: impl AsContext,
        (stock, stock_store): (&Items, impl AsContext),
        margin: usize,
    ) -> Option<String> {
        if self.memories.keys().ne(stock.memories.keys()) {
            return Some("it imports or exports other memories".into());
        }
        self.memories.iter().zip(stock.memories()).find_map(|((name, ours), theirs)| {
            let (ours, theirs) = (ours.data(&store), theirs.data(&stock_store));
            if ours.len() != theirs.len() {
                let (ours, theirs) = (ours.len(), theirs.len());
                return Some(format!("{name} has {ours} bytes, but stock's has {theirs}"));
            }
            let mut ranges = ends(ours.len(), margin).into_iter();
            let mut range = ranges.find(|range| ours[range.clone()] != theirs[range.clone()])?;
            let at = range.find(|&at| ours[at] != theirs[at])?;
            let (ours, theirs) = (ours[at], theirs[at]);
            Some(format!("byte {at} of {name} is {ours:#04x}, but stock's is {theirs:#04x}"))
        })
    }
}

/// The first `most` values in a struct, an array or an exception.
fn fields(store: &mut impl AsContextMut, val: &Val, most: usize) -> Option<Vec<Val>> {
    Some(match val {
        Val::ExnRef(Some(exception)) => {
            exception.fields(store.as_context_mut()).ok()?.take(most).collect()
        }
        Val::AnyRef(Some(any)) if let Some(array) = any.as_array(&*store).ok()? => {
            array.elems(store.as_context_mut()).ok()?.take(most).collect()
        }
        Val::AnyRef(Some(any)) => {
            any.as_struct(&*store).ok()??.fields(store.as_context_mut()).ok()?.take(most).collect()
        }
        _ => return None,
    })
}

/// The first difference between these globals and tables and stock's.
pub(super) fn cell_difference(ours: &Cells, stock: &Cells) -> Option<String> {
    if ours.iter().map(|(name, _)| name).ne(stock.iter().map(|(name, _)| name)) {
        return Some("it imports or exports other globals or tables".into());
    }
    let ((name, ours), (_, theirs)) =
        ours.iter().zip(stock).find(|(ours, theirs)| ours != theirs)?;
    Some(match ours.iter().zip(theirs).enumerate().find(|(_, (ours, theirs))| ours != theirs) {
        Some((_, (a, b))) if ours.len() == 1 => {
            format!("{name} holds {a}, but stock's holds {b}")
        }
        Some((at, (a, b))) => format!("entry {at} of {name} is {a}, but stock's is {b}"),
        None => format!("{name} has {} entries, but stock's has {}", ours.len(), theirs.len()),
    })
}

/// The first and the last `margin` bytes of `length`, with no byte twice.
fn ends(length: usize, margin: usize) -> [Range<usize>; 2] {
    let head = length.min(margin);
    [0..head, length.saturating_sub(margin).max(head)..length]
}
