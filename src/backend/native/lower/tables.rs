//! Tables of functions.
//!
//! Where the engine fills tables lazily, a slot of zero is one that has not been filled yet, and
//! every other slot has its low bit set.

use super::Lowering;
use super::bulk::{Array, Count};
use super::control::trap_code;
use super::runtime::Place;
use crate::Declined;
use crate::backend::native::spectre::Region;
use crate::ir::Value;
use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::{I8, I32, I64};
use cranelift_codegen::ir::{self as clif, InstBuilder, MemFlagsData};
use wasmtime_environ::{
    BuiltinFunctionIndex as Builtin, ElemIndex, FUNCREF_INIT_BIT, PtrSize, TableIndex, Trap,
};

const FILLED: i64 = FUNCREF_INIT_BIT as i64;

impl Lowering<'_> {
    fn table_definition(&mut self, table: u32) -> Place {
        let (table, offsets) = (TableIndex::from_u32(table), &self.env.offsets);
        match self.env.module.defined_table_index(table) {
            Some(own) => self.in_context(offsets.vmctx_vmtable_definition(own)),
            None => self.follow(self.in_context(offsets.vmctx_vmtable_from(table))),
        }
    }

    pub fn table_size(&mut self, table: u32) -> clif::Value {
        let limits = self.env.module.tables[TableIndex::from_u32(table)].limits;
        if limits.max == Some(limits.min) {
            return self.b.ins().iconst(I64, limits.min.cast_signed());
        }
        let size = self.env.offsets.ptr.vm_table_definition().current_elements();
        let definition = self.table_definition(table);
        self.read(I64, definition.field(size))
    }

    fn slots(&mut self, table: u32) -> Result<Array, Declined> {
        if self.env.module.tables[TableIndex::from_u32(table)].ref_type.is_vmgcref_type() {
            return Err(Declined::gc_heap());
        }
        let base = self.env.offsets.ptr.vm_table_definition().base();
        let definition = self.table_definition(table);
        let (base, length) = (self.read(I64, definition.field(base)), self.table_size(table));
        Ok(self.array(Region::Table(table), base, length))
    }

    /// The address of a slot, and the flags that make an access to it trap if there is none.
    pub fn slot(&mut self, slots: Array, index: clif::Value) -> (clif::Value, MemFlagsData) {
        let (Array { region, base, length }, trap) = (slots, Trap::TableOutOfBounds);
        let outside = self.b.ins().icmp(IntCC::UnsignedGreaterThanOrEqual, index, length);
        let address = self.element(region, base, index);
        if !(self.has_signals() && self.env.hardens(region)) {
            self.trap_if(outside, trap);
            return (address, MemFlagsData::trusted());
        }
        let address = self.zero_if(outside, address);
        (address, MemFlagsData::trusted().with_trap_code(Some(trap_code(trap))))
    }

    /// `index` is an `i64`.
    pub fn table_get(&mut self, table: u32, index: clif::Value) -> Result<clif::Value, Declined> {
        let slots = self.slots(table)?;
        let (address, flags) = self.slot(slots, index);
        let contents = self.b.ins().load(I64, flags, address, 0);
        if !self.env.loader.tunables.table_lazy_init {
            return Ok(contents);
        }
        let (fill, next) = (self.new_block(true), self.new_block(self.cold));
        let filled = self.b.append_block_param(next, I64);
        let is_empty = self.b.ins().icmp_imm_s(IntCC::Equal, contents, 0);
        self.b.ins().brif(is_empty, fill, &[], next, &[contents.into()]);
        self.b.switch_to_block(fill);
        let number = self.b.ins().iconst(I32, i64::from(table));
        self.tell_rarely(Builtin::table_get_lazy_init_func_ref(), &[self.vmctx, number, index]);
        let contents = self.read(I64, Place::at(address));
        self.b.ins().jump(next, &[contents.into()]);
        self.b.switch_to_block(next);
        Ok(self.b.ins().band_imm_s(filled, !FILLED))
    }

    fn slot_contents(&mut self, reference: clif::Value) -> clif::Value {
        let is_lazy = self.env.loader.tunables.table_lazy_init;
        if is_lazy { self.b.ins().bor_imm_u(reference, FILLED) } else { reference }
    }

    pub fn table_set(&mut self, table: u32, args: &[Value]) -> Result<(), Declined> {
        let (index, slots) = (self.wide(args[0]), self.slots(table)?);
        let ((address, flags), reference) = (self.slot(slots, index), self.value(args[1]));
        let contents = self.slot_contents(reference);
        self.b.ins().store(flags, contents, address, 0);
        Ok(())
    }

    /// Stores `count` references in `table` from `to` on. `next` gets the number of each, and whether
    /// that is past the last on a mispredicted path. It gives where it goes among them and what it is.
    fn store_each(
        &mut self,
        (table, to): (u32, clif::Value),
        count: clif::Value,
        next: impl FnOnce(&mut Self, clif::Value, clif::Value) -> Result<[clif::Value; 2], Declined>,
    ) -> Result<(), Declined> {
        let [test, body, done] = [self.cold; 3].map(|cold| self.new_block(cold));
        let (zero, number) = (self.b.ins().iconst(I64, 0), self.b.append_block_param(test, I64));
        self.b.ins().jump(test, &[zero.into()]);
        self.b.switch_to_block(test);
        let is_past = self.b.ins().icmp(IntCC::UnsignedGreaterThanOrEqual, number, count);
        self.b.ins().brif(is_past, done, &[], body, &[]);
        self.b.switch_to_block(body);
        let [position, reference] = next(self, number, is_past)?;
        let address = self.element(Region::Table(table), to, position);
        let address = self.zero_if(is_past, address);
        let contents = self.slot_contents(reference);
        self.write(Place::at(address), contents);
        let number = self.b.ins().iadd_imm_s(number, 1);
        self.b.ins().jump(test, &[number.into()]);
        self.b.switch_to_block(done);
        Ok(())
    }

    pub fn fill_table(&mut self, table: u32, args: &[Value]) -> Result<(), Declined> {
        let (start, count) = (self.count(args[0]), self.count(args[2]));
        self.fill_slots(table, start, count, args[1])
    }

    fn fill_slots(
        &mut self,
        table: u32,
        start: Count,
        mut count: Count,
        reference: Value,
    ) -> Result<(), Declined> {
        let (slots, reference) = (self.slots(table)?, self.value(reference));
        let to = self.check_range(slots, start, &mut count);
        self.store_each((table, to), count.value, |_, number, _| Ok([number, reference]))
    }

    pub fn grow_table(&mut self, table: u32, args: &[Value]) -> Result<clif::Value, Declined> {
        let (index, offsets) = (TableIndex::from_u32(table), &self.env.offsets);
        let (owner, number) = match self.env.module.defined_table_index(index) {
            Some(own) => (self.vmctx, self.b.ins().iconst(I32, i64::from(own.as_u32()))),
            None => {
                let import = self.in_context(offsets.vmctx_vmtable_import(index));
                let layout = offsets.ptr.vm_table_import();
                let owner = self.read(I64, import.field(layout.vmctx()));
                (owner, self.read(I32, import.field(layout.index())))
            }
        };
        let more = self.wide(args[1]);
        let old_size = self.ask(Builtin::table_grow(), &[owner, number, more], I64);
        let failed = self.b.ins().icmp_imm_s(IntCC::Equal, old_size, -1);
        let [start, count] = [old_size, more]
            .map(|value| Count { value: self.zero_if(failed, value), may_be_huge: true });
        self.fill_slots(table, start, count, args[0])?;
        Ok(old_size)
    }

    pub fn copy_table(&mut self, table: u32, source: u32, args: &[Value]) -> Result<(), Declined> {
        let [start, source_start, mut count] = [0, 1, 2].map(|slot| self.count(args[slot]));
        let (slots, source_slots) = (self.slots(table)?, self.slots(source)?);
        let to = self.check_range(slots, start, &mut count);
        let from = self.check_range(source_slots, source_start, &mut count);
        // Two indices can name one table, so the addresses decide the direction.
        let backwards = self.b.ins().icmp(IntCC::UnsignedGreaterThan, to, from);
        let last = self.b.ins().iadd_imm_s(count.value, -1);
        self.store_each((table, to), count.value, |this, number, _| {
            let mirrored = this.b.ins().isub(last, number);
            let position = this.b.ins().select(backwards, mirrored, number);
            let index = this.b.ins().iadd(source_start.value, position);
            Ok([position, this.table_get(source, index)?])
        })
    }

    fn passive_segment(&mut self, elements: u32) -> Option<[clif::Value; 2]> {
        let segment = self.env.translation.passive_elem_map[ElemIndex::from_u32(elements)]?;
        Some([self.vmctx, self.b.ins().iconst(I32, i64::from(segment.as_u32()))])
    }

    pub fn init_table(
        &mut self,
        table: u32,
        elements: u32,
        args: &[Value],
    ) -> Result<(), Declined> {
        let [start, source_start, mut count] = [0, 1, 2].map(|slot| self.count(args[slot]));
        let (slots, region) = (self.slots(table)?, Region::Elements(elements));
        let to = self.check_range(slots, start, &mut count);
        let segment = match self.passive_segment(elements) {
            Some(segment) => {
                let base = self.ask(Builtin::passive_elem_segment_base(), &segment, I64);
                let length = self.ask(Builtin::passive_elem_segment_len(), &segment, I64);
                self.array(region, base, length)
            }
            None => self.nothing(region),
        };
        let from = self.check_range(segment, source_start, &mut count);
        self.store_each((table, to), count.value, |this, number, is_past| {
            let address = this.element(region, from, number);
            let address = this.zero_if(is_past, address);
            Ok([number, this.read(I64, Place::at(address))])
        })
    }

    pub fn drop_elements(&mut self, elements: u32) {
        if let Some(segment) = self.passive_segment(elements) {
            self.ask(Builtin::passive_elem_segment_drop(), &segment, I8);
        }
    }
}
