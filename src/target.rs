//! What the output is for: which checks it carries, and how its memories are laid out.

use crate::ir::{Builder, Op, Type, Value};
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
        b.value(Op::MemoryBase { memory, fixed: !self.moves }, &[], Type::I64)
    }

    /// Emits the current length of `memory`, which has this layout.
    pub fn length(&self, b: &mut Builder, memory: u32) -> Value {
        match self.minimum == self.maximum {
            true => b.i64(self.minimum),
            false => b.value(Op::MemoryLength(memory), &[], Type::I64),
        }
    }
}
