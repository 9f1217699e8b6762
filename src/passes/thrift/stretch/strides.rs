//! The values of a loop that step by constants: what they cost, and their form after unrolling.

use super::PAGE;
use crate::analysis::{Atom, Cfg, Induction, Linear};
use crate::ir::{Block, Cmp, Def, Function, Inst, IntOp, Op, Value, Width};
use crate::passes::edit::Replica;
use crate::passes::loops::body::Body;
use crate::passes::loops::spine;
use rustc_hash::{FxHashMap, FxHashSet};

/// A value as a constant more than its *root*: the first value with its terms that every iteration
/// computes.
#[derive(Clone, Copy)]
struct Stride {
    root: Value,
    shift: u64,
    step: u64,
}

/// A comparison for equality of a stepping value with an invariant.
struct Test {
    inst: Inst,
    stride: Stride,
    bound: Value,
    /// The iteration in which the two are equal, if that is known.
    meets_at: Option<u64>,
    is_in_latch: bool,
}

#[derive(Default)]
pub struct Strides {
    strides: FxHashMap<Value, Stride>,
    tests: Vec<Test>,
    /// The memory in which addresses become offsets.
    memory: Option<u32>,
    /// Operators: those that an iteration spends on stepping values, those that a later body still
    /// does, and those that offsets save in any body and in the first alone.
    spent: f64,
    kept: f64,
    saved_in_all: f64,
    saved_in_first: f64,
    /// How many stepping values leave by an exit, and how many exits have any.
    leaving: usize,
    exits: usize,
}

impl Strides {
    /// `folds` says in which memories addresses can become offsets.
    pub fn new(func: &Function, cfg: &Cfg, body: &Body, folds: impl Fn(u32) -> bool) -> Strides {
        let induction = Induction::new(func, cfg, body.blocks, &[]);
        let spine = spine(func, body.blocks);
        let mut this = Strides::default();
        let mut roots = FxHashMap::default();
        for &block in body.blocks {
            for value in func.values_in(block).filter(|&value| Width::of(func.ty(value)).is_some())
            {
                let sum = induction.sum(func, value);
                // An extension steps only until its operand wraps.
                let is_exact = |&(atom, _): &(Value, u64)| {
                    !matches!(induction.atom(atom), Atom::Widened { .. })
                };
                let step = induction.step(&sum).and_then(|step| step.as_signed());
                let Some(step) = step.filter(|&step| step != 0 && sum.terms.iter().all(is_exact))
                else {
                    continue;
                };
                let key = (sum.width, sum.terms.clone());
                if spine.contains(&block) {
                    roots.entry(key.clone()).or_insert((value, sum.constant));
                }
                if let Some(&(root, constant)) = roots.get(&key) {
                    let shift = sum.constant.wrapping_sub(constant);
                    this.strides.insert(value, Stride { root, shift, step: step.cast_unsigned() });
                }
            }
        }
        this.find_tests(func, cfg, body);
        this.count(func, body, folds, &induction, &spine);
        this
    }

    fn find_tests(&mut self, func: &Function, cfg: &Cfg, body: &Body) {
        let entry = &func[cfg.entries_and_back_edges(body.header()).0[0]];
        for &block in body.blocks {
            for &inst in &func[block].insts {
                let Op::Compare(Cmp::Eq | Cmp::Ne, width) = func[inst].op else { continue };
                let [a, b] = [0, 1].map(|slot| func[inst].args[slot]);
                let (value, bound) = if body.defines(a) { (a, b) } else { (b, a) };
                let Some(&stride) = self.strides.get(&value).filter(|_| !body.defines(bound))
                else {
                    continue;
                };
                let is_counter = func.def(stride.root) == Def::Param(body.header());
                let start =
                    is_counter.then(|| func.as_int(entry.args[func.param_slot(stride.root)]));
                let meets_at = start.flatten().zip(func.as_int(bound)).and_then(|(start, end)| {
                    let distance = width
                        .signed(end.wrapping_sub(start).wrapping_sub(stride.shift) & width.mask());
                    let step = stride.step.cast_signed();
                    // With a small step, a wrap keeps the iteration's place in a round.
                    (step.unsigned_abs() < PAGE && distance.checked_rem(step)? == 0)
                        .then(|| u64::try_from(distance / step).ok())?
                });
                let is_in_latch = body.blocks.last() == Some(&block);
                self.tests.push(Test { inst, stride, bound, meets_at, is_in_latch });
            }
        }
    }

