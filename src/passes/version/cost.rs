//! Decides whether a planned fast copy pays, and how soon its guard is tried.
//!
//! Costs are rough counts of machine instructions. Nothing here bears on soundness.

use super::cells::Cell;
use super::plan::Plan;
use super::streams::{Member, Stream};
use super::vector::ahead::AheadPlan;
use super::vector::round_cost;
use crate::analysis::{Atom, Linear, Ranges};
use crate::ir::{Function, IntOp, Op, Type, Value};
use crate::target::Target;

/// A fast copy has to save one instruction in this many.
const LEAST_SHARE: u64 = 6;
/// The most iterations that a loop may need in order to win back the cost of its guard.
const SLOWEST_PAYBACK: u64 = 32;
/// Where no explicit bounds check goes, what goes mostly ran in the shadow of other work. The
/// saving then counts for this much less.
const SHADOW: u64 = 4;
/// Among many loops, one with fewer accesses than this mostly copies or compares a few bytes.
const FEWEST_ACCESSES: usize = 3;
/// How many iterations a loop that can end at any time runs before its guard is first tried.
const WARM_UP: u64 = 4;
/// What it costs to wait for a stored value to come back from memory.
const FORWARDING: usize = 4;
/// What it costs to check and take a result that was computed ahead.
const TAKING_COST: u64 = 120;
/// From this many rounds on, an inner loop in vectors does better than looking ahead.
const RIVALS_ROUNDS: u64 = 10;

/// Refuses a plan that would not pay, or else keeps its guard away from short runs of the loop.
pub fn weigh(plan: &mut Plan, func: &Function, target: &Target) -> Result<(), &'static str> {
    // The engine's checks stay in Wasm, and `stretch` unrolls there with less of a guard.
    let is_metered = || plan.polls.fuel.is_some() && !is_remainder(plan, func);
    let is_checked_here = || plan.exits.iter().any(|exit| exit.is_rare(func)) || is_metered();
    if target.machine.is_none() && !is_checked_here() {
        return Err("the loop has no check of its own that a fast copy would lose");
    }
    let drops_checks = plan.streams.iter().any(|stream| is_checked(func, stream));
    let saving = saving_per_round(plan, func, target);
    if saving * LEAST_SHARE < plan.size * plan.unroll {
        return Err("a fast copy would save too little");
    }
    if !drops_checks && (plan.ends_early || plan.region.has_side_exits()) {
        return Err("the loop can end at any time, and has few checks to lose");
    }
    let is_strided =
        |inst| plan.streams.iter().flat_map(|s| &s.members).any(|member| member.inst == inst);
    let waits_for_memory = || {
        plan.region
            .insts(func)
            .any(|inst| matches!(func[inst].op, Op::Access(_)) && !is_strided(inst))
    };
    let has_own_checks = plan.exits.len() > 1;
    if !(drops_checks || has_own_checks || plan.polls.fuel.is_some() || plan.polls.epoch)
        && target.machine.is_some()
        && waits_for_memory()
    {
        return Err("the loop has no checks to lose, and addresses with no pattern");
    }
    let is_slight = plan.strided_accesses() < FEWEST_ACCESSES && plan.known_trips.is_none();
    if plan.is_one_of_many && is_slight && !has_own_checks {
        return Err("the function has many loops, and this one has little to lose");
    }
    let mut carried = func[plan.region.header()].params.iter().map(|&param| func.ty(param));
    let breaks_chain = plan.cells.iter().any(|cell| !cell.stores.is_empty());
    if !(drops_checks || has_own_checks || breaks_chain)
        && carried.any(|ty| ty == Type::F32 || ty == Type::F64)
    {
        return Err("the loop waits for a chain of floats, which hides what it would lose");
    }
    let discount = if drops_checks || breaks_chain { 1 } else { SHADOW };
    let payback = (guard_cost(plan) * plan.unroll).div_ceil(saving).max(plan.unroll);
    if payback > plan.known_trips.or(plan.mean_trips).map_or(SLOWEST_PAYBACK, |n| n / discount) {
        return Err("the loop is too short to pay for a guard");
    }
    if plan.last_exit.is_some() && plan.known_trips.is_none() {
        plan.fewest_iterations = payback * discount;
    }
    if plan.ends_early {
        plan.warm_up = WARM_UP;
    }
    Ok(())
}

/// Whether it runs what is left over from a loop that a compiler has unrolled. Then all that its
/// exit depends on starts near zero.
fn is_remainder(plan: &Plan, func: &Function) -> bool {
    let is_small = |value| Ranges { func, cfg: None }.of(value).max < SLOWEST_PAYBACK;
    let is_near_zero = |sum: &Linear| {
        let constant = Linear::constant(sum.width, sum.constant).as_signed();
        constant.is_some_and(|constant| constant.unsigned_abs() < SLOWEST_PAYBACK)
    };
    let starts_small = |&(atom, _): &(Value, u64)| {
        let first = match plan.induction.atom(atom) {
            Atom::Counter { .. } => func[plan.region.entry].args[func.param_slot(atom)],
            _ => atom,
        };
        let negated = func.producer(first).filter(|it| matches!(it.op, Op::Int(IntOp::Sub, _)));
        negated.map_or(is_small(first), |it| it.args.iter().all(|&arg| is_small(arg)))
    };
    let mut sums = plan.last_exit.into_iter().flat_map(|at| plan.exits[at].test.sums());
    plan.last_exit.is_some()
        && sums.all(|sum| is_near_zero(sum) && sum.terms.iter().all(starts_small))
}

