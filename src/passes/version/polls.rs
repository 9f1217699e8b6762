//! Counts the rounds that can run without a fuel or an epoch check.

use super::guard::Guard;
use super::region::Region;
use crate::analysis::Cfg;
use crate::ir::{Builder, Function, IntOp, Op, Value, Width};
use rustc_hash::FxHashMap;

/// The most instructions in a strip. One stands for a few operators, and about a million of those
/// may pass between two epoch checks.
pub const EPOCH_BUDGET: u64 = 1 << 18;

pub struct Polls {
    /// The header's parameter that holds the counter, and the most that an iteration adds to it.
    pub fuel: Option<(Value, u64)>,
    pub epoch: bool,
}

impl Polls {
    pub fn find(func: &Function, cfg: &Cfg, region: &Region) -> Result<Polls, &'static str> {
        let with = |op| region.insts(func).filter(move |&inst| func[inst].op == op);
        let checked: Vec<Value> = with(Op::FuelCheck).map(|inst| func[inst].args[0]).collect();
        let fuel = match checked.is_empty() {
            true => None,
            false => Some(worst_cost(func, cfg, region, &checked).ok_or("its cost has no bound")?),
        };
        Ok(Polls { fuel, epoch: with(Op::EpochCheck).next().is_some() })
    }

    /// Makes the strip's epoch check, which can run the host.
    pub fn check_epoch(&self, guard: &mut Guard) {
        if self.epoch {
            guard.b.effect(Op::EpochCheck, &[]);
        }
    }

    /// A round is `unroll` iterations of `size` instructions.
    pub fn count_rounds(&self, guard: &mut Guard, unroll: u64, size: u64) -> Value {
        let mut rounds = guard.b.i64(u64::MAX);
        if self.epoch {
            rounds = guard.b.i64(EPOCH_BUDGET / (unroll * size));
        }
        if let Some((counter, cost)) = self.fuel {
            let b = &mut guard.b;
            let room = fuel_left(b, guard.now[&counter]);
            // Rounding the cost up only makes the strips before a yield a little shorter.
            let paid = b.int_imm(IntOp::DivU, room, (cost * unroll).next_power_of_two());
            rounds = guard.min(rounds, paid);
        }
        rounds
    }
}

/// No check fires while the counter stays negative, so it may rise by `-counter - 1`.
pub fn fuel_left(b: &mut Builder, counter: Value) -> Value {
    let room = b.int_imm(IntOp::Xor, counter, !0);
    let sign = b.int_imm(IntOp::ShrS, counter, u64::from(Width::W64.bits() - 1));
    b.int(IntOp::And, room, sign)
}

/// Finds the parameter from which all `checked` values derive by adding constants, and the longest
/// path from it to any of them or to its own next value.
fn worst_cost(
    func: &Function,
    cfg: &Cfg,
    region: &Region,
    checked: &[Value],
) -> Option<(Value, u64)> {
    let header = &func[region.header()];
    let mut above: FxHashMap<Value, (Value, u64)> =
        header.params.iter().map(|&p| (p, (p, 0))).collect();
    let highest = |above: &FxHashMap<_, (Value, u64)>, values: &[Value]| {
        let &(counter, _) = above.get(values.first()?)?;
        let cost = |value| above.get(value).filter(|(from, _)| *from == counter).map(|&(_, n)| n);
        values.iter().try_fold(0, |most, value| Some(cost(value)?.max(most))).map(|n| (counter, n))
    };
    for &block in &region.blocks {
        for (slot, &param) in
            func[block].params.iter().enumerate().filter(|_| block != region.header())
        {
            let edges = cfg.incoming(block).iter().filter(|edge| region.contains(edge.from));
            let arrivals: Vec<Value> = edges.map(|&edge| func[edge].args[slot]).collect();
            above.extend(highest(&above, &arrivals).map(|found| (param, found)));
        }
        for inst in func[block].insts.iter().map(|&inst| &func[inst]) {
            let charge = match inst.op {
                Op::FuelCheck => Some(0),
                Op::Int(IntOp::Add, _) => func.as_int(inst.args[1]).filter(|&cost| cost < 1 << 32),
                _ => None,
            };
            if let Some(charge) = charge
                && let Some(&(counter, cost)) = above.get(&inst.args[0])
            {
                above.insert(inst.result(), (counter, cost + charge));
            }
        }
    }
    let (counter, _) = highest(&above, checked)?;
    let next = func[region.back_edge].args[func.param_slot(counter)];
    highest(&above, &[checked, &[next]].concat())
}
