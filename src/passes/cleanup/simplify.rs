//! Folding and value numbering, in one walk so that each feeds the other.
//!
//! Needs nothing. Applies the rules in `fold`, decides branches on constants and on what an earlier
//! branch has tested, reads memory that is declared fixed,
//! and replaces an instruction by an equal one that dominates it. Sound because two
//! instructions are equal only if they have the same operands, write nothing, and read state that
//! nothing has written in between. If they can trap, the first one already has.

use super::fold::{Fold, fold, plain_condition};
use crate::analysis::{Cfg, Dominators, Versions};
use crate::ir::{
    Access, AccessKind, Addressing, Block, Cmp, Const, Edge, Flow, Function, Inst, IntOp, Op,
    Terminator, Type, Value,
};
use crate::passes::edit::drop_unreachable;
use crate::passes::{Context, Gate, Outcome};
use crate::program::Program;
use rustc_hash::FxHashMap;

/// How many rules may apply to one instruction in a row.
const MOST_FOLDS: usize = 4;

pub fn run(func: &mut Function, cx: &mut Context) -> Outcome {
    let cfg = Cfg::new(func);
    let dominators = Dominators::new(func, &cfg);
    let mut walk = Walk {
        gate: &mut cx.gate,
        program: cx.program,
        dominators: &dominators,
        versions: Versions::new(func, &cfg),
        known: FxHashMap::with_capacity_and_hasher(func.value_count() / 2, Default::default()),
        tested: FxHashMap::default(),
        saves_registers: cx.target.machine.is_some(),
    };
    let mut lost_edges = false;
    for &block in dominators.preorder() {
        walk.versions.enter(&cfg, block);
        if let [only] = cfg.entries_and_back_edges(block).0 {
            walk.learn(func, only.from, block);
        }
        let mut insts = std::mem::take(&mut func[block].insts);
        insts.retain(|&inst| walk.keeps(func, block, inst));
        func[block].insts = insts;
        let mut terminator = func.take_terminator(block);
        terminator.uses_mut().for_each(|value| *value = func.resolve(*value));
        let known = walk.outcome(func, block, &terminator);
        lost_edges |= decide(func, &mut terminator, known, walk.gate);
        func[block].terminator = terminator;
    }
    if lost_edges {
        drop_unreachable(func);
    }
    Ok(())
}

/// An operation, its operands, and the version of the state that it reads.
type Key = (Op, [Option<Value>; 3], u32);

struct Walk<'a> {
    gate: &'a mut Gate,
    program: &'a Program<'a>,
    dominators: &'a Dominators,
    versions: Versions,
    known: FxHashMap<Key, (Value, Block)>,
    /// Comparisons with their outcome, and the block from which on that is known.
    tested: FxHashMap<Question, (bool, Block)>,
    saves_registers: bool,
}

/// A comparison of two values, or of one with zero.
type Question = (Cmp, Value, Option<Value>);

/// What a branch on `condition` asks, in one form for a comparison and its opposite, and whether it
/// asks the opposite.
fn question(func: &Function, condition: Value) -> (Question, bool) {
    let (cmp, a, b) = match func.producer(condition).map(|inst| (inst.op, &inst.args[..])) {
        Some((Op::Compare(cmp, _), &[a, b])) => (cmp, a, Some(b)),
        _ => (Cmp::Ne, condition, None),
    };
    let (cmp, a, b) = match b.filter(|&b| func.as_int(b) != Some(0)) {
        Some(b) if b < a => (cmp.swapped(), b, Some(a)),
        b => (cmp, a, b),
    };
    let is_opposite = matches!(cmp, Cmp::Eq | Cmp::GeS | Cmp::GeU | Cmp::GtS | Cmp::GtU);
    ((if is_opposite { cmp.negated() } else { cmp }, a, b), is_opposite)
}

