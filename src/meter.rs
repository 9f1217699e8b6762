//! What a user can choose about metering that is built into Wasm output.

/// Makes the output count the fuel that Wasmtime would bill for the input, at
/// [`Options::costs`](crate::Options::costs). The fuel that is left is in an exported `i64` global.
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "cli", derive(serde::Serialize, serde::Deserialize))]
#[non_exhaustive]
pub struct Meter {
    /// The name under which the counter is exported.
    pub export: String,
    /// The fuel that an instance starts with. `None` is 0, and refuses a module whose start function
    /// could then never run.
    pub initial: Option<u64>,
    /// The module and the name of a function `(param i64) (result i64)` to import. When fuel runs out
    /// it gets the counter and gives a new one. The guest traps unless that is positive.
    pub import: Option<(String, String)>,
}

impl Meter {
    pub const DEFAULT_EXPORT: &str = "hoist_fuel";
    /// What the counter holds after a trap for lack of fuel, and after no other.
    pub const EXHAUSTED: i64 = -(1 << 62);
}

impl Default for Meter {
    fn default() -> Meter {
        Meter { export: Meter::DEFAULT_EXPORT.into(), initial: None, import: None }
    }
}
