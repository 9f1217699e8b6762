//! Turns `try_table` into edges from the calls in it.

use super::body::Parser;
use crate::Declined;
use crate::ir::{Block, Catch, Edge, Flow, Op, Terminator, Type, Values};
use smallvec::SmallVec;
use wasmparser::TryTable;

/// The most edges for exceptions that one call may have.
const MOST_HANDLERS: usize = 1000;

/// One clause of a `try_table`.
pub(super) struct Handler {
    catch: Catch,
    /// The position of the frame that it branches to.
    frame: usize,
    offset: u32,
    /// Made when the first call needs it.
    landing: Option<Block>,
}

impl Parser<'_> {
    /// The handlers for calls in a `try_table` that is about to open, in the order in which they are
    /// tried. Those that an earlier one hides are left out.
    pub fn handlers_in(&mut self, table: &TryTable) -> Result<Vec<usize>, Declined> {
        let first = self.handlers.len();
        for &clause in &table.catches {
            use wasmparser::Catch::*;
            let (tag, keeps, label) = match clause {
                One { tag, label } => (Some(tag), false, label),
                OneRef { tag, label } => (Some(tag), true, label),
                All { label } => (None, false, label),
                AllRef { label } => (None, true, label),
            };
            let (catch, frame) = (Catch { tag, keeps }, self.frames.len() - 1 - label as usize);
            self.handlers.push(Handler { catch, frame, offset: self.offset, landing: None });
        }
        let mut active: Vec<usize> = Vec::new();
        for handler in (first..self.handlers.len()).chain(self.active_handlers().iter().copied()) {
            let tag = |handler: usize| self.handlers[handler].catch.tag;
            if active.iter().all(|&earlier| tag(earlier).is_some() && tag(earlier) != tag(handler))
            {
                active.push(handler);
            }
            if active.len() > MOST_HANDLERS {
                return Err(Declined::Budget("the handlers around a call"));
            }
        }
        Ok(active)
    }

    fn active_handlers(&self) -> &[usize] {
        self.frames.last().and_then(|frame| frame.handlers.as_deref()).unwrap_or(&[])
    }

    /// Ends the block after the call that has just been added, if a handler is around it.
    pub fn catch(&mut self) {
        let active = self.active_handlers().to_vec();
        if active.is_empty() {
            return;
        }
        let (next, mut new) = (self.func.new_block(self.offset), Vec::new());
        let mut edges: SmallVec<_, 2> = [Edge::new(next, &[])].into();
        for handler in active {
            let landing = *self.handlers[handler].landing.get_or_insert_with(|| {
                let landing = self.func.new_block(self.offset);
                new.push((handler, landing));
                landing
            });
            edges.push(Edge::new(landing, &[]));
        }
        self.close(Terminator { flow: Flow::Catch, args: Values::new(), edges, offset: 0 });
        let offset = self.offset;
        for (handler, landing) in new {
            self.land(handler, landing);
        }
        self.offset = offset;
        self.merge_in(next);
    }

    fn land(&mut self, handler: usize, landing: Block) {
        let Handler { catch, frame, offset, .. } = self.handlers[handler];
        self.offset = offset;
        self.merge_in(landing);
        self.func[landing].cold = true;
        // With the label's own types, the Wasm back end finds a block type for them in the module.
        let to = self.label(frame);
        let types: Vec<Type> = self.func[to].params.iter().map(|&p| self.func.ty(p)).collect();
        let inst = self.func.new_inst(Op::Catch(catch), &[], &types, offset);
        self.func[landing].insts.push(inst);
        self.reload_fuel();
        let args = self.func[inst].results().collect();
        self.close(Terminator::jump(Edge::with(to, args)));
    }
}
