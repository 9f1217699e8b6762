//! Chooses AVX2 instructions for a kernel's steps, on as many registers as it likes. For a kernel
//! of four groups, each is given its 512-bit form.

use super::pairs;
use crate::ir::{AccessKind, Action, Kernel, Numeric, Op, Place};
use iced_x86::Code::{self, *};
use smallvec::SmallVec;

/// Stand-ins for the jumps: out of the loop if the last test found a bit, and over a masked store
/// if it found none.
pub const LEAVE: Code = Jne_rel32_64;
pub const SKIP: Code = Je_rel32_64;
pub const SKIPPED: Code = Nopd;

/// More would leave too few registers to work with.
const MOST_CARRIED: usize = 10;

/// What an address is relative to.
#[derive(Clone, Copy, PartialEq)]
pub enum Home {
    /// One of the frame's vectors.
    Frame(usize),
    Constant(usize),
    Stream(usize),
}

#[derive(Clone, Copy, PartialEq)]
pub enum Arg {
    /// The result, as a whole register or as its first group.
    Out,
    OutHalf,
    Whole(usize),
    Half(usize),
    /// A whole value, in a register or in memory.
    Any(usize),
    Memory(Home, i64),
    Byte(u8),
    /// The mask register, as an operand or to choose the lanes that are written.
    Mask,
    UnderMask,
}

pub struct Virtual {
    pub code: Code,
    pub args: SmallVec<Arg, 4>,
    pub result: Option<usize>,
}

#[derive(Default)]
pub struct Selection {
    pub insts: Vec<Virtual>,
    /// For each value, where it is to be found if no instruction makes it.
    pub homes: Vec<Option<Home>>,
    pub constants: Vec<Vec<u8>>,
    pub groups: usize,
    /// Each carried vector's value at the start of a round, and at its end.
    pub carried: Vec<[usize; 2]>,
    canonical_nans: bool,
    lacks_wide_form: bool,
}

