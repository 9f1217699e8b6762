//! Works out what a fast copy of a loop would look like. Nothing is changed here.

use super::Refusal;
use super::cells::{self, Cell};
use super::cost::is_checked;
use super::exits::{self, Exit, Test};
use super::overlap::Overlaps;
use super::polls::Polls;
use super::region::Region;
use super::steady::Steady;
use super::streams::{self, Stream};
use super::vector::VectorPlan;
use super::vector::ahead::AheadPlan;
use crate::analysis::{Atom, Cfg, Induction, Linear, Ranges};
use crate::ir::{Block, Function, Inst, Op, Value, Width};
use crate::target::{MemoryLayout, Target};
use std::fmt;

/// The most instructions in a loop that is copied.
const LARGEST_BODY: usize = 600;
/// Unrolling stops before a round has more instructions than this.
const LARGEST_ROUND: u64 = 48;
/// A function with more leaf loops than this spends little of its time in most of them. Their
/// rounds are half as large, which keeps compiling it within twice stock's time.
const MANY_LOOPS: usize = 12;
const MOST_UNROLL: u64 = 4;
/// Where a profile has measured a loop, a run has to fill this many rounds.
const FEWEST_ROUNDS: u64 = 8;
/// A loop of at most this many instructions in all does not go back to its fast copy after a check.
const SHORT_RUN: u64 = 2048;

pub struct Plan {
    pub region: Region,
    pub induction: Induction,
    pub steady: Steady,
    pub polls: Polls,
    pub streams: Vec<Stream>,
    /// What a scalar fast copy keeps in values.
    pub cells: Vec<Cell>,
    pub overlaps: Overlaps,
    pub exits: Vec<Exit>,
    /// Which of `exits` is expected to end the loop.
    pub last_exit: Option<usize>,
    /// Whether a strip can take the iteration in which that exit is taken.
    pub includes_last_test: bool,
    /// The number of iterations, if it is the same whenever the loop is entered.
    pub known_trips: Option<u64>,
    /// Whether the fast copy has a way out that is neither counted nor expected to be rare.
    pub ends_early: bool,
    /// How many of the guest's own checks it keeps.
    checks_left: usize,
    /// What a profile says.
    pub mean_trips: Option<u64>,
    pub is_hot: bool,
    /// Whether its function has many loops, and nothing says that this is the one that matters.
    pub is_one_of_many: bool,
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
    /// More than this are left to a later pass.
    pub most_iterations: Option<u64>,
    /// How many iterations the slow copy runs before the guard is first tried.
    pub warm_up: u64,
    /// Whether the slow copy hands back to the guard. If not, it finishes what one strip leaves.
    pub resumes: bool,
    pub size: u64,
    largest_round: u64,
    /// With either of these, the fast copy is a kernel.
    pub vector: Option<VectorPlan>,
    pub ahead: Option<AheadPlan>,
}

