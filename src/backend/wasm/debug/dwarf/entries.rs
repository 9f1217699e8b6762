//! Copies the entries of one unit.
//!
//! In an intact function everything only shifts. A rewritten one has other locals and computes
//! values at other times, so its variables keep their names and types, and lose their locations.

use super::Bytes;
use super::frames::Frames;
use super::survey::Survey;
use anyhow::Result;
use gimli::write::{
    self, Address, AttributeValue as Value, ConvertUnit, ConvertUnitEntry, Location, LocationList,
    RangeList, UnitEntryId,
};
use gimli::{Attribute, AttributeValue, Expression, LocListIter, Operation};
use std::ops::Range;

/// gimli converts nested expressions by recursion.
const LONGEST_EXPRESSION: usize = 1024;

pub struct Entries<'e, 'u, 'a> {
    unit: &'e mut ConvertUnit<'u, Bytes<'a>>,
    survey: &'a Survey<'a>,
    number: usize,
    pub has_lost_locations: bool,
}

/// What has become of the function that an entry is in.
#[derive(Clone, Copy, PartialEq)]
enum Fate {
    /// Or there is no function.
    Intact,
    Rewritten,
    Gone,
}

impl<'e, 'u, 'a> Entries<'e, 'u, 'a> {
    pub fn new(
        unit: &'e mut ConvertUnit<'u, Bytes<'a>>,
        survey: &'a Survey<'a>,
        number: usize,
    ) -> Self {
        Entries { unit, survey, number, has_lost_locations: false }
    }

    /// `entry` is the root of the unit, which is to describe the `functions` at these positions.
    pub fn copy(
        &mut self,
        mut entry: ConvertUnitEntry<'u, Bytes<'a>>,
        functions: &[usize],
        frames: &Frames,
    ) -> Result<()> {
        let root = self.unit.unit.root();
        self.attributes(root, &entry, Fate::Intact)?;
        if !functions.is_empty() {
            let code = functions.iter().map(|&it| self.survey.moves.functions[it].new.clone());
            let list = range_list(self.unit.unit, code);
            // The addresses in all lists are relative to this one.
            self.unit.unit.get_mut(root).set(gimli::DW_AT_low_pc, Value::Address(address(0)));
            self.unit.unit.get_mut(root).set(gimli::DW_AT_ranges, list);
        }

        // For each depth. `None` is within an entry that is left out.
        let mut open = vec![Some(Fate::Intact)];
        while let Some(id) = self.unit.read_entry(&mut entry)? {
            open.truncate(entry.depth.unsigned_abs());
            let is_call_site =
                matches!(entry.tag, gimli::DW_TAG_call_site | gimli::DW_TAG_GNU_call_site);
            let around = open.last().copied().flatten();
            let Some(mut fate) = around.filter(|&fate| fate == Fate::Intact || !is_call_site)
            else {
                open.push(None);
                continue;
            };
            let parts = self.survey.code_of(self.unit.read_unit, &entry)?;
            let mut code = Vec::from_iter(parts.into_iter().filter_map(|part| self.shift(part)));
            let rewritten = frames.old.get(&entry.offset);
            if entry.tag == gimli::DW_TAG_subprogram {
                let had_code =
                    entry.has_attr(gimli::DW_AT_low_pc) || entry.has_attr(gimli::DW_AT_ranges);
                fate = match rewritten {
                    Some(_) => Fate::Rewritten,
                    None if had_code && code.is_empty() => Fate::Gone,
                    None => Fate::Intact,
                };
            }
            code.extend(rewritten.into_iter().flatten().cloned());
            let id = self.unit.add_entry(id, &entry);
            self.attributes(id, &entry, fate)?;
            set_code(self.unit.unit, id, &code);
            open.push(Some(fate));
        }
        Ok(())
    }

    /// The new place of some code, if its function is intact and in this unit.
    fn shift(&self, (position, part): (usize, Range<u32>)) -> Option<Range<u32>> {
        let function = &self.survey.moves.functions[position];
        let stays =
            function.is_intact() && self.survey.functions[position].unit == Some(self.number);
        stays.then(|| function.shift(part.start)..function.shift(part.end))
    }

