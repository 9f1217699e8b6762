//! Puts a kernel into the function: the scalars that it starts from, and its loop.

use super::graph::{Form, Graph, Id, Spot};
use super::lanes::{self, scalar_access};
use super::steps::{Lane, Program, Scalars};
use crate::ir::{
    AccessKind, Action, Block, Builder, Cmp, Const, Edge, IntOp, Kernel, LaneOp, Numeric, Op,
    Place, Terminator, Type, Value, Values, Width,
};
use crate::passes::version::build::{Build, Strip};
use crate::passes::version::guard::Guard;
use crate::passes::version::streams::Stream;
use rustc_hash::FxHashMap;

/// Computes nodes as scalars, outside the loop.
pub struct Evaluator<'a> {
    pub graph: &'a Graph,
    pub streams: &'a [Stream],
    /// For each lane, what stands for the loop's parameters and invariants.
    pub frames: Vec<FxHashMap<Value, Value>>,
    /// The address operand and the offset of an access in a lane.
    pub locate: &'a dyn Fn(Spot, u32) -> (Value, u64),
    pub known: FxHashMap<Lane, Value>,
}

impl Evaluator<'_> {
    pub fn scalar(&mut self, guard: &mut Guard, (id, at): Lane) -> Value {
        if let Some(&value) = self.known.get(&(id, at)) {
            return value;
        }
        let node = &self.graph[id];
        let args: Values = node.args.iter().map(|&arg| self.scalar(guard, (arg, at))).collect();
        let (frame, b, portable) = (&mut self.frames[at as usize], &mut guard.b, guard.portable);
        let value = match node.form {
            Form::Const(constant) => b.func.constant(constant),
            Form::Outside(value) => *frame.get(&value).unwrap_or(&value),
            Form::Affine(ref sum) => guard.within(frame, |guard| guard.evaluate(sum)),
            Form::Load(spot, kind) => {
                self.streams[spot.stream].load(b, kind, (self.locate)(spot, at))
            }
            Form::Apply(Op::Numeric(op)) if portable && let Some(steps) = saturating(op) => {
                let step = |value, op| b.value(Op::Numeric(op), &[value], Type::V128);
                let lanes = steps.into_iter().fold(args[0], step);
                b.value(Op::Lane(LaneOp::I32x4ExtractLane, 0), &[lanes], node.ty)
            }
            Form::Global(op) | Form::Apply(op) => b.value(op, &args, node.ty),
            Form::Pick(cmp) => pick(b, cmp, args[0], args[1]),
            Form::Abs => {
                let zero = b.func.int(b.func.width(args[0]), 0);
                let negated = b.int(IntOp::Sub, zero, args[0]);
                pick(b, Cmp::GtS, args[0], negated)
            }
            Form::Carried(_) => unreachable!("whoever carries a variable says what it starts as"),
        };
        self.known.insert((id, at), value);
        value
    }

    /// One vector for each group.
    fn vectors(&mut self, guard: &mut Guard, Scalars { width, lanes }: &Scalars) -> Vec<Value> {
        let mut vector = |lanes: &[Lane]| {
            // Counters that differ by constants are one of them plus a constant vector.
            let distance =
                |&(id, at): &Lane| match (&self.graph[id].form, &self.graph[lanes[0].0].form) {
                    (Form::Affine(sum), Form::Affine(first)) if at == lanes[0].1 => {
                        sum.clone().minus(first).as_signed().map(|distance| distance as u128)
                    }
                    _ => None,
                };
            let Some(distances) = lanes.iter().map(distance).collect::<Option<Vec<_>>>() else {
                let scalars: Vec<Value> =
                    lanes.iter().map(|&lane| self.scalar(guard, lane)).collect();
                return vector_of(&mut guard.b, &scalars, *width);
            };
            let first = self.scalar(guard, lanes[0]);
            let first = vector_of(&mut guard.b, &vec![first; lanes.len()], *width);
            if distances.iter().all(|&distance| distance == 0) {
                return first;
            }
            let add = lanes::arithmetic(IntOp::Add, *width).expect("lanes of integers");
            let distances = constant_vector(&mut guard.b, &distances, *width);
            guard.b.value(Op::Numeric(add), &[first, distances], Type::V128)
        };
        lanes.chunks(16 / width).map(&mut vector).collect()
    }

    pub fn value_of(&mut self, guard: &mut Guard, id: Id) -> Value {
        self.scalar(guard, (id, 0))
    }
}

pub fn pick(b: &mut Builder, cmp: Cmp, x: Value, y: Value) -> Value {
    let holds = b.compare(cmp, x, y);
    b.select(Op::Select, holds, x, y)
}

