//! Tables whose slots never change once the module's code can run.

use crate::ir::ModuleInfo;
use rustc_hash::FxHashMap;
use std::collections::BTreeMap;

#[derive(Default)]
pub struct ConstantTable {
    /// The slots that are known to hold a defined function, with its index and that of its type.
    slots: BTreeMap<u64, (u32, u32)>,
    by_type: FxHashMap<u32, Vec<u64>>,
    /// Whether all other slots are null.
    pub is_complete: bool,
}

impl ConstantTable {
    /// `None` stands for a slot that is not null and not known.
    pub(super) fn new(
        slots: impl Iterator<Item = (u64, Option<u32>)>,
        module: &ModuleInfo,
    ) -> Self {
        let mut table = ConstantTable { is_complete: true, ..Default::default() };
        for (slot, function) in slots {
            let Some(function) = function.filter(|&index| index >= module.imported_functions)
            else {
                table.is_complete = false;
                continue;
            };
            let ty = module.functions[function as usize];
            table.slots.insert(slot, (function, ty));
            table.by_type.entry(ty).or_default().push(slot);
        }
        table
    }

    /// The known slots and their functions, in order.
    pub fn functions(&self) -> impl ExactSizeIterator<Item = (u64, u32)> {
        self.slots.iter().map(|(&slot, &(function, _))| (slot, function))
    }

    pub fn function_at(&self, slot: u64) -> Option<u32> {
        Some(self.slots.get(&slot)?.0)
    }

    pub fn type_at(&self, slot: u64) -> Option<u32> {
        Some(self.slots.get(&slot)?.1)
    }

    /// The slots whose functions are declared with type `ty`. A call can succeed at others too:
    /// they may hold an import, a subtype, or the same type under another index.
    pub fn slots_of(&self, ty: u32) -> &[u64] {
        self.by_type.get(&ty).map_or(&[], Vec::as_slice)
    }
}
