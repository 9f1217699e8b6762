//! What an instruction does, and its types.

use super::{
    AccessKind, AtomicOp, Cmp, IntOp, LaneOp, ModuleInfo, Numeric, RefOp, Type, WideOp, Width,
    reference_to,
};
use smallvec::SmallVec;
use std::iter::repeat_n;
use wasmparser::RefType;

/// Immediates are indices into the module's own index spaces.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Op {
    Int(IntOp, Width),
    Compare(Cmp, Width),
    Numeric(Numeric),
    Wide(WideOp),
    Lane(LaneOp, u8),
    Shuffle([u8; 16]),
    /// Operands as in Wasm: the value if true, the value if false, the condition.
    Select,
    Access(Access),
    /// The kind of the access is the plain load that has its size and type.
    Atomic(AtomicOp, Access),
    Fence,
    /// `global.get` of a mutable global.
    GlobalGet(u32),
    /// `global.get` of an immutable global whose value is not known.
    GlobalConst(u32),
    GlobalSet(u32),
    Call(Callee),
    /// Takes the exception that has just come over an edge of [`Flow::Catch`](super::Flow::Catch).
    Catch(Catch),
    MemorySize(u32),
    /// `memory.size` of a memory that another thread can grow.
    SharedSize(u32),
    MemoryGrow(u32),
    MemoryFill(u32),
    MemoryCopy {
        to: u32,
        from: u32,
    },
    MemoryInit {
        memory: u32,
        data: u32,
    },
    DataDrop(u32),
    TableGet(u32),
    TableSet(u32),
    TableSize(u32),
    TableGrow(u32),
    TableFill(u32),
    TableCopy {
        to: u32,
        from: u32,
    },
    TableInit {
        table: u32,
        elements: u32,
    },
    ElemDrop(u32),
    RefIsNull,
    RefFunc(u32),
    RefTest(RefType),
    RefCast(RefType),
    Ref(RefOp, [u32; 2]),

    // The engine's checks, which the parser attaches where the target has them.
    /// Reads the store's fuel counter, which starts at minus the budget and climbs.
    FuelLoad,
    FuelStore,
    /// Gives back its operand, the counter, if that is negative. Otherwise the host runs, and
    /// either traps or supplies a new counter.
    FuelCheck,
    /// Runs the host if the epoch has reached its deadline.
    EpochCheck,
    /// An `i64` that changes whenever one of those two checks has run the host in this call.
    PollCount,

    // What checks are made of on a native target. The three above never reach a back end.
    /// The host address of a memory. Unless it is `fixed`, it changes when the host runs.
    MemoryBase {
        memory: u32,
        fixed: bool,
    },
    /// A memory's length in bytes, as an `i64`.
    MemoryLength(u32),
    /// The same of a shared memory. Once read, it may choose a fast path but not decide a trap.
    SharedLength(u32),
    /// The engine's epoch, which another thread can change at any time.
    EpochNow,
    EpochDeadline,
    /// The runtime's answer to a spent counter. It works on the store's counter, and may trap.
    Refuel,
    /// The runtime's answer to a passed deadline. It sets the next deadline, or traps.
    NewEpoch,
    /// [`Op::Select`] on integers, which no branch may implement and no branch may justify folding.
    SpectreSelect,
    /// Traps if its operand is not zero.
    TrapIf(Trap),
    /// The high half of the product of two `i64` values.
    MulHigh {
        signed: bool,
    },
    /// Runs one of the function's kernels. It takes the counter's end, pointers and strides, then
    /// the groups of its inputs and of its carried vectors. It gives the counter, and the latter.
    Kernel {
        number: u16,
        scalars: u16,
        inputs: u16,
        carried: u16,
    },
}

/// Only a call can raise an exception, so a throw is a call that never returns.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Callee {
    Direct(u32),
    /// The index into the table is the last operand.
    Indirect {
        ty: u32,
        table: u32,
    },
    /// The last operand is a reference to a function of this type.
    Ref(u32),
    /// Throws its operands with this tag.
    Throw(u32),
    ThrowRef,
}

