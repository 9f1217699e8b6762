//! Chooses the `select`s of a block that become an `if`, and what is computed in their arms.
//!
//! A `select` is billed for both of its values, and an `if` only for the one that it takes. An
//! instruction goes into an arm if it is pure and only that arm needs it, so skipping it is sound.

use super::tidy::Uses;
use crate::costs::Kind;
use crate::ir::{Block, Function, Inst, Op, Value};
use crate::purse::Purse;
use rustc_hash::FxHashMap;

/// An index into [`Arms::arms`]. That of a second arm follows that of the first.
pub type Arm = usize;
/// The code that is in no arm.
pub const OUTSIDE: Arm = 0;

const MOST_DEPTH: u32 = 16;
/// What `if`, its type, `else` and `end` add to the one byte of a `select`.
const BYTES: i64 = 3;

struct ArmData {
    parent: Arm,
    depth: u32,
    /// The positions in the block of its own instructions, rising once all are known.
    members: Vec<u32>,
}

/// The default has no arms.
#[derive(Default)]
pub struct Arms {
    arms: Vec<ArmData>,
    /// By position in the block.
    owners: Vec<Arm>,
    first_arms: FxHashMap<u32, Arm>,
}

/// What it costs to supply an operand, in operators.
#[derive(Clone, Copy)]
struct Supply {
    eager: f64,
    /// In an arm that runs half of the time.
    lazy: f64,
}

impl Arms {
    pub fn new(func: &Function, block: Block, uses: &Uses, weight: f64, purse: &mut Purse) -> Arms {
        let insts = &func[block].insts;
        if !insts.iter().any(|&inst| func[inst].op == Op::Select) {
            return Arms::default();
        }
        let supplies = supplies(func, insts, uses);
        let outside = ArmData { parent: OUTSIDE, depth: 0, members: Vec::new() };
        let owners = vec![OUTSIDE; insts.len()];
        let mut this = Arms { arms: vec![outside], owners, first_arms: FxHashMap::default() };
        // For each value, the innermost arm around the uses seen so far, and their number.
        let mut seen: FxHashMap<Value, (Arm, u32)> = FxHashMap::default();
        for (position, &inst) in insts.iter().enumerate().rev() {
            let data = &func[inst];
            let owner = match can_skip(func, inst).then(|| seen.get(&data.result())).flatten() {
                Some(&(arm, count)) if count == uses[data.result()] => arm,
                _ => OUTSIDE,
            };
            this.owners[position] = owner;
            this.arms[owner].members.push(position as u32);
            let depth = this.arms[owner].depth + 1;
            let mut first_arm = None;
            if data.op == Op::Select && can_skip(func, inst) && depth <= MOST_DEPTH {
                let saved = |&value: &Value| {
                    let Supply { eager, lazy } = supply(&supplies, value);
                    eager - lazy
                };
                let operators: f64 = data.args[..2].iter().map(saved).sum();
                let fuel = operators * purse.unit() + purse.cost(Kind::Select)
                    - (purse.cost(Kind::If) + purse.cost(Kind::End))
                    - purse.cost(Kind::Else) / 2.0;
                if purse.affords(weight * fuel, BYTES) {
                    first_arm = Some(this.arms.len());
                    this.first_arms.insert(position as u32, this.arms.len());
                    let arm = || ArmData { parent: owner, depth, members: Vec::new() };
                    this.arms.extend([arm(), arm()]);
                }
            }
            for (slot, &arg) in data.args.iter().enumerate() {
                let here = first_arm.filter(|_| slot < 2).map_or(owner, |first| first + slot);
                let (arm, count) = seen.entry(arg).or_insert((here, 0));
                (*arm, *count) = (this.common(*arm, here), *count + 1);
            }
        }
        this.arms.iter_mut().for_each(|arm| arm.members.reverse());
        this
    }

    /// The arm that computes the instruction at `position`.
    pub fn owner(&self, position: u32) -> Arm {
        self.owners.get(position as usize).copied().unwrap_or(OUTSIDE)
    }

    /// The first arm of the instruction at `position`, if it becomes an `if`.
    pub fn first_arm(&self, position: u32) -> Option<Arm> {
        self.first_arms.get(&position).copied()
    }

    pub fn parent(&self, arm: Arm) -> Arm {
        self.arms[arm].parent
    }

    /// Hands out the positions of an arm's own instructions, from the last to the first.
    pub fn pop_member(&mut self, arm: Arm) -> Option<u32> {
        self.arms[arm].members.pop()
    }

    fn common(&self, mut a: Arm, mut b: Arm) -> Arm {
        while a != b {
            let deeper = if self.arms[a].depth >= self.arms[b].depth { &mut a } else { &mut b };
            *deeper = self.arms[*deeper].parent;
        }
        a
    }
}

/// A local that is set in an arm has to have a default.
fn can_skip(func: &Function, inst: Inst) -> bool {
    func.effects(inst).is_pure()
        && func[inst].results().len() == 1
        && !func.ty(func[inst].result()).is_reference_type()
}

fn supply(supplies: &FxHashMap<Value, Supply>, value: Value) -> Supply {
    supplies.get(&value).copied().unwrap_or(Supply { eager: 1.0, lazy: 0.5 })
}

/// For the values that are computed right where their one use needs them.
fn supplies(func: &Function, insts: &[Inst], uses: &Uses) -> FxHashMap<Value, Supply> {
    let mut supplies = FxHashMap::default();
    for &inst in insts {
        let mut results = func[inst].results();
        let (Some(result), None) = (results.next(), results.next()) else { continue };
        if uses[result] != 1 {
            continue;
        }
        let operands = func[inst].args.iter().map(|&arg| supply(&supplies, arg));
        let own = match can_skip(func, inst) {
            true => operands.fold(Supply { eager: 1.0, lazy: 0.5 }, |sum, operand| Supply {
                eager: sum.eager + operand.eager,
                lazy: sum.lazy + operand.lazy,
            }),
            // It stays outside, and then needs a local.
            false => Supply { eager: 0.0, lazy: 1.5 },
        };
        supplies.insert(result, own);
    }
    supplies
}
