//! Moves a pack from one width of lane to another, keeping the order of its lanes.

use super::interval::Interval;
use super::lanes;
use super::pack::{Packer, Parts};
use super::steps::Lane;
use crate::ir::{Action, Numeric, Op};

impl Packer<'_> {
    pub fn convert_halves(&mut self, op: Numeric, parts: &Parts) -> Parts {
        let lower = Action::Apply(Op::Shuffle(std::array::from_fn(|byte| 8 + byte as u8 % 8)));
        let mut halves = |&part: &usize| {
            let high = self.steps.add(lower.clone(), &[part, part]);
            [part, high].map(|half| self.steps.apply(op, &[half]))
        };
        parts.iter().flat_map(&mut halves).collect()
    }

    /// Makes each two parts one, whose bytes come from where `source` says.
    pub fn join(&mut self, parts: &Parts, source: impl Fn(u8) -> u8) -> Parts {
        let shuffle = Action::Apply(Op::Shuffle(std::array::from_fn(|byte| source(byte as u8))));
        parts.chunks(2).map(|pair| self.steps.add(shuffle.clone(), pair)).collect()
    }

    pub fn resize(
        &mut self,
        pack: &[Lane],
        parts: Parts,
        from: usize,
        to: usize,
        signed: bool,
    ) -> Option<Parts> {
        match from < to {
            true => self.widen(parts, from, to, signed),
            false => self.narrow(parts, from, to, self.interval(pack)),
        }
    }

    pub fn widen(
        &mut self,
        mut parts: Parts,
        mut from: usize,
        to: usize,
        signed: bool,
    ) -> Option<Parts> {
        while from < to {
            let ops = lanes::extend(from, signed)?;
            parts = parts
                .iter()
                .flat_map(|&part| ops.map(|op| self.steps.apply(op, &[part])))
                .collect();
            from *= 2;
        }
        Some(parts)
    }

    /// Keeps the low bytes of each lane. The machine saturates, so they must be all there is.
    pub fn narrow(
        &mut self,
        mut parts: Parts,
        mut from: usize,
        to: usize,
        interval: Interval,
    ) -> Option<Parts> {
        if from == 8 && to < 8 {
            (parts, from) = (self.join(&parts, |byte| byte + byte / 4 * 4), 4);
        }
        if from == to {
            return Some(parts);
        }
        let signed = interval.fits(to, true);
        if !signed && !interval.fits(to, false) {
            let low_bytes = self.splat((1 << (8 * to)) - 1, from);
            parts = self.each(Numeric::V128And, &[&parts, &low_bytes]);
        }
        while from > to {
            from /= 2;
            let op = lanes::narrow(from, signed)?;
            parts = parts.chunks(2).map(|pair| self.steps.apply(op, pair)).collect();
        }
        Some(parts)
    }
}
