//! Runs the integer part of the IR at whatever width is set, before or after lowering.
//!
//! A run is judged by the addresses that it touches, and by what it stores. A load gives the sum of
//! its bytes, and a store puts its value in each.

use crate::ir::{Addressing, Flow, Function, Numeric, Op, Value, Width};
use cranelift_entity::EntityRef;

/// The host address of every memory.
const BASE: u64 = 300;
/// What the host gives for an empty tank.
const REFILL: u64 = 37;

#[derive(Debug, PartialEq, Eq)]
pub enum Event {
    Load(u64),
    Store(u64, u64),
    Refuel(u64),
    Trap,
    Return(Vec<u64>),
}

/// The first `most` events of a call.
pub fn run(func: &Function, args: &[u64], length: u64, most: usize) -> Vec<Event> {
    let mut values = vec![0; func.value_count()];
    let (mut events, mut stored_fuel, mut memory) = (Vec::new(), 0, Vec::from_iter(0..length));
    let (mut block, mut args) = (func.entry(), args.to_vec());
    let get = |values: &[u64], value: Value| func.as_int(value).unwrap_or(values[value.index()]);
    while events.len() < most {
        func[block].params.iter().zip(&args).for_each(|(param, &arg)| values[param.index()] = arg);
        for inst in func[block].insts.iter().map(|&inst| &func[inst]) {
            let arg = |slot: usize| get(&values, inst.args[slot]);
            let mut refuel = |fuel| {
                events.push(Event::Refuel(fuel));
                REFILL.wrapping_neg()
            };
            let result = match inst.op {
                Op::Int(op, width) => op.eval(width, arg(0), arg(1)),
                Op::Compare(cmp, width) => Some(cmp.eval(width, arg(0), arg(1)).into()),
                Op::Select | Op::SpectreSelect => Some(arg(usize::from(arg(2) == 0))),
                Op::Numeric(Numeric::I32WrapI64 | Numeric::I64ExtendI32U) => Some(arg(0)),
                Op::Numeric(Numeric::I64ExtendI32S) => Some(Width::W32.signed(arg(0)) as u64),
                Op::MulHigh { signed } => Some(multiply_high(signed, arg(0), arg(1))),
                Op::MemoryBase { .. } => Some(BASE),
                Op::MemoryLength(_) => Some(length),
                Op::FuelCheck if Width::W64.signed(arg(0)) < 0 => Some(arg(0)),
                Op::FuelCheck => Some(refuel(arg(0))),
                Op::FuelLoad => Some(stored_fuel),
                Op::FuelStore | Op::Refuel => {
                    stored_fuel = if inst.op == Op::Refuel { refuel(stored_fuel) } else { arg(0) };
                    Some(0)
                }
                Op::Access(access) => {
                    let base = if access.addressing == Addressing::Index { 0 } else { BASE };
                    let index = (arg(0) + access.offset).checked_sub(base);
                    let index = index.filter(|index| index + access.kind.size() <= length);
                    let may_trap = match access.addressing {
                        Addressing::Index => true,
                        Addressing::Faulting => arg(0) == 0,
                        Addressing::Proven => false,
                    };
                    assert!(index.is_some() || may_trap, "an escape at {}:\n{func}", arg(0));
                    index.map(|index| {
                        let bytes = &mut memory[index as usize..][..access.kind.size() as usize];
                        if access.kind.is_store() {
                            bytes.fill(arg(1));
                            events.push(Event::Store(index, arg(1)));
                        } else {
                            events.push(Event::Load(index));
                        }
                        bytes.iter().sum()
                    })
                }
                op => panic!("cannot interpret {op}"),
            };
            let Some(result) = result else {
                events.push(Event::Trap);
                events.truncate(most);
                return events;
            };
            inst.results()
                .for_each(|value| values[value.index()] = result & func.width(value).mask());
        }
        let terminator = &func[block].terminator;
        let operands = || terminator.args.iter().map(|&arg| get(&values, arg));
        let edge = match terminator.flow {
            Flow::Jump => &terminator.edges[0],
            Flow::Branch => &terminator.edges[usize::from(operands().next() == Some(0))],
            Flow::Return => {
                events.push(Event::Return(operands().collect()));
                break;
            }
            ref flow => panic!("cannot interpret {flow:?}"),
        };
        args.clear();
        args.extend(edge.args.iter().map(|&arg| get(&values, arg)));
        block = edge.to;
    }
    events.truncate(most);
    events
}

fn multiply_high(signed: bool, a: u64, b: u64) -> u64 {
    let widen = |x: u64| if signed { Width::W64.signed(x) as u128 } else { x.into() };
    (widen(a).wrapping_mul(widen(b)) >> Width::W64.bits()) as u64
}
