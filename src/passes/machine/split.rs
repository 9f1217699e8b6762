//! Gives each version of a nest its own copies of the integers that it takes from outside.
//!
//! Needs nothing, and no folding may follow. Cranelift's register allocator cuts a live range at
//! its first conflict, and after two cuts reloads the value at each use, wherever that is. So a nest
//! with a queue would put loads and stores into the plain version beside it, which shares its
//! inputs. Copies keep the conflicts apart. Each is a product with one, which is sound, and which
//! unlike a move or a sum is neither coalesced nor folded into an address.

use crate::analysis::{Cfg, Loops};
use crate::ir::{Block, Builder, Function, IntOp, Op, Value, Width};
use crate::passes::edit::{Editor, forwarder};
use crate::passes::{Context, Outcome};
use rustc_hash::{FxHashMap, FxHashSet};

pub fn run(func: &mut Function, cx: &mut Context) -> Outcome {
    if func.layout.iter().all(|&block| !func[block].forked) {
        return Ok(());
    }
    let cfg = Cfg::new(func);
    let (loops, mut editor) = (Loops::new(func, &cfg), Editor::default());
    for this in loops.all().rev() {
        let header = loops.header(this);
        if !func[header].forked || !cx.gate.allow(func[header].offset, "gave a nest its own inputs")
        {
            continue;
        }
        let blocks = loops.all_blocks(this);
        let inputs = inputs(func, &blocks);
        let entry = forwarder(func, header);
        editor.place_before(header, entry);
        cfg.entries_and_back_edges(header).0.iter().for_each(|&edge| func[edge].to = entry);
        let copy = |input: Value| {
            let width = func.width(input);
            let (op, args) = (Op::Int(IntOp::Mul, width), [input, func.int(width, 1)]);
            (input, Builder::new(func, entry).value(op, &args, width.ty()))
        };
        let copies: FxHashMap<Value, Value> = inputs.into_iter().map(copy).collect();
        for block in blocks {
            func.map_uses(block, |_, value| copies.get(&value).copied().unwrap_or(value));
        }
    }
    editor.finish(func)
}

/// The integers that `blocks` use and do not define, constants aside.
fn inputs(func: &Function, blocks: &[Block]) -> Vec<Value> {
    let mut seen: FxHashSet<Value> = blocks.iter().flat_map(|&b| func.values_in(b)).collect();
    let is_integer = |&value: &Value| Width::of(func.ty(value)).is_some();
    let used = blocks.iter().flat_map(|&block| func.uses_in(block)).filter(is_integer);
    used.filter(|&value| func.as_const(value).is_none() && seen.insert(value)).collect()
}
