//! Machine code as a graph of blocks, and how it is read from Cranelift's bytes.

use crate::ir::Heat;
use cranelift_codegen::CompiledCode;
use cranelift_codegen::ir::{SourceLoc, TrapCode};
use iced_x86::{Code, ConditionCode, Decoder, DecoderOptions, FlowControl, Instruction};
use smallvec::SmallVec;

/// An instruction that is not a branch within the function.
#[derive(Clone)]
pub struct Item {
    /// As it was decoded, at its original offset.
    pub inst: Instruction,
    pub bytes: SmallVec<u8, 16>,
    pub trap: Option<TrapCode>,
    pub place: SourceLoc,
    /// What four of its bytes refer to, and where in it they are.
    pub link: Option<(Link, u8)>,
}

#[derive(Clone, Copy)]
pub enum Link {
    /// One of the original's relocations.
    Relocation(usize),
    /// An offset in the original, among its constants.
    Constant(usize),
    Table(usize),
}

/// Blocks are named by their positions in [`Listing::blocks`].
#[derive(Clone, Copy, PartialEq)]
pub enum Exit {
    Jump(usize),
    /// To the first block if the condition holds, and to the second if not.
    Branch(ConditionCode, usize, usize),
    /// The last item jumps through a table.
    Table,
    /// The last item returns, traps or makes a tail call.
    Leave,
}

impl Exit {
    pub fn targets(&mut self) -> impl Iterator<Item = &mut usize> {
        let targets = match self {
            Exit::Jump(to) => [Some(to), None],
            Exit::Branch(_, then, otherwise) => [Some(then), Some(otherwise)],
            Exit::Table | Exit::Leave => [None, None],
        };
        targets.into_iter().flatten()
    }
}

#[derive(Clone)]
pub struct Block {
    pub items: Vec<Item>,
    pub exit: Exit,
    pub heat: Heat,
    /// How often it runs in a call, if a profile tells.
    pub runs: Option<f64>,
    /// The same for the share of those runs in which its branch goes to the first target.
    pub chance: Option<f64>,
}

pub struct Listing {
    pub blocks: Vec<Block>,
    /// Those that are emitted. The first is the entry.
    pub order: Vec<usize>,
    pub tables: Vec<Vec<usize>>,
    /// The offset of each block in the original.
    pub starts: Vec<usize>,
    /// Where the original's constants start. They run to its end.
    pub constants: usize,
}

/// The instructions that control can reach, and the offsets that branches lead to.
#[derive(Default)]
struct Reached {
    /// Each with the position of its displacement.
    insts: Vec<(Instruction, u8)>,
    targets: Vec<usize>,
    /// The offset of each jump table, and its targets.
    tables: Vec<(usize, Vec<usize>)>,
}

impl Listing {
    /// How many branches lead to each block. A table counts as several.
    pub fn ways_in(&self) -> Vec<u32> {
        let mut ways_in = vec![0; self.blocks.len()];
        self.tables.iter().flatten().for_each(|&to| ways_in[to] = 2);
        for mut exit in self.blocks.iter().map(|block| block.exit) {
            exit.targets().for_each(|to| ways_in[*to] += 1);
        }
        ways_in
    }

    pub fn read(code: &CompiledCode) -> Option<Listing> {
        let buffer = &code.buffer;
        // Cranelift offers no way to write these two back.
        let has_handlers = buffer.call_sites().any(|site| !site.exception_handlers.is_empty());
        if has_handlers || !buffer.user_stack_maps().is_empty() {
            return None;
        }
        let Reached { insts, targets, tables } = reach(code)?;
        let block_at = |offset: u64| targets.binary_search(&(offset as usize)).ok();
        let end = insts.last()?.0.next_ip() as usize;
        let mut listing = Listing {
            blocks: Vec::with_capacity(targets.len()),
            order: (0..targets.len()).collect(),
            tables: Vec::new(),
            starts: Vec::new(),
            constants: buffer.data().len(),
        };
        for (_, entries) in &tables {
            listing
                .tables
                .push(entries.iter().map(|&to| block_at(to as u64)).collect::<Option<_>>()?);
        }

        let (mut traps, mut places) = (buffer.traps(), buffer.get_srclocs_sorted());
        let mut relocations = buffer.relocs().iter().enumerate().peekable();
        let mut items = Vec::new();
        for (inst, displacement_at) in insts {
            let (start, next) = (inst.ip32(), inst.next_ip32());
            traps = &traps[traps.iter().take_while(|trap| trap.offset < start).count()..];
            places = &places[places.iter().take_while(|place| place.end <= start).count()..];
            while relocations.next_if(|(_, relocation)| relocation.offset < start).is_some() {}
            let trap = traps.first().filter(|trap| trap.offset < next);
            if trap.is_some_and(|trap| trap.offset != start) {
                return None;
            }
            let link = if let Some((n, found)) = relocations.next_if(|(_, r)| r.offset < next) {
                Some((Link::Relocation(n), (found.offset - start) as u8))
            } else if inst.is_ip_rel_memory_operand() {
                let to = inst.ip_rel_memory_address() as usize;
                let link = match tables.binary_search_by_key(&to, |&(offset, _)| offset) {
                    Ok(table) => Link::Table(table),
                    Err(_) if to >= end => Link::Constant(to),
                    Err(_) => return None,
                };
                if let Link::Constant(_) = link {
                    listing.constants = listing.constants.min(to);
                }
                Some((link, displacement_at))
            } else {
                None
            };

            let (target, onward) = (|| block_at(inst.near_branch64()), || block_at(next.into()));
            let exit = match inst.flow_control() {
                FlowControl::ConditionalBranch => {
                    Some(Exit::Branch(inst.condition_code(), target()?, onward()?))
                }
                FlowControl::UnconditionalBranch if link.is_none() => Some(Exit::Jump(target()?)),
                flow => {
                    items.push(Item {
                        inst,
                        bytes: buffer.data()[start as usize..next as usize].into(),
                        trap: trap.map(|trap| trap.code),
                        place: places
                            .first()
                            .filter(|p| p.start <= start)
                            .map_or_else(Default::default, |p| p.loc),
                        link,
                    });
                    let next_target = targets.get(listing.blocks.len() + 1);
                    match flow {
                        _ if goes_on(flow) => (next_target == Some(&(next as usize)))
                            .then(|| Exit::Jump(listing.blocks.len() + 1)),
                        _ if jumps_through_table(&items) => Some(Exit::Table),
                        _ => Some(Exit::Leave),
                    }
                }
            };
            if let Some(exit) = exit {
                let items = std::mem::take(&mut items);
                listing.blocks.push(Block {
                    items,
                    exit,
                    heat: Heat::Unknown,
                    runs: None,
                    chance: None,
                });
            }
        }
        (listing.blocks.len() == targets.len()).then_some(Listing { starts: targets, ..listing })
    }
}

