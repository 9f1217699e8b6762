//! Lays out a kernel's frame, and writes its code.

use super::registers::{self, Allocation, Inst, Operand};
use super::select::{self, Home, Selection};
use super::{CLAMPED, CONSTANTS, COUNTER, FRAME, Frame, Indices, SPARE, WIDTH, indices, pairs};
use crate::ir::{Kernel, Numeric};
use iced_x86::code_asm::{self as asm, AsmMemoryOperand, AsmRegister64, CodeAssembler, CodeLabel};
use iced_x86::{IcedError, OpKind, Register};

type Outcome = Result<(), IcedError>;

const ACCEPTED: &str = "a kernel that was accepted";

/// The loop for one width of vectors.
struct Part {
    selection: Selection,
    allocation: Allocation,
    /// Where its vectors start in the frame, and its constants among all of them.
    slots_at: u32,
    constants_at: u32,
}

impl Part {
    fn new(kernel: &Kernel, canonical_nans: bool, [slots_at, constants_at]: [u32; 2]) -> Part {
        let selection = Selection::new(kernel, canonical_nans).expect(ACCEPTED);
        let allocation = Allocation::new(&selection, kernel.inputs + kernel.carried.len());
        Part { selection, allocation, slots_at, constants_at }
    }

    fn size_of(&self, vectors: usize) -> u32 {
        (16 * self.selection.groups * vectors) as u32
    }

    fn slot(&self, number: usize) -> u32 {
        self.slots_at + self.size_of(number)
    }

    fn ends(&self) -> [u32; 2] {
        let constants = self.size_of(self.selection.constants.len());
        [self.slot(self.allocation.slots), self.constants_at + constants]
    }
}

struct Writer<'a> {
    a: CodeAssembler,
    kernel: &'a Kernel,
    indices: Indices,
    single: &'a Part,
    /// Where the frame has a spare word, and then the caller's vector registers.
    saved_at: u32,
}

pub fn write(kernel: &Kernel, canonical_nans: bool) -> Result<(Vec<u8>, Frame), IcedError> {
    let given = kernel.strides.iter().filter(|stride| stride.is_none()).count();
    let vectors = Frame::scalar(1 + kernel.strides.len() + given).next_multiple_of(WIDTH);
    let single = Part::new(kernel, canonical_nans, [vectors, 0]);
    let paired = kernel.merges.as_ref().map(|_| {
        Part::new(&pairs::doubled(kernel).expect(ACCEPTED), canonical_nans, single.ends())
    });
    let saved_at = paired.as_ref().unwrap_or(&single).ends()[0];
    let (a, indices) = (CodeAssembler::new(64)?, indices(kernel).expect(ACCEPTED));
    let mut writer = Writer { a, kernel, indices, single: &single, saved_at };
    let size = writer.function(paired.as_ref())?;
    Ok((writer.a.assemble(0)?, Frame { vectors, size }))
}

fn scalar(number: usize) -> AsmMemoryOperand {
    asm::qword_ptr(FRAME + Frame::scalar(number))
}

