//! Keeps in values what a scalar loop loads again and again from one place, or from a global.
//!
//! LLVM has to repeat such a load, since another store might change the place. The guard shows that
//! none does in this strip and loads it once. A store to the cell itself gives the next value, and
//! is still made. So memory is never behind, and no trap or exit has anything to write back.

use super::build::{Build, Strip};
use super::overlap::Overlaps;
use super::plan::Plan;
use super::streams::{Member, Stream};
use crate::ir::{Block, Function, Inst, Op, State, Value, Width};
use crate::ssa::{Variable, Variables};
use std::cmp::Reverse;

/// The most integer cells, and the most others. Each takes a register.
const MOST_CELLS: [usize; 2] = [4, 8];
/// The most tests in the guard for a cell that is stored, and for one that only saves a load.
const MOST_TESTS: [usize; 2] = [6, 2];

pub struct Cell {
    /// Not empty. All are alike.
    pub loads: Vec<Inst>,
    pub stores: Vec<Inst>,
    is_global: bool,
}

impl Cell {
    pub fn has(&self, inst: Inst) -> bool {
        self.loads.contains(&inst) || self.stores.contains(&inst)
    }

    /// Its stream and its first load, unless it is a global.
    fn locate<'s>(&self, streams: &'s [Stream]) -> Option<(usize, &'s Member)> {
        let find = |stream: &'s Stream| stream.members.iter().find(|m| m.inst == self.loads[0]);
        streams.iter().enumerate().find_map(|(at, stream)| Some((at, find(stream)?)))
    }
}

fn has_stores(stream: &Stream) -> bool {
    stream.members.iter().any(|member| member.access.kind.is_store())
}

/// `plan` has a stream for every access that can have one.
pub fn find(func: &Function, plan: &Plan) -> Vec<Cell> {
    let is_member = |inst| plan.streams.iter().flat_map(|s| &s.members).any(|m| m.inst == inst);
    let is_stray = |inst: Inst| {
        let op = func[inst].op;
        let is_poll = matches!(op, Op::FuelCheck | Op::EpochCheck);
        !is_poll && op.effects().writes.overlaps(State::MEMORY) && !is_member(inst)
    };
    let mut cells = in_globals(func, plan);
    if !plan.region.insts(func).any(is_stray) {
        let stored = plan.streams.iter().filter(|stream| has_stores(stream)).count();
        for stream in plan.streams.iter().filter(|s| s.step.is_zero() && !s.layout.shared) {
            let tests = stored - usize::from(has_stores(stream));
            let is_cheap = |cell: &Cell| {
                let is_steady = plan.steady.loads().any(|load| cell.has(load));
                tests <= MOST_TESTS[usize::from(cell.stores.is_empty() && !is_steady)]
            };
            cells.extend(in_stream(stream).filter(is_cheap));
        }
    }
    // Those that the plan rests on go first, and then those that break a chain through memory.
    cells.sort_by_key(|cell| {
        Reverse((plan.steady.loads().any(|load| cell.has(load)), !cell.stores.is_empty()))
    });
    let mut room = MOST_CELLS;
    cells.retain(|cell| {
        let ty = func.ty(func[cell.loads[0]].result());
        let room = &mut room[usize::from(Width::of(ty).is_none())];
        !ty.is_reference_type() && room.checked_sub(1).map(|less| *room = less).is_some()
    });
    cells
}

/// Two imported globals may be one, so a cell is a global that is the only one to be set, if any is.
fn in_globals(func: &Function, plan: &Plan) -> Vec<Cell> {
    let with = |op: Op| Vec::from_iter(plan.region.insts(func).filter(|&inst| func[inst].op == op));
    let sets = plan.region.insts(func).filter(|&inst| matches!(func[inst].op, Op::GlobalSet(_)));
    let (sets, mut cells) = (sets.count(), Vec::<Cell>::new());
    for inst in plan.region.insts(func) {
        if let Op::GlobalGet(global) = func[inst].op
            && !cells.iter().any(|cell| cell.has(inst))
        {
            let (loads, stores) = (with(func[inst].op), with(Op::GlobalSet(global)));
            cells.push(Cell { loads, stores, is_global: true });
        }
    }
    cells.retain(|cell| cell.stores.len() == sets);
    cells
}

