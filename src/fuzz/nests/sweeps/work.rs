//! What a sweep does with a record.

use super::super::{Body, Ty};
use super::Scene;
use super::rows::{Element, Row};

type Statement = fn(&mut Body, &Scene) -> String;

const KINDS: &[(usize, Statement)] = &[
    (9, |body, scene| body.store_record(scene)),
    (2, |body, scene| body.store_sometimes(scene)),
    (1, |body, scene| body.store_either(scene)),
    (1, |body, scene| body.exchange(scene)),
    (1, |body, scene| body.interrupt(scene)),
    (4, |body, scene| body.total_in_local(scene)),
    (1, |body, scene| body.total_in_cell(scene)),
    (1, |body, scene| body.total_in_global(scene)),
    (2, |body, scene| body.search(scene)),
    (1, |body, scene| body.keep_last(scene)),
];

impl Body<'_, '_> {
    pub(super) fn work(&mut self, scene: &Scene) -> String {
        if scene.rows[0].element.ty == Ty::V128 {
            return self.store_record(scene);
        }
        let count = self.dice.weighted(&[(4, 1), (2, 2), (1, 3)]);
        (0..count).map(|_| self.dice.weighted(KINDS)(self, scene)).collect()
    }

    fn some_term(&mut self, scene: &Scene, ty: Ty) -> String {
        let depth = self.dice.weighted(&[(3, 1), (3, 2), (1, 3)]);
        self.term(scene, ty, depth)
    }

    fn target(&mut self, scene: &Scene) -> Row {
        if self.dice.one_in(4) { self.dice.pick(&scene.rows) } else { scene.rows[0].clone() }
    }

    fn store_record(&mut self, scene: &Scene) -> String {
        let row = self.target(scene);
        let field = |field| {
            let value = self.some_term(scene, row.element.ty);
            self.write_to(&row, field, &value)
        };
        (0..row.fields).map(field).collect()
    }

    fn store_sometimes(&mut self, scene: &Scene) -> String {
        format!("(if {} (then {}))", self.test(scene, 1), self.store_record(scene))
    }

    fn store_either(&mut self, scene: &Scene) -> String {
        let (test, then) = (self.test(scene, 1), self.store_record(scene));
        let otherwise = self.dice.pick(&[Body::store_record, Body::store_sometimes])(self, scene);
        format!("(if {test} (then {then}) (else {otherwise}))")
    }

    /// Each store overwrites what the other one stores.
    fn exchange(&mut self, scene: &Scene) -> String {
        let rows = [&scene.rows[0], &scene.rows[scene.rows.len() - 1]];
        let [a, b] = [[0, 1], [1, 0]].map(|[from, to]| {
            let value = self.read(rows[from], 0);
            self.cast(rows[from].element.ty, rows[to].element.ty, value)
        });
        let held = self.local("held", rows[1].element.ty);
        let first = self.write_to(rows[0], 0, &b);
        let second = self.write_to(rows[1], 0, &format!("(local.get {held})"));
        format!("(local.set {held} {a}) {first} {second}")
    }

    /// A rare path that the slow copy has to take.
    fn interrupt(&mut self, scene: &Scene) -> String {
        let action = match self.dice.one_in(3) {
            true => format!("(memory.grow {})", self.shape.address.constant(1)),
            false => format!("(call $poke {})", self.dice.pick(&scene.rows).index),
        };
        format!("(if {} (then (drop {action})))", self.rare_test(scene))
    }

    fn integer_type(&mut self) -> Ty {
        self.dice.pick(&[Ty::I32, Ty::I32, Ty::I64])
    }

