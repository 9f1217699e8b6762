//! Finds the functions that nothing reaches, and gives the others their new indices.
//!
//! A function can only run if its index stands in a section or in a function that can run, so a
//! walk over those mentions finds all that matter. Each index in a body is overwritten at its old width,
//! which has room for the one import that metering can add. So no operator moves: code metadata stays true, and a body that hoist cannot parse
//! into IR is renumbered like any other.

use smallvec::SmallVec;
use std::mem::replace;
use std::ops::Range;
use wasm_encoder::Encode;
use wasmparser::{
    BinaryReader, ElementItems, ExternalKind, FunctionBody, Operator, OperatorsReader, Payload,
    Result, TableInit,
};

/// A function's index, and where its LEB starts.
#[derive(Clone, Copy)]
pub(super) struct Mention {
    pub offset: usize,
    pub function: u32,
}

/// The default removes nothing.
#[derive(Default)]
pub(super) struct Renumbering {
    /// The functions that go, in rising order.
    pub removed: Vec<u32>,
    first_defined: u32,
    /// The index that stands for a new import, which is to take the place of the first body.
    import: Option<u32>,
    /// The mentions in each body.
    mentions: Vec<Vec<Mention>>,
}

impl Renumbering {
    /// `mentions` has a list for each function of `defined`.
    pub fn new(defined: Range<u32>, roots: &[Mention], mentions: Vec<Vec<Mention>>) -> Self {
        let (mut is_reached, first_defined) = (vec![false; mentions.len()], defined.start);
        let mut pending = vec![roots];
        while let Some(list) = pending.pop() {
            for position in list.iter().filter_map(|m| m.function.checked_sub(first_defined)) {
                if is_reached.get_mut(position as usize).is_some_and(|it| !replace(it, true)) {
                    pending.push(&mentions[position as usize]);
                }
            }
        }
        let removed = defined.zip(is_reached).filter(|&(_, is_reached)| !is_reached);
        let removed = removed.map(|(function, _)| function).collect();
        Renumbering { removed, first_defined, import: None, mentions }
    }

    /// Moves the `defined` functions up by one. Bodies name the import by the index after theirs.
    pub fn add_import(&mut self, defined: Range<u32>, mentions: Vec<Vec<Mention>>) {
        (self.first_defined, self.import, self.mentions) =
            (defined.start, Some(defined.end), mentions);
    }

    pub fn changes_indices(&self) -> bool {
        !self.removed.is_empty() || self.import.is_some()
    }

    /// `None` if the function goes.
    pub fn index(&self, function: u32) -> Option<u32> {
        let added = u32::from(self.import.is_some() && function >= self.first_defined);
        let before = self.removed.binary_search(&function).err()?;
        (function - before as u32).checked_add(added)
    }

    fn mentioned(&self, function: u32) -> u32 {
        match self.import == Some(function) {
            true => self.first_defined,
            false => self.index(function).expect("what is kept mentions only what is kept"),
        }
    }

    /// The `contents` of a section of `wasm`, with each index at the width that it needs. `roots` rise.
    pub fn rewrite_section(
        &self,
        wasm: &[u8],
        contents: Range<usize>,
        roots: &[Mention],
    ) -> Vec<u8> {
        let (mut bytes, mut copied) = (Vec::new(), contents.start);
        for mention in roots.iter().filter(|mention| contents.contains(&mention.offset)) {
            bytes.extend(&wasm[copied..mention.offset]);
            self.mentioned(mention.function).encode(&mut bytes);
            copied = mention.offset + self.rewrite(wasm, *mention).len();
        }
        [&bytes, &wasm[copied..contents.end]].concat()
    }

    /// The bytes to put at the mention's offset in `bytes`.
    pub fn rewrite(&self, bytes: &[u8], Mention { offset, function }: Mention) -> SmallVec<u8, 8> {
        let index = self.mentioned(function);
        let more = bytes[offset..].iter().take_while(|&&byte| byte & 0x80 != 0).count();
        let group = |n: usize| (index >> (7 * n)) as u8 & 0x7f | u8::from(n < more) << 7;
        (0..=more).map(group).collect()
    }

    pub fn rewrite_body(&self, function: u32, body: &mut [u8]) {
        if !self.changes_indices() {
            return;
        }
        for &mention in &self.mentions[(function - self.first_defined) as usize] {
            let bytes = self.rewrite(body, mention);
            body[mention.offset..][..bytes.len()].copy_from_slice(&bytes);
        }
    }
}

/// Offsets count from the start of the body.
pub(super) fn mentions_in_body(body: &[u8]) -> Result<Vec<Mention>> {
    let (body, mut mentions) = (FunctionBody::new(BinaryReader::new(body, 0)), Vec::new());
    in_code(body.get_operators_reader()?, &mut mentions).map(|()| mentions)
}

/// Adds the mentions in any section of a core module but the code.
pub(super) fn in_section(
    wasm: &[u8],
    payload: &Payload,
    mentions: &mut Vec<Mention>,
) -> Result<()> {
    match payload {
        &Payload::StartSection { func, ref range } => {
            mentions.push(Mention { offset: range.start, function: func });
        }
        Payload::ExportSection(exports) => {
            for entry in exports.clone().into_iter_with_offsets() {
                let (start, export) = entry?;
                if matches!(export.kind, ExternalKind::Func | ExternalKind::FuncExact) {
                    let mut reader = BinaryReader::new(&wasm[start..], start);
                    let (_name, _kind) = (reader.read_unlimited_string()?, reader.read_u8()?);
                    let offset = reader.original_position();
                    mentions.push(Mention { offset, function: export.index });
                }
            }
        }
        Payload::TableSection(tables) => {
            for table in tables.clone() {
                if let TableInit::Expr(value) = table?.init {
                    in_code(value.get_operators_reader(), mentions)?;
                }
            }
        }
        Payload::GlobalSection(globals) => {
            for global in globals.clone() {
                in_code(global?.init_expr.get_operators_reader(), mentions)?;
            }
        }
        Payload::ElementSection(segments) => {
            for segment in segments.clone() {
                match segment?.items {
                    ElementItems::Functions(items) => {
                        for item in items.into_iter_with_offsets() {
                            let (offset, function) = item?;
                            mentions.push(Mention { offset, function });
                        }
                    }
                    ElementItems::Expressions(_, items) => {
                        for item in items {
                            in_code(item?.get_operators_reader(), mentions)?;
                        }
                    }
                }
            }
        }
        _ => {}
    }
    Ok(())
}

fn in_code(mut code: OperatorsReader, mentions: &mut Vec<Mention>) -> Result<()> {
    use Operator::{Call, RefFunc, ReturnCall};
    while !code.eof() {
        // Each of these has an opcode of one byte.
        if let (
            Call { function_index } | ReturnCall { function_index } | RefFunc { function_index },
            start,
        ) = code.read_with_offset()?
        {
            mentions.push(Mention { offset: start + 1, function: function_index });
        }
    }
    Ok(())
}
