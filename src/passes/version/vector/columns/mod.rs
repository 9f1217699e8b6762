//! Interchanges a nest that walks down columns: a tile of neighbouring columns goes through the
//! inner loops together, as the lanes of vectors.
//!
//! Needs canonical loops, and an outer loop whose iterations all take the same path, through counted
//! leaf loops, to addresses one element further on. The nest may be imperfect, and may have several
//! inner loops, such as the remainders of LLVM's unrolling.
//!
//! ```text
//!  ──▶ inspector ──▶ verdict ──▶ a tile of columns ──┐
//!                       │           ▲────────────────┤
//!                       ▼                            ▼
//!                    the original nest, for the rest and at least the last column
//! ```
//!
//! | module | job |
//! |---|---|
//! | `survey`, `classes` | how each value differs from one column to the next |
//! | `inspect` | finds one column's addresses and fuel, without its accesses or its iterations |
//! | `verdict` | counts the tiles that are in bounds, paid for and free of dependences |
//! | `widen` | the nest in vectors |
//!
//! Sound because nothing in a tile can trap or run the host, so only its end state shows. That is
//! the original's, since each column keeps its own order and touches nothing that another column of
//! the tile stores to. The vector nest has ordinary accesses, which later passes check or version
//! like any others, so the sandbox does not rest on this pass.

mod classes;
mod inspect;
mod survey;
mod verdict;
mod widen;

use crate::analysis::{Cfg, Loops};
use crate::ir::{Block, Builder, Edge, Function, Terminator, Value, Values};
use crate::passes::edit::Editor;
use crate::passes::loops::canonical::Nests;
use crate::passes::version::GROWTH_BUDGET;
use crate::passes::version::guard::Guard;
use crate::passes::{Context, Outcome};
use survey::Survey;

/// How many columns a tile has. Of the widest elements, that is a cache line.
const TILE: u64 = 8;

pub fn run(func: &mut Function, cx: &mut Context) -> Outcome {
    let cfg = Cfg::new(func);
    let loops = Loops::new(func, &cfg);
    let (nests, layouts) = (Nests::new(func, &loops), cx.target.layouts(cx.module));
    let (mut surveys, mut growth) = (Vec::new(), 0);
    for outer in loops.all().filter(|&this| !loops.is_leaf(this) && nests.is_small(this)) {
        if growth > GROWTH_BUDGET || !loops.children(outer).iter().all(|&this| loops.is_leaf(this))
        {
            continue;
        }
        let offset = func[loops.header(outer)].offset;
        match Survey::new(func, &cfg, &loops, outer) {
            Ok(survey) if cx.gate.allow(offset, format_args!("took {TILE} columns at once")) => {
                growth += survey.growth();
                surveys.push(survey);
            }
            Ok(_) => {}
            Err(why) => cx.gate.refuse(offset, why),
        }
    }
    if surveys.is_empty() {
        return Ok(());
    }
    let mut editor = Editor::default();
    for survey in &surveys {
        let entry = survey.outer.region.entry;
        let start = func[entry].args.clone();
        let now = func[survey.header()].params.iter().copied().zip(start.clone()).collect();
        let b = Builder::new(func, entry.from);
        let guard =
            Guard { b, induction: &survey.outer.induction, now, hardened: false, portable: false };
        let mut build = Build { survey, guard, editor: &mut editor, start };
        let tiles = build.count_tiles();
        let findings = build.inspect();
        let weighs = cx.gate.unless_eager(Err(())).is_err();
        let tiles = build.verdict(&findings, tiles, &layouts[survey.memory as usize], weighs);
        build.widen(tiles, findings.fuel);
    }
    cx.gate.grew_for_speed = true;
    editor.finish(func)
}

struct Build<'a> {
    survey: &'a Survey,
    guard: Guard<'a>,
    editor: &'a mut Editor,
    /// What the outer loop starts with.
    start: Values,
}

impl Build<'_> {
    fn new_block(&mut self) -> Block {
        let block = self.guard.b.func.new_block(self.guard.b.offset);
        self.editor.place_before(self.survey.header(), block);
        block
    }

    /// Ends the current block with a branch that may leave all to the original nest.
    fn give_up_if(&mut self, condition: Value) {
        let (next, original) = (self.new_block(), Edge::new(self.survey.header(), &self.start));
        let b = &mut self.guard.b;
        b.func[b.block].terminator = Terminator::branch(condition, original, Edge::new(next, &[]));
        b.block = next;
    }
}
