//! Puts the bodies of functions in the place of direct calls to them.
//!
//! Needs nothing. Works bottom-up: a callee is parsed anew, is specialized on the
//! constants that decide something in it, gets its own callees inlined, and is judged by what it has
//! become. So no function waits for another, and the result is the same on any number of threads.
//! Sound because the copy keeps every effect, the callee's fuel charges and its checks on entry
//! included. It takes the offset of the call.
//!
//! `docs/whole-program.md` lists the criteria and the budgets.

use super::{bind, frame, globals, specialize, thread};
use crate::Goal;
use crate::analysis::{Cfg, Frequencies, Loops};
use crate::costs::Kind;
use crate::ir::{Block, Callee, Flow, Function, Heat, Inst, Op, Type};
use crate::passes::splice::{insert_body, replace_insts};
use crate::passes::{Context, Outcome, has_loops, heat, layout};
use crate::program::{Body, Defined, Known, Recipe};
use crate::purse::{Purse, weight};
use rustc_hash::FxHashMap;
use std::cell::LazyCell;
use std::cmp::Reverse;
use std::sync::Arc;

/// The largest callee for a call outside loops, for one in a loop or through a table, and for one
/// that gives an indirect call its target. See [`size`].
const SMALL: usize = 24;
const MEDIUM: usize = 64;
const LARGE: usize = 160;
/// The same for one with a loop, which otherwise has to be called in a loop.
const SMALL_LOOP: usize = 32;
/// The same for a function that the user has chosen.
const CHOSEN: usize = 4000;
/// How many levels of calls below a callee are inlined into it, and below a chosen one.
const MOST_DEPTH: u32 = 2;
const CHOSEN_DEPTH: u32 = 32;
/// A function may grow by this much, and by half of its own size.
const FREE_GROWTH: usize = 192;
/// The operators parsed for one function are at most this many, and as many for each unit of size.
const FREE_READING: usize = 1600;
const READING_PER_UNIT: usize = 8;
/// What chosen callees may add to a function, and have parsed and copied for it.
const CHOSEN_GROWTH: usize = 2 * CHOSEN;
const CHOSEN_READING: usize = 10 * CHOSEN;

/// The largest callee for a call that a profile shows to be hot, and the most of it that one call
/// may run. Beside more, the call itself costs little.
const HOT: usize = 400;
const HOT_WORK: f64 = 160.0;
/// What hot callees may add to a function beside half of its own size, and have parsed for it.
const HOT_GROWTH: usize = 2000;
const HOT_READING: usize = 20 * HOT_GROWTH;

type Refusal = &'static str;

struct Site<'a> {
    call: Inst,
    callee: u32,
    defined: &'a Defined<'a>,
    /// Empty if the callee is not to be specialized.
    known: Known,
    loop_depth: u32,
    heat: Heat,
    /// How often it runs in a call of its function; 0 without a profile.
    runs: f64,
}

impl Site<'_> {
    /// Which of three budgets it draws on: the usual one, that for chosen callees, or for hot calls.
    fn purse(&self) -> usize {
        if self.is_chosen() { 1 } else { 2 * usize::from(self.is_hot()) }
    }

    fn is_hot(&self) -> bool {
        self.heat == Heat::Hot
    }

    fn is_chosen(&self) -> bool {
        self.defined.is_chosen && !self.known.is_empty()
    }

    /// Direct calls to a function in a table are mostly those that `bind` has made.
    fn is_busy(&self) -> bool {
        self.loop_depth > 0 || self.defined.is_referenced
    }

    fn largest(&self) -> usize {
        if self.is_busy() { MEDIUM } else { SMALL }
    }

    /// What can be said without parsing the callee.
    fn promises(&self) -> Result<(), Refusal> {
        let outline = self.defined.outline;
        match self.known.is_empty() {
            _ if self.heat == Heat::Rare => Err("is hardly ever called from here"),
            _ if self.is_hot() => Ok(()),
            true if outline.has_loop && self.loop_depth == 0 => Err("has a loop"),
            true if 2 * outline.weight > 3 * self.largest() => Err("is too large for this call"),
            _ => Ok(()),
        }
    }

    fn pays(&self, body: &Body) -> Result<(), Refusal> {
        match body.size {
            size if self.is_chosen() && size <= CHOSEN => Ok(()),
            size if self.is_hot() && size <= HOT && body.work.is_some_and(|it| it <= HOT_WORK) => {
                Ok(())
            }
            size if body.has_bound && size <= LARGE => Ok(()),
            size if size > self.largest() => Err("is too large for this call"),
            size if body.has_loop && (self.loop_depth == 0 || size > SMALL_LOOP) => {
                Err("has a loop")
            }
            _ => Ok(()),
        }
    }
}

