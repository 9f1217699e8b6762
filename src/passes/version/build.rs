//! Carries out a plan. The parent module has the picture.

use super::cells::Held;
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
use crate::target::{MemoryLayout, Target};

/// How many iterations the slow copy runs after a guard has failed, or a strip has been cut short,
/// before the guard is tried again. This bounds what a guard that keeps failing can cost.
pub const BACK_OFF: u64 = 12;
/// A strip that takes a side exit within this many rounds has been cut short.
const SHORT_STRIP: u64 = 4;

pub fn version(
    func: &mut Function,
    editor: &mut Editor,
    plan: &Plan,
    target: &Target,
    layouts: &[MemoryLayout],
) {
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
            portable: target.machine.is_none(),
            b: Builder::new(func, dispatch),
            induction: &plan.induction,
            now: params.iter().copied().zip(state.iter().copied()).collect(),
            hardened: target.machine.as_ref().is_some_and(|machine| machine.spectre),
        },
        state,
        finishing_loop: None,
        is_polled: target.fuel.is_some() || target.epochs,
    };
    if let Some(ahead) = &plan.ahead {
        build.look_ahead(ahead, layouts);
    } else {
        build.dispatch();
        let strip = build.guard();
        match &plan.vector {
            Some(vector) => build.vector_copy(vector, &strip),
            None => build.fast_copy(&strip),
        }
    }
    build.slow_copy();
}

pub struct Build<'a> {
    pub plan: &'a Plan,
    pub editor: &'a mut Editor,
    pub guard: Guard<'a>,
    /// The header of the loop that holds both copies.
    dispatch: Block,
    /// For each of the original header's parameters, its value in the next iteration to run.
    pub state: Values,
    /// How many more iterations the slow copy runs before the guard is tried.
    wait: Variable,
    finishing_loop: Option<Block>,
    /// Whether the function has fuel or epoch checks.
    pub is_polled: bool,
}

/// What the guard gives the fast copy.
pub struct Strip {
    pub rounds: Value,
    /// Where the counter ends. It starts at zero.
    pub end: Value,
    /// For each stream, the address of the first round.
    pub pointers: Vec<Value>,
    /// For each stream whose step is not constant, its stride for each unit of the counter.
    pub strides: Vec<Option<Value>>,
}

