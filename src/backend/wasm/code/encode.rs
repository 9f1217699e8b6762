//! Writes the nodes and their scopes as bytes.

use super::flat::{Exit, Node};
use super::locals::Locals;
use super::scopes::{Kind, Scope};
use super::tidy::Uses;
use super::trees::Step;
use crate::ir::{Callee, Const, Function, Inst, Op, Type, Value, Width};
use wasm_encoder::{BlockType, Encode, Ieee32, Ieee64, Instruction, InstructionSink, ValType};

const OWN_INDICES: &str = "types in the IR are written with the module's own indices";

pub fn encode(
    func: &Function,
    nodes: &[Node],
    scopes: &[Scope],
    locals: &Locals,
    uses: &Uses,
) -> Vec<u8> {
    let declared = locals.declared.iter().map(|&ty| value_type(ty));
    let mut encoder = Encoder {
        func,
        nodes,
        locals,
        uses,
        unopened: scopes,
        open: Vec::new(),
        labels: vec![0; nodes.len() + 1],
        held_set: None,
        bytes: wasm_encoder::Function::new_with_locals_types(declared).into_raw_body(),
    };
    (0..nodes.len()).for_each(|index| encoder.node(index));
    let ends_in_scope = !encoder.open.is_empty();
    encoder.close_scopes(nodes.len());
    if ends_in_scope && func.results.len() > 1 {
        encoder.sink().unreachable();
    }
    encoder.sink().end();
    encoder.bytes
}

struct Encoder<'a> {
    func: &'a Function,
    nodes: &'a [Node<'a>],
    locals: &'a Locals,
    uses: &'a Uses,
    unopened: &'a [Scope],
    /// Each with the entry of `labels` that it hides.
    open: Vec<(Scope, usize)>,
    /// For each node, the place in `open` of the innermost scope whose label leads there.
    labels: Vec<usize>,
    /// A `local.set` that is not written yet, in case a `local.get` of the same local follows.
    held_set: Option<u32>,
    bytes: Vec<u8>,
}

impl Encoder<'_> {
    fn sink(&mut self) -> InstructionSink<'_> {
        let mut sink = InstructionSink::new(&mut self.bytes);
        if let Some(local) = self.held_set.take() {
            sink.local_set(local);
        }
        sink
    }

    fn write(&mut self, instruction: Instruction) {
        self.sink();
        instruction.encode(&mut self.bytes);
    }

    fn node(&mut self, index: usize) {
        let node = &self.nodes[index];
        self.close_scopes(index);
        if let Some(value) = node.carried {
            self.step(Step::Set(value));
        }
        while self.open_scope(index, |kind| !matches!(kind, Kind::If { .. })) {}
        let mut code = node.code;
        // A parameter that comes in on the stack and is used only there never needs its local.
        if let [Step::Get(first), rest @ ..] = code
            && node.carried.is_some()
            && self.uses[*first] == 1
            && self.held_set.take_if(|local| *local == self.locals.index(*first)).is_some()
        {
            code = rest;
        }
        if let Exit::Branch(targets) = node.exit {
            return self.branch(index, code, targets);
        }
        self.steps(code);
        self.steps(&node.copies);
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
            Exit::Trap => _ = self.sink().unreachable(),
            Exit::Return | Exit::Branch(_) => {}
        }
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
        if !self.open_scope(index, |_| true) {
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

    /// Opens the next scope, if it starts at node `index` and is of a wanted kind.
    fn open_scope(&mut self, index: usize, wanted: impl Fn(Kind) -> bool) -> bool {
        let Some((&scope, rest)) = self.unopened.split_first() else { return false };
        if scope.start != index || !wanted(scope.kind) {
            return false;
        }
        self.unopened = rest;
        let result = match (self.nodes.get(scope.end), &self.func.results[..]) {
            (Some(next), _) => next.carried.map(|value| self.func.ty(value)),
            (None, &[result]) => Some(result),
            (None, _) => None,
        };
        let ty = result.map_or(BlockType::Empty, |ty| BlockType::Result(value_type(ty)));
        self.write(match scope.kind {
            Kind::Block => Instruction::Block(ty),
            Kind::Loop => Instruction::Loop(ty),
            Kind::If { .. } => Instruction::If(ty),
        });
        let hidden = std::mem::replace(&mut self.labels[label_target(scope)], self.open.len());
        self.open.push((scope, hidden));
        true
    }

    fn close_scopes(&mut self, index: usize) {
        while let Some((scope, hidden)) = self.open.pop_if(|(scope, _)| scope.end == index) {
            self.labels[label_target(scope)] = hidden;
            self.sink().end();
        }
        let second_arm = Kind::If { otherwise: Some(index) };
        if self.open.last().is_some_and(|(scope, _)| scope.kind == second_arm) {
            self.sink().else_();
        }
    }

    fn steps(&mut self, steps: &[Step]) {
        steps.iter().for_each(|&step| self.step(step));
    }

    fn step(&mut self, step: Step) {
        let locals = self.locals;
        match step {
            Step::Get(value) => {
                match self.held_set.take_if(|local| *local == locals.index(value)) {
                    Some(local) => self.sink().local_tee(local),
                    None => self.sink().local_get(locals.index(value)),
                };
            }
            Step::Set(value) => {
                self.sink();
                self.held_set = Some(locals.index(value));
            }
            Step::Tee(value) => _ = self.sink().local_tee(locals.index(value)),
            Step::Drop => _ = self.sink().drop(),
            Step::Const(value) => self.write(constant(self.func, value)),
            Step::Inst(inst) => self.write(instruction(self.func, inst)),
            Step::Compare(cmp, width) => self.write(cmp.encode(width)),
            Step::Eqz(Width::W32) => _ = self.sink().i32_eqz(),
            Step::Eqz(Width::W64) => _ = self.sink().i64_eqz(),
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

fn constant(func: &Function, value: Value) -> Instruction<'static> {
    match func.as_const(value).expect("a constant") {
        Const::I32(bits) => Instruction::I32Const(bits.cast_signed()),
        Const::I64(bits) => Instruction::I64Const(bits.cast_signed()),
        Const::F32(bits) => Instruction::F32Const(Ieee32::new(bits)),
        Const::F64(bits) => Instruction::F64Const(Ieee64::new(bits)),
        Const::V128(bytes) => Instruction::V128Const(i128::from_le_bytes(bytes)),
        Const::Null(ty) => Instruction::RefNull(ty.heap_type().try_into().expect(OWN_INDICES)),
    }
}

fn instruction(func: &Function, inst: Inst) -> Instruction<'static> {
    match func[inst].op {
        Op::Int(op, width) => op.encode(width),
        Op::Compare(cmp, width) => cmp.encode(width),
        Op::Numeric(op) => op.encode(),
        Op::Lane(op, lane) => op.encode(lane),
        Op::Shuffle(lanes) => Instruction::I8x16Shuffle(lanes),
        Op::Select => match func.ty(func[inst].result()) {
            ty @ Type::Ref(_) => Instruction::TypedSelect(value_type(ty)),
            _ => Instruction::Select,
        },
        Op::Access(access) => access.encode(),
        Op::GlobalGet(global) | Op::GlobalConst(global) => Instruction::GlobalGet(global),
        Op::GlobalSet(global) => Instruction::GlobalSet(global),
        Op::Call(Callee::Direct(function)) => Instruction::Call(function),
        Op::Call(Callee::Indirect { ty, table }) => {
            Instruction::CallIndirect { type_index: ty, table_index: table }
        }
        Op::MemorySize(memory) => Instruction::MemorySize(memory),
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
        other => unreachable!("{other} exists only on a native target"),
    }
}
