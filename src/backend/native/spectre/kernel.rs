//! Finds the addresses in a kernel's machine code, on every path through it.
//!
//! It decodes the bytes, and knows of the assembler only that the first argument is a frame whose
//! first word is the counter's end. Each memory operand has to be in that frame, in the code itself,
//! or a word of the frame plus a multiple of a counter that is no more than the end.

use anyhow::{Context, Result, bail, ensure};
use iced_x86::{
    Code, CodeSize, Decoder, DecoderOptions, FlowControl, Instruction, InstructionInfo,
    InstructionInfoFactory, OpAccess, OpKind, Register, UsedMemory,
};
use std::collections::BTreeMap;

/// A word is named by its offset in the frame, and stands for what the caller put there.
pub type Word = u64;

pub const END: Word = 0;

/// What a clamped counter is multiplied by.
#[derive(Clone, Copy, PartialEq)]
pub enum Stride {
    Constant(i64),
    Given(Word),
}

/// `size` bytes at `pointer + counter × stride + offset`.
#[derive(Clone, Copy)]
pub struct Access {
    /// Where its instruction is in the code.
    pub at: u64,
    pub pointer: Word,
    pub stride: Stride,
    pub offset: i64,
    pub size: u32,
}

#[derive(Clone, Copy, PartialEq)]
enum Held {
    Unknown,
    Frame,
    /// The address of this byte of the code.
    Code(u64),
    Word(Word),
    Multiple(Stride),
}

const CLAMPED: Held = Held::Multiple(Stride::Constant(1));

#[derive(Clone, PartialEq)]
struct State {
    registers: [Held; 16],
    /// The registers whose comparison is in the flags.
    compared: Option<[Register; 2]>,
    /// A bit for each of the first 64 words that has not been overwritten.
    intact: u64,
}

/// The accesses that are neither to a frame of `frame_size` bytes nor to the constants.
pub fn accesses(code: &[u8], frame_size: u32) -> Result<Vec<Access>> {
    let (mut factory, mut found) = (InstructionInfoFactory::new(), Vec::new());
    for (at, (inst, state)) in states(code)? {
        if matches!(inst.code(), Code::Push_r64 | Code::Pop_r64 | Code::Retnq) {
            continue;
        }
        for memory in factory.info(&inst).used_memory() {
            let (offset, size) = (memory.displacement(), memory.memory_size().size() as u32);
            let ends_by = |start: u64, end: u64| {
                start
                    .checked_add(offset)
                    .is_some_and(|first| first.saturating_add(size.into()) <= end)
            };
            match state.address(memory).filter(|_| size > 0) {
                Some((Held::Frame, Stride::Constant(0))) if ends_by(0, frame_size.into()) => {}
                Some((Held::Code(start), Stride::Constant(0)))
                    if ends_by(start, code.len() as u64) && !writes(memory.access()) => {}
                Some((Held::Word(pointer), stride)) => {
                    found.push(Access { at, pointer, stride, offset: offset.cast_signed(), size });
                }
                _ => bail!("byte {at} has an address that may leave the sandbox"),
            }
        }
    }
    Ok(found)
}

/// Each instruction that control can reach, and what holds before it whichever way branches go.
fn states(code: &[u8]) -> Result<BTreeMap<u64, (Instruction, State)>> {
    let mut entry = State { registers: [Held::Unknown; 16], compared: None, intact: u64::MAX };
    entry.registers[Register::RDI.number()] = Held::Frame;
    let (mut factory, mut work) = (InstructionInfoFactory::new(), vec![(0, entry)]);
    let mut states = BTreeMap::<u64, (Instruction, State)>::new();
    while let Some((at, mut state)) = work.pop() {
        if let Some((_, earlier)) = states.get(&at) {
            state.join(earlier);
            if state == *earlier {
                continue;
            }
        }
        let bytes = code.get(at as usize..).context("a jump leaves the code")?;
        let inst = Decoder::with_ip(64, bytes, at, DecoderOptions::NONE).decode();
        let after = state.after(&inst, factory.info(&inst));
        match inst.flow_control() {
            FlowControl::Return => {}
            FlowControl::ConditionalBranch => {
                work.extend([inst.next_ip(), inst.near_branch64()].map(|to| (to, after.clone())));
            }
            flow => {
                ensure!(flow == FlowControl::Next, "byte {at} is no instruction of a leaf loop");
                work.push((inst.next_ip(), after));
            }
        }
        states.insert(at, (inst, state));
    }
    Ok(states)
}

