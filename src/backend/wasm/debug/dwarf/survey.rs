//! What the input's DWARF says about each address of the input.

use super::{Bytes, MOST_DEPTH, Work};
use crate::backend::wasm::debug::moves::{Moves, Operator};
use anyhow::{Result, ensure};
use gimli::{AttributeValue, DebuggingInformationEntry, UnitOffset, UnitRef, UnitType};
use std::collections::BTreeMap;
use std::ops::Range;

pub struct Survey<'a> {
    pub dwarf: &'a gimli::Dwarf<Bytes<'a>>,
    pub moves: &'a Moves<'a>,
    pub work: &'a Work,
    units: Vec<gimli::Unit<Bytes<'a>>>,
    /// One for each of [`Moves::functions`].
    pub functions: Vec<Described>,
    pub scopes: Vec<Scope>,
    /// The innermost scope from each address on.
    innermost: BTreeMap<u32, Option<usize>>,
}

#[derive(Clone, Default)]
pub struct Described {
    /// The first unit that speaks of the function. What others say is left out.
    pub unit: Option<usize>,
    /// Its own scope.
    pub subprogram: Option<usize>,
    /// By rising addresses.
    pub rows: Vec<Row>,
}

/// A row of a line table. Line 0 stands for no line.
#[derive(Clone, Copy, Default)]
pub struct Row {
    pub address: u32,
    /// `None` where a sequence ends within the function.
    pub file: Option<u32>,
    pub line: u32,
    pub column: u32,
    pub discriminator: u32,
    pub is_statement: bool,
    pub ends_prologue: bool,
    pub begins_epilogue: bool,
}

/// An entry that has code.
pub struct Scope {
    pub unit: usize,
    pub offset: UnitOffset,
    /// `None` for a function.
    pub parent: Option<usize>,
    pub is_inlined_call: bool,
}

