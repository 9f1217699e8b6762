//! Where stock reports a trap at another operator than the one that trapped.

use wasmparser::{Operator, Parser, Payload};

use crate::host::Finish;
use crate::ir::Op;

/// Cranelift folds a block that can only trap into the branch that leads to it. Stock then names
/// the branch, and its offset is no standard for ours. Branches are also inside the check on entry,
/// and inside operators such as `table.copy`.
pub fn names_a_branch(stock: &Finish, ours: &Finish, binary: &[u8]) -> bool {
    use Operator::*;
    let (Some(theirs), Some(ours)) = (stock.frames.first(), ours.frames.first()) else {
        return false;
    };
    let offsets = theirs.offset.zip(ours.offset).filter(|_| theirs.function == ours.function);
    let Some((theirs, ours)) = offsets.filter(|(theirs, ours)| theirs < ours) else { return false };
    let is_simple =
        |operator: &Operator| *operator == Unreachable || Op::from_table(operator).is_some();
    match operator_at(binary, theirs) {
        None | Some(Loop { .. } | If { .. } | BrIf { .. } | BrTable { .. }) => true,
        Some(other) => {
            !is_simple(&other) && operator_at(binary, ours).is_some_and(|op| is_simple(&op))
        }
    }
}

/// `None` for the entry of a function.
fn operator_at(binary: &[u8], offset: usize) -> Option<Operator<'_>> {
    let body = Parser::new(0).parse_all(binary).find_map(|payload| match payload {
        Ok(Payload::CodeSectionEntry(body)) if body.range().contains(&offset) => Some(body),
        _ => None,
    })?;
    let mut operators =
        body.get_operators_reader().ok()?.into_iter_with_offsets().map_while(Result::ok);
    operators.find_map(|(operator, at)| (at == offset).then_some(operator))
}
