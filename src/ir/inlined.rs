//! Where inlined code came from, for debug information.
//!
//! Inlined code usually takes the offset of its call. In a function that keeps this record, it takes
//! a number above all offsets instead, which stands for an operator and the calls that led to it. So
//! passes carry that along as they do any offset.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

#[derive(Clone, Debug, Default)]
pub struct Inlined {
    /// An offset in the input, and the offset or number of the call at which it was inlined.
    entries: Vec<(u32, u32)>,
}

impl Inlined {
    /// The first number. The input has to be smaller.
    pub const FIRST: u32 = 1 << 31;

    /// Gives the number for each offset or number of `callee`, once that is inlined at `call`.
    pub fn adopt<'a>(&'a mut self, callee: &'a Inlined, call: u32) -> impl FnMut(u32) -> u32 + 'a {
        let mut numbers = FxHashMap::default();
        move |place| {
            // What a pass has made up has no offset.
            let path = callee.path(place).into_iter().take_while(|&offset| offset != 0);
            path.fold(call, |call, offset| {
                *numbers.entry((offset, call)).or_insert_with(|| {
                    self.entries.push((offset, call));
                    Self::FIRST + (self.entries.len() - 1) as u32
                })
            })
        }
    }

    /// The call at which the code at `place` was inlined.
    pub fn call(&self, place: u32) -> Option<u32> {
        place.checked_sub(Self::FIRST).map(|entry| self.entries[entry as usize].1)
    }

    /// The offsets of the calls that lead to `place`, from the outermost on, and then its own.
    pub fn path(&self, mut place: u32) -> SmallVec<u32, 4> {
        let mut path: SmallVec<u32, 4> = Default::default();
        while let Some(entry) = place.checked_sub(Self::FIRST) {
            let (offset, call) = self.entries[entry as usize];
            path.push(offset);
            place = call;
        }
        path.push(place);
        path.reverse();
        path
    }
}

impl super::Function {
    /// The offset in this function's own body that `place` stands for or was inlined at.
    pub fn own_offset(&self, place: u32) -> u32 {
        self.inlined.as_ref().map_or(place, |inlined| inlined.path(place)[0])
    }
}
