//! Turns division by a loop's invariant into multiplication.
//!
//! Needs canonical loops, and a native target. The preheader of the outermost loop that leaves the
//! divisor `d` alone works out `m = (2^64 - 1) / d`. For `x < 2^32` the quotient is the high half of
//! `m × (x + 1)`, which falls short of `(x + 1) / d` by less than `1 / d`. For a larger `x` the high
//! half of `m × x` is at most one too low, and the remainder shows that. Signs are dealt with apart.
//!
//! Sound because a divisor that could trap goes to the division itself, in a cold block. `unswitch`
//! takes that test out of the loop.

use super::canonical::Nests;
use crate::analysis::{Cfg, Dominators, Loop, Loops};
use crate::ir::{
    Block, Builder, Cmp, Def, Edge, Function, Inst, IntOp, Op, Terminator, Type, Value, Width,
};
use crate::passes::edit::copy_inst;
use crate::passes::splice::{Gap, replace_insts};
use crate::passes::{Context, Outcome};
use rustc_hash::FxHashMap;

/// Where a profile has measured a loop, it has to run this often to pay for the division before it.
const FEWEST_TRIPS: u64 = 3;
/// No fuel pays for what a preheader does if its loop ends early, so that is bounded.
const MOST_DIVISORS: usize = 3;

/// What the preheader has worked out.
#[derive(Clone, Copy)]
struct Divisor {
    /// Its absolute value, or one in place of zero.
    size: Value,
    reciprocal: Value,
    could_trap: Value,
}

pub fn run(func: &mut Function, cx: &mut Context) -> Outcome {
    let divides = |func: &Function, inst: Inst| {
        let data = &func[inst];
        matches!(data.op, Op::Int(op, _) if op.divides() && func.as_int(data.args[1]).is_none())
    };
    let insts = |&block: &Block| func[block].insts.iter().map(move |&inst| (block, inst));
    let sites: Vec<_> =
        func.layout.iter().flat_map(insts).filter(|at| divides(func, at.1)).collect();
    if sites.is_empty() {
        return Ok(());
    }
    let cfg = Cfg::new(func);
    let (loops, dominators) = (Loops::new(func, &cfg), Dominators::new(func, &cfg));
    let nests = Nests::new(func, &loops);
    let homes: FxHashMap<_, _> = func.layout.iter().flat_map(insts).map(|(b, i)| (i, b)).collect();
    let mut prepared = FxHashMap::<Block, FxHashMap<_, _>>::default();
    let mut plans = FxHashMap::default();
    for (block, inst) in sites {
        let (divisor, offset) = (func[inst].args[1], func[inst].offset);
        let home = match func.def(divisor) {
            Def::Result(inst) => homes[&inst],
            Def::Param(block) => block,
            _ => unreachable!("a divisor that is no constant"),
        };
        let outward = std::iter::successors(loops.of(block), |&this| loops.parent(this));
        let around: Vec<Loop> = outward
            .take_while(|&this| nests.is_small(this) && !loops.contains(this, home))
            .collect();
        let (Some(&inner), Some(&outer)) = (around.first(), around.last()) else { continue };
        let (header, latch) = (loops.header(inner), cfg.incoming(loops.header(inner))[1].from);
        let preheader = cfg.incoming(loops.header(outer))[0].from;
        let (divisors, signed) = (prepared.entry(preheader).or_default(), is_signed(func[inst].op));
        if divisors.len() == MOST_DIVISORS && !divisors.contains_key(&(divisor, signed)) {
            cx.gate.refuse(offset, "the loop has reciprocals enough");
            continue;
        }
        let verdict =
            if func[block].cold || func.is_rare(block) || !dominators.dominates(block, latch) {
                Err("not every iteration divides")
            } else if inner == outer && func.mean_trips(header).is_some_and(|n| n < FEWEST_TRIPS) {
                Err("the loop is too short to pay for a reciprocal")
            } else {
                Ok(())
            };
        if let Err(why) = cx.gate.unless_eager(verdict) {
            cx.gate.refuse(offset, why);
        } else if cx.gate.allow(offset, "multiplied by an invariant's reciprocal") {
            let prepare = || prepare(&mut Builder::new(func, preheader), divisor, signed);
            plans.insert(inst, *divisors.entry((divisor, signed)).or_insert_with(prepare));
        }
    }
    replace_insts(func, &plans, replace);
    Ok(())
}

