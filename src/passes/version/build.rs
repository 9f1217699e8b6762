//! Carries out a plan. The parent module has the picture.

use super::guard::Guard;
use super::plan::Plan;
use super::streams::Stream;
use crate::analysis::{Atom, EdgeId};
use crate::ir::{
    Access, Addressing, Block, Builder, Cmp, Edge, Function, IntOp, Op, Terminator, Type, Value,
    Values, Width,
};
use crate::passes::edit::{Editor, Replica, edges_from, split_edge};
use crate::ssa::Variable;
use crate::target::Target;

/// How many iterations the slow copy runs after a guard has failed, or a strip has been cut short,
/// before the guard is tried again. This bounds what a guard that keeps failing can cost.
const BACK_OFF: u64 = 12;
/// A strip that takes a side exit within this many rounds has been cut short.
const SHORT_STRIP: u64 = 4;

pub fn version(func: &mut Function, editor: &mut Editor, plan: &Plan, target: &Target) {
    let (header, offset) = (plan.region.header(), func[plan.region.header()].offset);
    let dispatch = func.new_block(offset);
    editor.place_before(header, dispatch);
    let params = func[header].params.clone();
    let state: Values = params.iter().map(|&p| func.add_param(dispatch, func.ty(p))).collect();
    let mut build = Build {
        plan,
        wait: editor.variables.declare(Type::I32, None),
        editor,
        dispatch,
        guard: Guard {
            b: Builder::new(func, dispatch),
            induction: &plan.induction,
            now: params.iter().copied().zip(state.iter().copied()).collect(),
            hardened: target.machine.as_ref().is_some_and(|machine| machine.spectre),
        },
        state,
    };
    build.dispatch();
    let strip = build.guard();
    build.fast_copy(&strip);
    build.slow_copy();
}

struct Build<'a> {
    plan: &'a Plan,
    editor: &'a mut Editor,
    guard: Guard<'a>,
    /// The header of the loop that holds both copies.
    dispatch: Block,
    /// Its parameters, one for each of the original header's.
    state: Values,
    /// How many more iterations the slow copy runs before the guard is tried.
    wait: Variable,
}

/// What the guard gives the fast copy.
struct Strip {
    /// Where the counter ends. It starts at zero.
    end: Value,
    /// For each stream, the host address of the first round.
    pointers: Vec<Value>,
    /// For each stream whose step is not constant, its stride for each unit of the counter.
    strides: Vec<Option<Value>>,
}

