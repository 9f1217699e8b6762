//! Copies the nest with a tile of columns in each iteration of its outer loop.

use super::super::emit::vector_of;
use super::classes::{Class, Form, form};
use super::survey::Survey;
use super::{Build, TILE};
use crate::ir::{
    Access, AccessKind, Block, Builder, Cmp, Edge, Inst, IntOp, Numeric, Op, Terminator, Type,
    Value, Values, Width,
};
use crate::passes::edit::copy_inst;
use rustc_hash::FxHashMap;

/// What the copy has for each value of the nest: the first column's scalar, or the tile's vectors.
struct Widener<'a> {
    survey: &'a Survey,
    copies: FxHashMap<Value, Values>,
}

impl Build<'_> {
    /// `fuel` is what a column costs.
    pub fn widen(&mut self, tiles: Value, fuel: Option<Value>) {
        let (survey, region) = (self.survey, &self.survey.outer.region);
        let blocks: FxHashMap<Block, Block> =
            region.blocks.iter().map(|&b| (b, self.new_block())).collect();
        let (b, head) = (&mut self.guard.b, blocks[&region.header()]);
        let mut widener = Widener { survey, copies: FxHashMap::default() };
        for &original in &region.blocks {
            b.func[blocks[&original]].offset = b.func[original].offset;
            for param in b.func[original].params.clone() {
                let (ty, count) = match survey.classes.of(param) {
                    _ if original != region.header() && !survey.needed.contains(&param) => continue,
                    Class::Vector => (Type::V128, widener.parts()),
                    _ => (b.func.ty(param), 1),
                };
                let copies = (0..count).map(|_| b.func.add_param(blocks[&original], ty));
                widener.copies.insert(param, copies.collect());
            }
        }
        b.func[head].settled = true;
        let (state, left) = (b.func[head].params.clone(), b.func.add_param(head, Type::I64));
        let args = self.start.iter().copied().chain([tiles]).collect();
        b.func[b.block].terminator = Terminator::jump(Edge::with(head, args));

        for &original in &region.blocks {
            b.block = blocks[&original];
            if b.block == head && survey.has_epochs {
                b.effect(Op::EpochCheck, &[]);
            }
            b.func[original]
                .insts
                .clone()
                .into_iter()
                .for_each(|inst| widener.instruction(b, inst));
            if original != survey.outer.exit.block {
                b.func[b.block].terminator = widener.terminator(b, original, &blocks);
            }
        }
        b.block = blocks[&survey.outer.exit.block];
        let advance =
            |(slot, &now): (usize, &Value)| match fuel.filter(|_| survey.fuel == Some(slot)) {
                Some(cost) => b.add_multiple(now, cost, TILE as i64),
                None => b.int_imm(IntOp::Add, now, survey.steps[slot].wrapping_mul(TILE)),
            };
        let mut next: Values = state.iter().enumerate().map(advance).collect();
        let rest = Edge::new(region.header(), &next);
        next.push(b.int_imm(IntOp::Sub, left, 1));
        let goes_on = b.compare_imm(Cmp::Ne, next[next.len() - 1], 0);
        b.func[b.block].terminator = Terminator::branch(goes_on, Edge::with(head, next), rest);
    }
}

