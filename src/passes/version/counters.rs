//! Leaves a leaf loop that has no fast copy only the counters that it needs.
//!
//! Needs nothing. A counter that only decides the exit gives way to one that the body uses, or else
//! runs down to zero. One that is only wanted after the loop, or that keeps a constant distance from
//! another, is computed from that other. If a loop does nothing but count, and is sure to end, it
//! starts at its last iteration.
//!
//! Sound in wrapping arithmetic, with no guard: after `n` iterations each counter has moved by `n`
//! steps, and where one step is a multiple of another, so is the distance.

use super::build::inverse;
use super::exits::{self, Exit};
use super::guard::Guard;
use super::region::Region;
use crate::analysis::{Atom, Cfg, Induction, Linear, Loops};
use crate::ir::{Block, Builder, Cmp, Function, IntOp, Terminator, Value};
use crate::passes::edit::{Editor, split_edge};
use crate::passes::loops::body::Body;
use crate::passes::{Context, Outcome};

pub fn run(func: &mut Function, cx: &mut Context) -> Outcome {
    let cfg = Cfg::new(func);
    let loops = Loops::new(func, &cfg);
    let mut plans = Vec::new();
    for this in loops.all() {
        let Some(body) = Body::of(func, &loops, this) else { continue };
        let Some(region) = Region::whole(func, &cfg, body.blocks) else { continue };
        let induction = Induction::with_checks(func, &cfg, body.blocks);
        let plan = Plan::new(func, &region, &induction, cx.target.machine.is_some());
        if (plan.exit.is_some() || !plan.derived.is_empty())
            && cx.gate.allow(func[body.header()].offset, &plan)
        {
            plans.push((plan, region, induction));
        }
    }
    if plans.is_empty() {
        return Ok(());
    }
    // Later loops come first, so an exit that is the entry of another is not renumbered before its turn.
    let mut editor = Editor::default();
    plans
        .iter()
        .for_each(|(plan, region, induction)| plan.apply(func, &mut editor, region, induction));
    editor.finish(func)
}

struct Plan {
    /// The exit that gets a new test, and the step of what that tests.
    exit: Option<(Exit, Linear)>,
    /// The counter that it tests, unless that is a new one that runs to zero.
    tested: Option<Value>,
    /// Counters that go, each with the one that it follows from. `None` is the new one.
    derived: Vec<(Value, Option<Value>)>,
    skips_to_end: bool,
}

fn step_of(induction: &Induction, counter: Value) -> Option<&Linear> {
    if let Atom::Counter { step } = induction.atom(counter) { Some(step) } else { None }
}

/// What `base`, a constant, has to be multiplied by to give `step`, in wrapping arithmetic. That
/// takes a `step` that is no wider, and has as many low zero bits.
fn ratio(step: &Linear, base: &Linear) -> Option<Linear> {
    let zeros = base.as_signed().filter(|&base| base != 0)?.trailing_zeros();
    let mut step = step.clone();
    let is_multiple = step.terms.iter().all(|term| term.1.trailing_zeros() >= zeros)
        && step.constant.trailing_zeros() >= zeros
        && step.width.bits() <= base.width.bits();
    let divide = |bits: u64| (step.width.signed(bits) >> zeros).cast_unsigned() & step.width.mask();
    let (constant, terms) =
        (divide(step.constant), step.terms.iter().map(|t| (t.0, divide(t.1))).collect());
    (step.constant, step.terms) = (constant, terms);
    is_multiple
        .then(|| step.times(inverse((base.width.signed(base.constant) >> zeros).cast_unsigned())))
}

impl Plan {
    fn new(func: &Function, region: &Region, induction: &Induction, is_native: bool) -> Plan {
        let step = |counter| step_of(induction, counter);
        let exits =
            exits::find(func, induction, region).into_iter().filter(|exit| !exit.is_rare(func));
        let mut exit =
            exits.filter_map(|exit| Some((exit.test.pace(induction)?, exit))).next_back();
        let idle_without = |exit: Option<Block>| {
            region.idle_counters(func, induction, |_| Some(0), |block| Some(block) == exit, [])
        };
        let mut idle = idle_without(exit.as_ref().map(|(_, exit)| exit.block));
        let params = &func[region.header()].params;
        let does_nothing = idle.len() == params.len()
            && region.insts(func).all(|inst| func.effects(inst).is_removable())
            && region.blocks.iter().filter(|&&b| func[b].terminator.edges.len() > 1).count() == 1;

        let (mut tested, mut skips_to_end) = (None, false);
        if let Some((pace, Exit { test, .. })) = &exit {
            let moves_alike = |counter: &Value| {
                !idle.contains(counter)
                    && step(*counter)
                        .is_some_and(|own| ratio(own, pace).and(ratio(pace, own)).is_some())
            };
            tested = params.iter().copied().find(moves_alike);
            let follows =
                |counter: &Value| step(*counter).is_some_and(|own| ratio(own, pace).is_some());
            let mut own =
                test.sums()[0].terms.iter().map(|term| term.0).filter(|&atom| step(atom).is_some());
            skips_to_end = does_nothing && pace.constant % 2 == 1 && params.iter().all(follows);
            // A machine compares with a constant as cheaply as with zero.
            let gains =
                tested.is_some() || skips_to_end || !test.has_free_bound(induction, is_native);
            if !(gains && own.all(|counter| idle.contains(&counter) && follows(&counter))) {
                (exit, tested, skips_to_end) = (None, None, false);
                idle = idle_without(None);
            }
        }

        let new_pace = exit.as_ref().map(|(pace, _)| pace).filter(|_| tested.is_none());
        let mut kept: Vec<Value> = Vec::new();
        let mut derived = Vec::new();
        let start =
            |counter| induction.sum(func, func[region.entry].args[func.param_slot(counter)]);
        let busy = params.iter().filter(|counter| !idle.contains(counter));
        for &counter in busy.chain(&idle) {
            let Some(own) = step(counter) else { continue };
            let is_idle = idle.contains(&counter);
            let leads =
                |&&other: &&Value| match step(other).filter(|base| ratio(own, base).is_some()) {
                    Some(base) if !is_idle => {
                        base == own && start(counter).minus(&start(other)).terms.is_empty()
                    }
                    base => base.is_some(),
                };
            match kept.iter().find(leads).filter(|_| tested != Some(counter)) {
                _ if is_idle && new_pace.is_some_and(|pace| ratio(own, pace).is_some()) => {
                    derived.push((counter, None))
                }
                Some(&other) => derived.push((counter, Some(other))),
                None => kept.push(counter),
            }
        }
        Plan { exit: exit.map(|(pace, exit)| (exit, pace)), tested, derived, skips_to_end }
    }