impl Writer<'_> {
    /// Gives the size of the frame.
    fn function(&mut self, paired: Option<&Part>) -> Result<u32, IcedError> {
        let (kernel, single, parts) = (self.kernel, self.single, [Some(self.single), paired]);
        let [mut done, mut leave, mut constants] = [(); 3].map(|()| self.a.create_label());
        let is_used = |&(at, register): &(usize, AsmRegister64)| {
            at < kernel.strides.len() || self.indices.iter().flatten().any(|i| i.0 == register)
        };
        let spare = SPARE.into_iter().enumerate().filter(is_used).map(|(_, register)| register);
        let saved = Vec::from_iter([COUNTER, CLAMPED, CONSTANTS].into_iter().chain(spare));
        let vectors =
            parts.iter().flatten().map(|part| part.allocation.registers).fold(1, usize::max);
        let save_area = |number: usize| self.saved_at + 16 * (1 + number as u32);
        let (size, save_area) = (save_area(vectors), Vec::from_iter((0..vectors).map(save_area)));
        let halves = save_area.iter().enumerate().map(|(number, &at)| {
            (number, Operand::Memory(Home::Frame(0), i64::from(at - single.slots_at)))
        });

        saved.iter().try_for_each(|&register| self.a.push(register))?;
        halves.clone().try_for_each(|(n, to)| self.write(single, &registers::store_half(to, n)))?;
        self.a.lea(CONSTANTS, asm::ptr(constants))?;
        (0..kernel.strides.len()).try_for_each(|n| self.a.mov(SPARE[n], scalar(1 + n)))?;
        self.a.xor(asm::eax, asm::eax)?;
        self.a.xor(asm::ecx, asm::ecx)?;
        if let Some((part, merges)) = paired.zip(kernel.merges.as_ref()) {
            self.pairs_of_rounds(part, merges, leave)?;
        }

        self.write_all(single, &single.allocation.before)?;
        let top = self.round(single, kernel.counter_step, done)?;
        // The clamp's comparison serves the branch too.
        self.a.jb(top)?;
        self.a.set_label(&mut done)?;
        self.a.zero_bytes()?;
        self.write_all(single, &single.allocation.after)?;

        self.a.set_label(&mut leave)?;
        self.a.mov(scalar(0), COUNTER)?;
        self.a.vzeroupper()?;
        halves
            .clone()
            .try_for_each(|(n, from)| self.write(single, &registers::load_half(n, from)))?;
        saved.iter().rev().try_for_each(|&register| self.a.pop(register))?;
        self.a.ret()?;
        self.a.set_label(&mut constants)?;
        let bytes = parts.iter().flatten().flat_map(|part| part.selection.constants.concat());
        self.a.db(&Vec::from_iter(bytes.chain([0xcc])))?;
        Ok(size)
    }

    /// Goes to `leave` if no round is left, with the carried vectors in the frame.
    fn pairs_of_rounds(&mut self, part: &Part, merges: &[Numeric], leave: CodeLabel) -> Outcome {
        /// Fewer would not pay for doubling the inputs and merging the results.
        const FEWEST_ROUNDS: i32 = 4;
        let (kernel, single, mut skip) = (self.kernel, self.single, self.a.create_label());
        let (step, last) = (kernel.counter_step as i32, asm::qword_ptr(FRAME + self.saved_at));
        self.a.cmp(scalar(0), FEWEST_ROUNDS * step)?;
        self.a.jb(skip)?;
        self.a.mov(COUNTER, scalar(0))?;
        self.a.sub(COUNTER, step)?;
        self.a.mov(last, COUNTER)?;
        self.a.xor(asm::eax, asm::eax)?;
        for number in 0..kernel.inputs + kernel.carried.len() {
            self.write_all(single, &registers::load_in_halves(0, Home::Frame(number)))?;
            self.a.vinserti64x4(asm::zmm0, asm::zmm0, asm::ymm0, 1)?;
            self.a.vmovdqu32(asm::zmmword_ptr(FRAME + part.slot(number)), asm::zmm0)?;
        }
        self.write_all(part, &part.allocation.before)?;
        let top = self.round(part, 2 * kernel.counter_step, leave)?;
        self.a.cmp(COUNTER, last)?;
        self.a.jb(top)?;

        self.write_all(part, &part.allocation.after)?;
        for (number, &op) in (kernel.inputs..).zip(merges) {
            self.a.vmovdqu(asm::ymm0, asm::ymmword_ptr(FRAME + part.slot(number)))?;
            let (total, upper) = (Operand::Register(Register::YMM0), Home::Frame(number));
            let operands = [total, total, Operand::Memory(upper, WIDTH.into())].into();
            self.write(part, &Inst { code: select::binary(op).expect(ACCEPTED), operands })?;
            self.a.vmovdqu(asm::ymmword_ptr(FRAME + single.slot(number)), asm::ymm0)?;
        }
        self.a.cmp(COUNTER, scalar(0))?;
        self.a.jae(leave)?;
        self.a.set_label(&mut skip)?;
        self.a.zero_bytes()
    }

    /// Ends with the counter moved and clamped, and gives its own start. It may leave for `done`.
    fn round(&mut self, part: &Part, step: u64, done: CodeLabel) -> Result<CodeLabel, IcedError> {
        let (kernel, mut top) = (self.kernel, self.a.create_label());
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
        for inst in &part.allocation.round {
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
                _ => self.write(part, inst)?,
            }
        }
        self.a.add(COUNTER, step as i32)?;
        self.a.mov(CLAMPED, scalar(0))?;
        self.a.cmp(COUNTER, CLAMPED)?;
        self.a.cmovb(CLAMPED, COUNTER)?;
        Ok(top)
    }

    fn write_all(&mut self, part: &Part, insts: &[Inst]) -> Outcome {
        insts.iter().try_for_each(|inst| self.write(part, inst))
    }

    fn write(&mut self, part: &Part, inst: &Inst) -> Outcome {
        let mut out = iced_x86::Instruction::default();
        out.set_code(inst.code);
        for (slot, operand) in (0..).zip(&inst.operands) {
            match *operand {
                Operand::Register(register) => out.set_op_register(slot, register),
                Operand::UnderMask => out.set_op_mask(Register::K1),
                Operand::Immediate(byte) => {
                    out.set_op_kind(slot, OpKind::Immediate8);
                    out.set_immediate8(byte);
                }
                Operand::Memory(home, offset) => {
                    let (base, index, start) = match home {
                        Home::Frame(number) => (FRAME, None, part.slot(number)),
                        Home::Constant(number) => {
                            (CONSTANTS, None, part.constants_at + part.size_of(number))
                        }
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
