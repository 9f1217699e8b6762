//! Vectorization: a fast copy that runs several iterations at once.
//!
//! Needs canonical loops, and is a client of versioning. The guard has shown that a strip's accesses
//! are in bounds and that no check fires, so nothing in it can trap or be seen by the host. Only its
//! end state matters, and that is the original's if the order of dependent accesses is kept.
//!
//! | module | job |
//! |---|---|
//! | `body`, `graph`, `interval` | one iteration as expressions |
//! | `dependence`, `reduction` | what links the iterations, through memory and through values |
//! | `round`, `pack`, `masks`, `widths`, `memory`, `lanes`, `steps` | expressions into the lanes of a kernel |
//! | `emit`, `strip` | the kernel and the code around it, in the function |
//! | `ahead`, `forecast`, `queue` | lanes from the loop around, for an inner loop whose order has to stay |
//! | `columns` | the same for inner loops that store, with a guard of its own |

pub mod ahead;
mod body;
pub mod columns;
mod dependence;
mod emit;
mod forecast;
mod graph;
mod interval;
mod lanes;
mod masks;
mod memory;
mod pack;
mod queue;
mod reduction;
mod round;
mod steps;
mod strip;
mod widths;

use super::Refusal;
use super::exits::Test;
use super::overlap::Overlaps;
use super::plan::Plan;
use super::streams::Stream;
use crate::analysis::{Cfg, Ranges};
use crate::ir::{Action, Function, Kernel, Op};
use crate::target::Vectors;
use body::{Body, Home};
use graph::{Form, Id};
use reduction::Reduction;
use round::Round;

const RECURRENCE: Refusal = "a value depends on the last iteration's, and its order matters";

pub struct VectorPlan {
    body: Body,
    /// One for each of the body's carried variables.
    reductions: Vec<Reduction>,
    round: Round,
    /// The most rounds in a strip.
    pub most_rounds: u64,
}

/// Gives `plan`, which has a stream for every access that can have one, a vector fast copy.
pub fn plan(func: &Function, cfg: &Cfg, plan: &mut Plan, vectors: &Vectors) -> Result<(), Refusal> {
    let mut body = read_body(func, cfg, plan)?;
    // What stands in the way of a round of one iteration stands in the way of any.
    Overlaps::find(&body, &plan.streams, 1)?;
    let mut reductions = Vec::new();
    for (home, now) in body.carried.clone() {
        let next = body.result_of(home).ok_or("a cell has two types")?;
        let found = Reduction::find(&mut body.graph, now, next);
        reductions.push(found.ok_or(RECURRENCE)?);
    }
    let stored =
        body.stores.iter().flat_map(|store| store.condition.into_iter().chain([store.value]));
    if stored.chain(body.leaves.iter().copied()).any(|id| body.graph[id].carried != 0) {
        return Err(RECURRENCE);
    }
    let has_cells = body.results.iter().any(|(home, _)| !matches!(home, Home::Param(_)));
    if has_cells && !body.leaves.is_empty() {
        return Err("the loop keeps a cell in memory, and can end at any time");
    }

    let narrowest =
        body.touches.iter().filter(|touch| !plan.streams[touch.spot.stream].step.is_zero());
    let narrowest = narrowest.map(|touch| touch.kind.size() as usize).min().unwrap_or(4);
    // A call to a wide kernel is too dear for a loop that may end at once.
    let widest = if plan.ends_early { 1 } else { vectors.groups };
    let shapes = (1..=widest).rev().flat_map(|groups| [(groups, narrowest), (groups, 4)]);
    let mut shapes = shapes.filter(|&(groups, floor)| floor <= narrowest && 16 * groups > floor);
    let mut refusal = "an operator or a pattern of access has no vector form";
    let found = shapes.find_map(|(groups, floor)| {
        let round = Round::pack(
            &mut body,
            &reductions,
            plan,
            Ranges { func, cfg: Some(cfg) },
            (groups, floor),
        )?;
        let is_too_long = plan
            .known_trips
            .is_some_and(|trips| trips < round.iterations || trips % round.iterations * 3 > trips);
        if groups > 1 && (is_too_long || !(vectors.accepts)(&round.program.kernel)) {
            return None;
        }
        let overlaps = Overlaps::find(&body, &plan.streams, round.iterations);
        Some((round, overlaps.map_err(|why| refusal = why).ok()?))
    });
    let (mut round, mut overlaps) = found.ok_or(refusal)?;
    if let Some(wider) = pair_rounds(plan, &body, &reductions, &mut round, vectors) {
        overlaps = wider;
    }

    let narrow_sums = reductions.iter().filter_map(|reduction| reduction.narrow_for(&body.graph));
    let most_rounds =
        narrow_sums.map(|iterations| iterations / round.iterations).min().unwrap_or(u64::MAX);
    (plan.unroll, plan.counter_step) = (round.iterations, round.program.kernel.counter_step);
    plan.includes_last_test = body.exit_args.is_some();
    let is_polled = plan.polls.fuel.is_some() || plan.polls.epoch;
    plan.resumes = (is_polled && !plan.is_short())
        || !body.leaves.is_empty()
        || !body.echoes.is_empty()
        || plan.steady.count() > 0
        || overlaps.can_clear()
        || most_rounds != u64::MAX;
    plan.overlaps = overlaps;
    plan.vector = Some(VectorPlan { body, reductions, round, most_rounds });
    Ok(())
}

