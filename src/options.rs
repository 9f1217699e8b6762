//! What a caller can ask of the optimizer. The defaults keep the whole promise.

use crate::{Costs, Feature, Profile, SourceMap};
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;

/// Options shared by both back ends.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Options {
    /// Fail on an internal error, instead of passing the function through with a warning.
    pub strict: bool,
    /// Run the IR verifier after parsing and after every pass.
    pub verify: bool,
    /// Record what was done to each function, and what was refused, in the report.
    pub remarks: bool,
    /// Record the text of each function's final IR in the report.
    pub keep_ir: bool,
    /// Record the IR after each pass, for the functions at these [offsets](crate::FunctionReport::offset).
    pub stages: Vec<usize>,
    /// Gains the size in bytes of each body in the input, each time that one has been worked on.
    pub progress: Option<Arc<AtomicUsize>>,
    /// Which of the optional passes run.
    pub passes: Passes,
    /// How the targets of indirect calls are found.
    pub targets: Precision,
    /// What the user knows about the module. A false declaration breaks the promise.
    pub declarations: Declarations,
    /// What runs of the input have counted. A wrong profile can cost time and depth of recursion.
    pub profile: Option<Arc<Profile>>,
    /// Set by a [`Profiler`](crate::Profiler), to make native code that counts.
    #[cfg(feature = "native")]
    pub(crate) counters: Option<Arc<crate::profile::Counters>>,
    /// Features that Wasm output may use even if the input does not.
    pub enable: Vec<Feature>,
    /// Features that Wasm output must not use. It is an error if the input does.
    pub disable: Vec<Feature>,
    /// Leave DWARF out of Wasm output, instead of rewriting it.
    pub strip_dwarf: bool,
    /// The input's source map. Wasm output then comes with its own.
    pub source_map: Option<Arc<SourceMap>>,
    /// What Wasm output is optimized for. A native artifact is always for speed.
    pub goal: Goal,
    /// What the engine that runs Wasm output bills for each operator.
    pub costs: Costs,
    /// The most bytes that Wasm output may have.
    pub max_size: Option<usize>,
    /// Builds fuel metering into Wasm output.
    pub meter: Option<crate::Meter>,
    /// The widest vectors that machine code may use, in bits. `None` is the widest that it can.
    pub vector_bits: Option<u32>,
    /// Transform wherever that is legal, even where it does not pay. For testing.
    pub eager: bool,
    /// Stops transforming part of the way through, to find the step that causes a fault.
    pub limit: Option<Limit>,
    /// Which functions get hoist's code.
    pub rewrite: Rewrite,
    /// The most [work](crate::Report::work) that one call may do.
    pub work_budget: Option<u64>,
    /// Lets another thread stop the call.
    pub cancellation: Option<crate::Cancellation>,
    pub(crate) spent: crate::work::Spent,
}

impl Options {
    /// Checks what the user has said about the input, as far as that takes no analysis.
    pub(crate) fn suit(&self, binary: &[u8]) -> anyhow::Result<()> {
        self.declarations.suit(binary)?;
        self.profile.as_ref().map_or(Ok(()), |profile| profile.suits(binary))
    }
}

/// What Wasm output is optimized for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum, serde::Serialize, serde::Deserialize))]
pub enum Goal {
    /// The least time, in compilers and interpreters
    #[default]
    Speed,
    /// The least fuel, even where that takes more time
    Fuel,
    /// The fewest bytes. The output is never larger than the input
    Size,
}

/// How the targets of indirect calls are found. Each is as safe as the others.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum, serde::Serialize, serde::Deserialize))]
pub enum Precision {
    /// By signature
    #[cfg_attr(feature = "cli", value(name = "cha"))]
    Signature,
    /// Only functions whose reference or index reachable code can produce
    #[cfg_attr(feature = "cli", value(name = "rta"))]
    Reachable,
    /// By flow through values, globals, tables, fields and method tables
    #[default]
    #[cfg_attr(feature = "cli", value(name = "vta"))]
    Flow,
}

/// Statements about a core module that analysis cannot make. A false one may give wrong results,
/// but never opens the sandbox.
///
/// A name is that of an export, one from the name section, or an index. In it, `*` stands for any
/// text. It is an error if it fits nothing.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "cli", derive(clap::Args, serde::Serialize, serde::Deserialize))]
#[cfg_attr(feature = "cli", serde(default, deny_unknown_fields, rename_all = "kebab-case"))]
#[cfg_attr(feature = "cli", command(about = None, long_about = None))]
#[non_exhaustive]
pub struct Declarations {
    /// The host changes no exported table, global or object, and passes no function in
    #[cfg_attr(feature = "cli", arg(long))]
    pub closed: bool,
    /// In a closed module: exported tables and globals that it does change, and functions whose
    /// slots it replaces
    #[cfg_attr(feature = "cli", arg(long, value_name = "NAME"))]
    pub dynamic: Vec<String>,
    /// Globals that keep their first values
    #[cfg_attr(feature = "cli", arg(long = "fixed-global", value_name = "NAME"))]
    pub fixed_globals: Vec<String>,
    /// Ranges of the first memory that keep their first bytes, as in 0x400..0x800
    #[cfg_attr(feature = "cli", arg(long, value_name = "START..END"))]
    pub fixed_memory: Vec<String>,
    /// Data segments that are never overwritten, such as .rodata
    #[cfg_attr(feature = "cli", arg(long = "fixed-segment", value_name = "NAME"))]
    pub fixed_segments: Vec<String>,
    /// Functions to specialize wherever they get a constant, large and recursive ones too
    #[cfg_attr(feature = "cli", arg(long, value_name = "NAME"))]
    pub specialize: Vec<String>,
}

impl Declarations {
    /// Whether any of them is a statement that can be false.
    pub fn assume_anything(&self) -> bool {
        let fixed = [&self.fixed_globals, &self.fixed_memory, &self.fixed_segments];
        self.closed || fixed.iter().any(|list| !list.is_empty())
    }

    /// The modules in a component have neither names nor addresses in common.
    pub(crate) fn suit(&self, binary: &[u8]) -> anyhow::Result<()> {
        let suit = *self == Declarations::default() || !wasmparser::Parser::is_component(binary);
        anyhow::ensure!(suit, "declarations are about a core module, and this is a component");
        Ok(())
    }
}

/// A choice among the optional passes that [`pass_names`](crate::pass_names) lists.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Passes {
    #[default]
    All,
    /// All but these.
    Without(Vec<String>),
    /// These and no others. With an empty list, functions only make the trip through the IR.
    Only(Vec<String>),
}

impl Passes {
    pub(crate) fn include(&self, name: &str) -> bool {
        match self {
            Passes::All => true,
            Passes::Without(names) => !names.iter().any(|other| other == name),
            Passes::Only(names) => names.iter().any(|other| other == name),
        }
    }
}

/// Allows every step in functions before `function`, the first `steps` in it, and none after it.
///
/// Functions are ordered by their offset in the input, and steps are counted in each function, so
/// a limit means the same on any number of threads.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Limit {
    /// A function's [`offset`](crate::FunctionReport::offset).
    pub function: usize,
    pub steps: u32,
}

/// Which functions get hoist's code.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Rewrite {
    /// In Wasm output, those that improved. In a native artifact, all that are not declined.
    #[default]
    Improved,
    /// All that are not declined.
    All,
    /// None: every function is declined.
    Nothing,
}
