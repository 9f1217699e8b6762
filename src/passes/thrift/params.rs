//! Spares the copies that block parameters cost.
//!
//! Needs nothing. A parameter that every edge gives another one's argument plus the same constant is
//! computed from that other one. And an edge that is taken only when a value is zero passes that
//! value for a zero, since it may be in the right local already. Sound because the values are equal.

use super::offsets::split;
use crate::analysis::Cfg;
use crate::ir::{Block, Def, Flow, Function, IntOp, Op, Type, Value, Width};
use crate::passes::edit::retain_params;
use crate::passes::{Context, Outcome};

/// A block with more parameters than this is left as it is.
const MOST_PARAMS: usize = 24;

pub fn run(func: &mut Function, cx: &mut Context) -> Outcome {
    let cfg = Cfg::new(func);
    let mut has_changed = false;
    for &block in &cfg.order()[1..] {
        pass_known_zero(func, &cfg, block, cx);
        // A `Catch` has to stay the first instruction.
        if func[block].params.len() > MOST_PARAMS || func.catch_at(block).is_some() {
            continue;
        }
        for slot in 0..func[block].params.len() {
            let mut others = (0..func[block].params.len()).filter(|&other| other != slot);
            let found =
                others.find_map(|other| Some((other, distance(func, &cfg, block, other, slot)?)));
            if let Some((other, distance)) = found
                && cx.gate.allow(func[block].offset, "computed a parameter from another")
            {
                let args = [func[block].params[other], func.int(Width::W32, distance.into())];
                let sum = func.new_inst(
                    Op::Int(IntOp::Add, Width::W32),
                    &args,
                    &[Type::I32],
                    func[block].offset,
                );
                func[block].insts.insert(0, sum);
                func.alias(func[block].params[slot], func[sum].result());
                has_changed = true;
            }
        }
    }
    if has_changed {
        retain_params(func, &cfg, |func, param| matches!(func.def(param), Def::Param(_)));
        func.resolve_aliases();
    }
    Ok(())
}

/// By how much the parameter in slot `high` always exceeds that in slot `low`, if that is positive.
/// Neither may have been replaced.
fn distance(func: &mut Function, cfg: &Cfg, block: Block, low: usize, high: usize) -> Option<u32> {
    let params = [low, high].map(|slot| func[block].params[slot]);
    if params.iter().any(|&it| func.ty(it) != Type::I32 || func.def(it) != Def::Param(block)) {
        return None;
    }
    let mut common = None;
    for &edge in cfg.incoming(block) {
        let args: [Value; 2] = [low, high].map(|slot| func.resolve(func[edge].args[slot]));
        if args == params {
            continue;
        }
        let [(a, from), (b, to)] = args.map(|arg| split(func, arg));
        let distance = to.wrapping_sub(from);
        if func.resolve(a) != func.resolve(b) || *common.get_or_insert(distance) != distance {
            return None;
        }
    }
    common.filter(|distance| distance.cast_signed() > 0)
}

fn pass_known_zero(func: &mut Function, cfg: &Cfg, block: Block, cx: &mut Context) {
    for &edge in cfg.incoming(block) {
        let test = match (&func[edge.from].terminator.flow, cfg.incoming(edge.from)) {
            (Flow::Jump, &[only]) => only,
            _ => edge,
        };
        let terminator = &func[test.from].terminator;
        if terminator.flow != Flow::Branch || test.slot != 1 {
            continue;
        }
        let tested = terminator.args[0];
        let zero = func.int(Width::W32, 0);
        if matches!(func.def(tested), Def::Param(_))
            && let Some(slot) = func[edge].args.iter().position(|&arg| arg == zero)
            && cx.gate.allow(func[block].offset, "passed a tested value for a zero")
        {
            func[edge].args[slot] = tested;
        }
    }
}
