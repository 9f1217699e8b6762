//! A function's blocks, instructions and values.

use super::{Callee, Catch, Guess, Heat, Inlined, Kernel, Measured, Op, Trap, Type, Weight, Width};
use cranelift_entity::{EntityRef, PrimaryMap, entity_impl};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use std::ops::{Index, IndexMut};
use wasmparser::RefType;

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Value(u32);
entity_impl!(Value, "v");

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Inst(u32);
entity_impl!(Inst, "inst");

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Block(u32);
entity_impl!(Block, "b");

pub type Values = SmallVec<Value, 4>;

/// A constant. Floats are kept as bits, so that no NaN passes through the host.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Const {
    I32(u32),
    I64(u64),
    F32(u32),
    F64(u64),
    /// Little-endian, as in memory.
    V128([u8; 16]),
    Null(RefType),
}

impl Const {
    pub fn ty(self) -> Type {
        match self {
            Const::I32(_) => Type::I32,
            Const::I64(_) => Type::I64,
            Const::F32(_) => Type::F32,
            Const::F64(_) => Type::F64,
            Const::V128(_) => Type::V128,
            Const::Null(ty) => Type::Ref(ty),
        }
    }

    /// The constant of type `ty` with the low bits of `bits`; null for a reference.
    pub fn from_bits(ty: Type, bits: u128) -> Const {
        match ty {
            Type::I32 => Const::I32(bits as u32),
            Type::I64 => Const::I64(bits as u64),
            Type::F32 => Const::F32(bits as u32),
            Type::F64 => Const::F64(bits as u64),
            Type::V128 => Const::V128(bits.to_le_bytes()),
            Type::Ref(ty) => Const::Null(ty),
        }
    }

    pub fn bits(self) -> u128 {
        match self {
            Const::I32(bits) | Const::F32(bits) => bits.into(),
            Const::I64(bits) | Const::F64(bits) => bits.into(),
            Const::V128(bytes) => u128::from_le_bytes(bytes),
            Const::Null(_) => 0,
        }
    }
}

/// Where a value comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Def {
    Const(Const),
    Result(Inst),
    Param(Block),
    /// Stands for another value until [`Function::resolve_aliases`]. No pass leaves one in use.
    Alias(Value),
    /// Is about to become an alias.
    Pending,
}

#[derive(Clone, Debug)]
struct ValueData {
    ty: Type,
    def: Def,
}

#[derive(Clone, Debug)]
pub struct InstData {
    pub op: Op,
    /// In the order of Wasm's operand stack.
    pub args: Values,
    /// The offset in the input of the operator that this stands for, which a trap reports.
    pub offset: u32,
    first_result: u32,
    result_count: u32,
}

impl InstData {
    pub fn results(&self) -> impl DoubleEndedIterator<Item = Value> + ExactSizeIterator + use<> {
        (self.first_result..self.first_result + self.result_count).map(Value)
    }

    /// The result of an instruction that has exactly one.
    pub fn result(&self) -> Value {
        debug_assert_eq!(self.result_count, 1);
        Value(self.first_result)
    }
}

#[derive(Clone, Debug)]
pub struct Edge {
    pub to: Block,
    /// One for each parameter of `to`, all bound at once.
    pub args: Values,
    pub weight: Weight,
}

/// Edges are equal if they do the same, however often.
impl PartialEq for Edge {
    fn eq(&self, other: &Edge) -> bool {
        (self.to, &self.args) == (other.to, &other.args)
    }
}

impl Eq for Edge {}

impl Edge {
    pub fn new(to: Block, args: &[Value]) -> Edge {
        Edge::with(to, Values::from(args))
    }

    pub fn with(to: Block, args: Values) -> Edge {
        Edge { to, args, weight: Weight::UNKNOWN }
    }

    /// Sends it elsewhere, as often as before.
    pub fn redirect(&mut self, Edge { to, args, .. }: Edge) {
        (self.to, self.args) = (to, args);
    }

    pub fn weighing(self, weight: Weight) -> Edge {
        Edge { weight, ..self }
    }
}

