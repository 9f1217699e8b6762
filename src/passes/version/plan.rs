//! Decides whether a loop gets a fast copy, and of what form. Nothing is changed here.
//!
//! Costs are rough counts of machine instructions.

use super::exits::{self, Exit, Test};
use super::polls::Polls;
use super::region::Region;
use super::streams::{self, Stream};
use crate::analysis::{Atom, Cfg, Induction, Linear, Ranges};
use crate::ir::{Block, Def, Function, Op, Value};
use crate::target::Target;
use rustc_hash::FxHashSet;
use std::fmt;

/// The most instructions in a loop that is copied.
const LARGEST_BODY: usize = 600;
/// Unrolling stops before a round has more instructions than this.
const LARGEST_ROUND: u64 = 48;
const MOST_UNROLL: u64 = 4;
/// The most iterations that a loop may need in order to win back the cost of its guard.
const SLOWEST_PAYBACK: u64 = 32;
/// How many iterations a loop that can end at any time runs before its guard is first tried.
const WARM_UP: u64 = 4;

pub struct Plan {
    pub region: Region,
    pub induction: Induction,
    pub polls: Polls,
    pub streams: Vec<Stream>,
    pub exits: Vec<Exit>,
    /// Which of `exits` is expected to end the loop. A strip ends at its test, which is then made.
    pub last_exit: Option<usize>,
    /// What must hold for widened atoms to keep their steps.
    pub no_wrap: Vec<Test>,
    /// The counters that the fast copy does not need. Its exits compute them from its own.
    pub derived: Vec<Value>,
    /// The iterations in a round.
    pub unroll: u64,
    /// How far the fast copy's counter moves in a round.
    pub counter_step: u64,
    /// Fewer iterations than this are left to the slow copy, before most of the guard has run.
    pub fewest_iterations: u64,
    /// How many iterations the slow copy runs before the guard is first tried.
    pub warm_up: u64,
    pub size: u64,
}

impl Plan {
    pub fn new(
        func: &Function,
        cfg: &Cfg,
        blocks: &[Block],
        target: &Target,
    ) -> Result<Plan, &'static str> {
        let region = Region::new(func, cfg, blocks)?;
        let size = region.size(func);
        if size > LARGEST_BODY {
            return Err("the loop is too large to copy");
        }
        let induction = Induction::new(func, cfg, &region.blocks);
        let exits = exits::find(func, &induction, &region);
        let is_expected = |exit: &Exit| {
            !func[func[exit.block].terminator.edges[1 - exit.stay].to].cold
                && !exit.test.is_invariant()
        };
        let streams =
            target.machine.iter().flat_map(|m| streams::find(func, cfg, &induction, &region, m));
        let mut plan = Plan {
            polls: Polls::find(func, cfg, &region)?,
            streams: streams.collect(),
            last_exit: exits.iter().rposition(is_expected),
            exits,
            region,
            induction,
            no_wrap: Vec::new(),
            derived: Vec::new(),
            unroll: 1,
            counter_step: 1,
            fewest_iterations: 0,
            warm_up: 0,
            size: size as u64,
        };
        plan.drop_idle_streams(func);
        let known_trips = plan.known_trips(func);
        plan.unroll = plan.choose_unroll(known_trips);
        plan.counter_step =
            streams::counter_step(&plan.streams, plan.unroll, Ranges { func, cfg: Some(cfg) });
        plan.no_wrap = plan.find_no_wrap_tests();
        plan.derived = plan.find_derived_counters(func);

