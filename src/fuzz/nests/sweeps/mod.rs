//! Loops that are meant to get vectors: a *sweep* goes along some rows, one record at a time.
//!
//! The other loops mix so much that few of them can be packed. These keep to what the vectorizer
//! takes, and leave it to the arguments to make rows meet each other and the end of memory.

mod columns;
mod rows;
mod terms;
mod work;

use super::loops::{Step, Trips};
use super::{Body, Ty};
use rows::{Element, Row, fixed};

/// What the statements of a sweep can use.
#[derive(Default)]
struct Scene {
    rows: Vec<Row>,
    /// Counters, invariants and values of earlier iterations.
    others: Vec<(Ty, String)>,
}

impl Body<'_, '_> {
    pub(super) fn sweep(&mut self) -> String {
        let twice = self.dice.one_in(6).then(|| self.open(Trips::Constant(2)));
        let code = match self.dice.below(10) {
            0..5 => self.flat(),
            5 => self.blocks(),
            6 | 7 => self.columns(),
            _ => self.recurrences(),
        };
        twice.map_or(code.clone(), |count| self.close(&count, &count, &code))
    }

    /// One to three rows that do not move yet, mostly of one kind.
    fn some_rows(&mut self, first: Element) -> Vec<Row> {
        let count = 1 + usize::from(!self.dice.one_in(6)) + usize::from(self.dice.one_in(2));
        let row = |pointer| {
            let differs = first.ty != Ty::V128 && self.dice.one_in(3);
            let element = if differs { Element::scalar(self.dice) } else { first };
            self.row(pointer, element)
        };
        (0..count).map(row).collect()
    }

    fn scene(&mut self, rows: Vec<Row>) -> Scene {
        let element = self.dice.pick(&rows).element;
        let (counter, still) = (self.this_loop().counters[0].clone(), self.still(element));
        let mut others = vec![
            (Ty::I32, "(local.get $stride)".into()),
            (Ty::I64, "(local.get $start)".into()),
            (counter.ty, counter.get()),
            (element.ty, self.read(&still, 0)),
            (element.ty, format!("(global.get $g_{})", element.ty)),
        ];
        others.retain(|_| self.dice.one_in(2));
        if self.dice.one_in(8) {
            // It wraps on the way, as a signed number or as an unsigned one.
            let first = Ty::I32.constant(self.dice.pick(&[1 << 31, 0]) - self.dice.between(1, 90));
            let wrapping = self.counter(Ty::I32, &first, fixed(1)).get();
            let wide = Ty::I64.resize(Ty::I32, &wrapping, self.dice.one_in(2));
            let high = format!("(i64.shr_u {wide} (i64.const 29))");
            others.extend([wide, high.clone(), high].map(|value| (Ty::I64, value)));
        }
        Scene { rows, others }
    }

    fn flat(&mut self) -> String {
        let trips = match self.dice.one_in(8) {
            true => Trips::Constant(self.dice.pick(&[64, 96, 131, 256])),
            false => Trips::Parameter(0),
        };
        let count = self.open(trips);
        let first = if self.dice.one_in(8) { Element::VECTOR } else { Element::scalar(self.dice) };
        let (mut rows, descends) = (self.some_rows(first), self.dice.one_in(5));
        for row in &mut rows {
            row.fields = self.dice.weighted(&[(12, 1), (2, 2), (1, 3), (1, 4)]);
            if self.dice.one_in(10) {
                row.index = self.reloaded(self.shape.address, &row.index);
            }
            let sign = if descends != self.dice.one_in(8) { -1 } else { 1 };
            *row = self.moved(row, fixed(sign * row.record()));
        }
        let (mut scene, mut after) = (self.scene(rows), String::new());
        if self.dice.one_in(6) {
            after = self.echoes(&mut scene);
        }
        let work = self.work(&scene) + &after;
        let end = if self.dice.one_in(8) { self.reloaded(Ty::I32, &count) } else { count.clone() };
        self.close(&count, &end, &work)
    }

    /// Adds locals that hold what the last one or two iterations loaded, and gives what sets them.
    fn echoes(&mut self, scene: &mut Scene) -> String {
        let row = self.dice.pick(&scene.rows);
        let (ty, mut source) = (row.element.ty, self.read(&row, 2 * row.fields));
        let mut sets = String::new();
        for age in 1..=self.dice.between(1, 2) {
            // The guard has to notice if this is not what the row holds.
            let record = if self.dice.one_in(3) { self.dice.between(0, 4) } else { 2 - age };
            let (name, first) = (self.local("echo", ty), self.read(&row, record * row.fields));
            self.this_loop().setup += &format!("(local.set {name} {first})");
            sets = format!("(local.set {name} {source}) {sets}");
            source = format!("(local.get {name})");
            scene.others.extend(vec![(ty, source.clone()); 6]);
        }
        sets
    }

