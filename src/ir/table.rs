//! The operator table: each Wasm operator that computes or accesses memory, spelled once with its
//! types. Enums, decoding, encoding and names all come from these rows. Variants are named as
//! `wasmparser` and `wasm-encoder` name them.

use super::{Access, Addressing, AtomicOp, Op, RefOp, Type, Width};
use wasm_encoder::Instruction;
use wasmparser::Operator;

/// Operators that exist for both `i32` and `i64`. A row is `Variant: I32Operator I64Operator`.
macro_rules! integer_operators {
    ($(#[$doc:meta])* $name:ident, $op:path; $($variant:ident: $narrow:ident $wide:ident,)*) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum $name { $($variant),* }

        impl $name {
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            #[inline]
            fn decode(operator: &Operator) -> Option<Op> {
                match operator {
                    $(Operator::$narrow => Some($op(Self::$variant, Width::W32)),
                      Operator::$wide => Some($op(Self::$variant, Width::W64)),)*
                    _ => None,
                }
            }

            pub fn encode(self, width: Width) -> Instruction<'static> {
                match (self, width) {
                    $((Self::$variant, Width::W32) => Instruction::$narrow,
                      (Self::$variant, Width::W64) => Instruction::$wide,)*
                }
            }
        }
    };
}

integer_operators! {
    /// Two integers in, one of the same width out.
    IntOp, Op::Int;
    Add: I32Add I64Add, Sub: I32Sub I64Sub, Mul: I32Mul I64Mul,
    DivS: I32DivS I64DivS, DivU: I32DivU I64DivU, RemS: I32RemS I64RemS, RemU: I32RemU I64RemU,
    And: I32And I64And, Or: I32Or I64Or, Xor: I32Xor I64Xor,
    Shl: I32Shl I64Shl, ShrS: I32ShrS I64ShrS, ShrU: I32ShrU I64ShrU,
    Rotl: I32Rotl I64Rotl, Rotr: I32Rotr I64Rotr,
}

integer_operators! {
    /// Two integers in, an `i32` that is 0 or 1 out. Wasm's `eqz` is `Eq` with a zero.
    Cmp, Op::Compare;
    Eq: I32Eq I64Eq, Ne: I32Ne I64Ne,
    LtS: I32LtS I64LtS, LtU: I32LtU I64LtU, GtS: I32GtS I64GtS, GtU: I32GtU I64GtU,
    LeS: I32LeS I64LeS, LeU: I32LeU I64LeU, GeS: I32GeS I64GeS, GeU: I32GeU I64GeU,
}

