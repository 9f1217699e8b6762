//! Making up calls from a seed.
//!
//! Uniformly random integers would nearly all trap at once as addresses and never end as counts.
//! So most are small, or lie just before the end of memory, and the rest sit where arithmetic wraps.

use rand::rngs::StdRng;
use rand::seq::{IndexedRandom, SliceRandom};
use rand::{RngExt, SeedableRng};
use wasmtime::ValType;

use super::{Call, Reference, Script};
use crate::host::Value;

/// Calls share an instance in groups of this size: enough for one to use what another set up.
const CALLS_PER_SCRIPT: usize = 16;

const EDGES: [i64; 5] = [0, 1 << 16, 1 << 31, 1 << 32, i64::MIN];
const FLOATS: [f64; 10] = [
    0.0,
    -0.0,
    1.0,
    -0.5,
    2147483648.0,
    f64::MIN_POSITIVE,
    f64::MAX,
    f64::INFINITY,
    f64::NEG_INFINITY,
    f64::NAN,
];

/// Scripts that call each exported function `rounds` times, if its arguments can be made up.
pub(super) fn scripts(reference: &Reference, rounds: u32, seed: u64) -> Vec<Script> {
    let module = &reference.stock;
    let types =
        module.imports().map(|item| item.ty()).chain(module.exports().map(|item| item.ty()));
    let size = types.filter_map(|ty| ty.memory().map(|m| m.minimum().wrapping_mul(m.page_size())));
    let memory_end = size.max().unwrap_or(1 << 16) as i64;
    let mut maker = Maker { random: StdRng::seed_from_u64(seed), memory_end };

    let mut calls = Vec::new();
    for (export, ty) in reference.functions() {
        for _ in 0..rounds {
            let args: Option<_> = ty.params().map(|ty| maker.value(&ty)).collect();
            calls.extend(args.map(|args| Call { export: export.into(), args }));
        }
    }
    calls.shuffle(&mut maker.random);
    let script = |(index, calls): (usize, &[Call])| {
        Script::new(calls.to_vec()).variant(index % Script::VARIANTS, maker.random.random())
    };
    // A few calls still make a script of each variant.
    let size = (calls.len() / Script::VARIANTS).clamp(1, CALLS_PER_SCRIPT);
    calls.chunks(size).enumerate().map(script).collect()
}

struct Maker {
    random: StdRng,
    memory_end: i64,
}

impl Maker {
    fn value(&mut self, ty: &ValType) -> Option<Value> {
        Some(match ty {
            ValType::I32 => Value::I32(self.integer() as i32),
            ValType::I64 => Value::I64(self.integer()),
            ValType::F32 => Value::F32((self.float() as f32).to_bits()),
            ValType::F64 => Value::F64(self.float().to_bits()),
            ValType::V128 => Value::V128(self.random.random()),
            ValType::Ref(ty) => ty.is_nullable().then_some(Value::Null)?,
        })
    }

    fn integer(&mut self) -> i64 {
        let random = &mut self.random;
        match random.random_range(0..16) {
            0..5 => random.random_range(0..10),
            5..9 => random.random_range(0..300),
            9..11 => 8 * random.random_range(0..1024),
            11..13 => self.memory_end.wrapping_sub(random.random_range(0..300)),
            13..15 => pick(&EDGES, random).wrapping_add(random.random_range(-2..=2)),
            _ => random.random(),
        }
    }

    fn float(&mut self) -> f64 {
        if self.random.random_ratio(1, 3) {
            pick(&FLOATS, &mut self.random)
        } else {
            self.random.random_range(-1000.0..1000.0)
        }
    }
}

fn pick<T: Copy>(choices: &[T], random: &mut StdRng) -> T {
    *choices.choose(random).expect("there are choices")
}
