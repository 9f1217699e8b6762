//! Reads a function body: the operand stack, locals, and every operator that is not control flow.

use super::checks::{Literal, Meter, known_test};
use super::control::Frame;
use super::exceptions::Handler;
use super::features::refuse_operator;
use super::module::literal;
use crate::Declined;
use crate::analysis::Cfg;
use crate::ir::{
    Block, Builder, Callee, Cmp, Const, Flow, Function, ModuleInfo, Op, Terminator, Trap, Type,
    Types, Value, Values, Width,
};
use crate::ssa::{Variable, Variables};
use crate::target::Target;
use wasmparser::{BinaryReaderError, FunctionBody, Operator, RefType};

impl From<BinaryReaderError> for Declined {
    fn from(error: BinaryReaderError) -> Declined {
        Declined::Internal(format!("a validated body does not read: {error}"))
    }
}

/// Translates the valid `body` of function `index`.
pub fn parse_function(
    module: &ModuleInfo,
    target: &Target,
    index: u32,
    body: &FunctionBody,
) -> Result<Function, Declined> {
    parse(module, target, index, body, None)
}

/// A `local.get` inside a `loop`.
pub struct LocalRead {
    pub block: Block,
    pub local: u32,
    pub value: Value,
}

/// As [`parse_function`]. A profile knows values by the locals that they are read from.
pub fn parse_noting_reads(
    module: &ModuleInfo,
    target: &Target,
    index: u32,
    body: &FunctionBody,
) -> Result<(Function, Vec<LocalRead>), Declined> {
    let mut reads = Vec::new();
    let mut func = parse(module, target, index, body, Some(&mut reads))?;
    reads.iter_mut().for_each(|read| read.value = func.resolve(read.value));
    Ok((func, reads))
}

fn parse(
    module: &ModuleInfo,
    target: &Target,
    index: u32,
    body: &FunctionBody,
    reads: Option<&mut Vec<LocalRead>>,
) -> Result<Function, Declined> {
    let ty = module.function_type(index);
    let offset = body.range().start as u32;
    let mut func = Function::default();
    func.inlined = target.keeps_lines.then(Default::default);
    let entry = func.new_block(offset);
    func.layout.push(entry);
    let mut parser = Parser {
        module,
        target,
        func,
        block: Some(entry),
        offset,
        run: 0,
        stack: Vec::new(),
        frames: Vec::new(),
        handlers: Vec::new(),
        has_typed_references: false,
        function_references: Vec::new(),
        arms: 0,
        locals: Vec::new(),
        reads,
        variables: Variables::default(),
        meter: Meter::default(),
    };
    parser.func.results = parser.admit_all(ty.results())?.to_vec();
    parser.frames.push(Frame::function(&parser.func.results));
    for ty in parser.admit_all(ty.params())? {
        let param = parser.func.add_param(entry, ty);
        parser.declare_local(Operand::computed(param));
    }
    let mut declarations = body.get_locals_reader()?;
    for _ in 0..declarations.get_count() {
        // Wasmtime reports the checks on entry at the last declaration.
        parser.offset = declarations.original_position() as u32;
        let (count, ty) = declarations.read()?;
        let ty = parser.admit(ty)?;
        let zero = parser.constant(Const::from_bits(ty, 0));
        (0..count).for_each(|_| _ = parser.declare_local(zero));
    }
    parser.enter_function();

    let mut operators = body.get_operators_reader()?;
    while !operators.eof() {
        let (operator, offset) = operators.read_with_offset()?;
        parser.offset = offset as u32;
        if parser.block.is_some() {
            parser.bill(&operator);
            parser.operator(&operator)?;
        } else {
            parser.skip(&operator)?;
        }
    }

    let Parser { mut func, variables, meter, .. } = parser;
    // A local of a more exact type would need a feature that the input does not.
    if !parser.has_typed_references {
        parser.function_references.iter().for_each(|&value| func.widen(value, Type::FUNCREF));
    }
    let cfg = Cfg::new(&func);
    variables.finish(&mut func, &cfg)?;
    meter.settle_doubts(&mut func, &cfg)?;
    Ok(func)
}

