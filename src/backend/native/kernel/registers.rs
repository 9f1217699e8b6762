//! Gives a kernel's values registers.
//!
//! Carried vectors keep one each. So do the invariants that are used most, as far as the round's own
//! values leave room. When those run out, the one whose next use is furthest off goes to the frame.

use super::select::{Arg, Home, Selection, Virtual};
use iced_x86::{Code, Register};
use smallvec::SmallVec;

const REGISTERS: usize = 16;
/// An instruction has up to three operands to load, and a result.
const FEWEST_FREE: usize = 4;

#[derive(Clone, Copy)]
pub enum Operand {
    Register(Register),
    Memory(Home, i64),
    Immediate(u8),
    UnderMask,
}

pub struct Inst {
    pub code: Code,
    pub operands: SmallVec<Operand, 4>,
}

#[derive(Default)]
pub struct Allocation {
    pub before: Vec<Inst>,
    pub round: Vec<Inst>,
    pub after: Vec<Inst>,
    /// It uses this many registers, from the first on.
    pub registers: usize,
    /// How many of the frame's vectors are in use.
    pub slots: usize,
}

fn half(register: usize) -> Operand {
    Operand::Register(Register::XMM0 + register as u32)
}

/// The caller has just stored the halves, and a load of both at once would wait for the cache.
pub fn load_in_halves(register: usize, home: Home) -> [Inst; 2] {
    let whole = Operand::Register(Register::YMM0 + register as u32);
    let operands = [whole, whole, Operand::Memory(home, 16), Operand::Immediate(1)].into();
    let high = Inst { code: Code::VEX_Vinserti128_ymm_ymm_xmmm128_imm8, operands };
    [load_half(register, Operand::Memory(home, 0)), high]
}

pub fn load_half(register: usize, from: Operand) -> Inst {
    Inst { code: Code::VEX_Vmovdqu_xmm_xmmm128, operands: [half(register), from].into() }
}

pub fn store_half(to: Operand, register: usize) -> Inst {
    Inst { code: Code::VEX_Vmovdqu_xmmm128_xmm, operands: [to, half(register)].into() }
}

fn reads(inst: &Virtual) -> impl Iterator<Item = usize> + '_ {
    inst.args.iter().filter_map(|arg| match *arg {
        Arg::Whole(value) | Arg::Half(value) | Arg::Any(value) => Some(value),
        _ => None,
    })
}

struct Allocator<'a> {
    selection: &'a Selection,
    out: Allocation,
    /// For each value, the instructions that have yet to read it, the next one last.
    uses: Vec<Vec<usize>>,
    /// For each value, a place in memory that has it.
    copies: Vec<Option<Operand>>,
    held: [Option<usize>; REGISTERS],
    /// The registers below this keep their values throughout.
    pinned: usize,
}

impl Allocation {
    /// The first `slots` vectors of the frame are taken.
    pub fn new(selection: &Selection, slots: usize) -> Allocation {
        let Selection { insts, homes, carried, .. } = selection;
        let mut uses = vec![Vec::new(); homes.len()];
        carried.iter().for_each(|&[_, next]| uses[next].push(insts.len()));
        insts
            .iter()
            .enumerate()
            .rev()
            .for_each(|(at, inst)| reads(inst).for_each(|value| uses[value].push(at)));
        let copies = homes.iter().map(|home| home.map(|home| Operand::Memory(home, 0))).collect();
        let mut this = Allocator {
            selection,
            out: Allocation { slots, ..Default::default() },
            uses,
            copies,
            held: [None; REGISTERS],
            pinned: 0,
        };

        // A load that one instruction can make for itself takes no register. No store lies between.
        let first_store = insts
            .iter()
            .position(|inst| matches!(inst.args.first(), Some(Arg::Memory(..))))
            .unwrap_or(insts.len());
        let mut is_folded = vec![false; insts.len()];
        for (inst, is_folded) in insts.iter().zip(&mut is_folded) {
            if let (Some(value), &[_, Arg::Memory(home, offset)]) = (inst.result, &inst.args[..])
                && inst.code == selection.moves()[0]
                && let [only] = this.uses[value][..]
                && only < first_store
            {
                (*is_folded, this.copies[value]) = (true, Some(Operand::Memory(home, offset)));
            }
        }

        let (mut live, mut most_live) = (Vec::new(), 0);
        for (at, inst) in insts.iter().enumerate().filter(|&(at, _)| !is_folded[at]) {
            live.retain(|&value: &usize| this.uses[value].first().is_some_and(|&last| last > at));
            live.extend(inst.result);
            most_live = most_live.max(live.len() + 1);
        }
        let mut invariants =
            Vec::from_iter((carried.len()..homes.len()).filter(|&value| homes[value].is_some()));
        invariants.sort_by_key(|&value| std::cmp::Reverse(this.uses[value].len()));
        let room = REGISTERS.saturating_sub(carried.len() + most_live.max(FEWEST_FREE));
        for value in carried.iter().map(|pair| pair[0]).chain(invariants.into_iter().take(room)) {
            let home = homes[value].expect("a value that the round does not make");
            match selection.is_wide() {
                true => this.out.before.push(this.load(this.pinned, Operand::Memory(home, 0))),
                false => this.out.before.extend(load_in_halves(this.pinned, home)),
            }
            this.held[this.pinned] = Some(value);
            this.pinned += 1;
        }
        this.out.registers = this.pinned;

        for (at, inst) in insts.iter().enumerate().filter(|&(at, _)| !is_folded[at]) {
            // A carried vector is updated in place once nothing else can need the old one.
            let is_final = |&[now, next]: &[usize; 2]| {
                inst.result == Some(next)
                    && this.uses[now].first().is_none_or(|&last| last <= at)
                    && insts[at..].iter().all(|later| later.code != super::select::LEAVE)
            };
            this.instruction(inst, carried.iter().position(is_final));
        }
        for (register, &[now, next]) in carried.iter().enumerate() {
            if this.held[register] != Some(next) {
                let from = this.operand(next);
                this.out.round.push(this.load(register, from));
            }
            this.out.after.extend(homes[now].map(|home| this.store(home, register)));
        }
        this.out
    }
}