/// A clause of a `try_table`. Its results are what the tag carries.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Catch {
    /// `None` fits every exception.
    pub tag: Option<u32>,
    /// Whether the exception itself is one more result.
    pub keeps: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Access {
    pub kind: AccessKind,
    pub addressing: Addressing,
    pub memory: u32,
    /// Added to the first operand without wrapping. With a host address, it fits in an `i32`.
    pub offset: u64,
    /// The base-2 logarithm of the alignment hint.
    pub align: u8,
    pub lane: u8,
    /// Whether other threads can reach the memory. Then the access is made once, as it is.
    pub shared: bool,
}

impl Access {
    /// The distance from the first operand to the end of the bytes accessed.
    pub fn reach(self) -> u64 {
        self.offset.saturating_add(self.kind.size())
    }
}

/// What the first operand of a load or store is, and so what is left of its bounds check.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Addressing {
    /// An index into the memory, with Wasm's check. It never reaches the native back end.
    Index,
    /// A host address that may be null or in a guard region. The fault is the trap.
    Faulting,
    /// A host address that is in bounds whenever control gets here.
    Proven,
}

/// The traps that are not implied by an operator.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Trap {
    Unreachable,
    MemoryOutOfBounds,
    Misaligned,
}

pub type Types = SmallVec<Type, 4>;

impl Callee {
    pub fn throws(self) -> bool {
        matches!(self, Callee::Throw(_) | Callee::ThrowRef)
    }

    /// The types of the operands and of the results.
    pub fn signature(self, module: &ModuleInfo) -> (Types, Types) {
        let (ty, index) = match self {
            Callee::Direct(function) => (module.function_type(function), None),
            Callee::Indirect { ty, table } => {
                (module.func_type(ty), Some(module.tables[table as usize].index_type()))
            }
            Callee::Ref(ty) => (module.func_type(ty), Some(reference_to(ty, true))),
            Callee::Throw(tag) => {
                return (Types::from(module.payload(tag)), Types::new());
            }
            Callee::ThrowRef => return (Types::from([Type::EXNREF]), Types::new()),
        };
        (ty.params().iter().copied().chain(index).collect(), Types::from(ty.results()))
    }
}

impl Op {
    /// The access, plain or atomic, whose address and bounds check are the function's own work.
    pub fn access_mut(&mut self) -> Option<&mut Access> {
        match self {
            Op::Access(access) => Some(access),
            Op::Atomic(op, access) if !op.is_the_runtimes() => Some(access),
            _ => None,
        }
    }

    pub fn access(mut self) -> Option<Access> {
        self.access_mut().copied()
    }