/// How a terminator chooses among its edges, or leaves the function.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Flow {
    Jump,
    /// Takes edge 0 if its `i32` operand is not zero, and edge 1 otherwise.
    Branch,
    /// Takes the edge that the entry at its `i32` operand numbers; past the end, the last entry's.
    /// Many entries share an edge, and every edge has an entry.
    Switch(Box<[u32]>),
    /// The block's last instruction is a call. Takes edge 0 if that returns, and only that edge has
    /// its results. The others lead, through jumps alone, each to an [`Op::Catch`]. An exception
    /// takes the first whose `Catch` fits, or else leaves the function.
    Catch,
    Return,
    TailCall(Callee),
    Trap(Trap),
}

#[derive(Clone, Debug)]
pub struct Terminator {
    pub flow: Flow,
    pub args: Values,
    pub edges: SmallVec<Edge, 2>,
    /// As [`InstData::offset`].
    pub offset: u32,
}

impl Terminator {
    pub fn jump(edge: Edge) -> Terminator {
        Terminator { flow: Flow::Jump, args: Default::default(), edges: [edge].into(), offset: 0 }
    }

    pub fn branch(condition: Value, then: Edge, otherwise: Edge) -> Terminator {
        let edges = [then, otherwise].into();
        Terminator { flow: Flow::Branch, args: [condition].into(), edges, offset: 0 }
    }

    /// A terminator with no edges.
    pub fn leave(flow: Flow, args: &[Value], offset: u32) -> Terminator {
        Terminator { flow, args: Values::from(args), edges: Default::default(), offset }
    }

    pub fn successors(&self) -> impl DoubleEndedIterator<Item = Block> + '_ {
        self.edges.iter().map(|edge| edge.to)
    }

    /// The sum of its edges' weights, if there is a choice and they say something about it.
    pub fn total_weight(&self) -> Option<f64> {
        let total = self.edges.iter().map(|edge| edge.weight.get()).sum::<Option<f64>>();
        total.filter(|&total| total > 0.0 && self.edges.len() > 1)
    }

    /// Its own operands, then those of its edges.
    pub fn uses(&self) -> impl Iterator<Item = Value> + '_ {
        self.args.iter().chain(self.edges.iter().flat_map(|edge| &edge.args)).copied()
    }

    pub fn uses_mut(&mut self) -> impl Iterator<Item = &mut Value> {
        self.args.iter_mut().chain(self.edges.iter_mut().flat_map(|edge| &mut edge.args))
    }
}

#[derive(Clone, Debug)]
pub struct BlockData {
    pub params: Values,
    pub insts: Vec<Inst>,
    pub terminator: Terminator,
    /// Expected to run hardly ever, so it belongs out of line.
    pub cold: bool,
    /// It heads a loop that versioning has made, or has left only a few iterations.
    pub settled: bool,
    /// It heads one of two versions of a nest, and should share no register with the other.
    pub forked: bool,
    pub heat: Heat,
    /// See [`Function::mean_trips`]. Zero if that is not known.
    pub trips: u32,
    /// The offset in the input of the operator that opens it. Remarks name a loop by this.
    pub offset: u32,
}

/// Values, instructions and blocks are numbered once and never renumbered. Those that
/// [`layout`](Self::layout) does not reach are garbage.
#[derive(Clone, Debug, Default)]
pub struct Function {
    pub results: Vec<Type>,
    /// The blocks in the order they should be emitted, all reachable between passes. The first is
    /// the entry: no edge leads to it, and its parameters are the function's.
    pub layout: Vec<Block>,
    /// What [`Op::Kernel`] refers to.
    pub kernels: Vec<Kernel>,
    /// Whether a native back end may rework the machine code that it makes of this.
    pub polish: bool,
    /// Whether that may order the blocks anew, by the weights of their edges.
    pub traced: bool,
    /// The constant tables of which a native back end may use a copy of its own.
    pub copied_tables: Vec<u32>,
    /// Calls through those, each with one that dominates it and has the same type and index.
    pub repeated_calls: FxHashMap<Inst, Inst>,
    /// `None` without a profile.
    pub measured: Option<Measured>,
    pub guesses: Vec<Guess>,
    /// Kept only if debug information is to follow the code.
    pub inlined: Option<Inlined>,
    blocks: PrimaryMap<Block, BlockData>,
    insts: PrimaryMap<Inst, InstData>,
    values: PrimaryMap<Value, ValueData>,
    constants: FxHashMap<Const, Value>,
}

