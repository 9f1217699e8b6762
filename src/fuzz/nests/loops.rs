//! Loops and their counters, in the forms that textbooks and LLVM give them.

use super::accesses::Stream;
use super::{Body, Ty};

const DEEPEST: usize = 3;

/// How often a loop is meant to run.
#[derive(Clone, Copy)]
pub(super) enum Trips {
    Constant(i64),
    /// `$n0` or `$n1`.
    Parameter(usize),
}

/// How far something moves in an iteration: a factor, or that many times `$stride`.
#[derive(Clone, Copy)]
pub(super) struct Step {
    pub factor: i64,
    pub is_variable: bool,
}

impl Step {
    pub fn times(self, factor: i64) -> Step {
        Step { factor: self.factor.wrapping_mul(factor), ..self }
    }

    pub fn text(self, ty: Ty) -> String {
        let stride = ty.resize(Ty::I32, "(local.get $stride)", true);
        match self.is_variable {
            true => format!("({ty}.mul {stride} {})", ty.constant(self.factor)),
            false => ty.constant(self.factor),
        }
    }
}

#[derive(Clone)]
pub(super) struct Counter {
    pub name: String,
    pub ty: Ty,
    /// A local that holds its first value.
    pub first: String,
    pub step: Step,
}

impl Counter {
    pub fn get(&self) -> String {
        format!("(local.get {})", self.name)
    }

    fn next(&self) -> String {
        format!("({}.add {} {})", self.ty, self.get(), self.step.text(self.ty))
    }

    pub fn advance(&self) -> String {
        format!("(local.set {} {})", self.name, self.next())
    }
}

pub(super) struct Loop {
    /// Names its labels.
    pub number: usize,
    pub trips: Trips,
    /// What has to run before it.
    pub setup: String,
    pub counters: Vec<Counter>,
    pub streams: Vec<Stream>,
}

impl Body<'_, '_> {
    /// A loop, which may have more loops in it.
    pub(super) fn nest(&mut self) -> String {
        if self.loops_left == 0 || self.loops.len() == DEEPEST {
            return String::new();
        }
        self.loops_left -= 1;
        let number = self.locals.len();
        let trips = match self.dice.one_in(5) {
            true => Trips::Constant(self.dice.pick(&[64, 1, 2, 7, 33, 100, 128, 257])),
            false => Trips::Parameter(usize::from(!self.loops.is_empty())),
        };
        let (counters, streams) = Default::default();
        self.loops.push(Loop { number, trips, setup: String::new(), counters, streams });
        let count = self.trip_count();
        if self.dice.one_in(4) {
            self.bumped_pointer();
        } else {
            self.controlling_counter(&count);
        }
        for _ in 0..self.dice.between(1, 3) {
            self.stream();
        }
        let mut work = self.block(2);
        if self.dice.one_in(4) {
            work += &self.nest();
        }
        let text = self.arrange(&count, &format!("(block $next{number} {work})"));
        let this = self.loops.pop().expect("it was pushed");
        format!("{} (block $done{number} {text})", this.setup)
    }

    pub(super) fn this_loop(&mut self) -> &mut Loop {
        self.loops.last_mut().expect("a loop is open")
    }

    /// A local that gets `value` before the current loop.
    pub(super) fn invariant(&mut self, stem: &str, ty: Ty, value: &str) -> String {
        let name = self.local(stem, ty);
        self.this_loop().setup += &format!("(local.set {name} {value})");
        format!("(local.get {name})")
    }

    /// Adds a counter to the current loop.
    pub(super) fn counter(&mut self, ty: Ty, first: &str, step: Step) -> Counter {
        let first = self.invariant("first", ty, first);
        let counter = Counter { name: self.local("i", ty), ty, first, step };
        let this = self.this_loop();
        this.setup += &format!("(local.set {} {})", counter.name, counter.first);
        this.counters.push(counter.clone());
        counter
    }

    pub(super) fn step(&mut self) -> Step {
        let factor = match self.dice.below(16) {
            0..6 => 1,
            6..9 => -1,
            9..13 => self.dice.pick(&[2, 3, 4, 8, 12, 16, -2, -4, -7]),
            13 => 0,
            14 => self.dice.pick(&[1 << 28, 3 << 27, -1 << 30, 1 << 31, (1 << 30) + 1, 1 << 62]),
            _ => self.dice.integer(),
        };
        Step { factor, is_variable: self.dice.one_in(8) }
    }

    /// The trip count as an `i32`.
    fn trip_count(&mut self) -> String {
        let count = match self.this_loop().trips {
            Trips::Constant(count) => return Ty::I32.constant(count),
            Trips::Parameter(number) => format!("(local.get $n{number})"),
        };
        match &self.loops[..] {
            // A triangular nest.
            [.., outer, _] if self.dice.one_in(5) => {
                let counter = &outer.counters[0];
                let row = Ty::I32.resize(counter.ty, &counter.get(), false);
                self.invariant("n", Ty::I32, &format!("(i32.and {row} (i32.const 63))"))
            }
            _ => count,
        }
    }