/// The operators that are one instruction on two operands.
pub fn binary(op: Numeric) -> Option<Code> {
    macro_rules! table {
        ($($op:ident $code:ident,)*) => {
            match op { $(Numeric::$op => Some($code),)* _ => None }
        };
    }
    table! {
        V128And VEX_Vpand_ymm_ymm_ymmm256, V128Or VEX_Vpor_ymm_ymm_ymmm256,
        V128Xor VEX_Vpxor_ymm_ymm_ymmm256,
        I8x16Add VEX_Vpaddb_ymm_ymm_ymmm256, I8x16Sub VEX_Vpsubb_ymm_ymm_ymmm256,
        I16x8Add VEX_Vpaddw_ymm_ymm_ymmm256, I16x8Sub VEX_Vpsubw_ymm_ymm_ymmm256,
        I32x4Add VEX_Vpaddd_ymm_ymm_ymmm256, I32x4Sub VEX_Vpsubd_ymm_ymm_ymmm256,
        I64x2Add VEX_Vpaddq_ymm_ymm_ymmm256, I64x2Sub VEX_Vpsubq_ymm_ymm_ymmm256,
        I16x8Mul VEX_Vpmullw_ymm_ymm_ymmm256, I32x4Mul VEX_Vpmulld_ymm_ymm_ymmm256,
        I8x16AddSatS VEX_Vpaddsb_ymm_ymm_ymmm256, I8x16AddSatU VEX_Vpaddusb_ymm_ymm_ymmm256,
        I8x16SubSatS VEX_Vpsubsb_ymm_ymm_ymmm256, I8x16SubSatU VEX_Vpsubusb_ymm_ymm_ymmm256,
        I16x8AddSatS VEX_Vpaddsw_ymm_ymm_ymmm256, I16x8AddSatU VEX_Vpaddusw_ymm_ymm_ymmm256,
        I16x8SubSatS VEX_Vpsubsw_ymm_ymm_ymmm256, I16x8SubSatU VEX_Vpsubusw_ymm_ymm_ymmm256,
        I8x16MinS VEX_Vpminsb_ymm_ymm_ymmm256, I8x16MinU VEX_Vpminub_ymm_ymm_ymmm256,
        I8x16MaxS VEX_Vpmaxsb_ymm_ymm_ymmm256, I8x16MaxU VEX_Vpmaxub_ymm_ymm_ymmm256,
        I16x8MinS VEX_Vpminsw_ymm_ymm_ymmm256, I16x8MinU VEX_Vpminuw_ymm_ymm_ymmm256,
        I16x8MaxS VEX_Vpmaxsw_ymm_ymm_ymmm256, I16x8MaxU VEX_Vpmaxuw_ymm_ymm_ymmm256,
        I32x4MinS VEX_Vpminsd_ymm_ymm_ymmm256, I32x4MinU VEX_Vpminud_ymm_ymm_ymmm256,
        I32x4MaxS VEX_Vpmaxsd_ymm_ymm_ymmm256, I32x4MaxU VEX_Vpmaxud_ymm_ymm_ymmm256,
        I8x16Eq VEX_Vpcmpeqb_ymm_ymm_ymmm256, I8x16GtS VEX_Vpcmpgtb_ymm_ymm_ymmm256,
        I16x8Eq VEX_Vpcmpeqw_ymm_ymm_ymmm256, I16x8GtS VEX_Vpcmpgtw_ymm_ymm_ymmm256,
        I32x4Eq VEX_Vpcmpeqd_ymm_ymm_ymmm256, I32x4GtS VEX_Vpcmpgtd_ymm_ymm_ymmm256,
        I64x2Eq VEX_Vpcmpeqq_ymm_ymm_ymmm256, I64x2GtS VEX_Vpcmpgtq_ymm_ymm_ymmm256,
        I8x16AvgrU VEX_Vpavgb_ymm_ymm_ymmm256, I16x8AvgrU VEX_Vpavgw_ymm_ymm_ymmm256,
        I32x4DotI16x8S VEX_Vpmaddwd_ymm_ymm_ymmm256,
        I8x16NarrowI16x8S VEX_Vpacksswb_ymm_ymm_ymmm256,
        I8x16NarrowI16x8U VEX_Vpackuswb_ymm_ymm_ymmm256,
        I16x8NarrowI32x4S VEX_Vpackssdw_ymm_ymm_ymmm256,
        I16x8NarrowI32x4U VEX_Vpackusdw_ymm_ymm_ymmm256,
        F32x4Add VEX_Vaddps_ymm_ymm_ymmm256, F32x4Sub VEX_Vsubps_ymm_ymm_ymmm256,
        F32x4Mul VEX_Vmulps_ymm_ymm_ymmm256, F32x4Div VEX_Vdivps_ymm_ymm_ymmm256,
        F64x2Add VEX_Vaddpd_ymm_ymm_ymmm256, F64x2Sub VEX_Vsubpd_ymm_ymm_ymmm256,
        F64x2Mul VEX_Vmulpd_ymm_ymm_ymmm256, F64x2Div VEX_Vdivpd_ymm_ymm_ymmm256,
    }
}

/// Those that are one with the operands exchanged.
fn reversed(op: Numeric) -> Option<Code> {
    use Numeric::*;
    match op {
        V128AndNot => Some(VEX_Vpandn_ymm_ymm_ymmm256),
        F32x4PMin => Some(VEX_Vminps_ymm_ymm_ymmm256),
        F32x4PMax => Some(VEX_Vmaxps_ymm_ymm_ymmm256),
        F64x2PMin => Some(VEX_Vminpd_ymm_ymm_ymmm256),
        F64x2PMax => Some(VEX_Vmaxpd_ymm_ymm_ymmm256),
        I8x16LtS => binary(I8x16GtS),
        I16x8LtS => binary(I16x8GtS),
        I32x4LtS => binary(I32x4GtS),
        I64x2LtS => binary(I64x2GtS),
        _ => None,
    }
}

