//! The verifier. It checks that:
//!
//! - the layout holds exactly the reachable blocks, and no edge leads to the entry;
//! - control flow is reducible;
//! - each value is defined once, where it says, and its definition dominates its uses;
//! - operands, results and edge arguments have the types that they should. Of a reference,
//!   only the hierarchy is checked here. The Wasm back end validates the rest;
//! - each terminator has the edges that its kind needs, and an exception's lead to a `Catch`.

use super::{Cfg, Dominators};
use crate::ir::{Block, Def, Flow, Function, ModuleInfo, Op, Type, Value};
use anyhow::{Context, Result, ensure};
use cranelift_entity::SecondaryMap;

pub fn verify(func: &Function, module: &ModuleInfo) -> Result<()> {
    let cfg = Cfg::new(func);
    let mut listed = func.layout.clone();
    listed.sort_by_key(|&block| cfg.rank(block));
    ensure!(listed == cfg.order(), "the layout is not the set of reachable blocks");
    ensure!(cfg.incoming(func.entry()).is_empty(), "an edge leads to the entry");
    let dominators = Dominators::new(func, &cfg);
    let mut verifier =
        Verifier { func, module, cfg: &cfg, dominators: &dominators, homes: Default::default() };
    for &block in cfg.order() {
        for edge in cfg.entries_and_back_edges(block).1 {
            ensure!(dominators.dominates(block, edge.from), "the loop at {block} is irreducible");
        }
        verifier.block(block).with_context(|| format!("in {block}"))?;
    }
    Ok(())
}

struct Verifier<'a> {
    func: &'a Function,
    module: &'a ModuleInfo<'a>,
    cfg: &'a Cfg,
    dominators: &'a Dominators,
    /// The block of each value defined so far.
    homes: SecondaryMap<Value, Option<Block>>,
}

impl Verifier<'_> {
    fn block(&mut self, block: Block) -> Result<()> {
        let func = self.func;
        for &param in &func[block].params {
            self.define(param, Def::Param(block), block)?;
        }
        for &inst in &func[block].insts {
            let data = &func[inst];
            let first = || data.args.first().map_or(Type::I32, |&arg| func.ty(arg));
            let (params, results) = data.op.signature(self.module, first);
            self.operands(block, &data.args, &params).with_context(|| format!("{}", data.op))?;
            let actual = data.results().map(|result| func.ty(result));
            ensure!(self.are_alike(actual, &results), "{} has the wrong results", data.op);
            data.results().try_for_each(|result| self.define(result, Def::Result(inst), block))?;
        }
        self.terminator(block).context("the terminator")
    }

    fn terminator(&self, block: Block) -> Result<()> {
        let (func, terminator) = (self.func, &self.func[block].terminator);
        let (params, edges) = match &terminator.flow {
            Flow::Jump => (vec![], 1),
            Flow::Branch => (vec![Type::I32], 2),
            Flow::Switch(cases) => {
                let mut slots = cases.to_vec();
                slots.sort_unstable();
                slots.dedup();
                let dense = slots.last().is_some_and(|&last| last as usize + 1 == slots.len());
                ensure!(dense, "an edge has no case");
                (vec![Type::I32], slots.len())
            }
            Flow::Catch => {
                let call = func.caught_call(block).map(|call| &func[call]);
                let call = call.filter(|call| matches!(call.op, Op::Call(_))).context("no call")?;
                for edge in terminator.edges.iter().skip(1) {
                    ensure!(func.landing(edge.to).is_some(), "{} catches nothing", edge.to);
                    let passes_result = call.results().any(|result| edge.args.contains(&result));
                    ensure!(!passes_result, "a call that throws has no results");
                }
                (vec![], terminator.edges.len().max(2))
            }
            Flow::Return => (func.results.clone(), 0),
            Flow::TailCall(callee) => {
                let (params, results) = callee.signature(self.module);
                let is_alike = self.are_alike(results.into_iter(), &func.results);
                ensure!(is_alike && !callee.throws(), "the callee returns other types");
                (params.to_vec(), 0)
            }
            Flow::Trap(_) => (vec![], 0),
        };
        ensure!(terminator.edges.len() == edges, "expected {edges} edges");
        self.operands(block, &terminator.args, &params)?;
        terminator.edges.iter().try_for_each(|edge| {
            let params: Vec<Type> = func[edge.to].params.iter().map(|&p| func.ty(p)).collect();
            self.operands(block, &edge.args, &params).with_context(|| format!("to {}", edge.to))
        })
    }

    fn are_alike(&self, actual: impl Iterator<Item = Type>, wanted: &[Type]) -> bool {
        actual.map(|ty| self.module.top(ty)).eq(wanted.iter().map(|&ty| self.module.top(ty)))
    }

    fn define(&mut self, value: Value, def: Def, block: Block) -> Result<()> {
        ensure!(self.func.def(value) == def, "{value} is not defined where it says");
        ensure!(self.homes[value].replace(block).is_none(), "{value} is defined twice");
        Ok(())
    }

    fn operands(&self, block: Block, values: &[Value], types: &[Type]) -> Result<()> {
        ensure!(values.len() == types.len(), "expected {} operands", types.len());
        for (&value, &ty) in values.iter().zip(types) {
            let is_alike = self.module.top(self.func.ty(value)) == self.module.top(ty);
            ensure!(is_alike, "{value} should be of type {ty}");
            let defined = self.func.as_const(value).is_some()
                || self.homes[value].is_some_and(|home| {
                    home == block
                        || self.dominators.provides(self.func, self.cfg, (home, value), block)
                });
            ensure!(defined, "{value} is not defined on every path to this use");
        }
        Ok(())
    }
}
