//! Packs the stores, reductions and ways out of several iterations of a loop into one round.

use super::body::{Body, Store};
use super::graph::{Form, Graph, Id, Spot};
use super::lanes::{self, size_of};
use super::pack::{Axis, Packer, Parts};
use super::reduction::{Combine, Reduction, Term};
use super::steps::{Lane, Program, Steps};
use crate::analysis::Ranges;
use crate::ir::{Action, Const, IntOp, Numeric, Op, Place, Type};
use crate::passes::version::plan::Plan;
use crate::passes::version::streams::{counter_step, gcd};

/// The most iterations in a round.
const LONGEST_ROUND: u64 = 64;
/// The most fields in a record that is stored.
const MOST_FIELDS: usize = 4;

/// Where a reduction gathers: a carried vector, and the type of its lanes.
pub type Accumulator = (usize, Type);

pub struct Round {
    pub iterations: u64,
    pub program: Program,
    /// For each reduction that has terms.
    pub accumulators: Vec<Option<Accumulator>>,
    /// If the round only searches, and its lanes are its iterations in order: their width.
    pub searches_by: Option<usize>,
}

/// Splits items into those that look alike, keeping their order.
fn classes<T: Copy, K: PartialEq>(items: &[T], key: impl Fn(&T) -> K) -> Vec<Vec<T>> {
    let mut classes: Vec<Vec<T>> = Vec::new();
    for item in items {
        match classes.iter_mut().find(|class| key(&class[0]) == key(item)) {
            Some(class) => class.push(*item),
            None => classes.push(vec![*item]),
        }
    }
    classes
}

/// Splits stores, in the order of their places, into those that lie side by side within one step.
/// Arrays at fixed addresses share a stream, and are told apart here.
fn runs_of_stores<'s>(stores: &[&'s Store], plan: &Plan) -> Vec<Vec<&'s Store>> {
    let mut runs: Vec<Vec<&Store>> = Vec::new();
    for &store in stores {
        let step =
            plan.streams[store.spot.stream].step.as_signed().map_or(u64::MAX, i64::unsigned_abs);
        let continues = |run: &&mut Vec<&Store>| {
            let length = run.len() as u64 * store.kind.size();
            let next = Spot { displacement: run[0].spot.displacement + length, ..run[0].spot };
            store.spot == next && store.kind.size() == run[0].kind.size() && length < step
        };
        match runs.last_mut().filter(continues) {
            Some(run) => run.push(store),
            None => runs.push(vec![store]),
        }
    }
    runs
}

/// How many fields the records have that these stores to one stream fill.
fn count_fields(graph: &Graph, stores: &[&Store]) -> Option<usize> {
    let look =
        |store: &Store| (graph[store.value].shape, store.condition.map(|id| graph[id].shape));
    let repeats = |&fields: &usize| {
        stores.len().is_multiple_of(fields)
            && stores.iter().zip(&stores[fields..]).all(|(a, b)| look(a) == look(b))
    };
    (1..=MOST_FIELDS).find(repeats)
}

