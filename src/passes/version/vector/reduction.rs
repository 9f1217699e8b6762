//! Carried integers that only gather terms, by an operator for which order does not matter.
//!
//! Each lane gathers some of the terms, and the lanes are combined after the strip. Floats never
//! qualify: their order shows.

use super::graph::{Form, Graph, Id};
use super::interval::Interval;
use super::lanes;
use crate::ir::{Cmp, IntOp, Numeric, Op, Type, Width};
use rustc_hash::FxHashMap;

#[derive(Clone, Copy, PartialEq)]
pub enum Combine {
    Int(IntOp),
    Pick(Cmp),
}

#[derive(Clone, Copy, PartialEq)]
pub struct Term {
    pub node: Id,
    /// Only in a sum.
    pub is_subtracted: bool,
}

pub struct Reduction {
    pub combine: Combine,
    pub ty: Type,
    /// What an iteration adds, apart from `steady`.
    pub terms: Vec<Term>,
    /// The part of a sum that is the same in every iteration.
    pub steady: Option<Id>,
}

impl Combine {
    pub fn identity(self, ty: Type) -> u64 {
        let sign = Width::of(ty).expect("an integer").sign_bit();
        match self {
            Combine::Int(IntOp::And) | Combine::Pick(Cmp::LtU) => u64::MAX,
            Combine::Int(IntOp::Mul) => 1,
            Combine::Pick(Cmp::LtS) => sign - 1,
            Combine::Pick(Cmp::GtS) => sign,
            _ => 0,
        }
    }

    /// The operator that does it in each lane of this many bytes.
    pub fn on_lanes(self, width: usize) -> Option<Numeric> {
        match self {
            Combine::Int(op) => lanes::arithmetic(op, width),
            Combine::Pick(cmp) => lanes::pick(cmp, width),
        }
    }

    fn of(graph: &Graph, id: Id) -> Option<Combine> {
        match graph[id].form {
            Form::Apply(Op::Int(IntOp::Sub, _)) => Some(Combine::Int(IntOp::Add)),
            Form::Apply(Op::Int(op, _)) if op.commutes() => Some(Combine::Int(op)),
            Form::Pick(cmp) => Some(Combine::Pick(cmp)),
            _ => None,
        }
    }

    fn fold(self, graph: &mut Graph, terms: &[Term], ty: Type) -> Id {
        let mut total = None;
        for &Term { node, is_subtracted } in terms {
            total = Some(match (self, total) {
                _ if is_subtracted => {
                    let total = total.unwrap_or_else(|| graph.int(ty, 0));
                    graph.arithmetic(IntOp::Sub, total, node)
                }
                (_, None) => node,
                (Combine::Int(op), Some(total)) => graph.arithmetic(op, total, node),
                (Combine::Pick(cmp), Some(total)) => graph.pick(cmp, total, node),
            });
        }
        total.unwrap_or_else(|| graph.int(ty, self.identity(ty)))
    }
}

impl Reduction {
    /// Reads `next` as `now` combined with terms.
    pub fn find(graph: &mut Graph, now: Id, next: Id) -> Option<Reduction> {
        let ty = Width::of(graph[now].ty)?.ty();
        let mut search = Search { graph, now, combine: None, chains: FxHashMap::default() };
        let (terms, combine) = (search.chain(next)?, search.combine?);
        let is_steady =
            |term: &Term| combine == Combine::Int(IntOp::Add) && graph[term.node].is_uniform;
        let (steady, terms): (Vec<Term>, _) = terms.into_iter().partition(is_steady);
        let steady = (!steady.is_empty()).then(|| combine.fold(graph, &steady, ty));
        Some(Reduction { combine, ty, terms, steady })
    }

    /// For a sum of `i64` terms that are small: the most iterations whose total fits in an `i32`.
    pub fn narrow_for(&self, graph: &Graph) -> Option<u64> {
        let size = |Interval { low, high }| high.max(-low);
        let most: i128 = self.terms.iter().map(|term| size(graph[term.node].interval)).sum();
        let is_small =
            self.ty == Type::I64 && self.combine == Combine::Int(IntOp::Add) && most < 1 << 18;
        is_small.then(|| (i128::from(i32::MAX) / most.max(1)) as u64)
    }
}

struct Search<'a> {
    graph: &'a mut Graph,
    now: Id,
    combine: Option<Combine>,
    chains: FxHashMap<Id, Vec<Term>>,
}

impl Search<'_> {
    fn chain(&mut self, id: Id) -> Option<Vec<Term>> {
        if id == self.now {
            return Some(Vec::new());
        }
        if let Some(terms) = self.chains.get(&id) {
            return Some(terms.clone());
        }
        let is_free = |id: Id| self.graph[id].carried == 0;
        let is_difference = self.graph.operands(id, IntOp::Sub).is_some();
        let terms = match (&self.graph[id].form, &self.graph[id].args[..]) {
            // Both arms go on from one point, so they differ only in their last terms.
            (Form::Apply(Op::Select), &[a, b, condition]) if is_free(condition) => {
                let (mut terms, others, ty) = (self.chain(a)?, self.chain(b)?, self.graph[id].ty);
                let common = terms.iter().zip(&others).take_while(|(a, b)| a == b).count();
                let combine = self.combine?;
                let [a, b] =
                    [&terms, &others].map(|arm| combine.fold(self.graph, &arm[common..], ty));
                terms.truncate(common);
                terms.push(Term { node: self.graph.select(condition, a, b), is_subtracted: false });
                terms
            }
            (_, &[a, b]) if is_free(b) || (is_free(a) && !is_difference) => {
                let (link, node) = if is_free(b) { (a, b) } else { (b, a) };
                let combine = Combine::of(self.graph, id)?;
                if *self.combine.get_or_insert(combine) != combine {
                    return None;
                }
                let mut terms = self.chain(link)?;
                self.flatten(Term { node, is_subtracted: is_difference }, &mut terms)?;
                terms
            }
            _ => return None,
        };
        self.chains.insert(id, terms.clone());
        Some(terms)
    }

    /// Takes apart a term that LLVM made by combining several.
    fn flatten(&self, term: Term, terms: &mut Vec<Term>) -> Option<()> {
        const MOST_TERMS: usize = 256;
        let (graph, mut work) = (&*self.graph, vec![term]);
        while let Some(Term { node, is_subtracted }) = work.pop() {
            if !graph[node].is_uniform
                && Combine::of(graph, node) == self.combine
                && graph.operands(node, IntOp::Sub).is_none()
            {
                work.extend(graph[node].args.iter().map(|&node| Term { node, is_subtracted }));
            } else {
                terms.push(Term { node, is_subtracted });
            }
            if terms.len() > MOST_TERMS {
                return None;
            }
        }
        Some(())
    }
}