impl<'a> Survey<'a> {
    pub fn read(
        dwarf: &'a gimli::Dwarf<Bytes<'a>>,
        moves: &'a Moves,
        work: &'a Work,
    ) -> Result<Survey<'a>> {
        let functions = vec![Described::default(); moves.functions.len()];
        let (units, scopes, innermost) = Default::default();
        let mut survey = Survey { dwarf, moves, work, units, functions, scopes, innermost };
        let mut headers = dwarf.units();
        while let Some(header) = headers.next()? {
            let unit = dwarf.unit(header)?;
            ensure!(unit.dwo_id.is_none(), "it is split into `.dwo` files");
            let is_plain = matches!(unit.header.type_(), UnitType::Compilation | UnitType::Partial);
            ensure!(is_plain, "it has type units");
            survey.read_scopes(unit.unit_ref(dwarf))?;
            survey.read_rows(&unit)?;
            survey.units.push(unit);
        }
        for function in &mut survey.functions {
            function.rows.sort_by_key(|row| (row.address, row.file.is_some()));
        }
        Ok(survey)
    }

    pub fn unit(&self, number: usize) -> UnitRef<'_, Bytes<'a>> {
        self.units[number].unit_ref(self.dwarf)
    }

    /// The row that holds for an operator, and the unit whose file it names.
    pub fn row(&self, (position, address): Operator) -> Option<(usize, Row)> {
        let Described { unit, rows, .. } = &self.functions[position];
        unit.zip(rows[..rows.partition_point(|row| row.address <= address)].last().copied())
    }

    /// The scopes around `address`, from the innermost on, without the function's own.
    pub fn scopes_at(&self, address: u32) -> impl Iterator<Item = usize> {
        let outward =
            std::iter::successors(self.innermost_at(address), |&it| self.scopes[it].parent);
        outward.filter(|&scope| self.scopes[scope].parent.is_some())
    }

    fn innermost_at(&self, address: u32) -> Option<usize> {
        *self.innermost.range(..=address).next_back()?.1
    }

    /// The positions of the functions of the output that each unit is to describe. One that had no
    /// debug information goes to the unit of the first code with some that was inlined into it.
    pub fn functions_by_unit(&self) -> Vec<Vec<usize>> {
        let mut lists = vec![Vec::new(); self.units.len()];
        for (position, function) in self.functions.iter().enumerate() {
            let unit = function.unit.or_else(|| {
                let mut operators = self.moves.runs(position).into_iter().flat_map(|run| run.path);
                operators.find_map(|(callee, _)| self.functions[callee].unit)
            });
            if let Some(unit) = unit.filter(|_| !self.moves.functions[position].new.is_empty()) {
                lists[unit].push(position);
            }
        }
        lists
    }

    /// The code of an entry, function by function.
    pub fn code_of(
        &self,
        unit: UnitRef<Bytes<'a>>,
        entry: &DebuggingInformationEntry<Bytes<'a>>,
    ) -> Result<Vec<(usize, Range<u32>)>> {
        let mut parts = Vec::new();
        if let Some(list) = entry.attr_value(gimli::DW_AT_ranges)
            && let Some(mut ranges) = unit.attr_ranges(list)?
        {
            while let Some(range) = ranges.next()? {
                parts.extend(self.split(range.begin..range.end)?);
            }
        } else if let Some(low) = entry.attr_value(gimli::DW_AT_low_pc)
            && let Some(high) = entry.attr_value(gimli::DW_AT_high_pc)
            && let Some(start) = unit.attr_address(low)?
        {
            let end = match high {
                AttributeValue::Udata(length) => start.checked_add(length),
                address => unit.attr_address(address)?,
            };
            parts = self.split(start..end.unwrap_or(0))?;
        }
        Ok(parts)
    }

    /// As [`Moves::split`]. Linkers and optimizers move what they have discarded to address zero,
    /// or to one above all code.
    pub fn split(&self, range: Range<u64>) -> Result<Vec<(usize, Range<u32>)>> {
        let is_live = range.start != 0;
        let parts = Vec::from_iter(self.moves.split(range).take_while(|_| is_live));
        self.work.spend(1 + parts.len()).map(|()| parts)
    }

    /// Whether the unit that is being read describes this function.
    fn claims(&mut self, position: usize) -> bool {
        *self.functions[position].unit.get_or_insert(self.units.len()) == self.units.len()
    }

    fn read_scopes(&mut self, unit: UnitRef<Bytes<'a>>) -> Result<()> {
        // For each depth, the innermost scope and that of its function.
        let mut open: Vec<Option<(usize, usize)>> = vec![None];
        let mut entries = unit.entries();
        entries.next_dfs()?;
        while let Some(entry) = entries.next_dfs()? {
            ensure!(entry.depth() > 0, "a unit has two roots");
            ensure!(entry.depth().unsigned_abs() < MOST_DEPTH, "it is nested too deeply");
            self.work.spend(entry.attrs().len().pow(2) / 16)?;
            open.truncate(entry.depth().unsigned_abs());
            let is_function = entry.tag() == gimli::DW_TAG_subprogram;
            let around = open.last().copied().flatten().filter(|_| !is_function);
            let (scope, mut has_code) = (self.scopes.len(), false);
            let root = around.map_or(scope, |(_, root)| root);
            for (position, part) in self.code_of(unit, entry)? {
                if is_function && self.claims(position) {
                    self.functions[position].subprogram.get_or_insert(scope);
                }
                if (is_function || around.is_some())
                    && self.functions[position].subprogram == Some(root)
                {
                    self.cover(part, scope);
                    has_code = true;
                }
            }
            if has_code {
                self.scopes.push(Scope {
                    unit: self.units.len(),
                    offset: entry.offset(),
                    parent: around.map(|(parent, _)| parent),
                    is_inlined_call: entry.tag() == gimli::DW_TAG_inlined_subroutine,
                });
            }
            open.push(if has_code { Some((scope, root)) } else { around });
        }
        Ok(())
    }

    /// A scope is read after those around it.
    fn cover(&mut self, range: Range<u32>, scope: usize) {
        let after = self.innermost_at(range.end);
        self.innermost.extract_if(range.clone(), |_, _| true).for_each(drop);
        self.innermost.extend([(range.start, Some(scope)), (range.end, after)]);
    }

    fn read_rows(&mut self, unit: &gimli::Unit<Bytes<'a>>) -> Result<()> {
        let Some(program) = unit.line_program.clone() else { return Ok(()) };
        let header = program.header();
        // Version 5 numbers files differently.
        let agree = (header.version() < 5) == (unit.header.version() < 5);
        ensure!(agree, "a unit and its line table have different versions");
        self.work.spend(header.unit_length())?;
        let narrow = |number: u64| u32::try_from(number).unwrap_or(0);
        let (mut rows, mut previous, mut is_live) = (program.rows(), None, true);
        while let Some((_, next)) = rows.next_row()? {
            let end = next.address();
            match previous {
                None => is_live = end != 0,
                Some((start, row)) if is_live => {
                    // A row with no code can still end the prologue.
                    for (position, part) in
                        self.split(start..end.max(u64::saturating_add(start, 1)))?
                    {
                        if self.claims(position) {
                            let is_cut = next.end_sequence()
                                && end < self.moves.functions[position].old.end.into();
                            let rows = &mut self.functions[position].rows;
                            if start < end || !next.end_sequence() {
                                rows.push(Row { address: part.start, ..row });
                            }
                            let address = narrow(end).max(part.start);
                            rows.extend(is_cut.then(|| Row { address, ..Row::default() }));
                        }
                    }
                }
                Some(_) => {}
            }
            let row = Row {
                address: 0,
                file: next.file_index().try_into().ok(),
                line: narrow(next.line().map_or(0, Into::into)),
                column: match next.column() {
                    gimli::ColumnType::LeftEdge => 0,
                    gimli::ColumnType::Column(column) => narrow(column.get()),
                },
                discriminator: narrow(next.discriminator()),
                is_statement: next.is_stmt(),
                ends_prologue: next.prologue_end(),
                begins_epilogue: next.epilogue_begin(),
            };
            previous = (!next.end_sequence()).then_some((end, row));
        }
        Ok(())
    }
}
