//! Writes the nodes and their scopes as bytes.

use super::Body;
use super::flat::{Exit, Node};
use super::handlers::block_type;
use super::locals::Locals;
use super::nullable::Settings;
use super::scopes::{Kind, Scope};
use super::trees::Step;
use crate::costs::Kind as Operator;
use crate::ir::{Callee, Catch, Const, Function, Inst, ModuleInfo, Op, Type, Value, Width};
use crate::purse::Purse;
use crate::{Declined, Goal};
use rustc_hash::{FxHashMap, FxHashSet};
use wasm_encoder::{
    BlockType, Encode, HeapType, Ieee32, Ieee64, Instruction, InstructionSink, ValType,
};
use wasmparser::RefType;

const OWN_INDICES: &str = "types in the IR are written with the module's own indices";

pub fn encode(
    func: &Function,
    module: &ModuleInfo,
    nodes: &[Node],
    scopes: &[Scope],
    locals: &Locals,
    purse: &Purse,
) -> Result<Body, Declined> {
    let mut block_types = FxHashMap::default();
    for results in nodes.iter().filter_map(|node| node.catch).map(|catch| result_types(func, catch))
    {
        if results.len() > 1 && !block_types.contains_key(&results) {
            let ty = block_type(module, &results)?;
            block_types.insert(results, ty);
        }
    }
    let two_ways = purse.cost(Operator::BrIf) + purse.cost(Operator::Br) / 2.0;
    let prefers_tables = purse.goal == Goal::Fuel && purse.cost(Operator::BrTable) < two_ways;
    let attempt = |nullable: &FxHashSet<u32>| {
        let first = func[func.entry()].params.len() as u32;
        let declared = (first..).zip(&locals.declared).map(|(local, &ty)| match ty {
            Type::Ref(ty) if nullable.contains(&local) => value_type(Type::Ref(ty.nullable())),
            _ => value_type(ty),
        });
        let mut encoder = Encoder {
            func,
            nodes,
            locals,
            prefers_tables,
            block_types: &block_types,
            nullable,
            settings: Settings::default(),
            unopened: scopes,
            open: Vec::new(),
            labels: vec![0; nodes.len() + 1],
            held_set: None,
            origins: vec![(0, func[func.entry()].offset)],
            hints: Vec::new(),
            bytes: wasm_encoder::Function::new_with_locals_types(declared).into_raw_body(),
        };
        (0..first).for_each(|param| encoder.settings.set(param));
        (0..nodes.len()).for_each(|index| encoder.node(index));
        let ends_in_scope = !encoder.open.is_empty();
        encoder.close_scopes(nodes.len());
        if ends_in_scope && func.results.len() > 1 {
            encoder.sink().unreachable();
        }
        encoder.sink().end();
        let Encoder { bytes, origins, hints, settings, .. } = encoder;
        (Body { bytes, origins, inlined: func.inlined.clone(), hints }, settings.read_unset)
    };
    let (body, nullable) = attempt(&FxHashSet::default());
    Ok(if nullable.is_empty() { body } else { attempt(&nullable).0 })
}

struct Encoder<'a> {
    func: &'a Function,
    nodes: &'a [Node],
    locals: &'a Locals,
    prefers_tables: bool,
    /// For the results of each `Catch` that has several, a type's index and its parameters.
    block_types: &'a FxHashMap<Vec<Type>, (u32, &'a [Type])>,
    /// The locals that are nullable although their values are not.
    nullable: &'a FxHashSet<u32>,
    settings: Settings,
    unopened: &'a [Scope],
    /// Each with the entry of `labels` that it hides.
    open: Vec<(Scope, usize)>,
    /// For each node, the place in `open` of the innermost scope whose label leads there.
    labels: Vec<usize>,
    /// A `local.set` that is not written yet, in case a `local.get` of the same local follows.
    held_set: Option<Value>,
    origins: Vec<(u32, u32)>,
    hints: Vec<(u32, bool)>,
    bytes: Vec<u8>,
}