impl Function {
    pub fn entry(&self) -> Block {
        self.layout[0]
    }

    /// One more than the highest block number, for sizing tables.
    pub fn block_count(&self) -> usize {
        self.blocks.len()
    }

    /// One more than the highest value number, for sizing tables.
    pub fn value_count(&self) -> usize {
        self.values.len()
    }

    pub fn ty(&self, value: Value) -> Type {
        self.values[value].ty
    }

    /// Gives a reference a supertype of its type.
    pub fn widen(&mut self, value: Value, ty: Type) {
        self.values[value].ty = ty;
    }

    /// The width of an integer value.
    pub fn width(&self, value: Value) -> Width {
        Width::of(self.ty(value)).expect("an integer value")
    }

    pub fn def(&self, value: Value) -> Def {
        self.values[value].def
    }

    /// The instruction that `value` is a result of.
    pub fn producer(&self, value: Value) -> Option<&InstData> {
        match self.def(value) {
            Def::Result(inst) => Some(&self[inst]),
            _ => None,
        }
    }

    /// The position of a parameter in its block.
    pub fn param_slot(&self, param: Value) -> usize {
        let Def::Param(block) = self.def(param) else { panic!("{param} is not a parameter") };
        self[block].params.iter().position(|&other| other == param).expect("a listed parameter")
    }

    pub fn as_const(&self, value: Value) -> Option<Const> {
        match self.def(value) {
            Def::Const(constant) => Some(constant),
            _ => None,
        }
    }

    /// An integer constant, zero-extended.
    pub fn as_int(&self, value: Value) -> Option<u64> {
        match self.def(value) {
            Def::Const(Const::I32(bits)) => Some(bits.into()),
            Def::Const(Const::I64(bits)) => Some(bits),
            _ => None,
        }
    }

    /// Equal constants are one value.
    pub fn constant(&mut self, constant: Const) -> Value {
        let data = ValueData { ty: constant.ty(), def: Def::Const(constant) };
        *self.constants.entry(constant).or_insert_with(|| self.values.push(data))
    }

    /// The integer constant with the low bits of `bits`.
    pub fn int(&mut self, width: Width, bits: u64) -> Value {
        self.constant(Const::from_bits(width.ty(), (bits & width.mask()).into()))
    }

    /// Makes an empty block that is not yet in the layout.
    pub fn new_block(&mut self, offset: u32) -> Block {
        let terminator = Terminator::leave(Flow::Trap(Trap::Unreachable), &[], offset);
        let (params, insts) = Default::default();
        self.blocks.push(BlockData {
            params,
            insts,
            terminator,
            cold: false,
            settled: false,
            forked: false,
            heat: Heat::Unknown,
            trips: 0,
            offset,
        })
    }

    pub fn add_param(&mut self, block: Block, ty: Type) -> Value {
        let value = self.values.push(ValueData { ty, def: Def::Param(block) });
        self[block].params.push(value);
        value
    }

    /// Makes an instruction that is not yet in a block.
    pub fn new_inst(&mut self, op: Op, args: &[Value], results: &[Type], offset: u32) -> Inst {
        let inst = self.insts.push(InstData {
            op,
            args: Values::from(args),
            offset,
            first_result: self.values.next_key().index() as u32,
            result_count: results.len() as u32,
        });
        for &ty in results {
            self.values.push(ValueData { ty, def: Def::Result(inst) });
        }
        inst
    }

    /// Makes a value that can be used now and must become an alias later.
    pub fn pending(&mut self, ty: Type) -> Value {
        self.values.push(ValueData { ty, def: Def::Pending })
    }

    /// Makes every use of `value` mean `to`. The caller removes what defined `value`.
    pub fn alias(&mut self, value: Value, to: Value) {
        let to = self.resolve(to);
        let [old, new] = [value, to].map(|value| self.ty(value));
        debug_assert!(value != to);
        debug_assert!(old == new || (old.is_reference_type() && new.is_reference_type()));
        self.values[value].def = Def::Alias(to);
    }