fn is_signed(op: Op) -> bool {
    matches!(op, Op::Int(IntOp::DivS | IntOp::RemS, _))
}

/// All ones if `value` is negative, and otherwise zero.
fn sign_of(b: &mut Builder, value: Value) -> Value {
    let bits = b.func.width(value).bits();
    b.int_imm(IntOp::ShrS, value, u64::from(bits - 1))
}

fn negate_if(b: &mut Builder, sign: Value, value: Value) -> Value {
    let flipped = b.int(IntOp::Xor, value, sign);
    b.int(IntOp::Sub, flipped, sign)
}

fn prepare(b: &mut Builder, divisor: Value, signed: bool) -> Divisor {
    let (width, is_zero) = (b.func.width(divisor), b.compare_imm(Cmp::Eq, divisor, 0));
    let (mut size, mut could_trap) = (divisor, is_zero);
    if signed {
        let (sign, above) = (sign_of(b, divisor), b.int_imm(IntOp::Add, divisor, 1));
        (size, could_trap) = (negate_if(b, sign, divisor), b.compare_imm(Cmp::LeU, above, 1));
    }
    let one_for_zero = b.resize(is_zero, width);
    let size = b.int(IntOp::Or, size, one_for_zero);
    let (most, wide) = (b.i64(u64::MAX), b.resize(size, Width::W64));
    Divisor { size, reciprocal: b.int(IntOp::DivU, most, wide), could_trap }
}

fn replace(func: &mut Function, Gap { inst, before, after }: Gap, divisor: &Divisor) {
    let (op, args, offset) = (func[inst].op, func[inst].args.clone(), func[inst].offset);
    let [slow, fast] = [(); 2].map(|()| func.new_block(offset));
    func.layout.extend([slow, fast]);
    (func[slow].cold, func[fast].cold) = (true, func[before].cold);
    let division = copy_inst(func, inst, &args);
    func[slow].insts.push(division);
    func[slow].terminator = Terminator::jump(Edge::new(after, &[func[division].result()]));
    let (then, otherwise) = (Edge::new(slow, &[]), Edge::new(fast, &[]));
    func[before].terminator = Terminator::branch(divisor.could_trap, then, otherwise);

    let b = &mut Builder::new(func, fast);
    let wants_quotient = matches!(op, Op::Int(IntOp::DivS | IntOp::DivU, _));
    let result = if is_signed(op) {
        let mut sign = sign_of(b, args[0]);
        let size = negate_if(b, sign, args[0]);
        let result = divide(b, size, divisor, wants_quotient);
        if wants_quotient {
            let other = sign_of(b, args[1]);
            sign = b.int(IntOp::Xor, sign, other);
        }
        negate_if(b, sign, result)
    } else {
        divide(b, args[0], divisor, wants_quotient)
    };
    func[fast].terminator = Terminator::jump(Edge::new(after, &[result]));
}

/// The unsigned quotient, or else the remainder.
fn divide(b: &mut Builder, x: Value, divisor: &Divisor, wants_quotient: bool) -> Value {
    let (width, wide) = (b.func.width(x), b.resize(x, Width::W64));
    let factor = b.int_imm(IntOp::Add, wide, (width == Width::W32).into());
    let high = b.value(Op::MulHigh { signed: false }, &[factor, divisor.reciprocal], Type::I64);
    let quotient = b.resize(high, width);
    let product = b.int(IntOp::Mul, quotient, divisor.size);
    let rest = b.int(IntOp::Sub, x, product);
    let (estimate, correction) = match wants_quotient {
        true => (quotient, b.func.int(width, u64::MAX)),
        false => (rest, divisor.size),
    };
    if width == Width::W32 {
        return estimate;
    }
    let (is_short, corrected) =
        (b.compare(Cmp::GeU, rest, divisor.size), b.int(IntOp::Sub, estimate, correction));
    b.select(Op::Select, is_short, corrected, estimate)
}
