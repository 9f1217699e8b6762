//! Finds the locals that cannot have a non-nullable type.
//!
//! Wasm lets such a local be read only within a scope that has set it, which is stricter than
//! dominance. The others are declared nullable, and each reading says that the value is not null.

use rustc_hash::FxHashSet;

/// Follows the code as a validator does. It is told only of locals that have no default value.
#[derive(Default)]
pub struct Settings {
    set: FxHashSet<u32>,
    /// The same, in the order in which they were set.
    log: Vec<u32>,
    /// The length of the log when each open scope was opened.
    marks: Vec<usize>,
    pub read_unset: FxHashSet<u32>,
}

impl Settings {
    pub fn set(&mut self, local: u32) {
        if self.set.insert(local) {
            self.log.push(local);
        }
    }

    pub fn read(&mut self, local: u32) {
        if !self.set.contains(&local) {
            self.read_unset.insert(local);
        }
    }

    pub fn open(&mut self) {
        self.marks.push(self.log.len());
    }

    pub fn close(&mut self) {
        let mark = self.marks.pop().expect("an open scope");
        self.log.drain(mark..).for_each(|local| _ = self.set.remove(&local));
    }
}
