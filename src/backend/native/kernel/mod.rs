//! Assembles a [`Kernel`] of two groups as an AVX2 function. Cranelift's vectors stop at 128 bits.
//! Where its rounds may run in [`pairs`], an AVX-512 loop comes first and leaves at most one.
//!
//! The function is a leaf that cannot trap. Its one argument is the address of a [`Frame`] in its
//! caller's stack, which holds its operands, its results and all that it spills. It changes no
//! register but the upper halves of the vector registers, which it clears.
//!
//! It bypasses Cranelift, so it does two things itself. It canonicalizes NaNs if the engine does.
//! And every address into a memory is a pointer from the guard plus a multiple of the counter, after
//! a conditional move has clamped that to its end: the same data flow as in any fast copy.

mod pairs;
mod registers;
mod select;
mod writer;

use crate::ir::Kernel;
use iced_x86::IcedError;
use iced_x86::code_asm::{self as asm, AsmRegister64};
use select::Selection;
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
    let Some(single) = indices(kernel).and(Selection::new(kernel, true)) else { return false };
    let Some(merges) = &kernel.merges else { return true };
    // Pairs gain nothing if they are mostly put together from pieces and taken apart again.
    let pays = |both: Selection| 2 * both.insts.len() <= 3 * single.insts.len();
    merges.iter().all(|&op| select::binary(op).is_some())
        && pairs::doubled(kernel).and_then(|both| Selection::new(&both, true)).is_some_and(pays)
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
    i32::try_from(4 * kernel.counter_step).is_ok().then_some(indices)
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
    let (code, frame) = writer::write(kernel, canonical_nans)?;
    Ok(Assembled { key, code, frame })
}