impl Build<'_> {
    pub fn func(&mut self) -> &mut Function {
        self.guard.b.func
    }

    pub fn place(&mut self, block: Block) {
        self.editor.place_before(self.plan.region.header(), block);
    }

    pub fn new_block(&mut self) -> Block {
        let block = self.guard.b.func.new_block(self.guard.b.offset);
        self.place(block);
        block
    }

    /// Ends the current block with a branch that may take `edge`, and goes on in a new one.
    pub fn branch_away(&mut self, condition: Value, edge: Edge) {
        let (next, b) = (self.new_block(), &mut self.guard.b);
        b.func[b.block].terminator = Terminator::branch(condition, edge, Edge::new(next, &[]));
        b.block = next;
    }

    pub fn set_wait(&mut self, block: Block, iterations: u64) {
        let iterations = self.func().int(Width::W32, iterations);
        self.editor.variables.write(self.wait, block, iterations);
    }

    /// Ends the current block with a branch that may start an iteration at `header`. Gives the
    /// block on the way there.
    pub fn leave_if(&mut self, condition: Value, header: Block) -> Block {
        let (away, onward) = (self.new_block(), Edge::new(header, &self.state));
        self.func()[away].terminator = Terminator::jump(onward);
        self.branch_away(condition, Edge::new(away, &[]));
        away
    }

    /// Ends the current block with a branch that may go to the slow copy, to wait there.
    pub fn slow_if(&mut self, condition: Value, wait: impl FnOnce(&mut Builder) -> Value) {
        let away = self.leave_if(condition, self.plan.region.header());
        let mut b = Builder::new(self.guard.b.func, away);
        b.func[away].cold = self.plan.warm_up == 0;
        self.editor.variables.write(self.wait, away, wait(&mut b));
    }

    /// Gives the header of a loop that runs to the end with all its checks. Short runs are common,
    /// so they do not pay for the slow copy's way back to the guard.
    pub fn finishing_loop(&mut self) -> Block {
        let (region, func) = (&self.plan.region, &mut *self.guard.b.func);
        if let Some(header) =
            self.finishing_loop.or((!self.plan.resumes).then_some(region.header()))
        {
            return header;
        }
        let copy = Replica::new(func, &region.slow);
        for &block in &region.slow {
            self.editor.place_after(region.back_edge.from, copy.block(block));
            copy.redefine(func, self.editor, block);
        }
        let header = copy.block(region.header());
        func[EdgeId { from: copy.block(region.back_edge.from), ..region.back_edge }].to = header;
        *self.finishing_loop.insert(header)
    }

    pub fn back_off_if(&mut self, condition: Value) {
        // A round's worth of iterations gets a vector loop past a place where two streams meet.
        let wait = if self.plan.vector.is_some() { self.plan.unroll } else { BACK_OFF };
        self.slow_if(condition, |b| b.func.int(Width::W32, wait));
    }

    pub fn dispatch(&mut self) {
        let (region, dispatch) = (&self.plan.region, self.dispatch);
        self.func()[region.entry].to = dispatch;
        self.func()[dispatch].settled = true;
        self.func()[region.header()].settled = self.plan.ahead.is_none();
        if self.plan.resumes {
            self.set_wait(region.entry.from, self.plan.warm_up);
            let wait = self.editor.variables.read(self.guard.b.func, self.wait, dispatch);
            self.slow_if(wait, |b| b.int_imm(IntOp::Sub, wait, 1));
        }
    }

    fn guard(&mut self) -> Strip {
        let plan = self.plan;
        // This can run the host, so nothing that the host can change is read before it.
        let checks_first = plan.steady.count() > 0;
        if checks_first {
            plan.polls.check_epoch(&mut self.guard);
            self.load_steady();
        }
        if let (Some(last), 2..) = (plan.last_exit, plan.fewest_iterations) {
            let test = &plan.exits[last].test;
            let too_few = test.is_nearly_done(&mut self.guard, plan.fewest_iterations);
            let finish = self.finishing_loop();
            self.leave_if(too_few, finish);
        }
        let mut iterations = self.guard.b.i64(u64::MAX);
        for (index, exit) in plan.exits.iter().enumerate() {
            // The last exit's test is made after the strip, so the strip includes that iteration.
            let count = exit.count(&mut self.guard);
            let is_last = Some(index) == plan.last_exit && plan.includes_last_test;
            let count = self.guard.b.int_imm(IntOp::Add, count, is_last.into());
            iterations = self.guard.min(iterations, count);
        }

        let guard = &mut self.guard;
        for test in &plan.no_wrap {
            let count = test.count(guard);
            iterations = guard.min(iterations, count);
        }
        if !checks_first {
            plan.polls.check_epoch(guard);
        }
        let unpolled = plan.polls.count_rounds(guard, plan.unroll, plan.size);
        let counted = guard.b.int_imm(IntOp::DivU, iterations, plan.unroll);
        let mut rounds = guard.min(counted, unpolled);
        let mut pointers = Vec::new();
        for stream in &plan.streams {
            let (pointer, in_bounds) = stream.enter(guard, plan.unroll);
            rounds = guard.min(rounds, in_bounds);
            pointers.push(pointer);
        }
        if let Some(clash) = plan.overlaps.clash(guard, &pointers) {
            let finish = self.finishing_loop();
            self.leave_if(clash, finish);
        }
        let guard = &mut self.guard;
        if let Some(vector) = &plan.vector {
            let most = guard.b.i64(vector.most_rounds);
            rounds = guard.min(rounds, most);
        }
        let rounds = plan.overlaps.limit(guard, (&plan.streams, plan.unroll), &pointers, rounds);
        let rounds = self.limit_to_counter(&plan.streams, rounds);
        let strip = self.strip(&plan.streams, pointers, rounds);
        let none = self.guard.b.compare_imm(Cmp::Eq, strip.end, 0);
        self.back_off_if(none);
        strip
    }

    /// In Wasm, a counter as narrow as the indices saves a conversion for each address.
    fn counter_width(streams: &[Stream]) -> Width {
        let is_narrow = |stream: &Stream| matches!(stream.layout.indexed, Some((Width::W32, _)));
        if !streams.is_empty() && streams.iter().all(is_narrow) { Width::W32 } else { Width::W64 }
    }

    /// Lowers `rounds` to what the counter can count.
    pub fn limit_to_counter(&mut self, streams: &[Stream], rounds: Value) -> Value {
        if Self::counter_width(streams) == Width::W64 {
            return rounds;
        }
        let most = self.guard.b.i64(Width::W32.mask() / self.plan.counter_step);
        self.guard.min(rounds, most)
    }

    pub fn strip(&mut self, streams: &[Stream], mut pointers: Vec<Value>, rounds: Value) -> Strip {
        let (guard, counter_step, mut strides) =
            (&mut self.guard, self.plan.counter_step, Vec::new());
        for (stream, pointer) in streams.iter().zip(&mut pointers) {
            let width = stream.layout.indexed.map_or(Width::W64, |(width, _)| width);
            *pointer = guard.b.resize(*pointer, width);
            strides.push(stream.step.as_signed().is_none().then(|| {
                let stride = guard.evaluate(&stream.step);
                let stride = guard.b.resize(stride, width);
                guard.b.int_imm(IntOp::DivU, stride, counter_step)
            }));
        }
        // A counter step above 1 divides a stride, so this is no more than a memory's length.
        let end = guard.b.int_imm(IntOp::Mul, rounds, counter_step);
        Strip { rounds, end: guard.b.resize(end, Self::counter_width(streams)), pointers, strides }
    }

    fn fast_copy(&mut self, strip: &Strip) {
        let (plan, region) = (self.plan, &self.plan.region);
        let cells = self.load_cells(strip);
        let (entry, head) = (self.guard.b.block, self.new_block());
        let originals = self.func()[region.header()].params.clone();
        let carried = |values: &[Value], counter: Value| -> Values {
            let pairs = originals.iter().zip(values).filter(|(p, _)| !plan.derived.contains(p));
            pairs.map(|(_, &value)| value).chain([counter]).collect()
        };
        let args = carried(&self.state, self.guard.b.i64(0));
        self.func()[entry].terminator = Terminator::jump(Edge::with(head, args));

        self.guard.b.block = head;
        self.func()[head].settled = true;
        let mut args = self.state.clone();
        for (arg, _) in args.iter_mut().zip(&originals).filter(|(_, p)| !plan.derived.contains(p)) {
            let func = self.func();
            *arg = func.add_param(head, func.ty(*arg));
        }
        let counter = self.func().add_param(head, Type::I64);
        let strides =
            Vec::from_iter(plan.streams.iter().map(|s| s.stride(plan.unroll, plan.counter_step)));
        let addresses = self.round_addresses(strip, &strides, counter);
        // Only the counter's next value lives on, so it needs one register.
        let next = self.guard.b.int_imm(IntOp::Add, counter, plan.counter_step);
        for (arg, &param) in
            args.iter_mut().zip(&originals).filter(|(_, p)| plan.derived.contains(p))
        {
            *arg = self.closed_form(param, next);
        }

        self.func()[head].terminator = Terminator::jump(Edge::with(region.header(), args));
        let mut onward = EdgeId { from: head, slot: 0 };
        for iteration in 0..plan.unroll {
            let copy = self.iteration(iteration, &addresses, &cells);
            self.func()[onward].to = copy.block(region.header());
            let ends_round = iteration + 1 == plan.unroll;
            onward = self.drop_exits(&copy, ends_round, (next, strip.end));
        }
        let args = carried(&self.func()[onward].args, next);
        self.func()[onward].redirect(Edge::with(head, args));
    }

    /// For each stream, the address of the round at `counter`. `strides` are the constant ones.
    pub fn round_addresses(
        &mut self,
        strip: &Strip,
        strides: &[Option<i64>],
        counter: Value,
    ) -> Vec<Value> {
        let guard = &mut self.guard;
        let counter = if guard.hardened { guard.min(counter, strip.end) } else { counter };
        let b = &mut guard.b;
        let address = |((&pointer, &given), &stride): ((&Value, &Option<Value>), &Option<i64>)| {
            let width = b.func.width(pointer);
            let (counter, zero) = (b.resize(counter, width), b.func.int(width, 0));
            let distance = match (given, stride.unwrap_or(0)) {
                (Some(stride), _) => b.int(IntOp::Mul, counter, stride),
                (None, stride) => {
                    // An addressing mode can scale and add, but not subtract.
                    let counter =
                        if stride < 0 { b.int(IntOp::Sub, zero, counter) } else { counter };
                    b.int_imm(IntOp::Mul, counter, stride.unsigned_abs())
                }
            };
            b.int(IntOp::Add, pointer, distance)
        };
        strip.pointers.iter().zip(&strip.strides).zip(strides).map(address).collect()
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
    fn iteration(&mut self, iteration: u64, addresses: &[Value], cells: &[Variable]) -> Replica {
        let (plan, func) = (self.plan, &mut *self.guard.b.func);
        let copy = Replica::new(func, &plan.region.blocks);
        for &original in &plan.region.blocks {
            let block = copy.block(original);
            self.editor.place_before(plan.region.header(), block);
            copy.redefine(func, self.editor, original);
            let insts = std::mem::take(&mut func[block].insts);
            let mut held = Held::new(&plan.cells, cells, block);
            for (model, inst) in func[original].insts.clone().into_iter().zip(insts) {
                if held.serves(func, &mut self.editor.variables, model, inst) {
                    continue;
                }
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
    pub fn next_iteration(&self) -> Block {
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
pub fn inverse(odd: u64) -> u64 {
    (0..5).fold(odd, |x, _| x.wrapping_mul(2u64.wrapping_sub(odd.wrapping_mul(x))))
}
