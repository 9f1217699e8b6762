//! Loads, stores, and the size and address of a memory.

use super::Lowering;
use super::runtime::Place;
use crate::ir::{Access, AccessKind, Addressing, Inst, Op, Value};
use cranelift_codegen::ir::types::{F32X4, F64X2, I32, I32X4, I64, I64X2};
use cranelift_codegen::ir::{self as clif, Endianness, InstBuilder, MemFlagsData};
use wasmtime_environ::{BuiltinFunctionIndex as Builtin, MemoryIndex, PtrSize};

/// For bytes of a memory that are known to be in bounds.
pub fn in_bounds() -> MemFlagsData {
    MemFlagsData::new().with_endianness(Endianness::Little).with_notrap()
}

pub fn flags(access: Access) -> MemFlagsData {
    match access.addressing {
        Addressing::Faulting => MemFlagsData::new().with_endianness(Endianness::Little),
        Addressing::Proven => in_bounds(),
        Addressing::Index => unreachable!("the pipeline gives every access a host address"),
    }
}

/// The vector whose lanes are as wide as the access.
fn lanes(access: Access) -> clif::Type {
    let lane = clif::Type::int_with_byte_size(access.kind.size() as u16);
    lane.and_then(|lane| lane.by(16 / lane.bytes())).expect("an access to one lane")
}

impl Lowering<'_> {
    /// `ty` is the type that the result is held as.
    pub fn load(&mut self, access: Access, args: &[Value], ty: clif::Type) -> clif::Value {
        use AccessKind::*;
        let (flags, offset, address) = (flags(access), access.offset as i32, self.value(args[0]));
        let ins = self.b.ins();
        match access.kind {
            I32Load if ty == I64 => ins.uload32(flags, address, offset),
            I32Load | I64Load | F32Load | F64Load | V128Load => {
                ins.load(ty, flags, address, offset)
            }
            I32Load8S => ins.sload8(I32, flags, address, offset),
            I32Load16S => ins.sload16(I32, flags, address, offset),
            I64Load8S => ins.sload8(ty, flags, address, offset),
            I32Load8U | I64Load8U => ins.uload8(ty, flags, address, offset),
            I64Load16S => ins.sload16(ty, flags, address, offset),
            I32Load16U | I64Load16U => ins.uload16(ty, flags, address, offset),
            I64Load32S => ins.sload32(flags, address, offset),
            I64Load32U => ins.uload32(flags, address, offset),
            V128Load8x8S => ins.sload8x8(flags, address, offset),
            V128Load8x8U => ins.uload8x8(flags, address, offset),
            V128Load16x4S => ins.sload16x4(flags, address, offset),
            V128Load16x4U => ins.uload16x4(flags, address, offset),
            V128Load32x2S => ins.sload32x2(flags, address, offset),
            V128Load32x2U => ins.uload32x2(flags, address, offset),
            _ => {
                // As floats, the bits go straight into a vector register.
                let ty = match lanes(access) {
                    I32X4 => F32X4,
                    I64X2 => F64X2,
                    ty => ty,
                };
                let lane = ins.load(ty.lane_type(), flags, address, offset);
                match (access.kind, args) {
                    (_, &[_, vector]) => {
                        let vector = self.value_as(vector, ty);
                        self.b.ins().insertlane(vector, lane, access.lane)
                    }
                    (V128Load32Zero | V128Load64Zero, _) => self.b.ins().scalar_to_vector(ty, lane),
                    _ => self.b.ins().splat(ty, lane),
                }
            }
        }
    }

    pub fn store(&mut self, access: Access, args: &[Value]) {
        use AccessKind::*;
        let (flags, offset, address) = (flags(access), access.offset as i32, self.value(args[0]));
        let value = match access.kind {
            V128Store8Lane | V128Store16Lane | V128Store32Lane | V128Store64Lane => {
                let vector = self.value_as(args[1], lanes(access));
                self.b.ins().extractlane(vector, access.lane)
            }
            _ => self.value(args[1]),
        };
        let ins = self.b.ins();
        match access.kind {
            I32Store8 | I64Store8 => ins.istore8(flags, value, address, offset),
            I32Store16 | I64Store16 => ins.istore16(flags, value, address, offset),
            I64Store32 => ins.istore32(flags, value, address, offset),
            _ => ins.store(flags, value, address, offset),
        };
    }

    /// Whether `inst` stores to the bytes that were just loaded. The two may become one machine
    /// instruction, and then a trap is the load's.
    pub fn rewrites_last_load(&self, inst: Inst) -> bool {
        let bytes = |inst: Inst, is_store: bool| match self.func[inst].op {
            Op::Access(access) if access.kind.is_store() == is_store => {
                Some((self.func[inst].args[0], access.offset, access.kind.size()))
            }
            _ => None,
        };
        let loaded = self.last_effect.and_then(|last| bytes(last, false));
        loaded.is_some() && loaded == bytes(inst, true)
    }

    fn memory_definition(&mut self, memory: u32) -> Place {
        let (memory, module) = (MemoryIndex::from_u32(memory), self.env.module);
        let offsets = &self.env.offsets;
        match module.defined_memory_index(memory) {
            Some(own) if module.memories[memory].shared => {
                self.follow(self.in_context(offsets.vmctx_vmmemory_pointer(own)))
            }
            Some(own) => {
                self.in_context(offsets.vmctx_vmmemory_definition(module.owned_memory_index(own)))
            }
            None => self.follow(self.in_context(offsets.vmctx_vmmemory_import_from(memory))),
        }
    }

    pub fn memory_base(&mut self, memory: u32) -> clif::Value {
        let definition = self.memory_definition(memory);
        self.read(I64, definition.field(self.env.offsets.ptr.vm_memory_definition().base()))
    }

    pub fn memory_length(&mut self, memory: u32) -> clif::Value {
        let length = self.env.offsets.ptr.vm_memory_definition().current_length();
        let definition = self.memory_definition(memory);
        match self.env.module.memories[MemoryIndex::from_u32(memory)].shared {
            true => self.read_atomically(definition.field(length)),
            false => self.read(I64, definition.field(length)),
        }
    }

    pub fn memory_pages(&mut self, memory: u32) -> clif::Value {
        let page_bits = self.env.module.memories[MemoryIndex::from_u32(memory)].page_size_log2;
        let length = self.memory_length(memory);
        self.b.ins().ushr_imm_u(length, i64::from(page_bits))
    }

    /// The instance that defines a memory, and that instance's number for it.
    pub fn memory_owner(&mut self, memory: u32) -> [clif::Value; 2] {
        let (memory, offsets) = (MemoryIndex::from_u32(memory), &self.env.offsets);
        if let Some(own) = self.env.module.defined_memory_index(memory) {
            return [self.vmctx, self.b.ins().iconst(I32, i64::from(own.as_u32()))];
        }
        let import = self.in_context(offsets.vmctx_vmmemory_import(memory));
        let layout = offsets.ptr.vm_memory_import();
        [self.read(I64, import.field(layout.vmctx())), self.read(I32, import.field(layout.index()))]
    }

    pub fn grow_memory(&mut self, memory: u32, pages: Value) -> clif::Value {
        let ([owner, number], pages) = (self.memory_owner(memory), self.wide(pages));
        self.ask(Builtin::memory_grow(), &[owner, pages, number], I64)
    }
}
