//! What each operation reads and writes, and whether it can trap. No pass keeps its own list.

use super::{Addressing, Function, Inst, IntOp, Op};
use std::ops::BitOr;

/// A set of kinds of state. All memories count as one, and so do all globals and all tables.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct State(u8);

impl State {
    pub const NONE: State = State(0);
    /// The contents of memories.
    pub const MEMORY: State = State(1);
    /// The lengths and host addresses of memories.
    pub const SHAPE: State = State(2);
    pub const GLOBALS: State = State(4);
    /// Tables, and passive segments of either kind.
    pub const TABLES: State = State(8);
    /// The fuel counter in the store.
    pub const FUEL: State = State(16);
    pub const EPOCH: State = State(32);
    /// The fields of structs and the elements of arrays.
    pub const OBJECTS: State = State(64);
    pub const ALL: State = State(127);
    /// How many kinds there are.
    pub const KINDS: usize = 7;

    pub fn overlaps(self, other: State) -> bool {
        self.0 & other.0 != 0
    }

    /// The kinds in this set, each as a number below [`State::KINDS`].
    pub fn kinds(self) -> impl Iterator<Item = usize> {
        (0..State::KINDS).filter(move |kind| self.0 >> kind & 1 != 0)
    }
}

impl BitOr for State {
    type Output = State;

    fn bitor(self, other: State) -> State {
        State(self.0 | other.0)
    }
}

/// The host can look at everything after a trap, and each trap has its own code and offset. So a
/// trap stays in order with every write and every other trap.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Effects {
    pub reads: State,
    pub writes: State,
    pub traps: bool,
}

impl Effects {
    pub const PURE: Effects = Effects { reads: State::NONE, writes: State::NONE, traps: false };
    /// Unknown code runs.
    pub const HOST: Effects = Effects { reads: State::ALL, writes: State::ALL, traps: true };

    /// Whether it may run anywhere that its operands are defined, any number of times.
    pub fn is_pure(self) -> bool {
        self == Effects::PURE
    }

    /// Whether it may be dropped when nothing uses its results.
    pub fn is_removable(self) -> bool {
        self.writes == State::NONE && !self.traps
    }

    /// Whether the two must stay in order.
    pub fn interferes(self, other: Effects) -> bool {
        let disturbs = |a: Effects, b: Effects| {
            a.writes.overlaps(b.reads | b.writes) || (a.traps && !b.is_removable())
        };
        disturbs(self, other) || disturbs(other, self)
    }
}

impl BitOr for Effects {
    type Output = Effects;

    fn bitor(self, other: Effects) -> Effects {
        Effects {
            reads: self.reads | other.reads,
            writes: self.writes | other.writes,
            traps: self.traps || other.traps,
        }
    }
}

impl Op {
    #[inline]
    pub fn effects(self) -> Effects {
        let reads = |reads| Effects { reads, ..Effects::PURE };
        let writes = |writes| Effects { writes, ..Effects::PURE };
        let traps_if = |traps| Effects { traps, ..Effects::PURE };
        let traps = traps_if(true);
        match self {
            Op::Int(op, _) => traps_if(op.divides()),
            Op::Numeric(op) => traps_if(op.can_trap()),
            Op::Compare(..)
            | Op::Wide(_)
            | Op::Lane(..)
            | Op::Shuffle(_)
            | Op::Select
            | Op::SpectreSelect
            | Op::MulHigh { .. }
            | Op::GlobalConst(_)
            | Op::RefIsNull
            | Op::RefFunc(_)
            | Op::RefTest(_)
            | Op::MemoryBase { fixed: true, .. } => Effects::PURE,
            Op::Access(access) => {
                // Counting a shared load as a write keeps it from being merged, moved or dropped.
                let touch = if access.kind.is_store() || access.shared { writes } else { reads };
                let checked = access.addressing != Addressing::Proven;
                touch(State::MEMORY) | reads(State::SHAPE) | traps_if(checked)
            }
            Op::Atomic(op, _) if op.is_the_runtimes() => Effects::HOST,
            Op::Atomic(_, access) => {
                let checked = access.addressing != Addressing::Proven;
                reads(State::MEMORY | State::SHAPE) | writes(State::MEMORY) | traps_if(checked)
            }
            // Another thread can grow the memory at any time, so each reading is a new one.
            Op::Fence | Op::SharedSize(_) | Op::SharedLength(_) => {
                reads(State::MEMORY | State::SHAPE) | writes(State::MEMORY)
            }
            Op::Ref(op, _) => op.effects(),
            Op::GlobalGet(_) => reads(State::GLOBALS),
            Op::GlobalSet(_) => writes(State::GLOBALS),
            Op::MemorySize(_) | Op::MemoryLength(_) | Op::MemoryBase { fixed: false, .. } => {
                reads(State::SHAPE)
            }
            Op::MemoryFill(_) | Op::MemoryCopy { .. } | Op::MemoryInit { .. } => {
                reads(State::MEMORY | State::SHAPE | State::TABLES) | writes(State::MEMORY) | traps
            }
            Op::TableSize(_) => reads(State::TABLES),
            Op::TableGet(_) => reads(State::TABLES) | traps,
            Op::TableSet(_) | Op::TableFill(_) | Op::TableCopy { .. } | Op::TableInit { .. } => {
                writes(State::TABLES) | traps
            }
            Op::DataDrop(_) | Op::ElemDrop(_) => writes(State::TABLES),
            Op::FuelLoad => reads(State::FUEL),
            Op::FuelStore => writes(State::FUEL),
            Op::EpochDeadline | Op::PollCount => reads(State::EPOCH),
            Op::Kernel { .. } => reads(State::MEMORY | State::SHAPE) | writes(State::MEMORY),
            // Counting this as a write keeps it from being merged or hoisted.
            Op::EpochNow => writes(State::EPOCH),
            Op::TrapIf(_) | Op::RefCast(_) => traps,
            // Growing asks the host's resource limiter, and runs the store's call hooks.
            Op::Call(_)
            | Op::Catch(_)
            | Op::MemoryGrow(_)
            | Op::TableGrow(_)
            | Op::FuelCheck
            | Op::EpochCheck
            | Op::Refuel
            | Op::NewEpoch => Effects::HOST,
        }
    }
}

impl Function {
    /// As [`Op::effects`], but a division by a harmless constant does not trap.
    #[inline]
    pub fn effects(&self, inst: Inst) -> Effects {
        let data = &self[inst];
        if let Op::Int(op, width) = data.op
            && op.divides()
            && let Some(divisor) = self.as_int(data.args[1])
            && divisor != 0
            && (op != IntOp::DivS || divisor != width.mask())
        {
            return Effects::PURE;
        }
        data.op.effects()
    }
}
