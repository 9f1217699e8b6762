//! The functions of an input and the loops in them, with a profile's counts.

use super::sources::demangled;
use super::{Function, Loop, Region};
use crate::Profile;
use crate::backend::wasm::container::Container;
use crate::ir::ModuleInfo;
use crate::profile::{Counts, Kind, Site};
use anyhow::Result;
use wasmparser::{FunctionBody, Operator};

/// In input order.
pub fn functions(wasm: &[u8], profile: Option<&Profile>) -> Result<Vec<Function>> {
    let all = profile.into_iter().flat_map(|profile| profile.functions.values());
    let total: f64 =
        all.map(|counts| counts.calls as f64 + branches(counts).map(|it| it.1).sum::<f64>()).sum();
    let mut functions = Vec::new();
    for (number, module) in (0..).zip(&Container::read(wasm)?.modules) {
        let names = ModuleInfo::read(module.bytes())?.function_names;
        for index in module.functions() {
            let (body, symbol) = (module.body(index), names.get(&index).copied());
            let name = symbol.map(demangled);
            let mut function = Function {
                module: number,
                index,
                symbol: symbol.filter(|_| symbol != name.as_deref()).map(Into::into),
                name,
                // Without a report, another compiler has done all the work.
                fate: "declined",
                reason: None,
                steps: 0,
                region: Region {
                    offset: body.range().start,
                    end: body.range().end,
                    ..Region::default()
                },
                loops: loops(&body)?,
                ir: None,
                stages: Vec::new(),
            };
            if let Some(profile) = profile.filter(|it| !it.unmeasured.contains(&(number, index))) {
                let none = Counts::default();
                count(
                    &mut function,
                    profile.functions.get(&(number, index)).unwrap_or(&none),
                    total,
                );
            }
            functions.push(function);
        }
    }
    Ok(functions)
}

fn loops(body: &FunctionBody) -> Result<Vec<Loop>> {
    let (mut loops, mut open, mut depth) = (Vec::<Loop>::new(), Vec::new(), 0);
    for operator in body.get_operators_reader()?.into_iter_with_offsets() {
        use Operator::*;
        match operator? {
            (Loop { .. }, offset) => {
                open.push(Some(loops.len()));
                loops.push(super::Loop { depth, region: Region { offset, ..Region::default() } });
                depth += 1;
            }
            (Block { .. } | If { .. } | Try { .. } | TryTable { .. }, _) => open.push(None),
            (End | Delegate { .. }, offset) => {
                if let Some(position) = open.pop().flatten() {
                    (loops[position].region.end, depth) = (offset, depth - 1);
                }
            }
            _ => {}
        }
    }
    Ok(loops)
}

/// By rising offsets in the body, each with how often it ran.
fn branches(counts: &Counts) -> impl Iterator<Item = (usize, f64)> {
    let sites = counts.sites.iter().filter(|(at, _)| matches!(at.kind, Kind::Branch | Kind::Table));
    sites.map(|(at, tally)| (at.offset as usize, tally.total as f64))
}

fn count(function: &mut Function, counts: &Counts, total: f64) {
    let (start, mut sums) = (function.region.offset, vec![(0, 0.0)]);
    for (offset, runs) in branches(counts) {
        sums.push((offset + 1, sums[sums.len() - 1].1 + runs));
    }
    let before = |offset: usize| sums[sums.partition_point(|it| it.0 <= offset - start) - 1].1;
    let heat = |region: &Region, calls: u64| {
        Some((calls as f64 + before(region.end) - before(region.offset)) / total.max(1.0))
    };
    (function.region.runs, function.region.heat) =
        (Some(counts.calls), heat(&function.region, counts.calls));
    for Loop { region, .. } in &mut function.loops {
        let site = Site { offset: (region.offset - start) as u32, kind: Kind::Loop };
        let runs = counts.sites.get(&site).map_or(0, |tally| tally.total);
        (region.runs, region.heat) = (Some(runs), heat(region, 0));
    }
}
