//! Atomic accesses, waiting and waking.

use super::Lowering;
use super::memory::flags;
use crate::ir::{Access, AtomicOp, Type, Value};
use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::{I32, I64};
use cranelift_codegen::ir::{self as clif, AtomicRmwOp, InstBuilder};
use wasmtime_environ::{BuiltinFunctionIndex as Builtin, Trap};

impl Lowering<'_> {
    /// Gives the result, if there is one.
    pub fn atomic(&mut self, op: AtomicOp, access: Access, args: &[Value]) -> Option<clif::Value> {
        if op.is_the_runtimes() {
            return Some(self.wait_or_notify(op, access, args));
        }
        let ty = clif::Type::int_with_byte_size(access.kind.size() as u16).expect("an integer");
        let (flags, pointer) = (flags(access), self.value(args[0]));
        let address = self.b.ins().iadd_imm_u(pointer, access.offset.cast_signed());
        let mut operand = |slot: usize| {
            let value = self.value(*args.get(slot)?);
            Some(if self.type_of(value) == ty { value } else { self.b.ins().ireduce(ty, value) })
        };
        let (first, second) = (operand(1), operand(2));
        let ins = self.b.ins();
        let old = match (op, first, second) {
            (_, None, _) => ins.atomic_load(ty, flags, address),
            (_, Some(expected), Some(new)) => ins.atomic_cas(flags, address, expected, new),
            (AtomicOp::Store, Some(value), _) => {
                ins.atomic_store(flags, value, address);
                return None;
            }
            (_, Some(value), _) => ins.atomic_rmw(ty, flags, update(op), address, value),
        };
        let result = if access.kind.result() == Some(Type::I64) { I64 } else { I32 };
        Some(if result == ty { old } else { self.b.ins().uextend(result, old) })
    }

    fn wait_or_notify(&mut self, op: AtomicOp, access: Access, args: &[Value]) -> clif::Value {
        let (index, most) = (self.wide(args[0]), self.func.width(args[0]).mask());
        if access.offset != 0 {
            let last = self.b.ins().iconst(I64, (most - access.offset).cast_signed());
            let wraps = self.b.ins().icmp(IntCC::UnsignedGreaterThan, index, last);
            self.trap_if(wraps, Trap::MemoryOutOfBounds);
        }
        let address = self.b.ins().iadd_imm_u(index, access.offset.cast_signed());
        let mut values = self.all_values(&args[1..]);
        let [owner, number] = self.memory_owner(access.memory);
        values.splice(..0, [owner, number, address]);
        let builtin = match (op, access.kind.size()) {
            (AtomicOp::Notify, _) => Builtin::memory_atomic_notify(),
            (_, 4) => Builtin::memory_atomic_wait32(),
            _ => Builtin::memory_atomic_wait64(),
        };
        let answer = self.ask(builtin, &values, I64);
        self.narrow(answer, Type::I32)
    }
}

fn update(op: AtomicOp) -> AtomicRmwOp {
    match op {
        AtomicOp::Add => AtomicRmwOp::Add,
        AtomicOp::Sub => AtomicRmwOp::Sub,
        AtomicOp::And => AtomicRmwOp::And,
        AtomicOp::Or => AtomicRmwOp::Or,
        AtomicOp::Xor => AtomicRmwOp::Xor,
        AtomicOp::Xchg => AtomicRmwOp::Xchg,
        _ => unreachable!("{op:?} is no plain update"),
    }
}
