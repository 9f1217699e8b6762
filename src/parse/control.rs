//! Turns structured control flow into blocks and edges.

use super::body::{Operand, Parser};
use super::features::refuse_operator;
use crate::Declined;
use crate::ir::{Block, Callee, Edge, Flow, Op, RefOp, Terminator, Trap, Type, Types};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use std::rc::Rc;
use wasmparser::{BlockType, BrTable, Operator, RefType};

pub(super) struct Frame {
    kind: Kind,
    results: Types,
    /// The height of the operand stack under its parameters.
    height: usize,
    /// Where a branch to it goes. The block after a `block` or an `if` is made when first needed.
    label: Option<Block>,
    /// The value of [`Parser::arms`] that opening it, or its `else`, made.
    pub arm: u32,
    /// The `arm` of the innermost open loop, this one included; 0 if there is none.
    pub enclosing_loop: u32,
    /// Those of [`Parser::handlers`] that a call in it can reach, in the order in which they are tried.
    pub handlers: Option<Rc<[usize]>>,
}

enum Kind {
    Block,
    Loop,
    /// The first arm of an `if`, with what the other one starts from.
    Then {
        otherwise: Block,
        params: Vec<Operand>,
    },
    /// Opened in unreachable code.
    Dead,
}

impl Frame {
    pub fn function(results: &[Type]) -> Frame {
        let results = SmallVec::from(results);
        Frame {
            kind: Kind::Block,
            results,
            height: 0,
            label: None,
            arm: 0,
            enclosing_loop: 0,
            handlers: None,
        }
    }
}

