//! Keeps 32-bit indices zero-extended in their registers.
//!
//! On x86-64, Cranelift extends with a `mov` at each use unless it can see that arithmetic made the
//! value. That is a cycle on every step of a pointer chase. So an index that comes from a load, a
//! call or a parameter is an `i64` from the start, and its `i32` is a view of the same register.

use super::Lowering;
use crate::analysis::Cfg;
use crate::ir::{Def, Function, IntOp, Numeric, Op, Type, Value};
use cranelift_codegen::ir::types::{I32, I64};
use cranelift_codegen::ir::{self as clif, InstBuilder};
use cranelift_entity::EntitySet;

/// The `i32` values to keep wide: those that are extended, or passed to a parameter that is.
pub fn find(func: &Function, cfg: &Cfg) -> EntitySet<Value> {
    let insts = func.layout.iter().flat_map(|&block| &func[block].insts).map(|&inst| &func[inst]);
    let extensions = insts.filter(|inst| inst.op == Op::Numeric(Numeric::I64ExtendI32U));
    let mut work: Vec<Value> = extensions.map(|inst| inst.args[0]).collect();
    let mut indices = EntitySet::with_capacity(func.value_count());
    while let Some(value) = work.pop() {
        use IntOp::*;
        match func.def(value) {
            Def::Result(inst) => match func[inst].op {
                Op::Int(Add | Sub | Mul | And | Or | Xor | Shl | ShrU, _) => {}
                _ => _ = indices.insert(value),
            },
            Def::Param(block) if indices.insert(value) => {
                let slot = func.param_slot(value);
                work.extend(cfg.incoming(block).iter().map(|&edge| func[edge].args[slot]));
            }
            _ => {}
        }
    }
    indices
}

impl Lowering<'_> {
    /// The type of the register that holds a value.
    pub fn held_as(&self, value: Value) -> clif::Type {
        if self.indices.contains(value) { I64 } else { super::clif_type(self.func.ty(value)) }
    }

    /// An index or a size, zero-extended to 64 bits.
    pub fn wide(&mut self, value: Value) -> clif::Value {
        match self.func.as_int(value) {
            Some(bits) => self.b.ins().iconst(I64, bits.cast_signed()),
            None => self.extended(self.values[value].expect("a definition before its use")),
        }
    }

    pub fn extended(&mut self, integer: clif::Value) -> clif::Value {
        if self.type_of(integer) == I64 { integer } else { self.b.ins().uextend(I64, integer) }
    }

    /// The reverse of [`wide`](Self::wide).
    pub fn narrow(&mut self, wide: clif::Value, ty: Type) -> clif::Value {
        if ty == Type::I64 { wide } else { self.b.ins().ireduce(I32, wide) }
    }
}
