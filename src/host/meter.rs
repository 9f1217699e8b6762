//! The flags for metering that is built into Wasm, and an engine that bills by the same table.

use anyhow::{Context, Result};
use wasmtime::{OperatorCost, VariableOperatorCost};

use crate::costs::Kind;
use crate::{Costs, Meter};

#[derive(clap::Args, Clone, Debug)]
#[command(next_help_heading = "Metering")]
pub struct MeterFlags {
    /// Make the output count Wasmtime's fuel for the input, on an exported i64 global
    #[arg(long)]
    meter: bool,
    /// The name of that export
    #[arg(long, value_name = "NAME", requires = "meter", default_value = Meter::DEFAULT_EXPORT)]
    meter_export: String,
    /// The fuel that an instance starts with [default: 0]
    #[arg(long, value_name = "FUEL", requires = "meter")]
    meter_initial: Option<u64>,
    /// When fuel runs out, give the counter to this import, which returns a new one
    #[arg(long, value_name = "MODULE.NAME", requires = "meter", value_parser = import)]
    meter_import: Option<(String, String)>,
}

impl MeterFlags {
    pub fn meter(&self) -> Option<Meter> {
        let MeterFlags {
            meter,
            meter_export: export,
            meter_initial: initial,
            meter_import: import,
        } = self.clone();
        meter.then_some(Meter { export, initial, import })
    }
}

fn import(text: &str) -> Result<(String, String)> {
    let (module, name) = text.rsplit_once('.').context("expected MODULE.NAME, as in env.refuel")?;
    Ok((module.into(), name.into()))
}

/// The table in the form that an engine takes.
pub fn engine_costs(costs: &Costs) -> Result<OperatorCost> {
    let of = |kind| {
        let cost = u8::try_from(costs.of(kind)).ok();
        cost.with_context(|| format!("`{kind:?}` costs over 255, which Wasmtime cannot bill"))
    };
    let variable = VariableOperatorCost {
        memory_copy_per_byte: costs.per_unit(Kind::MemoryCopy),
        memory_fill_per_byte: costs.per_unit(Kind::MemoryFill),
        memory_init_per_byte: costs.per_unit(Kind::MemoryInit),
        memory_grow_per_page: costs.per_unit(Kind::MemoryGrow),
        table_copy_per_element: costs.per_unit(Kind::TableCopy),
        table_fill_per_element: costs.per_unit(Kind::TableFill),
        table_init_per_element: costs.per_unit(Kind::TableInit),
        table_grow_per_element: costs.per_unit(Kind::TableGrow),
        array_copy_per_element: costs.per_unit(Kind::ArrayCopy),
        array_fill_per_element: costs.per_unit(Kind::ArrayFill),
        array_new_data_per_element: costs.per_unit(Kind::ArrayNewData),
        array_init_data_per_element: costs.per_unit(Kind::ArrayInitData),
        array_new_elem_per_element: costs.per_unit(Kind::ArrayNewElem),
        array_init_elem_per_element: costs.per_unit(Kind::ArrayInitElem),
        array_new_default_per_element: costs.per_unit(Kind::ArrayNewDefault),
        array_new_per_element: costs.per_unit(Kind::ArrayNew),
    };
    macro_rules! table {
        ($(@$proposal:ident $op:ident $({ $($field:tt)* })? => $visit:ident ($($arity:tt)*))*) => {
            OperatorCost { $($op: of(Kind::$op)?,)* variable }
        };
    }
    Ok(wasmparser::for_each_operator!(table))
}
