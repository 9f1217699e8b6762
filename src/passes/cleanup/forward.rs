//! Gives a load the value that was just stored, in a stack slot, another cell or a global.
//!
//! Needs nothing. Cells are told apart by their distance from one address, so a store kills only
//! those that it may overlap. A load may take part of a value, or two halves. Where paths merge, each
//! may bring its own value. No store is removed.
//!
//! Sound because nothing has written the cell since. A load goes only if it is sure to be in bounds
//! where the store was, which takes more than an equal sum: an index wraps and an offset does not.

use super::simplify;
use crate::analysis::Cfg;
use crate::ir::{
    Access, Addressing, Block, Builder, Function, Inst, IntOp, Numeric, Op, State, Type, Value,
    Width,
};
use crate::passes::{Context, Outcome};
use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;

/// How many cells are remembered, and through how many merges of how many edges.
const MOST_CELLS: usize = 12;
const MOST_MERGES: u8 = 3;
const MOST_EDGES: usize = 20;
/// How many additions an address is looked through.
const MOST_SUMS: usize = 4;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Place {
    Global(u32),
    Bytes(Bytes),
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Bytes {
    memory: u32,
    /// They start at `root + start`, modulo `mask + 1`. No root is zero.
    root: Option<Value>,
    start: u64,
    mask: u64,
    size: u64,
}

impl Bytes {
    fn of(func: &mut Function, access: Access, index: Value) -> Bytes {
        let (mut root, mut start, mask) = (Some(index), access.offset, func.width(index).mask());
        for _ in 0..MOST_SUMS {
            root = root.map(|value| func.resolve(value));
            let Some(value) = root else { break };
            let sum = func.producer(value).filter(|inst| matches!(inst.op, Op::Int(IntOp::Add, _)));
            let sum = sum.and_then(|inst| Some((Some(inst.args[0]), func.as_int(inst.args[1])?)));
            let Some((rest, amount)) = func.as_int(value).map(|bits| (None, bits)).or(sum) else {
                break;
            };
            (root, start) = (rest, start.wrapping_add(amount));
        }
        Bytes { memory: access.memory, root, start: start & mask, mask, size: access.kind.size() }
    }

    /// How far after these bytes' start the other's is.
    fn distance_to(self, other: Bytes) -> Option<u64> {
        ((self.memory, self.root) == (other.memory, other.root))
            .then(|| other.start.wrapping_sub(self.start) & self.mask)
    }

    fn is_apart_from(self, other: Bytes) -> bool {
        self.distance_to(other).is_some_and(|distance| distance >= self.size)
            && other.distance_to(self).is_some_and(|distance| distance >= other.size)
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Content {
    /// Its low bytes are in the cell.
    Value(Value),
    /// It depends on the edge into this block, and on as many merges in all.
    Merged(Block, u8),
}

#[derive(Clone, Copy)]
struct Cell {
    place: Place,
    ty: Type,
    content: Content,
    /// Its address is at least this.
    floor: u64,
}

struct Walk<'a> {
    cfg: &'a Cfg,
    /// The cells at the end of each block that has been visited.
    ends: SecondaryMap<Block, Vec<Cell>>,
    params: FxHashMap<(Block, Place), Value>,
}

pub fn run(func: &mut Function, cx: &mut Context) -> Outcome {
    let cfg = Cfg::new(func);
    let mut walk = Walk { cfg: &cfg, ends: SecondaryMap::new(), params: FxHashMap::default() };
    let (mut changed, mut found_constant) = (false, false);
    for &block in cfg.order() {
        let mut cells = walk.arriving(block);
        for inst in std::mem::take(&mut func[block].insts) {
            let mut b = Builder { block, offset: func[inst].offset, func };
            match walk.read(&mut b, cx, &cells, inst) {
                Some((value, can_trap)) => {
                    let load = &func[inst];
                    let (op, args, offset) = (load.op, load.args.clone(), load.offset);
                    if can_trap {
                        let check = func.new_inst(op, &args, &[func.ty(value)], offset);
                        func[block].insts.push(check);
                    }
                    func.alias(func[inst].result(), value);
                    changed = true;
                    found_constant |= func.as_const(value).is_some();
                }
                None => {
                    func[block].insts.push(inst);
                    write(func, cx, &mut cells, inst);
                }
            }
        }
        walk.ends[block] = cells;
    }
    if !changed {
        return Ok(());
    }
    func.resolve_aliases();
    if found_constant { cx.run("simplify", simplify::run, func) } else { Ok(()) }
}

fn is_plain(access: Access) -> bool {
    access.addressing == Addressing::Index && !access.shared && !access.kind.has_lane()
}

fn write(func: &mut Function, cx: &Context, cells: &mut Vec<Cell>, inst: Inst) {
    let (place, floor) = match func[inst].op {
        Op::GlobalSet(global) => (Place::Global(global), 0),
        Op::Access(access) if is_plain(access) && access.kind.is_store() => {
            let bytes = Bytes::of(func, access, func[inst].args[0]);
            (Place::Bytes(bytes), if bytes.root.is_none() { bytes.start } else { access.offset })
        }
        op => {
            let writes = op.effects().writes;
            return cells.retain(|cell| match cell.place {
                Place::Global(_) => !writes.overlaps(State::GLOBALS),
                Place::Bytes(_) => !writes.overlaps(State::MEMORY),
            });
        }
    };
    cells.retain(|cell| match (cell.place, place) {
        (Place::Global(a), Place::Global(b)) => !cx.program.may_be_one_global(a, b),
        (Place::Bytes(a), Place::Bytes(b)) => a.is_apart_from(b),
        _ => true,
    });
    let value = func.resolve(func[inst].args[func[inst].args.len() - 1]);
    if cells.len() == MOST_CELLS {
        cells.remove(0);
    }
    if !func.ty(value).is_reference_type() {
        cells.push(Cell { place, ty: func.ty(value), content: Content::Value(value), floor });
    }
}

impl Walk<'_> {
    fn arriving(&self, block: Block) -> Vec<Cell> {
        let ([first, others @ ..], []) = self.cfg.entries_and_back_edges(block) else {
            return Vec::new();
        };
        let merges =
            |cell: &Cell| if let Content::Merged(_, count) = cell.content { count } else { 0 };
        let merge = |&first: &Cell| {
            let (mut cell, mut most, mut differs) = (first, merges(&first), false);
            for edge in others {
                let mut there = self.ends[edge.from].iter();
                let other = there.find(|other| (other.place, other.ty) == (cell.place, cell.ty))?;
                (cell.floor, most) = (cell.floor.min(other.floor), most.max(merges(other)));
                differs |= other.content != cell.content;
            }
            let merged = Cell { content: Content::Merged(block, most + 1), ..cell };
            if differs { (most < MOST_MERGES).then_some(merged) } else { Some(cell) }
        };
        self.ends[first.from]
            .iter()
            .filter(|_| others.len() < MOST_EDGES)
            .filter_map(merge)
            .collect()
    }

    /// Recurses through at most [`MOST_MERGES`].
    fn value(&mut self, func: &mut Function, cell: Cell) -> Value {
        let block = match cell.content {
            Content::Value(value) => return value,
            Content::Merged(block, _) => block,
        };
        if let Some(&param) = self.params.get(&(block, cell.place)) {
            return param;
        }
        for &edge in self.cfg.incoming(block) {
            let there = self.ends[edge.from].iter().find(|other| other.place == cell.place);
            let value = self.value(func, *there.expect("a cell on every path"));
            func[edge].args.push(value);
        }
        let param = func.add_param(block, cell.ty);
        self.params.insert((block, cell.place), param);
        param
    }

    /// What `inst` reads, and whether it still has to run for its trap.
    fn read(
        &mut self,
        b: &mut Builder,
        cx: &mut Context,
        cells: &[Cell],
        inst: Inst,
    ) -> Option<(Value, bool)> {
        let access = match b.func[inst].op {
            _ if cells.is_empty() => return None,
            Op::GlobalGet(global) => {
                let cell = cells.iter().find(|cell| cell.place == Place::Global(global))?;
                let allowed =
                    cx.gate.allow(b.offset, "took a global's value from where it was set");
                return allowed.then(|| (self.value(b.func, *cell), false));
            }
            Op::Access(access) if is_plain(access) => access,
            _ => return None,
        };
        let ty = access.kind.result().filter(|&ty| ty != Type::V128 || access.kind.is_whole())?;
        let index = b.func[inst].args[0];
        let wanted = Bytes::of(b.func, access, index);
        let holding = |wanted: Bytes| {
            cells.iter().find_map(|&cell| {
                let Place::Bytes(bytes) = cell.place else { return None };
                let skipped = bytes.distance_to(wanted).filter(|&skipped| skipped < bytes.size)?;
                let fits = skipped + wanted.size <= bytes.size
                    && (cell.ty == Type::V128) == (ty == Type::V128);
                fits.then_some((cell, skipped))
            })
        };
        // A load that spans two stores waits until both have reached the cache.
        let half = |at: u64| {
            holding(Bytes { start: wanted.start.wrapping_add(at) & wanted.mask, size: 4, ..wanted })
        };
        let (low, high) = match holding(wanted) {
            Some(whole) => (whole, None),
            None if wanted.size == 8 => (half(0)?, Some(half(4)?)),
            None => return None,
        };
        let is_sure = |(cell, skipped): (Cell, u64), at| {
            cell.floor.saturating_add(skipped) >= access.offset.saturating_add(at)
        };
        // The second condition also keeps the halves from lying at the two ends of the memory.
        let can_trap = !(is_sure(low, 0) && high.is_none_or(|high| is_sure(high, 4)));
        if can_trap && high.is_none() && cx.target.machine.is_none() {
            cx.gate.refuse(b.offset, "the load could trap where the store did not");
            return None;
        } else if !cx.gate.allow(b.offset, "took a load's value from where it was stored") {
            return None;
        }

        let value = self.value(b.func, low.0);
        if high.is_none() && low.0.ty == ty && access.kind.is_whole() {
            return Some((value, can_trap));
        }
        let mut bits = as_bits(b, value, low.1);
        if let Some((cell, skipped)) = high {
            let value = self.value(b.func, cell);
            let [low, high] =
                [bits, as_bits(b, value, skipped)].map(|half| b.resize(half, Width::W32));
            let [low, high] = [low, high].map(|half| b.resize(half, Width::W64));
            let high = b.int_imm(IntOp::Shl, high, 32);
            bits = b.int(IntOp::Or, low, high);
        }
        Some((as_loaded(b, bits, access, ty), can_trap))
    }
}

/// An integer whose low bytes are those of `value` after the `skipped` ones.
fn as_bits(b: &mut Builder, value: Value, skipped: u64) -> Value {
    let bits = match b.func.ty(value) {
        Type::F32 => b.value(Op::Numeric(Numeric::I32ReinterpretF32), &[value], Type::I32),
        Type::F64 => b.value(Op::Numeric(Numeric::I64ReinterpretF64), &[value], Type::I64),
        _ => value,
    };
    b.int_imm(IntOp::ShrU, bits, 8 * skipped)
}

/// What `access` gives for the low bytes of `bits`. Shifts extend, since they need no feature.
fn as_loaded(b: &mut Builder, bits: Value, access: Access, ty: Type) -> Value {
    let width = if matches!(ty, Type::I32 | Type::F32) { Width::W32 } else { Width::W64 };
    let (bits, spare) = (b.resize(bits, width), u64::from(width.bits()) - 8 * access.kind.size());
    match ty {
        Type::F32 => b.value(Op::Numeric(Numeric::F32ReinterpretI32), &[bits], ty),
        Type::F64 => b.value(Op::Numeric(Numeric::F64ReinterpretI64), &[bits], ty),
        _ if spare == 0 => bits,
        _ if access.kind.extends_sign() => {
            let raised = b.int_imm(IntOp::Shl, bits, spare);
            b.int_imm(IntOp::ShrS, raised, spare)
        }
        _ => b.int_imm(IntOp::And, bits, width.mask() >> spare),
    }
}