    /// A tiny loop over the records of a block, in a loop over blocks.
    fn blocks(&mut self) -> String {
        let (size, trips) = (self.dice.pick(&[4, 8, 16, 2, 3]), self.dice.below(2));
        let (count, first) = (self.open(Trips::Parameter(trips)), Element::scalar(self.dice));
        let mut rows = self.some_rows(first);
        for row in &mut rows {
            let factor = row.record() * size * self.dice.pick(&[1, 1, 1, 2, -1]);
            let step = Step { factor, is_variable: self.dice.one_in(4) };
            *row = self.moved(row, step);
        }
        let size = self.open(Trips::Constant(size));
        let rows = rows.iter().map(|row| self.moved(row, fixed(row.record()))).collect();
        let scene = self.scene(rows);
        let work = self.work(&scene);
        let inner = self.close(&size, &size, &work);
        self.close(&count, &count, &inner)
    }

    /// A nest whose inner loop has to keep its order, so that only the outer one has lanes.
    fn recurrences(&mut self) -> String {
        let (count, first) = (self.open(Trips::Parameter(1)), Element::scalar(self.dice));
        let outer = self.this_loop().counters[0].clone();
        let run = Ty::I32.resize(outer.ty, &outer.get(), false);
        let (mut starts, mut steps) = (self.some_rows(first), Vec::new());
        starts.truncate(2);
        let first = starts[0].element;
        for row in &mut starts {
            let (size, pitch) = (row.record(), self.dice.pick(&[128, 136, -128]));
            let strided = Step { factor: 4 * size, is_variable: true };
            let (across, along) = self.dice.weighted(&[
                (4, (size, fixed(pitch))),
                (1, (-size, fixed(pitch))),
                (1, (size, strided)),
                (1, (size, fixed(size))),
                (1, (0, fixed(size))),
                (2, (3 * pitch, fixed(size))),
            ]);
            *row = self.moved(row, fixed(across));
            steps.push(along);
        }
        let ty = if self.dice.one_in(2) { first.ty } else { self.dice.pick(&[Ty::F32, Ty::F64]) };
        let results = self.row(2, Element::whole(ty));
        let across = self.dice.pick(&[1, 1, 1, 2, 0]) * results.record();
        let results = self.moved(&results, fixed(across));
        let weighed = starts[0].element.ty;
        let (total, weight) = (format!("$a_{ty}"), format!("$b_{weighed}"));
        let mut before = format!("(local.set {weight} {})", self.read(&starts[0], 0));
        before += &match self.dice.below(8) {
            0..4 => format!("(local.set {total} ({ty}.const 1))"),
            4..7 => format!("(local.set {total} {})", self.read(&results, 0)),
            _ => String::new(),
        };

        let inner =
            self.dice.pick(&[Trips::Parameter(0), Trips::Parameter(1), Trips::Constant(40)]);
        let mut length = self.open(inner);
        let is_odd_run = format!("(i32.eq {run} (i32.const {}))", self.dice.between(1, 20));
        if self.dice.one_in(3) {
            let (operator, change) =
                (self.dice.word("sub add"), self.dice.pick(&[&run, &is_odd_run]));
            length = self.invariant("n", Ty::I32, &format!("(i32.{operator} {length} {change})"));
        }
        let rows = starts.iter().zip(steps).map(|(row, step)| self.moved(row, step)).collect();
        let mut scene = self.scene(rows);
        scene.others.extend([(weighed, format!("(local.get {weight})")), (Ty::I32, run)]);
        let (work, mut after) = self.recurrence(&scene, &results, &total);
        let mut inner = self.close(&length, &length, &work);
        if self.dice.one_in(6) {
            inner = format!("(if (i32.eqz {is_odd_run}) (then {inner}))");
        }
        if self.dice.one_in(3) {
            // Into what this run has read, or one of the next ones will.
            let (row, ahead) = (self.dice.pick(&starts), self.dice.pick(&[1, 0, 3, 15, 16, 33]));
            let value = self.cast(ty, row.element.ty, format!("(local.get {total})"));
            let store = self.write_to(&row, ahead, &value);
            after += &format!("(if {is_odd_run} (then {store}))");
        }
        if self.dice.one_in(8) {
            after += &self.flat();
        }
        self.close(&count, &count, &format!("{before} {inner} {after}"))
    }
}