impl Encoder<'_> {
    fn sink(&mut self) -> InstructionSink<'_> {
        if let Some(value) = self.held_set.take() {
            let local = self.set(value);
            InstructionSink::new(&mut self.bytes).local_set(local);
        }
        InstructionSink::new(&mut self.bytes)
    }

    /// Notes that the local of `value` is being set, and gives its index.
    fn set(&mut self, value: Value) -> u32 {
        let local = self.locals.index(value);
        if !self.func.ty(value).is_defaultable() {
            self.settings.set(local);
        }
        local
    }

    /// Drops a held `local.set` of the local of `value`, and says whether there was one.
    fn takes_held(&mut self, value: Value) -> bool {
        self.held_set.take_if(|held| self.locals.index(*held) == self.locals.index(value)).is_some()
    }

    fn write(&mut self, instruction: Instruction) {
        self.sink();
        instruction.encode(&mut self.bytes);
    }

    /// Says where in the input the next operator comes from.
    fn blame(&mut self, offset: u32) {
        self.sink();
        self.origins.push((self.bytes.len() as u32, offset));
    }

    fn begin(&mut self, scope: Instruction) {
        self.write(scope);
        self.settings.open();
    }

    fn end(&mut self) {
        self.sink().end();
        self.settings.close();
    }

    fn node(&mut self, index: usize) {
        let node = &self.nodes[index];
        self.close_scopes(index);
        // A scope would hide the values that come in on the stack.
        let mut done = usize::from(node.carried.is_some());
        self.steps(&node.code[..done]);
        if node.catch.is_some() {
            self.steps(&node.code);
            self.steps(&node.copies);
            done = node.code.len();
        }
        while let Some(scope) = self.unopened.first()
            && scope.start == index
            && !matches!(scope.kind, Kind::If { .. })
        {
            self.steps(&node.code[done..scope.opens_at]);
            done = scope.opens_at;
            self.open_scope(index);
        }
        let code = &node.code[done..];
        match node.exit {
            Exit::Jump(target) if node.catch.is_some() => return self.jump(index, target),
            Exit::Try(ref targets) => return self.try_table(index, code, targets),
            _ => {}
        }
        if let Exit::Branch(targets) = node.exit {
            return self.branch(index, code, targets);
        }
        self.steps(code);
        self.steps(&node.copies);
        if matches!(node.exit, Exit::TailCall(_) | Exit::Trap) || self.func.inlined.is_some() {
            self.blame(node.offset);
        }
        let has_thrown = node.copies.is_empty()
            && matches!(node.code.last(), Some(&Step::Inst(last)) if matches!(self.func[last].op, Op::Call(callee) if callee.throws()));
        match node.exit {
            Exit::Jump(target) => self.jump(index, target),
            Exit::Table(ref targets) => {
                let mut depths: Vec<u32> = targets.iter().map(|&to| self.depth(to)).collect();
                let default = depths.pop().expect("a table has a default");
                while depths.pop_if(|depth| *depth == default).is_some() {}
                self.sink().br_table(depths, default);
            }
            Exit::Return if index + 1 < self.nodes.len() => _ = self.sink().return_(),
            Exit::TailCall(Callee::Direct(function)) => _ = self.sink().return_call(function),
            Exit::TailCall(Callee::Indirect { ty, table }) => {
                self.sink().return_call_indirect(table, ty);
            }
            Exit::TailCall(Callee::Ref(ty)) => _ = self.sink().return_call_ref(ty),
            Exit::TailCall(callee) => unreachable!("{callee:?} is no function"),
            Exit::Trap if !has_thrown => _ = self.sink().unreachable(),
            Exit::Trap | Exit::Return | Exit::Branch(_) | Exit::Try(_) => {}
        }
    }

    fn try_table(&mut self, index: usize, code: &[Step], targets: &[usize]) {
        use wasm_encoder::Catch::*;
        let clauses = targets[1..].iter().map(|&handler| {
            let label = self.depth(handler);
            match self.nodes[handler].catch.map(|catch| self.func[catch].op) {
                Some(Op::Catch(Catch { tag: Some(tag), keeps: false })) => One { tag, label },
                Some(Op::Catch(Catch { tag: Some(tag), keeps: true })) => OneRef { tag, label },
                Some(Op::Catch(Catch { tag: None, keeps: false })) => All { label },
                Some(Op::Catch(Catch { tag: None, keeps: true })) => AllRef { label },
                _ => unreachable!("an exception leads to its `Catch`"),
            }
        });
        self.begin(Instruction::TryTable(BlockType::Empty, clauses.collect()));
        self.steps(code);
        self.end();
        self.jump(index, targets[0]);
    }

    fn branch(&mut self, index: usize, code: &[Step], [then, otherwise]: [usize; 2]) {
        let node = &self.nodes[index];
        let is_if = self.unopened.first().is_some_and(|scope| scope.start == index);
        let next = self.fall_through(index);
        let negate = if is_if {
            then != index + 1
        } else {
            // With no edge that falls through, a back edge is the one to take in one step.
            then == next || (otherwise <= index && then > index && node.negates_freely())
        };
        // With no edge that falls through, one table does for a branch and a jump.
        let is_table = self.prefers_tables && !is_if && then != next && otherwise != next;
        let negate = negate && !is_table;
        match code {
            [rest @ .., Step::Compare(cmp, width)] if negate => {
                self.steps(rest);
                self.step(Step::Compare(cmp.negated(), *width));
            }
            _ => {
                self.steps(code);
                self.steps(negate.then_some(Step::Eqz(Width::W32)).as_slice());
            }
        }
        self.steps(&node.copies);
        // An engine may fold a trap into the branch that leads to it.
        let targets = [then, otherwise].map(|target| &self.nodes[target]).into_iter();
        let traps = targets.filter(|target| matches!(target.exit, Exit::Trap));
        // It then names the branch, as it did in the input, whose line is the one to keep.
        let traps = traps.filter(|_| self.func.inlined.is_none() || node.offset == 0);
        self.blame(traps.min_by_key(|trap| trap.code.len()).unwrap_or(node).offset);
        if is_table {
            let depths = [otherwise, then].map(|target| self.depth(target));
            self.sink().br_table([depths[0]], depths[1]);
            return;
        }
        self.hints.extend(node.hint.map(|likely| (self.bytes.len() as u32, likely != negate)));
        if !self.open_scope(index) {
            let (taken, other) = if negate { (otherwise, then) } else { (then, otherwise) };
            let depth = self.depth(taken);
            self.sink().br_if(depth);
            self.jump(index, other);
        }
    }

    fn jump(&mut self, index: usize, target: usize) {
        if target != self.fall_through(index) {
            let depth = self.depth(target);
            self.sink().br(depth);
        }
    }

    /// The node that control reaches by running off the end of node `index`.
    fn fall_through(&self, index: usize) -> usize {
        let otherwise = Some(index + 1);
        match self.open.iter().rev().find(|(scope, _)| scope.end > index + 1) {
            Some((scope, _)) if scope.kind == (Kind::If { otherwise }) => scope.end,
            _ => index + 1,
        }
    }

    fn depth(&self, target: usize) -> u32 {
        (self.open.len() - 1 - self.labels[target]) as u32
    }

    /// Opens the next scope, if it starts at node `index`.
    fn open_scope(&mut self, index: usize) -> bool {
        let Some((&scope, rest)) = self.unopened.split_first() else { return false };
        if scope.start != index {
            return false;
        }
        self.unopened = rest;
        let result = match (self.nodes.get(scope.end), &self.func.results[..]) {
            (Some(next), _) => next.carried.map(|value| self.func.ty(value)),
            (None, &[result]) => Some(result),
            (None, _) => None,
        };
        let ty = match self.nodes.get(scope.end).and_then(|next| next.catch) {
            Some(catch) if scope.kind == Kind::Block => self.handler_type(catch),
            _ => result.map_or(BlockType::Empty, |ty| BlockType::Result(value_type(ty))),
        };
        self.begin(match scope.kind {
            Kind::Block => Instruction::Block(ty),
            Kind::Loop => Instruction::Loop(ty),
            Kind::If { .. } => Instruction::If(ty),
        });
        let hidden = std::mem::replace(&mut self.labels[label_target(scope)], self.open.len());
        self.open.push((scope, hidden));
        true
    }

    /// The type of the block that ends at `catch`. Any parameters get values that nothing reads.
    fn handler_type(&mut self, catch: Inst) -> BlockType {
        match result_types(self.func, catch)[..] {
            [] => BlockType::Empty,
            [ty] => BlockType::Result(value_type(ty)),
            ref results => {
                let (index, params) = self.block_types[results];
                params.iter().for_each(|&ty| self.write(constant(Const::from_bits(ty, 0))));
                BlockType::FunctionType(index)
            }
        }
    }

    fn close_scopes(&mut self, index: usize) {
        while let Some((scope, hidden)) = self.open.pop_if(|(scope, _)| scope.end == index) {
            self.labels[label_target(scope)] = hidden;
            self.end();
            if scope.kind != Kind::Block && self.nodes.get(index).is_some_and(|n| n.catch.is_some())
            {
                self.sink().unreachable();
            }
        }
        let second_arm = Kind::If { otherwise: Some(index) };
        if self.open.last().is_some_and(|(scope, _)| scope.kind == second_arm) {
            self.sink().else_();
            self.settings.close();
            self.settings.open();
        }
    }

    fn steps(&mut self, steps: &[Step]) {
        steps.iter().for_each(|&step| self.step(step));
    }

    fn step(&mut self, step: Step) {
        match step {
            Step::Get(value) if self.takes_held(value) => self.step(Step::Tee(value)),
            Step::Get(value) | Step::Tee(value) => {
                self.sink();
                let local = self.locals.index(value);
                if step == Step::Tee(value) {
                    self.set(value);
                    self.sink().local_tee(local);
                } else {
                    self.sink().local_get(local);
                }
                if !self.func.ty(value).is_defaultable() {
                    self.settings.read(local);
                    if self.nullable.contains(&local) {
                        self.sink().ref_as_non_null();
                    }
                }
            }
            Step::Set(value) => {
                self.sink();
                self.held_set = Some(value);
            }
            Step::Drop => _ = self.sink().drop(),
            Step::Const(value) => {
                self.write(constant(self.func.as_const(value).expect("a constant")))
            }
            // Its results have come by a branch.
            Step::Inst(inst) if matches!(self.func[inst].op, Op::Catch(_)) => {}
            Step::Inst(inst) => {
                if self.func.inlined.is_some() || self.func.effects(inst).traps {
                    self.blame(self.func[inst].offset);
                }
                self.write(instruction(self.func, inst));
            }
            Step::Compare(cmp, width) => self.write(cmp.encode(width)),
            Step::Eqz(Width::W32) => _ = self.sink().i32_eqz(),
            Step::Eqz(Width::W64) => _ = self.sink().i64_eqz(),
            Step::If(ty) => self.begin(Instruction::If(BlockType::Result(value_type(ty)))),
            Step::Else => _ = self.sink().else_(),
            Step::End => self.end(),
            Step::Mark => {}
        }
    }
}

