//! From Wasm to better Wasm.

mod drafts;
mod fit;

#[cfg(feature = "native")]
pub(crate) use drafts::new_body;

use crate::backend::wasm::container::Container;
use crate::ir::ModuleInfo;
use crate::{Error, Options, Output, to_binary};
use anyhow::Result;
use drafts::Studio;

/// Rewrites a module or a component, binary or text, as a binary one that does the same.
///
/// # Errors
///
/// If the input is not valid or is a relocatable object file, if the output cannot be made as small
/// as [`Options::max_size`] asks, and on an internal error under [`Options::strict`].
pub fn optimize(input: &[u8], options: &Options) -> Result<Output, Error> {
    let outcome = options.account(input, |options| rewrite(input, options));
    outcome.map_err(|error| Error::sort(error, input, wasmparser::WasmFeatures::all()))
}

fn rewrite(input: &[u8], options: &Options) -> Result<Output> {
    let wasm = to_binary(input)?;
    options.suit(&wasm)?;
    let mut container = Container::read(&wasm)?.heeding(options)?;
    options.meter.iter().try_for_each(|meter| container.add_counter(meter))?;
    let infos = container.modules.iter().map(|module| ModuleInfo::read(module.bytes()));
    let infos = infos.collect::<Result<Vec<_>, _>>()?;
    fit::best_output(&Studio::new(&container, &infos, options)?)
}
