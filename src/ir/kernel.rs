//! A loop of straight-line vector code that cannot trap.
//!
//! A kernel's vectors are one or more *groups* of 128 bits. Every operator is one of Wasm's and acts
//! on each group by itself, as x86-64's wide instructions do. So one description serves all widths:
//! a kernel of one group becomes ordinary IR, and a wider one goes to the back end whole.

use super::{AccessKind, Numeric, Op};
use smallvec::SmallVec;

/// A counter starts at zero and moves by `counter_step` in each round, until it is at its end.
#[derive(Clone, Debug, Default)]
pub struct Kernel {
    pub groups: usize,
    /// One round. Every load and every way out comes before the first store.
    pub steps: Vec<Step>,
    /// How many vectors it is given that stay the same.
    pub inputs: usize,
    /// For each vector that it carries around the loop, the step that has its next value.
    pub carried: Vec<usize>,
    /// For each pointer, how far it moves for each unit of the counter. `None` if that is given.
    pub strides: Vec<Option<i64>>,
    pub counter_step: u64,
    /// Set if two rounds may run as one, and the guard has kept room for that past the last. Then
    /// each carried vector starts as the identity of this operator, which merges two of it.
    pub merges: Option<Vec<Numeric>>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Step {
    pub action: Action,
    /// Earlier steps.
    pub args: SmallVec<usize, 3>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Action {
    Input(usize),
    Carried(usize),
    /// The bytes of each group.
    Const(SmallVec<[u8; 16], 2>),
    /// An operator whose operands and result are all vectors.
    Apply(Op),
    Shift(Numeric, u8),
    /// By the count in the low eight bytes of this input, which is below the lanes' width.
    ShiftBy(Numeric, usize),
    /// `v128.bitselect`, where each lane of the mask is all ones or all zeros.
    Blend,
    /// With the lane, for a load into one lane of the operand.
    Load(AccessKind, Place, u8),
    Store(Place),
    /// Stores the lanes of this many bytes that the second operand, a mask, selects.
    StoreIf(Place, u8),
    /// Ends the loop, with none of this round done, if the operand has a bit set.
    LeaveIf,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Place {
    pub pointer: usize,
    /// For each group.
    pub offsets: SmallVec<u64, 2>,
}

impl Place {
    /// Whether the groups' vectors lie one after the other.
    pub fn is_contiguous(&self) -> bool {
        self.offsets.windows(2).all(|pair| pair[1] == pair[0] + 16)
    }
}

impl Action {
    pub fn has_effect(&self) -> bool {
        matches!(self, Action::Store(_) | Action::StoreIf(..) | Action::LeaveIf)
    }

    /// Whether it is the same in every round.
    pub fn is_invariant(&self) -> bool {
        matches!(self, Action::Input(_) | Action::Const(_))
    }
}
