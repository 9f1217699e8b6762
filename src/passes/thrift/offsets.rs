//! Moves a constant that is added to an address into the offset of the access.
//!
//! Needs nothing. The addition wraps and an offset does not, so this is sound only where the sum
//! cannot wrap. Either the range of the other operand shows that, or an *anchor* does: an earlier
//! access a little below, which has succeeded and so lies within the memory.

use super::count_uses;
use crate::analysis::{Cfg, Dominators, Ranges};
use crate::ir::{Addressing, Block, Function, Inst, IntOp, Op, Value, Width};
use crate::passes::{Context, Outcome};
use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;
use wasmparser::MemoryType;

const ADDRESSES: u64 = 1 << 32;
/// How many anchors are kept for one base.
const MOST_ANCHORS: usize = 4;

#[derive(Clone)]
struct Anchor {
    block: Block,
    address: Value,
    /// What `address` adds to the base.
    shift: u32,
    /// No sum of `address` and a constant below this wraps.
    room: u64,
}

pub fn run(func: &mut Function, cx: &mut Context) -> Outcome {
    // A sum that something else needs stays, and its operand would have to live on beside it.
    let mut other_uses = count_uses(func);
    for &inst in func.layout.iter().flat_map(|&block| &func[block].insts) {
        if let Op::Access(_) = func[inst].op {
            other_uses[func[inst].args[0]] -= 1;
        }
    }
    fold(func, cx, |_, _| 0, |_, address| other_uses[address] == 0);
    Ok(())
}

/// How many addresses at the top of the 32 bits the type of `memory` keeps out of it.
pub fn declared_slack(memory: &MemoryType) -> u64 {
    let page = 1 << memory.page_size_log2.unwrap_or(16);
    ADDRESSES.saturating_sub(memory.maximum.map_or(u64::MAX, |pages| pages.saturating_mul(page)))
}

/// `slack` is like [`declared_slack`], for a memory during a block. Only addresses that are `wanted`
/// in their block change.
pub fn fold(
    func: &mut Function,
    cx: &mut Context,
    slack: impl Fn(Block, u32) -> u64,
    wanted: impl Fn(Block, Value) -> bool,
) {
    let cfg = Cfg::new(func);
    let dominators = Dominators::new(func, &cfg);
    let mut anchors: SecondaryMap<Value, Vec<Anchor>> = SecondaryMap::new();
    let mut plans: FxHashMap<Inst, (Value, u64)> = FxHashMap::default();
    for &block in dominators.preorder() {
        for &inst in &func[block].insts {
            let Op::Access(access) = func[inst].op else { continue };
            let (address, memory) =
                (func[inst].args[0], &cx.module.memories[access.memory as usize]);
            if access.addressing != Addressing::Index || memory.memory64 {
                continue;
            }
            let (base, shift) = split(func, address);
            let anchors = &mut anchors[base];
            anchors.retain(|anchor| dominators.dominates(anchor.block, block));
            let within_reach = anchors.iter().filter_map(|anchor| {
                let distance = u64::from(shift.wrapping_sub(anchor.shift));
                (distance < anchor.room).then_some((anchor.address, distance))
            });
            // The lowest is most likely to be in a local anyway.
            let anchored = within_reach.max_by_key(|&(_, distance)| distance);
            let is_small =
                || Ranges { func, cfg: Some(&cfg) }.of(base).max + u64::from(shift) < ADDRESSES;
            let ranged = (shift > 0 && is_small()).then_some((base, shift.into()));
            let plan = ranged.or(anchored).filter(|&(new, distance)| {
                new != address
                    && access.offset + distance < ADDRESSES
                    && wanted(block, address)
                    && cx.gate.allow(func[inst].offset, "moved a constant into an offset")
            });
            plans.extend(plan.map(|plan| (inst, plan)));
            let (address, distance) = plan.unwrap_or((address, 0));
            let room =
                distance + access.reach() + declared_slack(memory).max(slack(block, access.memory));
            let shift = shift.wrapping_sub(distance as u32);
            match anchors.iter_mut().find(|it| (it.block, it.shift) == (block, shift)) {
                Some(same) => same.room = same.room.max(room),
                None => anchors.push(Anchor { block, address, shift, room }),
            }
            if anchors.len() > MOST_ANCHORS {
                anchors.remove(1);
            }
        }
    }
    for (inst, (address, distance)) in plans {
        let data = &mut func[inst];
        data.args[0] = address;
        if let Op::Access(access) = &mut data.op {
            access.offset += distance;
        }
    }
}

/// An `i32` as another plus a constant.
pub fn split(func: &Function, value: Value) -> (Value, u32) {
    let sum = func.producer(value).filter(|inst| inst.op == Op::Int(IntOp::Add, Width::W32));
    let parts = sum.and_then(|sum| Some((sum.args[0], func.as_int(sum.args[1])? as u32)));
    parts.unwrap_or((value, 0))
}