impl Allocator<'_> {
    fn whole(&self, register: usize) -> Operand {
        let first = if self.selection.is_wide() { Register::ZMM0 } else { Register::YMM0 };
        Operand::Register(first + register as u32)
    }

    fn load(&self, register: usize, from: Operand) -> Inst {
        Inst { code: self.selection.moves()[0], operands: [self.whole(register), from].into() }
    }

    fn store(&self, home: Home, register: usize) -> Inst {
        let operands = [Operand::Memory(home, 0), self.whole(register)].into();
        Inst { code: self.selection.moves()[1], operands }
    }

    fn register_of(&self, value: usize) -> Option<usize> {
        self.held.iter().position(|&held| held == Some(value))
    }

    fn operand(&self, value: usize) -> Operand {
        self.register_of(value)
            .map(|register| self.whole(register))
            .or(self.copies[value])
            .expect("a value that is somewhere")
    }

    /// Empties a register that holds none of `keep`.
    fn free_register(&mut self, keep: &[usize]) -> usize {
        let next_use = |&register: &usize| match self.held[register] {
            Some(value) if keep.contains(&value) => 0,
            held => held.and_then(|value| self.uses[value].last()).map_or(usize::MAX, |at| at + 1),
        };
        let register =
            (self.pinned..REGISTERS).rev().max_by_key(next_use).expect("some free registers");
        if let Some(value) = self.held[register].take()
            && !self.uses[value].is_empty()
            && self.copies[value].is_none()
        {
            let home = Home::Frame(self.out.slots);
            self.out.slots += 1;
            self.out.round.push(self.store(home, register));
            self.copies[value] = Some(Operand::Memory(home, 0));
        }
        self.out.registers = self.out.registers.max(register + 1);
        register
    }

    fn instruction(&mut self, inst: &Virtual, target: Option<usize>) {
        let read: SmallVec<usize, 4> = reads(inst).collect();
        for arg in &inst.args {
            if let &(Arg::Whole(value) | Arg::Half(value)) = arg
                && self.register_of(value).is_none()
            {
                let (from, register) = (self.operand(value), self.free_register(&read));
                self.out.round.push(self.load(register, from));
                self.held[register] = Some(value);
            }
        }
        let operand = |arg: &Arg| match *arg {
            Arg::Whole(value) | Arg::Any(value) => Some(self.operand(value)),
            Arg::Half(value) => self.register_of(value).map(half),
            Arg::Memory(home, offset) => Some(Operand::Memory(home, offset)),
            Arg::Byte(byte) => Some(Operand::Immediate(byte)),
            Arg::Mask => Some(Operand::Register(Register::K1)),
            Arg::UnderMask => Some(Operand::UnderMask),
            Arg::Out | Arg::OutHalf => None,
        };
        let mut operands: SmallVec<Operand, 4> = inst.args.iter().filter_map(operand).collect();
        read.iter().for_each(|&value| _ = self.uses[value].pop());
        if let Some(result) = inst.result {
            // The operands are read before the result is written, so it may take one's register.
            let register = target.unwrap_or_else(|| self.free_register(&[]));
            self.held[register] = Some(result);
            operands.insert(
                0,
                if inst.args[0] == Arg::Out { self.whole(register) } else { half(register) },
            );
        }
        self.out.round.push(Inst { code: inst.code, operands });
    }
}
