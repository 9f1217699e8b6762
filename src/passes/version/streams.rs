//! Counts the rounds whose accesses stay in bounds, and gives them addresses that need no check.
//!
//! A *stream* is the accesses whose indices differ only by constants and by values of small range.
//! In round `n` they lie within `span` bytes of `start + n × stride`. The guard turns `start` into
//! a host pointer, and the fast copy adds a multiple of one shared counter and a displacement,
//! which together are one addressing mode. A memory is no longer than its indices can reach, so an
//! address that is in bounds in wide arithmetic is one whose index has not wrapped.
//!
//! # Mispredicted branches
//!
//! Data flow alone keeps each address in the memory, or in the page at null:
//!
//! 1. The start is clamped, without a branch, so that its span fits. If the memory is shorter than
//!    a span, the base becomes null; such a span is at most a page.
//! 2. The count is the least of `room / stride`, chosen without a branch. So rounds 0 to `count`
//!    are all in bounds, one more than is ever run.
//! 3. The fast copy clamps its counter to `count`, without a branch, before it makes an address.
//! 4. The range of a varying part comes from masks and narrow loads, never from a test.

use super::guard::Guard;
use super::region::Region;
use crate::analysis::{Atom, Cfg, Induction, Linear, Ranges};
use crate::ir::{
    Access, AccessKind, Addressing, Builder, Cmp, Function, Inst, IntOp, Op, Value, Values, Width,
};
use crate::target::{MOST_DISPLACEMENT, MemoryLayout, NULL_PAGE};
use smallvec::SmallVec;

#[derive(Clone)]
pub struct Stream {
    pub memory: u32,
    pub layout: MemoryLayout,
    /// The lowest index in the coming iteration, without the varying parts.
    pub start: Linear,
    /// From one iteration to the next.
    pub step: Linear,
    /// How far past `start` an iteration reaches.
    span: u64,
    pub members: Vec<Member>,
}

#[derive(Clone)]
pub struct Member {
    pub inst: Inst,
    pub access: Access,
    /// From the stream's start, the access's own offset included.
    pub displacement: u64,
    /// The terms of its index that have no step.
    pub varying: SmallVec<(Value, u64), 1>,
}

/// Groups the accesses that have a pattern. The others keep their own checks.
pub fn find(
    func: &Function,
    cfg: &Cfg,
    induction: &Induction,
    region: &Region,
    layouts: &[MemoryLayout],
) -> Vec<Stream> {
    let ranges = Ranges { func, cfg: Some(cfg) };
    let singles = region.insts(func).filter_map(|i| Stream::of_one(ranges, induction, layouts, i));
    let mut singles: Vec<Stream> = singles.collect();
    singles.sort_by_key(|single| single.start.width.signed(single.start.constant));
    let mut streams: Vec<Stream> = Vec::new();
    for mut single in singles {
        if !streams.iter_mut().any(|stream| stream.absorb(&mut single)) {
            streams.push(single);
        }
    }
    streams
}

impl Stream {
    pub fn of_one(
        ranges: Ranges,
        induction: &Induction,
        layouts: &[MemoryLayout],
        inst: Inst,
    ) -> Option<Stream> {
        let Op::Access(access @ Access { addressing: Addressing::Index, .. }) =
            ranges.func[inst].op
        else {
            return None;
        };
        let mut start = induction.sum(ranges.func, ranges.func[inst].args[0]);
        let (varying, steady): (Vec<_>, _) =
            start.terms.iter().partition(|(atom, _)| *induction.atom(*atom) == Atom::Varying);
        start.terms = steady.into();
        let span = varying.iter().try_fold(access.reach(), |span, &(value, factor)| {
            span.checked_add(ranges.of(value).max.checked_mul(factor)?)
        })?;
        let (memory, displacement) = (access.memory, access.offset);
        let stream = Stream {
            memory,
            layout: *layouts.get(memory as usize)?,
            step: induction.step(&start)?,
            start,
            span,
            members: vec![Member { inst, access, displacement, varying: varying.into() }],
        };
        let is_gradual =
            stream.step.as_signed().is_none_or(|s| s.unsigned_abs() < MOST_DISPLACEMENT);
        (is_gradual && stream.allows_unroll(1)).then_some(stream)
    }