/// Not zero if the two have different bits.
pub fn differ(b: &mut Builder, x: Value, y: Value) -> Value {
    let [x, y] = [x, y].map(|value| match b.func.ty(value) {
        Type::F32 => b.value(Op::Numeric(Numeric::I32ReinterpretF32), &[value], Type::I32),
        Type::F64 => b.value(Op::Numeric(Numeric::I64ReinterpretF64), &[value], Type::I64),
        _ => value,
    });
    b.compare(Cmp::Ne, x, y)
}

fn constant_vector(b: &mut Builder, lanes: &[u128], width: usize) -> Value {
    b.func.constant(Const::V128(std::array::from_fn(|byte| {
        lanes[byte / width].to_le_bytes()[byte % width]
    })))
}

/// A vector with the low `width` bytes of each scalar.
pub fn vector_of(b: &mut Builder, scalars: &[Value], width: usize) -> Value {
    let ty = b.func.ty(scalars[0]);
    let bits = scalars.iter().map(|&scalar| b.func.as_const(scalar).map(Const::bits));
    match bits.collect::<Option<Vec<_>>>() {
        _ if ty == Type::V128 => return scalars[0],
        Some(bits) => return constant_vector(b, &bits, width),
        None => {}
    }
    let (splat, replace, _) = scalar_access(ty, width);
    let fitted = |b: &mut Builder, scalar| {
        if ty == Type::I64 && width < 8 { b.resize(scalar, Width::W32) } else { scalar }
    };
    let first = fitted(b, scalars[0]);
    let mut vector = b.value(Op::Numeric(splat), &[first], Type::V128);
    for (lane, &scalar) in (0..).zip(scalars).filter(|&(_, &scalar)| scalar != scalars[0]) {
        let scalar = fitted(b, scalar);
        vector = b.value(Op::Lane(replace, lane), &[vector, scalar], Type::V128);
    }
    vector
}

pub fn lane_of(b: &mut Builder, vector: Value, ty: Type, lane: usize) -> Value {
    b.value(Op::Lane(scalar_access(ty, lanes::size_of(ty)).2, lane as u8), &[vector], ty)
}

/// Where a kernel stopped.
pub struct Stop {
    pub counter: Value,
    /// For each carried vector, its groups.
    pub carried: Vec<Vec<Value>>,
    /// For a kernel of one group with a way out: the mask that it left on, or zeros.
    pub mask: Option<Value>,
}

