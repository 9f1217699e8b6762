//! Differential execution: optimized code against the original under stock Wasmtime.
//!
//! There are three levels.
//!
//! - [`check`] takes any input, makes up calls or runs it as a command, and tries several settings.
//! - [`compare`] takes a module, calls and one setting, and tries both back ends.
//! - A [`Reference`] and a [`Pair`] keep compiled code, to run a [`Script`] under many
//!   [`Conditions`].
//!
//! A broken promise is an error that holds a [`Difference`]. Success is a [`Tally`] of what ran.
//! [`blame`] finds the transformation behind a difference, and [`coverage`] what a plan reaches.

mod arguments;
mod blame;
mod command;
mod counter;
mod coverage;
mod declared;
mod imports;
mod meddle;
mod memory;
mod offsets;
mod pair;
mod plan;
mod private;
mod race;
mod recorder;
mod reference;
mod repeat;
mod script;
mod side;
mod stage;
mod state;
mod subject;
mod sweep;
mod trace;
mod verdict;

use anyhow::{Context, Result};

pub use blame::{Cause, bisect, blame};
pub use coverage::{Coverage, coverage};
#[doc(hidden)]
pub use offsets::names_a_branch;
pub use pair::Pair;
pub use plan::{Plan, check};
pub use reference::{Reference, Screened};
pub use script::{Call, Conditions, Script};
pub(crate) use stage::Stage;
pub use subject::{Scene, Subject};
pub use verdict::{Difference, Tally};

use crate::Options;
use crate::host::Setting;

/// Makes `calls` in order on one instance of `module`, as stock compiles it and as each of hoist's
/// back ends does. Calls that do not end are left out, so the tally may show that none was made.
pub fn compare(
    module: &[u8],
    calls: &[Call],
    setting: Setting,
    options: &Options,
) -> Result<Tally> {
    let reference = Reference::new(module, &setting.config()?)?;
    let script = reference.screen(Script::new(calls.to_vec()))?;
    let mut tally = Tally::default();
    for subject in Subject::both(module, options)? {
        let outcome = reference.pair(&subject).and_then(|pair| pair.compare_broadly(&script));
        tally += outcome.with_context(|| subject.label(setting))?;
    }
    Ok(tally)
}