/// An enum whose variants are grouped by a row of facts.
macro_rules! grouped_operators {
    ($(#[$doc:meta])* $name:ident: $row:ty; $($facts:expr => [$($variant:ident)*],)*) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum $name { $($($variant,)*)* }

        impl $name {
            pub const ALL: &[Self] = &[$($(Self::$variant,)*)*];

            fn row(self) -> $row {
                use Type::*;
                match self { $($(Self::$variant)|* => const { $facts },)* }
            }
        }
    };
}

/// Operand types, result type, and whether it can trap.
type Row = (&'static [Type], Type, bool);
const PURE: bool = false;
const TRAPS: bool = true;

macro_rules! numeric_operators {
    ($($facts:expr => [$($variant:ident)*],)*) => {
        grouped_operators! {
            /// The other operators that have no immediate and touch no state.
            Numeric: Row; $($facts => [$($variant)*],)*
        }

        impl Numeric {
            #[inline]
            fn decode(operator: &Operator) -> Option<Op> {
                match operator {
                    $($(Operator::$variant => Some(Op::Numeric(Self::$variant)),)*)*
                    _ => None,
                }
            }

            pub fn encode(self) -> Instruction<'static> {
                match self { $($(Self::$variant => Instruction::$variant,)*)* }
            }
        }
    };
}

numeric_operators! {
    (&[I32], I32, PURE) => [I32Clz I32Ctz I32Popcnt I32Extend8S I32Extend16S],
    (&[I64], I64, PURE) => [I64Clz I64Ctz I64Popcnt I64Extend8S I64Extend16S I64Extend32S],
    (&[F32], F32, PURE) => [F32Abs F32Neg F32Ceil F32Floor F32Trunc F32Nearest F32Sqrt],
    (&[F64], F64, PURE) => [F64Abs F64Neg F64Ceil F64Floor F64Trunc F64Nearest F64Sqrt],
    (&[F32, F32], F32, PURE) => [F32Add F32Sub F32Mul F32Div F32Min F32Max F32Copysign],
    (&[F64, F64], F64, PURE) => [F64Add F64Sub F64Mul F64Div F64Min F64Max F64Copysign],
    (&[F32, F32], I32, PURE) => [F32Eq F32Ne F32Lt F32Gt F32Le F32Ge],
    (&[F64, F64], I32, PURE) => [F64Eq F64Ne F64Lt F64Gt F64Le F64Ge],
    (&[I64], I32, PURE) => [I32WrapI64],
    (&[I32], I64, PURE) => [I64ExtendI32S I64ExtendI32U],
    (&[F32], I32, TRAPS) => [I32TruncF32S I32TruncF32U],
    (&[F64], I32, TRAPS) => [I32TruncF64S I32TruncF64U],
    (&[F32], I64, TRAPS) => [I64TruncF32S I64TruncF32U],
    (&[F64], I64, TRAPS) => [I64TruncF64S I64TruncF64U],
    (&[F32], I32, PURE) => [I32TruncSatF32S I32TruncSatF32U I32ReinterpretF32],
    (&[F64], I32, PURE) => [I32TruncSatF64S I32TruncSatF64U],
    (&[F32], I64, PURE) => [I64TruncSatF32S I64TruncSatF32U],
    (&[F64], I64, PURE) => [I64TruncSatF64S I64TruncSatF64U I64ReinterpretF64],
    (&[I32], F32, PURE) => [F32ConvertI32S F32ConvertI32U F32ReinterpretI32],
    (&[I64], F32, PURE) => [F32ConvertI64S F32ConvertI64U],
    (&[F64], F32, PURE) => [F32DemoteF64],
    (&[I32], F64, PURE) => [F64ConvertI32S F64ConvertI32U],
    (&[I64], F64, PURE) => [F64ConvertI64S F64ConvertI64U F64ReinterpretI64],
    (&[F32], F64, PURE) => [F64PromoteF32],

    (&[I32], V128, PURE) => [I8x16Splat I16x8Splat I32x4Splat],
    (&[I64], V128, PURE) => [I64x2Splat],
    (&[F32], V128, PURE) => [F32x4Splat],
    (&[F64], V128, PURE) => [F64x2Splat],
    (&[V128], I32, PURE) => [
        V128AnyTrue I8x16AllTrue I16x8AllTrue I32x4AllTrue I64x2AllTrue
        I8x16Bitmask I16x8Bitmask I32x4Bitmask I64x2Bitmask
    ],
    (&[V128, I32], V128, PURE) => [
        I8x16Shl I8x16ShrS I8x16ShrU I16x8Shl I16x8ShrS I16x8ShrU
        I32x4Shl I32x4ShrS I32x4ShrU I64x2Shl I64x2ShrS I64x2ShrU
    ],
    (&[V128], V128, PURE) => [
        V128Not I8x16Popcnt
        I8x16Abs I8x16Neg I16x8Abs I16x8Neg I32x4Abs I32x4Neg I64x2Abs I64x2Neg
        I16x8ExtAddPairwiseI8x16S I16x8ExtAddPairwiseI8x16U
        I32x4ExtAddPairwiseI16x8S I32x4ExtAddPairwiseI16x8U
        I16x8ExtendLowI8x16S I16x8ExtendHighI8x16S I16x8ExtendLowI8x16U I16x8ExtendHighI8x16U
        I32x4ExtendLowI16x8S I32x4ExtendHighI16x8S I32x4ExtendLowI16x8U I32x4ExtendHighI16x8U
        I64x2ExtendLowI32x4S I64x2ExtendHighI32x4S I64x2ExtendLowI32x4U I64x2ExtendHighI32x4U
        F32x4Ceil F32x4Floor F32x4Trunc F32x4Nearest F32x4Abs F32x4Neg F32x4Sqrt
        F64x2Ceil F64x2Floor F64x2Trunc F64x2Nearest F64x2Abs F64x2Neg F64x2Sqrt
        I32x4TruncSatF32x4S I32x4TruncSatF32x4U I32x4TruncSatF64x2SZero I32x4TruncSatF64x2UZero
        F32x4ConvertI32x4S F32x4ConvertI32x4U F64x2ConvertLowI32x4S F64x2ConvertLowI32x4U
        F32x4DemoteF64x2Zero F64x2PromoteLowF32x4
    ],
    (&[V128, V128], V128, PURE) => [
        V128And V128AndNot V128Or V128Xor I8x16Swizzle
        I8x16Eq I8x16Ne I8x16LtS I8x16LtU I8x16GtS I8x16GtU I8x16LeS I8x16LeU I8x16GeS I8x16GeU
        I16x8Eq I16x8Ne I16x8LtS I16x8LtU I16x8GtS I16x8GtU I16x8LeS I16x8LeU I16x8GeS I16x8GeU
        I32x4Eq I32x4Ne I32x4LtS I32x4LtU I32x4GtS I32x4GtU I32x4LeS I32x4LeU I32x4GeS I32x4GeU
        I64x2Eq I64x2Ne I64x2LtS I64x2GtS I64x2LeS I64x2GeS
        F32x4Eq F32x4Ne F32x4Lt F32x4Gt F32x4Le F32x4Ge
        F64x2Eq F64x2Ne F64x2Lt F64x2Gt F64x2Le F64x2Ge
        I8x16NarrowI16x8S I8x16NarrowI16x8U I16x8NarrowI32x4S I16x8NarrowI32x4U
        I8x16Add I8x16AddSatS I8x16AddSatU I8x16Sub I8x16SubSatS I8x16SubSatU
        I16x8Add I16x8AddSatS I16x8AddSatU I16x8Sub I16x8SubSatS I16x8SubSatU
        I32x4Add I32x4Sub I64x2Add I64x2Sub I16x8Mul I32x4Mul I64x2Mul
        I8x16MinS I8x16MinU I8x16MaxS I8x16MaxU I16x8MinS I16x8MinU I16x8MaxS I16x8MaxU
        I32x4MinS I32x4MinU I32x4MaxS I32x4MaxU
        I8x16AvgrU I16x8AvgrU I16x8Q15MulrSatS I32x4DotI16x8S
        I16x8ExtMulLowI8x16S I16x8ExtMulHighI8x16S I16x8ExtMulLowI8x16U I16x8ExtMulHighI8x16U
        I32x4ExtMulLowI16x8S I32x4ExtMulHighI16x8S I32x4ExtMulLowI16x8U I32x4ExtMulHighI16x8U
        I64x2ExtMulLowI32x4S I64x2ExtMulHighI32x4S I64x2ExtMulLowI32x4U I64x2ExtMulHighI32x4U
        F32x4Add F32x4Sub F32x4Mul F32x4Div F32x4Min F32x4Max F32x4PMin F32x4PMax
        F64x2Add F64x2Sub F64x2Mul F64x2Div F64x2Min F64x2Max F64x2PMin F64x2PMax
    ],
    (&[V128, V128, V128], V128, PURE) => [V128Bitselect],

    // An engine chooses one of the results that these allow, so nothing folds or introduces them.
    (&[V128], V128, PURE) => [
        I32x4RelaxedTruncF32x4S I32x4RelaxedTruncF32x4U
        I32x4RelaxedTruncF64x2SZero I32x4RelaxedTruncF64x2UZero
    ],
    (&[V128, V128], V128, PURE) => [
        I8x16RelaxedSwizzle I16x8RelaxedQ15mulrS I16x8RelaxedDotI8x16I7x16S
        F32x4RelaxedMin F32x4RelaxedMax F64x2RelaxedMin F64x2RelaxedMax
    ],
    (&[V128, V128, V128], V128, PURE) => [
        F32x4RelaxedMadd F32x4RelaxedNmadd F64x2RelaxedMadd F64x2RelaxedNmadd
        I8x16RelaxedLaneselect I16x8RelaxedLaneselect I32x4RelaxedLaneselect I64x2RelaxedLaneselect
        I32x4RelaxedDotI8x16I7x16AddS
    ],
}

macro_rules! wide_operators {
    ($($variant:ident)*) => {
        /// Arithmetic on 128 bits. Each number is two `i64` values, the low half first.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum WideOp { $($variant),* }

        impl WideOp {
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            #[inline]
            fn decode(operator: &Operator) -> Option<Op> {
                match operator {
                    $(Operator::$variant => Some(Op::Wide(Self::$variant)),)*
                    _ => None,
                }
            }

            pub fn encode(self) -> Instruction<'static> {
                match self { $(Self::$variant => Instruction::$variant,)* }
            }
        }
    };
}

