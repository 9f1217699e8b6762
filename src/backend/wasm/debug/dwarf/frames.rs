//! The scopes of one unit's rewritten functions.
//!
//! A scope of the input gets the new code that came from it. A call that hoist inlined becomes a
//! scope too, with copies of the calls that the compiler had inlined into the callee. So a
//! backtrace has all the frames that it had.

use super::entries::set_code;
use super::lines::Lines;
use super::survey::Survey;
use super::{Bytes, MOST_DEPTH};
use crate::backend::wasm::debug::moves::{Operator, Run};
use anyhow::{Context, Result, ensure};
use gimli::write::{AttributeValue as Value, ConvertUnit, DebugInfoRef, UnitEntryId};
use gimli::{AttributeValue, DwAt, UnitOffset};
use rustc_hash::FxHashMap;
use std::ops::Range;

pub struct Frames<'a> {
    survey: &'a Survey<'a>,
    /// The new code of the input's scopes.
    pub old: FxHashMap<UnitOffset, Vec<Range<u32>>>,
    /// Each after its parent.
    new: Vec<(Key, Vec<Range<u32>>)>,
    positions: FxHashMap<Key, usize>,
}

/// A new scope and its parent.
type Key = (Kind, Node);

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Node {
    Unit,
    Old(UnitOffset),
    New(usize),
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Kind {
    /// The function at this position, which had no entry.
    Function(usize),
    Call {
        site: Operator,
        callee: usize,
    },
    /// Of this scope of the survey, which is an inlined call.
    Copy(usize),
}

impl<'a> Frames<'a> {
    pub fn new(survey: &'a Survey<'a>) -> Self {
        let (old, new, positions) = Default::default();
        Frames { survey, old, new, positions }
    }

    /// Adds the function at `position`, which has these `runs` if it is rewritten.
    pub fn add(&mut self, position: usize, runs: &[Run]) -> Result<()> {
        let (survey, function) = (self.survey, &self.survey.moves.functions[position]);
        let root = match survey.functions[position].subprogram {
            _ if !function.is_rewritten => return Ok(()),
            Some(scope) => self.extend_old(scope, &function.new),
            None if runs.iter().all(|run| run.path.len() == 1) => return Ok(()),
            None => self.extend_new((Kind::Function(position), Node::Unit), &function.new),
        };
        let mut scopes = Vec::new();
        for Run { new, path } in runs {
            let (mut node, mut caller, mut depth) = (root, None, 0);
            for &(callee, address) in path {
                scopes.extend(survey.scopes_at(address));
                survey.work.spend(scopes.len() / 4)?;
                let site = caller.replace((callee, address));
                let Some(site) = site else {
                    scopes.drain(..).rev().for_each(|scope| node = self.extend_old(scope, new));
                    continue;
                };
                let calls = scopes.drain(..).rev().filter(|&it| survey.scopes[it].is_inlined_call);
                for kind in [Kind::Call { site, callee }].into_iter().chain(calls.map(Kind::Copy)) {
                    (node, depth) = (self.extend_new((kind, node), new), depth + 1);
                }
                ensure!(depth < MOST_DEPTH, "it is nested too deeply");
            }
        }
        Ok(())
    }

    fn extend_old(&mut self, scope: usize, code: &Range<u32>) -> Node {
        let offset = self.survey.scopes[scope].offset;
        extend(self.old.entry(offset).or_default(), code);
        Node::Old(offset)
    }

    fn extend_new(&mut self, key: Key, code: &Range<u32>) -> Node {
        let position = *self.positions.entry(key).or_insert_with(|| {
            self.new.push((key, Vec::new()));
            self.new.len() - 1
        });
        extend(&mut self.new[position].1, code);
        Node::New(position)
    }

    /// Adds the new scopes to `unit`, which has its old entries.
    pub fn write<'n>(
        &self,
        unit: &mut ConvertUnit<Bytes<'a>>,
        lines: &mut Lines,
        name_of: &dyn Fn(u32) -> Option<&'n str>,
    ) -> Result<()> {
        let survey = self.survey;
        let name_of = |position: usize| name_of(survey.moves.functions[position].index);
        let mut writer = Writer { survey, unit, lines };
        let (mut ids, mut callees) = (Vec::new(), FxHashMap::default());
        for &((kind, parent), ref code) in &self.new {
            let parent = match parent {
                Node::Unit => writer.unit.unit.root(),
                Node::Old(offset) => writer.unit.convert_unit_ref(offset)?,
                Node::New(position) => ids[position],
            };
            let is_function = matches!(kind, Kind::Function(_));
            let tag = if is_function {
                gimli::DW_TAG_subprogram
            } else {
                gimli::DW_TAG_inlined_subroutine
            };
            let id = writer.unit.unit.add(parent, tag);
            ids.push(id);
            match kind {
                Kind::Function(position) => writer.name(id, name_of(position)),
                Kind::Copy(scope) => writer.copy(id, scope, &OF_A_CALL)?,
                Kind::Call { site, callee } => {
                    let origin = match callees.get(&callee) {
                        Some(origin) => Value::clone(origin),
                        None => writer.abstract_function(callee, name_of(callee))?,
                    };
                    callees.insert(callee, origin.clone());
                    writer.set(id, gimli::DW_AT_abstract_origin, origin);
                    writer.site(id, site);
                }
            }
            set_code(writer.unit.unit, id, code);
        }
        Ok(())
    }
}

