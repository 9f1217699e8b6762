//! Decides whether a nest can go through its columns a tile at a time. Nothing is changed here.

use super::super::lanes::size_of;
use super::super::masks::is_comparison;
use super::classes::{Class, Classes, Form, form};
use crate::analysis::{Atom, Cfg, Induction, Linear, Loop, Loops};
use crate::ir::{Access, Addressing, Block, Def, Flow, Function, Inst, Op, Type, Value, Width};
use crate::passes::version::Refusal;
use crate::passes::version::exits::{self, Exit, Test};
use crate::passes::version::region::Region;
use rustc_hash::FxHashSet;

const LARGEST_NEST: usize = 400;
/// The most pairs of sites that the verdict has to keep apart.
const MOST_PAIRS: usize = 72;
/// An inner loop whose stores are no further apart than this runs along a row, not down a column.
const ROW_STEP: u64 = 64;

const NO_COLUMNS: Refusal = "no inner loop stores down a column";
const IRREGULAR: Refusal = "the columns may take different paths";

/// A loop that is left only by a counted test in its latch.
pub struct Counted {
    pub region: Region,
    pub induction: Induction,
    pub exit: Exit,
}

/// The accesses with one address in one inner loop, or outside them.
pub struct Site {
    pub leaf: Option<usize>,
    /// The blocks that make it, if it is outside.
    pub blocks: Vec<Block>,
    pub index: Linear,
    /// From one inner iteration to the next.
    pub step: Linear,
    pub offset: u64,
    pub size: u64,
    /// Whether each column has its own element. If not, all have the same.
    pub has_lanes: bool,
    pub stores: bool,
}

pub struct Survey {
    pub outer: Counted,
    pub leaves: Vec<Counted>,
    pub classes: Classes,
    /// For each of the header's parameters, how far it moves in a column. For fuel that is zero.
    pub steps: Vec<u64>,
    /// The slot of the parameter that holds the fuel counter.
    pub fuel: Option<usize>,
    pub has_epochs: bool,
    pub sites: Vec<Site>,
    pub memory: u32,
    /// The bytes in a lane.
    pub element: usize,
    /// The values that a tile has to compute.
    pub needed: FxHashSet<Value>,
    pub size: usize,
}

impl Counted {
    fn new(func: &Function, cfg: &Cfg, blocks: &[Block]) -> Result<Counted, Refusal> {
        let &[entry, back_edge] = cfg.incoming(blocks[0]) else { panic!("a canonical loop") };
        let (slow, spine) = (blocks.to_vec(), vec![back_edge.from]);
        let region = Region { blocks: slow.clone(), slow, spine, entry, back_edge };
        let mut before_latch = blocks.iter().filter(|&&block| block != back_edge.from);
        if before_latch
            .any(|&block| func[block].terminator.successors().any(|to| !region.contains(to)))
        {
            return Err("a loop of the nest can end at any time");
        }
        let induction = Induction::new(func, cfg, blocks, &[]);
        let exit =
            exits::find(func, &induction, &region).pop().filter(|it| it.is_plain(func, &induction));
        let exit =
            exit.filter(|exit| exit.test.sums().iter().all(|sum| keeps_step(&induction, sum)));
        Ok(Counted { exit: exit.ok_or("a loop of the nest is not counted")?, region, induction })
    }
}

fn keeps_step(induction: &Induction, sum: &Linear) -> bool {
    Test::against_wrapping(induction, sum).is_empty()
}

fn access(func: &Function, inst: Inst) -> Option<Access> {
    if let Op::Access(access) = func[inst].op { Some(access) } else { None }
}

