//! The operator table for atomic accesses.

use super::{Access, AccessKind, Op};
use wasm_encoder::Instruction;
use wasmparser::Operator;

/// Each operator comes with the plain load that has its size and type.
macro_rules! atomic_operators {
    ($($op:ident: [$a:ident $b:ident $c:ident $d:ident $e:ident $f:ident $g:ident],)*) => {
        atomic_operators! {
            @rows
            $($op: [
                $a I32Load, $b I32Load8U, $c I32Load16U,
                $d I64Load, $e I64Load8U, $f I64Load16U, $g I64Load32U
            ],)*
            Wait: [MemoryAtomicWait32 I32Load, MemoryAtomicWait64 I64Load],
            Notify: [MemoryAtomicNotify I32Load],
        }
    };
    (@rows $($op:ident: [$($operator:ident $kind:ident),*],)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum AtomicOp { $($op),* }

        impl AtomicOp {
            pub const ALL: &[(Self, AccessKind)] = &[$($((Self::$op, AccessKind::$kind),)*)*];

            #[inline]
            pub(super) fn decode(operator: &Operator) -> Option<Op> {
                let (op, kind, memarg) = match *operator {
                    $($(Operator::$operator { memarg } => (Self::$op, AccessKind::$kind, memarg),)*)*
                    _ => return None,
                };
                Some(Op::Atomic(op, Access::new(kind, memarg, 0)))
            }

            pub fn encode(self, access: Access) -> Instruction<'static> {
                match (self, access.kind) {
                    $($((Self::$op, AccessKind::$kind) => Instruction::$operator(access.memarg()),)*)*
                    (_, kind) => unreachable!("no atomic {self:?} is like {kind:?}"),
                }
            }
        }
    };
}

atomic_operators! {
    Load: [
        I32AtomicLoad I32AtomicLoad8U I32AtomicLoad16U
        I64AtomicLoad I64AtomicLoad8U I64AtomicLoad16U I64AtomicLoad32U
    ],
    Store: [
        I32AtomicStore I32AtomicStore8 I32AtomicStore16
        I64AtomicStore I64AtomicStore8 I64AtomicStore16 I64AtomicStore32
    ],
    Add: [
        I32AtomicRmwAdd I32AtomicRmw8AddU I32AtomicRmw16AddU
        I64AtomicRmwAdd I64AtomicRmw8AddU I64AtomicRmw16AddU I64AtomicRmw32AddU
    ],
    Sub: [
        I32AtomicRmwSub I32AtomicRmw8SubU I32AtomicRmw16SubU
        I64AtomicRmwSub I64AtomicRmw8SubU I64AtomicRmw16SubU I64AtomicRmw32SubU
    ],
    And: [
        I32AtomicRmwAnd I32AtomicRmw8AndU I32AtomicRmw16AndU
        I64AtomicRmwAnd I64AtomicRmw8AndU I64AtomicRmw16AndU I64AtomicRmw32AndU
    ],
    Or: [
        I32AtomicRmwOr I32AtomicRmw8OrU I32AtomicRmw16OrU
        I64AtomicRmwOr I64AtomicRmw8OrU I64AtomicRmw16OrU I64AtomicRmw32OrU
    ],
    Xor: [
        I32AtomicRmwXor I32AtomicRmw8XorU I32AtomicRmw16XorU
        I64AtomicRmwXor I64AtomicRmw8XorU I64AtomicRmw16XorU I64AtomicRmw32XorU
    ],
    Xchg: [
        I32AtomicRmwXchg I32AtomicRmw8XchgU I32AtomicRmw16XchgU
        I64AtomicRmwXchg I64AtomicRmw8XchgU I64AtomicRmw16XchgU I64AtomicRmw32XchgU
    ],
    Cmpxchg: [
        I32AtomicRmwCmpxchg I32AtomicRmw8CmpxchgU I32AtomicRmw16CmpxchgU
        I64AtomicRmwCmpxchg I64AtomicRmw8CmpxchgU I64AtomicRmw16CmpxchgU I64AtomicRmw32CmpxchgU
    ],
}

impl AtomicOp {
    /// Whether the runtime makes the access, and checks its bounds and alignment.
    pub fn is_the_runtimes(self) -> bool {
        matches!(self, AtomicOp::Wait | AtomicOp::Notify)
    }
}
