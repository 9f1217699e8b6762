//! Finds the sites of a profile in a function that has just been parsed. Counting and using the
//! counts both start here, so the two cannot disagree.

use super::{Kind, Site};
use crate::Declined;
use crate::analysis::{Cfg, EdgeId, Loop, Loops};
use crate::ir::{Block, Callee, Def, Flow, Function, ModuleInfo, Op, Value, Width};
use crate::parse::{LocalRead, parse_noting_reads};
use crate::target::Target;
use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashSet;
use wasmparser::FunctionBody;

/// The most locals that are watched for one loop.
const MOST_LOCALS: u8 = 8;

/// Where in the IR a site is. Each is looked at when control passes a block or an edge.
#[cfg_attr(not(feature = "native"), expect(dead_code, reason = "only native code counts"))]
pub enum Probe {
    /// The edges of a terminator, each with its key.
    Edges(Vec<(u64, EdgeId)>),
    Loop {
        entry: Block,
        header: Block,
    },
    /// The index of an indirect call, which comes after so many instructions of the block.
    Slot {
        block: Block,
        position: usize,
        index: Value,
    },
    /// A value that does not change in the loop, and that exists at the end of `entry`.
    Invariant {
        entry: Block,
        header: Block,
        value: Value,
    },
}

/// The sites of loops come first, and those of one block's calls are in order.
pub fn parse_with_sites(
    module: &ModuleInfo,
    target: &Target,
    index: u32,
    body: &FunctionBody,
) -> Result<(Function, Vec<(Site, Probe)>), Declined> {
    let (func, reads) = parse_noting_reads(module, target, index, body)?;
    let (cfg, mut sites) = (Cfg::new(&func), Vec::new());
    let loops = Loops::new(&func, &cfg);
    let start = body.range().start as u32;
    let mut add =
        |offset: u32, kind, probe| sites.push((Site { offset: offset - start, kind }, probe));
    // The parser enters each loop by one jump.
    let entry = |header| cfg.incoming(header)[0].from;
    for header in loops.all().map(|this| loops.header(this)) {
        add(func[header].offset, Kind::Loop, Probe::Loop { entry: entry(header), header });
    }
    for &block in cfg.order() {
        let (insts, terminator) = (&func[block].insts, &func[block].terminator);
        let tail_call = match terminator.flow {
            Flow::TailCall(callee) => Some((Op::Call(callee), &terminator.args, terminator.offset)),
            _ => None,
        };
        let all = insts.iter().map(|&inst| (func[inst].op, &func[inst].args, func[inst].offset));
        for (position, (op, args, offset)) in all.chain(tail_call).enumerate() {
            if let (Op::Call(Callee::Indirect { .. }), Some(&index)) = (op, args.last()) {
                add(offset, Kind::Call, Probe::Slot { block, position, index });
            }
        }
        let edge = |slot| EdgeId { from: block, slot };
        match &terminator.flow {
            Flow::Branch => {
                add(
                    terminator.offset,
                    Kind::Branch,
                    Probe::Edges(vec![(1, edge(0)), (0, edge(1))]),
                );
            }
            Flow::Switch(cases) => {
                let mut seen = FxHashSet::default();
                let firsts = (0..).zip(cases).filter(|(_, slot)| seen.insert(**slot));
                let edges = firsts.map(|(position, &slot)| (position, edge(slot))).collect();
                add(terminator.offset, Kind::Table, Probe::Edges(edges));
            }
            _ => {}
        }
    }
    for (this, local, value) in invariants(&func, &loops, &reads) {
        let header = loops.header(this);
        let probe = Probe::Invariant { entry: entry(header), header, value };
        add(func[header].offset, Kind::Local(local), probe);
    }
    Ok((func, sites))
}

/// The integer locals that a loop reads, does not change, and computes or decides something with.
fn invariants(func: &Function, loops: &Loops, reads: &[LocalRead]) -> Vec<(Loop, u32, Value)> {
    let (mut homes, mut operands) = (SecondaryMap::<_, Option<Block>>::new(), FxHashSet::default());
    for &block in &func.layout {
        func.values_in(block).for_each(|value| homes[value] = Some(block));
        let Some(this) = loops.of(block) else { continue };
        let computed = func[block].insts.iter().flat_map(|&inst| match func[inst].op {
            Op::Int(..) | Op::Compare(..) => &func[inst].args[..],
            Op::Select | Op::Call(Callee::Indirect { .. }) => {
                &func[inst].args[func[inst].args.len() - 1..]
            }
            _ => &[],
        });
        operands.extend(computed.chain(&func[block].terminator.args).map(|&value| (this, value)));
    }
    let (mut found, mut seen) = (Vec::new(), FxHashSet::default());
    let mut counts = SecondaryMap::<Loop, u8>::new();
    for &LocalRead { block, local, value } in reads {
        if let (Some(this), Def::Param(_) | Def::Result(_)) = (loops.of(block), func.def(value))
            && Width::of(func.ty(value)).is_some()
            && homes[value].is_some_and(|home| !loops.contains(this, home))
            && operands.contains(&(this, value))
            && counts[this] < MOST_LOCALS
            && seen.insert((this, local))
        {
            counts[this] += 1;
            found.push((this, local, value));
        }
    }
    found
}
