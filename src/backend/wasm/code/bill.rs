//! The measure by which a new body is better than the old one.
//!
//! An operator weighs by where control can go from it, not by the scopes around it. Otherwise just
//! moving a loop's way out to after its `end` would pass for a gain.

use crate::Costs;
use crate::costs::Kind;
use wasmparser::{FunctionBody, Operator, Result};

/// A loop counts as this many iterations.
const TRIPS: u128 = 8;
/// Code that must end in a trap weighs this much less.
const RARITY: u128 = 64;
/// Deeper loops weigh no more, so that the sum cannot overflow.
const MAX_DEPTH: u32 = 10;

/// Where control can get to. Bit 0 is a return, and bit `n` the top of the open loop at depth `n`.
type Goals = u32;
const RETURN: Goals = 1;

#[derive(Clone, Copy)]
enum Event {
    Billed(u32),
    /// Control may go to this label.
    Branch(u32),
    Return,
    /// Control does not fall through.
    Stop,
    Open(Scope),
    Else,
    End(Scope),
}

#[derive(Clone, Copy)]
enum Scope {
    Block,
    If,
    /// Holds the number of loops around it, itself included.
    Loop(u32),
}

/// What the operators cost, weighted by how often they are likely to run.
pub fn bill(body: &FunctionBody, costs: &Costs) -> Result<u128> {
    // The first sum is for code with no goal, and the others are by the innermost goal.
    let mut sums = [0; MAX_DEPTH as usize + 2];
    let place = |goals: Goals| (Goals::BITS - goals.leading_zeros()) as usize;
    // For each open scope, the goals at its label and at the start of its second arm.
    let mut open: Vec<(Goals, Goals)> = Vec::new();
    let mut goals = RETURN;
    for event in events(body, costs)?.into_iter().rev() {
        match event {
            Event::Billed(cost) => sums[place(goals)] += u128::from(cost),
            Event::Branch(depth) => goals |= open[open.len() - 1 - depth as usize].0,
            Event::Return => goals = RETURN,
            Event::Stop => goals = 0,
            Event::End(Scope::Loop(depth)) => open.push((1 << depth.min(MAX_DEPTH), 0)),
            Event::End(_) => open.push((goals, goals)),
            Event::Else => {
                let (label, second_arm) = open.last_mut().expect("a valid body");
                *second_arm = std::mem::replace(&mut goals, *label);
            }
            Event::Open(scope) => {
                let (label, second_arm) = open.pop().expect("a valid body");
                match scope {
                    Scope::If => goals |= second_arm,
                    Scope::Loop(..=MAX_DEPTH) => {
                        goals &= !label;
                        sums[place(goals)] += TRIPS * std::mem::take(&mut sums[place(label)]);
                    }
                    _ => {}
                }
            }
        }
    }
    Ok(sums[0] + RARITY * sums[place(RETURN)])
}

fn events(body: &FunctionBody, costs: &Costs) -> Result<Vec<Event>> {
    let (mut events, mut open, mut depth) = (Vec::new(), vec![Scope::Block], 0);
    for operator in body.get_operators_reader()? {
        let operator = operator?;
        events.push(Event::Billed(costs.of(Kind::of(&operator))));
        if let Operator::TryTable { try_table } = &operator {
            events.extend(try_table.catches.iter().map(|catch| {
                use wasmparser::Catch::*;
                let (One { label, .. } | OneRef { label, .. } | All { label } | AllRef { label }) =
                    catch;
                Event::Branch(*label)
            }));
        }
        let mut enter = |scope| {
            open.push(scope);
            events.push(Event::Open(scope));
        };
        match operator {
            Operator::Block { .. } | Operator::TryTable { .. } => enter(Scope::Block),
            Operator::If { .. } => enter(Scope::If),
            Operator::Loop { .. } => {
                depth += 1;
                enter(Scope::Loop(depth));
            }
            Operator::Else => events.push(Event::Else),
            Operator::End => {
                let scope = open.pop().expect("a valid body");
                depth -= u32::from(matches!(scope, Scope::Loop(_)));
                events.push(Event::End(scope));
            }
            Operator::BrIf { relative_depth }
            | Operator::BrOnNull { relative_depth }
            | Operator::BrOnNonNull { relative_depth }
            | Operator::BrOnCast { relative_depth, .. }
            | Operator::BrOnCastFail { relative_depth, .. } => {
                events.push(Event::Branch(relative_depth))
            }
            Operator::Br { relative_depth } => {
                events.extend([Event::Branch(relative_depth), Event::Stop]);
            }
            Operator::BrTable { targets } => {
                for target in targets.targets() {
                    events.push(Event::Branch(target?));
                }
                events.extend([Event::Branch(targets.default()), Event::Stop]);
            }
            Operator::Return
            | Operator::ReturnCall { .. }
            | Operator::ReturnCallRef { .. }
            | Operator::ReturnCallIndirect { .. } => {
                events.push(Event::Return);
            }
            Operator::Unreachable | Operator::Throw { .. } | Operator::ThrowRef => {
                events.push(Event::Stop)
            }
            _ => {}
        }
    }
    Ok(events)
}
