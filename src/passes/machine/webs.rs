//! Cuts up very large webs of block parameters and their arguments.
//!
//! Needs nothing, and no folding may follow. Cranelift's register allocator merges a parameter with
//! an argument by copying all that it has merged so far, so a variable that reaches thousands of joins
//! can take quadratic time and memory. Each cut is a product with one, as in [`split`](super::split).
//! A float goes through it as an integer, which keeps every bit.

use crate::analysis::{Cfg, EdgeId};
use crate::ir::{Builder, Def, Flow, Function, IntOp, Numeric, Op, Type, Value, Width};
use crate::passes::edit::edges_from;
use crate::passes::{Context, Outcome};
use cranelift_entity::EntityRef;

/// A function is left alone unless one of its webs has more parameters than this.
const LARGEST_TOLERATED: usize = 3000;
const LARGEST_PIECE: usize = 200;

pub fn run(func: &mut Function, cx: &mut Context) -> Outcome {
    if func.layout.len() <= LARGEST_TOLERATED {
        return Ok(());
    }
    let cfg = Cfg::new(func);
    if !cuts(func, &cfg, LARGEST_TOLERATED).is_empty()
        && cx.gate.allow(func[func.entry()].offset, "cut up a large web of parameters")
    {
        for (edge, slot) in cuts(func, &cfg, LARGEST_PIECE) {
            let arg = func[edge].args[slot];
            func[edge].args[slot] = copy(Builder::new(func, edge.from), arg);
        }
    }
    Ok(())
}

/// The arguments without which no web has more than `most` parameters, each as its edge and slot.
fn cuts(func: &Function, cfg: &Cfg, most: usize) -> Vec<(EdgeId, usize)> {
    let mut leaders = Vec::from_iter(0..func.value_count());
    let is_param = |number| matches!(func.def(Value::new(number)), Def::Param(_));
    let mut sizes = Vec::from_iter((0..func.value_count()).map(|it| usize::from(is_param(it))));
    let mut cuts = Vec::new();
    for edge in cfg.order().iter().flat_map(|&block| edges_from(func, block)) {
        for (slot, (&param, &arg)) in
            func[func[edge].to].params.iter().zip(&func[edge].args).enumerate()
        {
            let [a, b] = [param, arg].map(|value| leader(&mut leaders, value.index()));
            if a == b || func.as_const(arg).is_some() {
                continue;
            }
            // Nothing can go between a call and its edges.
            if sizes[a] + sizes[b] > most
                && sizes[b] > 0
                && func[edge.from].terminator.flow != Flow::Catch
            {
                cuts.push((edge, slot));
            } else {
                (leaders[b], sizes[a]) = (a, sizes[a] + sizes[b]);
            }
        }
    }
    cuts
}

fn leader(leaders: &mut [usize], mut value: usize) -> usize {
    while leaders[value] != value {
        leaders[value] = leaders[leaders[value]];
        value = leaders[value];
    }
    value
}

fn copy(mut b: Builder, value: Value) -> Value {
    use Numeric::*;
    let ty = b.func.ty(value);
    let (width, casts) = match ty {
        Type::I32 => (Width::W32, None),
        Type::I64 => (Width::W64, None),
        Type::F32 => (Width::W32, Some([I32ReinterpretF32, F32ReinterpretI32])),
        Type::F64 => (Width::W64, Some([I64ReinterpretF64, F64ReinterpretI64])),
        Type::V128 | Type::Ref(_) => return value,
    };
    let one = b.func.int(width, 1);
    let bits = casts.map_or(value, |[to, _]| b.value(Op::Numeric(to), &[value], width.ty()));
    let product = b.value(Op::Int(IntOp::Mul, width), &[bits, one], width.ty());
    casts.map_or(product, |[_, back]| b.value(Op::Numeric(back), &[product], ty))
}
