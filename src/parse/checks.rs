//! Attaches fuel and epoch checks to the operators that Wasmtime attaches them to.
//!
//! The fuel counter is one more local. Costs collect until the block ends or the counter is looked
//! at, and are then one addition. The counter goes to the store before every call and every way
//! out of the function, and comes back from it after every call and in every handler. Checks stand at the entry, at
//! each `loop`, and before operators that take a size.

use super::body::{Operand, Parser};
use crate::Declined;
use crate::analysis::Cfg;
use crate::costs::Kind;
use crate::ir::{Access, Cmp, Def, Function, IntOp, ModuleInfo, Op, Trap, Type, Value, Width};
use rustc_hash::FxHashSet;
use wasmparser::{AbstractHeapType, HeapType, Operator};

/// An operator whose size is a literal needs no check if it costs at most this.
pub const UNCHECKED_COST: u64 = 128;
/// In Wasm output a size costs at most this, so that it cannot wrap a counter that is overdrawn.
pub const MOST_PORTABLE_CHARGE: u64 = 1 << 62;

/// Whether Wasmtime's translator sees an operand as an integer literal. That decides whether it
/// checks before an operator that takes a size, and so where fuel runs out.
#[derive(Clone, Copy)]
pub(super) enum Literal {
    Yes(u64),
    No,
    /// It came through a local and over a merge, where the answer depends on the order in which
    /// Wasmtime builds its own SSA form.
    Perhaps,
}

#[derive(Default)]
pub(super) struct Meter {
    /// The local that holds the counter, if fuel is metered.
    counter: Option<usize>,
    /// Billed, and not yet added to the counter.
    owed: i64,
    /// The [`arm`](super::control::Frame::arm) of the last loop or `try_table` that was opened.
    /// Wasmtime may have lost sight of a literal that was put in a local before that.
    pub last_blind_spot: u32,
    /// Sizes that are perhaps literals and were given a check, each with its cost per unit.
    doubts: Vec<(Value, u64)>,
}

impl Parser<'_> {
    pub fn enter_function(&mut self) {
        if self.target.fuel.is_some() {
            let fuel = self.builder().value(Op::FuelLoad, &[], Type::I64);
            self.meter.counter = Some(self.declare_local(Operand::computed(fuel)));
            self.meter.owed = 1;
        }
        self.check();
    }

    pub fn enter_loop(&mut self) {
        self.meter.last_blind_spot = self.arms;
        self.check();
    }

    pub fn bill(&mut self, operator: &Operator) {
        if let Some(costs) = &self.target.fuel {
            self.meter.owed += (costs.operator)(operator);
        }
    }

    /// Adds what is owed to the counter.
    pub fn charge(&mut self) {
        let owed = std::mem::take(&mut self.meter.owed).cast_unsigned();
        if owed != 0 {
            self.update_counter(|parser, fuel| parser.builder().int_imm(IntOp::Add, fuel, owed));
        }
    }

    pub fn publish_fuel(&mut self) {
        self.charge();
        if let Some(counter) = self.meter.counter {
            let fuel = self.get_local(counter).value;
            self.builder().effect(Op::FuelStore, &[fuel]);
        }
    }

    /// An access beyond the largest size that its memory can have is a trap with exact fuel.
    pub fn always_traps(&self, op: Op) -> bool {
        op.access().is_some_and(|access| match &self.target.machine {
            Some(machine) => {
                static_reach(access) > machine.memories[access.memory as usize].maximum
            }
            None => self.target.fuel.is_some() && exceeds_memory(access, self.module),
        })
    }

    /// What comes before `op`, whose operands are on the stack.
    pub fn before(&mut self, op: Op, operator: &Operator) {
        match op {
            Op::Call(_) => self.publish_fuel(),
            Op::MemoryGrow(_)
            | Op::MemoryFill(_)
            | Op::MemoryCopy { .. }
            | Op::MemoryInit { .. }
            | Op::TableGrow(_)
            | Op::TableFill(_)
            | Op::TableCopy { .. }
            | Op::TableInit { .. } => self.bill_size(operator),
            Op::Ref(..) if Kind::of(operator).has_size() => self.bill_size(operator),
            _ => {}
        }
    }

    /// An atomic access traps on its alignment first, and then on its bounds.
    pub fn check_alignment(&mut self, access: Access, index: Value) {
        if self.target.machine.is_some() && access.kind.size() > 1 {
            let mut b = self.builder();
            let address = b.int_imm(IntOp::Add, index, access.offset);
            let address = b.resize(address, Width::W32);
            let excess = b.int_imm(IntOp::And, address, access.kind.size() - 1);
            if b.func.as_int(excess) != Some(0) {
                b.effect(Op::TrapIf(Trap::Misaligned), &[excess]);
            }
        }
    }

    /// After a call, and in a handler.
    pub fn reload_fuel(&mut self) {
        if let Some(counter) = self.meter.counter {
            let fuel = self.builder().value(Op::FuelLoad, &[], Type::I64);
            self.set_local(counter, Operand::computed(fuel));
        }
    }

    fn bill_size(&mut self, operator: &Operator) {
        let size = self.stack[self.stack.len() - 1];
        // With epochs alone, any bound on the work between checks will do.
        let per_unit = self.target.fuel.as_ref().map_or(1, |costs| (costs.per_unit)(operator));
        let per_unit = u64::from(per_unit);
        if let Literal::Yes(units) = size.literal {
            let cost = units.saturating_mul(per_unit);
            let cost =
                if self.target.machine.is_some() { cost } else { cost.min(MOST_PORTABLE_CHARGE) };
            self.meter.owed = self.meter.owed.saturating_add_unsigned(cost);
            if cost <= UNCHECKED_COST {
                return;
            }
        } else {
            self.update_counter(|parser, fuel| {
                if let Literal::Perhaps = size.literal {
                    parser.meter.doubts.push((size.value, per_unit));
                }
                let cost = parser.saturated_cost(size.value, per_unit);
                parser.builder().int(IntOp::Add, fuel, cost)
            });
        }
        self.check();
    }

    fn saturated_cost(&mut self, size: Value, per_unit: u64) -> Value {
        let is_native = self.target.machine.is_some();
        let mut b = self.builder();
        let units = b.resize(size, Width::W64);
        let cost = b.int_imm(IntOp::Mul, units, per_unit);
        if b.func.width(size) == Width::W32 || per_unit == 0 {
            return cost;
        }
        let most = if is_native { i64::MAX.cast_unsigned() } else { MOST_PORTABLE_CHARGE };
        let (too_many, most) = (b.compare_imm(Cmp::GtU, units, most / per_unit), b.i64(most));
        b.select(Op::Select, too_many, most, cost)
    }

    fn check(&mut self) {
        self.charge();
        self.update_counter(|parser, fuel| {
            parser.builder().value(Op::FuelCheck, &[fuel], Type::I64)
        });
        if self.target.epochs {
            self.builder().effect(Op::EpochCheck, &[]);
        }
    }

    fn update_counter(&mut self, update: impl FnOnce(&mut Self, Value) -> Value) {
        if let Some(counter) = self.meter.counter {
            let fuel = self.get_local(counter).value;
            let fuel = update(self, fuel);
            self.set_local(counter, Operand::computed(fuel));
        }
    }
}

