//! The code around a vector strip: its part of the guard, and the state that it leaves.

use super::body::{Body, Home};
use super::emit::{Evaluator, Stop, differ, lane_of, pick};
use super::graph::{Id, Spot};
use super::lanes::size_of;
use super::reduction::{Combine, Reduction};
use super::{VectorPlan, offset_from_carried};
use crate::ir::{Builder, Cmp, Edge, IntOp, Numeric, Op, Terminator, Type, Value, Values, Width};
use crate::passes::version::build::{BACK_OFF, Build, Strip};
use rustc_hash::FxHashMap;

impl Build<'_> {
    pub fn vector_copy(&mut self, vector: &VectorPlan, strip: &Strip) {
        let (plan, VectorPlan { body, round, .. }) = (self.plan, vector);
        let at = |addresses: Vec<Value>| {
            move |Spot { stream, displacement }, _| {
                (addresses[stream], displacement + plan.streams[stream].shift(plan.unroll, 0))
            }
        };
        let locate = at(strip.pointers.clone());
        let mut before = self.evaluator(body, &locate, vec![self.guard.now.clone()]);
        for &(param, load) in &body.echoes {
            let loaded = before.value_of(&mut self.guard, load);
            let is_stale = differ(&mut self.guard.b, loaded, self.guard.now[&param]);
            self.back_off_if(is_stale);
        }
        let Stop { counter, carried, mask } =
            self.run_kernel(&round.program, &mut before, &plan.streams, strip);

        let b = &mut self.guard.b;
        let rounds = match body.leaves.is_empty() {
            true => strip.rounds,
            false => b.int_imm(IntOp::DivU, counter, plan.counter_step),
        };
        let rounds = b.resize(rounds, Width::W64);
        let mut iterations = b.int_imm(IntOp::Mul, rounds, plan.unroll);
        // In a search, the iterations before the first one that leaves are done too.
        if let (Some(width), Some(mask), true) = (round.searches_by, mask, body.echoes.is_empty()) {
            let bytes = b.value(Op::Numeric(Numeric::I8x16Bitmask), &[mask], Type::I32);
            let first = b.value(Op::Numeric(Numeric::I32Ctz), &[bytes], Type::I32);
            // With no bit set, that count is 32.
            let first = b.int_imm(IntOp::And, first, 15);
            let lanes = b.int_imm(IntOp::DivU, first, width as u64);
            let lanes = b.resize(lanes, Width::W64);
            iterations = b.int(IntOp::Add, iterations, lanes);
        }
        let mut finals = Vec::new();
        for ((reduction, accumulator), &(home, node)) in
            vector.reductions.iter().zip(&round.accumulators).zip(&body.carried)
        {
            let mut total = self.read_home(home, body.graph[node].ty, &locate);
            if let Some(steady) = reduction.steady {
                let (steady, b) = (before.value_of(&mut self.guard, steady), &mut self.guard.b);
                let times = b.resize(iterations, b.func.width(total));
                let more = b.int(IntOp::Mul, times, steady);
                total = b.int(IntOp::Add, total, more);
            }
            finals.push(accumulator.map_or(total, |(number, ty)| {
                gather(&mut self.guard.b, reduction, total, &carried[number], ty)
            }));
        }

        let mut state = self.counters_after(iterations);
        if !body.echoes.is_empty() {
            let locate = at(self.round_addresses(strip, &round.program.kernel.strides, counter));
            let mut after = self.evaluator(body, &locate, vec![FxHashMap::default()]);
            state.extend(
                body.echoes
                    .iter()
                    .map(|&(param, load)| (param, after.value_of(&mut self.guard, load))),
            );
        }
        let has_left =
            (!body.leaves.is_empty()).then(|| self.guard.b.compare(Cmp::Ne, counter, strip.end));
        self.hand_over(body, &locate, Progress { iterations, state, finals, has_left });
    }

    pub(super) fn evaluator<'e>(
        &self,
        body: &'e Body,
        locate: &'e dyn Fn(Spot, u32) -> (Value, u64),
        frames: Vec<FxHashMap<Value, Value>>,
    ) -> Evaluator<'e>
    where
        Self: 'e,
    {
        Evaluator {
            graph: &body.graph,
            streams: &self.plan.streams,
            frames,
            locate,
            known: FxHashMap::default(),
        }
    }

    pub(super) fn read_home(
        &mut self,
        home: Home,
        ty: Type,
        locate: &dyn Fn(Spot, u32) -> (Value, u64),
    ) -> Value {
        match home {
            Home::Param(param) => self.guard.now[&param],
            Home::Cell(spot, kind) => {
                self.plan.streams[spot.stream].load(&mut self.guard.b, kind, locate(spot, 0))
            }
            Home::Global(global) => self.guard.b.value(Op::GlobalGet(global), &[], ty),
        }
    }

    /// The value of each counter among the header's parameters, after some iterations.
    pub(super) fn counters_after(&mut self, iterations: Value) -> FxHashMap<Value, Value> {
        let params = self.guard.b.func[self.plan.region.header()].params.clone();
        self.guard.counters_after(&params, iterations)
    }

    /// Writes the cells back, and goes on where the original would.
    pub(super) fn hand_over(
        &mut self,
        body: &Body,
        locate: &dyn Fn(Spot, u32) -> (Value, u64),
        progress: Progress,
    ) {
        let (plan, Progress { iterations, mut state, finals, has_left }) = (self.plan, progress);
        let earlier = self.guard.b.int_imm(IntOp::Add, iterations, u64::MAX);
        let mut frame = self.guard.now.clone();
        frame.extend(self.counters_after(earlier));
        let mut last = self.evaluator(body, locate, vec![frame]);
        let mut value_of = |this: &mut Self, id: Id| match offset_from_carried(body, id) {
            Some((number, 0)) => finals[number],
            Some((number, amount)) => this.guard.b.int_imm(IntOp::Add, finals[number], amount),
            None => last.value_of(&mut this.guard, id),
        };
        let results: Vec<_> =
            body.results.iter().map(|&(home, id)| (home, value_of(self, id))).collect();
        let exit_args: Option<Values> = body
            .exit_args
            .as_ref()
            .map(|args| args.iter().map(|&arg| value_of(self, arg)).collect());
        for (home, value) in results {
            let b = &mut self.guard.b;
            match home {
                Home::Param(param) => _ = state.insert(param, value),
                Home::Cell(spot, kind) => {
                    _ = plan.streams[spot.stream].access(b, kind, locate(spot, 0), 0, Some(value))
                }
                Home::Global(global) => b.effect(Op::GlobalSet(global), &[value]),
            }
        }
        self.state =
            self.func()[plan.region.header()].params.iter().map(|param| state[param]).collect();

        if let Some(has_left) = has_left {
            // The slow copy takes the round in which that happens.
            self.slow_if(has_left, |b| b.func.int(Width::W32, plan.unroll + BACK_OFF));
        }
        if let (Some(args), Some(exit)) = (exit_args, plan.last_exit.map(|last| &plan.exits[last]))
        {
            let fails = self.guard.within(&mut last.frames[0], |guard| exit.test.fails(guard));
            let to = self.func()[exit.block].terminator.edges[1 - exit.stay].to;
            self.branch_away(fails, Edge::with(to, args));
        }
        let (block, again) = (self.guard.b.block, Edge::new(self.next_iteration(), &self.state));
        self.set_wait(block, 0);
        self.func()[block].terminator = Terminator::jump(again);
    }
}