fn label_target(scope: Scope) -> usize {
    if scope.kind == Kind::Loop { scope.start } else { scope.end }
}

fn value_type(ty: Type) -> ValType {
    ty.try_into().expect(OWN_INDICES)
}

fn heap_type(ty: RefType) -> HeapType {
    ty.heap_type().try_into().expect(OWN_INDICES)
}

fn result_types(func: &Function, inst: Inst) -> Vec<Type> {
    func[inst].results().map(|result| func.ty(result)).collect()
}

fn constant(constant: Const) -> Instruction<'static> {
    match constant {
        Const::I32(bits) => Instruction::I32Const(bits.cast_signed()),
        Const::I64(bits) => Instruction::I64Const(bits.cast_signed()),
        Const::F32(bits) => Instruction::F32Const(Ieee32::new(bits)),
        Const::F64(bits) => Instruction::F64Const(Ieee64::new(bits)),
        Const::V128(bytes) => Instruction::V128Const(i128::from_le_bytes(bytes)),
        Const::Null(ty) => Instruction::RefNull(heap_type(ty)),
    }
}

fn instruction(func: &Function, inst: Inst) -> Instruction<'static> {
    match func[inst].op {
        Op::Int(op, width) => op.encode(width),
        Op::Compare(cmp, width) => cmp.encode(width),
        Op::Numeric(op) => op.encode(),
        Op::Wide(op) => op.encode(),
        Op::Lane(op, lane) => op.encode(lane),
        Op::Shuffle(lanes) => Instruction::I8x16Shuffle(lanes),
        Op::Select => match func.ty(func[inst].result()) {
            ty @ Type::Ref(_) => Instruction::TypedSelect(value_type(ty)),
            _ => Instruction::Select,
        },
        Op::Access(access) => access.encode(),
        Op::Atomic(op, access) => op.encode(access),
        Op::Fence => Instruction::AtomicFence,
        Op::GlobalGet(global) | Op::GlobalConst(global) => Instruction::GlobalGet(global),
        Op::GlobalSet(global) => Instruction::GlobalSet(global),
        Op::Call(Callee::Direct(function)) => Instruction::Call(function),
        Op::Call(Callee::Indirect { ty, table }) => {
            Instruction::CallIndirect { type_index: ty, table_index: table }
        }
        Op::Call(Callee::Ref(ty)) => Instruction::CallRef(ty),
        Op::Call(Callee::Throw(tag)) => Instruction::Throw(tag),
        Op::Call(Callee::ThrowRef) => Instruction::ThrowRef,
        Op::MemorySize(memory) | Op::SharedSize(memory) => Instruction::MemorySize(memory),
        Op::MemoryGrow(memory) => Instruction::MemoryGrow(memory),
        Op::MemoryFill(memory) => Instruction::MemoryFill(memory),
        Op::MemoryCopy { to, from } => Instruction::MemoryCopy { dst_mem: to, src_mem: from },
        Op::MemoryInit { memory, data } => {
            Instruction::MemoryInit { mem: memory, data_index: data }
        }
        Op::DataDrop(data) => Instruction::DataDrop(data),
        Op::TableGet(table) => Instruction::TableGet(table),
        Op::TableSet(table) => Instruction::TableSet(table),
        Op::TableSize(table) => Instruction::TableSize(table),
        Op::TableGrow(table) => Instruction::TableGrow(table),
        Op::TableFill(table) => Instruction::TableFill(table),
        Op::TableCopy { to, from } => Instruction::TableCopy { dst_table: to, src_table: from },
        Op::TableInit { table, elements } => Instruction::TableInit { table, elem_index: elements },
        Op::ElemDrop(elements) => Instruction::ElemDrop(elements),
        Op::RefIsNull => Instruction::RefIsNull,
        Op::RefFunc(function) => Instruction::RefFunc(function),
        Op::RefTest(ty) if ty.is_nullable() => Instruction::RefTestNullable(heap_type(ty)),
        Op::RefTest(ty) => Instruction::RefTestNonNull(heap_type(ty)),
        Op::RefCast(ty) if ty.is_nullable() => Instruction::RefCastNullable(heap_type(ty)),
        Op::RefCast(ty) => Instruction::RefCastNonNull(heap_type(ty)),
        Op::Ref(op, immediates) => op.encode(immediates),
        other => unreachable!("{other} exists only on a native target"),
    }
}