    fn count(
        &mut self,
        func: &Function,
        body: &Body,
        folds: impl Fn(u32) -> bool,
        induction: &Induction,
        spine: &[Block],
    ) {
        let mut anchors: FxHashMap<_, u64> = FxHashMap::default();
        let (mut uses, mut needed) =
            (FxHashMap::<Value, u32>::default(), FxHashSet::<Value>::default());
        for &block in body.blocks {
            for &inst in &func[block].insts {
                let data = &func[inst];
                data.args.iter().for_each(|&arg| *uses.entry(arg).or_default() += 1);
                let mut operands = &data.args[..];
                if let Op::Access(access) = data.op
                    && folds(access.memory)
                    && self.memory.is_none_or(|memory| memory == access.memory)
                {
                    let Linear { terms, constant, .. } = induction.sum(func, operands[0]);
                    let stride = self.strides.get(&operands[0]);
                    let is_near =
                        |distance: u64| (1..PAGE / 8).contains(&(distance & Width::W32.mask()));
                    let is_above = anchors
                        .get(&terms)
                        .is_some_and(|&first| is_near(constant.wrapping_sub(first)));
                    if spine.contains(&block) {
                        anchors.entry(terms.clone()).or_insert(constant);
                    }
                    let rises =
                        anchors.contains_key(&terms) && stride.is_some_and(|it| is_near(it.step));
                    if is_above {
                        *if stride.is_some() {
                            &mut self.saved_in_first
                        } else {
                            &mut self.saved_in_all
                        } += 2.0;
                    }
                    if is_above || rises {
                        (self.memory, operands) = (Some(access.memory), &operands[1..]);
                    }
                }
                let is_stepping = data.results().any(|result| self.strides.contains_key(&result));
                if !is_stepping && self.tests.iter().all(|test| test.inst != inst) {
                    needed.extend(operands.iter().filter(|it| self.strides.contains_key(it)));
                }
            }
            let terminator = &func[block].terminator;
            terminator.args.iter().for_each(|&arg| *uses.entry(arg).or_default() += 1);
            for edge in terminator.edges.iter().filter(|edge| !body.blocks.contains(&edge.to)) {
                let leaving = edge.args.iter().filter(|it| self.strides.contains_key(it)).count();
                (self.leaving, self.exits) =
                    (self.leaving + leaving, self.exits + usize::from(leaving > 0));
            }
        }
        let latch = &func[body.blocks[body.blocks.len() - 1]].terminator;
        for &value in self.strides.keys().filter(|&&value| func.producer(value).is_some()) {
            let is_passed = latch.edges.iter().any(|edge| edge.args.contains(&value));
            self.spent += match uses.get(&value) {
                None => 4.0,
                Some(1) if !is_passed => 2.0,
                Some(_) => 3.0,
            };
        }
        self.kept = 2.0 * needed.len() as f64;
    }

    pub fn memory(&self) -> Option<u32> {
        self.memory
    }

    pub fn known_trips(&self) -> Option<u64> {
        self.tests.iter().filter_map(|test| test.meets_at).min().map(|last| last + 1)
    }

    /// The bytes with which one more body works out the values that leave it.
    pub fn exit_bytes(&self) -> f64 {
        (7 * self.leaving + 3 * self.exits) as f64
    }

