//! Removes what would only cost operators, and picks the shorter of two equal spellings.
//!
//! The function may come straight from the parser, so nothing here relies on a pass having run.

use super::constants::encoded_size;
use crate::Goal;
use crate::analysis::Cfg;
use crate::costs::Kind;
use crate::ir::{Block, Cmp, Const, Def, Flow, Function, Inst, IntOp, Numeric, Op, Value, Width};
use crate::purse::Purse;
use cranelift_entity::{EntityRef, SecondaryMap};

/// How many operands and edge arguments name each value.
pub type Uses = SecondaryMap<Value, u32>;

pub fn tidy(func: &mut Function, purse: &Purse) -> Uses {
    return_early(func);
    let cfg = Cfg::new(func);
    join_blocks(func, &cfg);
    super::handlers::isolate(func);
    for position in 0..func.layout.len() {
        respell(func, func.layout[position]);
    }
    let uses = remove_dead_code(func);
    let counts = purse.cost(Kind::I32Clz).max(purse.cost(Kind::I32Ctz));
    let masks = purse.cost(Kind::I32Const) + purse.cost(Kind::I32And);
    if purse.goal == Goal::Size || (purse.goal == Goal::Fuel && counts < masks) {
        count_zeros(func, &uses);
    }
    uses
}

/// Tests the highest or the lowest bit of an `i32` with `clz` or `ctz`, which need no constant.
fn count_zeros(func: &mut Function, uses: &Uses) {
    // Says whether it has done so and reversed the sense.
    let respell = |func: &mut Function, condition: Value| {
        let (1, Def::Result(inst)) = (uses[condition], func.def(condition)) else { return false };
        let bits = func[inst].args.get(1).and_then(|&arg| func.as_int(arg));
        let (op, reverses) = match (func[inst].op, bits.map(|bits| Width::W32.signed(bits))) {
            (Op::Compare(Cmp::LtS, Width::W32), Some(0))
            | (Op::Compare(Cmp::LeS, Width::W32), Some(-1)) => (Numeric::I32Clz, true),
            (Op::Compare(Cmp::GeS, Width::W32), Some(0))
            | (Op::Compare(Cmp::GtS, Width::W32), Some(-1)) => (Numeric::I32Clz, false),
            (Op::Int(IntOp::And, Width::W32), Some(1)) => (Numeric::I32Ctz, true),
            _ => return false,
        };
        func[inst].op = Op::Numeric(op);
        func[inst].args.pop();
        reverses
    };
    for block in func.layout.clone() {
        for inst in func[block].insts.clone() {
            if func[inst].op == Op::Select && respell(func, func[inst].args[2]) {
                func[inst].args.swap(0, 1);
            }
        }
        let terminator = &func[block].terminator;
        if terminator.flow == Flow::Branch && respell(func, terminator.args[0]) {
            func[block].terminator.edges.swap(0, 1);
        }
    }
}

/// A jump to a block that only returns its parameters becomes the return.
fn return_early(func: &mut Function) {
    for position in (0..func.layout.len()).rev() {
        let block = func.layout[position];
        if func[block].terminator.flow != Flow::Jump {
            continue;
        }
        let target = &func[func[block].terminator.edges[0].to];
        if target.insts.is_empty()
            && target.terminator.flow == Flow::Return
            && target.terminator.args == target.params
        {
            let terminator = &mut func[block].terminator;
            terminator.flow = Flow::Return;
            terminator.args = terminator.edges.remove(0).args;
        }
    }
}

/// Drops the parameters of each block with one predecessor, and appends it to that block if it is
/// the only successor.
fn join_blocks(func: &mut Function, cfg: &Cfg) {
    for &block in cfg.order() {
        if let [edge] = *cfg.incoming(block) {
            let args = std::mem::take(&mut func[edge].args);
            for (param, arg) in std::mem::take(&mut func[block].params).into_iter().zip(args) {
                func.alias(param, arg);
            }
        }
    }
    let mut joined = vec![false; func.block_count()];
    for &block in cfg.order() {
        while func[block].terminator.flow == Flow::Jump
            && let next = func[block].terminator.edges[0].to
            && cfg.incoming(next).len() == 1
        {
            let insts = std::mem::take(&mut func[next].insts);
            func[block].insts.extend(insts);
            func[block].terminator = func.take_terminator(next);
            joined[next.index()] = true;
        }
    }
    func.layout.retain(|&block| cfg.reaches(block) && !joined[block.index()]);
    func.resolve_aliases();
}

