//! Which vector operator does what, for each width of lane. Widths are in bytes.

use crate::ir::{AccessKind, Cmp, IntOp, LaneOp, Numeric, Numeric::*, Type};

pub fn size_of(ty: Type) -> usize {
    match ty {
        Type::I32 | Type::F32 => 4,
        Type::I64 | Type::F64 | Type::Ref(_) => 8,
        Type::V128 => 16,
    }
}

/// Chooses from a row that starts with the entry for one byte.
fn by_width<T: Copy>(row: &[T], width: usize) -> Option<T> {
    row.get(width.trailing_zeros() as usize).copied()
}

pub fn arithmetic(op: IntOp, width: usize) -> Option<Numeric> {
    let row = match op {
        IntOp::And => return Some(V128And),
        IntOp::Or => return Some(V128Or),
        IntOp::Xor => return Some(V128Xor),
        IntOp::Add => [I8x16Add, I16x8Add, I32x4Add, I64x2Add],
        IntOp::Sub => [I8x16Sub, I16x8Sub, I32x4Sub, I64x2Sub],
        IntOp::Mul => return by_width(&[I16x8Mul, I32x4Mul, I64x2Mul], width / 2),
        IntOp::Shl => [I8x16Shl, I16x8Shl, I32x4Shl, I64x2Shl],
        IntOp::ShrS => [I8x16ShrS, I16x8ShrS, I32x4ShrS, I64x2ShrS],
        IntOp::ShrU => [I8x16ShrU, I16x8ShrU, I32x4ShrU, I64x2ShrU],
        _ => return None,
    };
    by_width(&row, width)
}

/// The minimum for a `<`, and the maximum for a `>`.
pub fn pick(cmp: Cmp, width: usize) -> Option<Numeric> {
    let row = match cmp {
        Cmp::LtS => [I8x16MinS, I16x8MinS, I32x4MinS],
        Cmp::LtU => [I8x16MinU, I16x8MinU, I32x4MinU],
        Cmp::GtS => [I8x16MaxS, I16x8MaxS, I32x4MaxS],
        Cmp::GtU => [I8x16MaxU, I16x8MaxU, I32x4MaxU],
        _ => return None,
    };
    by_width(&row, width)
}

pub fn equal(width: usize) -> Option<Numeric> {
    by_width(&[I8x16Eq, I16x8Eq, I32x4Eq, I64x2Eq], width)
}

pub fn greater(width: usize) -> Option<Numeric> {
    by_width(&[I8x16GtS, I16x8GtS, I32x4GtS, I64x2GtS], width)
}

pub fn abs(width: usize) -> Option<Numeric> {
    by_width(&[I8x16Abs, I16x8Abs, I32x4Abs, I64x2Abs], width)
}

pub fn saturating_difference(width: usize) -> Option<Numeric> {
    by_width(&[I8x16SubSatU, I16x8SubSatU], width)
}

/// The operators that double the width of the low and of the high lanes.
pub fn extend(from: usize, signed: bool) -> Option<[Numeric; 2]> {
    let signed_row = [
        [I16x8ExtendLowI8x16S, I16x8ExtendHighI8x16S],
        [I32x4ExtendLowI16x8S, I32x4ExtendHighI16x8S],
        [I64x2ExtendLowI32x4S, I64x2ExtendHighI32x4S],
    ];
    let unsigned_row = [
        [I16x8ExtendLowI8x16U, I16x8ExtendHighI8x16U],
        [I32x4ExtendLowI16x8U, I32x4ExtendHighI16x8U],
        [I64x2ExtendLowI32x4U, I64x2ExtendHighI32x4U],
    ];
    by_width(if signed { &signed_row } else { &unsigned_row }, from)
}

/// Halves the width, saturating.
pub fn narrow(to: usize, signed: bool) -> Option<Numeric> {
    let rows = [[I8x16NarrowI16x8U, I16x8NarrowI32x4U], [I8x16NarrowI16x8S, I16x8NarrowI32x4S]];
    by_width(&rows[usize::from(signed)], to)
}