/// Those that are one with an immediate byte, or with a single operand.
fn other(op: Numeric) -> Option<(Code, Option<u8>)> {
    use Numeric::*;
    let position = |row: &[Numeric]| row.iter().position(|&entry| entry == op);
    let predicates = [0x00, 0x04, 0x11, 0x1e, 0x12, 0x1d];
    if let Some(at) = position(&[F32x4Eq, F32x4Ne, F32x4Lt, F32x4Gt, F32x4Le, F32x4Ge]) {
        return Some((VEX_Vcmpps_ymm_ymm_ymmm256_imm8, Some(predicates[at])));
    }
    if let Some(at) = position(&[F64x2Eq, F64x2Ne, F64x2Lt, F64x2Gt, F64x2Le, F64x2Ge]) {
        return Some((VEX_Vcmppd_ymm_ymm_ymmm256_imm8, Some(predicates[at])));
    }
    if let Some(mode) = position(&[F32x4Nearest, F32x4Floor, F32x4Ceil, F32x4Trunc]) {
        return Some((VEX_Vroundps_ymm_ymmm256_imm8, Some(mode as u8)));
    }
    if let Some(mode) = position(&[F64x2Nearest, F64x2Floor, F64x2Ceil, F64x2Trunc]) {
        return Some((VEX_Vroundpd_ymm_ymmm256_imm8, Some(mode as u8)));
    }
    let code = match op {
        I8x16Abs => VEX_Vpabsb_ymm_ymmm256,
        I16x8Abs => VEX_Vpabsw_ymm_ymmm256,
        I32x4Abs => VEX_Vpabsd_ymm_ymmm256,
        F32x4Sqrt => VEX_Vsqrtps_ymm_ymmm256,
        F64x2Sqrt => VEX_Vsqrtpd_ymm_ymmm256,
        F32x4ConvertI32x4S => VEX_Vcvtdq2ps_ymm_ymmm256,
        _ => return None,
    };
    Some((code, None))
}

/// By an immediate, and by a register.
fn shift(op: Numeric) -> Option<[Code; 2]> {
    use Numeric::*;
    Some(match op {
        I16x8Shl => [VEX_Vpsllw_ymm_ymm_imm8, VEX_Vpsllw_ymm_ymm_xmmm128],
        I16x8ShrS => [VEX_Vpsraw_ymm_ymm_imm8, VEX_Vpsraw_ymm_ymm_xmmm128],
        I16x8ShrU => [VEX_Vpsrlw_ymm_ymm_imm8, VEX_Vpsrlw_ymm_ymm_xmmm128],
        I32x4Shl => [VEX_Vpslld_ymm_ymm_imm8, VEX_Vpslld_ymm_ymm_xmmm128],
        I32x4ShrS => [VEX_Vpsrad_ymm_ymm_imm8, VEX_Vpsrad_ymm_ymm_xmmm128],
        I32x4ShrU => [VEX_Vpsrld_ymm_ymm_imm8, VEX_Vpsrld_ymm_ymm_xmmm128],
        I64x2Shl => [VEX_Vpsllq_ymm_ymm_imm8, VEX_Vpsllq_ymm_ymm_xmmm128],
        I64x2ShrU => [VEX_Vpsrlq_ymm_ymm_imm8, VEX_Vpsrlq_ymm_ymm_xmmm128],
        _ => return None,
    })
}

/// For an extension: the instruction that interleaves its half with the upper bytes, and if it is
/// signed, the comparison that gives those.
fn extension(op: Numeric) -> Option<(Code, Option<Numeric>)> {
    use Numeric::*;
    let rows = [
        (I16x8ExtendLowI8x16U, I16x8ExtendLowI8x16S, VEX_Vpunpcklbw_ymm_ymm_ymmm256, I8x16GtS),
        (I16x8ExtendHighI8x16U, I16x8ExtendHighI8x16S, VEX_Vpunpckhbw_ymm_ymm_ymmm256, I8x16GtS),
        (I32x4ExtendLowI16x8U, I32x4ExtendLowI16x8S, VEX_Vpunpcklwd_ymm_ymm_ymmm256, I16x8GtS),
        (I32x4ExtendHighI16x8U, I32x4ExtendHighI16x8S, VEX_Vpunpckhwd_ymm_ymm_ymmm256, I16x8GtS),
        (I64x2ExtendLowI32x4U, I64x2ExtendLowI32x4S, VEX_Vpunpckldq_ymm_ymm_ymmm256, I32x4GtS),
        (I64x2ExtendHighI32x4U, I64x2ExtendHighI32x4S, VEX_Vpunpckhdq_ymm_ymm_ymmm256, I32x4GtS),
    ];
    let (_, signed, code, greater) = rows.into_iter().find(|row| op == row.0 || op == row.1)?;
    Some((code, (op == signed).then_some(greater)))
}