impl Parser<'_> {
    pub fn control(&mut self, operator: &Operator) -> Result<(), Declined> {
        match *operator {
            Operator::Block { blockty } => _ = self.open(Kind::Block, blockty)?,
            Operator::Loop { blockty } => self.open_loop(blockty)?,
            Operator::If { blockty } => self.open_if(blockty)?,
            Operator::TryTable { ref try_table } => {
                let handlers = self.handlers_in(try_table)?;
                self.open(Kind::Block, try_table.ty)?;
                self.top().handlers = Some(handlers.into());
                // In Wasmtime a clause that no call reaches still branches, with zero in each local.
                self.meter.last_blind_spot = self.arms;
            }
            Operator::Else => self.open_else(),
            Operator::End => self.end(),
            Operator::Br { relative_depth } => {
                let edge = self.edge_to(relative_depth);
                self.close(Terminator::jump(edge));
            }
            Operator::BrIf { relative_depth } => {
                let condition = self.pop().value;
                let (taken, next) =
                    (self.edge_to(relative_depth), self.func.new_block(self.offset));
                self.close(Terminator::branch(condition, taken, Edge::new(next, &[])));
                self.continue_in(next);
            }
            Operator::BrOnNull { relative_depth } => {
                self.branch_on_type(operator, relative_depth, None, true)?;
            }
            Operator::BrOnNonNull { relative_depth } => {
                self.branch_on_type(operator, relative_depth, None, false)?;
            }
            Operator::BrOnCast { relative_depth, to_ref_type, .. } => {
                self.branch_on_type(operator, relative_depth, Some(to_ref_type), true)?;
            }
            Operator::BrOnCastFail { relative_depth, to_ref_type, .. } => {
                self.branch_on_type(operator, relative_depth, Some(to_ref_type), false)?;
            }
            Operator::BrTable { ref targets } => self.switch(targets)?,
            Operator::Return => self.leave(Flow::Return, self.func.results.len()),
            Operator::Unreachable => self.leave(Flow::Trap(Trap::Unreachable), 0),
            Operator::ReturnCall { function_index } => {
                self.tail_call(Callee::Direct(function_index))?;
            }
            Operator::ReturnCallIndirect { type_index, table_index } => {
                self.tail_call(Callee::Indirect { ty: type_index, table: table_index })?;
            }
            Operator::ReturnCallRef { type_index } => self.tail_call(Callee::Ref(type_index))?,
            _ => return Err(refuse_operator(operator)),
        }
        Ok(())
    }

    /// Follows only the nesting of unreachable code.
    pub fn skip(&mut self, operator: &Operator) -> Result<(), Declined> {
        match operator {
            Operator::Block { .. }
            | Operator::Loop { .. }
            | Operator::If { .. }
            | Operator::TryTable { .. } => {
                self.frames.push(Frame { kind: Kind::Dead, ..Frame::function(&[]) });
            }
            Operator::Try { .. } => return Err(refuse_operator(operator)),
            Operator::Else => self.open_else(),
            Operator::End => self.end(),
            _ => {}
        }
        Ok(())
    }

    /// Gives the types of its parameters.
    fn open(&mut self, kind: Kind, ty: BlockType) -> Result<Types, Declined> {
        let (params, results) = match ty {
            BlockType::Empty => (Default::default(), Default::default()),
            BlockType::Type(result) => (Default::default(), [self.admit(result)?].into()),
            BlockType::FuncType(ty) => {
                let ty = self.module.func_type(ty);
                (self.admit_all(ty.params())?, self.admit_all(ty.results())?)
            }
        };
        self.arms += 1;
        let (arm, height) = (self.arms, self.stack.len() - params.len());
        let enclosing_loop =
            if matches!(kind, Kind::Loop) { arm } else { self.top().enclosing_loop };
        let handlers = self.top().handlers.clone();
        self.frames.push(Frame {
            kind,
            results,
            height,
            label: None,
            arm,
            enclosing_loop,
            handlers,
        });
        Ok(params)
    }

    fn open_loop(&mut self, ty: BlockType) -> Result<(), Declined> {
        let params = self.open(Kind::Loop, ty)?;
        let (args, header) = (self.pop_values(params.len()), self.func.new_block(self.offset));
        for ty in params {
            self.func.add_param(header, ty);
        }
        self.top().label = Some(header);
        self.close(Terminator::jump(Edge::with(header, args)));
        self.merge_in(header);
        self.enter_loop();
        Ok(())
    }

    fn open_if(&mut self, ty: BlockType) -> Result<(), Declined> {
        let condition = self.pop().value;
        let count = self.open(Kind::Block, ty)?.len();
        let [then, otherwise] = [(); 2].map(|()| self.func.new_block(self.offset));
        let params = self.stack[self.stack.len() - count..].to_vec();
        self.top().kind = Kind::Then { otherwise, params };
        self.close(Terminator::branch(condition, Edge::new(then, &[]), Edge::new(otherwise, &[])));
        self.continue_in(then);
        Ok(())
    }

    /// Ends the first arm of an `if`, if the innermost frame is in one.
    fn open_else(&mut self) {
        let Kind::Then { otherwise, ref mut params } = self.top().kind else { return };
        let params = std::mem::take(params);
        self.fall_to_label();
        self.arms += 1;
        let arm = self.arms;
        let frame = self.top();
        (frame.kind, frame.arm) = (Kind::Block, arm);
        let height = frame.height;
        self.stack.truncate(height);
        self.stack.extend(params);
        self.merge_in(otherwise);
    }

    fn end(&mut self) {
        self.open_else();
        let frame = &self.frames[self.frames.len() - 1];
        let height = frame.height;
        match (&frame.kind, frame.label) {
            (Kind::Dead, _) => {}
            (Kind::Block, Some(label)) => {
                self.fall_to_label();
                self.stack.truncate(height);
                self.merge_in(label);
            }
            // To Wasmtime, what comes out of a frame is a block parameter and no literal.
            _ if self.block.is_some() => {
                self.stack[height..].iter_mut().for_each(|o| *o = Operand::computed(o.value));
            }
            _ => {}
        }
        if self.frames.len() == 1 && self.block.is_some() {
            self.leave(Flow::Return, self.func.results.len());
        }
        self.frames.pop();
    }

    fn switch(&mut self, targets: &BrTable) -> Result<(), Declined> {
        let args = [self.pop().value].into();
        let (mut slots, mut edges, mut cases) = (FxHashMap::default(), SmallVec::new(), Vec::new());
        for depth in targets.targets().chain([Ok(targets.default())]) {
            cases.push(*slots.entry(depth?).or_insert_with_key(|&depth| {
                edges.push(self.edge_to(depth));
                edges.len() as u32 - 1
            }));
        }
        self.close(Terminator { flow: Flow::Switch(cases.into()), args, edges, offset: 0 });
        Ok(())
    }

    /// Tests whether the top operand is of type `ty`, or without one whether it is null, and branches
    /// if the answer is `taken`. Each side casts it to what the answer shows.
    fn branch_on_type(
        &mut self,
        operator: &Operator,
        depth: u32,
        ty: Option<RefType>,
        taken: bool,
    ) -> Result<(), Declined> {
        let reference = self.stack[self.stack.len() - 1];
        self.instruction(ty.map_or(Op::RefIsNull, Op::RefTest), operator)?;
        let (condition, [yes, no]) = (self.pop().value, [(); 2].map(|()| self.func.new_block(0)));
        self.close(Terminator::branch(condition, Edge::new(yes, &[]), Edge::new(no, &[])));
        let height = self.stack.len();
        for answer in [taken, !taken] {
            self.stack.truncate(height);
            self.merge_in(if answer { yes } else { no });
            self.stack.push(reference);
            let may_be_null = self.func.ty(reference.value).is_defaultable();
            match (ty, answer) {
                (None, true) => _ = self.pop(),
                (Some(ty), true) => self.instruction(Op::RefCast(ty), operator)?,
                (_, false) if may_be_null && ty.is_none_or(|ty| ty.is_nullable()) => {
                    self.instruction(Op::Ref(RefOp::RefAsNonNull, [0; 2]), operator)?;
                }
                (_, false) => {}
            }
            if answer == taken {
                let edge = self.edge_to(depth);
                self.close(Terminator::jump(edge));
            }
        }
        Ok(())
    }

    fn tail_call(&mut self, callee: Callee) -> Result<(), Declined> {
        let (params, results) = callee.signature(self.module);
        self.admit_all(&params)?;
        self.admit_all(&results)?;
        self.leave(Flow::TailCall(callee), params.len());
        Ok(())
    }

    /// Leaves the function, with `count` operands.
    pub fn leave(&mut self, flow: Flow, count: usize) {
        self.publish_fuel();
        let args = self.pop_values(count);
        self.close(Terminator::leave(flow, &args, 0));
    }

    fn top(&mut self) -> &mut Frame {
        self.frames.last_mut().expect("a valid body")
    }

    fn edge_to(&mut self, depth: u32) -> Edge {
        let to = self.label(self.frames.len() - 1 - depth as usize);
        Edge::with(to, self.top_values(self.func[to].params.len()))
    }

    /// Where a branch to the frame at this position goes.
    pub fn label(&mut self, frame: usize) -> Block {
        let Frame { label, results, .. } = &mut self.frames[frame];
        *label.get_or_insert_with(|| {
            let block = self.func.new_block(self.offset);
            results.iter().for_each(|&ty| _ = self.func.add_param(block, ty));
            block
        })
    }

    fn fall_to_label(&mut self) {
        if self.block.is_some() {
            let edge = self.edge_to(0);
            self.close(Terminator::jump(edge));
        }
    }

    pub fn close(&mut self, terminator: Terminator) {
        self.charge();
        let block = self.here();
        self.func[block].terminator = Terminator { offset: self.offset, ..terminator };
        self.block = None;
    }

    /// Goes on in a block whose only predecessor was the current one.
    fn continue_in(&mut self, block: Block) {
        self.func.layout.push(block);
        self.func[block].offset = self.offset;
        self.block = Some(block);
    }

    /// Goes on in any other block, with its parameters on the stack.
    pub fn merge_in(&mut self, block: Block) {
        self.continue_in(block);
        self.run += 1;
        self.stack.extend(self.func[block].params.iter().copied().map(Operand::computed));
    }
}
