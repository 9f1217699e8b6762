//! The text form of the IR. `docs/architecture.md` shows it; `read` takes it back.

use super::{
    Access, AccessKind, Addressing, AtomicOp, Callee, Catch, Cmp, Const, Edge, Flow, Function,
    Heat, IntOp, LaneOp, Numeric, Op, RefOp, Trap, Type, Value, WideOp, Width, reference_to,
};
use std::fmt::{self, Display, Formatter};
use wasmparser::RefType;

/// An immediate as text sees it: a number.
pub(super) trait Immediate {
    fn get(&self) -> u128;
    fn set(&mut self, number: u128);
}

macro_rules! immediates {
    ($($ty:ty: $get:expr, $set:expr;)*) => {$(
        impl Immediate for $ty {
            fn get(&self) -> u128 {
                $get(*self)
            }

            fn set(&mut self, number: u128) {
                *self = $set(number);
            }
        }
    )*};
}

immediates! {
    bool: u128::from, |n| n != 0;
    u8: u128::from, |n| n as u8;
    u16: u128::from, |n| n as u16;
    u32: u128::from, |n| n as u32;
    u64: u128::from, |n| n as u64;
    [u8; 16]: u128::from_le_bytes, u128::to_le_bytes;
    RefType: type_number, numbered_type;
}

/// As an immediate, a reference type is twice its place in this list, or in the module's types
/// after it, and one more if it is nullable.
const ABSTRACT_TYPES: [(RefType, &str); 12] = [
    (RefType::FUNC, "func"),
    (RefType::NOFUNC, "nofunc"),
    (RefType::EXTERN, "extern"),
    (RefType::NOEXTERN, "noextern"),
    (RefType::EXN, "exn"),
    (RefType::NOEXN, "noexn"),
    (RefType::ANY, "any"),
    (RefType::EQ, "eq"),
    (RefType::STRUCT, "struct"),
    (RefType::ARRAY, "array"),
    (RefType::I31, "i31"),
    (RefType::NONE, "none"),
];

/// One word: `i32`, `funcref`, or as in `ref.func` and `ref.null.7`.
fn type_name(ty: Type) -> String {
    let Type::Ref(ty) = ty else { return ty.to_string() };
    let place = (type_number(ty) / 2) as usize;
    match (ABSTRACT_TYPES.get(place), ty.is_nullable()) {
        (Some((_, name)), true) => format!("{name}ref"),
        (Some((_, name)), false) => format!("ref.{name}"),
        (None, true) => format!("ref.null.{}", place - ABSTRACT_TYPES.len()),
        (None, false) => format!("ref.{}", place - ABSTRACT_TYPES.len()),
    }
}

/// The reverse of [`type_name`].
pub(super) fn named_type(name: &str) -> Option<Type> {
    use Type::*;
    let abstracts = 2 * ABSTRACT_TYPES.len() as u128;
    let index = name.rsplit('.').next().and_then(|digits| digits.parse::<u32>().ok());
    let numbers = match index.map(|index| abstracts + 2 * u128::from(index)) {
        Some(first) => first..first + 2,
        None => 0..abstracts,
    };
    let references = numbers.map(|number| Ref(numbered_type(number)));
    [I32, I64, F32, F64, V128].into_iter().chain(references).find(|&ty| type_name(ty) == name)
}

fn type_number(ty: RefType) -> u128 {
    let index = ty.type_index().and_then(|index| index.as_module_index());
    let place = ABSTRACT_TYPES.iter().position(|&(other, _)| other == ty.as_non_null());
    let place = place.unwrap_or(ABSTRACT_TYPES.len() + index.unwrap_or(0) as usize);
    2 * place as u128 + u128::from(ty.is_nullable())
}