    /// Whether it stays at a place that every memory of its type has.
    pub fn is_always_inside(&self) -> bool {
        let end = self.start.constant.saturating_add(self.span);
        self.start.terms.is_empty() && end <= self.layout.minimum
    }

    /// Widens it to cover `size` bytes at a displacement that may be negative.
    pub fn include(&mut self, displacement: i64, size: u64) {
        let lower = displacement.min(0).unsigned_abs();
        self.start = self.start.clone().offset(lower.wrapping_neg());
        self.members.iter_mut().for_each(|member| member.displacement += lower);
        self.span = (self.span + lower).max(lower.wrapping_add_signed(displacement) + size);
    }

    /// A stream that covers this one and all others up to `distance` away, if that is near enough.
    pub fn stretched(&self, distance: i64) -> Option<Stream> {
        let start = self.start.clone().offset(distance.min(0).cast_unsigned());
        let span = self.span.checked_add(distance.unsigned_abs())?;
        Some(Stream { start, span, members: Vec::new(), step: self.step.clone(), ..*self })
            .filter(|stream| stream.allows_unroll(1))
    }

    /// Takes the members of `other`, which starts no lower, if they are near enough.
    fn absorb(&mut self, other: &mut Stream) -> bool {
        let distance = other.start.clone().minus(&self.start);
        let span = distance.constant.saturating_add(other.span).max(self.span);
        let fits =
            self.memory == other.memory && distance.terms.is_empty() && span <= self.widest();
        if fits {
            self.span = span;
            other.members.iter_mut().for_each(|member| member.displacement += distance.constant);
            self.members.append(&mut other.members);
        }
        fits
    }

    /// The widest span that is safe from the start of any memory of this type, or from null.
    fn widest(&self) -> u64 {
        self.layout.minimum.clamp(NULL_PAGE, MOST_DISPLACEMENT)
    }

    /// The iterations of a round share a pointer, so their distance must be a small constant.
    pub fn allows_unroll(&self, unroll: u64) -> bool {
        (unroll == 1 || self.step.as_signed().is_some()) && self.round_span(unroll) <= self.widest()
    }

    /// How far past its pointer a round reaches.
    pub fn round_span(&self, unroll: u64) -> u64 {
        self.span.saturating_add((unroll - 1) * self.step.as_signed().unwrap_or(0).unsigned_abs())
    }

    /// How far above the lowest iteration of a round the given one starts.
    pub fn shift(&self, unroll: u64, iteration: u64) -> u64 {
        let step = self.step.as_signed().unwrap_or(0);
        step.unsigned_abs() * if step < 0 { unroll - 1 - iteration } else { iteration }
    }

    /// Gives the host address of the first round, and how many rounds are in bounds.
    pub fn enter(&self, guard: &mut Guard, unroll: u64) -> (Value, Value) {
        let (memory, span) = (self.memory, self.round_span(unroll));
        let start = self.start.clone().offset(self.shift(unroll, 0).wrapping_neg());
        let start = guard.evaluate_wide(&start);
        let mut base = self.layout.base(&mut guard.b, memory);
        let length = self.layout.length(&mut guard.b, memory);
        let mut highest = guard.b.int_imm(IntOp::Sub, length, span);
        let mut endless = guard.b.i64(u64::MAX);
        if span > self.layout.minimum {
            let fits = guard.b.compare_imm(Cmp::GeU, length, span);
            [base, highest, endless] = [base, highest, endless].map(|v| guard.only_if(fits, v));
        }

        let (start, rounds) = match self.step.as_signed() {
            Some(step @ ..=0) => {
                let inside = guard.b.compare(Cmp::LeU, start, highest);
                let start = guard.only_if(inside, start);
                match step.unsigned_abs() * unroll {
                    0 => (start, guard.only_if(inside, endless)),
                    stride => (start, guard.b.int_imm(IntOp::DivU, start, stride)),
                }
            }
            // A step that is not constant counts as upwards. If it is negative, it is too long.
            step => {
                let start = guard.min(start, highest);
                let room = guard.b.int(IntOp::Sub, highest, start);
                let stride = step.map(|step| Linear::constant(Width::W64, step as u64 * unroll));
                (start, guard.steps_within(room, stride.as_ref().unwrap_or(&self.step)))
            }
        };
        (guard.b.int(IntOp::Add, base, start), rounds)
    }