wide_operators! { I64Add128 I64Sub128 I64MulWideS I64MulWideU }

impl Numeric {
    pub fn params(self) -> &'static [Type] {
        self.row().0
    }

    pub fn result(self) -> Type {
        self.row().1
    }

    pub fn can_trap(self) -> bool {
        self.row().2
    }
}

macro_rules! lane_operators {
    ($($facts:expr => [$($variant:ident)*],)*) => {
        grouped_operators! {
            /// Operators on one lane of a vector.
            LaneOp: (&'static [Type], Type); $($facts => [$($variant)*],)*
        }

        impl LaneOp {
            #[inline]
            fn decode(operator: &Operator) -> Option<Op> {
                match *operator {
                    $($(Operator::$variant { lane } => Some(Op::Lane(Self::$variant, lane)),)*)*
                    _ => None,
                }
            }

            pub fn encode(self, lane: u8) -> Instruction<'static> {
                match self { $($(Self::$variant => Instruction::$variant(lane),)*)* }
            }
        }
    };
}

lane_operators! {
    (&[V128], I32) => [
        I8x16ExtractLaneS I8x16ExtractLaneU I16x8ExtractLaneS I16x8ExtractLaneU I32x4ExtractLane
    ],
    (&[V128], I64) => [I64x2ExtractLane],
    (&[V128], F32) => [F32x4ExtractLane],
    (&[V128], F64) => [F64x2ExtractLane],
    (&[V128, I32], V128) => [I8x16ReplaceLane I16x8ReplaceLane I32x4ReplaceLane],
    (&[V128, I64], V128) => [I64x2ReplaceLane],
    (&[V128, F32], V128) => [F32x4ReplaceLane],
    (&[V128, F64], V128) => [F64x2ReplaceLane],
}

