//! Writes modules full of loop nests, and calls that take them to their edges.
//!
//! Every function has the parameters in [`Shape::signature`]: three pointers, two trip counts, a
//! stride and a start for counters. While it is written, each access leaves an [`Aim`] that says
//! how its address follows from them. `calls` solves those for the first and the last byte.
//!
//! To cover a new feature, add a row to the table in `statements` or in `expressions`, and declare
//! here whatever it needs of the module.

mod accesses;
mod calls;
mod expressions;
mod features;
mod invariants;
mod loops;
mod statements;
mod sweeps;

use std::fmt;

use super::dice::Dice;
use accesses::Aim;
use loops::Loop;

const PAGE: i64 = 1 << 16;
const POINTERS: usize = 3;

#[derive(Clone, Copy, PartialEq)]
enum Ty {
    I32,
    I64,
    F32,
    F64,
    V128,
}

impl fmt::Display for Ty {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(["i32", "i64", "f32", "f64", "v128"][*self as usize])
    }
}

impl Ty {
    /// An integer of this type, wrapped to fit.
    fn literal(self, value: i64) -> i64 {
        if self == Ty::I32 { (value as i32).into() } else { value }
    }

    fn constant(self, value: i64) -> String {
        format!("({self}.const {})", self.literal(value))
    }

    /// An integer `value` of type `from` as one of this type.
    fn resize(self, from: Ty, value: &str, signed: bool) -> String {
        match (from, self) {
            (Ty::I32, Ty::I64) if signed => format!("(i64.extend_i32_s {value})"),
            (Ty::I32, Ty::I64) => format!("(i64.extend_i32_u {value})"),
            (Ty::I64, Ty::I32) => format!("(i32.wrap_i64 {value})"),
            _ => value.into(),
        }
    }
}

/// What the functions of a module share.
struct Shape {
    /// The index type of all memories.
    address: Ty,
    /// The length that each memory starts with.
    memories: Vec<i64>,
    /// The types that values may have.
    types: Vec<Ty>,
    /// Whether the loops are those of [`sweeps`].
    has_sweeps: bool,
    /// Whether functions may use the GC heap.
    has_objects: bool,
}

impl Shape {
    fn signature(&self) -> String {
        let pointers = (0..POINTERS).map(|n| format!("(param $p{n} {}) ", self.address));
        pointers.collect::<String>()
            + "(param $n0 i32) (param $n1 i32) (param $stride i32) (param $start i64) (result i64)"
    }
}

/// A function that is being written.
struct Body<'a, 'd> {
    dice: &'a mut Dice<'d>,
    shape: &'a Shape,
    /// It may call the functions with lower numbers.
    number: usize,
    /// Each function draws on a few kinds of statement. With all of them, no loop would be simple.
    statements: Vec<(usize, statements::Statement)>,
    locals: Vec<(String, Ty)>,
    /// The loops around the current point, outermost first.
    loops: Vec<Loop>,
    loops_left: usize,
    aims: Vec<Aim>,
}

impl Body<'_, '_> {
    fn local(&mut self, stem: &str, ty: Ty) -> String {
        let name = format!("${stem}{}", self.locals.len());
        self.locals.push((name.clone(), ty));
        name
    }

    /// The declarations and the code. The result depends on some of the locals, counters too.
    fn write(&mut self) -> String {
        let mut code = String::new();
        for &ty in &self.shape.types {
            for name in ["a", "b"] {
                self.locals.push((format!("${name}_{ty}"), ty));
            }
        }
        for _ in 0..self.dice.between(1, 2) {
            if self.shape.has_sweeps {
                code += &self.sweep();
                continue;
            }
            if self.dice.one_in(3) {
                code += &self.block(1);
            }
            let nest = self.nest();
            code += &if self.dice.one_in(6) { self.guarded(&nest) } else { nest };
        }
        let (mut declarations, mut result) = (String::new(), Ty::I64.constant(0));
        for (name, ty) in &self.locals {
            declarations += &format!("(local {name} {ty})");
            if self.dice.one_in(if name.contains('_') { 1 } else { 4 }) {
                let bits = expressions::bits(*ty, &format!("(local.get {name})"));
                result = format!("(i64.add (i64.rotl {result} (i64.const 7)) {bits})");
            }
        }
        format!("{declarations} {} (block $out {code}) {result}", features::LOCALS)
    }
}

