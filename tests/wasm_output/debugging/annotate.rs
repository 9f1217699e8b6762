//! Makes up debug information for any module. An operator's line is its offset in the module.

use gimli::write::{
    Address, AttributeValue as Value, Dwarf, EndianVec, Expression, LineProgram, LineString,
    Location, LocationList, Sections, Unit, UnitEntryId,
};
use gimli::{Encoding, Format, LittleEndian};
use wasm_encoder::{CustomSection, Section};
use wasmparser::{Parser, Payload};

const ROOTS: [&str; 3] = ["/build/0", "./library", "/build/2"];

/// The offset at which DWARF's addresses start, and for each body the offsets of its start, its
/// operators and its end.
pub fn layout(wasm: &[u8]) -> (u64, Vec<Vec<u64>>) {
    let (mut base, mut bodies) = (0, Vec::new());
    for payload in Parser::new(0).parse_all(wasm) {
        match payload.unwrap() {
            Payload::CodeSectionStart { range, .. } => base = range.start as u64,
            Payload::CodeSectionEntry(body) => {
                let operators = body.get_operators_reader().unwrap().into_iter_with_offsets();
                let operators = operators.map(|operator| operator.unwrap().1);
                let all =
                    [body.range().start].into_iter().chain(operators).chain([body.range().end]);
                bodies.push(all.map(|offset| offset as u64).collect());
            }
            _ => {}
        }
    }
    (base, bodies)
}

pub fn append(wasm: &mut Vec<u8>, name: &str, data: &[u8]) {
    CustomSection { name: name.into(), data: data.into() }.append_to(wasm);
}

/// Body `n` is `fn` in `src/u.c` under the root of unit `u = n % 3`, unless it is not `described`. Its
/// second half is an inlined call of `helper`. It has the variables `framed`, `listed` and `fixed`.
pub fn with_dwarf(wasm: &[u8], version: u16, described: impl Fn(usize) -> bool) -> Vec<u8> {
    let (base, bodies) = layout(wasm);
    let encoding = Encoding { format: Format::Dwarf32, version, address_size: 4 };
    let address = |offset: u64| Address::Constant(offset - base);
    let mut dwarf = Dwarf::new();
    for (number, root) in ROOTS.into_iter().enumerate() {
        let name = format!("{number}.c");
        let mut text = |text: &str| LineString::new(text, encoding, &mut dwarf.line_strings);
        let mut lines = LineProgram::new(
            encoding,
            Default::default(),
            text(root),
            Some(text("src")),
            text(&name),
            None,
        );
        let folder = lines.add_directory(text("src"));
        let file = lines.add_file(text(&name), folder, None);
        let mut unit = Unit::new(encoding, lines);
        let top = unit.root();
        unit.get_mut(top).set(gimli::DW_AT_comp_dir, Value::String(root.into()));
        let named = |unit: &mut Unit, parent, tag, name: &str| {
            let id = unit.add(parent, tag);
            unit.get_mut(id).set(gimli::DW_AT_name, Value::String(name.into()));
            id
        };
        let cover = |unit: &mut Unit, id: UnitEntryId, start: u64, end: u64| {
            unit.get_mut(id).set(gimli::DW_AT_low_pc, Value::Address(address(start)));
            unit.get_mut(id).set(gimli::DW_AT_high_pc, Value::Udata(end - start));
        };
        let helper = named(&mut unit, top, gimli::DW_TAG_subprogram, "helper");
        let own =
            bodies.iter().enumerate().filter(|&(n, _)| n % ROOTS.len() == number && described(n));
        for (n, offsets) in own {
            let (start, middle, end) =
                (offsets[0], offsets[offsets.len() / 2], offsets[offsets.len() - 1]);
            unit.line_program.begin_sequence(Some(address(start)));
            for &offset in &offsets[..offsets.len() - 1] {
                let row = unit.line_program.row();
                (row.address_offset, row.file, row.line) = (offset - start, file, offset);
                row.column = offset % 80;
                unit.line_program.generate_row();
            }
            unit.line_program.end_sequence(end - start);

            let function = named(&mut unit, top, gimli::DW_TAG_subprogram, &format!("f{n}"));
            cover(&mut unit, function, start, end);
            let call = unit.add(function, gimli::DW_TAG_inlined_subroutine);
            cover(&mut unit, call, middle, end);
            unit.get_mut(call).set(gimli::DW_AT_abstract_origin, Value::UnitRef(helper));
            unit.get_mut(call).set(gimli::DW_AT_call_file, Value::FileIndex(Some(file)));
            unit.get_mut(call).set(gimli::DW_AT_call_line, Value::Udata(end));

            let (mut data, mut fixed) = (Expression::new(), Expression::new());
            data.op_wasm_local(0);
            fixed.op_addr(Address::Constant(1024));
            let framed = Value::Exprloc(data.clone());
            let only = Location::StartEnd { begin: address(middle), end: address(end), data };
            let listed = Value::LocationListRef(unit.locations.add(LocationList(vec![only])));
            for (name, place) in
                [("framed", framed), ("listed", listed), ("fixed", Value::Exprloc(fixed))]
            {
                let variable = named(&mut unit, function, gimli::DW_TAG_variable, name);
                unit.get_mut(variable).set(gimli::DW_AT_location, place);
            }
        }
        dwarf.units.add(unit);
    }
    let (mut sections, mut output) = (Sections::new(EndianVec::new(LittleEndian)), wasm.to_vec());
    dwarf.write(&mut sections).unwrap();
    let write = |id: gimli::SectionId, data: &EndianVec<_>| {
        if !data.slice().is_empty() {
            append(&mut output, id.name(), data.slice());
        }
        anyhow::Ok(())
    };
    sections.for_each(write).unwrap();
    output
}

const DIGITS: &str = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

pub fn source_map(wasm: &[u8]) -> String {
    let (mut segments, mut previous) = (Vec::new(), 0);
    for offsets in layout(wasm).1 {
        for &offset in &offsets[..offsets.len() - 1] {
            let (mut bits, mut step) = (2 * (offset - previous) as usize, String::new());
            while bits > 0 {
                step += &DIGITS[bits % 32 + if bits < 32 { 0 } else { 32 }..][..1];
                bits /= 32;
            }
            segments.push(format!("{step}A{step}A"));
            previous = offset;
        }
    }
    format!(r#"{{"version":3,"sources":["a.c"],"names":[],"mappings":"{}"}}"#, segments.join(","))
}

/// The line that a source map gives for an offset.
pub fn line_in_map(json: &str, offset: u64) -> Option<u64> {
    let map: serde_json::Value = serde_json::from_str(json).unwrap();
    let (mut sums, mut line) = ([0i64; 5], None);
    for segment in map["mappings"].as_str().unwrap().split(',') {
        let numbers = segment.split_inclusive(|letter| DIGITS.find(letter).unwrap() < 32);
        for (sum, number) in sums.iter_mut().zip(numbers.clone()) {
            let bits = number
                .chars()
                .rfold(0, |high, it| high * 32 + DIGITS.find(it).unwrap() as i64 % 32);
            *sum += if bits % 2 == 0 { bits / 2 } else { -(bits / 2) };
        }
        if sums[0] as u64 > offset {
            break;
        }
        line = (numbers.count() > 1).then_some(sums[2] as u64);
    }
    line
}
