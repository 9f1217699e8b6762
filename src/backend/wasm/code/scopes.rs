//! Wraps the nodes in `block`, `loop` and `if` scopes, so that every edge has a label to branch to
//! or falls through.
//!
//! One sweep closes the scopes that end before each node, innermost first. A loop's extent is
//! fixed. A block starts at the first branch to its end, or earlier if it would cut another scope.
//! That never takes it out of a loop that holds its end, since the header dominates all that the
//! loop holds. An `if` cannot move its start, so it is used only where it cuts nothing.

use super::flat::{Exit, Node};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Block,
    Loop,
    /// Opens at the exit of its first node. The second arm, if any, starts at node `otherwise`.
    If {
        otherwise: Option<usize>,
    },
}

/// Holds the nodes `start..end`.
#[derive(Clone, Copy)]
pub struct Scope {
    pub kind: Kind,
    pub start: usize,
    pub end: usize,
    /// How many steps of its first node come before it, if it is no `if`.
    pub opens_at: usize,
}

/// The scopes in the order in which they open.
pub fn nest(nodes: &[Node]) -> Vec<Scope> {
    let mut forward: Vec<(usize, usize)> = Vec::new();
    let mut last_latch: Vec<Option<usize>> = vec![None; nodes.len()];
    let mut entries = vec![0; nodes.len()];
    for (source, node) in nodes.iter().enumerate() {
        for &target in node.exit.targets() {
            if target > source {
                forward.push((target, source));
                entries[target] += 1;
            } else {
                last_latch[target] = Some(source);
            }
        }
    }
    forward.sort_unstable();
    forward.dedup();

    let (scopes, outermost, open_loops) = Default::default();
    let mut sweep = Sweep { nodes, entries, scopes, outermost, open_loops };
    // Every node but the first has a forward edge into it.
    for edges in forward.chunk_by(|a, b| a.0 == b.0) {
        let target = edges[0].0;
        sweep.close_before(target, edges);
        sweep.open_loops.extend(last_latch[target].map(|latch| (target, latch)));
    }
    sweep.close_loops(0, nodes.len());
    let mut scopes = sweep.scopes;
    scopes.reverse();
    scopes.sort_by_key(|scope| scope.start);
    scopes
}

struct Sweep<'a> {
    nodes: &'a [Node],
    /// How many forward edges lead to each node.
    entries: Vec<u32>,
    /// The closed scopes, each before those around it.
    scopes: Vec<Scope>,
    /// The indices of those that no other holds so far, from left to right.
    outermost: Vec<usize>,
    /// The header and the last latch of each.
    open_loops: Vec<(usize, usize)>,
}

impl Sweep<'_> {
    /// `edges` are the forward edges into `end`, ordered by source.
    fn close_before(&mut self, end: usize, edges: &[(usize, usize)]) {
        // A handler is reached only through its label, which has the type of what it catches.
        if self.nodes[end].catch.is_some() {
            self.close_loops(0, end);
            return self.close(Kind::Block, edges[0].1, end);
        }
        // The first branch that has no label yet.
        let mut unserved = None;
        for &(_, source) in edges.iter().rev() {
            self.close_loops(source + 1, end);
            if source + 1 == end && !matches!(self.nodes[source].exit, Exit::Table(_)) {
                continue;
            }
            let first = source == edges[0].1;
            let served = self.is_in_first_arm(source, end)
                || self.add_else(source, end)
                || self.add_if(source, end, first);
            unserved = (!served).then_some(source);
        }
        self.close_loops(0, end);
        if let Some(source) = unserved {
            self.close(Kind::Block, source, end);
        }
    }

    /// Closes the loops that start at `from` or later and have no latch left at `end`.
    fn close_loops(&mut self, from: usize, end: usize) {
        while let Some((header, _)) =
            self.open_loops.pop_if(|&mut (header, latch)| header >= from && latch < end)
        {
            self.close(Kind::Loop, header, end);
        }
    }

    fn close(&mut self, kind: Kind, mut start: usize, end: usize) {
        while let Some(inner) = self.outermost.pop_if(|&mut inner| self.scopes[inner].end > start) {
            start = start.min(self.scopes[inner].start);
        }
        self.outermost.push(self.scopes.len());
        // A scope would hide the values that come in on the stack.
        let first = &self.nodes[start];
        let opens_at =
            first.catch.map_or(usize::from(first.carried.is_some()), |_| first.code.len());
        self.scopes.push(Scope { kind, start, end, opens_at });
    }

    /// The last outermost scope that starts at or before `source`. The later ones are forgotten,
    /// because whatever serves the branch at `source` will hold them.
    fn outermost_up_to(&mut self, source: usize) -> Option<&mut Scope> {
        while self.outermost.pop_if(|&mut last| self.scopes[last].start > source).is_some() {}
        self.outermost.last().map(|&last| &mut self.scopes[last])
    }

    /// Whether `source` is in an `if` that has just been extended to `end`.
    fn is_in_first_arm(&mut self, source: usize, end: usize) -> bool {
        self.outermost_up_to(source).is_some_and(|last| last.kind != Kind::Loop && last.end == end)
    }

    /// Turns the branch at `source` into an `if` that ends at `end`, if that fits and is shorter.
    fn add_if(&mut self, source: usize, end: usize, saves_block: bool) -> bool {
        let node = &self.nodes[source];
        let Exit::Branch(targets) = node.exit else { return false };
        let shorter = match targets.iter().position(|&target| target == source + 1) {
            Some(0) => saves_block || !node.negates_freely(),
            Some(_) => saves_block && node.negates_freely(),
            None => false,
        };
        let fits = shorter && self.outermost_up_to(source).is_none_or(|last| last.end <= source);
        if fits {
            self.close(Kind::If { otherwise: None }, source, end);
        }
        fits
    }

    /// If `source` is the last node of an `if`, makes the nodes up to `end` its second arm.
    fn add_else(&mut self, source: usize, end: usize) -> bool {
        let otherwise = source + 1;
        if self.entries[otherwise] > 1 || matches!(self.nodes[source].exit, Exit::Table(_)) {
            return false;
        }
        let plain_if = Kind::If { otherwise: None };
        let last = self.outermost_up_to(source);
        let Some(scope) = last.filter(|last| last.kind == plain_if && last.end == otherwise) else {
            return false;
        };
        (scope.kind, scope.end) = (Kind::If { otherwise: Some(otherwise) }, end);
        true
    }
}
