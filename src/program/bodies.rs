//! Callees that have been made ready for inlining, kept for their next callers.

use crate::ir::{Const, Function};
use rustc_hash::FxHashMap;
use std::sync::{Arc, Mutex};

/// All are dropped when this many values have been kept.
const MOST_VALUES: usize = 50_000;

/// Constant arguments, by position.
pub type Known = Vec<(usize, Const)>;

/// All that a body depends on, within one module and one set of options.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Recipe {
    pub callee: u32,
    pub known: Known,
    /// How many levels of calls may be inlined into it.
    pub depth: u32,
    pub is_native: bool,
    /// Whether it is for a call that a profile shows to be hot.
    pub is_hot: bool,
}

pub struct Body {
    pub func: Function,
    pub size: usize,
    /// The size of what one call runs, if a profile tells.
    pub work: Option<f64>,
    pub saved_words: usize,
    pub has_loop: bool,
    /// Whether the constants gave an indirect call its target.
    pub has_bound: bool,
}

/// A body or the reason for none, and the work that it takes to find that out.
pub type Prepared = (Result<Arc<Body>, &'static str>, usize);

/// It only saves time: no result depends on what it holds.
#[derive(Default)]
pub struct Bodies(Mutex<(FxHashMap<Recipe, Prepared>, usize)>);

impl Bodies {
    pub fn get(&self, recipe: &Recipe, prepare: impl FnOnce() -> Prepared) -> Prepared {
        let lock = || self.0.lock().expect("no panic under the lock");
        if let Some(prepared) = lock().0.get(recipe) {
            return prepared.clone();
        }
        let prepared = prepare();
        let (bodies, values) = &mut *lock();
        if *values > MOST_VALUES {
            (*bodies, *values) = Default::default();
        }
        *values += 16 + prepared.0.as_ref().map_or(0, |body| body.func.value_count());
        bodies.insert(recipe.clone(), prepared.clone());
        prepared
    }
}
