//! Blocks, branches and traps.

use super::calls::Way;
use super::runtime::Place;
use super::scalar::{float_comparison, int_cc};
use super::{ClifValues, Lowering};
use crate::Declined;
use crate::ir::{self, Block, Edge, Flow, Function, Op, Value};
use cranelift_codegen::ir::condcodes::{CondCode, FloatCC, IntCC};
use cranelift_codegen::ir::types::{I8, I64};
use cranelift_codegen::ir::{self as clif, BlockArg, InstBuilder, JumpTableData, TrapCode};
use cranelift_entity::EntitySet;
use smallvec::SmallVec;
use wasmtime_cranelift::{
    TRAP_BAD_SIGNATURE, TRAP_CAST_FAILURE, TRAP_HEAP_MISALIGNED, TRAP_INDIRECT_CALL_TO_NULL,
    TRAP_NULL_REFERENCE, TRAP_TABLE_OUT_OF_BOUNDS, TRAP_UNREACHABLE,
};
use wasmtime_environ::{BuiltinFunctionIndex as Builtin, CompiledTrap, PtrSize, Trap};

/// Wasmtime's code for a place that control never reaches.
const IMPOSSIBLE: TrapCode = TrapCode::unwrap_user(1);

/// In instructions. None spills more than 16 bytes, so its frame is at most 2 KiB.
const LARGEST_UNCHECKED_LEAF: usize = 128;

type BlockArgs = SmallVec<BlockArg, 8>;

impl From<ir::Trap> for Trap {
    fn from(trap: ir::Trap) -> Trap {
        match trap {
            ir::Trap::Unreachable => Trap::UnreachableCodeReached,
            ir::Trap::MemoryOutOfBounds => Trap::MemoryOutOfBounds,
            ir::Trap::Misaligned => Trap::HeapMisaligned,
        }
    }
}

pub fn trap_code(trap: Trap) -> TrapCode {
    match trap {
        Trap::UnreachableCodeReached => TRAP_UNREACHABLE,
        Trap::MemoryOutOfBounds => TrapCode::HEAP_OUT_OF_BOUNDS,
        Trap::TableOutOfBounds => TRAP_TABLE_OUT_OF_BOUNDS,
        Trap::IndirectCallToNull => TRAP_INDIRECT_CALL_TO_NULL,
        Trap::BadSignature => TRAP_BAD_SIGNATURE,
        Trap::HeapMisaligned => TRAP_HEAP_MISALIGNED,
        Trap::NullReference => TRAP_NULL_REFERENCE,
        Trap::CastFailure => TRAP_CAST_FAILURE,
        _ => unreachable!("with signals, Cranelift raises {trap:?} itself"),
    }
}

/// The values with a use that does not go through [`Lowering::condition`].
pub fn used_as_numbers(func: &Function) -> EntitySet<Value> {
    // Cranelift would fold the load into such a user, out of order and under the wrong offset. The
    // comparison's own lowering is a second use, which keeps the load in its place.
    let is_load = |&value: &Value| func.producer(value).is_some_and(|it| it.op.access().is_some());
    let compares_a_load =
        |value| func.producer(value).is_some_and(|it| it.args.iter().any(is_load));
    let mut numbers = EntitySet::with_capacity(func.value_count());
    for block in func.layout.iter().map(|&block| &func[block]) {
        for inst in block.insts.iter().map(|&inst| &func[inst]) {
            let tests = matches!(inst.op, Op::Select | Op::SpectreSelect | Op::TrapIf(_))
                && !compares_a_load(inst.args[inst.args.len() - 1]);
            numbers.extend(inst.args[..inst.args.len() - usize::from(tests)].iter().copied());
        }
        let terminator = &block.terminator;
        numbers.extend(terminator.uses().skip(usize::from(terminator.flow == Flow::Branch)));
    }
    numbers
}

