//! Dead code.
//!
//! Needs nothing. Removes instructions and block parameters that no effect and no branch depends
//! on, cycles of them included. Sound because an instruction that writes or can trap always stays,
//! and so does all control flow: a loop that may not end is never removed.

use crate::analysis::Cfg;
use crate::ir::{Block, Def, Function, Inst, Value};
use crate::passes::edit::retain_params;
use crate::passes::{Context, Outcome};
use cranelift_entity::EntityRef;

pub fn run(func: &mut Function, cx: &mut Context) -> Outcome {
    let cfg = Cfg::new(func);
    let live = live_values(func, &cfg);
    let is_live = |value: Value| live[value.index()];
    let stays = |func: &Function, inst: Inst| {
        !func.effects(inst).is_removable() || func[inst].results().any(is_live)
    };
    let is_clean = |&block: &Block| {
        func[block].insts.iter().all(|&inst| stays(func, inst))
            && (block == func.entry() || func[block].params.iter().copied().all(is_live))
    };
    if cfg.order().iter().all(is_clean)
        || !cx.gate.allow(func[func.entry()].offset, "removed unused values")
    {
        return Ok(());
    }
    for &block in cfg.order() {
        let mut insts = std::mem::take(&mut func[block].insts);
        insts.retain(|&inst| stays(func, inst));
        func[block].insts = insts;
    }
    retain_params(func, &cfg, |_, param| is_live(param));
    Ok(())
}

fn live_values(func: &Function, cfg: &Cfg) -> Vec<bool> {
    let (mut work, mut slots) = (Vec::<Value>::new(), vec![0; func.value_count()]);
    for &block in cfg.order() {
        (0u32..).zip(&func[block].params).for_each(|(slot, param)| slots[param.index()] = slot);
        let roots = func[block].insts.iter().filter(|&&inst| !func.effects(inst).is_removable());
        work.extend(roots.flat_map(|&inst| &func[inst].args).chain(&func[block].terminator.args));
    }
    let mut live = vec![false; func.value_count()];
    while let Some(value) = work.pop() {
        if std::mem::replace(&mut live[value.index()], true) {
            continue;
        }
        match func.def(value) {
            Def::Result(inst) if func.effects(inst).is_removable() => work.extend(&func[inst].args),
            Def::Param(block) => {
                let slot = slots[value.index()] as usize;
                work.extend(cfg.incoming(block).iter().map(|&edge| func[edge].args[slot]));
            }
            _ => {}
        }
    }
    live
}