impl Build<'_> {
    fn func(&mut self) -> &mut Function {
        self.guard.b.func
    }

    fn new_block(&mut self) -> Block {
        let block = self.guard.b.func.new_block(self.guard.b.offset);
        self.editor.place_before(self.plan.region.header(), block);
        block
    }

    fn set_wait(&mut self, block: Block, iterations: u64) {
        let iterations = self.func().int(Width::W32, iterations);
        self.editor.variables.write(self.wait, block, iterations);
    }

    /// Ends the current block with a branch that may start an iteration at `header`. Gives the
    /// block on the way there.
    fn leave_if(&mut self, condition: Value, header: Block) -> Block {
        let [away, next] = [self.new_block(), self.new_block()];
        let b = &mut self.guard.b;
        b.func[b.block].terminator =
            Terminator::branch(condition, Edge::new(away, &[]), Edge::new(next, &[]));
        b.func[away].terminator = Terminator::jump(Edge::new(header, &self.state));
        b.block = next;
        away
    }

    /// Ends the current block with a branch that may go to the slow copy, to wait there.
    fn slow_if(&mut self, condition: Value, wait: impl FnOnce(&mut Builder) -> Value) {
        let away = self.leave_if(condition, self.plan.region.header());
        let mut b = Builder::new(self.guard.b.func, away);
        b.func[away].cold = self.plan.warm_up == 0;
        self.editor.variables.write(self.wait, away, wait(&mut b));
    }

    /// Gives the header of a loop that runs to the end with all its checks. Short runs are common,
    /// so they do not pay for the slow copy's way back to the guard.
    fn finishing_loop(&mut self) -> Block {
        let (region, func) = (&self.plan.region, &mut *self.guard.b.func);
        if !self.plan.resumes {
            return region.header();
        }
        let copy = Replica::new(func, &region.slow);
        for &block in &region.slow {
            self.editor.place_after(region.back_edge.from, copy.block(block));
            copy.redefine(func, self.editor, block);
        }
        let header = copy.block(region.header());
        func[EdgeId { from: copy.block(region.back_edge.from), ..region.back_edge }].to = header;
        header
    }

    fn back_off_if(&mut self, condition: Value) {
        self.slow_if(condition, |b| b.func.int(Width::W32, BACK_OFF));
    }

    fn dispatch(&mut self) {
        let (region, dispatch) = (&self.plan.region, self.dispatch);
        self.func()[region.entry].to = dispatch;
        if self.plan.resumes {
            self.set_wait(region.entry.from, self.plan.warm_up);
            let wait = self.editor.variables.read(self.guard.b.func, self.wait, dispatch);
            self.slow_if(wait, |b| b.int_imm(IntOp::Sub, wait, 1));
        }
    }

    fn guard(&mut self) -> Strip {
        let plan = self.plan;
        if let (Some(last), 2..) = (plan.last_exit, plan.fewest_iterations) {
            let test = &plan.exits[last].test;
            let too_few = test.is_nearly_done(&mut self.guard, plan.fewest_iterations);
            let finish = self.finishing_loop();
            self.leave_if(too_few, finish);
        }
        let mut iterations = self.guard.b.i64(u64::MAX);
        for (index, exit) in plan.exits.iter().enumerate() {
            // The last exit's test is made after the strip, so the strip includes that iteration.
            let count = exit.test.count(&mut self.guard);
            let is_last = Some(index) == plan.last_exit;
            let count = self.guard.b.int_imm(IntOp::Add, count, is_last.into());
            iterations = self.guard.min(iterations, count);
        }

        let guard = &mut self.guard;
        for test in &plan.no_wrap {
            let count = test.count(guard);
            iterations = guard.min(iterations, count);
        }
        let unpolled = plan.polls.count_rounds(guard, plan.unroll, plan.size);
        let counted = guard.b.int_imm(IntOp::DivU, iterations, plan.unroll);
        let mut rounds = guard.min(counted, unpolled);
        let (mut pointers, mut strides) = (Vec::new(), Vec::new());
        for stream in &plan.streams {
            let (pointer, in_bounds) = stream.enter(guard, plan.unroll);
            rounds = guard.min(rounds, in_bounds);
            pointers.push(pointer);
            strides.push(stream.step.as_signed().is_none().then(|| {
                let stride = guard.evaluate_wide(&stream.step);
                guard.b.int_imm(IntOp::DivU, stride, plan.counter_step)
            }));
        }
        // A counter step above 1 divides a stride, so this is no more than a memory's length.
        let end = guard.b.int_imm(IntOp::Mul, rounds, plan.counter_step);
        let none = guard.b.compare_imm(Cmp::Eq, end, 0);
        self.back_off_if(none);
        Strip { end, pointers, strides }
    }

    fn fast_copy(&mut self, strip: &Strip) {
        let (plan, region) = (self.plan, &self.plan.region);
        let (entry, head) = (self.guard.b.block, self.new_block());
        let originals = self.func()[region.header()].params.clone();
        let carried = |values: &[Value], counter: Value| -> Values {
            let pairs = originals.iter().zip(values).filter(|(p, _)| !plan.derived.contains(p));
            pairs.map(|(_, &value)| value).chain([counter]).collect()
        };
        let args = carried(&self.state, self.guard.b.i64(0));
        self.func()[entry].terminator = Terminator::jump(Edge { to: head, args });

        self.guard.b.block = head;
        let mut args = self.state.clone();
        for (arg, _) in args.iter_mut().zip(&originals).filter(|(_, p)| !plan.derived.contains(p)) {
            let func = self.func();
            *arg = func.add_param(head, func.ty(*arg));
        }
        let counter = self.func().add_param(head, Type::I64);
        let addresses = self.round_addresses(strip, counter);
        // Only the counter's next value lives on, so it needs one register.
        let next = self.guard.b.int_imm(IntOp::Add, counter, plan.counter_step);
        for (arg, &param) in
            args.iter_mut().zip(&originals).filter(|(_, p)| plan.derived.contains(p))
        {
            *arg = self.closed_form(param, next);
        }

        self.func()[head].terminator = Terminator::jump(Edge { to: region.header(), args });
        let mut onward = EdgeId { from: head, slot: 0 };
        for iteration in 0..plan.unroll {
            let copy = self.iteration(iteration, &addresses);
            self.func()[onward].to = copy.block(region.header());
            let ends_round = iteration + 1 == plan.unroll;
            onward = self.drop_exits(&copy, ends_round, (next, strip.end));
        }
        let args = carried(&self.func()[onward].args, next);
        self.func()[onward] = Edge { to: head, args };
    }

    /// For each stream, the host address of the round at `counter`.
    fn round_addresses(&mut self, strip: &Strip, counter: Value) -> Vec<Value> {
        let (plan, guard) = (self.plan, &mut self.guard);
        let counter = if guard.hardened { guard.min(counter, strip.end) } else { counter };
        let zero = guard.b.i64(0);
        let mut address = |stream: &Stream, pointer: Value, stride: Option<Value>| {
            let b = &mut guard.b;
            let distance = match (stride, stream.step.as_signed().unwrap_or(0)) {
                (Some(stride), _) => b.int(IntOp::Mul, counter, stride),
                (None, step) => {
                    // An addressing mode can scale and add, but not subtract.
                    let counter = if step < 0 { b.int(IntOp::Sub, zero, counter) } else { counter };
                    b.int_imm(
                        IntOp::Mul,
                        counter,
                        step.unsigned_abs() * plan.unroll / plan.counter_step,
                    )
                }
            };
            b.int(IntOp::Add, pointer, distance)
        };
        let starts = strip.pointers.iter().zip(&strip.strides);
        plan.streams
            .iter()
            .zip(starts)
            .map(|(s, (&pointer, &stride))| address(s, pointer, stride))
            .collect()
    }

    /// The value of a derived counter at the start of the round that ends with the counter at `next`.
    fn closed_form(&mut self, param: Value, next: Value) -> Value {
        let (plan, guard) = (self.plan, &mut self.guard);
        let Atom::Counter { step } = plan.induction.atom(param) else { unreachable!("a counter") };
        let per_round = step.times(plan.unroll);
        // The counter is a multiple of its step, so a shift and a multiplication divide it exactly.
        let zeros = plan.counter_step.trailing_zeros();
        let shifted = guard.b.int_imm(IntOp::ShrU, next, zeros.into());
        let shifted = guard.b.resize(shifted, step.width);
        let factor = guard.evaluate(&per_round.times(inverse(plan.counter_step >> zeros)));
        let moved = guard.b.int(IntOp::Mul, shifted, factor);
        let after = guard.b.int(IntOp::Add, guard.now[&param], moved);
        let per_round = guard.evaluate(&per_round);
        guard.b.int(IntOp::Sub, after, per_round)
    }

    /// Copies the region without its checks.
    fn iteration(&mut self, iteration: u64, addresses: &[Value]) -> Replica {
        let (plan, func) = (self.plan, &mut *self.guard.b.func);
        let copy = Replica::new(func, &plan.region.blocks);
        for &original in &plan.region.blocks {
            let block = copy.block(original);
            self.editor.place_before(plan.region.header(), block);
            copy.redefine(func, self.editor, original);
            let insts = std::mem::take(&mut func[block].insts);
            for (model, inst) in func[original].insts.clone().into_iter().zip(insts) {
                for (stream, &round) in plan.streams.iter().zip(addresses) {
                    if let Some(member) = stream.members.iter().find(|member| member.inst == model)
                    {
                        let (mut b, place) = (Builder::new(func, block), (plan.unroll, iteration));
                        let (address, offset) =
                            stream.address(&mut b, member, place, round, |v| copy.value(v));
                        let addressing = Addressing::Proven;
                        func[inst].op = Op::Access(Access { addressing, offset, ..member.access });
                        func[inst].args[0] = address;
                    }
                }
                match func[inst].op {
                    Op::FuelCheck => func.alias(func[inst].result(), func[inst].args[0]),
                    Op::EpochCheck => {}
                    _ => func[block].insts.push(inst),
                }
            }
        }
        copy
    }

    /// Takes the counted exits out of a copied iteration, leads its other ways out to the slow copy,
    /// and ends the strip in it if it `ends_round`. Gives the edge to the next iteration.
    fn drop_exits(
        &mut self,
        copy: &Replica,
        ends_round: bool,
        (next, end): (Value, Value),
    ) -> EdgeId {
        let (plan, region) = (self.plan, &self.plan.region);
        let mut onward = EdgeId { from: copy.block(region.back_edge.from), ..region.back_edge };
        for &original in &region.blocks {
            let block = copy.block(original);
            let Some(index) = plan.exits.iter().position(|exit| exit.block == original) else {
                for edge in edges_from(self.func(), block) {
                    let to = self.func()[edge].to;
                    if region.slow.contains(&to) && !region.contains(to) {
                        self.side_exit(edge, next);
                    }
                }
                continue;
            };
            let (mut test, stay) = (self.func().take_terminator(block), plan.exits[index].stay);
            self.func()[block].terminator = Terminator::jump(test.edges[stay].clone());
            onward.slot *= u32::from(onward.from != block);
            if ends_round && Some(index) == plan.last_exit {
                test.edges[stay].to = self.func()[original].terminator.edges[stay].to;
                self.end_strip(block, test, (next, end));
            }
        }
        if ends_round && plan.last_exit.is_none() {
            let block = split_edge(self.func(), onward);
            self.editor.place_before(region.header(), block);
            let again = self.func()[block].terminator.clone();
            self.end_strip(block, again, (next, end));
            onward = EdgeId { from: block, slot: 0 };
        }
        onward
    }

    /// Makes the jump that ends `block` depend on the strip going on. If it does not, `then` runs,
    /// whose edges lead to the slow copy or out of the loop.
    fn end_strip(&mut self, block: Block, mut then: Terminator, (next, end): (Value, Value)) {
        let (done, header) = (self.new_block(), self.plan.region.header());
        self.set_wait(done, 0);
        let again = self.next_iteration();
        then.edges.iter_mut().filter(|edge| edge.to == header).for_each(|edge| edge.to = again);
        let b = &mut self.guard.b;
        b.func[done].terminator = then;
        b.block = block;
        let goes_on = b.compare(Cmp::Ne, next, end);
        let stay = b.func.take_terminator(block).edges.remove(0);
        b.func[block].terminator = Terminator::branch(goes_on, stay, Edge::new(done, &[]));
    }

    fn side_exit(&mut self, edge: EdgeId, counter: Value) {
        let b = &mut self.guard.b;
        b.block = split_edge(b.func, edge);
        b.func[b.block].cold = true;
        self.editor.place_before(self.plan.region.header(), b.block);
        let short = b.compare_imm(Cmp::LeU, counter, SHORT_STRIP * self.plan.counter_step);
        let [back_off, none] = [BACK_OFF, 0].map(|wait| b.func.int(Width::W32, wait));
        self.editor.variables.write(
            self.wait,
            b.block,
            b.select(Op::Select, short, back_off, none),
        );
    }

    /// Where an iteration starts that is not part of a strip already running.
    fn next_iteration(&self) -> Block {
        if self.plan.resumes { self.dispatch } else { self.plan.region.header() }
    }

    fn slow_copy(&mut self) {
        let (plan, again) = (self.plan, self.next_iteration());
        let func = self.func();
        func[plan.region.back_edge].to = again;
        let is_busy = plan.warm_up > 0 || (!plan.resumes && plan.fewest_iterations > 1);
        plan.region.slow.iter().for_each(|&block| func[block].cold |= !is_busy);
    }
}

/// The inverse of an odd number modulo 2^64. Each of Newton's steps doubles the bits that are right.
fn inverse(odd: u64) -> u64 {
    (0..5).fold(odd, |x, _| x.wrapping_mul(2u64.wrapping_sub(odd.wrapping_mul(x))))
}
