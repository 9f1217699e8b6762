//! Sets of points in the code.

use std::collections::BTreeMap;
use std::ops::Range;

/// Disjoint ranges, each as its end under its start.
#[derive(Default)]
pub struct Ranges(BTreeMap<u32, u32>);

impl Ranges {
    pub fn count(&self) -> usize {
        self.0.len()
    }

    pub fn iter(&self) -> impl Iterator<Item = Range<u32>> + '_ {
        self.0.iter().map(|(&start, &end)| start..end)
    }

    pub fn overlaps(&self, range: &Range<u32>) -> bool {
        self.0.range(..range.end).next_back().is_some_and(|(_, &end)| end > range.start)
    }

    /// `range` must not overlap the set.
    pub fn insert(&mut self, range: Range<u32>) {
        match self.0.range_mut(..range.start).next_back() {
            Some((_, end)) if *end == range.start => *end = range.end,
            _ => _ = self.0.insert(range.start, range.end),
        }
    }

    /// The end of the range that holds `point`.
    pub fn end_around(&self, point: u32) -> Option<u32> {
        self.0.range(..=point).next_back().map(|(_, &end)| end).filter(|&end| end > point)
    }

    /// The end of the last range, or 0.
    pub fn end(&self) -> u32 {
        self.0.last_key_value().map_or(0, |(_, &end)| end)
    }
}
