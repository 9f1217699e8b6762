//! Builds, prints and parses JSON with the serde_json crate: enums, visitors and `dyn Write`.

mod print;

use print::Random;
use serde_json::Value;

fn value(random: &mut Random, depth: u32) -> Value {
    match if depth == 0 { random.below(5) } else { 5 + random.below(2) } {
        0 => Value::Null,
        1 => (random.below(2) == 0).into(),
        2 => random.below(100_000).into(),
        3 => (f64::from(random.below(100_000)) / 16.0).into(),
        4 => format!("item \"{}\"", random.below(1000)).into(),
        5 => (0..2 + random.below(6)).map(|_| value(random, depth - 1)).collect(),
        _ => (0..2 + random.below(6))
            .map(|n| (format!("field{n}"), value(random, depth - 1)))
            .collect(),
    }
}

fn checksum(random: &mut Random) -> u64 {
    let (document, mut sum) = (value(random, 5), 0u64);
    for round in 0..150 {
        let text = if round % 2 == 0 { format!("{document}") } else { format!("{document:#}") };
        assert!(serde_json::from_str::<Value>(&text).unwrap() == document);
        sum = sum.wrapping_mul(31).wrapping_add(text.len() as u64);
    }
    sum
}
