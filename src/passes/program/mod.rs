//! Passes that use what is known of the whole module, or undo what its compiler had to do to fit
//! it into Wasm. They run first, on the parser's output.

pub mod bind;
mod frame;
pub mod globals;
pub mod inline;
pub mod multiply;
mod polynomial;
pub mod specialize;
pub mod tabulate;
pub mod thread;
