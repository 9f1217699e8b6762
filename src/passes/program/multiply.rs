//! Turns 128-bit multiplication by 32-bit halves into the machine's wide multiplication.
//!
//! Needs nothing, and finds most before folding has touched the halves. Each value in a block gets
//! an exact [polynomial](super::polynomial), and one that comes to a sum of whole products is
//! computed as that sum. Sound because every step is an identity on the integers. Nothing depends
//! on a function's name or on the order of its operators.

use super::polynomial::{Atoms, HALF, Polynomial, Term};
use crate::analysis::Ranges;
use crate::ir::{Block, Builder, Cmp, Function, Inst, IntOp, Numeric, Op, Type, Value, Width};
use crate::passes::{Context, Outcome};
use rustc_hash::{FxHashMap, FxHashSet};

const LOW_HALF: u64 = u32::MAX as u64;
const MUL: Op = Op::Int(IntOp::Mul, Width::W64);
const ADD: Op = Op::Int(IntOp::Add, Width::W64);
const OR: Op = Op::Int(IntOp::Or, Width::W64);

pub fn run(func: &mut Function, cx: &mut Context) -> Outcome {
    let mut changed = false;
    for block in func.layout.clone() {
        let sums = find_sums(func, block);
        if sums.is_empty() {
            continue;
        }
        for inst in std::mem::take(&mut func[block].insts) {
            let offset = func[inst].offset;
            match sums.get(&inst) {
                Some(terms) if cx.gate.allow(offset, describe(terms)) => {
                    let sum = add_up(&mut Builder { func, block, offset }, terms);
                    func.alias(func[inst].result(), sum);
                    changed = true;
                }
                _ => func[block].insts.push(inst),
            }
        }
    }
    if changed {
        func.resolve_aliases();
    }
    Ok(())
}

fn has_high_product(terms: &[Term]) -> bool {
    terms.iter().any(|term| matches!(term, Term::HighProduct(..)))
}

fn describe(terms: &[Term]) -> &'static str {
    match has_high_product(terms) {
        true => "took the high half of a product in one step",
        false => "took the low half of a product in one step",
    }
}

fn add_up(b: &mut Builder, terms: &[Term]) -> Value {
    terms.iter().fold(b.i64(0), |sum, &term| {
        let value = match term {
            Term::Value(value) => value,
            Term::LowProduct(x, y) => b.int(IntOp::Mul, x, y),
            Term::HighProduct(x, y) => b.value(Op::MulHigh { signed: false }, &[x, y], Type::I64),
        };
        b.int(IntOp::Add, sum, value)
    })
}

/// The instructions of `block` that are better computed as a sum of terms.
fn find_sums(func: &Function, block: Block) -> FxHashMap<Inst, Vec<Term>> {
    let mut sums = FxHashMap::default();
    // A value whose high half gets multiplied is a factor, however it was computed.
    let products = func[block].insts.iter().filter(|&&inst| func[inst].op == MUL);
    let halves = products.flat_map(|&inst| &func[inst].args).filter_map(|&arg| func.producer(arg));
    let factors: FxHashSet<Value> = halves
        .filter(|half| half.op == Op::Int(IntOp::ShrU, Width::W64))
        .filter(|half| func.as_int(half.args[1]) == Some(32))
        .map(|half| half.args[0])
        .collect();
    if factors.is_empty() {
        return sums;
    }
    let mut algebra = Algebra { func, atoms: Atoms::default(), known: FxHashMap::default() };
    for &inst in &func[block].insts {
        let Some(number) = algebra.evaluate(func[inst].op, &func[inst].args) else { continue };
        let (result, mut is_finished) = (func[inst].result(), false);
        if matches!(func[inst].op, ADD | OR)
            && let Some(terms) = algebra.atoms.terms(&number.polynomial)
        {
            is_finished = has_high_product(&terms);
            if is_finished || matches!(terms[..], [Term::LowProduct(..)]) {
                sums.insert(inst, terms);
            }
        }
        if !is_finished && !factors.contains(&result) {
            algebra.known.insert(result, number);
        }
    }
    sums
}

/// An integer from zero to `max`, whose low 64 bits are a value.
#[derive(Clone)]
struct Number {
    polynomial: Polynomial,
    /// It saturates. Only one that fits in 64 bits is relied on.
    max: u128,
}

struct Algebra<'a> {
    func: &'a Function,
    atoms: Atoms,
    known: FxHashMap<Value, Number>,
}

impl Algebra<'_> {
    fn number(&mut self, value: Value) -> Number {
        let unknown = || Number { polynomial: self.atoms.value(value), max: u64::MAX.into() };
        self.known.get(&value).cloned().unwrap_or_else(unknown)
    }

    /// The number that is the value itself.
    fn exact(&mut self, value: Value) -> Option<Number> {
        let number = self.number(value);
        if number.max <= u64::MAX.into() {
            return Some(number);
        }
        let overflow = self.atoms.overflow(&number.polynomial)?;
        Some(Number {
            polynomial: number.polynomial.plus(-HALF * HALF, &overflow)?,
            max: u64::MAX.into(),
        })
    }

    fn evaluate(&mut self, op: Op, args: &[Value]) -> Option<Number> {
        use IntOp::*;
        let ones = |value| Ranges { func: self.func, cfg: None }.of(value).ones;
        let (op, a, b) = match (op, args) {
            (OR, &[a, b]) if ones(a) & ones(b) == 0 => (Add, a, b),
            (Op::Int(op, Width::W64), &[a, b]) => (op, a, b),
            (Op::Compare(Cmp::LtU, Width::W64), &[sum, addend])
            | (Op::Compare(Cmp::GtU, Width::W64), &[addend, sum]) => {
                return self.carry(sum, addend);
            }
            // The only `i32` values that are known are carries.
            (Op::Numeric(Numeric::I64ExtendI32U), [carry]) => {
                return self.known.get(carry).cloned();
            }
            _ => return None,
        };
        let (polynomial, max) = match (op, self.func.as_int(b)) {
            (Add, _) => {
                let (a, b) = (self.number(a), self.number(b));
                (a.polynomial.plus(1, &b.polynomial)?, a.max.saturating_add(b.max))
            }
            (Mul, _) => {
                let (a, b) = (self.number(a), self.number(b));
                (a.polynomial.times(&b.polynomial)?, a.max.saturating_mul(b.max))
            }
            (Shl, Some(32)) => {
                let a = self.number(a);
                (Polynomial::default().plus(HALF, &a.polynomial)?, a.max.saturating_mul(1 << 32))
            }
            (ShrU, Some(32)) => {
                let a = self.exact(a)?;
                (self.atoms.floor(&a.polynomial)?, a.max >> 32)
            }
            (And, Some(LOW_HALF)) => {
                let a = self.number(a).polynomial;
                (a.plus(-HALF, &self.atoms.floor(&a)?)?, LOW_HALF.into())
            }
            _ => return None,
        };
        Some(Number { polynomial, max })
    }

    /// A sum is below one of its addends exactly if it has wrapped.
    fn carry(&mut self, sum: Value, addend: Value) -> Option<Number> {
        let sum = self.func.producer(sum).filter(|s| s.op == ADD && s.args.contains(&addend))?;
        let (a, b) = (self.exact(sum.args[0])?, self.exact(sum.args[1])?);
        let whole = a.polynomial.plus(1, &b.polynomial)?;
        Some(Number { polynomial: self.atoms.overflow(&whole)?, max: 1 })
    }
}
