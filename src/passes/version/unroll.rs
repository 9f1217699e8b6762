//! Unrolls tiny loops completely, and larger ones where that lets the loop around them be vectorized.
//!
//! Needs canonical loops. A loop that is expected to run a few times gets that many copies in front
//! of it, tests and checks included, and the clean-ups then decide the tests. So this is sound
//! whatever the count, and the rows of a small block become lanes for the loop around.

use super::plan::Plan;
use crate::analysis::{Cfg, EdgeId, Loop, Loops};
use crate::ir::Function;
use crate::passes::edit::{Editor, Replica};
use crate::passes::loops::body::Body;
use crate::passes::loops::canonical::Nests;
use crate::passes::{Context, Outcome, cleanup};
use cranelift_entity::EntitySet;

const MOST_TRIPS: u64 = 16;
/// The most instructions in all the copies within one outer loop.
const MOST_SIZE: u64 = 400;
/// The same for a loop that is unrolled for its own sake, and the largest that is looked at.
const MOST_SIZE_ALONE: u64 = 48;
const LARGEST_ALONE: usize = 24;

pub fn run(func: &mut Function, cx: &mut Context) -> Outcome {
    let cfg = Cfg::new(func);
    let loops = Loops::new(func, &cfg);
    let (nests, mut chosen) = (Nests::new(func, &loops), Vec::new());
    let mut emptied = EntitySet::new();
    let tiny = |&inner: &Loop| {
        Body::of(func, &loops, inner)?;
        let plan = Plan::new(func, &cfg, loops.own_blocks(inner), &[], false).ok()?;
        let trips = plan.known_trips.filter(|&trips| trips <= MOST_TRIPS)?;
        (!plan.ends_early && !plan.region.has_side_exits()).then_some((plan, trips))
    };
    for this in loops.all().rev().filter(|&this| nests.is_small(this)) {
        let (header, inner) = (loops.header(this), loops.children(this));
        let is_chosen = loops.parent(this).is_some_and(|outer| emptied.contains(outer));
        let is_small = || Body::of(func, &loops, this).is_some_and(|it| it.size <= LARGEST_ALONE);
        let (candidates, most, what) = match inner {
            [] if !is_chosen && is_small() => (&[this][..], MOST_SIZE_ALONE, "it"),
            [_, ..] if cx.target.vectors.is_some() => (inner, MOST_SIZE, "the loops in it"),
            _ => continue,
        };
        if let Some(plans) = candidates.iter().map(tiny).collect::<Option<Vec<_>>>()
            && plans.iter().map(|(plan, trips)| plan.size * trips).sum::<u64>() <= most
            && cx.gate.allow(func[header].offset, format_args!("unrolled {what} completely"))
        {
            chosen.extend(plans);
            emptied.insert(this);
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
    cleanup::after_copying(func, cx)
}
