//! The values of one iteration, as expressions with no control flow.
//!
//! Equal expressions are one node. Operands that commute are put in an order that depends only on
//! their form, so that the copies in a loop which LLVM unrolled come out alike.

use super::interval::Interval;
use crate::analysis::Linear;
use crate::ir::{AccessKind, Cmp, Const, IntOp, Numeric, Op, Type, Value, Width};
use crate::passes::machine::divide::reciprocal;
use cranelift_entity::{PrimaryMap, entity_impl};
use rustc_hash::{FxBuildHasher, FxHashMap};
use smallvec::SmallVec;
use std::hash::BuildHasher;
use std::ops::Index;

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Id(u32);
entity_impl!(Id, "n");

/// Where an access lies in an iteration.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Spot {
    pub stream: usize,
    pub displacement: u64,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Form {
    Const(Const),
    /// A value from outside the loop that is no integer.
    Outside(Value),
    /// An integer with a step, which may be zero.
    Affine(Linear),
    /// A global that the loop does not set.
    Global(Op),
    /// What memory holds when the round starts.
    Load(Spot, AccessKind),
    /// What the last iteration left in one of the body's carried variables.
    Carried(usize),
    Apply(Op),
    /// The first operand if the comparison of the two holds, and the second if not.
    Pick(Cmp),
    Abs,
}

pub struct Node {
    pub form: Form,
    pub args: SmallVec<Id, 3>,
    pub ty: Type,
    /// Of an integer, read as signed.
    pub interval: Interval,
    /// Whether it is the same in every iteration.
    pub is_uniform: bool,
    /// Bit `n` is set if it depends on carried variable `n`.
    pub carried: u64,
    /// Equal for nodes that differ only in displacements and uniform parts, and hardly ever else.
    pub shape: u64,
    /// The lowest place that it loads from and that moves.
    pub anchor: Option<Spot>,
}

#[derive(Default)]
pub struct Graph {
    nodes: PrimaryMap<Id, Node>,
    known: FxHashMap<(Form, SmallVec<Id, 3>), Id>,
}

impl Index<Id> for Graph {
    type Output = Node;

    fn index(&self, id: Id) -> &Node {
        &self.nodes[id]
    }
}

impl Graph {
    pub fn ids(&self) -> impl Iterator<Item = Id> + use<> {
        self.nodes.keys()
    }

    pub fn leaf(&mut self, form: Form, ty: Type, interval: Interval, is_uniform: bool) -> Id {
        let (carried, anchor, shape) = match form {
            _ if is_uniform => (0, None, FxBuildHasher.hash_one(ty)),
            Form::Carried(number) => (1 << number, None, 1),
            Form::Load(spot, kind) => (0, Some(spot), FxBuildHasher.hash_one((spot.stream, kind))),
            _ => (0, None, 2),
        };
        let args = SmallVec::new();
        self.intern(Node { form, args, ty, interval, is_uniform, carried, shape, anchor })
    }

    pub fn constant(&mut self, constant: Const) -> Id {
        let ty = constant.ty();
        let value = Width::of(ty).map(|width| width.signed(constant.bits() as u64));
        let interval = value.map_or(Interval::of_type(ty), Interval::only);
        self.leaf(Form::Const(constant), ty, interval, true)
    }

    /// The integer of type `ty` with the low bits of `bits`.
    pub fn int(&mut self, ty: Type, bits: u64) -> Id {
        self.constant(Const::from_bits(ty, bits.into()))
    }

    pub fn as_int(&self, id: Id) -> Option<u64> {
        match self[id].form {
            Form::Const(constant @ (Const::I32(_) | Const::I64(_))) => Some(constant.bits() as u64),
            _ => None,
        }
    }

    fn intern(&mut self, node: Node) -> Id {
        *self
            .known
            .entry((node.form.clone(), node.args.clone()))
            .or_insert_with(|| self.nodes.push(node))
    }