impl Round {
    /// A round with `groups` groups whose narrowest lanes have `floor` bytes.
    pub fn pack(
        body: &mut Body,
        reductions: &[Reduction],
        plan: &Plan,
        ranges: Ranges,
        (groups, floor): (usize, usize),
    ) -> Option<Round> {
        let Body { graph, stores, leaves, .. } = body;
        let mut stores = Vec::from_iter(&*stores);
        stores.sort_by_key(|store| store.spot);
        let stores = runs_of_stores(&stores, plan);
        let fields: Vec<usize> =
            stores.iter().map(|own| count_fields(graph, own)).collect::<Option<_>>()?;
        let leaves = classes(leaves, |&id| graph[id].shape);
        let look = |term: &Term| (graph[term.node].shape, term.is_subtracted);
        let terms: Vec<_> =
            reductions.iter().map(|reduction| classes(&reduction.terms, look)).collect();

        // Each class has to fill its last pack.
        let lanes = (groups * 16 / floor) as u64;
        let records = stores.iter().zip(&fields).map(|(own, fields)| own.len() / fields);
        let counts =
            records.chain(leaves.iter().map(Vec::len)).chain(terms.iter().flatten().map(Vec::len));
        let iterations = counts.map(|count| lanes / gcd(lanes, count as u64)).max()?;
        let streams = &plan.streams;
        if iterations > LONGEST_ROUND
            || !streams.iter().all(|stream| stream.allows_unroll(iterations))
        {
            return None;
        }

        let locate = |Spot { stream, displacement }, at: u32| {
            (stream, displacement + streams[stream].shift(iterations, at.into()))
        };
        let mut packer = Packer {
            graph,
            induction: &plan.induction,
            axis: Axis::Iterations(iterations),
            locate: &locate,
            spans: streams.iter().map(|stream| stream.round_span(iterations)).collect(),
            floor,
            steps: Steps::new(groups),
            done: Default::default(),
            masks: Default::default(),
        };
        let all = 0..iterations as u32;
        packer.leave(&leaves, all.end)?;
        let gather =
            |(reduction, terms): (&Reduction, &Vec<_>)| packer.reduce(reduction, terms, all.end);
        let accumulators = reductions.iter().zip(&terms).map(gather).collect::<Option<_>>()?;
        for (own, &fields) in stores.iter().zip(&fields) {
            let mut made: Vec<_> =
                all.clone().flat_map(|at| own.iter().map(move |&store| (store, at))).collect();
            made.sort_by_key(|&(store, at)| locate(store.spot, at));
            made.chunks(fields * lanes as usize)
                .try_for_each(|made| packer.store_records(made, fields))?;
        }
        let rises = |spot: Spot| streams[spot.stream].step.as_signed().is_some_and(|step| step > 0);
        let is_search = matches!(&leaves[..], [only] if only.len() == 1 && packer.graph[only[0]].anchor.is_none_or(rises))
            && iterations == lanes
            && stores.is_empty()
            && terms.iter().all(Vec::is_empty);
        let counter_step = counter_step(streams, iterations, ranges);
        let strides =
            streams.iter().map(|stream| stream.stride(iterations, counter_step)).collect();
        Some(Round {
            iterations,
            program: packer.steps.finish(strides, counter_step),
            accumulators,
            searches_by: is_search.then_some(floor),
        })
    }
}