/// The width of the lanes, for an operator whose NaNs an engine may canonicalize.
fn makes_nans(op: Numeric) -> Option<usize> {
    use Numeric::*;
    match op {
        F32x4Add | F32x4Sub | F32x4Mul | F32x4Div | F32x4Sqrt | F32x4DemoteF64x2Zero => Some(4),
        F32x4Nearest | F32x4Floor | F32x4Ceil | F32x4Trunc => Some(4),
        F64x2Add | F64x2Sub | F64x2Mul | F64x2Div | F64x2Sqrt | F64x2PromoteLowF32x4 => Some(8),
        F64x2Nearest | F64x2Floor | F64x2Ceil | F64x2Trunc => Some(8),
        _ => None,
    }
}

impl Selection {
    pub fn new(kernel: &Kernel, canonical_nans: bool) -> Option<Selection> {
        let mut this = Selection { canonical_nans, groups: kernel.groups, ..Selection::default() };
        let starts: Vec<usize> = (0..kernel.carried.len())
            .map(|n| this.value(Some(Home::Frame(kernel.inputs + n))))
            .collect();
        let mut values = Vec::new();
        for step in &kernel.steps {
            let args: SmallVec<usize, 3> = step.args.iter().map(|&arg| values[arg]).collect();
            values.push(match step.action {
                Action::Carried(number) => starts[number],
                ref action => this.step(action, &args)?,
            });
        }
        this.carried =
            starts.iter().zip(&kernel.carried).map(|(&now, &next)| [now, values[next]]).collect();
        // The carried registers are updated one by one.
        let is_permuted =
            this.carried.iter().any(|&[now, next]| next != now && starts.contains(&next));
        (starts.len() <= MOST_CARRIED && !is_permuted && !this.lacks_wide_form).then_some(this)
    }

    pub fn is_wide(&self) -> bool {
        self.groups > 2
    }

    /// The instructions that load and store a whole register.
    pub fn moves(&self) -> [Code; 2] {
        match self.is_wide() {
            true => [EVEX_Vmovdqu32_zmm_k1z_zmmm512, EVEX_Vmovdqu32_zmmm512_k1z_zmm],
            false => [VEX_Vmovdqu_ymm_ymmm256, VEX_Vmovdqu_ymmm256_ymm],
        }
    }

    fn value(&mut self, home: Option<Home>) -> usize {
        self.homes.push(home);
        self.homes.len() - 1
    }

    /// `code` works on whole AVX2 registers.
    fn emit(&mut self, code: Code, args: &[Arg]) -> usize {
        let Some(code) = (if self.is_wide() { pairs::widened(code) } else { Some(code) }) else {
            self.lacks_wide_form = true;
            return self.value(None);
        };
        match pairs::spreading(code).filter(|_| self.is_wide()) {
            Some(spread) => {
                self.emit_as_is(code, &[&[Arg::Mask], &args[1..]].concat());
                self.emit_as_is(spread, &[Arg::Out, Arg::Mask])
            }
            None => self.emit_as_is(code, args),
        }
    }

    fn emit_as_is(&mut self, code: Code, args: &[Arg]) -> usize {
        let result =
            matches!(args.first(), Some(Arg::Out | Arg::OutHalf)).then(|| self.value(None));
        self.insts.push(Virtual { code, args: args.into(), result });
        // Nothing uses the value of an instruction that has none.
        result.unwrap_or(usize::MAX)
    }

    fn two(&mut self, code: Code, a: usize, b: usize) -> usize {
        self.emit(code, &[Arg::Out, Arg::Whole(a), Arg::Any(b)])
    }

