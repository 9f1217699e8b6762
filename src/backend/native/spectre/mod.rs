//! Proves the Spectre property of lowered code: however branches are predicted, each address lies
//! in the address space of its own memory, table or segment, or in the page at null.
//!
//! It learns nothing from a branch, a trap or a plain `select`, and shares no analysis with the
//! passes. It takes on trust which values are a region's base and length. It does not ask whether
//! those are up to date, since no prediction can make them stale.
//!
//! A wide kernel is machine code. `kernel` reads its addresses back, and `calls` puts them in the
//! caller's terms, where they are proven like any other.

mod calls;
mod kernel;
mod prover;
mod ranges;
mod sum;
mod terms;

use super::Environment;
use super::kernel::Assembled;
use crate::target::NULL_PAGE;
use anyhow::{Result, bail, ensure};
use cranelift_codegen::ir::{self as clif, ExternalName, InstructionData, Opcode};
use prover::Prover;
use sum::Sum;
use terms::{Node, Term, Terms};
use wasmtime_environ::{BuiltinFunctionIndex as Builtin, FuncKey, MemoryIndex, TableIndex};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Region {
    Memory(u32),
    Table(u32),
    Data(u32),
    Elements(u32),
    /// The GC heap.
    Objects,
}

/// What the lowering knows about a value that it got from the runtime.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Origin {
    Base(Region),
    /// In elements.
    Length(Region),
    /// Null, or the address of one of the runtime's records.
    Record,
}

pub type Origins = Vec<(clif::Value, Origin)>;

/// The address space of a region.
struct Extent {
    /// The least and the most that its length can be.
    lengths: (u64, u64),
    element_size: u64,
    /// It has the larger of its length and this many bytes, and then the guard.
    reservation: u64,
    guard: u64,
}

impl Region {
    /// Its elements have `1 << element_bits` bytes.
    pub fn element_bits(self) -> u8 {
        match self {
            Region::Memory(_) | Region::Data(_) | Region::Objects => 0,
            Region::Table(_) => 3,
            // A passive segment has room for values of any type.
            Region::Elements(_) => 4,
        }
    }

    fn extent(self, env: &Environment) -> Extent {
        let (mut lengths, mut reservation, mut guard) = ((0, u32::MAX.into()), 0, 0);
        match self {
            Region::Memory(index) => {
                let layout = env.layout(&env.module.memories[MemoryIndex::from_u32(index)]);
                lengths = (layout.minimum, layout.maximum);
                if layout.paged {
                    (reservation, guard) = (layout.reservation, layout.guard);
                }
            }
            Region::Table(index) => {
                let limits = env.module.tables[TableIndex::from_u32(index)].limits;
                lengths = (limits.min, limits.max.unwrap_or(u64::MAX));
            }
            Region::Objects => lengths = (0, 1 << 32),
            Region::Data(_) | Region::Elements(_) => {}
        }
        // No address space is larger than this.
        let most = lengths.1.min((1 << 62) >> self.element_bits()).max(lengths.0);
        let element_size = 1 << self.element_bits();
        Extent { lengths: (lengths.0, most), element_size, reservation, guard }
    }
}

/// Checks every access of `func` and its `kernels`, in each kind of region that the engine hardens.
pub fn check(
    env: &Environment,
    func: &clif::Function,
    origins: &Origins,
    kernels: &[Assembled],
) -> Result<()> {
    let mut terms = Terms::new(func, origins);
    let in_kernels = calls::accesses(func, &mut terms, kernels)?;
    let mut checker = Checker { env, terms: &terms, prover: Prover::new(env, &terms) };
    for inst in func.layout.blocks().flat_map(|block| func.layout.block_insts(block)) {
        ensure!(
            checker.allows(func, inst)?,
            "on a mispredicted path, `{}` at {} may leave the sandbox",
            func.dfg.display_inst(inst),
            func.srcloc(inst)
        );
    }
    for (call, address, access) in in_kernels {
        ensure!(
            checker.confines(address, access.offset, &Sum::constant(access.size.into())),
            "on a mispredicted path, byte {} of the kernel for {} may leave the sandbox",
            access.at,
            func.srcloc(call)
        );
    }
    Ok(())
}

struct Checker<'a> {
    env: &'a Environment<'a>,
    terms: &'a Terms,
    prover: Prover<'a>,
}