        let saving = plan.saving_per_round(func, target);
        if saving * 10 < plan.size * plan.unroll {
            return Err("a fast copy would save too little");
        }
        let payback = (plan.guard_cost() * plan.unroll).div_ceil(saving).max(plan.unroll);
        if payback > known_trips.unwrap_or(SLOWEST_PAYBACK) {
            return Err("the loop is too short to pay for a guard");
        }
        if plan.last_exit.is_some() && known_trips.is_none() {
            plan.fewest_iterations = payback;
        }
        if plan.can_end_early(func) {
            plan.warm_up = WARM_UP;
        }
        Ok(plan)
    }

    /// About how many instructions the function grows by.
    pub fn growth(&self) -> usize {
        (self.size * self.unroll + self.guard_cost()) as usize
    }

    /// Where a guard region stands in for checks, a stream saves only index arithmetic. A single
    /// clamp of the counter serves all streams, so it takes a few accesses to pay for it.
    fn drop_idle_streams(&mut self, func: &Function) {
        let is_checked = |stream: &Stream| check_cost(func, stream) > stream.members.len() as u64;
        self.streams.retain(|stream| is_checked(stream) || !stream.step.is_zero());
        let accesses: usize = self.streams.iter().map(|stream| stream.members.len()).sum();
        if !self.streams.iter().any(is_checked)
            && accesses * (self.choose_unroll(None) as usize) < 4
        {
            self.streams.clear();
        }
    }

    /// The number of iterations, if it is the same whenever the loop is entered.
    fn known_trips(&self, func: &Function) -> Option<u64> {
        let on_entry = |sum: &Linear| {
            sum.terms.iter().fold(
                Linear::constant(sum.width, sum.constant),
                |total, &(atom, factor)| {
                    let first = match self.induction.atom(atom) {
                        Atom::Counter { .. } => func[self.region.entry].args[func.param_slot(atom)],
                        _ => atom,
                    };
                    total.plus(factor, &self.induction.sum(func, first))
                },
            )
        };
        self.exits[self.last_exit?].test.count_on_entry(on_entry)?.checked_add(1)
    }

    /// The iterations that do not fill a round run in the slow copy, so they should be few.
    fn choose_unroll(&self, known_trips: Option<u64>) -> u64 {
        let suits = |&unroll: &u64| {
            self.size * unroll <= LARGEST_ROUND
                && self.streams.iter().all(|stream| stream.allows_unroll(unroll))
                && known_trips.is_none_or(|trips| trips % unroll * 32 <= trips)
        };
        [MOST_UNROLL, 2].into_iter().find(suits).unwrap_or(1)
    }

    fn find_no_wrap_tests(&self) -> Vec<Test> {
        let tested = self.exits.iter().flat_map(|exit| exit.test.sums());
        let mut tests = Vec::new();
        for sum in tested.chain(self.streams.iter().map(|stream| &stream.start)) {
            for test in Test::against_wrapping(&self.induction, sum) {
                if !tests.contains(&test) {
                    tests.push(test);
                }
            }
        }
        tests
    }

    /// Marks what the fast copy will compute in every iteration, and gives the counters left over.
    fn find_derived_counters(&self, func: &Function) -> Vec<Value> {
        let (header, mut work) = (&func[self.region.header()], Vec::<Value>::new());
        let is_counter =
            |param: &Value| matches!(self.induction.atom(*param), Atom::Counter { .. });
        work.extend(header.params.iter().filter(|param| !is_counter(param)));
        let members = || self.streams.iter().flat_map(|stream| &stream.members);
        work.extend(members().flat_map(|member| &member.varying).map(|&(value, _)| value));
        let has_stream = |inst| members().any(|member| member.inst == inst);
        let is_root = |inst| !func.effects(inst).is_removable() && func[inst].op != Op::FuelCheck;
        for inst in self.region.insts(func).filter(|&inst| is_root(inst)) {
            work.extend(&func[inst].args[usize::from(has_stream(inst))..]);
        }
        for &block in &self.region.blocks {
            if self.exits.iter().all(|exit| exit.block != block) {
                work.extend(&func[block].terminator.args);
            }
        }
        let mut needed = FxHashSet::default();
        let inside: FxHashSet<Value> =
            self.region.blocks.iter().flat_map(|&b| func.values_in(b)).collect();
        while let Some(value) = work.pop() {
            match func.def(value) {
                _ if !inside.contains(&value) || !needed.insert(value) => {}
                Def::Result(inst) if !is_root(inst) => work.extend(&func[inst].args),
                Def::Param(block) => {
                    let edges = self.region.blocks.iter().flat_map(|&b| &func[b].terminator.edges);
                    let slot = func.param_slot(value);
                    work.extend(edges.filter(|edge| edge.to == block).map(|edge| edge.args[slot]));
                }
                _ => {}
            }
        }
        header.params.iter().copied().filter(|param| !needed.contains(param)).collect()
    }

    fn saving_per_round(&self, func: &Function, target: &Target) -> u64 {
        let checks: u64 = self.streams.iter().map(|stream| check_cost(func, stream)).sum();
        let polls = u64::from(self.polls.fuel.is_some()) + 2 * u64::from(self.polls.epoch);
        let each_iteration = checks + polls + (self.exits.len() + self.derived.len()) as u64;
        let moves = self.streams.iter().any(|stream| !stream.step.is_zero());
        let clamps = moves && target.machine.as_ref().is_some_and(|machine| machine.spectre);
        (each_iteration * self.unroll).saturating_sub(2 + 2 * u64::from(clamps))
    }

    fn guard_cost(&self) -> u64 {
        let division = |divides: bool| 10 * u64::from(divides);
        let tests = self.exits.iter().map(|exit| &exit.test).chain(&self.no_wrap);
        let tests: u64 = tests.map(|test| 4 + division(test.divides_by_variable())).sum();
        let streams = self.streams.iter().map(|s| 8 + division(s.step.as_signed().is_none()));
        let polls = 5 * u64::from(self.polls.fuel.is_some()) + 4 * u64::from(self.polls.epoch);
        6 + tests + streams.sum::<u64>() + polls + self.derived.len() as u64
    }

    /// Whether the fast copy has a way out that is neither counted nor expected to be rare.
    fn can_end_early(&self, func: &Function) -> bool {
        let uncounted =
            self.region.blocks.iter().filter(|&&b| self.exits.iter().all(|e| e.block != b));
        let mut targets = uncounted.flat_map(|&block| func[block].terminator.successors());
        targets.any(|to| !self.region.slow.contains(&to) && !func[to].cold)
    }
}

/// What the members of a stream cost in an iteration of the slow copy, beside the accesses.
fn check_cost(func: &Function, stream: &Stream) -> u64 {
    let cost = |member: &streams::Member| {
        let highest = func.width(func[member.inst].args[0]).mask();
        if stream.layout.faults_up_to(highest, member.access.reach()) { 1 } else { 4 }
    };
    stream.members.iter().map(cost).sum()
}

impl fmt::Display for Plan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let accesses: usize = self.streams.iter().map(|stream| stream.members.len()).sum();
        write!(f, "made a fast copy")?;
        if self.unroll > 1 {
            write!(f, ", unrolled {} times", self.unroll)?;
        }
        if accesses > 0 {
            write!(f, ", {accesses} accesses strided and unchecked")?;
        }
        if !self.exits.is_empty() {
            write!(f, ", {} exits counted", self.exits.len())?;
        }
        if self.polls.fuel.is_some() {
            write!(f, ", no fuel check")?;
        }
        if self.polls.epoch {
            write!(f, ", no epoch check")?;
        }
        if self.region.blocks.len() < self.region.slow.len() {
            write!(f, ", with side exits")?;
        }
        Ok(())
    }
}
