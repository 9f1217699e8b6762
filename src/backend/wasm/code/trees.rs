//! Turns each block's instructions into stack code.
//!
//! A block is scheduled backwards. When an operand is the first use in the block of a value that
//! the block defines, the definition goes right there, with a `local.tee` if there are other uses.
//! That moves it past the later instructions that are not scheduled yet, which is sound if none of
//! them interferes with it. Nothing leaves its block, or enters an [arm](super::arms) that does not
//! own it.

use super::arms::{Arm, Arms, OUTSIDE};
use super::constants::Kept;
use super::order::Order;
use super::tidy::Uses;
use crate::Goal;
use crate::ir::{Block, Cmp, Def, Effects, Flow, Function, Inst, Op, Type, Value, Width};
use crate::purse::Purse;
use cranelift_entity::{EntityRef, SecondaryMap};
use std::ops::Range;

/// One Wasm operator. Locals are still named by the values that they hold.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Step {
    Get(Value),
    Set(Value),
    Tee(Value),
    Drop,
    Const(Value),
    Inst(Inst),
    Compare(Cmp, Width),
    Eqz(Width),
    /// These three stand for a `select`, with the steps of its values in their arms.
    If(Type),
    Else,
    End,
    /// A point in the code with no operator, such as the start of a block or the place for its copies.
    Mark,
}

impl Step {
    /// How many more values it leaves on the stack than it finds.
    pub fn growth(self, func: &Function) -> isize {
        match self {
            Step::Get(_) | Step::Const(_) => 1,
            Step::Set(_) | Step::Drop | Step::Compare(..) | Step::If(_) | Step::Else => -1,
            Step::Tee(_) | Step::Eqz(_) | Step::End | Step::Mark => 0,
            Step::Inst(inst) => {
                func[inst].results().len() as isize - func[inst].args.len() as isize
            }
        }
    }
}

/// The steps of all blocks, in order. A step's index is its *point*, which live ranges are made of.
pub struct Code {
    pub steps: Vec<Step>,
    /// Each starts and ends with a [`Step::Mark`], and leaves its terminator's operands on the stack.
    spans: SecondaryMap<Block, Range<u32>>,
}

impl Code {
    pub fn span(&self, block: Block) -> Range<u32> {
        self.spans[block].clone()
    }

    /// The steps of `block` between its marks.
    pub fn of(&self, block: Block) -> &[Step] {
        let Range { start, end } = self.span(block);
        &self.steps[start as usize + 1..end as usize - 1]
    }

    /// Puts each step after its point, which must not be a block's last. Later points move up.
    pub fn insert_after(&mut self, mut insertions: Vec<(u32, Step)>) {
        if insertions.is_empty() {
            return;
        }
        insertions.sort_by_key(|&(point, _)| point);
        let moved = |point| point + insertions.partition_point(|&(at, _)| at < point) as u32;
        self.spans.values_mut().for_each(|span| *span = moved(span.start)..moved(span.end));
        let (mut steps, mut copied) = (Vec::with_capacity(self.steps.len() + insertions.len()), 0);
        for (point, step) in insertions {
            steps.extend_from_slice(&self.steps[copied..point as usize + 1]);
            steps.push(step);
            copied = point as usize + 1;
        }
        steps.extend_from_slice(&self.steps[copied..]);
        self.steps = steps;
    }

    /// The steps of `block`, with their points.
    pub fn points(&self, block: Block) -> impl Iterator<Item = (u32, Step)> + '_ {
        self.span(block).map(|point| (point, self.steps[point as usize]))
    }
}

pub fn schedule(
    func: &Function,
    order: &Order,
    uses: &Uses,
    kept: &Kept,
    purse: &mut Purse,
) -> Code {
    let mut scheduler = Scheduler {
        func,
        uses,
        values: vec![ValueState::default(); func.value_count()],
        unscheduled: Vec::new(),
        tree_effects: Vec::new(),
        by_effects: Vec::new(),
        operands: Vec::new(),
        arms: Arms::default(),
        arm: OUTSIDE,
        steps: Vec::new(),
    };
    let mut spans = SecondaryMap::with_capacity(func.block_count());
    for &block in &order.blocks {
        let start = scheduler.steps.len();
        if purse.goal == Goal::Fuel {
            scheduler.arms = Arms::new(func, block, uses, order.weight(func, block), purse);
        }
        scheduler.block(block, kept.get(&block).map_or(&[], Vec::as_slice));
        scheduler.steps[start..].reverse();
        spans[block] = start as u32..scheduler.steps.len() as u32;
    }
    Code { steps: scheduler.steps, spans }
}

