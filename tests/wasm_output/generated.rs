//! Seeded random modules, run against their round trips. `$HOIST_SEEDS` sets how many.

use crate::{compare, options, round_trip, with_bodies};
use arbitrary::Unstructured;
use hoist::Rewrite;
use hoist::backend::wasm::code::emit;
use hoist::ir::ModuleInfo;
use hoist::parse::parse_function;
use hoist::target::Target;
use rand::prelude::*;

fn seeds() -> std::ops::Range<u64> {
    0..std::env::var("HOIST_SEEDS").map_or(100, |count| count.parse().unwrap())
}

/// Covers the operators.
#[test]
fn wasm_smith_modules_agree() {
    let config = wasm_smith::Config {
        export_everything: true,
        allow_start_export: false,
        canonicalize_nans: true,
        max_imports: 0,
        min_types: 4,
        min_funcs: 4,
        max_memories: 2,
        max_memory32_bytes: 1 << 18,
        max_memory64_bytes: 1 << 18,
        memory_max_size_required: true,
        max_table_elements: 100,
        table_max_size_required: true,
        exceptions_enabled: false,
        gc_enabled: false,
        relaxed_simd_enabled: false,
        threads_enabled: false,
        wide_arithmetic_enabled: false,
        ..Default::default()
    };
    let (mut calls, mut rewritten) = (0, 0);
    for seed in seeds() {
        let mut noise = vec![0; 1 << 14];
        StdRng::seed_from_u64(seed).fill_bytes(&mut noise);
        let config = wasm_smith::Config { disallow_traps: seed % 2 == 1, ..config.clone() };
        let mut module = wasm_smith::Module::new(config, &mut Unstructured::new(&noise)).unwrap();
        module.ensure_termination(1000).unwrap();
        let input = module.to_bytes();
        let output = hoist::optimize(&input, &options(Rewrite::All)).unwrap();
        rewritten += output.report.rewritten as u64;
        match compare(&input, &output.bytes, &[]) {
            Ok(tally) => calls += tally.calls,
            Err(error) if error.to_string().starts_with("nothing ran") => {}
            Err(error) => panic!("seed {seed}: {error:#}"),
        }
    }
    assert!(calls > 10 * seeds().end && rewritten > 2 * seeds().end, "{calls}, {rewritten}");
}

/// Covers control flow and copies, which wasm-smith seldom tangles.
#[test]
fn tangled_functions_agree_in_any_layout() {
    for seed in seeds() {
        let mut tangle = Tangle { rng: StdRng::seed_from_u64(seed) };
        let input = wat::parse_str(tangle.module()).unwrap();
        let info = ModuleInfo::read(&input).unwrap();
        let shuffled = with_bodies(&input, |index, body| {
            let mut func = parse_function(&info, &Target::default(), index, &body).unwrap();
            func.layout[1..].shuffle(&mut tangle.rng);
            emit(func, &info, &mut Default::default()).unwrap().bytes
        });
        for output in [round_trip(&input).bytes, shuffled] {
            let outcome = compare(&input, &output, &[]);
            assert_eq!(
                outcome.unwrap_or_else(|error| panic!("seed {seed}: {error:#}")).left_out,
                0
            );
        }
    }
}

/// Writes functions full of branches and of assignments among a few locals.
struct Tangle {
    rng: StdRng,
}

impl Tangle {
    const LOCALS: u32 = 5;

    fn module(&mut self) -> String {
        let mut text = r#"(module (memory (export "memory") 1)
            (global $g (export "g") (mut i32) (i32.const 1))"#
            .to_owned();
        for name in 0..8 {
            let body = self.statements(1, name % 4 + 2);
            let mut results = || format!("{} {}", self.expression(1), self.expression(2));
            text += &format!(
                r#"(func (export "f{name}") (param i32 i32) (result i32) (local i32 i32 i32)
                     (local $trips i32) (block {body}) (i32.sub {}))"#,
                results()
            );
        }
        text + ")"
    }

    fn statements(&mut self, labels: u32, depth: u32) -> String {
        (0..self.rng.random_range(0..6)).map(|_| self.statement(labels, depth)).collect()
    }

    fn statement(&mut self, labels: u32, depth: u32) -> String {
        let (local, label) = (self.local(), self.rng.random_range(0..labels));
        let (kind, value) =
            (self.rng.random_range(0..if depth == 0 { 12 } else { 20 }), self.expression(2));
        let inner = |this: &mut Self| this.statements(labels + 1, depth - 1);
        match kind {
            0..3 => format!("(local.set {local} {value})"),
            3..6 => format!("(local.set {local} {})", self.expression(0)),
            6 => format!(
                "(global.set $g (i32.add (i32.rotl (global.get $g) (i32.const 5)) {value}))"
            ),
            7 => format!("(i32.store8 (i32.and (local.get {local}) (i32.const 3)) {value})"),
            8 | 9 => format!("(br_if {label} {})", self.condition()),
            10 => {
                let targets = [(); 4].map(|()| self.rng.random_range(0..=labels).to_string());
                format!("(block (br_table {} (i32.and {value} (i32.const 3))))", targets.join(" "))
            }
            11 if self.rng.random_bool(0.5) => format!("(br {label})"),
            11 => format!("(if {} (then (return {value})))", self.condition()),
            12 | 13 => format!("(block {})", inner(self)),
            14 | 15 => format!("(if {1} (then {0}))", inner(self), self.condition()),
            16 | 17 => format!(
                "(if {2} (then {0}) (else {1}))",
                inner(self),
                inner(self),
                self.condition()
            ),
            _ => format!(
                "(loop (br_if {labels} (i32.gt_u
                   (local.tee $trips (i32.add (local.get $trips) (i32.const 1))) (i32.const 40)))
                   {} (br_if 0 {}))",
                inner(self),
                self.condition()
            ),
        }
    }

    fn condition(&mut self) -> String {
        let bit = format!("(i32.and {} (i32.const 1))", self.expression(1));
        match self.rng.random_range(0..3) {
            0 => bit,
            1 => format!("(i32.eqz {bit})"),
            _ => format!("(i32.lt_u {} {})", self.expression(1), self.expression(1)),
        }
    }

    fn expression(&mut self, depth: u32) -> String {
        let (local, kind) =
            (self.local(), self.rng.random_range(0..if depth == 0 { 5 } else { 12 }));
        let mut inner = || self.expression(depth - 1);
        match kind {
            0..3 => format!("(local.get {local})"),
            3 => format!("(i32.const {})", [0, 0, 1, 64, 0x1234_5677][local as usize]),
            4 => "(global.get $g)".into(),
            5 | 6 => format!("(i32.add {} {})", inner(), inner()),
            7 | 8 => format!("(i32.sub {} {})", inner(), inner()),
            9 => format!("(local.tee {local} {})", inner()),
            10 => format!("(i32.load (i32.and {} (i32.const 3)))", inner()),
            _ => format!("(select {} {} (i32.eqz {}))", inner(), inner(), inner()),
        }
    }

    fn local(&mut self) -> u32 {
        self.rng.random_range(0..Tangle::LOCALS)
    }
}
