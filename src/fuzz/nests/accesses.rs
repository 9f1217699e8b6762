//! Loads and stores, most of them in streams that move with a loop.

use super::loops::{Step, Trips};
use super::{Body, POINTERS, Ty};

/// An index that starts at a pointer parameter and moves with some loops.
#[derive(Clone)]
pub(super) struct Stream {
    index: String,
    aim: Aim,
}

/// Which bytes an access is meant to touch, given the arguments.
#[derive(Clone)]
pub(super) struct Aim {
    pub memory: usize,
    pub pointer: usize,
    pub motions: Vec<(Trips, Step)>,
    /// The least that is added to the stream's index before the offset is.
    pub lowest: i64,
    /// How far past the stream's index the access can end.
    pub reach: i64,
}

/// The widths that each type is loaded with, and the suffixes of the operators.
fn widths(ty: Ty) -> &'static [(i64, &'static str)] {
    match ty {
        Ty::I32 => &[(4, ""), (4, ""), (1, "8_u"), (1, "8_s"), (2, "16_u"), (2, "16_s")],
        Ty::I64 => &[(8, ""), (8, ""), (1, "8_u"), (2, "16_s"), (4, "32_u"), (4, "32_s")],
        Ty::F32 => &[(4, "")],
        Ty::F64 => &[(8, "")],
        Ty::V128 => &[(16, ""), (16, ""), (8, "8x8_s"), (4, "32_splat"), (8, "64_zero")],
    }
}

impl Body<'_, '_> {
    /// Where a new stream starts: at a parameter, or where an outer loop's stream is.
    fn origin(&mut self) -> Stream {
        let outer = self.loops.iter().rev().skip(1).flat_map(|outer| outer.streams.clone());
        let outer: Vec<Stream> = outer.collect();
        if !outer.is_empty() && self.dice.one_in(2) {
            return self.dice.pick(&outer);
        }
        let (memory, pointer) =
            (self.dice.below(self.shape.memories.len()), self.dice.below(POINTERS));
        let aim = Aim { memory, pointer, motions: Vec::new(), lowest: 0, reach: 0 };
        Stream { index: format!("(local.get $p{pointer})"), aim }
    }

    fn add_stream(&mut self, origin: Stream, index: String, step: Step) {
        let (this, mut aim) = (self.this_loop(), origin.aim);
        aim.motions.push((this.trips, step));
        this.streams.push(Stream { index, aim });
    }

    fn scale(&mut self) -> i64 {
        self.dice.weighted(&[(5, 4), (4, 1), (2, 8), (2, 2), (1, 16), (1, 12), (1, -1), (1, 520)])
    }

    /// Adds a stream whose index is a counter of its own.
    pub(super) fn bumped_pointer(&mut self) {
        let (origin, step) = (self.origin(), self.step().times(self.scale()));
        let counter = self.counter(self.shape.address, &origin.index, step);
        self.add_stream(origin, counter.get(), step);
    }

    /// Adds a stream whose index is only a shifted counter, with high bits that the shift drops.
    fn shifted_counter(&mut self) {
        let (ty, origin, step) = (self.shape.address, self.origin(), self.step());
        let (shift, top) = (self.dice.between(1, 3), if ty == Ty::I32 { 32 } else { 64 });
        let low = format!("({ty}.shr_u {} {})", origin.index, ty.constant(shift));
        let high = ty.resize(Ty::I64, "(local.get $start)", false);
        let first = format!("({ty}.or {low} ({ty}.shl {high} {}))", ty.constant(top - shift));
        let index =
            format!("({ty}.shl {} {})", self.counter(ty, &first, step).get(), ty.constant(shift));
        self.add_stream(origin, index, step.times(1 << shift));
    }

