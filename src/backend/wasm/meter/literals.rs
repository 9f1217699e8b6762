//! Finds the sizes that Wasmtime's translator sees as literals. A small one gets no check, so this
//! decides where fuel runs out.
//!
//! Wasmtime builds SSA form as it reads, and settles a merge when a local is first read through it.
//! This does the same for the few locals that can reach a size. A merge of one value is that value.
//! A loop's header is a merge of its own while the loop is open, and stays one unless the local was
//! read through it by then: a later look finds the fuel check's merge unsettled on the back edge.

use super::Metering;
use crate::costs;
use crate::ir::{Const, ModuleInfo, Op, Type};
use crate::parse::{exceeds_memory, known_test, literal};
use rustc_hash::FxHashMap;
use wasmparser::{Catch, Operator, RefType, Result};

/// The most values of locals that are copied or compared. Past it, no local holds a literal.
const MOST_WORK: usize = 1 << 24;

pub struct Size {
    /// Only the check depends on this. The charge is for the operand itself.
    pub literal: Option<u64>,
    pub is_wide: bool,
}

/// The operators of function `index` that take a size, by their offsets.
pub fn sizes(metering: &Metering, index: u32) -> Result<Vec<(usize, Size)>> {
    let mut first = Reader::new(metering.info, FxHashMap::default());
    first.read(metering, index)?;
    let mut followed = FxHashMap::default();
    while let Some(local) = first.sources.pop() {
        let next = followed.len();
        followed.entry(local).or_insert(next);
        first.sources.extend(first.copies.remove(&local).unwrap_or_default());
    }
    if followed.is_empty() {
        return Ok(first.sizes);
    }
    let mut second = Reader::new(metering.info, followed);
    second.read(metering, index)?;
    Ok(if second.work > MOST_WORK { first.sizes } else { second.sizes })
}

/// To Wasmtime, an access beyond the largest size of its memory is as `unreachable`.
pub fn always_traps(operator: &Operator, module: &ModuleInfo) -> bool {
    let access = Op::from_table(operator).and_then(Op::access);
    access.is_some_and(|access| exceeds_memory(access, module))
}

/// An index into [`Reader::nodes`].
type Value = usize;
/// Stands for every value that an operator computes.
const COMPUTED: Value = 0;
/// The value of each followed local.
type State = Vec<Value>;

enum Node {
    Opaque,
    Literal(u64),
    /// Read from a local that is not followed.
    Local(u32),
    Alias(Value),
    /// A merge that nothing has been read through.
    Merge(Vec<Value>),
    /// The header of an open loop.
    Header {
        is_read: bool,
    },
}

#[derive(Default)]
struct Frame {
    /// The states on the branches to its label.
    arrivals: Vec<State>,
    kind: Kind,
}

#[derive(Default)]
enum Kind {
    #[default]
    Block,
    Loop {
        entry: State,
        header: State,
    },
    /// A `try`, which Wasmtime does not have. In its handlers no local holds a literal.
    Legacy,
    /// With the state and the top of the stack that the other arm starts from.
    Then(State, Vec<Value>),
    /// With the frames that its clauses branch to, and the states at the calls in it.
    Try(Vec<usize>, Vec<State>),
}

struct Reader<'a> {
    module: &'a ModuleInfo<'a>,
    /// The place in a [`State`] of each followed local.
    followed: FxHashMap<u32, usize>,
    nodes: Vec<Node>,
    stack: Vec<Value>,
    frames: Vec<Frame>,
    /// The positions of the open `try_table` frames.
    tries: Vec<usize>,
    /// `None` in unreachable code.
    state: Option<State>,
    work: usize,
    sizes: Vec<(usize, Size)>,
    /// The locals, not followed, that sizes are read from, and those that are copied to each local.
    sources: Vec<u32>,
    copies: FxHashMap<u32, Vec<u32>>,
}