    fn inner(&mut self, form: Form, args: &[Id], ty: Type) -> Id {
        let mut args = SmallVec::<Id, 3>::from(args);
        if commutes(&form) {
            args.sort_by_key(|&arg| {
                let node = &self[arg];
                (node.is_uniform, matches!(node.form, Form::Const(_)), node.shape, node.anchor)
            });
        }
        let nodes = || args.iter().map(|&arg| &self[arg]);
        let is_uniform = nodes().all(|node| node.is_uniform);
        let shapes: SmallVec<u64, 3> = nodes().map(|node| node.shape).collect();
        let intervals: SmallVec<Interval, 3> = nodes().map(|node| node.interval).collect();
        self.intern(Node {
            interval: Interval::of_result(&form, &intervals, ty),
            carried: nodes().fold(0, |all, node| all | node.carried),
            shape: match is_uniform {
                true => FxBuildHasher.hash_one(ty),
                false => FxBuildHasher.hash_one((&form, shapes)),
            },
            anchor: nodes().filter_map(|node| node.anchor).min(),
            form,
            args,
            ty,
            is_uniform,
        })
    }

    pub fn parts(&self, id: Id) -> Option<(Op, &[Id])> {
        match self[id].form {
            Form::Apply(op) => Some((op, &self[id].args)),
            _ => None,
        }
    }

    /// The operands of a node that applies `wanted`.
    pub fn operands(&self, id: Id, wanted: IntOp) -> Option<[Id; 2]> {
        match self.parts(id)? {
            (Op::Int(op, _), &[a, b]) if op == wanted => Some([a, b]),
            _ => None,
        }
    }

    /// A node as another plus a constant.
    pub fn split_constant(&self, id: Id) -> (Id, u64) {
        let sum = self.operands(id, IntOp::Add).and_then(|[a, b]| Some((a, self.as_int(b)?)));
        sum.unwrap_or((id, 0))
    }

    /// `op` is pure on these operands.
    pub fn apply(&mut self, op: Op, args: &[Id], ty: Type) -> Id {
        use Numeric::*;
        match (op, args) {
            (Op::Int(op, _), &[a, b]) => self.arithmetic(op, a, b),
            (Op::Compare(cmp, _), &[a, b]) => self.compare(cmp, a, b),
            (Op::Select, &[a, b, condition]) => self.select(condition, a, b),
            (Op::Numeric(I32Extend8S | I64Extend8S), &[a]) => self.extend_low(a, 8),
            (Op::Numeric(I32Extend16S | I64Extend16S), &[a]) => self.extend_low(a, 16),
            _ => self.inner(Form::Apply(op), args, ty),
        }
    }

    fn width(&self, id: Id) -> Width {
        Width::of(self[id].ty).expect("an integer")
    }

    fn extend_low(&mut self, a: Id, bits: u32) -> Id {
        let unused = u64::from(self.width(a).bits() - bits);
        let raised = self.with_constant(IntOp::Shl, a, unused);
        self.with_constant(IntOp::ShrS, raised, unused)
    }

    pub fn with_constant(&mut self, op: IntOp, a: Id, bits: u64) -> Id {
        let b = self.int(self[a].ty, bits);
        self.arithmetic(op, a, b)
    }