pub fn add_pairwise(from: usize, signed: bool) -> Option<Numeric> {
    let rows = [
        [I16x8ExtAddPairwiseI8x16U, I32x4ExtAddPairwiseI16x8U],
        [I16x8ExtAddPairwiseI8x16S, I32x4ExtAddPairwiseI16x8S],
    ];
    by_width(&rows[usize::from(signed)], from)
}

/// For a scalar operator whose operands have the lanes of its result, or whose result is a mask.
pub fn counterpart(op: Numeric) -> Option<Numeric> {
    macro_rules! table {
        ($($scalar:ident $vector:ident,)*) => {
            match op { $($scalar => Some($vector),)* _ => None }
        };
    }
    table! {
        F32Add F32x4Add, F32Sub F32x4Sub, F32Mul F32x4Mul, F32Div F32x4Div,
        F64Add F64x2Add, F64Sub F64x2Sub, F64Mul F64x2Mul, F64Div F64x2Div,
        F32Min F32x4Min, F32Max F32x4Max, F32Abs F32x4Abs, F32Neg F32x4Neg, F32Sqrt F32x4Sqrt,
        F64Min F64x2Min, F64Max F64x2Max, F64Abs F64x2Abs, F64Neg F64x2Neg, F64Sqrt F64x2Sqrt,
        F32Ceil F32x4Ceil, F32Floor F32x4Floor, F32Trunc F32x4Trunc, F32Nearest F32x4Nearest,
        F64Ceil F64x2Ceil, F64Floor F64x2Floor, F64Trunc F64x2Trunc, F64Nearest F64x2Nearest,
        F32Eq F32x4Eq, F32Ne F32x4Ne, F32Lt F32x4Lt, F32Gt F32x4Gt, F32Le F32x4Le, F32Ge F32x4Ge,
        F64Eq F64x2Eq, F64Ne F64x2Ne, F64Lt F64x2Lt, F64Gt F64x2Gt, F64Le F64x2Le, F64Ge F64x2Ge,
        F32ConvertI32S F32x4ConvertI32x4S, F32ConvertI32U F32x4ConvertI32x4U,
        I32TruncSatF32S I32x4TruncSatF32x4S, I32TruncSatF32U I32x4TruncSatF32x4U,
    }
}

pub fn load_splat(width: usize) -> Option<AccessKind> {
    use AccessKind::*;
    by_width(&[V128Load8Splat, V128Load16Splat, V128Load32Splat, V128Load64Splat], width)
}

/// A load that fills lane 0, and one that replaces a lane.
pub fn load_lanes(width: usize) -> Option<[AccessKind; 2]> {
    use AccessKind::*;
    let row = [
        [V128Load8Splat, V128Load8Lane],
        [V128Load16Splat, V128Load16Lane],
        [V128Load32Zero, V128Load32Lane],
        [V128Load64Zero, V128Load64Lane],
    ];
    by_width(&row, width)
}

/// How a scalar of this type fills a vector, replaces a lane of one, and is taken out of one.
pub fn scalar_access(ty: Type, width: usize) -> (Numeric, LaneOp, LaneOp) {
    use LaneOp::*;
    match (ty, width) {
        (Type::F32, _) => (F32x4Splat, F32x4ReplaceLane, F32x4ExtractLane),
        (Type::F64, _) => (F64x2Splat, F64x2ReplaceLane, F64x2ExtractLane),
        (_, 1) => (I8x16Splat, I8x16ReplaceLane, I8x16ExtractLaneU),
        (_, 2) => (I16x8Splat, I16x8ReplaceLane, I16x8ExtractLaneU),
        (_, 4) => (I32x4Splat, I32x4ReplaceLane, I32x4ExtractLane),
        _ => (I64x2Splat, I64x2ReplaceLane, I64x2ExtractLane),
    }
}
