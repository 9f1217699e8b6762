//! A function's integer data flow, with one term for equal computations.
//!
//! A term stands for an unsigned number, so zero extension is nothing. Terms are numbered so that
//! operands come first; only a block's parameter can depend on a later term.

use super::{Origin, Origins, Region};
use cranelift_codegen::dominator_tree::DominatorTree;
use cranelift_codegen::flowgraph::ControlFlowGraph;
use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::{self as clif, ArgumentPurpose, InstructionData, Opcode};
use cranelift_entity::{EntitySet, PrimaryMap, SecondaryMap, entity_impl};
use rustc_hash::FxHashMap;

#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Term(u32);
entity_impl!(Term);

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Node {
    Constant(u64),
    Origin(Origin),
    Unknown {
        value: clif::Value,
        most: u64,
    },
    Param {
        value: clif::Value,
        bits: u32,
    },
    /// Unsigned, and modulo `2^bits`.
    Binary(Binary, u32, Term, Term),
    SignExtend {
        from: u32,
        to: u32,
        term: Term,
    },
    Compare(IntCC, Term, Term),
    /// Only a guard is sure to follow its condition.
    Select {
        is_guard: bool,
        condition: Term,
        arms: [Term; 2],
    },
}

/// A shift by a constant is a product or a quotient.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Binary {
    Add,
    Sub,
    Mul,
    MulHigh,
    Div,
    Rem,
    Shr,
    And,
    Or,
    Xor,
}

#[derive(Default)]
pub struct Terms {
    pub nodes: PrimaryMap<Term, Node>,
    numbers: FxHashMap<Node, Term>,
    of_value: SecondaryMap<clif::Value, Term>,
    /// The values that each block parameter is given.
    arrivals: SecondaryMap<clif::Value, Vec<clif::Value>>,
    records: EntitySet<clif::Value>,
    regions: SecondaryMap<Term, Option<Region>>,
}

impl std::ops::Index<Term> for Terms {
    type Output = Node;

    fn index(&self, term: Term) -> &Node {
        &self.nodes[term]
    }
}

pub fn mask(bits: u32) -> u64 {
    u64::MAX >> 64u32.saturating_sub(bits)
}

/// The other factor of a product with one.
fn copied_by(dfg: &clif::DataFlowGraph, inst: clif::Inst) -> Option<clif::Value> {
    let InstructionData::Binary { opcode: Opcode::Imul, args: [source, factor] } = dfg.insts[inst]
    else {
        return None;
    };
    let factor = dfg.insts[dfg.value_def(factor).inst()?];
    matches!(factor, InstructionData::UnaryImm { imm, .. } if imm.bits() == 1).then_some(source)
}

impl Terms {
    pub fn new(func: &clif::Function, origins: &Origins) -> Terms {
        let (dfg, mut terms) = (&func.dfg, Terms::default());
        let tree = DominatorTree::with_function(func, &ControlFlowGraph::with_function(func));
        let blocks: Vec<_> = tree.cfg_rpo().copied().collect();
        for last in blocks.iter().filter_map(|&block| func.layout.last_inst(block)) {
            for edge in dfg.insts[last].branch_destination(&dfg.jump_tables, &dfg.exception_tables)
            {
                let params = dfg.block_params(edge.block(&dfg.value_lists));
                for (&param, arg) in params.iter().zip(edge.args(&dfg.value_lists)) {
                    // What a call gives is unknown, and no edge but a call's brings it.
                    terms.arrivals[param].extend(arg.as_value());
                }
            }
        }
        // An origin goes through a copy as it does through a parameter.
        for inst in blocks.iter().flat_map(|&block| func.layout.block_insts(block)) {
            if let Some(source) = copied_by(dfg, inst) {
                terms.arrivals[dfg.first_result(inst)].push(source);
            }
        }
        // The first term stands for whatever is not an integer. Lengths follow, so that a proof
        // comes to them last.
        terms.intern(Node::Origin(Origin::Record));
        for &(_, origin) in origins {
            terms.intern(Node::Origin(origin));
        }
        let origins = terms.through_params(origins);
        terms.records.extend(func.special_param(ArgumentPurpose::VMContext));

        for block in blocks {
            for &value in dfg.block_params(block) {
                let bits = dfg.value_type(value).bits();
                let node = match terms.arrivals[value].is_empty() {
                    true => Node::Unknown { value, most: mask(bits) },
                    false => Node::Param { value, bits },
                };
                terms.define(value, origins[value], node);
            }
            for inst in func.layout.block_insts(block) {
                for &value in dfg.inst_results(inst) {
                    let node = terms.result(dfg, inst, value);
                    terms.define(value, origins[value], node);
                }
            }
        }
        terms
    }

