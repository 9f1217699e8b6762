//! The TOML file that `--costs` names.

use super::Costs;
use anyhow::{Result, ensure};
use std::collections::BTreeMap;

#[derive(Default, serde::Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct File {
    default: Option<u32>,
    operators: Names<u32>,
    per_unit: Names<u8>,
}

type Names<Cost> = BTreeMap<String, Entry<Cost>>;

/// TOML reads a name with a dot and no quotes as a table.
#[derive(serde::Deserialize)]
#[serde(untagged, expecting = "a whole number that is not negative, and at most 255 for a unit")]
enum Entry<Cost> {
    Cost(Cost),
    Names(Names<Cost>),
}

fn flatten<Cost>(prefix: &str, names: Names<Cost>) -> Vec<(String, Cost)> {
    let entries = names.into_iter().flat_map(|(name, entry)| match entry {
        Entry::Cost(cost) => vec![(format!("{prefix}{name}"), cost)],
        Entry::Names(inner) => flatten(&format!("{prefix}{name}."), inner),
    });
    entries.collect()
}

impl TryFrom<File> for Costs {
    type Error = anyhow::Error;

    fn try_from(file: File) -> Result<Costs> {
        let default = file.default.unwrap_or(1);
        ensure!(default <= Costs::MOST, "the default cost is over {}", Costs::MOST);
        let mut costs = Costs::uniform(default);
        for (name, cost) in flatten("", file.operators) {
            costs.set(&name, cost)?;
        }
        for (name, cost) in flatten("", file.per_unit) {
            costs.set_per_unit(&name, cost)?;
        }
        Ok(costs)
    }
}
