//! The operator table for references and the objects that they point to.

use super::op::Types;
use super::{Effects, ModuleInfo, Op, State, Type};
use std::iter::repeat_n;
use wasm_encoder::Instruction;
use wasm_encoder::reencode::{Reencode, RoundtripReencoder};
use wasmparser::{HeapType, Operator, RefType, UnpackedIndex};

macro_rules! reference_operators {
    ($($op:ident { $($immediate:ident)* })*) => {
        /// Each has up to two immediates, in Wasm's order. The first is the index of a type.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum RefOp { $($op),* }

        impl RefOp {
            pub const ALL: &[Self] = &[$(Self::$op),*];

            #[inline]
            pub(super) fn decode(operator: &Operator) -> Option<Op> {
                let (op, immediates): (Self, &[u32]) = match *operator {
                    $(Operator::$op { $($immediate),* } => (Self::$op, &[$($immediate,)* 0, 0]),)*
                    _ => return None,
                };
                Some(Op::Ref(op, [immediates[0], immediates[1]]))
            }

            pub fn encode(self, immediates: [u32; 2]) -> Instruction<'static> {
                let operator = match (self, &immediates[..]) {
                    $((Self::$op, &[$($immediate,)* ..]) => Operator::$op { $($immediate),* },)*
                    _ => unreachable!("{self:?} has at most two immediates"),
                };
                RoundtripReencoder.instruction(operator).expect("an operator with plain indices")
            }
        }
    };
}

reference_operators! {
    RefAsNonNull {} RefEq {} AnyConvertExtern {} ExternConvertAny {}
    RefI31 {} I31GetS {} I31GetU {}
    StructNew { struct_type_index }
    StructNewDefault { struct_type_index }
    StructGet { struct_type_index field_index }
    StructGetS { struct_type_index field_index }
    StructGetU { struct_type_index field_index }
    StructSet { struct_type_index field_index }
    ArrayNew { array_type_index }
    ArrayNewDefault { array_type_index }
    ArrayNewFixed { array_type_index array_size }
    ArrayNewData { array_type_index array_data_index }
    ArrayNewElem { array_type_index array_elem_index }
    ArrayGet { array_type_index }
    ArrayGetS { array_type_index }
    ArrayGetU { array_type_index }
    ArraySet { array_type_index }
    ArrayLen {}
    ArrayFill { array_type_index }
    ArrayCopy { array_type_index_dst array_type_index_src }
    ArrayInitData { array_type_index array_data_index }
    ArrayInitElem { array_type_index array_elem_index }
}

/// The type of a reference to a function or an object whose type has this index.
pub fn reference_to(index: u32, nullable: bool) -> Type {
    let ty = RefType::new(nullable, HeapType::Concrete(UnpackedIndex::Module(index)));
    Type::Ref(ty.expect("validation limits the number of types"))
}

impl RefOp {
    /// Whether it needs nothing but the reference itself.
    pub fn stays_off_the_heap(self) -> bool {
        use RefOp::*;
        matches!(self, RefAsNonNull | RefEq | AnyConvertExtern | ExternConvertAny)
            || matches!(self, RefI31 | I31GetS | I31GetU)
    }

    /// An allocation counts as a write, because no two give the same object.
    pub(super) fn effects(self) -> Effects {
        use RefOp::*;
        let (reads, writes) = match self {
            RefEq | AnyConvertExtern | ExternConvertAny | RefI31 => return Effects::PURE,
            RefAsNonNull | I31GetS | I31GetU | ArrayLen => (State::NONE, State::NONE),
            StructGet | StructGetS | StructGetU | ArrayGet | ArrayGetS | ArrayGetU => {
                (State::OBJECTS, State::NONE)
            }
            _ => (State::OBJECTS | State::TABLES, State::OBJECTS),
        };
        Effects { reads, writes, traps: true }
    }

    pub(super) fn signature(
        self,
        [ty, second]: [u32; 2],
        module: &ModuleInfo,
        first: impl FnOnce() -> Type,
    ) -> (Types, Types) {
        use {RefOp::*, Type::I32};
        let of = |params: &[Type], results: &[Type]| (Types::from(params), Types::from(results));
        let fields = || module.fields(ty).iter().map(|field| field.element_type.unpack());
        let field = |index: u32| module.fields(ty)[index as usize].element_type.unpack();
        let (object, new) = (|| reference_to(ty, true), || reference_to(ty, false));
        match self {
            RefAsNonNull | AnyConvertExtern | ExternConvertAny => {
                let operand = first();
                let given = operand.as_reference_type().unwrap_or(RefType::ANYREF);
                let result = match self {
                    AnyConvertExtern => RefType::ANYREF,
                    ExternConvertAny => RefType::EXTERNREF,
                    _ => given.as_non_null(),
                };
                let result = if given.is_nullable() { result } else { result.as_non_null() };
                of(&[operand], &[Type::Ref(result)])
            }
            RefEq => of(&[Type::Ref(RefType::EQREF); 2], &[I32]),
            RefI31 => of(&[I32], &[Type::Ref(RefType::I31)]),
            I31GetS | I31GetU => of(&[Type::Ref(RefType::I31REF)], &[I32]),
            StructNew => (fields().collect(), Types::from([new()])),
            StructNewDefault => of(&[], &[new()]),
            StructGet | StructGetS | StructGetU => of(&[object()], &[field(second)]),
            StructSet => of(&[object(), field(second)], &[]),
            ArrayNew => of(&[field(0), I32], &[new()]),
            ArrayNewDefault => of(&[I32], &[new()]),
            ArrayNewFixed => (repeat_n(field(0), second as usize).collect(), Types::from([new()])),
            ArrayNewData | ArrayNewElem => of(&[I32, I32], &[new()]),
            ArrayGet | ArrayGetS | ArrayGetU => of(&[object(), I32], &[field(0)]),
            ArraySet => of(&[object(), I32, field(0)], &[]),
            ArrayLen => of(&[Type::Ref(RefType::ARRAYREF)], &[I32]),
            ArrayFill => of(&[object(), I32, field(0), I32], &[]),
            ArrayCopy => of(&[object(), I32, reference_to(second, true), I32, I32], &[]),
            ArrayInitData | ArrayInitElem => of(&[object(), I32, I32, I32], &[]),
        }
    }
}