    fn constant(&mut self, byte: impl Fn(usize) -> u8) -> usize {
        let bytes = Vec::from_iter((0..16 * self.groups).map(byte));
        let number =
            self.constants.iter().position(|other| *other == bytes).unwrap_or(self.constants.len());
        self.constants.resize(self.constants.len().max(number + 1), bytes);
        self.at_home(Home::Constant(number))
    }

    fn at_home(&mut self, home: Home) -> usize {
        self.homes
            .iter()
            .position(|&other| other == Some(home))
            .unwrap_or_else(|| self.value(Some(home)))
    }

    fn splat(&mut self, bits: u64, width: usize) -> usize {
        self.constant(|byte| bits.to_le_bytes()[byte % width])
    }

    fn step(&mut self, action: &Action, args: &[usize]) -> Option<usize> {
        use Arg::*;
        let at = |place: &Place, group: usize| {
            Memory(Home::Stream(place.pointer), place.offsets[group] as i64)
        };
        Some(match (action, args) {
            (&Action::Input(number), _) => self.at_home(Home::Frame(number)),
            (Action::Const(groups), _) => self.constant(|byte| groups[byte / 16][byte % 16]),
            (&Action::Apply(Op::Numeric(op)), _) => {
                let result = self.numeric(op, args)?;
                makes_nans(op)
                    .filter(|_| self.canonical_nans)
                    .map_or(result, |width| self.canonical(result, width))
            }
            (&Action::Apply(Op::Shuffle(lanes)), &[a, b]) => self.shuffle(lanes, a, b),
            (&Action::Shift(op, count), &[a]) => {
                self.emit(shift(op)?[0], &[Out, Whole(a), Byte(count)])
            }
            (&Action::ShiftBy(op, input), &[a]) => {
                let count = self.at_home(Home::Frame(input));
                self.emit(shift(op)?[1], &[Out, Whole(a), Half(count)])
            }
            (Action::Blend, &[a, b, mask]) => self.blend(a, b, mask),
            (Action::Load(AccessKind::V128Load, place, _), _) if place.is_contiguous() => {
                self.emit(VEX_Vmovdqu_ymm_ymmm256, &[Out, at(place, 0)])
            }
            (Action::Load(AccessKind::V128Load, place, _), _) => {
                let first = self.emit_as_is(VEX_Vmovdqu_xmm_xmmm128, &[OutHalf, at(place, 0)]);
                (1..self.groups).fold(first, |so_far, group| {
                    let args = [Out, Whole(so_far), at(place, group), Byte(group as u8)];
                    self.emit(VEX_Vinserti128_ymm_ymm_xmmm128_imm8, &args)
                })
            }
            (Action::Load(kind, place, _), [])
                if place.offsets.iter().all(|&at| at == place.offsets[0]) =>
            {
                let code = match kind {
                    AccessKind::V128Load8Splat => VEX_Vpbroadcastb_ymm_xmmm8,
                    AccessKind::V128Load16Splat => VEX_Vpbroadcastw_ymm_xmmm16,
                    AccessKind::V128Load32Splat => VEX_Vpbroadcastd_ymm_xmmm32,
                    AccessKind::V128Load64Splat => VEX_Vpbroadcastq_ymm_xmmm64,
                    _ => return None,
                };
                self.emit(code, &[Out, at(place, 0)])
            }
            (Action::Store(place), &[value]) if place.is_contiguous() => {
                self.emit(VEX_Vmovdqu_ymmm256_ymm, &[at(place, 0), Whole(value)])
            }
            (Action::Store(place), &[value]) => {
                let first = self.emit_as_is(VEX_Vmovdqu_xmmm128_xmm, &[at(place, 0), Half(value)]);
                (1..self.groups).fold(first, |_, group| {
                    let args = [at(place, group), Whole(value), Byte(group as u8)];
                    self.emit(VEX_Vextracti128_xmmm128_ymm_imm8, &args)
                })
            }
            (Action::StoreIf(place, _), &[value, mask])
                if place.is_contiguous() && self.is_wide() =>
            {
                self.emit_as_is(EVEX_Vpmovd2m_kr_zmm, &[Mask, Whole(mask)]);
                self.emit(VEX_Vmovdqu_ymmm256_ymm, &[at(place, 0), Whole(value), UnderMask])
            }
            // A masked store is slow, and often has nothing to do. The test names the value as well,
            // so that no register is loaded in the part that is skipped.
            (Action::StoreIf(place, _), &[value, mask]) if place.is_contiguous() => {
                self.emit(VEX_Vptest_ymm_ymmm256, &[Whole(mask), Whole(mask)]);
                self.emit(SKIP, &[Whole(mask), Whole(value)]);
                self.emit(VEX_Vpmaskmovd_m256_ymm_ymm, &[at(place, 0), Whole(mask), Whole(value)]);
                self.emit(SKIPPED, &[])
            }
            (Action::LeaveIf, &[mask]) => {
                self.emit(VEX_Vptest_ymm_ymmm256, &[Whole(mask), Whole(mask)]);
                self.emit(LEAVE, &[])
            }
            _ => return None,
        })
    }