fn numbered_type(number: u128) -> RefType {
    const MOST_TYPES: u128 = 1_000_000;
    let place = (number / 2).min(MOST_TYPES) as usize;
    let ty = match place.checked_sub(ABSTRACT_TYPES.len()).map(|n| reference_to(n as u32, false)) {
        Some(Type::Ref(ty)) => ty,
        _ => ABSTRACT_TYPES[place].0,
    };
    if number % 2 == 1 { ty.nullable() } else { ty }
}

impl Op {
    /// Every operation, with its immediates zero.
    pub(super) fn all() -> Vec<Op> {
        let mut all = vec![
            Op::Shuffle([0; 16]),
            Op::Select,
            Op::Call(Callee::Direct(0)),
            Op::Call(Callee::Indirect { ty: 0, table: 0 }),
            Op::Call(Callee::Ref(0)),
            Op::Call(Callee::Throw(0)),
            Op::Call(Callee::ThrowRef),
            Op::Catch(self::Catch { tag: Some(0), keeps: false }),
            Op::Catch(self::Catch { tag: None, keeps: false }),
            Op::RefTest(RefType::FUNC),
            Op::RefCast(RefType::FUNC),
            Op::SharedSize(0),
            Op::SharedLength(0),
            Op::Fence,
            Op::MemoryCopy { to: 0, from: 0 },
            Op::MemoryInit { memory: 0, data: 0 },
            Op::TableCopy { to: 0, from: 0 },
            Op::TableInit { table: 0, elements: 0 },
            Op::MemoryBase { memory: 0, fixed: false },
            Op::MulHigh { signed: false },
            Op::Kernel { number: 0, scalars: 0, inputs: 0, carried: 0 },
        ];
        use Op::*;
        all.extend([RefIsNull, FuelLoad, FuelStore, FuelCheck, EpochCheck, EpochNow]);
        all.extend([EpochDeadline, PollCount, Refuel, NewEpoch, SpectreSelect]);
        all.extend(
            [GlobalGet, GlobalConst, GlobalSet, RefFunc, DataDrop, ElemDrop].map(|op| op(0)),
        );
        all.extend([MemorySize, MemoryGrow, MemoryFill, MemoryLength].map(|op| op(0)));
        all.extend([TableGet, TableSet, TableSize, TableGrow, TableFill].map(|op| op(0)));
        all.extend(Trap::ALL.map(TrapIf));
        for width in [Width::W32, Width::W64] {
            all.extend(IntOp::ALL.iter().map(|&op| Int(op, width)));
            all.extend(Cmp::ALL.iter().map(|&cmp| Compare(cmp, width)));
        }
        all.extend(self::Numeric::ALL.iter().map(|&op| Numeric(op)));
        all.extend(LaneOp::ALL.iter().map(|&op| Lane(op, 0)));
        for addressing in [Addressing::Index, Addressing::Faulting, Addressing::Proven] {
            let (memory, offset, align, lane, shared) = Default::default();
            let access =
                |kind| self::Access { kind, addressing, memory, offset, align, lane, shared };
            all.extend(AccessKind::ALL.iter().map(|&kind| Access(access(kind))));
            all.extend(AtomicOp::ALL.iter().map(|&(op, kind)| Atomic(op, access(kind))));
        }
        all.extend(WideOp::ALL.iter().map(|&op| Wide(op)));
        all.extend(RefOp::ALL.iter().map(|&op| Ref(op, [0; 2])));
        all
    }

