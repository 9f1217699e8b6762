//! Partial redundancy elimination, for loads too.
//!
//! Needs nothing. An instruction after a merge in a loop, whose result all edges but one have at hand
//! already, moves onto that one edge, and a parameter takes its place. At a loop's header that is
//! code motion: an invariant is at hand on the back edge, and so is what the last iteration stored.
//!
//! Sound because the instruction is one that every path over that edge runs next: nothing before it in
//! the block traps or writes, unless it is pure. So a trap keeps its place, and no work is done that is
//! not billed. On the other edges an equal instruction has run, and nothing has written what it read.

use super::simplify::reader_of;
use crate::analysis::{Cfg, EdgeId, Loops};
use crate::ir::{
    Addressing, Block, Def, Flow, Function, Inst, IntOp, Op, State, Value, Values, Width,
};
use crate::passes::edit::{Editor, copy_inst, split_edge};
use crate::passes::loops::body::Body;
use crate::passes::{Context, Outcome};
use smallvec::SmallVec;

const MOST_EDGES: usize = 4;
/// How many instructions are looked at after a merge, and before it on each edge.
const MOST_AFTER: usize = 24;
const MOST_BEFORE: usize = 48;
/// How many pure operators deep an operand is followed within the merging block.
const MOST_DEPTH: u32 = 3;

pub fn run(func: &mut Function, cx: &mut Context) -> Outcome {
    let cfg = Cfg::new(func);
    let loops = Loops::new(func, &cfg);
    let (mut editor, mut changed) = (Editor::default(), false);
    for this in loops.all() {
        let Some(body) = Body::of(func, &loops, this) else { continue };
        for &block in body.blocks {
            let edges = cfg.incoming(block);
            let is_plain = |edge: &EdgeId| func[edge.from].terminator.flow != Flow::Catch;
            if (2..=MOST_EDGES).contains(&edges.len())
                && edges.iter().all(is_plain)
                && !func[block].cold
            {
                let edges = edges.into();
                changed |=
                    Merge { cfg: &cfg, body: &body, block, edges }.clear(func, cx, &mut editor);
            }
        }
    }
    if changed { editor.finish(func) } else { Ok(()) }
}

struct Merge<'a> {
    cfg: &'a Cfg,
    body: &'a Body<'a>,
    block: Block,
    /// In the order of the graph's, but one that has been split is its second half.
    edges: SmallVec<EdgeId, MOST_EDGES>,
}

