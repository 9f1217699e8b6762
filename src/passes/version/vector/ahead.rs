//! Vectorizes across the outer loop of a nest, for inner loops whose own order has to stay: a float
//! sum, or any other recurrence.
//!
//! Needs canonical loops, and an inner loop that stores nowhere but in cells. Such a loop is a
//! function of its inputs and of memory. Where the outer loop comes to it, one kernel runs it for
//! this outer iteration and the next few, one in each lane, on guessed inputs. The results wait in a
//! queue, and each later iteration takes its own in place of running the loop.
//!
//! The outer loop is not reordered, so it keeps its stores, traps and checks, and may be
//! imperfect or triangular. Sound because a result is taken only if:
//!
//! - the inputs are the ones that it was computed for, and the loop has at least as many iterations;
//! - no store has touched what the kernel read, and the host has not run since;
//! - the loop would have run to its end with no check firing and every access in bounds.
//!
//! Where the runs differ in length, the kernel does what they have in common and the inner loop the
//! rest. Lanes past the outer loop's end only load, in bounds, and are dropped. A queue costs more
//! than it saves on a short inner loop, so a plain copy of the nest takes those.

use super::body::{Body, Home};
use super::forecast::{Forecast, Outer, Trend};
use super::graph::{Form, Id, Spot};
use super::lanes::size_of;
use super::pack::{Axis, Packer};
use super::steps::{Lane, Program, Steps};
use super::{offset_from_carried, read_body, round_cost};
use crate::analysis::{Atom, Cfg, EdgeId, Induction, Linear, Loop, Loops, Ranges};
use crate::ir::{Addressing, Block, Function, Inst, Op, State, Type, Value};
use crate::passes::loops::canonical::Nests;
use crate::passes::version::Refusal;
use crate::passes::version::overlap::Overlaps;
use crate::passes::version::plan::Plan;
use crate::passes::version::streams::{self, Stream};
use crate::target::Vectors;

/// How many runs of the loop are made at once, if their elements lie side by side.
const ADJACENT_RUNS: u32 = 16;
/// The same if each element takes a load of its own.
const SCATTERED_RUNS: u32 = 4;
const MOST_POINTERS: usize = 10;
const MOST_ACCUMULATORS: usize = 10;

pub struct AheadPlan {
    pub(super) body: Body,
    pub(super) program: Program,
    pub runs: u32,
    pub(super) forecast: Forecast,
    /// What the kernel is given: a parameter or an invariant, its value, and that value's trend.
    pub(super) inputs: Vec<(Value, Value, Trend)>,
    /// For each of the plan's streams. `None` for one with cells.
    pub(super) spreads: Vec<Option<Spread>>,
    /// The kernel's streams, each with the run whose start it has.
    pub(super) pointers: Vec<(Stream, u32)>,
    /// For each carried variable.
    pub(super) results: Vec<Places>,
    /// The edge into the outer loop.
    pub(super) outer_entry: EdgeId,
    /// About what the inner loop's test is made of in the first run.
    pub(super) first_test: Vec<(Value, Linear)>,
    /// If its length changes from run to run: what that test is made of, as in `inputs`.
    pub(super) varying_test: Option<Vec<(Value, Value)>>,
    pub(super) nest: Nest,
    pub(super) fork: Fork,
}

impl AheadPlan {
    pub fn loads_whole_vectors(&self) -> bool {
        self.runs > SCATTERED_RUNS
    }
}

/// The loop that gets a plain copy for short runs: the nest, or one around it.
pub(super) struct Fork {
    pub entry: EdgeId,
    pub blocks: Vec<Block>,
}

/// The carried vectors and their groups that hold a variable, in the order of the runs.
type Places = Vec<(usize, usize)>;

/// How the runs of a stream lie.
#[derive(Clone, Copy)]
pub struct Spread {
    /// The first of its pointers.
    pub pointer: usize,
    /// From one run to the next, if they share that pointer.
    pub distance: Option<i64>,
}