    /// Follows aliases, and shortens the chain for the next caller.
    pub fn resolve(&mut self, mut value: Value) -> Value {
        while let Def::Alias(next) = self.def(value) {
            if let skip @ Def::Alias(_) = self.def(next) {
                self.values[value].def = skip;
            }
            value = next;
        }
        value
    }

    pub fn resolve_aliases(&mut self) {
        for position in 0..self.layout.len() {
            self.resolve_aliases_in(self.layout[position]);
        }
    }

    pub fn resolve_aliases_in(&mut self, block: Block) {
        let is_alias = |value| matches!(self.def(value), Def::Alias(_));
        if self.uses_in(block).any(is_alias) {
            self.map_uses(block, Function::resolve);
        }
    }

    /// Replaces each operand in `block`. `replace` must not look at that block.
    pub fn map_uses(&mut self, block: Block, mut replace: impl FnMut(&mut Self, Value) -> Value) {
        for position in 0..self[block].insts.len() {
            let inst = self[block].insts[position];
            for slot in 0..self[inst].args.len() {
                self[inst].args[slot] = replace(self, self[inst].args[slot]);
            }
        }
        let mut terminator = self.take_terminator(block);
        terminator.uses_mut().for_each(|value| *value = replace(self, *value));
        self[block].terminator = terminator;
    }

    /// Every operand in `block`, its terminator's included.
    pub fn uses_in(&self, block: Block) -> impl Iterator<Item = Value> + '_ {
        let args = self[block].insts.iter().flat_map(|&inst| &self[inst].args);
        args.copied().chain(self[block].terminator.uses())
    }

    /// Every value that `block` defines.
    pub fn values_in(&self, block: Block) -> impl Iterator<Item = Value> + '_ {
        let results = self[block].insts.iter().flat_map(|&inst| self[inst].results());
        self[block].params.iter().copied().chain(results)
    }

    /// The call that `block` ends with, if the block has edges for its exceptions.
    pub fn caught_call(&self, block: Block) -> Option<Inst> {
        self[block].insts.last().copied().filter(|_| self[block].terminator.flow == Flow::Catch)
    }

    /// The [`Op::Catch`] that an exception's edge to `block` leads to, and the block that holds it.
    pub fn landing(&self, block: Block) -> Option<(Block, Inst)> {
        let onward = |&block: &Block| {
            let terminator = &self[block].terminator;
            terminator.successors().next().filter(|_| terminator.flow == Flow::Jump)
        };
        let blocks = std::iter::successors(Some(block), onward).take(self.layout.len());
        let mut insts = blocks.flat_map(|b| self[b].insts.iter().map(move |&inst| (b, inst)));
        let first_effect = insts.find(|&(_, inst)| !self.effects(inst).is_removable());
        first_effect.filter(|&(_, inst)| matches!(self[inst].op, Op::Catch(_)))
    }

    /// What the first instruction of `block` catches.
    pub fn catch_at(&self, block: Block) -> Option<Catch> {
        match self[*self[block].insts.first()?].op {
            Op::Catch(catch) => Some(catch),
            _ => None,
        }
    }

    /// Leaves a trap in its place.
    pub fn take_terminator(&mut self, block: Block) -> Terminator {
        let trap = Terminator::leave(Flow::Trap(Trap::Unreachable), &[], 0);
        std::mem::replace(&mut self[block].terminator, trap)
    }
}

impl Index<Block> for Function {
    type Output = BlockData;

    fn index(&self, block: Block) -> &BlockData {
        &self.blocks[block]
    }
}

impl IndexMut<Block> for Function {
    fn index_mut(&mut self, block: Block) -> &mut BlockData {
        &mut self.blocks[block]
    }
}

impl Index<Inst> for Function {
    type Output = InstData;

    fn index(&self, inst: Inst) -> &InstData {
        &self.insts[inst]
    }
}

impl IndexMut<Inst> for Function {
    fn index_mut(&mut self, inst: Inst) -> &mut InstData {
        &mut self.insts[inst]
    }
}
