//! Chooses the constants that are made once and kept in a local. All others are made at each use.

use super::order::Order;
use crate::ir::{Block, Const, Function, Value, Width};
use rustc_hash::FxHashMap;

/// The size of `local.get` and its kin.
const LOCAL_BYTES: usize = 2;
/// Setting the local is billed, so it has to save this many bytes.
const MIN_SAVING: usize = 8;
/// It may also be set only this often for each use.
const MAX_SETS_PER_USE: f64 = 0.5;

/// The constants that each block puts in their locals. It dominates all their uses as operands.
pub type Kept = FxHashMap<Block, Vec<Value>>;

struct Usage {
    home: Block,
    saving: usize,
    heat: f64,
}

pub fn worth_a_local(func: &Function, order: &Order) -> Kept {
    let mut usages: FxHashMap<Value, Usage> = FxHashMap::default();
    for &block in &order.blocks {
        let operands = func[block].insts.iter().flat_map(|&inst| &func[inst].args);
        for &value in operands.chain(&func[block].terminator.args) {
            let size = func.as_const(value).map_or(0, encoded_size);
            if size > 2 * LOCAL_BYTES {
                let usage =
                    usages.entry(value).or_insert(Usage { home: block, saving: 0, heat: 0.0 });
                usage.home = order.dominators.common(usage.home, block);
                usage.saving += size - LOCAL_BYTES;
                usage.heat += order.heat[block];
            }
        }
    }
    let mut kept = Kept::default();
    for (value, Usage { home, saving, heat }) in usages {
        let setup = func.as_const(value).map_or(0, encoded_size) + LOCAL_BYTES;
        if saving >= setup + MIN_SAVING && order.heat[home] <= heat * MAX_SETS_PER_USE {
            kept.entry(home).or_default().push(value);
        }
    }
    kept.values_mut().for_each(|values| values.sort_unstable());
    kept
}

/// The size of the operator that makes `constant`.
pub fn encoded_size(constant: Const) -> usize {
    let signed_leb = |value: i64| (65 - (value ^ (value >> 63)).leading_zeros()).div_ceil(7);
    1 + match constant {
        Const::I32(bits) => signed_leb(Width::W32.signed(bits.into())) as usize,
        Const::I64(bits) => signed_leb(bits.cast_signed()) as usize,
        Const::F32(_) => 4,
        Const::F64(_) => 8,
        Const::V128(_) => 17,
        Const::Null(_) => 1,
    }
}
