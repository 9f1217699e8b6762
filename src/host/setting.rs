//! Named engine configurations.

use std::fmt;

use anyhow::Result;
use clap::ValueEnum;
use wasmtime::{Config, OperatorCost};
use wasmtime_cli_flags::CommonOptions;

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
        if self == UnevenCosts {
            config.operator_cost(uneven_costs());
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
fn uneven_costs() -> OperatorCost {
    let mut costs = OperatorCost::new();
    (costs.LocalGet, costs.I32Const) = (0, 0);
    (costs.Nop, costs.Drop, costs.Block, costs.Loop) = (1, 2, 3, 5);
    (costs.Else, costs.End, costs.Return, costs.Unreachable) = (2, 1, 7, 11);
    (costs.I32Load, costs.I32Store, costs.I32Mul, costs.BrIf) = (4, 6, 3, 2);
    (costs.Call, costs.CallIndirect, costs.I32DivU) = (13, 17, 255);
    costs.variable.memory_copy_per_byte = 3;
    costs.variable.memory_fill_per_byte = 0;
    costs.variable.memory_grow_per_page = 200;
    costs
}