    pub fn arithmetic(&mut self, op: IntOp, a: Id, b: Id) -> Id {
        use IntOp::*;
        let (ty, width) = (self[a].ty, self.width(a));
        let bits = u64::from(width.bits());
        match (op, self.as_int(a), self.as_int(b)) {
            (_, Some(a), Some(b)) if let Some(bits) = op.eval(width, a, b) => {
                return self.int(ty, bits);
            }
            (_, Some(_), None) if op.commutes() => return self.arithmetic(op, b, a),
            (Add | Shl | ShrU | ShrS, _, Some(0)) => return a,
            (Add, _, Some(more)) if let (base, first @ 1..) = self.split_constant(a) => {
                return self.with_constant(Add, base, first.wrapping_add(more));
            }
            (Shl | ShrU | ShrS, _, Some(count)) if count >= bits => {
                return self.with_constant(op, a, count % bits);
            }
            (Rotl | Rotr, _, Some(count)) => {
                let left = if op == Rotl { count } else { count.wrapping_neg() } % bits;
                let (high, low) =
                    (self.with_constant(Shl, a, left), self.with_constant(ShrU, a, bits - left));
                return self.arithmetic(Or, high, low);
            }
            (_, _, Some(divisor)) if op.divides() && !self[a].is_uniform => {
                if let Some(quotient) = self.divide(op, a, divisor) {
                    if matches!(op, DivS | DivU) {
                        return quotient;
                    }
                    let product = self.with_constant(Mul, quotient, divisor);
                    return self.arithmetic(Sub, a, product);
                }
            }
            _ => {}
        }
        // `(x ^ sign) - sign` and `(x + sign) ^ sign`.
        for (inner, sign) in [(a, b), (b, a)].into_iter().take(if op == Xor { 2 } else { 1 }) {
            if matches!(op, Sub | Xor)
                && let Some([x, count]) = self.operands(sign, ShrS)
                && self.as_int(count) == Some(bits - 1)
                && let Some(pair) = self.operands(inner, if op == Sub { Xor } else { Add })
                && (pair == [x, sign] || pair == [sign, x])
            {
                return self.inner(Form::Abs, &[x], ty);
            }
        }
        self.inner(Form::Apply(Op::Int(op, width)), &[a, b], ty)
    }

    /// A quotient that vectors can compute: with a product of 32 bits, with shifts, or in floats.
    fn divide(&mut self, op: IntOp, a: Id, divisor: u64) -> Option<Id> {
        use {IntOp::*, Numeric::*};
        let (width, interval) = (self.width(a), self[a].interval);
        let Interval { low, high } = interval;
        if width.signed(divisor) <= 1 || (low < 0 && matches!(op, DivU | RemU)) {
            return None;
        }
        let fits = |&(factor, _): &(u64, u64)| low >= 0 && i128::from(factor) * high < 1 << 32;
        if let Some((factor, shift)) =
            (0..32).find_map(|shift| reciprocal(divisor, high as u64, shift)).filter(fits)
        {
            let product = if factor == 1 { a } else { self.with_constant(Mul, a, factor) };
            return Some(self.with_constant(ShrU, product, shift));
        }
        if divisor.is_power_of_two() {
            let sign = self.with_constant(ShrS, a, u64::from(width.bits() - 1));
            let nudge = self.with_constant(And, sign, divisor - 1);
            let nudged = self.arithmetic(Add, a, nudge);
            return Some(self.with_constant(ShrS, nudged, divisor.trailing_zeros().into()));
        }
        // A quotient that is no integer is further from one than a float's rounding can take it, so
        // long as the float holds both operands with a bit to spare.
        let (ops, divisor) = match width {
            Width::W32 if interval.fits(3, true) && divisor < 1 << 23 => {
                ([F32ConvertI32S, F32Div, I32TruncSatF32S], Const::F32((divisor as f32).to_bits()))
            }
            Width::W32 => {
                ([F64ConvertI32S, F64Div, I32TruncSatF64S], Const::F64((divisor as f64).to_bits()))
            }
            Width::W64 => return None,
        };
        let (ty, divisor, [convert, divide, truncate]) =
            (divisor.ty(), self.constant(divisor), ops.map(Op::Numeric));
        let dividend = self.apply(convert, &[a], ty);
        let quotient = self.apply(divide, &[dividend, divisor], ty);
        Some(self.apply(truncate, &[quotient], Type::I32))
    }

    /// `narrow == wide`, where `wide` is uniform, as a test that needs no wider lanes than `narrow`.
    fn equal_narrowly(&mut self, narrow: Id, wide: Id) -> Option<Id> {
        let holds = |&(bytes, signed): &(usize, bool)| self[narrow].interval.fits(bytes, signed);
        let (bytes, signed) =
            [(1, false), (1, true), (2, false), (2, true)].into_iter().find(holds)?;
        if self[narrow].is_uniform
            || !self[wide].is_uniform
            || self[wide].interval.fits(bytes, signed)
        {
            return None;
        }
        let low = match signed {
            true => self.extend_low(wide, 8 * bytes as u32),
            false => self.with_constant(IntOp::And, wide, (1 << (8 * bytes)) - 1),
        };
        let equal = Form::Apply(Op::Compare(Cmp::Eq, self.width(wide)));
        let [matches, fits] =
            [narrow, wide].map(|other| self.inner(equal.clone(), &[other, low], Type::I32));
        Some(self.arithmetic(IntOp::And, matches, fits))
    }

