//! Places the blocks and writes them out, with their traps, offsets and relocations.

use super::listing::{Block, Exit, Item, Link, Listing};
use crate::ir::Heat;
use cranelift_codegen::control::ControlPlane;
use cranelift_codegen::ir::{RelSourceLoc, SourceLoc};
use cranelift_codegen::isa::x64;
use cranelift_codegen::{Final, FinalizedRelocTarget, MachBuffer, MachBufferFinalized};
use iced_x86::ConditionCode;
use smallvec::SmallVec;

type Buffer = MachBufferFinalized<Final>;

/// The processor fetches code in lines of this many bytes. A loop's time follows how many it spans.
const LINE: usize = 64;
/// A longer loop gains too little from alignment.
const LONGEST_LOOP: usize = 4 * LINE;
/// With a profile, so does one whose start is reached from its end in less than this share of runs.
const LEAST_REPEATS: f64 = 0.7;
/// After this many rounds of lengthening the jumps that do not reach, all are made long.
const MOST_ROUNDS: usize = 12;
const BREAKPOINT: u8 = 0xcc;

#[derive(Clone, Copy)]
struct Jump {
    condition: Option<ConditionCode>,
    to: usize,
    is_long: bool,
}

impl Jump {
    fn size(self) -> usize {
        if self.is_long { 5 + usize::from(self.condition.is_some()) } else { 2 }
    }
}

/// A block at its position in the order.
struct Slot {
    body: usize,
    jumps: SmallVec<Jump, 2>,
    /// If it starts an innermost loop, the position of that loop's last block.
    loop_end: Option<usize>,
}

impl Slot {
    fn size(&self) -> usize {
        self.body + self.jumps.iter().map(|jump| jump.size()).sum::<usize>()
    }
}

pub fn run(listing: &Listing, original: &Buffer) -> Buffer {
    let mut slots = choose_jumps(listing);
    find_loops(listing, &mut slots);
    let (starts, end) = settle(listing, &mut slots);
    // Constants keep their alignment.
    let alignment = original.alignment as usize;
    let constants = &original.data()[listing.constants..];
    let padding =
        if constants.is_empty() { 0 } else { listing.constants.wrapping_sub(end) % alignment };
    let mut writer = Writer {
        buffer: MachBuffer::new(),
        original,
        place: SourceLoc::default(),
        constants_shift: (end + padding).wrapping_sub(listing.constants),
        tables: Vec::new(),
    };
    let mut next_table = (end + padding + constants.len()).next_multiple_of(4);
    for table in &listing.tables {
        writer.tables.push(next_table);
        next_table += 4 * table.len();
    }

    let mut unwind_info = original.unwind_info.clone();
    let mut to_move = unwind_info.iter_mut().map(|(offset, _)| offset).peekable();
    for (&block, slot) in listing.order.iter().zip(&slots) {
        writer.pad_with_nops(starts[block]);
        for item in &listing.blocks[block].items {
            // Unwinding steps stand in the prologue, which comes first.
            while let Some(offset) = to_move.next_if(|offset| **offset <= item.inst.ip32()) {
                *offset = writer.buffer.cur_offset();
            }
            writer.item(item);
            while let Some(offset) = to_move.next_if(|offset| **offset <= item.inst.next_ip32()) {
                *offset = writer.buffer.cur_offset();
            }
        }
        slot.jumps.iter().for_each(|&jump| writer.jump(jump, starts[jump.to]));
    }
    writer.blame(SourceLoc::default());
    writer.pad_data(end + padding);
    writer.buffer.put_data(constants);
    for (number, table) in listing.tables.iter().enumerate() {
        let start = writer.tables[number];
        writer.pad_data(start);
        table.iter().for_each(|&to| writer.buffer.put4(starts[to].wrapping_sub(start) as u32));
    }

    let finished = writer.buffer.finish(&Default::default(), &mut ControlPlane::default());
    let mut finished = finished.apply_base_srcloc(SourceLoc::new(0));
    let has_loops = slots.iter().any(|slot| slot.loop_end.is_some());
    finished.alignment = alignment.max(if has_loops { LINE } else { 1 }) as u32;
    finished.unwind_info = unwind_info;
    finished
}

