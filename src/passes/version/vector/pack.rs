//! Computes a *pack* of like nodes at once, one in each lane.
//!
//! The nodes of a pack may be one node in several iterations, or the copies of one in a loop that
//! was unrolled, so no loop is rerolled first. They only have to apply the same operators.
//!
//! A pack is asked for at some width, and gives that many low bytes of each node. So an integer is
//! computed no wider than its use demands or its interval needs. A group has as many lanes as the
//! narrowest width allows, and a wider pack takes several vectors, its *parts*.

use super::graph::{Form, Graph, Id, Spot};
use super::interval::Interval;
use super::lanes::{self, size_of};
use super::masks::is_comparison;
use super::steps::{Lane, Scalars, Steps};
use crate::analysis::Induction;
use crate::ir::{Action, Const, IntOp, Numeric, Op, Type, Width};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

pub type Parts = SmallVec<usize, 4>;

/// The work on one kernel stops at this many steps.
pub const MOST_STEPS: usize = 800;

/// What tells the lanes of a pack apart.
#[derive(Clone, Copy, PartialEq)]
pub enum Axis {
    /// They are among this many iterations of the loop, which make a round.
    Iterations(u64),
    /// They are separate runs of the loop, and a round is one iteration of each.
    Runs,
}

pub struct Packer<'a> {
    pub graph: &'a mut Graph,
    pub induction: &'a Induction,
    pub axis: Axis,
    /// The pointer and the offset of an access in a lane.
    pub locate: &'a dyn Fn(Spot, u32) -> (usize, u64),
    /// How many bytes from each pointer on are in bounds.
    pub spans: Vec<u64>,
    /// The narrowest width.
    pub floor: usize,
    pub steps: Steps,
    /// Packs that have been computed, by width.
    pub done: FxHashMap<(Vec<Lane>, usize), Parts>,
    /// The same for masks.
    pub masks: FxHashMap<(Vec<Lane>, usize), (Parts, bool)>,
}