impl Spread {
    /// The pointer and the offset from it at which a run starts.
    pub fn locate(self, runs: u32, run: u32) -> (usize, u64) {
        match self.distance {
            Some(distance) => {
                let position = if distance < 0 { runs - 1 - run } else { run };
                (self.pointer, distance.unsigned_abs() * u64::from(position))
            }
            None => (self.pointer + run as usize, 0),
        }
    }
}

/// The blocks of the loop around `inner`, in reverse postorder, and its stores outside `inner`.
pub struct Nest {
    pub(super) blocks: Vec<Block>,
    pub(super) stores: Vec<(Block, Inst)>,
    /// The blocks of each small loop that holds it and no other loop, from the inside out.
    shells: Vec<Vec<Block>>,
}

impl Nest {
    pub fn new(
        func: &Function,
        cfg: &Cfg,
        (loops, nests): (&Loops, &Nests),
        outer: Loop,
        inner: Loop,
    ) -> Result<Nest, Refusal> {
        let children = loops.children(outer);
        // A queue does not see the stores that another one's code makes, so a nest has only one.
        let size = |&child: &Loop| {
            loops.own_blocks(child).iter().map(|&block| func[block].insts.len()).sum::<usize>()
        };
        if children.iter().max_by_key(|child| size(child)) != Some(&inner) {
            return Err("a larger loop is beside it");
        }
        if !children.iter().all(|&child| loops.is_leaf(child)) {
            return Err("the loop around it holds a deeper nest");
        }
        let in_order = |this: Loop| {
            let mut blocks = loops.all_blocks(this);
            blocks.sort_unstable_by_key(|&block| cfg.rank(block));
            blocks
        };
        let is_shell = |&this: &Loop| nests.is_small(this) && loops.children(this).len() == 1;
        let shell_of = |&this: &Loop| loops.parent(this).filter(is_shell);
        let shells = std::iter::successors(shell_of(&outer), shell_of).map(in_order).collect();
        let mut nest = Nest { blocks: in_order(outer), stores: Vec::new(), shells };
        for &this in [outer].iter().chain(children).filter(|&&this| this != inner) {
            let blocks = loops.own_blocks(this);
            let moves = |index| {
                this != outer && blocks.iter().any(|&b| func.values_in(b).any(|v| v == index))
            };
            for (block, inst) in
                blocks.iter().flat_map(|&b| func[b].insts.iter().map(move |&inst| (b, inst)))
            {
                match func[inst].op {
                    op if !op.effects().writes.overlaps(State::MEMORY) => {}
                    Op::FuelCheck | Op::EpochCheck => {}
                    Op::Access(access) if access.shared => return Err("the memory is shared"),
                    Op::Access(access)
                        if access.addressing == Addressing::Index && !moves(func[inst].args[0]) =>
                    {
                        nest.stores.push((block, inst));
                    }
                    _ => return Err("the loop around it makes a call, or stores a whole range"),
                }
            }
        }
        Ok(nest)
    }

    /// The outermost loop before which `sums` can be evaluated: the edge into it, and its blocks.
    fn outermost(&self, func: &Function, cfg: &Cfg, sums: &[(Value, Linear)]) -> Fork {
        let is_used = |value| sums.iter().flat_map(|(_, sum)| &sum.terms).any(|t| t.0 == value);
        let is_before =
            |blocks: &&Vec<Block>| !blocks.iter().any(|&b| func.values_in(b).any(is_used));
        let blocks = self.shells.iter().take_while(is_before).last().unwrap_or(&self.blocks);
        Fork { entry: cfg.incoming(blocks[0])[0], blocks: blocks.clone() }
    }
}