/// Wasmtime adds a larger offset to the index, and then sees none.
fn static_reach(access: Access) -> u64 {
    u32::try_from(access.offset).map_or(0, u64::from) + access.kind.size()
}

/// Whether an access is beyond the largest size that the type of its memory allows.
pub fn exceeds_memory(access: Access, module: &ModuleInfo) -> bool {
    let ty = module.memories[access.memory as usize];
    let bytes = |pages: u64| pages.saturating_mul(1 << ty.page_size_log2.unwrap_or(16));
    static_reach(access) > ty.maximum.map_or(if ty.memory64 { u64::MAX } else { 1 << 32 }, bytes)
}

/// The literal that Wasmtime makes of a test of a reference, and whether it does so only if the
/// operand's type has no null.
pub fn known_test(op: Op) -> Option<(u32, bool)> {
    use AbstractHeapType as A;
    let (heap, nullable) = match op {
        Op::RefIsNull => (A::None, true),
        Op::RefTest(ty) if let HeapType::Abstract { shared: false, ty: heap } = ty.heap_type() => {
            (heap, ty.is_nullable())
        }
        _ => return None,
    };
    match heap {
        A::Func | A::Extern | A::Any | A::Exn if nullable => Some((1, false)),
        A::NoFunc | A::NoExtern | A::None | A::NoExn => Some((0, nullable)),
        _ => None,
    }
}

impl Meter {
    /// A size that can take two values is no literal to Wasmtime either, and a large one is checked
    /// whatever it is. For the rest only Wasmtime's compiler knows where fuel runs out.
    pub fn settle_doubts(self, func: &mut Function, cfg: &Cfg) -> Result<(), Declined> {
        let mut budget = 16 * func.value_count();
        for (size, per_unit) in self.doubts {
            let size = func.resolve(size);
            let only = only_constant(func, cfg, size, &mut budget)?;
            if only.is_some_and(|units| units.saturating_mul(per_unit) <= UNCHECKED_COST) {
                return Err(Declined::Feature("a constant size passed across branches".into()));
            }
        }
        Ok(())
    }
}

/// The constant that `value` is on every path, looking through block parameters.
fn only_constant(
    func: &Function,
    cfg: &Cfg,
    value: Value,
    budget: &mut usize,
) -> Result<Option<u64>, Declined> {
    let (mut only, mut seen, mut work) = (None, FxHashSet::default(), vec![value]);
    while let Some(value) = work.pop() {
        *budget = budget.checked_sub(1).ok_or(Declined::Budget("sizes passed across branches"))?;
        match (func.def(value), func.as_int(value)) {
            (Def::Param(_), _) if !seen.insert(value) => {}
            (Def::Param(block), _) if block != func.entry() => {
                let slot = func.param_slot(value);
                work.extend(cfg.incoming(block).iter().map(|&edge| func[edge].args[slot]));
            }
            (_, Some(units)) if *only.get_or_insert(units) == units => {}
            _ => return Ok(None),
        }
    }
    Ok(only)
}
