//! Replaces the store's counter by a global, and the runtime's answer to a spent one by a trap or a
//! call of the user's import.

use crate::Meter;
use crate::backend::wasm::container::Counter;
use crate::ir::{Block, Builder, Callee, Cmp, Edge, Flow, Function, Op, Terminator, Trap, Type};
use cranelift_entity::SecondaryMap;

pub fn lower(func: &mut Function, counter: &Counter) {
    let (mut exhausted, mut only_traps) = (None, SecondaryMap::<Block, bool>::new());
    for mut block in std::mem::take(&mut func.layout) {
        func.layout.push(block);
        while let Some(at) = func[block].insts.iter().position(|&it| func[it].op == Op::Refuel) {
            let offset = func[func[block].insts[at]].offset;
            let rest = func.new_block(offset);
            (func[rest].insts, func[rest].terminator, func[rest].cold) =
                (func[block].insts.split_off(at + 1), func.take_terminator(block), true);
            func.layout.push(rest);
            let store = func[block].insts.drain(at - 1..).next().expect("a store before it");
            assert_eq!(func[store].op, Op::FuelStore);

            let trap = Edge::new(*exhausted.get_or_insert_with(|| trap(func, offset)), &[]);
            let (left, b) = (func[store].args[0], &mut Builder { func, block, offset });
            b.func[block].terminator = match counter.import {
                Some(import) => {
                    // If the import throws and the guest catches that, it goes on with nothing.
                    let nothing = b.i64(0);
                    b.effect(Op::FuelStore, &[nothing]);
                    let left = b.value(Op::Call(Callee::Direct(import)), &[left], Type::I64);
                    b.effect(Op::FuelStore, &[left]);
                    let is_spent = b.compare_imm(Cmp::LeS, left, 0);
                    Terminator::branch(is_spent, trap, Edge::new(rest, &[]))
                }
                None => Terminator::jump(trap),
            };
            func[block].terminator.offset = offset;
            only_traps[block] = func[block].insts.is_empty();
            block = rest;
        }
    }
    func.layout.extend(exhausted);
    for block in func.layout.clone() {
        for edge in &mut func[block].terminator.edges {
            if let Some(trap) = exhausted.filter(|_| only_traps[edge.to]) {
                edge.redirect(Edge::new(trap, &[]));
            }
        }
        for at in 0..func[block].insts.len() {
            let inst = func[block].insts[at];
            func[inst].op = match func[inst].op {
                Op::FuelLoad => Op::GlobalGet(counter.global),
                Op::FuelStore => Op::GlobalSet(counter.global),
                op => op,
            };
        }
    }
}

/// All checks of a function share this block.
fn trap(func: &mut Function, offset: u32) -> Block {
    let block = func.new_block(offset);
    let mut b = Builder::new(func, block);
    let mark = b.i64(Meter::EXHAUSTED.cast_unsigned());
    b.effect(Op::FuelStore, &[mark]);
    func[block].terminator = Terminator::leave(Flow::Trap(Trap::Unreachable), &[], offset);
    func[block].cold = true;
    block
}