impl Build<'_> {
    /// Runs a kernel over a strip that has one pointer for each of `streams`.
    pub fn run_kernel(
        &mut self,
        program: &Program,
        evaluator: &mut Evaluator,
        streams: &[Stream],
        strip: &Strip,
    ) -> Stop {
        let Program { kernel, inputs, starts } = program;
        let [inputs, starts]: [Vec<Value>; 2] = [inputs, starts].map(|all| {
            all.iter().flat_map(|scalars| evaluator.vectors(&mut self.guard, scalars)).collect()
        });
        let starts_count = starts.len();
        let mut results = match kernel.groups {
            1 => self.inline_kernel(kernel, &inputs, &starts, streams, strip),
            _ => {
                let given = strip.strides.iter().flatten();
                let scalars: Vec<Value> =
                    [&strip.end].into_iter().chain(&strip.pointers).chain(given).copied().collect();
                let b = &mut self.guard.b;
                let op = Op::Kernel {
                    number: b.func.kernels.len() as u16,
                    scalars: scalars.len() as u16,
                    inputs: inputs.len() as u16,
                    carried: starts.len() as u16,
                };
                b.func.kernels.push(kernel.clone());
                let types = [vec![Type::I64], vec![Type::V128; starts.len()]].concat();
                let inst =
                    b.func.new_inst(op, &[scalars, inputs, starts].concat(), &types, b.offset);
                b.func[b.block].insts.push(inst);
                b.func[inst].results().collect()
            }
        };
        let mask = (results.len() > 1 + starts_count).then(|| results.pop()).flatten();
        Stop {
            mask,
            counter: results[0],
            carried: results[1..].chunks(kernel.groups).map(<[Value]>::to_vec).collect(),
        }
    }

    /// Gives the counter and the carried vectors after the loop, then any mask that it left on.
    fn inline_kernel(
        &mut self,
        kernel: &Kernel,
        inputs: &[Value],
        starts: &[Value],
        streams: &[Stream],
        strip: &Strip,
    ) -> Values {
        let mut counts = FxHashMap::default();
        for step in &kernel.steps {
            if let Action::ShiftBy(_, input) = step.action {
                counts
                    .entry(input)
                    .or_insert_with(|| lane_of(&mut self.guard.b, inputs[input], Type::I32, 0));
            }
        }
        let width = self.func().width(strip.end);
        let first: Values = [self.func().int(width, 0)].iter().chain(starts).copied().collect();
        let (head, after) = (self.new_block(), self.func().new_block(0));
        let b = &mut self.guard.b;
        let [state, mut results]: [Values; 2] = [head, after].map(|block| {
            first.iter().map(|&value| b.func.add_param(block, b.func.ty(value))).collect()
        });
        b.func[b.block].terminator = Terminator::jump(Edge::with(head, first));
        (b.block, b.func[head].settled, b.func[after].offset) = (head, true, b.offset);

        let can_leave = kernel.steps.iter().any(|step| step.action == Action::LeaveIf);
        results.extend(can_leave.then(|| b.func.add_param(after, Type::V128)));
        let no_mask = can_leave.then(|| b.func.constant(Const::V128([0; 16])));
        let addresses = self.round_addresses(strip, &kernel.strides, state[0]);
        let mut values = Vec::new();
        for step in &kernel.steps {
            let args: Values = step.args.iter().map(|&arg| values[arg]).collect();
            let b = &mut self.guard.b;
            let access = |b: &mut Builder,
                          kind,
                          place: &Place,
                          lane: u8,
                          operand: Option<Value>| {
                let offset = place.offsets[0]
                    + if AccessKind::is_store(kind) { u64::from(lane) * kind.size() } else { 0 };
                streams[place.pointer].access(
                    b,
                    kind,
                    (addresses[place.pointer], offset),
                    lane,
                    operand,
                )
            };
            let value = match step.action {
                Action::Input(number) => Some(inputs[number]),
                Action::Carried(number) => Some(state[1 + number]),
                Action::Const(ref groups) => Some(b.func.constant(Const::V128(groups[0]))),
                Action::Apply(op) => Some(b.value(op, &args, Type::V128)),
                Action::Blend => {
                    Some(b.value(Op::Numeric(Numeric::V128Bitselect), &args, Type::V128))
                }
                Action::Shift(op, count) => {
                    let count = b.func.int(Width::W32, count.into());
                    Some(b.value(Op::Numeric(op), &[args[0], count], Type::V128))
                }
                Action::ShiftBy(op, input) => {
                    Some(b.value(Op::Numeric(op), &[args[0], counts[&input]], Type::V128))
                }
                Action::Load(kind, ref place, lane) => {
                    access(b, kind, place, lane, args.first().copied())
                }
                Action::Store(ref place) => {
                    access(b, AccessKind::V128Store, place, 0, Some(args[0]))
                }
                Action::StoreIf(ref place, size) => {
                    let (signs, kind) = match size {
                        4 => (Numeric::I32x4Bitmask, AccessKind::V128Store32Lane),
                        _ => (Numeric::I64x2Bitmask, AccessKind::V128Store64Lane),
                    };
                    let chosen = b.value(Op::Numeric(signs), &[args[1]], Type::I32);
                    self.only_when(chosen, |this| {
                        for lane in 0..16 / size {
                            let is_chosen = this.guard.b.int_imm(IntOp::And, chosen, 1 << lane);
                            this.only_when(is_chosen, |this| {
                                _ = access(&mut this.guard.b, kind, place, lane, Some(args[0]))
                            });
                        }
                    });
                    None
                }
                Action::LeaveIf => {
                    let any = b.value(Op::Numeric(Numeric::V128AnyTrue), &args, Type::I32);
                    self.branch_away(any, Edge::new(after, &[&state[..], &args].concat()));
                    None
                }
            };
            // Nothing uses a step that has no value.
            values.push(value.unwrap_or(state[0]));
        }

        let b = &mut self.guard.b;
        let next = b.int_imm(IntOp::Add, state[0], kernel.counter_step);
        let onward: Values =
            [next].into_iter().chain(kernel.carried.iter().map(|&step| values[step])).collect();
        let goes_on = b.compare(Cmp::Ne, next, strip.end);
        b.func[b.block].terminator = Terminator::branch(
            goes_on,
            Edge::new(head, &onward),
            Edge::with(after, onward.iter().copied().chain(no_mask).collect()),
        );
        b.block = after;
        self.place(after);
        results
    }

    fn only_when(&mut self, condition: Value, then: impl FnOnce(&mut Self)) {
        let (from, inside): (Block, Block) = (self.guard.b.block, self.new_block());
        self.guard.b.block = inside;
        then(self);
        let next = self.new_block();
        let b = &mut self.guard.b;
        b.func[from].terminator =
            Terminator::branch(condition, Edge::new(inside, &[]), Edge::new(next, &[]));
        b.func[b.block].terminator = Terminator::jump(Edge::new(next, &[]));
        b.block = next;
    }
}

/// The scalar conversions that saturate are a feature of their own. These vector operators do the same.
fn saturating(op: Numeric) -> Option<[Numeric; 2]> {
    use Numeric::*;
    Some(match op {
        I32TruncSatF32S => [F32x4Splat, I32x4TruncSatF32x4S],
        I32TruncSatF32U => [F32x4Splat, I32x4TruncSatF32x4U],
        I32TruncSatF64S => [F64x2Splat, I32x4TruncSatF64x2SZero],
        I32TruncSatF64U => [F64x2Splat, I32x4TruncSatF64x2UZero],
        _ => return None,
    })
}