impl Walk<'_> {
    /// The one way into `block` is from `source`.
    fn learn(&mut self, func: &Function, source: Block, block: Block) {
        let Terminator { flow: Flow::Branch, args, edges, .. } = &func[source].terminator else {
            return;
        };
        let (question, is_opposite) = question(func, args[0]);
        self.tested.insert(question, ((edges[0].to == block) != is_opposite, block));
    }

    /// Only a branch is decided this way. No value is, so none depends on a branch's prediction.
    fn outcome(&self, func: &Function, block: Block, terminator: &Terminator) -> Option<Edge> {
        let condition = terminator.args.first().filter(|_| terminator.flow == Flow::Branch)?;
        let (question, is_opposite) = question(func, *condition);
        let &(holds, since) = self.tested.get(&question)?;
        let edge = &terminator.edges[usize::from(holds == is_opposite)];
        self.dominators.dominates(since, block).then(|| edge.clone())
    }

    fn keeps(&mut self, func: &mut Function, block: Block, inst: Inst) -> bool {
        for slot in 0..func[inst].args.len() {
            func[inst].args[slot] = func.resolve(func[inst].args[slot]);
        }
        let offset = func[inst].offset;
        if let Some(value) = fixed_load(func, self.program, inst)
            && self.gate.allow(offset, "read fixed memory")
        {
            self.gate.grew_for_speed = true;
            let value = func.constant(value);
            func.alias(func[inst].result(), value);
            return false;
        }
        for _ in 0..MOST_FOLDS {
            match fold(func, inst).filter(|_| self.gate.allow(offset, "folded an operator")) {
                Some(Fold::Value(value)) => {
                    func.alias(func[inst].result(), value);
                    return false;
                }
                Some(Fold::Inst(op, args)) => (func[inst].op, func[inst].args) = (op, args),
                None => break,
            }
        }

        let (data, effects) = (&func[inst], func.effects(inst));
        if effects.writes != Default::default() || data.results().len() != 1 {
            self.versions.write(effects.writes);
            if let Some((load, [address @ .., stored])) =
                reader_of(data.op).zip(Some(&data.args[..]))
            {
                self.known.insert(self.key(load, address), (*stored, block));
            }
            return true;
        }
        let (key, result) = (self.key(data.op, &data.args), data.result());
        let is_near = |home| home == block || !(self.saves_registers && is_cheap(func, inst));
        match self.known.get(&key) {
            Some(&(value, home))
                if self.dominators.dominates(home, block)
                    && func.ty(value) == func.ty(result)
                    && is_near(home)
                    && self.gate.allow(offset, "reused an equal value") =>
            {
                func.alias(result, value);
                false
            }
            _ => {
                self.known.insert(key, (result, block));
                true
            }
        }
    }

    fn key(&self, mut op: Op, args: &[Value]) -> Key {
        let mut operands = std::array::from_fn(|slot| args.get(slot).copied());
        match &mut op {
            Op::Int(op, _) if op.commutes() => operands[..2].sort_unstable(),
            Op::Access(access) => access.align = 0,
            _ => {}
        }
        (op, operands, self.versions.of(op.effects().reads))
    }
}

/// The result of a load from memory that the user has declared fixed.
fn fixed_load(func: &Function, program: &Program, inst: Inst) -> Option<Const> {
    let Op::Access(Access { kind, addressing: Addressing::Index, memory: 0, offset, .. }) =
        func[inst].op
    else {
        return None;
    };
    let ty = kind.result().filter(|&ty| ty != Type::V128 || kind.is_whole())?;
    let address = func.as_int(func[inst].args[0])?.checked_add(offset)?;
    let (bits, spare) = (program.fixed_bytes(address, kind.size())?, 128 - 8 * kind.size());
    let signed = ((bits << spare).cast_signed() >> spare).cast_unsigned();
    Some(Const::from_bits(ty, if kind.extends_sign() { signed } else { bits }))
}

/// Whether computing it again costs no more than keeping its result in a register.
fn is_cheap(func: &Function, inst: Inst) -> bool {
    match func[inst].op {
        Op::Int(IntOp::Add, _) => func.as_int(func[inst].args[1]).is_some(),
        op => matches!(op, Op::Compare(..)),
    }
}

/// The operation that reads back the last operand of `store`, given the others.
pub fn reader_of(store: Op) -> Option<Op> {
    use AccessKind::*;
    let access = match store {
        Op::GlobalSet(global) => return Some(Op::GlobalGet(global)),
        Op::FuelStore => return Some(Op::FuelLoad),
        Op::Access(access) if !access.shared => access,
        _ => return None,
    };
    let kind = match access.kind {
        I32Store => I32Load,
        I64Store => I64Load,
        F32Store => F32Load,
        F64Store => F64Load,
        V128Store => V128Load,
        _ => return None,
    };
    Some(Op::Access(Access { kind, ..access }))
}

/// Simplifies a terminator, and says whether it lost edges.
fn decide(
    func: &Function,
    terminator: &mut Terminator,
    known: Option<Edge>,
    gate: &mut Gate,
) -> bool {
    if let Some(edge) = known
        && gate.allow(terminator.offset, "decided a branch by an earlier one")
    {
        *terminator = Terminator::jump(edge);
        return true;
    }
    if terminator.flow == Flow::Branch
        && let Some((condition, negated)) = plain_condition(func, terminator.args[0])
        && gate.allow(terminator.offset, "folded a test for zero into a branch")
    {
        terminator.args[0] = condition;
        if negated {
            terminator.edges.swap(0, 1);
        }
    }
    let edges = &terminator.edges;
    let taken = match (&terminator.flow, terminator.args.first().and_then(|&arg| func.as_int(arg)))
    {
        (Flow::Branch, Some(condition)) => usize::from(condition == 0),
        (Flow::Switch(cases), Some(index)) => cases[(index as usize).min(cases.len() - 1)] as usize,
        (Flow::Branch | Flow::Switch(_), None) if edges.iter().all(|edge| *edge == edges[0]) => 0,
        _ => return false,
    };
    let allowed = gate.allow(terminator.offset, "decided a branch");
    if allowed {
        *terminator = Terminator::jump(edges[taken].clone());
    }
    allowed
}
