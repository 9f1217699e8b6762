//! Lets a trap in a rewritten body, which Wasmtime's compiler took, report the original offset.

use crate::backend::wasm::code::Body;
use cranelift_codegen::control::ControlPlane;
use cranelift_codegen::ir::{RelSourceLoc, SourceLoc};
use cranelift_codegen::{MachBuffer, isa::x64};
use std::ops::Range;
use wasmtime_cranelift::CompiledFunction;

/// `function` was compiled from `body`, as if that started where the `original` does.
///
/// An address map can only be made from a buffer, so this lends the function one that has nothing
/// but the right length and the right offsets. The kind of its instructions does not matter.
pub fn restore(
    function: &mut CompiledFunction,
    body: &Body,
    original: Range<usize>,
    is_kept: bool,
) {
    let (start, code) = (original.start as u32, function.buffer.data());
    let mut lent = MachBuffer::<x64::Inst>::new();
    for place in function.buffer.get_srclocs_sorted().iter().filter(|p| !p.loc.is_default()) {
        let position = place.loc.bits().saturating_sub(start);
        let (_, offset) = body.origins[body.origins.partition_point(|&(at, _)| at <= position) - 1];
        lent.put_data(&code[lent.cur_offset() as usize..place.start as usize]);
        lent.start_srcloc(RelSourceLoc::new(offset.max(start)));
        lent.put_data(&code[place.start as usize..place.end as usize]);
        lent.end_srcloc();
    }
    lent.put_data(&code[lent.cur_offset() as usize..]);
    let lent = lent.finish(&Default::default(), &mut ControlPlane::default());
    let own = std::mem::replace(&mut function.buffer, lent.apply_base_srcloc(SourceLoc::new(0)));
    function.set_address_map(start, original.len() as u32, is_kept);
    function.buffer = own;
}
