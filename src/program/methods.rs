//! Guesses which table slots the words in memory hold. Memory can change, so nothing here is proof.

use super::data::Image;
use super::tables::ConstantTable;
use rustc_hash::FxHashMap;
use std::collections::BTreeSet;

/// The most words of one method table or array that are read.
const LONGEST: u64 = 256;
/// Rust's method tables start with a destructor, a size and an alignment.
const RUST_HEADER: u64 = 12;

/// For an offset and a type, the slots that the method tables have there.
pub type Methods = FxHashMap<(u32, u32), BTreeSet<u64>>;

/// A method table is a run of slots in the data, at one of the `addresses` that the program names.
/// It ends where the next thing with an address starts.
pub fn find(image: &Image, table: &ConstantTable, addresses: &BTreeSet<u32>) -> Methods {
    let mut methods = Methods::default();
    let starts = addresses.iter().map(|&address| u64::from(address));
    for (start, end) in starts.clone().zip(starts.skip(1).chain([u64::MAX])) {
        let [size, alignment] = [4, 8].map(|offset| image.word(start + offset));
        let is_rusts = alignment.is_power_of_two() && alignment <= 16 && size % alignment == 0;
        let first = if is_rusts && start + RUST_HEADER < end { RUST_HEADER } else { 0 };
        for offset in (first..(end - start).min(4 * LONGEST)).step_by(4) {
            let slot = image.word(start + offset);
            let Some(ty) = table.type_at(slot) else { break };
            methods.entry((offset as u32, ty)).or_default().insert(slot);
        }
    }
    methods
}

/// The slots in an array, up to the first word that is neither zero nor a slot of type `ty`.
pub fn in_array(
    image: &Image,
    table: &ConstantTable,
    ty: u32,
    start: u32,
    stride: u32,
) -> Vec<u64> {
    let count = if stride == 0 { 1 } else { LONGEST };
    let words = (0..count).map(|n| image.word(u64::from(start) + n * u64::from(stride)));
    let slots = words.filter(|&word| word != 0);
    slots.take_while(|&slot| table.type_at(slot) == Some(ty)).collect()
}