impl Merge<'_> {
    fn clear(&mut self, func: &mut Function, cx: &mut Context, editor: &mut Editor) -> bool {
        let (mut position, mut leads, mut changed) = (0, true, false);
        for _ in 0..MOST_AFTER {
            let Some(&inst) = func[self.block].insts.get(position) else { break };
            let effects = func.effects(inst);
            if (leads || effects.is_pure())
                && is_worth_a_register(func, inst)
                && let Some(found) = self.results_at_hand(func, inst)
                && cx
                    .gate
                    .allow(func[inst].offset, "reused what the paths to a merge have computed")
            {
                let result = func[inst].result();
                let values: Values = (0..found.len())
                    .map(|at| found[at].unwrap_or_else(|| self.insert(func, editor, at, result)))
                    .collect();
                self.edges
                    .iter()
                    .zip(values)
                    .for_each(|(&edge, value)| func[edge].args.push(value));
                let param = func.add_param(self.block, func.ty(result));
                func[self.block].insts.remove(position);
                func.alias(result, param);
                self.body.blocks.iter().for_each(|&block| func.resolve_aliases_in(block));
                self.edges.iter().for_each(|edge| func.resolve_aliases_in(edge.from));
                changed = true;
            } else {
                (position, leads) = (position + 1, leads && effects.is_removable());
            }
        }
        changed
    }

    /// The result of `inst` on each edge, if at most one lacks it, and that is no back edge.
    fn results_at_hand(&self, func: &Function, inst: Inst) -> Option<SmallVec<Option<Value>, 4>> {
        let on = |at: usize| self.repeated(func, at, inst).or_else(|| self.search(func, at, inst));
        let (mut found, mut lacks) = (SmallVec::<_, MOST_EDGES>::new(), false);
        for (at, edge) in self.cfg.incoming(self.block).iter().enumerate() {
            found.push(on(at));
            let can_insert = || {
                !self.cfg.is_back_edge(edge.from, self.block)
                    && func[inst].args.iter().all(|&arg| self.is_portable(func, arg, MOST_DEPTH))
            };
            if found[at].is_none() && (std::mem::replace(&mut lacks, true) || !can_insert()) {
                return None;
            }
        }
        Some(found)
    }

    /// The result of `inst` itself, if the edge is a back edge, and nothing in the loop can change it.
    fn repeated(&self, func: &Function, at: usize, inst: Inst) -> Option<Value> {
        let stays = |&arg: &Value| self.stays(func, at, arg, MOST_DEPTH);
        (self.cfg.is_back_edge(self.cfg.incoming(self.block)[at].from, self.block)
            && !self.body.has_calls
            && !func.effects(inst).reads.overlaps(self.body.writes)
            && func[inst].args.iter().all(stays))
        .then(|| func[inst].result())
    }

    /// Whether `value` is the same after the back edge as before it.
    fn stays(&self, func: &Function, at: usize, value: Value, depth: u32) -> bool {
        match self.own_instruction(func, value) {
            Some(inst) => {
                let stays = |&arg: &Value| self.stays(func, at, arg, depth - 1);
                depth > 0 && func.effects(inst).is_pure() && func[inst].args.iter().all(stays)
            }
            None => self.passed(func, at, value) == value,
        }
    }

    /// Looks back from an edge, as far as there is only one way to it.
    fn search(&self, func: &Function, at: usize, inst: Inst) -> Option<Value> {
        let only_source = |&block: &Block| match self.cfg.incoming(block) {
            [only] => Some(only.from),
            _ => None,
        };
        let first = self.cfg.incoming(self.block)[at].from;
        let blocks = std::iter::successors(Some(first), only_source).take(MOST_BEFORE);
        let earlier = blocks.flat_map(|block| func[block].insts.iter().rev()).take(MOST_BEFORE);
        let (wanted, ty) = (&func[inst], func.ty(func[inst].result()));
        let are_its_args = |args: &[Value]| {
            wanted
                .args
                .iter()
                .zip(args)
                .all(|(&own, &other)| self.matches(func, at, own, other, MOST_DEPTH))
        };
        for other in earlier.map(|&other| &func[other]) {
            let gives = match reader_of(other.op) {
                Some(load) => (load == wanted.op).then(|| other.args[other.args.len() - 1]),
                None => (other.op == wanted.op).then(|| other.result()),
            };
            if let Some(value) =
                gives.filter(|&value| func.ty(value) == ty && are_its_args(&other.args))
            {
                return Some(value);
            } else if other.op.effects().writes.overlaps(wanted.op.effects().reads) {
                break;
            }
        }
        None
    }

    /// Whether `own`, after the edge, is what `other` is before it.
    fn matches(&self, func: &Function, at: usize, own: Value, other: Value, depth: u32) -> bool {
        let Some(inst) = self.own_instruction(func, own) else {
            return self.passed(func, at, own) == other;
        };
        let Some(other) = func.producer(other).filter(|other| other.op == func[inst].op) else {
            return false;
        };
        let mut pairs = func[inst].args.iter().zip(&other.args);
        depth > 0
            && func.effects(inst).is_pure()
            && other.results().len() == 1
            && pairs.all(|(&own, &other)| self.matches(func, at, own, other, depth - 1))
    }

    /// Whether it can be worked out on any edge.
    fn is_portable(&self, func: &Function, value: Value, depth: u32) -> bool {
        self.own_instruction(func, value).is_none_or(|inst| {
            depth > 0
                && func.effects(inst).is_pure()
                && func[inst].results().len() == 1
                && func[inst].args.iter().all(|&arg| self.is_portable(func, arg, depth - 1))
        })
    }

    /// Works out a value of the merging block on an edge.
    fn insert(
        &mut self,
        func: &mut Function,
        editor: &mut Editor,
        at: usize,
        value: Value,
    ) -> Value {
        let Some(inst) = self.own_instruction(func, value) else {
            return self.passed(func, at, value);
        };
        if func[self.edges[at].from].terminator.flow != Flow::Jump {
            self.edges[at] = EdgeId { from: split_edge(func, self.edges[at]), slot: 0 };
            editor.place_before(self.block, self.edges[at].from);
        }
        let args = func[inst].args.clone();
        let args: Values = args.iter().map(|&arg| self.insert(func, editor, at, arg)).collect();
        let copy = copy_inst(func, inst, &args);
        func[self.edges[at].from].insts.push(copy);
        func[copy].result()
    }

    fn own_instruction(&self, func: &Function, value: Value) -> Option<Inst> {
        match func.def(value) {
            Def::Result(inst) if func[self.block].insts.contains(&inst) => Some(inst),
            _ => None,
        }
    }

    fn passed(&self, func: &Function, at: usize, value: Value) -> Value {
        match func.def(value) {
            Def::Param(block) if block == self.block => {
                func[self.edges[at]].args[func.param_slot(value)]
            }
            _ => value,
        }
    }
}

/// Whether it writes nothing, and costs more than holding its result does.
fn is_worth_a_register(func: &Function, inst: Inst) -> bool {
    let data = &func[inst];
    let is_dear = match data.op {
        Op::Access(access) => access.addressing == Addressing::Index,
        Op::Int(op, _) => op == IntOp::Mul || op.divides(),
        Op::Numeric(op) => op.can_trap() || Width::of(op.result()).is_none(),
        Op::GlobalGet(_) | Op::MemorySize(_) | Op::TableSize(_) | Op::TableGet(_) => true,
        op => matches!(op, Op::Ref(..) | Op::RefCast(_) | Op::RefTest(_)),
    };
    is_dear && data.results().len() == 1 && data.op.effects().writes == State::NONE
}
