//! Collects the steps of a kernel, and puts them in an order that needs few registers.

use super::graph::Id;
use crate::ir::{Action, Kernel, Numeric, Op, Step};
use rustc_hash::FxHashMap;

/// A node in one iteration of a round, or in one run of the loop among several.
pub type Lane = (Id, u32);

/// A vector that is made before the loop: the lanes of each group in turn.
#[derive(Clone, PartialEq)]
pub struct Scalars {
    pub width: usize,
    pub lanes: Vec<Lane>,
}

/// A kernel, and what it is given.
pub struct Program {
    pub kernel: Kernel,
    pub inputs: Vec<Scalars>,
    /// The first value of each carried vector.
    pub starts: Vec<Scalars>,
}

#[derive(Default)]
pub struct Steps {
    pub groups: usize,
    steps: Vec<Step>,
    known: FxHashMap<Step, usize>,
    inputs: Vec<Scalars>,
    starts: Vec<Scalars>,
    /// For each carried vector, the step that has its next value.
    pub nexts: Vec<usize>,
}

impl Steps {
    pub fn new(groups: usize) -> Steps {
        Steps { groups, ..Steps::default() }
    }

    pub fn count(&self) -> usize {
        self.steps.len()
    }

    pub fn add(&mut self, action: Action, args: &[usize]) -> usize {
        *self.known.entry(Step { action, args: args.into() }).or_insert_with_key(|step| {
            self.steps.push(step.clone());
            self.steps.len() - 1
        })
    }

    pub fn apply(&mut self, op: Numeric, args: &[usize]) -> usize {
        self.add(Action::Apply(Op::Numeric(op)), args)
    }

    /// A vector with the low bytes of `bits` in each lane.
    pub fn splat(&mut self, bits: u64, width: usize) -> usize {
        let bytes = std::array::from_fn(|at| bits.to_le_bytes()[at % width]);
        self.add(Action::Const(smallvec::from_elem(bytes, self.groups)), &[])
    }

    pub fn input_number(&mut self, scalars: Scalars) -> usize {
        self.inputs.iter().position(|other| *other == scalars).unwrap_or_else(|| {
            self.inputs.push(scalars);
            self.inputs.len() - 1
        })
    }

    pub fn input(&mut self, scalars: Scalars) -> usize {
        let number = self.input_number(scalars);
        self.add(Action::Input(number), &[])
    }

    /// Gives the number of a new carried vector, and the step that reads it.
    pub fn carry(&mut self, start: Scalars) -> (usize, usize) {
        let (number, step) = (self.starts.len(), self.add(Action::Carried(self.starts.len()), &[]));
        self.starts.push(start);
        self.nexts.push(step);
        (number, step)
    }

    /// Computes each result in one piece, depth first: ways out, then all else, then the stores.
    pub fn finish(self, strides: Vec<Option<i64>>, counter_step: u64) -> Program {
        let Steps { groups, steps, inputs, starts, nexts, .. } = self;
        let effects = (0..steps.len()).filter(|&step| steps[step].action.has_effect());
        let (leaves, stores): (Vec<_>, Vec<_>) =
            effects.partition(|&at| steps[at].action == Action::LeaveIf);
        let stored = stores.iter().flat_map(|&store| &steps[store].args);
        let roots = leaves.iter().chain(&nexts).chain(stored).chain(&stores);
        let (mut moved, mut ordered) = (vec![None; steps.len()], Vec::new());
        let mut work: Vec<usize> = roots.rev().copied().collect();
        while let Some(&step) = work.last() {
            let args = &steps[step].args;
            // The operand that was made first is the end of the longer chain, more often than not.
            if let Some(&arg) = args.iter().filter(|&&arg| moved[arg].is_none()).min() {
                work.push(arg);
                continue;
            }
            if moved[step].is_none() {
                let args = args.iter().filter_map(|&arg| moved[arg]).collect();
                moved[step] = Some(ordered.len());
                ordered.push(Step { action: steps[step].action.clone(), args });
            }
            work.pop();
        }
        let carried = nexts.iter().filter_map(|&next| moved[next]).collect();
        let (steps, merges) = (ordered, None);
        let kernel =
            Kernel { groups, steps, inputs: inputs.len(), carried, strides, counter_step, merges };
        Program { kernel, inputs, starts }
    }
}