fn extend(ranges: &mut Vec<Range<u32>>, code: &Range<u32>) {
    match ranges.last_mut() {
        Some(last) if last.end == code.start => last.end = code.end,
        _ => ranges.push(code.clone()),
    }
}

const OF_A_CALL: [DwAt; 4] = [
    gimli::DW_AT_abstract_origin,
    gimli::DW_AT_call_file,
    gimli::DW_AT_call_line,
    gimli::DW_AT_call_column,
];
const OF_A_FUNCTION: [DwAt; 7] = [
    gimli::DW_AT_name,
    gimli::DW_AT_linkage_name,
    gimli::DW_AT_MIPS_linkage_name,
    gimli::DW_AT_specification,
    gimli::DW_AT_decl_file,
    gimli::DW_AT_decl_line,
    gimli::DW_AT_type,
];

struct Writer<'w, 'u, 'l, 'a> {
    survey: &'a Survey<'a>,
    unit: &'w mut ConvertUnit<'u, Bytes<'a>>,
    lines: &'w mut Lines<'l>,
}

impl Writer<'_, '_, '_, '_> {
    fn set(&mut self, id: UnitEntryId, name: DwAt, value: Value) {
        self.unit.unit.get_mut(id).set(name, value);
    }

    fn name(&mut self, id: UnitEntryId, name: Option<&str>) {
        if let Some(name) = name.filter(|name| !name.contains('\0')) {
            let name = Value::StringRef(self.unit.strings.add(name));
            self.set(id, gimli::DW_AT_name, name);
        }
    }

    fn site(&mut self, id: UnitEntryId, site: Operator) {
        if let Some((from, row)) = self.survey.row(site)
            && let Some(file) = row.file.and_then(|it| self.lines.file(self.unit, from, it.into()))
        {
            self.set(id, gimli::DW_AT_call_file, Value::FileIndex(Some(file)));
            self.set(id, gimli::DW_AT_call_line, Value::Udata(row.line.into()));
            self.set(id, gimli::DW_AT_call_column, Value::Udata(row.column.into()));
        }
    }

    /// A reference to an entry that describes the function at `position` apart from any code.
    fn abstract_function(&mut self, position: usize, name: Option<&str>) -> Result<Value> {
        let scope = self.survey.functions[position].subprogram;
        if let Some(scope) = scope
            && let Some(origin) = self.attribute(scope, gimli::DW_AT_abstract_origin)?
        {
            return Ok(origin);
        }
        let root = self.unit.unit.root();
        let id = self.unit.unit.add(root, gimli::DW_TAG_subprogram);
        self.set(id, gimli::DW_AT_inline, Value::Inline(gimli::DW_INL_inlined));
        match scope {
            Some(scope) => self.copy(id, scope, &OF_A_FUNCTION)?,
            None => self.name(id, name),
        }
        Ok(Value::UnitRef(id))
    }

    fn copy(&mut self, id: UnitEntryId, scope: usize, names: &[DwAt]) -> Result<()> {
        for &name in names {
            if let Some(value) = self.attribute(scope, name)? {
                self.set(id, name, value);
            }
        }
        Ok(())
    }

    /// An attribute of a scope in any unit, for use in this one.
    fn attribute(&mut self, scope: usize, name: DwAt) -> Result<Option<Value>> {
        let scope = &self.survey.scopes[scope];
        let source = self.survey.unit(scope.unit);
        let Some(value) = source.entry(scope.offset)?.attr_value(name) else { return Ok(None) };
        let target = match value {
            AttributeValue::UnitRef(offset) if offset.is_in_bounds(&source.header) => {
                offset.to_debug_info_offset(&source.header).context("a bad reference")?
            }
            AttributeValue::DebugInfoRef(offset) => offset,
            AttributeValue::Udata(number) => return Ok(Some(Value::Udata(number))),
            AttributeValue::FileIndex(index) => {
                let file = self.lines.file(self.unit, scope.unit, index);
                return Ok(file.map(|file| Value::FileIndex(Some(file))));
            }
            other => {
                let Ok(text) = source.attr_string(other) else { return Ok(None) };
                self.survey.work.spend(text.len() / 16)?;
                return Ok(Some(Value::StringRef(self.unit.strings.add(text.slice()))));
            }
        };
        let is_local = target.to_unit_offset(&self.unit.read_unit.header).is_some();
        Ok(Some(match self.unit.convert_debug_info_ref(target)? {
            DebugInfoRef::Entry(_, entry) if is_local => Value::UnitRef(entry),
            other => Value::DebugInfoRef(other),
        }))
    }
}
