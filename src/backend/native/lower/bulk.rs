//! Operators on a range of a memory, and the range check that tables share.

use super::Lowering;
use super::memory::in_bounds;
use crate::backend::native::spectre::{Origin, Region};
use crate::ir::{Type, Value};
use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::{I8, I8X16, I16, I32, I64};
use cranelift_codegen::ir::{self as clif, InstBuilder};
use smallvec::SmallVec;
use wasmtime_environ::{BuiltinFunctionIndex as Builtin, DataIndex, Trap};

/// A fill or a copy of a known size up to this is a few moves, with no call.
const MOST_BYTES_IN_LINE: u64 = 128;

/// A memory, a table or a segment.
#[derive(Clone, Copy)]
pub struct Array {
    pub region: Region,
    pub base: clif::Value,
    /// In elements.
    pub length: clif::Value,
}

/// A position or a number of elements, as an `i64`.
#[derive(Clone, Copy)]
pub struct Count {
    pub value: clif::Value,
    pub may_be_huge: bool,
}

/// The moves that cover `size` bytes, each as an offset and a type.
fn pieces(size: u64) -> SmallVec<(i32, clif::Type), 12> {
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

    pub fn array(&mut self, region: Region, base: clif::Value, length: clif::Value) -> Array {
        let base = self.note(base, Origin::Base(region));
        Array { region, base, length: self.note(length, Origin::Length(region)) }
    }

    /// A segment that is gone. The runtime takes no null pointer.
    pub fn nothing(&mut self, region: Region) -> Array {
        let [base, length] = [1, 0].map(|value| self.b.ins().iconst(I64, value));
        self.array(region, base, length)
    }

    /// Traps unless `count` elements from `start` on are in `array`, and gives their address. On a
    /// mispredicted path, that is null and `count` becomes zero.
    pub fn check_range(&mut self, array: Array, start: Count, count: &mut Count) -> clif::Value {
        let end = self.b.ins().iadd(start.value, count.value);
        let mut outside = self.b.ins().icmp(IntCC::UnsignedGreaterThan, end, array.length);
        if count.may_be_huge || start.may_be_huge {
            let wraps = self.b.ins().icmp(IntCC::UnsignedLessThan, end, start.value);
            outside = self.b.ins().bor(outside, wraps);
        }
        let trap = match array.region {
            Region::Memory(_) | Region::Data(_) | Region::Objects => Trap::MemoryOutOfBounds,
            Region::Table(_) | Region::Elements(_) => Trap::TableOutOfBounds,
        };
        self.trap_if(outside, trap);
        let address = self.element(array.region, array.base, start.value);
        if !self.env.hardens(array.region) {
            return address;
        }
        count.value = self.zero_if(outside, count.value);
        self.zero_if(outside, address)
    }

    /// Chooses without a branch, and so also on a mispredicted path.
    pub fn zero_if(&mut self, holds: clif::Value, otherwise: clif::Value) -> clif::Value {
        let zero = self.b.ins().iconst(I64, 0);
        self.b.ins().select_spectre_guard(holds, zero, otherwise)
    }

    /// The address `index` of `region`'s elements after `first`.
    pub fn element(
        &mut self,
        region: Region,
        first: clif::Value,
        index: clif::Value,
    ) -> clif::Value {
        let bits = i64::from(region.element_bits());
        let offset = if bits == 0 { index } else { self.b.ins().ishl_imm_u(index, bits) };
        self.b.ins().iadd(first, offset)
    }

    pub fn memory_array(&mut self, memory: u32) -> Array {
        let (base, length) = (self.memory_base(memory), self.memory_length(memory));
        self.array(Region::Memory(memory), base, length)
    }

    pub fn data_array(&mut self, data: u32) -> Array {
        let (region, offsets) = (Region::Data(data), &self.env.offsets);
        let Some(data) = self.env.translation.runtime_data_map[DataIndex::from_u32(data)] else {
            return self.nothing(region);
        };
        let base = self.read(I64, self.in_context(offsets.vmctx_runtime_data_base(data)));
        let length = self.read(I32, self.in_context(offsets.vmctx_runtime_data_length(data)));
        let length = self.b.ins().uextend(I64, length);
        self.array(region, base, length)
    }

    fn small_size(&self, count: Value) -> Option<u64> {
        self.func.as_int(count).filter(|&size| size <= MOST_BYTES_IN_LINE)
    }

    pub fn fill_memory(&mut self, memory: u32, args: &[Value]) {
        let (start, mut count) = (self.count(args[0]), self.count(args[2]));
        let array = self.memory_array(memory);
        let to = self.check_range(array, start, &mut count);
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

    pub fn copy_memory(&mut self, memory: u32, source: Array, args: &[Value]) {
        let [start, source_start, whole] = [0, 1, 2].map(|slot| self.count(args[slot]));
        let is_same = source.region == Region::Memory(memory);
        let (array, mut count) = (if is_same { source } else { self.memory_array(memory) }, whole);
        let to = self.check_range(array, start, &mut count);
        let Some(size) = self.small_size(args[2]) else {
            let from = self.check_range(source, source_start, &mut count);
            return self.tell(Builtin::memory_copy(), &[self.vmctx, to, from, count.value]);
        };
        // The moves do not look at the count, so the source is checked against the whole of it.
        let from = self.check_range(source, source_start, &mut { whole });
        // All is loaded before anything is stored, since the ranges may overlap.
        let load = |(offset, ty)| (offset, self.b.ins().load(ty, in_bounds(), from, offset));
        let values: SmallVec<_, 12> = pieces(size).into_iter().map(load).collect();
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
