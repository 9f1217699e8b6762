//! Leaves a value on the stack from its `local.set` to a later `local.get`, across statements and
//! whole scopes.
//!
//! The two have to be in the same scope, with the stack empty after the one and before the other,
//! and with no write of the local between them. Then whatever runs between leaves the value alone,
//! or branches out of the scope and discards it. The set becomes a `local.tee`, or goes if nothing
//! else reads the value. A `block` can open anywhere in its first node, so it makes way.

use super::flat::{Exit, Node};
use super::locals::Locals;
use super::scopes::{Kind, Scope};
use super::tidy::Uses;
use super::trees::Step;
use crate::ir::{Def, Function, Op};
use std::ops::Range;

/// How many sets are remembered.
const MOST_CANDIDATES: usize = 12;
/// The reads of a node at which more scopes open are left alone, which keeps the time linear.
const MOST_OPENINGS: usize = 256;

/// A node, and a step in its code.
type Point = (usize, usize);

#[derive(Clone, Copy)]
struct Candidate {
    local: u32,
    set: Point,
}

pub fn settle(
    func: &Function,
    uses: &Uses,
    locals: &Locals,
    nodes: &mut [Node],
    scopes: &mut [Scope],
) {
    let (candidates, open) = Default::default();
    let mut walk = Walk { func, uses, locals, nodes, scopes, candidates, open };
    let mut unopened = 0;
    for index in 0..walk.nodes.len() {
        walk.close_scopes(index);
        let own = walk.scopes[unopened..].iter().take_while(|scope| scope.start == index).count();
        walk.node(index, unopened..unopened + own);
        walk.open.extend(unopened..unopened + own);
        unopened += own;
    }
}

struct Walk<'a> {
    func: &'a Function,
    uses: &'a Uses,
    locals: &'a Locals,
    nodes: &'a mut [Node],
    scopes: &'a mut [Scope],
    /// The sets whose values could still be on the stack, from the bottom up.
    candidates: Vec<Candidate>,
    /// The scopes from earlier nodes that are still open.
    open: Vec<usize>,
}