impl Survey {
    /// The loops in `outer` are leaves.
    pub fn new(func: &Function, cfg: &Cfg, loops: &Loops, outer: Loop) -> Result<Survey, Refusal> {
        let mut blocks = loops.all_blocks(outer);
        blocks.sort_unstable_by_key(|&block| cfg.rank(block));
        let insts = || blocks.iter().flat_map(|&block| func[block].insts.iter().copied());
        let is_plain = |inst: Inst| match func[inst].op {
            Op::Access(access) => access.addressing == Addressing::Index && !access.shared,
            Op::FuelCheck | Op::EpochCheck | Op::GlobalGet(_) => true,
            _ => func.effects(inst).is_pure(),
        };
        if insts().count() > LARGEST_NEST || !insts().all(is_plain) {
            return Err("the nest is large, makes a call or has an operator that can trap");
        }
        let is_inner = |block: &&Block| loops.of(**block) != Some(outer);
        let mut inner = blocks.iter().filter(is_inner).flat_map(|&block| &func[block].insts);
        let store = inner.find_map(|&inst| access(func, inst).filter(|a| a.kind.is_store()));
        let Access { memory, kind, .. } = store.ok_or(NO_COLUMNS)?;

        let counted = |&this: &Loop| Counted::new(func, cfg, loops.own_blocks(this));
        let leaves: Vec<_> = loops.children(outer).iter().map(counted).collect::<Result<_, _>>()?;
        let is_straight = |leaf: &Counted| {
            let is_jump = |block: Block| func[block].terminator.flow == Flow::Jump;
            leaf.region.blocks.iter().all(|&block| block == leaf.exit.block || is_jump(block))
        };
        if !leaves.iter().all(is_straight) {
            return Err("an inner loop has branches");
        }
        let outer = Counted::new(func, cfg, &blocks)?;
        let check = insts().find(|&inst| func[inst].op == Op::FuelCheck);
        let fuel = check
            .map(|check| fuel_slot(func, cfg, blocks[0], func[check].args[0]).ok_or(IRREGULAR));
        let fuel = fuel.transpose()?;
        let step = |(slot, &param): (usize, &Value)| match outer.induction.atom(param) {
            _ if Some(slot) == fuel => Some(0),
            Atom::Counter { step } => step.terms.is_empty().then_some(step.constant),
            _ => None,
        };
        let steps: Option<Vec<_>> = func[blocks[0]].params.iter().enumerate().map(step).collect();
        let steps =
            steps.ok_or("a column depends on the one before, or they are not evenly spaced")?;
        let recurrences = leaves.iter().flat_map(|leaf| {
            let is_counter =
                |param: &Value| matches!(leaf.induction.atom(*param), Atom::Counter { .. });
            func[leaf.region.header()]
                .params
                .iter()
                .copied()
                .filter(move |param| !is_counter(param))
        });
        let classes = Classes::find(func, cfg, &blocks, &steps, &recurrences.collect());

        let mut survey = Survey {
            classes: classes.ok_or(IRREGULAR)?,
            has_epochs: insts().any(|inst| func[inst].op == Op::EpochCheck),
            size: insts().count() + blocks.len(),
            element: kind.size() as usize,
            sites: Vec::new(),
            needed: FxHashSet::default(),
            outer,
            leaves,
            steps,
            fuel,
            memory,
        };
        survey.find_sites(func)?;
        survey.find_needed(func, cfg)?;
        Ok(survey)
    }

    pub fn header(&self) -> Block {
        self.outer.region.header()
    }

    /// Each store with each other site, once.
    pub fn pairs(&self) -> impl Iterator<Item = [usize; 2]> {
        let all = (0..self.sites.len()).flat_map(|a| (0..self.sites.len()).map(move |b| [a, b]));
        all.filter(|&[a, b]| self.sites[a].stores && (a < b || !self.sites[b].stores))
    }

    /// About how many instructions decide on the tiles.
    pub fn guard_cost(&self) -> usize {
        self.size + 20 * (self.sites.len() + self.pairs().count())
    }

    pub fn growth(&self) -> usize {
        self.guard_cost() + 4 * self.size
    }

    fn find_sites(&mut self, func: &Function) -> Result<(), Refusal> {
        for &block in &self.outer.region.blocks {
            let leaf = self.leaves.iter().position(|leaf| leaf.region.contains(block));
            for &inst in &func[block].insts {
                let Some(Access { kind, offset, memory, .. }) = access(func, inst) else {
                    continue;
                };
                let (address, size) = (func[inst].args[0], kind.size());
                let has_lanes = match self.classes.of(address) {
                    Class::Index(0) if !kind.is_store() => false,
                    Class::Index(step) if step == size && size == self.element as u64 => true,
                    _ => return Err("an access does not go from one column to the next"),
                };
                if memory != self.memory
                    || offset >> 31 != 0
                    || (has_lanes && (!kind.is_whole() || size > 8))
                {
                    return Err("the columns' elements are not whole numbers of one size");
                }
                let (index, step) = match leaf.map(|leaf| &self.leaves[leaf].induction) {
                    Some(induction) => {
                        let index = induction.sum(func, address);
                        let step = induction.step(&index).filter(|_| keeps_step(induction, &index));
                        (index, step.ok_or("an address has no stride")?)
                    }
                    None => {
                        let width = func.width(address);
                        (Linear::value(width, address), Linear::constant(width, 0))
                    }
                };
                let is_same = |site: &Site| {
                    (site.leaf, &site.index, site.offset, site.size) == (leaf, &index, offset, size)
                };
                let at = self.sites.iter().position(is_same).unwrap_or_else(|| {
                    let (blocks, stores) = Default::default();
                    self.sites.push(Site {
                        leaf,
                        blocks,
                        index,
                        step,
                        offset,
                        size,
                        has_lanes,
                        stores,
                    });
                    self.sites.len() - 1
                });
                self.sites[at].stores |= kind.is_store();
                self.sites[at].blocks.push(block);
            }
        }
        let moving = || self.sites.iter().filter(|site| site.stores && !site.step.is_zero());
        let is_along_row =
            |site: &Site| site.step.as_signed().is_some_and(|s| s.unsigned_abs() < ROW_STEP);
        if moving().next().is_none() || moving().any(is_along_row) {
            return Err(NO_COLUMNS);
        }
        (self.pairs().count() <= MOST_PAIRS).then_some(()).ok_or("too many streams might overlap")
    }