    pub fn compare(&mut self, cmp: Cmp, a: Id, b: Id) -> Id {
        let inner = match self.parts(a) {
            Some((Op::Compare(inner, _), &[x, y])) => Some((inner, x, y)),
            _ => None,
        };
        match (cmp, self.as_int(b), inner) {
            (Cmp::Ne, Some(0), _) if self.is_boolean(a) => a,
            (Cmp::Eq, Some(0), Some((inner, x, y))) => self.compare(inner.negated(), x, y),
            (Cmp::Eq | Cmp::Ne, None, _)
                if let Some(equal) =
                    self.equal_narrowly(a, b).or_else(|| self.equal_narrowly(b, a)) =>
            {
                self.truth(equal, cmp == Cmp::Ne)
            }
            _ => self.inner(Form::Apply(Op::Compare(cmp, self.width(a))), &[a, b], Type::I32),
        }
    }

    /// Whether it is an `i32` that is 0 or 1.
    pub fn is_boolean(&self, id: Id) -> bool {
        self[id].ty == Type::I32 && self[id].interval.low >= 0 && self[id].interval.high <= 1
    }

    /// 1 if `condition` is not zero, or with `negate` if it is; 0 otherwise.
    pub fn truth(&mut self, condition: Id, negate: bool) -> Id {
        let zero = self.int(Type::I32, 0);
        self.compare(if negate { Cmp::Eq } else { Cmp::Ne }, condition, zero)
    }

    pub fn pick(&mut self, cmp: Cmp, a: Id, b: Id) -> Id {
        self.inner(Form::Pick(cmp), &[a, b], self[a].ty)
    }

    pub fn select(&mut self, condition: Id, a: Id, b: Id) -> Id {
        use Cmp::*;
        if a == b {
            return a;
        }
        if let Some((Op::Compare(cmp, _), &[x, y])) = self.parts(condition) {
            let strict = |cmp| match cmp {
                LtS | LeS => Some(LtS),
                LtU | LeU => Some(LtU),
                GtS | GeS => Some(GtS),
                GtU | GeU => Some(GtU),
                Eq | Ne => None,
            };
            let negates = |negative, of| {
                self.operands(negative, IntOp::Sub)
                    .is_some_and(|[zero, x]| x == of && self.as_int(zero) == Some(0))
            };
            match strict(cmp) {
                Some(cmp) if (x, y) == (a, b) => return self.pick(cmp, a, b),
                Some(cmp) if (x, y) == (b, a) => return self.pick(cmp.swapped(), a, b),
                Some(cmp @ (LtS | GtS)) if self.as_int(y) == Some(0) => {
                    let (if_negative, if_positive) = if cmp == LtS { (a, b) } else { (b, a) };
                    if if_positive == x && negates(if_negative, x) {
                        return self.inner(Form::Abs, &[x], self[x].ty);
                    }
                }
                _ => {}
            }
        }
        self.inner(Form::Apply(Op::Select), &[a, b, condition], self[a].ty)
    }
}

/// Exchanging the operands of a float operator can change only which NaN comes out.
fn commutes(form: &Form) -> bool {
    use Numeric::*;
    match *form {
        Form::Apply(Op::Int(op, _)) => op.commutes(),
        Form::Apply(Op::Compare(cmp, _)) => matches!(cmp, Cmp::Eq | Cmp::Ne),
        Form::Apply(Op::Numeric(op)) => matches!(op, F32Add | F32Mul | F64Add | F64Mul),
        Form::Pick(_) => true,
        _ => false,
    }
}