#[derive(Clone, Copy)]
pub(super) struct Operand {
    pub value: Value,
    pub literal: Literal,
}

impl Operand {
    pub fn computed(value: Value) -> Operand {
        Operand { value, literal: Literal::No }
    }
}

pub(super) struct Local {
    variable: Variable,
    /// Its value, for as long as [`Parser::run`] is `run`.
    value: Value,
    run: u32,
    /// What the last `local.set` in the text stored, and how many arms had been opened by then.
    literal: Literal,
    arms: u32,
    /// The depth of the frame that held that `local.set`.
    depth: usize,
}

pub(super) struct Parser<'a> {
    pub module: &'a ModuleInfo<'a>,
    pub target: &'a Target,
    pub func: Function,
    /// `None` in unreachable code.
    pub block: Option<Block>,
    /// Of the current operator.
    pub offset: u32,
    /// Numbers the runs of blocks that control enters only at the top.
    pub run: u32,
    pub stack: Vec<Operand>,
    pub frames: Vec<Frame>,
    /// The clauses of every `try_table` so far.
    pub handlers: Vec<Handler>,
    /// Whether the function has a type that needs function references or GC.
    pub has_typed_references: bool,
    /// The results of `ref.func`.
    function_references: Vec<Value>,
    /// How many blocks, loops and arms of an `if` have been opened.
    pub arms: u32,
    pub locals: Vec<Local>,
    reads: Option<&'a mut Vec<LocalRead>>,
    pub variables: Variables,
    pub meter: Meter,
}