impl<'a> Reader<'a> {
    fn new(module: &'a ModuleInfo<'a>, followed: FxHashMap<u32, usize>) -> Self {
        let (stack, tries, state, work, sizes, sources, copies) = Default::default();
        let (nodes, frames) = (vec![Node::Opaque], vec![Frame::default()]);
        Reader {
            module,
            followed,
            nodes,
            stack,
            frames,
            tries,
            state,
            work,
            sizes,
            sources,
            copies,
        }
    }

    fn read(&mut self, metering: &Metering, index: u32) -> Result<()> {
        let (body, mut validator) = (metering.module.body(index), metering.module.validator(index));
        let mut state = vec![COMPUTED; self.followed.len()];
        let mut first = validator.len_locals();
        let mut groups = Vec::new();
        for group in body.get_locals_reader()? {
            let (count, ty) = group?;
            validator.define_locals(0, count, ty)?;
            groups.push((first, self.add(Node::Literal(0))));
            first += count;
        }
        // The locals of one declaration start with one zero.
        for (&local, &place) in &self.followed {
            let before = groups.partition_point(|&(first, _)| first <= local);
            state[place] = before.checked_sub(1).map_or(COMPUTED, |group| groups[group].1);
        }
        self.state = Some(state);

        let mut operators = body.get_operators_reader()?;
        while !operators.eof() && self.work <= MOST_WORK {
            let (operator, offset) = operators.read_with_offset()?;
            let (pops, pushes) = operator.operator_arity(&validator).unwrap_or_default();
            let floor = validator.get_control_frame(0).map_or(0, |frame| frame.height);
            let has_top = validator.operand_stack_height() as usize > floor;
            let top = validator.get_operand_type(0).flatten().filter(|_| has_top);
            validator.op(offset, &operator)?;
            let height = validator.operand_stack_height() as usize;
            // An operand with no type is in code that cannot run.
            if top.is_some() && costs::Kind::of(&operator).has_size() {
                self.note_size(offset, top == Some(Type::I64));
            }
            if !self.structure(&operator, height, pushes as usize)
                && self.state.is_some()
                && !self.control(&operator)?
            {
                self.compute(&operator, top, pops as usize);
            }
            self.stack.resize(height, COMPUTED);
        }
        Ok(())
    }

    fn add(&mut self, node: Node) -> Value {
        self.nodes.push(node);
        self.nodes.len() - 1
    }

    fn note_size(&mut self, offset: usize, is_wide: bool) {
        let size = self.stack.last().filter(|_| self.state.is_some());
        let node = &self.nodes[size.map_or(COMPUTED, |&size| self.resolve(size))];
        let literal = if let &Node::Literal(units) = node { Some(units) } else { None };
        self.sizes.push((offset, Size { literal, is_wide }));
        if let &Node::Local(local) = node {
            self.sources.push(local);
        }
    }

    fn compute(&mut self, operator: &Operator, top: Option<Type>, pops: usize) {
        let result = match *operator {
            Operator::LocalGet { local_index } => {
                match (self.followed.get(&local_index), &self.state) {
                    (Some(&place), Some(state)) => self.settle(state[place]),
                    _ => self.add(Node::Local(local_index)),
                }
            }
            Operator::LocalSet { local_index } | Operator::LocalTee { local_index } => {
                let value = self.stack[self.stack.len() - 1];
                if let (Some(&place), Some(state)) =
                    (self.followed.get(&local_index), &mut self.state)
                {
                    state[place] = value;
                } else if let Node::Local(from) = self.nodes[value] {
                    self.copies.entry(local_index).or_default().push(from);
                }
                value
            }
            _ => self.literal(operator, top).map_or(COMPUTED, |bits| self.add(Node::Literal(bits))),
        };
        // If the operator has no result, this one goes again.
        self.stack.truncate(self.stack.len() - pops);
        self.stack.push(result);
    }

