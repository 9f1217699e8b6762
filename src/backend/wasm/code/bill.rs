//! The measure by which a new body is better than the old one.

use wasmparser::{FunctionBody, Operator, Result};

/// A loop counts as this many iterations.
const TRIPS: u64 = 8;
/// Deeper loops weigh no more, so that the sum cannot overflow.
const MAX_DEPTH: u32 = 10;

/// How many operators Wasmtime bills for by default, weighted by the loops around them.
pub fn bill(body: &FunctionBody) -> Result<u64> {
    let (mut total, mut depth) = (0, 0);
    let mut outer_depths = Vec::new();
    for operator in body.get_operators_reader()? {
        let operator = operator?;
        match operator {
            Operator::Block { .. } | Operator::If { .. } => outer_depths.push(depth),
            Operator::Loop { .. } => {
                outer_depths.push(depth);
                depth = MAX_DEPTH.min(depth + 1);
            }
            Operator::End => depth = outer_depths.pop().unwrap_or(0),
            _ => {}
        }
        if !is_free(&operator) {
            total += TRIPS.pow(depth);
        }
    }
    Ok(total)
}

fn is_free(operator: &Operator) -> bool {
    use Operator::{Block, Drop, Else, End, Loop, Nop, Return, Unreachable};
    matches!(operator, Nop | Drop | Block { .. } | Loop { .. } | Unreachable | Else | End | Return)
}
