//! Union split and bool split: where paths merge and a tag, a type or a flag is tested again, each
//! path that knows the answer goes straight on.
//!
//! Needs nothing. A path knows the answer from a constant or a new object that it passes, or from an
//! earlier branch. The merging block is copied once for each answer, without its test. Sound because
//! every path runs the same instructions as before, but for that branch. No loop header is copied,
//! so control flow stays reducible.

use super::flow;
use crate::analysis::{Cfg, Dominators, EdgeId};
use crate::ir::{Block, Cmp, Const, Def, Flow, Function, Numeric, Op, RefOp, Terminator, Value};
use crate::passes::edit::{Editor, Replica};
use crate::passes::{Context, Outcome};
use cranelift_entity::EntitySet;
use smallvec::SmallVec;
use wasmparser::HeapType;

/// The most instructions that are copied for one answer.
const LARGEST_BLOCK: usize = 12;
/// A function may grow by this much, and by a part of its size.
const FREE_GROWTH: usize = 48;
const VALUES_PER_COPY: usize = 8;
/// A split can uncover another, in the block after it.
const MOST_SWEEPS: usize = 3;
/// How many dominators are asked for what they know, and how many operators are evaluated in a row.
const MOST_DOMINATORS: usize = 4;
const MOST_DEPTH: u32 = 3;
/// A larger switch is not searched for the case of an edge.
const MOST_CASES: usize = 32;

pub fn run(func: &mut Function, cx: &mut Context) -> Outcome {
    let mut budget = FREE_GROWTH + func.value_count() / VALUES_PER_COPY;
    for _ in 0..MOST_SWEEPS {
        if func.layout.len() < 3 || !sweep(func, cx, &mut budget)? {
            break;
        }
        cx.run("flow", flow::run, func)?;
    }
    Ok(())
}

fn sweep(
    func: &mut Function,
    cx: &mut Context,
    budget: &mut usize,
) -> Result<bool, crate::Declined> {
    let cfg = Cfg::new(func);
    let dominators = Dominators::new(func, &cfg);
    // All is planned on the graph as it is. A block after one that is split waits for the next sweep.
    let (mut plans, mut waiting) = (Vec::new(), EntitySet::new());
    for &block in cfg.order() {
        let (data, (entries, back_edges)) = (&func[block], cfg.entries_and_back_edges(block));
        if !matches!(data.terminator.flow, Flow::Branch | Flow::Switch(_))
            || entries.len() < 2
            || !back_edges.is_empty()
            || data.cold
            || waiting.contains(block)
        {
            continue;
        }
        let answer =
            |&edge: &EdgeId| Some((Path::new(func, &cfg, &dominators, edge).answer()?, edge));
        let mut answers: Vec<(usize, EdgeId)> = entries.iter().filter_map(answer).collect();
        answers.sort_by_key(|&(answer, _)| answer);
        let copies = answers.chunk_by(|a, b| a.0 == b.0).count();
        let is_landing = || data.insts.iter().any(|&inst| matches!(func[inst].op, Op::Catch(_)));
        if copies == 0 || is_landing() {
            continue;
        }
        let (offset, size) = (data.terminator.offset, data.insts.len());
        let cost = (copies - usize::from(answers.len() == entries.len())) * size;
        let pays =
            cx.gate.unless_eager(if cost > 0 && size > LARGEST_BLOCK { Err(()) } else { Ok(()) });
        if pays.is_err() || cost > *budget {
            cx.gate.refuse(offset, "too much lies between the merge and the test");
        } else if cx.gate.allow(offset, format_args!("split {copies} known cases from a test")) {
            *budget -= cost;
            waiting.extend(data.terminator.successors());
            plans.push((block, answers));
        }
    }
    if plans.is_empty() {
        return Ok(false);
    }

    let mut editor = Editor::default();
    for (block, answers) in plans {
        for group in answers.chunk_by(|a, b| a.0 == b.0) {
            let replica = Replica::new(func, &[block]);
            let copy = replica.block(block);
            func[copy].terminator =
                Terminator::jump(func[copy].terminator.edges[group[0].0].clone());
            func[copy].cold = group.iter().all(|(_, edge)| func[edge.from].cold);
            group.iter().for_each(|&(_, edge)| func[edge].to = copy);
            editor.place_after(group[group.len() - 1].1.from, copy);
            replica.redefine(func, &mut editor, block);
        }
    }
    cx.gate.grew_for_speed = true;
    editor.finish(func).map(|()| true)
}

/// What is known on one edge into a block.
struct Path<'a> {
    func: &'a Function,
    edge: EdgeId,
    /// Values that have been tested, each with what it is. `None` is anything but zero.
    facts: SmallVec<(Value, Option<u64>), 8>,
}

