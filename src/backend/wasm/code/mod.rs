//! From a function in SSA form to a Wasm body.
//!
//! | stage | decides |
//! |---|---|
//! | [`tidy`] | which instructions and blocks are left, and their shortest spelling |
//! | [`handlers`] | the code that each `try_table` goes around |
//! | [`order`] | the order of the blocks, and how often each is likely to run |
//! | [`constants`] | which constants are worth a local |
//! | [`arms`] | which `select`s become an `if` |
//! | [`trees`] | the order of instructions, and which values stay on the stack |
//! | [`overlaps`] | which loop variables' old values are saved |
//! | [`webs`] | which block parameters share a local with their arguments |
//! | [`copies`] | where the other arguments are copied |
//! | [`locals`] | the index of each local |
//! | [`flat`] | the code of each block, with no parameters left |
//! | [`tables`] | which conditions become the list of a `br_table` |
//! | [`scopes`] | where each `block`, `loop` and `if` opens and closes |
//! | [`residents`] | which values stay on the stack across statements and scopes |
//! | [`encode`] | the bytes, and with [`nullable`] the types of the locals |
//!
//! The output uses no feature that the function's own operators and types do not need.

mod arms;
mod bill;
mod constants;
mod copies;
mod encode;
mod flat;
mod handlers;
mod locals;
mod nullable;
mod order;
mod overlaps;
mod ranges;
mod residents;
mod scopes;
mod tables;
mod tidy;
mod trees;
mod webs;

pub use bill::bill;

use crate::ir::{Function, Inlined, ModuleInfo};
use crate::purse::Purse;
use crate::{Declined, Goal};

/// The largest body that engines accept.
pub const MAX_BODY_BYTES: usize = 7_654_321;

#[derive(Clone)]
pub struct Body {
    /// Its locals and code, without the size in front.
    pub bytes: Vec<u8>,
    /// Positions in `bytes`, rising, each with the offset in the input of the code from there on.
    pub origins: Vec<(u32, u32)>,
    /// The function's record, if it kept one. Then `origins` cover all code, not only what can trap.
    pub inlined: Option<Inlined>,
    /// Positions in `bytes` of branches, rising, each with whether it is likely to be taken.
    pub hints: Vec<(u32, bool)>,
}

pub fn emit(mut func: Function, module: &ModuleInfo, purse: &mut Purse) -> Result<Body, Declined> {
    let uses = tidy::tidy(&mut func, purse);
    super::debug::blame_loads(&mut func, |value| uses[value] == 1);
    let mut budget = Budget::new(&func);
    let order = order::Order::new(&func, &mut budget)?;
    let kept = match purse.goal {
        Goal::Fuel => Default::default(),
        _ => constants::worth_a_local(&func, &order),
    };
    let mut code = trees::schedule(&func, &order, &uses, &kept, purse);
    overlaps::save_old_values(&mut func, &order, &mut code);
    let mut webs = webs::coalesce(&func, &order, &code, &mut budget)?;
    let copies = copies::place(&func, &order, &code, &mut webs, purse.goal);
    let locals = locals::assign(&func, &order, &code, &webs, &copies)?;
    let mut nodes = flat::flatten(&func, &order, &code, &copies, &locals);
    tables::tabulate(&func, &mut nodes, purse);
    purse.work = nodes.iter().map(|node| node.weight * node.code.len() as f64).sum();
    let mut scopes = scopes::nest(&nodes);
    if purse.goal == Goal::Fuel && tables::spare_negations(&mut nodes, &scopes, purse) {
        scopes = scopes::nest(&nodes);
    }
    residents::settle(&func, &uses, &locals, &mut nodes, &mut scopes);
    let body = encode::encode(&func, module, &nodes, &scopes, &locals, purse)?;
    if body.bytes.len() > MAX_BODY_BYTES {
        return Err(Declined::Budget("the size of a body"));
    }
    Ok(body)
}

/// The steps left for the work that is not linear in the size of the function.
struct Budget(usize);

impl Budget {
    const BASE: usize = 1 << 22;
    const PER_VALUE_OR_BLOCK: usize = 64;

    fn new(func: &Function) -> Budget {
        Budget(Budget::BASE + Budget::PER_VALUE_OR_BLOCK * (func.value_count() + func.layout.len()))
    }

    fn spend(&mut self, steps: usize) -> Result<(), Declined> {
        self.0 = self.0.checked_sub(steps).ok_or(Declined::Budget("work in the Wasm back end"))?;
        Ok(())
    }
}