impl Checker<'_> {
    fn allows(&mut self, func: &clif::Function, inst: clif::Inst) -> Result<bool> {
        let (dfg, terms) = (&func.dfg, self.terms);
        let (data, args) = (&dfg.insts[inst], dfg.inst_args(inst));
        let (address, offset, moved) = match *data {
            InstructionData::Load { arg, offset, .. } => (arg, offset, dfg.first_result(inst)),
            InstructionData::Store { args: [value, to], offset, .. } => (to, offset, value),
            InstructionData::StoreNoOffset { args: [value, to], .. } => (to, 0.into(), value),
            InstructionData::LoadNoOffset { opcode: Opcode::AtomicLoad, .. }
            | InstructionData::AtomicRmw { .. }
            | InstructionData::AtomicCas { .. } => (args[0], 0.into(), dfg.first_result(inst)),
            InstructionData::Call { func_ref, .. } => {
                let (pointers, count) = match builtin(func, func_ref) {
                    Some(which) if which == Builtin::memory_copy() => (&args[1..3], args[3]),
                    Some(which) if which == Builtin::memory_fill() => (&args[1..2], args[3]),
                    _ => return Ok(true),
                };
                let size = self.prover.exact(terms.of(count));
                return Ok(pointers.iter().all(|&at| self.confines(terms.of(at), 0, &size)));
            }
            _ if data.opcode().can_load() || data.opcode().can_store() => {
                bail!("the Spectre checker does not know `{}`", data.opcode())
            }
            _ => return Ok(true),
        };
        let size = size(data.opcode()).unwrap_or(dfg.value_type(moved).bytes());
        // Only the runtime's own data is known to be aligned.
        let is_aligned = data.memflags().is_some_and(|flags| dfg.mem_flags[flags].aligned());
        Ok(terms.is_record(address) && is_aligned
            || terms.is_in_frame(func, address)
            || self.confines(terms.of(address), offset.into(), &Sum::constant(size.into())))
    }

    fn confines(&mut self, address: Term, offset: i64, size: &Sum) -> bool {
        // Only the base of a memory that is known to be too short is folded to null.
        if !self.env.hardens(self.terms.region(address).unwrap_or(Region::Memory(0))) {
            return true;
        }
        let address = self.prover.congruent(address).plus(1, &Sum::constant(offset.into()));
        [false, true].into_iter().any(|is_thorough| {
            self.prover.start_search(is_thorough);
            self.confines_sum(&address, size)
        })
    }

    /// Takes the pointer out of `address`, which holds modulo 2^64, and bounds the rest.
    fn confines_sum(&mut self, address: &Sum, size: &Sum) -> bool {
        let address = address.wrapped(64);
        let pointer = address.atoms().find(|&(term, _)| self.terms.region(term).is_some());
        let Some((pointer, 1)) = pointer else {
            return pointer.is_none()
                && self.fits(&address, size, &Sum::constant(NULL_PAGE.into()));
        };
        let rest = address.plus(-1, &Sum::atom(pointer));
        match self.terms[pointer] {
            Node::Origin(Origin::Base(region)) => self.fits_region(&rest, size, region),
            Node::Select { .. } => [true, false].into_iter().all(|taken| {
                let mark = self.prover.mark();
                let holds = self.prover.choose(pointer, taken).is_none_or(|arm| {
                    self.confines_sum(&rest.plus(1, &self.prover.congruent(arm)), size)
                        || self.prover.is_impossible()
                });
                self.prover.forget(mark);
                holds
            }),
            _ => false,
        }
    }

    fn fits_region(&mut self, start: &Sum, size: &Sum, region: Region) -> bool {
        let Extent { lengths, element_size, reservation, guard } = region.extent(self.env);
        let least = (i128::from(lengths.0) * i128::from(element_size)).max(reservation.into());
        let guard = Sum::constant(guard.into());
        let length = self.terms.find(Node::Origin(Origin::Length(region))).map(Sum::atom);
        let length = length.map(|length| guard.plus(element_size.into(), &length));
        let limits = length.into_iter().chain([guard.plus(1, &Sum::constant(least))]);
        limits.into_iter().any(|end| self.fits(start, size, &end))
    }

    fn fits(&mut self, start: &Sum, size: &Sum, end: &Sum) -> bool {
        self.prover.proves(&end.plus(-1, start).plus(-1, size)) && self.prover.proves(start)
    }
}

fn key(func: &clif::Function, callee: clif::FuncRef) -> Option<FuncKey> {
    let ExternalName::User(name) = func.dfg.ext_funcs[callee].name else { return None };
    let name = &func.params.user_named_funcs()[name];
    Some(FuncKey::from_raw_parts(name.namespace, name.index))
}

fn builtin(func: &clif::Function, callee: clif::FuncRef) -> Option<Builtin> {
    match key(func, callee)? {
        FuncKey::WasmToBuiltinTrampoline(builtin)
        | FuncKey::PatchableToBuiltinTrampoline(builtin) => Some(builtin),
        _ => None,
    }
}

/// How many bytes an access touches, if that is not the size of its value.
fn size(opcode: Opcode) -> Option<u32> {
    use Opcode::*;
    Some(match opcode {
        Uload8 | Sload8 | Istore8 => 1,
        Uload16 | Sload16 | Istore16 => 2,
        Uload32 | Sload32 | Istore32 => 4,
        Uload8x8 | Sload8x8 | Uload16x4 | Sload16x4 | Uload32x2 | Sload32x2 => 8,
        _ => return None,
    })
}