    fn blend(&mut self, then: usize, otherwise: usize, mask: usize) -> usize {
        use Arg::*;
        if self.is_wide() {
            self.emit_as_is(EVEX_Vpmovb2m_kr_zmm, &[Mask, Whole(mask)]);
            let args = [Out, Whole(otherwise), Any(then), UnderMask];
            return self.emit_as_is(EVEX_Vpblendmb_zmm_k1z_zmm_zmmm512, &args);
        }
        self.emit(
            VEX_Vpblendvb_ymm_ymm_ymmm256_ymm,
            &[Out, Whole(otherwise), Any(then), Whole(mask)],
        )
    }

    fn canonical(&mut self, value: usize, width: usize) -> usize {
        let (differs, nan) = match width {
            4 => (Numeric::F32x4Ne, 0x7fc0_0000),
            _ => (Numeric::F64x2Ne, 0x7ff8 << 48),
        };
        let (is_nan, nan) = (self.numeric(differs, &[value, value]), self.splat(nan, width));
        self.blend(nan, value, is_nan.expect("a comparison"))
    }

    fn shuffle(&mut self, lanes: [u8; 16], a: usize, b: usize) -> usize {
        let mut pieces = SmallVec::<usize, 2>::new();
        for (source, first) in [(a, 0), (b, 16)] {
            let picks =
                lanes.map(|lane| lane.checked_sub(first).filter(|&own| own < 16).unwrap_or(0x80));
            if picks != [0x80; 16] {
                let picks = self.constant(|byte| picks[byte % 16]);
                pieces.push(self.two(VEX_Vpshufb_ymm_ymm_ymmm256, source, picks));
            }
        }
        pieces
            .into_iter()
            .reduce(|x, y| self.two(VEX_Vpor_ymm_ymm_ymmm256, x, y))
            .expect("a source")
    }