impl Lowering<'_> {
    /// Whether a fault or an illegal instruction becomes a trap.
    pub fn has_signals(&self) -> bool {
        self.env.loader.tunables.signals_based_traps
    }

    pub fn declare_blocks(&mut self) {
        let func = self.func;
        for (position, &block) in (0..).zip(&func.layout).skip(1) {
            let lowered = self.new_block(func[block].cold);
            for &param in &func[block].params {
                let value = self.b.append_block_param(lowered, self.held_as(param));
                self.define(param, value);
            }
            if func.catch_at(block).is_some() {
                self.b.append_block_param(lowered, I64);
            }
            (self.blocks[block], self.positions[block]) = (lowered.into(), position);
        }
    }

    /// Marks where a block starts in the machine code, if that is to be put in order by weight.
    pub fn tag(&mut self, block: Block) {
        let data = &self.func[block];
        let has_code = !data.insts.is_empty() || data.terminator.flow != Flow::Jump;
        if self.func.traced && self.is_x86() && has_code {
            let point = self.b.ins().sequence_point();
            self.b.func.debug_tags.set(point, [clif::DebugTag::User(block.as_u32())]);
        }
    }

    pub fn new_block(&mut self, cold: bool) -> clif::Block {
        let block = self.b.create_block();
        if cold {
            self.b.set_cold_block(block);
        }
        block
    }

    /// Runs what `then` writes only if `holds`, which is expected to be rare.
    pub fn rarely(&mut self, holds: clif::Value, then: impl FnOnce(&mut Self, clif::Block)) {
        let (rare, next) = (self.new_block(true), self.new_block(self.cold));
        self.b.ins().brif(holds, rare, &[], next, &[]);
        self.b.switch_to_block(rare);
        then(self, next);
        self.b.switch_to_block(next);
    }

    /// A small function that calls no other cannot go on to overflow the stack by much. The host keeps
    /// far more than its frame beyond the limit, for itself and for the runtime's calls.
    pub fn check_stack(&mut self) {
        let (func, mut size) = (self.func, 0);
        let is_small_leaf = func.layout.iter().all(|&block| {
            size += func[block].insts.len() + func[block].params.len();
            size <= LARGEST_UNCHECKED_LEAF
                && !matches!(func[block].terminator.flow, Flow::TailCall(_))
                && func[block]
                    .insts
                    .iter()
                    .all(|&inst| !matches!(func[inst].op, Op::Call(_) | Op::Kernel { .. }))
        });
        if is_small_leaf {
            return;
        }
        let store = self.env.offsets.ptr.vmctx_store_context();
        let limit = self.env.offsets.ptr.vm_store_context().stack_limit();
        if self.has_signals() {
            self.b.func.stack_limit = Some(self.chain_from_context([store, limit]));
            return;
        }
        let place: Place = self.in_store(limit);
        let (limit, top) = (self.read(I64, place), self.b.ins().get_stack_pointer(I64));
        let overflows = self.b.ins().icmp(IntCC::UnsignedLessThan, top, limit);
        self.trap_if(overflows, Trap::StackOverflow);
    }

    pub fn terminator(&mut self, block: Block) -> Result<(), Declined> {
        let terminator = &self.func[block].terminator;
        match (&terminator.flow, &terminator.edges[..]) {
            (Flow::Jump | Flow::Catch, edges) => {
                let (to, args) = self.edge(&edges[0]);
                self.b.ins().jump(to, &args);
            }
            (Flow::Branch, edges) => self.branch(block, terminator.args[0], edges),
            (Flow::Switch(cases), edges) => self.switch(terminator.args[0], cases, edges),
            (Flow::Return, _) => {
                let results: ClifValues = self.all_values(&terminator.args);
                self.b.ins().return_(&results);
            }
            (&Flow::TailCall(callee), _) => {
                self.blame(terminator.offset);
                self.call(None, callee, &terminator.args, Way::Tail)?;
            }
            (&Flow::Trap(trap), _) => {
                self.blame(terminator.offset);
                self.trap(trap.into());
            }
        }
        Ok(())
    }

    pub fn edge(&mut self, edge: &Edge) -> (clif::Block, BlockArgs) {
        let func = self.func;
        let pass = |(&arg, &param): (&Value, &Value)| match self.indices.contains(param) {
            true => BlockArg::from(self.wide(arg)),
            false => self.value(arg).into(),
        };
        let args = edge.args.iter().zip(&func[edge.to].params).map(pass).collect();
        (self.blocks[edge.to].expect("a block of the layout"), args)
    }

    /// As [`edge`](Self::edge). With `apart`, the arguments are made in a block of their own, which
    /// the caller fills later.
    fn edge_or_stub<'e>(
        &mut self,
        edge: &'e Edge,
        apart: bool,
        stubs: &mut SmallVec<(clif::Block, &'e Edge), 2>,
    ) -> (clif::Block, BlockArgs) {
        if !apart {
            return self.edge(edge);
        }
        let stub = self.new_block(self.cold || self.func[edge.to].cold);
        stubs.push((stub, edge));
        (stub, BlockArgs::new())
    }

    fn fill_stubs(&mut self, stubs: &[(clif::Block, &Edge)]) {
        for &(stub, edge) in stubs {
            self.b.switch_to_block(stub);
            let (to, args) = self.edge(edge);
            self.b.ins().jump(to, &args);
        }
    }

    /// Cranelift orders blocks itself, and puts a branch's second target first.
    fn branch(&mut self, block: Block, condition: Value, edges: &[Edge]) {
        let distance =
            |edge: &Edge| self.positions[edge.to].wrapping_sub(self.positions[block] + 1);
        let swap = distance(&edges[0]) < distance(&edges[1]) && self.can_negate(condition);
        let mut stubs = SmallVec::new();
        let [(far, far_args), (near, near_args)] = [swap, !swap].map(|second| {
            let edge = &edges[usize::from(second)];
            // Constants are made before the branch, which the other edge should not pay much for.
            let constants = edge.args.iter().filter(|&&arg| self.func.as_const(arg).is_some());
            self.edge_or_stub(
                edge,
                constants.count() > if self.func[edge.to].cold { 0 } else { 2 },
                &mut stubs,
            )
        });
        let holds = self.condition(condition, swap);
        self.b.ins().brif(holds, far, &far_args, near, &near_args);
        self.fill_stubs(&stubs);
    }

    fn switch(&mut self, index: Value, cases: &[u32], edges: &[Edge]) {
        let (mut stubs, mut targets) = (SmallVec::new(), Vec::new());
        for edge in edges {
            let (to, _) = self.edge_or_stub(edge, !edge.args.is_empty(), &mut stubs);
            targets.push(to);
        }
        let dfg = &mut self.b.func.dfg;
        let calls: Vec<_> =
            cases.iter().map(|&n| dfg.block_call(targets[n as usize], &[])).collect();
        let (&default, entries) = calls.split_last().expect("a default case");
        let table = self.b.create_jump_table(JumpTableData::new(default, entries));
        let index = self.value(index);
        self.b.ins().br_table(index, table);
        self.fill_stubs(&stubs);
    }

    /// Only x86-64 has a single test for "unordered or less" and its like.
    fn can_negate(&self, condition: Value) -> bool {
        match self.func.producer(condition).map(|inst| inst.op) {
            Some(Op::Numeric(op)) if let Some(cc) = float_comparison(op) => {
                self.is_x86() || matches!(cc, FloatCC::Equal | FloatCC::NotEqual)
            }
            _ => true,
        }
    }

    /// Something that is not zero exactly if `value` is not, or with `negate` if it is.
    pub fn condition(&mut self, value: Value, negate: bool) -> clif::Value {
        match self.func.producer(value).map(|inst| (inst.op, &inst.args)) {
            Some((Op::Compare(cmp, _), args)) => {
                let [x, y] = self.operands(args);
                self.b.ins().icmp(int_cc(if negate { cmp.negated() } else { cmp }), x, y)
            }
            Some((Op::Numeric(op), args)) if let Some(cc) = float_comparison(op) => {
                let [x, y] = self.operands(args);
                self.b.ins().fcmp(if negate { cc.complement() } else { cc }, x, y)
            }
            _ => {
                let value = self.value(value);
                if negate { self.b.ins().icmp_imm_s(IntCC::Equal, value, 0) } else { value }
            }
        }
    }

    pub fn trap(&mut self, trap: Trap) {
        if self.has_signals() {
            self.b.ins().trap(trap_code(trap));
            return;
        }
        let code = self.b.ins().iconst(I8, i64::from(CompiledTrap::Normal(trap).as_u8()));
        self.tell(Builtin::trap(), &[self.vmctx, code]);
        self.tell(Builtin::raise(), &[self.vmctx]);
        self.b.ins().trap(IMPOSSIBLE);
    }

    pub fn trap_if(&mut self, holds: clif::Value, trap: Trap) {
        if self.has_signals() {
            self.b.ins().trapnz(holds, trap_code(trap));
        } else {
            self.rarely(holds, |this, _| this.trap(trap));
        }
    }
}
