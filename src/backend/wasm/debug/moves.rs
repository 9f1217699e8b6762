//! Where the code of one module went.
//!
//! An *address* counts from the start of the contents of the code section, as in DWARF.

use crate::ir::Inlined;
use smallvec::SmallVec;
use std::ops::Range;

/// Where the code of a new body came from.
pub struct Origins {
    /// Positions in the body, rising, each with the place in the input of the code from there on.
    pub places: Vec<(u32, u32)>,
    pub inlined: Inlined,
}

#[derive(Default)]
pub struct Moves<'a> {
    /// The offset in the input of address zero.
    pub base: u32,
    /// That of the module, which is not zero within a component.
    pub module_start: u32,
    /// One for each body of the input, in order.
    pub functions: Vec<Move<'a>>,
}

pub struct Move<'a> {
    /// Its index in the input.
    pub index: u32,
    /// The addresses of its body in the input, without the size in front.
    pub old: Range<u32>,
    /// The same in the output. Empty if it is removed.
    pub new: Range<u32>,
    pub is_rewritten: bool,
    pub origins: Option<&'a Origins>,
}

/// An operator of the input: the position of its function in [`Moves::functions`], and its address.
pub type Operator = (usize, u32);

/// Code of a rewritten function that has one origin.
pub struct Run {
    pub new: Range<u32>,
    /// The calls that it was inlined at, from the outermost on, and then the operator itself.
    pub path: SmallVec<Operator, 4>,
}

impl Move<'_> {
    /// Whether it is in the output with every operator where it was.
    pub fn is_intact(&self) -> bool {
        !self.is_rewritten && !self.new.is_empty()
    }

    /// The new address of an `old` one in an intact function.
    pub fn shift(&self, old: u32) -> u32 {
        self.new.start + (old - self.old.start)
    }
}

impl Moves<'_> {
    pub fn operator(&self, address: u64) -> Option<Operator> {
        let (position, part) = self.split(address..address.checked_add(1)?).next()?;
        Some((position, part.start))
    }

    /// The parts of `range` that lie in functions of the input, each with its function's position.
    pub fn split(&self, range: Range<u64>) -> impl Iterator<Item = (usize, Range<u32>)> {
        let [start, end] = [range.start, range.end].map(|it| it.try_into().unwrap_or(u32::MAX));
        let first = self.functions.partition_point(|function| function.old.end <= start);
        let parts = self.functions[first..]
            .iter()
            .map(move |it| it.old.start.max(start)..it.old.end.min(end));
        (first..).zip(parts).take_while(|(_, part)| !part.is_empty())
    }

    /// All the code of the rewritten function at `position`, in order. Nothing if its origins are
    /// not known. Code that a pass has made up counts as part of what comes before it.
    pub fn runs(&self, position: usize) -> Vec<Run> {
        let Move { new, origins: Some(origins), .. } = &self.functions[position] else {
            return Vec::new();
        };
        let mut runs: Vec<Run> = Vec::new();
        for &(at, place) in &origins.places {
            // Callees are parsed from the module alone.
            let operator = |(depth, offset): (usize, u32)| {
                let offset = offset + if depth > 0 { self.module_start } else { 0 };
                self.operator(offset.checked_sub(self.base)?.into())
            };
            let path = origins.inlined.path(place).into_iter().enumerate();
            let path: Option<SmallVec<Operator, 4>> = path.map(operator).collect();
            let start = new.start + at;
            let Some(path) = path.filter(|path| path[0].0 == position && start < new.end) else {
                continue;
            };
            runs.pop_if(|last| last.new.start == start);
            match runs.last_mut() {
                Some(last) if last.path == path => {
                    last.new.end = new.end;
                    continue;
                }
                Some(last) => last.new.end = start,
                None => {}
            }
            runs.push(Run { new: start..new.end, path });
        }
        runs
    }
}