fn choose_jumps(listing: &Listing) -> Vec<Slot> {
    let slot = |(position, &block): (usize, &usize)| {
        let is_next = |to| listing.order.get(position + 1) == Some(&to);
        let jump = |condition, to| Jump { condition, to, is_long: false };
        let jumps = match listing.blocks[block].exit {
            Exit::Jump(to) if !is_next(to) => [jump(None, to)].into(),
            Exit::Branch(condition, then, otherwise) => match (is_next(then), is_next(otherwise)) {
                (_, true) => [jump(Some(condition), then)].into(),
                (true, _) => [jump(Some(negated(condition)), otherwise)].into(),
                // The likely way should take one branch, and a loop is likely to go on.
                _ if listing.blocks[block]
                    .chance
                    .map_or(otherwise <= block && then > block, |it| it < 0.5) =>
                {
                    [jump(Some(negated(condition)), otherwise), jump(None, then)].into()
                }
                _ => [jump(Some(condition), then), jump(None, otherwise)].into(),
            },
            _ => Default::default(),
        };
        let body = listing.blocks[block].items.iter().map(|item| item.bytes.len()).sum();
        Slot { body, jumps, loop_end: None }
    };
    listing.order.iter().enumerate().map(slot).collect()
}

/// The low four bits of a conditional jump's opcode.
fn number(condition: ConditionCode) -> u8 {
    condition as u8 - ConditionCode::o as u8
}

fn negated(condition: ConditionCode) -> ConditionCode {
    let other = usize::from(number(condition) ^ 1) + ConditionCode::o as usize;
    other.try_into().expect("conditions come in pairs")
}

/// Takes each short backward jump with no other inside its span for a loop.
fn find_loops(listing: &Listing, slots: &mut [Slot]) {
    let mut seen = vec![None; listing.blocks.len()];
    let (mut offset, mut free_from) = (0, 0);
    for (position, &block) in listing.order.iter().enumerate() {
        seen[block] = Some((position, offset));
        offset += slots[position].size();
        let back = slots[position].jumps.iter().find_map(|jump| seen[jump.to]);
        if let Some((head, start)) = back
            && head >= free_from
            && goes_round(listing, block, listing.order[head])
            && offset - start <= LONGEST_LOOP
        {
            slots[head].loop_end = Some(position);
            free_from = position + 1;
        }
    }
}

/// Whether a profile, if there is one, shows that enough of the runs of `head` come back from `last`
/// to pay for running through padding.
fn goes_round(listing: &Listing, last: usize, head: usize) -> bool {
    let Block { exit, runs, chance, heat, .. } = listing.blocks[last];
    let (Some(runs), Some(chance), Some(all)) = (runs, chance, listing.blocks[head].runs) else {
        return true;
    };
    let share = match exit {
        Exit::Branch(_, then, _) if then == head => chance,
        Exit::Branch(..) => 1.0 - chance,
        _ => 1.0,
    };
    heat != Heat::Rare && runs * share >= LEAST_REPEATS * all
}

/// Gives the offset of each block, and the end of the last. Jumps start short and only grow.
fn settle(listing: &Listing, slots: &mut [Slot]) -> (Vec<usize>, usize) {
    let mut starts = vec![0; listing.blocks.len()];
    for round in 0.. {
        let mut end: usize = 0;
        for (position, &block) in listing.order.iter().enumerate() {
            if let Some(last) = slots[position].loop_end {
                let size: usize = slots[position..=last].iter().map(Slot::size).sum();
                if (end % LINE + size).div_ceil(LINE) > size.div_ceil(LINE) {
                    end = end.next_multiple_of(LINE);
                }
            }
            starts[block] = end;
            end += slots[position].size();
        }
        let mut grew = false;
        for (&block, slot) in listing.order.iter().zip(&mut *slots) {
            let mut after = starts[block] + slot.body;
            for jump in &mut slot.jumps {
                after += jump.size();
                let reaches = i8::try_from(starts[jump.to].wrapping_sub(after) as isize).is_ok();
                if !jump.is_long && (!reaches || round == MOST_ROUNDS) {
                    (jump.is_long, grew) = (true, true);
                }
            }
        }
        if !grew {
            return (starts, end);
        }
    }
    unreachable!("long jumps always reach")
}