    /// The types of the operands and of the results. The selects, and operators on any reference,
    /// take theirs from `first`, the type of the first operand.
    pub fn signature(self, module: &ModuleInfo, first: impl FnOnce() -> Type) -> (Types, Types) {
        use Type::{I32, I64, V128};
        let of = |params: &[Type], results: &[Type]| (Types::from(params), Types::from(results));
        let address = |memory: u32| module.memories[memory as usize].index_type();
        let slot = |table: u32| module.tables[table as usize].index_type();
        let element = |table: u32| Type::Ref(module.tables[table as usize].element_type);
        let global = |global: u32| module.globals[global as usize].ty;
        let copy = |to, from| of(&[to, from, if to == I64 { from } else { I32 }], &[]);
        match self {
            Op::Int(_, width) => of(&[width.ty(); 2], &[width.ty()]),
            Op::Compare(_, width) => of(&[width.ty(); 2], &[I32]),
            Op::Numeric(op) => of(op.params(), &[op.result()]),
            Op::Wide(WideOp::I64Add128 | WideOp::I64Sub128) => of(&[I64; 4], &[I64; 2]),
            Op::Wide(_) => of(&[I64; 2], &[I64; 2]),
            Op::Lane(op, _) => of(op.params(), &[op.result()]),
            Op::Shuffle(_) => of(&[V128; 2], &[V128]),
            Op::Select | Op::SpectreSelect => {
                let ty = first();
                of(&[ty, ty, I32], &[ty])
            }
            Op::Access(Access { kind, addressing, memory, .. }) => {
                let base = if addressing == Addressing::Index { address(memory) } else { I64 };
                match kind.operand() {
                    Some(operand) => of(&[base, operand], kind.result().as_slice()),
                    None => of(&[base], kind.result().as_slice()),
                }
            }
            Op::Atomic(op, Access { kind, addressing, memory, .. }) => {
                let base = if addressing == Addressing::Index { address(memory) } else { I64 };
                let ty = kind.result().unwrap_or(I32);
                match op {
                    AtomicOp::Load => of(&[base], &[ty]),
                    AtomicOp::Store => of(&[base, ty], &[]),
                    AtomicOp::Cmpxchg => of(&[base, ty, ty], &[ty]),
                    AtomicOp::Wait => of(&[base, ty, I64], &[I32]),
                    _ => of(&[base, ty], &[ty]),
                }
            }
            Op::GlobalGet(index) | Op::GlobalConst(index) => of(&[], &[global(index)]),
            Op::GlobalSet(index) => of(&[global(index)], &[]),
            Op::Call(callee) => callee.signature(module),
            Op::Catch(Catch { tag, keeps }) => {
                let payload = tag.map_or(&[][..], |tag| module.payload(tag)).iter().copied();
                (Types::new(), payload.chain(keeps.then_some(Type::EXNREF)).collect())
            }
            Op::MemorySize(memory) | Op::SharedSize(memory) => of(&[], &[address(memory)]),
            Op::MemoryGrow(memory) => of(&[address(memory)], &[address(memory)]),
            Op::MemoryFill(memory) => of(&[address(memory), I32, address(memory)], &[]),
            Op::MemoryCopy { to, from } => copy(address(to), address(from)),
            Op::MemoryInit { memory, .. } => of(&[address(memory), I32, I32], &[]),
            Op::TableGet(table) => of(&[slot(table)], &[element(table)]),
            Op::TableSet(table) => of(&[slot(table), element(table)], &[]),
            Op::TableSize(table) => of(&[], &[slot(table)]),
            Op::TableGrow(table) => of(&[element(table), slot(table)], &[slot(table)]),
            Op::TableFill(table) => of(&[slot(table), element(table), slot(table)], &[]),
            Op::TableCopy { to, from } => copy(slot(to), slot(from)),
            Op::TableInit { table, .. } => of(&[slot(table), I32, I32], &[]),
            Op::RefIsNull | Op::RefTest(_) => of(&[first()], &[I32]),
            Op::RefCast(ty) => of(&[first()], &[Type::Ref(ty)]),
            Op::RefFunc(index) => of(&[], &[reference_to(module.functions[index as usize], false)]),
            Op::Ref(op, immediates) => op.signature(immediates, module, first),
            Op::Fence => of(&[], &[]),
            Op::DataDrop(_) | Op::ElemDrop(_) | Op::EpochCheck | Op::Refuel | Op::NewEpoch => {
                of(&[], &[])
            }
            Op::FuelLoad
            | Op::MemoryBase { .. }
            | Op::MemoryLength(_)
            | Op::SharedLength(_)
            | Op::PollCount
            | Op::EpochNow
            | Op::EpochDeadline => of(&[], &[I64]),
            Op::FuelStore => of(&[I64], &[]),
            Op::FuelCheck => of(&[I64], &[I64]),
            Op::TrapIf(_) => of(&[I32], &[]),
            Op::MulHigh { .. } => of(&[I64; 2], &[I64]),
            Op::Kernel { scalars, inputs, carried, .. } => {
                let list = |scalars: u16, vectors: u16| {
                    repeat_n(I64, scalars.into()).chain(repeat_n(V128, vectors.into())).collect()
                };
                (list(scalars, inputs + carried), list(1, carried))
            }
        }
    }
}