    /// How far its pointer moves for each unit of the counter, if that is a constant.
    pub fn stride(&self, unroll: u64, counter_step: u64) -> Option<i64> {
        Some(self.step.as_signed()? * unroll as i64 / counter_step as i64)
    }

    /// The lowest address and the one after the highest, of at least one round that is in bounds.
    pub fn extent(
        &self,
        guard: &mut Guard,
        pointer: Value,
        unroll: u64,
        rounds: Value,
    ) -> (Value, Value) {
        let step = self.step.as_signed();
        let stride = match step {
            Some(step) => guard.b.i64(step.unsigned_abs() * unroll),
            None => guard.evaluate_wide(&self.step),
        };
        let (moves, b) = (guard.b.int_imm(IntOp::Sub, rounds, 1), &mut guard.b);
        let (distance, end) = (
            b.int(IntOp::Mul, moves, stride),
            b.int_imm(IntOp::Add, pointer, self.round_span(unroll)),
        );
        match step {
            Some(..0) => (b.int(IntOp::Sub, pointer, distance), end),
            _ => (pointer, b.int(IntOp::Add, end, distance)),
        }
    }

    /// Emits an access within its span, and gives the result of a load.
    pub fn access(
        &self,
        b: &mut Builder,
        kind: AccessKind,
        (address, offset): (Value, u64),
        lane: u8,
        operand: Option<Value>,
    ) -> Option<Value> {
        let (addressing, address) = match self.layout.indexed {
            Some((width, _)) => (Addressing::Index, b.resize(address, width)),
            None => (Addressing::Proven, address),
        };
        let (memory, shared) = (self.memory, self.layout.shared);
        let op = Op::Access(Access { kind, addressing, memory, offset, align: 0, lane, shared });
        let args: Values = [address].into_iter().chain(operand).collect();
        if kind.is_store() {
            b.effect(op, &args);
        }
        kind.result().map(|ty| b.value(op, &args, ty))
    }

    pub fn load(&self, b: &mut Builder, kind: AccessKind, at: (Value, u64)) -> Value {
        self.access(b, kind, at, 0, None).expect("a load")
    }

    /// The address operand and the offset of a member in one iteration of a round, given the host
    /// address of the round and the member's varying values.
    pub fn address(
        &self,
        b: &mut Builder,
        member: &Member,
        (unroll, iteration): (u64, u64),
        round: Value,
        copy_of: impl Fn(Value) -> Value,
    ) -> (Value, u64) {
        let address = member.varying.iter().fold(round, |address, &(value, factor)| {
            let value = b.resize(copy_of(value), Width::W64);
            b.add_multiple(address, value, factor.cast_signed())
        });
        (address, member.displacement + self.shift(unroll, iteration))
    }
}

/// How far the shared counter moves in a round: the largest amount that divides every stride, so
/// that most strides are a scale that an addressing mode has.
pub fn counter_step(streams: &[Stream], unroll: u64, ranges: Ranges) -> u64 {
    let divisor = |stream: &Stream| match stream.step.as_signed() {
        Some(step) => step.unsigned_abs() * unroll,
        None => {
            let term = |&(v, factor): &(Value, u64)| ranges.of(v).zeros() + factor.trailing_zeros();
            let zeros = stream.step.terms.iter().map(term);
            1 << zeros.fold(stream.step.constant.trailing_zeros().min(3), u32::min)
        }
    };
    streams.iter().map(divisor).fold(0, gcd).max(1)
}

pub fn gcd(mut a: u64, mut b: u64) -> u64 {
    while b != 0 {
        (a, b) = (b, a % b);
    }
    a
}
