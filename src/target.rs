//! What the output is for: which checks it carries, and how its memories are laid out.

use crate::ir::{Builder, IntOp, Kernel, ModuleInfo, Op, Type, Value, Width};
use crate::purse::Price;
use crate::{Costs, Goal};
use std::sync::Arc;
use wasmparser::Operator;

/// How many bytes from address zero on are sure to be unmapped.
pub const NULL_PAGE: u64 = 4096;
/// The largest offset that an access to a host address is given.
pub const MOST_DISPLACEMENT: u64 = 1 << 30;

/// The target for one module. The default is portable Wasm, whose engine adds its own checks.
#[derive(Clone, Default)]
pub struct Target {
    /// Set if the code meters fuel.
    pub fuel: Option<FuelCosts>,
    /// Whether the code checks the epoch.
    pub epochs: bool,
    /// Set if the code addresses memory itself.
    pub machine: Option<Machine>,
    /// Set if loops may be vectorized.
    pub vectors: Option<Vectors>,
    /// Whether debug information is to follow the code. It makes no difference to the code.
    pub keeps_lines: bool,
    pub goal: Goal,
    /// What the engine bills for the operators of Wasm output.
    pub costs: Costs,
    pub price: Price,
}

#[derive(Clone, Copy)]
pub struct Vectors {
    /// The most groups of 128 bits in a kernel.
    pub groups: usize,
    /// Whether the machine has room for two rounds of that many at once.
    pub has_pairs: bool,
    /// Whether the back end takes this kernel, which has more than one.
    pub accepts: fn(&Kernel) -> bool,
}

impl Vectors {
    /// Those of Wasm itself.
    pub const NARROW: Vectors = Vectors { groups: 1, has_pairs: false, accepts: |_| false };
}

impl Target {
    /// One for each of the module's memories.
    pub fn layouts(&self, module: &ModuleInfo) -> Vec<MemoryLayout> {
        let portable = |memory: &wasmparser::MemoryType| {
            let page_bits = memory.page_size_log2.unwrap_or(16);
            MemoryLayout {
                minimum: memory.initial.saturating_mul(1 << page_bits),
                maximum: u64::MAX,
                reservation: 0,
                guard: 0,
                paged: false,
                moves: false,
                shared: memory.shared,
                indexed: Width::of(memory.index_type()).map(|width| (width, page_bits)),
            }
        };
        let layouts = self.machine.as_ref().map(|machine| machine.memories.clone());
        layouts.unwrap_or_else(|| module.memories.iter().map(portable).collect())
    }
}

#[derive(Clone)]
pub struct FuelCosts {
    /// The fixed cost of an operator.
    pub operator: Arc<dyn Fn(&Operator) -> i64 + Send + Sync>,
    /// What an operator that takes a size costs for each byte, page or element of it.
    pub per_unit: Arc<dyn Fn(&Operator) -> u8 + Send + Sync>,
}

#[derive(Clone, Debug)]
pub struct Machine {
    /// Whether a fault at null or in a guard region becomes a trap.
    pub signals: bool,
    /// Whether addresses must stay in the sandbox however branches are predicted. Needs `signals`.
    pub spectre: bool,
    /// One for each of the module's memories.
    pub memories: Vec<MemoryLayout>,
}

/// Sizes are in bytes.
#[derive(Clone, Copy, Debug)]
pub struct MemoryLayout {
    pub minimum: u64,
    /// The most that its type allows, or `u64::MAX`.
    pub maximum: u64,
    /// The address space set aside for it, not counting the guard region after that.
    pub reservation: u64,
    pub guard: u64,
    /// Whether an access between its length and the end of its guard region faults and traps.
    pub paged: bool,
    /// Whether its host address can change when it grows.
    pub moves: bool,
    /// Whether another thread can grow it at any time.
    pub shared: bool,
    /// In Wasm output there are no host addresses, and indices stand in for them. Then this has
    /// their width, and the base-2 logarithm of the page size.
    pub indexed: Option<(Width, u32)>,
}

impl MemoryLayout {
    /// Whether an access that reaches `reach` bytes past an index of at most `highest` either
    /// succeeds or faults in this memory's own address space, and so needs no check.
    pub fn faults_up_to(&self, highest: u64, reach: u64) -> bool {
        // A memory that moves is only known to keep its reservation if that covers all 32 bits,
        // which is when Wasmtime relies on it too.
        let keeps_reservation =
            !self.moves || self.reservation.saturating_add(self.guard) >= 1 << 32;
        let mapped =
            if keeps_reservation { self.reservation.max(self.minimum) } else { self.minimum };
        let end = highest.checked_add(reach);
        self.paged && end.is_some_and(|end| end <= mapped.saturating_add(self.guard))
    }

    /// Emits the current host address of `memory`, which has this layout.
    pub fn base(&self, b: &mut Builder, memory: u32) -> Value {
        match self.indexed {
            Some(_) => b.i64(0),
            None => b.value(Op::MemoryBase { memory, fixed: !self.moves }, &[], Type::I64),
        }
    }

    /// Emits the current length of `memory`, which has this layout.
    pub fn length(&self, b: &mut Builder, memory: u32) -> Value {
        if let Some((width, page_bits)) = self.indexed {
            let pages = b.value(Op::MemorySize(memory), &[], width.ty());
            let pages = b.resize(pages, Width::W64);
            return b.int_imm(IntOp::Shl, pages, page_bits.into());
        }
        match self.minimum == self.maximum {
            true => b.i64(self.minimum),
            false if self.shared => b.value(Op::SharedLength(memory), &[], Type::I64),
            false => b.value(Op::MemoryLength(memory), &[], Type::I64),
        }
    }
}
