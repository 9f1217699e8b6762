//! Makes a function count what a profile records, and reads the counts.
//!
//! The counters are host memory, whose addresses are constants in the machine code. So the guest gets
//! no new memory, import or operator, and its fuel is what it was. The only address that depends on
//! the guest is a bucket's, which a mask keeps within its array, on a mispredicted path too.
//! Threads can lose each other's counts, which costs a profile only precision.

use super::sites::{Probe, parse_with_sites};
use super::{Counts, FunctionId, Kind, Profile, Site, Tally};
use crate::ir::{
    Access, AccessKind, Addressing, Block, Builder, Cmp, Edge, Function, IntOp, ModuleInfo, Op,
    Terminator, Type, Value, Width,
};
use crate::target::Target;
use crate::{Declined, Options, Passes};
use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};
use wasmparser::FunctionBody;

/// How many slots of one indirect call can be told apart. A power of two.
const BUCKETS: usize = 32;
const WORD: u64 = size_of::<AtomicU64>() as u64;

#[derive(Debug, Default)]
pub struct Counters(Mutex<BTreeMap<FunctionId, Watched>>);

#[derive(Debug)]
struct Watched {
    /// The calls, and then the words of each site. They are never freed, since there is no telling
    /// when the last instance of the code has gone.
    words: &'static [AtomicU64],
    sites: Vec<(Site, Shape)>,
}

/// What the words of a site hold.
#[derive(Debug)]
enum Shape {
    /// A count for each of these keys.
    Edges(Vec<u64>),
    /// The entries, and the runs of the header.
    Loop,
    /// A total, and then a key and its lead in each of so many buckets.
    Votes(usize),
}

impl Shape {
    fn of(probe: &Probe) -> Shape {
        match probe {
            Probe::Edges(edges) => Shape::Edges(edges.iter().map(|&(key, _)| key).collect()),
            Probe::Loop { .. } => Shape::Loop,
            Probe::Slot { .. } => Shape::Votes(BUCKETS),
            Probe::Invariant { .. } => Shape::Votes(1),
        }
    }

    fn words(&self) -> usize {
        match self {
            Shape::Edges(keys) => keys.len(),
            Shape::Loop => 2,
            Shape::Votes(buckets) => 1 + 2 * buckets,
        }
    }

    fn tally(&self, words: &[u64]) -> Tally {
        let (total, mut counts): (u64, BTreeMap<u64, u64>) = match self {
            Shape::Edges(keys) => (0, keys.iter().copied().zip(words.iter().copied()).collect()),
            Shape::Loop => (0, [(0, words[0]), (1, words[1].saturating_sub(words[0]))].into()),
            Shape::Votes(_) => {
                let buckets = words[1..].as_chunks().0.iter().filter(|[_, lead]| *lead > 0);
                (words[0], buckets.map(|&[key, lead]| (key, lead)).collect())
            }
        };
        counts.retain(|_, count| *count > 0);
        let sum = counts.values().fold(0u64, |sum, &count| sum.saturating_add(count));
        Tally { total: total.max(sum), counts }
    }
}

impl Counters {
    /// The only optional passes that may run on counting code. None of them looks at an access.
    const PASSES: [&str; 10] = [
        "thread",
        "flow",
        "dead-code",
        "estimate",
        "cases",
        "tabulate",
        "divide",
        "charges",
        "layout",
        "polish",
    ];

    /// `options`, changed so that native code counts here.
    pub fn attach(self: &Arc<Self>, options: &Options) -> Options {
        let passes = Self::PASSES.into_iter().filter(|name| options.passes.include(name));
        let passes = Passes::Only(passes.map(String::from).collect());
        Options { passes, profile: None, counters: Some(self.clone()), ..options.clone() }
    }

    /// As [`parse_function`](crate::parse::parse_function), for a native target, with counting.
    pub fn parse(
        &self,
        module: &ModuleInfo,
        target: &Target,
        id: FunctionId,
        body: &FunctionBody,
    ) -> Result<Function, Declined> {
        let (mut func, probes) = parse_with_sites(module, target, id.1, body)?;
        let sites = Vec::from_iter(probes.iter().map(|(site, probe)| (*site, Shape::of(probe))));
        let count = 1 + sites.iter().map(|(_, shape)| shape.words()).sum::<usize>();
        let words: &[AtomicU64] = Vec::from_iter((0..count).map(|_| AtomicU64::new(0))).leak();
        let address = |word: usize| words[word].as_ptr().expose_provenance() as u64;

        // Backwards, so that the positions of the calls in a block stay right.
        let mut first = count;
        for ((_, probe), (_, shape)) in probes.into_iter().zip(&sites).rev() {
            first -= shape.words();
            instrument(&mut func, probe, address(first));
        }
        let entry = func.entry();
        insert(&mut func, entry, 0, |b| increment(b, address(0)));
        self.0.lock().expect("no panic under the lock").insert(id, Watched { words, sites });
        Ok(func)
    }