impl Packer<'_> {
    /// The packs of these nodes in all iterations. Order is free, so it follows their loads.
    fn packs(&self, nodes: impl Iterator<Item = Id> + Clone, iterations: u32) -> Vec<Vec<Lane>> {
        let mut all: Vec<Lane> =
            (0..iterations).flat_map(|at| nodes.clone().map(move |id| (id, at))).collect();
        all.sort_by_key(|&(id, at)| self.graph[id].anchor.map(|spot| (self.locate)(spot, at)));
        all.chunks(self.group_size() * self.steps.groups).map(<[Lane]>::to_vec).collect()
    }

    /// Combines vectors in a balanced tree.
    fn combine(&mut self, combine: Combine, width: usize, mut parts: Parts) -> Option<usize> {
        while parts.len() > 1 {
            let half = parts.len() / 2;
            let [a, b]: [Parts; 2] =
                [0, 1].map(|side| (0..half).map(|at| parts[2 * at + side]).collect());
            let odd = parts.get(2 * half).copied();
            parts = match combine {
                Combine::Int(op) => self.each(lanes::arithmetic(op, width)?, &[&a, &b]),
                Combine::Pick(cmp) => self.pick(cmp, width, &a, &b)?,
            };
            parts.extend(odd);
        }
        parts.first().copied()
    }

    fn leave(&mut self, classes: &[Vec<Id>], iterations: u32) -> Option<()> {
        let mut masks = Parts::new();
        for class in classes {
            for pack in self.packs(class.iter().copied(), iterations) {
                masks.extend(self.plain_mask(&pack, self.floor)?);
            }
        }
        if !masks.is_empty() {
            let any = self.combine(Combine::Int(IntOp::Or), 1, masks)?;
            self.steps.add(Action::LeaveIf, &[any]);
        }
        Some(())
    }

    fn reduce(
        &mut self,
        reduction: &Reduction,
        classes: &[Vec<Term>],
        iterations: u32,
    ) -> Option<Option<Accumulator>> {
        if classes.is_empty() {
            return Some(None);
        }
        let is_narrow = self.floor <= 4 && reduction.narrow_for(self.graph).is_some();
        let (combine, ty) = (reduction.combine, if is_narrow { Type::I32 } else { reduction.ty });
        let (width, mut sides) = (size_of(ty), [Parts::new(), Parts::new()]);
        for class in classes {
            for pack in self.packs(class.iter().map(|term| term.node), iterations) {
                let parts = match (combine, width) {
                    (Combine::Int(IntOp::Add), 4) => self.partial_sums(&pack)?,
                    _ => self.value(&pack, width)?,
                };
                sides[usize::from(class[0].is_subtracted)].extend(parts);
            }
        }
        let identity = self.constants(Const::from_bits(ty, combine.identity(ty).into()));
        let (number, mut total) = self.steps.carry(self.scalars(&identity, width, 0));
        for (side, last) in sides.into_iter().zip([combine, Combine::Int(IntOp::Sub)]) {
            if !side.is_empty() {
                let terms = self.combine(combine, width, side)?;
                total = self.combine(last, width, [total, terms].into_iter().collect())?;
            }
        }
        self.steps.nexts[number] = total;
        Some(Some((number, ty)))
    }

    /// Lanes of four bytes with the same total as the pack. Narrow terms are added in pairs.
    fn partial_sums(&mut self, pack: &[Lane]) -> Option<Parts> {
        if let Some(Form::Apply(Op::Int(IntOp::Mul, _))) = self.form(pack)
            && let factors = [0, 1].map(|slot| self.operand(pack, slot))
            && self.floor <= 2
            && factors.iter().all(|factor| self.interval(factor).fits(2, true))
        {
            let (a, b) = (self.value(&factors[0], 2)?, self.value(&factors[1], 2)?);
            return Some(self.each(Numeric::I32x4DotI16x8S, &[&a, &b]));
        }
        let (mut width, mut signed) = self.fit(self.interval(pack), Type::I32);
        let mut parts = self.value(pack, width)?;
        while width < 4 {
            parts = self.each(lanes::add_pairwise(width, signed)?, &[&parts]);
            (width, signed) = (2 * width, true);
        }
        Some(parts)
    }

    /// `made` is one pack of records, in the order of their addresses.
    fn store_records(&mut self, made: &[(&Store, u32)], fields: usize) -> Option<()> {
        let size = made[0].0.kind.size() as usize;
        let mut place = Place { pointer: made[0].0.spot.stream, offsets: Default::default() };
        for group in made.chunks(fields * self.group_size()) {
            let offsets = group.iter().map(|&(store, at)| (self.locate)(store.spot, at).1);
            let first = offsets.clone().next()?;
            place
                .offsets
                .push(offsets.eq((first..).step_by(size).take(group.len())).then_some(first)?);
        }
        let field = |field: usize| made.iter().skip(field).step_by(fields);
        let values =
            |at| self.value(&Vec::from_iter(field(at).map(|&(store, at)| (store.value, at))), size);
        let values: Vec<Parts> = (0..fields).map(values).collect::<Option<_>>()?;
        let conditions: Vec<Lane> =
            made.iter().filter_map(|&(store, at)| Some((store.condition?, at))).collect();
        let mask = match conditions.len() {
            0 => None,
            all if all == made.len() && fields == 1 && (4..=8).contains(&size) => {
                Some(self.plain_mask(&conditions, size)?)
            }
            _ => return None,
        };
        self.store(&place, &values, size, mask)
    }
}
