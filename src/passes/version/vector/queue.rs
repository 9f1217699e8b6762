//! Carries out an [`AheadPlan`]: fills the queue, takes from it, and watches what would spoil it.

use super::ahead::{AheadPlan, Fork};
use super::body::Home;
use super::emit::{differ, lane_of, vector_of};
use super::forecast::{Trend, load_if_inside};
use super::graph::Spot;
use super::lanes::size_of;
use super::strip::Progress;
use crate::ir::{
    Access, Addressing, Block, Builder, Cmp, Const, Edge, IntOp, Op, Terminator, Type, Value, Width,
};
use crate::passes::edit::{Replica, split_edge};
use crate::passes::version::build::Build;
use crate::passes::version::streams::Stream;
use crate::ssa::Variable;
use crate::target::MemoryLayout;
use rustc_hash::FxHashMap;

/// The length of a queue that has been spoiled. It is not filled again in this run of the outer loop.
const GIVEN_UP: u64 = u64::MAX;

/// Scalars in vectors, the first in lane 0 of the first.
struct Queue {
    ty: Type,
    vectors: Vec<Variable>,
}

/// What an input has to be for the next result to be its own.
enum Expected {
    /// A value that does not change, or that moves by a step.
    One(Variable, Trend),
    Each(Queue),
}

/// What lasts from one iteration of the outer loop to the next.
struct Memo {
    length: Variable,
    poll_count: Variable,
    /// How many iterations the results are for.
    iterations: Variable,
    /// The inputs that are not fixed, then the cells that are carried.
    expected: Vec<Expected>,
    results: Vec<Queue>,
    /// For each of the kernel's streams: its lowest index, and the one after its highest.
    hulls: Vec<[Variable; 2]>,
}