    fn literal(&self, operator: &Operator, top: Option<Type>) -> Option<u64> {
        let test = |op| {
            let (answer, needs_non_null) = known_test(op)?;
            (!needs_non_null || !top?.is_defaultable()).then_some(Const::I32(answer))
        };
        let constant = match *operator {
            Operator::GlobalGet { global_index } => {
                self.module.globals[global_index as usize].literal
            }
            Operator::TableSize { table } => {
                let ty = self.module.tables[table as usize];
                (ty.maximum == Some(ty.initial)).then_some(Const::I64(ty.initial))
            }
            Operator::RefIsNull => test(Op::RefIsNull),
            Operator::RefTestNonNull { hty } => test(Op::RefTest(RefType::new(false, hty)?)),
            Operator::RefTestNullable { hty } => test(Op::RefTest(RefType::new(true, hty)?)),
            _ => literal(operator),
        };
        constant.map(|constant| constant.bits() as u64)
    }

    /// Follows branches and calls in reachable code. True if the operator leaves the stack alone but
    /// for what it takes from the top.
    fn control(&mut self, operator: &Operator) -> Result<bool> {
        use Operator::*;
        match *operator {
            BrIf { relative_depth }
            | BrOnNull { relative_depth }
            | BrOnNonNull { relative_depth }
            | BrOnCast { relative_depth, .. }
            | BrOnCastFail { relative_depth, .. }
            | BrOnCastDescEq { relative_depth, .. }
            | BrOnCastDescEqFail { relative_depth, .. } => {
                self.branch(relative_depth);
                return Ok(true);
            }
            Br { relative_depth } => self.branch(relative_depth),
            BrTable { ref targets } => {
                for depth in targets.targets().chain([Ok(targets.default())]) {
                    self.branch(depth?);
                }
            }
            CallIndirect { table_index, .. }
                if self.module.tables[table_index as usize].element_type
                    == RefType::NULLFUNCREF => {}
            Call { .. } | CallIndirect { .. } | CallRef { .. } => {
                self.may_throw();
                return Ok(false);
            }
            Throw { .. } | ThrowRef | Rethrow { .. } => self.may_throw(),
            Return | Unreachable => {}
            ReturnCall { .. } | ReturnCallIndirect { .. } | ReturnCallRef { .. } => {}
            _ if always_traps(operator, self.module) => {}
            _ => return Ok(false),
        }
        self.state = None;
        Ok(true)
    }

    fn copy_state(&mut self) -> Option<State> {
        self.work += self.followed.len();
        self.state.clone()
    }

    fn branch(&mut self, depth: u32) {
        let (state, frame) = (self.copy_state(), self.frames.len() - 1 - depth as usize);
        self.frames[frame].arrivals.extend(state);
    }

    /// The enclosing `try_table` frames hear of it when the innermost one ends.
    fn may_throw(&mut self) {
        let state = self.copy_state();
        if let Some(Kind::Try(_, calls)) = self.tries.last().map(|&at| &mut self.frames[at].kind) {
            calls.extend(state);
        }
    }

    /// Opens and closes frames, in unreachable code too. False for any other operator. The stack is
    /// to have `height` values, of which the operator pushes `pushes`.
    fn structure(&mut self, operator: &Operator, height: usize, pushes: usize) -> bool {
        use Operator::*;
        let kind = match (operator, self.state.is_some()) {
            (Loop { .. }, true) => {
                let entry = self.copy_state().unwrap_or_default();
                let header: State =
                    entry.iter().map(|_| self.add(Node::Header { is_read: false })).collect();
                self.state = Some(header.clone());
                self.stack.truncate(height - pushes);
                Kind::Loop { entry, header }
            }
            (If { .. }, true) => {
                let params = self.stack[height - pushes..height].to_vec();
                Kind::Then(self.copy_state().unwrap_or_default(), params)
            }
            (TryTable { try_table }, true) => {
                let frame =
                    |clause: &wasmparser::Catch| self.frames.len() - 1 - label(clause) as usize;
                let frames = try_table.catches.iter().map(frame).collect();
                self.tries.push(self.frames.len());
                Kind::Try(frames, Vec::new())
            }
            (Try { .. }, true) => Kind::Legacy,
            (Block { .. } | Loop { .. } | If { .. } | TryTable { .. } | Try { .. }, _) => {
                Kind::Block
            }
            (Else | Operator::Catch { .. } | CatchAll, _) => {
                self.stack.truncate(height - pushes);
                self.next_arm();
                return true;
            }
            (End | Delegate { .. }, _) => {
                self.stack.truncate(height - pushes);
                self.end();
                return true;
            }
            _ => return false,
        };
        self.frames.push(Frame { arrivals: Vec::new(), kind });
        true
    }

