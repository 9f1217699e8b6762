//! Puts the bodies of small functions in the place of direct calls to them.
//!
//! Needs nothing. Works bottom-up: a callee is parsed again for each caller, gets its own callees
//! inlined, and is judged by what it has become. So no function waits for another, and the result
//! is the same on any number of threads. Sound because the copy keeps every instruction, the
//! callee's fuel charges and its checks on entry included. It takes the offset of the call.
//!
//! `docs/whole-program.md` lists the criteria and the budgets.

use super::frame;
use super::splice::{insert_body, replace_calls};
use crate::analysis::{Cfg, Loops};
use crate::ir::{Callee, Flow, Function, Inst, Op};
use crate::parse::parse_function;
use crate::passes::{Context, Outcome};
use rustc_hash::FxHashMap;
use std::cell::LazyCell;
use std::cmp::Reverse;
use std::rc::Rc;

/// A callee with more operators is not even parsed.
const MOST_OPERATORS: usize = 300;
/// The largest callee for a call outside loops, and for one in a loop. See [`size`].
const SMALL: usize = 16;
const MEDIUM: usize = 64;
/// How many levels of calls below a callee are inlined into it.
const MOST_DEPTH: u32 = 2;
/// A function may grow by this much, and by half of its own size.
const FREE_GROWTH: usize = 128;
/// The operators parsed for one function are at most this many, and as many for each unit of size.
const FREE_READING: usize = 4 * MOST_OPERATORS;
const READING_PER_UNIT: usize = 8;

type Refusal = &'static str;

/// A callee that is ready to be copied.
struct Body {
    func: Function,
    size: usize,
    saved_words: usize,
}

struct Site {
    call: Inst,
    callee: u32,
    loop_depth: u32,
}

pub fn run(func: &mut Function, cx: &mut Context) -> Outcome {
    let mut sites = sites(func, cx);
    if sites.is_empty() {
        return Ok(());
    }
    sites.sort_by_key(|site| Reverse(site.loop_depth));
    let own_size = size(func);
    let mut growth = FREE_GROWTH + own_size / 2;
    let reading = FREE_READING + READING_PER_UNIT * own_size;
    let mut library = Library { bodies: FxHashMap::default(), reading };
    let may_recurse = cx.program.function(cx.index).is_none_or(|own| own.may_recurse);
    let frame = LazyCell::new(|| frame::estimate(func));
    let room_at = |call| frame.as_ref().map_or(0, |frame| frame.room_at(call));

    let mut plans = FxHashMap::default();
    for Site { call, callee, loop_depth } in sites {
        let verdict = library.body(cx, callee, MOST_DEPTH).and_then(|body| {
            let pays = body.size <= if loop_depth > 0 { MEDIUM } else { SMALL };
            cx.gate.unless_eager(if pays { Ok(()) } else { Err("is too large for this call") })?;
            if may_recurse && body.saved_words > 0 && body.saved_words > room_at(call) {
                return Err("would enlarge a frame that may recurse");
            }
            growth = growth.checked_sub(body.size).ok_or("is over the caller's budget")?;
            Ok(body)
        });
        let offset = func[call].offset;
        match verdict {
            Ok(body) if cx.gate.allow(offset, format_args!("inlined function {callee}")) => {
                plans.insert(call, body);
            }
            Ok(_) => {}
            Err(why) => cx.gate.refuse(offset, format_args!("function {callee} {why}")),
        }
    }
    cx.gate.grew_for_speed |= !plans.is_empty();
    replace_calls(func, &plans, |func, gap, body| insert_body(func, gap, &body.func));
    Ok(())
}

/// The direct calls to defined functions, but for those that hardly ever run and those in a `try`.
fn sites(func: &Function, cx: &Context) -> Vec<Site> {
    let loops = LazyCell::new(|| Loops::new(func, &Cfg::new(func)));
    let mut sites = Vec::new();
    for &block in &func.layout {
        if func[block].cold || matches!(func[block].terminator.flow, Flow::Trap(_)) {
            continue;
        }
        for &call in &func[block].insts {
            if let Op::Call(Callee::Direct(callee)) = func[call].op
                && cx.program.function(callee).is_some()
                && func.caught_call(block) != Some(call)
            {
                sites.push(Site { call, callee, loop_depth: loops.depth(block) });
            }
        }
    }
    sites
}

/// Instructions, with each operand of a call and each edge of a branch as one more.
fn size(func: &Function) -> usize {
    let weight = |&inst: &Inst| match func[inst].op {
        Op::Call(_) => 2 + func[inst].args.len(),
        Op::FuelLoad | Op::FuelStore => 0,
        _ => 1,
    };
    let blocks = func.layout.iter().map(|&block| &func[block]);
    let branching = |edges: usize| edges.saturating_sub(1);
    blocks
        .map(|data| {
            data.insts.iter().map(weight).sum::<usize>() + branching(data.terminator.edges.len())
        })
        .sum()
}

/// The callees that have been prepared for one function.
struct Library {
    bodies: FxHashMap<(u32, u32), Result<Rc<Body>, Refusal>>,
    /// How many more operators may be parsed.
    reading: usize,
}

impl Library {
    fn body(&mut self, cx: &Context, callee: u32, depth: u32) -> Result<Rc<Body>, Refusal> {
        if let Some(known) = self.bodies.get(&(callee, depth)) {
            return known.clone();
        }
        let body = self.prepare(cx, callee, depth).map(Rc::new);
        self.bodies.insert((callee, depth), body.clone());
        body
    }

    fn prepare(&mut self, cx: &Context, callee: u32, depth: u32) -> Result<Body, Refusal> {
        let defined = cx.program.function(callee).ok_or("is imported")?;
        if defined.calls_itself {
            return Err("is recursive");
        } else if defined.operators > MOST_OPERATORS {
            return Err("is too large");
        }
        // A few bytes can declare thousands of locals.
        let locals = defined.body.get_locals_reader().into_iter().flatten().flatten();
        let work = defined.operators + locals.map(|(count, _)| count as usize).sum::<usize>();
        self.reading = self.reading.checked_sub(work).ok_or("is over the caller's budget")?;
        let mut func = parse_function(cx.module, cx.target, callee, &defined.body)
            .map_err(|_| "is declined")?;
        admit(&func)?;

        let mut plans = FxHashMap::default();
        if depth > 0 && size(&func) <= MEDIUM {
            for site in sites(&func, cx) {
                let body = self.body(cx, site.callee, depth - 1).ok();
                plans.extend(body.filter(|body| body.size <= SMALL).map(|body| (site.call, body)));
            }
        }
        replace_calls(&mut func, &plans, |func, gap, body| insert_body(func, gap, &body.func));
        let saved_words = frame::estimate(&func).ok_or("is too large")?.saved_words;
        Ok(Body { size: size(&func), saved_words, func })
    }
}

fn admit(func: &Function) -> Result<(), Refusal> {
    let cfg = Cfg::new(func);
    let mut returns = false;
    for &block in cfg.order() {
        match func[block].terminator.flow {
            Flow::Return => returns = true,
            Flow::Jump | Flow::Branch | Flow::Switch(_) | Flow::Trap(_) => {}
            _ => return Err("needs a frame of its own"),
        }
        if !cfg.entries_and_back_edges(block).1.is_empty() {
            return Err("has a loop");
        }
        // A back end may decline for a reference, and that should not spread to the callers.
        if func.values_in(block).any(|value| func.ty(value).is_reference_type()) {
            return Err("handles references");
        }
    }
    if returns { Ok(()) } else { Err("never returns") }
}
