//! Marks each block with what a profile says about it, for the passes that follow.
//!
//! Needs nothing, and does nothing without a profile. Sound because heat means nothing.

use super::{Context, Outcome};
use crate::analysis::{Cfg, Frequencies, Loops};
use crate::ir::{Function, Heat};

pub fn run(func: &mut Function, cx: &mut Context) -> Outcome {
    let Some(measured) = func.measured else { return Ok(()) };
    let offset = func[func.entry()].offset;
    if measured.calls == 0.0 {
        if cx.gate.allow(offset, "marked a function that never ran as rare") {
            func.layout.clone().into_iter().for_each(|block| func[block].heat = Heat::Rare);
        }
        return Ok(());
    }
    if !cx.gate.allow(offset, "marked the blocks with their measured heat") {
        return Ok(());
    }
    let cfg = Cfg::new(func);
    let loops = Loops::new(func, &cfg);
    let frequencies = Frequencies::new(func, &cfg, &loops);
    for &block in cfg.order() {
        let runs = measured.calls * frequencies.of(block);
        let is_counted = runs > 0.0 && loops.headed_by(block).is_some();
        let data = &mut func[block];
        data.heat = measured.heat(runs);
        data.trips = if is_counted { frequencies.trips(block).round() as u32 } else { 0 };
        data.cold |= runs == 0.0;
    }
    Ok(())
}