    /// A parameter has an origin if it is given one, or if all that reaches it has that one.
    fn through_params(&self, origins: &Origins) -> SecondaryMap<clif::Value, Option<Origin>> {
        let mut known = SecondaryMap::<_, Option<Origin>>::new();
        let mut users = SecondaryMap::<_, Vec<_>>::new();
        for (param, arrivals) in self.arrivals.iter() {
            arrivals.iter().for_each(|&arrival| users[arrival].push(param));
        }
        let (mut pending, mut guesses) = (origins.clone(), Vec::new());
        while let Some((value, origin)) = pending.pop() {
            if known[value].is_none() {
                known[value] = Some(origin);
                pending.extend(users[value].iter().map(|&param| (param, origin)));
                guesses.extend(&users[value]);
            }
        }
        let mut given = EntitySet::new();
        given.extend(origins.iter().map(|&(value, _)| value));
        while let Some(param) = guesses.pop() {
            let differs = |&arrival: &clif::Value| known[arrival] != known[param];
            if known[param].is_some()
                && !given.contains(param)
                && self.arrivals[param].iter().any(differs)
            {
                known[param] = None;
                guesses.extend(&users[param]);
            }
        }
        known
    }

    fn define(&mut self, value: clif::Value, origin: Option<Origin>, node: Node) {
        if origin == Some(Origin::Record) {
            self.records.insert(value);
        } else if origin.is_some() {
            self.records.remove(value);
        }
        let origin = origin.filter(|&origin| origin != Origin::Record);
        self.of_value[value] = self.intern(origin.map_or(node, Node::Origin));
    }

    fn intern(&mut self, node: Node) -> Term {
        let term = *self.numbers.entry(node).or_insert_with(|| self.nodes.push(node));
        self.regions[term] = match node {
            Node::Origin(Origin::Base(region)) => Some(region),
            // The distance between two pointers is a number.
            Node::Binary(Binary::Sub, _, a, b) => {
                self.regions[a].filter(|_| self.regions[b].is_none())
            }
            Node::Binary(Binary::Add, _, a, b) | Node::Select { arms: [a, b], .. } => {
                self.regions[a].or(self.regions[b])
            }
            _ => None,
        };
        term
    }