/// Gives `plan`, which has a stream for every access that can have one, a queue of results.
pub fn plan(
    func: &Function,
    cfg: &Cfg,
    plan: &mut Plan,
    nest: Nest,
    vectors: &Vectors,
) -> Result<(), Refusal> {
    const STORES: Refusal = "the inner loop stores to a stream";
    // This spares most loops the reading of their bodies.
    let moving = plan.streams.iter().filter(|stream| !stream.step.is_zero());
    if moving.flat_map(|stream| &stream.members).any(|member| member.access.kind.is_store()) {
        return Err(STORES);
    }
    let mut body = read_body(func, cfg, plan)?;
    if !body.stores.is_empty() {
        return Err(STORES);
    }
    if !body.leaves.is_empty() || body.exit_args.is_none() {
        return Err("the inner loop can end at any time, or leaves more than its results");
    }
    // Taking a result makes a pointer to the cells, and to nothing else.
    let left = body.results.iter().map(|result| &result.1).chain(body.exit_args.iter().flatten());
    let worked_out = left.copied().filter(|&id| offset_from_carried(&body, id).is_none());
    if reached(&body, worked_out.collect()).any(|form| matches!(form, Form::Load(..))) {
        return Err("the inner loop leaves a value that it loads");
    }
    let is_scalar = |ty: Type| ty != Type::V128 && !ty.is_reference_type();
    let is_plain = |&(home, node): &(Home, Id)| {
        is_scalar(body.graph[node].ty) && !matches!(home, Home::Global(_))
    };
    let has_globals =
        body.graph.ids().any(|id| matches!(body.graph[id].form, Form::Global(Op::GlobalGet(_))));
    let meters_paths =
        plan.polls.fuel.is_some_and(|(fuel, _)| *plan.induction.atom(fuel) == Atom::Varying);
    if body.carried.is_empty()
        || !body.carried.iter().all(is_plain)
        || has_globals
        || meters_paths
        || !body.echoes.is_empty()
        || !plan.no_wrap.is_empty()
    {
        return Err("the inner loop carries nothing that a lane can hold");
    }
    // This refuses cells that overlap in part. The guard keeps the rest apart from all that is read.
    Overlaps::find(&body, &plan.streams, 1)?;
    let is_cell = |spot: Spot| body.touches.iter().any(|t| t.spot == spot && t.kind.is_store());
    let holds_cells: Vec<bool> = (0..plan.streams.len())
        .map(|at| body.touches.iter().any(|t| t.spot.stream == at && t.kind.is_store()))
        .collect();
    if holds_cells.iter().filter(|&&holds| holds).count() > 1
        || body.touches.iter().any(|t| holds_cells[t.spot.stream] && !is_cell(t.spot))
    {
        return Err("the inner loop stores beside what it reads");
    }

    let values = nest.blocks.iter().flat_map(|&block| func.values_in(block)).collect();
    let outer_entry = cfg.incoming(nest.blocks[0])[0];
    let outer = Outer {
        func,
        cfg,
        entry: outer_entry,
        induction: Induction::new(func, cfg, &nest.blocks, &[]),
        values,
    };
    let mut survey = Survey { plan, outer, forecast: Forecast::default(), inputs: Vec::new() };
    let exit = &plan.exits[plan.last_exit.unwrap_or(0)];
    if !exit.is_plain(func, &plan.induction) {
        return Err("the inner loop's bound moves");
    }
    let [moving, bound, step] = exit.test.sums().map(|sum| survey.drift(sum));
    let varies = moving.is_none() || moving != bound;
    // Where LLVM peels a number of iterations that changes too, no guess would hold.
    if step.is_none_or(|drift| !drift.is_zero()) || (varies && survey.forecast.crosses_merges) {
        return Err("the inner loop's length changes irregularly from one run to the next");
    }
    let tested: Vec<_> = survey.inputs.drain(..).map(|(input, value, _)| (input, value)).collect();
    let first_test =
        tested.iter().map(|&(input, value)| Some((input, survey.outer.estimate_first(value)?)));
    let first_test: Vec<_> = first_test
        .collect::<Option<_>>()
        .ok_or("the inner loop's length is not known before the nest")?;
    let mut distances = Vec::new();
    for stream in &plan.streams {
        if survey.drift(&stream.step).is_none_or(|drift| !drift.is_zero()) {
            return Err("a stride changes from one run to the next");
        }
        distances.push(survey.drift(&stream.start).and_then(|drift| drift.as_signed()));
    }

    let moving =
        || body.touches.iter().filter(|touch| !plan.streams[touch.spot.stream].step.is_zero());
    let is_adjacent = moving().all(|t| {
        distances[t.spot.stream].is_some_and(|d| d == 0 || d.unsigned_abs() == t.kind.size())
    });
    let sizes = moving().map(|touch| touch.kind.size() as usize);
    let narrowest = sizes
        .chain(body.carried.iter().map(|&(_, node)| size_of(body.graph[node].ty)))
        .min()
        .unwrap_or(8);
    let widest = if is_adjacent { vectors.groups } else { 1 };
    let counter_step = streams::counter_step(&plan.streams, 1, Ranges { func, cfg: Some(cfg) });
    let shapes =
        (1..=widest).rev().flat_map(|groups| [(groups, narrowest), (groups, narrowest.min(4))]);
    let shapes = shapes.flat_map(|shape| {
        [ADJACENT_RUNS, ADJACENT_RUNS / 2, SCATTERED_RUNS].map(|runs| (shape, runs))
    });
    let mut shapes = shapes.filter(|&((groups, floor), runs)| {
        (is_adjacent || runs == SCATTERED_RUNS)
            && (runs as usize).is_multiple_of(groups * 16 / floor)
    });
    let packed = shapes.find_map(|((groups, floor), runs)| {
        let (spreads, pointers) = spread_out(plan, &distances, &holds_cells, runs)?;
        let (program, results) =
            pack(&mut body, plan, (&spreads, &pointers), (groups, floor, runs), counter_step)?;
        let kernel = &program.kernel;
        let is_good = kernel.carried.len() <= MOST_ACCUMULATORS
            && 3 * round_cost(kernel) <= 2 * plan.size * u64::from(runs);
        (is_good && (groups == 1 || (vectors.accepts)(kernel)))
            .then_some((runs, spreads, pointers, program, results))
    });
    let (runs, spreads, pointers, program, results) =
        packed.ok_or("an operator or a pattern of access has no vector form")?;

    let lanes = program.inputs.iter().chain(&program.starts).flat_map(|scalars| &scalars.lanes);
    survey.note_nodes(&body, lanes.map(|&(id, _)| id).collect());
    let Survey { forecast, inputs, .. } = survey;
    if inputs.iter().any(|(_, value, trend)| *trend != Trend::Fixed && !is_scalar(func.ty(*value)))
    {
        return Err("the inner loop is given a vector");
    }
    (plan.counter_step, plan.includes_last_test, plan.resumes) =
        (program.kernel.counter_step, true, false);
    plan.ahead = Some(AheadPlan {
        body,
        program,
        runs,
        forecast,
        inputs,
        spreads,
        pointers,
        results,
        outer_entry,
        fork: nest.outermost(func, cfg, &first_test),
        first_test,
        varying_test: varies.then_some(tested),
        nest,
    });
    Ok(())
}