    /// Adds what has been counted so far to a profile with no counts.
    pub fn read(&self, profile: &mut Profile) {
        for (&id, Watched { words, sites }) in &*self.0.lock().expect("no panic under the lock") {
            if words[0].load(Ordering::Relaxed) == 0 || profile.unmeasured.contains(&id) {
                continue;
            }
            let mut words = words.iter().map(|word| word.load(Ordering::Relaxed));
            let mut counts = Counts { calls: words.next().unwrap_or(0), ..Counts::default() };
            for (site, shape) in sites {
                let tally = shape.tally(&Vec::from_iter(words.by_ref().take(shape.words())));
                // A local with no leading value says nothing.
                if !tally.counts.is_empty() || (tally.total > 0 && site.kind == Kind::Call) {
                    counts.sites.insert(*site, tally);
                }
            }
            profile.functions.insert(id, counts);
        }
    }
}

fn instrument(func: &mut Function, probe: Probe, first: u64) {
    match probe {
        Probe::Edges(edges) => {
            for (word, (_, edge)) in (0..).zip(edges) {
                let block = func.new_block(func[edge.from].terminator.offset);
                let onward = std::mem::replace(&mut func[edge], Edge::new(block, &[]));
                func[block].terminator = Terminator::jump(onward);
                func.layout.push(block);
                increment(&mut Builder::new(func, block), first + WORD * word);
            }
        }
        Probe::Loop { entry, header } => {
            increment(&mut Builder::new(func, entry), first);
            insert(func, header, 0, |b| increment(b, first + WORD));
        }
        Probe::Slot { block, position, index } => {
            insert(func, block, position, |b| vote(b, first, index, BUCKETS));
        }
        Probe::Invariant { entry, value, .. } => {
            vote(&mut Builder::new(func, entry), first, value, 1)
        }
    }
}

fn insert(func: &mut Function, block: Block, position: usize, write: impl FnOnce(&mut Builder)) {
    let rest = func[block].insts.split_off(position);
    write(&mut Builder::new(func, block));
    func[block].insts.extend(rest);
}

fn access(kind: AccessKind, offset: u64) -> Op {
    let (memory, align, lane, shared) = Default::default();
    Op::Access(Access { kind, addressing: Addressing::Proven, memory, offset, align, lane, shared })
}

fn increment(b: &mut Builder, address: u64) {
    let address = b.i64(address);
    let old = b.value(access(AccessKind::I64Load, 0), &[address], Type::I64);
    let new = b.int_imm(IntOp::Add, old, 1);
    b.effect(access(AccessKind::I64Store, 0), &[address, new]);
}

/// Boyer and Moore's majority vote, in the bucket of `value`. A key's lead is never more than its
/// true count, and is that count if no other key shares the bucket.
fn vote(b: &mut Builder, first: u64, value: Value, buckets: usize) {
    increment(b, first);
    let value = b.resize(value, Width::W64);
    let number = b.int_imm(IntOp::And, value, buckets as u64 - 1);
    let distance = b.int_imm(IntOp::Mul, number, 2 * WORD);
    let bucket = b.int_imm(IntOp::Add, distance, first + WORD);
    let [key, lead] =
        [0, WORD].map(|offset| b.value(access(AccessKind::I64Load, offset), &[bucket], Type::I64));
    let is_vacant = b.compare_imm(Cmp::Eq, lead, 0);
    let key = b.select(Op::Select, is_vacant, value, key);
    let (agrees, up, down) = (b.compare(Cmp::Eq, key, value), b.i64(1), b.i64(u64::MAX));
    let step = b.select(Op::Select, agrees, up, down);
    let lead = b.int(IntOp::Add, lead, step);
    b.effect(access(AccessKind::I64Store, 0), &[bucket, key]);
    b.effect(access(AccessKind::I64Store, WORD), &[bucket, lead]);
}