    /// `total` combined with a term, by an operator for which order does not matter.
    fn gathered(&mut self, scene: &Scene, ty: Ty, total: &str) -> String {
        let term = self.some_term(scene, ty);
        let next = match self.dice.below(8) {
            0..5 => {
                format!("({ty}.{} {total} {term})", self.dice.word("add add add sub xor or and"))
            }
            5 => format!(
                "({ty}.add {total} ({ty}.mul {} {}))",
                self.leaf(scene, ty),
                self.leaf(scene, ty)
            ),
            // An even factor would soon make it zero.
            6 if self.dice.one_in(2) => {
                format!("({ty}.mul {total} ({ty}.or {term} ({ty}.const 1)))")
            }
            _ => {
                let order = self.dice.word("lt_s lt_u gt_s gt_u le_s ge_u");
                format!("(select {total} {term} ({ty}.{order} {total} {term}))")
            }
        };
        match self.dice.one_in(5) {
            true => format!("(select {next} {total} {})", self.test(scene, 0)),
            false => next,
        }
    }

    fn total_in_local(&mut self, scene: &Scene) -> String {
        let ty = self.integer_type();
        let (name, first) = (self.variable(ty), ty.resize(Ty::I64, "(local.get $start)", false));
        self.this_loop().setup += &format!("(local.set {name} {first})");
        let set = format!(
            "(local.set {name} {})",
            self.gathered(scene, ty, &format!("(local.get {name})"))
        );
        if self.dice.one_in(5) { format!("(if {} (then {set}))", self.test(scene, 0)) } else { set }
    }

    fn total_in_cell(&mut self, scene: &Scene) -> String {
        let ty = self.integer_type();
        let cell = self.still(Element::whole(ty));
        let total = self.read(&cell, 0);
        let next = self.gathered(scene, ty, &total);
        self.write_to(&cell, 0, &next)
    }

    fn total_in_global(&mut self, scene: &Scene) -> String {
        let ty = self.integer_type();
        let next = self.gathered(scene, ty, &format!("(global.get $g_{ty})"));
        format!("(global.set $g_{ty} {next})")
    }

    fn search(&mut self, scene: &Scene) -> String {
        let (found, this) = (self.rare_test(scene), self.this_loop());
        let (number, counter) = (this.number, this.counters[0].clone());
        let note = format!("(local.set $b_{} {})", counter.ty, counter.get());
        match self.dice.one_in(4) {
            true => format!("(if {found} (then unreachable))"),
            false => format!("(if {found} (then {note} (br $done{number})))"),
        }
    }

    /// Leaves a counter or an invariant in a local or in a cell, for after the loop.
    fn keep_last(&mut self, scene: &Scene) -> String {
        if scene.others.is_empty() {
            return String::new();
        }
        let (ty, value) = self.dice.pick(&scene.others);
        if self.dice.one_in(2) {
            return format!("(local.set $b_{ty} {value})");
        }
        let cell = self.still(Element::whole(ty));
        self.write_to(&cell, 0, &value)
    }

    /// An inner loop's work, whose order matters, and what stores its result afterwards. It is
    /// gathered in the local `total`, or in the current element of `results`.
    pub(super) fn recurrence(
        &mut self,
        scene: &Scene,
        results: &Row,
        total: &str,
    ) -> (String, String) {
        let (ty, is_in_cell) = (results.element.ty, self.dice.one_in(3));
        let now = if is_in_cell { self.read(results, 0) } else { format!("(local.get {total})") };
        let depth = self.dice.below(3);
        let term = self.term(scene, ty, depth);
        let next = match ty {
            Ty::F32 | Ty::F64 => {
                format!("({ty}.{} {now} {term})", self.dice.word("add add sub mul"))
            }
            _ => format!("({ty}.xor ({ty}.add ({ty}.shl {now} ({ty}.const 5)) {now}) {term})"),
        };
        let (mut work, after) = match is_in_cell {
            true => (self.write_to(results, 0, &next), String::new()),
            false => (format!("(local.set {total} {next})"), self.write_to(results, 0, &now)),
        };
        if self.dice.one_in(4) {
            work += &self.dice.pick(&[Body::keep_last, Body::total_in_local])(self, scene);
        }
        (work, after)
    }
}
