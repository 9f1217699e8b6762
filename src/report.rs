//! What hoist tells its caller about a run.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

/// An optimized module or component, or a native artifact, and how it came about.
#[derive(Clone, Debug)]
pub struct Output {
    pub bytes: Vec<u8>,
    pub report: Report,
    /// The source map of Wasm output, as JSON, if the options had one of the input.
    pub source_map: Option<String>,
}

#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Report {
    /// How many functions got hoist's code.
    pub rewritten: usize,
    /// How many did not improve and keep their bytes.
    pub unchanged: usize,
    /// How many were passed through.
    pub declined: usize,
    /// How many of all these are left out of Wasm output, because nothing reaches them.
    pub removed: usize,
    /// The declined functions, in input order. With remarks or IR asked for, all functions.
    pub functions: Vec<FunctionReport>,
    /// Things that the user should know, such as debug information that was dropped.
    pub notices: Vec<String>,
    /// What the call took, in the units of [`Options::work_budget`](crate::Options::work_budget).
    pub work: u64,
    /// Whether the output came from a cache. Then `functions` is empty.
    pub is_cached: bool,
}

impl Report {
    /// Counts a function, and keeps its report if that has something to say.
    pub(crate) fn add(&mut self, function: FunctionReport) {
        match &function.fate {
            Fate::Rewritten => self.rewritten += 1,
            Fate::Unchanged => self.unchanged += 1,
            Fate::Declined(why) => {
                self.declined += 1;
                if let Declined::Internal(error) = why {
                    let name = function.label();
                    self.notices.push(format!("internal error in {name}, left as it was: {error}"));
                }
            }
        }
        if function.detailed || matches!(function.fate, Fate::Declined(_)) {
            self.functions.push(function);
        }
    }

    /// Notes that `pass` has removed these functions of a module. They are in rising order.
    pub(crate) fn remove(&mut self, module: u32, functions: &[u32], pass: &'static str) {
        self.removed += functions.len();
        for function in self.functions.iter_mut().rev().take_while(|f| f.module == module) {
            if function.detailed && functions.binary_search(&function.index).is_ok() {
                let (offset, verdict) = (function.offset as u32, Verdict::Done);
                let message = "removed a function that nothing reaches".into();
                function.remarks.push(Remark { pass, offset, verdict, message });
            }
        }
    }

    /// How many functions were declined for each reason.
    pub fn reasons_declined(&self) -> BTreeMap<&Declined, usize> {
        let mut counts = BTreeMap::new();
        for function in &self.functions {
            if let Fate::Declined(why) = &function.fate {
                *counts.entry(why).or_default() += 1;
            }
        }
        counts
    }
}

#[derive(Clone, Debug)]
pub struct FunctionReport {
    /// The position of its module among the core modules of a component; 0 for a lone module.
    pub module: u32,
    /// Its index in that module, imports included.
    pub index: u32,
    /// Its name in the name section. This is the module author's text: escape it for display.
    pub name: Option<String>,
    /// Where its body starts in the input's binary form.
    pub offset: usize,
    pub fate: Fate,
    /// How many transformations asked the gate for leave.
    pub steps: u32,
    pub remarks: Vec<Remark>,
    pub ir: Option<String>,
    /// If [`Options::stages`](crate::Options::stages) asks for them, and remarks are on.
    pub stages: Vec<Stage>,
    pub(crate) detailed: bool,
}

impl FunctionReport {
    /// Names the function in a form that is safe to print on a terminal.
    pub fn label(&self) -> String {
        match &self.name {
            Some(name) => format!("function {} ({})", self.index, name.escape_debug()),
            None => format!("function {}", self.index),
        }
    }
}

/// A function's IR after a pass that has changed it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Stage {
    pub pass: &'static str,
    /// The text of each block, after the offset in the input of the code that it came from.
    pub blocks: Vec<(u32, Arc<str>)>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Fate {
    Rewritten,
    Unchanged,
    Declined(Declined),
}

/// Why a function was passed through.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Declined {
    /// It uses something that hoist does not lower.
    Feature(Cow<'static, str>),
    /// It is over the named work budget or size limit.
    Budget(&'static str),
    /// The options or the engine's settings leave it to others.
    Setting(Cow<'static, str>),
    /// hoist has a bug. Only this reason fails a strict run.
    Internal(String),
}

impl Declined {
    /// Native code that reads, writes or allocates objects is left to Wasmtime's compiler.
    pub(crate) fn gc_heap() -> Declined {
        Declined::Feature("the GC heap".into())
    }
}

impl fmt::Display for Declined {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Declined::Feature(feature) => write!(f, "uses {feature}"),
            Declined::Budget(budget) => write!(f, "over the limit on {budget}"),
            Declined::Setting(setting) => f.write_str(setting),
            Declined::Internal(error) => write!(f, "internal error: {error}"),
        }
    }
}

/// One transformation that was done, or considered and not done.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Remark {
    pub pass: &'static str,
    /// The offset of the operator or loop concerned, in the input's binary form.
    pub offset: u32,
    pub verdict: Verdict,
    /// What was done, or why it was refused.
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    Done,
    Refused,
    /// It would have been done, but for [`Options::limit`](crate::Options::limit).
    Vetoed,
}

impl fmt::Display for Remark {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let verdict = match self.verdict {
            Verdict::Done => "",
            Verdict::Refused => " refused:",
            Verdict::Vetoed => " vetoed:",
        };
        write!(f, "{:#x} {}:{verdict} {}", self.offset, self.pass, self.message)
    }
}