/// As [`weigh`], for a plan with vectors.
pub fn weigh_vectors(plan: &mut Plan) -> Result<(), &'static str> {
    let vector = plan.vector.as_ref().expect("a plan with vectors");
    let (scalar, round) = (plan.size * plan.unroll, round_cost(vector.kernel()));
    if 3 * round > 2 * scalar {
        return Err("vectors would save too little");
    }
    if plan.region.has_side_exits() {
        return Err("some iterations make a call, and one is enough to stop a round");
    }
    if plan.ends_early && plan.unroll < 8 {
        return Err("the loop can end at any time, and few iterations fit in a vector");
    }
    let rounds = (guard_cost(plan) + vector.setup_cost()).div_ceil(scalar - round);
    plan.fewest_iterations = rounds * plan.unroll;
    // A mean hides the long runs, and those are where the time goes.
    let trips = plan.known_trips.or(plan.mean_trips.map(|mean| 2 * mean));
    if trips.is_some_and(|trips| trips < plan.fewest_iterations) {
        return Err("the loop is too short to pay for a guard");
    }
    if plan.ends_early {
        plan.warm_up = WARM_UP;
    }
    Ok(())
}

/// As [`weigh`], for a plan that looks ahead.
pub fn weigh_ahead(plan: &mut Plan) -> Result<(), &'static str> {
    plan.fewest_iterations = (TAKING_COST + 2 * guard_cost(plan)).div_ceil(plan.size);
    if plan.known_trips.or(plan.most_iterations).is_some_and(|most| most < plan.fewest_iterations) {
        return Err("the loop is too short to pay for a guard");
    }
    Ok(())
}

/// Leaves a plan that looks ahead only the runs that would be short for `rival`, which has the
/// inner loop itself in vectors and pays for its guard, its total and its remainder in each run.
pub fn weigh_against(plan: &mut Plan, rival: &Plan) -> Result<(), &'static str> {
    let most = RIVALS_ROUNDS * rival.unroll;
    if !plan.ahead.as_ref().is_some_and(AheadPlan::loads_whole_vectors)
        || plan.known_trips.is_some_and(|trips| trips > most || trips % rival.unroll == 0)
    {
        return Err("the inner loop itself goes better into vectors");
    }
    plan.most_iterations = Some(most);
    Ok(())
}

/// About how many instructions the function grows by.
pub fn growth(plan: &Plan) -> usize {
    let copy = match (&plan.vector, &plan.ahead) {
        (Some(vector), _) => round_cost(vector.kernel()) + vector.setup_cost(),
        (_, Some(ahead)) => (plan.size + 10) * u64::from(ahead.runs),
        _ => plan.size * plan.unroll,
    };
    (copy + guard_cost(plan)) as usize
}

/// Whether some member of the stream has an explicit bounds check.
pub fn is_checked(func: &Function, stream: &Stream) -> bool {
    check_cost(func, stream) > stream.members.len() as u64
}

/// What the members of a stream cost in an iteration of the slow copy, beside the accesses.
fn check_cost(func: &Function, stream: &Stream) -> u64 {
    let cost = |member: &Member| {
        let highest = func.width(func[member.inst].args[0]).mask();
        if stream.layout.faults_up_to(highest, member.access.reach()) { 1 } else { 4 }
    };
    stream.members.iter().map(cost).sum()
}

fn saving_per_round(plan: &Plan, func: &Function, target: &Target) -> u64 {
    let checks: u64 = plan.streams.iter().map(|stream| check_cost(func, stream)).sum();
    let polls = u64::from(plan.polls.fuel.is_some()) + 2 * u64::from(plan.polls.epoch);
    // A machine fuses a comparison with its branch. Wasm is billed for both.
    let exits = plan.exits.len() * if target.machine.is_some() { 1 } else { 2 };
    let reloads = |cell: &Cell| cell.loads.len() + FORWARDING * cell.stores.len();
    let cells = plan.cells.iter().map(reloads).sum::<usize>() as u64;
    let each_iteration = checks + polls + cells + (exits + plan.derived.len()) as u64;
    let moves = plan.streams.iter().any(|stream| !stream.step.is_zero());
    let clamps = moves && target.machine.as_ref().is_some_and(|machine| machine.spectre);
    (each_iteration * plan.unroll).saturating_sub(2 + 2 * u64::from(clamps))
}

fn guard_cost(plan: &Plan) -> u64 {
    let division = |divides: bool| 10 * u64::from(divides);
    let tests = plan.exits.iter().map(|exit| &exit.test).chain(&plan.no_wrap);
    let tests: u64 = tests.map(|test| 4 + division(test.divides_by_variable())).sum();
    let streams = plan.streams.iter().map(|s| 8 + division(s.step.as_signed().is_none()));
    let polls = 5 * u64::from(plan.polls.fuel.is_some()) + 4 * u64::from(plan.polls.epoch);
    6 + tests
        + streams.sum::<u64>()
        + polls
        + (plan.derived.len() + 8 * plan.steady.count() + 5 * plan.overlaps.count()) as u64
}
