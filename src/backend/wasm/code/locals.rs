//! Gives a local to each web, and to each other value that leaves the stack.
//!
//! Each holds its local from its first live point to its last, so one scan finds locals to reuse.
//! The busiest locals then get the indices that fit in one byte.

use super::copies::Copies;
use super::order::Order;
use super::trees::{Code, Step};
use super::webs::Webs;
use crate::Declined;
use crate::ir::{Function, Type, Value};
use cranelift_entity::{EntityRef, SecondaryMap};
use rustc_hash::FxHashMap;
use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::ops::Range;

/// The most locals, parameters included, that engines accept.
const MAX_LOCALS: usize = 50_000;
const ONE_BYTE_INDICES: usize = 128;

pub struct Locals {
    /// The types of those that are not parameters.
    pub declared: Vec<Type>,
    indices: SecondaryMap<Value, u32>,
}

impl Locals {
    pub fn index(&self, value: Value) -> u32 {
        self.indices[value]
    }
}

/// A web or a lone value.
#[derive(Clone)]
struct Tenant {
    ty: Type,
    stay: Range<u32>,
    accesses: u32,
}

struct Slot {
    ty: Type,
    accesses: u32,
}

pub fn assign(
    func: &Function,
    order: &Order,
    code: &Code,
    webs: &Webs,
    copies: &Copies,
) -> Result<Locals, Declined> {
    let mut census = Census::new(func, webs);
    census.scan(order, code);
    for copy in copies.at_end.values().chain(copies.on_edge.values()).flatten() {
        for tenant in [copy.to, copy.from].into_iter().filter_map(|value| webs.of(value)) {
            census.tenants[tenant.index()].accesses += 1;
        }
    }
    let params = &func[func.entry()].params;
    let first_tenants = params.iter().filter_map(|&param| census.tenant_of[param]);
    let (slots, slot_of) = share_slots(&census.tenants, first_tenants);
    if slots.len() > MAX_LOCALS {
        return Err(Declined::Budget("the number of locals"));
    }

    let ranked = rank(&slots, params.len());
    let mut index_of = vec![0; slots.len()];
    (0..).zip(&ranked).for_each(|(index, &slot)| index_of[slot] = index);
    let declared: Vec<Type> = ranked[params.len()..].iter().map(|&slot| slots[slot].ty).collect();
    if !declared.iter().all(Type::is_defaultable) {
        return Err(Declined::Feature("a local of a non-nullable type".into()));
    }
    let mut indices = SecondaryMap::with_capacity(func.value_count());
    for (value, tenant) in census.tenant_of.iter() {
        indices[value] = tenant.map_or(0, |tenant| index_of[slot_of[tenant as usize]]);
    }
    Ok(Locals { declared, indices })
}

struct Census<'a> {
    func: &'a Function,
    webs: &'a Webs,
    /// The webs come first, under their own numbers.
    tenants: Vec<Tenant>,
    tenant_of: SecondaryMap<Value, Option<u32>>,
}

impl<'a> Census<'a> {
    fn new(func: &'a Function, webs: &'a Webs) -> Self {
        let stays = webs.live.values().map(|live| live.hull().unwrap_or_default());
        let tenants = stays.map(|stay| Tenant { ty: Type::I32, stay, accesses: 0 }).collect();
        Census { func, webs, tenants, tenant_of: SecondaryMap::with_capacity(func.value_count()) }
    }

    fn scan(&mut self, order: &Order, code: &Code) {
        let mut open_loops: Vec<Range<u32>> = Vec::new();
        for &block in &order.blocks {
            let start = code.span(block).start;
            while open_loops.pop_if(|scope| scope.end <= start).is_some() {}
            open_loops.extend(order.loop_end[block].map(|last| start..code.span(last).end));
            self.func[block].params.iter().for_each(|&param| self.define(param, start));
            for (point, step) in code.points(block) {
                match step {
                    Step::Set(value) | Step::Tee(value) => self.define(value, point),
                    Step::Get(value) => self.read(value, point, &open_loops),
                    _ => {}
                }
            }
        }
    }

    fn define(&mut self, value: Value, point: u32) {
        let tenant = self.webs.of(value).map_or(self.tenants.len(), |web| web.index());
        let ty = self.func.ty(value);
        match self.tenants.get_mut(tenant) {
            Some(web) => (web.ty, web.accesses) = (ty, web.accesses + 1),
            None => self.tenants.push(Tenant { ty, stay: point..point + 1, accesses: 1 }),
        }
        self.tenant_of[value] = Some(tenant as u32);
    }

    fn read(&mut self, value: Value, point: u32, open_loops: &[Range<u32>]) {
        let tenant = self.tenant_of[value].expect("a definition comes before its uses");
        let tenant = &mut self.tenants[tenant as usize];
        tenant.accesses += 1;
        if self.webs.of(value).is_none() {
            // A value from before a loop is needed again in each iteration.
            let entered_since =
                open_loops.partition_point(|scope| scope.start <= tenant.stay.start);
            let end = open_loops.get(entered_since).map_or(point, |scope| scope.end);
            tenant.stay.end = tenant.stay.end.max(end);
        }
    }
}

/// Returns the slots, those of `params` first, and each tenant's slot.
fn share_slots(tenants: &[Tenant], params: impl Iterator<Item = u32>) -> (Vec<Slot>, Vec<usize>) {
    let mut arrivals: Vec<usize> = (0..tenants.len()).collect();
    let mut param_number = vec![usize::MAX; tenants.len()];
    params.enumerate().for_each(|(number, tenant)| param_number[tenant as usize] = number);
    arrivals.retain(|&tenant| !tenants[tenant].stay.is_empty());
    arrivals.sort_by_key(|&tenant| (tenants[tenant].stay.start, param_number[tenant]));

    let mut slots: Vec<Slot> = Vec::new();
    let mut slot_of = vec![0; tenants.len()];
    let mut taken: BinaryHeap<Reverse<(u32, usize)>> = BinaryHeap::new();
    let mut free: FxHashMap<Type, BinaryHeap<Reverse<usize>>> = FxHashMap::default();
    for tenant in arrivals {
        let Tenant { ty, ref stay, accesses } = tenants[tenant];
        while let Some(&Reverse((end, slot))) = taken.peek()
            && end <= stay.start
        {
            taken.pop();
            free.entry(slots[slot].ty).or_default().push(Reverse(slot));
        }
        let Reverse(slot) = free.get_mut(&ty).and_then(BinaryHeap::pop).unwrap_or_else(|| {
            slots.push(Slot { ty, accesses: 0 });
            Reverse(slots.len() - 1)
        });
        slots[slot].accesses += accesses;
        slot_of[tenant] = slot;
        taken.push(Reverse((stay.end, slot)));
    }
    (slots, slot_of)
}

/// The slots in the order of their indices. Equal types go together, to be declared together.
fn rank(slots: &[Slot], params: usize) -> Vec<usize> {
    let mut ranked: Vec<usize> = (0..slots.len()).collect();
    let declared = &mut ranked[params..];
    declared.sort_by_key(|&slot| Reverse(slots[slot].accesses));
    let short = ONE_BYTE_INDICES.saturating_sub(params).min(declared.len());
    let (busy, others) = declared.split_at_mut(short);
    for group in [busy, others] {
        group.sort_by_key(|&slot| slots[slot].ty);
    }
    ranked
}
