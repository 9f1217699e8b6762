//! What the output is for: which checks it carries, and how its memories are laid out.

use std::sync::Arc;
use wasmparser::Operator;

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
