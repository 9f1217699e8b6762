//! Reassembles a function's x86-64 code, to do what Cranelift's one-pass emitter cannot.
//!
//! The code is read back into blocks. Needless moves go, instructions get their shortest encodings, an interpreter's
//! dispatch is copied to the end of each handler, jump tables move out of the way, branches shrink
//! to fit, and small loops are aligned. With a profile, the blocks are put in a new order.
//!
//! Sound because every path runs the same loads, stores, calls and conditional moves on the same
//! registers, each with its own trap code and offset. Code with anything that the reader does not
//! know is left as it is.

mod arrange;
mod assemble;
mod copies;
mod flags;
mod listing;
mod shorten;
mod trace;

use crate::ir::Function;
use cranelift_codegen::CompiledCode;

/// `code` is what has become of `func`.
pub fn polish(code: &mut CompiledCode, func: &Function) {
    if let Some(mut listing) = listing::Listing::read(code) {
        copies::run(&mut listing);
        flags::run(&mut listing);
        shorten::run(&mut listing);
        arrange::skip_empty_blocks(&mut listing);
        if func.traced {
            arrange::drop_unreachable(&mut listing);
            trace::run(&mut listing, func, code);
        }
        arrange::copy_tails(&mut listing);
        arrange::drop_unreachable(&mut listing);
        code.buffer = assemble::run(&listing, &code.buffer);
    }
}