/// The loads of a stream that does not move, where every store of it that can touch them gives
/// exactly the value that they would load.
fn in_stream(stream: &Stream) -> impl Iterator<Item = Cell> {
    let is_like = |a: &Member, b: &Member| {
        a.varying.is_empty() && (a.displacement, a.access.kind) == (b.displacement, b.access.kind)
    };
    stream.members.iter().filter_map(move |load| {
        let (kind, start) = (load.access.kind, load.displacement);
        let loads =
            Vec::from_iter(stream.members.iter().filter(|m| is_like(m, load)).map(|m| m.inst));
        if kind.operand().is_some() || loads.first() != Some(&load.inst) {
            return None;
        }
        let touches = |store: &&Member| {
            let end = store.displacement + store.access.kind.size();
            let is_near = store.displacement < start + kind.size() && start < end;
            store.access.kind.is_store() && (is_near || !store.varying.is_empty())
        };
        let replaces = |store: &Member| {
            let is_whole = kind.is_whole() && store.access.kind.is_whole();
            let fits = is_whole && store.access.kind.operand() == kind.result();
            (fits && store.varying.is_empty() && store.displacement == start).then_some(store.inst)
        };
        let stores = stream.members.iter().filter(touches).map(replaces).collect::<Option<_>>()?;
        Some(Cell { loads, stores, is_global: false })
    })
}

/// Whether the guard needs the stream's addresses on account of the cells.
pub fn concerns(cells: &[Cell], stream: &Stream) -> bool {
    stream.members.iter().any(|member| cells.iter().any(|cell| cell.has(member.inst)))
        || (has_stores(stream) && cells.iter().any(|cell| !cell.is_global))
}

/// What keeps the stores of other streams away from the cells.
pub fn overlaps(cells: &[Cell], streams: &[Stream]) -> Overlaps {
    let mut overlaps = Overlaps::default();
    for (home, load) in cells.iter().filter_map(|cell| cell.locate(streams)) {
        let others = streams.iter().enumerate().filter(|&(at, s)| at != home && has_stores(s));
        for (other, stream) in others {
            if stream.step.is_zero() {
                let (start, size) = (load.displacement as i64, load.access.kind.size() as i64);
                let span = stream.round_span(1) as i64;
                overlaps.forbid([home, other], start - (span - 1)..=start + (size - 1));
            } else {
                overlaps.keep_apart([home, other]);
            }
        }
    }
    overlaps
}

impl Build<'_> {
    /// At the end of the guard. Gives a variable for each cell.
    pub fn load_cells(&mut self, strip: &Strip) -> Vec<Variable> {
        let (plan, b, variables) = (self.plan, &mut self.guard.b, &mut self.editor.variables);
        let load = |cell: &Cell| {
            let (op, ty) = (b.func[cell.loads[0]].op, b.func.ty(b.func[cell.loads[0]].result()));
            let first = match cell.locate(&plan.streams) {
                Some((at, load)) => plan.streams[at].load(
                    b,
                    load.access.kind,
                    (strip.pointers[at], load.displacement),
                ),
                None => b.value(op, &[], ty),
            };
            let variable = variables.declare(ty, None);
            variables.write(variable, b.block, first);
            variable
        };
        plan.cells.iter().map(load).collect()
    }
}

/// The cells' values on the way through one block of the fast copy.
pub struct Held<'a> {
    cells: &'a [Cell],
    variables: &'a [Variable],
    block: Block,
    stored: Vec<Option<Value>>,
}

impl<'a> Held<'a> {
    pub fn new(cells: &'a [Cell], variables: &'a [Variable], block: Block) -> Self {
        Held { cells, variables, block, stored: vec![None; cells.len()] }
    }

    /// Takes note of `inst`, the next in the block and a copy of `model`. If it loads a cell, it is
    /// given that value and is not needed.
    pub fn serves(
        &mut self,
        func: &mut Function,
        ssa: &mut Variables,
        model: Inst,
        inst: Inst,
    ) -> bool {
        let Some(at) = self.cells.iter().position(|cell| cell.has(model)) else { return false };
        let is_load = self.cells[at].loads.contains(&model);
        if is_load {
            let value =
                self.stored[at].unwrap_or_else(|| ssa.read(func, self.variables[at], self.block));
            func.alias(func[inst].result(), value);
        } else {
            let value = *func[inst].args.last().expect("a value to store");
            ssa.write(self.variables[at], self.block, value);
            self.stored[at] = Some(value);
        }
        is_load
    }
}
