//! Source maps. In one for Wasm, all code is on the first line, and a column is an offset in the
//! module.

use super::Moves;
use anyhow::{Context, Result, bail, ensure};
use serde_json::{Map, Value};
use wasmparser::{BinaryReader, Parser, Payload};

const DIGITS: &[u8; 64] = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
const DIGIT_BITS: u32 = 5;
const CONTINUES: u64 = 1 << DIGIT_BITS;

/// Fields that describe the old module.
const STALE: [&str; 5] = ["file", "scopes", "rangeMappings", "debugId", "debug_id"];

/// Binaryen looks for the fields in this order.
const ORDER: [&str; 6] =
    ["version", "sourceRoot", "sources", "sourcesContent", "names", "mappings"];

/// The source map of a core module.
#[derive(Clone, Debug)]
pub struct SourceMap {
    /// The URL by which the output names its map. With `None`, it has the input's, if there is one.
    pub url: Option<String>,
    fields: Map<String, Value>,
    /// By rising offsets.
    segments: Vec<Segment>,
}

#[derive(Clone, Copy, Debug)]
struct Segment {
    offset: u32,
    /// `None` for code with no source.
    source: Option<Source>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
struct Source {
    file_line_column: [u32; 3],
    name: Option<u32>,
}

impl SourceMap {
    pub(crate) const SECTION: &str = "sourceMappingURL";

    /// # Errors
    ///
    /// If `json` is not a source map of version 3 for a Wasm module.
    pub fn parse(json: &[u8]) -> Result<SourceMap> {
        let json = json.strip_prefix("\u{feff}".as_bytes()).unwrap_or(json);
        let mut fields: Map<_, _> = serde_json::from_slice(json).context("it is no JSON object")?;
        ensure!(fields.get("version") == Some(&3.into()), "it is no source map of version 3");
        let Some(Value::String(mappings)) = fields.remove("mappings") else {
            bail!("it has no `mappings`");
        };
        let mappings = mappings.trim_end_matches(';');
        ensure!(!mappings.contains(';'), "it maps several lines, so it is not for Wasm");
        let mut segments = decode(mappings).context("its `mappings` are damaged")?;
        segments.sort_by_key(|segment| segment.offset);
        fields.retain(|name, _| !STALE.contains(&name.as_str()));
        Ok(SourceMap { url: None, fields, segments })
    }

    /// The URL by which a binary core module names its map.
    pub fn url_in(wasm: &[u8]) -> Option<&str> {
        let payloads = Parser::new(0).parse_all(wasm).map_while(Result::ok);
        payloads.take_while(|_| Parser::is_core_wasm(wasm)).find_map(|payload| match payload {
            Payload::CustomSection(section) if section.name() == Self::SECTION => {
                BinaryReader::new(section.data(), 0).read_string().ok()
            }
            _ => None,
        })
    }

    /// The file and the line, counted from 1, of the code at `offset` in the module.
    pub fn line_at(&self, offset: u32) -> Option<(&str, u32)> {
        let segment =
            self.segments[..self.segments.partition_point(|it| it.offset <= offset)].last()?;
        let [file, line, _] = segment.source?.file_line_column;
        Some((self.fields.get("sources")?.get(file as usize)?.as_str()?, line.checked_add(1)?))
    }

    /// The segments for the new code, with addresses in place of offsets.
    fn follow(&self, moves: &Moves) -> Vec<Segment> {
        // A segment may start at the size in front of a body, but none lasts into the next body.
        let source_at = |(position, address): (usize, u32)| {
            let floor = position.checked_sub(1).map_or(0, |before| moves.functions[before].old.end);
            let after = self.segments.partition_point(|it| it.offset <= moves.base + address);
            self.segments[..after].last().filter(|it| it.offset >= moves.base + floor)?.source
        };
        let mut output: Vec<Segment> = Vec::new();
        for (position, function) in moves.functions.iter().enumerate() {
            if function.new.is_empty() {
                continue;
            }
            let first = output.len();
            let mut push = |offset, source: Option<Source>| {
                output.pop_if(|last| last.offset == offset);
                // Some readers look only within a function.
                let starts = source.is_some() && output.len() <= first;
                if starts || output.last().and_then(|last| last.source) != source {
                    output.push(Segment { offset, source });
                }
            };
            push(function.new.start, source_at((position, function.old.start)));
            if function.is_rewritten {
                let runs = moves.runs(position);
                if runs.is_empty() {
                    push(function.new.start, None);
                }
                runs.iter()
                    .for_each(|run| push(run.new.start, source_at(run.path[run.path.len() - 1])));
            } else {
                let [start, end] = [function.old.start, function.old.end].map(|address| {
                    self.segments.partition_point(|it| it.offset < moves.base + address)
                });
                for segment in &self.segments[start..end] {
                    push(function.shift(segment.offset - moves.base), segment.source);
                }
            }
        }
        output
    }

    /// The whole map, for an output in which address zero is at the offset `base`.
    pub(crate) fn rewrite(&self, moves: &Moves, base: u32) -> String {
        let (mut mappings, mut previous) = (String::new(), [0; 5]);
        for Segment { offset, source } in self.follow(moves) {
            let source =
                source.iter().flat_map(|it| it.file_line_column.into_iter().chain(it.name));
            mappings.extend((!mappings.is_empty()).then_some(','));
            for (value, previous) in [base + offset].into_iter().chain(source).zip(&mut previous) {
                encode_number(
                    i64::from(value) - std::mem::replace(previous, value.into()),
                    &mut mappings,
                );
            }
        }
        let mut fields = self.fields.clone();
        fields.insert("mappings".into(), mappings.into());
        let mut fields = Vec::from_iter(fields);
        fields
            .sort_by_key(|(name, _)| ORDER.iter().position(|it| it == name).unwrap_or(ORDER.len()));
        let fields =
            fields.into_iter().map(|(name, value)| format!("{}:{value}", Value::String(name)));
        format!("{{{}}}", Vec::from_iter(fields).join(","))
    }
}

fn decode(mappings: &str) -> Option<Vec<Segment>> {
    let mut values = [0u32; 5];
    let segments = mappings.split(',').filter(|text| !text.is_empty()).map(|text| {
        let (mut digits, mut count) = (text.bytes(), 0);
        while digits.len() > 0 {
            let value = values.get_mut(count)?;
            *value = (i64::from(*value) + decode_number(&mut digits)?).try_into().ok()?;
            count += 1;
        }
        let [offset, file, line, column, name] = values;
        let source =
            Source { file_line_column: [file, line, column], name: (count == 5).then_some(name) };
        matches!(count, 1 | 4 | 5)
            .then_some(Segment { offset, source: (count > 1).then_some(source) })
    });
    segments.collect()
}

/// The lowest bit is the sign.
fn decode_number(digits: &mut impl Iterator<Item = u8>) -> Option<i64> {
    let mut bits = 0;
    for shift in (0..=u32::BITS).step_by(DIGIT_BITS as usize) {
        let letter = digits.next()?;
        let digit = DIGITS.iter().position(|&other| other == letter)? as u64;
        bits |= (digit % CONTINUES) << shift;
        if digit < CONTINUES {
            return Some((bits >> 1).cast_signed() * if bits & 1 == 0 { 1 } else { -1 });
        }
    }
    None
}

fn encode_number(number: i64, text: &mut String) {
    let mut bits = number.unsigned_abs() << 1 | u64::from(number < 0);
    while bits >= CONTINUES {
        text.push(DIGITS[(bits % CONTINUES + CONTINUES) as usize].into());
        bits >>= DIGIT_BITS;
    }
    text.push(DIGITS[bits as usize].into());
}
