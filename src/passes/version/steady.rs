//! Loads from a place that does not move, on which a loop's addresses or exits depend.
//!
//! LLVM has to repeat such a load in every iteration, since a store might change it. A strip
//! only runs while no store overlaps it, so the guard makes it once and takes it for an invariant.

use super::build::Build;
use super::region::Region;
use super::streams::Stream;
use crate::analysis::{Cfg, Induction, Ranges};
use crate::ir::{Cmp, Function, Inst, Value, Width};
use crate::target::MemoryLayout;

/// How many loads deep one such address may lie behind another.
const LONGEST_CHAIN: usize = 3;

#[derive(Default)]
pub struct Steady {
    /// Each is a stream of one load, whose address depends only on those before it.
    loads: Vec<(Value, Stream)>,
    /// The header's parameters that hold the last iteration's result of one of them.
    params: Vec<(Value, Value)>,
}

impl Steady {
    /// Also gives the induction analysis that takes them for invariants.
    pub fn find(
        func: &Function,
        cfg: &Cfg,
        region: &Region,
        layouts: &[MemoryLayout],
    ) -> (Steady, Induction) {
        let (mut steady, ranges) = (Steady::default(), Ranges { func, cfg: Some(cfg) });
        let mut induction = Induction::new(func, cfg, &region.blocks, &[]);
        for _ in 0..LONGEST_CHAIN {
            let all = region
                .insts(func)
                .filter_map(|inst| Stream::of_one(ranges, &induction, layouts, inst));
            let (stores, loads): (Vec<_>, Vec<_>) = all
                .filter(|stream| stream.step.is_zero() && stream.members[0].varying.is_empty())
                .partition(|stream| stream.members[0].access.kind.is_store());
            let known = steady.loads.len();
            let place =
                |stream: &Stream| stream.start.clone().offset(stream.members[0].displacement);
            for load in loads {
                let value = func[load.members[0].inst].result();
                if Width::of(func.ty(value)).is_some()
                    && stores.iter().all(|store| place(store) != place(&load))
                    && steady.loads.iter().all(|other| other.0 != value)
                {
                    steady.loads.push((value, load));
                }
            }
            if steady.loads.len() == known {
                break;
            }
            let values: Vec<Value> = steady.loads.iter().map(|load| load.0).collect();
            induction = Induction::new(func, cfg, &region.blocks, &values);
        }
        let carried = func[region.header()].params.iter().zip(&func[region.back_edge].args);
        let carried = carried.filter(|(_, next)| steady.loads.iter().any(|load| load.0 == **next));
        steady.params = carried.map(|(&param, &next)| (param, next)).collect();
        (steady, induction)
    }

    pub fn loads(&self) -> impl Iterator<Item = Inst> {
        self.loads.iter().map(|(_, stream)| stream.members[0].inst)
    }

    pub fn count(&self) -> usize {
        self.loads.len()
    }
}

impl Build<'_> {
    /// Makes the steady loads, before anything in the guard that depends on them.
    pub fn load_steady(&mut self) {
        let plan = self.plan;
        for (value, stream) in &plan.steady.loads {
            let (pointer, rounds) = stream.enter(&mut self.guard, 1);
            let is_outside = self.guard.b.compare_imm(Cmp::Eq, rounds, 0);
            self.back_off_if(is_outside);
            let (member, b) = (&stream.members[0], &mut self.guard.b);

            self.guard
                .now
                .insert(*value, stream.load(b, member.access.kind, (pointer, member.displacement)));
        }
        for (param, load) in &plan.steady.params {
            let has_changed =
                self.guard.b.compare(Cmp::Ne, self.guard.now[param], self.guard.now[load]);
            self.back_off_if(has_changed);
        }
    }
}