#[derive(Clone, Copy, Default)]
struct ValueState {
    /// The operands in this block that name it and are not scheduled yet.
    pending: u32,
    source: Source,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Source {
    /// A local, or for a constant its own operator.
    #[default]
    Plain,
    /// The only result of the unscheduled instruction at this position in the block.
    Inst(u32),
    /// A constant that this block has yet to put in its local.
    ConstToKeep,
    KeptConst,
}

#[derive(Clone, Copy)]
enum Operand {
    Value(Value),
    /// The start of the arm in hand, which is this step.
    ArmStart(Step),
}

struct Scheduler<'a> {
    func: &'a Function,
    uses: &'a Uses,
    values: Vec<ValueState>,
    /// The block's instructions, with gaps for those that are scheduled.
    unscheduled: Vec<Option<Inst>>,
    /// For each, its effects and those of the instructions that only it uses, and so on. It stays
    /// where they cannot follow, or they would each need a local.
    tree_effects: Vec<Effects>,
    /// Positions in `unscheduled`, rising, for each of the few kinds of effects.
    by_effects: Vec<(Effects, Vec<u32>)>,
    /// The operands that scheduled steps wait for. The last is the top of Wasm's stack.
    operands: Vec<Operand>,
    arms: Arms,
    arm: Arm,
    steps: Vec<Step>,
}

