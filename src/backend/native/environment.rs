//! One core module as Wasmtime lays it out, and the [`Target`] that follows from that.

use super::spectre::Region;
use super::{Loader, kernel};
use crate::target::{FuelCosts, Machine, MemoryLayout, Target, Vectors};
use rustc_hash::FxHashMap;
use std::sync::Arc;
use target_lexicon::Architecture;
use wasmparser::Operator;
use wasmtime_environ::{
    Memory, MemoryKind, MemoryTunables, Module, ModuleInternedTypeIndex, ModuleTranslation,
    ModuleTypesBuilder, VMOffsets,
};

pub struct Environment<'a> {
    pub loader: &'a Loader,
    pub translation: &'a ModuleTranslation<'a>,
    pub module: &'a Module,
    pub types: &'a ModuleTypesBuilder,
    pub offsets: VMOffsets<u8>,
    type_numbers: FxHashMap<ModuleInternedTypeIndex, u32>,
}

impl<'a> Environment<'a> {
    pub fn new(
        loader: &'a Loader,
        translation: &'a ModuleTranslation<'a>,
        types: &'a ModuleTypesBuilder,
    ) -> Self {
        let module = &translation.module;
        let offsets = VMOffsets::new(loader.isa.pointer_bytes(), module);
        // Without GC the validator may leave equal types apart. With it, it merges them, and those
        // that only look alike are distinct.
        let mut firsts = FxHashMap::default();
        let number = |ty: ModuleInternedTypeIndex| match loader.features.gc() {
            true => (ty, ty.as_u32()),
            false => (ty, *firsts.entry(&types[ty]).or_insert(ty.as_u32())),
        };
        let interned = module.types.values().map(|ty| ty.unwrap_module_type_index());
        let type_numbers = interned.map(number).collect();
        Environment { loader, translation, module, types, offsets, type_numbers }
    }

    /// A number that two of the module's types share exactly if they are equal.
    pub fn type_number(&self, ty: ModuleInternedTypeIndex) -> u32 {
        self.type_numbers[&ty]
    }

    pub fn target(&self, vector_bits: Option<u32>) -> Target {
        let tunables = &self.loader.tunables;
        let signals = tunables.signals_based_traps;
        let spectre = signals && self.loader.isa.flags().enable_heap_access_spectre_mitigation();
        let memories = self.module.memories.values().map(|memory| self.layout(memory)).collect();
        Target {
            fuel: tunables.consume_fuel.then(|| self.fuel_costs()),
            epochs: tunables.epoch_interruption,
            vectors: self.vectors(vector_bits.unwrap_or(u32::MAX)),
            machine: Some(Machine { signals, spectre, memories }),
            ..Target::default()
        }
    }

    /// Whether the engine keeps accesses to `region` inside it on mispredicted paths.
    pub fn hardens(&self, region: Region) -> bool {
        let flags = self.loader.isa.flags();
        match region {
            Region::Memory(_) | Region::Data(_) | Region::Objects => {
                flags.enable_heap_access_spectre_mitigation()
            }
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
            shared: memory.shared,
            indexed: None,
        }
    }

    /// Only what the artifact records is used, so a loader refuses it on a lesser machine.
    fn vectors(&self, most_bits: u32) -> Option<Vectors> {
        let (isa, flags) = (&self.loader.isa, self.loader.isa.isa_flags());
        let has =
            |name: &str| flags.iter().any(|flag| flag.name == name && flag.as_bool() == Some(true));
        let is_x86 = isa.triple().architecture == Architecture::X86_64;
        if most_bits < 128
            || (is_x86 && !["has_ssse3", "has_sse41", "has_sse42"].into_iter().all(has))
        {
            return None;
        }
        let is_wide = most_bits >= 256 && ["has_avx", "has_avx2"].into_iter().all(has);
        // No flag stands for AVX-512BW, but every processor with VBMI or BITALG has it.
        let has_pairs = most_bits >= 512
            && ["has_avx512f", "has_avx512dq"].into_iter().all(has)
            && ["has_avx512vbmi", "has_avx512bitalg"].into_iter().any(has);
        Some(if is_wide {
            Vectors { groups: 2, has_pairs, accepts: kernel::accepts }
        } else {
            Vectors::NARROW
        })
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
