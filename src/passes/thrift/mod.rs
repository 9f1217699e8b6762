//! Passes for Wasm output, where every operator is billed or dispatched, and addresses wrap.

pub mod bulk;
pub mod offsets;
pub mod params;
pub mod place;
pub mod stretch;

use crate::analysis::{Cfg, Frequencies, Loops};
use crate::ir::{Function, Value};
use cranelift_entity::SecondaryMap;

/// How many operands and edge arguments name each value.
fn count_uses(func: &Function) -> SecondaryMap<Value, u32> {
    let mut uses = SecondaryMap::with_capacity(func.value_count());
    func.layout.iter().flat_map(|&block| func.uses_in(block)).for_each(|value| uses[value] += 1);
    uses
}

fn survey(func: &Function) -> (Cfg, Loops, Frequencies) {
    let cfg = Cfg::new(func);
    let loops = Loops::new(func, &cfg);
    let frequencies = Frequencies::new(func, &cfg, &loops);
    (cfg, loops, frequencies)
}
