//! Estimates how much of a native stack frame a function's values need.

use crate::analysis::Cfg;
use crate::ir::{Block, Function, Inst, Op, Type, Value};
use cranelift_entity::SecondaryMap;
use rustc_hash::{FxHashMap, FxHashSet};

/// The integer and the vector registers that a call may overwrite on x86-64, which has the fewest,
/// less those for addresses and other temporaries. Using them costs no stack.
const SCRATCH: [usize; 2] = [7, 14];
/// The most pairs of a value and a block in which it is live that are looked at.
const WORK_BUDGET: usize = 1 << 20;
/// The return address, the frame pointer and the context.
const WORDS_IN_EVERY_FRAME: usize = 3;

pub struct Frame {
    /// The most words that are live across a call, or that do not fit in scratch registers.
    pub saved_words: usize,
    across_calls: FxHashMap<Inst, usize>,
}

impl Frame {
    /// How many words the code in the place of `call` may save: those that are free there, and a
    /// tenth of the frame. Two calls never need theirs at the same time.
    pub fn room_at(&self, call: Inst) -> usize {
        self.saved_words - self.across_calls[&call] + (WORDS_IN_EVERY_FRAME + self.saved_words) / 10
    }
}

/// `None` if the function is too large to tell.
pub fn estimate(func: &Function) -> Option<Frame> {
    let (live_out, mut most, mut across_calls) = (live_out(func)?, 0, FxHashMap::default());
    for &block in &func.layout {
        let mut live = Live { func, values: FxHashSet::default(), counts: [0; 2], words: 0 };
        live_out[block].iter().copied().chain(func[block].terminator.uses()).for_each(|value| {
            live.add(value);
        });
        most = most.max(live.spilled());
        for &inst in func[block].insts.iter().rev() {
            let data = &func[inst];
            data.results().for_each(|result| live.remove(result));
            if matches!(data.op, Op::Call(_)) {
                most = most.max(live.words);
                across_calls.insert(inst, live.words);
            }
            data.args.iter().for_each(|&arg| live.add(arg));
            most = most.max(live.spilled());
        }
    }
    Some(Frame { saved_words: most, across_calls })
}

struct Live<'a> {
    func: &'a Function,
    values: FxHashSet<Value>,
    /// As [`SCRATCH`].
    counts: [usize; 2],
    words: usize,
}

impl Live<'_> {
    /// Floats and vectors share registers, and each takes a slot of two words.
    fn class(&self, value: Value) -> usize {
        usize::from(matches!(self.func.ty(value), Type::F32 | Type::F64 | Type::V128))
    }

    fn add(&mut self, value: Value) {
        if self.func.as_const(value).is_none() && self.values.insert(value) {
            self.counts[self.class(value)] += 1;
            self.words += 1 + self.class(value);
        }
    }

    fn remove(&mut self, value: Value) {
        if self.values.remove(&value) {
            self.counts[self.class(value)] -= 1;
            self.words -= 1 + self.class(value);
        }
    }

    fn spilled(&self) -> usize {
        let excess = |class: usize| self.counts[class].saturating_sub(SCRATCH[class]);
        excess(0) + 2 * excess(1)
    }
}

fn live_out(func: &Function) -> Option<SecondaryMap<Block, Vec<Value>>> {
    let cfg = Cfg::new(func);
    let mut homes = SecondaryMap::<Value, Option<Block>>::new();
    for &block in cfg.order() {
        func.values_in(block).for_each(|value| homes[value] = Some(block));
    }
    let mut uses = Vec::new();
    for &block in cfg.order() {
        let is_foreign = |&value: &Value| homes[value].is_some_and(|home| home != block);
        uses.extend(func.uses_in(block).filter(is_foreign).map(|value| (value, block)));
    }
    uses.sort_unstable();

    let mut live_out = SecondaryMap::<Block, Vec<Value>>::new();
    let (mut last_live_in, mut budget) = (SecondaryMap::<Block, Option<Value>>::new(), WORK_BUDGET);
    let mut work = Vec::new();
    for (value, block) in uses {
        work.push(block);
        while let Some(block) = work.pop() {
            if homes[value] == Some(block) || last_live_in[block].replace(value) == Some(value) {
                continue;
            }
            for edge in cfg.incoming(block) {
                budget = budget.checked_sub(1)?;
                if live_out[edge.from].last() != Some(&value) {
                    live_out[edge.from].push(value);
                    work.push(edge.from);
                }
            }
        }
    }
    Some(live_out)
}