    fn apply(
        &self,
        func: &mut Function,
        editor: &mut Editor,
        region: &Region,
        induction: &Induction,
    ) {
        let (header, preheader) = (region.header(), split_edge(func, region.entry));
        editor.place_before(header, preheader);
        let starts = func[preheader].terminator.edges[0].args.clone();
        let now = func[header].params.iter().copied().zip(starts).collect();
        let guard = &mut Guard {
            b: Builder::new(func, preheader),
            induction,
            now,
            hardened: false,
            portable: false,
        };
        // The new counter's parameter, first value and step.
        let mut new = None;
        if let Some((exit, pace)) = &self.exit {
            let left = exit.test.distance(guard);
            let (counter, end, step) = match self.tested {
                Some(counter) => {
                    let step = step_of(induction, counter).expect("a counter");
                    let factor = ratio(step, pace).expect("steps with one period").constant;
                    let last =
                        guard.b.add_multiple(guard.now[&counter], left, -pace.width.signed(factor));
                    (counter, guard.b.int_imm(IntOp::Add, last, step.constant), step.constant)
                }
                None => {
                    let first = guard.b.int_imm(IntOp::Sub, left, pace.constant);
                    let counter = guard.b.func.add_param(header, pace.width.ty());
                    let last = guard.b.func.int(pace.width, pace.constant.wrapping_neg());
                    let given = if self.skips_to_end { last } else { first };
                    guard.b.func[preheader].terminator.edges[0].args.push(given);
                    new = Some((counter, first, pace));
                    (counter, guard.b.func.int(pace.width, 0), pace.constant)
                }
            };
            let b = &mut Builder::new(guard.b.func, exit.block);
            let next = b.int_imm(IntOp::Add, counter, step);
            let condition = b.compare([Cmp::Ne, Cmp::Eq][exit.stay], next, end);
            b.func[exit.block].terminator.args[0] = condition;
            if new.is_some() {
                b.func[region.back_edge].args.push(next);
            }
            if self.skips_to_end {
                let out = b.func[exit.block].terminator.edges[1 - exit.stay].clone();
                b.func[exit.block].terminator = Terminator::jump(out);
            }
        }

        let insts = std::mem::take(&mut guard.b.func[header].insts);
        for &(counter, base) in &self.derived {
            let of_old =
                |base| (base, guard.now[&base], step_of(induction, base).expect("a counter"));
            let (base, first, pace) = base.map(of_old).or(new).expect("a counter to follow");
            let step = step_of(induction, counter).expect("a counter");
            let factor = guard.evaluate(&ratio(step, pace).expect("a multiple"));
            let scale = |b: &mut Builder, value| {
                let value = b.resize(value, step.width);
                b.int(IntOp::Mul, value, factor)
            };
            let moved = scale(&mut guard.b, first);
            let distance = guard.b.int(IntOp::Sub, guard.now[&counter], moved);
            let b = &mut Builder::new(guard.b.func, header);
            let moved = scale(b, base);
            let value = b.int(IntOp::Add, moved, distance);
            // The parameter stays, unused, for `dead-code`.
            let slot = b.func.param_slot(counter);
            b.func.add_param(header, step.width.ty());
            b.func[header].params.swap_remove(slot);
            b.func.alias(counter, value);
        }
        guard.b.func[header].insts.extend(insts);
    }
}

impl std::fmt::Display for Plan {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "computed {} counters from others", self.derived.len())?;
        match (&self.exit, self.tested) {
            (None, _) => Ok(()),
            _ if self.skips_to_end => write!(f, ", and went straight to the last iteration"),
            (_, None) => write!(f, ", and counted to zero"),
            (_, Some(_)) => write!(f, ", and tested one that the body uses"),
        }
    }
}
