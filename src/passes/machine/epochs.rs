//! Drops the epoch checks that another one covers.
//!
//! Needs nothing. A check stays if it is the function's first, the first after code that may have
//! reached the host, the last before work of unknown size, or what a loop needs to be checked in every
//! iteration. A call to a function that cannot reach the host counts as a check, since it starts with one.
//!
//! Sound because every cycle that had a check keeps one, so what is added to the work between two
//! checks is one path through this function, and what a small callee does after its last check.

use crate::analysis::{Cfg, Loop, Loops};
use crate::ir::{Block, Callee, Effects, Function, Inst, Op, State};
use crate::passes::{Context, Outcome};
use crate::program::Program;
use cranelift_entity::EntitySet;
use rustc_hash::{FxHashMap, FxHashSet};
use wasmparser::Operator;

/// In a larger function, one path could be more work than may pass between two checks.
const LARGEST_FUNCTION: usize = 1 << 15;
/// The most operators in a callee that counts as a check, and in all that it calls.
const LARGEST_CALLEE: usize = 1 << 10;
/// The most blocks in a nest that is searched for a way round it without a check.
const LARGEST_NEST: usize = 256;
/// A loop that this many checks do not cover keeps all that it has.
const MOST_SEARCHES: usize = 8;

#[derive(Clone, Copy, PartialEq)]
enum Event {
    Check(Inst),
    /// A call that checks, and cannot reach the host.
    CheckingCall,
    /// The host may have run.
    Host,
    /// Work whose size is not known.
    Work,
    /// Growing is both.
    Growth,
}

pub fn run(func: &mut Function, cx: &mut Context) -> Outcome {
    let insts = func.layout.iter().flat_map(|&block| &func[block].insts);
    let (size, checks) =
        (insts.clone().count(), insts.filter(|&&inst| func[inst].op == Op::EpochCheck).count());
    if checks < 2 || size > LARGEST_FUNCTION {
        return Ok(());
    }
    let cfg = Cfg::new(func);
    let loops = Loops::new(func, &cfg);
    let mut callees = FxHashMap::default();
    let mut events = |&block: &Block| {
        let events = func[block]
            .insts
            .iter()
            .filter_map(|&inst| event(func, cx.program, &mut callees, inst));
        (block, events.collect())
    };
    let events = cfg.order().iter().map(&mut events).collect();
    let mut survey = Survey { func, cfg: &cfg, loops: &loops, events, kept: FxHashSet::default() };
    survey.keep_first_after_host();
    survey.keep_last_before_work();
    loops.all().for_each(|this| survey.keep_one_in(this));

    let kept = survey.kept;
    for &block in cfg.order() {
        let mut insts = std::mem::take(&mut func[block].insts);
        insts.retain(|inst| {
            func[*inst].op != Op::EpochCheck
                || kept.contains(inst)
                || !cx.gate.allow(func[*inst].offset, "dropped an epoch check that another covers")
        });
        func[block].insts = insts;
    }
    Ok(())
}

fn event(
    func: &Function,
    program: &Program,
    callees: &mut FxHashMap<u32, bool>,
    inst: Inst,
) -> Option<Event> {
    Some(match func[inst].op {
        Op::EpochCheck => Event::Check(inst),
        Op::FuelCheck => return None,
        Op::Call(Callee::Direct(callee))
            if *callees.entry(callee).or_insert_with(|| is_contained(program, callee)) =>
        {
            Event::CheckingCall
        }
        Op::Kernel { .. } | Op::MemoryFill(_) | Op::MemoryCopy { .. } | Op::MemoryInit { .. } => {
            Event::Work
        }
        Op::MemoryGrow(_) | Op::TableGrow(_) => Event::Growth,
        op if op.effects() == Effects::HOST => Event::Host,
        op if op.effects().writes.overlaps(State::TABLES | State::OBJECTS) => Event::Work,
        _ => return None,
    })
}

