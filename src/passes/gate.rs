//! The gate that every optional transformation goes through. It records remarks and can veto.

use crate::ir::Function;
use crate::purse::Purse;
use crate::target::Target;
use crate::{Limit, Options, Remark, Stage, Verdict};
use rustc_hash::FxHashSet;
use std::cmp::Ordering;
use std::fmt::Display;
use std::sync::Arc;

pub struct Gate {
    /// The pass that is running, or that ran last.
    pub pass: &'static str,
    /// How many transformations have asked.
    pub steps: u32,
    pub remarks: Vec<Remark>,
    /// `None` unless they are asked for.
    pub stages: Option<Vec<Stage>>,
    /// Set by a pass that made the function longer to make it faster.
    pub grew_for_speed: bool,
    /// Set by the clean-up that takes empty blocks out, and with them the canonical form of loops.
    pub has_lost_form: bool,
    pub purse: Purse,
    /// The work of the passes so far.
    pub work: u64,
    allowed_steps: u32,
    records: bool,
    eager: bool,
}

impl Gate {
    /// A gate for the function whose body starts at `offset`.
    pub fn new(options: &Options, target: &Target, offset: usize) -> Gate {
        let allowed = |Limit { function, steps }| match offset.cmp(&function) {
            Ordering::Less => u32::MAX,
            Ordering::Equal => steps,
            Ordering::Greater => 0,
        };
        Gate {
            pass: "none",
            steps: 0,
            remarks: Vec::new(),
            stages: options.stages.contains(&offset).then(Vec::new),
            grew_for_speed: false,
            has_lost_form: false,
            purse: Purse::new(target),
            work: 0,
            allowed_steps: options.limit.map_or(u32::MAX, allowed),
            records: options.remarks,
            eager: options.eager,
        }
    }

    /// A gate for work on a copy that is then taken or left as one step.
    pub fn silent(&self) -> Gate {
        Gate {
            purse: self.purse.fresh(),
            remarks: Vec::new(),
            stages: None,
            steps: 0,
            allowed_steps: u32::MAX,
            records: false,
            ..*self
        }
    }

    /// Asks leave for a transformation that is planned, and of which nothing has been done yet.
    #[must_use]
    pub fn allow(&mut self, offset: u32, what: impl Display) -> bool {
        let allowed = self.steps < self.allowed_steps;
        self.steps += 1;
        self.record(offset, if allowed { Verdict::Done } else { Verdict::Vetoed }, what);
        allowed
    }

    /// Passes on the verdict of a cost model, which [`Options::eager`] overrules.
    pub fn unless_eager<Why>(&self, verdict: Result<(), Why>) -> Result<(), Why> {
        if self.eager { Ok(()) } else { verdict }
    }

    /// Says why a transformation was not done.
    pub fn refuse(&mut self, offset: u32, why: impl Display) {
        self.record(offset, Verdict::Refused, why);
    }

    /// Notes what `pass` has made of the function.
    pub fn observe(&mut self, pass: &'static str, func: &Function) {
        let Some(stages) = &mut self.stages else { return };
        let before = stages.last().map_or(&[][..], |stage| &stage.blocks);
        let known: FxHashSet<Arc<str>> = before.iter().map(|(_, text)| text.clone()).collect();
        let text = func.to_string();
        let lines = Vec::from_iter(text.split_inclusive('\n').skip(1));
        let texts = lines.chunk_by(|_, next| next.starts_with(' ')).map(<[_]>::concat);
        let blocks = Vec::from_iter(func.layout.iter().zip(texts).map(|(&block, text)| {
            let text = known.get(&*text).cloned().unwrap_or_else(|| text.into());
            (func.own_offset(func[block].offset), text)
        }));
        if blocks != before {
            stages.push(Stage { pass, blocks });
        }
    }

    fn record(&mut self, offset: u32, verdict: Verdict, message: impl Display) {
        if self.records {
            let message = message.to_string();
            self.remarks.push(Remark { pass: self.pass, offset, verdict, message });
        }
    }
}
