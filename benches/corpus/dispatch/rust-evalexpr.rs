//! Evaluates formulas with the evalexpr crate: a tree of enums over tagged values.

mod print;

use evalexpr::{ContextWithMutableVariables, HashMapContext, Node, Value, build_operator_tree};

const FORMULAS: [&str; 4] = [
    "(a * 3 + b) % 17 + (a - b) * (a + b) / 5",
    "if(a > b && b % 2 == 0, a - b, max(a, b) + 1)",
    "floor(x * x / 4.0 + 2.5 * x - a)",
    "a == b || (a < 500 && !(x > 30.0))",
];

fn checksum(random: &mut print::Random) -> u64 {
    let trees: [Node; 4] = FORMULAS.map(|formula| build_operator_tree(formula).unwrap());
    let (mut context, mut sum): (HashMapContext, u64) = (HashMapContext::new(), 0);
    for _ in 0..25_000 {
        for name in ["a", "b"] {
            context.set_value(name.into(), Value::Int(random.below(1000).into())).unwrap();
        }
        context.set_value("x".into(), Value::Float(f64::from(random.below(512)) / 8.0)).unwrap();
        for tree in &trees {
            let word = match tree.eval_with_context(&context).unwrap() {
                Value::Int(value) => value as u64,
                Value::Float(value) => value.to_bits(),
                Value::Boolean(value) => value.into(),
                _ => unreachable!(),
            };
            sum = sum.wrapping_mul(31).wrapping_add(word);
        }
    }
    sum
}
