//! Loop versioning: the one mechanism that takes checks out of loops.
//!
//! Needs canonical loops. In front of a leaf loop goes a guard that works out how many iterations
//! are safe. A fast copy without the checks runs those, as one *strip*, and the original loop, the
//! slow copy, does everything else.
//!
//! ```text
//!            ┌──────────────────────────────────────────────────────────────┐
//!            ▼                                                              │
//!  ──▶ dispatch ──▶ guard ──▶ fast copy × unroll ──┬─ strip done ──▶ the exit test ──▶ out
//!    ▲   │ waiting    │ too few     ▲     │ side   │
//!    │   ▼            ▼             └─────┼────────┘
//!    └── slow copy, one iteration ◀───────┘ exit
//! ```
//!
//! A run that is too short for a strip goes to a plain copy of the loop. Where one strip does all
//! that a fast copy can, the slow copy is that plain loop, and nothing leads back to the guard.
//!
//! Each client only lowers the count:
//!
//! | client | safe while | the fast copy loses |
//! |---|---|---|
//! | `exits` | a counted test stays in the loop | that test |
//! | `polls` | fuel lasts, and the work since the epoch check is small | fuel and epoch checks |
//! | `streams` | every address is in bounds and none wraps | bounds checks, index arithmetic |
//! | `cells`, `overlap` | no other store meets a place that does not move | the loads from it |
//!
//! Sound because a check that is dropped would have passed, and all else runs as before and in the
//! same order. Nothing is deferred, so at every edge out of the fast copy the state, fuel included,
//! is the slow copy's at that point. The fast copy runs no host code, so nothing that the guard
//! read can change during a strip. `streams` explains why mispredicted branches do no harm.

mod build;
mod cells;
mod cost;
pub mod counters;
mod exits;
mod guard;
mod overlap;
mod plan;
mod polls;
mod region;
mod steady;
mod streams;
pub mod unroll;
mod vector;

use super::edit::Editor;
use super::loops::canonical::Nests;
use super::{Context, Outcome};
use crate::analysis::{Cfg, Loop, Loops};
use crate::ir::Function;
use crate::target::MemoryLayout;
use plan::Plan;
use vector::ahead::Nest;
pub use vector::columns;

/// Once the copies in a function add up to this many instructions, its other loops are left alone.
const GROWTH_BUDGET: usize = 20_000;

type Refusal = &'static str;

const NO_VECTORS: Refusal = "the target has no vectors";

pub fn run(func: &mut Function, cx: &mut Context) -> Outcome {
    version_leaves(func, cx, false, |plan, site @ Site { func, cfg, .. }, cx| {
        let complete = |plan: &mut Plan| {
            plan.copy_scalars(func, cfg, cx.target)?;
            cx.gate.unless_eager(cost::weigh(plan, func, cx.target))
        };
        let (reloads, outcome) = (plan.reloads_integers(func), complete(plan));
        // With a pointer or a length held in a cell, more may be known of addresses and exits.
        if reloads
            && let Ok(mut steadier) = site.plan(true)
            && complete(&mut steadier).is_ok()
            && (outcome.is_err() || steadier.has_more_patterns_than(plan))
        {
            *plan = steadier;
            return Ok(());
        }
        outcome
    })
}

/// See [`vector`].
pub fn vectorize(func: &mut Function, cx: &mut Context) -> Outcome {
    version_leaves(func, cx, true, plan_vectors)
}

fn plan_vectors(plan: &mut Plan, site: Site, cx: &Context) -> Result<(), Refusal> {
    vector::plan(site.func, site.cfg, plan, &cx.target.vectors.ok_or(NO_VECTORS)?)?;
    cx.gate.unless_eager(cost::weigh_vectors(plan))
}

/// See [`vector::ahead`].
pub fn look_ahead(func: &mut Function, cx: &mut Context) -> Outcome {
    version_leaves(
        func,
        cx,
        false,
        |plan, site @ Site { func, cfg, loops, nests, this, .. }, cx| {
            let outer = loops.parent(this).filter(|&outer| nests.is_small(outer));
            let outer = outer.ok_or("no small loop is around it")?;
            let nest = Nest::new(func, cfg, (loops, nests), outer, this)?;
            vector::ahead::plan(func, cfg, plan, nest, &cx.target.vectors.ok_or(NO_VECTORS)?)?;
            let rival = site
                .plan(true)
                .and_then(|mut plan| plan_vectors(&mut plan, site, cx).map(|()| plan));
            if let Ok(rival) = rival {
                cost::weigh_against(plan, &rival)?;
            }
            cx.gate.unless_eager(cost::weigh_ahead(plan))
        },
    )
}

/// A leaf loop, and what is known around it.
#[derive(Clone, Copy)]
struct Site<'a> {
    func: &'a Function,
    cfg: &'a Cfg,
    loops: &'a Loops,
    nests: &'a Nests,
    layouts: &'a [MemoryLayout],
    /// How many leaf loops the function has.
    leaves: usize,
    this: Loop,
}

impl Site<'_> {
    fn plan(self, presumes_steady: bool) -> Result<Plan, Refusal> {
        let Site { func, cfg, loops, layouts, this, .. } = self;
        let mut plan = Plan::new(func, cfg, loops.own_blocks(this), layouts, presumes_steady)?;
        if plan.only_counts(func) {
            return Err("the loop only counts, which needs no copy");
        }
        plan.share_function_with(self.leaves);
        Ok(plan)
    }
}

/// Versions each leaf loop whose plan `complete` can give a fast copy.
fn version_leaves(
    func: &mut Function,
    cx: &mut Context,
    presumes_steady: bool,
    complete: impl Fn(&mut Plan, Site, &Context) -> Result<(), Refusal>,
) -> Outcome {
    let cfg = Cfg::new(func);
    let loops = Loops::new(func, &cfg);
    let (nests, layouts) = (Nests::new(func, &loops), cx.target.layouts(cx.module));
    let leaves = loops.all().filter(|&this| loops.is_leaf(this)).count();
    let (mut plans, mut growth) = (Vec::new(), 0);
    for this in
        loops.all().rev().filter(|&this| loops.is_leaf(this) && !func[loops.header(this)].settled)
    {
        let offset = func[loops.header(this)].offset;
        let plan = if !nests.is_small(this) {
            Err("the loop is too large to copy")
        } else if func.is_rare(loops.header(this)) && !cx.options.eager {
            Err("the profile shows that it hardly runs")
        } else if growth > GROWTH_BUDGET && !func.is_hot(loops.header(this)) {
            Err("the function has grown enough")
        } else {
            let site = Site {
                func,
                cfg: &cfg,
                loops: &loops,
                nests: &nests,
                layouts: &layouts,
                leaves,
                this,
            };
            site.plan(presumes_steady)
                .and_then(|mut plan| complete(&mut plan, site, cx).map(|()| plan))
        };
        match plan {
            Ok(plan) if cx.gate.allow(offset, &plan) => {
                growth += cost::growth(&plan);
                plans.push(plan);
            }
            Ok(_) => {}
            Err(why) => cx.gate.refuse(offset, why),
        }
    }
    if plans.is_empty() {
        return Ok(());
    }
    let mut editor = Editor::default();
    for plan in &plans {
        build::version(func, &mut editor, plan, cx.target, &layouts);
    }
    cx.gate.grew_for_speed = true;
    editor.finish(func)
}
