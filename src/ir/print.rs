//! The text form of the IR. `docs/architecture.md` shows it; `read` takes it back.

use super::{
    Access, AccessKind, Addressing, Callee, Cmp, Const, Edge, Flow, Function, IntOp, LaneOp,
    Numeric, Op, Trap, Value, Width,
};
use std::fmt::{self, Display, Formatter};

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
}

impl Op {
    /// Every operation, with its immediates zero.
    pub(super) fn all() -> Vec<Op> {
        let mut all = vec![
            Op::Shuffle([0; 16]),
            Op::Select,
            Op::Call(Callee::Direct(0)),
            Op::Call(Callee::Indirect { ty: 0, table: 0 }),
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
            all.extend(AccessKind::ALL.iter().map(|&kind| {
                Access(self::Access { kind, addressing, memory: 0, offset: 0, align: 0, lane: 0 })
            }));
        }
        all
    }

    pub(super) fn visit_immediates(&mut self, mut visit: impl FnMut(&str, &mut dyn Immediate)) {
        use Op::*;
        match self {
            Lane(_, lane) => visit("lane", lane),
            Shuffle(lanes) => visit("lanes", lanes),
            Access(self::Access { memory, offset, align, lane, .. }) => {
                visit("memory", memory);
                visit("offset", offset);
                visit("align", align);
                visit("lane", lane);
            }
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
            Op::Call(Callee::Indirect { .. }) => "call_indirect".into(),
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
    pub(super) const ALL: [Trap; 2] = [Trap::Unreachable, Trap::MemoryOutOfBounds];

    pub(super) fn name(self) -> &'static str {
        match self {
            Trap::Unreachable => "unreachable",
            Trap::MemoryOutOfBounds => "out_of_bounds",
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
            _ => write!(f, "{:#x}:{}", self.bits(), self.ty()),
        }
    }
}

impl Function {
    fn operands(&self, values: &[Value]) -> Vec<String> {
        let operand = |&value| self.as_const(value).map_or(format!("{value}"), |c| c.to_string());
        values.iter().map(operand).collect()
    }

    fn declarations(&self, values: impl Iterator<Item = Value>) -> Vec<String> {
        values.map(|value| format!("{value}: {}", self.ty(value))).collect()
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
        line(f, "returns".into(), self.results.iter().map(|ty| ty.to_string()).collect(), 0)?;
        for &block in &self.layout {
            let data = &self[block];
            let params = parenthesized(self.declarations(data.params.iter().copied()));
            let cold = if data.cold { " cold" } else { "" };
            line(f, format!("{block}{params}{cold}:"), Vec::new(), data.offset)?;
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
                Flow::Return => "return".into(),
                Flow::TailCall(callee) => format!("tail {}", Op::Call(*callee)),
                Flow::Trap(trap) => format!("trap {}", trap.name()),
            };
            let mut operands = self.operands(&terminator.args);
            operands.extend(terminator.edges.iter().map(|edge| self.edge(edge)));
            line(f, format!("    {name}"), operands, terminator.offset)?;
        }
        Ok(())
    }
}