fn goes_on(flow: FlowControl) -> bool {
    use FlowControl::*;
    matches!(flow, Next | Call | IndirectCall | ConditionalBranch)
}

fn jumps_through_table(items: &[Item]) -> bool {
    matches!(items, [.., Item { link: Some((Link::Table(_), _)), .. }, _, _, _])
}

/// Follows every path from the entry, so that no data is taken for code.
fn reach(code: &CompiledCode) -> Option<Reached> {
    let (bytes, relocations) = (code.buffer.data(), code.buffer.relocs());
    let mut decoder = Decoder::new(64, bytes, DecoderOptions::NONE);
    let (mut reached, mut seen, mut work) = (Reached::default(), vec![false; bytes.len()], vec![0]);
    while let Some(mut at) = work.pop() {
        reached.targets.push(at);
        decoder.set_position(at).ok()?;
        decoder.set_ip(at as u64);
        // Cranelift puts a table right after the jump through it, and takes its address first.
        let mut last_address = 0;
        while !std::mem::replace(seen.get_mut(at)?, true) {
            let inst = Some(decoder.decode()).filter(|inst| !inst.is_invalid())?;
            let mut displacement_at = 0;
            if inst.is_ip_rel_memory_operand() {
                displacement_at = decoder.get_constant_offsets(&inst).displacement_offset() as u8;
                last_address = inst.ip_rel_memory_address() as usize;
            }
            reached.insts.push((inst, displacement_at));
            at = inst.next_ip() as usize;
            let is_linked =
                || relocations.binary_search_by_key(&(at - 4), |r| r.offset as usize).is_ok();
            match inst.flow_control() {
                FlowControl::ConditionalBranch if inst.is_jcc_short_or_near() => {
                    work.push(inst.near_branch64() as usize);
                    reached.targets.push(at);
                }
                FlowControl::UnconditionalBranch if inst.code() == Code::Jmp_rel32_64 => {
                    work.extend((!is_linked()).then_some(inst.near_branch64() as usize));
                }
                FlowControl::IndirectBranch if last_address == at => {
                    let next_block = code.bb_starts.partition_point(|&start| start as usize <= at);
                    let table = bytes.get(at..*code.bb_starts.get(next_block)? as usize)?;
                    let entries = table.as_chunks().0.iter().map(|&word| i32::from_le_bytes(word));
                    let entries = entries.map(|distance| at.wrapping_add_signed(distance as isize));
                    let entries: Vec<usize> = entries.collect();
                    work.extend(&entries);
                    reached.tables.push((at, entries));
                }
                FlowControl::Call if is_linked() => {}
                FlowControl::Next | FlowControl::IndirectCall | FlowControl::IndirectBranch => {}
                FlowControl::Return | FlowControl::Exception => {}
                _ => return None,
            }
            if !goes_on(inst.flow_control()) {
                break;
            }
        }
    }
    reached.insts.sort_unstable_by_key(|(inst, _)| inst.ip());
    reached.tables.sort_unstable();
    reached.targets.sort_unstable();
    reached.targets.dedup();
    let overlaps = reached.insts.windows(2).any(|pair| pair[0].0.next_ip() > pair[1].0.ip());
    (!overlaps).then_some(reached)
}