impl Parser<'_> {
    fn operator(&mut self, operator: &Operator) -> Result<(), Declined> {
        use Operator as O;
        let reference =
            |nullable, heap| RefType::new(nullable, heap).ok_or_else(|| refuse_operator(operator));
        let op = match *operator {
            O::LocalGet { local_index } => {
                let operand = self.get_local(local_index as usize);
                if let (Some(reads), Some(block)) = (&mut self.reads, self.block)
                    && self.frames.last().is_some_and(|frame| frame.enclosing_loop > 0)
                {
                    reads.push(LocalRead { block, local: local_index, value: operand.value });
                }
                return self.push(operand);
            }
            O::LocalSet { local_index } | O::LocalTee { local_index } => {
                let operand = self.pop();
                self.set_local(local_index as usize, operand);
                return if matches!(operator, O::LocalTee { .. }) {
                    self.push(operand)
                } else {
                    Ok(())
                };
            }
            O::Nop => return Ok(()),
            O::Drop => {
                self.pop();
                return Ok(());
            }
            O::I32Eqz | O::I64Eqz => {
                let width = if matches!(operator, O::I32Eqz) { Width::W32 } else { Width::W64 };
                self.push_constant(Const::from_bits(width.ty(), 0))?;
                Op::Compare(Cmp::Eq, width)
            }
            O::Select => Op::Select,
            O::TypedSelect { ty } => return self.typed_instruction(Op::Select, operator, Some(ty)),
            O::GlobalGet { global_index } => {
                let global = self.module.globals[global_index as usize];
                match global.literal {
                    Some(constant) => return self.push_constant(constant),
                    None if global.mutable => Op::GlobalGet(global_index),
                    None => Op::GlobalConst(global_index),
                }
            }
            O::GlobalSet { global_index } => Op::GlobalSet(global_index),
            O::Call { function_index } => Op::Call(Callee::Direct(function_index)),
            O::CallIndirect { type_index, table_index } => {
                Op::Call(Callee::Indirect { ty: type_index, table: table_index })
            }
            O::CallRef { type_index } => Op::Call(Callee::Ref(type_index)),
            O::Throw { tag_index } => Op::Call(Callee::Throw(tag_index)),
            O::ThrowRef => Op::Call(Callee::ThrowRef),
            O::AtomicFence => Op::Fence,
            O::MemorySize { mem } if self.module.memories[mem as usize].shared => {
                Op::SharedSize(mem)
            }
            O::MemorySize { mem } => Op::MemorySize(mem),
            O::MemoryGrow { mem } => Op::MemoryGrow(mem),
            O::MemoryFill { mem } => Op::MemoryFill(mem),
            O::MemoryCopy { dst_mem, src_mem } => Op::MemoryCopy { to: dst_mem, from: src_mem },
            O::MemoryInit { data_index, mem } => Op::MemoryInit { memory: mem, data: data_index },
            O::DataDrop { data_index } => Op::DataDrop(data_index),
            O::TableGet { table } => Op::TableGet(table),
            O::TableSet { table } => Op::TableSet(table),
            O::TableSize { table } => {
                let ty = self.module.tables[table as usize];
                if ty.maximum == Some(ty.initial) {
                    return self
                        .push_constant(Const::from_bits(ty.index_type(), ty.initial.into()));
                }
                Op::TableSize(table)
            }
            O::TableGrow { table } => Op::TableGrow(table),
            O::TableFill { table } => Op::TableFill(table),
            O::TableCopy { dst_table: to, src_table: from } => Op::TableCopy { to, from },
            O::TableInit { elem_index, table } => Op::TableInit { table, elements: elem_index },
            O::ElemDrop { elem_index } => Op::ElemDrop(elem_index),
            O::RefNull { hty } => {
                let ty = self.admit(Type::Ref(reference(true, hty)?))?;
                return self.push_constant(Const::from_bits(ty, 0));
            }
            O::RefTestNonNull { hty } => Op::RefTest(reference(false, hty)?),
            O::RefTestNullable { hty } => Op::RefTest(reference(true, hty)?),
            O::RefCastNonNull { hty } => Op::RefCast(reference(false, hty)?),
            O::RefCastNullable { hty } => Op::RefCast(reference(true, hty)?),
            O::RefIsNull => Op::RefIsNull,
            O::RefFunc { function_index } => Op::RefFunc(function_index),
            O::I8x16Shuffle { lanes } => Op::Shuffle(lanes),
            _ if let Some(constant) = literal(operator) => return self.push_constant(constant),
            _ if let Some(op) = Op::from_table(operator) => op,
            _ => return self.control(operator),
        };
        if let Some(answer) = self.answer_from_types(op) {
            self.pop();
            return self.push(answer);
        }
        self.instruction(op, operator)
    }

    /// The result of a test of a reference, where Wasmtime makes a literal of it.
    fn answer_from_types(&mut self, op: Op) -> Option<Operand> {
        match known_test(op)? {
            (answer, false) => Some(self.constant(Const::I32(answer))),
            // The value's type can be more exact than the one that validation gives Wasmtime.
            _ if !self.func.ty(self.top_values(1)[0]).is_defaultable() => {
                Some(Operand { literal: Literal::Perhaps, ..self.constant(Const::I32(0)) })
            }
            _ => None,
        }
    }

    pub fn instruction(&mut self, op: Op, operator: &Operator) -> Result<(), Declined> {
        self.typed_instruction(op, operator, None)
    }

    /// `declared` is the type of a `select`, which its operands may be subtypes of.
    fn typed_instruction(
        &mut self,
        mut op: Op,
        operator: &Operator,
        declared: Option<Type>,
    ) -> Result<(), Declined> {
        let first = if op == Op::Select { 3 } else { 1 };
        let first_type = || self.func.ty(self.stack[self.stack.len() - first].value);
        let (params, mut results) =
            op.signature(self.module, || declared.unwrap_or_else(first_type));
        if params.iter().chain(&results).any(Type::is_reference_type) {
            results = self.admit_references(op, &params, &results)?;
        }
        if let Op::Access(access) | Op::Atomic(_, access) = &mut op {
            access.shared = self.module.memories[access.memory as usize].shared;
        }
        if let (Op::Atomic(..), Some(access)) = (op, op.access()) {
            self.check_alignment(access, self.top_values(params.len())[0]);
        }
        let always_traps = self.always_traps(op);
        if always_traps && self.target.machine.is_none() {
            // Wasm has no other operator with this trap.
            self.publish_fuel();
        } else if always_traps {
            self.leave(Flow::Trap(Trap::MemoryOutOfBounds), 0);
            return Ok(());
        }
        self.before(op, operator);
        let args = self.pop_values(params.len());
        let (block, inst) = (self.here(), self.func.new_inst(op, &args, &results, self.offset));
        self.func[block].insts.push(inst);
        self.stack.extend(self.func[inst].results().map(Operand::computed));
        match op {
            Op::Call(callee) => {
                self.catch();
                if self.never_returns(callee) {
                    self.close(Terminator::leave(Flow::Trap(Trap::Unreachable), &[], 0));
                } else {
                    self.reload_fuel();
                }
            }
            Op::RefFunc(_) => self.function_references.push(self.func[inst].result()),
            _ if always_traps => {
                self.close(Terminator::leave(Flow::Trap(Trap::Unreachable), &[], 0))
            }
            _ => {}
        }
        Ok(())
    }

    /// Wasmtime reads no further after such a call, which decides the literals that it sees.
    fn never_returns(&self, callee: Callee) -> bool {
        match callee {
            Callee::Indirect { table, .. } => {
                self.module.tables[table as usize].element_type == RefType::NULLFUNCREF
            }
            _ => callee.throws(),
        }
    }

    /// The types of the results in the IR.
    fn admit_references(
        &mut self,
        op: Op,
        params: &[Type],
        results: &[Type],
    ) -> Result<Types, Declined> {
        let had_typed_references = self.has_typed_references;
        self.admit_all(params)?;
        let results = self.admit_all(results)?;
        match op {
            Op::RefFunc(_) => self.has_typed_references = had_typed_references,
            Op::RefTest(ty) => _ = self.admit(Type::Ref(ty))?,
            Op::Ref(op, _) if self.target.machine.is_some() && !op.stays_off_the_heap() => {
                return Err(Declined::gc_heap());
            }
            _ => {}
        }
        Ok(results)
    }

    /// The current block, in reachable code.
    pub fn here(&self) -> Block {
        self.block.expect("reachable code")
    }

    pub fn builder(&mut self) -> Builder<'_> {
        Builder { block: self.here(), offset: self.offset, func: &mut self.func }
    }

    fn constant(&mut self, constant: Const) -> Operand {
        let value = self.func.constant(constant);
        Operand { value, literal: self.func.as_int(value).map_or(Literal::No, Literal::Yes) }
    }

    fn push_constant(&mut self, constant: Const) -> Result<(), Declined> {
        let operand = self.constant(constant);
        self.push(operand)
    }

    fn push(&mut self, operand: Operand) -> Result<(), Declined> {
        self.stack.push(operand);
        Ok(())
    }

    pub fn pop(&mut self) -> Operand {
        self.stack.pop().expect("a valid body")
    }

    pub fn top_values(&self, count: usize) -> Values {
        self.stack[self.stack.len() - count..].iter().map(|operand| operand.value).collect()
    }

    pub fn pop_values(&mut self, count: usize) -> Values {
        let values = self.top_values(count);
        self.stack.truncate(self.stack.len() - count);
        values
    }

    /// Gives the new local's index.
    pub fn declare_local(&mut self, Operand { value, literal }: Operand) -> usize {
        let variable = self.variables.declare(self.func.ty(value), Some(value));
        self.locals.push(Local { variable, value, run: 0, literal, arms: 0, depth: 0 });
        self.locals.len() - 1
    }

    pub fn get_local(&mut self, index: usize) -> Operand {
        let block = self.here();
        let local = &mut self.locals[index];
        if local.run != self.run {
            local.value = self.variables.read(&mut self.func, local.variable, block);
            local.run = self.run;
        }
        let innermost = &self.frames[self.frames.len() - 1];
        let set_dominates = self.frames.get(local.depth).is_some_and(|f| f.arm <= local.arms);
        let literal = if innermost.enclosing_loop > local.arms {
            // Wasmtime has not seen the back edges yet, so it has made a block parameter.
            Literal::No
        } else if set_dominates && self.meter.last_blind_spot <= local.arms {
            local.literal
        } else {
            Literal::Perhaps
        };
        Operand { value: local.value, literal }
    }

    pub fn set_local(&mut self, index: usize, Operand { value, literal }: Operand) {
        let variable = self.locals[index].variable;
        self.variables.write(variable, self.here(), value);
        let (run, arms, depth) = (self.run, self.arms, self.frames.len().saturating_sub(1));
        self.locals[index] = Local { variable, value, run, literal, arms, depth };
    }
}
