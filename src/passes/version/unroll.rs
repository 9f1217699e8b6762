//! Unrolls tiny loops completely, where that leaves the loop around them a leaf.
//!
//! Needs canonical loops. A loop that is expected to run a few times gets that many copies in front
//! of it, tests and checks included, and the clean-ups then decide the tests. So this is sound
//! whatever the count, and the rows of a small block become lanes for the loop around.

use super::plan::Plan;
use crate::analysis::{Cfg, EdgeId, Loop, Loops};
use crate::ir::Function;
use crate::passes::cleanup::{dead_code, flow, simplify};
use crate::passes::edit::{Editor, Replica};
use crate::passes::loops::canonical::Nests;
use crate::passes::{Context, Outcome};

const MOST_TRIPS: u64 = 16;
/// The most instructions in all the copies within one outer loop.
const MOST_SIZE: u64 = 400;

pub fn run(func: &mut Function, cx: &mut Context) -> Outcome {
    let cfg = Cfg::new(func);
    let loops = Loops::new(func, &cfg);
    let (nests, mut chosen) = (Nests::new(func, &loops), Vec::new());
    for outer in loops.all().filter(|&outer| nests.is_small(outer) && !loops.is_leaf(outer)) {
        let tiny = |&inner: &Loop| {
            let plan = loops
                .is_leaf(inner)
                .then(|| Plan::new(func, &cfg, loops.own_blocks(inner), &[], false))?
                .ok()?;
            let trips = plan.known_trips.filter(|&trips| trips <= MOST_TRIPS)?;
            (!plan.ends_early && !plan.region.has_side_exits()).then_some((plan, trips))
        };
        if let Some(plans) = loops.children(outer).iter().map(tiny).collect::<Option<Vec<_>>>()
            && plans.iter().map(|(plan, trips)| plan.size * trips).sum::<u64>() <= MOST_SIZE
            && cx
                .gate
                .allow(func[loops.header(outer)].offset, "unrolled the loops in it completely")
        {
            chosen.extend(plans);
        }
    }
    if chosen.is_empty() {
        return Ok(());
    }
    let mut editor = Editor::default();
    for (Plan { region, .. }, trips) in &chosen {
        let mut onward = region.entry;
        for _ in 0..*trips {
            let copy = Replica::new(func, &region.slow);
            for &block in &region.slow {
                editor.place_before(region.header(), copy.block(block));
                copy.redefine(func, &mut editor, block);
            }
            func[onward].to = copy.block(region.header());
            onward = EdgeId { from: copy.block(region.back_edge.from), ..region.back_edge };
        }
    }
    cx.gate.grew_for_speed = true;
    editor.finish(func)?;
    [flow::run, simplify::run, dead_code::run, flow::run, simplify::run]
        .iter()
        .try_for_each(|clean| clean(func, cx))
}