    fn numeric(&mut self, op: Numeric, args: &[usize]) -> Option<usize> {
        use {Arg::*, Numeric::*};
        let (a, last) = (args[0], args[args.len() - 1]);
        if let Some(code) = binary(op) {
            // Only the last operand can come straight from memory.
            let is_load = |value| {
                self.insts
                    .iter()
                    .any(|inst| inst.result == Some(value) && inst.code == self.moves()[0])
            };
            let commutes =
                matches!(op, F32x4Add | F32x4Mul | F64x2Add | F64x2Mul | I32x4Add | I32x4Mul);
            let (a, last) =
                if commutes && is_load(a) && !is_load(last) { (last, a) } else { (a, last) };
            return Some(self.two(code, a, last));
        }
        if let Some(code) = reversed(op) {
            return Some(self.two(code, last, a));
        }
        if let Some((code, byte)) = other(op) {
            let first = (args.len() == 2).then_some(Whole(a));
            let args = [Some(Out), first, Some(Any(last)), byte.map(Byte)];
            return Some(self.emit(code, &Vec::from_iter(args.into_iter().flatten())));
        }
        if let Some((code, greater)) = extension(op) {
            let zero = self.splat(0, 1);
            let upper = greater.map_or(Some(zero), |greater| self.numeric(greater, &[zero, a]))?;
            return Some(self.two(code, a, upper));
        }
        let mut with_constant = |op, bits, width| {
            let constant = self.splat(bits, width);
            self.numeric(op, &[a, constant])
        };
        Some(match op {
            V128Not => with_constant(V128Xor, 0xff, 1)?,
            F32x4Neg => with_constant(V128Xor, 1 << 31, 4)?,
            F64x2Neg => with_constant(V128Xor, 1 << 63, 8)?,
            F32x4Abs => with_constant(V128And, !0 >> 33, 4)?,
            F64x2Abs => with_constant(V128And, !0 >> 1, 8)?,
            I32x4ExtAddPairwiseI16x8S => with_constant(I32x4DotI16x8S, 1, 2)?,
            I32x4ExtAddPairwiseI16x8U => {
                let low = with_constant(V128And, 0xffff, 4)?;
                let high = self.emit(shift(I32x4ShrU)?[0], &[Out, Whole(a), Byte(16)]);
                self.numeric(I32x4Add, &[low, high])?
            }
            // This multiplies unsigned bytes by signed ones, and adds pairs.
            I16x8ExtAddPairwiseI8x16U | I16x8ExtAddPairwiseI8x16S => {
                let ones = self.splat(1, 1);
                let (x, y) = if op == I16x8ExtAddPairwiseI8x16U { (a, ones) } else { (ones, a) };
                self.two(VEX_Vpmaddubsw_ymm_ymm_ymmm256, x, y)
            }
            // The machine gives zero only for an index whose top bit is set.
            I8x16Swizzle => {
                let is_plain = |bytes: &[u8]| bytes.iter().all(|byte| !(16..0x80).contains(byte));
                let picks = match self.homes[last] {
                    Some(Home::Constant(number)) if is_plain(&self.constants[number]) => last,
                    _ => {
                        let bias = self.splat(0x70, 1);
                        self.numeric(I8x16AddSatU, &[last, bias])?
                    }
                };
                self.two(VEX_Vpshufb_ymm_ymm_ymmm256, a, picks)
            }
            V128Bitselect => {
                let differences = self.numeric(V128Xor, &[a, args[1]])?;
                let chosen = self.numeric(V128And, &[differences, last])?;
                self.numeric(V128Xor, &[chosen, args[1]])?
            }
            // The machine gives the lowest integer for all that does not fit.
            I32x4TruncSatF32x4S => {
                let (limit, is_number) = (
                    self.splat(2f32.powi(31).to_bits().into(), 4),
                    self.numeric(F32x4Eq, &[a, a])?,
                );
                let is_too_high = self.numeric(F32x4Ge, &[a, limit])?;
                let converted = self.emit(VEX_Vcvttps2dq_ymm_ymmm256, &[Out, Any(a)]);
                let saturated = self.numeric(V128Xor, &[converted, is_too_high])?;
                self.numeric(V128And, &[saturated, is_number])?
            }
            // These change the width across groups, so the groups' low halves are moved to suit.
            F64x2ConvertLowI32x4S | F64x2PromoteLowF32x4 => {
                let code = if op == F64x2PromoteLowF32x4 {
                    VEX_Vcvtps2pd_ymm_xmmm128
                } else {
                    VEX_Vcvtdq2pd_ymm_xmmm128
                };
                let together =
                    self.emit(VEX_Vpermq_ymm_ymmm256_imm8, &[Out, Any(a), Byte(0b11_01_10_00)]);
                self.emit(code, &[Out, Half(together)])
            }
            F32x4DemoteF64x2Zero => {
                let together = self.emit(VEX_Vcvtpd2ps_xmm_ymmm256, &[OutHalf, Any(a)]);
                self.emit(VEX_Vpermq_ymm_ymmm256_imm8, &[Out, Any(together), Byte(0b11_01_10_00)])
            }
            _ => return None,
        })
    }
}