impl Walk<'_> {
    fn close_scopes(&mut self, index: usize) {
        while let Some(&last) = self.open.last() {
            let Scope { kind, start, end, .. } = self.scopes[last];
            if end != index && kind != (Kind::If { otherwise: Some(index) }) {
                break;
            }
            let first_inside = start + usize::from(kind != Kind::Loop);
            self.candidates.retain(|candidate| candidate.set.0 < first_inside);
            if end != index {
                break;
            }
            self.open.pop();
        }
    }

    /// `own` are the scopes that start at the node.
    fn node(&mut self, index: usize, own: Range<usize>) {
        let node = &self.nodes[index];
        // The code of these is in a scope of its own, or has an exception's values under it.
        if node.catch.is_some() || matches!(node.exit, Exit::Try(_)) {
            (0..node.code.len()).for_each(|at| self.forget(self.nodes[index].code[at]));
        } else {
            let mut start = 0;
            while start < self.nodes[index].code.len() {
                start = self.statement((index, start), own.clone());
            }
        }
        (0..self.nodes[index].copies.len())
            .for_each(|at| self.forget(self.nodes[index].copies[at]));
    }

    fn forget(&mut self, step: Step) {
        if let Step::Set(value) | Step::Tee(value) = step {
            let local = self.locals.index(value);
            self.candidates.retain(|candidate| candidate.local != local);
        }
    }

    /// Goes through the steps from `start` to where the stack is empty, and returns the next.
    fn statement(&mut self, (index, start): Point, own: Range<usize>) -> usize {
        let carried = usize::from(start == 0 && self.nodes[index].carried.is_some());
        let (mut height, mut arms) = (carried, 0);
        // The height of the stack before each step that is in no arm.
        let mut levels = Vec::new();
        let mut end = start;
        while let Some(&step) = self.nodes[index].code.get(end) {
            levels.push(if arms == 0 { height } else { usize::MAX });
            arms = arms + usize::from(matches!(step, Step::If(_))) - usize::from(step == Step::End);
            height = height.strict_add_signed(step.growth(self.func));
            end += 1;
            if height == 0 && arms == 0 {
                break;
            }
        }
        let leave = (height == 0).then_some(end);
        // The reads that the statement starts with take their values from the bottom up.
        let mut places: Vec<usize> = Vec::new();
        while start + places.len() < end
            && let from = places.last().map_or(0, |last| last + 1)
            && let Some(place) = self.take((index, start + places.len()), from, own.clone(), leave)
        {
            places.push(place);
        }
        places.first().inspect(|&&lowest| self.candidates.truncate(lowest));
        for (at, level) in (start..end).zip(levels) {
            let code = &self.nodes[index].code;
            let (step, next) = (code[at], code.get(at + 1).copied());
            self.forget(step);
            if level == 1
                && let Some(swapped) = next.and_then(|next| self.swapped(next))
                && let Some(place) = self.take((index, at), 0, own.clone(), leave)
            {
                self.candidates.truncate(place);
                self.nodes[index].code[at + 1] = swapped;
            }
        }
        if let (Some(_), Step::Set(value)) = (leave, self.nodes[index].code[end - 1])
            && self.func.ty(value).is_defaultable()
        {
            self.candidates.drain(..self.candidates.len().saturating_sub(MOST_CANDIDATES));
            let local = self.locals.index(value);
            self.candidates.push(Candidate { local, set: (index, end - 1) });
        }
        end
    }

    /// Makes a candidate from the place `from` on supply the step at `get`, and returns its place.
    fn take(
        &mut self,
        get: Point,
        from: usize,
        own: Range<usize>,
        leave: Option<usize>,
    ) -> Option<usize> {
        let Step::Get(read) = self.nodes[get.0].code[get.1] else { return None };
        let local = self.locals.index(read);
        let place = self.candidates.iter().rposition(|candidate| candidate.local == local)?;
        let set = self.candidates[place].set;
        if place < from || own.len() > MOST_OPENINGS || !self.make_way(set, get.0, own, leave) {
            return None;
        }
        let setter = &self.nodes[set.0];
        let Step::Set(written) = setter.code[set.1] else { unreachable!("a candidate is a set") };
        let is_carried = set.1 == 0 && Some(self.func.def(read)) == setter.block.map(Def::Param);
        let is_only_read = self.uses[read] == 1 && (written == read || is_carried);
        self.nodes[set.0].code[set.1] = if is_only_read { Step::Mark } else { Step::Tee(written) };
        self.nodes[get.0].code[get.1] = Step::Mark;
        Some(place)
    }

    /// The step that does the same with its two operands the other way round.
    fn swapped(&self, step: Step) -> Option<Step> {
        match step {
            Step::Compare(cmp, width) => Some(Step::Compare(cmp.swapped(), width)),
            Step::Inst(inst) if matches!(self.func[inst].op, Op::Int(op, _) if op.commutes()) => {
                Some(step)
            }
            _ => None,
        }
    }

    /// Moves the openings of blocks so that the set and a read in node `index` are in one scope, if
    /// that can be done. `leave` is the step after the read's statement, unless that is the exit.
    fn make_way(
        &mut self,
        set: Point,
        index: usize,
        own: Range<usize>,
        leave: Option<usize>,
    ) -> bool {
        let hides = |scope: &Scope| match scope.kind {
            Kind::If { .. } => scope.start >= set.0 && scope.start < index,
            _ => (scope.start, scope.opens_at) > set,
        };
        if self.open.last().is_some_and(|&last| hides(&self.scopes[last])) {
            return false;
        }
        let stands_firm = |scope: &Scope| scope.kind == Kind::Loop || leave.is_none();
        if self.scopes[own.clone()].iter().any(|scope| hides(scope) && stands_firm(scope)) {
            return false;
        }
        for scope in self.scopes[own].iter_mut().filter(|scope| hides(scope)) {
            scope.opens_at = leave.expect("a statement that ends");
        }
        let after = self.scopes.partition_point(|scope| scope.start <= set.0);
        let around = self.scopes[..after].iter_mut().rev();
        for closed in around.take_while(|scope| scope.start == set.0 && scope.end <= index) {
            closed.opens_at = closed.opens_at.max(set.1 + 1);
        }
        true
    }
}
