//! Data that lives only briefly: tags, flags, cells in memory, and objects.

use super::Body;

impl Body<'_, '_> {
    /// Arms that set a tag, in a local or in memory, and then a test of it.
    pub fn tagged(&mut self) -> String {
        let (in_memory, choice) = (self.dice.one_in(2), self.condition());
        let mut arm = || {
            let tag = match self.dice.below(6) {
                0..4 => format!("(i32.const {})", self.dice.below(4)),
                4 => choice.clone(),
                _ => self.masked(3),
            };
            let work = if self.dice.one_in(3) { self.statement() } else { String::new() };
            work + &match in_memory {
                true => format!("(i32.store8 offset=4 (local.get $at) {tag})"),
                false => format!("(local.set $tag {tag})"),
            }
        };
        let [first, second, third] = [(); 3].map(|()| arm());
        let between = if self.dice.one_in(3) { self.statement() } else { String::new() };
        let tag = match self.dice.below(5) {
            0..4 if in_memory => "(i32.load8_u offset=4 (local.get $at))",
            0..4 => "(local.get $tag)",
            _ => &choice,
        };
        let bump = |by: u32| format!("(local.set $c (i64.add (local.get $c) (i64.const {by})))");
        let test = if self.dice.one_in(2) {
            let labels = (0..self.dice.between(1, 6)).map(|_| format!(" {}", self.dice.below(3)));
            let labels = String::from_iter(labels);
            format!("(block (block (block (br_table{labels} {tag})) {}) {})", bump(3), bump(5))
        } else {
            let (test, limit) = (self.dice.word("eq ne lt_u and"), self.dice.below(3));
            format!("(if (i32.{test} {tag} (i32.const {limit})) (then {}))", bump(7))
        };
        format!(
            "(if {choice} (then {first}) (else (if {} (then {second}) (else {third}))))
            {between} {test}",
            self.condition()
        )
    }

    /// Stores and loads of all widths around one address, which may be near an end of the memory.
    pub fn cells(&mut self) -> String {
        let base = self.dice.weighted(&[(12, 32), (2, 0), (1, 0xffe0)]);
        let mut code = format!("(local.set $at (i32.add {} (i32.const {base})))", self.masked(24));
        for _ in 0..self.dice.between(2, 7) {
            let place = self.dice.weighted(&[(4, 0), (4, 4), (2, 8), (1, 1), (1, 6), (1, -4)]);
            let offset = self.dice.weighted(&[(4, place.max(0)), (2, 0), (1, 16)]);
            let root = self.dice.weighted(&[(12, "(local.get $at)"), (1, "(i32.const 32)")]);
            let at = format!("offset={offset} (i32.add {root} (i32.const {}))", place - offset);
            let (to, x) = (self.local(), self.operand());
            let mix = |loaded| format!("(local.set {to} (i64.add (local.get {to}) {loaded}))");
            let access = match self.dice.below(14) {
                0..4 => {
                    format!("(i64.{} {at} {x})", self.dice.word("store store32 store16 store8"))
                }
                4 | 5 => format!(
                    "(i32.{} {at} (i32.wrap_i64 {x}))",
                    self.dice.word("store store store8")
                ),
                6 => format!("(f64.store {at} (f64.reinterpret_i64 {x}))"),
                7 => format!("(f32.store {at} (f32.convert_i64_s {x}))"),
                8..11 => {
                    let loads = "load load load8_s load8_u load16_s load16_u load32_s load32_u";
                    mix(format!("(i64.{} {at})", self.dice.word(loads)))
                }
                11 => mix(format!(
                    "(i64.extend_i32_u (i32.{} {at}))",
                    self.dice.word("load load8_s load16_u")
                )),
                12 => mix(format!("(i64.reinterpret_f64 (f64.load {at}))")),
                _ => mix(format!("(i64.extend_i32_u (i32.reinterpret_f32 (f32.load {at})))")),
            };
            code += &match self.dice.one_in(8) {
                true => format!("(if {} (then {access}))", self.condition()),
                false => access,
            };
        }
        code
    }

    pub fn pair(&mut self) -> String {
        match self.dice.one_in(4) {
            true => "(struct.new_default $pair)".into(),
            false => format!(
                "(struct.new $pair {} {} {})",
                self.operand(),
                self.masked(0x1ff),
                self.reference()
            ),
        }
    }

    /// An object that is made, perhaps changed or replaced, and read.
    pub fn object(&mut self) -> String {
        let (word, sign, to) = (self.masked(0x1_ffff), self.dice.word("s u"), self.local());
        let (new, change, read) = if self.dice.one_in(2) {
            let change = match self.dice.below(4) {
                0 | 1 => format!("(struct.set $pair 1 (local.get $pair) {word})"),
                2 => format!("(local.set $pair {})", self.pair()),
                _ => "(local.set $pair (ref.null $pair))".into(),
            };
            let get = format!("(struct.get_{sign} $pair 1 (ref.as_non_null (local.get $pair)))");
            let read = match self.dice.one_in(3) {
                true => format!(
                    "(if (result i32) (ref.test (ref $pair) (local.get $pair)) (then {get}) (else (i32.const 9)))"
                ),
                false => get,
            };
            (format!("(local.set $pair {})", self.pair()), change, read)
        } else {
            let new = match self.dice.below(3) {
                0 => format!("(array.new_fixed $row 2 {word} {})", self.masked(0xff)),
                1 => format!("(array.new $row {word} (i32.const 3))"),
                _ => "(array.new_default $row (i32.const 2))".into(),
            };
            let [first, second] = [(); 2].map(|()| self.dice.weighted(&[(4, 0), (4, 1), (1, 2)]));
            let change = format!(
                "(array.set $row (local.get $row) (i32.const {first}) {})",
                self.masked(0xffff)
            );
            let get = format!("(array.get_{sign} $row (local.get $row) (i32.const {second}))");
            (
                format!("(local.set $row {new})"),
                change,
                format!("(i32.add {get} (array.len (local.get $row)))"),
            )
        };
        format!(
            "{new} (if {} (then {change})) (local.set {to} (i64.extend_i32_s {read}))",
            self.condition()
        )
    }

    pub fn slow_choice(&mut self) -> String {
        let [x, y] = [(); 2].map(|()| format!("(f64.convert_i64_u {})", self.operand()));
        let (root, quotient) = (format!("(f64.sqrt {x})"), format!("(f64.div {y} (f64.const 3))"));
        let (first, second) = self.dice.pick(&[(&root, &y), (&x, &quotient), (&quotient, &root)]);
        let choice = format!("(select {first} {second} {})", self.condition());
        format!("(local.set {} (i64.reinterpret_f64 {choice}))", self.local())
    }
}