impl Packer<'_> {
    /// The lanes in a group.
    pub fn group_size(&self) -> usize {
        16 / self.floor
    }

    /// The lanes of one part of a pack, group by group.
    pub fn part<'p, T>(
        &self,
        pack: &'p [T],
        width: usize,
        part: usize,
    ) -> impl Iterator<Item = &'p [T]> + use<'p, T> {
        pack.chunks(self.group_size()).map(move |group| &group[part * 16 / width..][..16 / width])
    }

    pub fn operand(&self, pack: &[Lane], slot: usize) -> Vec<Lane> {
        pack.iter().map(|&(id, at)| (self.graph[id].args[slot], at)).collect()
    }

    pub fn interval(&self, pack: &[Lane]) -> Interval {
        let intervals = pack.iter().map(|&(id, _)| self.graph[id].interval);
        intervals.reduce(Interval::union).expect("a pack has lanes")
    }

    /// The form that all nodes have, apart from their places and sums.
    pub fn form(&self, pack: &[Lane]) -> Option<Form> {
        let first = &self.graph[pack[0].0];
        let is_alike = |&(id, _): &Lane| match (&first.form, &self.graph[id].form) {
            (Form::Load(_, kind), Form::Load(_, other)) => kind == other,
            (Form::Affine(sum), Form::Affine(other)) => sum.width == other.width,
            (form, other) => form == other && first.ty == self.graph[id].ty,
        };
        pack.iter().all(is_alike).then(|| first.form.clone())
    }

    /// The narrowest width that holds these values of this type, and whether it does so as signed.
    pub fn fit(&self, interval: Interval, ty: Type) -> (usize, bool) {
        let narrower =
            [1, 2, 4].into_iter().filter(|width| (self.floor..size_of(ty)).contains(width));
        let mut choices = narrower.flat_map(|width| [(width, true), (width, false)]);
        choices.find(|&(width, signed)| interval.fits(width, signed)).unwrap_or((size_of(ty), true))
    }

    pub fn each(&mut self, op: Numeric, operands: &[&Parts]) -> Parts {
        self.each_doing(Action::Apply(Op::Numeric(op)), operands)
    }

    pub fn each_doing(&mut self, action: Action, operands: &[&Parts]) -> Parts {
        let args = |part: usize| operands.iter().map(|parts| parts[part]).collect::<Parts>();
        (0..operands[0].len()).map(|part| self.steps.add(action.clone(), &args(part))).collect()
    }

    pub fn splat(&mut self, bits: u64, width: usize) -> Parts {
        smallvec::from_elem(self.steps.splat(bits, width), width / self.floor)
    }

    pub fn value(&mut self, pack: &[Lane], width: usize) -> Option<Parts> {
        let key = (pack.to_vec(), width);
        if let Some(parts) = self.done.get(&key) {
            return Some(parts.clone());
        }
        let ty = self.graph[pack[0].0].ty;
        let is_typed =
            pack.iter().all(|&(id, _)| self.graph[id].ty == ty) && !ty.is_reference_type();
        if !is_typed
            || !(self.floor..=size_of(ty)).contains(&width)
            || self.steps.count() > MOST_STEPS
        {
            return None;
        }
        let natural = Width::of(ty).map(|_| self.fit(self.interval(pack), ty));
        let parts = match natural {
            _ if pack.iter().all(|&(id, _)| self.graph[id].is_uniform) => self.uniform(pack, width),
            Some((narrow, signed)) if narrow < width => {
                let parts = self.value(pack, narrow)?;
                self.widen(parts, narrow, width, signed && self.interval(pack).low < 0)?
            }
            _ => self.compute(pack, width, ty)?,
        };
        self.done.insert(key, parts.clone());
        Some(parts)
    }

    pub fn operands<const N: usize>(&mut self, pack: &[Lane], width: usize) -> Option<[Parts; N]> {
        let operands = (0..N).map(|slot| self.value(&self.operand(pack, slot), width));
        operands.collect::<Option<Vec<_>>>()?.try_into().ok()
    }

    pub fn scalars(&self, pack: &[Lane], width: usize, part: usize) -> Scalars {
        let is_run = self.axis == Axis::Runs;
        let lanes = self.part(pack, width, part).flatten();
        Scalars { width, lanes: lanes.map(|&(id, at)| (id, if is_run { at } else { 0 })).collect() }
    }

    fn uniform(&mut self, pack: &[Lane], width: usize) -> Parts {
        let parts = 0..width / self.floor;
        let one = |part: usize| {
            let bytes = |lanes: &[Lane]| {
                let mut bytes = [0; 16];
                for (lane, &(id, _)) in bytes.chunks_mut(width).zip(lanes) {
                    let Form::Const(constant) = self.graph[id].form else { return None };
                    lane.copy_from_slice(&constant.bits().to_le_bytes()[..width]);
                }
                Some(bytes)
            };
            match self.part(pack, width, part).map(bytes).collect() {
                Some(groups) => self.steps.add(Action::Const(groups), &[]),
                None => self.steps.input(self.scalars(pack, width, part)),
            }
        };
        parts.map(one).collect()
    }

    /// Integers with steps are carried around the loop as a vector of their own.
    fn counters(&mut self, pack: &[Lane], width: usize, ty: Type) -> Option<Parts> {
        let (mut firsts, mut strides) = (Vec::new(), Vec::new());
        for &(id, at) in pack {
            let Form::Affine(sum) = self.graph[id].form.clone() else { return None };
            let step = self.induction.step(&sum)?;
            let (first, stride) = match self.axis {
                Axis::Iterations(round) => (sum.plus(at.into(), &step), step.times(round)),
                Axis::Runs => (sum, step),
            };
            let mut node = |sum: crate::analysis::Linear, is_uniform| match sum.terms.is_empty() {
                true => self.graph.int(ty, sum.constant),
                false => self.graph.leaf(Form::Affine(sum), ty, Interval::of_type(ty), is_uniform),
            };
            firsts.push((node(first, false), at));
            strides.push((node(stride, true), at));
        }
        let (strides, add) = (self.uniform(&strides, width), lanes::arithmetic(IntOp::Add, width)?);
        let mut carry = |part: usize| {
            let (number, now) = self.steps.carry(self.scalars(&firsts, width, part));
            self.steps.nexts[number] = self.steps.apply(add, &[now, strides[part]]);
            now
        };
        Some((0..strides.len()).map(&mut carry).collect())
    }

    fn compute(&mut self, pack: &[Lane], width: usize, ty: Type) -> Option<Parts> {
        match self.form(pack)? {
            Form::Affine(_) => self.counters(pack, width, ty),
            Form::Load(_, kind) => {
                let size = kind.size() as usize;
                let parts =
                    self.load(pack, size).filter(|_| ty != Type::V128 || kind.is_whole())?;
                self.resize(pack, parts, size, width, kind.extends_sign())
            }
            // Whoever carries these has put them among the packs that are done.
            Form::Carried(_) => {
                let parts = self.done.get(&(pack.to_vec(), size_of(ty)))?.clone();
                self.narrow(parts, size_of(ty), width, self.interval(pack))
            }
            Form::Apply(Op::Int(op @ (IntOp::Shl | IntOp::ShrS | IntOp::ShrU), _)) => {
                self.shift(op, pack, width, ty)
            }
            Form::Apply(Op::Int(op, _)) => {
                let wide = if op == IntOp::Mul { width.max(2) } else { width };
                let low_bits = u64::MAX >> (64 - 8 * width);
                if op == IntOp::And
                    && self.count(pack).is_some_and(|mask| mask & low_bits == low_bits)
                {
                    return self.value(&self.operand(pack, 0), width);
                }
                let [a, b] = self.operands(pack, wide)?;
                let parts = self.each(lanes::arithmetic(op, wide)?, &[&a, &b]);
                self.narrow(parts, wide, width, self.interval(pack))
            }
            Form::Apply(Op::Select) => {
                let (mask, negated) = self.mask(&self.operand(pack, 2), width)?;
                let [a, b] = self.operands(pack, width)?;
                let (a, b) = if negated { (b, a) } else { (a, b) };
                Some(self.each_doing(Action::Blend, &[&a, &b, &mask]))
            }
            Form::Apply(op) if is_comparison(op) => {
                let ((mask, negated), one) = (self.mask(pack, width)?, self.splat(1, width));
                let op = if negated { Numeric::V128AndNot } else { Numeric::V128And };
                Some(self.each(op, &[&one, &mask]))
            }
            Form::Apply(op) if ty == Type::V128 => self.whole_vectors(op, pack),
            Form::Apply(Op::Numeric(op)) => self.numeric(op, pack, width, ty),
            Form::Pick(cmp) => {
                let (exact, signed, cmp) = self.exact(pack, cmp, ty);
                let [a, b] = self.operands(pack, exact)?;
                let parts = self.pick(cmp, exact, &a, &b)?;
                self.resize(pack, parts, exact, width, signed)
            }
            Form::Abs => {
                let (parts, exact) = self.abs(&self.operand(pack, 0), ty)?;
                self.resize(pack, parts, exact, width, false)
            }
            _ => None,
        }
    }

    /// The constant that is the second operand in every lane.
    pub fn count(&self, pack: &[Lane]) -> Option<u64> {
        let counts = self.operand(pack, 1);
        self.graph.as_int(counts[0].0).filter(|_| counts.iter().all(|lane| lane.0 == counts[0].0))
    }

    fn shift(&mut self, mut op: IntOp, pack: &[Lane], width: usize, ty: Type) -> Option<Parts> {
        let Some(count) = self.count(pack) else {
            return self.shift_by_invariant(op, pack, width, ty);
        };
        let (count, operand) = (count as usize, self.operand(pack, 0));
        let interval = self.interval(&operand);
        if op == IntOp::ShrS && interval.low >= 0 {
            op = IntOp::ShrU;
        }
        // A right shift needs the bits that come down, unless the operand has none up there.
        let suffices = |&wide: &usize| {
            wide == size_of(ty)
                || (count < 8 * wide
                    && (op == IntOp::Shl
                        || count + 8 * width <= 8 * wide
                        || interval.fits(wide, op == IntOp::ShrS)))
        };
        let wide = [2, 4, 8].into_iter().filter(|&wide| wide >= width).find(suffices)?;
        let operand = self.value(&operand, wide)?;
        let parts =
            self.each_doing(Action::Shift(lanes::arithmetic(op, wide)?, count as u8), &[&operand]);
        // Shifted at less than their own width, the lanes may be right only in their low bytes.
        let is_whole =
            wide == size_of(ty) || op == IntOp::Shl || interval.fits(wide, op == IntOp::ShrS);
        self.narrow(
            parts,
            wide,
            width,
            if is_whole { self.interval(pack) } else { Interval::of_type(Type::I64) },
        )
    }

    fn shift_by_invariant(
        &mut self,
        op: IntOp,
        pack: &[Lane],
        width: usize,
        ty: Type,
    ) -> Option<Parts> {
        let (counts, wide) = (self.operand(pack, 1), size_of(ty));
        let count = counts[0].0;
        // Separate runs may have different counts.
        if self.axis == Axis::Runs
            || !self.graph[count].is_uniform
            || counts.iter().any(|lane| lane.0 != count)
        {
            return None;
        }
        let mut count = self.graph.with_constant(IntOp::And, count, 8 * wide as u64 - 1);
        if ty == Type::I32 {
            count = self.graph.apply(Op::Numeric(Numeric::I64ExtendI32U), &[count], Type::I64);
        }
        let input = self
            .steps
            .input_number(Scalars { width: 8, lanes: vec![(count, 0); 2 * self.steps.groups] });
        let operand = self.value(&self.operand(pack, 0), wide)?;
        let parts =
            self.each_doing(Action::ShiftBy(lanes::arithmetic(op, wide)?, input), &[&operand]);
        self.narrow(parts, wide, width, self.interval(pack))
    }

    /// Gives unsigned lanes, and their width.
    fn abs(&mut self, operand: &[Lane], ty: Type) -> Option<(Parts, usize)> {
        if let Some(Form::Apply(Op::Int(IntOp::Sub, _))) = self.form(operand) {
            let both = self
                .interval(&self.operand(operand, 0))
                .union(self.interval(&self.operand(operand, 1)));
            if let Some(width) =
                [1, 2].into_iter().find(|&w| w >= self.floor && both.fits(w, false))
            {
                let (op, [a, b]) =
                    (lanes::saturating_difference(width)?, self.operands(operand, width)?);
                let (up, down) = (self.each(op, &[&a, &b]), self.each(op, &[&b, &a]));
                return Some((self.each(Numeric::V128Or, &[&up, &down]), width));
            }
        }
        let (width, signed) = self.fit(self.interval(operand), ty);
        let parts = self.value(operand, width)?;
        Some((if signed { self.each(lanes::abs(width)?, &[&parts]) } else { parts }, width))
    }

    fn numeric(&mut self, op: Numeric, pack: &[Lane], width: usize, ty: Type) -> Option<Parts> {
        use Numeric::*;
        let (operand, from) = (self.operand(pack, 0), size_of(op.params()[0]));
        let op = match op {
            F32ConvertI32U if self.interval(&operand).low >= 0 => F32ConvertI32S,
            F64ConvertI32U if self.interval(&operand).low >= 0 => F64ConvertI32S,
            I32WrapI64 => return self.value(&operand, width),
            I64ExtendI32S | I64ExtendI32U if width <= 4 => return self.value(&operand, width),
            op => op,
        };
        let a = self.value(&operand, from)?;
        let parts = match op {
            I64ExtendI32S | I64ExtendI32U => self.widen(a, 4, 8, op == I64ExtendI32S)?,
            I32ReinterpretF32 | I64ReinterpretF64 | F32ReinterpretI32 | F64ReinterpretI64 => a,
            F64ConvertI32S => self.convert_halves(F64x2ConvertLowI32x4S, &a),
            F64ConvertI32U => self.convert_halves(F64x2ConvertLowI32x4U, &a),
            F64PromoteF32 => self.convert_halves(F64x2PromoteLowF32x4, &a),
            F32DemoteF64 | I32TruncSatF64S => {
                let op =
                    if op == F32DemoteF64 { F32x4DemoteF64x2Zero } else { I32x4TruncSatF64x2SZero };
                let halves = self.each(op, &[&a]);
                self.join(&halves, |byte| byte + byte / 8 * 8)
            }
            F32Copysign | F64Copysign => {
                let (b, sign) = (
                    self.value(&self.operand(pack, 1), from)?,
                    self.splat(1 << (8 * from - 1), from),
                );
                self.each(V128Bitselect, &[&b, &a, &sign])
            }
            _ if op.params().len() == 2 => {
                let b = self.value(&self.operand(pack, 1), from)?;
                self.each(lanes::counterpart(op)?, &[&a, &b])
            }
            _ => self.each(lanes::counterpart(op)?, &[&a]),
        };
        self.narrow(parts, size_of(ty), width, self.interval(pack))
    }

    /// For a loop that has vectors already. Each is a lane, so a pack is one for each group.
    fn whole_vectors(&mut self, op: Op, pack: &[Lane]) -> Option<Parts> {
        let types: Vec<Type> =
            self.graph[pack[0].0].args.iter().map(|&arg| self.graph[arg].ty).collect();
        if let (Op::Numeric(shift), [Type::V128, Type::I32]) = (op, &types[..]) {
            let is_it = |&width: &usize| {
                [IntOp::Shl, IntOp::ShrS, IntOp::ShrU]
                    .iter()
                    .any(|&op| lanes::arithmetic(op, width) == Some(shift))
            };
            let count = self.count(pack)? as usize % (8 * [1, 2, 4, 8].into_iter().find(is_it)?);
            let [a] = self.operands(pack, 16)?;
            return Some(self.each_doing(Action::Shift(shift, count as u8), &[&a]));
        }
        let operands = (0..types.len()).map(|slot| self.value(&self.operand(pack, slot), 16));
        let operands = operands.collect::<Option<Vec<_>>>()?;
        Some(self.each_doing(Action::Apply(op), &Vec::from_iter(&operands)))
    }

    /// A constant in every lane.
    pub fn constants(&mut self, constant: Const) -> Vec<Lane> {
        let id: Id = self.graph.constant(constant);
        vec![(id, 0); self.group_size() * self.steps.groups]
    }
}
