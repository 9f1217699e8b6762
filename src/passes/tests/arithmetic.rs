//! Seeded properties of folding, ranges and division, on values near the edges.

use super::interpreter::{self, Event};
use super::{sandbox, transform};
use crate::analysis::{Cfg, Ranges};
use crate::ir::{Builder, Cmp, Flow, Function, IntOp, Numeric, Op, Terminator, Type, Value, Width};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;

/// Small numbers, those around a power of two, their negatives, and any others.
fn edgy() -> impl Strategy<Value = u64> {
    let near_power = (0..64u32, -2..3i64).prop_map(|(n, d)| (1u64 << n).wrapping_add_signed(d));
    let any = (any::<u64>(), 0..64u32).prop_map(|(bits, shift)| bits >> shift);
    (prop_oneof![0..70u64, near_power, any], proptest::bool::weighted(0.3))
        .prop_map(|(bits, negate)| if negate { bits.wrapping_neg() } else { bits })
}

fn width() -> impl Strategy<Value = Width> {
    select(&[Width::W32, Width::W64][..])
}

/// An operation, how far back each operand was defined, and a constant to replace the second.
type Step = (Op, [usize; 3], Option<u64>);

fn step() -> impl Strategy<Value = Step> {
    use Numeric::*;
    let op = prop_oneof![
        8 => (select(IntOp::ALL), width()).prop_map(|(op, width)| Op::Int(op, width)),
        2 => (select(Cmp::ALL), width()).prop_map(|(cmp, width)| Op::Compare(cmp, width)),
        2 => select(&[I32WrapI64, I64ExtendI32S, I64ExtendI32U][..]).prop_map(Op::Numeric),
        1 => Just(Op::Select),
    ];
    (op, [0..2usize, 0..3, 0..3], proptest::option::weighted(0.7, edgy()))
}

/// A function of an `i32` and an `i64` that returns every value that it computes.
fn straight_line(steps: &[Step]) -> Function {
    let mut func = Function::default();
    let entry = func.new_block(0);
    func.layout.push(entry);
    let mut values = vec![func.add_param(entry, Type::I32), func.add_param(entry, Type::I64)];
    let mut b = Builder::new(&mut func, entry);
    for &(op, ages, constant) in steps {
        let (params, results) = op.signature(&Default::default(), || Type::I32);
        let operand = |(slot, &ty): (usize, &Type)| match constant {
            Some(bits) if slot == 1 => b.func.int(Width::of(ty).unwrap(), bits),
            _ => {
                let fitting = values.iter().rev().filter(|&&value| b.func.ty(value) == ty);
                *fitting.cycle().nth(ages[slot]).unwrap()
            }
        };
        let args: Vec<Value> = params.iter().enumerate().map(operand).collect();
        values.push(b.value(op, &args, results[0]));
    }
    func.results = values.iter().map(|&value| func.ty(value)).collect();
    func[entry].terminator = Terminator::leave(Flow::Return, &values, 0);
    func
}

fn run(func: &Function, (narrow, wide): (u64, u64)) -> Event {
    interpreter::run(func, &[narrow & Width::W32.mask(), wide], 0, 1).remove(0)
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 20_000,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Default::default()
    })]

    #[test]
    fn folding_keeps_values_and_traps(steps in vec(step(), 1..8), inputs in vec((edgy(), edgy()), 4)) {
        let original = straight_line(&steps);
        let (folded, _) = transform(&original, "simplify dead-code divide", &sandbox(0));
        for input in inputs {
            prop_assert_eq!(run(&folded, input), run(&original, input), "{}\n{}", original, folded);
        }
    }

    #[test]
    fn values_lie_in_their_ranges(steps in vec(step(), 1..8), input in (edgy(), edgy())) {
        let func = straight_line(&steps);
        if let Event::Return(results) = run(&func, input) {
            for (&value, bits) in func[func.entry()].terminator.args.iter().zip(results) {
                let range = Ranges { func: &func, cfg: None }.of(value);
                prop_assert!(bits <= range.max && bits & !range.ones == 0, "{value} in\n{func}");
            }
        }
    }

    #[test]
    fn a_counter_stays_in_its_range(start in edgy(), step in edgy(), shift in 0..32u32, trips in edgy()) {
        let (start, step) = (start as u32, (step as u32) << shift);
        let func: Function = format!(
            "b0:\n jump b1({}:i32)\nb1(v0: i32):\n v1: i32 = i32.add v0, {}:i32\n jump b1(v1)",
            start.cast_signed(),
            step.cast_signed()
        )
        .parse()
        .unwrap();
        let range = Ranges { func: &func, cfg: Some(&Cfg::new(&func)) }.of(func[func.layout[1]].params[0]);
        let bits = u64::from(start.wrapping_add(step.wrapping_mul(trips as u32)));
        prop_assert!(bits <= range.max && bits & !range.ones == 0, "{bits:#x} in {range:x?}");
    }

    #[test]
    fn division_is_exact_around_multiples(
        op in select(&[IntOp::DivS, IntOp::DivU, IntOp::RemS, IntOp::RemU][..]),
        (width, divisor, near) in (width(), edgy(), edgy()),
    ) {
        let original = straight_line(&[(Op::Int(op, width), [0; 3], Some(divisor))]);
        let (reduced, remarks) = transform(&original, "divide", &sandbox(0));
        prop_assert_eq!(remarks.len(), usize::from(width.signed(divisor).unsigned_abs() > 1));
        let size = width.signed(divisor).unsigned_abs().max(1);
        let multiple = (near & width.mask()) / size * size;
        for multiple in [multiple, multiple.wrapping_neg(), near] {
            for x in [-1, 0, 1].map(|offset| multiple.wrapping_add_signed(offset)) {
                prop_assert_eq!(run(&reduced, (x, x)), run(&original, (x, x)), "{}", reduced);
            }
        }
    }
}
