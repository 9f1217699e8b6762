//! Appends instructions to a block.

use super::{Block, Cmp, Function, IntOp, Numeric, Op, Type, Value, Width};

/// It leaves out the arithmetic that constants make pointless, so callers need no special cases.
pub struct Builder<'f> {
    pub func: &'f mut Function,
    pub block: Block,
    /// The offset given to new instructions.
    pub offset: u32,
}

impl<'f> Builder<'f> {
    pub fn new(func: &'f mut Function, block: Block) -> Self {
        let offset = func[block].offset;
        Builder { func, block, offset }
    }

    /// Appends an instruction with no result.
    pub fn effect(&mut self, op: Op, args: &[Value]) {
        let inst = self.func.new_inst(op, args, &[], self.offset);
        self.func[self.block].insts.push(inst);
    }

    /// Appends an instruction with one result.
    pub fn value(&mut self, op: Op, args: &[Value], ty: Type) -> Value {
        let inst = self.func.new_inst(op, args, &[ty], self.offset);
        self.func[self.block].insts.push(inst);
        self.func[inst].result()
    }

    pub fn i64(&mut self, bits: u64) -> Value {
        self.func.int(Width::W64, bits)
    }

    pub fn int(&mut self, op: IntOp, a: Value, b: Value) -> Value {
        use IntOp::*;
        let width = self.func.width(a);
        match (op, self.func.as_int(a), self.func.as_int(b)) {
            (_, Some(a), Some(b)) if let Some(bits) = op.eval(width, a, b) => {
                self.func.int(width, bits)
            }
            (_, Some(_), None) if op.commutes() => self.int(op, b, a),
            (Add | Sub | Or | Xor | Shl | ShrS | ShrU, _, Some(0)) | (Mul | DivU, _, Some(1)) => a,
            (Mul | And, _, Some(0)) => b,
            (Mul, _, Some(factor)) if factor.is_power_of_two() => {
                self.int_imm(Shl, a, factor.trailing_zeros().into())
            }
            (DivU, _, Some(divisor)) if divisor.is_power_of_two() => {
                self.int_imm(ShrU, a, divisor.trailing_zeros().into())
            }
            _ => self.value(Op::Int(op, width), &[a, b], width.ty()),
        }
    }

    /// `b` is cut to the width of `a`.
    pub fn int_imm(&mut self, op: IntOp, a: Value, b: u64) -> Value {
        let b = self.func.int(self.func.width(a), b);
        self.int(op, a, b)
    }

    /// `total + factor × value`.
    pub fn add_multiple(&mut self, total: Value, value: Value, factor: i64) -> Value {
        let multiple = self.int_imm(IntOp::Mul, value, factor.unsigned_abs());
        self.int(if factor < 0 { IntOp::Sub } else { IntOp::Add }, total, multiple)
    }

    pub fn compare(&mut self, cmp: Cmp, a: Value, b: Value) -> Value {
        let width = self.func.width(a);
        match (self.func.as_int(a), self.func.as_int(b)) {
            (Some(a), Some(b)) => self.func.int(Width::W32, cmp.eval(width, a, b).into()),
            _ => self.value(Op::Compare(cmp, width), &[a, b], Type::I32),
        }
    }

    pub fn compare_imm(&mut self, cmp: Cmp, a: Value, b: u64) -> Value {
        let b = self.func.int(self.func.width(a), b);
        self.compare(cmp, a, b)
    }

    /// `op` is [`Op::Select`] or [`Op::SpectreSelect`].
    pub fn select(&mut self, op: Op, condition: Value, then: Value, otherwise: Value) -> Value {
        match self.func.as_int(condition) {
            Some(0) => otherwise,
            Some(_) => then,
            None => self.value(op, &[then, otherwise, condition], self.func.ty(then)),
        }
    }

    /// Zero-extends or wraps an integer to `width`.
    pub fn resize(&mut self, value: Value, width: Width) -> Value {
        match (self.func.as_int(value), self.func.width(value), width) {
            (Some(bits), ..) => self.func.int(width, bits),
            (_, Width::W32, Width::W64) => {
                self.value(Op::Numeric(Numeric::I64ExtendI32U), &[value], Type::I64)
            }
            (_, Width::W64, Width::W32) => {
                self.value(Op::Numeric(Numeric::I32WrapI64), &[value], Type::I32)
            }
            _ => value,
        }
    }
}