impl Widener<'_> {
    fn parts(&self) -> usize {
        TILE as usize * self.survey.element / 16
    }

    fn scalar(&self, value: Value) -> Value {
        self.copies.get(&value).map_or(value, |copies| copies[0])
    }

    fn vectors(&self, b: &mut Builder, value: Value) -> Values {
        let (size, step) = match self.survey.classes.of(value) {
            Class::Vector => return self.copies[&value].clone(),
            Class::Index(step) => (self.survey.element, step),
            Class::Same => (self.survey.element, 0),
        };
        let first = self.scalar(value);
        if step == 0 {
            return smallvec::from_elem(vector_of(b, &vec![first; 16 / size], size), self.parts());
        }
        let lanes =
            Vec::from_iter((0..TILE).map(|at| b.int_imm(IntOp::Add, first, step.wrapping_mul(at))));
        lanes.chunks(16 / size).map(|lanes| vector_of(b, lanes, size)).collect()
    }

    fn instruction(&mut self, b: &mut Builder, inst: Inst) {
        let data = b.func[inst].clone();
        b.offset = data.offset;
        let part = |access: Access, kind, part: usize| {
            Op::Access(Access {
                kind,
                offset: access.offset + 16 * part as u64,
                align: 0,
                ..access
            })
        };
        match data.op {
            Op::Access(access) if access.kind.is_store() => {
                for (at, vector) in self.vectors(b, data.args[1]).into_iter().enumerate() {
                    b.effect(
                        part(access, AccessKind::V128Store, at),
                        &[self.scalar(data.args[0]), vector],
                    );
                }
            }
            _ if !data.results().any(|result| self.survey.needed.contains(&result)) => {}
            _ if self.survey.classes.of(data.results().next().expect("a result"))
                != Class::Vector =>
            {
                let args: Values = data.args.iter().map(|&arg| self.scalar(arg)).collect();
                let copy = copy_inst(b.func, inst, &args);
                b.func[b.block].insts.push(copy);
                let results = data.results().zip(b.func[copy].results());
                self.copies.extend(results.map(|(old, new)| (old, [new].into())));
            }
            Op::Access(access) => {
                let address = [self.scalar(data.args[0])];
                let load =
                    |at| b.value(part(access, AccessKind::V128Load, at), &address, Type::V128);
                self.copies.insert(data.result(), (0..self.parts()).map(load).collect());
            }
            op => {
                let vectors = self.apply(b, op, &data.args);
                self.copies.insert(data.result(), vectors);
            }
        }
    }

    fn apply(&self, b: &mut Builder, op: Op, args: &[Value]) -> Values {
        let form = form(op, self.survey.element).expect("the survey has found one");
        let is_scalar = |arg| self.survey.classes.of(arg).is_scalar();
        let (op, scalar) = match form {
            Form::Plain(op) | Form::Compare { op, .. } => (Op::Numeric(op), None),
            Form::Shift(op) => (Op::Numeric(op), Some(b.resize(self.scalar(args[1]), Width::W32))),
            Form::Select if is_scalar(args[2]) => (Op::Select, Some(self.scalar(args[2]))),
            Form::Select => (Op::Numeric(Numeric::V128Bitselect), None),
        };
        let vectors = args[..args.len() - usize::from(scalar.is_some())].iter();
        let mut vectors = Vec::from_iter(vectors.map(|&arg| self.vectors(b, arg)));
        if let Form::Compare { swaps: true, .. } = form {
            vectors.reverse();
        }
        let part = |at: usize| {
            let args: Values = vectors.iter().map(|parts| parts[at]).chain(scalar).collect();
            let result = b.value(op, &args, Type::V128);
            match form {
                Form::Compare { negates: true, .. } => {
                    b.value(Op::Numeric(Numeric::V128Not), &[result], Type::V128)
                }
                _ => result,
            }
        };
        (0..self.parts()).map(part).collect()
    }

    fn terminator(
        &self,
        b: &mut Builder,
        original: Block,
        blocks: &FxHashMap<Block, Block>,
    ) -> Terminator {
        let mut terminator = b.func[original].terminator.clone();
        terminator.args.iter_mut().for_each(|arg| *arg = self.scalar(*arg));
        for edge in &mut terminator.edges {
            let params = b.func[edge.to].params.clone();
            for (param, arg) in params.into_iter().zip(std::mem::take(&mut edge.args)) {
                match self.survey.classes.of(param) {
                    _ if !self.survey.needed.contains(&param) => {}
                    Class::Vector => edge.args.extend(self.vectors(b, arg)),
                    _ => edge.args.push(self.scalar(arg)),
                }
            }
            edge.to = blocks[&edge.to];
        }
        terminator
    }
}