    fn next_arm(&mut self) {
        self.branch(0);
        self.state = None;
        let frame = self.frames.last_mut().expect("a valid body");
        if let Kind::Legacy = frame.kind {
            self.state = Some(vec![COMPUTED; self.followed.len()]);
        } else if let Kind::Then(state, params) = std::mem::take(&mut frame.kind) {
            self.state = Some(state);
            self.stack.extend(params);
        }
    }

    fn end(&mut self) {
        let Frame { mut arrivals, kind } = self.frames.pop().expect("a valid body");
        match kind {
            Kind::Block | Kind::Legacy => {}
            Kind::Then(state, _) => arrivals.push(state),
            Kind::Loop { entry, header } => return self.seal(&entry, &header, &arrivals),
            Kind::Try(frames, calls) => {
                // A clause that no call reaches still branches, with a new zero in each local.
                let caught = self.merge(calls.clone()).unwrap_or_else(|| {
                    (0..self.followed.len()).map(|_| self.add(Node::Literal(0))).collect()
                });
                self.work += (frames.len() + 1) * caught.len();
                frames.iter().for_each(|&at| self.frames[at].arrivals.push(caught.clone()));
                self.tries.pop();
                let outer = self.tries.last().map(|&at| &mut self.frames[at].kind);
                if let Some(Kind::Try(_, outer)) = outer.filter(|_| !calls.is_empty()) {
                    outer.push(caught);
                }
            }
        }
        arrivals.extend(self.state.take());
        self.state = self.merge(arrivals);
    }

    fn merge(&mut self, mut arrivals: Vec<State>) -> Option<State> {
        let mut merged = arrivals.pop()?;
        for (place, value) in merged.iter_mut().enumerate() {
            if arrivals.iter().any(|state| state[place] != *value) {
                let operands = arrivals.iter().map(|state| state[place]).chain([*value]);
                *value = self.add(Node::Merge(operands.collect()));
            }
        }
        Some(merged)
    }

    fn seal(&mut self, entry: &State, header: &State, back_edges: &[State]) {
        for (place, (&entry, &header)) in entry.iter().zip(header).enumerate() {
            let is_read = matches!(self.nodes[header], Node::Header { is_read: true });
            let mut operands = Vec::from_iter(back_edges.iter().map(|state| state[place]));
            operands.extend((!is_read && !operands.is_empty()).then_some(COMPUTED));
            operands.push(entry);
            self.nodes[header] = Node::Merge(operands);
            if is_read {
                self.settle(header);
            }
        }
    }

    /// Reads through the merges behind `value`.
    fn settle(&mut self, value: Value) -> Value {
        let mut work = vec![(value, None)];
        while let Some((value, operands)) = work.pop() {
            let Some(operands) = operands else {
                match &mut self.nodes[value] {
                    Node::Header { is_read } => *is_read = true,
                    Node::Merge(operands) => {
                        let operands = std::mem::take(operands);
                        self.nodes[value] = Node::Opaque;
                        work.push((value, Some(operands.clone())));
                        work.extend(operands.into_iter().map(|operand| (operand, None)));
                    }
                    _ => {}
                }
                continue;
            };
            let operands = Vec::into_iter(operands).map(|operand| self.resolve(operand));
            let mut others = operands.filter(|&operand| operand != value);
            if let Some(only) = others.next().filter(|&only| others.all(|other| other == only)) {
                self.nodes[value] = Node::Alias(only);
            }
        }
        self.resolve(value)
    }

    fn resolve(&self, mut value: Value) -> Value {
        while let Node::Alias(next) = self.nodes[value] {
            value = next;
        }
        value
    }
}

fn label(clause: &Catch) -> u32 {
    use Catch::*;
    let (One { label, .. } | OneRef { label, .. } | All { label } | AllRef { label }) = *clause;
    label
}
