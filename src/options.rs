//! What a caller can ask of the optimizer. The defaults keep the whole promise.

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
    /// Which of the optional passes run.
    pub passes: Passes,
    /// Lets Wasm output use SIMD even if the input does not.
    pub enable_simd: bool,
    /// The widest vectors that machine code may use, in bits. `None` is the widest that it can.
    pub vector_bits: Option<u32>,
    /// Transform wherever that is legal, even where it does not pay. For testing.
    pub eager: bool,
    /// Stops transforming part of the way through, to find the step that causes a fault.
    pub limit: Option<Limit>,
    /// Which functions get hoist's code.
    pub rewrite: Rewrite,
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
