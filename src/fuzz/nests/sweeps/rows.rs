//! The rows of a sweep, and the loops that move them.

use super::super::accesses::Aim;
use super::super::loops::{Counter, Loop, Step, Trips};
use super::super::{Body, POINTERS, Ty};
use crate::fuzz::dice::Dice;

#[derive(Clone, Copy)]
pub(super) struct Element {
    pub ty: Ty,
    size: i64,
    /// Of its load.
    suffix: &'static str,
}

impl Element {
    pub const VECTOR: Element = Element { ty: Ty::V128, size: 16, suffix: "" };

    pub fn whole(ty: Ty) -> Element {
        Element { ty, size: if matches!(ty, Ty::I32 | Ty::F32) { 4 } else { 8 }, suffix: "" }
    }

    pub fn scalar(dice: &mut Dice) -> Element {
        let part = |ty, size, suffix| Element { ty, size, suffix };
        dice.weighted(&[
            (6, Element::whole(Ty::I32)),
            (3, Element::whole(Ty::I64)),
            (4, Element::whole(Ty::F32)),
            (4, Element::whole(Ty::F64)),
            (5, part(Ty::I32, 1, "8_u")),
            (3, part(Ty::I32, 1, "8_s")),
            (3, part(Ty::I32, 2, "16_u")),
            (3, part(Ty::I32, 2, "16_s")),
            (1, part(Ty::I64, 1, "8_u")),
            (1, part(Ty::I64, 2, "16_s")),
            (1, part(Ty::I64, 4, "32_u")),
            (1, part(Ty::I64, 4, "32_s")),
        ])
    }
}

/// Records of like elements, one for each iteration.
#[derive(Clone)]
pub(super) struct Row {
    pub index: String,
    aim: Aim,
    pub element: Element,
    pub fields: i64,
}

impl Row {
    pub fn in_memory(self, memory: usize) -> Row {
        Row { aim: Aim { memory, ..self.aim }, ..self }
    }

    /// The bytes in a record.
    pub fn record(&self) -> i64 {
        self.fields * self.element.size
    }
}

pub(super) fn fixed(factor: i64) -> Step {
    Step { factor, is_variable: false }
}

impl Body<'_, '_> {
    pub(super) fn row(&mut self, pointer: usize, element: Element) -> Row {
        let memory = self.dice.below(self.shape.memories.len());
        let aim = Aim { memory, pointer, motions: Vec::new(), lowest: 0, reach: 0 };
        Row { index: format!("(local.get $p{pointer})"), aim, element, fields: 1 }
    }

    /// A row that will not move. It lies a little way past a pointer, where another may cross it.
    pub(super) fn still(&mut self, element: Element) -> Row {
        let pointer = if self.dice.one_in(4) { self.dice.below(POINTERS) } else { POINTERS - 1 };
        let (mut row, ty) = (self.row(pointer, element), self.shape.address);
        row.aim.reach = 4 * self.dice.between(0, 60);
        row.index = format!("({ty}.add {} {})", row.index, ty.constant(row.aim.reach));
        row
    }

    /// Stores `value` before the current loop, and gives a load of it.
    pub(super) fn reloaded(&mut self, ty: Ty, value: &str) -> String {
        let place = self.still(Element::whole(ty));
        let store = self.write_to(&place, 0, value);
        self.this_loop().setup += &store;
        self.read(&place, 0)
    }

    /// Makes a row move with the current loop.
    pub(super) fn moved(&mut self, row: &Row, step: Step) -> Row {
        let (ty, mut row) = (self.shape.address, row.clone());
        row.aim.motions.push((self.this_loop().trips, step));
        row.index = if self.dice.one_in(2) {
            self.counter(ty, &row.index, step).get()
        } else {
            let counter = self.this_loop().counters[0].clone();
            let position = ty.resize(counter.ty, &counter.get(), self.dice.one_in(2));
            format!("({ty}.add {} ({ty}.mul {position} {}))", row.index, step.text(ty))
        };
        row
    }

    /// The immediates and the address of the element that is `number` past the current one.
    fn element(&mut self, row: &Row, number: i64) -> String {
        let Row { index, aim, element, .. } = row;
        let offset = number * element.size;
        self.aims.push(Aim { reach: aim.reach + offset + element.size, ..aim.clone() });
        format!("$m{} offset={offset} {index}", aim.memory)
    }

    pub(super) fn read(&mut self, row: &Row, number: i64) -> String {
        let Element { ty, suffix, .. } = row.element;
        format!("({ty}.load{suffix} {})", self.element(row, number))
    }

    pub(super) fn write_to(&mut self, row: &Row, number: i64, value: &str) -> String {
        let Element { ty, suffix, .. } = row.element;
        let bits = suffix.split('_').next().unwrap_or_default();
        format!("({ty}.store{bits} {} {value})", self.element(row, number))
    }

    /// Starts a loop whose first counter goes up from zero. Gives the trip count.
    pub(super) fn open(&mut self, trips: Trips) -> String {
        let (number, (counters, streams)) = (self.locals.len(), Default::default());
        self.loops.push(Loop { number, trips, setup: String::new(), counters, streams });
        let ty = if self.dice.one_in(4) { Ty::I32 } else { self.shape.address };
        self.counter(ty, &ty.constant(0), fixed(1));
        match trips {
            Trips::Constant(count) => Ty::I32.constant(count),
            Trips::Parameter(number) => format!("(local.get $n{number})"),
        }
    }

    /// Ends the current loop. Each iteration works out `end`, which starts as `count`.
    pub(super) fn close(&mut self, count: &str, end: &str, work: &str) -> String {
        let Loop { number, setup, counters, .. } = self.loops.pop().expect("a loop is open");
        let round = work.to_owned() + &String::from_iter(counters.iter().map(Counter::advance));
        let (ty, test) = (counters[0].ty, self.dice.word("ne ne lt_u lt_s"));
        let below = |end: &str| {
            format!("({ty}.{test} {} {})", counters[0].get(), ty.resize(Ty::I32, end, false))
        };
        let top_tested =
            format!("(loop (br_if $done{number} (i32.eqz {})) {round} (br 0))", below(end));
        let code = match self.dice.below(8) {
            0 => top_tested,
            // As LLVM unrolls it, with a loop for the remainder.
            1 | 2 if work.len() < 1500 && end == count => {
                let times = self.dice.pick(&[2, 4, 8]);
                let whole = format!("(i32.and {count} (i32.const -{times}))");
                let (rounds, goes_on) = (round.repeat(times), below(&whole));
                format!("(if {whole} (then (loop {rounds} (br_if 0 {goes_on})))) {top_tested}")
            }
            _ => format!("(if {count} (then (loop {round} (br_if 0 {}))))", below(end)),
        };
        format!("{setup} (block $done{number} {code})")
    }
}
