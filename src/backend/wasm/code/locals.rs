//! Gives a local to each web, and to each other value that leaves the stack.
//!
//! One scan in the order of first live points finds locals to reuse. A lone value holds its local up
//! to its last live point, but a web only where it is live: the versions of one variable in a nest
//! of branches lie in each other's gaps. The busiest locals then get the indices that fit in a byte.

use super::copies::Copies;
use super::order::Order;
use super::ranges::Ranges;
use super::trees::{Code, Step};
use super::webs::Webs;
use crate::Declined;
use crate::ir::{Function, Type, Value};
use cranelift_entity::{EntityRef, SecondaryMap};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::ops::Range;

/// The most locals, parameters included, that engines accept.
const MAX_LOCALS: usize = 50_000;
const ONE_BYTE_INDICES: usize = 128;
/// How many gaps that do not fit a tenant may try.
const MAX_MISFITS: usize = 8;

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
struct Tenant<'a> {
    ty: Type,
    /// From its first live point to its last.
    stay: Range<u32>,
    /// A web's points in that.
    live: Option<&'a Ranges>,
    accesses: u32,
}

impl Tenant<'_> {
    fn ranges(&self) -> impl Iterator<Item = Range<u32>> + '_ {
        let whole = self.live.is_none().then(|| self.stay.clone());
        self.live.into_iter().flat_map(Ranges::iter).chain(whole)
    }
}

struct Slot {
    ty: Type,
    accesses: u32,
    /// The ranges at which its webs come back to it.
    booked: Ranges,
}

/// The slots of one type that were free when last looked at, lowest first.
#[derive(Default)]
struct Pool {
    /// Those that a web comes back to.
    in_gap: BinaryHeap<Reverse<usize>>,
    vacant: BinaryHeap<Reverse<usize>>,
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
    tenants: Vec<Tenant<'a>>,
    tenant_of: SecondaryMap<Value, Option<u32>>,
}

impl<'a> Census<'a> {
    fn new(func: &'a Function, webs: &'a Webs) -> Self {
        let tenant = |live: &'a Ranges| {
            let stay = live.iter().next().map_or(0, |first| first.start)..live.end();
            Tenant { ty: Type::I32, stay, live: Some(live), accesses: 0 }
        };
        let tenants = webs.live.values().map(tenant).collect();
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
            None => {
                self.tenants.push(Tenant { ty, stay: point..point + 1, live: None, accesses: 1 })
            }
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

    let mut scan = Scan::default();
    let mut slot_of = vec![0; tenants.len()];
    for tenant in arrivals {
        slot_of[tenant] = scan.admit(&tenants[tenant]);
    }
    (scan.slots, slot_of)
}

#[derive(Default)]
struct Scan {
    slots: Vec<Slot>,
    /// The slots that are in no pool, each with the point from which it may be free.
    taken: BinaryHeap<Reverse<(u32, usize)>>,
    pools: FxHashMap<Type, Pool>,
}

impl Scan {
    fn admit(&mut self, tenant: &Tenant) -> usize {
        self.release(tenant.stay.start);
        let slot = self.free_slot(tenant).unwrap_or_else(|| {
            self.slots.push(Slot { ty: tenant.ty, accesses: 0, booked: Ranges::default() });
            self.slots.len() - 1
        });
        let Slot { accesses, booked, .. } = &mut self.slots[slot];
        *accesses += tenant.accesses;
        let mut ranges = tenant.ranges();
        self.taken.extend(ranges.next().map(|first| Reverse((first.end, slot))));
        ranges.for_each(|range| booked.insert(range));
        slot
    }

    fn release(&mut self, now: u32) {
        while let Some(&Reverse((end, slot))) = self.taken.peek()
            && end <= now
        {
            self.taken.pop();
            let Slot { ty, ref booked, .. } = self.slots[slot];
            let pool = self.pools.entry(ty).or_default();
            if booked.end() > now { &mut pool.in_gap } else { &mut pool.vacant }
                .push(Reverse(slot));
        }
    }

    fn free_slot(&mut self, tenant: &Tenant) -> Option<usize> {
        let pool = self.pools.get_mut(&tenant.ty)?;
        let mut misfits = SmallVec::<_, MAX_MISFITS>::new();
        let mut found = None;
        while found.is_none()
            && misfits.len() < MAX_MISFITS
            && let Some(Reverse(slot)) = pool.in_gap.pop()
        {
            let booked = &self.slots[slot].booked;
            if let Some(end) = booked.end_around(tenant.stay.start) {
                self.taken.push(Reverse((end, slot)));
            } else if tenant.ranges().any(|range| booked.overlaps(&range)) {
                misfits.push(Reverse(slot));
            } else {
                found = Some(slot);
            }
        }
        pool.in_gap.extend(misfits);
        found.or_else(|| pool.vacant.pop().map(|Reverse(slot)| slot))
    }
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