fn respell(func: &mut Function, block: Block) {
    for position in 0..func[block].insts.len() {
        respell_inst(func, func[block].insts[position]);
    }
    if func[block].terminator.flow == Flow::Branch {
        let (condition, negated) = bare_condition(func, func[block].terminator.args[0]);
        let terminator = &mut func[block].terminator;
        terminator.args[0] = condition;
        if negated {
            terminator.edges.swap(0, 1);
        }
    }
}

fn respell_inst(func: &mut Function, inst: Inst) {
    match func[inst].op {
        Op::Int(op @ (IntOp::Add | IntOp::Sub), width) => {
            let Some(bits) = func.as_int(func[inst].args[1]) else { return };
            let size = |bits: u64| encoded_size(Const::from_bits(width.ty(), bits.into()));
            if size(bits.wrapping_neg()) < size(bits) {
                let opposite = if op == IntOp::Add { IntOp::Sub } else { IntOp::Add };
                func[inst].op = Op::Int(opposite, width);
                func[inst].args[1] = func.int(width, bits.wrapping_neg());
            }
        }
        Op::Compare(Cmp::Eq, _) if func.as_int(func[inst].args[0]) == Some(0) => {
            func[inst].args.swap(0, 1);
        }
        Op::Select => {
            let (condition, negated) = bare_condition(func, func[inst].args[2]);
            func[inst].args[2] = condition;
            if negated {
                func[inst].args.swap(0, 1);
            }
        }
        _ => {}
    }
}

/// Looks through comparisons with zero. Also says whether they negate the condition.
fn bare_condition(func: &Function, mut condition: Value) -> (Value, bool) {
    /// Many conditions can share one long chain.
    const MAX_CHAIN: usize = 4;
    let mut negated = false;
    for _ in 0..MAX_CHAIN {
        let Some(test) = func.producer(condition) else { break };
        let Op::Compare(cmp @ (Cmp::Eq | Cmp::Ne), Width::W32) = test.op else { break };
        if func.as_int(test.args[1]) != Some(0) {
            break;
        }
        (condition, negated) = (test.args[0], negated != (cmp == Cmp::Eq));
    }
    (condition, negated)
}

/// Keeps the instructions and block parameters that an effect or a terminator depends on.
fn remove_dead_code(func: &mut Function) -> Uses {
    let cfg = Cfg::new(func);
    let mut uses = Uses::with_capacity(func.value_count());
    let mut slots = vec![0; func.value_count()];
    let mut work: Vec<Value> = Vec::new();
    for &block in &func.layout {
        for (slot, param) in func[block].params.iter().enumerate() {
            slots[param.index()] = slot as u32;
        }
        let needed = func[block].insts.iter().filter(|&&inst| !is_removable(func, inst));
        work.extend(needed.flat_map(|&inst| &func[inst].args).chain(&func[block].terminator.args));
    }
    while let Some(value) = work.pop() {
        uses[value] += 1;
        match func.def(value) {
            _ if uses[value] > 1 => {}
            // The operands count once, with the first result that is used.
            Def::Result(inst) if func[inst].results().any(|r| r != value && uses[r] > 0) => {}
            Def::Result(inst) if is_removable(func, inst) => work.extend(&func[inst].args),
            Def::Param(block) => {
                let slot = slots[value.index()] as usize;
                work.extend(cfg.incoming(block).iter().map(|&edge| func[edge].args[slot]));
            }
            _ => {}
        }
    }

    for &block in cfg.order() {
        let mut insts = std::mem::take(&mut func[block].insts);
        insts.retain(|&inst| {
            func[inst].results().any(|result| uses[result] > 0) || !is_removable(func, inst)
        });
        func[block].insts = insts;
        if block != func.entry() && func[block].params.iter().any(|&param| uses[param] == 0) {
            let params = func[block].params.clone();
            for &edge in cfg.incoming(block) {
                let mut used = params.iter().map(|&param| uses[param] > 0);
                func[edge].args.retain(|_| used.next() == Some(true));
            }
            func[block].params.retain(|param| uses[*param] > 0);
        }
    }
    uses
}

fn is_removable(func: &Function, inst: Inst) -> bool {
    func.effects(inst).is_removable()
}