/// Finds the inputs of the inner loop, and their trends.
struct Survey<'a> {
    plan: &'a Plan,
    outer: Outer<'a>,
    forecast: Forecast,
    inputs: Vec<(Value, Value, Trend)>,
}

impl Survey<'_> {
    fn note(&mut self, input: Value) -> Trend {
        let (func, region) = (self.outer.func, &self.plan.region);
        let slot = func[region.header()].params.iter().position(|&param| param == input);
        let value = slot.map_or(input, |slot| func[region.entry].args[slot]);
        let trend = self.forecast.trend(&self.outer, value);
        if self.inputs.iter().all(|other| other.0 != input) {
            self.inputs.push((input, value, trend.clone()));
        }
        trend
    }

    /// How far a sum's first value moves from one run to the next. Notes all its inputs.
    fn drift(&mut self, sum: &Linear) -> Option<Linear> {
        let mut total = Some(Linear::constant(sum.width, 0));
        for &(atom, factor) in &sum.terms {
            if let Atom::Widened { narrow, .. } = self.plan.induction.atom(atom) {
                self.drift(narrow);
                total = None;
                continue;
            }
            match self.note(atom) {
                Trend::Fixed | Trend::Same => {}
                Trend::Steps(step) => total = total.map(|total| total.plus(factor, &step)),
                Trend::Derived => total = None,
            }
        }
        total
    }

    fn note_nodes(&mut self, body: &Body, nodes: Vec<Id>) {
        for form in reached(body, nodes) {
            match form {
                Form::Affine(sum) => _ = self.drift(sum),
                &Form::Outside(value) => _ = self.note(value),
                &Form::Carried(number) if let Home::Param(param) = body.carried[number].0 => {
                    _ = self.note(param)
                }
                _ => {}
            }
        }
    }
}