    /// All but those that give the entry's code.
    fn attributes(
        &mut self,
        id: UnitEntryId,
        entry: &ConvertUnitEntry<Bytes<'a>>,
        fate: Fate,
    ) -> Result<()> {
        let has_extent = id == self.unit.unit.root()
            || entry.has_attr(gimli::DW_AT_high_pc)
            || entry.has_attr(gimli::DW_AT_ranges);
        for attribute in &entry.attrs {
            let is_left_out = match attribute.name() {
                gimli::DW_AT_low_pc => has_extent,
                gimli::DW_AT_high_pc | gimli::DW_AT_ranges | gimli::DW_AT_stmt_list => true,
                // They point to sections that are dropped.
                gimli::DW_AT_macro_info | gimli::DW_AT_macros | gimli::DW_AT_GNU_macros => true,
                gimli::DW_AT_GNU_pubnames | gimli::DW_AT_GNU_locviews => true,
                gimli::DW_AT_entry_pc
                | gimli::DW_AT_start_scope
                | gimli::DW_AT_call_all_calls
                | gimli::DW_AT_GNU_all_call_sites => fate != Fate::Intact,
                _ => false,
            };
            if !is_left_out && let Some(value) = self.value(attribute, fate)? {
                self.unit.unit.get_mut(id).set(attribute.name(), value);
            }
        }
        Ok(())
    }

    fn value(&mut self, attribute: &Attribute<Bytes<'a>>, fate: Fate) -> Result<Option<Value>> {
        let (source, value) = (self.unit.read_unit, attribute.value());
        let location = if let AttributeValue::Exprloc(expression) = value {
            let holds = fate == Fate::Intact || !self.needs_frame(expression);
            self.expression(expression).filter(|_| holds).map(Value::Exprloc)
        } else if let Some(list) = source.attr_locations(value)? {
            self.locations(list)?
        } else if let Some(old) = source.attr_address(value)? {
            let part = self.survey.split(old..old.saturating_add(1))?.pop();
            return Ok(part
                .and_then(|part| self.shift(part))
                .map(|new| Value::Address(address(new.start))));
        } else if source.attr_ranges_offset(value)?.is_some() {
            return Ok(None);
        } else {
            if let Ok(text) = source.attr_string(value) {
                self.survey.work.spend(text.len() / 16)?;
            }
            return Ok(Some(self.unit.convert_attribute_value(source, attribute, &|_| None)?));
        };
        self.has_lost_locations |= location.is_none() && fate == Fate::Rewritten;
        Ok(location)
    }

    fn locations(&mut self, mut list: LocListIter<Bytes<'a>>) -> Result<Option<Value>> {
        let mut locations = Vec::new();
        while let Some(entry) = list.next()? {
            for part in self.survey.split(entry.range.begin..entry.range.end)? {
                self.survey.work.spend(entry.data.0.len())?;
                if let Some(new) = self.shift(part)
                    && let Some(data) = self.expression(entry.data)
                {
                    let (begin, end) = (address(new.start), address(new.end));
                    locations.push(Location::StartEnd { begin, end, data });
                }
            }
        }
        let list = Some(LocationList(locations)).filter(|list| !list.0.is_empty());
        Ok(list.map(|list| Value::LocationListRef(self.unit.unit.locations.add(list))))
    }

    /// Its addresses are those of data, which stay. `None` if it has an operator that is not known.
    fn expression(&mut self, old: Expression<Bytes<'a>>) -> Option<write::Expression> {
        let same = |address| Some(Address::Constant(address));
        let convert = || self.unit.convert_expression(self.unit.read_unit, old, &same).ok();
        let new = (old.0.len() <= LONGEST_EXPRESSION).then(convert).flatten();
        self.has_lost_locations |= new.is_none();
        new
    }

    fn needs_frame(&self, expression: Expression<Bytes<'a>>) -> bool {
        let mut operations = expression.operations(self.unit.read_unit.encoding());
        let mut operations = std::iter::from_fn(|| operations.next().ok().flatten());
        operations.any(|operation| {
            use Operation::*;
            matches!(
                operation,
                WasmLocal { .. }
                    | WasmStack { .. }
                    | FrameOffset { .. }
                    | Register { .. }
                    | RegisterOffset { .. }
                    | EntryValue { .. }
                    | CallFrameCFA
            )
        })
    }
}

/// Says that the entry `id` has this code.
pub fn set_code(unit: &mut write::Unit, id: UnitEntryId, code: &[Range<u32>]) {
    match code {
        [] => {}
        [only] => {
            unit.get_mut(id).set(gimli::DW_AT_low_pc, Value::Address(address(only.start)));
            unit.get_mut(id).set(gimli::DW_AT_high_pc, Value::Data4(only.end - only.start));
        }
        _ => {
            let list = range_list(unit, code.iter().cloned());
            unit.get_mut(id).set(gimli::DW_AT_ranges, list);
        }
    }
}

fn range_list(unit: &mut write::Unit, code: impl Iterator<Item = Range<u32>>) -> Value {
    let pair =
        |it: Range<u32>| write::Range::OffsetPair { begin: it.start.into(), end: it.end.into() };
    Value::RangeListRef(unit.ranges.add(RangeList(code.map(pair).collect())))
}

fn address(address: u32) -> Address {
    Address::Constant(address.into())
}