impl Scheduler<'_> {
    /// Appends the steps of `block` in reverse.
    fn block(&mut self, block: Block, constants: &[Value]) {
        self.enter(block, constants);
        self.steps.push(Step::Mark);
        self.operands.extend(self.func[block].terminator.args.iter().copied().map(Operand::Value));
        while let Some(last) = self.last_unscheduled()
            && self.replaces_tested_variable(block, last)
        {
            let waiting = self.operands.len();
            self.statement(last);
            self.supply_operands(waiting);
        }
        loop {
            if !self.operands.is_empty() {
                self.supply_operands(0);
            } else if let Some(last) = self.last_unscheduled() {
                self.statement(last);
            } else {
                break;
            }
        }
        for &constant in constants {
            let source = &mut self.values[constant.index()].source;
            if std::mem::replace(source, Source::KeptConst) == Source::ConstToKeep {
                self.steps.extend([Step::Set(constant), Step::Const(constant)]);
            }
        }
        self.steps.push(Step::Mark);
    }

    /// Goes on until only so many operands are `waiting`.
    fn supply_operands(&mut self, waiting: usize) {
        while self.operands.len() > waiting {
            match self.operands[self.operands.len() - 1] {
                Operand::Value(value) => self.operand(value),
                Operand::ArmStart(step) => self.finish_arm(step),
            }
        }
    }

    /// Whether the instruction computes the next value of a variable whose old value the branch of
    /// `block` compares. The two share a local only if the comparison comes first.
    fn replaces_tested_variable(&self, block: Block, position: u32) -> bool {
        let (func, terminator) = (self.func, &self.func[block].terminator);
        let (Flow::Branch, true) = (&terminator.flow, self.is_root(position)) else { return false };
        let condition = terminator.args[0];
        let compared = func.producer(condition).map_or(&[][..], |test| &test.args);
        let mut bindings =
            terminator.edges.iter().flat_map(|edge| func[edge.to].params.iter().zip(&edge.args));
        func.effects(self.inst(position)).is_pure()
            && bindings.any(|(param, &arg)| {
                func.def(arg) == Def::Result(self.inst(position))
                    && (*param == condition || compared.contains(param))
            })
    }

    fn enter(&mut self, block: Block, constants: &[Value]) {
        let func = self.func;
        self.by_effects.iter_mut().for_each(|(_, positions)| positions.clear());
        self.tree_effects.clear();
        for (position, &inst) in (0..).zip(&func[block].insts) {
            self.unscheduled.push(Some(inst));
            func[inst].args.iter().for_each(|arg| self.values[arg.index()].pending += 1);
            if func[inst].results().len() == 1 {
                self.values[func[inst].result().index()].source = Source::Inst(position);
            }
            let effects = func.effects(inst);
            let mut tree = effects;
            for &arg in &func[inst].args {
                if let (1, Source::Inst(at)) = (self.uses[arg], self.values[arg.index()].source) {
                    tree = tree | self.tree_effects[at as usize];
                }
            }
            self.tree_effects.push(tree);
            match self.by_effects.iter_mut().find(|(kind, _)| *kind == effects) {
                Some((_, positions)) => positions.push(position),
                None if effects.is_pure() => {}
                None => self.by_effects.push((effects, vec![position])),
            }
        }
        func[block].terminator.args.iter().for_each(|arg| self.values[arg.index()].pending += 1);
        constants.iter().for_each(|value| self.values[value.index()].source = Source::ConstToKeep);
    }

    /// Supplies the last of `operands`, or gets closer to that.
    fn operand(&mut self, value: Value) {
        let ValueState { pending, source } = self.values[value.index()];
        let mut definition = None;
        if let (1, Source::Inst(position)) = (pending, source) {
            if self.arm != OUTSIDE {
                definition = Some(position).filter(|&it| self.arms.owner(it) == self.arm);
            } else if self.can_sink(position) {
                definition = Some(position);
            } else if let Some(last) = self.last_unscheduled().filter(|&last| self.is_root(last)) {
                // The value can wait on the stack while a whole statement runs.
                return self.statement(last);
            }
        }
        self.operands.pop();
        self.values[value.index()].pending -= 1;
        if let Some(position) = definition {
            if self.uses[value] > 1 {
                self.steps.push(Step::Tee(value));
            }
            self.instruction(position);
        } else if (pending, source, self.arm) == (1, Source::ConstToKeep, OUTSIDE) {
            self.values[value.index()].source = Source::KeptConst;
            self.steps.extend([Step::Tee(value), Step::Const(value)]);
        } else if source == Source::Plain && self.func.as_const(value).is_some() {
            self.steps.push(Step::Const(value));
        } else {
            self.steps.push(Step::Get(value));
        }
    }

    /// Starts the arm in hand with `step`, or gets closer to that.
    fn finish_arm(&mut self, step: Step) {
        match self.arms.pop_member(self.arm) {
            Some(member) if is_scheduled(&self.unscheduled, member) => {}
            Some(member) => self.statement(member),
            None => {
                self.operands.pop();
                self.steps.push(step);
                self.arm =
                    if step == Step::Else { self.arm - 1 } else { self.arms.parent(self.arm) };
            }
        }
    }

    /// Schedules an instruction that leaves nothing on the stack.
    fn statement(&mut self, position: u32) {
        for result in self.func[self.inst(position)].results() {
            self.steps.push(if self.uses[result] == 0 { Step::Drop } else { Step::Set(result) });
        }
        self.instruction(position);
    }

    fn instruction(&mut self, position: u32) {
        let inst = self.inst(position);
        let data = &self.func[inst];
        self.unscheduled[position as usize] = None;
        data.results().for_each(|result| self.values[result.index()].source = Source::Plain);
        if let Some(first_arm) = self.arms.first_arm(position) {
            let [then, otherwise, condition] = [0, 1, 2].map(|at| Operand::Value(data.args[at]));
            let starts = [Step::If(self.func.ty(data.result())), Step::Else].map(Operand::ArmStart);
            self.operands.extend([condition, starts[0], then, starts[1], otherwise]);
            self.arm = first_arm + 1;
            return self.steps.push(Step::End);
        }
        self.operands.extend(data.args.iter().copied().map(Operand::Value));
        let step = match (data.op, &data.args[..]) {
            (Op::Compare(Cmp::Eq, width), &[_, zero]) if self.func.as_int(zero) == Some(0) => {
                self.operands.pop();
                self.values[zero.index()].pending -= 1;
                Step::Eqz(width)
            }
            (Op::Compare(cmp, width), &[a, b]) => {
                Step::Compare(if self.swap_operands(a, b) { cmp.swapped() } else { cmp }, width)
            }
            (Op::Int(op, _), &[a, b]) if op.commutes() => {
                self.swap_operands(a, b);
                Step::Inst(inst)
            }
            _ => Step::Inst(inst),
        };
        self.steps.push(step);
    }

    /// Swaps the last two operands if they are computed in the opposite order.
    fn swap_operands(&mut self, a: Value, b: Value) -> bool {
        let position = |value: Value| match self.values[value.index()] {
            ValueState { pending: 1, source: Source::Inst(position) } => Some(position),
            _ => None,
        };
        let reversed = position(a).zip(position(b)).is_some_and(|(a, b)| a > b);
        if reversed {
            let top = self.operands.len() - 1;
            self.operands.swap(top - 1, top);
        }
        reversed
    }

    fn can_sink(&mut self, position: u32) -> bool {
        let effects = self.tree_effects[position as usize];
        effects.is_pure()
            || self.by_effects.iter_mut().all(|(kind, positions)| {
                while positions.pop_if(|at| is_scheduled(&self.unscheduled, *at)).is_some() {}
                positions.last().is_none_or(|&last| last <= position) || !kind.interferes(effects)
            })
    }

    /// Whether no unscheduled operand waits for the instruction.
    fn is_root(&self, position: u32) -> bool {
        let mut results = self.func[self.inst(position)].results();
        results.all(|result| self.values[result.index()].pending == 0)
    }

    fn last_unscheduled(&mut self) -> Option<u32> {
        while self.unscheduled.pop_if(|inst| inst.is_none()).is_some() {}
        (self.unscheduled.len() as u32).checked_sub(1)
    }

    fn inst(&self, position: u32) -> Inst {
        self.unscheduled[position as usize].expect("an instruction is scheduled once")
    }
}

fn is_scheduled(unscheduled: &[Option<Inst>], position: u32) -> bool {
    unscheduled.get(position as usize).is_none_or(Option::is_none)
}