impl Plan {
    /// A plan with a stream for every access that can have one, and as yet no fast copy.
    pub fn new(
        func: &Function,
        cfg: &Cfg,
        blocks: &[Block],
        layouts: &[MemoryLayout],
        presumes_steady: bool,
    ) -> Result<Plan, &'static str> {
        let region = Region::new(func, cfg, blocks)?;
        let size = region.size(func);
        if size > LARGEST_BODY {
            return Err("the loop is too large to copy");
        }
        let (steady, induction) = match presumes_steady {
            true => Steady::find(func, cfg, &region, layouts),
            false => (Steady::default(), Induction::new(func, cfg, &region.blocks, &[])),
        };
        let exits = exits::find(func, &induction, &region);
        let is_expected = |exit: &Exit| !exit.is_rare(func) && !exit.test.is_invariant();
        let mut plan = Plan {
            polls: Polls::find(func, cfg, &region)?,
            streams: streams::find(func, cfg, &induction, &region, layouts),
            last_exit: exits.iter().rposition(is_expected),
            includes_last_test: true,
            exits,
            region,
            induction,
            steady,
            cells: Vec::new(),
            overlaps: Overlaps::default(),
            known_trips: None,
            ends_early: false,
            checks_left: 0,
            mean_trips: None,
            is_hot: false,
            is_one_of_many: false,
            no_wrap: Vec::new(),
            derived: Vec::new(),
            unroll: 1,
            counter_step: 1,
            fewest_iterations: 0,
            most_iterations: None,
            warm_up: 0,
            resumes: true,
            size: size as u64,
            largest_round: LARGEST_ROUND,
            vector: None,
            ahead: None,
        };
        plan.known_trips = plan.count_trips(func);
        plan.checks_left = plan.checks_left(func);
        plan.ends_early = plan.uncounted_exits(func).count() > plan.checks_left;
        plan.mean_trips = func.mean_trips(blocks[0]);
        plan.is_hot = func.is_hot(blocks[0]);
        Ok(plan)
    }

    /// Gives it a fast copy of the loop's own instructions.
    pub fn copy_scalars(
        &mut self,
        func: &Function,
        cfg: &Cfg,
        target: &Target,
    ) -> Result<(), Refusal> {
        if target.machine.is_none() {
            self.streams.clear();
        }
        self.cells = cells::find(func, self);
        if !self.steady.loads().all(|load| self.cells.iter().any(|cell| cell.has(load))) {
            return Err("a store may change a pointer or a length that the loop reloads");
        }
        self.drop_idle_streams(func);
        self.overlaps = cells::overlaps(&self.cells, &self.streams);
        self.unroll = self.choose_unroll();
        self.counter_step =
            streams::counter_step(&self.streams, self.unroll, Ranges { func, cfg: Some(cfg) });
        self.forbid_wrapping();
        self.derived = self.find_derived_counters(func);
        self.resumes = self.needs_to_resume();
        Ok(())
    }

    /// Whether `counters` is likely to do away with the loop.
    pub fn only_counts(&self, func: &Function) -> bool {
        self.region.slow.len() == 1 && self.induction.only_counts(func, self.region.header())
    }

    pub fn share_function_with(&mut self, leaves: usize) {
        self.is_one_of_many = leaves > MANY_LOOPS && !self.is_hot;
        self.largest_round = match self.is_hot {
            true => 2 * LARGEST_ROUND,
            false => LARGEST_ROUND >> u32::from(self.is_one_of_many),
        };
    }

    /// Whether it loads an integer from a place that does not move.
    pub fn reloads_integers(&self, func: &Function) -> bool {
        let still = self.streams.iter().filter(|stream| stream.step.is_zero());
        let loads = still.flat_map(|stream| &stream.members).filter(|m| m.varying.is_empty());
        loads.flat_map(|load| func[load.inst].results()).any(|v| Width::of(func.ty(v)).is_some())
    }

    pub fn has_more_patterns_than(&self, other: &Plan) -> bool {
        self.strided_accesses() + self.exits.len() > other.strided_accesses() + other.exits.len()
    }

    pub fn strided_accesses(&self) -> usize {
        self.streams.iter().map(|stream| stream.members.len()).sum()
    }

    /// Whether a whole run of the loop is so little work that it is not worth resuming.
    pub fn is_short(&self) -> bool {
        self.known_trips.is_some_and(|trips| trips <= SHORT_RUN / self.size)
    }

    fn needs_to_resume(&self) -> bool {
        // A strip that ends in mid-iteration would be a second way into the slow copy's own loop.
        let latch = self.region.back_edge.from;
        let ends_midway = self.last_exit.is_some_and(|at| self.exits[at].block != latch);
        let has_polls = self.polls.fuel.is_some() || self.polls.epoch;
        self.ends_early
            || self.region.has_side_exits()
            || ends_midway
            || self.overlaps.can_clear()
            || self.steady.count() > 0
            || (has_polls && !self.is_short())
    }

    /// Where a guard region stands in for checks, a stream saves only index arithmetic. A single
    /// clamp of the counter serves all streams, so it takes a few accesses to pay for it.
    fn drop_idle_streams(&mut self, func: &Function) {
        let is_checked = |stream: &Stream| is_checked(func, stream);
        let is_table =
            |stream: &Stream| stream.members.iter().any(|member| !member.varying.is_empty());
        let gains = |stream: &Stream| {
            !stream.is_always_inside()
                && (is_checked(stream) || !stream.step.is_zero() || is_table(stream))
        };
        self.streams.retain(|stream| gains(stream) || cells::concerns(&self.cells, stream));
        if !self.streams.iter().any(|s| is_checked(s) || cells::concerns(&self.cells, s))
            && self.strided_accesses() * (self.choose_unroll() as usize) < 4
        {
            self.streams.clear();
        }
    }

    fn count_trips(&self, func: &Function) -> Option<u64> {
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
    fn choose_unroll(&self) -> u64 {
        let suits = |&unroll: &u64| {
            self.size * unroll <= self.largest_round
                && self.streams.iter().all(|stream| stream.allows_unroll(unroll))
                && self.known_trips.is_none_or(|trips| trips % unroll * 32 <= trips)
                && self.mean_trips.is_none_or(|trips| trips >= FEWEST_ROUNDS * unroll)
        };
        [MOST_UNROLL, 2].into_iter().find(suits).unwrap_or(1)
    }

    /// Requires that the sums which its exits and streams are made of keep their steps.
    pub fn forbid_wrapping(&mut self) {
        let tested = self.exits.iter().flat_map(|exit| exit.test.sums());
        let sums = tested.chain(self.streams.iter().map(|stream| &stream.start));
        self.require(sums.flat_map(|sum| Test::against_wrapping(&self.induction, sum)).collect());
    }

    pub fn require(&mut self, tests: Vec<Test>) {
        for test in tests {
            if !self.no_wrap.contains(&test) {
                self.no_wrap.push(test);
            }
        }
    }

    fn find_derived_counters(&self, func: &Function) -> Vec<Value> {
        let members = || self.streams.iter().flat_map(|stream| &stream.members);
        let varying = members().flat_map(|member| &member.varying).map(|&(value, _)| value);
        let has_stream = |inst| members().any(|member| member.inst == inst);
        let stays = |inst: Inst| func[inst].op != Op::FuelCheck;
        let kept = |inst| stays(inst).then(|| usize::from(has_stream(inst)));
        let is_counted = |block| self.exits.iter().any(|exit| exit.block == block);
        self.region.idle_counters(func, &self.induction, kept, is_counted, varying)
    }

    /// How many branches to a panic, or another cold way out, the fast copy still has.
    fn checks_left(&self, func: &Function) -> usize {
        self.uncounted_exits(func).filter(|&to| func[to].cold).count()
    }

    fn uncounted_exits<'a>(&'a self, func: &'a Function) -> impl Iterator<Item = Block> + 'a {
        let uncounted =
            self.region.blocks.iter().filter(|&&b| self.exits.iter().all(|e| e.block != b));
        let targets = uncounted.flat_map(|&block| func[block].terminator.successors());
        targets.filter(|to| !self.region.slow.contains(to))
    }
}

