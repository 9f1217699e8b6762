//! Where the values that may name a function come from, within one function.

use crate::analysis::Cfg;
use crate::ir::{
    AccessKind, Callee, Const, Def, Flow, Function, InstData, IntOp, ModuleInfo, Op, RefOp, Type,
    Value,
};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

/// The most values that are looked at for one.
const MOST_STEPS: usize = 32;

/// Something that holds a value from one function to another.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Place {
    /// Of a function, by position.
    Param(u32, u32),
    Result(u32, u32),
    Global(u32),
    Table(u32),
    /// The field at this position in any struct. An array's elements count as its field 0.
    Field(u32),
    /// The same, for the integers in it. Then `Field` has only the functions.
    Number(u32),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Source {
    Int(u64),
    Function(u32),
    Null,
    In(Place),
    /// A word at this address, or at a multiple of the stride after it.
    Array {
        start: u32,
        stride: u32,
    },
    /// A word at this offset from an address that is not known.
    Member(u32),
    Unknown,
}

pub type Sources = SmallVec<Source, 2>;

/// One function, with its index.
#[derive(Clone, Copy)]
pub struct Tracer<'a> {
    pub module: &'a ModuleInfo<'a>,
    pub func: &'a Function,
    pub cfg: &'a Cfg,
    pub index: u32,
}