    pub(super) fn visit_immediates(&mut self, mut visit: impl FnMut(&str, &mut dyn Immediate)) {
        use Op::*;
        match self {
            Lane(_, lane) => visit("lane", lane),
            Shuffle(lanes) => visit("lanes", lanes),
            Access(access) | Atomic(_, access) => {
                let self::Access { memory, offset, align, lane, shared, .. } = access;
                visit("memory", memory);
                visit("offset", offset);
                visit("align", align);
                visit("lane", lane);
                visit("shared", shared);
            }
            Call(Callee::Ref(ty)) => visit("type", ty),
            Call(Callee::Throw(tag)) => visit("tag", tag),
            Catch(self::Catch { tag, keeps }) => {
                tag.iter_mut().for_each(|tag| visit("tag", tag));
                visit("keeps", keeps);
            }
            RefTest(ty) | RefCast(ty) => visit("type", ty),
            Ref(_, [ty, second]) => {
                visit("type", ty);
                visit("with", second);
            }
            SharedSize(memory) | SharedLength(memory) => visit("memory", memory),
            GlobalGet(global) | GlobalConst(global) | GlobalSet(global) => visit("global", global),
            Call(Callee::Direct(function)) | RefFunc(function) => visit("function", function),
            Call(Callee::Indirect { ty, table }) => {
                visit("type", ty);
                visit("table", table);
            }
            MemorySize(memory) | MemoryGrow(memory) | MemoryFill(memory) | MemoryLength(memory) => {
                visit("memory", memory);
            }
            MemoryBase { memory, fixed } => {
                visit("memory", memory);
                visit("fixed", fixed);
            }
            MemoryCopy { to, from } | TableCopy { to, from } => {
                visit("to", to);
                visit("from", from);
            }
            MemoryInit { memory: to, data: segment }
            | TableInit { table: to, elements: segment } => {
                visit("to", to);
                visit("segment", segment);
            }
            DataDrop(segment) | ElemDrop(segment) => visit("segment", segment),
            TableGet(table) | TableSet(table) | TableSize(table) | TableGrow(table)
            | TableFill(table) => visit("table", table),
            MulHigh { signed } => visit("signed", signed),
            Kernel { number, scalars, inputs, carried } => {
                visit("number", number);
                visit("scalars", scalars);
                visit("inputs", inputs);
                visit("carried", carried);
            }
            _ => {}
        }
    }

    /// Its name in the text form, such as `i32.shr_u` or `memory.copy`.
    pub fn mnemonic(self) -> String {
        match self {
            Op::Int(op, width) => dotted(&format!("{:?}{op:?}", width.ty())),
            Op::Compare(cmp, width) => dotted(&format!("{:?}{cmp:?}", width.ty())),
            Op::Numeric(op) => dotted(&format!("{op:?}")),
            Op::Lane(op, _) => dotted(&format!("{op:?}")),
            Op::Access(Access { kind, addressing, .. }) => {
                let suffix = match addressing {
                    Addressing::Index => "",
                    Addressing::Faulting => ".faulting",
                    Addressing::Proven => ".proven",
                };
                dotted(&format!("{kind:?}")) + suffix
            }
            Op::Atomic(op, access) => {
                dotted(&format!("Atomic{op:?}")) + "." + &Op::Access(access).mnemonic()
            }
            Op::Wide(op) => dotted(&format!("{op:?}")),
            Op::Ref(op, _) => dotted(&format!("{op:?}")),
            Op::Call(Callee::Indirect { .. }) => "call_indirect".into(),
            Op::Call(Callee::Ref(_)) => "call_ref".into(),
            Op::Call(Callee::Throw(_)) => "throw".into(),
            Op::Call(Callee::ThrowRef) => "throw_ref".into(),
            Op::Catch(self::Catch { tag: None, .. }) => "catch_all".into(),
            Op::TrapIf(trap) => format!("trap_if.{}", trap.name()),
            _ => dotted(format!("{self:?}").split(['(', ' ']).next().unwrap_or_default()),
        }
    }
}

/// Turns `I32ShrU` into `i32.shr_u`.
fn dotted(variant: &str) -> String {
    let mut name = String::new();
    for letter in variant.chars() {
        if letter.is_ascii_uppercase() && !name.is_empty() {
            name.push(if name.contains('.') { '_' } else { '.' });
        }
        name.push(letter.to_ascii_lowercase());
    }
    name
}

impl Trap {
    pub(super) const ALL: [Trap; 3] =
        [Trap::Unreachable, Trap::MemoryOutOfBounds, Trap::Misaligned];

