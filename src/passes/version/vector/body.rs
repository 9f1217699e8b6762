//! Turns an iteration into expressions. Branches within it become selects, and branches out of it
//! become conditions under which a round is left to the slow copy.
//!
//! Everything in the graph is computed for every iteration, whichever path that takes. That is
//! sound because nothing in it can trap: the guard covers conditional loads too.

use super::graph::{Form, Graph, Id, Spot};
use super::interval::Interval;
use crate::analysis::{Atom, Cfg, EdgeId, Linear};
use crate::ir::{
    AccessKind, Block, Const, Flow, Function, Inst, IntOp, Numeric, Op, State, Type, Value, Width,
};
use crate::passes::version::Refusal;
use crate::passes::version::plan::Plan;
use rustc_hash::FxHashMap;

const MOST_CARRIED: usize = 16;

/// A load or a store, as the original makes it.
#[derive(Clone, Copy)]
pub struct Touch {
    pub spot: Spot,
    pub kind: AccessKind,
    /// How many iterations earlier it was really made. See [`Body::echoes`].
    pub age: u64,
}

/// Where a value waits between iterations.
#[derive(Clone, Copy, PartialEq)]
pub enum Home {
    Param(Value),
    /// Bytes of memory that do not move, and the operator that first touches them.
    Cell(Spot, AccessKind),
    Global(u32),
}

pub struct Store {
    pub spot: Spot,
    pub kind: AccessKind,
    pub value: Id,
    /// `None` if it is made on every path.
    pub condition: Option<Id>,
}

#[derive(Default)]
pub struct Body {
    pub graph: Graph,
    /// In the order of the original.
    pub touches: Vec<Touch>,
    /// To streams that move, at most one for each place.
    pub stores: Vec<Store>,
    /// An iteration in which one of these is not zero leaves the fast copy.
    pub leaves: Vec<Id>,
    /// The variables that an iteration reads from the last, each with the node that reads it.
    pub carried: Vec<(Home, Id)>,
    /// What each home has after an iteration. A cell or a global is written once, after the strip.
    pub results: Vec<(Home, Id)>,
    /// Parameters that hold what an earlier iteration loaded, each with a load of the same bytes.
    pub echoes: Vec<(Value, Id)>,
    /// The arguments with which the last exit leaves, if an iteration does nothing after its test.
    pub exit_args: Option<Vec<Id>>,
}

struct Reader<'a> {
    func: &'a Function,
    plan: &'a Plan,
    body: Body,
    nodes: FxHashMap<Value, Id>,
    spots: FxHashMap<Inst, Spot>,
    /// When the current block runs, in an iteration that has not left. `None` is always.
    condition: Option<Id>,
}

impl Body {
    /// Widens the plan's streams to take in the echoes.
    pub fn read(func: &Function, cfg: &Cfg, plan: &mut Plan) -> Result<Body, Refusal> {
        let echoes = find_echoes(func, plan);
        let members = plan.streams.iter().enumerate().flat_map(|(stream, found)| {
            found
                .members
                .iter()
                .map(move |m| (m.inst, Spot { stream, displacement: m.displacement }))
        });
        let (spots, body) = (members.collect(), Body::default());
        let mut reader =
            Reader { func, plan, body, nodes: FxHashMap::default(), spots, condition: None };
        reader.start(&echoes)?;
        reader.walk(cfg)?;
        Ok(reader.body)
    }

    pub fn result_of(&self, home: Home) -> Option<Id> {
        self.results.iter().find(|(other, _)| home.is(*other)).map(|&(_, value)| value)
    }
}

impl Home {
    fn is(self, other: Home) -> bool {
        match (self, other) {
            (Home::Cell(a, _), Home::Cell(b, _)) => a == b,
            _ => self == other,
        }
    }
}

/// Each parameter that holds the result of a load, with that load and how many iterations ago.
fn find_echoes(func: &Function, plan: &mut Plan) -> Vec<(Value, Inst, u64)> {
    let (params, nexts) = (&func[plan.region.header()].params, &func[plan.region.back_edge].args);
    let mut echoes = Vec::new();
    for (slot, &param) in params.iter().enumerate() {
        let earlier = |value: &Value| params.iter().position(|p| p == value).map(|at| nexts[at]);
        let chain = std::iter::successors(Some(nexts[slot]), earlier).take(params.len());
        let Some((age, source)) = (1..).zip(chain).last() else { continue };
        for stream in &mut plan.streams {
            let is_source = |inst: Inst| func[inst].results().eq([source]);
            if let Some(at) = stream.members.iter().position(|member| is_source(member.inst))
                && let Some(step) = stream.step.as_signed().filter(|&step| step != 0)
                && func.ty(source) != Type::V128
            {
                let member = &stream.members[at];
                echoes.push((param, member.inst, age));
                stream.include(
                    member.displacement as i64 - step * age as i64,
                    member.access.kind.size(),
                );
            }
        }
    }
    echoes
}