    fn controlling_counter(&mut self, count: &str) {
        let (ty, step) = (self.dice.weighted(&[(3, Ty::I32), (1, Ty::I64)]), self.step());
        let first = match self.dice.below(11) {
            0..3 => ty.constant(0),
            // LLVM makes a counter end at zero, from above or from below.
            3 | 4 => format!("({ty}.sub {} {})", ty.constant(0), distance(ty, count, step)),
            5 => ty.constant(self.dice.edge()),
            // It wraps halfway, as a signed number or as an unsigned one.
            6..9 => {
                let sign = if ty == Ty::I32 { 1 << 31 } else { i64::MIN };
                let half = distance(ty, &format!("(i32.shr_u {count} (i32.const 1))"), step);
                format!("({ty}.sub {} {half})", ty.constant(self.dice.pick(&[sign, sign, 0])))
            }
            _ => ty.resize(Ty::I64, "(local.get $start)", false),
        };
        self.counter(ty, &first, step);
    }

    /// A test that holds for about `count` iterations, of `value` in place of the counter.
    pub(super) fn bound_test(&mut self, counter: &Counter, value: &str, count: &str) -> String {
        let Counter { ty, first, step, .. } = counter;
        if self.dice.one_in(10) {
            // Only wrapping ends it.
            let order = if step.factor < 0 { "le" } else { "ge" };
            return format!("({ty}.{order}_{} {value} {first})", self.dice.word("s u"));
        }
        let mut end = format!("({ty}.add {first} {})", distance(*ty, count, *step));
        if self.dice.one_in(8) {
            // A `!=` exit is jumped over.
            end = format!("({ty}.add {end} {})", ty.constant(self.dice.pick(&[1, -1, 2])));
        }
        let end = self.invariant("end", *ty, &end);
        // Each order is beside its mirror image, and four places from its negation.
        const ORDERS: [&str; 8] = ["lt", "gt", "le", "ge", "ge", "le", "gt", "lt"];
        let (swaps, negates) = (self.dice.one_in(3), self.dice.one_in(3));
        let test = match self.dice.below(16) {
            0..7 => ["ne", "eq"][usize::from(negates)].into(),
            7 => self.dice.word("eq lt_s lt_u gt_s gt_u").into(),
            choice => {
                let order = 2 * usize::from(choice > 12) + usize::from((step.factor < 0) != swaps);
                format!("{}_{}", ORDERS[order + 4 * usize::from(negates)], self.dice.word("u s"))
            }
        };
        let (left, right) = if swaps { (&*end, value) } else { (value, &*end) };
        let test = format!("({ty}.{test} {left} {right})");
        if negates { format!("(i32.eqz {test})") } else { test }
    }

    /// Puts the test, the work and the counters' steps in some order.
    fn arrange(&mut self, count: &str, work: &str) -> String {
        let Loop { number, counters, .. } = self.this_loop();
        let (done, counters) = (format!("$done{number}"), counters.clone());
        let (counter, others) = counters.split_first().expect("a loop has a counter");
        let others: String = others.iter().map(Counter::advance).collect();
        let (steps, tee) = (
            others.clone() + &counter.advance(),
            format!("(local.tee {} {})", counter.name, counter.next()),
        );
        let skip = match self.dice.one_in(4) {
            true => String::new(),
            false => format!("(br_if {done} (i32.eqz {count}))"),
        };
        let top_tested = |this: &mut Self| {
            let test = this.bound_test(counter, &counter.get(), count);
            format!("(loop (br_if {done} (i32.eqz {test})) {work} {steps} (br 0))")
        };
        match self.dice.below(12) {
            0..5 => {
                let test = self.bound_test(counter, &tee, count);
                format!("{skip} (loop {work} {others} (br_if 0 {test}))")
            }
            5..8 => top_tested(self),
            8 => {
                let test = self.bound_test(counter, &counter.get(), count);
                format!("(loop {work} (if {test} (then {steps} (br 1))))")
            }
            9 => {
                let test = self.bound_test(counter, &counter.get(), count);
                format!("{skip} (loop {steps} {work} (br_if 0 {test}))")
            }
            // Unrolled, with a loop for the remainder.
            10 if work.len() < 1500 => {
                let times = self.dice.pick(&[2, 4]);
                let whole = format!("(i32.and {count} (i32.const -{times}))");
                let test = self.bound_test(counter, &counter.get(), &whole);
                let round = format!("{work} {steps}").repeat(times);
                format!("(if {whole} (then (loop {round} (br_if 0 {test})))) {}", top_tested(self))
            }
            // No trip count, as in `strlen`.
            _ => {
                let byte = self.load(Ty::I32);
                format!("(loop {work} {steps} (br_if 0 (i32.and {byte} (i32.const 63))))")
            }
        }
    }
}

/// How far `count` steps go.
fn distance(ty: Ty, count: &str, step: Step) -> String {
    format!("({ty}.mul {} {})", ty.resize(Ty::I32, count, false), step.text(ty))
}