    pub(super) fn name(self) -> &'static str {
        match self {
            Trap::Unreachable => "unreachable",
            Trap::MemoryOutOfBounds => "out_of_bounds",
            Trap::Misaligned => "misaligned",
        }
    }
}

/// Immediates that are zero are left out.
impl Display for Op {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let mut shown = Vec::new();
        { *self }.visit_immediates(|name, immediate| {
            if immediate.get() != 0 {
                shown.push(format!("{name}={}", immediate.get()));
            }
        });
        f.write_str(&self.mnemonic())?;
        if shown.is_empty() { Ok(()) } else { write!(f, "[{}]", shown.join(" ")) }
    }
}

impl Display for Const {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match *self {
            Const::I32(bits) => write!(f, "{}:i32", bits.cast_signed()),
            Const::I64(bits) => write!(f, "{}:i64", bits.cast_signed()),
            _ => write!(f, "{:#x}:{}", self.bits(), type_name(self.ty())),
        }
    }
}

impl Function {
    fn operands(&self, values: &[Value]) -> Vec<String> {
        let operand = |&value| self.as_const(value).map_or(format!("{value}"), |c| c.to_string());
        values.iter().map(operand).collect()
    }

    fn declarations(&self, values: impl Iterator<Item = Value>) -> Vec<String> {
        values.map(|value| format!("{value}: {}", type_name(self.ty(value)))).collect()
    }

    fn edge(&self, edge: &Edge) -> String {
        format!("{}{}", edge.to, parenthesized(self.operands(&edge.args)))
    }
}

fn parenthesized(items: Vec<String>) -> String {
    if items.is_empty() { String::new() } else { format!("({})", items.join(", ")) }
}

/// The alternate form, `{:#}`, adds the offsets in the input.
impl Display for Function {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let line = |f: &mut Formatter<'_>, head: String, operands: Vec<String>, offset: u32| {
            f.write_str(format!("{head} {}", operands.join(", ")).trim_end())?;
            if f.alternate() && offset != 0 { writeln!(f, " @{offset:#x}") } else { writeln!(f) }
        };
        line(f, "returns".into(), self.results.iter().map(|&ty| type_name(ty)).collect(), 0)?;
        for &block in &self.layout {
            let data = &self[block];
            let params = parenthesized(self.declarations(data.params.iter().copied()));
            let cold = if data.cold { " cold" } else { "" };
            let heat = match data.heat {
                Heat::Hot => " hot",
                Heat::Rare => " rare",
                Heat::Warm | Heat::Unknown => "",
            };
            line(f, format!("{block}{params}{heat}{cold}:"), Vec::new(), data.offset)?;
            for inst in data.insts.iter().map(|&inst| &self[inst]) {
                let results = self.declarations(inst.results()).join(", ");
                let equals = if results.is_empty() { "" } else { " = " };
                let head = format!("    {results}{equals}{}", inst.op);
                line(f, head, self.operands(&inst.args), inst.offset)?;
            }
            let terminator = &data.terminator;
            let name = match &terminator.flow {
                Flow::Jump => "jump".into(),
                Flow::Branch => "branch".into(),
                Flow::Switch(cases) => format!("switch{cases:?}").replace(',', ""),
                Flow::Catch => "try".into(),
                Flow::Return => "return".into(),
                Flow::TailCall(callee) => format!("tail {}", Op::Call(*callee)),
                Flow::Trap(trap) => format!("trap {}", trap.name()),
            };
            let mut operands = self.operands(&terminator.args);
            operands.extend(terminator.edges.iter().map(|edge| match edge.weight.get() {
                Some(weight) if terminator.edges.len() > 1 => {
                    format!("{} x{weight:.0}", self.edge(edge))
                }
                _ => self.edge(edge),
            }));
            line(f, format!("    {name}"), operands, terminator.offset)?;
        }
        Ok(())
    }
}
