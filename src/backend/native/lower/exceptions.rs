//! Throwing and catching.
//!
//! An exception is an object in the GC heap, and the runtime unwinds to a handler that a call lists.
//! Only exceptions that carry no reference are lowered, since those need no barriers.

use super::bulk::Count;
use super::memory::in_bounds;
use super::{ClifValues, Lowering, clif_type};
use crate::Declined;
use crate::backend::native::spectre::Region;
use crate::ir::{Block, Catch, Inst, Value};
use cranelift_codegen::ir::types::{I32, I64};
use cranelift_codegen::ir::{
    self as clif, BlockArg, ExceptionTableData, ExceptionTableItem, ExceptionTag, InstBuilder,
};
use wasmtime_environ::copying::{self, CopyingTypeLayouts, InlineTraceInfo};
use wasmtime_environ::drc::DrcTypeLayouts;
use wasmtime_environ::null::NullTypeLayouts;
use wasmtime_environ::{
    BuiltinFunctionIndex as Builtin, Collector, GcStructLayout, GcTypeLayouts, PtrSize, TagIndex,
    VMGcKind,
};

/// The way from a call to its handlers, and on when it returns.
pub struct Handlers {
    pub table: clif::ExceptionTable,
    /// Its parameters are the results.
    pub returned: clif::Block,
    /// Blocks that have yet to pass the exception and the arguments on, each along this edge.
    stubs: Vec<(clif::Block, usize)>,
}

