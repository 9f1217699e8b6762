//! Named engine configurations.

use std::fmt;

use anyhow::Result;
use clap::ValueEnum;
use wasmtime::Config;
use wasmtime_cli_flags::CommonOptions;

use super::engine_costs;
use crate::Costs;

/// The budget of a metered setting: more than any run can spend.
const ENDLESS_FUEL: u64 = i64::MAX as u64;

/// An engine configuration that changes what compiled code has to do.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, ValueEnum)]
pub enum Setting {
    /// Guard pages and no metering
    #[default]
    Default,
    /// Fuel metering
    Fuel,
    /// Epoch interruption
    Epoch,
    /// Explicit bounds checks: no reservation and no guard
    Bounds,
    /// Both fuel and bounds
    Sandbox,
    /// Both epoch and bounds
    EpochBounds,
    /// Traps without signal handlers
    NoSignals,
    /// A reservation of 16 MiB that memories cannot leave
    FixedReservation,
    /// A guard of 64 KiB and no reservation
    GuardOnly,
    /// NaN canonicalization
    CanonicalNans,
    /// Fuel metering with an uneven cost table, for testing
    UnevenCosts,
}

impl Setting {
    /// The configuration of an engine with this setting and no other flags.
    pub fn config(self) -> Result<Config> {
        self.config_under(&mut CommonOptions::new())
    }

    /// `None` if it leaves the table as it is.
    pub fn costs(self) -> Option<Costs> {
        (self == Setting::UnevenCosts).then(|| uneven_costs().expect("names of operators"))
    }

    /// Fills this setting in beneath the flags, which win where both speak.
    pub(crate) fn config_under(self, flags: &mut CommonOptions) -> Result<Config> {
        use Setting::*;
        if matches!(self, Fuel | Sandbox | UnevenCosts) {
            flags.wasm.fuel = Some(ENDLESS_FUEL);
        }
        if matches!(self, Epoch | EpochBounds) {
            flags.wasm.epoch_interruption = Some(true);
        }
        let mut lay_out = |reservation, guard| {
            flags.opts.memory_reservation = Some(reservation);
            flags.opts.memory_guard_size = Some(guard);
        };
        match self {
            Default | Fuel | Epoch | UnevenCosts => {}
            Bounds | Sandbox | EpochBounds => lay_out(0, 0),
            NoSignals => flags.opts.signals_based_traps = Some(false),
            FixedReservation => {
                lay_out(16 << 20, 64 << 10);
                flags.opts.memory_may_move = Some(false);
            }
            GuardOnly => lay_out(0, 64 << 10),
            CanonicalNans => flags.wasm.nan_canonicalization = Some(true),
        }
        let mut config = flags.config(None)?;
        if let Some(costs) = self.costs() {
            config.operator_cost(engine_costs(&costs)?);
        }
        if flags.wasm.timeout.is_some() {
            config.epoch_interruption(true);
        }
        Ok(config)
    }
}

impl fmt::Display for Setting {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.to_possible_value().ok_or(fmt::Error)?.get_name())
    }
}

/// Bills what is free by default and frees some of what is not. Branches still cost something, so
/// every loop runs out of fuel in the end.
fn uneven_costs() -> Result<Costs> {
    #[rustfmt::skip]
    let fixed = [
        ("local.get", 0), ("i32.const", 0),
        ("nop", 1), ("drop", 2), ("block", 3), ("loop", 5),
        ("else", 2), ("end", 1), ("return", 7), ("unreachable", 11),
        ("i32.load", 4), ("i32.store", 6), ("i32.mul", 3), ("br_if", 2),
        ("call", 13), ("call_indirect", 17), ("i32.div_u", 255),
    ];
    let per_unit = [("memory.copy", 3), ("memory.fill", 0), ("memory.grow", 200)];
    let mut costs = Costs::default();
    fixed.into_iter().try_for_each(|(name, cost)| costs.set(name, cost))?;
    per_unit.into_iter().try_for_each(|(name, cost)| costs.set_per_unit(name, cost))?;
    Ok(costs)
}
