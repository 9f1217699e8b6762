//! Gives calls that can be caught, and their handlers, the shape that `try_table` needs.
//!
//! A `try_table` goes around all the code of a block, so the block must make no other call. An
//! exception's values arrive on the stack, so its block does nothing but take them.

use crate::Declined;
use crate::ir::{Block, Edge, Function, ModuleInfo, Op, Terminator, Type};
use wasmparser::CompositeInnerType;

pub fn isolate(func: &mut Function) {
    for mut block in std::mem::take(&mut func.layout) {
        func.layout.push(block);
        if func.catch_at(block).is_some() {
            block = split(func, block, 1);
        }
        if func.caught_call(block).is_some()
            && let [earlier @ .., _] = &func[block].insts[..]
            && let Some(call) = earlier.iter().rposition(|&i| matches!(func[i].op, Op::Call(_)))
        {
            split(func, block, call + 1);
        }
    }
}

/// Moves the instructions from `position` on to a new block, at the end of the layout.
fn split(func: &mut Function, block: Block, position: usize) -> Block {
    let rest = func.new_block(func[block].offset);
    func[rest].insts = func[block].insts.split_off(position);
    func[rest].cold = func[block].cold;
    func[rest].terminator = func.take_terminator(block);
    func[block].terminator = Terminator::jump(Edge::new(rest, &[]));
    func.layout.push(rest);
    rest
}

/// One of the module's types that a `block` with these results can have, and its parameters.
pub fn block_type<'m>(
    module: &'m ModuleInfo,
    results: &[Type],
) -> Result<(u32, &'m [Type]), Declined> {
    let candidates = (0..).zip(&module.types).filter_map(|(index, ty)| match ty {
        CompositeInnerType::Func(ty) if ty.results() == results => Some((index, ty.params())),
        _ => None,
    });
    let usable = candidates.filter(|(_, params)| params.iter().all(Type::is_defaultable));
    let shortest = usable.min_by_key(|(_, params)| params.len());
    shortest.ok_or(Declined::Feature("a handler whose values have no block type".into()))
}