impl Build<'_> {
    pub fn look_ahead(&mut self, ahead: &AheadPlan, layouts: &[MemoryLayout]) {
        let (plan, body) = (self.plan, &ahead.body);
        let start = self.fork(ahead);
        let memo = self.declare(ahead, start);
        self.dispatch();
        let length = self.read(memo.length);
        let has_given_up = self.guard.b.compare_imm(Cmp::LtS, length, 0);
        self.leave_if(has_given_up, plan.region.header());
        let last = plan.last_exit.expect("a counted exit");
        let test = &plan.exits[last].test;
        let count = test.count(&mut self.guard);
        plan.polls.check_epoch(&mut self.guard);
        let size = plan.size.max(ahead.program.kernel.steps.len() as u64);
        let mut undisturbed = plan.polls.count_rounds(&mut self.guard, 1, size);
        for (_, other) in plan.exits.iter().enumerate().filter(|&(at, _)| at != last) {
            let count = other.count(&mut self.guard);
            undisturbed = self.guard.min(undisturbed, count);
        }
        let is_disturbed = self.guard.b.compare(Cmp::GeU, count, undisturbed);
        self.miss_if(is_disturbed, &memo, 0);
        let iterations = self.guard.b.int_imm(IntOp::Add, count, 1);

        let cells = plan
            .streams
            .iter()
            .zip(&ahead.spreads)
            .find(|(_, spread)| spread.is_none())
            .map(|(stream, _)| stream);
        let mut cell_pointer = count;
        if let Some(stream) = cells {
            let (pointer, rounds) = stream.enter(&mut self.guard, 1);
            let is_outside = self.guard.b.compare_imm(Cmp::Eq, rounds, 0);
            self.miss_if(is_outside, &memo, GIVEN_UP);
            cell_pointer = pointer;
        }
        let locate = |spot: Spot, _| (cell_pointer, spot.displacement);
        let mut actual = Vec::from_iter(
            ahead.inputs.iter().filter(|input| input.2 != Trend::Fixed).map(|input| input.1),
        );
        for &(home, node) in body.carried.iter().filter(|(home, _)| matches!(home, Home::Cell(..)))
        {
            actual.push(self.read_home(home, body.graph[node].ty, &locate));
        }

        let (polls_then, b) = (self.read(memo.poll_count), &mut self.guard.b);
        let polls =
            if self.is_polled { b.value(Op::PollCount, &[], Type::I64) } else { polls_then };
        let (is_stale, is_empty) =
            (b.compare(Cmp::Ne, polls, polls_then), b.compare_imm(Cmp::Eq, length, 0));
        let needs_filling = b.int(IntOp::Or, is_stale, is_empty);
        let (fill, take) = (self.func().new_block(0), self.func().new_block(0));
        self.branch_away(needs_filling, Edge::new(fill, &[]));
        let computed = self.read(memo.iterations);
        let mut is_wrong = self.guard.b.compare(Cmp::GtU, computed, iterations);
        for (expected, &value) in memo.expected.iter().zip(&actual) {
            let expected = match expected {
                Expected::One(variable, _) => self.read(*variable),
                Expected::Each(queue) => self.first(queue),
            };
            let differs = differ(&mut self.guard.b, value, expected);
            is_wrong = self.guard.b.int(IntOp::Or, is_wrong, differs);
        }
        self.miss_if(is_wrong, &memo, GIVEN_UP);
        self.go_to(take, fill);
        self.fill(ahead, layouts, &memo, iterations, &actual);
        self.write(memo.poll_count, polls);
        self.go_to(take, take);

        if let Some(stream) = cells {
            let (start, span) = (self.guard.evaluate_wide(&stream.start), stream.round_span(1));
            let is_read = self.touches_hulls(&memo, start, span);
            self.miss_if(is_read, &memo, GIVEN_UP);
        }
        let iterations = self.read(memo.iterations);
        let finals = memo.results.iter().map(|queue| self.first(queue)).collect();
        self.advance(&memo, &actual);
        let state = self.counters_after(iterations);
        self.hand_over(body, &locate, Progress { iterations, state, finals, has_left: None });
        self.watch_stores(ahead, &memo);
    }

    /// Sends inner loops that are too short or too long to a copy of the nest as it is now. Gives
    /// the block that enters the nest itself.
    fn fork(&mut self, ahead: &AheadPlan) -> Block {
        let (plan, AheadPlan { fork: Fork { entry, blocks }, outer_entry, .. }) =
            (self.plan, ahead);
        let Some(last) =
            plan.last_exit.filter(|_| plan.known_trips.is_none() && plan.fewest_iterations > 1)
        else {
            return outer_entry.from;
        };
        let (header, dispatch) = (blocks[0], self.guard.b.block);
        let func = &mut *self.guard.b.func;
        let copy = Replica::new(func, blocks);
        // The nest's exits are closed, so nothing after it needs mending.
        for &block in blocks {
            self.editor.place_before(header, copy.block(block));
            let edges = func[copy.block(block)].terminator.edges.iter_mut();
            edges.filter(|edge| edge.to == header).for_each(|edge| edge.to = copy.block(header));
        }
        func[copy.block(plan.region.header())].settled = plan.most_iterations.is_none();
        func[header].forked = true;
        // A deeper nest is short of registers as it is, and copies would be spilled.
        func[copy.block(header)].forked = entry == outer_entry;
        let start = split_edge(func, *entry);
        self.editor.place_before(header, start);
        let plain = Edge::new(copy.block(header), &func[start].terminator.edges[0].args);

        self.guard.b.block = entry.from;
        let first = ahead.first_test.iter().map(|(input, sum)| (*input, self.guard.evaluate(sum)));
        let (mut frame, test) = (first.collect(), &plan.exits[last].test);
        let goes_plain = self.guard.within(&mut frame, |guard| {
            let is_short = test.is_nearly_done(guard, plan.fewest_iterations);
            plan.most_iterations.map_or(is_short, |most| {
                let fits = test.is_nearly_done(guard, most);
                guard.b.compare(Cmp::Eq, is_short, fits)
            })
        });
        self.func()[entry.from].terminator =
            Terminator::branch(goes_plain, plain, Edge::new(start, &[]));
        self.guard.b.block = dispatch;
        if entry == outer_entry { start } else { outer_entry.from }
    }

    /// The queue is empty at the end of `start`.
    fn declare(&mut self, ahead: &AheadPlan, start: Block) -> Memo {
        let (body, func, variables) =
            (&ahead.body, &mut *self.guard.b.func, &mut self.editor.variables);
        let inputs = ahead.inputs.iter().filter(|input| input.2 != Trend::Fixed);
        let inputs: Vec<(Type, Trend)> =
            inputs.map(|(_, value, trend)| (func.ty(*value), trend.clone())).collect();
        let cells = body.carried.iter().filter(|(home, _)| matches!(home, Home::Cell(..)));
        let cells = cells.map(|&(_, node)| (body.graph[node].ty, Trend::Derived));
        let mut variable = |ty: Type| {
            let variable = variables.declare(ty, None);
            variables.write(variable, start, func.constant(Const::from_bits(ty, 0)));
            variable
        };
        let vectors = |ty: Type| 0..ahead.runs as usize * size_of(ty) / 16;
        let mut expected = Vec::new();
        for (ty, trend) in inputs.into_iter().chain(cells) {
            expected.push(match trend {
                Trend::Derived => Expected::Each(Queue {
                    ty,
                    vectors: vectors(ty).map(|_| variable(Type::V128)).collect(),
                }),
                trend => Expected::One(variable(ty), trend),
            });
        }
        let types = body.carried.iter().map(|&(_, node)| body.graph[node].ty);
        Memo {
            results: types
                .map(|ty| Queue {
                    ty,
                    vectors: vectors(ty).map(|_| variable(Type::V128)).collect(),
                })
                .collect(),
            hulls: ahead.pointers.iter().map(|_| [Type::I64; 2].map(&mut variable)).collect(),
            length: variable(Type::I32),
            iterations: variable(Type::I64),
            poll_count: variable(Type::I64),
            expected,
        }
    }

    /// A variable's value at the start of the current block.
    fn read(&mut self, variable: Variable) -> Value {
        self.editor.variables.read(self.guard.b.func, variable, self.guard.b.block)
    }

    /// Sets a variable at the end of the current block.
    fn write(&mut self, variable: Variable, value: Value) {
        self.editor.variables.write(variable, self.guard.b.block, value);
    }

    /// Ends the current block with a jump to `target`, and goes on in `next`.
    fn go_to(&mut self, target: Block, next: Block) {
        let b = &mut self.guard.b;
        b.func[b.block].terminator = Terminator::jump(Edge::new(target, &[]));
        (b.block, b.func[next].offset) = (next, b.offset);
        self.place(next);
    }

    /// May run the original loop, and leave the queue with this length.
    fn miss_if(&mut self, condition: Value, memo: &Memo, length: u64) {
        let (away, length) = (
            self.leave_if(condition, self.plan.region.header()),
            self.func().int(Width::W32, length),
        );
        self.editor.variables.write(memo.length, away, length);
    }

    fn first(&mut self, queue: &Queue) -> Value {
        let vector = self.read(queue.vectors[0]);
        lane_of(&mut self.guard.b, vector, queue.ty, 0)
    }

    fn advance(&mut self, memo: &Memo, actual: &[Value]) {
        let mut queues = Vec::from_iter(&memo.results);
        for (expected, &value) in memo.expected.iter().zip(actual) {
            match expected {
                Expected::One(variable, Trend::Steps(step)) => {
                    let step = self.guard.evaluate(step);
                    let next = self.guard.b.int(IntOp::Add, value, step);
                    self.write(*variable, next);
                }
                Expected::One(..) => {}
                Expected::Each(queue) => queues.push(queue),
            }
        }
        for Queue { ty, vectors } in queues {
            let down = Op::Shuffle(std::array::from_fn(|byte| (byte + size_of(*ty)) as u8));
            let values: Vec<Value> = vectors.iter().map(|&vector| self.read(vector)).collect();
            for (at, &vector) in vectors.iter().enumerate() {
                let moved = self.guard.b.value(
                    down,
                    &[values[at], *values.get(at + 1).unwrap_or(&values[at])],
                    Type::V128,
                );
                self.write(vector, moved);
            }
        }
        let length = self.read(memo.length);
        let length = self.guard.b.int_imm(IntOp::Sub, length, 1);
        self.write(memo.length, length);
    }

    fn fill(
        &mut self,
        ahead: &AheadPlan,
        layouts: &[MemoryLayout],
        memo: &Memo,
        mut iterations: Value,
        actual: &[Value],
    ) {
        let (plan, body) = (self.plan, &ahead.body);
        if let (Some(tested), Some(last)) = (&ahead.varying_test, plan.last_exit) {
            let mut made = FxHashMap::default();
            let guess = |&(input, value): &(Value, Value)| {
                (
                    input,
                    ahead.forecast.emit(&mut self.guard, layouts, value, ahead.runs - 1, &mut made),
                )
            };
            let mut frame = tested.iter().map(guess).collect();
            let count = self.guard.within(&mut frame, |guard| plan.exits[last].test.count(guard));
            let own_count = self.guard.b.int_imm(IntOp::Sub, iterations, 1);
            let count = self.guard.min(count, own_count);
            iterations = self.guard.b.int_imm(IntOp::Add, count, 1);
        }
        let mut frame = |run: u32| -> FxHashMap<Value, Value> {
            let mut made = FxHashMap::default();
            let guess = |&(input, value, _): &(Value, Value, Trend)| {
                (input, ahead.forecast.emit(&mut self.guard, layouts, value, run, &mut made))
            };
            ahead.inputs.iter().map(guess).collect()
        };
        let mut frames: Vec<_> = (0..ahead.runs).map(&mut frame).collect();

        let (mut rounds, mut pointers, mut extents) = (iterations, Vec::new(), Vec::new());
        for (stream, run) in &ahead.pointers {
            self.guard.within(&mut frames[*run as usize], |guard| {
                let (pointer, in_bounds) = stream.enter(guard, 1);
                rounds = guard.min(rounds, in_bounds);
                pointers.push(pointer);
                let start = guard.evaluate_wide(&stream.start);
                extents.push(stream.extent(guard, start, 1, iterations));
            });
        }
        let streams: Vec<Stream> =
            ahead.pointers.iter().map(|(stream, _)| stream.clone()).collect();
        let rounds = self.limit_to_counter(&streams, rounds);
        let is_outside = self.guard.b.compare(Cmp::Ne, rounds, iterations);
        self.miss_if(is_outside, memo, GIVEN_UP);
        let strip = self.strip(&streams, pointers, rounds);

        let locate = |spot: Spot, run: u32| {
            let (pointer, offset) =
                ahead.spreads[spot.stream].expect("cells are carried").locate(ahead.runs, run);
            (strip.pointers[pointer], offset + spot.displacement)
        };
        let inputs = ahead.inputs.iter().filter(|input| input.2 != Trend::Fixed);
        let mut guesses: Vec<Vec<Value>> = Vec::from_iter(
            inputs.map(|input| frames.iter().map(|frame| frame[&input.0]).collect()),
        );
        let mut starts = FxHashMap::default();
        for &(home, node) in &body.carried {
            let guess = |(run, frame): (u32, &mut FxHashMap<Value, Value>)| match home {
                Home::Cell(..) if run == 0 => actual[guesses.len()],
                Home::Cell(spot, kind) => {
                    let stream = &plan.streams[spot.stream];
                    let index = self.guard.within(frame, |guard| guard.evaluate(&stream.start));
                    let (addressing, memory, offset) =
                        (Addressing::Index, stream.memory, spot.displacement);
                    let (align, lane, shared) = (0, 0, stream.layout.shared);
                    let access = Access { kind, addressing, memory, offset, align, lane, shared };
                    load_if_inside(&mut self.guard.b, layouts, access, index)
                }
                Home::Param(param) => frame[&param],
                Home::Global(_) => unreachable!("no global is carried"),
            };
            let values: Vec<Value> = (0..).zip(&mut frames).map(guess).collect();
            starts.extend((0..).zip(&values).map(|(run, &value)| ((node, run), value)));
            guesses.extend(matches!(home, Home::Cell(..)).then_some(values));
        }
        let mut evaluator = self.evaluator(body, &locate, frames);
        evaluator.known = starts;
        let stop = self.run_kernel(&ahead.program, &mut evaluator, &streams, &strip);

        for (expected, values) in memo.expected.iter().zip(guesses) {
            match expected {
                Expected::One(variable, _) => self.write(*variable, values[0]),
                Expected::Each(Queue { ty, vectors }) => {
                    for (&variable, lanes) in vectors.iter().zip(values.chunks(16 / size_of(*ty))) {
                        let vector = vector_of(&mut self.guard.b, lanes, size_of(*ty));
                        self.write(variable, vector);
                    }
                }
            }
        }
        for (queue, places) in memo.results.iter().zip(&ahead.results) {
            for (&variable, &(number, group)) in queue.vectors.iter().zip(places) {
                self.write(variable, stop.carried[number][group]);
            }
        }
        for (&[low, high], extent) in memo.hulls.iter().zip(extents) {
            self.write(low, extent.0);
            self.write(high, extent.1);
        }
        let runs = self.func().int(Width::W32, ahead.runs.into());
        self.write(memo.length, runs);
        self.write(memo.iterations, iterations);
    }

    /// Not zero if the kernel read any of the `size` bytes from index `start` on, in any memory.
    fn touches_hulls(&mut self, memo: &Memo, start: Value, size: u64) -> Value {
        let (end, mut any) =
            (self.guard.b.int_imm(IntOp::Add, start, size), self.func().int(Width::W32, 0));
        for hull in &memo.hulls {
            let ([low, high], b): (_, &mut Builder) =
                (hull.map(|bound| self.read(bound)), &mut self.guard.b);
            let (not_before, not_after) =
                (b.compare(Cmp::GtU, end, low), b.compare(Cmp::LtU, start, high));
            let touches = b.int(IntOp::And, not_before, not_after);
            any = b.int(IntOp::Or, any, touches);
        }
        any
    }

    /// A store that has not trapped lies within its memory, so its index arithmetic does not wrap.
    fn watch_stores(&mut self, ahead: &AheadPlan, memo: &Memo) {
        for stores in ahead.nest.stores.chunk_by(|a, b| a.0 == b.0) {
            self.guard.b.block = stores[0].0;
            let mut length = self.read(memo.length);
            for &(_, inst) in stores {
                let b = &mut self.guard.b;
                let Op::Access(access) = b.func[inst].op else { unreachable!("a store") };
                let index = b.resize(b.func[inst].args[0], Width::W64);
                let start = b.int_imm(IntOp::Add, index, access.offset);
                let spoils = self.touches_hulls(memo, start, access.kind.size());
                let given_up = self.func().int(Width::W32, GIVEN_UP);
                length = self.guard.b.select(Op::Select, spoils, given_up, length);
            }
            self.write(memo.length, length);
        }
    }
}
