//! Loads and stores of packs.
//!
//! Lanes that lie side by side are one access. Lanes that lie near each other, such as a field of
//! a pixel or a run that goes backwards, are picked out of whole vectors. Those may cover bytes that
//! the original does not load, but stay within the span that the guard has checked. A store never
//! covers a byte that the original does not store.

use super::graph::Form;
use super::lanes;
use super::pack::{Packer, Parts};
use super::steps::Lane;
use crate::ir::{AccessKind, Action, Numeric, Place};
use smallvec::SmallVec;

/// The byte of a swizzle that gives zero.
const NOTHING: u8 = 0x80;

/// For each group, which byte of some vector goes to each place.
type Picks = SmallVec<[u8; 16], 2>;

impl Packer<'_> {
    pub fn load(&mut self, pack: &[Lane], size: usize) -> Option<Parts> {
        let locate = |&(id, at): &Lane| match self.graph[id].form {
            Form::Load(spot, _) => Some((self.locate)(spot, at)),
            _ => None,
        };
        let places: Vec<(usize, u64)> = pack.iter().map(locate).collect::<Option<_>>()?;
        let parts = 0..size.checked_div(self.floor).filter(|&parts| parts > 0)?;
        parts
            .map(|part| self.load_part(&Vec::from_iter(self.part(&places, size, part)), size))
            .collect()
    }

    fn load_part(&mut self, groups: &[&[(usize, u64)]], size: usize) -> Option<usize> {
        let pointer = groups[0][0].0;
        let place = |lane: usize| Place {
            pointer: groups[0][lane].0,
            offsets: groups.iter().map(|g| g[lane].1).collect(),
        };
        let has_stride = |stride: usize| {
            let expected =
                |first: u64| (0..).map(move |lane| (pointer, first + lane * stride as u64));
            groups.iter().all(|group| group.iter().zip(expected(group[0].1)).all(|(a, b)| *a == b))
        };
        if has_stride(size) {
            return Some(self.steps.add(Action::Load(AccessKind::V128Load, place(0), 0), &[]));
        }
        if has_stride(0) {
            return Some(self.steps.add(Action::Load(lanes::load_splat(size)?, place(0), 0), &[]));
        }
        let is_one_stream = groups.iter().flat_map(|group| *group).all(|lane| lane.0 == pointer);
        if let Some(picked) = is_one_stream.then(|| self.pick_out(pointer, groups, size)).flatten()
        {
            return Some(picked);
        }
        if groups.len() > 1 {
            return None;
        }
        let [first, next] = lanes::load_lanes(size)?;
        let start = self.steps.add(Action::Load(first, place(0), 0), &[]);
        Some((1..16 / size).fold(start, |vector, lane| {
            self.steps.add(Action::Load(next, place(lane), lane as u8), &[vector])
        }))
    }

    fn pick_out(
        &mut self,
        pointer: usize,
        groups: &[&[(usize, u64)]],
        size: usize,
    ) -> Option<usize> {
        let last_start = self.spans[pointer].checked_sub(16)?;
        // For each group, the vectors to load and what each supplies.
        let mut chunks: Vec<Vec<(u64, [u8; 16])>> = Vec::new();
        for group in groups {
            let bytes = || group.iter().flat_map(|&(_, offset)| offset..offset + size as u64);
            let (low, high) = (bytes().min()?, bytes().max()?);
            let mut own: Vec<(u64, [u8; 16])> = Vec::new();
            for (to, byte) in bytes().enumerate() {
                // Vectors on a grid can be shared with the other fields.
                let start = if high - low < 16 { low } else { byte / 16 * 16 }.min(last_start);
                let at = own.iter().position(|chunk| chunk.0 == start).unwrap_or(own.len());
                own.resize(own.len().max(at + 1), (start, [NOTHING; 16]));
                own[at].1[to] = (byte - start) as u8;
            }
            chunks.push(own);
        }
        let count = chunks.iter().map(Vec::len).max()?;
        if count > 4 || (groups.len() == 1 && count > 1 && 2 * count >= 16 / size) {
            return None;
        }
        let mut sources = Vec::new();
        for at in 0..count {
            let chunk = |own: &Vec<(u64, [u8; 16])>| {
                own.get(at).copied().unwrap_or((own[0].0, [NOTHING; 16]))
            };
            let (offsets, picks) = chunks.iter().map(chunk).unzip();
            let place = Place { pointer, offsets };
            sources
                .push((self.steps.add(Action::Load(AccessKind::V128Load, place, 0), &[]), picks));
        }
        self.assemble(sources)
    }

    fn assemble(&mut self, sources: Vec<(usize, Picks)>) -> Option<usize> {
        let mut whole = None;
        for (vector, picks) in sources {
            let picks = self.steps.add(Action::Const(picks), &[]);
            let piece = self.steps.apply(Numeric::I8x16Swizzle, &[vector, picks]);
            whole = Some(
                whole.map_or(piece, |whole| self.steps.apply(Numeric::V128Or, &[whole, piece])),
            );
        }
        whole
    }

    /// Stores records with one element from each of the `fields`. Each group's records lie side by
    /// side from its offset in `place` on. With a `mask` there is one field.
    pub fn store(
        &mut self,
        place: &Place,
        fields: &[Parts],
        size: usize,
        mask: Option<Parts>,
    ) -> Option<()> {
        for chunk in 0..fields.len() * fields[0].len() {
            let offsets = place.offsets.iter().map(|offset| offset + 16 * chunk as u64).collect();
            let place = Place { pointer: place.pointer, offsets };
            let value = if let [only] = fields {
                only[chunk]
            } else {
                self.interleave(fields, size, chunk)?
            };
            match &mask {
                Some(mask) => {
                    self.steps.add(Action::StoreIf(place, size as u8), &[value, mask[chunk]])
                }
                None => self.steps.add(Action::Store(place), &[value]),
            };
        }
        Some(())
    }

    fn interleave(&mut self, fields: &[Parts], size: usize, chunk: usize) -> Option<usize> {
        let mut sources: Vec<(usize, [u8; 16])> = Vec::new();
        for to in 0..16 {
            let (element, byte) = ((16 * chunk + to) / size, (16 * chunk + to) % size);
            let from = element / fields.len() * size + byte;
            let vector = fields[element % fields.len()][from / 16];
            let at = sources.iter().position(|source| source.0 == vector).unwrap_or(sources.len());
            sources.resize(sources.len().max(at + 1), (vector, [NOTHING; 16]));
            sources[at].1[to] = (from % 16) as u8;
        }
        let groups = self.steps.groups;
        self.assemble(
            sources
                .into_iter()
                .map(|(vector, picks)| (vector, smallvec::from_elem(picks, groups)))
                .collect(),
        )
    }
}