pub fn run(func: &mut Function, cx: &mut Context) -> Outcome {
    some(func, cx, |_| true);
    Ok(())
}

/// Looks only at the calls that are `wanted`, and says whether it inlined any.
pub fn some(func: &mut Function, cx: &mut Context, wanted: impl Fn(Inst) -> bool) -> bool {
    let mut sites = sites(func, cx);
    sites.retain(|site| wanted(site.call));
    if sites.is_empty() {
        return false;
    }
    sites.sort_by_key(|site| (Reverse(site.loop_depth), site.defined.outline.weight));
    let worth = |site: &Site| site.runs / (SMALL + site.defined.outline.weight) as f64;
    sites.sort_by(|a, b| worth(b).total_cmp(&worth(a)));
    let own_size = size(func);
    let mut growth = [FREE_GROWTH + own_size / 2, CHOSEN_GROWTH, HOT_GROWTH + own_size / 2];
    let mut budget = Budget::new(FREE_READING + READING_PER_UNIT * own_size);
    let may_recurse = cx.program.function(cx.index).is_none_or(|own| own.may_recurse);
    let recurses_closely = cx.program.function(cx.index).is_none_or(|own| own.recurses_closely);
    // The back end has found that the estimate was wrong.
    let is_measured = cx.spares_stack && cx.target.machine.is_some();
    let frame = LazyCell::new(|| frame::estimate(func));
    let room_at = |call| frame.as_ref().map_or(0, |frame| frame.room_at(call));

    let is_frugal = cx.target.goal != Goal::Speed || !cx.gate.purse.is_open();

    let mut plans = FxHashMap::default();
    for site in sites {
        let Site { call, callee, .. } = site;
        let depth = if site.is_chosen() { CHOSEN_DEPTH } else { MOST_DEPTH };
        let verdict = budget.body(cx, &site, depth).and_then(|body| {
            // Long code and the passes on loops add to a frame in ways that cannot be foreseen here.
            let takes_stack = || {
                is_measured
                    || body.has_loop
                    || (body.saved_words > 0 && body.saved_words > room_at(call))
            };
            let minds_stack = if site.is_hot() { recurses_closely } else { may_recurse };
            if minds_stack && (body.size > LARGE || takes_stack()) {
                return Err("would enlarge a frame that may recurse");
            }
            if is_frugal
                && !site.is_chosen()
                && !pays_in_fuel(func, &site, &body, &mut cx.gate.purse)
            {
                return Err("would save too little fuel for its size");
            }
            let growth = &mut growth[site.purse()];
            *growth = growth.checked_sub(body.size).ok_or("is over the caller's budget")?;
            Ok(body)
        });
        let offset = func[call].offset;
        let how = if site.known.is_empty() { "" } else { ", specialized on its constants" };
        let place = if site.is_hot() { " at a hot call" } else { "" };
        let what = format_args!("inlined function {callee}{place}{how}");
        match verdict {
            Ok(body) if cx.gate.allow(offset, what) => {
                plans.insert(call, body);
            }
            Ok(_) => {}
            Err(why) => cx.gate.refuse(offset, format_args!("function {callee} {why}")),
        }
    }
    cx.gate.grew_for_speed |= !plans.is_empty() && !is_frugal;
    replace_insts(func, &plans, |func, gap, body| insert_body(func, gap, &body.func));
    !plans.is_empty()
}

/// The call goes, and so do most reads of the arguments and what constants decide.
fn pays_in_fuel(func: &Function, site: &Site, body: &Body, purse: &mut Purse) -> bool {
    const BYTES_PER_UNIT: i64 = 5;
    const USUAL_TRIPS: f64 = 4.0;
    let args = func[site.call].args.len();
    let operators = args as f64 / 2.0 + 4.0 * site.known.len() as f64;
    let fuel = purse.cost(Kind::Call) + operators * purse.unit();
    let guess = f64::from(1u32 << (2 * site.loop_depth.min(4))) / USUAL_TRIPS;
    let runs = if func.measured.is_some() { site.runs } else { guess };
    let bytes = BYTES_PER_UNIT * body.size as i64 - 2 * (1 + args as i64);
    purse.affords(weight(func, runs) * fuel, bytes)
}