    fn result(&mut self, dfg: &clif::DataFlowGraph, inst: clif::Inst, value: clif::Value) -> Node {
        use Opcode::*;
        let (data, args, ty) = (dfg.insts[inst], dfg.inst_args(inst), dfg.value_type(value));
        let (bits, opcode) = (ty.bits(), data.opcode());
        let unknown = |most| Node::Unknown { value, most };
        let [a, b, c] = [0, 1, 2].map(|n| args.get(n).map_or(Term(0), |&arg| self.of(arg)));
        let binary = |op| Node::Binary(op, bits, a, b);
        match (opcode, data) {
            _ if !ty.is_int() || bits > 64 => Node::Origin(Origin::Record),
            (_, InstructionData::UnaryImm { imm, .. }) => {
                Node::Constant(imm.bits() as u64 & mask(bits))
            }
            (_, InstructionData::IntCompare { cond, .. }) => Node::Compare(cond, a, b),
            (Iadd, _) => binary(Binary::Add),
            (Isub, _) => binary(Binary::Sub),
            _ if copied_by(dfg, inst).is_some() => self[a],
            (Imul, _) => binary(Binary::Mul),
            (Umulhi, _) if bits == 64 => binary(Binary::MulHigh),
            (Udiv, _) => binary(Binary::Div),
            (Urem, _) => binary(Binary::Rem),
            (Band, _) => binary(Binary::And),
            (Bor, _) => binary(Binary::Or),
            (Bxor, _) => binary(Binary::Xor),
            (Ishl | Ushr, _) if let Some(count) = self.constant(b) => {
                let op = if opcode == Ishl { Binary::Mul } else { Binary::Div };
                Node::Binary(
                    op,
                    bits,
                    a,
                    self.intern(Node::Constant(1 << (count % u64::from(bits)))),
                )
            }
            (Ushr, _) => binary(Binary::Shr),
            (Uextend, _) => self[a],
            (Sextend, _) => {
                Node::SignExtend { from: dfg.value_type(args[0]).bits(), to: bits, term: a }
            }
            (Ireduce, _) => {
                Node::Binary(Binary::And, 64, a, self.intern(Node::Constant(mask(bits))))
            }
            (Select | SelectSpectreGuard, _) => {
                Node::Select { is_guard: opcode == SelectSpectreGuard, condition: a, arms: [b, c] }
            }
            (Fcmp, _) => unknown(1),
            (Clz | Ctz | Popcnt, _) => unknown(bits.into()),
            (Uload8, _) => unknown(mask(8)),
            (Uload16, _) => unknown(mask(16)),
            (Uload32, _) => unknown(mask(32)),
            (Load, _) if self.is_record(args[0]) => {
                self.records.insert(value);
                unknown(mask(bits))
            }
            _ => unknown(mask(bits)),
        }
    }

    /// The address that a kernel makes from `pointer`, after it has clamped any `counter` to `end`.
    /// The stride is a term and whether it is subtracted.
    pub fn stepped(
        &mut self,
        pointer: Term,
        [counter, end]: [Term; 2],
        stride: (Node, bool),
    ) -> Term {
        let condition = self.intern(Node::Compare(IntCC::UnsignedLessThan, counter, end));
        let clamped = self.intern(Node::Select { is_guard: true, condition, arms: [counter, end] });
        let size = self.intern(stride.0);
        let distance = self.intern(Node::Binary(Binary::Mul, 64, clamped, size));
        let op = if stride.1 { Binary::Sub } else { Binary::Add };
        self.intern(Node::Binary(op, 64, pointer, distance))
    }

    pub fn of(&self, value: clif::Value) -> Term {
        self.of_value[value]
    }

    pub fn find(&self, node: Node) -> Option<Term> {
        self.numbers.get(&node).copied()
    }

    pub fn constant(&self, term: Term) -> Option<u64> {
        if let Node::Constant(constant) = self[term] { Some(constant) } else { None }
    }

    /// A constant operand comes second, if the order does not matter.
    pub fn binary(&self, op: Binary, term: Term) -> Option<(Term, Term)> {
        let Node::Binary(found, _, a, b) = self[term] else { return None };
        let commutes = !matches!(op, Binary::Sub | Binary::Div | Binary::Rem | Binary::Shr);
        (found == op).then(|| if commutes && self.constant(a).is_some() { (b, a) } else { (a, b) })
    }

    pub fn with_constant(&self, op: Binary, term: Term) -> Option<(Term, u64)> {
        self.binary(op, term).and_then(|(a, b)| Some((a, self.constant(b)?)))
    }

    pub fn arrivals(&self, param: clif::Value) -> impl Iterator<Item = Term> {
        self.arrivals[param].iter().map(|&value| self.of(value))
    }

    /// A region whose base may be part of it.
    pub fn region(&self, term: Term) -> Option<Region> {
        self.regions[term]
    }

    /// Whether it was reached from the instance's context by loads alone.
    pub fn is_record(&self, value: clif::Value) -> bool {
        self.records.contains(value)
    }

    pub fn is_in_frame(&self, func: &clif::Function, address: clif::Value) -> bool {
        let inst = func.dfg.value_def(address).inst();
        inst.is_some_and(|inst| func.dfg.insts[inst].opcode() == Opcode::StackAddr)
    }
}
