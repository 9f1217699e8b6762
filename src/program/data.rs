//! The bytes that a memory starts with.

use std::collections::BTreeMap;
use std::ops::Range;

/// Pieces of the data segments, by address. They do not overlap, and all between them is zero.
#[derive(Clone, Default)]
pub struct Image<'a>(BTreeMap<u64, &'a [u8]>);

impl<'a> Image<'a> {
    /// The bytes take the place of those that are there. Their end is an address too.
    pub fn write(&mut self, start: u64, bytes: &'a [u8]) {
        if bytes.is_empty() {
            return;
        }
        let end = start + bytes.len() as u64;
        for (at, old) in Vec::from_iter(self.pieces_in(start..end)) {
            self.0.remove(&at);
            if at < start {
                self.0.insert(at, &old[..(start - at) as usize]);
            }
            if at + old.len() as u64 > end {
                self.0.insert(end, &old[(end - at) as usize..]);
            }
        }
        self.0.insert(start, bytes);
    }

    /// The pieces that have a byte in `range`, last first.
    pub fn pieces_in(&self, range: Range<u64>) -> impl Iterator<Item = (u64, &'a [u8])> {
        let before_end = self.0.range(..range.end).rev().map(|(&at, &bytes)| (at, bytes));
        before_end.take_while(move |(at, bytes)| at + bytes.len() as u64 > range.start)
    }

    /// From the first byte of a segment to the last.
    pub fn extent(&self) -> Range<u64> {
        let ends = self.0.first_key_value().zip(self.0.last_key_value());
        ends.map_or(0..0, |((&first, _), (&last, bytes))| first..last + bytes.len() as u64)
    }

    /// Fills `bytes`, which are zero, with those from `start` on.
    pub fn read(&self, start: u64, bytes: &mut [u8]) {
        let end = start.saturating_add(bytes.len() as u64);
        for (at, piece) in self.pieces_in(start..end) {
            let (from, to) = (at.max(start), end.min(at + piece.len() as u64));
            bytes[(from - start) as usize..(to - start) as usize]
                .copy_from_slice(&piece[(from - at) as usize..(to - at) as usize]);
        }
    }

    pub fn word(&self, address: u64) -> u64 {
        let mut bytes = [0; 4];
        self.read(address, &mut bytes);
        u32::from_le_bytes(bytes).into()
    }

    /// The aligned words that lie within a piece.
    pub fn words(&self) -> impl Iterator<Item = u64> {
        self.0.iter().flat_map(|(at, bytes)| {
            let aligned = bytes.get((at.wrapping_neg() % 4) as usize..).unwrap_or_default();
            aligned.as_chunks().0.iter().map(|&word| u32::from_le_bytes(word).into())
        })
    }
}

#[cfg(test)]
mod tests {
    use super::Image;

    #[test]
    fn later_segments_win_however_they_overlap() {
        let text: Vec<u8> = (1..=12).collect();
        for code in 0..5usize.pow(6) {
            let (mut image, mut model) = (Image::default(), [0; 10]);
            for number in 0..3 {
                let digit = |place: u32| code / 5usize.pow(2 * number + place) % 5;
                let (start, bytes) = (digit(0), &text[4 * number as usize..][..digit(1)]);
                image.write(start as u64, bytes);
                model[start..][..bytes.len()].copy_from_slice(bytes);
            }
            let mut found = [0; 7];
            image.read(code as u64 % 3, &mut found);
            assert_eq!(found, model[code % 3..][..7]);
        }
    }
}
