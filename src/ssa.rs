//! Turns variables, which may be set in many blocks, into SSA values and block parameters.
//!
//! The parser uses this for locals, and passes use it after they have copied a definition. Each
//! variable is solved on its own, over just the blocks where it is live, so the work is the size
//! of the live ranges and never blocks times variables.

use crate::Declined;
use crate::analysis::Cfg;
use crate::ir::{Block, Def, Function, Type, Value};
use cranelift_entity::{EntityRef, PrimaryMap, entity_impl};
use smallvec::SmallVec;

/// The most edges visited for one set of variables.
const WORK_BUDGET: usize = 100_000_000;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Variable(u32);
entity_impl!(Variable, "var");

struct VariableData {
    ty: Type,
    initial: Option<Value>,
    writes: SmallVec<(Block, Value), 2>,
    reads: SmallVec<(Block, Value), 2>,
}

#[derive(Default)]
pub struct Variables {
    variables: PrimaryMap<Variable, VariableData>,
}

impl Variables {
    /// Without an `initial` value, a write must lie on every path to a read.
    pub fn declare(&mut self, ty: Type, initial: Option<Value>) -> Variable {
        let (writes, reads) = Default::default();
        self.variables.push(VariableData { ty, initial, writes, reads })
    }

    /// Gives the variable's value at the end of `block`. The last write to a block counts.
    pub fn write(&mut self, variable: Variable, block: Block, value: Value) {
        self.variables[variable].writes.push((block, value));
    }

    /// The variable's value at the start of `block`.
    pub fn read(&mut self, func: &mut Function, variable: Variable, block: Block) -> Value {
        let data = &mut self.variables[variable];
        if data.reads.last().is_none_or(|&(last, _)| last != block) {
            data.reads.push((block, func.pending(data.ty)));
        }
        data.reads[data.reads.len() - 1].1
    }

    /// Adds the parameters that are needed, and resolves every alias in the function.
    pub fn finish(self, func: &mut Function, cfg: &Cfg) -> Result<(), Declined> {
        let mut solver = Solver {
            cfg,
            at_start: vec![None; func.block_count()],
            at_end: vec![None; func.block_count()],
            live: Vec::new(),
            work: 0,
        };
        for data in self.variables.values().filter(|data| !data.reads.is_empty()) {
            solver.solve(func, data)?;
        }
        func.resolve_aliases();
        Ok(())
    }
}

/// The tables are empty between variables.
struct Solver<'a> {
    cfg: &'a Cfg,
    at_start: Vec<Option<Value>>,
    at_end: Vec<Option<Value>>,
    live: Vec<Block>,
    work: usize,
}

impl Solver<'_> {
    fn solve(&mut self, func: &mut Function, data: &VariableData) -> Result<(), Declined> {
        for &(block, value) in &data.writes {
            self.at_end[block.index()] = Some(value);
        }
        self.find_live_blocks(data)?;

        // Every loop header is taken for a merge at first, since its back edges are not known yet.
        let mut merges = Vec::new();
        for &block in &self.live {
            let value = if block == func.entry() {
                Some(data.initial.expect("a variable is written before it is read"))
            } else if self.cfg.entries_and_back_edges(block).1.is_empty() {
                self.only_arrival(func, block, None)
            } else {
                None
            };
            self.at_start[block.index()] = Some(value.unwrap_or_else(|| {
                merges.push((block, func.pending(data.ty)));
                merges[merges.len() - 1].1
            }));
        }
        loop {
            let before = merges.len();
            self.spend(merges.iter().map(|&(block, _)| self.cfg.incoming(block).len()).sum())?;
            merges.retain(|&(block, merged)| {
                let only = self.only_arrival(func, block, Some(merged));
                only.inspect(|&only| func.alias(merged, only)).is_none()
            });
            if merges.len() == before {
                break;
            }
            // A nest of loops unravels from the inside, and a row of them from the front.
            merges.reverse();
        }
        for (block, merged) in merges {
            let param = func.add_param(block, data.ty);
            func.alias(merged, param);
            for &edge in self.cfg.incoming(block) {
                func[edge].args.push(self.leaving(edge.from));
            }
        }

        for &(block, read) in data.reads.iter().filter(|(block, _)| self.cfg.reaches(*block)) {
            debug_assert_eq!(func.def(read), Def::Pending);
            func.alias(read, self.at_start[block.index()].expect("a live block"));
        }
        self.live.drain(..).for_each(|block| self.at_start[block.index()] = None);
        data.writes.iter().for_each(|(block, _)| self.at_end[block.index()] = None);
        Ok(())
    }

    /// Lists the blocks at whose start the variable is live, in reverse postorder.
    fn find_live_blocks(&mut self, data: &VariableData) -> Result<(), Declined> {
        let (cfg, mark) = (self.cfg, data.reads[0].1);
        let mut work: Vec<Block> = data.reads.iter().map(|&(block, _)| block).collect();
        while let Some(block) = work.pop() {
            if cfg.reaches(block) && self.at_start[block.index()].replace(mark).is_none() {
                self.live.push(block);
                self.spend(cfg.incoming(block).len())?;
                let sources = cfg.incoming(block).iter().map(|edge| edge.from);
                work.extend(sources.filter(|source| self.at_end[source.index()].is_none()));
            }
        }
        self.live.sort_unstable_by_key(|&block| cfg.rank(block));
        Ok(())
    }

    fn leaving(&self, block: Block) -> Value {
        self.at_end[block.index()].or(self.at_start[block.index()]).expect("a live block")
    }

    /// The one value that all edges into `block` bring, apart from `own`.
    fn only_arrival(&self, func: &mut Function, block: Block, own: Option<Value>) -> Option<Value> {
        let arrivals = self.cfg.incoming(block).iter().map(|e| func.resolve(self.leaving(e.from)));
        let mut arrivals = arrivals.filter(|&value| Some(value) != own);
        let first = arrivals.next()?;
        arrivals.all(|value| value == first).then_some(first)
    }

    fn spend(&mut self, work: usize) -> Result<(), Declined> {
        self.work += work;
        if self.work > WORK_BUDGET { Err(Declined::Budget("live ranges")) } else { Ok(()) }
    }
}
