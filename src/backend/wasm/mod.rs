//! The Wasm back end. [`code`] makes one function's body, and [`container`] takes a module or
//! component apart and puts it together again.

pub mod code;
pub mod container;