struct Writer<'a> {
    buffer: MachBuffer<x64::Inst>,
    original: &'a Buffer,
    /// The offset in the input that is being blamed.
    place: SourceLoc,
    constants_shift: usize,
    /// The offset of each jump table.
    tables: Vec<usize>,
}

impl Writer<'_> {
    fn offset(&self) -> usize {
        self.buffer.cur_offset() as usize
    }

    fn blame(&mut self, place: SourceLoc) {
        if place != self.place {
            if !self.place.is_default() {
                self.buffer.end_srcloc();
            }
            if !place.is_default() {
                self.buffer.start_srcloc(RelSourceLoc::new(place.bits()));
            }
            self.place = place;
        }
    }

    fn item(&mut self, item: &Item) {
        self.blame(item.place);
        item.trap.inspect(|&trap| self.buffer.add_trap(trap));
        let Some((link, at)) = item.link else { return self.buffer.put_data(&item.bytes) };
        let (before, rest) = item.bytes.split_at(at.into());
        let after = self.offset() + item.bytes.len();
        self.buffer.put_data(before);
        let to = match link {
            Link::Constant(offset) => offset.wrapping_add(self.constants_shift),
            Link::Table(table) => self.tables[table],
            Link::Relocation(number) => {
                let relocation = &self.original.relocs()[number];
                let FinalizedRelocTarget::ExternalName(name) = &relocation.target else {
                    unreachable!("x86-64 code refers to its own labels directly")
                };
                self.buffer.add_reloc(relocation.kind, name, relocation.addend);
                return self.buffer.put_data(rest);
            }
        };
        self.buffer.put4(to.wrapping_sub(after) as u32);
        self.buffer.put_data(&rest[4..]);
    }

    fn jump(&mut self, jump: Jump, to: usize) {
        let distance = to.wrapping_sub(self.offset() + jump.size());
        match (jump.condition.map(number), jump.is_long) {
            (None, false) => self.buffer.put_data(&[0xeb, distance as u8]),
            (Some(condition), false) => self.buffer.put_data(&[0x70 | condition, distance as u8]),
            (None, true) => self.buffer.put1(0xe9),
            (Some(condition), true) => self.buffer.put_data(&[0x0f, 0x80 | condition]),
        }
        if jump.is_long {
            self.buffer.put4(distance as u32);
        }
    }

    fn pad_with_nops(&mut self, until: usize) {
        // `nop` with ever longer memory operands, then with operand-size prefixes.
        const NOPS: [&[u8]; 8] = [
            &[0x90],
            &[0x66, 0x90],
            &[0x0f, 0x1f, 0x00],
            &[0x0f, 0x1f, 0x40, 0],
            &[0x0f, 0x1f, 0x44, 0, 0],
            &[0x66, 0x0f, 0x1f, 0x44, 0, 0],
            &[0x0f, 0x1f, 0x80, 0, 0, 0, 0],
            &[0x0f, 0x1f, 0x84, 0, 0, 0, 0, 0],
        ];
        while let length @ 1.. = (until - self.offset()).min(NOPS.len() + 3) {
            (NOPS.len()..length).for_each(|_| self.buffer.put1(0x66));
            self.buffer.put_data(NOPS[length.min(NOPS.len()) - 1]);
        }
    }

    fn pad_data(&mut self, until: usize) {
        self.buffer.get_appended_space(until - self.offset()).fill(BREAKPOINT);
    }
}
