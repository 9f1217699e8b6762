//! Choices that are read from bytes, so that a seed or a coverage-guided fuzzer can make them.

use arbitrary::Unstructured;

/// Once the bytes run out every choice is the first one, which therefore must not recurse.
pub(super) struct Dice<'a>(pub Unstructured<'a>);

impl Dice<'_> {
    pub fn bits(&mut self) -> u64 {
        self.0.arbitrary().unwrap_or(0)
    }

    /// A number from `low` to `high`, both included.
    pub fn between(&mut self, low: i64, high: i64) -> i64 {
        self.0.int_in_range(low..=high).unwrap_or(low)
    }

    pub fn below(&mut self, count: usize) -> usize {
        self.0.choose_index(count).expect("there are choices")
    }

    pub fn one_in(&mut self, count: usize) -> bool {
        self.below(count) == count - 1
    }

    pub fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())].clone()
    }

    /// One of the words in `choices`.
    pub fn word(&mut self, choices: &'static str) -> &'static str {
        self.pick(&choices.split_whitespace().collect::<Vec<_>>())
    }

    pub fn weighted<T: Clone>(&mut self, choices: &[(usize, T)]) -> T {
        let mut left = self.below(choices.iter().map(|(weight, _)| weight).sum());
        let mut rows = choices.iter();
        let row = rows.find(|(weight, _)| left.checked_sub(*weight).map(|n| left = n).is_none());
        row.expect("the number is below the sum").1.clone()
    }

    /// An integer near a point where arithmetic wraps, or near a page's end.
    pub fn edge(&mut self) -> i64 {
        let edge = self.weighted(&[
            (2, 0),
            (3, 1 << 31),
            (2, 1 << 32),
            (2, i64::MIN),
            (1, 1 << 16),
            (1, 1 << 12),
            (1, 1 << 30),
        ]);
        let reach = self.pick(&[1, 4, 100]);
        edge.wrapping_add(self.between(-reach, reach))
    }

    /// An integer of the kinds that programs have, or of those that optimizers get wrong.
    pub fn integer(&mut self) -> i64 {
        match self.below(8) {
            0..3 => self.between(0, 9),
            3 => self.between(-130, 260),
            4 => (1i64 << self.below(64)).wrapping_sub(self.between(0, 1)),
            5 | 6 => self.edge(),
            _ => self.bits().cast_signed() >> self.below(64),
        }
    }
}