/// The direct calls to defined functions, but for those that hardly ever run and those in a `try`.
fn sites<'a>(func: &Function, cx: &Context<'a>) -> Vec<Site<'a>> {
    let cfg = LazyCell::new(|| Cfg::new(func));
    let loops = LazyCell::new(|| Loops::new(func, &cfg));
    let frequencies = LazyCell::new(|| Frequencies::new(func, &cfg, &loops));
    let measured = func.measured.filter(|_| cx.options.passes.include("heat"));
    let (mut sites, specializes) = (Vec::new(), cx.options.passes.include("specialize"));
    for &block in &func.layout {
        if func[block].cold || matches!(func[block].terminator.flow, Flow::Trap(_)) {
            continue;
        }
        for &call in &func[block].insts {
            if let Op::Call(Callee::Direct(callee)) = func[call].op
                && let Some(defined) = cx.program.function(callee)
                && func.caught_call(block) != Some(call)
            {
                let args = func[call].args.iter().enumerate();
                let constants = args.filter_map(|(at, &arg)| Some((at, func.as_const(arg)?)));
                let mut known: Known =
                    constants.filter(|(_, it)| !it.ty().is_reference_type()).collect();
                let decides = |&(at, _): &(usize, _)| {
                    defined.outline.deciding_locals.checked_shr(at as u32).unwrap_or(0) & 1 != 0
                };
                if !(specializes && (defined.is_chosen || known.iter().any(decides))) {
                    known.clear();
                }
                let runs = if measured.is_some() { frequencies.of(block) } else { 0.0 };
                let heat = measured.map_or(Heat::Unknown, |it| it.heat(it.calls * runs));
                let loop_depth = loops.depth(block);
                sites.push(Site { call, callee, defined, known, loop_depth, heat, runs });
            }
        }
    }
    sites
}

/// Instructions, with each operand of a call and each edge of a branch as one more. Cold code
/// counts for half, and even empty blocks for something.
fn size(func: &Function) -> usize {
    let sizes = func.layout.iter().map(|&b| block_size(func, b) >> usize::from(func[b].cold));
    sizes.sum::<usize>().max(func.layout.len() / 4)
}

/// As [`Body::work`].
fn work(func: &Function) -> Option<f64> {
    let cfg = func.has_run().then(|| Cfg::new(func))?;
    let frequencies = Frequencies::new(func, &cfg, &Loops::new(func, &cfg));
    Some(func.layout.iter().map(|&b| frequencies.of(b) * block_size(func, b) as f64).sum())
}

fn block_size(func: &Function, block: Block) -> usize {
    let units = |&inst: &Inst| match func[inst].op {
        Op::Call(_) => 2 + func[inst].args.len(),
        Op::FuelLoad | Op::FuelStore => 0,
        _ => 1,
    };
    let branching = func[block].terminator.edges.len().saturating_sub(1);
    func[block].insts.iter().map(units).sum::<usize>() + branching
}

/// What one function may spend on its callees. It pays once for each, whoever has done the work.
struct Budget {
    bodies: FxHashMap<Recipe, Result<Arc<Body>, Refusal>>,
    /// The operators parsed and copied so far, and the most after which no more are. There is one
    /// of each for each [`Site::purse`].
    spent: [usize; 3],
    most: [usize; 3],
}

impl Budget {
    fn new(most: usize) -> Budget {
        let most = [most, CHOSEN_READING, HOT_READING];
        Budget { bodies: FxHashMap::default(), spent: [0; 3], most }
    }

