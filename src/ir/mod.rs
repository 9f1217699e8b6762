//! The intermediate representation: SSA with block parameters and Wasm's own operators.
//!
//! - Control flow is reducible, and every pass keeps it so.
//! - Constants are values that belong to no block. A back end makes them where they are used.
//! - A trap is an effect of an instruction, not an edge.
//! - The fuel counter is an ordinary `i64` value, and a charge is an ordinary addition.
//! - A [`Terminator`] is a kind, operands and any number of edges. Code that walks or copies the
//!   graph ignores the kind.
//! - An exception is an edge out of the block that ends with its call: see [`Flow::Catch`].
//! - References are opaque. One may stand where Wasm allows it to, so its type can be a subtype of
//!   that of the parameter or the operand. On a native target, types have no indices.

mod atomic;
mod builder;
mod effects;
mod function;
mod heat;
mod inlined;
mod integer;
mod kernel;
mod module;
mod op;
mod print;
mod read;
mod reference;
mod table;

pub use atomic::AtomicOp;
pub use builder::Builder;
pub use effects::{Effects, State};
pub use function::{
    Block, BlockData, Const, Def, Edge, Flow, Function, Inst, InstData, Terminator, Value, Values,
};
pub use heat::{Guess, Heat, Measured, Weight, hint};
pub use inlined::Inlined;
#[cfg(test)]
pub use integer::NARROW_BITS;
pub use integer::Width;
pub use kernel::{Action, Kernel, Place, Step};
pub use module::{Global, ModuleInfo};
pub use op::{Access, Addressing, Callee, Catch, Op, Trap, Types};
pub use reference::{RefOp, reference_to};
pub use table::{AccessKind, Cmp, IntOp, LaneOp, Numeric, WideOp};
pub use wasmparser::ValType as Type;