impl Lowering<'_> {
    /// For the call that ends `block`.
    pub fn handlers(&mut self, block: Block, signature: clif::SigRef) -> Handlers {
        let (func, returned) = (self.func, self.new_block(self.cold));
        let (mut items, mut stubs) = (vec![ExceptionTableItem::Context(self.vmctx)], Vec::new());
        for (slot, edge) in func[block].terminator.edges.iter().enumerate().skip(1) {
            let mut target = self.blocks[edge.to].expect("a block of the layout");
            if !edge.args.is_empty() {
                target = self.new_block(true);
                self.b.append_block_param(target, I64);
                stubs.push((target, slot));
            }
            let call = self.b.func.dfg.block_call(target, &[BlockArg::TryCallExn(0)]);
            items.push(match func.catch_at(edge.to).expect("a landing").tag {
                Some(tag) => ExceptionTableItem::Tag(ExceptionTag::from_u32(tag), call),
                None => ExceptionTableItem::Default(call),
            });
        }
        let results = self.b.func.dfg.signatures[signature].returns.clone();
        results
            .iter()
            .for_each(|result| _ = self.b.append_block_param(returned, result.value_type));
        let args: Vec<_> = (0..results.len() as u32).map(BlockArg::TryCallRet).collect();
        let dfg = &mut self.b.func.dfg;
        let onward = dfg.block_call(returned, &args);
        let table = dfg.exception_tables.push(ExceptionTableData::new(signature, onward, items));
        Handlers { table, returned, stubs }
    }

    /// Goes on where the call has returned, and gives its results.
    pub fn after_handlers(&mut self, block: Block, handlers: Handlers) -> ClifValues {
        for (stub, slot) in handlers.stubs {
            self.b.switch_to_block(stub);
            let (to, mut args) = self.edge(&self.func[block].terminator.edges[slot]);
            args.push(self.b.block_params(stub)[0].into());
            self.b.ins().jump(to, &args);
        }
        self.b.switch_to_block(handlers.returned);
        ClifValues::from(self.b.block_params(handlers.returned))
    }

    /// The results of `inst`. The exception is the last parameter of the block that it starts.
    pub fn catch(
        &mut self,
        inst: Inst,
        Catch { tag, keeps }: Catch,
    ) -> Result<ClifValues, Declined> {
        let block = self.b.current_block().expect("a block to write in");
        let raw = *self.b.block_params(block).last().expect("an exception");
        let (exception, mut results) = (self.b.ins().ireduce(I32, raw), ClifValues::new());
        if let Some(tag) = tag {
            for (field, result) in self.layout_of(tag)?.fields.iter().zip(self.func[inst].results())
            {
                let ty = clif_type(self.func.ty(result));
                let address = self.field(exception, field.offset, ty);
                results.push(self.b.ins().load(ty, in_bounds(), address, 0));
            }
        }
        results.extend(keeps.then_some(exception));
        Ok(results)
    }

    pub fn new_exception(&mut self, tag: u32, payload: &[Value]) -> Result<clif::Value, Declined> {
        let (layout, layouts) = (self.layout_of(tag)?, self.layouts()?);
        let (marks, alignment) = match self.env.loader.tunables.collector {
            Some(Collector::Copying) => {
                (InlineTraceInfo::r#struct(&layout).encode(), copying::ALIGN)
            }
            Some(Collector::DeferredReferenceCounting) => (0, layout.align),
            // A host with only this collector has no builtin that allocates.
            Some(Collector::Null) | None => return Err(Declined::gc_heap()),
        };
        let (tag, offsets) = (TagIndex::from_u32(tag), &self.env.offsets);
        let (owner, number) = match self.env.module.defined_tag_index(tag) {
            Some(own) => (self.vmctx, self.b.ins().iconst(I32, i64::from(own.as_u32()))),
            None => (
                self.read(I64, self.in_context(offsets.vmctx_vmtag_import_vmctx(tag))),
                self.read(I32, self.in_context(offsets.vmctx_vmtag_import_index(tag))),
            ),
        };
        let instance = self.ask(Builtin::get_instance_id(), &[owner], I32);
        let ty = self.engine_type(self.env.module.tags[tag].exception.unwrap_module_type_index());
        let [kind, size, alignment] = [VMGcKind::ExnRef.as_u32() | marks, layout.size, alignment]
            .map(|number| self.b.ins().iconst(I32, i64::from(number)));
        let args = [self.vmctx, kind, ty, size, alignment];
        let exception = self.ask(Builtin::gc_alloc_raw(), &args, I32);

        let tag = [
            (layouts.exception_tag_instance_offset(), instance),
            (layouts.exception_tag_defined_offset(), number),
        ];
        let fields = layout.fields.iter().map(|field| field.offset).zip(self.all_values(payload));
        for (offset, value) in fields.chain(tag) {
            let address = self.field(exception, offset, self.type_of(value));
            self.b.ins().store(in_bounds(), value, address, 0);
        }
        Ok(exception)
    }

    fn layouts(&self) -> Result<&'static dyn GcTypeLayouts, Declined> {
        Ok(match self.env.loader.tunables.collector.ok_or_else(Declined::gc_heap)? {
            Collector::Copying => &CopyingTypeLayouts,
            Collector::DeferredReferenceCounting => &DrcTypeLayouts,
            Collector::Null => &NullTypeLayouts,
        })
    }

    fn layout_of(&self, tag: u32) -> Result<GcStructLayout, Declined> {
        let (tag, types) = (&self.env.module.tags[TagIndex::from_u32(tag)], self.env.types);
        let payload = types[tag.signature.unwrap_module_type_index()].unwrap_func().params();
        if payload.iter().any(|ty| matches!(ty, wasmtime_environ::WasmValType::Ref(_))) {
            return Err(Declined::gc_heap());
        }
        let ty = types[tag.exception.unwrap_module_type_index()].unwrap_exn();
        self.layouts()?.exn_layout(ty).map_err(|error| Declined::Internal(error.to_string()))
    }

    /// The address of a field. As in Wasmtime's code, not even a corrupt reference leaves the heap.
    fn field(&mut self, object: clif::Value, offset: u32, ty: clif::Type) -> clif::Value {
        let store = self.env.offsets.ptr.vm_store_context();
        let [base, length] = [store.gc_heap_base(), store.gc_heap_current_length()].map(|field| {
            let place = self.in_store(field);
            self.read(I64, place)
        });
        let (heap, object) = (self.array(Region::Objects, base, length), self.extended(object));
        let start = self.b.ins().iadd_imm_u(object, i64::from(offset));
        let size = self.b.ins().iconst(I64, i64::from(ty.bytes()));
        let [start, mut size] = [start, size].map(|value| Count { value, may_be_huge: false });
        self.check_range(heap, start, &mut size)
    }
}