    /// The callee, if it is worth its size at `site`.
    fn body(&mut self, cx: &Context, site: &Site, depth: u32) -> Result<Arc<Body>, Refusal> {
        if !site.is_chosen() {
            if site.defined.calls_itself {
                return Err("is recursive");
            } else if site.defined.outline.weight > if site.is_hot() { 2 * HOT } else { LARGE } {
                return Err("is too large");
            }
            cx.gate.unless_eager(site.promises())?;
        }
        let (known, is_native) = (site.known.clone(), cx.target.machine.is_some());
        let recipe = Recipe { callee: site.callee, known, depth, is_native, is_hot: site.is_hot() };
        let kind = site.purse();
        if !self.bodies.contains_key(&recipe) {
            // A few bytes can declare thousands of locals.
            let locals = site.defined.body.get_locals_reader().into_iter().flatten().flatten();
            let locals: usize = locals.map(|(count, _)| count as usize).sum();
            let reading = site.defined.outline.operators + locals;
            if self.spent[kind] + reading > self.most[kind] {
                return Err("is over the caller's budget");
            }
            let (body, work) = cx.program.bodies.get(&recipe, || {
                let mut inner = Budget::new(FREE_READING);
                let body = prepare(cx, site, depth, &mut inner).map(Arc::new);
                (body, reading + inner.spent.iter().sum::<usize>())
            });
            self.spent[kind] += work;
            self.bodies.insert(recipe.clone(), body);
        }
        let body = self.bodies[&recipe].clone()?;
        cx.gate.unless_eager(site.pays(&body)).map(|()| body)
    }
}

/// Of `site`, this looks only at the callee and its constants.
fn prepare(cx: &Context, site: &Site, depth: u32, budget: &mut Budget) -> Result<Body, Refusal> {
    let Site { callee, defined, ref known, .. } = *site;
    let declined = |_| "is declined";
    let parsed = cx.program.guide.parse(cx.module, cx.target, callee, &defined.body);
    let mut func = parsed.map_err(declined)?;
    admit(&func, cx)?;

    let cx = &mut Context { index: callee, gate: cx.gate.silent(), ..*cx };
    if defined.outline.has_loop {
        cx.run("thread", thread::run, &mut func).map_err(declined)?;
    }
    cx.run("globals", globals::run, &mut func).map_err(declined)?;
    if !known.is_empty() {
        specialize::assume(&mut func, known);
        specialize::settle(&mut func, cx).map_err(declined)?;
    }
    cx.run("estimate", layout::estimate, &mut func).map_err(declined)?;
    let has_bound = !cx.step("bind", |cx| bind::known(&mut func, cx)).is_empty();
    cx.run("heat", heat::run, &mut func).map_err(declined)?;
    if site.is_hot() {
        cx.run("bind", bind::run, &mut func).map_err(declined)?;
    }

    let (mut plans, mut total) = (FxHashMap::default(), size(&func));
    let most = match (site.is_chosen(), has_bound) {
        (true, _) => CHOSEN,
        _ if site.is_hot() => HOT,
        (_, true) => LARGE,
        _ => MEDIUM,
    };
    let mut inner_sites = if depth > 0 && total <= most { sites(&func, cx) } else { Vec::new() };
    inner_sites.sort_by(|a, b| b.runs.total_cmp(&a.runs));
    for mut inner in inner_sites {
        // The callee's own counts are of all its callers.
        inner.heat = inner.heat.min(if site.is_hot() { Heat::Hot } else { Heat::Warm });
        let depth = if inner.is_chosen() { depth } else { depth.min(MOST_DEPTH) };
        if (inner.callee, &inner.known) != (callee, known)
            && let Ok(body) = budget.body(cx, &inner, depth - 1)
            && total + body.size
                <= if body.size <= SMALL && !site.is_hot() { 2 * most } else { most }
        {
            total += body.size;
            budget.spent[inner.purse()] += body.size;
            plans.insert(inner.call, body);
        }
    }
    replace_insts(&mut func, &plans, |func, gap, body| insert_body(func, gap, &body.func));
    if site.is_chosen() && !plans.is_empty() {
        specialize::settle(&mut func, cx).map_err(declined)?;
    }

    if func.layout.iter().all(|&block| func[block].terminator.flow != Flow::Return) {
        return Err("never returns");
    }
    let saved_words = frame::estimate(&func).ok_or("is too large")?.saved_words;
    Ok(Body {
        size: size(&func),
        work: work(&func),
        saved_words,
        has_loop: has_loops(&func),
        has_bound,
        func,
    })
}

fn admit(func: &Function, cx: &Context) -> Result<(), Refusal> {
    for &block in &func.layout {
        if matches!(func[block].terminator.flow, Flow::Catch | Flow::TailCall(_)) {
            return Err("needs a frame of its own");
        }
        // The native back end declines for the GC heap, and that should not spread to the callers.
        let is_collected =
            |ty: Type| ty.is_reference_type() && cx.module.top(ty) != Some(Type::FUNCREF);
        if cx.target.machine.is_some() && func.values_in(block).any(|v| is_collected(func.ty(v))) {
            return Err("handles references");
        }
    }
    Ok(())
}
