//! Writes the line table of one unit, with the files of other units that inlined code brings along.

use super::Bytes;
use super::survey::{Row, Survey};
use crate::backend::wasm::debug::moves::Run;
use anyhow::{Context, Result};
use gimli::write::{Address, ConvertUnit, FileId, FileInfo, LineProgram, LineString};
use rustc_hash::FxHashMap;

pub struct Lines<'a> {
    survey: &'a Survey<'a>,
    number: usize,
    /// The folder from which its relative paths start. With `None`, the unit must not name one.
    pub root: Option<Bytes<'a>>,
    /// By their units and indices in the input.
    files: FxHashMap<(usize, u64), Option<FileId>>,
}

impl<'a> Lines<'a> {
    /// Gives `unit`, which has this `number`, a table with its files and no rows. `runs` are those
    /// of all its functions.
    pub fn new<'r>(
        unit: &mut ConvertUnit<Bytes>,
        survey: &'a Survey<'a>,
        number: usize,
        runs: impl Iterator<Item = &'r Run>,
    ) -> Result<Self> {
        let root = survey.unit(number).comp_dir;
        let mut lines = Lines { survey, number, root, files: FxHashMap::default() };
        let Some(table) = unit.read_line_program(None, Some(Default::default()))? else {
            return Ok(lines);
        };
        let (table, mut files) = table.program();
        // Libraries are often built so that even their roots are relative. This unit's root would
        // be put in front of their paths, so then it goes into each of its own paths instead.
        let mut sources =
            runs.flat_map(|run| &run.path[1..]).filter_map(|it| survey.functions[it.0].unit);
        let clashes =
            |other: Option<Bytes>| other != root && !other.is_some_and(|it| is_absolute(&it));
        if root.is_some() && sources.any(|from| clashes(survey.unit(from).comp_dir)) {
            lines.root = None;
            let (encoding, strings) = (table.encoding(), &mut *unit.line_strings);
            // Only version 5 has a file 0.
            let (folder, name) = lines.path(number, 0).unwrap_or_default();
            let [none, folder, name] =
                [&[], &folder[..], name].map(|it| LineString::new(it, encoding, strings));
            let table =
                LineProgram::new(encoding, Default::default(), none, Some(folder), name, None);
            unit.unit.line_program = table;
            for (index, file) in (0..).zip(&mut files).skip((encoding.version < 5).into()) {
                *file = lines.file(unit, number, index).context("a file has no name")?;
            }
            let table = std::mem::replace(&mut unit.unit.line_program, LineProgram::none());
            unit.set_line_program(table, files);
        } else {
            lines
                .files
                .extend((0..).zip(&files).map(|(index, &file)| ((number, index), Some(file))));
            unit.set_line_program(table, files);
        }
        Ok(lines)
    }

    /// Adds the function at `position`, which has these `runs` if it is rewritten.
    pub fn add(&mut self, unit: &mut ConvertUnit<Bytes>, position: usize, runs: &[Run]) {
        let (survey, function) = (self.survey, &self.survey.moves.functions[position]);
        let mut rows: Vec<(usize, Row)> = Vec::new();
        if function.is_intact() {
            let shifted = |row: &Row| Row { address: function.shift(row.address), ..*row };
            rows.extend(
                survey.functions[position].rows.iter().map(|it| (self.number, shifted(it))),
            );
        } else {
            rows.extend(runs.iter().map(|Run { new, path }| {
                let (from, row) = survey.row(path[path.len() - 1]).unwrap_or_default();
                (
                    from,
                    Row { address: new.start, ends_prologue: false, begins_epilogue: false, ..row },
                )
            }));
            rows.dedup_by_key(|(from, row)| {
                (*from, row.file, row.line, row.column, row.discriminator)
            });
        }
        // Code with no file lies between sequences.
        let mut sequence: Option<u32> = None;
        for (from, row) in
            rows.into_iter().chain([(0, Row { address: function.new.end, ..Row::default() })])
        {
            let file = row.file.and_then(|index| self.file(unit, from, index.into()));
            let table = &mut unit.unit.line_program;
            let Some(file) = file else {
                if let Some(start) = sequence.take() {
                    table.end_sequence((row.address - start).into());
                }
                continue;
            };
            let start = *sequence.get_or_insert_with(|| {
                table.begin_sequence(Some(Address::Constant(row.address.into())));
                row.address
            });
            let new = table.row();
            (new.address_offset, new.file) = ((row.address - start).into(), file);
            (new.line, new.column) = (row.line.into(), row.column.into());
            (new.discriminator, new.is_statement) = (row.discriminator.into(), row.is_statement);
            (new.prologue_end, new.epilogue_begin) = (row.ends_prologue, row.begins_epilogue);
            table.generate_row();
        }
    }

    /// The file in this table that has `index` in the unit numbered `from`.
    pub fn file(
        &mut self,
        unit: &mut ConvertUnit<Bytes>,
        from: usize,
        index: u64,
    ) -> Option<FileId> {
        if index == 0 && self.survey.unit(from).header.version() < 5 {
            return None;
        } else if let Some(&file) = self.files.get(&(from, index)) {
            return file;
        }
        let file = self.import(unit, from, index);
        *self.files.entry((from, index)).or_insert(file)
    }

    /// The folder of a file, as seen from this table's root, and its name.
    fn path(&self, from: usize, index: u64) -> Option<(Vec<u8>, &'a [u8])> {
        let source = self.survey.unit(from);
        let header = source.line_program.as_ref()?.header();
        let text = |value| source.attr_string(value).ok().map(|text| text.slice());
        let file = header.file(index)?;
        let name = text(file.path_name()).filter(|name| !name.is_empty())?;
        let named = file.directory(header).filter(|_| file.directory_index() != 0);
        let folder = named.and_then(text).unwrap_or_default();
        let root = source.comp_dir.filter(|&root| Some(root) != self.root && !is_absolute(folder));
        let parts = [root.map_or(&[][..], |root| root.slice()), folder];
        let folder = Vec::from_iter(parts.into_iter().filter(|part| !part.is_empty())).join(&b'/');
        self.survey.work.spend(folder.len() + name.len()).ok().map(|()| (folder, name))
    }

    fn import(&self, unit: &mut ConvertUnit<Bytes>, from: usize, index: u64) -> Option<FileId> {
        let (source, table) = (self.survey.unit(from), &mut unit.unit.line_program);
        let (folder, name) = self.path(from, index).filter(|_| !table.is_none())?;
        let (header, encoding) = (source.line_program.as_ref()?.header(), table.encoding());
        let folder = match folder.is_empty() {
            true => table.default_directory(),
            false => table.add_directory(LineString::new(folder, encoding, unit.line_strings)),
        };
        // A table has a checksum for each file or for none.
        table.file_has_md5 &= header.file_has_md5();
        let file = table.add_file(LineString::new(name, encoding, unit.line_strings), folder, None);
        let FileInfo { timestamp, size, md5, .. } = table.get_file_info_mut(file);
        let old = header.file(index)?;
        (*timestamp, *size, *md5) = (old.timestamp(), old.size(), *old.md5());
        Some(file)
    }
}

/// On Unix or on Windows.
fn is_absolute(path: &[u8]) -> bool {
    matches!(path, [b'/' | b'\\', ..] | [_, b':', b'/' | b'\\', ..])
}
