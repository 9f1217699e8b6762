//! Assembles a [`Kernel`] of two groups as an AVX2 function. Cranelift's vectors stop at 128 bits.
//!
//! The function is a leaf that cannot trap. Its one argument is the address of a [`Frame`] in its
//! caller's stack, which holds its operands, its results and all that it spills. It changes no
//! register but the upper halves of the vector registers, which it clears.
//!
//! It bypasses Cranelift, so it does two things itself. It canonicalizes NaNs if the engine does.
//! And every address into a memory is a pointer from the guard plus a multiple of the counter, after
//! a conditional move has clamped that to its end: the same data flow as in any fast copy.

mod registers;
mod select;

use crate::ir::Kernel;
use iced_x86::code_asm::{self as asm, AsmRegister64, CodeAssembler};
use iced_x86::{IcedError, Register};
use registers::{Allocation, Operand};
use select::{Home, Selection};
use wasmtime_environ::{DefinedFuncIndex, FuncKey, StaticModuleIndex};

/// The bytes in a vector.
pub const WIDTH: u32 = 32;

const FRAME: AsmRegister64 = asm::rdi;
const COUNTER: AsmRegister64 = asm::rax;
const CLAMPED: AsmRegister64 = asm::rcx;
const CONSTANTS: AsmRegister64 = asm::rsi;
/// For pointers, and for multiples of the counter that no addressing mode has.
const SPARE: [AsmRegister64; 10] = {
    use asm::*;
    [rdx, r8, r9, r10, r11, rbx, r12, r13, r14, r15]
};

/// The scalars come first, then vectors: inputs, carried ones and scratch. The first scalar is the
/// counter's end, and the counter afterwards. Pointers and given strides follow it.
#[derive(Clone, Copy)]
pub struct Frame {
    vectors: u32,
    pub size: u32,
}

impl Frame {
    pub fn scalar(number: usize) -> u32 {
        8 * number as u32
    }

    pub fn vector(self, number: usize) -> u32 {
        self.vectors + WIDTH * number as u32
    }
}

pub struct Assembled {
    pub key: FuncKey,
    pub code: Vec<u8>,
    pub frame: Frame,
}

/// Whether [`assemble`] takes this kernel.
pub fn accepts(kernel: &Kernel) -> bool {
    indices(kernel).is_some() && Selection::new(kernel, true).is_some()
}

/// For each pointer, the register that is added to it, and its scale.
type Indices = Vec<Option<(AsmRegister64, u32)>>;

fn indices(kernel: &Kernel) -> Option<Indices> {
    let mut free = SPARE.get(kernel.strides.len()..)?.iter();
    let mut indices = Indices::new();
    for &stride in &kernel.strides {
        let earlier = kernel
            .strides
            .iter()
            .zip(&indices)
            .find(|(other, _)| stride.is_some() && **other == stride);
        indices.push(match (stride, earlier) {
            (_, Some((_, &index))) => index,
            (Some(0), _) => None,
            (Some(scale @ (1 | 2 | 4 | 8)), _) => Some((CLAMPED, scale as u32)),
            (Some(factor), _) if i32::try_from(factor).is_err() => return None,
            _ => Some((*free.next()?, 1)),
        });
    }
    i32::try_from(kernel.counter_step).is_ok().then_some(indices)
}

/// Kernels are linked under the keys of functions in modules that no input can have.
const FIRST_MODULE: u32 = 1 << 27;

/// The key of a kernel of the function whose body starts at `offset` in the input.
pub fn key(offset: u32, number: u32) -> FuncKey {
    let module = StaticModuleIndex::from_u32(FIRST_MODULE + number);
    FuncKey::DefinedWasmFunction(module, DefinedFuncIndex::from_u32(offset))
}

/// The key of the copy of a table, which is linked in the same way. No function has so many kernels.
pub fn table_key(module: u32, table: u32) -> FuncKey {
    key(module, FIRST_MODULE / 2 + table)
}

pub fn is_key(key: FuncKey) -> bool {
    matches!(key, FuncKey::DefinedWasmFunction(module, _) if module.as_u32() >= FIRST_MODULE)
}

pub fn assemble(
    kernel: &Kernel,
    key: FuncKey,
    canonical_nans: bool,
) -> Result<Assembled, IcedError> {
    let (indices, selection) = (indices(kernel), Selection::new(kernel, canonical_nans));
    let (indices, selection) = indices.zip(selection).expect("a kernel that was accepted");
    let given = kernel.strides.iter().filter(|stride| stride.is_none()).count();
    let vectors = Frame::scalar(1 + kernel.strides.len() + given).next_multiple_of(WIDTH);
    let allocation = Allocation::new(&selection, kernel.inputs + kernel.carried.len());
    let mut frame = Frame { vectors, size: 0 };
    frame.size = frame.vector(allocation.slots + allocation.registers.div_ceil(2));
    let mut writer = Writer { a: CodeAssembler::new(64)?, kernel, indices, frame };
    writer.function(&selection, &allocation)?;
    Ok(Assembled { key, code: writer.a.assemble(0)?, frame })
}