fn writes(access: OpAccess) -> bool {
    !matches!(access, OpAccess::Read | OpAccess::CondRead | OpAccess::NoMemAccess)
}

impl State {
    fn join(&mut self, other: &State) {
        for (ours, theirs) in self.registers.iter_mut().zip(other.registers) {
            *ours = if *ours == theirs { theirs } else { Held::Unknown };
        }
        self.compared = self.compared.filter(|_| self.compared == other.compared);
        self.intact &= other.intact;
    }

    fn held(&self, register: Register) -> Held {
        if register.is_gpr64() { self.registers[register.number()] } else { Held::Unknown }
    }

    /// The base of a memory operand, and how it moves with the counter.
    fn address(&self, memory: &UsedMemory) -> Option<(Held, Stride)> {
        let is_flat = !matches!(memory.segment(), Register::FS | Register::GS);
        let stride = match (self.held(memory.index()), memory.scale()) {
            _ if !is_flat || memory.address_size() != CodeSize::Code64 => return None,
            _ if memory.index() == Register::None => Stride::Constant(0),
            (Held::Multiple(stride), 1) => stride,
            (CLAMPED, scale) => Stride::Constant(scale.into()),
            _ => return None,
        };
        Some((self.held(memory.base()), stride))
    }

    /// The offset of an operand that is in the frame.
    fn in_frame(&self, memory: &UsedMemory) -> Option<u64> {
        (self.address(memory)? == (Held::Frame, Stride::Constant(0))).then(|| memory.displacement())
    }

    /// What an instruction leaves in its first operand.
    fn result(&self, inst: &Instruction, info: &InstructionInfo) -> Held {
        let operand = |slot: u32| match inst.op_kind(slot) {
            OpKind::Register => self.held(inst.op_register(slot)),
            _ => (info.used_memory().first().and_then(|memory| self.in_frame(memory)))
                .filter(|&word| {
                    word < 8 * 64 && word % 8 == 0 && self.intact >> (word / 8) & 1 == 1
                })
                .map_or(Held::Unknown, Held::Word),
        };
        let (first, second) = (inst.op0_register(), inst.op1_register());
        match (inst.code(), operand(0), operand(1)) {
            (Code::Mov_r64_rm64 | Code::Mov_rm64_r64, _, source) => source,
            (Code::Lea_r64_m, ..) if inst.memory_base() == Register::RIP => {
                Held::Code(inst.ip_rel_memory_address())
            }
            // Zero is no more than any end.
            (Code::Xor_r32_rm32 | Code::Xor_rm32_r32, ..) if first == second => CLAMPED,
            (Code::Cmovb_r64_rm64, Held::Word(END), _)
                if self.compared == Some([second, first]) =>
            {
                CLAMPED
            }
            (Code::Imul_r64_rm64_imm8 | Code::Imul_r64_rm64_imm32, _, CLAMPED) => {
                Held::Multiple(Stride::Constant(inst.immediate(2).cast_signed()))
            }
            (Code::Imul_r64_rm64, CLAMPED, Held::Word(word)) => Held::Multiple(Stride::Given(word)),
            _ => Held::Unknown,
        }
    }

    fn after(&self, inst: &Instruction, info: &InstructionInfo) -> State {
        let mut after = self.clone();
        if inst.rflags_modified() != 0 {
            let is_comparison = matches!(inst.code(), Code::Cmp_r64_rm64 | Code::Cmp_rm64_r64);
            let pair = [inst.op0_register(), inst.op1_register()];
            after.compared = (is_comparison && pair.iter().all(|r| r.is_gpr64())).then_some(pair);
        }
        let written = info.used_registers().iter().filter(|used| writes(used.access()));
        for register in written.map(|used| used.register().full_register()).filter(|r| r.is_gpr64())
        {
            let is_result = register == inst.op0_register().full_register();
            after.registers[register.number()] =
                if is_result { self.result(inst, info) } else { Held::Unknown };
            after.compared = after.compared.filter(|pair| !pair.contains(&register));
        }
        for memory in info.used_memory().iter().filter(|memory| writes(memory.access())) {
            let Some(first) = self.in_frame(memory) else { continue };
            let end = first.saturating_add(memory.memory_size().size() as u64);
            (first / 8..end.div_ceil(8).min(64)).for_each(|word| after.intact &= !(1 << word));
        }
        after
    }
}