impl Tracer<'_> {
    /// For a reference the list is complete. For an integer it is a guess.
    pub fn sources(self, value: Value) -> Sources {
        let (func, mut sources) = (self.func, Sources::new());
        let (mut seen, mut next): (SmallVec<Value, 8>, _) = ([value].into(), 0);
        while let Some(&value) = seen.get(next) {
            next += 1;
            let mut follow = |value| {
                if !seen.contains(&value) && seen.len() <= MOST_STEPS {
                    seen.push(value);
                }
            };
            match func.def(value) {
                _ if next > MOST_STEPS => return [Source::Unknown].into(),
                Def::Const(Const::Null(_)) => sources.push(Source::Null),
                Def::Param(block) if block == func.entry() => {
                    let position = func.param_slot(value) as u32;
                    sources.push(Source::In(Place::Param(self.index, position)));
                }
                Def::Param(block) => {
                    let slot = func.param_slot(value);
                    self.cfg.incoming(block).iter().for_each(|&edge| follow(func[edge].args[slot]));
                }
                Def::Result(inst) => match (func[inst].op, &func[inst].args[..]) {
                    (Op::Select, &[a, b, _]) => [a, b].into_iter().for_each(follow),
                    (Op::RefCast(_) | Op::Ref(RefOp::RefAsNonNull, _), &[same]) => follow(same),
                    _ => sources.push(self.source(&func[inst], value)),
                },
                _ => sources.push(func.as_int(value).map_or(Source::Unknown, Source::Int)),
            }
        }
        sources
    }

    fn source(self, inst: &InstData, result: Value) -> Source {
        Source::In(match inst.op {
            Op::RefFunc(function) => return Source::Function(function),
            Op::Access(access) if access.kind == AccessKind::I32Load && access.memory == 0 => {
                return self.word_at(inst.args[0], access.offset as u32);
            }
            Op::GlobalGet(global) | Op::GlobalConst(global) => Place::Global(global),
            Op::TableGet(table) => Place::Table(table),
            Op::Ref(RefOp::StructGet, [_, field]) => self.field(field, result),
            Op::Ref(RefOp::ArrayGet, _) => self.field(0, result),
            Op::Call(Callee::Direct(function)) => {
                Place::Result(function, inst.results().take_while(|&r| r != result).count() as u32)
            }
            _ => return Source::Unknown,
        })
    }

    fn field(self, position: u32, value: Value) -> Place {
        if self.func.ty(value) == Type::I32 {
            Place::Number(position)
        } else {
            Place::Field(position)
        }
    }

    fn word_at(self, mut address: Value, mut offset: u32) -> Source {
        let with_literal = |value: Value| {
            let inst = self.func.producer(value)?;
            let (Op::Int(op, _), &[a, b]) = (inst.op, &inst.args[..]) else { return None };
            let swapped = || op.commutes().then_some((op, b, self.func.as_int(a)? as u32));
            self.func.as_int(b).map(|literal| (op, a, literal as u32)).or_else(swapped)
        };
        if let Some((IntOp::Add, base, more)) = with_literal(address) {
            (address, offset) = (base, offset.wrapping_add(more));
        }
        match (self.func.as_int(address), with_literal(address)) {
            (Some(base), _) => Source::Array { start: offset.wrapping_add(base as u32), stride: 0 },
            (_, Some((IntOp::Shl, _, count))) => {
                Source::Array { start: offset, stride: 1 << (count % 32) }
            }
            (_, Some((IntOp::Mul, _, stride))) => Source::Array { start: offset, stride },
            _ => Source::Member(offset),
        }
    }

    /// What the function puts in each place.
    pub fn writes(self) -> FxHashMap<Place, Sources> {
        let (func, mut writes) = (self.func, FxHashMap::<Place, Sources>::default());
        let mut add = |place, sources: Sources| {
            let known = writes.entry(place).or_default();
            for source in sources {
                let source = if known.len() < MOST_STEPS { source } else { Source::Unknown };
                if !known.contains(&source) {
                    known.push(source);
                }
            }
        };
        let mut put = |place, value: Option<Value>| match (place, value) {
            (_, None) => add(place, [Source::Unknown].into()),
            (_, Some(value))
                if !matches!(self.module.top(func.ty(value)), Some(Type::I32 | Type::FUNCREF)) => {}
            (Place::Field(position), Some(value)) => {
                add(self.field(position, value), self.sources(value))
            }
            (_, Some(value)) => add(place, self.sources(value)),
        };
        for &block in &func.layout {
            let terminator = &func[block].terminator;
            let tail_call = match terminator.flow {
                Flow::TailCall(callee) => Some((Op::Call(callee), &terminator.args)),
                _ => None,
            };
            for position in 0..func.results.len() {
                if terminator.flow == Flow::Return || tail_call.is_some() {
                    let value = tail_call.is_none().then(|| terminator.args[position]);
                    put(Place::Result(self.index, position as u32), value);
                }
            }
            let insts = func[block].insts.iter().map(|&inst| (func[inst].op, &func[inst].args));
            for (op, args) in insts.chain(tail_call) {
                use RefOp::*;
                let (numbered, arg) = ((0..).zip(args.iter().copied()), |n: usize| Some(args[n]));
                match op {
                    Op::Call(Callee::Direct(callee)) => {
                        numbered.for_each(|(n, arg)| put(Place::Param(callee, n), Some(arg)));
                    }
                    Op::GlobalSet(global) => put(Place::Global(global), arg(0)),
                    Op::TableGrow(table) => put(Place::Table(table), arg(0)),
                    Op::TableSet(table) | Op::TableFill(table) => put(Place::Table(table), arg(1)),
                    Op::TableInit { table, .. } | Op::TableCopy { to: table, .. } => {
                        put(Place::Table(table), None);
                    }
                    Op::Ref(StructNew, _) => {
                        numbered.for_each(|(n, arg)| put(Place::Field(n), Some(arg)));
                    }
                    Op::Ref(StructSet, [_, field]) => put(Place::Field(field), arg(1)),
                    Op::Ref(ArrayNewFixed, _) => {
                        numbered.for_each(|(_, arg)| put(Place::Field(0), Some(arg)));
                    }
                    Op::Ref(ArrayNew, _) => put(Place::Field(0), arg(0)),
                    Op::Ref(ArraySet | ArrayFill, _) => put(Place::Field(0), arg(2)),
                    Op::Ref(ArrayNewElem | ArrayInitElem, _) => put(Place::Field(0), None),
                    _ => {}
                }
            }
        }
        writes
    }
}