/// Whether a call of `function` can only run a little of the module's own code, loops aside.
fn is_contained(program: &Program, function: u32) -> bool {
    let (mut pending, mut operators) = (vec![function], 0);
    while let Some(function) = pending.pop() {
        let Some(defined) = program.function(function) else { return false };
        operators += defined.outline.operators;
        if operators > LARGEST_CALLEE {
            return false;
        }
        for operator in defined.body.get_operators_reader().into_iter().flatten().flatten() {
            use Operator::*;
            match operator {
                Call { function_index } | ReturnCall { function_index } => {
                    pending.push(function_index)
                }
                CallIndirect { .. }
                | ReturnCallIndirect { .. }
                | CallRef { .. }
                | ReturnCallRef { .. } => return false,
                _ => {}
            }
        }
    }
    true
}

struct Survey<'a> {
    func: &'a Function,
    cfg: &'a Cfg,
    loops: &'a Loops,
    events: FxHashMap<Block, Vec<Event>>,
    kept: FxHashSet<Inst>,
}

impl Survey<'_> {
    fn keep_first_after_host(&mut self) {
        let (func, entry) = (self.func, self.func.entry());
        self.keep_nearest(Event::Host, false, vec![entry], |block| {
            func[block].terminator.successors().collect()
        });
    }

    /// A loop with no check is a fast copy, which relies on the one before it.
    fn keep_last_before_work(&mut self) {
        let (cfg, loops) = (self.cfg, self.loops);
        let unchecked = loops
            .all()
            .filter(|&this| self.has_way_round(this, |event| matches!(event, Event::Check(_))));
        let sources = |block| Vec::from_iter(cfg.incoming(block).iter().map(|edge| edge.from));
        let starts = unchecked.flat_map(|this| sources(loops.header(this))).collect();
        self.keep_nearest(Event::Work, true, starts, sources);
    }

    /// Keeps the first check on each path from a `cause`, or from an end of one of `starts`.
    fn keep_nearest(
        &mut self,
        cause: Event,
        backwards: bool,
        starts: Vec<Block>,
        next: impl Fn(Block) -> Vec<Block>,
    ) {
        let mut work: Vec<_> = self.cfg.order().iter().map(|&block| (block, false)).collect();
        work.extend(starts.into_iter().map(|block| (block, true)));
        let mut seen = EntitySet::new();
        while let Some((block, mut is_open)) = work.pop() {
            if is_open && !seen.insert(block) {
                continue;
            }
            let events = &self.events[&block];
            for at in 0..events.len() {
                match events[if backwards { events.len() - 1 - at } else { at }] {
                    Event::Check(check) if std::mem::take(&mut is_open) => {
                        _ = self.kept.insert(check)
                    }
                    Event::CheckingCall if !backwards => is_open = false,
                    event => is_open |= event == cause || event == Event::Growth,
                }
            }
            if is_open {
                work.extend(next(block).into_iter().map(|block| (block, true)));
            }
        }
    }

    /// Keeps checks until every way round the loop has one: first its own, in order, then those within.
    fn keep_one_in(&mut self, this: Loop) {
        let inner =
            self.loops.children(this).iter().flat_map(|&child| self.loops.own_blocks(child));
        let events =
            self.loops.own_blocks(this).iter().chain(inner).flat_map(|block| &self.events[block]);
        let checks = events
            .filter_map(|&event| if let Event::Check(check) = event { Some(check) } else { None });
        for (number, check) in checks.collect::<Vec<_>>().into_iter().enumerate() {
            let is_sure = |event| match event {
                Event::Check(check) => self.kept.contains(&check),
                event => event == Event::CheckingCall,
            };
            if number < MOST_SEARCHES && !self.has_way_round(this, is_sure) {
                return;
            }
            self.kept.insert(check);
        }
    }

    /// Whether an iteration can pass without an event that `stops` it, or may for all that is known.
    fn has_way_round(&self, this: Loop, stops: impl Fn(Event) -> bool) -> bool {
        let header = self.loops.header(this);
        let (mut work, mut seen) = (vec![header], FxHashSet::default());
        while let Some(block) = work.pop() {
            if self.events[&block].iter().any(|&event| stops(event)) {
                continue;
            }
            for to in self.func[block].terminator.successors() {
                if to == header || seen.len() > LARGEST_NEST {
                    return true;
                } else if self.loops.contains(this, to) && seen.insert(to) {
                    work.push(to);
                }
            }
        }
        false
    }
}