impl LaneOp {
    pub fn params(self) -> &'static [Type] {
        self.row().0
    }

    pub fn result(self) -> Type {
        self.row().1
    }
}

macro_rules! access_operators {
    (
        $($facts:expr => [$($whole:ident)*],)*;
        $($lane_facts:expr => [$lane:ident],)*
    ) => {
        grouped_operators! {
            /// Loads and stores.
            AccessKind: (u8, Option<Type>, Option<Type>);
            $($facts => [$($whole)*],)* $($lane_facts => [$lane],)*
        }

        impl Access {
            #[inline]
            fn decode(operator: &Operator) -> Option<Op> {
                let (kind, memarg, lane) = match *operator {
                    $($(Operator::$whole { memarg } => (AccessKind::$whole, memarg, 0),)*)*
                    $(Operator::$lane { memarg, lane } => (AccessKind::$lane, memarg, lane),)*
                    _ => return None,
                };
                Some(Op::Access(Access::new(kind, memarg, lane)))
            }

            pub fn encode(self) -> Instruction<'static> {
                let (memarg, lane) = (self.memarg(), self.lane);
                match self.kind {
                    $($(AccessKind::$whole => Instruction::$whole(memarg),)*)*
                    $(AccessKind::$lane => Instruction::$lane { memarg, lane },)*
                }
            }
        }
    };
}

