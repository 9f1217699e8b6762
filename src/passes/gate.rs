//! The gate that every optional transformation goes through. It records remarks and can veto.

use crate::purse::Purse;
use crate::target::Target;
use crate::{Limit, Options, Remark, Verdict};
use std::cmp::Ordering;
use std::fmt::Display;

pub struct Gate {
    /// The pass that is running, or that ran last.
    pub pass: &'static str,
    /// How many transformations have asked.
    pub steps: u32,
    pub remarks: Vec<Remark>,
    /// Set by a pass that made the function longer to make it faster.
    pub grew_for_speed: bool,
    /// Set by the clean-up that takes empty blocks out, and with them the canonical form of loops.
    pub has_lost_form: bool,
    pub purse: Purse,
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
            grew_for_speed: false,
            has_lost_form: false,
            purse: Purse::new(target),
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

    fn record(&mut self, offset: u32, verdict: Verdict, message: impl Display) {
        if self.records {
            let message = message.to_string();
            self.remarks.push(Remark { pass: self.pass, offset, verdict, message });
        }
    }
}