    /// Goes back from the stores and the branches, and refuses what lanes cannot do.
    fn find_needed(&mut self, func: &Function, cfg: &Cfg) -> Result<(), Refusal> {
        const NO_FORM: Refusal = "an operator has no vector form for these elements";
        let (Counted { region, .. }, classes) = (&self.outer, &self.classes);
        let is_mask = |value| {
            classes.of(value) == Class::Vector
                && func.producer(value).is_some_and(|i| is_comparison(i.op))
        };
        let is_data = |&value: &Value| {
            let ty = func.ty(value);
            let is_number = Width::of(ty).is_some() || matches!(ty, Type::F32 | Type::F64);
            is_number && size_of(ty) == self.element && !is_mask(value)
        };
        let mut work = Vec::new();
        for &block in region.blocks.iter().filter(|&&block| block != self.outer.exit.block) {
            work.extend(&func[block].terminator.args);
        }
        let fuel = self.fuel.map(|slot| func[region.back_edge].args[slot]);
        if work.iter().chain(&fuel).any(|&value| classes.of(value) != Class::Index(0)) {
            return Err(IRREGULAR);
        }
        for store in
            region.insts(func).filter(|&i| access(func, i).is_some_and(|a| a.kind.is_store()))
        {
            is_data(&func[store].args[1]).then_some(()).ok_or(NO_FORM)?;
            work.extend(&func[store].args);
        }
        while let Some(value) = work.pop() {
            if !classes.is_in_nest(value) || !self.needed.insert(value) {
                continue;
            }
            let (args, op) = match func.def(value) {
                Def::Param(block) if block == region.header() => continue,
                Def::Param(block) => {
                    let (edges, slot) = (cfg.incoming(block).iter(), func.param_slot(value));
                    (Vec::from_iter(edges.map(|&edge| func[edge].args[slot])), None)
                }
                Def::Result(inst) => (func[inst].args.to_vec(), Some(func[inst].op)),
                _ => unreachable!("a value of the nest"),
            };
            let fits = match op {
                _ if classes.of(value) != Class::Vector => true,
                Some(Op::Access(_)) => true,
                None => args.iter().all(is_data),
                Some(op) => match form(op, self.element).ok_or(NO_FORM)? {
                    Form::Plain(_) => is_data(&value) && args.iter().all(is_data),
                    Form::Compare { .. } => args.iter().all(is_data),
                    Form::Shift(_) => is_data(&args[0]) && classes.of(args[1]).is_scalar(),
                    Form::Select => {
                        args[..2].iter().all(is_data)
                            && (is_mask(args[2]) || classes.of(args[2]).is_scalar())
                    }
                },
            };
            fits.then_some(()).ok_or(NO_FORM)?;
            work.extend(args);
        }
        Ok(())
    }
}

/// Follows the fuel counter back to the parameter of `header` that it comes from.
fn fuel_slot(func: &Function, cfg: &Cfg, header: Block, mut counter: Value) -> Option<usize> {
    loop {
        counter = match func.def(counter) {
            Def::Param(block) if block == header => return Some(func.param_slot(counter)),
            Def::Param(block) => func[*cfg.incoming(block).first()?].args[func.param_slot(counter)],
            Def::Result(inst) => *func[inst].args.first()?,
            _ => return None,
        };
    }
}