    /// Adds a stream to the current loop.
    pub(super) fn stream(&mut self) {
        match self.dice.below(12) {
            0..4 => return self.bumped_pointer(),
            4 => return self.shifted_counter(),
            _ => {}
        }
        let (ty, origin, scale) = (self.shape.address, self.origin(), self.scale());
        let counters = self.this_loop().counters.clone();
        let counter = self.dice.pick(&counters);
        let (signed, widens_first) = (self.dice.one_in(2), self.dice.one_in(2));
        let scaled = |value: &str| {
            let times = |ty: Ty, value: &str| match scale {
                -1 => format!("({ty}.xor {value} {})", ty.constant(-1)),
                1 => value.into(),
                2 | 4 | 8 => format!("({ty}.shl {value} {})", ty.constant(scale.ilog2().into())),
                _ => format!("({ty}.mul {value} {})", ty.constant(scale)),
            };
            match widens_first {
                true => times(ty, &ty.resize(counter.ty, value, signed)),
                false => ty.resize(counter.ty, &times(counter.ty, value), signed),
            }
        };
        // Wherever the counter starts, the stream starts at its origin.
        let base = format!("({ty}.sub {} {})", origin.index, scaled(&counter.first));
        let base = self.invariant("base", ty, &base);
        let index = format!("({ty}.add {base} {})", scaled(&counter.get()));
        self.add_stream(origin, index, counter.step.times(scale));
    }

    /// A memory, and an index with which `size` bytes are to be touched.
    pub(super) fn place(&mut self, size: i64) -> (usize, String) {
        let ty = self.shape.address;
        let streams = self.loops.last().map_or(Vec::new(), |this| this.streams.clone());
        let Stream { mut index, mut aim } = match streams.is_empty() || self.dice.one_in(8) {
            true => self.origin(),
            false => self.dice.pick(&streams),
        };
        let length = self.shape.memories[aim.memory];
        match self.dice.below(32) {
            0..19 => {}
            19..24 => {
                aim.lowest = self.dice.pick(&[4, -4, 1, -1, 8, 16, -64, 4000, 5000]);
                aim.reach = aim.lowest;
                index = format!("({ty}.add {index} {})", ty.constant(aim.lowest));
            }
            24 => index = format!("({ty}.or {index} {})", ty.constant(self.dice.between(1, 3))),
            // A table look-up, at a pointer or at a constant address.
            choice @ 25..30 => {
                let (mask, shift) =
                    (self.dice.pick(&[255, 1, 15, 1023, 16383]), self.dice.between(0, 3));
                let key = format!("(i32.and {} (i32.const {mask}))", self.value(Ty::I32, 0));
                let key =
                    ty.resize(Ty::I32, &format!("(i32.shl {key} (i32.const {shift}))"), false);
                aim.reach = mask << shift;
                if choice >= 28 {
                    let last = length - size - aim.reach + self.dice.between(-1, 1);
                    let table = ty.constant(self.dice.pick(&[0, 1024, last, last, -8]));
                    return (aim.memory, format!("({ty}.add {key} {table})"));
                }
                index = format!("({ty}.add {index} {key})");
            }
            30 => {
                let last = length - size + self.dice.between(-1, 1);
                return (aim.memory, ty.constant(self.dice.pick(&[16, 0, 64, last])));
            }
            _ => return (aim.memory, self.value(ty, 0)),
        }
        aim.reach += size;
        self.aims.push(aim.clone());
        (aim.memory, index)
    }

    /// The immediates and the address operand of an access of `size` bytes.
    fn operands(&mut self, size: i64) -> String {
        let offset = match self.dice.below(40) {
            0..24 => 0,
            24..35 => size * self.dice.between(1, 4),
            35..39 => self.dice.pick(&[1, 29, 33, 1024, 4090, 4096, 40_000]),
            _ => self.dice.pick(&[65_530, 1 << 25, 1 << 30, 1 << 31, (1 << 32) - 4]),
        };
        let (memory, index) = self.place(offset + size);
        format!("$m{memory} offset={offset} {index}")
    }

    pub(super) fn load(&mut self, ty: Ty) -> String {
        let (size, suffix) = self.dice.pick(widths(ty));
        format!("({ty}.load{suffix} {})", self.operands(size))
    }

    pub(super) fn store(&mut self) -> String {
        let ty = self.any_type();
        let (size, suffix) = if ty == Ty::V128 { (16, "") } else { self.dice.pick(widths(ty)) };
        let suffix = suffix.split('_').next().unwrap_or_default();
        format!("({ty}.store{suffix} {} {})", self.operands(size), self.value(ty, 2))
    }

    /// Reads, changes and writes one place.
    pub(super) fn update(&mut self) -> String {
        let ty = self.any_type();
        let operands = self.operands(widths(ty)[0].0);
        let (operator, other) = (self.operator(ty), self.value(ty, 1));
        format!("({ty}.store {operands} ({operator} ({ty}.load {operands}) {other}))")
    }
}