// Bytes accessed, the operand after the address, and the result.
access_operators! {
    (1, None, Some(I32)) => [I32Load8S I32Load8U],
    (2, None, Some(I32)) => [I32Load16S I32Load16U],
    (4, None, Some(I32)) => [I32Load],
    (1, None, Some(I64)) => [I64Load8S I64Load8U],
    (2, None, Some(I64)) => [I64Load16S I64Load16U],
    (4, None, Some(I64)) => [I64Load32S I64Load32U],
    (8, None, Some(I64)) => [I64Load],
    (4, None, Some(F32)) => [F32Load],
    (8, None, Some(F64)) => [F64Load],
    (1, None, Some(V128)) => [V128Load8Splat],
    (2, None, Some(V128)) => [V128Load16Splat],
    (4, None, Some(V128)) => [V128Load32Splat V128Load32Zero],
    (8, None, Some(V128)) => [
        V128Load64Splat V128Load64Zero
        V128Load8x8S V128Load8x8U V128Load16x4S V128Load16x4U V128Load32x2S V128Load32x2U
    ],
    (16, None, Some(V128)) => [V128Load],
    (1, Some(I32), None) => [I32Store8],
    (2, Some(I32), None) => [I32Store16],
    (4, Some(I32), None) => [I32Store],
    (1, Some(I64), None) => [I64Store8],
    (2, Some(I64), None) => [I64Store16],
    (4, Some(I64), None) => [I64Store32],
    (8, Some(I64), None) => [I64Store],
    (4, Some(F32), None) => [F32Store],
    (8, Some(F64), None) => [F64Store],
    (16, Some(V128), None) => [V128Store],
    ;
    (1, Some(V128), Some(V128)) => [V128Load8Lane],
    (2, Some(V128), Some(V128)) => [V128Load16Lane],
    (4, Some(V128), Some(V128)) => [V128Load32Lane],
    (8, Some(V128), Some(V128)) => [V128Load64Lane],
    (1, Some(V128), None) => [V128Store8Lane],
    (2, Some(V128), None) => [V128Store16Lane],
    (4, Some(V128), None) => [V128Store32Lane],
    (8, Some(V128), None) => [V128Store64Lane],
}

impl Access {
    pub(super) fn new(kind: AccessKind, memarg: wasmparser::MemArg, lane: u8) -> Access {
        let wasmparser::MemArg { memory, offset, align, .. } = memarg;
        Access { kind, addressing: Addressing::Index, memory, offset, align, lane, shared: false }
    }

    pub(super) fn memarg(self) -> wasm_encoder::MemArg {
        let Access { memory: memory_index, offset, align, .. } = self;
        wasm_encoder::MemArg { memory_index, offset, align: align.into() }
    }
}

impl AccessKind {
    /// How many bytes of memory it touches.
    pub fn size(self) -> u64 {
        self.row().0.into()
    }

    /// The operand after the address: the value stored, or the vector that a lane is loaded into.
    pub fn operand(self) -> Option<Type> {
        self.row().1
    }

    pub fn result(self) -> Option<Type> {
        self.row().2
    }

    /// Whether it moves a whole value, with nothing cut off or added.
    pub fn is_whole(self) -> bool {
        use AccessKind::*;
        matches!(self, I32Load | I64Load | F32Load | F64Load | V128Load)
            || matches!(self, I32Store | I64Store | F32Store | F64Store | V128Store)
    }

    pub fn extends_sign(self) -> bool {
        use AccessKind::*;
        matches!(self, I32Load8S | I32Load16S | I64Load8S | I64Load16S | I64Load32S)
    }

    /// Whether it loads or stores one lane of a vector operand.
    pub fn has_lane(self) -> bool {
        self.operand() == Some(Type::V128) && !self.is_whole()
    }

    pub fn is_store(self) -> bool {
        self.result().is_none()
    }
}

impl Op {
    /// The operation for an operator in this table.
    #[inline]
    pub fn from_table(operator: &Operator) -> Option<Op> {
        IntOp::decode(operator)
            .or_else(|| Access::decode(operator))
            .or_else(|| Cmp::decode(operator))
            .or_else(|| Numeric::decode(operator))
            .or_else(|| LaneOp::decode(operator))
            .or_else(|| RefOp::decode(operator))
            .or_else(|| AtomicOp::decode(operator))
            .or_else(|| WideOp::decode(operator))
    }
}