/// Lets two rounds run as one where the machine can, and gives the overlaps that this forbids.
/// The rounds themselves stay as they are, so a short run and a remainder lose nothing.
fn pair_rounds(
    plan: &mut Plan,
    body: &Body,
    reductions: &[Reduction],
    round: &mut Round,
    vectors: &Vectors,
) -> Option<Overlaps> {
    let (pair, kernel) = (2 * round.iterations, &mut round.program.kernel);
    let rises = |stream: &Stream| stream.step.as_signed().is_some_and(|step| step >= 0);
    if !(vectors.has_pairs && kernel.groups == vectors.groups)
        || plan.known_trips.is_some_and(|trips| trips < 2 * pair)
        || !plan.streams.iter().all(|stream| rises(stream) && stream.allows_unroll(pair))
    {
        return None;
    }
    let merge = |number: usize| {
        let mut gathered = reductions.iter().zip(&round.accumulators);
        gathered.find_map(|(reduction, accumulator)| {
            let (_, ty) = accumulator.filter(|accumulator| accumulator.0 == number)?;
            reduction.combine.on_lanes(lanes::size_of(ty))
        })
    };
    let merges = Some((0..kernel.carried.len()).map(merge).collect::<Option<_>>()?);
    let overlaps = Overlaps::find(body, &plan.streams, pair).ok()?;
    *kernel = Some(Kernel { merges, ..kernel.clone() }).filter(vectors.accepts)?;
    // Whatever the counter is clamped to, the round after it is then in bounds as well.
    for stream in &mut plan.streams {
        stream.include(0, stream.round_span(round.iterations + 1));
    }
    Some(overlaps)
}

/// Reads the body, and settles what can be known of its state after a strip.
fn read_body(func: &Function, cfg: &Cfg, plan: &mut Plan) -> Result<Body, Refusal> {
    if plan
        .streams
        .iter()
        .flat_map(|stream| &stream.members)
        .any(|member| !member.varying.is_empty())
    {
        return Err("an address has no stride");
    }
    let mut body = Body::read(func, cfg, plan)?;
    if !plan.streams.iter().all(|stream| stream.allows_unroll(1)) {
        return Err("an iteration reaches too far");
    }
    if !body.results.iter().all(|&(_, value)| is_known_after(&body, value)) {
        return Err("a cell is given a value that only the last iteration knows");
    }
    body.exit_args =
        body.exit_args.take().filter(|args| args.iter().all(|&arg| is_known_after(&body, arg)));
    plan.forbid_wrapping();
    for id in body.graph.ids() {
        if let Form::Affine(sum) = &body.graph[id].form {
            plan.require(Test::against_wrapping(&plan.induction, sum));
        }
    }
    Ok(body)
}

/// The carried variable whose next value differs from `id` by a constant, and that constant.
fn offset_from_carried(body: &Body, id: Id) -> Option<(usize, u64)> {
    let (base, amount) = body.graph.split_constant(id);
    body.carried.iter().enumerate().find_map(|(number, &(home, _))| {
        let (other, more) = body.graph.split_constant(body.result_of(home)?);
        (other == base).then_some((number, amount.wrapping_sub(more)))
    })
}

/// Whether the value that a node had in the last iteration of a strip can be worked out after it.
fn is_known_after(body: &Body, id: Id) -> bool {
    let node = &body.graph[id];
    node.is_uniform
        || matches!(node.form, Form::Affine(_))
        || offset_from_carried(body, id).is_some()
}

impl VectorPlan {
    pub fn kernel(&self) -> &Kernel {
        &self.round.program.kernel
    }

    /// About how many instructions go before and after a strip, beside the guard's own.
    pub fn setup_cost(&self) -> u64 {
        let kernel = self.kernel();
        let call = if kernel.groups > 1 { 30 + 2 * kernel.strides.len() } else { 0 };
        (call + 3 * kernel.inputs + 10 * kernel.carried.len()) as u64
    }
}

/// About how many instructions a round takes.
pub fn round_cost(kernel: &Kernel) -> u64 {
    use crate::ir::Numeric::*;
    let cost = |action: &Action| match action {
        Action::Input(_) | Action::Carried(_) | Action::Const(_) => 0,
        Action::Load(_, place, _) | Action::Store(place) => 1 + u64::from(!place.is_contiguous()),
        Action::StoreIf(..) => 6,
        Action::LeaveIf | Action::Apply(Op::Shuffle(_)) => 2,
        Action::Apply(Op::Numeric(I64x2Mul | F32x4Min | F32x4Max | F64x2Min | F64x2Max)) => 7,
        _ => 1,
    };
    4 + kernel.steps.iter().map(|step| cost(&step.action)).sum::<u64>()
}
