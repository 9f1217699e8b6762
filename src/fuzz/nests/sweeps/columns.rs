//! Nests that store down the columns of matrices, which the arguments lay over each other.

use super::super::loops::{Step, Trips};
use super::super::{Body, Ty};
use super::Scene;
use super::rows::{Element, Row, fixed};

impl Body<'_, '_> {
    pub(super) fn columns(&mut self) -> String {
        let ty = self.dice.pick(&[Ty::F32, Ty::F64, Ty::I32, Ty::I64]);
        let (element, pitch) = (Element::whole(ty), self.dice.pick(&[256, 136, 64, 600, -256]));
        let (count, is_variable) = (self.open(Trips::Parameter(1)), self.dice.one_in(3));
        let pitch = Step { factor: if is_variable { pitch / 4 } else { pitch }, is_variable };
        let column = self.this_loop().counters[0].clone();
        let mut tops = Vec::new();
        for number in 0..self.dice.between(1, 3) {
            let pointer = if self.dice.one_in(3) { 0 } else { number as usize };
            let row = self.row(pointer, element).in_memory(0);
            let is_shared = number > 0 && self.dice.one_in(3);
            tops.push(if is_shared { row } else { self.moved(&row, fixed(row.record())) });
        }
        let total = format!("$a_{ty}");
        let mut others = vec![(ty, format!("(local.get {total})")); 3];
        others.extend(self.dice.one_in(4).then(|| (column.ty, column.get())));
        let mut code = format!("(local.set {total} {})", self.read(&tops[tops.len() - 1], 0));
        for _ in 0..1 + usize::from(self.dice.one_in(3)) {
            let trips = [Trips::Parameter(0), Trips::Parameter(1), Trips::Constant(12)];
            let trips = self.dice.pick(&trips);
            let length = self.open(trips);
            let mut down = |top: &Row| {
                let times = self.dice.weighted(&[(12, 1), (1, 2), (1, -1), (1, 0), (1, 3)]);
                self.moved(top, pitch.times(times))
            };
            let scene =
                Scene { rows: tops.iter().map(&mut down).collect(), others: others.clone() };
            let (depth, neighbour) =
                (self.dice.below(3), self.dice.weighted(&[(8, 0), (1, 1), (1, 7), (1, 8)]));
            let (stored, term) = (self.term(&scene, ty, depth), self.leaf(&scene, ty));
            let store = self.write_to(&scene.rows[0], neighbour, &stored);
            let work = format!("{store} (local.set {total} ({ty}.sub {term} (local.get {total})))");
            code += &self.close(&length, &length, &work);
        }
        if self.dice.one_in(2) {
            code += &self.write_to(&tops[0], 0, &format!("(local.get {total})"));
        }
        self.close(&count, &count, &format!("{code} (local.set {total} ({ty}.const 0))"))
    }
}
