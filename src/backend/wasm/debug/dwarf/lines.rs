//! Writes the line table of one unit, with a sequence for each function.

use super::Bytes;
use super::survey::{Row, Survey};
use crate::backend::wasm::debug::moves::Run;
use anyhow::Result;
use gimli::write::{Address, ConvertUnit, FileId, FileInfo, LineString};
use rustc_hash::FxHashMap;

pub struct Lines<'a> {
    survey: &'a Survey<'a>,
    number: usize,
    /// By their indices in the input.
    own_files: Vec<FileId>,
    /// The files of other units that inlined code has brought along, by unit and index.
    other_files: FxHashMap<(usize, u64), Option<FileId>>,
}

impl<'a> Lines<'a> {
    /// Gives `unit`, which has this `number`, a table with its files and no rows.
    pub fn new(
        unit: &mut ConvertUnit<Bytes>,
        survey: &'a Survey<'a>,
        number: usize,
    ) -> Result<Self> {
        let mut own_files = Vec::new();
        if let Some(table) = unit.read_line_program(None, Some(Default::default()))? {
            let (table, files) = table.program();
            own_files.clone_from(&files);
            unit.set_line_program(table, files);
        }
        Ok(Lines { survey, number, own_files, other_files: FxHashMap::default() })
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
        let Some(start) = rows.first().map(|(_, row)| row.address) else { return };
        if unit.unit.line_program.is_none() {
            return;
        }
        unit.unit.line_program.begin_sequence(Some(Address::Constant(start.into())));
        for (from, row) in rows {
            let file = row.file.and_then(|index| self.file(unit, from, index.into()));
            let new = unit.unit.line_program.row();
            new.address_offset = (row.address - start).into();
            new.file = file.or(self.own_files.last().copied()).unwrap_or(new.file);
            (new.line, new.column) = file.map_or((0, 0), |_| (row.line.into(), row.column.into()));
            (new.discriminator, new.is_statement) = (row.discriminator.into(), row.is_statement);
            (new.prologue_end, new.epilogue_begin) = (row.ends_prologue, row.begins_epilogue);
            unit.unit.line_program.generate_row();
        }
        unit.unit.line_program.end_sequence((function.new.end - start).into());
    }

    /// The file in this table that has `index` in the unit numbered `from`.
    pub fn file(
        &mut self,
        unit: &mut ConvertUnit<Bytes>,
        from: usize,
        index: u64,
    ) -> Option<FileId> {
        let survey = self.survey;
        if index == 0 && survey.unit(from).header.version() < 5 {
            return None;
        } else if from == self.number {
            return self.own_files.get(usize::try_from(index).ok()?).copied();
        }
        *self.other_files.entry((from, index)).or_insert_with(|| import(unit, survey, from, index))
    }
}

fn import(
    unit: &mut ConvertUnit<Bytes>,
    survey: &Survey,
    from: usize,
    index: u64,
) -> Option<FileId> {
    let source = survey.unit(from);
    let header = source.line_program.as_ref()?.header();
    let file = header.file(index).filter(|_| !unit.unit.line_program.is_none())?;
    let text = |value| source.attr_string(value).ok().map(|text| text.slice());
    let name = text(file.path_name()).filter(|name| !name.is_empty())?;
    let named = file.directory(header).filter(|_| file.directory_index() != 0);
    let mut folder = named.and_then(text).unwrap_or_default().to_vec();
    // A relative folder starts from the one in which its own unit was compiled.
    if let Some(root) = source.comp_dir.filter(|&root| Some(root) != unit.read_unit.comp_dir)
        && !(root.is_empty() || is_absolute(&folder))
    {
        let separator = if folder.is_empty() { &b""[..] } else { b"/" };
        folder = [root.slice(), separator, &folder].concat();
    }

    let table = &mut unit.unit.line_program;
    let encoding = table.encoding();
    let folder = match folder.is_empty() {
        true => table.default_directory(),
        false => table.add_directory(LineString::new(folder, encoding, unit.line_strings)),
    };
    table.file_has_md5 &= header.file_has_md5();
    let name = LineString::new(name, encoding, unit.line_strings);
    let is_new = !table.files().any(|(_, other, place)| (other, place) == (&name, folder));
    let info =
        FileInfo { timestamp: file.timestamp(), size: file.size(), md5: *file.md5(), source: None };
    Some(table.add_file(name, folder, is_new.then_some(info)))
}

/// On Unix or on Windows.
fn is_absolute(path: &[u8]) -> bool {
    matches!(path, [b'/' | b'\\', ..] | [_, b':', b'/' | b'\\', ..])
}