/// The forms of these nodes and of all that they are made of.
fn reached(body: &Body, mut work: Vec<Id>) -> impl Iterator<Item = &Form> {
    let mut seen = rustc_hash::FxHashSet::default();
    std::iter::from_fn(move || {
        let id = std::iter::from_fn(|| work.pop()).find(|&id| seen.insert(id))?;
        work.extend(&body.graph[id].args);
        Some(&body.graph[id].form)
    })
}

type Spreads = (Vec<Option<Spread>>, Vec<(Stream, u32)>);

/// Gives runs that are near each other one stream, and others one each.
fn spread_out(
    plan: &Plan,
    distances: &[Option<i64>],
    holds_cells: &[bool],
    runs: u32,
) -> Option<Spreads> {
    let (mut spreads, mut pointers) = (Vec::new(), Vec::new());
    for ((stream, distance), &holds_cells) in plan.streams.iter().zip(distances).zip(holds_cells) {
        let shared = distance
            .and_then(|distance| stream.stretched(distance.checked_mul(i64::from(runs - 1))?));
        let spread =
            Spread { pointer: pointers.len(), distance: distance.filter(|_| shared.is_some()) };
        spreads.push((!holds_cells).then_some(spread));
        match shared {
            _ if holds_cells => {}
            Some(shared) => pointers.push((shared, 0)),
            None => pointers.extend((0..runs).map(|run| (stream.clone(), run))),
        }
    }
    (pointers.len() <= MOST_POINTERS).then_some((spreads, pointers))
}

fn pack(
    body: &mut Body,
    plan: &Plan,
    (spreads, pointers): (&[Option<Spread>], &[(Stream, u32)]),
    (groups, floor, runs): (usize, usize, u32),
    counter_step: u64,
) -> Option<(Program, Vec<Places>)> {
    let locate = |spot: Spot, run: u32| {
        let (pointer, offset) = spreads[spot.stream].expect("cells are carried").locate(runs, run);
        (pointer, offset + spot.displacement)
    };
    let variables: Vec<(Id, Id)> = body
        .carried
        .iter()
        .map(|&(home, now)| Some((now, body.result_of(home)?)))
        .collect::<Option<_>>()?;
    let mut packer = Packer {
        graph: &mut body.graph,
        induction: &plan.induction,
        axis: Axis::Runs,
        locate: &locate,
        spans: pointers.iter().map(|(stream, _)| stream.round_span(1)).collect(),
        floor,
        steps: Steps::new(groups),
        done: Default::default(),
        masks: Default::default(),
    };
    let mut results = vec![Vec::new(); variables.len()];
    for chunk in Vec::from_iter(0..runs).chunks(groups * packer.group_size()) {
        let pack = |id: Id| chunk.iter().map(|&run| (id, run)).collect::<Vec<Lane>>();
        let mut numbers = Vec::new();
        for (&(now, _), results) in variables.iter().zip(&mut results) {
            let width = size_of(packer.graph[now].ty);
            let carry = |part| packer.steps.carry(packer.scalars(&pack(now), width, part));
            let (own, parts): (Vec<usize>, _) = (0..width / floor).map(carry).unzip();
            packer.done.insert((pack(now), width), parts);
            results.extend(
                (0..groups).flat_map(|group| own.iter().map(move |&number| (number, group))),
            );
            numbers.push(own);
        }
        for (&(now, next), own) in variables.iter().zip(numbers) {
            let parts = packer.value(&pack(next), size_of(packer.graph[now].ty))?;
            own.into_iter().zip(parts).for_each(|(number, part)| packer.steps.nexts[number] = part);
        }
    }
    let strides = pointers.iter().map(|(stream, _)| stream.stride(1, counter_step)).collect();
    Some((packer.steps.finish(strides, counter_step), results))
}