impl Reader<'_> {
    fn start(&mut self, echoes: &[(Value, Inst, u64)]) -> Result<(), Refusal> {
        for &param in &self.func[self.plan.region.header()].params {
            let node = if let Some(&(_, inst, age)) = echoes.iter().find(|echo| echo.0 == param) {
                let (Op::Access(access), mut spot) = (self.func[inst].op, self.spots[&inst]) else {
                    unreachable!("a member of a stream")
                };
                let step = self.plan.streams[spot.stream].step.as_signed().unwrap_or(0);
                spot.displacement = spot.displacement.wrapping_add_signed(-step * age as i64);
                self.body.touches.push(Touch { spot, kind: access.kind, age });
                let node = self.memory_at(spot, access.kind);
                self.body.echoes.push((param, node));
                node
            } else if let Atom::Counter { .. } = self.plan.induction.atom(param) {
                continue;
            } else {
                self.carry(Home::Param(param), self.func.ty(param))?
            };
            self.nodes.insert(param, node);
        }
        Ok(())
    }

    fn carry(&mut self, home: Home, ty: Type) -> Result<Id, Refusal> {
        let Body { graph, carried, .. } = &mut self.body;
        if let Some(&(_, node)) = carried.iter().find(|(other, _)| home.is(*other)) {
            return Some(node).filter(|&node| graph[node].ty == ty).ok_or("a cell has two types");
        }
        if carried.len() == MOST_CARRIED || ty.is_reference_type() {
            return Err("too much is carried from one iteration to the next");
        }
        let node = graph.leaf(Form::Carried(carried.len()), ty, Interval::of_type(ty), false);
        carried.push((home, node));
        Ok(node)
    }

    fn walk(&mut self, cfg: &Cfg) -> Result<(), Refusal> {
        let (func, region) = (self.func, &self.plan.region);
        let mut taken = FxHashMap::<(Block, u32), Option<Id>>::default();
        let mut effects_at_exit = None;
        for &block in &region.blocks {
            if block != region.header() {
                let edges = cfg.incoming(block).iter().filter(|edge| region.contains(edge.from));
                let edges: Vec<_> = edges.map(|&e| (e, taken[&(e.from, e.slot)])).collect();
                self.merge(block, &edges);
            }
            func[block].insts.iter().try_for_each(|&inst| self.instruction(inst))?;

            let terminator = &func[block].terminator;
            let stays = |slot: usize| region.contains(terminator.edges[slot].to);
            let counted = self.plan.exits.iter().position(|exit| exit.block == block);
            let mut conditions = [self.condition; 2];
            match terminator.flow {
                Flow::Jump => {}
                Flow::Branch if counted.is_some() => {}
                Flow::Branch => {
                    let test = self.node(terminator.args[0]);
                    for slot in (0..2).filter(|&slot| stays(1 - slot)) {
                        let truth = self.body.graph.truth(test, slot == 1);
                        let condition = self.within_block(truth);
                        conditions[slot] = Some(condition);
                        self.body.leaves.extend((!stays(slot)).then_some(condition));
                    }
                }
                _ => return Err("the loop has a jump table"),
            }
            taken.extend([0, 1].map(|slot| ((block, slot), conditions[slot as usize])));
            if counted.is_some() && counted == self.plan.last_exit {
                effects_at_exit = Some(self.effects());
            }
        }

        if let Some(last) = self.plan.last_exit.filter(|_| effects_at_exit == Some(self.effects()))
        {
            let exit = &self.plan.exits[last];
            let out = &func[exit.block].terminator.edges[1 - exit.stay];
            if !region.slow.contains(&out.to) {
                self.body.exit_args = Some(out.args.iter().map(|&arg| self.node(arg)).collect());
            }
        }
        for (&param, &next) in func[region.header()].params.iter().zip(&func[region.back_edge].args)
        {
            if self.body.carried.iter().any(|&(home, _)| home == Home::Param(param)) {
                let next = self.node(next);
                self.body.results.push((Home::Param(param), next));
            }
        }
        Ok(())
    }

    /// Changes whenever an iteration has done something that shows.
    fn effects(&self) -> (usize, usize, Vec<Id>) {
        let results = self.body.results.iter().map(|&(_, value)| value).collect();
        (self.body.touches.len(), self.body.leaves.len(), results)
    }

    fn merge(&mut self, block: Block, edges: &[(EdgeId, Option<Id>)]) {
        let func = self.func;
        for (slot, &param) in func[block].params.iter().enumerate() {
            let (&(last, _), others) = edges.split_last().expect("a way into the block");
            let mut value = self.node(func[last].args[slot]);
            for &(edge, condition) in others.iter().rev() {
                let arrival = self.node(func[edge].args[slot]);
                value =
                    condition.map_or(arrival, |when| self.body.graph.select(when, arrival, value));
            }
            self.nodes.insert(param, value);
        }
        let conditions = edges.iter().map(|&(_, condition)| condition);
        let any = conditions.reduce(|a, b| self.either(a, b)).flatten();
        self.condition = any.filter(|_| !self.plan.region.spine.contains(&block));
    }

    fn either(&mut self, a: Option<Id>, b: Option<Id>) -> Option<Id> {
        let (graph, a, b) = (&mut self.body.graph, a?, b?);
        (graph.truth(a, true) != b).then(|| graph.arithmetic(IntOp::Or, a, b))
    }

    fn within_block(&mut self, truth: Id) -> Id {
        self.condition.map_or(truth, |here| self.body.graph.arithmetic(IntOp::And, here, truth))
    }

    fn node(&mut self, value: Value) -> Id {
        let (func, ty, induction) = (self.func, self.func.ty(value), &self.plan.induction);
        if let Some(constant) = func.as_const(value) {
            return self.body.graph.constant(constant);
        }
        let sum: Option<Linear> = Width::of(ty).map(|_| induction.sum(func, value));
        match sum.and_then(|sum| Some((induction.step(&sum)?, sum))) {
            Some((_, sum)) if sum.terms.is_empty() => self.body.graph.int(ty, sum.constant),
            Some((step, sum)) => {
                let interval = Interval::of_value(func, value);
                self.body.graph.leaf(Form::Affine(sum), ty, interval, step.is_zero())
            }
            None => self.nodes.get(&value).copied().unwrap_or_else(|| {
                self.body.graph.leaf(Form::Outside(value), ty, Interval::of_type(ty), true)
            }),
        }
    }

    fn instruction(&mut self, inst: Inst) -> Result<(), Refusal> {
        let data = &self.func[inst];
        let ty = || self.func.ty(data.result());
        let result = match data.op {
            Op::EpochCheck => return Ok(()),
            Op::FuelCheck => self.node(data.args[0]),
            Op::Access(access) if access.shared => return Err("the memory is shared"),
            Op::Access(access) => {
                let &spot = self.spots.get(&inst).ok_or("an address has no stride")?;
                self.body.touches.push(Touch { spot, kind: access.kind, age: 0 });
                match (access.kind.is_store(), &data.args[1..]) {
                    (false, []) => self.load(spot, access.kind)?,
                    (true, &[value]) if !access.kind.has_lane() => {
                        let value = self.node(value);
                        return self.store(spot, access.kind, value);
                    }
                    _ => return Err("an access is to one lane of a vector"),
                }
            }
            Op::GlobalGet(global) | Op::GlobalSet(global) if self.sets_globals() => {
                let touches = |inst: Inst| self.func[inst].op.effects();
                let mut others = self.plan.region.insts(self.func).filter(|&inst| {
                    (touches(inst).reads | touches(inst).writes) == State::GLOBALS
                        && ![Op::GlobalGet(global), Op::GlobalSet(global)]
                            .contains(&self.func[inst].op)
                });
                // Two imported globals may be one.
                if others.next().is_some() {
                    return Err("the loop sets a global and uses another");
                }
                match data.args[..] {
                    [value] => {
                        let value = self.node(value);
                        return self.write(Home::Global(global), value);
                    }
                    _ => self.current(Home::Global(global), ty())?,
                }
            }
            op @ (Op::GlobalGet(_) | Op::GlobalConst(_)) => {
                self.body.graph.leaf(Form::Global(op), ty(), Interval::of_type(ty()), true)
            }
            Op::Numeric(op) if op.can_trap() => {
                let value = self.node(data.args[0]);
                self.truncate(op, value)?
            }
            op if self.func.effects(inst).is_pure() && data.results().len() == 1 => {
                let args: Vec<Id> = data.args.iter().map(|&arg| self.node(arg)).collect();
                self.body.graph.apply(op, &args, ty())
            }
            _ => return Err("an operator can trap, or has an effect"),
        };
        self.nodes.insert(data.result(), result);
        Ok(())
    }

    fn sets_globals(&self) -> bool {
        self.plan.region.insts(self.func).any(|inst| matches!(self.func[inst].op, Op::GlobalSet(_)))
    }

    /// A conversion that could trap leaves the fast copy first.
    fn truncate(&mut self, op: Numeric, value: Id) -> Result<Id, Refusal> {
        use Numeric::*;
        let (saturating, greater, less) = match op {
            I32TruncF32S | I32TruncF32U => (I32TruncSatF32S, F32Gt, F32Lt),
            I32TruncF64S | I32TruncF64U => (I32TruncSatF64S, F64Gt, F64Lt),
            _ => return Err("an operator can trap, or has an effect"),
        };
        let (graph, limit) = (&mut self.body.graph, 2f64.powi(31));
        let lowest = if matches!(op, I32TruncF32S | I32TruncF64S) { -limit } else { -1.0 };
        let [above, below] = [(greater, lowest), (less, limit)].map(|(cmp, bound)| {
            let narrow = Const::F32((bound as f32).to_bits());
            let bound =
                graph.constant(if less == F32Lt { narrow } else { Const::F64(bound.to_bits()) });
            graph.apply(Op::Numeric(cmp), &[value, bound], Type::I32)
        });
        let fits = graph.arithmetic(IntOp::And, above, below);
        let (misfits, result) =
            (graph.truth(fits, true), graph.apply(Op::Numeric(saturating), &[value], Type::I32));
        let leaves = self.within_block(misfits);
        self.body.leaves.push(leaves);
        Ok(result)
    }

    fn memory_at(&mut self, spot: Spot, kind: AccessKind) -> Id {
        let (ty, is_still) =
            (kind.result().expect("a load"), self.plan.streams[spot.stream].step.is_zero());
        self.body.graph.leaf(Form::Load(spot, kind), ty, Interval::of_load(kind), is_still)
    }

    /// Whether some store in the loop is to this place, which does not move.
    fn is_cell(&self, spot: Spot) -> bool {
        let stream = &self.plan.streams[spot.stream];
        let mut members = stream.members.iter();
        stream.step.is_zero()
            && members.any(|m| m.displacement == spot.displacement && m.access.kind.is_store())
    }

    fn load(&mut self, spot: Spot, kind: AccessKind) -> Result<Id, Refusal> {
        let ty = kind.result().expect("a load");
        if self.is_cell(spot) {
            let value = self.current(Home::Cell(spot, kind), ty)?;
            let is_whole = kind.is_whole() && self.body.graph[value].ty == ty;
            return is_whole.then_some(value).ok_or("a cell has two types");
        }
        let old = self.memory_at(spot, kind);
        match self.body.stores.iter().find(|store| store.spot == spot) {
            None => Ok(old),
            Some(&Store { value, condition, kind: stored, .. }) => {
                if !kind.is_whole() || !stored.is_whole() || stored.operand() != Some(ty) {
                    return Err("an iteration reads part of what it has stored");
                }
                Ok(condition.map_or(value, |when| self.body.graph.select(when, value, old)))
            }
        }
    }

    fn store(&mut self, spot: Spot, kind: AccessKind, value: Id) -> Result<(), Refusal> {
        if self.is_cell(spot) {
            let mut earlier = self.body.touches.iter().filter(|touch| touch.spot == spot);
            let ty = |kind: AccessKind| kind.result().or(kind.operand());
            if earlier.any(|touch| !touch.kind.is_whole() || ty(touch.kind) != ty(kind)) {
                return Err("a cell has two types");
            }
            return self.write(Home::Cell(spot, kind), value);
        }
        let mut store = Store { spot, kind, value, condition: self.condition };
        if let Some(at) = self.body.stores.iter().position(|store| store.spot == spot) {
            let first = self.body.stores.remove(at);
            if first.kind != kind {
                return Err("an iteration stores twice to one place");
            }
            store.value = self
                .condition
                .map_or(value, |when| self.body.graph.select(when, value, first.value));
            store.condition = self.either(first.condition, self.condition);
        }
        self.body.stores.push(store);
        Ok(())
    }

    fn current(&mut self, home: Home, ty: Type) -> Result<Id, Refusal> {
        self.body.result_of(home).map_or_else(|| self.carry(home, ty), Ok)
    }

    fn write(&mut self, home: Home, value: Id) -> Result<(), Refusal> {
        // Writing it after the strip would invent a store if no iteration made one.
        if self.condition.is_some() {
            return Err("a cell is stored only on some paths");
        }
        self.body.results.retain(|(other, _)| !home.is(*other));
        self.body.results.push((home, value));
        Ok(())
    }
}
