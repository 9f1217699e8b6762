//! Where stock reports a trap at another operator than the one that trapped.

use wasmparser::{Operator, Parser, Payload};

use crate::host::Finish;

/// Cranelift folds a block that can only trap into the branch that leads to it, such as that of a
/// check on entry. Stock then names the branch, and its offset is no standard for ours.
pub(super) fn names_a_branch(stock: &Finish, ours: &Finish, binary: &[u8]) -> bool {
    use Operator::*;
    let (Some(theirs), Some(ours)) = (stock.frames.first(), ours.frames.first()) else {
        return false;
    };
    theirs.function == ours.function
        && theirs.offset.is_some_and(|offset| {
            Some(offset) < ours.offset
                && matches!(
                    operator_at(binary, offset),
                    None | Some(Loop { .. } | If { .. } | BrIf { .. } | BrTable { .. })
                )
        })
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
