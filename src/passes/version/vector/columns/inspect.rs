//! Runs through the first column without touching memory. Each inner loop is counted, and only its
//! last iteration is made, for the values that it leaves. All columns take this same path.

use super::survey::{Counted, Site};
use super::{Build, TILE};
use crate::analysis::EdgeId;
use crate::ir::{
    Block, Builder, Cmp, Const, Edge, IntOp, Numeric, Op, Terminator, Type, Value, Width,
};
use crate::passes::edit::Replica;
use crate::passes::version::guard::Guard;
use crate::ssa::Variable;

/// The most columns in one run of tiles. This keeps the verdict's arithmetic from overflowing.
const MOST_COLUMNS: u64 = 1 << 24;

/// Of the first column. All are `i64` values.
pub struct Findings {
    /// For each site: its first index, its step, and how often it is made, which may be never.
    pub sites: Vec<[Value; 3]>,
    /// The iterations of each inner loop, or all ones if they could not be counted.
    pub iterations: Vec<Value>,
    pub fuel: Option<Value>,
}

impl Build<'_> {
    /// The whole tiles that come before the outer loop's last iteration.
    pub fn count_tiles(&mut self) -> Value {
        let columns = self.survey.outer.exit.test.count(&mut self.guard);
        let most = self.guard.b.i64(MOST_COLUMNS);
        let columns = self.guard.min(columns, most);
        let tiles = self.guard.b.int_imm(IntOp::DivU, columns, TILE);
        let none = self.guard.b.compare_imm(Cmp::Eq, tiles, 0);
        self.give_up_if(none);
        tiles
    }

    pub fn inspect(&mut self) -> Findings {
        let (survey, region, here) = (self.survey, &self.survey.outer.region, self.guard.b.block);
        let copy = Replica::new(self.guard.b.func, &region.blocks);
        let (zero, one) = (self.guard.b.i64(0), self.guard.b.i64(1));
        let mut declare = |_| {
            let variable = self.editor.variables.declare(Type::I64, None);
            self.editor.variables.write(variable, here, zero);
            variable
        };
        let sites = Vec::from_iter(survey.sites.iter().map(|_| [(); 3].map(&mut declare)));
        let iterations = Vec::from_iter(survey.leaves.iter().map(|_| declare(())));
        for &block in &region.blocks {
            self.editor.place_before(region.header(), copy.block(block));
            self.keep_arithmetic(copy.block(block));
        }
        let first = Edge::new(copy.block(region.header()), &self.start);
        self.guard.b.func[here].terminator = Terminator::jump(first);

        for (site, &[index, _, times]) in survey.sites.iter().zip(&sites) {
            for block in site.blocks.iter().filter(|_| site.leaf.is_none()).map(|&b| copy.block(b))
            {
                let address = copy.value(site.index.terms[0].0);
                let address = Builder::new(self.guard.b.func, block).resize(address, Width::W64);
                self.editor.variables.write(index, block, address);
                self.editor.variables.write(times, block, one);
            }
        }
        for (number, leaf) in survey.leaves.iter().enumerate() {
            let own = survey.sites.iter().zip(&sites).filter(|(site, _)| site.leaf == Some(number));
            self.skip_to_last_iteration(leaf, &copy, own, iterations[number]);
        }

        let (end, b) = (self.new_block(), &mut self.guard.b);
        let back_edge = EdgeId { from: copy.block(region.back_edge.from), ..region.back_edge };
        let fuel = survey.fuel.map(|slot| (b.func[back_edge].args[slot], self.start[slot]));
        b.func[back_edge.from].terminator = Terminator::jump(Edge::new(end, &[]));
        b.block = end;
        let fuel = fuel.map(|(after, before)| b.int(IntOp::Sub, after, before));
        let mut read = |variable| self.editor.variables.read(b.func, variable, end);
        let sites = sites.into_iter().map(|site| site.map(&mut read)).collect();
        Findings { sites, iterations: iterations.into_iter().map(read).collect(), fuel }
    }

    /// What is loaded decides no address and no branch, so any value can stand for it.
    fn keep_arithmetic(&mut self, block: Block) {
        let func = &mut *self.guard.b.func;
        for inst in std::mem::take(&mut func[block].insts) {
            match func[inst].op {
                Op::FuelCheck => func.alias(func[inst].result(), func[inst].args[0]),
                Op::EpochCheck => {}
                Op::Access(_) => func[inst].results().for_each(|loaded| {
                    let zero = func.constant(Const::from_bits(func.ty(loaded), 0));
                    func.alias(loaded, zero);
                }),
                _ => func[block].insts.push(inst),
            }
        }
    }

    fn skip_to_last_iteration<'s>(
        &mut self,
        Counted { region, induction, exit }: &Counted,
        copy: &Replica,
        sites: impl Iterator<Item = (&'s Site, &'s [Variable; 3])>,
        iterations: Variable,
    ) {
        let (func, variables) = (&mut *self.guard.b.func, &mut self.editor.variables);
        let entry = EdgeId { from: copy.block(region.entry.from), ..region.entry };
        let params = func[region.header()].params.clone();
        let in_nest =
            self.survey.outer.region.blocks.iter().flat_map(|&block| func.values_in(block));
        let copies = in_nest.map(|value| (value, copy.value(value)));
        let now = copies.chain(params.iter().copied().zip(func[entry].args.clone())).collect();
        let mut guard = Guard {
            b: Builder::new(func, entry.from),
            induction,
            now,
            hardened: false,
            portable: false,
        };

        let (count, most) = (exit.test.count(&mut guard), guard.b.i64(u64::MAX - 1));
        let count = guard.min(count, most);
        let times = guard.b.int_imm(IntOp::Add, count, 1);
        for (site, places) in sites {
            let (index, mut step) = (guard.evaluate_wide(&site.index), guard.evaluate(&site.step));
            if site.step.width == Width::W32 {
                step = guard.b.value(Op::Numeric(Numeric::I64ExtendI32S), &[step], Type::I64);
            }
            for (&variable, value) in places.iter().zip([index, step, times]) {
                variables.write(variable, entry.from, value);
            }
        }
        let last = guard.counters_after(&params, count);
        guard.now.extend(last);
        guard.b.func[entry].args = params.iter().map(|param| guard.now[param]).collect();
        // A count can be too low, as when a `!=` exit is jumped over.
        let (ends, all_ones) = (exit.test.fails(&mut guard), guard.b.i64(u64::MAX));
        variables.write(iterations, entry.from, guard.choose(ends, times, all_ones));

        let latch = &mut func[copy.block(exit.block)].terminator;
        *latch = Terminator::jump(latch.edges[1 - exit.stay].clone());
    }
}
