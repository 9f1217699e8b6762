//! Finds what the user's declarations name in a module.

use super::sections::Sections;
use crate::Declarations;
use crate::ir::{Const, ModuleInfo};
use anyhow::{Context, Result, ensure};
use rustc_hash::FxHashSet;
use std::ops::Range;
use wasmparser::ExternalKind;

#[derive(Default)]
pub struct Declared {
    /// The fixed globals, with their values.
    pub globals: Vec<(u32, Const)>,
    /// The fixed parts of the first memory, in order and apart. Each is within its minimum size.
    pub memory: Vec<Range<u64>>,
    pub(super) dynamic_tables: FxHashSet<u32>,
    pub(super) dynamic_globals: FxHashSet<u32>,
    pub(super) dynamic_functions: FxHashSet<u32>,
    pub(super) specialized: FxHashSet<u32>,
}

impl Declared {
    pub(super) fn new(
        user: &Declarations,
        sections: &Sections,
        module: &ModuleInfo,
    ) -> Result<Self> {
        let exports = |kind| {
            let exports = sections.exports.iter().filter(move |export| export.kind == kind);
            exports.map(|export| (export.index, export.name))
        };
        let functions = |pattern| {
            let names = module.function_names.iter().map(|(&index, &name)| (index, name));
            find(pattern, module.functions.len(), names.chain(exports(ExternalKind::Func)))
        };
        let mut declared = Declared::default();

        ensure!(user.closed || user.dynamic.is_empty(), "only a closed module has dynamic parts");
        for pattern in &user.dynamic {
            let [tables, globals] = [ExternalKind::Table, ExternalKind::Global].map(|kind| {
                let named = exports(kind).filter(|(_, name)| fits(pattern, name));
                Vec::from_iter(named.map(|(index, _)| index))
            });
            let functions = functions(pattern);
            ensure!(
                !(tables.is_empty() && globals.is_empty() && functions.is_empty()),
                "no function, exported table or exported global is called `{pattern}`"
            );
            declared.dynamic_tables.extend(tables);
            declared.dynamic_globals.extend(globals);
            declared.dynamic_functions.extend(functions);
        }
        for pattern in &user.specialize {
            let found = functions(pattern);
            ensure!(!found.is_empty(), "no function is called `{pattern}`");
            declared.specialized.extend(found);
        }
        for pattern in &user.fixed_globals {
            let names = sections.global_names.iter().copied().chain(exports(ExternalKind::Global));
            let found = find(pattern, module.globals.len(), names);
            ensure!(!found.is_empty(), "no global is called `{pattern}`");
            for index in found {
                let value = sections.globals.get(&index).copied();
                let value =
                    value.or(module.globals[index as usize].literal).with_context(|| {
                        format!("global {index} cannot be fixed: it does not start as a literal")
                    })?;
                declared.globals.push((index, value));
            }
        }
        declared.memory = fixed_memory(user, sections, module)?;
        Ok(declared)
    }
}

fn fixed_memory(
    user: &Declarations,
    sections: &Sections,
    module: &ModuleInfo,
) -> Result<Vec<Range<u64>>> {
    let mut ranges = Vec::new();
    for text in &user.fixed_memory {
        let range = parse_range(text);
        ranges.push(range.with_context(|| format!("`{text}` is no range, such as 0x400..0x800"))?);
    }
    for pattern in &user.fixed_segments {
        let found = find(pattern, sections.segments.len(), sections.segment_names.iter().copied());
        ensure!(!found.is_empty(), "no data segment is called `{pattern}`");
        for index in found {
            ranges.push(sections.segments.get(index as usize).cloned().flatten().with_context(
                || format!("data segment {index} has no literal address in the first memory"),
            )?);
        }
    }
    let Some(end) = ranges.iter().map(|range| range.end).max() else { return Ok(ranges) };
    let memory = module.memories.first().context("there is no memory to be fixed")?;
    ensure!(
        !sections.has_unknown_data,
        "memory cannot be fixed: what it starts with depends on the module's imports"
    );
    let size = memory.initial.saturating_mul(1 << memory.page_size_log2.unwrap_or(16));
    ensure!(
        end <= size,
        "fixed memory ends at {end:#x}, but the memory starts with {size:#x} bytes"
    );

    ranges.sort_by_key(|range| range.start);
    ranges.dedup_by(|next, last| {
        let touches = next.start <= last.end;
        last.end = if touches { last.end.max(next.end) } else { last.end };
        touches
    });
    Ok(ranges)
}

fn parse_range(text: &str) -> Option<Range<u64>> {
    let number = |text: &str| match text.strip_prefix("0x") {
        Some(digits) => u64::from_str_radix(digits, 16).ok(),
        None => text.parse().ok(),
    };
    let (start, end) = text.split_once("..")?;
    Some(number(start)?..number(end)?).filter(|range| !range.is_empty())
}

/// What `pattern` names, in order. A number is an index below `count`.
fn find<'a>(pattern: &str, count: usize, names: impl Iterator<Item = (u32, &'a str)>) -> Vec<u32> {
    let mut found: Vec<u32> = match pattern.parse::<u32>() {
        Ok(index) => Vec::from_iter(((index as usize) < count).then_some(index)),
        // A name section may be wrong.
        Err(_) => names
            .filter(|&(index, name)| (index as usize) < count && fits(pattern, name))
            .map(|(index, _)| index)
            .collect(),
    };
    found.sort_unstable();
    found
}

/// In a pattern, `*` stands for any text.
fn fits(pattern: &str, name: &str) -> bool {
    let Some((first, rest)) = pattern.split_once('*') else { return pattern == name };
    let (middle, last) = rest.rsplit_once('*').unwrap_or(("", rest));
    let inner = name.strip_prefix(first).and_then(|name| name.strip_suffix(last));
    let after = |name, part| str::split_once(name, part).map(|(_, after)| after);
    inner.and_then(|inner| middle.split('*').try_fold(inner, after)).is_some()
}

#[cfg(test)]
mod tests {
    use super::fits;

    #[test]
    fn a_star_stands_for_any_text() {
        for pattern in ["plugin_add", "*", "plugin*", "*add", "p*g*_*d", "plugin_*add", "**"] {
            assert!(fits(pattern, "plugin_add"), "{pattern}");
        }
        for pattern in ["", "plugin", "*plugin", "plugin_a*add", "p*_*g*d"] {
            assert!(!fits(pattern, "plugin_add"), "{pattern}");
        }
    }
}
