//! One core module as Wasmtime lays it out, and the [`Target`] that follows from that.

use super::Loader;
use super::spectre::Region;
use crate::target::{FuelCosts, Machine, MemoryLayout, Target};
use std::sync::Arc;
use wasmparser::Operator;
use wasmtime_environ::{
    Memory, MemoryKind, MemoryTunables, Module, ModuleTranslation, ModuleTypesBuilder, VMOffsets,
};

pub struct Environment<'a> {
    pub loader: &'a Loader,
    pub translation: &'a ModuleTranslation<'a>,
    pub module: &'a Module,
    pub types: &'a ModuleTypesBuilder,
    pub offsets: VMOffsets<u8>,
}

impl<'a> Environment<'a> {
    pub fn new(
        loader: &'a Loader,
        translation: &'a ModuleTranslation<'a>,
        types: &'a ModuleTypesBuilder,
    ) -> Self {
        let module = &translation.module;
        let offsets = VMOffsets::new(loader.isa.pointer_bytes(), module);
        Environment { loader, translation, module, types, offsets }
    }

    pub fn target(&self) -> Target {
        let tunables = &self.loader.tunables;
        let signals = tunables.signals_based_traps;
        let spectre = signals && self.loader.isa.flags().enable_heap_access_spectre_mitigation();
        let memories = self.module.memories.values().map(|memory| self.layout(memory)).collect();
        Target {
            fuel: tunables.consume_fuel.then(|| self.fuel_costs()),
            epochs: tunables.epoch_interruption,
            machine: Some(Machine { signals, spectre, memories }),
        }
    }

    /// Whether the engine keeps accesses to `region` inside it on mispredicted paths.
    pub fn hardens(&self, region: Region) -> bool {
        let flags = self.loader.isa.flags();
        match region {
            Region::Memory(_) | Region::Data(_) => flags.enable_heap_access_spectre_mitigation(),
            Region::Table(_) | Region::Elements(_) => {
                flags.enable_table_access_spectre_mitigation()
            }
        }
    }

    pub fn layout(&self, memory: &Memory) -> MemoryLayout {
        let tunables = &self.loader.tunables;
        let sizes = MemoryTunables::new(tunables, MemoryKind::LinearMemory);
        MemoryLayout {
            minimum: memory.minimum_byte_size().unwrap_or(u64::MAX),
            maximum: memory.maximum_byte_size().unwrap_or(u64::MAX),
            reservation: sizes.reservation(),
            guard: sizes.guard_size(),
            paged: memory.can_use_virtual_memory(tunables, self.loader.isa.page_size_align_log2()),
            moves: memory.memory_may_move(&sizes),
        }
    }

    fn fuel_costs(&self) -> FuelCosts {
        let costs = self.loader.tunables.operator_cost.clone();
        let variable = costs.variable().clone();
        let per_unit = move |operator: &Operator| match operator {
            Operator::MemoryGrow { .. } => variable.memory_grow_per_page,
            Operator::MemoryFill { .. } => variable.memory_fill_per_byte,
            Operator::MemoryCopy { .. } => variable.memory_copy_per_byte,
            Operator::MemoryInit { .. } => variable.memory_init_per_byte,
            Operator::TableGrow { .. } => variable.table_grow_per_element,
            Operator::TableFill { .. } => variable.table_fill_per_element,
            Operator::TableCopy { .. } => variable.table_copy_per_element,
            Operator::TableInit { .. } => variable.table_init_per_element,
            _ => 0,
        };
        FuelCosts { operator: Arc::new(move |op| costs.cost(op)), per_unit: Arc::new(per_unit) }
    }
}