impl fmt::Display for Plan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let accesses = self.strided_accesses();
        if let Some(ahead) = &self.ahead {
            return write!(f, "ran it for {} iterations of the loop around it at once", ahead.runs);
        }
        write!(f, "made a fast copy")?;
        if let Some(vector) = &self.vector {
            let bits = 128 * vector.kernel().groups;
            write!(f, ", {} iterations at once in vectors of {bits} bits", self.unroll)?;
            if vector.kernel().merges.is_some() {
                write!(f, ", pairs of rounds in {} bits", 2 * bits)?;
            }
        } else if self.unroll > 1 {
            write!(f, ", unrolled {} times", self.unroll)?;
        }
        if accesses > 0 {
            write!(f, ", {accesses} accesses strided and unchecked")?;
        }
        if !self.cells.is_empty() {
            write!(f, ", {} cells or globals kept in values", self.cells.len())?;
        }
        if !self.exits.is_empty() {
            write!(f, ", {} exits counted", self.exits.len())?;
        }
        if self.checks_left > 0 {
            write!(f, ", {} of its own checks left", self.checks_left)?;
        }
        if self.polls.fuel.is_some() {
            write!(f, ", no fuel check")?;
        }
        if self.polls.epoch {
            write!(f, ", no epoch check")?;
        }
        if self.region.has_side_exits() {
            write!(f, ", with side exits")?;
        }
        Ok(())
    }
}