    /// The operators that rounds of `bodies` save in a run of `trips` iterations.
    pub fn saving(&self, bodies: usize, trips: f64) -> f64 {
        let rounds = (trips / bodies as f64).ceil();
        let known = self.tests.iter().filter(|test| test.meets_at.is_some()).count() as f64;
        let distances = self.tests.len() as f64 - known;
        let in_later = self.spent - self.kept + 4.0 * known + 1.5 * distances;
        let overhead =
            if bodies > 1 { 3.0 * distances * rounds + 2.0 * self.leaving as f64 } else { 0.0 };
        (trips - rounds) * in_later + rounds * self.saved_in_first + trips * self.saved_in_all
            - overhead
    }

    /// Spells each stepping value of the `copies`, which make up one round, from the first one's.
    /// Each test works out its distance from the bound, and `simplify` merges those.
    pub fn rebase(&self, func: &mut Function, body: &Body, copies: &[Replica]) {
        for (number, copy) in (0u64..).zip(copies) {
            let mut params = FxHashMap::default();
            for &original in body.blocks {
                let (block, mut insts) = (copy.block(original), Vec::new());
                let amount =
                    |stride: Stride| stride.shift.wrapping_add(stride.step.wrapping_mul(number));
                let stride_of = |value| {
                    self.strides.get(&value).copied().filter(|it| number > 0 || it.root != value)
                };
                let emit = |func: &mut Function, insts: &mut Vec<Inst>, op, a: Value, b: Value| {
                    let width = func.width(a);
                    let inst = func.new_inst(
                        Op::Int(op, width),
                        &[a, b],
                        &[width.ty()],
                        func[block].offset,
                    );
                    insts.push(inst);
                    func[inst].result()
                };
                for param in func[original].params.clone() {
                    if let Some(stride) = stride_of(param) {
                        let amount = func.int(func.width(param), amount(stride));
                        params.insert(
                            copy.value(param),
                            emit(
                                func,
                                &mut insts,
                                IntOp::Add,
                                copies[0].value(stride.root),
                                amount,
                            ),
                        );
                    }
                }
                for (position, old) in func[original].insts.clone().into_iter().enumerate() {
                    let inst = func[block].insts[position];
                    let stride = func[old].results().find_map(stride_of);
                    let test = self.tests.iter().find(|test| test.inst == old);
                    if let Some(stride) = stride {
                        let width = func.width(stride.root);
                        let args = [copies[0].value(stride.root), func.int(width, amount(stride))];
                        (func[inst].op, func[inst].args) =
                            (Op::Int(IntOp::Add, width), args[..].into());
                    } else if let Some(&Test { stride, bound, meets_at, is_in_latch, .. }) = test
                        && !(is_in_latch
                            && number + 1 == copies.len() as u64
                            && meets_at.is_none_or(|at| at % copies.len() as u64 == number))
                    {
                        let (root, width) = (copies[0].value(stride.root), func.width(bound));
                        let args = match (meets_at, func.as_int(bound)) {
                            (Some(at), _) if at % copies.len() as u64 != number => {
                                [0, 1].map(|bits| func.int(width, bits))
                            }
                            (_, Some(end)) => {
                                [root, func.int(width, end.wrapping_sub(amount(stride)))]
                            }
                            (_, None) => {
                                // The constant comes out small and positive, which suits a table.
                                let rises = stride.step.cast_signed() > 0;
                                let (a, b) = if rises { (bound, root) } else { (root, bound) };
                                let amount = if rises {
                                    amount(stride)
                                } else {
                                    amount(stride).wrapping_neg()
                                };
                                [emit(func, &mut insts, IntOp::Sub, a, b), func.int(width, amount)]
                            }
                        };
                        func[inst].args = args[..].into();
                    }
                    insts.push(inst);
                }
                func[block].insts = insts;
                func.map_uses(block, |_, value| *params.get(&value).unwrap_or(&value));
            }
        }
    }
}
