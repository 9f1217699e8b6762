//! Operators on a range of a memory, and the range check that tables share.

use super::Lowering;
use super::memory::in_bounds;
use crate::ir::{Type, Value};
use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::{I8, I8X16, I16, I32, I64};
use cranelift_codegen::ir::{self as clif, InstBuilder};
use smallvec::SmallVec;
use wasmtime_environ::{BuiltinFunctionIndex as Builtin, DataIndex, Trap};

/// A fill or a copy of a known size up to this is a few moves, with no call.
const MOST_BYTES_IN_LINE: u64 = 128;

#[derive(Clone, Copy)]
pub enum Source {
    Memory(u32),
    Data(u32),
}

/// A memory, a table or a segment.
pub struct Array {
    pub base: clif::Value,
    /// In elements.
    pub length: clif::Value,
    pub element_bits: u8,
    pub trap: Trap,
}

/// A count of elements, as an `i64`.
#[derive(Clone, Copy)]
pub struct Count {
    pub value: clif::Value,
    may_be_huge: bool,
}

/// The moves that cover `size` bytes, each as an offset and a type.
fn pieces(size: u64) -> SmallVec<[(i32, clif::Type); 12]> {
    let (mut pieces, mut offset) = (SmallVec::new(), 0);
    for ty in [I8X16, I64, I32, I16, I8] {
        while u64::from(offset + ty.bytes()) <= size {
            pieces.push((offset.cast_signed(), ty));
            offset += ty.bytes();
        }
    }
    pieces
}

impl Lowering<'_> {
    pub fn count(&mut self, count: Value) -> Count {
        Count { value: self.wide(count), may_be_huge: self.func.ty(count) == Type::I64 }
    }

    /// Traps unless `count` elements from `start` on are in `array`, and gives their address. On a
    /// mispredicted path, that is null and `count` becomes zero.
    pub fn check_range(&mut self, array: Array, start: Value, count: &mut Count) -> clif::Value {
        let first = self.wide(start);
        let end = self.b.ins().iadd(first, count.value);
        let mut outside = self.b.ins().icmp(IntCC::UnsignedGreaterThan, end, array.length);
        if count.may_be_huge || self.func.ty(start) == Type::I64 {
            let wraps = self.b.ins().icmp(IntCC::UnsignedLessThan, end, first);
            outside = self.b.ins().bor(outside, wraps);
        }
        self.trap_if(outside, array.trap);
        let address = self.element(array.base, first, array.element_bits);
        if !self.mitigates_spectre(array.trap) {
            return address;
        }
        let zero = self.b.ins().iconst(I64, 0);
        count.value = self.b.ins().select_spectre_guard(outside, zero, count.value);
        self.b.ins().select_spectre_guard(outside, zero, address)
    }

    pub fn element(&mut self, base: clif::Value, index: clif::Value, bits: u8) -> clif::Value {
        let offset =
            if bits == 0 { index } else { self.b.ins().ishl_imm_u(index, i64::from(bits)) };
        self.b.ins().iadd(base, offset)
    }

    /// Whether the engine hardens the checks that end in `trap`.
    pub fn mitigates_spectre(&self, trap: Trap) -> bool {
        let flags = self.env.loader.isa.flags();
        match trap {
            Trap::TableOutOfBounds => flags.enable_table_access_spectre_mitigation(),
            _ => flags.enable_heap_access_spectre_mitigation(),
        }
    }

    fn bytes(&mut self, source: Source) -> Array {
        let offsets = &self.env.offsets;
        let (base, length) = match source {
            Source::Memory(memory) => (self.memory_base(memory), self.memory_length(memory)),
            Source::Data(data) => {
                match self.env.translation.runtime_data_map[DataIndex::from_u32(data)] {
                    Some(data) => {
                        let base = self.in_context(offsets.vmctx_runtime_data_base(data));
                        let length = self.in_context(offsets.vmctx_runtime_data_length(data));
                        let length = self.read(I32, length);
                        (self.read(I64, base), self.b.ins().uextend(I64, length))
                    }
                    None => self.nothing(),
                }
            }
        };
        Array { base, length, element_bits: 0, trap: Trap::MemoryOutOfBounds }
    }

    /// The address and length of a segment that is gone. The runtime takes no null pointer.
    pub fn nothing(&mut self) -> (clif::Value, clif::Value) {
        (self.b.ins().iconst(I64, 1), self.b.ins().iconst(I64, 0))
    }

    fn small_size(&self, count: Value) -> Option<u64> {
        self.func.as_int(count).filter(|&size| size <= MOST_BYTES_IN_LINE)
    }

    pub fn fill_memory(&mut self, memory: u32, args: &[Value]) {
        let (mut count, array) = (self.count(args[2]), self.bytes(Source::Memory(memory)));
        let to = self.check_range(array, args[0], &mut count);
        let (Some(size), Some(byte)) = (self.small_size(args[2]), self.func.as_int(args[1])) else {
            let byte = self.value(args[1]);
            return self.tell(Builtin::memory_fill(), &[self.vmctx, to, byte, count.value]);
        };
        let vector = self.vector_constant(I8X16, [byte as u8; 16]);
        for (offset, ty) in pieces(size) {
            let value = match ty {
                I8X16 => vector,
                _ => {
                    let bits = u64::from_ne_bytes([byte as u8; 8]) >> (64 - ty.bits());
                    self.b.ins().iconst(ty, bits.cast_signed())
                }
            };
            self.b.ins().store(in_bounds(), value, to, offset);
        }
    }

    pub fn copy_memory(&mut self, memory: u32, source: Source, args: &[Value]) {
        let (mut count, array) = (self.count(args[2]), self.bytes(Source::Memory(memory)));
        let (base, length) = (array.base, array.length);
        let to = self.check_range(array, args[0], &mut count);
        let array = match source {
            Source::Memory(same) if same == memory => {
                Array { base, length, element_bits: 0, trap: Trap::MemoryOutOfBounds }
            }
            _ => self.bytes(source),
        };
        let Some(size) = self.small_size(args[2]) else {
            let from = self.check_range(array, args[1], &mut count);
            return self.tell(Builtin::memory_copy(), &[self.vmctx, to, from, count.value]);
        };
        // The moves do not look at the count, so the source is checked against the whole of it.
        let mut count = self.count(args[2]);
        let from = self.check_range(array, args[1], &mut count);
        // All is loaded before anything is stored, since the ranges may overlap.
        let load = |(offset, ty)| (offset, self.b.ins().load(ty, in_bounds(), from, offset));
        let values: SmallVec<[_; 12]> = pieces(size).into_iter().map(load).collect();
        for (offset, value) in values {
            self.b.ins().store(in_bounds(), value, to, offset);
        }
    }

    pub fn drop_data(&mut self, data: u32) {
        if let Some(data) = self.env.translation.runtime_data_map[DataIndex::from_u32(data)] {
            let zero = self.b.ins().iconst(I32, 0);
            self.write(self.in_context(self.env.offsets.vmctx_runtime_data_length(data)), zero);
        }
    }
}
