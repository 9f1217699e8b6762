//! How often each transformation was done.

use std::collections::BTreeMap;
use std::fmt;
use std::ops::AddAssign;

use serde::{Deserialize, Serialize};

use crate::{Report, Verdict};

/// Counts by pass and by transformation.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Firings(pub BTreeMap<(String, String), u64>);

impl Firings {
    /// Each clause of a remark counts on its own, whatever numbers it has.
    pub(super) fn count(&mut self, report: &Report) {
        let remarks = report.functions.iter().flat_map(|function| &function.remarks);
        for remark in remarks.filter(|remark| remark.verdict == Verdict::Done) {
            for clause in remark.message.split(", ") {
                let words =
                    clause.split(' ').map(|w| if w.parse::<u64>().is_ok() { "N" } else { w });
                let what = words.collect::<Vec<_>>().join(" ");
                *self.0.entry((remark.pass.into(), what)).or_default() += 1;
            }
        }
    }

    /// The optional passes that did nothing, and so were not tested.
    pub fn idle_passes(&self) -> Vec<&'static str> {
        let is_idle = |name: &&str| self.0.keys().all(|(pass, _)| pass != name);
        crate::pass_names().into_iter().filter(is_idle).collect()
    }
}

impl AddAssign for Firings {
    fn add_assign(&mut self, other: Firings) {
        other.0.into_iter().for_each(|(key, count)| *self.0.entry(key).or_default() += count);
    }
}

impl fmt::Display for Firings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for ((pass, what), count) in &self.0 {
            writeln!(f, "{count:>10}  {pass:10} {what}")?;
        }
        let mut idle = self.idle_passes().into_iter();
        idle.try_for_each(|pass| writeln!(f, "{:>10}  {pass:10} UNTESTED: it never fired", 0))
    }
}