/// A module's text, and calls of its exports.
pub(super) fn module(dice: &mut Dice) -> (String, Vec<String>) {
    let address = dice.weighted(&[(3, Ty::I32), (1, Ty::I64)]);
    let (mut types, has_sweeps) = (vec![Ty::I32, Ty::I64], dice.one_in(2));
    types.extend([Ty::F32, Ty::F64, Ty::V128].into_iter().filter(|_| has_sweeps || dice.one_in(5)));
    let mut shape =
        Shape { address, memories: Vec::new(), types, has_sweeps, has_objects: dice.one_in(6) };

    let mut text =
        format!(r#"(module (import "host" "poke" (func $poke (param {address}) (result i32)))"#);
    for number in 0..dice.weighted(&[(5, 1), (1, 2)]) {
        let (limits, length) = limits(dice);
        // Only a memory that the host can see gets random bytes.
        let linkage = match dice.below(if has_sweeps { 5 } else { 6 }) {
            0..4 => format!(r#"(export "m{number}")"#),
            4 if number == 0 => r#"(import "host" "m0")"#.into(),
            _ => String::new(),
        };
        text += &format!("(memory $m{number} {linkage} {address} {limits})");
        shape.memories.push(length);
    }
    for &ty in &shape.types {
        let linkage = if dice.one_in(2) { format!(r#"(export "g_{ty}")"#) } else { String::new() };
        text +=
            &format!("(global $g_{ty} {linkage} (mut {ty}) {})", expressions::constant(dice, ty));
    }
    text += &format!(
        r#"(type $unary (func (param i32) (result i32)))
        (table $table {} 4 {} funcref) (elem (i32.const 0) $triple $count $nothing)
        (table $fixed 14 funcref)
        (elem (table $fixed) (i32.const 0) func $triple $count $halve $halve $halve $halve $halve $halve $halve $nothing)
        (func $halve (type $unary)
          (loop (br_if 0 (i32.gt_u (local.tee 0 (i32.shr_u (local.get 0) (i32.const 4))) (i32.const 99))))
          (local.get 0))
        (data $bytes "\01\02\03\04\05\06\07\08\00\ff\fe\fd\fc\fb\fa\f9")
        (func $triple (type $unary) (i32.mul (local.get 0) (i32.const 3)))
        (func $count (type $unary)
          (global.set $g_i32 (i32.add (global.get $g_i32) (local.get 0))) (global.get $g_i32))
        (func $nothing)"#,
        dice.pick(&["", r#"(export "table")"#]),
        dice.pick(&["", "4"]),
    );

    text += features::DECLARATIONS;
    if shape.has_objects {
        text += features::BOXED;
    }

    let mut calls = Vec::new();
    for number in 0..dice.between(1, 3) as usize {
        let mut body = Body {
            statements: statements::some_kinds(dice),
            dice,
            shape: &shape,
            number,
            locals: Vec::new(),
            loops: Vec::new(),
            loops_left: 4,
            aims: Vec::new(),
        };
        let (signature, code) = (shape.signature(), body.write());
        text += &format!(r#"(func $f{number} (export "f{number}") {signature} {code})"#);
        let aims = body.aims;
        for _ in 0..dice.between(4, 8) {
            calls.push(format!("f{number} {}", calls::arguments(dice, &shape, &aims)));
        }
    }
    (text + ")", calls)
}

/// A memory's limits, and its length in bytes.
fn limits(dice: &mut Dice) -> (String, i64) {
    // The last two end just past 2^31 and at 2^32.
    let pages = dice.weighted(&[(24, 1), (3, 2), (1, 0), (1, (1 << 15) + 1), (1, 1 << 16)]);
    let (pages, page, suffix) = match dice.one_in(12) {
        true => (dice.pick(&[1000, 4096, 5001, 70_000]), 1, "(pagesize 1)"),
        false => (pages, PAGE, ""),
    };
    let most = match dice.below(4) {
        0 => pages.to_string(),
        1 if pages != 1 << 16 => (pages + 3).to_string(),
        _ => String::new(),
    };
    let shared = if !most.is_empty() && dice.one_in(4) { "shared" } else { "" };
    (format!("{pages} {most} {shared} {suffix}"), pages * page)
}