/// What some iterations have come to.
pub(super) struct Progress {
    /// At least one, unless `has_left`.
    pub iterations: Value,
    /// The header's parameters that are not carried variables.
    pub state: FxHashMap<Value, Value>,
    /// The carried variables.
    pub finals: Vec<Value>,
    /// Not zero if the next round has to go to the slow copy.
    pub has_left: Option<Value>,
}

/// Combines `start` with all lanes of the `groups`, which have type `ty`.
fn gather(
    b: &mut Builder,
    reduction: &Reduction,
    start: Value,
    groups: &[Value],
    ty: Type,
) -> Value {
    let combine = |b: &mut Builder, x, y| match reduction.combine {
        Combine::Int(op) => b.int(op, x, y),
        Combine::Pick(cmp) => pick(b, cmp, x, y),
    };
    let width = size_of(ty);
    let mut lanes = Vec::new();
    if let Some(op) = reduction.combine.on_lanes(width) {
        let mut merge = |x, y| b.value(Op::Numeric(op), &[x, y], Type::V128);
        let mut vector = groups[1..].iter().fold(groups[0], |x, &y| merge(x, y));
        for distance in [8, 4].into_iter().filter(|&distance| distance >= width) {
            let swap = Op::Shuffle(std::array::from_fn(|byte| (byte ^ distance) as u8));
            let swapped = b.value(swap, &[vector, vector], Type::V128);
            vector = b.value(Op::Numeric(op), &[vector, swapped], Type::V128);
        }
        lanes.push(lane_of(b, vector, ty, 0));
    } else {
        let all = groups.iter().flat_map(|&group| (0..16 / width).map(move |lane| (group, lane)));
        lanes.extend(all.map(|(group, lane)| lane_of(b, group, ty, lane)));
    }
    if ty != reduction.ty {
        lanes[0] = b.value(Op::Numeric(Numeric::I64ExtendI32S), &[lanes[0]], Type::I64);
    }
    lanes.into_iter().fold(start, |total, lane| combine(b, total, lane))
}