struct Writer<'a> {
    a: CodeAssembler,
    kernel: &'a Kernel,
    indices: Indices,
    frame: Frame,
}

impl Writer<'_> {
    fn function(
        &mut self,
        selection: &Selection,
        allocation: &Allocation,
    ) -> Result<(), IcedError> {
        let kernel = self.kernel;
        let scalar = |number: usize| asm::qword_ptr(FRAME + Frame::scalar(number));
        let [mut top, mut done, mut constants] = [(); 3].map(|()| self.a.create_label());
        let is_index = |register: &AsmRegister64| {
            self.indices.iter().flatten().any(|index| index.0 == *register)
        };
        let spare = SPARE
            .iter()
            .enumerate()
            .filter(|(at, register)| *at < kernel.strides.len() || is_index(register));
        let saved: Vec<_> = [COUNTER, CLAMPED, CONSTANTS]
            .into_iter()
            .chain(spare.map(|(_, &register)| register))
            .collect();
        let save_area =
            |register: usize| Operand::Memory(Home::Frame(allocation.slots), 16 * register as i64);

        saved.iter().try_for_each(|&register| self.a.push(register))?;
        (0..allocation.registers)
            .try_for_each(|n| self.write(&registers::store_half(save_area(n), n)))?;
        self.a.lea(CONSTANTS, asm::ptr(constants))?;
        (0..kernel.strides.len())
            .try_for_each(|pointer| self.a.mov(SPARE[pointer], scalar(1 + pointer)))?;
        allocation.before.iter().try_for_each(|inst| self.write(inst))?;
        self.a.xor(asm::eax, asm::eax)?;
        self.a.xor(asm::ecx, asm::ecx)?;

        self.a.set_label(&mut top)?;
        let (mut given, mut made) = (1 + kernel.strides.len().., vec![CLAMPED]);
        for (stride, &index) in kernel.strides.iter().zip(&self.indices) {
            let Some((index, _)) = index.filter(|(index, _)| !made.contains(index)) else {
                continue;
            };
            made.push(index);
            match *stride {
                Some(factor) => self.a.imul_3(index, CLAMPED, factor as i32)?,
                None => {
                    self.a.mov(index, CLAMPED)?;
                    self.a.imul_2(index, scalar(given.next().unwrap_or_default()))?;
                }
            }
        }
        let mut skip = None;
        for inst in &allocation.round {
            match inst.code {
                select::LEAVE => self.a.jne(done)?,
                select::SKIP => {
                    let label = self.a.create_label();
                    self.a.je(*skip.insert(label))?;
                }
                select::SKIPPED => {
                    skip.take().map_or(Ok(()), |mut label| self.a.set_label(&mut label))?;
                    self.a.zero_bytes()?;
                }
                _ => self.write(inst)?,
            }
        }
        // One comparison serves the clamp and the branch.
        self.a.add(COUNTER, kernel.counter_step as i32)?;
        self.a.mov(CLAMPED, scalar(0))?;
        self.a.cmp(COUNTER, CLAMPED)?;
        self.a.cmovb(CLAMPED, COUNTER)?;
        self.a.jb(top)?;

        self.a.set_label(&mut done)?;
        self.a.mov(scalar(0), COUNTER)?;
        allocation.after.iter().try_for_each(|inst| self.write(inst))?;
        self.a.vzeroupper()?;
        (0..allocation.registers)
            .try_for_each(|n| self.write(&registers::load_half(n, save_area(n))))?;
        saved.iter().rev().try_for_each(|&register| self.a.pop(register))?;
        self.a.ret()?;
        self.a.set_label(&mut constants)?;
        self.a.db(&[selection.constants.concat(), vec![0xcc]].concat())
    }

    fn write(&mut self, inst: &registers::Inst) -> Result<(), IcedError> {
        use iced_x86::OpKind;
        let mut out = iced_x86::Instruction::default();
        out.set_code(inst.code);
        for (slot, operand) in (0..).zip(&inst.operands) {
            match *operand {
                Operand::Register(register) => out.set_op_register(slot, register),
                Operand::Immediate(byte) => {
                    out.set_op_kind(slot, OpKind::Immediate8);
                    out.set_immediate8(byte);
                }
                Operand::Memory(home, offset) => {
                    let (base, index, start) = match home {
                        Home::Frame(number) => (FRAME, None, self.frame.vector(number)),
                        Home::Constant(number) => (CONSTANTS, None, WIDTH * number as u32),
                        Home::Stream(pointer) => (SPARE[pointer], self.indices[pointer], 0),
                    };
                    out.set_op_kind(slot, OpKind::Memory);
                    out.set_memory_base(base.into());
                    out.set_memory_index(index.map_or(Register::None, |(index, _)| index.into()));
                    out.set_memory_index_scale(index.map_or(1, |(_, scale)| scale));
                    out.set_memory_displacement64((i64::from(start) + offset).cast_unsigned());
                    out.set_memory_displ_size(1);
                }
            }
        }
        self.a.add_instruction(out)
    }
}