impl<'a> Path<'a> {
    fn new(func: &'a Function, cfg: &Cfg, dominators: &Dominators, edge: EdgeId) -> Self {
        let mut path = Path { func, edge, facts: SmallVec::new() };
        path.learn(edge);
        let above = std::iter::successors(Some(edge.from), |&block| dominators.parent(block));
        for block in above.take(MOST_DOMINATORS) {
            if let [only] = cfg.incoming(block) {
                path.learn(*only);
            }
        }
        path
    }

    fn learn(&mut self, edge: EdgeId) {
        let Terminator { flow, args, .. } = &self.func[edge.from].terminator;
        match flow {
            Flow::Branch => {
                let holds = edge.slot == 0;
                self.facts.push((args[0], (!holds).then_some(0)));
                if let Some(test) = self.func.producer(args[0])
                    && matches!(
                        (test.op, holds),
                        (Op::Compare(Cmp::Eq, _), true) | (Op::Compare(Cmp::Ne, _), false)
                    )
                    && let Some(bits) = self.func.as_int(test.args[1])
                {
                    self.facts.push((test.args[0], Some(bits)));
                }
            }
            Flow::Switch(cases) if cases.len() <= MOST_CASES => {
                let mut taken = (0..).zip(cases).filter(|&(_, &slot)| slot == edge.slot);
                if let (Some((case, _)), None) = (taken.next(), taken.next())
                    && case + 1 < cases.len() as u64
                {
                    self.facts.push((args[0], Some(case)));
                }
            }
            _ => {}
        }
    }

    fn block(&self) -> Block {
        self.func[self.edge].to
    }

    /// The edge by which this path leaves the block.
    fn answer(&self) -> Option<usize> {
        let Terminator { flow, args, .. } = &self.func[self.block()].terminator;
        let value = self.evaluate(args[0], MOST_DEPTH);
        match flow {
            Flow::Switch(cases) => Some(cases[(value? as usize).min(cases.len() - 1)] as usize),
            _ if self.facts.contains(&(self.passed(args[0]), None)) => Some(0),
            _ => Some(usize::from(value? == 0)),
        }
    }

    fn passed(&self, value: Value) -> Value {
        match self.func.def(value) {
            Def::Param(block) if block == self.block() => {
                self.func[self.edge].args[self.func.param_slot(value)]
            }
            _ => value,
        }
    }

    fn evaluate(&self, value: Value, depth: u32) -> Option<u64> {
        let (func, value) = (self.func, self.passed(value));
        let fact =
            || self.facts.iter().find_map(|&(tested, bits)| bits.filter(|_| tested == value));
        if let Some(bits) = func.as_int(value).or_else(fact) {
            return Some(bits);
        }
        let inst = func.producer(value).filter(|_| depth > 0)?;
        let arg = |slot: usize| self.evaluate(inst.args[slot], depth - 1);
        match inst.op {
            Op::Int(op, width) => op.eval(width, arg(0)?, arg(1)?),
            Op::Numeric(Numeric::I32WrapI64) => Some(arg(0)? & u64::from(u32::MAX)),
            Op::Numeric(Numeric::I64ExtendI32U) => arg(0),
            Op::Compare(cmp, width) => self
                .repeats(inst.op, &inst.args)
                .or_else(|| {
                    self.repeats(Op::Compare(cmp.negated(), width), &inst.args).map(|bit| bit ^ 1)
                })
                .or_else(|| Some(cmp.eval(width, arg(0)?, arg(1)?).into())),
            Op::RefIsNull | Op::RefTest(_) => {
                self.repeats(inst.op, &inst.args).or_else(|| self.test_type(inst.op, inst.args[0]))
            }
            _ => None,
        }
    }

    /// The result of an equal test that a branch has taken.
    fn repeats(&self, op: Op, args: &[Value]) -> Option<u64> {
        self.facts.iter().find_map(|&(tested, bits)| {
            let earlier = self.func.producer(tested).filter(|earlier| earlier.op == op)?;
            let is_equal =
                earlier.args.iter().copied().eq(args.iter().map(|&arg| self.passed(arg)));
            is_equal.then_some(bits.unwrap_or(1))
        })
    }

    fn test_type(&self, test: Op, reference: Value) -> Option<u64> {
        let reference = self.passed(reference);
        let is_null = matches!(self.func.as_const(reference), Some(Const::Null(_)));
        let new = self.func.producer(reference).and_then(|inst| match inst.op {
            Op::Ref(RefOp::StructNew | RefOp::StructNewDefault, [ty, _]) => Some(ty),
            _ => None,
        });
        match test {
            Op::RefTest(ty) if is_null => Some(ty.is_nullable().into()),
            Op::RefTest(ty) if let HeapType::Concrete(index) = ty.heap_type() => {
                (index.as_module_index()? == new?).then_some(1)
            }
            Op::RefIsNull if is_null || new.is_some() => Some(is_null.into()),
            _ => None,
        }
    }
}
