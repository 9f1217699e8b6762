//! Operators that need nothing but a reference itself, or the record of a function.
//!
//! A reference into the GC heap is 32 bits. With the lowest set, the others are an `i31`.

use super::Lowering;
use super::runtime::Place;
use crate::Declined;
use crate::backend::native::spectre::Origin;
use crate::ir::{RefOp, Type, Value};
use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::{I8, I32};
use cranelift_codegen::ir::{self as clif, InstBuilder};
use wasmparser::{AbstractHeapType, HeapType, RefType};
use wasmtime_environ::{I31_DISCRIMINANT, PtrSize, Trap};

impl Lowering<'_> {
    pub fn reference(&mut self, op: RefOp, args: &[Value]) -> Result<clif::Value, Declined> {
        if !op.stays_off_the_heap() {
            return Err(Declined::gc_heap());
        }
        let x = self.value(args[0]);
        if matches!(op, RefOp::RefAsNonNull | RefOp::I31GetS | RefOp::I31GetU) {
            let is_null = self.is_null(x);
            self.trap_if(is_null, Trap::NullReference);
        }
        Ok(match op {
            RefOp::RefEq => {
                let y = self.value(args[1]);
                let is_same = self.b.ins().icmp(IntCC::Equal, x, y);
                self.b.ins().uextend(I32, is_same)
            }
            RefOp::RefI31 => {
                let shifted = self.b.ins().ishl_imm_u(x, 1);
                self.b.ins().bor_imm_u(shifted, i64::from(I31_DISCRIMINANT))
            }
            RefOp::I31GetS => self.b.ins().sshr_imm_u(x, 1),
            RefOp::I31GetU => self.b.ins().ushr_imm_u(x, 1),
            _ => x,
        })
    }

    pub fn is_null(&mut self, reference: clif::Value) -> clif::Value {
        self.b.ins().icmp_imm_s(IntCC::Equal, reference, 0)
    }

    /// An `i8` that is 1 if `value` is of type `ty`, and else 0.
    pub fn has_type(&mut self, value: Value, ty: RefType) -> Result<clif::Value, Declined> {
        use AbstractHeapType as A;
        let reference = self.value(value);
        let is_null = self.is_null(reference);
        let fits = match ty.heap_type() {
            HeapType::Abstract { ty: A::Func | A::Extern | A::Any | A::Exn, .. } => {
                self.b.ins().bxor_imm_u(is_null, 1)
            }
            HeapType::Abstract { ty: A::NoFunc | A::NoExtern | A::None | A::NoExn, .. } => {
                self.b.ins().iconst(I8, 0)
            }
            HeapType::Abstract { ty: A::I31, .. } => {
                let mark = self.b.ins().band_imm_u(reference, i64::from(I31_DISCRIMINANT));
                self.b.ins().ireduce(I8, mark)
            }
            HeapType::Concrete(index)
                if !is_collected(self.func.ty(value))
                    && let Some(index) = index.as_module_index() =>
            {
                self.is_function_of_type(reference, is_null, index)
            }
            _ => return Err(Declined::gc_heap()),
        };
        Ok(if ty.is_nullable() { self.b.ins().bor(fits, is_null) } else { fits })
    }

    fn is_function_of_type(
        &mut self,
        record: clif::Value,
        is_null: clif::Value,
        ty: u32,
    ) -> clif::Value {
        let [test, next] = [self.cold; 2].map(|cold| self.new_block(cold));
        let (no, answer) = (self.b.ins().iconst(I32, 0), self.b.append_block_param(next, I32));
        self.b.ins().brif(is_null, next, &[no.into()], test, &[]);
        self.b.switch_to_block(test);
        self.note(record, Origin::Record);
        let layout = self.env.offsets.ptr.vm_func_ref();
        let actual = self.read(I32, Place::at(record).field(layout.type_index()));
        let expected = self.engine_type(self.interned(ty));
        let fits = self.is_subtype(actual, expected);
        self.b.ins().jump(next, &[fits.into()]);
        self.b.switch_to_block(next);
        self.b.ins().icmp_imm_s(IntCC::NotEqual, answer, 0)
    }
}

/// Whether values of this type point into the heap that the collector manages.
pub fn is_collected(ty: Type) -> bool {
    ty.as_reference_type().is_some_and(|ty| ty.heap_type() != HeapType::FUNC)
}
